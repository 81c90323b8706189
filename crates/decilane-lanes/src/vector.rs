//! Wide values as vectors of limbs: one vector holds the same limb of several rows.

use decilane_dtype::i256;
use fearless_simd::prelude::*;

use crate::Block;
use crate::lane::Word;
use crate::prefetch::read_ahead;

/// The limbs of [`lanes`] rows, least significant first and sign-extended to four. The compiler
/// drops the work on those that are never read.
pub(crate) type Limbs<S> = [<S as Simd>::i64s; 4];

/// Operands and results are padded to a multiple of this many rows, so that no loop has a tail. It
/// is a whole number of vectors and of bundles, at any level.
pub(crate) const PADDING: usize = 32;

/// The rows in a vector.
#[inline(always)]
pub(crate) const fn lanes<S: Simd>() -> usize {
    S::i64s::LEN
}

#[inline(always)]
pub(crate) const fn has_avx512<S: Simd>() -> bool {
    lanes::<S>() == 8
}

#[inline(always)]
pub(crate) fn has_avx512_at<S: Simd>(_simd: S) -> bool {
    has_avx512::<S>()
}

/// The limbs of values that fit one.
#[inline(always)]
pub(crate) fn extended<S: Simd>(values: S::i64s) -> Limbs<S> {
    let sign = sign_of::<S>(values);
    [values, sign, sign, sign]
}

/// All ones in the negative lanes.
#[inline(always)]
pub(crate) fn sign_of<S: Simd>(values: S::i64s) -> S::i64s {
    values.simd_lt(0).to_vector()
}

/// An operand of a vector loop.
pub(crate) trait Rows: Copy {
    /// The vector of rows that starts at `row`.
    fn load<S: Simd>(self, simd: S, row: usize) -> Limbs<S>;

    /// The `len` rows from `start`. Their known length takes the bounds checks out of a loop.
    fn window(self, start: usize, len: usize) -> Self;

    fn get(self, row: usize) -> i256;

    #[inline(always)]
    fn is_constant(self) -> bool {
        true
    }

    /// As [`load`](Self::load), in a loop that is bound by memory.
    #[inline(always)]
    fn stream<S: Simd>(self, simd: S, row: usize) -> Limbs<S> {
        self.load(simd, row)
    }
}

impl<W: Word> Rows for &[W] {
    #[inline(always)]
    fn load<S: Simd>(self, simd: S, row: usize) -> Limbs<S> {
        let words: &[i64] = bytemuck::cast_slice(&self[row..row + lanes::<S>()]);
        macro_rules! vector {
            ($index:literal) => {
                S::i64s::from_slice(simd, &words[$index * lanes::<S>()..][..lanes::<S>()])
            };
        }
        match W::LIMBS {
            1 => extended::<S>(vector!(0)),
            2 => {
                let (low, high) = vector!(0).deinterleave(vector!(1));
                [low, high, sign_of::<S>(high), sign_of::<S>(high)]
            }
            _ => {
                let (first, second) =
                    (vector!(0).deinterleave(vector!(1)), vector!(2).deinterleave(vector!(3)));
                let (even, odd) = (first.0.deinterleave(second.0), first.1.deinterleave(second.1));
                [even.0, odd.0, even.1, odd.1]
            }
        }
    }

    #[inline(always)]
    fn window(self, start: usize, len: usize) -> Self {
        &self[start..][..len]
    }

    #[inline(always)]
    fn get(self, row: usize) -> i256 {
        self[row].into()
    }

    #[inline(always)]
    fn is_constant(self) -> bool {
        false
    }

    #[inline(always)]
    fn stream<S: Simd>(self, simd: S, row: usize) -> Limbs<S> {
        read_ahead(&self[row..row + lanes::<S>()]);
        self.load(simd, row)
    }
}

/// One value in every row.
#[derive(Clone, Copy)]
pub(crate) struct Splat<W>(pub(crate) W);

impl<W: Word> Splat<W> {
    /// The low bits of a constant block.
    #[inline]
    pub(crate) fn of(block: Block<'_>) -> Option<Self> {
        block.as_constant().map(|value| Self(W::wrapping_from(value)))
    }
}

impl<W: Word> Rows for Splat<W> {
    #[inline(always)]
    fn load<S: Simd>(self, simd: S, _row: usize) -> Limbs<S> {
        let [a, b, c, d] = self.0.limbs();
        [
            S::i64s::splat(simd, a as i64),
            S::i64s::splat(simd, b as i64),
            S::i64s::splat(simd, c as i64),
            S::i64s::splat(simd, d as i64),
        ]
    }

