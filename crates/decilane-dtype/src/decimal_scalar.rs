//! One decimal value.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::internal::{DecimalFloatInternals, DecimalOverflowInternals};
use crate::natural::Natural;
use crate::options::OnFailure;
use crate::{
    DecimalDType, DecimalPlan, DecimalText, Error, NumericOp, NumericOptions, RescalePlan, Result,
    Rounding, i256,
};

/// One decimal value, or a null, with its type. The value always fits the type.
///
/// `==` compares type and value, so `1.5` and `1.50` differ; [`compare`](Self::compare) looks at
/// the value alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DecimalScalar {
    dtype: DecimalDType,
    unscaled: Option<i256>,
}

impl DecimalScalar {
    /// The value `unscaled * 10^-scale`, or an overflow if it has too many digits.
    pub fn try_new(unscaled: impl Into<i256>, dtype: DecimalDType) -> Result<Self> {
        let unscaled = unscaled.into();
        if !dtype.fits_in_precision(unscaled) {
            return Err(dtype.overflow(dtype.display(unscaled)));
        }
        Ok(Self::trusted(Some(unscaled), dtype))
    }

    pub(crate) fn trusted(unscaled: Option<i256>, dtype: DecimalDType) -> Self {
        Self { dtype, unscaled }
    }

    /// The null of a type.
    pub fn null(dtype: DecimalDType) -> Self {
        Self::trusted(None, dtype)
    }

    /// Reads [a number](DecimalText) into a type, rounding half away from zero.
    pub fn parse(text: &str, dtype: DecimalDType) -> Result<Self> {
        let unscaled = DecimalText::parse(text)?.to_unscaled(dtype, Rounding::HalfUp)?;
        Ok(Self::trusted(Some(unscaled), dtype))
    }

    /// Converts a float's shortest round-trip text, rounding half away from zero.
    pub fn from_f64(value: f64, dtype: DecimalDType) -> Result<Self> {
        Ok(Self::trusted(Some(dtype.unscaled_from_f64(value, Rounding::HalfUp)?), dtype))
    }

    /// The nearest float, or `None` for a null.
    pub fn to_f64(&self) -> Option<f64> {
        self.unscaled.map(|unscaled| self.dtype.unscaled_to_f64(unscaled))
    }

    /// The precision and scale.
    pub fn dtype(&self) -> DecimalDType {
        self.dtype
    }

    /// The value times `10^scale`, or `None` for a null.
    pub fn unscaled(&self) -> Option<i256> {
        self.unscaled
    }

    /// Computes `self op rhs` exactly, by the same [`DecimalPlan`] as arrays. A null operand gives
    /// a null.
    pub fn checked_binary_numeric(
        &self,
        rhs: &Self,
        op: NumericOp,
        options: NumericOptions,
    ) -> Result<Self> {
        let plan = DecimalPlan::try_new(op, self.dtype, rhs.dtype, options)?;
        let value = self.unscaled.zip(rhs.unscaled).map(|(lhs, rhs)| plan.apply(lhs, rhs));
        let value = match options.on_failure {
            OnFailure::Error => value.transpose()?,
            OnFailure::Null => value.and_then(Result::ok),
        };
        Ok(Self::trusted(value, plan.result()))
    }

    /// The value in another type, rounded once.
    pub fn cast(&self, dtype: DecimalDType, rounding: Rounding) -> Result<Self> {
        self.rescale(RescalePlan::new(self.dtype, dtype, rounding))
    }

    /// The value with at most `scale` digits after the point.
    pub fn round(&self, scale: i8, rounding: Rounding) -> Result<Self> {
        self.rescale(RescalePlan::round(self.dtype, scale, rounding))
    }

    fn rescale(&self, plan: RescalePlan) -> Result<Self> {
        let value = self.unscaled.map(|value| plan.apply(value));
        Ok(Self::trusted(value.transpose()?, plan.result()))
    }

    /// Compares exact values, whatever their types. `None` if either is null.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        let shift = i32::from(other.dtype.scale()) - i32::from(self.dtype.scale());
        let (lhs, rhs) = (self.unscaled?, other.unscaled?);
        let a = Natural::magnitude_of(lhs).times_pow10(shift.max(0).unsigned_abs());
        let b = Natural::magnitude_of(rhs).times_pow10(shift.min(0).unsigned_abs());
        Some(match (lhs.is_negative(), rhs.is_negative()) {
            (false, false) => a.cmp(&b),
            (true, true) => b.cmp(&a),
            (lhs_negative, rhs_negative) => rhs_negative.cmp(&lhs_negative),
        })
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        /// The integer, in the type of its own digits.
        impl From<$integer> for DecimalScalar {
            fn from(value: $integer) -> Self {
                let digits = i128::from(value).unsigned_abs().checked_ilog10().map_or(1, |log| log + 1);
                let dtype = DecimalDType::try_new(digits as u8, 0).expect("at most 39 digits");
                Self::trusted(Some(value.into()), dtype)
            }
        }
    )*};
}

from_integers!(i32, i64, i128, u32, u64);

/// Reads a number and gives it the type of its own digits: `1.50` is `decimal(3,2)`.
impl FromStr for DecimalScalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, DecimalText::parse(text)?.dtype()?)
    }
}

impl fmt::Display for DecimalScalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unscaled {
            Some(unscaled) => self.dtype.display(unscaled).fmt(f),
            None => f.pad("null"),
        }
    }
}
