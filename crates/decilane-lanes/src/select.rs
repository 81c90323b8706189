//! Picking values by a mask or by position.

use decilane_dtype::{Result, i256};
use fearless_simd::prelude::*;

use crate::lane::{Lane, Lanes, match_word};
use crate::simd::{vectorized, with_simd};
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

/// As [`gather`], for a block of codes into a dictionary.
pub fn look_up(values: Lanes<'_>, codes: Block<'_>, scratch: &mut LaneVec, target: &mut LaneVec) {
    let fits_a_register = values.len() <= with_simd!(|simd| vector_bytes(simd));
    match (values.reinterpret::<u8>(), values.reinterpret::<u16>()) {
        (Some(bytes), _) if fits_a_register => {
            let (table, target) = (padded(bytes.iter().copied()), target.grow::<u8>(codes.len()));
            let codes = codes.to_multiple::<u8>(64, scratch);
            with_simd!(|simd| for (codes, target) in
                codes.as_chunks().0.iter().zip(target.chunks_mut(64))
            {
                let found = shuffle(simd, &table, codes);
                match <&mut [u8; 64]>::try_from(&mut *target) {
                    Ok(whole) => *whole = found,
                    Err(_) => target.copy_from_slice(&found[..target.len()]),
                }
            })
        }
        (_, Some(pairs)) if fits_a_register => {
            let tables = [0, 8].map(|shift| padded(pairs.iter().map(|pair| (pair >> shift) as u8)));
            let (target, codes) =
                (target.grow::<u16>(codes.len()), codes.to_multiple::<u8>(64, scratch));
            with_simd!(|simd| for (codes, target) in
                codes.as_chunks().0.iter().zip(target.chunks_mut(64))
            {
                let (low, high) =
                    (shuffle(simd, &tables[0], codes), shuffle(simd, &tables[1], codes));
                for (slot, (&low, &high)) in target.iter_mut().zip(low.iter().zip(&high)) {
                    *slot = u16::from_le_bytes([low, high]);
                }
            })
        }
        _ => gather(values, codes.to_slice(scratch), target),
    }
}

#[inline(always)]
fn vector_bytes<S: Simd>(_simd: S) -> usize {
    S::u8s::LEN
}

fn padded(bytes: impl Iterator<Item = u8>) -> [u8; 64] {
    let mut table = [0; 64];
    table.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
    table
}

/// Looks up in the start of `table` that fits a register.
#[inline(always)]
fn shuffle<S: Simd>(simd: S, table: &[u8; 64], codes: &[u8; 64]) -> [u8; 64] {
    let (table, mut found) = (S::u8s::from_slice(simd, &table[..S::u8s::LEN]), [0; 64]);
    for (codes, found) in codes.chunks_exact(S::u8s::LEN).zip(found.chunks_exact_mut(S::u8s::LEN)) {
        table.swizzle_dyn(S::u8s::from_slice(simd, codes)).store_slice(found);
    }
    found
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
