//! Running a plan on a block: choosing the steps from the bounds, and checking the result.
//!
//! Each step writes its block to an [`Output`] and returns the bound. A block whose intermediates
//! fit no lanes is computed row by row by the plan itself, which is also what finds a failing row.

use decilane_dtype::internal::{DecimalPlanInternals, RescalePlan};
use decilane_dtype::{
    CompareOp, DecimalDType, DecimalPlan, Error, NumericOp, Result, Rounding, i256,
};

use crate::add::{Conversions, add, change_sign, sum_bits};
use crate::block::tighten;
use crate::extremes::fitting_bits;
use crate::lane::word_rank;
use crate::load_and_compute::{Unchecked, load_and_compute};
use crate::multiply::{multiply, product_bits, shift_up, shifted_bits, shifted_up};
use crate::quotient::{self, Divider, Fraction};
use crate::{Block, Interval, LaneVec, LiveRows, Output, RowMask};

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
    len: usize,
    live: &mut LiveRows,
    out: &mut Output,
    exact: &dyn Fn(usize) -> Result<i256>,
) -> Result<()> {
    let Step::Wrote(bits) = step else {
        out.discard();
        let mut results = LaneVec::default();
        let slots = results.overwrite::<i256>(len);
        for row in live.rows().rows() {
            slots[row] = live.settle(row, exact(row))?.unwrap_or_default();
        }
        return out.push(Block::new(results.lanes()).measured(None), live.mask());
    };
    let describe = |row| exact(row).expect_err("the plan agrees with the kernel");
    let bits = keep_fitting(out.written(bits), dtype, live, describe)?;
    out.commit(bits, live.mask())
}

