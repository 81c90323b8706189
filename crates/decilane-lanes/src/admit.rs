//! Taking in 128-bit values from outside, whose precision nobody has checked.

use decilane_dtype::{DecimalDType, Result, i256};
use fearless_simd::prelude::*;

use crate::add::add_limbs;
use crate::lane::{LaneType, Lanes};
use crate::lane_vec::Appender;
use crate::simd::with_simd;
use crate::vector::{Limbs, PADDING, Rows, sign_of};
use crate::{BLOCK_LEN, Block, LaneVec, RowMask, check_precision, prefetch};

/// Checks blocks against a precision as they are read.
///
/// Most such values fit 64 bits, so one pass checks them and leaves them in those lanes, in cache,
/// for the kernel that follows.
#[derive(Debug)]
pub struct Admission {
    dtype: DecimalDType,
    /// Whether the last block needed wider lanes, as the next then likely does.
    was_wide: bool,
}

impl Admission {
    /// Prepares for values of a type.
    pub fn new(dtype: DecimalDType) -> Self {
        Self { dtype, was_wide: false }
    }

    /// The best length for blocks of `values`, which are part of a column of `column_len` rows.
    ///
    /// Admitting each operand and computing are separate passes. In short blocks the processor's
    /// prefetcher fetches for one during the others. That outweighs the cost per block only for
    /// narrow values in columns beyond the cache.
    pub fn block_len(values: &[i128], column_len: usize) -> usize {
        const UNCACHED_ROWS: usize = 3 << 18;
        let seem_narrow = || values.iter().take(PADDING).all(|&value| i64::try_from(value).is_ok());
        match column_len >= UNCACHED_ROWS && prefetch::is_left_to_processor() && seem_narrow() {
            true => BLOCK_LEN / 4,
            false => BLOCK_LEN,
        }
    }

    /// The block with its bound, if every valid row fits the type.
    pub fn run<'a>(
        &mut self,
        values: &'a [i128],
        valid: Option<&RowMask>,
        scratch: &'a mut LaneVec,
    ) -> Result<Block<'a>> {
        if !self.was_wide && values.len().is_multiple_of(PADDING) {
            scratch.reset(LaneType::I64);
            let (dtype, target) = (self.dtype, scratch.appender(values.len()));
            if let Some(bits) = with_simd!(|simd| narrow(simd, values, dtype, target)) {
                return Ok(Block::new(scratch.lanes()).bounded(bits));
            }
        }
        let block = Block::new(Lanes::I128(values)).measured(valid);
        self.was_wide = block.bits() >= 64;
        check_precision(block, self.dtype, valid).map(|bits| block.bounded(bits))
    }

    /// Adds or subtracts two columns in the very pass that checks them, since a second pass takes as
    /// long as the addition. Gives the results in 128 bits with their bound, or `None` unless every
    /// row, null or not, fits both the type and 64 bits.
    pub fn add(&self, [a, b]: [&[i128]; 2], subtract: bool) -> Option<(LaneVec, u32)> {
        if a.len() != b.len() || !a.len().is_multiple_of(PADDING) {
            return None;
        }
        let (mut results, mut bits) =
            (LaneVec::try_with_capacity(LaneType::I128, a.len()).ok()?, 0);
        for (a, b) in a.chunks(4 * BLOCK_LEN).zip(b.chunks(4 * BLOCK_LEN)) {
            let (dtype, target) = (self.dtype, results.appender(a.len()));
            bits = bits.max(match subtract {
                true => with_simd!(|simd| add::<_, true>(simd, [a, b], dtype, target)),
                false => with_simd!(|simd| add::<_, false>(simd, [a, b], dtype, target)),
            }?);
        }
        Some((results, bits + 1))
    }
}

/// What a pass has seen of the values' magnitudes.
struct Peak<S: Simd> {
    /// The greatest low word, with the negative ones complemented.
    low: S::i64s,
    /// Not zero if a value is more than its low word.
    excess: S::i64s,
}

