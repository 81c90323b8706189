//! Comparisons.

mod bound;
mod keys;
mod unsigned;

use decilane_dtype::{CompareOp, DType, Nullability, Result, bail};

pub use self::bound::{BoundCompare, BoundCompareInternals, compared_as};
use crate::elementwise::ResultForm;
use crate::{Array, ArrayRef, BoolArray};

const BOOL: DType = DType::Bool(Nullability::Nullable);

/// Compares two arrays of one type, nullability aside; a [`BoundCompare`] takes others too.
///
/// A row is null if either operand's is. Text and binary are ordered by their bytes, false comes before true,
/// and a NaN is unequal to everything.
///
/// ```
/// use decilane_array::dtype::{CompareOp, DecimalScalar};
/// use decilane_array::{Array, BoolArray, ConstantArray, DecimalArray, coerce, compare};
///
/// let amounts = DecimalArray::parse(["9.99", "10.01"].map(Some), "decimal(9,2)".parse()?)?;
/// let limit = ConstantArray::new("10".parse::<DecimalScalar>()?, amounts.len());
/// let (amounts, limit) = coerce(&amounts.into_array(), &limit.into_array())?;
/// let is_large = compare(&amounts, &limit, CompareOp::Gt)?.execute::<BoolArray>()?;
/// let large = amounts.filter(&is_large.true_rows())?;
/// assert_eq!((large.len(), large.scalar_at(0)?.to_string()), (1, "10.01".into()));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
pub fn compare(lhs: &ArrayRef, rhs: &ArrayRef, op: CompareOp) -> Result<ArrayRef> {
    check_comparable(lhs, rhs)?;
    BoundCompare::try_new(op, lhs.dtype(), rhs.dtype())?.run(lhs, rhs)
}

/// Whether `lower <= array` and `array <= upper`, as [`compare`] has them. A row is null if any of
/// the three is.
pub fn between(array: &ArrayRef, lower: &ArrayRef, upper: &ArrayRef) -> Result<ArrayRef> {
    check_comparable(array, lower)?;
    check_comparable(array, upper)?;
    let bound = |op| BoundCompare::try_new(op, array.dtype(), array.dtype());
    ResultForm::of(&BOOL).elementwise([array, lower, upper], |[array, lower, upper], validity| {
        let above = bound(CompareOp::Gte)?.bits(array, lower, &validity)?;
        let below = bound(CompareOp::Lte)?.bits(array, upper, &validity)?;
        BoolArray::try_new(above.and(&below), validity).map(Array::into_array)
    })
}

fn check_comparable(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<()> {
    let (lhs, rhs) = (lhs.dtype(), rhs.dtype());
    if !lhs.eq_ignore_nullability(rhs) {
        bail!(
            InvalidType,
            "a comparison needs operands of one type, not {lhs} and {rhs}; cast or coerce them"
        );
    }
    Ok(())
}
