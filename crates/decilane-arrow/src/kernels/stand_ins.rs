//! The kernels that have arrow-rs's signatures.

use arrow_arith::numeric;
use arrow_array::{ArrayRef, BooleanArray, Datum};
use arrow_ord::cmp;
use arrow_schema::ArrowError;
use decilane_array::BoundCompare;
use decilane_array::internal::BoundCompareInternals;
use decilane_dtype::{CompareOp, Error, ErrorKind, NumericOp, NumericOptions, TypeRules};

use super::binary;
use super::operands::{to_booleans, view_both, width_of};

/// `lhs + rhs`, in place of arrow-rs's `add`.
pub fn add(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    arithmetic(lhs, rhs, NumericOp::Add).unwrap_or_else(|| numeric::add(lhs, rhs))
}

/// `lhs - rhs`, in place of arrow-rs's `sub`.
pub fn sub(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    arithmetic(lhs, rhs, NumericOp::Sub).unwrap_or_else(|| numeric::sub(lhs, rhs))
}

/// `lhs * rhs`, in place of arrow-rs's `mul`.
pub fn mul(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    arithmetic(lhs, rhs, NumericOp::Mul).unwrap_or_else(|| numeric::mul(lhs, rhs))
}

/// `lhs / rhs`, in place of arrow-rs's `div`. The quotient has four more places than `lhs`, and is
/// rounded toward zero.
pub fn div(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    arithmetic(lhs, rhs, NumericOp::Div).unwrap_or_else(|| numeric::div(lhs, rhs))
}

/// `lhs % rhs`, in place of arrow-rs's `rem`.
pub fn rem(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    arithmetic(lhs, rhs, NumericOp::Rem).unwrap_or_else(|| numeric::rem(lhs, rhs))
}

/// `lhs == rhs`, in place of arrow-rs's `eq`.
pub fn eq(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<BooleanArray, ArrowError> {
    comparison(lhs, rhs, CompareOp::Eq).map_or_else(|| cmp::eq(lhs, rhs), Ok)
}

/// `lhs != rhs`, in place of arrow-rs's `neq`.
pub fn neq(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<BooleanArray, ArrowError> {
    comparison(lhs, rhs, CompareOp::NotEq).map_or_else(|| cmp::neq(lhs, rhs), Ok)
}

/// `lhs < rhs`, in place of arrow-rs's `lt`.
pub fn lt(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<BooleanArray, ArrowError> {
    comparison(lhs, rhs, CompareOp::Lt).map_or_else(|| cmp::lt(lhs, rhs), Ok)
}

/// `lhs <= rhs`, in place of arrow-rs's `lt_eq`.
pub fn lt_eq(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<BooleanArray, ArrowError> {
    comparison(lhs, rhs, CompareOp::Lte).map_or_else(|| cmp::lt_eq(lhs, rhs), Ok)
}

/// `lhs > rhs`, in place of arrow-rs's `gt`.
pub fn gt(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<BooleanArray, ArrowError> {
    comparison(lhs, rhs, CompareOp::Gt).map_or_else(|| cmp::gt(lhs, rhs), Ok)
}

/// `lhs >= rhs`, in place of arrow-rs's `gt_eq`.
pub fn gt_eq(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<BooleanArray, ArrowError> {
    comparison(lhs, rhs, CompareOp::Gte).map_or_else(|| cmp::gt_eq(lhs, rhs), Ok)
}

/// `None` unless both operands are decimals of one width.
fn arithmetic(
    lhs: &dyn Datum,
    rhs: &dyn Datum,
    op: NumericOp,
) -> Option<Result<ArrayRef, ArrowError>> {
    let width = width_of(lhs.get().0.data_type())?;
    let options = NumericOptions::new().type_rules(TypeRules::arrow(width));
    (width_of(rhs.get().0.data_type())? == width)
        .then(|| binary(lhs, rhs, op, options).map_err(to_arrow_error))
}

/// `None` unless the operands are decimals of one type that go together. Integers compare rightly
/// whatever their precision, so arrow-rs is never wrong here, and its errors are the ones to give.
fn comparison(lhs: &dyn Datum, rhs: &dyn Datum, op: CompareOp) -> Option<BooleanArray> {
    let data_type = lhs.get().0.data_type();
    if !data_type.is_decimal() || data_type != rhs.get().0.data_type() {
        return None;
    }
    let [lhs, rhs] = view_both(lhs, rhs).ok()?;
    let mut kernel = BoundCompare::try_new(op, lhs.dtype(), rhs.dtype()).ok()?;
    kernel.skip_precision_checks();
    to_booleans(&kernel.run(&lhs, &rhs).ok()?).ok()
}

fn to_arrow_error(error: Error) -> ArrowError {
    match error.kind() {
        ErrorKind::DivisionByZero => ArrowError::DivideByZero,
        ErrorKind::Overflow => ArrowError::ArithmeticOverflow(error.to_string()),
        ErrorKind::InvalidType => ArrowError::InvalidArgumentError(error.to_string()),
        ErrorKind::OutOfMemory => ArrowError::MemoryError(error.to_string()),
        _ => ArrowError::ComputeError(error.to_string()),
    }
}
