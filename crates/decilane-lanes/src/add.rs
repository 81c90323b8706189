//! Addition, subtraction and sign, and the loop that every elementwise kernel shares.

use fearless_simd::prelude::*;

use crate::block::{Operand, common_lanes};
use crate::lane::{Lane, Word, match_word};
use crate::lane_vec::Appender;
use crate::simd::{stay_scalar, vectorized, with_simd};
use crate::vector::{Limbs, Rows, Splat, extended, has_avx512_at};
use crate::{Block, LaneVec, Output};

/// Space for two operands that are not in the lanes that a loop wants.
pub(crate) type Conversions = [LaneVec; 2];

/// Applies `row` to every pair of values, brought to lanes of `I`.
#[inline(always)]
pub(crate) fn zip_blocks<I: Lane, O: Lane>(
    [a, b]: [Block<'_>; 2],
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
    row: impl Fn(I, I) -> O + Copy,
) {
    let target = out.appender(a.len());
    match (a.to_operand(a_scratch), b.to_operand(b_scratch)) {
        (Operand::Slice(a), Operand::Slice(b)) => vectorized(
            #[inline(always)]
            move || target.zip(a, b, row),
        ),
        (Operand::Slice(a), Operand::Splat(b)) => vectorized(
            #[inline(always)]
            move || {
                target.map(
                    a,
                    #[inline(always)]
                    |a| row(a, b),
                )
            },
        ),
        (Operand::Splat(a), Operand::Slice(b)) => vectorized(
            #[inline(always)]
            move || {
                target.map(
                    b,
                    #[inline(always)]
                    |b| row(a, b),
                )
            },
        ),
        (Operand::Splat(a), Operand::Splat(b)) => target.fill(std::iter::repeat(row(a, b))),
    }
}

pub(crate) fn sum_bits(a: u32, b: u32) -> u32 {
    a.max(b) + 1
}

/// Adds or subtracts blocks whose [`sum_bits`] are below 256, and returns those.
///
/// Moving the bytes takes longer than adding them, so the operands are read in the lanes that they
/// have, and the result is written in those of its column.
pub(crate) fn add(
    [a, b]: [Block<'_>; 2],
    subtract: bool,
    scratch: &mut Conversions,
    out: &mut Output,
) -> u32 {
    let bits = sum_bits(a.bits(), b.bits());
    let (operands, subtract) = match (a.as_constant(), b.as_constant()) {
        (_, Some(b)) if subtract => ([a, Block::constant(b.wrapping_neg(), a.len())], false),
        (Some(_), None) if !subtract => ([b, a], false),
        _ => ([a, b], subtract),
    };
    let stored = common_lanes(operands).map_or(0, |lanes| 8 * lanes.byte_width() as u32 - 1);
    let widest = operands[0].bits().max(operands[1].bits());
    match_word!(stored.max(widest), |I| match_word!(out.room_for(bits), |O| {
        match I::LIMBS == 1 && O::LIMBS > 1 && bits < 64 {
            true => add_in::<i64, i64, O>(operands, subtract, scratch, out),
            false => add_in::<I, O, O>(operands, subtract, scratch, out),
        }
    }));
    bits
}

/// Reads lanes of `I`, adds in those of `Sum`, and writes those of `O`.
fn add_in<I: Word, Sum: Word, O: Word>(
    [a, b]: [Block<'_>; 2],
    subtract: bool,
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
) {
    let target = out.appender::<O>(a.len());
    match (Splat::<I>::of(a), Splat::<I>::of(b)) {
        (_, Some(b)) => each::<I, Sum, O, false>(a.to_vectors::<I>(a_scratch), b, target),
        (Some(a), None) => each::<I, Sum, O, true>(a, b.to_vectors::<I>(b_scratch), target),
        (None, None) => {
            let (a, b) = (a.to_vectors::<I>(a_scratch), b.to_vectors::<I>(b_scratch));
            #[cfg(target_arch = "x86_64")]
            if let (2, 2, crate::simd::Token::Avx2(simd)) =
                (I::LIMBS, O::LIMBS, crate::simd::token())
            {
                return add_double_words(simd, [a, b].map(bytemuck::cast_slice), subtract, target);
            }
            if subtract {
                each::<I, Sum, O, true>(a, b, target)
            } else {
                each::<I, Sum, O, false>(a, b, target)
            }
        }
    }
}

fn each<I: Word, Sum: Word, O: Word, const SUBTRACT: bool>(
    a: impl Rows,
    b: impl Rows,
    target: Appender<'_, O>,
) {
    with_simd!(|simd| {
        let (a, b) = (a.window(0, target.room()), b.window(0, target.room()));

        if I::LIMBS > 1 && O::LIMBS > 1 && !has_avx512_at(simd) {
            // Narrower vectors spend longer on bringing the limbs into position than carries take.
            let rows = 0..target.room();
            return target.write(
                rows,
                #[inline(always)]
                |row| {
                    stay_scalar();
                    let (a, b) = (O::wrapping_from(a.get(row)), O::wrapping_from(b.get(row)));
                    if SUBTRACT { a.sub(b) } else { a.add(b) }
                },
            );
        }
        target.vectors(
            simd,
            #[inline(always)]
            |row| add_rows::<_, Sum, SUBTRACT>(simd, a.load(simd, row), b.load(simd, row)),
        )
    })
}

#[inline(always)]
fn add_rows<S: Simd, Sum: Word, const SUBTRACT: bool>(
    simd: S,
    a: Limbs<S>,
    b: Limbs<S>,
) -> Limbs<S> {
    match Sum::LIMBS {
        1 => extended::<S>(if SUBTRACT { a[0] - b[0] } else { a[0] + b[0] }),
        _ => add_limbs::<S, SUBTRACT>(simd, a, b),
    }
}

#[inline(always)]
pub(crate) fn add_limbs<S: Simd, const SUBTRACT: bool>(
    simd: S,
    a: Limbs<S>,
    b: Limbs<S>,
) -> Limbs<S> {
    let (mut total, mut carries) = (a, S::mask64s::splat(simd, false));
    for limb in 0..4 {
        let (a, b) = (a[limb].cast_unsigned(), b[limb].cast_unsigned());
        let sum = if SUBTRACT { a - b } else { a + b };
        total[limb] = carries.select(if SUBTRACT { sum - 1 } else { sum + 1 }, sum).cast_signed();
        let (wrapped, edge) = if SUBTRACT { (a.simd_lt(b), 0) } else { (sum.simd_lt(a), u64::MAX) };
        carries = wrapped | carries & sum.simd_eq(edge);
    }
    total
}

/// Negates, or takes the absolute value of, a block of under 255 bits. Returns the new bound.
pub(crate) fn change_sign(
    block: Block<'_>,
    only_negatives: bool,
    scratch: &mut LaneVec,
    out: &mut Output,
) -> u32 {
    let bits = block.bits() + 1;
    let always = if only_negatives { 0 } else { u64::MAX };
    match_word!(bits, |W| {
        let (values, target) = (block.to_slice::<W>(scratch), out.appender(block.len()));
        vectorized(
            #[inline(always)]
            move || target.map(values, |value| value.with_sign(value.sign() | always)),
        )
    });
    bits
}

/// Adds `i128` rows as they lie in memory. Each fills half a vector, within which a carry moves by
/// one cheap shift.
#[cfg(target_arch = "x86_64")]
fn add_double_words<O: Word>(
    simd: fearless_simd::Avx2,
    [a, b]: [&[i64]; 2],
    subtract: bool,
    target: Appender<'_, O>,
) {
    use fearless_simd::{Avx2, i64x4};

    fearless_simd::kernel!(
        #[inline(always)]
        fn to_high_limbs(simd: Avx2, limbs: i64x4<Avx2>) -> i64x4<Avx2> {
            std::arch::x86_64::_mm256_slli_si256::<8>(limbs.into()).simd_into(simd)
        }
    );
    // `a - b` is `!(!a + b)`.
    let flip = -i64::from(subtract);
    simd.vectorize(
        #[inline(always)]
        move || {
            let (a, b) = (&a[..2 * target.room()], &b[..2 * target.room()]);
            target.words(
                simd,
                #[inline(always)]
                |word| {
                    let a = i64x4::from_slice(simd, &a[word..][..4]) ^ flip;
                    let sum = a + i64x4::from_slice(simd, &b[word..][..4]);
                    let wrapped = (sum ^ i64::MIN).simd_lt(a ^ i64::MIN).to_vector();
                    (sum - to_high_limbs(simd, wrapped)) ^ flip
                },
            )
        },
    )
}
