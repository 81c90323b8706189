//! The arithmetic operators and their options.

use std::fmt;

use crate::{DecimalType, Rounding};

/// An arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumericOp {
    /// `+`
    Add,
    /// `-`
    Sub,
    /// `*`
    Mul,
    /// `/`
    Div,
    /// `%`: the remainder of a division truncated to a whole number, with the dividend's sign.
    Rem,
}

impl NumericOp {
    /// Every operator.
    pub const ALL: [Self; 5] = [Self::Add, Self::Sub, Self::Mul, Self::Div, Self::Rem];
}

impl fmt::Display for NumericOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["+", "-", "*", "/", "%"][*self as usize])
    }
}

/// The width at which a decimal result is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ResultStorage {
    /// The smallest width that holds every value of the result's type.
    #[default]
    ByType,
    /// The narrowest width that holds the result's values. It moves fewer bytes.
    ByValue,
    /// As by type, but no narrower than this, for a consumer that has no narrow decimals.
    AtLeast(DecimalType),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    #[default]
    Widening,
    FixedPoint,
    Chosen(i8),
}

/// How an operation on decimals types, rounds and stores its result.
///
/// | Rule | Chosen by | Result type | Default rounding |
/// |---|---|---|---|
/// | Widening | default | grows to hold the result, up to 76 digits | toward zero |
/// | Fixed point | [`fixed_point`](Self::fixed_point) | that of the operands | toward zero |
/// | Chosen scale | [`scale`](Self::scale) | has that scale | half away from zero |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct NumericOptions {
    pub(crate) rule: Rule,
    pub(crate) rounding: Option<Rounding>,
    pub(crate) mixed_types: bool,
    storage: ResultStorage,
}

impl NumericOptions {
    /// The widening rule, with storage by type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the result the type of the operands, which must agree. Replaces [`scale`](Self::scale).
    pub fn fixed_point(self) -> Self {
        Self { rule: Rule::FixedPoint, ..self }
    }

    /// Rounds the exact result once, to this scale. Replaces [`fixed_point`](Self::fixed_point).
    pub fn scale(self, scale: i8) -> Self {
        Self { rule: Rule::Chosen(scale), ..self }
    }

    /// Sets the rounding.
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding: Some(rounding), ..self }
    }

    /// Lets a widening `+` or `-` take operands of different decimal types, as expressions do.
    /// The result is exact even where no type holds both operands.
    pub fn mixed_types(self) -> Self {
        Self { mixed_types: true, ..self }
    }

    /// Sets the width at which an array result is stored.
    pub fn storage(self, storage: ResultStorage) -> Self {
        Self { storage, ..self }
    }

    /// The width at which an array result is stored.
    pub fn result_storage(self) -> ResultStorage {
        self.storage
    }
}
