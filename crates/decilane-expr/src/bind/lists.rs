//! `in`, and a `case` over constants, as lookups in a table.
//!
//! Each constant is bound and compared as it would be alone, which settles its type and its errors.
//! Its key is then read from the nodes, and they are dropped.

use std::collections::HashMap;
use std::sync::Arc;

use decilane_array::ArrayRef;
use decilane_dtype::{CompareOp, DType, Nullability, Result, Scalar, ScalarValue, bail};

use super::terms::Term;
use super::typing::Class;
use super::{BOOL, Binder, Guard};
use crate::ast::{Expr, Form};
use crate::lookup::{Key, Lookup};
use crate::program::{NodeId, Op};

/// Fewer comparisons of numbers are quicker than a lookup.
const LEAST_NUMBERS: usize = 16;
const LEAST_TEXTS: usize = 2;
const LEAST_BRANCHES: usize = 4;

/// The most operands of a list that are computed one by one.
const MAX_OPERANDS: usize = 2500;

pub(super) fn check_operand_count(count: usize) -> Result<()> {
    if count > MAX_OPERANDS {
        bail!(
            InvalidArgument,
            "a list may have at most {MAX_OPERANDS} items, unless it is an `in` or a `case` of constants that are no floats, and tests no unrounded quotient"
        );
    }
    Ok(())
}

/// What comes of testing a subject for equality with a constant.
enum Equality {
    When(Key),
    Never,
    Null,
}

impl Expr {
    fn is_constant(&self) -> bool {
        self.walk()
            .all(|expr| !matches!(expr.form, Form::Column(_) | Form::Alias(_) | Form::Aggregate(_)))
    }
}

