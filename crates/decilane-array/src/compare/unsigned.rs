//! Comparisons of `uint256` with any exact number.

use decilane_dtype::internal::{DTypeInternals, DecimalDTypeInternals, OnFailure};
use decilane_dtype::{CompareOp, DType, DecimalDType, Result, i256, u256};
use decilane_lanes::RowMask;
use decilane_lanes::internal::CompareKernel;

use super::BoundCompare;
use crate::arrays::{beyond_decimals, view_as_decimals};
use crate::driver::Driver;
use crate::{ArrayRef, Bitmap, BitmapBuilder, Validity};

/// The rows that fit a decimal go through its kernel, and the others one by one.
pub(super) fn compare(
    operands: [&ArrayRef; 2],
    op: CompareOp,
    validity: &Validity,
) -> Result<Bitmap> {
    let views = operands.map(|operand| match operand.dtype().is_uint256() {
        true => view_as_decimals(operand),
        false => Some(operand.clone()),
    });
    if let [Some(lhs), Some(rhs)] = &views {
        return BoundCompare::try_new(op, lhs.dtype(), rhs.dtype())?.bits(lhs, rhs, validity);
    }
    let (dtypes, len) = (operands.map(ArrayRef::dtype), operands[0].len());
    let [lhs, rhs] =
        dtypes.map(|dtype| dtype.as_exact_number().unwrap_or(DecimalDType::widest_whole()));
    let (mut kernel, mut scratch) = (CompareKernel::for_types(op, lhs, rhs), Default::default());
    let mut bits = BitmapBuilder::with_capacity(len);
    let arrays = operands.map(ArrayRef::encoding);
    Driver::new(OnFailure::Error).run(arrays, len, validity.clone(), |rows, blocks, live| {
        let mut wide = RowMask::NONE;
        for side in (0..2).filter(|&side| dtypes[side].is_uint256()) {
            wide = wide | beyond_decimals(blocks[side], &mut scratch) & live.rows();
        }
        let narrow = live.rows().without(wide);
        let mut holds = kernel.run(blocks[0], blocks[1], Some(&narrow))? & narrow;
        wide.for_each(|row| {
            let [a, b] = [0, 1].map(|side| Rank::of(blocks[side].get(row), dtypes[side]));
            holds.words_mut()[row / 64] |= u64::from(op.holds(a.cmp(&b))) << (row % 64);
        });
        bits.push_block(&holds, rows.len());
        Ok(())
    })?;
    Ok(bits.finish())
}

/// Where a number stands among the values of `uint256` that no decimal of scale 0 holds.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Below,
    At(u256),
    Above,
}

impl Rank {
    fn of(unscaled: i256, dtype: &DType) -> Self {
        let value = u256::from_bits(unscaled);
        match dtype.as_exact_number().map(DecimalDType::scale) {
            None => Self::At(value),
            Some(scale) if scale >= 0 || unscaled <= i256::ZERO => Self::Below,
            Some(scale) => (scale..0)
                .try_fold(value, |value, _| value.checked_mul(10.into()))
                .map_or(Self::Above, Self::At),
        }
    }
}
