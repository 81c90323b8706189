//! Comparisons with constants, as a test of one range.

use decilane_dtype::internal::RescalePlan;
use decilane_dtype::{CompareOp, DecimalDType, DecimalScalar, MAX_PRECISION, Rounding, i256};
use fearless_simd::prelude::*;

use crate::add::Conversions;
use crate::compare::compare_aligned;
use crate::lane::{Lane, Lanes};
use crate::prefetch::read_ahead;
use crate::row_mask::put_bits;
use crate::simd::with_simd;
use crate::{Block, LaneVec, RowMask};

/// The integers from one to another, or all the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    least: i256,
    greatest: i256,
    is_inverted: bool,
}

impl Interval {
    /// The integers `x` for which `x op value`, where `value` has at most 76 digits.
    pub fn new(op: CompareOp, value: i256) -> Self {
        Self::around(op, value, value)
    }

    /// The integers from `least` to `greatest`.
    pub fn between(least: i256, greatest: i256) -> Self {
        Self { least, greatest, is_inverted: false }
    }

    /// One or two comparisons with constants that all hold for just the integers inside.
    pub fn comparisons(&self) -> Vec<(CompareOp, i256)> {
        match (self.least, self.greatest) {
            (least, greatest) if self.is_inverted && least > greatest => {
                vec![(CompareOp::Gte, i256::MIN)]
            }
            (only, _) if self.is_inverted => vec![(CompareOp::NotEq, only)],
            (least, greatest) if least == greatest => vec![(CompareOp::Eq, least)],
            (i256::MIN, greatest) => vec![(CompareOp::Lte, greatest)],
            (least, i256::MAX) => vec![(CompareOp::Gte, least)],
            (least, greatest) => vec![(CompareOp::Gte, least), (CompareOp::Lte, greatest)],
        }
    }

    /// The unscaled values of `dtype` for which `x op value`. `None` if the value is null.
    pub fn of_decimals(dtype: DecimalDType, op: CompareOp, value: &DecimalScalar) -> Option<Self> {
        let (unscaled, widest) =
            (value.unscaled()?, DecimalDType::try_new(MAX_PRECISION, dtype.scale()).ok()?);
        let beyond = widest.max_unscaled().wrapping_add(i256::ONE);
        let beyond = if unscaled.is_negative() { beyond.wrapping_neg() } else { beyond };
        let [floor, ceiling] = [Rounding::Floor, Rounding::Ceiling].map(|rounding| {
            RescalePlan::new(value.dtype(), widest, rounding).apply(unscaled).unwrap_or(beyond)
        });
        Some(Self::around(op, floor, ceiling))
    }

    fn around(op: CompareOp, floor: i256, ceiling: i256) -> Self {
        let (least, greatest) = match op {
            CompareOp::Eq | CompareOp::NotEq => (ceiling, floor),
            CompareOp::Lt => (i256::MIN, ceiling.wrapping_sub(i256::ONE)),
            CompareOp::Lte => (i256::MIN, floor),
            CompareOp::Gt => (floor.wrapping_add(i256::ONE), i256::MAX),
            CompareOp::Gte => (ceiling, i256::MAX),
        };
        Self { least, greatest, is_inverted: op == CompareOp::NotEq }
    }

    /// The integers in both, if they are one range.
    pub fn and(self, other: Self) -> Option<Self> {
        let (least, greatest) = (self.least.max(other.least), self.greatest.min(other.greatest));
        (!self.is_inverted && !other.is_inverted).then_some(Self { least, greatest, ..self })
    }

    /// The rows of a block whose value is inside. Those that are null are arbitrary.
    pub fn test(&self, block: Block<'_>, scratch: &mut [LaneVec; 2]) -> RowMask {
        let all = RowMask::first(block.len());
        let inside = match block.as_lanes() {
            None if (self.least..=self.greatest).contains(&block.get(0)) => all,
            None => RowMask::NONE,
            Some(Lanes::I128(_) | Lanes::I256(_)) => self.test_ends(block, scratch),
            Some(Lanes::I8(_)) => self.test_lanes::<i8, u8>(block, scratch),
            Some(Lanes::I16(_)) => self.test_lanes::<i16, u16>(block, scratch),
            Some(Lanes::I32(_)) => self.test_lanes::<i32, u32>(block, scratch),
            Some(Lanes::I64(_)) => self.test_lanes::<i64, u64>(block, scratch),
            Some(Lanes::U8(_)) => self.test_lanes::<u8, u8>(block, scratch),
            Some(Lanes::U16(_)) => self.test_lanes::<u16, u16>(block, scratch),
            Some(Lanes::U32(_)) => self.test_lanes::<u32, u32>(block, scratch),
            Some(Lanes::U64(_)) => self.test_lanes::<u64, u64>(block, scratch),
        };
        if self.is_inverted { all.without(inside) } else { all & inside }
    }

    fn test_ends(&self, block: Block<'_>, scratch: &mut Conversions) -> RowMask {
        let mut compare =
            |op, end| compare_aligned([block, Block::constant(end, block.len())], op, scratch);
        match (self.least, self.greatest) {
            (i256::MIN, greatest) => compare(CompareOp::Lte, greatest),
            (least, i256::MAX) => compare(CompareOp::Gte, least),
            (least, greatest) if least == greatest => compare(CompareOp::Eq, least),
            (least, greatest) => compare(CompareOp::Gte, least) & compare(CompareOp::Lte, greatest),
        }
    }

    /// With the least value taken off, those below it wrap, so one unsigned comparison is enough.
    fn test_lanes<T: Lane, U>(&self, block: Block<'_>, [scratch, _]: &mut Conversions) -> RowMask
    where
        U: Lane + fearless_simd::SimdIntElement,
    {
        let top = 1i128 << T::TYPE.max_bits();
        let least = self.least.max(if T::TYPE.is_signed() { -top } else { 0 }.into());
        let greatest = self.greatest.min((top - 1).into());
        if least > greatest {
            return RowMask::NONE;
        }
        let (least, span): (U, U) = (least.wrap(), greatest.wrapping_sub(least).wrap());
        let values = block.to_multiple::<U>(64, scratch);
        with_simd!(|simd| pack(simd, values, least, span))
    }
}

#[inline(always)]
fn pack<S: Simd, U: fearless_simd::SimdIntElement>(
    simd: S,
    values: &[U],
    least: U,
    span: U,
) -> RowMask {
    let (mut mask, step) = (RowMask::NONE, <U::Native<S>>::LEN);
    for (word, values) in mask.words_mut().iter_mut().zip(values.as_chunks::<64>().0) {
        read_ahead(values);
        for row in (0..64).step_by(step) {
            let values = <U::Native<S>>::from_slice(simd, &values[row..][..step]);
            put_bits(word, row, step, (values - least).simd_le(span).to_bitmask());
        }
    }
    mask
}
