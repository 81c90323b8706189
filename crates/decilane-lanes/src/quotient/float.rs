//! Integers in vectors of floats.

use fearless_simd::prelude::*;

use crate::RowMask;
use crate::vector::{has_avx512, lanes};

/// Floats from 2^52 to 2^53 are consecutive integers with consecutive bit patterns. Adding this
/// moves a value below 2^51 there, which rounds it to the nearest integer and converts it.
pub(super) const PIVOT: f64 = (3u64 << 51) as f64;

pub(super) const fn power_of_two(exponent: u32) -> f64 {
    f64::from_bits((1023 + exponent as u64) << 52)
}

#[inline(always)]
pub(super) fn bits_of<S: Simd>(values: S::f64s) -> S::i64s {
    values.bitcast()
}

/// Converts integers below 2^51.
#[inline(always)]
pub(super) fn small_to_float<S: Simd>(values: S::i64s) -> S::f64s {
    if has_avx512::<S>() {
        values.to_float()
    } else {
        (values + PIVOT.to_bits() as i64).bitcast::<S::f64s>() - PIVOT
    }
}

/// The integer in a float to which [`PIVOT`] was added.
#[inline(always)]
pub(super) fn unpivot<S: Simd>(values: S::f64s) -> S::i64s {
    bits_of::<S>(values) - PIVOT.to_bits() as i64
}

/// `1 / values`, with a relative error below `1.2 * 2^-53`. It is not finite for a zero.
#[inline(always)]
pub(super) fn inverse<S: Simd>(values: S::f64s) -> S::f64s {
    if !has_avx512::<S>() {
        return values.recip();
    }
    // `vrcp14pd` gives 14 bits, and each of Newton's steps doubles them: four times a division's speed.
    let mut inverse = values.approximate_recip();
    for _ in 0..2 {
        inverse = (-values).mul_add(inverse, 1.0).mul_add(inverse, inverse);
    }
    inverse
}

/// The greatest magnitude among some estimates of quotients.
#[derive(Clone, Copy)]
pub(super) struct Peak<S: Simd>(S::i32s);

impl<S: Simd> Peak<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self(S::i32s::splat(simd, 0))
    }

    /// Takes in those of the vector at `row` that are in `rows`.
    #[inline(always)]
    pub(super) fn see(&mut self, simd: S, estimates: S::f64s, rows: &RowMask, row: usize) {
        let byte = bytemuck::cast_slice::<_, u8>(rows.words())[row / 8 % 128];
        let keep = S::mask64s::from_bitmask(
            simd,
            u64::from(byte) >> (row % 8 / lanes::<S>() * lanes::<S>()),
        );
        // The upper half of a float orders magnitudes well enough, with NaN above all.
        let upper =
            keep.select(bits_of::<S>(estimates) & (0x7fff_ffff << 32), S::i64s::splat(simd, 0));
        self.0 = self.0.max(upper.bitcast::<S::i32s>());
    }

    /// The significant bits that the rounded quotients can have. Over 1,000 if one is not finite.
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        let ceiling = f64::from_bits((self.0.reduce_max() as u64 + 2).min(0x7ff0_0000) << 32) + 1.0;
        ((ceiling.to_bits() >> 52) as u32).max(1023) - 1022
    }
}
