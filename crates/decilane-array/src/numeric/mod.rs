//! Checked arithmetic.
//!
//! [`bound`] chooses between the block kernels for decimals and those of [`primitive`].

mod bound;
mod primitive;
#[cfg(test)]
mod tests;

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{
    DType, DecimalDType, NumericOp, NumericOptions, Result, ResultStorage, Rounding, error,
};
use decilane_lanes::internal::SignKernel;

pub use self::bound::BoundNumeric;
use crate::driver::Driver;
use crate::elementwise::{ResultForm, decimal_output};
use crate::{Array, ArrayRef, BoundCast, CastOptions, DecimalArray, Validity};

/// Computes `lhs op rhs` in every row.
///
/// Decimals follow the [`DecimalPlan`](decilane_dtype::DecimalPlan) of the `options`. An integer beside a decimal, or under an
/// option that only decimals have, is a decimal of scale 0. Otherwise integers and floats must be
/// of one type, which the result keeps.
///
/// A row is null if either operand's is, and then never fails. An overflow or a division by zero
/// names the first such row. Two constants give a constant. To run one operator on many batches, use
/// a [`BoundNumeric`].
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
    BoundNumeric::try_new(op, lhs.dtype(), rhs.dtype(), options)?.run(lhs, rhs)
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
    ResultForm::of(number_type(array.dtype())?).elementwise([array], |[array], validity| {
        match *array.dtype() {
            DType::Primitive(ptype, _) => primitive::change_sign(array, false, ptype, validity),
            _ => change_sign(array, SignKernel::negate(), validity),
        }
    })
}

/// The absolute value of every row, in the same type. Only an integer can overflow.
pub fn abs(array: &ArrayRef) -> Result<ArrayRef> {
    ResultForm::of(number_type(array.dtype())?).elementwise([array], |[array], validity| {
        match *array.dtype() {
            DType::Primitive(ptype, _) => primitive::change_sign(array, true, ptype, validity),
            _ => change_sign(array, SignKernel::abs(), validity),
        }
    })
}

/// Rounds decimals or integers to `scale` digits after the point. The result has room for a carry,
/// and a type with no digits to drop stays as it is. To choose the result's type or storage, use
/// [`cast`](crate::cast).
pub fn round(array: &ArrayRef, scale: i8, rounding: Rounding) -> Result<ArrayRef> {
    BoundCast::round(array.dtype(), scale, CastOptions::new().rounding(rounding))?.run(array)
}

fn change_sign(array: &ArrayRef, mut kernel: SignKernel, validity: Validity) -> Result<ArrayRef> {
    let dtype = exact_type(array.dtype())?;
    let mut output = decimal_output(dtype, ResultStorage::ByType, array.len())?;

    let validity = Driver::new(OnFailure::Error).run(
        [array.encoding()],
        array.len(),
        validity,
        |_, [block], live| kernel.run(block, live.mask(), &mut output),
    )?;
    Ok(DecimalArray::from_checked(output, dtype, validity).into_array())
}

fn number_type(dtype: &DType) -> Result<&DType> {
    if dtype.is_float() { Ok(dtype) } else { exact_type(dtype).map(|_| dtype) }
}

/// The decimal type as which `dtype` takes part in exact arithmetic.
pub(crate) fn exact_type(dtype: &DType) -> Result<DecimalDType> {
    dtype.as_exact_number().ok_or_else(|| match dtype {
        DType::UInt256(_) => {
            error!(InvalidType, "this takes no uint256; cast it to a decimal, or use a query")
        }
        _ => error!(InvalidType, "{dtype} is not an exact number; cast it to a decimal"),
    })
}
