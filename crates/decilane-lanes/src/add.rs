//! Addition, subtraction and sign, and the loop that every elementwise kernel shares.

use fearless_simd::prelude::*;

use crate::block::{Operand, common_lanes};
use crate::lane::{Lane, Word, match_word};
use crate::lane_vec::Appender;
use crate::simd::{stay_scalar, vectorized, with_simd};
use crate::vector::{Limbs, Rows, Splat, has_avx512_at};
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
        add_in::<I, O>(operands, subtract, scratch, out)
    }));
    bits
}

fn add_in<I: Word, O: Word>(
    [a, b]: [Block<'_>; 2],
    subtract: bool,
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
) {
    let target = out.appender::<O>(a.len());
    match (Splat::<I>::of(a), Splat::<I>::of(b)) {
        (_, Some(b)) => each::<I, O, false>(a.to_vectors::<I>(a_scratch), b, target),
        (Some(a), None) => each::<I, O, true>(a, b.to_vectors::<I>(b_scratch), target),
        (None, None) => {
            let (a, b) = (a.to_vectors::<I>(a_scratch), b.to_vectors::<I>(b_scratch));
            if subtract {
                each::<I, O, true>(a, b, target)
            } else {
                each::<I, O, false>(a, b, target)
            }
        }
    }
}

fn each<I: Word, O: Word, const SUBTRACT: bool>(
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
            |row| add_limbs::<_, SUBTRACT>(simd, a.load(simd, row), b.load(simd, row)),
        )
    })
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
