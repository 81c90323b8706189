//! Comparisons of text, bytes, floats and bools.

use std::cmp::Ordering;

use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{CompareOp, DType, Result};
use decilane_lanes::RowMask;
use decilane_lanes::internal::are_equal;

use crate::arrays::BinaryArrayInternals;
use crate::{ArrayRef, BinaryArray, Bitmap, BoolArray, PrimitiveArray};

pub(super) fn compare(lhs: &ArrayRef, rhs: &ArrayRef, op: CompareOp) -> Result<Bitmap> {
    match lhs.dtype() {
        dtype if dtype.has_byte_rows() && matches!(op, CompareOp::Eq | CompareOp::NotEq) => {
            each_row([lhs, rhs], BinaryArray::of, op, |(a, i), (b, j)| {
                are_equal(a.row_bytes(i), b.row_bytes(j)).then_some(Ordering::Equal)
            })
        }
        dtype if dtype.has_byte_rows() => {
            each_row([lhs, rhs], BinaryArray::of, op, |(a, i), (b, j)| {
                Some(a.row_bytes(i).cmp(b.row_bytes(j)))
            })
        }
        DType::Bool(_) => {
            each_row([lhs, rhs], ArrayRef::execute::<BoolArray>, op, |(a, i), (b, j)| {
                Some(a.bits().get(i).cmp(&b.bits().get(j)))
            })
        }
        _ => each_row([lhs, rhs], ArrayRef::execute::<PrimitiveArray>, op, |(a, i), (b, j)| {
            a.float(i).partial_cmp(&b.float(j))
        }),
    }
}

fn each_row<T>(
    [lhs, rhs]: [&ArrayRef; 2],
    execute: fn(&ArrayRef) -> Result<T>,
    op: CompareOp,
    order: impl Fn((&T, usize), (&T, usize)) -> Option<Ordering>,
) -> Result<Bitmap> {
    // A constant is decoded to one row, and read with a stride of zero.
    let decode = |array: &ArrayRef| match array.as_constant() {
        Some(_) => execute(&array.slice(0..1)?).map(|one| (one, 0)),
        None => execute(array).map(|all| (all, 1)),
    };
    let ((a, a_stride), (b, b_stride)) = (decode(lhs)?, decode(rhs)?);
    Bitmap::from_blocks(lhs.len(), |rows| {
        Ok(RowMask::from_fn(rows.len(), |row| {
            let row = rows.start + row;
            order((&a, row * a_stride), (&b, row * b_stride))
                .map_or(op == CompareOp::NotEq, |order| op.holds(order))
        }))
    })
}
