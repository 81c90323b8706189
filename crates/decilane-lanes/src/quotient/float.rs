//! Integers in vectors of floats.

use fearless_simd::prelude::*;

use crate::RowMask;
use crate::bundle::{Floats, Ints};
use crate::vector::{has_avx512, lanes};

/// Floats from 2^52 to 2^53 are consecutive integers with consecutive bit patterns. Adding this
/// moves a value below 2^51 there, which rounds it to the nearest integer and converts it.
pub(super) const PIVOT: f64 = (3u64 << 51) as f64;

pub(super) const fn power_of_two(exponent: u32) -> f64 {
    f64::from_bits((1023 + exponent as u64) << 52)
}

/// Converts integers below 2^51.
#[inline(always)]
pub(super) fn small_to_floats<S: Simd>(values: Ints<S>) -> Floats<S> {
    if has_avx512::<S>() {
        values.to_floats()
    } else {
        (values + PIVOT.to_bits() as i64).as_floats() - PIVOT
    }
}

/// Converts floats below 2^51, rounding toward zero.
#[inline(always)]
pub(super) fn truncate_small<S: Simd>(values: Floats<S>) -> Ints<S> {
    if has_avx512::<S>() { values.to_ints() } else { unpivot(values.trunc() + PIVOT) }
}

/// The integers in floats to which [`PIVOT`] was added.
#[inline(always)]
pub(super) fn unpivot<S: Simd>(values: Floats<S>) -> Ints<S> {
    values.bits() - PIVOT.to_bits() as i64
}

/// The greatest magnitude among some estimates of quotients.
#[derive(Clone, Copy)]
pub(super) struct Peak<S: Simd>(S::i32s);

impl<S: Simd> Peak<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self(S::i32s::splat(simd, 0))
    }

    /// Takes in those of the bundle at `row` that are in `rows`.
    #[inline(always)]
    pub(super) fn see(&mut self, simd: S, estimates: Floats<S>, rows: &RowMask, row: usize) {
        let (bytes, zeros) = (bytemuck::cast_slice::<_, u8>(rows.words()), S::i64s::splat(simd, 0));
        // The upper half of a float orders magnitudes well enough, with NaN above all.
        let uppers = (estimates.bits() & (0x7fff_ffff << 32)).0;
        for (way, upper) in uppers.into_iter().enumerate() {
            let offset = way * lanes::<S>();
            let keep = u64::from(bytes[(row / 8 + offset / 8) % bytes.len()]) >> (offset % 8);
            let upper = S::mask64s::from_bitmask(simd, keep).select(upper, zeros);
            self.0 = self.0.max(upper.bitcast::<S::i32s>());
        }
    }

    /// The significant bits that the rounded quotients can have. Over 1,000 if one is not finite.
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        let ceiling = f64::from_bits((self.0.reduce_max() as u64 + 2).min(0x7ff0_0000) << 32) + 1.0;
        ((ceiling.to_bits() >> 52) as u32).max(1023) - 1022
    }
}
