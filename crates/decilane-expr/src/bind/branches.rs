//! Forms whose operands run in only some of the rows: `and`, `or`, `case` and `coalesce`.

use decilane_dtype::{CompareOp, DType, Result, Scalar};

use super::lists::check_operand_count;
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
        let id = self.bind(expr, guard)?;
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

    pub(super) fn coalesce(&mut self, operands: &[Expr], mut remaining: Guard) -> Result<NodeId> {
        check_operand_count(operands.len())?;
        let mut branches = Vec::new();
        for operand in operands {
            let value = self.bind(operand, remaining)?;
            let is_null = self.push(Op::IsNull, [value], None, BOOL);
            branches.push((Some(self.guard(Test::NotTrue, is_null, remaining)), value));
            remaining = Some(self.guard(Test::True, is_null, remaining));
        }
        self.choose(branches)
    }

    pub(super) fn case(
        &mut self,
        has_subject: bool,
        operands: &[Expr],
        mut remaining: Guard,
    ) -> Result<NodeId> {
        let (subject, operands) = operands.split_at(has_subject.into());
        let subject = subject.first().map(|subject| self.bind(subject, remaining)).transpose()?;
        let (pairs, otherwise) = operands.as_chunks();
        if let Some(table) = self.case_as_table(subject, pairs, &otherwise[0]) {
            return Ok(table);
        }
        check_operand_count(operands.len())?;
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
        if dtype == DType::Null {
            return Ok(self.literal(Scalar::null(&dtype)));
        }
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

    pub(super) fn guard(&mut self, test: Test, condition: NodeId, within: Guard) -> NodeId {
        self.push(Op::Guard(test), [condition], within, BOOL)
    }
}
