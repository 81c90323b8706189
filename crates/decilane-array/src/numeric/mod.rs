//! Checked arithmetic.
//!
//! This module settles what is common to all types: lengths, nulls, empty input and constants.
//! [`decimal`] and [`primitive`] compute the rest.

mod decimal;
mod primitive;
#[cfg(test)]
mod tests;

use decilane_dtype::internal::RescalePlan;
use decilane_dtype::{
    DType, DecimalDType, DecimalPlan, Nullability, NumericOp, NumericOptions, Result,
    ResultStorage, Rounding, Scalar, bail, error,
};
use decilane_lanes::internal::{SignKernel, with_default_floats};

pub(crate) use self::decimal::{decimal_output, rescale};
use crate::array_ref::check_same_len;
use crate::{Array, ArrayRef, Canonical, ConstantArray, Validity};

/// Computes `lhs op rhs` in every row.
///
/// Decimals follow the [`DecimalPlan`] of the `options`. An integer beside a decimal, or under an
/// option that only decimals have, is a decimal of scale 0. Otherwise integers and floats must be
/// of one type, which the result keeps.
///
/// A row is null if either operand's is, and then never fails. An overflow or a division by zero
/// names the first such row. Two constants give a constant.
///
/// ```
/// use decilane_array::dtype::{ErrorKind, NumericOp, NumericOptions};
/// use decilane_array::{Array, DecimalArray, binary_numeric};
///
/// let x = DecimalArray::parse(["1", "60"].map(Some), "decimal(2,0)".parse()?)?.into_array();
/// let widened = binary_numeric(&x, &x, NumericOp::Add, NumericOptions::new())?;
/// assert_eq!(widened.scalar_at(1)?.to_string(), "120");
///
/// let error = binary_numeric(&x, &x, NumericOp::Add, NumericOptions::new().fixed_point()).unwrap_err();
/// assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(1)));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
pub fn binary_numeric(
    lhs: &ArrayRef,
    rhs: &ArrayRef,
    op: NumericOp,
    options: NumericOptions,
) -> Result<ArrayRef> {
    let is_plain = options == NumericOptions::new().storage(options.result_storage());
    match (lhs.dtype(), rhs.dtype()) {
        (DType::Primitive(left, _), DType::Primitive(right, _)) if is_plain => {
            if left != right {
                bail!(
                    InvalidType,
                    "`{op}` needs operands of one type, not {left} and {right}; cast or coerce them"
                );
            }
            elementwise([lhs, rhs], lhs.dtype(), |[lhs, rhs], validity| {
                primitive::binary(lhs, rhs, op, *left, validity)
            })
        }
        (left, right) => {
            let plan = DecimalPlan::try_new(op, exact_type(left)?, exact_type(right)?, options)?;
            elementwise(
                [lhs, rhs],
                &DType::Decimal(plan.result(), Nullability::Nullable),
                |[lhs, rhs], validity| {
                    decimal::binary(lhs, rhs, plan, options.result_storage(), validity)
                },
            )
        }
    }
}

/// `lhs + rhs`, by [`binary_numeric`] with the default options.
pub fn add(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
    binary_numeric(lhs, rhs, NumericOp::Add, NumericOptions::new())
}

/// `lhs - rhs`, by [`binary_numeric`] with the default options.
pub fn sub(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
    binary_numeric(lhs, rhs, NumericOp::Sub, NumericOptions::new())
}

/// `lhs * rhs`, by [`binary_numeric`] with the default options.
pub fn mul(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
    binary_numeric(lhs, rhs, NumericOp::Mul, NumericOptions::new())
}

/// `lhs / rhs`, by [`binary_numeric`] with the default options.
pub fn div(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
    binary_numeric(lhs, rhs, NumericOp::Div, NumericOptions::new())
}

/// `lhs % rhs`, by [`binary_numeric`] with the default options.
pub fn rem(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
    binary_numeric(lhs, rhs, NumericOp::Rem, NumericOptions::new())
}

/// `-x` in every row, in the same type. Only an integer can overflow.
pub fn negate(array: &ArrayRef) -> Result<ArrayRef> {
    elementwise([array], number_type(array.dtype())?, |[array], validity| match *array.dtype() {
        DType::Primitive(ptype, _) => primitive::change_sign(array, false, ptype, validity),
        _ => decimal::change_sign(array, SignKernel::negate(), validity),
    })
}

/// The absolute value of every row, in the same type. Only an integer can overflow.
pub fn abs(array: &ArrayRef) -> Result<ArrayRef> {
    elementwise([array], number_type(array.dtype())?, |[array], validity| match *array.dtype() {
        DType::Primitive(ptype, _) => primitive::change_sign(array, true, ptype, validity),
        _ => decimal::change_sign(array, SignKernel::abs(), validity),
    })
}

/// Rounds decimals or integers to `scale` digits after the point. The result has room for a carry,
/// and a type with no digits to drop stays as it is. To choose the result's type or storage, use
/// [`cast`](crate::cast).
pub fn round(array: &ArrayRef, scale: i8, rounding: Rounding) -> Result<ArrayRef> {
    let plan = RescalePlan::round(exact_type(array.dtype())?, scale, rounding);
    elementwise(
        [array],
        &DType::Decimal(plan.result(), Nullability::Nullable),
        |[array], validity| {
            rescale(array, plan, ResultStorage::ByType, validity).map(Array::into_array)
        },
    )
}

fn number_type(dtype: &DType) -> Result<&DType> {
    if dtype.is_float() { Ok(dtype) } else { exact_type(dtype).map(|_| dtype) }
}

/// The decimal type as which `dtype` takes part in exact arithmetic.
pub(crate) fn exact_type(dtype: &DType) -> Result<DecimalDType> {
    dtype
        .as_exact_number()
        .ok_or_else(|| error!(InvalidType, "{dtype} is not an exact number; cast it to a decimal"))
}

/// Runs a kernel whose rows are independent, and null where an operand is. The kernel sees at
/// least one valid row, and constants alone only as one row.
pub(crate) fn elementwise<const N: usize>(
    operands: [&ArrayRef; N],
    result: &DType,
    kernel: impl FnOnce([&ArrayRef; N], Validity) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let kernel =
        |operands: [&ArrayRef; N], validity| with_default_floats(|| kernel(operands, validity));
    let len = operands[0].len();
    let mut validity = Validity::NonNullable;
    for operand in operands {
        check_same_len(len, operand.len())?;
        validity = validity.and(&operand.validity()?);
    }
    if len == 0 {
        return Canonical::empty(result, validity.nullability());
    }
    if validity.is_all_null() {
        return Ok(ConstantArray::new(Scalar::null(result), len).into_array());
    }
    if operands.iter().all(|operand| operand.as_constant().is_some()) {
        let rows =
            operands.iter().map(|operand| operand.slice(0..1)).collect::<Result<Vec<_>>>()?;
        let folded = kernel(std::array::from_fn(|index| &rows[index]), validity)?;
        return Ok(ConstantArray::new(folded.scalar_at(0)?, len).into_array());
    }
    kernel(operands, validity)
}
