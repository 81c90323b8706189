//! Giving an [`Expr`] types, and turning it into nodes of a [`Program`].

mod branches;
mod lists;
mod types;

use std::sync::Arc;

use decilane_array::internal::compared_as;
use decilane_array::{Aggregate, Schema};
use decilane_dtype::internal::RescalePlan;
use decilane_dtype::{
    CompareOp, DType, DecimalPlan, DecimalScalar, Nullability, NumericOp, NumericOptions, Result,
    Rounding, Scalar, bail, error,
};
use decilane_lanes::internal::{Formula, Interval};

use self::types::decimal;
use crate::ast::{Expr, Form};
use crate::execute::fold_constants;
use crate::functions::suggest_scale;
use crate::place::Place;
use crate::program::{Node, NodeId, Op, Program, Test};
use crate::uses::original_of;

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

pub(crate) struct Binder<'a> {
    pub(crate) scope: Scope<'a>,
    pub(crate) program: Program,
    /// The output column being bound, and the part of its expression.
    column: Option<Arc<str>>,
    place: Place,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(scope: Scope<'a>) -> Self {
        Self { scope, program: Program::new(), column: None, place: Place::default() }
    }

    /// Binds the expression of an output column. It runs only in the rows of `guard`.
    pub(crate) fn bind_output(
        &mut self,
        expr: &Expr,
        column: &str,
        guard: Guard,
    ) -> Result<NodeId> {
        self.column = Some(column.into());
        self.bind(expr, guard).map_err(|error| error.in_column(column))
    }

    /// Binds a filter, and returns the guard of the rows that pass it.
    pub(crate) fn bind_filter(&mut self, expr: &Expr) -> Result<NodeId> {
        let condition = self.condition(expr, None)?;
        Ok(self.guard(Test::True, condition, None))
    }

    fn bind(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
        let outer = std::mem::replace(&mut self.place, expr.place.clone());
        let bound = self.bind_form(expr, guard).map_err(|error| expr.place.mark(error));
        self.place = outer;
        bound
    }

    fn bind_form(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
        match &expr.form {
            Form::Column(name) => self.column(name),
            Form::Literal(scalar) => Ok(self.literal(scalar.clone())),
            Form::Aggregate(aggregate) => self.aggregate(*aggregate, &expr.operands[0]),
            Form::And => {
                self.connective((Op::And, Test::NotFalse), Self::boolean, &expr.operands, guard)
            }
            Form::Or => {
                self.connective((Op::Or, Test::NotTrue), Self::boolean, &expr.operands, guard)
            }
            Form::In => self.in_list(&expr.operands[0], &expr.operands[1..], guard),
            Form::Coalesce => self.coalesce(&expr.operands, guard),
            Form::Case { has_subject } => self.case(*has_subject, &expr.operands, guard),
            form => {
                let operands = expr
                    .operands
                    .iter()
                    .map(|operand| self.bind(operand, guard))
                    .collect::<Result<Vec<_>>>()?;
                self.apply(form, &operands, guard)
            }
        }
    }

    /// Binds a form whose operands all run in the same rows.
    fn apply(&mut self, form: &Form, operands: &[NodeId], guard: Guard) -> Result<NodeId> {
        let first = operands[0];
        match form {
            Form::Operator(op) => self.operator(*op, [first, operands[1]], guard),
            Form::ToScale { op, scale, rounding } => {
                let options = NumericOptions::new().scale(*scale).rounding(*rounding);
                let [lhs, rhs] = [self.exact_type(first)?, self.exact_type(operands[1])?];
                self.planned(
                    DecimalPlan::try_new(*op, lhs, rhs, options)?,
                    [first, operands[1]],
                    guard,
                )
            }
            Form::Compare(op) => self.compare(*op, [first, operands[1]], guard),
            Form::Cast(dtype) => self.cast(first, dtype, guard),
            Form::Plus if self.dtype(first).is_float() => Ok(first),
            Form::Plus => self.exact_type(first).map(|_| first),
            Form::Negate | Form::Abs => {
                let op = if matches!(form, Form::Abs) { Op::Abs } else { Op::Negate };
                let dtype = if self.dtype(first).is_float() {
                    self.dtype(first).clone()
                } else {
                    decimal(self.exact_type(first)?)
                };
                let first = self.adapt(first, &dtype)?;
                Ok(self.push(op, [first], guard, dtype))
            }
            Form::Round(scale, rounding) => {
                let plan = RescalePlan::round(self.exact_type(first)?, *scale, *rounding);
                let first = self.adapt(first, &decimal(plan.result()))?;
                Ok(self.push(Op::Rescale(plan), [first], guard, decimal(plan.result())))
            }
            Form::Between => {
                let above = self.compare(CompareOp::Gte, [first, operands[1]], guard)?;
                let below = self.compare(CompareOp::Lte, [first, operands[2]], guard)?;
                Ok(self.join(Op::And, vec![above, below]))
            }
            Form::Not => {
                let first = self.as_bool(first)?;
                Ok(self.push(Op::Not, [first], guard, BOOL))
            }
            _ => Ok(self.push(Op::IsNull, [first], guard, BOOL)),
        }
    }

    fn column(&mut self, name: &str) -> Result<NodeId> {
        let schema = self.scope.table();
        let mut index = schema.index_of(name)?;
        let field = &schema.fields()[index];
        if let (Scope::Totals { .. }, Some(text)) = (&self.scope, original_of(name)) {
            // The text must be a key, so its twin has one value in each group.
            self.column(text)?;
            return self.aggregate(Aggregate::Min, &Expr::new(Form::Column(name.to_owned()), []));
        }
        if let Scope::Totals { keys, .. } = &self.scope {
            index = keys.iter().position(|&key| key == index).ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "`{name}` has a value in every row, but an aggregate has one in all; put it inside an aggregate, or group by it"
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

    fn aggregate(&mut self, aggregate: Aggregate, operand: &Expr) -> Result<NodeId> {
        let Scope::Totals { rows, filter, keys, aggregates } = &mut self.scope else {
            bail!(
                InvalidArgument,
                "`{aggregate}` cannot stand inside a filter or another aggregate"
            );
        };
        let column = self.column.clone().unwrap_or_default();
        let mut input = rows.bind_output(operand, &column, *filter)?;
        if matches!(aggregate, Aggregate::Sum | Aggregate::Avg) {
            input = rows.adapt(input, &decimal(rows.exact_type(input)?))?;
        }
        let dtype = aggregate.result_type(rows.dtype(input))?;
        let known = aggregates
            .iter()
            .position(|known| (known.aggregate, known.input) == (aggregate, input));
        let index = keys.len()
            + known.unwrap_or_else(|| {
                aggregates.push(BoundAggregate { aggregate, input, column });
                aggregates.len() - 1
            });
        Ok(if dtype == DType::Null {
            self.literal(Scalar::null(&dtype))
        } else {
            self.push(Op::Column(index), [], None, dtype)
        })
    }

    fn operator(&mut self, op: NumericOp, [a, b]: [NodeId; 2], guard: Guard) -> Result<NodeId> {
        if self.dtype(a).is_float() || self.dtype(b).is_float() {
            let operands = self.of_one_type([a, b], guard)?;
            return Ok(self.push(Op::Float(op), operands, guard, self.dtype(operands[0]).clone()));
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
        let from = self.dtype(id).clone();
        if from.eq_ignore_nullability(dtype) {
            return Ok(id);
        }
        let dtype = dtype.with_nullability(from.nullability());
        let op = match (from.as_exact_number(), dtype.as_decimal()) {
            (Some(from), Some(to)) => Op::Rescale(RescalePlan::new(from, to, Rounding::HalfUp)),
            _ => {
                // A cast of no rows fails only for its types.
                decilane_array::cast(
                    &decilane_array::ArrayRef::from_scalars(&from, &[])?,
                    &dtype,
                    Default::default(),
                )?;
                Op::Cast(dtype.clone())
            }
        };
        let cast = self.push(op, [id], guard, dtype);
        if matches!((&self.scope, &self.program[id].op), (Scope::Rows(_), Op::Column(_))) {
            self.program[cast].column = self.program[id].column.clone();
        }
        Ok(cast)
    }

    /// Adds a node, unless it is a constant or one with the same value in these rows is there.
    /// Its type is `dtype`, nullable if an input is.
    fn push(
        &mut self,
        op: Op,
        inputs: impl Into<Vec<NodeId>>,
        guard: Guard,
        mut dtype: DType,
    ) -> NodeId {
        let (inputs, guard) = (inputs.into(), guard.filter(|_| op.needs_guard()));
        if !inputs.is_empty() && !matches!(op, Op::Lookup(_)) {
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