impl Binder<'_> {
    /// Runs `work`, and drops the nodes that it has added.
    fn on_trial<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let len = self.program.len();
        let outcome = work(self);
        self.program.truncate(len);
        outcome
    }

    /// `None` if a table cannot stand for the comparison, or that is an error.
    fn equality(&mut self, subject: NodeId, item: &Expr) -> Option<Equality> {
        // A table holds neither, though a null would pass for a key of any type.
        if matches!(self.dtype(subject), DType::Bool(_)) || self.dtype(subject).is_float() {
            return None;
        }
        if let (DType::Utf8(_), Form::Literal(literal)) = (self.dtype(subject), &item.form)
            && let Some(ScalarValue::Utf8(text)) = literal.value()
        {
            return Some(Equality::When(Key::Text(text.clone().into())));
        }
        self.on_trial(|binder| {
            let constant = item.is_constant().then(|| binder.term(item, None))?.ok()?;
            let test = binder
                .compare_terms(CompareOp::Eq, [&binder.term_of(subject), &constant], None)
                .ok()?;
            let (test, literal) = (&binder.program[test], |id: NodeId| binder.as_literal(id));
            match (&test.op, &test.inputs[..]) {
                (Op::Literal(outcome), _) if outcome.is_null() => Some(Equality::Null),
                (Op::Literal(outcome), _) => {
                    (outcome.as_bool() == Some(false)).then_some(Equality::Never)
                }
                (_, [tested, ..]) if *tested != subject => None,
                (Op::Within(interval), _) => Some(match interval.comparisons()[..] {
                    [(CompareOp::Eq, only)] => Equality::When(Key::Integer(only)),
                    _ => Equality::Never,
                }),
                (Op::Compare(_), &[_, other]) if literal(other)?.is_null() => Some(Equality::Null),
                (Op::Compare(_), &[_, other]) => {
                    Some(Equality::When(Key::Text(literal(other)?.as_bytes()?.into())))
                }
                _ => None,
            }
        })
    }

    pub(super) fn as_literal(&self, id: NodeId) -> Option<&Scalar> {
        if let Op::Literal(scalar) = &self.program[id].op { Some(scalar) } else { None }
    }

    fn look_up(&mut self, subject: NodeId, lookup: Lookup, dtype: DType) -> NodeId {
        self.push(Op::Lookup(Arc::new(lookup)), [subject], None, dtype)
    }

    /// Binds what several items are compared with. It is a node, if that loses nothing.
    pub(super) fn subject(&mut self, expr: &Expr, guard: Guard) -> Result<Term> {
        let term = self.term(expr, guard)?;
        if term.is_stepwise() { self.stepwise(&term).map(Term::Node) } else { Ok(term) }
    }

    pub(super) fn in_list(
        &mut self,
        subject: &Expr,
        items: &[Expr],
        guard: Guard,
    ) -> Result<NodeId> {
        let subject = match self.subject(subject, guard)? {
            Term::Node(id) | Term::Unsigned(id) => id,
            formula => {
                let matches = self.one_by_one(&formula, &Vec::from_iter(items), guard)?;
                return Ok(self.join(Op::Or, matches));
            }
        };
        let least =
            if self.dtype(subject).is_integer_backed() { LEAST_NUMBERS } else { LEAST_TEXTS };
        let (mut keys, mut others, mut has_null) = (Vec::new(), Vec::new(), false);
        for item in items {
            match (items.len() >= least).then(|| self.equality(subject, item)).flatten() {
                Some(Equality::When(key)) => keys.push((key, 1)),
                Some(Equality::Never) => {}
                Some(Equality::Null) => has_null = true,
                None => others.push(item),
            }
        }
        let mut matches = self.one_by_one(&self.term_of(subject), &others, guard)?;
        if others.len() < items.len() {
            let dtype = DType::Bool((has_null || self.dtype(subject).is_nullable()).into());
            let otherwise = if has_null { Scalar::null(&BOOL) } else { false.into() };
            let results = ArrayRef::from_scalars(
                &BOOL.with_nullability(has_null.into()),
                &[otherwise, true.into()],
            )?;
            matches.push(self.look_up(subject, Lookup::try_new(keys, results, true)?, dtype));
        }
        Ok(self.join(Op::Or, matches))
    }

    fn one_by_one(&mut self, subject: &Term, items: &[&Expr], guard: Guard) -> Result<Vec<NodeId>> {
        let mut matches = Vec::new();
        for item in items {
            let value = self.term(item, guard)?;
            matches.push(self.compare_terms(CompareOp::Eq, [subject, &value], guard)?);
            check_operand_count(matches.len())?;
        }
        Ok(matches)
    }

    /// A `case` whose results are constants, and whose tests compare one subject with constants.
    pub(super) fn case_as_table(
        &mut self,
        subject: Option<&Term>,
        pairs: &[[Expr; 2]],
        otherwise: &Expr,
    ) -> Option<NodeId> {
        let results = Vec::from_iter(
            std::iter::once(otherwise).chain(pairs.iter().map(|[_, result]| result)),
        );
        if !results.iter().all(|result| result.is_constant()) {
            return None;
        }
        let column = pairs[0][0].operands.first().filter(|first| first.as_column().is_some());
        let (Term::Node(tested) | Term::Unsigned(tested)) =
            subject.cloned().or_else(|| self.term(column?, None).ok())?
        else {
            return None;
        };
        let mut keys = Vec::new();
        for (result, [test, _]) in (1..).zip(pairs) {
            let items = match (&test.form, test.operands.split_first()) {
                _ if subject.is_some() => std::slice::from_ref(test),
                (Form::Compare(CompareOp::Eq) | Form::In, Some((own, items)))
                    if own.as_column() == column?.as_column() =>
                {
                    items
                }
                _ => return None,
            };
            for item in items {
                if let Equality::When(key) = self.equality(tested, item)? {
                    keys.push((key, result));
                }
            }
        }
        if keys.len().max(pairs.len()) < LEAST_BRANCHES {
            return None;
        }
        let results = self.in_one_type(&results)?;
        let dtype = results.dtype().clone();
        Some(self.look_up(tested, Lookup::try_new(keys, results, false).ok()?, dtype))
    }

    /// Some constants in their common type, unless they have none or one does not fit it.
    fn in_one_type(&mut self, constants: &[&Expr]) -> Option<ArrayRef> {
        let value_of = |binder: &mut Self, constant| {
            binder.on_trial(|binder| {
                let term = binder.term(constant, None).ok()?;
                // A quotient must stay open for what may round the `case`.
                if matches!(&term, Term::Open(open) if open.typing.class != Class::Plain) {
                    return None;
                }
                binder.stepwise(&term).ok().and_then(|id| binder.as_literal(id).cloned())
            })
        };
        let values = constants
            .iter()
            .map(|constant| value_of(self, constant))
            .collect::<Option<Vec<_>>>()?;
        let one_of_each_type =
            HashMap::<_, _>::from_iter(values.iter().map(|value| (value.dtype(), value)));
        let samples =
            Vec::from_iter(one_of_each_type.into_values().map(|value| self.literal(value.clone())));
        let dtype = self.common_type(&samples).ok()?;
        // The unit of a timestamp, and the width of a float, would depend on which samples were taken.
        let is_settled =
            samples.len() == 1 || !(matches!(dtype, DType::Timestamp(..)) || dtype.is_float());
        if dtype == DType::Null || !is_settled {
            return None;
        }
        let convert = |binder: &mut Self, value: &Scalar| {
            let literal = binder.literal(value.clone());
            let adapted = binder.adapt(literal, &dtype).ok()?;
            let converted = binder.cast(adapted, &dtype, None).ok()?;
            binder.as_literal(converted).cloned()
        };
        let values = values
            .iter()
            .map(|value| self.on_trial(|binder| convert(binder, value)))
            .collect::<Option<Vec<_>>>()?;
        let nullability = Nullability::from(values.iter().any(|value| value.dtype().is_nullable()));
        ArrayRef::from_scalars(&dtype.with_nullability(nullability), &values).ok()
    }
}