/// Rejects the rows that do not fit `dtype`, and returns a bound on the others.
#[inline]
fn keep_fitting(
    block: Block<'_>,
    dtype: DecimalDType,
    live: &mut LiveRows,
    describe: impl FnOnce(usize) -> Error,
) -> Result<u32> {
    if let Some(bits) = fitting_bits(block, dtype, live.mask()) {
        return Ok(bits);
    }
    let max = dtype.max_unscaled();
    let fitting = Interval::between(max.wrapping_neg(), max).test(block, &mut Default::default());
    live.reject(RowMask::first(block.len()).without(fitting), describe)?;
    Ok(max.significant_bits())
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
    #[inline]
    pub fn new(plan: DecimalPlan) -> Self {
        Self {
            plan,
            can_overflow: None,
            aligned: Default::default(),
            unrounded: Output::default(),
            shifter: Shifter::default(),
        }
    }

    /// Computes one block. Rows that are not live never fail, and their results are arbitrary. An
    /// error names the first failing row of the block.
    pub fn run(
        &mut self,
        operands: [Block<'_>; 2],
        live: &mut LiveRows,
        out: &mut Output,
    ) -> Result<()> {
        let (plan, [a, b]) = (self.plan, operands);
        assert_eq!(a.len(), b.len());
        let exact = |row| plan.apply(a.get(row), b.get(row));
        let describe = |row| exact(row).expect_err("the row was shown to fail");

        // One failing row would send its whole block to the plan, so those that can be told
        // beforehand are taken out.
        if live.forgives() && matches!(plan.op(), NumericOp::Div | NumericOp::Rem) {
            let is_zero = Interval::new(CompareOp::Eq, i256::ZERO);
            live.reject(is_zero.test(b, &mut self.shifter.conversions), describe)?;
        }
        let mut step = self.attempt(operands, live, out);
        if live.forgives() && !matches!(step, Step::Wrote(_)) {
            out.discard();
            live.reject(certain_overflows(&plan, operands), describe)?;
            step = self.attempt(operands.map(|block| block.measured(live.mask())), live, out);
        }

        if let Step::Wrote(bits) = step
            && let Some(bits) = self.proven_to_fit(bits)
        {
            return out.commit(bits, live.mask());
        }
        conclude(step, plan.result(), a.len(), live, out, &exact)
    }

    /// Computes a block whose operands have not been checked against their types, if that takes one
    /// pass and no row fails. Otherwise it writes nothing, and returns false.
    #[inline]
    pub fn run_unchecked(&mut self, blocks: [Block<'_>; 2], out: &mut Output) -> Result<bool> {
        let plan = self.plan;
        if plan.operand_shifts() != (0, 0) || plan.result_shift() != 0 {
            return Ok(false);
        }
        let dtypes = plan.operand_types();
        let operands = [0, 1].map(|side| Unchecked { block: blocks[side], dtype: dtypes[side] });
        let bits = load_and_compute(plan.op(), operands, &mut self.shifter.conversions, out);
        match bits.and_then(|bits| self.proven_to_fit(bits)) {
            Some(bits) => out.commit(bits, None).map(|()| true),
            None => {
                out.discard();
                Ok(false)
            }
        }
    }

    /// The bound of results, if it or the types show that they fit.
    #[inline]
    fn proven_to_fit(&mut self, bits: u32) -> Option<u32> {
        let plan = self.plan;
        let limit = plan.result().max_unscaled().significant_bits();
        (bits < limit || !*self.can_overflow.get_or_insert_with(|| plan.can_overflow()))
            .then_some(bits.min(limit))
    }

    #[inline]
    fn attempt(&mut self, [a, b]: [Block<'_>; 2], live: &LiveRows, out: &mut Output) -> Step {
        let (plan, valid) = (self.plan, live.mask());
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
        self.compute([a, b], valid, out)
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

/// The rows of a product or a quotient whose operands' lengths alone show it to be too large.
fn certain_overflows(plan: &DecimalPlan, [a, b]: [Block<'_>; 2]) -> RowMask {
    let (a_shift, b_shift) = plan.operand_shifts();
    let digits = a_shift as i32 - b_shift as i32 + plan.result_shift();
    // A bit to spare covers any error of the float.
    let shift_bits = (f64::from(digits) * std::f64::consts::LOG2_10).floor() as i32 - 1;
    let limit = plan.result().max_unscaled().significant_bits() as i32;
    RowMask::from_fn(a.len(), |row| {
        // A value of `n` significant bits has a magnitude from 2^(n - 1) to 2^n.
        let [a, b] = [a, b].map(|block| block.get(row).significant_bits() as i32);
        match plan.op() {
            NumericOp::Mul => a.min(b) > 0 && (a - 1) + (b - 1) + shift_bits >= limit,
            NumericOp::Div => a > 0 && (a - 1) - b + shift_bits >= limit,
            NumericOp::Add | NumericOp::Sub | NumericOp::Rem => false,
        }
    })
}

/// Runs a [`RescalePlan`] block by block.
#[derive(Debug)]
pub struct RescaleKernel {
    plan: RescalePlan,
    shifter: Shifter,
}

impl RescaleKernel {
    /// Prepares a plan.
    #[inline]
    pub fn new(plan: RescalePlan) -> Self {
        Self { plan, shifter: Shifter::default() }
    }

    /// Computes one block, as [`BinaryKernel::run`] does.
    pub fn run(&mut self, block: Block<'_>, live: &mut LiveRows, out: &mut Output) -> Result<()> {
        let (plan, shift) = (self.plan, self.plan.shift());
        let exact = |row| plan.apply(block.get(row));
        let describe = |row| exact(row).expect_err("the row was shown to fail");
        let [mut block] = tighten([block], live.mask(), |[bits]| match u32::try_from(shift) {
            Ok(shift) => word_rank(shifted_bits(bits, shift)),
            Err(_) => quotient::rank(bits),
        });
        if shift == 0 {
            let bits = keep_fitting(block, plan.result(), live, describe)?;
            return out.push(block.bounded(bits), live.mask());
        }
        // Rows that have too many digits to gain any would take the block out of the lanes.
        let digits_before = i32::from(plan.result().precision()) - shift;
        if shift > 0
            && shifted_bits(block.bits(), shift.unsigned_abs()) > MAX_BITS
            && let Ok(before) = DecimalDType::try_new(digits_before.max(0) as u8, 0)
        {
            block = block.bounded(keep_fitting(block, before, live, describe)?);
        }
        let step = self.shifter.shift(block, shift, plan.rounding(), live.mask(), out);
        conclude(step, plan.result(), block.len(), live, out, &exact)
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
