//! Plans: what an operation computes, settled from the types alone.
//!
//! A plan's `apply` is the definition of its value. The array kernels are faster ways to the same
//! value, and fall back on it for the rows that they cannot take.

use crate::natural::Natural;
use crate::options::Rule;
use crate::type_rules::integer_digits;
use crate::{
    DecimalDType, Error, MAX_PRECISION, NumericOp, NumericOptions, Result, Rounding, TypeRules,
    bail, error, i256,
};

/// A product has at most 152 digits. Moved further than this, it or a quotient is certain to
/// overflow or to fall below one half, so a longer shift has the same outcome.
const DECISIVE_SHIFT: i32 = 153;

/// An operator with its operand types, result type and rounding.
///
/// The value is the exact one, rounded once to the result's scale and checked against the
/// result's precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DecimalPlan {
    op: NumericOp,
    lhs: DecimalDType,
    rhs: DecimalDType,
    result: DecimalDType,
    rounding: Rounding,
}

impl DecimalPlan {
    /// Plans `lhs op rhs`. Fails with an invalid type if the rule does not take these operands
    /// or the result type cannot exist.
    pub fn try_new(
        op: NumericOp,
        lhs: DecimalDType,
        rhs: DecimalDType,
        options: NumericOptions,
    ) -> Result<Self> {
        let is_additive = matches!(op, NumericOp::Add | NumericOp::Sub);
        let (result, default_rounding) = match options.rule {
            Rule::FixedPoint if lhs != rhs => {
                bail!(
                    InvalidType,
                    "fixed-point `{op}` needs operands of one type, not {lhs} and {rhs}; cast one of them"
                )
            }
            Rule::Widening if is_additive && lhs != rhs && !options.mixed_types => bail!(
                InvalidType,
                "`{op}` needs operands of one type, not {lhs} and {rhs}; cast or coerce them, or allow mixed types"
            ),
            Rule::FixedPoint => (lhs, Rounding::Down),
            Rule::Widening => (engine_type(TypeRules::default(), op, lhs, rhs)?, Rounding::Down),
            Rule::Engine(rules) => (engine_type(rules, op, lhs, rhs)?, rules.rounding()),
            Rule::Typed(dtype) => (dtype, Rounding::HalfUp),
            Rule::Chosen(scale) => (chosen_type(op, lhs, rhs, scale.into())?, Rounding::HalfUp),
        };
        Ok(Self { op, lhs, rhs, result, rounding: options.rounding.unwrap_or(default_rounding) })
    }

    /// The operator.
    pub fn op(&self) -> NumericOp {
        self.op
    }

    /// The type of the result.
    pub fn result(&self) -> DecimalDType {
        self.result
    }

    /// The rounding.
    pub fn rounding(&self) -> Rounding {
        self.rounding
    }

    /// Computes the unscaled result from two unscaled operands.
    pub fn apply(&self, lhs: i256, rhs: i256) -> Result<i256> {
        let (lhs_shift, rhs_shift) = self.operand_shifts();
        let a = Natural::magnitude_of(lhs).times_pow10(lhs_shift);
        let b = Natural::magnitude_of(rhs).times_pow10(rhs_shift);
        let signs_differ = lhs.is_negative() != rhs.is_negative();
        let (magnitude, is_negative) = match self.op {
            NumericOp::Div | NumericOp::Rem if b.is_zero() => {
                bail!(
                    DivisionByZero,
                    "{} has no value; leave out the rows whose divisor is zero",
                    self.describe(lhs, rhs)
                )
            }
            NumericOp::Mul => (a.times(&b), signs_differ),
            NumericOp::Div => (a.div_rounded(&b, signs_differ, self.rounding), signs_differ),
            NumericOp::Rem => (a.div_rem(&b).1, lhs.is_negative()),
            NumericOp::Add | NumericOp::Sub => {
                if signs_differ == (self.op == NumericOp::Sub) {
                    (a.plus(&b), lhs.is_negative())
                } else if a >= b {
                    (a.minus(&b), lhs.is_negative())
                } else {
                    (b.minus(&a), !lhs.is_negative())
                }
            }
        };
        shift_into(magnitude, is_negative, self.result_shift(), self.rounding, self.result)
            .ok_or_else(|| self.result.overflow(self.describe(lhs, rhs)))
    }

    fn describe(&self, lhs: i256, rhs: i256) -> String {
        format!("{} {} {}", self.lhs.display(lhs), self.op, self.rhs.display(rhs))
    }
}

#[easy_ext::ext(DecimalPlanInternals)]
#[doc(hidden)]
pub impl DecimalPlan {
    fn operand_types(&self) -> [DecimalDType; 2] {
        [self.lhs, self.rhs]
    }

    /// The powers of ten by which the unscaled operands are multiplied before the operator.
    fn operand_shifts(&self) -> (u32, u32) {
        let (lhs, rhs) = (i32::from(self.lhs.scale()), i32::from(self.rhs.scale()));
        let excess = match self.op {
            NumericOp::Mul => 0,
            NumericOp::Div => {
                (i32::from(self.result.scale()) - lhs + rhs).clamp(-DECISIVE_SHIFT, DECISIVE_SHIFT)
            }
            NumericOp::Add | NumericOp::Sub | NumericOp::Rem => rhs - lhs,
        };
        (excess.max(0).unsigned_abs(), excess.min(0).unsigned_abs())
    }

