//! Comparisons, and the `and` and `or` that keep a division from the rows that it would fail in.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::split_binary_owned;
use datafusion::logical_expr::{
    Between, BinaryExpr, LogicalPlan, Operator, Projection, Subquery, binary_expr, lit, when,
};
use datafusion::prelude::Expr;
use decilane_dtype::internal::parse_iso_moment;
use decilane_dtype::{MAX_PRECISION, error};
use decilane_expr::internal::Use;

use super::{Lowering, Term, exactly};
use crate::errors::external;
use crate::formula::Formula;
use crate::functions::step_of;
use crate::types::{are_exact, digits_of, is_exact, is_text, scale_of};

impl Lowering<'_> {
    pub(super) fn comparison_or_other(&mut self, op: Operator, terms: Vec<Term>) -> Result<Expr> {
        use Operator::*;
        let operands = match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                return self.comparison(op, terms);
            }
            BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseShiftLeft | BitwiseShiftRight => {
                let operands = self.close_all(terms)?;
                if self.types_of(&operands)?.iter().any(|each| scale_of(each) > 0) {
                    return Err(external(error!(InvalidType, "`{op}` takes whole numbers")));
                }
                let operands = operands.into_iter();
                operands.map(|operand| self.as_integer(operand)).collect::<Result<_>>()?
            }
            _ => self.close_all(terms)?,
        };
        let [left, right] = exactly(operands);
        Ok(binary_expr(left, op, right))
    }

    fn comparison(&mut self, op: Operator, terms: Vec<Term>) -> Result<Expr> {
        let is_order = matches!(op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
        let mut terms = self.checked_for_comparing(terms, is_order)?;
        if !self.lose_digits_if_closed(&terms)? {
            let operands = self.close_all(terms)?;
            // Only keys that are computed apart can drive a hash join.
            let may_join = matches!(op, Operator::Eq | Operator::IsNotDistinctFrom)
                && operands.iter().all(Expr::any_column_refs);
            let comparable =
                if may_join { Ok(self.as_keys(operands)?) } else { self.comparable(operands)? };
            match comparable.map(exactly) {
                Ok([left, right]) => return Ok(binary_expr(left, op, right)),
                Err(operands) => terms = operands.into_iter().map(Term::Closed).collect(),
            }
        }
        let [left, right] = exactly(self.open_all(terms)?);
        let test = |sign: &str| Formula::concat([left.clone(), sign.into(), right.clone()]);
        let are_same = || {
            let both_null = test(" is null and ").between("", " is null");
            Formula::call("coalesce", [test(" = "), both_null])
        };
        self.end_as_test(match op {
            Operator::IsNotDistinctFrom => are_same(),
            Operator::IsDistinctFrom => are_same().between("not ", ""),
            _ => test(&format!(" {op} ")),
        })
    }

    pub(super) fn between(
        &mut self,
        Between { expr, negated, low, high }: Between,
    ) -> Result<Expr> {
        let terms = self.terms([*expr, *low, *high])?;
        let terms = self.checked_for_comparing(terms, true)?;
        if self.lose_digits_if_closed(&terms)? {
            let [value, low, high] = exactly(self.open_all(terms)?);
            let sign = if negated { " not between " } else { " between " };
            return self.end_as_test(Formula::concat([
                value,
                sign.into(),
                low,
                " and ".into(),
                high,
            ]));
        }
        let operands = self.close_all(terms)?;
        let [value, low, high] = exactly(self.as_keys(operands)?).map(Box::new);
        Ok(Expr::Between(Between::new(value, negated, low, high)))
    }

    pub(super) fn in_list(&mut self, InList { expr, list, negated }: InList) -> Result<Expr> {
        let terms = self.terms(std::iter::once(*expr).chain(list))?;
        let terms = self.checked_for_comparing(terms, false)?;
        if self.lose_digits_if_closed(&terms)? {
            let mut operands = self.open_all(terms)?.into_iter();
            let value = operands.next().expect("it comes first");
            let start = if negated { " not in (" } else { " in (" };
            return self.end_as_test(Formula::concat([
                value,
                Formula::list(operands).between(start, ")"),
            ]));
        }
        let operands = self.close_all(terms)?;
        let mut list = self.as_keys(operands)?;
        Ok(list.remove(0).in_list(list, negated))
    }

    /// `in`, `any` or `all` on a subquery, whose own plan has been lowered.
    pub(super) fn with_subquery(&mut self, expr: Expr) -> Result<Expr> {
        let mut expr = self.with_closed_operands(expr)?;
        match &mut expr {
            Expr::InSubquery(test) => self.meet_subquery(&mut test.expr, &mut test.subquery)?,
            Expr::SetComparison(test) => self.meet_subquery(&mut test.expr, &mut test.subquery)?,
            _ => unreachable!("no other has both a value and a subquery"),
        }
        Ok(expr)
    }

    fn meet_subquery(&mut self, value: &mut Expr, subquery: &mut Subquery) -> Result<()> {
        let schema = subquery.subquery.schema().clone();
        let [field] = &schema.fields()[..] else {
            return Ok(());
        };
        // Its column may have the name of one out here.
        let stand_in = Expr::ScalarVariable(field.clone(), Vec::new());
        let [own, other] = exactly(self.as_keys(vec![std::mem::take(value), stand_in.clone()])?);
        *value = own;
        if other != stand_in {
            let column = only_column(&schema);
            let converted = other.transform(|part| {
                Ok(datafusion::common::tree_node::Transformed::yes(match part == stand_in {
                    true => Expr::Column(column.clone()),
                    false => part,
                }))
            })?;
            let outputs = vec![converted.data.alias(format!("{} as a key", column.name))];
            let projection = Projection::try_new(outputs, subquery.subquery.clone())?;
            subquery.subquery = Arc::new(LogicalPlan::Projection(projection));
        }
        Ok(())
    }

    /// The two sides of a join's condition.
    pub(super) fn meet(&self, left: &mut Expr, right: &mut Expr, is_order: bool) -> Result<()> {
        let terms =
            vec![Term::Closed(left.clone().unalias()), Term::Closed(right.clone().unalias())];
        let operands =
            self.checked_for_comparing(terms, is_order)?.into_iter().map(|term| match term {
                Term::Closed(expr) => expr,
                Term::Open(_) => unreachable!("both are closed"),
            });
        [*left, *right] = exactly(self.as_keys(operands.collect())?);
        Ok(())
    }

    /// Reads the strings among the terms, and fails for text that would be compared wrongly.
    fn checked_for_comparing(&self, terms: Vec<Term>, is_order: bool) -> Result<Vec<Term>> {
        let terms = self.with_strings_read(terms)?;
        let kinds = self.kinds_of(&terms)?;
        if !kinds.iter().any(is_text) {
            return Ok(terms);
        }
        if self.options.are_ours() && kinds.iter().any(is_exact) {
            // DataFusion would round the text to the type of the number.
            self.refuse_text(&terms)?;
        }
        let exprs = terms.iter().filter_map(|term| match term {
            Term::Closed(expr) => Some(expr),
            Term::Open(_) => None,
        });
        let string = exprs.clone().find_map(|expr| expr.as_literal()?.try_as_str().flatten());
        let used = match (is_order, string.map(|string| parse_iso_moment(string).is_some())) {
            _ if kinds.iter().any(DataType::is_temporal) => None,
            (true, None) => Some(Use::Compared),
            (true, Some(true)) => Some(Use::OrderedByDate),
            (true, Some(false)) => Some(Use::OrderedByString),
            (false, None) => Some(Use::Matched),
            (false, Some(true)) => Some(Use::MatchedWithDate),
            (false, Some(false)) => Some(Use::MatchedWithString),
        };
        exprs.clone().try_for_each(|expr| self.check_use(expr, used))?;
        Ok(terms)
    }

    /// Whether a formula among exact numbers might be rounded, or overflow, in a type of its own.
    fn lose_digits_if_closed(&self, terms: &[Term]) -> Result<bool> {
        let has_room = |formula: &Formula| {
            let digits = formula.result_type(self.options.quotient_scale).ok();
            digits
                .as_ref()
                .and_then(digits_of)
                .is_some_and(|digits| digits.precision() < MAX_PRECISION)
        };
        let may_lose = |term: &Term| matches!(term, Term::Open(formula) if formula.is_inexact || !has_room(formula));
        Ok(are_exact(&self.kinds_of(terms)?) && terms.iter().any(may_lose))
    }

    fn end_as_test(&mut self, test: Formula) -> Result<Expr> {
        Ok(self.end(test.ended())?.expr)
    }

    /// DataFusion evaluates both sides of `b <> 0 and a / b > 1` in every row. So a part that divides
    /// runs only where the plain parts on its own columns leave the answer open.
    pub(super) fn connective(&mut self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let written = split_binary_owned(binary_expr(left, op, right), op);
        let is_risky = Vec::from_iter(written.iter().map(divides));
        let parts = written.into_iter().map(|part| self.lower(part)).collect::<Result<Vec<_>>>()?;
        let join = |left, right| binary_expr(left, op, right);
        let mut guarded = Vec::new();
        for (part, &is_part_risky) in parts.iter().zip(&is_risky) {
            let columns = (is_part_risky && !has_subquery(part)).then(|| part.column_refs());
            let guards = columns.iter().flat_map(|columns| {
                let plain = parts.iter().zip(&is_risky).filter(|(_, is_risky)| !**is_risky);
                plain.map(|(other, _)| other).filter(|other| {
                    other.any_column_refs()
                        && other.column_refs().is_subset(columns)
                        && !has_subquery(other)
                })
            });
            guarded.push(match guards.cloned().reduce(join) {
                Some(guard) if op == Operator::And => {
                    when(!guard, lit(false)).otherwise(part.clone())?
                }
                Some(guard) => when(guard, lit(true)).otherwise(part.clone())?,
                None => part.clone(),
            });
        }
        Ok(guarded.into_iter().reduce(join).expect("there are at least two"))
    }
}

fn only_column(schema: &DFSchema) -> Column {
    Column::from(schema.qualified_field(0))
}

/// Whether an expression, as it was written, divides by something that may be zero.
pub(super) fn divides(expr: &Expr) -> bool {
    let is_division = |part: &Expr| match part {
        Expr::BinaryExpr(BinaryExpr { op: Operator::Divide | Operator::Modulo, right, .. }) => {
            right.any_column_refs()
        }
        Expr::ScalarFunction(call) => match step_of(call).unwrap_or((call.name(), &call.args)) {
            ("/" | "%" | "divide", [_, divisor, ..]) => divisor.any_column_refs(),
            _ => false,
        },
        _ => false,
    };
    expr.exists(|part| Ok(is_division(part))).unwrap_or(true)
}

fn has_subquery(expr: &Expr) -> bool {
    let is_subquery = |part: &Expr| {
        matches!(
            part,
            Expr::Exists(_)
                | Expr::InSubquery(_)
                | Expr::SetComparison(_)
                | Expr::ScalarSubquery(_)
                | Expr::OuterReferenceColumn(..)
        )
    };
    expr.exists(|part| Ok(is_subquery(part))).unwrap_or(true)
}
