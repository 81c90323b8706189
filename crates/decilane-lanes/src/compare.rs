//! Comparison by exact value.

use decilane_dtype::{CompareOp, DecimalDType, DecimalScalar, Result};

use crate::add::Conversions;
use crate::block::{Operand, tighten};
use crate::lane::{Word, match_word, word_rank};
use crate::multiply::{shifted_bits, shifted_up};
use crate::row_mask::valid_rows;
use crate::simd::vectorized;
use crate::{Block, Output, RowMask};

/// Compares blocks of two decimal types, or of any one integer type.
#[derive(Debug)]
pub struct CompareKernel {
    op: CompareOp,
    dtypes: Option<[DecimalDType; 2]>,
    conversions: Conversions,
    aligned: Output,
}

impl CompareKernel {
    /// A kernel for operands of the same scale.
    pub fn new(op: CompareOp) -> Self {
        Self { op, dtypes: None, conversions: Conversions::default(), aligned: Output::default() }
    }

    /// A kernel for operands of any two decimal types.
    pub fn for_types(op: CompareOp, lhs: DecimalDType, rhs: DecimalDType) -> Self {
        Self { dtypes: (lhs.scale() != rhs.scale()).then_some([lhs, rhs]), ..Self::new(op) }
    }

    /// The rows in which the comparison holds. Those outside `valid` are arbitrary.
    pub fn run(&mut self, a: Block<'_>, b: Block<'_>, valid: Option<&RowMask>) -> Result<RowMask> {
        assert_eq!(a.len(), b.len());
        let Some([lhs, rhs]) = self.dtypes else {
            let operands = tighten([a, b], valid, |[a, b]| word_rank(a.max(b)));
            return Ok(compare_aligned(operands, self.op, &mut self.conversions));
        };
        let exponent = u32::from(lhs.scale().abs_diff(rhs.scale()));
        let (operands, op) =
            if lhs.scale() < rhs.scale() { ([a, b], self.op) } else { ([b, a], self.op.swapped()) };
        let [coarse, fine] = tighten(operands, valid, |[coarse, fine]| {
            word_rank(shifted_bits(coarse, exponent).max(fine))
        });
        if shifted_bits(coarse.bits(), exponent) < 256 {
            let aligned = shifted_up(coarse, exponent, &mut self.conversions, &mut self.aligned);
            return Ok(compare_aligned([aligned, fine], op, &mut self.conversions));
        }
        let mut holds = RowMask::NONE;
        for row in valid_rows(valid, a.len()).rows() {
            let order = DecimalScalar::try_new(a.get(row), lhs)?
                .compare(&DecimalScalar::try_new(b.get(row), rhs)?);
            holds.words_mut()[row / 64] |=
                u64::from(order.is_some_and(|order| self.op.holds(order))) << (row % 64);
        }
        Ok(holds)
    }
}

/// Every comparison is `=` or `<`, with the operands exchanged or the answer negated.
pub(crate) fn compare_aligned(
    [a, b]: [Block<'_>; 2],
    op: CompareOp,
    scratch: &mut Conversions,
) -> RowMask {
    let operands = if matches!(op, CompareOp::Gt | CompareOp::Lte) { [b, a] } else { [a, b] };
    let holds = match_word!(a.bits().max(b.bits()), |W| match op {
        CompareOp::Eq | CompareOp::NotEq => test_rows(operands, scratch, |a: W, b| a == b),
        _ => test_rows(operands, scratch, |a: W, b| a < b),
    });
    match op {
        CompareOp::Eq | CompareOp::Lt | CompareOp::Gt => holds,
        CompareOp::NotEq | CompareOp::Gte | CompareOp::Lte => {
            RowMask::first(a.len()).without(holds)
        }
    }
}

#[inline(always)]
fn test_rows<W: Word>(
    [a, b]: [Block<'_>; 2],
    [a_scratch, b_scratch]: &mut Conversions,
    test: impl Fn(W, W) -> bool,
) -> RowMask {
    let len = a.len();
    match (a.to_operand(a_scratch), b.to_operand(b_scratch)) {
        (Operand::Slice(a), Operand::Slice(b)) => pack(a, b, test),
        (Operand::Slice(a), Operand::Splat(b)) => pack(a, a, move |a, _| test(a, b)),
        (Operand::Splat(a), Operand::Slice(b)) => pack(b, b, move |b, _| test(a, b)),
        (Operand::Splat(a), Operand::Splat(b)) => RowMask::first(if test(a, b) { len } else { 0 }),
    }
}

#[inline(always)]
fn pack<W: Word>(a: &[W], b: &[W], test: impl Fn(W, W) -> bool) -> RowMask {
    vectorized(
        #[inline(always)]
        move || {
            let mut mask = RowMask::NONE;
            for (word, (a, b)) in mask.words_mut().iter_mut().zip(a.chunks(64).zip(b.chunks(64))) {
                let mut bits = 0;
                for (bit, (&a, &b)) in a.iter().zip(b).enumerate() {
                    bits |= u64::from(test(a, b)) << bit;
                }
                *word = bits;
            }
            mask
        },
    )
}
