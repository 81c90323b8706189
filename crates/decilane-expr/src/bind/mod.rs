//! Giving an [`Expr`] types, and turning it into nodes of a [`Program`].
//!
//! Arithmetic on exact numbers stays a [`Term`] until something [ends](endings) it, so that it can be
//! rounded once.

mod branches;
mod dates;
mod endings;
mod lists;
mod terms;
mod totals;
mod types;
mod typing;
mod unsigned;

use std::collections::HashMap;
use std::sync::Arc;

use decilane_array::internal::compared_as;
use decilane_array::{Aggregate, Schema};
use decilane_dtype::internal::{OnFailure, RescalePlan};
use decilane_dtype::{
    CompareOp, DType, DecimalPlan, DecimalScalar, Nullability, NumericOp, NumericOptions, Result,
    Rounding, Scalar, error,
};
use decilane_lanes::internal::{Formula, Interval};

use self::endings::Extent;
use self::terms::Term;
pub(crate) use self::totals::CutSum;
use self::types::decimal;
use crate::ast::{Expr, Form};
use crate::exact::{Ending, Operation, Target, Watch};
use crate::execute::fold_constants;
use crate::functions::suggest_scale;
use crate::place::Place;
use crate::program::{Node, NodeId, Op, Program, Test};
use crate::signed::Signed;
use crate::twins::original_of;

type Guard = Option<NodeId>;

const BOOL: DType = DType::Bool(Nullability::NonNullable);

/// What the leaves of an expression refer to.
pub(crate) enum Scope<'a> {
    /// The rows of a table.
    Rows(&'a Schema),
    /// The groups of the rows that pass a filter. The columns are the keys, which are given by their
    /// positions in the table, and then the aggregates.
    Totals {
        rows: Box<Binder<'a>>,
        filter: Guard,
        keys: Vec<usize>,
        aggregates: Vec<BoundAggregate>,
    },
}

