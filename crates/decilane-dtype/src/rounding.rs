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

    fn name(self) -> &'static str {
        ["half_even", "half_up", "half_down", "up", "down", "ceiling", "floor"][self as usize]
    }
}

/// A mode as the place between two integers at which its result steps from the lower to the upper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steps {
    /// Where that is for a positive value.
    pub boundary: Boundary,
    /// Where a positive value on the boundary goes.
    pub tie: Tie,
    /// Whether a negative value is rounded as the mirror image of a positive one.
    pub is_mirrored: bool,
}

/// A place between two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Boundary {
    AtLower,
    Halfway,
    AtUpper,
}

/// One of two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tie {
    Lower,
    Upper,
    Even,
}

#[easy_ext::ext(RoundingInternals)]
#[doc(hidden)]
pub impl Rounding {
    /// Whether an inexact value goes away from zero. `is_odd` describes the digits that are kept;
    /// `dropped` compares the dropped ones, which are not all zero, with one half.
    #[inline]
    fn rounds_away(&self, is_negative: bool, is_odd: bool, dropped: Ordering) -> bool {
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

    /// Other crates cannot match on every mode, and so learn of a new one through this.
    fn steps(&self) -> Steps {
        let (boundary, tie, is_mirrored) = match self {
            Self::HalfEven => (Boundary::Halfway, Tie::Even, false),
            Self::HalfUp => (Boundary::Halfway, Tie::Upper, true),
            Self::HalfDown => (Boundary::Halfway, Tie::Lower, true),
            Self::Up => (Boundary::AtLower, Tie::Lower, true),
            Self::Down => (Boundary::AtUpper, Tie::Upper, true),
            Self::Ceiling => (Boundary::AtLower, Tie::Lower, false),
            Self::Floor => (Boundary::AtUpper, Tie::Upper, false),
        };
        Steps { boundary, tie, is_mirrored }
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
