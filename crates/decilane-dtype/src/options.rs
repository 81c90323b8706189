//! The arithmetic operators and their options.

use std::fmt;

use crate::{DecimalDType, DecimalType, Rounding, TypeRules};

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

/// What becomes of a row that has no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OnFailure {
    /// The whole operation fails.
    #[default]
    Error,
    /// The row is null.
    Null,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    #[default]
    Widening,
    FixedPoint,
    Chosen(i8),
    Typed(DecimalDType),
    Engine(TypeRules),
}

/// How an operation on decimals types, rounds and stores its result.
///
/// One rule gives the result's type. Choosing a rule replaces any that was chosen before.
///
/// | Rule | Chosen by | Result type | Default rounding |
/// |---|---|---|---|
/// | Widening | default | grows to hold the result, up to 76 digits | toward zero |
/// | Fixed point | [`fixed_point`](Self::fixed_point) | that of the operands | toward zero |
/// | Chosen scale | [`scale`](Self::scale) | has that scale | half away from zero |
/// | Chosen type | [`result_type`](Self::result_type) | that type | half away from zero |
/// | An engine's | [`type_rules`](Self::type_rules) | as in that engine | as in that engine |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct NumericOptions {
    pub(crate) rule: Rule,
    pub(crate) rounding: Option<Rounding>,
    pub(crate) mixed_types: bool,
    storage: ResultStorage,
    pub(crate) on_failure: OnFailure,
}

impl NumericOptions {
    /// The widening rule, with storage by type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the result the type of the operands, which must agree.
    pub fn fixed_point(self) -> Self {
        Self { rule: Rule::FixedPoint, ..self }
    }

    /// Rounds the exact result once, to this scale.
    pub fn scale(self, scale: i8) -> Self {
        Self { rule: Rule::Chosen(scale), ..self }
    }

    /// Rounds the exact result once, into this type. The operands may have any types.
    pub fn result_type(self, dtype: DecimalDType) -> Self {
        Self { rule: Rule::Typed(dtype), ..self }
    }

    /// Types and rounds the result as another engine does. The operands may have different types.
    pub fn type_rules(self, rules: TypeRules) -> Self {
        Self { rule: Rule::Engine(rules), ..self }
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

    /// Gives a null, and no error, for a row that overflows or divides by zero. The result's type
    /// is then always nullable.
    pub fn null_on_failure(self) -> Self {
        Self { on_failure: OnFailure::Null, ..self }
    }

    /// Sets the width at which an array result is stored.
    pub fn storage(self, storage: ResultStorage) -> Self {
        Self { storage, ..self }
    }
}

#[easy_ext::ext(NumericOptionsInternals)]
#[doc(hidden)]
pub impl NumericOptions {
    fn result_storage(&self) -> ResultStorage {
        self.storage
    }

    fn on_failure(&self) -> OnFailure {
        self.on_failure
    }

    /// Whether an option is set that only decimals have, so that integers must count as decimals.
    fn needs_decimals(&self) -> bool {
        !matches!(self.rule, Rule::Widening) || self.rounding.is_some() || self.mixed_types
    }
}
