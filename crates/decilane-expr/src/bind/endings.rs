//! What ends a formula, and turns it into a node: a rounding, a comparison, or nothing at all.

use std::sync::Arc;

use decilane_dtype::internal::{DTypeInternals, NoteInternals, OnFailure, RescalePlan};
use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalPlan, DecimalScalar, Error, MAX_PRECISION, Note,
    NoteKind, Nullability, NumericOp, NumericOptions, Result, Rounding, error,
};

use super::terms::{Open, Shape, Term};
use super::typing::Class;
use super::{Binder, Guard, decimal};
use crate::exact::{Ending, Exact, Kind, Operation, Target, Tree, Watch, part_type};
use crate::program::{NodeId, Op};
use crate::rewrite::position_in;

/// A longer expression is cut short where a message quotes it.
const QUOTED_CHARS: usize = 200;

/// More significant digits than a float has.
const FLOAT_DIGITS: i32 = 20;

/// How much of its expression a formula is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    Part,
}

impl Binder<'_> {
    /// Ends a formula that nothing rounds, inside an expression.
    pub(super) fn close(&mut self, term: &Term) -> Result<NodeId> {
        self.close_as(term, Extent::Part)
    }

    pub(super) fn close_as(&mut self, term: &Term, extent: Extent) -> Result<NodeId> {
        match term {
            Term::Node(id) | Term::Unsigned(id) => Ok(*id),
            Term::Open(open) => self.at(&open.place, |binder| binder.cut_off(term, open, extent)),
        }
    }

    fn cut_off(&mut self, term: &Term, open: &Open, extent: Extent) -> Result<NodeId> {
        let typing = open.typing;
        if let (Class::Quotient, Some(least)) = (typing.class, self.quotient_scale) {
            let scale = typing.bare.map_or(least, |bare| bare.scale().max(least));
            let target = Target::new(typing.at_scale(scale)?, Rounding::HalfEven);
            return self.round_into(term, target, open.guard);
        }
        let innermost = if let Shape::Mean(rows) = &open.shape { rows } else { term };
        let is_plain = matches!(innermost, Term::Open(open) if open.typing.class == Class::Plain);
        if is_plain || innermost.is_stepwise() || matches!(innermost, Term::Unsigned(_)) {
            return self.stepwise(term);
        }
        let dtype = typing.bare.ok_or_else(|| self.missing_round(extent))?;
        let may_lose_digits = !typing.size.is_exact_at(dtype.scale().into());
        let is_watched = may_lose_digits && !matches!(open.shape, Shape::Mean(_));
        let watch = is_watched.then(|| self.watch(extent, dtype.scale()));
        self.end(
            term,
            Ending::Round(Target { watch, ..Target::new(dtype, Rounding::Down) }),
            open.guard,
        )
    }

    /// The expression that is being bound, as a message shows it.
    fn quoted(&self) -> String {
        match self.formula.char_indices().nth(QUOTED_CHARS) {
            Some((end, _)) => format!("{}…", &self.formula[..end]),
            None => self.formula.to_string(),
        }
    }

    fn missing_round(&self, extent: Extent) -> Error {
        let formula = if extent == Extent::Whole { self.quoted() } else { "…".to_owned() };
        error!(
            InvalidType,
            "this result has no fixed number of places, or more than 76; write `round({formula}, 2)`, with as many as you need"
        )
    }

    fn watch(&mut self, extent: Extent, scale: i8) -> Arc<Watch> {
        let quoted = self.quoted();
        let (subject, remedy) = match (extent, &self.column) {
            (Extent::Whole, _) => (format!("`{quoted}`"), format!("`round({quoted}, {scale})`")),
            (Extent::Part, Some(_)) => {
                (format!("a quotient in `{quoted}`"), format!("`round(…, {scale})` around it"))
            }
            (Extent::Part, None) => {
                ("a quotient in the filter".to_owned(), format!("`round(…, {scale})` around it"))
            }
        };
        let message = format!(
            "{subject} is cut off after {scale} places; write {remedy}, with as many as you need"
        );
        let note = Note::on(NoteKind::TruncatedQuotient, &message);
        self.watches.iter().find(|known| known.note == note).cloned().unwrap_or_else(|| {
            let watch = Arc::new(Watch::new(note));
            self.watches.push(watch.clone());
            watch
        })
    }

    pub(super) fn round(
        &mut self,
        term: &Term,
        scale: i8,
        rounding: Rounding,
        guard: Guard,
    ) -> Result<NodeId> {
        let dtype = self.typing(term)?.rounded(scale)?;
        self.round_into(term, Target::new(dtype, rounding), guard)
    }

    /// The nearest whole number of steps, times the step. That product is left open, since the step
    /// may be a quotient.
    pub(super) fn round_to(
        &mut self,
        [value, step]: [&Term; 2],
        rounding: Rounding,
        guard: Guard,
    ) -> Result<Term> {
        let step = self.formula(Operation::Abs, std::slice::from_ref(step), guard)?;
        let steps = self.formula(Operation::Div, &[value.clone(), step.clone()], guard)?;
        let count = self.round(&steps, 0, rounding, guard)?;
        self.formula(Operation::Mul, &[Term::Node(count), step], guard)
    }

    /// Ends a formula with no watch, on the kernel of one operator if that is all that is left.
    pub(super) fn round_into(
        &mut self,
        term: &Term,
        target: Target,
        guard: Guard,
    ) -> Result<NodeId> {
        let Target { dtype, rounding, on_overflow, .. } = target;
        if on_overflow == OnFailure::Null {
            return self.end(term, Ending::Round(target), guard);
        }
        if let Term::Open(open) = term
            && let (Shape::Apply(operation), [a, b]) = (&open.shape, &open.operands[..])
            && let Some(op @ (NumericOp::Mul | NumericOp::Div)) = operation.as_numeric()
            && a.is_stepwise()
            && b.is_stepwise()
            && !(term.is_stepwise() && open.typing.size.is_exact_at(dtype.scale().into()))
        {
            let operands = [self.stepwise(a)?, self.stepwise(b)?];
            let (lhs, rhs) = (self.exact_type(operands[0])?, self.exact_type(operands[1])?);
            let options = NumericOptions::new().result_type(dtype).rounding(rounding);
            let plan = DecimalPlan::try_new(op, lhs, rhs, options)?;
            return self.at(&open.place, |binder| binder.planned(plan, operands, guard));
        }
        if !term.is_stepwise() {
            return self.end(term, Ending::Round(target), guard);
        }
        let id = self.stepwise(term)?;
        let plan = RescalePlan::new(self.exact_type(id)?, dtype, rounding);
        let id = self.adapt(id, &decimal(dtype))?;
        Ok(match self.dtype(id).as_decimal() == Some(dtype) {
            true => id,
            false => self.push(Op::Rescale(plan), [id], guard, decimal(dtype)),
        })
    }

    pub(super) fn cast_term(
        &mut self,
        term: &Term,
        to: &DType,
        on_failure: OnFailure,
        guard: Guard,
    ) -> Result<NodeId> {
        let target =
            |dtype| Target { on_overflow: on_failure, ..Target::new(dtype, Rounding::HalfUp) };
        let id = match (term, to.as_decimal(), to.storage_ptype()) {
            (&Term::Unsigned(id), ..) => id,
            (Term::Open(_), Some(dtype), _) => self.round_into(term, target(dtype), guard)?,
            _ if term.is_stepwise() => self.stepwise(term)?,
            (.., Some(ptype)) if to.is_float() => {
                self.end(term, Ending::Float(ptype, on_failure), guard)?
            }
            _ if to.is_exact_number() => {
                self.round_into(term, target(DecimalDType::try_new(MAX_PRECISION, 0)?), guard)?
            }
            _ => self.close(term)?,
        };
        self.cast_or(id, to, on_failure, guard)
    }

    pub(super) fn compare_terms(
        &mut self,
        op: CompareOp,
        [a, b]: [&Term; 2],
        guard: Guard,
    ) -> Result<NodeId> {
        if let Some(test) = self.compare_unsigned(op, [a, b], guard)? {
            return Ok(test);
        }
        let terms = [a.clone(), b.clone()];
        let operands = if let Some(nodes) = self.unless_exact(&terms)? {
            [nodes[0], nodes[1]]
        } else if a.is_stepwise() && b.is_stepwise() {
            [self.stepwise(a)?, self.stepwise(b)?]
        } else {
            let difference = self.formula(Operation::Sub, &terms, guard)?;
            [
                self.end(&difference, Ending::Sign, guard)?,
                self.literal(DecimalScalar::from(0).into()),
            ]
        };
        self.compare(op, operands, guard)
    }

    /// A node that is null where the term is.
    pub(super) fn with_same_nulls(&mut self, term: &Term, guard: Guard) -> Result<NodeId> {
        match term {
            Term::Open(_) if !term.is_stepwise() => self.end(term, Ending::Sign, guard),
            _ => self.stepwise(term),
        }
    }

    /// Makes a node of the exact value of a term, and an ending.
    pub(super) fn end(&mut self, term: &Term, ending: Ending, guard: Guard) -> Result<NodeId> {
        let size = self.typing(term)?.size;
        let (dtype, places) = match ending {
            Ending::Round(Target { dtype, .. }) => (decimal(dtype), dtype.scale().into()),
            Ending::Sign => (decimal(DecimalDType::try_new(1, 0)?), size.finest()),
            Ending::Float(ptype, _) => (
                DType::Primitive(ptype, Nullability::NonNullable),
                size.finest().max(0) + FLOAT_DIGITS,
            ),
            Ending::Parts { scale, .. } => (decimal(part_type()), scale),
        };
        let mut inputs = Vec::new();
        let tree = self.tree(term, places, &mut inputs)?;
        Ok(self.push(Op::Exact(Arc::new(Exact::new(tree, ending))), inputs, guard, dtype))
    }

    /// The result needs the term to so many `places`, which only a sum of quotients heeds.
    fn tree(&mut self, term: &Term, places: i32, inputs: &mut Vec<NodeId>) -> Result<Tree> {
        let open = match term {
            Term::Open(open) if !term.is_stepwise() && open.constant.is_none() => open,
            _ => return self.leaf(term, inputs),
        };
        let kind = match &open.shape {
            Shape::Sum(rows) => {
                return self.at(&open.place, |binder| binder.sum_tree(rows, places, inputs));
            }
            Shape::Mean(rows) => {
                return self.at(&open.place, |binder| binder.mean_tree(rows, places, inputs));
            }
            Shape::SumOfParts(parts) => return self.tree_of_parts(*parts, open, inputs),
            Shape::Apply(operation) => Kind::Apply(*operation),
            Shape::Choice(guards) => {
                Kind::Choice(guards.iter().map(|&guard| position_in(inputs, guard)).collect())
            }
        };
        let mut operands = Vec::new();
        for (index, operand) in open.operands.iter().enumerate() {
            let places = self.places_of_operand(open, index, places)?;
            operands.push(self.tree(operand, places, inputs)?);
        }
        Ok(Tree { kind, operands, place: open.place.clone() })
    }

    pub(super) fn leaf(&mut self, term: &Term, inputs: &mut Vec<NodeId>) -> Result<Tree> {
        let kind = match (self.constant(term), term) {
            (Some(constant), _) => Kind::Constant(constant),
            (None, &Term::Unsigned(id)) => Kind::Unsigned(position_in(inputs, id)),
            (None, _) => {
                let id = self.stepwise(term)?;
                let dtype = self.exact_type(id)?;
                let position = position_in(inputs, self.adapt(id, &decimal(dtype))?);
                Kind::Input { position, scale: dtype.scale() }
            }
        };
        Ok(Tree { kind, operands: Vec::new(), place: self.place.clone() })
    }
}
