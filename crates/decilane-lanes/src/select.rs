//! Picking values by a mask or by position.

use decilane_dtype::{Result, i256};

use crate::lane::{Lane, Lanes, match_word};
use crate::simd::vectorized;
use crate::{Block, LaneVec, Output, RowMask, match_lanes};

/// Writes the value of `chosen` in the rows of `mask`, and that of `otherwise` in the rest.
pub fn select(
    mask: &RowMask,
    [chosen, otherwise]: [Block<'_>; 2],
    scratch: &mut [LaneVec; 2],
    out: &mut Output,
) -> Result<()> {
    assert_eq!(chosen.len(), otherwise.len());
    let bits = chosen.bits().max(otherwise.bits());
    let [chosen_scratch, otherwise_scratch] = scratch;
    match_word!(bits, |W| {
        let pairs = chosen
            .to_slice::<W>(chosen_scratch)
            .iter()
            .zip(otherwise.to_slice::<W>(otherwise_scratch));
        let target = out.appender(chosen.len());
        vectorized(
            #[inline(always)]
            move || {
                target.write(pairs.zip(&mask.expand()), |((&chosen, &otherwise), &keep)| {
                    std::hint::select_unpredictable(keep != 0, chosen, otherwise)
                })
            },
        )
    });
    out.commit(bits, None)
}

/// Appends `values[index]` for each index to a buffer of the same lane type. An index out of
/// bounds, as may lie under a null, gives an arbitrary value.
pub fn gather(values: Lanes<'_>, indices: &[u64], target: &mut LaneVec) {
    fn gather_in<T: Lane>(values: &[T], indices: &[u64], target: &mut LaneVec) {
        match values.len().checked_sub(1) {
            Some(last) => target
                .appender(indices.len())
                .map(indices, |index| values[(index as usize).min(last)]),
            None => target.extend_repeated(i256::ZERO, indices.len()),
        }
    }
    match_lanes!(values, |values| gather_in(values, indices, target));
}
