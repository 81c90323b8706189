//! Forms that choose among their operands, which may then run in only some of the rows.

use decilane_dtype::{CompareOp, DType, Result, Scalar};

use super::lists::check_operand_count;
use super::terms::{Shape, Term};
use super::typing::Typing;
use super::{BOOL, Binder, Guard};
use crate::ast::{Expr, Form};
use crate::program::{NodeId, Op, Test};

impl Binder<'_> {
    /// Binds a bool of which only the true rows matter, so that a null settles an `and` too.
    pub(super) fn condition(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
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

    pub(super) fn boolean(&mut self, expr: &Expr, guard: Guard) -> Result<NodeId> {
        let term = self.term(expr, guard)?;
        let id = self.close(&term)?;
        self.as_bool(id).map_err(|error| expr.place.mark(error))
    }

    /// Makes an `and` or an `or`. In an `and`, the ranges of one value become one.
    pub(super) fn join(&mut self, op: Op, operands: Vec<NodeId>) -> NodeId {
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

    /// Binds `and` or `or`. An operand runs only in the rows that are still `undecided`, and those
    /// that cannot fail go first, so `a / b > 1 and b != 0` is safe in either order.
    pub(super) fn connective(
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

    pub(super) fn coalesce(&mut self, operands: &[Expr], mut remaining: Guard) -> Result<Term> {
        check_operand_count(operands.len())?;
        let (outer, mut guards, mut values) = (remaining, Vec::new(), Vec::new());
        for operand in operands {
            let value = self.term(operand, remaining)?;
            let is_null = self.is_null(&value, remaining)?;
            guards.push(self.guard(Test::NotTrue, is_null, remaining));
            values.push(value);
            remaining = Some(self.guard(Test::True, is_null, remaining));
        }
        self.choose(guards, values, outer)
    }

    pub(super) fn case(
        &mut self,
        has_subject: bool,
        operands: &[Expr],
        outer: Guard,
    ) -> Result<Term> {
        let (subject, operands) = operands.split_at(has_subject.into());
        let subject = subject.first().map(|subject| self.subject(subject, outer)).transpose()?;
        let (pairs, otherwise) = operands.as_chunks();
        if let Some(table) = self.case_as_table(subject.as_ref(), pairs, &otherwise[0]) {
            return Ok(Term::Node(table));
        }
        check_operand_count(operands.len())?;
        let (mut remaining, mut guards, mut values) = (outer, Vec::new(), Vec::new());
        for [test, result] in pairs {
            let test = match &subject {
                Some(subject) => {
                    let value = self.term(test, remaining)?;
                    self.compare_terms(CompareOp::Eq, [subject, &value], remaining)?
                }
                None => self.condition(test, remaining)?,
            };
            let rows = self.guard(Test::True, test, remaining);
            guards.push(rows);
            values.push(self.term(result, Some(rows))?);
            remaining = Some(self.guard(Test::NotTrue, test, remaining));
        }
        guards.extend(remaining);
        values.push(self.term(&otherwise[0], remaining)?);
        self.choose(guards, values, outer)
    }

    pub(super) fn null_if(&mut self, [value, other]: [&Term; 2], guard: Guard) -> Result<Term> {
        let are_equal = self.compare_terms(CompareOp::Eq, [value, other], guard)?;
        let null = Term::Node(self.literal(Scalar::null(&DType::Null)));
        self.either(are_equal, [null, value.clone()], guard)
    }

    /// `least` or `greatest`, which skip nulls.
    pub(super) fn extreme(
        &mut self,
        op: CompareOp,
        operands: &[Term],
        guard: Guard,
    ) -> Result<Term> {
        check_operand_count(operands.len())?;
        let Some(nodes) = self.unless_exact(operands)? else {
            return self.winner(op, operands, guard);
        };
        // Two literals that met first would no longer take the type of the others.
        let dtype = self.common_type(&nodes)?;
        let adapted = nodes.into_iter().map(|id| self.adapt(id, &dtype).map(|id| self.term_of(id)));
        let adapted = adapted.collect::<Result<Vec<_>>>()?;
        self.winner(op, &adapted, guard)
    }

    /// Takes the operands in halves, which keeps a long list shallow.
    fn winner(&mut self, op: CompareOp, operands: &[Term], guard: Guard) -> Result<Term> {
        if let [only] = operands {
            return Ok(only.clone());
        }
        let (front, back) = operands.split_at(operands.len() / 2);
        let (first, second) = (self.winner(op, front, guard)?, self.winner(op, back, guard)?);
        let wins = self.compare_terms(op, [&first, &second], guard)?;
        let is_unopposed = self.is_null(&second, guard)?;
        let test = self.join(Op::Or, vec![wins, is_unopposed]);
        self.either(test, [first, second], guard)
    }

    /// The first value where the test is true, and the second elsewhere.
    fn either(&mut self, test: NodeId, values: [Term; 2], guard: Guard) -> Result<Term> {
        let guards = [Test::True, Test::NotTrue].map(|outcome| self.guard(outcome, test, guard));
        self.choose(guards.into(), values.into(), guard)
    }

    /// Joins values that each stand for the rows of a guard. The last stands for all that remain.
    #[inline(never)]
    fn choose(&mut self, guards: Vec<NodeId>, values: Vec<Term>, guard: Guard) -> Result<Term> {
        let unsigned = self.all_as_unsigned(&values);
        if let Some(nodes) =
            unsigned.map_or_else(|| self.unless_exact(&values), |nodes| Ok(Some(nodes)))?
        {
            return self.select(&guards, nodes).map(|id| self.term_of(id));
        }
        let is_typed =
            |value: &&Term| !matches!(value, Term::Node(id) if *self.dtype(*id) == DType::Null);
        let typings = values.iter().filter(is_typed).map(|value| self.typing(value));
        let typing = typings.collect::<Result<Vec<_>>>()?.into_iter().reduce(Typing::or);
        let has_formula = values.iter().any(|value| matches!(value, Term::Open(_)));
        if let Some(typing) = typing.filter(|typing| has_formula || !typing.is_stepwise) {
            return self.open(Shape::Choice(guards), values, typing, guard);
        }
        let nodes = values.iter().map(|value| self.stepwise(value)).collect::<Result<_>>()?;
        self.select(&guards, nodes).map(Term::Node)
    }

    /// As [`choose`](Self::choose), on nodes, which are cast to their common type.
    pub(super) fn select(&mut self, guards: &[NodeId], mut values: Vec<NodeId>) -> Result<NodeId> {
        let dtype = self.common_type(&values)?;
        if dtype == DType::Null {
            return Ok(self.literal(Scalar::null(&dtype)));
        }
        for (&rows, value) in guards.iter().zip(&mut values) {
            let adapted = self.adapt(*value, &dtype)?;
            *value = self.cast(adapted, &dtype, Some(rows))?;
        }
        let mut chosen = values.pop().expect("there is always a last branch");
        for (&rows, value) in guards.iter().zip(values).rev() {
            chosen = self.push(Op::Select, [rows, value, chosen], None, dtype.clone());
        }
        Ok(chosen)
    }

    pub(super) fn guard(&mut self, test: Test, condition: NodeId, within: Guard) -> NodeId {
        self.push(Op::Guard(test), [condition], within, BOOL)
    }
}
