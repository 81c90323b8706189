//! Minimum and maximum, and with them the check of a precision.

use decilane_dtype::internal::DecimalOverflowInternals;
use decilane_dtype::{DecimalDType, Result, i256};

use crate::lane::{Lane, Lanes, match_word};
use crate::row_mask::valid_rows;
use crate::simd::vectorized;
use crate::{Block, LaneVec, RowMask, match_lanes};

/// The least and the greatest valid value, if there is one.
pub fn extremes(
    block: Block<'_>,
    valid: Option<&RowMask>,
    scratch: &mut LaneVec,
) -> Option<(i256, i256)> {
    let first = block.get(valid_rows(valid, block.len()).rows().next()?);
    Some(match block.as_lanes() {
        None => (first, first),
        Some(Lanes::I128(_) | Lanes::I256(_)) => {
            match_word!(block.bits(), |W| extremes_in::<W>(block.to_slice(scratch), first, valid))
        }
        Some(narrow) => match_lanes!(narrow, |values| extremes_in(values, first, valid)),
    })
}

/// Null rows stand in for the `first` valid value.
fn extremes_in<W: Lane>(values: &[W], first: i256, valid: Option<&RowMask>) -> (i256, i256) {
    let first = W::wrapping_from(first);
    let (least, greatest) = vectorized(
        #[inline(always)]
        move || {
            let (mut least, mut greatest) = (first, first);
            if let Some(valid) = valid {
                for (&value, &keep) in values.iter().zip(&valid.expand()) {
                    let value = std::hint::select_unpredictable(keep != 0, value, first);
                    (least, greatest) = (least.min(value), greatest.max(value));
                }
            } else {
                for &value in values {
                    (least, greatest) = (least.min(value), greatest.max(value));
                }
            }
            (least, greatest)
        },
    );
    (least.into(), greatest.into())
}

/// The block's bound, perhaps lowered, if every valid row fits `dtype`.
#[inline]
pub(crate) fn fitting_bits(
    block: Block<'_>,
    dtype: DecimalDType,
    valid: Option<&RowMask>,
) -> Option<u32> {
    let limit = dtype.max_unscaled().significant_bits();
    if block.bits() < limit {
        return Some(block.bits());
    }
    let block = block.measured(valid);
    let fits =
        |(least, greatest)| dtype.fits_in_precision(least) && dtype.fits_in_precision(greatest);
    (block.bits() < limit || extremes(block, valid, &mut LaneVec::default()).is_none_or(fits))
        .then_some(block.bits())
}

/// Checks that every valid row fits `dtype`, and returns a bound on their significant bits.
pub fn check_precision(
    block: Block<'_>,
    dtype: DecimalDType,
    valid: Option<&RowMask>,
) -> Result<u32> {
    fitting_bits(block, dtype, valid).ok_or_else(|| {
        let mut rows = valid_rows(valid, block.len()).rows();
        let row = rows
            .find(|&row| !dtype.fits_in_precision(block.get(row)))
            .expect("a row is out of range");
        dtype.overflow(dtype.display(block.get(row))).at_row(row)
    })
}