impl<'a> Scope<'a> {
    fn table(&self) -> &'a Schema {
        match self {
            Self::Rows(schema) => schema,
            Self::Totals { rows, .. } => rows.scope.table(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct BoundAggregate {
    pub(crate) aggregate: Aggregate,
    pub(crate) input: NodeId,
    pub(crate) column: Arc<str>,
}

/// An output column.
pub(crate) struct Output {
    pub(crate) name: String,
    pub(crate) expr: Expr,
    /// The text of the expression.
    pub(crate) formula: String,
    /// If the expression is a bare column, its position in the input.
    pub(crate) column: Option<usize>,
    /// Its position among the outputs that were written, by which a [`Form::Alias`] knows it.
    pub(crate) position: Option<usize>,
}

pub(crate) struct Binder<'a> {
    pub(crate) scope: Scope<'a>,
    pub(crate) program: Program,
    quotient_scale: Option<i8>,
    aliases: HashMap<usize, NodeId>,
    watches: Vec<Arc<Watch>>,
    pub(crate) cut_sums: Vec<CutSum>,
    /// The output column being bound, the text of its expression, and the part of that.
    column: Option<Arc<str>>,
    formula: Arc<str>,
    place: Place,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(scope: Scope<'a>, quotient_scale: Option<i8>) -> Self {
        let (program, aliases, watches, cut_sums, column, formula, place) = Default::default();
        Self { scope, program, quotient_scale, aliases, watches, cut_sums, column, formula, place }
    }

    /// Binds the expression of an output column. It runs only in the rows of `guard`.
    pub(crate) fn bind_output(&mut self, output: &Output, guard: Guard) -> Result<NodeId> {
        self.column = Some(output.name[..].into());
        self.formula = output.formula[..].into();
        let bound =
            self.term(&output.expr, guard).and_then(|term| self.close_as(&term, Extent::Whole));
        let id = bound.map_err(|error| error.in_column(&output.name))?;
        self.aliases.extend(output.position.map(|position| (position, id)));
        Ok(id)
    }

    /// Binds a filter, and returns the guard of the rows that pass it.
    pub(crate) fn bind_filter(&mut self, expr: &Expr) -> Result<NodeId> {
        let condition = self.condition(expr, None)?;
        Ok(self.guard(Test::True, condition, None))
    }

    /// Those of the rows, and then those of the totals.
    pub(crate) fn watches(&self) -> Vec<Arc<Watch>> {
        match &self.scope {
            Scope::Rows(_) => self.watches.clone(),
            Scope::Totals { rows, .. } => [&rows.watches[..], &self.watches].concat(),
        }
    }

    /// Does some work whose nodes and errors belong to a place.
    fn at<T>(&mut self, place: &Place, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.place, place.clone());
        let outcome = work(self).map_err(|error| place.mark(error));
        self.place = outer;
        outcome
    }

    fn term(&mut self, expr: &Expr, guard: Guard) -> Result<Term> {
        match self.at(&expr.place, |binder| binder.bind_form(expr, guard)) {
            Ok(Term::Node(id)) => Ok(self.term_of(id)),
            other => other,
        }
    }

    fn bind_form(&mut self, expr: &Expr, guard: Guard) -> Result<Term> {
        let id = match &expr.form {
            Form::Column(name) => self.column(name),
            Form::Alias(position) => Ok(self.aliases[position]),
            Form::Literal(scalar) => Ok(self.literal(scalar.clone())),
            Form::And => {
                self.connective((Op::And, Test::NotFalse), Self::boolean, &expr.operands, guard)
            }
            Form::Or => {
                self.connective((Op::Or, Test::NotTrue), Self::boolean, &expr.operands, guard)
            }
            Form::In => self.in_list(&expr.operands[0], &expr.operands[1..], guard),
            Form::Aggregate(aggregate) => return self.aggregate(*aggregate, &expr.operands[0]),
            Form::Coalesce => return self.coalesce(&expr.operands, guard),
            Form::Case { has_subject } => return self.case(*has_subject, &expr.operands, guard),
            form => {
                let mut operands = Vec::new();
                for operand in &expr.operands {
                    operands.push(self.term(operand, guard)?);
                }
                return self.apply(form, &operands, guard);
            }
        };
        id.map(Term::Node)
    }

    /// Binds a form whose operands all run in the same rows.
    #[inline(never)]
    fn apply(&mut self, form: &Form, operands: &[Term], guard: Guard) -> Result<Term> {
        let first = &operands[0];
        let id = match *form {
            Form::Operator(op) => return self.arithmetic(op, operands, guard),
            Form::Power => return self.formula(Operation::Power, operands, guard),
            Form::Sqrt => return self.formula(Operation::Sqrt, operands, guard),
            Form::RoundTo(rounding) => {
                return self.round_to([first, &operands[1]], rounding, guard);
            }
            Form::Extreme(op) => return self.extreme(op, operands, guard),
            Form::NullIf => return self.null_if([first, &operands[1]], guard),
            Form::Plus if matches!(first, Term::Node(id) if self.dtype(*id).is_float()) => {
                return Ok(first.clone());
            }
            Form::Plus => return self.typing(first).map(|_| first.clone()),
            Form::Negate | Form::Abs => {
                let operation =
                    if matches!(form, Form::Abs) { Operation::Abs } else { Operation::Negate };
                match *first {
                    Term::Node(id) => self.change_sign(operation, id, guard),
                    _ => return self.formula(operation, operands, guard),
                }
            }
            Form::ToScale { op, scale, rounding } => {
                let operation = Operation::of(op).expect("it multiplies or divides");
                let formula = self.formula(operation, operands, guard)?;
                let typing = self.typing(first)?.apply(op, self.typing(&operands[1])?);
                self.round_into(&formula, Target::new(typing.chosen(op, scale)?, rounding), guard)
            }
            Form::Round(scale, rounding) => self.round(first, scale, rounding, guard),
            Form::Date(function) => {
                self.close(first).and_then(|id| self.date_function(function, id, guard))
            }
            Form::Signed { bits } => self.signed(first, bits, guard),
            Form::SumPart(parts, index) => self.parts_of(first, parts, guard).map(|all| all[index]),
            Form::SumOfParts(parts) => return self.sum_of_parts(parts, operands, guard),
            Form::Sign => self.end(first, Ending::Sign, guard),
            Form::Cast(ref dtype, on_failure) => self.cast_term(first, dtype, on_failure, guard),
            Form::Compare(op) => self.compare_terms(op, [first, &operands[1]], guard),
            Form::Between => {
                let above = self.compare_terms(CompareOp::Gte, [first, &operands[1]], guard)?;
                let below = self.compare_terms(CompareOp::Lte, [first, &operands[2]], guard)?;
                Ok(self.join(Op::And, vec![above, below]))
            }
            Form::Not => {
                let first = self.close(first).and_then(|id| self.as_bool(id))?;
                Ok(self.push(Op::Not, [first], guard, BOOL))
            }
            _ => self.is_null(first, guard),
        };
        id.map(Term::Node)
    }

    fn arithmetic(&mut self, op: NumericOp, operands: &[Term], guard: Guard) -> Result<Term> {
        let nodes = match (self.unless_exact(operands)?, Operation::of(op)) {
            (None, Some(operation)) => return self.formula(operation, operands, guard),
            (None, None) if operands.iter().any(|term| matches!(term, Term::Unsigned(_))) => {
                return self.formula(Operation::Remainder, operands, guard);
            }
            (None, None) => [self.close(&operands[0])?, self.close(&operands[1])?],
            (Some(nodes), _) => [nodes[0], nodes[1]],
        };
        self.operator(op, nodes, guard).map(Term::Node)
    }

    fn signed(&mut self, word: &Term, bits: u32, guard: Guard) -> Result<NodeId> {
        let (word, signed) = (self.close(word)?, Signed::try_new(bits)?);
        Ok(self.push(Op::Signed(signed), [word], guard, decimal(signed.dtype)))
    }

    fn is_null(&mut self, term: &Term, guard: Guard) -> Result<NodeId> {
        let id = self.with_same_nulls(term, guard)?;
        Ok(self.push(Op::IsNull, [id], None, BOOL))
    }

    fn column(&mut self, name: &str) -> Result<NodeId> {
        let schema = self.scope.table();
        let mut index = schema.index_of(name)?;
        let field = &schema.fields()[index];
        if let (Scope::Totals { keys, .. }, Some(text)) = (&self.scope, original_of(name))
            && !keys.contains(&index)
        {
            // The text must be a key, so its twin has one value in each group.
            self.column(text)?;
            let twin =
                self.aggregate(Aggregate::Min, &Expr::new(Form::Column(name.to_owned()), []))?;
            return self.close(&twin);
        }
        if let Scope::Totals { keys, .. } = &self.scope {
            index = keys.iter().position(|&key| key == index).ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "`{name}` has a value in every row, but an aggregate gives one value for many rows; put it inside an aggregate, or group by it"
                )
            })?;
        }
        if *field.dtype() == DType::Null {
            return Ok(self.literal(Scalar::null(&DType::Null)));
        }
        let id = self.push(Op::Column(index), [], None, field.dtype().clone());
        self.program[id].column = Some(original_of(name).unwrap_or(field.name()).into());
        Ok(id)
    }

    fn literal(&mut self, scalar: Scalar) -> NodeId {
        let dtype = scalar.dtype().clone();
        self.push(Op::Literal(scalar), [], None, dtype)
    }

    fn operator(&mut self, op: NumericOp, [a, b]: [NodeId; 2], guard: Guard) -> Result<NodeId> {
        if self.dtype(a).is_float() || self.dtype(b).is_float() {
            let operands = self.of_one_type([a, b], guard)?;
            return Ok(self.push(Op::Float(op), operands, guard, self.dtype(operands[0]).clone()));
        }
        if op == NumericOp::Sub && (self.dtype(a).is_temporal() || self.dtype(b).is_temporal()) {
            return self.days_between([a, b], guard);
        }
        let (lhs, rhs) = (self.exact_type(a)?, self.exact_type(b)?);
        let plan = DecimalPlan::try_new(op, lhs, rhs, NumericOptions::new().mixed_types())
            .map_err(|error| suggest_scale(error, op))?;
        self.planned(plan, [a, b], guard)
    }

    fn planned(&mut self, plan: DecimalPlan, [a, b]: [NodeId; 2], guard: Guard) -> Result<NodeId> {
        let (lhs, rhs) = (self.exact_type(a)?, self.exact_type(b)?);
        let operands = [self.adapt(a, &decimal(lhs))?, self.adapt(b, &decimal(rhs))?];
        let formula = Formula::Apply(plan, Box::new([0, 1].map(Formula::Input)));
        Ok(self.push(Op::Decimal(formula), operands, guard, decimal(plan.result())))
    }

    fn compare(&mut self, op: CompareOp, [a, b]: [NodeId; 2], guard: Guard) -> Result<NodeId> {
        let are_exact = [a, b].iter().all(|&id| self.dtype(id).as_exact_number().is_some());
        let operands = match self.as_timestamps([a, b], guard)? {
            Some(timestamps) => timestamps,
            None if are_exact => [a, b],
            None => self.of_one_type([a, b], guard)?,
        };
        for ([value, other], op) in [(operands, op), ([operands[1], operands[0]], op.swapped())] {
            if let Op::Literal(constant) = &self.program[other].op
                && let Some(interval) = match compared_as(self.dtype(value)) {
                    Some(dtype) => (constant.as_integer().zip(compared_as(constant.dtype())))
                        .and_then(|(unscaled, own)| DecimalScalar::try_new(unscaled, own).ok())
                        .and_then(|constant| Interval::of_decimals(dtype, op, &constant)),
                    None => constant.as_integer().map(|constant| Interval::new(op, constant)),
                }
            {
                return Ok(self.push(Op::Within(interval), [value], guard, BOOL));
            }
        }
        Ok(self.push(Op::Compare(op), operands, guard, BOOL))
    }

    fn cast(&mut self, id: NodeId, dtype: &DType, guard: Guard) -> Result<NodeId> {
        self.cast_or(id, dtype, OnFailure::Error, guard)
    }

    fn cast_or(
        &mut self,
        id: NodeId,
        dtype: &DType,
        on_failure: OnFailure,
        guard: Guard,
    ) -> Result<NodeId> {
        let from = self.dtype(id).clone();
        if from.eq_ignore_nullability(dtype) {
            return Ok(id);
        }
        let dtype = dtype.with_nullability(from.nullability());
        let op = match (from.as_exact_number(), dtype.as_decimal()) {
            (Some(from), Some(to)) if on_failure == OnFailure::Error => {
                Op::Rescale(RescalePlan::new(from, to, Rounding::HalfUp))
            }
            _ => {
                // A cast of no rows fails only for its types.
                decilane_array::cast(
                    &decilane_array::ArrayRef::from_scalars(&from, &[])?,
                    &dtype,
                    Default::default(),
                )?;
                Op::Cast(dtype.clone(), on_failure)
            }
        };
        let cast = self.push(op, [id], guard, dtype);
        if matches!((&self.scope, &self.program[id].op), (Scope::Rows(_), Op::Column(_))) {
            self.program[cast].column = self.program[id].column.clone();
        }
        Ok(cast)
    }

    /// Adds a node, unless it is a constant or one with the same value in these rows is there.
    /// Its type is `dtype`, nullable if an input is or it adds nulls.
    fn push(
        &mut self,
        op: Op,
        inputs: impl Into<Vec<NodeId>>,
        guard: Guard,
        mut dtype: DType,
    ) -> NodeId {
        let (inputs, guard) = (inputs.into(), guard.filter(|_| op.needs_guard()));
        if op.adds_nulls() {
            dtype = dtype.as_nullable();
        } else if !inputs.is_empty() && !matches!(op, Op::Lookup(_)) {
            let is_never_null = matches!(op, Op::IsNull | Op::Guard(_));
            dtype = dtype.with_nullability(
                (!is_never_null && inputs.iter().any(|&id| self.dtype(id).is_nullable())).into(),
            );
        }
        let node = Node {
            op,
            inputs,
            guard,
            dtype,
            column: self.column.clone(),
            place: self.place.clone(),
        };
        // A constant that fails is left to fail in the first row that needs it.
        if let Some(Ok(scalar)) = fold_constants(&node, &self.program) {
            return self.literal(scalar);
        }
        let mut wider_guards = Vec::from_iter(std::iter::successors(Some(guard), |guard| {
            guard.map(|id| self.program[id].guard)
        }));
        if matches!(node.op, Op::Guard(_)) {
            wider_guards.truncate(1);
        }
        let is_same = |known: &Node| {
            known.inputs == node.inputs
                && known.op.is_same(&node.op)
                && wider_guards.contains(&known.guard)
        };
        self.program.iter().position(is_same).unwrap_or_else(|| {
            self.program.push(node);
            self.program.len() - 1
        })
    }

    fn dtype(&self, id: NodeId) -> &DType {
        &self.program[id].dtype
    }
}
