//! The result types of other engines.

use crate::{DecimalDType, DecimalType, MAX_PRECISION, NumericOp, Result, Rounding, bail};

/// Spark's decimals have at most this many digits.
const SPARK_DIGITS: i32 = 38;
/// The places that Spark gives every quotient, and keeps when it has to drop some.
const SPARK_LEAST_SCALE: i32 = 6;
/// The places that a quotient or a mean gains, except in Spark's `/`.
const EXTRA_PLACES: i32 = 4;
/// The digits that a sum gains.
const EXTRA_SUM_DIGITS: i32 = 10;

/// The types and roundings that an engine gives to the results of operators, `sum` and `avg`.
///
/// They never change what a value is: it is the exact one, rounded once, or else an overflow. The
/// default is Decilane's own, under which results widen up to 76 digits.
///
/// ```
/// use decilane_dtype::{DecimalType, NumericOp, Rounding, TypeRules};
///
/// let amount = "decimal(38,10)".parse()?;
/// let product = |rules: TypeRules| rules.operator_type(NumericOp::Mul, amount, amount);
/// assert_eq!(product(TypeRules::default())?.to_string(), "decimal(76,20)");
/// assert_eq!(product(TypeRules::arrow(DecimalType::I128))?.to_string(), "decimal(38,20)");
/// assert_eq!(product(TypeRules::spark())?.to_string(), "decimal(38,6)");
/// assert_eq!(TypeRules::spark().rounding(), Rounding::HalfUp);
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TypeRules(Engine);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Engine {
    #[default]
    Decilane,
    Arrow {
        digits: u8,
    },
    Spark,
    SparkWithoutPrecisionLoss,
}

/// A type whose digits have not been limited yet.
#[derive(Clone, Copy)]
struct Unlimited {
    integer_digits: i32,
    scale: i32,
}

impl Unlimited {
    fn cut_to(self, digits: i32) -> Result<DecimalDType> {
        DecimalDType::clamped((self.integer_digits + self.scale).min(digits), self.scale)
    }
}

impl TypeRules {
    /// Those of arrow-rs and DataFusion, for operands of one of Arrow's four widths. Results stop at
    /// 9, 18, 38 or 76 digits, and are rounded toward zero. Only a mean may outgrow the width.
    pub fn arrow(width: DecimalType) -> Self {
        let digits = match width {
            DecimalType::I8 | DecimalType::I16 | DecimalType::I32 => 9,
            DecimalType::I64 => 18,
            DecimalType::I128 => 38,
            DecimalType::I256 => MAX_PRECISION,
        };
        Self(Engine::Arrow { digits })
    }

    /// Spark's default. A result of over 38 digits gives up places, down to six, and is rounded half
    /// away from zero.
    pub fn spark() -> Self {
        Self(Engine::Spark)
    }

    /// Spark's when `spark.sql.decimalOperations.allowPrecisionLoss` is false. A result keeps its
    /// places, and so overflows sooner.
    pub fn spark_without_precision_loss() -> Self {
        Self(Engine::SparkWithoutPrecisionLoss)
    }

    /// How the results of operators and of `avg` are rounded.
    pub fn rounding(self) -> Rounding {
        match self.0 {
            Engine::Decilane | Engine::Arrow { .. } => Rounding::Down,
            Engine::Spark | Engine::SparkWithoutPrecisionLoss => Rounding::HalfUp,
        }
    }

