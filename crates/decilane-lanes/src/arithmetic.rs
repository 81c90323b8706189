//! Running a plan on a block: choosing the steps from the bounds, and checking the result.
//!
//! Each step writes its block to an [`Output`] and returns the bound. A block whose intermediates
//! fit no lanes is computed row by row by the plan itself, which is also what finds a failing row.

use decilane_dtype::{
    CompareOp, DecimalDType, DecimalPlan, NumericOp, RescalePlan, Result, Rounding, i256,
};

use crate::add::{Conversions, add, change_sign, sum_bits};
use crate::block::tighten;
use crate::compare::compare_aligned;
use crate::divide::{Keep, MAX_DIVISOR_BITS, divide};
use crate::extremes::fitting_bits;
use crate::lane::{Lane, word_rank};
use crate::multiply::{multiply, product_bits, shift_up, shifted_bits, shifted_up};
use crate::reciprocal::Reciprocal;
use crate::row_mask::valid_rows;
use crate::{Block, LaneVec, Output, RowMask, quotient_estimate, quotient_f64};

/// The most bits of an intermediate. One more is left for rounding and for negation.
const MAX_BITS: u32 = 254;

/// Ranks the cost of dividing values of `bits` bits.
fn division_rank(bits: u32) -> u8 {
    u8::from(bits > quotient_f64::MAX_BITS)
        + u8::from(bits > quotient_estimate::MAX_DIVIDEND_BITS)
        + word_rank(bits + 1)
}

/// Scratch space for division and rescaling.
#[derive(Debug, Default)]
struct Divider {
    conversions: Conversions,
    dividend: Output,
    reciprocal: Option<Reciprocal>,
}

