//! Comparisons of text, floats and bools.

use std::cmp::Ordering;

use decilane_dtype::{CompareOp, DType, Result};
use decilane_lanes::RowMask;
use decilane_lanes::internal::are_equal;

use crate::{ArrayRef, Bitmap, BoolArray, Executable, PrimitiveArray, Utf8Array};

pub(super) fn compare(lhs: &ArrayRef, rhs: &ArrayRef, op: CompareOp) -> Result<Bitmap> {
    match lhs.dtype() {
        DType::Utf8(_) if matches!(op, CompareOp::Eq | CompareOp::NotEq) => {
            each_row::<Utf8Array>(lhs, rhs, op, |(a, i), (b, j)| {
                are_equal(a.row_bytes(i), b.row_bytes(j)).then_some(Ordering::Equal)
            })
        }
        DType::Utf8(_) => each_row::<Utf8Array>(lhs, rhs, op, |(a, i), (b, j)| {
            Some(a.row_bytes(i).cmp(b.row_bytes(j)))
        }),
        DType::Bool(_) => each_row::<BoolArray>(lhs, rhs, op, |(a, i), (b, j)| {
            Some(a.bits().get(i).cmp(&b.bits().get(j)))
        }),
        _ => each_row::<PrimitiveArray>(lhs, rhs, op, |(a, i), (b, j)| {
            a.float(i).partial_cmp(&b.float(j))
        }),
    }
}

fn each_row<T: Executable>(
    lhs: &ArrayRef,
    rhs: &ArrayRef,
    op: CompareOp,
    order: impl Fn((&T, usize), (&T, usize)) -> Option<Ordering>,
) -> Result<Bitmap> {
    // A constant is decoded to one row, and read with a stride of zero.
    let decode = |array: &ArrayRef| match array.as_constant() {
        Some(_) => array.slice(0..1)?.execute::<T>().map(|one| (one, 0)),
        None => array.execute::<T>().map(|all| (all, 1)),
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
