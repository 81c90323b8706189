//! Products beyond 64 bits on the vectors of AVX-512. Narrower vectors are no faster than rows.

use std::arch::x86_64::{_mm512_madd52hi_epu64, _mm512_madd52lo_epu64};

use fearless_simd::prelude::*;
use fearless_simd::{Avx512, i64x8, u64x8};

use crate::add::{Conversions, add_limbs};
use crate::lane::Word;
use crate::vector::{Limbs, Rows, Splat, sign_of};
use crate::{Block, Output};

/// Applies `product` to every pair of vectors, brought to lanes of `I`.
#[inline(always)]
pub(crate) fn zip_vectors<I: Word, O: Word>(
    simd: Avx512,
    [a, b]: [Block<'_>; 2],
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
    product: impl Fn(Avx512, Limbs<Avx512>, Limbs<Avx512>) -> Limbs<Avx512>,
) {
    let (a, b) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
    let (target, a) = (out.appender::<O>(a.len()), a.to_vectors::<I>(a_scratch));
    macro_rules! run {
        ($b:expr) => {{
            let b = $b;
            simd.vectorize(
                #[inline(always)]
                move || {
                    target.vectors(
                        simd,
                        #[inline(always)]
                        |row| product(simd, a.load(simd, row), b.load(simd, row)),
                    )
                },
            )
        }};
    }
    match Splat::<I>::of(b) {
        Some(b) => run!(b),
        None => run!(b.to_vectors::<I>(b_scratch)),
    }
}

fearless_simd::kernel!(
    /// Adds the low and the high 52 bits of the product of two digits of 52 bits.
    #[inline(always)]
    fn add_product(simd: Avx512, totals: &mut [u64x8<Avx512>], a: u64x8<Avx512>, b: u64x8<Avx512>) {
        totals[0] = _mm512_madd52lo_epu64(totals[0].into(), a.into(), b.into()).simd_into(simd);
        totals[1] = _mm512_madd52hi_epu64(totals[1].into(), a.into(), b.into()).simd_into(simd);
    }
);

/// The multiplier ignores what lies above a digit's 52 bits.
#[inline(always)]
fn digits_of([low, high, ..]: Limbs<Avx512>) -> [u64x8<Avx512>; 3] {
    let (low, high) = (low.cast_unsigned(), high.cast_unsigned());
    [low, low >> 52 | high << 12, high >> 40]
}

/// Multiplies the two low limbs. Read as unsigned, a negative operand is 2^128 too large, which
/// adds the other operand to the product's high half.
#[inline(always)]
pub(crate) fn double_words(simd: Avx512, a: Limbs<Avx512>, b: Limbs<Avx512>) -> Limbs<Avx512> {
    let (mut digits, a_digits, b_digits) = ([u64x8::splat(simd, 0); 6], digits_of(a), digits_of(b));
    for place in 0..3 {
        for other in 0..3 {
            add_product(simd, &mut digits[place + other..], a_digits[place], b_digits[other]);
        }
    }
    let mut carried = digits;
    for place in 2..4 {
        carried[place] += carried[place - 1] >> 52;
    }

    let mut product = [i64x8::splat(simd, 0); 4];
    for place in 0..4 {
        let shift = 12 * place as u32;
        product[place] =
            ((carried[place] >> shift) + (digits[place + 1] << (52 - shift))).cast_signed();
    }

    let mut upper = [product[2], product[3], product[3], product[3]];
    for (value, other) in [(a, b), (b, a)] {
        let sign = sign_of::<Avx512>(other[1]);
        let excess = [value[0] & sign, value[1] & sign, sign, sign];
        upper = add_limbs::<_, true>(simd, upper, excess);
    }
    [product[0], product[1], upper[0], upper[1]]
}
