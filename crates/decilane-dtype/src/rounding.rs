//! The seven rounding modes.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, error};

/// How a value that lies between two results is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// To the nearest; ties to the even digit.
    HalfEven,
    /// To the nearest; ties away from zero.
    HalfUp,
    /// To the nearest; ties toward zero.
    HalfDown,
    /// Away from zero.
    Up,
    /// Toward zero.
    Down,
    /// Toward positive infinity.
    Ceiling,
    /// Toward negative infinity.
    Floor,
}

impl Rounding {
    /// Every mode.
    pub const ALL: &[Self] = &[
        Self::HalfEven,
        Self::HalfUp,
        Self::HalfDown,
        Self::Up,
        Self::Down,
        Self::Ceiling,
        Self::Floor,
    ];

    /// Whether an inexact value goes away from zero. `is_odd` describes the digits that are kept;
    /// `dropped` compares the dropped ones, which are not all zero, with one half.
    #[inline]
    pub fn rounds_away(self, is_negative: bool, is_odd: bool, dropped: Ordering) -> bool {
        match self {
            Self::HalfEven => dropped.is_gt() || (dropped.is_eq() && is_odd),
            Self::HalfUp => dropped.is_ge(),
            Self::HalfDown => dropped.is_gt(),
            Self::Up => true,
            Self::Down => false,
            Self::Ceiling => !is_negative,
            Self::Floor => is_negative,
        }
    }

    fn name(self) -> &'static str {
        ["half_even", "half_up", "half_down", "up", "down", "ceiling", "floor"][self as usize]
    }
}

impl fmt::Display for Rounding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Rounding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut modes = Self::ALL.iter().copied();
        modes.find(|mode| mode.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|mode| mode.name()).collect();
            error!(
                InvalidArgument,
                "'{text}' is not a rounding mode; the modes are {}",
                names.join(", ")
            )
        })
    }
}