impl Divider {
    /// Writes `a * 10^exponent / b`, rounded.
    fn quotient(
        &mut self,
        [a, b]: [Block<'_>; 2],
        exponent: u32,
        rounding: Rounding,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let dividend_bits = shifted_bits(a.bits(), exponent);
        let Some(power) = i256::pow10(exponent) else {
            return Step::TooWide;
        };
        if dividend_bits.max(b.bits()) <= quotient_f64::MAX_BITS {
            let factor = power.to_words()[0] as i64;
            let saw_zero =
                quotient_f64::divide([a, b], factor, rounding, &mut self.conversions, out);
            let least_divisor_bits = b.as_constant().map_or(0, |_| b.bits().saturating_sub(1));
            return self.unless_zero(
                saw_zero,
                b,
                valid,
                dividend_bits.saturating_sub(least_divisor_bits) + 1,
            );
        }
        if let Some(divisor) = b.as_constant()
            && let Some(bits) = Reciprocal::apply(
                &mut self.reciprocal,
                a,
                (power, divisor),
                rounding,
                &mut self.conversions[0],
                out,
            )
        {
            return Step::Wrote(bits);
        }
        if dividend_bits <= quotient_estimate::MAX_DIVIDEND_BITS
            && a.bits().max(b.bits()) <= quotient_estimate::MAX_OPERAND_BITS
        {
            let (bits, saw_zero) = quotient_estimate::divide(
                [a, b],
                power.wrap(),
                rounding,
                &mut self.conversions,
                out,
            );
            return self.unless_zero(saw_zero, b, valid, bits.min(dividend_bits + 1));
        }
        if dividend_bits > MAX_BITS || b.bits() > MAX_DIVISOR_BITS {
            return Step::TooWide;
        }
        let a = shifted_up(a, exponent, &mut self.conversions, &mut self.dividend);
        let saw_zero = divide([a, b], Keep::Quotient(rounding), &mut self.conversions, out);
        self.unless_zero(saw_zero, b, valid, dividend_bits + 1)
    }

    fn remainder(
        &mut self,
        [a, b]: [Block<'_>; 2],
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        if b.bits() > MAX_DIVISOR_BITS {
            return Step::TooWide;
        }
        let saw_zero = divide([a, b], Keep::Remainder, &mut self.conversions, out);
        self.unless_zero(saw_zero, b, valid, a.bits().min(b.bits()))
    }

    /// Zeros are common under nulls, so having seen one proves nothing yet.
    fn unless_zero(
        &mut self,
        saw_zero: bool,
        divisors: Block<'_>,
        valid: Option<&RowMask>,
        bits: u32,
    ) -> Step {
        if saw_zero {
            let operands = [divisors, Block::constant(i256::ZERO, divisors.len())];
            let zeros = compare_aligned(operands, CompareOp::Eq, &mut self.conversions);
            if !(zeros & valid_rows(valid, divisors.len())).is_empty() {
                return Step::Failed;
            }
        }
        Step::Wrote(bits)
    }

    /// Writes `block * 10^exponent`, rounded.
    fn shift(
        &mut self,
        block: Block<'_>,
        exponent: i32,
        rounding: Rounding,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let digits = exponent.unsigned_abs();
        match i256::pow10(digits) {
            Some(power) if exponent < 0 => {
                self.quotient([block, Block::constant(power, block.len())], 0, rounding, valid, out)
            }
            Some(_) if shifted_bits(block.bits(), digits) <= MAX_BITS => {
                Step::Wrote(shift_up(block, digits, &mut self.conversions, out))
            }
            _ => Step::TooWide,
        }
    }
}

/// How a block's arithmetic ended.
#[derive(Clone, Copy)]
enum Step {
    /// The result is in the output, with this bound.
    Wrote(u32),
    /// Nothing was written: an intermediate may fit no lanes.
    TooWide,
    /// A valid row has no result.
    Failed,
}

/// Checks and commits a step's result. `exact` computes one row, or gives its error.
#[inline]
fn conclude(
    step: Step,
    dtype: DecimalDType,
    (len, valid): (usize, Option<&RowMask>),
    out: &mut Output,
    exact: &dyn Fn(usize) -> Result<i256>,
) -> Result<()> {
    let exact = |row| exact(row).map_err(|error| error.at_row(row));
    match step {
        Step::Wrote(bits) => {
            if let Some(bits) = fitting_bits(out.written(bits), dtype, valid) {
                return out.commit(bits, valid);
            }
        }
        Step::TooWide => {
            let mut results = LaneVec::default();
            let slots = results.overwrite::<i256>(len);
            for row in valid_rows(valid, len).rows() {
                slots[row] = exact(row)?;
            }
            return out.push(Block::new(results.lanes()).measured(None), valid);
        }
        Step::Failed => {}
    }
    Err(valid_rows(valid, len)
        .rows()
        .find_map(|row| exact(row).err())
        .expect("a block fails only if a row does"))
}

/// Runs a [`DecimalPlan`] block by block.
#[derive(Debug)]
pub struct BinaryKernel {
    plan: DecimalPlan,
    aligned: [Output; 2],
    unrounded: Output,
    divider: Divider,
}

impl BinaryKernel {
    /// Prepares a plan. Scratch space is allocated when a block first needs it.
    pub fn new(plan: DecimalPlan) -> Self {
        Self {
            plan,
            aligned: Default::default(),
            unrounded: Output::default(),
            divider: Divider::default(),
        }
    }

    /// Computes one block. Rows outside `valid` never fail, and their results are arbitrary. An
    /// error names the first failing row of the block.
    pub fn run(
        &mut self,
        a: Block<'_>,
        b: Block<'_>,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Result<()> {
        assert_eq!(a.len(), b.len());
        let plan = self.plan;
        let (a_shift, b_shift) = plan.operand_shifts();
        let divides =
            matches!(plan.op(), NumericOp::Div | NumericOp::Rem) || plan.result_shift() < 0;
        let rank = if divides { division_rank } else { word_rank };
        let [a, b] = tighten([a, b], valid, |[a, b]| {
            let (unshifted, a, b) = (a, shifted_bits(a, a_shift), shifted_bits(b, b_shift));
            match plan.op() {
                NumericOp::Add | NumericOp::Sub => (rank(sum_bits(a, b)), 0),
                NumericOp::Mul => (rank(product_bits(a, b)), word_rank(a.max(b))),
                NumericOp::Div | NumericOp::Rem => (rank(a) + rank(unshifted), rank(b)),
            }
        });
        let step = self.compute([a, b], valid, out);
        conclude(step, plan.result(), (a.len(), valid), out, &|row| {
            plan.apply(a.get(row), b.get(row))
        })
    }

    fn compute(
        &mut self,
        [a, b]: [Block<'_>; 2],
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let Self { plan, aligned: [a_space, b_space], unrounded, divider } = self;
        let (a_shift, b_shift) = plan.operand_shifts();
        if shifted_bits(b.bits(), b_shift) > MAX_BITS {
            return Step::TooWide;
        }
        let b = shifted_up(b, b_shift, &mut divider.conversions, b_space);
        if plan.op() == NumericOp::Div {
            return divider.quotient([a, b], a_shift, plan.rounding(), valid, out);
        }
        if shifted_bits(a.bits(), a_shift) > MAX_BITS {
            return Step::TooWide;
        }
        let a = shifted_up(a, a_shift, &mut divider.conversions, a_space);

        let shift = plan.result_shift();
        let target = if shift == 0 { &mut *out } else { &mut *unrounded };
        let step = match plan.op() {
            NumericOp::Rem => divider.remainder([a, b], valid, target),
            NumericOp::Mul => match product_bits(a.bits(), b.bits()) {
                256.. => Step::TooWide,
                bits => {
                    multiply([a, b], bits, &mut divider.conversions, target);
                    Step::Wrote(bits)
                }
            },
            op => Step::Wrote(add([a, b], op == NumericOp::Sub, &mut divider.conversions, target)),
        };
        match step {
            Step::Wrote(bits) if shift != 0 => {
                divider.shift(unrounded.written(bits), shift, plan.rounding(), valid, out)
            }
            step => step,
        }
    }
}

/// Runs a [`RescalePlan`] block by block.
#[derive(Debug)]
pub struct RescaleKernel {
    plan: RescalePlan,
    divider: Divider,
}

impl RescaleKernel {
    /// Prepares a plan.
    pub fn new(plan: RescalePlan) -> Self {
        Self { plan, divider: Divider::default() }
    }

    /// Computes one block, as [`BinaryKernel::run`] does.
    pub fn run(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Result<()> {
        let (plan, shift) = (self.plan, self.plan.shift());
        let [block] = tighten([block], valid, |[bits]| match u32::try_from(shift) {
            Ok(shift) => word_rank(shifted_bits(bits, shift)),
            Err(_) => division_rank(bits),
        });
        let step = if shift == 0 {
            match fitting_bits(block, plan.result(), valid) {
                Some(bits) => return out.push(block.bounded(bits), valid),
                None => Step::Failed,
            }
        } else {
            self.divider.shift(block, shift, plan.rounding(), valid, out)
        };
        conclude(step, plan.result(), (block.len(), valid), out, &|row| plan.apply(block.get(row)))
    }
}

/// Negates blocks or takes their absolute values. A decimal type holds both, so neither fails.
#[derive(Debug)]
pub struct SignKernel {
    only_negatives: bool,
    scratch: LaneVec,
}

impl SignKernel {
    /// A kernel for `-x`.
    pub fn negate() -> Self {
        Self { only_negatives: false, scratch: LaneVec::default() }
    }

    /// A kernel for `abs(x)`.
    pub fn abs() -> Self {
        Self { only_negatives: true, scratch: LaneVec::default() }
    }

    /// Computes one block of decimals.
    pub fn run(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Result<()> {
        let [block] = tighten([block], valid, |[bits]| word_rank(bits + 1));
        let bits = change_sign(block, self.only_negatives, &mut self.scratch, out);
        out.commit(bits.min(255), valid)
    }
}
