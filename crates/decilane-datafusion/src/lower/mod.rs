//! From DataFusion's expressions to exact ones.
//!
//! Each expression becomes a [`Term`], from its leaves upward. Arithmetic stays *open*, and grows into
//! one formula, until something *closes* it: a rounding, a comparison, or a use that needs a value.
//! What is exact in DataFusion already stays as it is, so that its optimizer still understands it.

mod arithmetic;
mod calls;
mod casts;
mod choices;
mod comparisons;
mod meeting;
mod plan;
mod stock_calls;
mod totals;

use std::borrow::Cow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr::Alias;
use datafusion::logical_expr::{BinaryExpr, ExprSchemable};
use datafusion::prelude::Expr;
use decilane_dtype::internal::OnFailure;
use decilane_dtype::{ErrorKind, MAX_PRECISION, error};
use decilane_expr::internal::Use;
pub(crate) use plan::ExactArithmetic;
pub(crate) use totals::Totals;

use crate::SqlOptions;
use crate::errors::unplaced;
use crate::formula::{Formula, Operand};
use crate::functions::Kernel;
use crate::table::objections;
use crate::types::{is_text, scale_of};

/// What an open formula counts as, where only its kind matters.
const ANY_DECIMAL: DataType = DataType::Decimal256(MAX_PRECISION, 1);

/// A choice lowers some operands twice, so nested ones could take time without end.
const MAX_TERMS: usize = 2_000_000;

#[derive(Clone)]
enum Term {
    Closed(Expr),
    Open(Formula),
}