impl<S: Simd> Peak<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { low: S::i64s::splat(simd, 0), excess: S::i64s::splat(simd, 0) }
    }

    #[inline(always)]
    fn see(&mut self, limbs: Limbs<S>) -> Limbs<S> {
        let sign = sign_of::<S>(limbs[0]);
        (self.low, self.excess) = (self.low.max(limbs[0] ^ sign), self.excess | limbs[1] ^ sign);
        limbs
    }

    /// The values' bound, if that is under 64 bits and shows that they fit a type.
    #[inline(always)]
    fn bits_within(&self, dtype: DecimalDType) -> Option<u32> {
        let peak = i256::from(self.low.as_slice().iter().copied().max()?);
        let are_words = self.excess.as_slice().iter().all(|&word| word == 0);
        (are_words && peak < dtype.max_unscaled()).then(|| peak.significant_bits())
    }
}

#[inline(always)]
fn narrow<S: Simd>(
    simd: S,
    values: &[i128],
    dtype: DecimalDType,
    target: Appender<'_, i64>,
) -> Option<u32> {
    let mut peak = Peak::new(simd);
    target.vectors(
        simd,
        #[inline(always)]
        |row| peak.see(values.stream(simd, row)),
    );
    peak.bits_within(dtype)
}

#[inline(always)]
fn add<S: Simd, const SUBTRACT: bool>(
    simd: S,
    [a, b]: [&[i128]; 2],
    dtype: DecimalDType,
    target: Appender<'_, i128>,
) -> Option<u32> {
    let mut peak = Peak::new(simd);
    target.vectors(
        simd,
        #[inline(always)]
        |row| {
            add_limbs::<S, SUBTRACT>(
                simd,
                peak.see(a.stream(simd, row)),
                peak.see(b.stream(simd, row)),
            )
        },
    );
    peak.bits_within(dtype)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimdLevel;

    #[test]
    fn a_value_is_admitted_just_if_it_fits_or_is_null() {
        let edges = [0, 9, 10, 10i128.pow(18), 1 << 63, 1 << 64, 10i128.pow(38), i128::MAX - 1];
        let values = edges
            .into_iter()
            .flat_map(|edge| [edge - 1, edge, edge + 1])
            .flat_map(|value| [value, -value]);
        for (index, value) in values.enumerate() {
            for (precision, len) in [(1, 64), (18, 64), (19, 64), (38, 64), (18, 63)] {
                let (mut block, mut scratch) = (vec![-1; len], LaneVec::default());
                block[index] = value;
                let others = RowMask::from_fn(len, |row| row != index);
                let admission = || Admission::new(DecimalDType::try_new(precision, 0).unwrap());
                for level in SimdLevel::available() {
                    level.scope(|| {
                        assert!(admission().run(&block, Some(&others), &mut scratch).is_ok());
                        let outcome = admission().run(&block, None, &mut scratch);
                        let outcome = outcome.map(|block| (block.get(index), block.bits()));
                        let bits = 128 - (value ^ value >> 127).leading_zeros();
                        let fits = value.unsigned_abs() < 10u128.pow(precision.into());
                        let expected =
                            if fits { Ok((value.into(), bits)) } else { Err(Some(index as u64)) };
                        assert_eq!(outcome.map_err(|error| error.row()), expected);

                        let lows = vec![-9; len];
                        for (operands, subtract, exact) in [
                            ([&block[..], &lows], false, value.wrapping_sub(9)),
                            ([&lows, &block], true, (-9i128).wrapping_sub(value)),
                        ] {
                            match admission().add(operands, subtract) {
                                Some((results, bound)) => {
                                    assert!(fits && i256::from(exact).significant_bits() <= bound);
                                    assert_eq!(results.lanes().get(index), exact.into());
                                }
                                None => assert!(
                                    len == 63
                                        || bits >= 64
                                        || value.unsigned_abs() + 1 >= 10u128.pow(precision.into())
                                ),
                            }
                        }
                    });
                }
            }
        }
    }
}
