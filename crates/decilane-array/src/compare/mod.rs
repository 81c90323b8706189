//! Comparisons.

mod keys;

use decilane_dtype::{CompareOp, DType, Nullability, Result, bail};
use decilane_lanes::internal::CompareKernel;

use crate::numeric::elementwise;
use crate::{Array, ArrayRef, Bitmap, BoolArray, ConstantArray, Validity};

const BOOL: DType = DType::Bool(Nullability::Nullable);

/// Compares two arrays of one type, nullability aside; see [`coerce`](crate::coerce) for others.
///
/// A row is null if either operand's is. Text is ordered by its bytes, false comes before true,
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
    elementwise([lhs, rhs], &BOOL, |[lhs, rhs], validity| {
        BoolArray::try_new(compare_rows(lhs, rhs, op, &validity)?, validity).map(Array::into_array)
    })
}

/// Whether `lower <= array` and `array <= upper`, as [`compare`] has them. A row is null if any of
/// the three is.
pub fn between(array: &ArrayRef, lower: &ArrayRef, upper: &ArrayRef) -> Result<ArrayRef> {
    check_comparable(array, lower)?;
    check_comparable(array, upper)?;
    elementwise([array, lower, upper], &BOOL, |[array, lower, upper], validity| {
        let above = compare_rows(array, lower, CompareOp::Gte, &validity)?;
        let below = compare_rows(array, upper, CompareOp::Lte, &validity)?;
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

fn compare_rows(
    lhs: &ArrayRef,
    rhs: &ArrayRef,
    op: CompareOp,
    validity: &Validity,
) -> Result<Bitmap> {
    for (array, other, op) in [(lhs, rhs, op), (rhs, lhs, op.swapped())] {
        let by_value = other.as_constant().and_then(|constant| {
            array.encoding().map_distinct(&mut |values| {
                compare(values, &ConstantArray::new(constant.clone(), values.len()).into(), op).ok()
            })
        });
        if let Some(bools) = by_value {
            return Ok(bools.execute::<BoolArray>()?.bits().clone());
        }
        if let Some(bits) = array.encoding().compare_rows(other, op)? {
            return Ok(bits);
        }
    }
    if !lhs.dtype().is_integer_backed() {
        return keys::compare(lhs, rhs, op);
    }
    let (mut left, mut right, mut kernel) = (lhs.blocks()?, rhs.blocks()?, CompareKernel::new(op));
    Bitmap::from_blocks(lhs.len(), |rows| {
        kernel.run(
            left.read(rows.clone())?,
            right.read(rows.clone())?,
            validity.block(rows).as_ref(),
        )
    })
}
