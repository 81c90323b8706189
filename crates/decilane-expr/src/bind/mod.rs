//! Giving an [`Expr`] types, and turning it into nodes of a [`Program`].

use std::sync::Arc;

use decilane_array::{Aggregate, Schema};
use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalPlan, Error, MAX_PRECISION, Nullability, NumericOp,
    NumericOptions, RescalePlan, Result, Rounding, Scalar, TimeUnit, bail, error, least_supertype,
};

use decilane_lanes::{Formula, Interval};

use crate::ast::{Expr, Form};
use crate::execute::fold_constants;
use crate::program::{Node, NodeId, Op, Program, Test};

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
    /// The output column being bound.
    column: Arc<str>,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(scope: Scope<'a>) -> Self {
        Self { scope, program: Program::new(), column: "".into() }
    }

    /// Binds the expression of an output column. It runs only in the rows of `guard`.
    pub(crate) fn bind_output(
        &mut self,
        expr: &Expr,
        column: &str,
        guard: Guard,
    ) -> Result<NodeId> {
        self.column = column.into();
        self.bind(expr, guard).map_err(|error| error.in_column(column))
    }

    /// Binds a filter, and returns the guard of the rows that pass it.
    pub(crate) fn bind_filter(&mut self, expr: &Expr, text: &str) -> Result<NodeId> {
        self.column = text.into();
        let condition = self.condition(expr, None).map_err(|error| error.in_column(text))?;
        Ok(self.guard(Test::True, condition, None))
    }

    /// Binds a bool of which only the true rows matter, so that a null settles an `and` too.
    fn condition(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
        match expr.form {
            Form::And => {
                self.connective((Op::And, Test::True), Self::condition, &expr.operands, guard)
            }
            Form::Or => {
                self.connective((Op::Or, Test::NotTrue), Self::condition, &expr.operands, guard)
            }
            _ => self.boolean(expr, guard),
        }
    }

    fn boolean(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
        let id = self.bind(expr, guard)?;
        self.as_bool(id)
    }

    fn bind(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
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
            Form::Arithmetic(op, options) => {
                self.arithmetic(*op, *options, [first, operands[1]], guard)
            }
            Form::Compare(op) => self.compare(*op, [first, operands[1]], guard),
            Form::Cast(dtype) => self.cast(first, dtype, guard),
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
            Form::In => {
                let matches = operands[1..]
                    .iter()
                    .map(|&item| self.compare(CompareOp::Eq, [first, item], guard));
                let matches = matches.collect::<Result<Vec<_>>>()?;
                Ok(self.push(Op::Or, matches, guard, BOOL))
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
        self.program[id].column = field.name().into();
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
        let mut input = rows.bind_output(operand, &self.column, *filter)?;
        if matches!(aggregate, Aggregate::Sum | Aggregate::Avg) {
            input = rows.adapt(input, &decimal(rows.exact_type(input)?))?;
        }
        let dtype = aggregate.result_type(rows.dtype(input))?;
        let known = aggregates
            .iter()
            .position(|known| (known.aggregate, known.input) == (aggregate, input));
        let index = keys.len()
            + known.unwrap_or_else(|| {
                aggregates.push(BoundAggregate { aggregate, input, column: self.column.clone() });
                aggregates.len() - 1
            });
        Ok(if dtype == DType::Null {
            self.literal(Scalar::null(&dtype))
        } else {
            self.push(Op::Column(index), [], None, dtype)
        })
    }

    fn arithmetic(
        &mut self,
        op: NumericOp,
        options: NumericOptions,
        [a, b]: [NodeId; 2],
        guard: Guard,
    ) -> Result<NodeId> {
        let is_operator = options == NumericOptions::new().mixed_types();
        if is_operator && (self.dtype(a).is_float() || self.dtype(b).is_float()) {
            let operands = self.of_one_type([a, b], guard)?;
            return Ok(self.push(Op::Float(op), operands, guard, self.dtype(operands[0]).clone()));
        }
        let (lhs, rhs) = (self.exact_type(a)?, self.exact_type(b)?);
        let plan = DecimalPlan::try_new(op, lhs, rhs, options)
            .map_err(|error| if is_operator { suggest_scale(error, op) } else { error })?;
        let operands = [self.adapt(a, &decimal(lhs))?, self.adapt(b, &decimal(rhs))?];
        let formula = Formula::Apply(plan, Box::new([0, 1].map(Formula::Input)));
        Ok(self.push(Op::Decimal(formula), operands, guard, decimal(plan.result())))
    }

    fn compare(&mut self, op: CompareOp, [a, b]: [NodeId; 2], guard: Guard) -> Result<NodeId> {
        let are_exact = [a, b].iter().all(|&id| self.dtype(id).as_exact_number().is_some());
        let operands = if are_exact { [a, b] } else { self.of_one_type([a, b], guard)? };
        for ([value, other], op) in [(operands, op), ([operands[1], operands[0]], op.swapped())] {
            if let Op::Literal(constant) = &self.program[other].op
                && let Some(interval) = match self.dtype(value).as_exact_number() {
                    Some(dtype) => constant
                        .as_decimal()
                        .and_then(|constant| Interval::of_decimals(dtype, op, &constant)),
                    None => constant.as_integer().map(|constant| Interval::new(op, constant)),
                }
            {
                return Ok(self.push(Op::Within(interval), [value], guard, BOOL));
            }
        }
        Ok(self.push(Op::Compare(op), operands, guard, BOOL))
    }

    /// Makes an `and` or an `or`. In an `and`, the ranges of one value become one.
    fn join(&mut self, op: Op, operands: Vec<NodeId>) -> NodeId {
        let mut joined: Vec<NodeId> = Vec::new();
        for operand in operands {
            let node = &self.program[operand];
            let narrowed = joined.iter().enumerate().find_map(|(at, &earlier)| {
                match (&op, &self.program[earlier].op, &node.op) {
                    (Op::And, Op::Within(a), Op::Within(b))
                        if self.program[earlier].inputs == node.inputs =>
                    {
                        Some((at, a.and(*b)?))
                    }
                    _ => None,
                }
            });
            match narrowed {
                Some((at, both)) => {
                    joined[at] = self.push(Op::Within(both), node.inputs.clone(), None, BOOL)
                }
                None => joined.push(operand),
            }
        }
        if let [only] = joined[..] { only } else { self.push(op, joined, None, BOOL) }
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

    /// Binds `and` or `or`. An operand runs only in the rows that are still `undecided`, and those
    /// that cannot fail go first, so `a / b > 1 and b != 0` is safe in either order.
    fn connective(
        &mut self,
        (op, undecided): (Op, Test),
        bind: fn(&mut Self, &Expr, Guard) -> Result<NodeId>,
        operands: &[Expr],
        mut guard: Guard,
    ) -> Result<NodeId> {
        let (risky, safe): (Vec<_>, Vec<_>) =
            operands.iter().partition(|operand| operand.can_fail());
        let mut bound = Vec::new();
        for operand in safe {
            bound.push(bind(self, operand, guard)?);
        }
        for operand in risky {
            if !bound.is_empty() {
                bound = vec![self.join(op.clone(), bound)];
                guard = Some(self.guard(undecided, bound[0], guard));
            }
            bound.push(bind(self, operand, guard)?);
        }
        Ok(self.join(op, bound))
    }

    fn coalesce(&mut self, operands: &[Expr], mut remaining: Guard) -> Result<NodeId> {
        let mut branches = Vec::new();
        for operand in operands {
            let value = self.bind(operand, remaining)?;
            let is_null = self.push(Op::IsNull, [value], None, BOOL);
            branches.push((Some(self.guard(Test::NotTrue, is_null, remaining)), value));
            remaining = Some(self.guard(Test::True, is_null, remaining));
        }
        self.choose(branches)
    }

    fn case(
        &mut self,
        has_subject: bool,
        operands: &[Expr],
        mut remaining: Guard,
    ) -> Result<NodeId> {
        let (subject, operands) = operands.split_at(has_subject.into());
        let subject = subject.first().map(|subject| self.bind(subject, remaining)).transpose()?;
        let (pairs, otherwise) = operands.as_chunks();
        let mut branches = Vec::new();
        for [test, result] in pairs {
            let test = match subject {
                Some(subject) => {
                    let value = self.bind(test, remaining)?;
                    self.compare(CompareOp::Eq, [subject, value], remaining)?
                }
                None => self.condition(test, remaining)?,
            };
            let rows = Some(self.guard(Test::True, test, remaining));
            branches.push((rows, self.bind(result, rows)?));
            remaining = Some(self.guard(Test::NotTrue, test, remaining));
        }
        branches.push((remaining, self.bind(&otherwise[0], remaining)?));
        self.choose(branches)
    }

    /// Joins values that each stand for the rows of a guard. The last stands for all that remain.
    fn choose(&mut self, mut branches: Vec<(Guard, NodeId)>) -> Result<NodeId> {
        let dtype = self.common_type(&Vec::from_iter(branches.iter().map(|&(_, value)| value)))?;
        for (rows, value) in &mut branches {
            let adapted = self.adapt(*value, &dtype)?;
            *value = self.cast(adapted, &dtype, *rows)?;
        }
        let (_, mut chosen) = branches.pop().expect("there is always a last branch");
        for (rows, value) in branches.into_iter().rev() {
            chosen = self.push(
                Op::Select,
                [rows.expect("each branch has a test"), value, chosen],
                None,
                dtype.clone(),
            );
        }
        Ok(chosen)
    }

    fn guard(&mut self, test: Test, condition: NodeId, within: Guard) -> NodeId {
        self.push(Op::Guard(test), [condition], within, BOOL)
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
        if !inputs.is_empty() {
            let is_never_null = matches!(op, Op::IsNull | Op::Guard(_));
            dtype = dtype.with_nullability(
                (!is_never_null && inputs.iter().any(|&id| self.dtype(id).is_nullable())).into(),
            );
        }
        let node = Node { op, inputs, guard, dtype, column: self.column.clone() };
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
                && known.op == node.op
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

    /// The decimal type in which a node takes part in exact arithmetic.
    fn exact_type(&self, id: NodeId) -> Result<DecimalDType> {
        match self.dtype(id) {
            DType::Null => DecimalDType::try_new(1, 0),
            dtype => dtype.as_exact_number().ok_or_else(|| {
                let mut error = error!(InvalidType, "{dtype} is not an exact number");
                if dtype.is_float() || matches!(dtype, DType::Utf8(_)) {
                    error = error.with_hint("use cast(... as decimal(p,s))");
                }
                self.blame(id, error)
            }),
        }
    }

    fn as_bool(&mut self, id: NodeId) -> Result<NodeId> {
        match self.dtype(id) {
            DType::Null | DType::Bool(_) => self.adapt(id, &BOOL),
            dtype => Err(self
                .blame(id, error!(InvalidType, "a condition must be true or false, not {dtype}"))),
        }
    }

    /// Names the input column, if the node is one.
    fn blame(&self, id: NodeId, error: Error) -> Error {
        if matches!(self.program[id].op, Op::Column(_)) {
            error.in_column(&self.program[id].column)
        } else {
            error
        }
    }

    /// Whether a node is a literal that is written the same in `dtype`: a null in any type, a
    /// number among floats, or a string among dates and timestamps.
    fn can_adapt(&self, id: NodeId, dtype: &DType) -> bool {
        let own = self.dtype(id);
        let fits = *own == DType::Null
            || (own.as_exact_number().is_some() && dtype.is_float())
            || (matches!(own, DType::Utf8(_)) && dtype.is_temporal());
        fits && matches!(self.program[id].op, Op::Literal(_))
    }

    /// Gives a literal the type of its surroundings, if it [can take it](Self::can_adapt).
    fn adapt(&mut self, id: NodeId, dtype: &DType) -> Result<NodeId> {
        let scalar = match &self.program[id].op {
            Op::Literal(scalar) if self.can_adapt(id, dtype) && scalar.is_null() => {
                Scalar::null(dtype)
            }
            Op::Literal(scalar) if self.can_adapt(id, dtype) => Scalar::parse(
                &scalar.to_string(),
                &dtype.with_nullability(Nullability::NonNullable),
            )?,
            _ => return Ok(id),
        };
        Ok(self.literal(scalar))
    }

    fn of_one_type(&mut self, operands: [NodeId; 2], guard: Guard) -> Result<[NodeId; 2]> {
        let dtype = self.common_type(&operands)?;
        let [a, b] = [self.adapt(operands[0], &dtype)?, self.adapt(operands[1], &dtype)?];
        Ok([self.cast(a, &dtype, guard)?, self.cast(b, &dtype, guard)?])
    }

    fn common_type(&self, nodes: &[NodeId]) -> Result<DType> {
        let leader = nodes
            .iter()
            .map(|&id| self.dtype(id))
            .find(|dtype| dtype.is_float() || dtype.is_temporal());
        let mut common = DType::Null;
        for &id in
            nodes.iter().filter(|&&id| !leader.is_some_and(|leader| self.can_adapt(id, leader)))
        {
            common = joint_type(&common, self.dtype(id)).ok_or_else(|| {
                let error = error!(
                    InvalidType,
                    "{common} and {} do not go together; cast one of them",
                    self.dtype(id)
                );
                // Text beside numbers is most often a column of numbers with one bad cell.
                let text = nodes.iter().find(|&&id| matches!(self.dtype(id), DType::Utf8(_)));
                self.blame(*text.unwrap_or(&id), error)
            })?;
        }
        Ok(nodes.iter().fold(common, |common, &id| self.fine_enough_for(id, common)))
    }

    /// A string among timestamps may have a finer fraction of a second than they do.
    fn fine_enough_for(&self, id: NodeId, dtype: DType) -> DType {
        let (Op::Literal(scalar), DType::Utf8(_), DType::Timestamp(own, zone, nullability)) =
            (&self.program[id].op, self.dtype(id), &dtype)
        else {
            return dtype;
        };
        [*own, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond]
            .into_iter()
            .filter(|unit| unit.per_second() >= own.per_second())
            .map(|unit| DType::Timestamp(unit, zone.clone(), *nullability))
            .find(|finer| Scalar::parse(&scalar.to_string(), finer).is_ok())
            .unwrap_or(dtype)
    }
}

fn decimal(decimal: DecimalDType) -> DType {
    DType::Decimal(decimal, Nullability::NonNullable)
}

/// The least supertype or, failing that, a type to which a cast is exact wherever it succeeds.
fn joint_type(a: &DType, b: &DType) -> Option<DType> {
    least_supertype(a, b).or_else(|| match (a, b) {
        (DType::Date(_), time @ DType::Timestamp(..))
        | (time @ DType::Timestamp(..), DType::Date(_)) => Some(time.clone()),
        (DType::Timestamp(a_unit, ..), DType::Timestamp(b_unit, ..)) => {
            Some(if a_unit.per_second() >= b_unit.per_second() { a } else { b }.clone())
        }
        _ => {
            let scale = a.as_exact_number()?.scale().max(b.as_exact_number()?.scale());
            DecimalDType::try_new(MAX_PRECISION, scale).ok().map(decimal)
        }
    })
}

/// Points from an operator whose result is too large to the function that takes a scale.
pub(crate) fn suggest_scale(error: Error, op: NumericOp) -> Error {
    match op {
        NumericOp::Mul => error.with_hint("`multiply(a, b, scale)` rounds the product to a scale"),
        NumericOp::Div => error.with_hint("`divide(a, b, scale)` rounds the quotient to a scale"),
        _ => error,
    }
}
