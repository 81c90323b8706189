//! The steps of a formula that is kept as one numerator over one denominator.
//!
//! They work on plain integers, and none has a type to fit. A step gives `None` if a block's values
//! may be too wide for any lanes, and the caller then takes those rows one by one.

use decilane_dtype::{CompareOp, DecimalDType, Rounding, i256};

use crate::add::{Conversions, add, sum_bits};
use crate::arithmetic::{MAX_BITS, Step};
use crate::block::tighten;
use crate::extremes::fitting_bits;
use crate::lane::word_rank;
use crate::multiply::{multiply, product_bits};
use crate::quotient::{self, Divider, Fraction};
use crate::simd::vectorized;
use crate::{Block, Interval, Output, RowMask};

/// Scratch space for the steps. Each writes to an output that is scratch space too, and its result
/// is arbitrary outside the `valid` rows.
#[derive(Debug, Default)]
pub struct FractionKernel {
    conversions: Conversions,
    divider: Divider,
}

/// Ranks the cost of an integer of so many bits.
fn lane_rank(bits: u32) -> u32 {
    word_rank(bits) + u32::from(bits > MAX_BITS)
}

fn committed<'o>(out: &'o mut Output, bits: u32) -> Option<Block<'o>> {
    out.commit(bits, None).ok()?;
    Some(out.block())
}

impl FractionKernel {
    /// The most significant bits of an operand.
    pub const MAX_BITS: u32 = MAX_BITS;

    /// `a + b`, or `a - b`.
    pub fn sum<'o>(
        &mut self,
        operands: [Block<'_>; 2],
        subtract: bool,
        valid: Option<&RowMask>,
        out: &'o mut Output,
    ) -> Option<Block<'o>> {
        let [a, b] = tighten(operands, valid, |[a, b]| lane_rank(sum_bits(a, b)));
        if sum_bits(a.bits(), b.bits()) > MAX_BITS {
            return None;
        }
        let bits = add([a, b], subtract, &mut self.conversions, out);
        committed(out, bits)
    }

    /// `a * b`.
    pub fn product<'o>(
        &mut self,
        operands: [Block<'_>; 2],
        valid: Option<&RowMask>,
        out: &'o mut Output,
    ) -> Option<Block<'o>> {
        let route = |[a, b]: [u32; 2]| (lane_rank(product_bits(a, b)), word_rank(a.max(b)));
        let [a, b] = tighten(operands, valid, route);
        let bits = product_bits(a.bits(), b.bits());
        if bits > MAX_BITS {
            return None;
        }
        multiply([a, b], bits, &mut self.conversions, out);
        committed(out, bits)
    }

    /// The quotients, rounded once. It is `None` too if a divisor is zero or a quotient does not fit
    /// `dtype`.
    pub fn quotient<'o>(
        &mut self,
        Fraction { a, factor, divisor }: Fraction<'_>,
        rounding: Rounding,
        dtype: DecimalDType,
        valid: Option<&RowMask>,
        out: &'o mut Output,
    ) -> Option<Block<'o>> {
        let route = |[a, factor, divisor]: [u32; 3]| {
            let widest = a.max(factor).max(divisor);
            ([a + factor, a.max(factor), divisor].map(quotient::rank), widest > MAX_BITS)
        };
        let operands = tighten([a, factor, divisor], valid, route);
        if operands.iter().any(|operand| operand.bits() > MAX_BITS) {
            return None;
        }
        let [a, factor, divisor] = operands;
        let fraction = Fraction { a, factor, divisor };
        let Step::Wrote(bits) = self.divider.quotient(fraction, rounding, valid, out) else {
            return None;
        };
        let bits = fitting_bits(out.written(bits), dtype, valid)?;
        committed(out, bits)
    }

    /// The rows that are zero.
    pub fn zeros(&mut self, block: Block<'_>) -> RowMask {
        Interval::new(CompareOp::Eq, i256::ZERO).test(block, &mut self.conversions)
    }

    /// The sign of the product of some blocks of `len` rows: -1, 0 or 1.
    pub fn sign<'a, 'o>(
        &mut self,
        factors: impl Iterator<Item = Block<'a>>,
        len: usize,
        out: &'o mut Output,
    ) -> Option<Block<'o>> {
        let (mut zeros, mut negatives) = (RowMask::NONE, RowMask::NONE);
        for factor in factors {
            zeros = zeros | self.zeros(factor);
            let own = Interval::new(CompareOp::Lt, i256::ZERO).test(factor, &mut self.conversions);
            negatives = (negatives | own).without(negatives & own);
        }
        let target = out.appender::<i8>(len);
        vectorized(
            #[inline(always)]
            move || {
                let (negatives, zeros) = (negatives.expand(), zeros.expand());
                target
                    .write(negatives.iter().zip(&zeros), |(negative, zero)| (negative | 1) & !zero)
            },
        );
        committed(out, 1)
    }
}