    /// The type of `lhs op rhs`. It is an invalid type if the engine has none, as for a product
    /// with more places than digits.
    pub fn operator_type(
        self,
        op: NumericOp,
        lhs: DecimalDType,
        rhs: DecimalDType,
    ) -> Result<DecimalDType> {
        let digits = self.digits_for([lhs, rhs])?;
        let (lhs_scale, rhs_scale) = (i32::from(lhs.scale()), i32::from(rhs.scale()));
        let scale = match (op, self.0) {
            (NumericOp::Add | NumericOp::Sub | NumericOp::Rem, _) => lhs_scale.max(rhs_scale),
            (NumericOp::Mul, _) => lhs_scale + rhs_scale,
            (NumericOp::Div, Engine::Decilane | Engine::Arrow { .. }) => {
                (lhs_scale + EXTRA_PLACES).min(digits)
            }
            (NumericOp::Div, Engine::Spark | Engine::SparkWithoutPrecisionLoss) => {
                (lhs_scale + i32::from(rhs.precision()) + 1).max(SPARK_LEAST_SCALE)
            }
        };
        let wanted = Unlimited { integer_digits: integer_digits(op, lhs, rhs), scale };
        let limited = match self.0 {
            Engine::Arrow { .. } if scale > digits => {
                bail!(InvalidType, "the result would have scale {scale}, and the limit is {digits}")
            }
            Engine::Decilane | Engine::Arrow { .. } => wanted,
            Engine::Spark => with_fewer_places(wanted),
            Engine::SparkWithoutPrecisionLoss if op == NumericOp::Div => cut_on_both_sides(wanted),
            Engine::SparkWithoutPrecisionLoss => Unlimited { scale: scale.min(digits), ..wanted },
        };
        limited.cut_to(digits)
    }

    /// The type of the `sum` of a column.
    pub fn sum_type(self, input: DecimalDType) -> Result<DecimalDType> {
        let integer_digits = input.integer_digits() + EXTRA_SUM_DIGITS;
        Unlimited { integer_digits, scale: input.scale().into() }.cut_to(self.digits_for([input])?)
    }

    /// The type of the `avg` of a column. Under Decilane's own rules a mean always fits it.
    pub fn avg_type(self, input: DecimalDType) -> Result<DecimalDType> {
        let digits = self.digits_for([input])?;
        let limit = match self.0 {
            Engine::Decilane => return Ok(input.avg_type()),
            Engine::Arrow { .. } => MAX_PRECISION.into(),
            Engine::Spark | Engine::SparkWithoutPrecisionLoss => digits,
        };
        let scale = (i32::from(input.scale()) + EXTRA_PLACES).min(limit);
        DecimalDType::clamped((i32::from(input.precision()) + EXTRA_PLACES).min(limit), scale)
    }

    /// The most digits that the engine has, which must be enough for the operands.
    fn digits_for<const N: usize>(self, operands: [DecimalDType; N]) -> Result<i32> {
        let digits = match self.0 {
            Engine::Decilane => MAX_PRECISION.into(),
            Engine::Arrow { digits } => digits.into(),
            Engine::Spark | Engine::SparkWithoutPrecisionLoss => SPARK_DIGITS,
        };
        match operands.iter().find(|operand| i32::from(operand.precision()) > digits) {
            Some(wide) => bail!(
                InvalidType,
                "{wide} has more than the {digits} digits that these type rules allow"
            ),
            None => Ok(digits),
        }
    }
}

/// The digits that an exact result has before its point.
pub(crate) fn integer_digits(op: NumericOp, lhs: DecimalDType, rhs: DecimalDType) -> i32 {
    let (left, right) = (lhs.integer_digits(), rhs.integer_digits());
    match op {
        NumericOp::Add | NumericOp::Sub => left.max(right) + 1,
        NumericOp::Mul => left + right + 1,
        NumericOp::Div => left + i32::from(rhs.scale()),
        NumericOp::Rem => left.min(right),
    }
}

fn with_fewer_places(wanted: Unlimited) -> Unlimited {
    let least = wanted.scale.min(SPARK_LEAST_SCALE);
    let scale = (SPARK_DIGITS - wanted.integer_digits).clamp(least, wanted.scale);
    Unlimited { scale, ..wanted }
}

/// The places give up a little over half of the excess, and the integer digits the rest.
fn cut_on_both_sides(wanted: Unlimited) -> Unlimited {
    let integer_digits = wanted.integer_digits.min(SPARK_DIGITS);
    let scale = wanted.scale.min(SPARK_DIGITS);
    match integer_digits + scale - SPARK_DIGITS {
        ..=0 => Unlimited { integer_digits, scale },
        excess => {
            let scale = scale - (excess / 2 + 1);
            Unlimited { integer_digits: SPARK_DIGITS - scale, scale }
        }
    }
}
