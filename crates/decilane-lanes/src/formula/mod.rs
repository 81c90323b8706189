//! Several operators in one pass.
//!
//! When the bounds prove that every step of a formula fits 64 bits and its type, it is compiled to
//! a few instructions that work on a tile of rows held in vector registers. No intermediate is
//! then stored or checked. Any other block runs one [`BinaryKernel`] after another.

mod fused;

use decilane_dtype::internal::DecimalPlanInternals;
use decilane_dtype::{DecimalPlan, Error, NumericOp, i256};

use self::fused::{Fused, MAX_TILE};
use crate::{BinaryKernel, Block, LaneVec, LiveRows, Output, RowMask};

/// A tree of operators over some inputs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Formula {
    /// The input at a position below [`MAX_INPUTS`](Self::MAX_INPUTS).
    Input(usize),
    /// An unscaled value.
    Constant(i256),
    /// An operator and its operands.
    Apply(DecimalPlan, Box<[Formula; 2]>),
}

impl Formula {
    /// The most inputs of a formula.
    pub const MAX_INPUTS: usize = 8;

    fn input_count(&self) -> usize {
        match self {
            Self::Input(index) => index + 1,
            Self::Constant(_) => 0,
            Self::Apply(_, operands) => operands[0].input_count().max(operands[1].input_count()),
        }
    }

    /// Whether a plan gains from sharing a formula with others.
    pub fn fuses(plan: &DecimalPlan) -> bool {
        matches!(plan.op(), NumericOp::Add | NumericOp::Sub | NumericOp::Mul)
            && plan.result_shift() == 0
    }
}

/// A formula as one kernel for each operator.
#[derive(Debug)]
enum Unfused {
    Input(usize),
    Constant(i256),
    Apply(Box<(NumericOp, BinaryKernel, Output, [Unfused; 2])>),
}

/// Gives the input at a position, and its valid rows.
type Inputs<'a, 'b> = &'b dyn Fn(usize) -> (Block<'a>, Option<&'a RowMask>);

impl Unfused {
    fn new(formula: &Formula) -> Self {
        match formula {
            Formula::Input(index) => Self::Input(*index),
            Formula::Constant(value) => Self::Constant(*value),
            Formula::Apply(plan, operands) => {
                let (kernel, operands) =
                    (BinaryKernel::new(*plan), operands.each_ref().map(Self::new));
                Self::Apply(Box::new((plan.op(), kernel, Output::default(), operands)))
            }
        }
    }

    /// The values, and the rows of `rows` in which they are valid.
    fn run<'a>(
        &'a mut self,
        inputs: Inputs<'a, '_>,
        (len, rows): (usize, Option<RowMask>),
    ) -> Result<(Block<'a>, Option<RowMask>), (NumericOp, Error)> {
        let both = |a: Option<RowMask>, b| a.into_iter().chain(b).reduce(|a, b| a & b);
        match self {
            Self::Input(index) => Ok((inputs(*index).0, both(rows, inputs(*index).1.copied()))),
            Self::Constant(value) => Ok((Block::constant(*value, len), rows)),
            Self::Apply(step) => {
                let (op, kernel, output, [a, b]) = &mut **step;
                let (a, b) = (a.run(inputs, (len, rows))?, b.run(inputs, (len, rows))?);
                let valid = both(a.1, b.1);
                let live = &mut LiveRows::strict(valid.as_ref(), len);
                kernel.run([a.0, b.0], live, output).map_err(|error| (*op, error))?;
                Ok((output.block(), valid))
            }
        }
    }
}

/// Runs a [`Formula`] block by block.
#[derive(Debug)]
pub struct FormulaKernel<'f> {
    formula: &'f Formula,
    input_count: usize,
    /// The inputs' bounds in the last block, and the code for them if there is any.
    fused: Option<([u32; Formula::MAX_INPUTS], Option<Fused>)>,
    unfused: Option<Unfused>,
    conversions: [LaneVec; Formula::MAX_INPUTS],
    memory: LaneVec,
}

impl<'f> FormulaKernel<'f> {
    /// Prepares a formula.
    pub fn new(formula: &'f Formula) -> Self {
        let (fused, unfused, conversions, memory) = Default::default();
        Self { formula, input_count: formula.input_count(), fused, unfused, conversions, memory }
    }

    /// Computes one block of `len` rows from each input and its valid rows. An operator fails only
    /// in `rows`, and where its own operands are valid. The error comes with that operator.
    #[inline]
    pub fn run<'a>(
        &'a mut self,
        inputs: Inputs<'a, '_>,
        (len, rows): (usize, Option<&RowMask>),
    ) -> Result<Block<'a>, (NumericOp, Error)> {
        let (formula, input_count) = (self.formula, self.input_count);
        let mut input_bits = [0; Formula::MAX_INPUTS];
        for (index, bits) in input_bits[..input_count].iter_mut().enumerate() {
            *bits = inputs(index).0.bits();
        }
        if self.fused.as_ref().is_none_or(|(known, _)| *known != input_bits) {
            self.fused = Some((input_bits, Fused::compile(formula, &input_bits)));
        }
        let Some((_, Some(fused))) = &self.fused else {
            let unfused = self.unfused.get_or_insert_with(|| Unfused::new(formula));
            return unfused.run(inputs, (len, rows.copied())).map(|(block, _)| block);
        };
        let mut slices: [&[i64]; Formula::MAX_INPUTS] = Default::default();
        for (index, scratch) in self.conversions[..input_count].iter_mut().enumerate() {
            slices[index] = inputs(index).0.to_multiple(MAX_TILE, scratch);
        }
        Ok(fused.run(&slices, len, &mut self.memory))
    }
}

#[cfg(test)]
mod tests {
    use decilane_dtype::{ErrorKind, NumericOptions};

    use super::*;
    use crate::Lanes;

    #[test]
    fn a_result_that_fits_64_bits_must_still_fit_its_type() {
        let dtype = "decimal(2,0)".parse().unwrap();
        let plan =
            DecimalPlan::try_new(NumericOp::Add, dtype, dtype, NumericOptions::new().fixed_point());
        let doubled = Formula::Apply(plan.unwrap(), Box::new([0, 0].map(Formula::Input)));
        let input = |_| (Block::new(Lanes::I8(&[49, 60])).measured(None), None);
        let (_, error) = FormulaKernel::new(&doubled).run(&input, (2, None)).unwrap_err();
        assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(1)));
    }
}
