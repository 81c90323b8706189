//! Scalar functions.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{ExprSchemable, ScalarUDF, cast};
use datafusion::prelude::Expr;
use decilane_dtype::error;

use super::{Lowering, Term};
use crate::errors::external;
use crate::formula::Formula;
use crate::functions::{Kernel, into_written, is_only_ours};
use crate::options::Engine;
use crate::text::constant;
use crate::types::{
    are_exact, is_integer, is_text, is_uint256, is_wide_and_whole, plain, scale_of,
};

/// What `date_trunc` takes in `eval`.
const PERIODS: [&str; 5] = ["year", "quarter", "month", "week", "day"];

impl Lowering<'_> {
    pub(super) fn call(&mut self, call: ScalarFunction) -> Result<Term> {
        let name = call.name().to_owned();
        let call = match into_written(call) {
            Ok(written) => return self.term(written),
            Err(call) if Kernel::of(&call).is_some() => {
                return Ok(Term::Closed(Expr::ScalarFunction(call)));
            }
            Err(call) => call,
        };
        if matches!(&*name, "coalesce" | "nvl" | "nullif" | "least" | "greatest") {
            return self.choice(call);
        }
        let terms = self.terms(call.args)?;
        if self.is_ours_to_compute(&name, &terms)? {
            return self.our_function(&name, terms);
        }
        let args = self.close_all(terms)?;
        if name.starts_with("date_") {
            args.iter().try_for_each(|arg| self.check_use(arg, None))?;
        }
        let args = self.with_integers_if_needed(&call.func, args);
        let stock = ScalarFunction::new_udf(call.func, args);
        match self.as_our_rounding(&stock)? {
            Some(ours) => Ok(Term::Closed(ours)),
            None => Ok(Term::Closed(Expr::ScalarFunction(stock))),
        }
    }

    /// Under DataFusion's rules, `round` of a decimal has its type and our faster kernel.
    fn as_our_rounding(&self, call: &ScalarFunction) -> Result<Option<Expr>> {
        let scale = match (call.name(), &call.args[..]) {
            ("round", [_]) => 0,
            ("round", [_, Expr::Literal(ScalarValue::Int64(Some(scale)), _)]) => *scale,
            _ => return Ok(None),
        };
        let data_type = self.type_of(&Expr::ScalarFunction(call.clone()))?;
        let is_cast = self.type_of(&call.args[0])?.is_decimal()
            && data_type.is_decimal()
            && i64::from(scale_of(&data_type)) == scale;
        is_cast.then(|| self.converted(call.args[0].clone(), &data_type)).transpose()
    }

    fn is_ours_to_compute(&self, name: &str, terms: &[Term]) -> Result<bool> {
        if is_only_ours(name) {
            return Ok(true);
        }
        let is_written_out = |term: &Term| matches!(term, Term::Closed(Expr::Literal(..)));
        let are_ours = self.options.are_ours();
        let kinds = match name {
            "round" | "floor" | "ceil" | "trunc" | "abs" | "power" | "sqrt" | "date_trunc" => {
                self.kinds_of(terms)?
            }
            _ => return Ok(false),
        };
        let Some(first) = kinds.first() else {
            return Ok(false);
        };
        if are_ours && name != "date_trunc" {
            self.refuse_text(&terms[..1])?;
        }
        let is_exact = are_exact(&kinds[..1]);
        Ok(match name {
            // DataFusion has no rounding modes.
            "round" if terms.len() > 2 => true,
            "round" | "floor" | "ceil" | "trunc" => {
                let keeps_stock = self.options.engine() == Engine::DataFusion && !is_uint256(first);
                is_exact && !keeps_stock && terms[1..].iter().all(is_written_out)
            }
            "abs" => is_exact && (is_uint256(first) || (are_ours && !is_integer(first))),
            "date_trunc" => {
                let period = match &terms[0] {
                    Term::Closed(Expr::Literal(value, _)) => value.try_as_str().flatten(),
                    _ => None,
                };
                are_ours
                    && period.is_some_and(|period| PERIODS.contains(&&*period.to_lowercase()))
                    && kinds.get(1).is_some_and(|kind| match plain(kind) {
                        DataType::Timestamp(..) => self.options.follows_eval,
                        other => *other == DataType::Date32,
                    })
            }
            _ => are_ours && are_exact(&kinds),
        })
    }

    fn our_function(&mut self, name: &str, terms: Vec<Term>) -> Result<Term> {
        let value_count = match name {
            "multiply" | "divide" | "power" | "round_to" | "date_trunc" => 2,
            _ => 1,
        };
        let values = &terms[..value_count.min(terms.len())];
        match name {
            "year" | "month" | "day" => {
                for term in values {
                    if let Term::Closed(expr) = term
                        && is_text(&self.type_of(expr)?)
                    {
                        self.check_use(expr, None)?;
                    }
                }
            }
            "signed" | "date_trunc" => {}
            _ => self.refuse_text(values)?,
        }

        let mut arguments = Vec::new();
        for (position, term) in terms.into_iter().enumerate() {
            arguments.push(match term {
                _ if position < value_count => self.open(term)?,
                Term::Closed(Expr::Literal(value, _)) => {
                    constant(&value).unwrap_or_else(|| value.to_string()).as_str().into()
                }
                _ => {
                    return Err(external(error!(
                        InvalidArgument,
                        "the scale and the mode of `{name}` are written out, as in `round(x, 2, 'half_even')`"
                    )));
                }
            });
        }
        let is_last_inexact = arguments.get(1).is_some_and(|step| step.is_inexact);
        let mut formula = Formula::call(name, arguments);
        match name {
            "abs" => {}
            "power" | "sqrt" => formula.is_inexact = true,
            // It is a whole number of steps.
            "round_to" => formula.is_inexact = is_last_inexact,
            _ => return Ok(Term::Closed(self.end(formula.ended())?.expr)),
        }
        self.open_if_ours(formula)
    }

    /// The arguments with integers in place of whole decimals, if a function takes only those.
    pub(crate) fn with_integers_if_needed(
        &self,
        function: &ScalarUDF,
        args: Vec<Expr>,
    ) -> Vec<Expr> {
        let is_whole = |arg: &Expr| {
            self.type_of(arg).is_ok_and(|own| own.is_decimal() && is_wide_and_whole(&own))
        };
        let are_taken = |args: &[Expr]| {
            let fields = args.iter().map(|arg| Ok(arg.to_field(&*self.schema)?.1));
            fields
                .collect::<Result<Vec<_>>>()
                .and_then(|fields| fields_with_udf(&fields, function))
                .is_ok()
        };
        if !args.iter().any(is_whole) || are_taken(&args) {
            return args;
        }
        let as_integer = |arg: &Expr| {
            if is_whole(arg) { cast(arg.clone(), DataType::Int64) } else { arg.clone() }
        };
        let integers = Vec::from_iter(args.iter().map(as_integer));
        if are_taken(&integers) { integers } else { args }
    }
}
