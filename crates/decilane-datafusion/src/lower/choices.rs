//! `case`, `coalesce` and their kin, through which a formula stays open.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Case, Operator};
use datafusion::prelude::Expr;

use super::{Lowering, Term};
use crate::formula::Formula;
use crate::types::are_exact;

const NULL: Expr = Expr::Literal(ScalarValue::Null, None);

impl Lowering<'_> {
    pub(super) fn case(
        &mut self,
        Case { expr: subject, when_then_expr, else_expr }: Case,
    ) -> Result<Term> {
        let (tests, results): (Vec<_>, Vec<_>) =
            when_then_expr.into_iter().map(|(test, result)| (*test, *result)).unzip();
        let has_else = else_expr.is_some();
        let results = self.terms(results.into_iter().chain(else_expr.map(|result| *result)))?;
        if self.stay_open(&results)? {
            let conditions = tests.into_iter().map(|test| match &subject {
                Some(subject) => self.lower(Expr::eq(*subject.clone(), test)),
                None => self.lower(test),
            });
            let conditions = conditions.collect::<Result<Vec<_>>>()?;
            return self.open_case(conditions, results).map(Term::Open);
        }

        let has_subject = subject.is_some();
        let tests = self.terms(subject.map(|subject| *subject).into_iter().chain(tests))?;
        let tests = if has_subject { self.with_strings_read(tests)? } else { tests };
        let mut tests = self.close_all(tests)?;
        if has_subject {
            tests = self.as_keys(tests)?;
        }
        let subject = has_subject.then(|| tests.remove(0).into());
        let results = self.close_all(results)?;
        let mut results = self.of_one_type(results)?;
        let otherwise = results.pop_if(|_| has_else).map(Box::new);
        let branches = tests.into_iter().map(Box::new).zip(results.into_iter().map(Box::new));
        Ok(Term::Closed(Expr::Case(Case::new(subject, branches.collect(), otherwise))))
    }

    fn open_case(&mut self, conditions: Vec<Expr>, results: Vec<Term>) -> Result<Formula> {
        let bare_type = self.type_of_choice(&results)?;
        let mut parts = vec![Formula::from("case")];
        for (index, result) in self.open_all(results)?.into_iter().enumerate() {
            let (earlier, own) = (&conditions[..index], conditions.get(index));
            if let Some(own) = own {
                let condition = self.converted(own.clone(), &DataType::Boolean)?;
                let condition = self.open(Term::Closed(condition))?;
                parts.extend([
                    " when ".into(),
                    only_where(condition, earlier, None),
                    " then ".into(),
                ]);
            } else {
                parts.push(" else ".into());
            }
            parts.push(only_where(result, earlier, own));
        }
        let mut formula = Formula::concat(parts).between("", " end");
        formula.bare_type = bare_type;
        Ok(formula)
    }

    /// `coalesce`, `nvl`, `nullif`, `least` or `greatest`.
    pub(super) fn choice(&mut self, call: ScalarFunction) -> Result<Term> {
        let name =
            if call.name() == "nvl" { "coalesce".to_owned() } else { call.name().to_owned() };
        let terms = self.terms(call.args.iter().cloned())?;
        let terms = self.with_strings_read(terms)?;
        if !self.stay_open(&terms)? {
            let operands = self.close_all(terms)?;
            let args = self.of_one_type(operands)?;
            return Ok(Term::Closed(Expr::ScalarFunction(ScalarFunction { args, ..call })));
        }
        let bare_type = self.type_of_choice(&terms)?;
        let mut operands = self.open_all(terms)?;
        if name == "coalesce" {
            for (index, operand) in operands.iter_mut().enumerate().skip(1) {
                let mut can_fail = false;
                operand.change_operands(|part| can_fail |= may_fail(part));
                if can_fail {
                    let tests =
                        call.args[..index].iter().map(|arg| self.lower(arg.clone().is_not_null()));
                    let earlier = tests.collect::<Result<Vec<_>>>()?;
                    *operand = only_where(std::mem::take(operand), &earlier, None);
                }
            }
        }
        let mut formula = Formula::call(&name, operands);
        formula.bare_type = bare_type;
        Ok(Term::Open(formula))
    }

    fn stay_open(&self, terms: &[Term]) -> Result<bool> {
        Ok(terms.iter().any(|term| matches!(term, Term::Open(_)))
            && are_exact(&self.kinds_of(terms)?))
    }

    /// That which it would have if each term were closed, which is what SQL's planner has taken it for.
    fn type_of_choice(&self, terms: &[Term]) -> Result<Option<DataType>> {
        let (mut exprs, mut types) = (Vec::new(), Vec::new());
        for term in terms {
            let (expr, data_type) = match term {
                Term::Closed(expr) => (expr.clone(), self.type_of(expr)?),
                Term::Open(formula) => match self.bare_type(formula) {
                    Ok(data_type) => {
                        (Expr::Column(datafusion::common::Column::new_unqualified("")), data_type)
                    }
                    Err(_) => return Ok(None),
                },
            };
            exprs.push(expr);
            types.push(data_type);
        }
        let only =
            types.iter().filter(|each| !each.is_null()).max_by_key(|each| each.primitive_width());
        Ok(self.choice_type(&exprs, &types)?.or(only.cloned()))
    }
}

/// DataFusion evaluates every operand of a formula in every row. One that may fail is therefore kept to
/// the rows in which no `earlier` condition holds, and its `own` does.
fn only_where(mut formula: Formula, earlier: &[Expr], own: Option<&Expr>) -> Formula {
    formula.change_operands(|operand| {
        if (earlier.is_empty() && own.is_none()) || !may_fail(operand) {
            return;
        }
        let value = Box::new(std::mem::take(operand));
        let skipped = earlier.iter().map(|condition| (Box::new(condition.clone()), Box::new(NULL)));
        let mut branches = Vec::from_iter(skipped);
        let otherwise = match own {
            Some(own) => {
                branches.push((own.clone().into(), value));
                None
            }
            None => Some(value),
        };
        *operand = Expr::Case(Case::new(None, branches, otherwise));
    });
    formula
}

fn may_fail(expr: &Expr) -> bool {
    let is_risky = |part: &Expr| match part {
        Expr::Cast(cast) => cast.expr.any_column_refs(),
        Expr::BinaryExpr(binary) => {
            use Operator::*;
            matches!(binary.op, Plus | Minus | Multiply | Divide | Modulo)
        }
        Expr::ScalarFunction(_) => true,
        _ => false,
    };
    expr.exists(|part| Ok(is_risky(part))).unwrap_or(true)
}