    /// The power of ten by which the operator's outcome is multiplied. A negative one rounds.
    fn result_shift(&self) -> i32 {
        let (lhs, rhs) = (i32::from(self.lhs.scale()), i32::from(self.rhs.scale()));
        let result = i32::from(self.result.scale());
        match self.op {
            NumericOp::Mul => (result - lhs - rhs).clamp(-DECISIVE_SHIFT, DECISIVE_SHIFT),
            NumericOp::Div => 0,
            NumericOp::Add | NumericOp::Sub | NumericOp::Rem => result - lhs.max(rhs),
        }
    }

    /// False if no operands of the plan's types give a result beyond its own.
    fn can_overflow(&self) -> bool {
        let lhs = self.lhs.max_unscaled();
        let rhs = match self.op {
            _ if self.result.precision() == MAX_PRECISION => return true,
            NumericOp::Div => i256::ONE,
            NumericOp::Rem => return true,
            _ => self.rhs.max_unscaled(),
        };
        let signed = |value: i256| [value, value.wrapping_neg()];
        signed(lhs)
            .into_iter()
            .any(|lhs| signed(rhs).into_iter().any(|rhs| self.apply(lhs, rhs).is_err()))
    }
}

fn engine_type(
    rules: TypeRules,
    op: NumericOp,
    lhs: DecimalDType,
    rhs: DecimalDType,
) -> Result<DecimalDType> {
    let hint = |error: Error| error.with_hint(format_args!("choose a scale for {lhs} {op} {rhs}"));
    rules.operator_type(op, lhs, rhs).map_err(hint)
}

fn chosen_type(
    op: NumericOp,
    lhs: DecimalDType,
    rhs: DecimalDType,
    scale: i32,
) -> Result<DecimalDType> {
    // Rounding can carry into a new digit. The other operators have one to spare already.
    let carry = i32::from(matches!(op, NumericOp::Div | NumericOp::Rem));
    DecimalDType::clamped(integer_digits(op, lhs, rhs) + carry + scale, scale)
}

/// A change from one decimal type to another, rounded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RescalePlan {
    from: DecimalDType,
    to: DecimalDType,
    rounding: Rounding,
}

impl RescalePlan {
    /// Plans a cast.
    pub fn new(from: DecimalDType, to: DecimalDType, rounding: Rounding) -> Self {
        Self { from, to, rounding }
    }

    /// Plans a rounding to `scale` digits after the point. The result has room for a carry, and
    /// a type with no digits to drop stays as it is.
    pub fn round(from: DecimalDType, scale: i8, rounding: Rounding) -> Self {
        let to = DecimalDType::clamped(from.integer_digits() + i32::from(scale) + 1, scale.into());
        let to = to.ok().filter(|_| scale < from.scale()).unwrap_or(from);
        Self { from, to, rounding }
    }

    /// The type of the result.
    pub fn result(&self) -> DecimalDType {
        self.to
    }

    /// The rounding.
    pub fn rounding(&self) -> Rounding {
        self.rounding
    }

    /// The power of ten by which the unscaled value is multiplied. A negative one rounds.
    pub fn shift(&self) -> i32 {
        i32::from(self.to.scale()) - i32::from(self.from.scale())
    }

    /// Computes the unscaled result from an unscaled value.
    pub fn apply(&self, value: i256) -> Result<i256> {
        shift_into(
            Natural::magnitude_of(value),
            value.is_negative(),
            self.shift(),
            self.rounding,
            self.to,
        )
        .ok_or_else(|| self.to.overflow(self.from.display(value)))
    }
}

/// Multiplies by `10^shift`, rounds, and returns the value if it fits `dtype`.
fn shift_into(
    magnitude: Natural,
    is_negative: bool,
    shift: i32,
    rounding: Rounding,
    dtype: DecimalDType,
) -> Option<i256> {
    let shifted = if shift >= 0 {
        magnitude.times_pow10(shift.unsigned_abs())
    } else {
        magnitude.div_rounded(&Natural::pow10(shift.unsigned_abs()), is_negative, rounding)
    };
    shifted.to_signed(is_negative).filter(|&value| dtype.fits_in_precision(value))
}

#[easy_ext::ext(DecimalOverflowInternals)]
#[doc(hidden)]
pub impl DecimalDType {
    /// The error for a `value` that does not fit this type.
    fn overflow(self, value: impl std::fmt::Display) -> Error {
        let advice = match (self.precision(), self.scale()) {
            (MAX_PRECISION, 1..) => "the limit is 76 digits, so keep fewer after the point",
            (MAX_PRECISION, _) => "the limit is 76 digits",
            _ => "use a type with more digits",
        };
        error!(Overflow, "{value} does not fit {self}; {advice}")
    }
}
