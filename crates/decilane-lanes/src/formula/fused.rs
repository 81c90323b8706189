//! A formula as a few instructions on a tile of rows that is held in vector registers.

use decilane_dtype::internal::DecimalPlanInternals;
use decilane_dtype::{DecimalPlan, NumericOp, i256};
use fearless_simd::prelude::*;

use super::Formula;
use crate::multiply::{product_bits, shifted_bits};
use crate::simd::with_simd;
use crate::vector::{has_avx512, lanes, mul_halves};
use crate::{Block, LaneVec, Lanes};

/// The rows in the largest tile: sixteen vectors of AVX-512.
pub(super) const MAX_TILE: usize = 128;

/// What is done to the tile in the registers.
#[derive(Clone, Copy, Debug)]
enum Instruction {
    Load(usize),
    Add(Operand),
    Sub(Operand),
    SubFrom(Operand),
    Mul(Operand),
    /// Both factors fit 32 bits, which takes a third of the time.
    MulHalves(Operand),
    Spill(usize),
}

#[derive(Clone, Copy, Debug)]
enum Operand {
    Input(usize),
    Spilled(usize),
    Constant(i64),
}

struct Compiler<'a> {
    input_bits: &'a [u32],
    code: Vec<Instruction>,
    spills: usize,
}

impl Compiler<'_> {
    /// Leaves `formula * 10^exponent` in the registers, and returns its bound. `depth` spills are
    /// in use.
    fn compute(&mut self, formula: &Formula, exponent: u32, depth: usize) -> Option<u32> {
        let bits = match formula {
            Formula::Input(index) => {
                self.code.push(Instruction::Load(*index));
                Some(self.input_bits[*index])
            }
            Formula::Constant(_) => None,
            Formula::Apply(plan, operands) => self.apply(plan, operands, depth),
        }?;
        if exponent > 0 {
            self.code.push(Instruction::Mul(Operand::Constant(10i64.checked_pow(exponent)?)));
        }
        Some(shifted_bits(bits, exponent)).filter(|&bits| bits < 64)
    }

    /// An operand that needs no registers, with its bound.
    fn direct(&self, formula: &Formula, exponent: u32) -> Option<(Operand, u32)> {
        match *formula {
            Formula::Input(index) if exponent == 0 => {
                Some((Operand::Input(index), self.input_bits[index]))
            }
            Formula::Constant(value) => {
                let value = value.checked_mul(i256::pow10(exponent)?)?;
                let constant = Operand::Constant(value.to_i128()?.try_into().ok()?);
                Some((constant, value.significant_bits()))
            }
            _ => None,
        }
    }

    fn apply(&mut self, plan: &DecimalPlan, [a, b]: &[Formula; 2], depth: usize) -> Option<u32> {
        let (a_shift, b_shift) = plan.operand_shifts();
        let (held, (other, other_bits), holds_first) =
            match (self.direct(a, a_shift), self.direct(b, b_shift), a) {
                (Some(first), _, Formula::Constant(_)) | (Some(first), None, _) => {
                    (self.compute(b, b_shift, depth)?, first, false)
                }
                (_, Some(second), _) => (self.compute(a, a_shift, depth)?, second, true),
                (None, None, _) => {
                    let first = (Operand::Spilled(depth), self.compute(a, a_shift, depth)?);
                    self.code.push(Instruction::Spill(depth));
                    self.spills = self.spills.max(depth + 1);
                    (self.compute(b, b_shift, depth + 1)?, first, false)
                }
            };
        let widest = held.max(other_bits);
        let (instruction, bits) = match plan.op() {
            NumericOp::Add => (Instruction::Add(other), widest + 1),
            NumericOp::Sub if holds_first => (Instruction::Sub(other), widest + 1),
            NumericOp::Sub => (Instruction::SubFrom(other), widest + 1),
            _ if widest < 32 => (Instruction::MulHalves(other), product_bits(held, other_bits)),
            _ => (Instruction::Mul(other), product_bits(held, other_bits)),
        };
        self.code.push(instruction);
        let limit = plan.result().max_unscaled().significant_bits();
        (Formula::fuses(plan) && bits < limit).then_some(bits)
    }
}

#[derive(Debug)]
pub(super) struct Fused {
    code: Vec<Instruction>,
    spills: usize,
    bits: u32,
}

impl Fused {
    /// `None` unless the inputs' bounds prove that every step fits 64 bits and its type.
    pub(super) fn compile(formula: &Formula, input_bits: &[u32]) -> Option<Self> {
        let mut compiler = Compiler { input_bits, code: Vec::new(), spills: 0 };
        let bits = compiler.compute(formula, 0, 0)?;
        Some(Self { code: compiler.code, spills: compiler.spills, bits })
    }

    /// The inputs are padded to whole tiles.
    #[inline]
    pub(super) fn run<'a>(
        &self,
        inputs: &[&[i64]; Formula::MAX_INPUTS],
        len: usize,
        memory: &'a mut LaneVec,
    ) -> Block<'a> {
        let padded = len.next_multiple_of(MAX_TILE);
        let (result, spills) =
            memory.overwrite(padded + self.spills * MAX_TILE).split_at_mut(padded);
        let (code, target) = (&self.code[..], &mut *result);
        with_simd!(|simd| interpret(simd, code, inputs, target, spills));
        Block::new(Lanes::I64(&result[..len])).bounded(self.bits)
    }
}

#[inline(always)]
fn interpret<S: Simd>(
    simd: S,
    code: &[Instruction],
    inputs: &[&[i64]; Formula::MAX_INPUTS],
    result: &mut [i64],
    spills: &mut [i64],
) {
    // Half of the registers.
    let vectors = if has_avx512::<S>() { 16 } else { 8 };
    let (step, tile) = (lanes::<S>(), vectors * lanes::<S>());
    for (index, result) in result.chunks_exact_mut(tile).enumerate() {
        let mut held = [S::i64s::splat(simd, 0); 16];
        macro_rules! update {
            ($operand:expr, |$held:pat_param, $other:ident| $body:expr) => {{
                let values = match $operand {
                    Operand::Input(input) => Ok(&inputs[input][index * tile..][..tile]),
                    Operand::Spilled(slot) => Ok(&spills[slot * tile..][..tile]),
                    Operand::Constant(value) => Err(S::i64s::splat(simd, value)),
                };
                match values {
                    Ok(values) => {
                        for at in 0..vectors {
                            let $held = held[at];
                            let $other = S::i64s::from_slice(simd, &values[at * step..][..step]);
                            held[at] = $body;
                        }
                    }
                    Err($other) => {
                        for at in 0..vectors {
                            let $held = held[at];
                            held[at] = $body;
                        }
                    }
                }
            }};
        }
        for instruction in code {
            match *instruction {
                Instruction::Load(input) => update!(Operand::Input(input), |_, other| other),
                Instruction::Add(operand) => update!(operand, |held, other| held + other),
                Instruction::Sub(operand) => update!(operand, |held, other| held - other),
                Instruction::SubFrom(operand) => update!(operand, |held, other| other - held),
                Instruction::Mul(operand) => update!(operand, |held, other| held * other),
                Instruction::MulHalves(operand) => {
                    update!(operand, |held, other| mul_halves(simd, held, other))
                }
                Instruction::Spill(slot) => {
                    let spill = &mut spills[slot * tile..][..tile];
                    for at in 0..vectors {
                        held[at].store_slice(&mut spill[at * step..][..step]);
                    }
                }
            }
        }
        for at in 0..vectors {
            held[at].store_slice(&mut result[at * step..][..step]);
        }
    }
}
