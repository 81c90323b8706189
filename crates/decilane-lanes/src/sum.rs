//! Sums that never wrap.

use decilane_dtype::internal::RoundingInternals;
use decilane_dtype::{Rounding, i256};
use fearless_simd::prelude::*;
use fearless_simd::{mask64x8, u64x8};

use crate::lane::{Lanes, Word};
use crate::prefetch::read_ahead;
use crate::simd::with_simd;
use crate::vector::has_avx512;
use crate::{BLOCK_LEN, Block, LaneVec, RowMask, limbs};

/// Words summed side by side: a whole number of values and of vectors at every width.
const STRIDE: usize = 8;

/// A running total of 320 bits, which holds any 2^64 decimals. It may leave the range of its type
/// and return: only the final total is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExactSum([u64; 5]);

impl ExactSum {
    /// Adds one value.
    #[inline]
    pub fn add(&mut self, value: i256) {
        let [a, b, c, d] = value.to_words();
        self.0 = limbs::add(self.0, [a, b, c, d, value.sign()]);
    }

    /// Adds a value `count` times.
    pub fn add_repeated(&mut self, value: i256, count: u64) {
        let mut product = [0; 5];
        limbs::mul_add(&mut product, &[count], &value.magnitude());
        self.0 = if value.is_negative() {
            limbs::sub(self.0, product)
        } else {
            limbs::add(self.0, product)
        };
    }

    /// Adds another total.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.0 = limbs::add(self.0, other.0);
    }

    /// Multiplies the total by 2^64, before the next lower word of every value is added.
    #[inline]
    pub fn shift_word(&mut self) {
        let [a, b, c, d, _] = self.0;
        self.0 = [0, a, b, c, d];
    }

    /// Adds the valid rows of a block.
    pub fn add_block(&mut self, block: Block<'_>, valid: Option<&RowMask>, scratch: &mut LaneVec) {
        let Some(lanes) = block.as_lanes() else {
            return self
                .add_repeated(block.get(0), valid.map_or(block.len(), RowMask::count) as u64);
        };
        match lanes {
            Lanes::I128(values) => {
                self.add_words::<2>(bytemuck::cast_slice(values), block.bits(), valid)
            }
            Lanes::I256(values) => {
                self.add_words::<4>(bytemuck::cast_slice(values), block.bits(), valid)
            }
            _ => self.add_words::<1>(block.to_slice(scratch), block.bits(), valid),
        }
    }

    /// Adds values of `LIMBS` words each. They are unsigned if their bound leaves no sign bit.
    ///
    /// The loop has no carries. For each position it keeps a wrapping total and a total of the
    /// upper halves, which together give the exact total. Flipping the sign bit makes every value
    /// unsigned and too large by the same amount, which is taken off at the end.
    fn add_words<const LIMBS: usize>(&mut self, words: &[u64], bits: u32, valid: Option<&RowMask>) {
        let (whole, tail) = words.split_at(words.len() / (STRIDE * LIMBS) * (STRIDE * LIMBS));
        let chunks = whole.as_chunks::<STRIDE>().0;
        let rows = chunks.len() * STRIDE / LIMBS;
        let is_signed = (bits as usize) < 64 * LIMBS;
        if bits + BLOCK_LEN.ilog2() < 64 {
            // The total fits one word, so the wrapping total of the low words is all of it.
            let totals =
                with_simd!(|simd| Totals::of::<_, LIMBS, false>(simd, chunks, false, valid));
            self.add((totals.wrapping[0] as i64).into());
        } else {
            let totals =
                with_simd!(|simd| Totals::of::<_, LIMBS, true>(simd, chunks, is_signed, valid));
            for limb in 0..LIMBS {
                let upper = u128::from(totals.upper[limb]) << 32;
                let total = upper + u128::from(totals.wrapping[limb].wrapping_sub(upper as u64));
                let excess = if is_signed && limb == LIMBS - 1 { (rows as i128) << 63 } else { 0 };
                self.add_at(limb, total as i128 - excess);
            }
        }
        for (row, value) in tail.chunks_exact(LIMBS).enumerate() {
            if valid.is_none_or(|valid| valid.contains(rows + row)) {
                let sign = if is_signed { (value[LIMBS - 1] as i64).sign() } else { 0 };
                self.add(i256::from_words(std::array::from_fn(|limb| {
                    *value.get(limb).unwrap_or(&sign)
                })));
            }
        }
    }

    /// Adds `value * 2^(64 * limb)`.
    #[inline]
    fn add_at(&mut self, limb: usize, value: i128) {
        let mut addend = [value.sign(); 5];
        addend[..limb].fill(0);
        addend[limb..limb + 2].copy_from_slice(&value.limbs()[..2]);
        self.0 = limbs::add(self.0, addend);
    }
}

