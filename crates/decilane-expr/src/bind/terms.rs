//! Formulas that are left open, until it is known what ends them.

use std::rc::Rc;

use decilane_dtype::internal::{DecimalDTypeInternals, OnFailure};
use decilane_dtype::{
    DType, DecimalDType, DecimalPlan, DecimalScalar, NumericOp, NumericOptions, Result, Rounding,
};

use super::typing::Typing;
use super::{Binder, Guard};
use crate::exact::{self, Ending, Operation, Ratio};
use crate::parse::{MAX_DEPTH, too_deep};
use crate::place::Place;
use crate::program::{NodeId, Op};
use crate::sum_parts::SumParts;

/// An expression that is bound. Anything but a formula on exact numbers is a node.
#[derive(Clone)]
pub(super) enum Term {
    Node(NodeId),
    /// A node that is a `uint256`, on which no operator runs by itself.
    Unsigned(NodeId),
    Open(Rc<Open>),
}

pub(super) struct Open {
    pub(super) shape: Shape,
    pub(super) operands: Vec<Term>,
    pub(super) typing: Typing,
    pub(super) constant: Option<Ratio>,
    pub(super) guard: Guard,
    pub(super) place: Place,
    depth: usize,
}

pub(super) enum Shape {
    Apply(Operation),
    /// The guard of each operand's rows.
    Choice(Vec<NodeId>),
    /// These two have no operands, and hold a term of the rows.
    Sum(Term),
    Mean(Term),
    /// A sum that another engine has taken. Its operands are nodes.
    SumOfParts(SumParts),
}

impl Term {
    /// Whether [`Binder::stepwise`] gives its exact value, and cannot overflow.
    pub(super) fn is_stepwise(&self) -> bool {
        match self {
            Self::Node(_) => true,
            Self::Unsigned(_) => false,
            Self::Open(open) => open.typing.is_stepwise,
        }
    }
}

impl Operation {
    pub(super) fn of(op: NumericOp) -> Option<Self> {
        match op {
            NumericOp::Add => Some(Self::Add),
            NumericOp::Sub => Some(Self::Sub),
            NumericOp::Mul => Some(Self::Mul),
            NumericOp::Div => Some(Self::Div),
            NumericOp::Rem => None,
        }
    }

    pub(super) fn as_numeric(self) -> Option<NumericOp> {
        NumericOp::ALL.into_iter().find(|&op| Self::of(op) == Some(self))
    }
}

