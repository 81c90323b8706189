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

/// A table of up to so many vectors is searched by shuffles.
const TABLE_VECTORS: usize = 4;

/// As [`gather`], for a block of codes into a dictionary.
pub fn look_up(values: Lanes<'_>, codes: Block<'_>, scratch: &mut LaneVec, target: &mut LaneVec) {
    let fits_registers = values.len() <= TABLE_VECTORS * with_simd!(|simd| vector_bytes(simd));
    match (values.reinterpret::<u8>(), values.reinterpret::<u16>()) {
        (Some(bytes), _) if fits_registers => {
            let (table, target) =
                (Table::of(bytes.iter().copied()), target.grow::<u8>(codes.len()));
            let codes = codes.to_multiple::<u8>(64, scratch);
            with_simd!(|simd| for (codes, target) in
                codes.as_chunks().0.iter().zip(target.chunks_mut(64))
            {
                let found = table.shuffle(simd, codes);
                match <&mut [u8; 64]>::try_from(&mut *target) {
                    Ok(whole) => *whole = found,
                    Err(_) => target.copy_from_slice(&found[..target.len()]),
                }
            })
        }
        (_, Some(pairs)) if fits_registers => {
            let tables =
                [0, 8].map(|shift| Table::of(pairs.iter().map(|pair| (pair >> shift) as u8)));
            let (target, codes) =
                (target.grow::<u16>(codes.len()), codes.to_multiple::<u8>(64, scratch));
            with_simd!(|simd| for (codes, target) in
                codes.as_chunks().0.iter().zip(target.chunks_mut(64))
            {
                let (low, high) = (tables[0].shuffle(simd, codes), tables[1].shuffle(simd, codes));
                for (slot, (&low, &high)) in target.iter_mut().zip(low.iter().zip(&high)) {
                    *slot = u16::from_le_bytes([low, high]);
                }
            })
        }
        _ if values.len() <= 1 << u16::BITS => {
            gather::<u16>(values, codes.to_slice(scratch), target)
        }
        _ => gather::<u64>(values, codes.to_slice(scratch), target),
    }
}

#[inline(always)]
fn vector_bytes<S: Simd>(_simd: S) -> usize {
    S::u8s::LEN
}

/// One byte for each code.
struct Table {
    bytes: [u8; 256],
    len: usize,
}

impl Table {
    fn of(bytes: impl ExactSizeIterator<Item = u8>) -> Self {
        let mut table = Self { bytes: [0; _], len: bytes.len() };
        table.bytes.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
        table
    }

    #[inline(always)]
    fn shuffle<S: Simd>(&self, simd: S, codes: &[u8; 64]) -> [u8; 64] {
        let step = S::u8s::LEN;
        let mut all_found = [0; 64];
        for (codes, target) in codes.chunks_exact(step).zip(all_found.chunks_exact_mut(step)) {
            let codes = S::u8s::from_slice(simd, codes);
            let mut found = S::u8s::from_slice(simd, &self.bytes[..step]).swizzle_dyn(codes);
            for start in (1..TABLE_VECTORS).map(|index| index * step) {
                if start < self.len {
                    let part = S::u8s::from_slice(simd, &self.bytes[start..][..step]);
                    let in_part = part.swizzle_dyn(codes - start as u8);
                    found = codes.simd_ge(start as u8).select(in_part, found);
                }
            }
            found.store_slice(target);
        }
        all_found
    }
}

/// Appends `values[index]` for each index to a buffer of the same lane type. An index out of
/// bounds, as may lie under a null, gives an arbitrary value.
pub fn gather<I: Copy + Into<u64>>(values: Lanes<'_>, indices: &[I], target: &mut LaneVec) {
    fn gather_in<T: Lane>(values: &[T], indices: &[impl Copy + Into<u64>], target: &mut LaneVec) {
        match values.len().checked_sub(1) {
            Some(last) => target
                .appender(indices.len())
                .map(indices, |index| values[(index.into() as usize).min(last)]),
            None => target.extend_repeated(i256::ZERO, indices.len()),
        }
    }
    match_lanes!(values, |values| gather_in(values, indices, target));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimdLevel;

    fn check<T: Lane>(values: &[T]) {
        let codes = Vec::from_iter((0..1001).map(|row| (row * 37 % values.len()) as u32));
        let expected = Vec::from_iter(codes.iter().map(|&code| values[code as usize]));
        let mut found = LaneVec::default();
        found.reset(T::TYPE);
        let codes = Block::new(Lanes::U32(&codes));
        look_up(T::lanes(values), codes, &mut LaneVec::default(), &mut found);
        assert_eq!(found.lanes().reinterpret::<T>().unwrap(), expected);
    }

    #[test]
    fn tables_of_any_length_are_looked_up() {
        for level in SimdLevel::available() {
            for len in (1..=260).chain([65_536, 65_537]) {
                let values = || (0..len).map(|code: u32| code.wrapping_mul(40_503));
                level.scope(|| {
                    check(&Vec::from_iter(values().map(|value| value as u8)));
                    check(&Vec::from_iter(values().map(|value| value as i16)));
                });
            }
        }
    }
}
