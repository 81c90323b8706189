//! Running a plan on a block: choosing the steps from the bounds, and checking the result.
//!
//! Each step writes its block to an [`Output`] and returns the bound. A block whose intermediates
//! fit no lanes is computed row by row by the plan itself, which is also what finds a failing row.

use decilane_dtype::internal::{DecimalPlanInternals, RescalePlan};
use decilane_dtype::{DecimalDType, DecimalPlan, NumericOp, Result, Rounding, i256};

use crate::add::{Conversions, add, change_sign, sum_bits};
use crate::block::tighten;
use crate::extremes::fitting_bits;
use crate::lane::word_rank;
use crate::multiply::{multiply, product_bits, shift_up, shifted_bits, shifted_up};
use crate::quotient::{self, Divider, Fraction};
use crate::row_mask::valid_rows;
use crate::{Block, LaneVec, Output, RowMask};

/// The most bits of an intermediate. One more is left for rounding and for negation.
pub(crate) const MAX_BITS: u32 = 254;

/// Scratch space for a change of scale.
#[derive(Debug, Default)]
struct Shifter {
    conversions: Conversions,
    divider: Divider,
}

impl Shifter {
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
        match power_of_ten(digits, block.len()) {
            Some(divisor) if exponent < 0 => {
                let factor = Block::constant(i256::ONE, block.len());
                self.divider.quotient(Fraction { a: block, factor, divisor }, rounding, valid, out)
            }
            Some(_) if shifted_bits(block.bits(), digits) <= MAX_BITS => {
                Step::Wrote(shift_up(block, digits, &mut self.conversions, out))
            }
            _ => Step::TooWide,
        }
    }
}

fn power_of_ten(exponent: u32, len: usize) -> Option<Block<'static>> {
    i256::pow10(exponent).map(|power| Block::constant(power, len))
}

/// How a block's arithmetic ended.
#[derive(Clone, Copy)]
pub(crate) enum Step {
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
    /// Found out when a bound first fails to prove that a block fits.
    can_overflow: Option<bool>,
    aligned: [Output; 2],
    unrounded: Output,
    shifter: Shifter,
}

impl BinaryKernel {
    /// Prepares a plan. Scratch space is allocated when a block first needs it.
    pub fn new(plan: DecimalPlan) -> Self {
        Self {
            plan,
            can_overflow: None,
            aligned: Default::default(),
            unrounded: Output::default(),
            shifter: Shifter::default(),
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
        let rank = |bits| if divides { quotient::rank(bits) } else { word_rank(bits) };
        let [a, b] = tighten([a, b], valid, |[a, b]| {
            let (unshifted, a, b) = (a, shifted_bits(a, a_shift), shifted_bits(b, b_shift));
            match plan.op() {
                NumericOp::Add | NumericOp::Sub => (rank(sum_bits(a, b)), 0),
                NumericOp::Mul => (rank(product_bits(a, b)), word_rank(a.max(b))),
                NumericOp::Div | NumericOp::Rem => (rank(a) + rank(unshifted), rank(b)),
            }
        });
        let step = self.compute([a, b], valid, out);
        let limit = plan.result().max_unscaled().significant_bits();
        if let Step::Wrote(bits) = step
            && (bits < limit || !*self.can_overflow.get_or_insert_with(|| plan.can_overflow()))
        {
            return out.commit(bits.min(limit), valid);
        }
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
        let Self { plan, aligned: [a_space, b_space], unrounded, shifter, .. } = self;
        let (Shifter { conversions, divider }, shift) = (&mut *shifter, plan.result_shift());
        let (a_shift, b_shift) = plan.operand_shifts();
        if shifted_bits(b.bits(), b_shift) > MAX_BITS {
            return Step::TooWide;
        }
        let b = shifted_up(b, b_shift, conversions, b_space);
        let fraction = match plan.op() {
            NumericOp::Div => Some(power_of_ten(a_shift, a.len()).map(|power| (a, power, b))),
            NumericOp::Mul if shift < 0 => {
                let (a, b) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
                Some(power_of_ten(shift.unsigned_abs(), a.len()).map(|power| (a, b, power)))
            }
            _ => None,
        };
        if let Some(fraction) = fraction {
            return fraction.map_or(Step::TooWide, |(a, factor, divisor)| {
                divider.quotient(Fraction { a, factor, divisor }, plan.rounding(), valid, out)
            });
        }
        if shifted_bits(a.bits(), a_shift) > MAX_BITS {
            return Step::TooWide;
        }
        let a = shifted_up(a, a_shift, conversions, a_space);
        let target = if shift == 0 { &mut *out } else { &mut *unrounded };
        let step = match plan.op() {
            NumericOp::Rem => divider.remainder([a, b], valid, target),
            NumericOp::Mul => match product_bits(a.bits(), b.bits()) {
                256.. => Step::TooWide,
                bits => {
                    multiply([a, b], bits, conversions, target);
                    Step::Wrote(bits)
                }
            },
            op => Step::Wrote(add([a, b], op == NumericOp::Sub, conversions, target)),
        };
        match step {
            Step::Wrote(bits) if shift != 0 => {
                shifter.shift(unrounded.written(bits), shift, plan.rounding(), valid, out)
            }
            step => step,
        }
    }
}

/// Runs a [`RescalePlan`] block by block.
#[derive(Debug)]
pub struct RescaleKernel {
    plan: RescalePlan,
    shifter: Shifter,
}

impl RescaleKernel {
    /// Prepares a plan.
    pub fn new(plan: RescalePlan) -> Self {
        Self { plan, shifter: Shifter::default() }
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
            Err(_) => quotient::rank(bits),
        });
        let step = if shift == 0 {
            match fitting_bits(block, plan.result(), valid) {
                Some(bits) => return out.push(block.bounded(bits), valid),
                None => Step::Failed,
            }
        } else {
            self.shifter.shift(block, shift, plan.rounding(), valid, out)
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