impl Binder<'_> {
    /// Fails unless the term is an exact number.
    pub(super) fn typing(&self, term: &Term) -> Result<Typing> {
        match term {
            Term::Node(id) => self.exact_type(*id).map(Typing::of),
            Term::Unsigned(_) => Ok(Typing::unsigned()),
            Term::Open(open) => Ok(open.typing),
        }
    }

    pub(super) fn constant(&self, term: &Term) -> Option<Ratio> {
        match term {
            Term::Open(open) => open.constant.clone(),
            Term::Unsigned(id) => self.as_literal(*id)?.as_u256().map(Ratio::unsigned),
            Term::Node(id) => {
                let decimal = self.as_literal(*id)?.as_decimal()?;
                Some(Ratio::decimal(decimal.unscaled()?, decimal.dtype().scale().into()))
            }
        }
    }

    pub(super) fn open(
        &self,
        shape: Shape,
        operands: Vec<Term>,
        typing: Typing,
        guard: Guard,
    ) -> Result<Term> {
        let depths = operands.iter().map(|operand| match operand {
            Term::Node(_) | Term::Unsigned(_) => 0,
            Term::Open(open) => open.depth,
        });
        // `least` and `round_to` are deeper than they are written.
        let depth = depths.max().unwrap_or(0) + 1;
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let constant = match shape {
            Shape::Apply(operation) => {
                let constants = operands.iter().map(|operand| self.constant(operand));
                constants.collect::<Option<_>>().and_then(|all| exact::fold(operation, all))
            }
            _ => None,
        };
        let place = self.place.clone();
        Ok(Term::Open(Rc::new(Open { shape, operands, typing, constant, guard, place, depth })))
    }

    /// An operation on exact numbers.
    pub(super) fn formula(
        &self,
        operation: Operation,
        operands: &[Term],
        guard: Guard,
    ) -> Result<Term> {
        let first = self.typing(&operands[0])?;
        let second = operands.get(1).map(|second| self.typing(second)).transpose()?;
        let constant = || self.constant(&operands[1]);
        let typing = match (operation, operation.as_numeric().zip(second)) {
            (Operation::Sqrt, _) => first.root(),
            (Operation::Remainder, _) => first.remainder(self.typing(&operands[1])?),
            (Operation::Power, _) => first.power(constant().map(|n| n.as_exponent()).transpose()?),
            (_, Some((NumericOp::Div, divisor))) => {
                match constant().and_then(|divisor| divisor.as_power_of_ten()) {
                    Some(exponent) => first.shifted(divisor, exponent),
                    None => first.apply(NumericOp::Div, divisor),
                }
            }
            (_, Some((op, second))) => first.apply(op, second),
            (_, None) => first,
        };
        self.open(Shape::Apply(operation), operands.to_vec(), typing, guard)
    }

    /// The terms as nodes, if one of them is no exact number, so that they make no formula. Beside a
    /// float, a constant formula is the nearest float.
    pub(super) fn unless_exact(&mut self, terms: &[Term]) -> Result<Option<Vec<NodeId>>> {
        let dtypes = terms.iter().filter_map(|term| match term {
            Term::Node(id) => Some(self.dtype(*id)),
            Term::Unsigned(_) | Term::Open(_) => None,
        });
        let mut others =
            dtypes.filter(|&dtype| *dtype != DType::Null && dtype.as_exact_number().is_none());
        let Some(other) = others.next() else {
            return Ok(None);
        };
        let float = other.storage_ptype().filter(|ptype| ptype.is_float());
        let nodes = terms.iter().map(|term| match (term, float) {
            (Term::Open(open), Some(ptype)) if open.constant.is_some() && !term.is_stepwise() => {
                self.end(term, Ending::Float(ptype, OnFailure::Error), open.guard)
            }
            _ => self.close(term),
        });
        nodes.collect::<Result<_>>().map(Some)
    }

    /// A node for each operator of a formula that is stepwise or plain, or of a mean of one.
    pub(super) fn stepwise(&mut self, term: &Term) -> Result<NodeId> {
        match term {
            Term::Node(id) | Term::Unsigned(id) => Ok(*id),
            Term::Open(open) => self.at(&open.place, |binder| binder.steps_of(open)),
        }
    }

    fn steps_of(&mut self, open: &Open) -> Result<NodeId> {
        let operation = match &open.shape {
            Shape::Apply(operation) => *operation,
            Shape::Sum(rows) => return self.stepwise_total(decilane_array::Aggregate::Sum, rows),
            Shape::Mean(rows) => return self.stepwise_total(decilane_array::Aggregate::Avg, rows),
            Shape::SumOfParts(_) => unreachable!("it is neither stepwise nor plain"),
            Shape::Choice(guards) => {
                let mut values = Vec::new();
                for operand in &open.operands {
                    values.push(self.stepwise(operand)?);
                }
                return self.select(guards, values);
            }
        };
        let first = self.stepwise(&open.operands[0])?;
        match operation.as_numeric() {
            None => self.change_sign(operation, first, open.guard),
            Some(NumericOp::Div) => self.shift(first, open),
            Some(op) => {
                let second = self.stepwise(&open.operands[1])?;
                self.operator(op, [first, second], open.guard)
            }
        }
    }

    /// A stepwise division is by a power of ten, and so only moves the point.
    fn shift(&mut self, dividend: NodeId, open: &Open) -> Result<NodeId> {
        let exponent = self.constant(&open.operands[1]).and_then(|ratio| ratio.as_power_of_ten());
        let (exponent, result) = exponent.zip(open.typing.bare).expect("the division is stepwise");
        let unit_type = DecimalDType::for_digits(1 - exponent, exponent)?;
        let unit = self.literal(DecimalScalar::try_new(1, unit_type)?.into());
        let options = NumericOptions::new().result_type(result).rounding(Rounding::Down);
        let plan =
            DecimalPlan::try_new(NumericOp::Mul, self.exact_type(dividend)?, unit_type, options)?;
        self.planned(plan, [dividend, unit], open.guard)
    }

    /// `-x` or `abs(x)`.
    pub(super) fn change_sign(
        &mut self,
        operation: Operation,
        id: NodeId,
        guard: Guard,
    ) -> Result<NodeId> {
        let dtype = match self.dtype(id) {
            float if float.is_float() => float.clone(),
            _ => super::decimal(self.exact_type(id)?),
        };
        let id = self.adapt(id, &dtype)?;
        let op = if operation == Operation::Abs { Op::Abs } else { Op::Negate };
        Ok(self.push(op, [id], guard, dtype))
    }
}
