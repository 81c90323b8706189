//! Decimal arithmetic written straight from its definition: exact fractions of big integers.

use std::cmp::Ordering;

use decilane_dtype::{ErrorKind, NumericOp, Rounding};
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, Zero};

/// A precision and a scale.
pub(crate) type Type = (i32, i32);

/// An unscaled value, or why there is none.
pub(crate) type Outcome = Result<BigInt, ErrorKind>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    Widening,
    FixedPoint,
    Chosen(i8),
    Typed(Type),
}

pub(crate) fn pow10(exponent: i32) -> BigInt {
    BigInt::from(10).pow(exponent.unsigned_abs())
}

/// A fraction with a positive denominator.
#[derive(Clone, Debug)]
pub(crate) struct Exact(BigInt, BigInt);

impl Exact {
    pub(crate) fn new(unscaled: &BigInt, scale: i32) -> Self {
        if scale >= 0 {
            Self(unscaled.clone(), pow10(scale))
        } else {
            Self(unscaled * pow10(scale), 1.into())
        }
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        (&self.0 * &other.1).cmp(&(&other.0 * &self.1))
    }

    pub(crate) fn apply(&self, op: NumericOp, other: &Self) -> Result<Self, ErrorKind> {
        let (a, b, common) = (&self.0 * &other.1, &other.0 * &self.1, &self.1 * &other.1);
        Ok(match op {
            NumericOp::Add => Self(a + b, common),
            NumericOp::Sub => Self(a - b, common),
            NumericOp::Mul => Self(&self.0 * &other.0, common),
            NumericOp::Div | NumericOp::Rem if b.is_zero() => {
                return Err(ErrorKind::DivisionByZero);
            }
            NumericOp::Div => Self(a * b.signum(), b.abs()),
            NumericOp::Rem => Self(a % b, common),
        })
    }

    pub(crate) fn whole(value: i64) -> Self {
        Self(value.into(), 1.into())
    }

    /// A fraction that every mode rounds as it does the square root, at this scale.
    pub(crate) fn beside_root(&self, scale: i32) -> Self {
        let (top, bottom) = (&self.0 * 4i32 * pow10(2 * scale), &self.1);
        let halves = (&top / bottom).sqrt();
        let is_inexact = &halves * &halves * bottom != top;
        Self(halves * 2 + i32::from(is_inexact), pow10(scale) * 4)
    }

    /// Picks between the neighbours below and above.
    pub(crate) fn rounded(&self, (precision, scale): Type, rounding: Rounding) -> Outcome {
        let (top, bottom) = if scale >= 0 {
            (&self.0 * pow10(scale), self.1.clone())
        } else {
            (self.0.clone(), &self.1 * pow10(scale))
        };
        let (below, rest) = top.div_mod_floor(&bottom);
        let side = (&rest * 2i32).cmp(&bottom);
        let goes_up = !rest.is_zero()
            && match (rounding, side) {
                (Rounding::Ceiling, _) => true,
                (Rounding::Floor, _) => false,
                (Rounding::Up, _) | (Rounding::HalfUp, Ordering::Equal) => top.is_positive(),
                (Rounding::Down, _) | (Rounding::HalfDown, Ordering::Equal) => top.is_negative(),
                (_, Ordering::Equal) => below.is_odd(),
                (_, side) => side.is_gt(),
            };
        let value = below + i32::from(goes_up);
        if value.abs() < pow10(precision) { Ok(value) } else { Err(ErrorKind::Overflow) }
    }
}

/// Brings a precision between `max(scale, 1)` and 76. `None` if the scale is impossible.
pub(crate) fn bounded((precision, scale): Type) -> Option<Type> {
    (-128..=76).contains(&scale).then(|| (precision.max(scale).clamp(1, 76), scale))
}

/// `None` is an invalid type.
pub(crate) fn result_type(
    op: NumericOp,
    rule: Rule,
    (p1, s1): Type,
    (p2, s2): Type,
) -> Option<Type> {
    let (whole1, whole2, finer) = (p1 - s1, p2 - s2, s1.max(s2));
    bounded(match (rule, op) {
        (Rule::Typed(dtype), _) => dtype,
        (Rule::FixedPoint, _) => ((p1, s1) == (p2, s2)).then_some((p1, s1))?,
        (Rule::Widening, NumericOp::Add | NumericOp::Sub) => {
            (whole1.max(whole2) + finer + 1, finer)
        }
        (Rule::Widening, NumericOp::Mul) => (p1 + p2 + 1, s1 + s2),
        (Rule::Widening, NumericOp::Div) => (whole1 + s2 + (s1 + 4).min(76), (s1 + 4).min(76)),
        (Rule::Widening, NumericOp::Rem) => (whole1.min(whole2) + finer, finer),
        (Rule::Chosen(scale), _) => {
            let whole = match op {
                NumericOp::Add | NumericOp::Sub => whole1.max(whole2),
                NumericOp::Mul => whole1 + whole2,
                NumericOp::Div => whole1 + s2,
                NumericOp::Rem => whole1.min(whole2),
            };
            (whole + 1 + i32::from(scale), scale.into())
        }
    })
}

/// The plain text of an unscaled value.
pub(crate) fn text(unscaled: &BigInt, scale: i32) -> String {
    if scale <= 0 {
        return (unscaled * pow10(scale)).to_string();
    }
    let (whole, fraction) = unscaled.abs().div_rem(&pow10(scale));
    let sign = if unscaled.is_negative() { "-" } else { "" };
    format!("{sign}{whole}.{fraction:0>width$}", width = scale as usize)
}