pub(crate) struct Lowering<'a> {
    options: SqlOptions,
    /// It gains the columns that the totals are given.
    schema: Cow<'a, DFSchema>,
    totals: &'a mut Totals,
    terms_left: usize,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(options: SqlOptions, schema: &'a DFSchema, totals: &'a mut Totals) -> Self {
        Self { options, schema: Cow::Borrowed(schema), totals, terms_left: MAX_TERMS }
    }

    /// The exact form of an expression. It may have another name.
    pub(crate) fn lower(&mut self, expr: Expr) -> Result<Expr> {
        if let Expr::Alias(alias) = expr {
            return Ok(Expr::Alias(Alias { expr: self.lower(*alias.expr)?.into(), ..alias }));
        }
        let term = self.term(expr)?;
        self.close(term)
    }

    /// The type that an expression will have, unless it turns out to be part of a larger formula.
    pub(crate) fn planned_type(&mut self, expr: Expr) -> Result<DataType> {
        match self.term(expr)? {
            Term::Closed(expr) => self.type_of(&expr),
            Term::Open(formula) => self.type_or_stand_in(&formula),
        }
    }

    #[recursive::recursive]
    fn term(&mut self, expr: Expr) -> Result<Term> {
        self.terms_left = self.terms_left.checked_sub(1).ok_or_else(|| {
            unplaced(error!(
                InvalidArgument,
                "an expression is too large; name its parts in a subquery"
            ))
        })?;
        match expr {
            Expr::Column(column) => Ok(self.totals.term_of(column)),
            Expr::Alias(alias) => self.term(*alias.expr),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => self.binary(*left, op, *right),
            Expr::Negative(operand) => self.negative(*operand),
            Expr::Cast(cast) => self.cast(*cast.expr, cast.field, OnFailure::Error),
            Expr::TryCast(cast) => self.cast(*cast.expr, cast.field, OnFailure::Null),
            Expr::Case(case) => self.case(case),
            Expr::ScalarFunction(call) => self.call(call),
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) => {
                let lowered = self.aggregate(expr)?;
                Ok(lowered.total.map_or(Term::Closed(lowered.call), |total| total.into_term()))
            }
            Expr::Between(between) => self.between(between).map(Term::Closed),
            Expr::InList(list) => self.in_list(list).map(Term::Closed),
            Expr::InSubquery(_) | Expr::SetComparison(_) => {
                self.with_subquery(expr).map(Term::Closed)
            }
            // The types of its variables are not known yet.
            Expr::HigherOrderFunction(_) => Ok(Term::Closed(expr)),
            other => self.with_closed_operands(other).map(Term::Closed),
        }
    }

    fn terms(&mut self, exprs: impl IntoIterator<Item = Expr>) -> Result<Vec<Term>> {
        exprs.into_iter().map(|expr| self.term(expr)).collect()
    }

    fn with_closed_operands(&mut self, expr: Expr) -> Result<Expr> {
        Ok(expr.map_children(|operand| self.lower(operand).map(Transformed::yes))?.data)
    }

    fn close(&mut self, term: Term) -> Result<Expr> {
        match term {
            Term::Closed(expr) => Ok(expr),
            Term::Open(formula) => Ok(self.end(formula)?.expr),
        }
    }

    fn close_all(&mut self, terms: Vec<Term>) -> Result<Vec<Expr>> {
        terms.into_iter().map(|term| self.close(term)).collect()
    }

    /// Makes a formula one call. If it has no rounding of its own and needs one, that is half to even.
    fn end(&mut self, formula: Formula) -> Result<Operand> {
        let data_type = self.bare_type(&formula).map_err(unplaced)?;
        let rounded = |formula: Formula| {
            formula.between("round(", &format!(", {}, 'half_even')", scale_of(&data_type))).ended()
        };
        let formula = if formula.is_inexact { rounded(formula) } else { formula };
        let formula = self.with_measures(formula)?;
        // A sum of parts has no type of its own, even where it is exact.
        let formula =
            if formula.is_inexact && !formula.is_ended { rounded(formula) } else { formula };
        Ok(formula.into_call(data_type))
    }

    fn bare_type(&self, formula: &Formula) -> decilane_dtype::Result<DataType> {
        formula
            .bare_type
            .clone()
            .map_or_else(|| formula.result_type(self.options.quotient_scale), Ok)
    }

    /// A formula with too many places for any type is still sound inside a rounding.
    fn type_or_stand_in(&self, formula: &Formula) -> Result<DataType> {
        match self.bare_type(formula) {
            Err(error) if error.kind() == ErrorKind::InvalidType => {
                Ok(DataType::Decimal256(MAX_PRECISION, self.options.quotient_scale))
            }
            outcome => outcome.map_err(unplaced),
        }
    }

    fn open(&self, term: Term) -> Result<Formula> {
        match term {
            Term::Closed(expr) => Ok(Operand { data_type: self.type_of(&expr)?, expr }.into()),
            Term::Open(formula) => Ok(formula),
        }
    }

    fn open_all(&self, terms: Vec<Term>) -> Result<Vec<Formula>> {
        terms.into_iter().map(|term| self.open(term)).collect()
    }

    fn type_of(&self, expr: &Expr) -> Result<DataType> {
        // DataFusion would work out the type of every operand again.
        if let Expr::ScalarFunction(call) = expr
            && let Some(kernel) = Kernel::of(call)
        {
            return Ok(kernel.data_type);
        }
        expr.get_type(&*self.schema)
    }

    fn types_of(&self, exprs: &[Expr]) -> Result<Vec<DataType>> {
        exprs.iter().map(|expr| self.type_of(expr)).collect()
    }

    fn kinds_of(&self, terms: &[Term]) -> Result<Vec<DataType>> {
        let kind_of = |term: &Term| match term {
            Term::Closed(expr) => self.type_of(expr),
            Term::Open(_) => Ok(ANY_DECIMAL),
        };
        terms.iter().map(kind_of).collect()
    }

    /// Fails if a column is text because of a bad cell, and this use of it would be wrong. `None` is a
    /// use that needs numbers or dates.
    fn check_use(&self, expr: &Expr, used: Option<Use>) -> Result<()> {
        match expr {
            Expr::Column(_) => objections::check(&expr.to_field(&*self.schema)?.1, used),
            _ => Ok(()),
        }
    }

    /// Fails for text among operands that must be numbers.
    fn refuse_text(&self, terms: &[Term]) -> Result<()> {
        for term in terms {
            if let Term::Closed(expr) = term
                && is_text(&self.type_of(expr)?)
            {
                objections::refuse_text(
                    &expr.to_field(&*self.schema)?.1,
                    expr.try_as_col().is_some(),
                )?;
            }
        }
        Ok(())
    }
}

fn exactly<T, const N: usize>(operands: Vec<T>) -> [T; N] {
    operands.try_into().unwrap_or_else(|_| unreachable!("there are {N} operands"))
}
