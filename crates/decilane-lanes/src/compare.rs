//! Comparison by exact value.

use decilane_dtype::{CompareOp, DecimalDType, DecimalScalar, Result, i256};
use fearless_simd::prelude::*;

use crate::add::Conversions;
use crate::block::{common_lanes, tighten};
use crate::lane::{LaneType, Word, word_rank};
use crate::multiply::{shifted_bits, shifted_up};
use crate::row_mask::{put_bits, valid_rows};
use crate::simd::with_simd;
use crate::vector::{Limbs, Rows, Splat, lanes};
use crate::{Block, Interval, Output, RowMask};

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
            if let (Some(lanes), Some(value)) = (a.as_lanes(), b.as_constant())
                && lanes.lane_type().byte_width() <= 8
            {
                return Ok(Interval::new(self.op, value).test(a, &mut self.conversions));
            }
            // Measuring the blocks would take as long as comparing all their limbs.
            return Ok(compare_aligned([a, b], self.op, &mut self.conversions));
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
    let holds = match op {
        CompareOp::Eq | CompareOp::NotEq => test_rows::<true>(operands, scratch),
        _ => test_rows::<false>(operands, scratch),
    };
    let all = RowMask::first(a.len());
    match op {
        CompareOp::Eq | CompareOp::Lt | CompareOp::Gt => holds & all,
        CompareOp::NotEq | CompareOp::Gte | CompareOp::Lte => all.without(holds),
    }
}

/// Narrow values are read straight from wide storage, and only their significant limbs.
fn test_rows<const EQUAL: bool>(operands: [Block<'_>; 2], scratch: &mut Conversions) -> RowMask {
    match (operands[0].bits().max(operands[1].bits()), common_lanes(operands)) {
        (..64, Some(LaneType::I128)) => test_in::<i128, 1, EQUAL>(operands, scratch),
        (..64, _) => test_in::<i64, 1, EQUAL>(operands, scratch),
        (..128, _) => test_in::<i128, 2, EQUAL>(operands, scratch),
        _ => test_in::<i256, 4, EQUAL>(operands, scratch),
    }
}

fn test_in<W: Word, const LIMBS: usize, const EQUAL: bool>(
    [a, b]: [Block<'_>; 2],
    [a_scratch, b_scratch]: &mut Conversions,
) -> RowMask {
    let len = a.len();
    match (Splat::<W>::of(a), Splat::<W>::of(b)) {
        (None, Some(b)) => {
            let a = a.to_multiple::<W>(64, a_scratch);
            with_simd!(|simd| pack::<_, LIMBS, EQUAL>(simd, len, a, b))
        }
        (Some(a), None) => {
            let b = b.to_multiple::<W>(64, b_scratch);
            with_simd!(|simd| pack::<_, LIMBS, EQUAL>(simd, len, a, b))
        }
        (None, None) => {
            let (a, b) = (a.to_multiple::<W>(64, a_scratch), b.to_multiple::<W>(64, b_scratch));
            with_simd!(|simd| pack::<_, LIMBS, EQUAL>(simd, len, a, b))
        }
        (Some(Splat(a)), Some(Splat(b))) => {
            RowMask::first(if (EQUAL && a == b) || (!EQUAL && a < b) { len } else { 0 })
        }
    }
}

#[inline(always)]
fn pack<S: Simd, const LIMBS: usize, const EQUAL: bool>(
    simd: S,
    len: usize,
    a: impl Rows,
    b: impl Rows,
) -> RowMask {
    let mut mask = RowMask::NONE;
    let mut tops_differ = LIMBS > 1;
    for (index, word) in mask.words_mut()[..len.div_ceil(64)].iter_mut().enumerate() {
        let (a, b) = (a.window(64 * index, 64), b.window(64 * index, 64));
        // Among large values the top limb settles all rows, and the others need not be brought
        // into position. After one tie more are likely.
        if LIMBS > 1 && tops_differ {
            let mut is_tied = S::mask64s::splat(simd, false);
            for row in (0..64).step_by(lanes::<S>()) {
                let (a, b) = (a.stream(simd, row)[LIMBS - 1], b.stream(simd, row)[LIMBS - 1]);
                is_tied |= a.simd_eq(b);
                put_bits(
                    word,
                    row,
                    lanes::<S>(),
                    if EQUAL { 0 } else { a.simd_lt(b).to_bitmask() },
                );
            }
            tops_differ = !is_tied.any_true();
        }
        if LIMBS == 1 || !tops_differ {
            for row in (0..64).step_by(lanes::<S>()) {
                let holds = test::<S, LIMBS, EQUAL>(simd, a.stream(simd, row), b.stream(simd, row));
                put_bits(word, row, lanes::<S>(), holds.to_bitmask());
            }
        }
    }
    mask
}

#[inline(always)]
fn test<S: Simd, const LIMBS: usize, const EQUAL: bool>(
    simd: S,
    a: Limbs<S>,
    b: Limbs<S>,
) -> S::mask64s {
    let mut holds = S::mask64s::splat(simd, EQUAL);
    for limb in 0..LIMBS {
        holds &= a[limb].simd_eq(b[limb]);
        if !EQUAL {
            let is_top = limb == LIMBS - 1;
            holds |= if is_top {
                a[limb].simd_lt(b[limb])
            } else {
                a[limb].cast_unsigned().simd_lt(b[limb].cast_unsigned())
            };
        }
    }
    holds
}
