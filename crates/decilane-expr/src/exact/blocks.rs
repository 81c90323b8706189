//! Running a [`Compiled`] formula on a block.

use decilane_array::internal::with_top_bit;
use decilane_dtype::{CompareOp, Rounding, i256};
use decilane_lanes::internal::{
    CompareKernel, Fraction, FractionKernel, Output, SignKernel, select,
};
use decilane_lanes::{Block, RowMask};

use super::compile::{Compiled, Register, Step};
use super::{Ending, Inputs, Target, part_type};

/// The value of a step. Its bound holds in its valid rows.
struct Filled<'a> {
    block: Block<'a>,
    /// `None` is every row.
    valid: Option<RowMask>,
}

/// The rows of `within` in which all these registers are valid.
fn valid_in(
    filled: &[Filled<'_>],
    registers: &[Register],
    within: Option<&RowMask>,
) -> Option<RowMask> {
    let masks = registers.iter().filter_map(|&register| filled[register].valid);
    masks.chain(within.copied()).reduce(|all, mask| all & mask)
}

/// Scratch space.
#[derive(Default)]
pub(super) struct BlockSpace {
    kernel: FractionKernel,
    outputs: Vec<Output>,
    rounded_up: Output,
}

impl BlockSpace {
    /// Writes a block to each of `results`, and returns the valid rows. It is `None` if a step may be
    /// too wide, or a row fails.
    pub(super) fn run(
        &mut self,
        compiled: &Compiled,
        ending: &Ending,
        inputs: &Inputs<'_, '_>,
        results: &mut [Output],
    ) -> Option<RowMask> {
        let Self { kernel, outputs, rounded_up } = self;
        outputs.resize_with(compiled.steps.len(), Output::default);
        let mut filled = Vec::with_capacity(outputs.len());
        for (step, output) in compiled.steps.iter().zip(outputs) {
            filled.push(run_step(step, &filled, inputs, kernel, output)?);
        }
        let all = RowMask::first(inputs.len);
        for division in &compiled.divisions {
            let chosen = division.guard.map_or(all, |guard| *inputs.get(guard).bits());
            let rows = valid_in(&filled, &division.operands, inputs.guard).unwrap_or(all) & chosen;
            let has_zero =
                |&divisor: &Register| !(kernel.zeros(filled[divisor].block) & rows).is_empty();
            if division.divisors.iter().any(has_zero) {
                return None;
            }
        }

        let valid = valid_in(&filled, &compiled.results, inputs.guard);
        let rows = valid.unwrap_or(all);
        let (result, higher_parts) = results.split_first_mut()?;
        let target = match ending {
            Ending::Round(target) => target,
            Ending::Parts { .. } => &Target::new(part_type(), Rounding::HalfEven),
            _ => {
                let factors = compiled.results.iter().map(|&register| filled[register].block);
                return kernel.sign(factors, inputs.len, result).map(|_| rows);
            }
        };
        let [a, factor, divisor] = [0, 1, 2].map(|index| filled[compiled.results[index]].block);
        let (fraction, valid) = (Fraction { a, factor, divisor }, valid.as_ref());
        let quotients = kernel.quotient(fraction, target.rounding, target.dtype, valid, result)?;
        if let Some(watch) = target.open_watch() {
            let above = kernel.quotient(fraction, Rounding::Up, target.dtype, valid, rounded_up)?;
            let inexact = CompareKernel::new(CompareOp::NotEq).run(quotients, above, valid).ok()?;
            if !(inexact & rows).is_empty() {
                watch.raise();
            }
        }
        for part in higher_parts {
            part.push(Block::constant(i256::ZERO, inputs.len), None).ok()?;
        }
        Some(rows)
    }
}

fn run_step<'a>(
    step: &Step,
    filled: &[Filled<'a>],
    inputs: &Inputs<'_, 'a>,
    kernel: &mut FractionKernel,
    output: &'a mut Output,
) -> Option<Filled<'a>> {
    let blocks = |registers: [Register; 2]| registers.map(|register| filled[register].block);
    Some(match *step {
        Step::Constant(value) => Filled { block: Block::constant(value, inputs.len), valid: None },
        Step::Input(position) => {
            let input = inputs.get(position);
            Filled { block: input.block(), valid: input.valid.copied() }
        }
        Step::Unsigned(position) => {
            let input = inputs.get(position);
            let high = with_top_bit(input.block(), &mut Default::default());
            let fits_lanes = input.valid_rows(high & inputs.rows()).is_empty();
            fits_lanes.then(|| Filled { block: input.block(), valid: input.valid.copied() })?
        }
        Step::Add(operands) | Step::Subtract(operands) => {
            let valid = valid_in(filled, &operands, inputs.guard);
            let subtract = matches!(step, Step::Subtract(_));
            Filled { block: kernel.sum(blocks(operands), subtract, valid.as_ref(), output)?, valid }
        }
        Step::Multiply(operands) => {
            let valid = valid_in(filled, &operands, inputs.guard);
            Filled { block: kernel.product(blocks(operands), valid.as_ref(), output)?, valid }
        }
        Step::Abs(operand) => {
            let Filled { block, valid } = filled[operand];
            SignKernel::abs().run(block, valid.as_ref(), output).ok()?;
            Filled { block: output.block(), valid }
        }
        Step::Select { guard, branches } => {
            let (chosen, all) = (inputs.get(guard).bits(), RowMask::first(inputs.len));
            select(chosen, blocks(branches), &mut Default::default(), output).ok()?;
            let [first, second] = branches.map(|register| filled[register].valid);
            let valid = first
                .or(second)
                .map(|_| first.unwrap_or(all) & *chosen | second.unwrap_or(all).without(*chosen));
            Filled { block: output.block(), valid }
        }
    })
}