    #[inline(always)]
    fn window(self, _start: usize, _len: usize) -> Self {
        self
    }

    #[inline(always)]
    fn get(self, _row: usize) -> i256 {
        self.0.into()
    }
}

/// A factor that the compiler can see through.
#[derive(Clone, Copy)]
pub(crate) struct One;

impl Rows for One {
    #[inline(always)]
    fn load<S: Simd>(self, simd: S, row: usize) -> Limbs<S> {
        Splat(1i64).load(simd, row)
    }

    #[inline(always)]
    fn window(self, _start: usize, _len: usize) -> Self {
        self
    }

    #[inline(always)]
    fn get(self, _row: usize) -> i256 {
        i256::ONE
    }
}

/// Puts limbs back in the order of memory. The first `W::LIMBS` vectors are the values.
#[inline(always)]
pub(crate) fn interleaved<S: Simd, W: Word>([a, b, c, d]: Limbs<S>) -> Limbs<S> {
    match W::LIMBS {
        1 => [a, b, c, d],
        2 => [a.zip_low(b), a.zip_high(b), c, d],
        _ => {
            let (even, odd) = (a.interleave(c), b.interleave(d));
            let (first, second) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
            [first.0, first.1, second.0, second.1]
        }
    }
}

/// Swaps the middle rows of an AVX2 vector, and leaves those of other levels alone.
///
/// Loading `i128` rows ends with this swap, and storing them starts with it. It crosses the vector's
/// halves, which is slow. Around work that treats all rows alike, a second swap cancels each.
#[inline(always)]
pub(crate) fn twisted<S: Simd>(values: S::i64s) -> S::i64s {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::_mm256_permute4x64_epi64;

        use fearless_simd::{Avx2, i64x4};

        fearless_simd::kernel!(
            #[inline(always)]
            fn four(simd: Avx2, values: &[i64]) -> i64x4<Avx2> {
                let values = i64x4::from_slice(simd, values).into();
                _mm256_permute4x64_epi64::<0b11_01_10_00>(values).simd_into(simd)
            }
        );
        let simd = values.token();
        if let Some(avx2) = simd.level().as_avx2().filter(|_| lanes::<S>() == 4) {
            return S::i64s::from_slice(simd, four(avx2, values.as_slice()).as_slice());
        }
    }
    values
}

/// As [`twisted`], for the two limbs of `i128` rows.
#[inline(always)]
pub(crate) fn twisted_limbs<S: Simd>([low, high, ..]: Limbs<S>) -> Limbs<S> {
    let high = twisted::<S>(high);
    [twisted::<S>(low), high, sign_of::<S>(high), sign_of::<S>(high)]
}

/// The products of the signed low halves of each lane.
#[inline(always)]
pub(crate) fn mul_halves<S: Simd>(simd: S, a: S::i64s, b: S::i64s) -> S::i64s {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm256_mul_epi32, _mm512_mul_epi32};

        use fearless_simd::{Avx2, Avx512, i64x4, i64x8};

        fearless_simd::kernel!(
            #[inline(always)]
            fn eight(simd: Avx512, a: &[i64], b: &[i64]) -> i64x8<Avx512> {
                let (a, b) = (i64x8::from_slice(simd, a), i64x8::from_slice(simd, b));
                _mm512_mul_epi32(a.into(), b.into()).simd_into(simd)
            }
        );
        fearless_simd::kernel!(
            #[inline(always)]
            fn four(simd: Avx2, a: &[i64], b: &[i64]) -> i64x4<Avx2> {
                let (a, b) = (i64x4::from_slice(simd, a), i64x4::from_slice(simd, b));
                _mm256_mul_epi32(a.into(), b.into()).simd_into(simd)
            }
        );
        let (a, b) = (a.as_slice(), b.as_slice());
        if let Some(avx512) = simd.level().as_avx512() {
            return S::i64s::from_slice(simd, eight(avx512, a, b).as_slice());
        } else if let Some(avx2) = simd.level().as_avx2() {
            return S::i64s::from_slice(simd, four(avx2, a, b).as_slice());
        }
    }
    S::i64s::from_fn(simd, |lane| i64::from(a[lane] as i32) * i64::from(b[lane] as i32))
}
