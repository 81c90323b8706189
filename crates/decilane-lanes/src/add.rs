//! Addition, subtraction and sign, and the loop that every elementwise kernel shares.

use crate::block::Operand;
use crate::lane::{Lane, Word, match_word};
use crate::simd::vectorized;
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
pub(crate) fn add(
    operands: [Block<'_>; 2],
    subtract: bool,
    scratch: &mut Conversions,
    out: &mut Output,
) -> u32 {
    let bits = sum_bits(operands[0].bits(), operands[1].bits());
    match_word!(bits, |W| if subtract {
        zip_blocks(operands, scratch, out, <W as Word>::sub)
    } else {
        zip_blocks(operands, scratch, out, <W as Word>::add)
    });
    bits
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