#[easy_ext::ext(ExactSumInternals)]
#[doc(hidden)]
pub impl ExactSum {
    /// The total's upper words and its lowest, from which `add` and `shift_word` make it again.
    #[inline]
    fn to_parts(&self) -> (i256, u64) {
        let [lowest, upper @ ..] = self.0;
        (i256::from_words(upper), lowest)
    }

    /// `total * 10^exponent / divisor`, rounded, if it fits an `i256`. The exponent is at most 19,
    /// and the divisor is not zero.
    fn scaled_quotient(&self, exponent: u32, divisor: u64, rounding: Rounding) -> Option<i256> {
        let sign = (self.0[4] as i64).sign();
        let magnitude = limbs::sub(self.0.map(|limb| limb ^ sign), [sign; 5]);
        let mut scaled = [0; 6];
        limbs::mul_add(&mut scaled, &[10u64.pow(exponent)], &magnitude);
        let remainder = if divisor > 1 { limbs::div_by_limb(&mut scaled, divisor) } else { 0 };
        let dropped = remainder.cmp(&(divisor - remainder));
        if remainder != 0 && rounding.rounds_away(sign != 0, scaled[0] % 2 == 1, dropped) {
            scaled = limbs::add(scaled, [1, 0, 0, 0, 0, 0]);
        }
        let [a, b, c, d @ ..=0x7fff_ffff_ffff_ffff, 0, 0] = scaled else {
            return None;
        };
        Some(i256::from_words([a, b, c, d]).with_sign(sign))
    }
}

/// For each byte, its low bits, each repeated for the `limbs` words of a row.
const fn each_bit(limbs: usize) -> [u8; 256] {
    let (mut table, mut bit) = ([0; 256], 0);
    while bit < 256 * 8 {
        table[bit / 8] |= (((bit / 8) >> (bit % 8 / limbs) & 1) << (bit % 8)) as u8;
        bit += 1;
    }
    table
}

/// For each limb of a value.
#[derive(Default)]
struct Totals {
    wrapping: [u64; 4],
    upper: [u64; 4],
}

impl Totals {
    #[inline(always)]
    fn of<S: Simd, const LIMBS: usize, const WIDE: bool>(
        simd: S,
        chunks: &[[u64; STRIDE]],
        flips_sign: bool,
        valid: Option<&RowMask>,
    ) -> Self {
        let sign_bits = u64x8::from_fn(simd, |word| {
            u64::from(WIDE && flips_sign && word % LIMBS == LIMBS - 1) << 63
        });
        let (mut wrapping, mut upper) = (u64x8::splat(simd, 0), u64x8::splat(simd, 0));
        if let Some(valid) = valid.filter(|_| has_avx512::<S>()) {
            let rows = STRIDE / LIMBS;
            let bytes = bytemuck::cast_slice::<_, u8>(valid.words());
            let spread: &[u8; 256] = const { &each_bit(LIMBS) };
            for (eight, &byte) in chunks.as_chunks::<LIMBS>().0.iter().zip(bytes) {
                for (index, chunk) in eight.iter().enumerate() {
                    let bits =
                        if LIMBS == 1 { byte } else { spread[usize::from(byte >> (index * rows))] };
                    let (keep, zeros) =
                        (mask64x8::from_bitmask(simd, bits.into()), u64x8::splat(simd, 0));
                    read_ahead(chunk);
                    let words = keep.select(u64x8::load_array_ref(simd, chunk), zeros) ^ sign_bits;
                    (wrapping, upper) = (wrapping + words, upper + (words >> 32));
                }
            }
        } else if let Some(valid) = valid {
            let rows = STRIDE / LIMBS;
            for (chunks, &valid) in chunks.chunks(64 / rows).zip(valid.words()) {
                let (valid, mut row_bits) =
                    (u64x8::splat(simd, valid), u64x8::from_fn(simd, |word| 1 << (word / LIMBS)));
                for chunk in chunks {
                    let keep = (valid & row_bits).simd_eq(row_bits).to_vector().cast_unsigned();
                    read_ahead(chunk);
                    let words = u64x8::load_array_ref(simd, chunk) & keep ^ sign_bits;
                    (wrapping, upper, row_bits) =
                        (wrapping + words, upper + (words >> 32), row_bits << rows as u32);
                }
            }
        } else {
            for chunk in chunks {
                read_ahead(chunk);
                let words = u64x8::load_array_ref(simd, chunk) ^ sign_bits;
                (wrapping, upper) = (wrapping + words, upper + (words >> 32));
            }
        }
        let mut totals = Self::default();
        for word in 0..STRIDE {
            totals.wrapping[word % LIMBS] =
                totals.wrapping[word % LIMBS].wrapping_add(wrapping[word]);
            totals.upper[word % LIMBS] += if WIDE { upper[word] } else { 0 };
        }
        totals
    }
}
