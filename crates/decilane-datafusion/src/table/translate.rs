//! DataFusion's expressions in our language, where they mean the same there.
//!
//! Floats are left out, since the two order them differently.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::logical_expr::expr::{AggregateFunction, InList, ScalarFunction};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Between, BinaryExpr, Case, Operator};
use datafusion::prelude::Expr;
use decilane_dtype::Rounding;

use crate::SqlOptions;
use crate::functions::{Aggregate, Kernel, Manner};
use crate::text::{cast_to, constant, operand_names, replace_operands};
use crate::types::{dtype_of, holds, is_exact, is_float, is_integer, is_text};

/// A column that is used twice is written out twice, so a text can grow faster than its plan.
const MAX_TEXT_BYTES: usize = 4 << 20;

/// A text that needs no parentheses around it.
#[derive(Clone)]
pub(super) struct Translated {
    pub(super) text: String,
    pub(super) data_type: DataType,
}

impl Translated {
    fn test(text: String) -> Self {
        Self { text: format!("({text})"), data_type: DataType::Boolean }
    }

    fn cast(text: &str, data_type: &DataType) -> Option<Self> {
        Some(Self { text: cast_to(text, data_type)?, data_type: data_type.clone() })
    }
}

pub(super) struct Translator<'a> {
    pub(super) column: &'a dyn Fn(&Column) -> Option<Translated>,
}

impl Translator<'_> {
    /// As [`translate`](Self::translate), for an output, which may be a column of floats.
    pub(super) fn output(&self, expr: &Expr) -> Option<Translated> {
        match expr {
            Expr::Alias(alias) => self.output(&alias.expr),
            Expr::Column(column) => (self.column)(column),
            other => self.translate(other),
        }
    }

    #[recursive::recursive]
    pub(super) fn translate(&self, expr: &Expr) -> Option<Translated> {
        let text = |expr: &Expr| Some(self.translate(expr)?.text);
        let translated = match expr {
            Expr::Alias(alias) => self.translate(&alias.expr)?,
            Expr::Column(column) => (self.column)(column)?,
            Expr::Literal(value, _) => match (constant(value)?, value.data_type()) {
                (text, data_type) if is_exact(&data_type) || data_type.is_binary() => {
                    Translated::cast(&text, &data_type)?
                }
                (text, data_type) if value.is_null() && !data_type.is_null() => {
                    Translated::cast(&text, &data_type)?
                }
                (text, data_type) => Translated { text, data_type },
            },
            Expr::Cast(cast) => self.widened(&cast.expr, cast.field.data_type())?,
            Expr::Negative(operand) => {
                let operand =
                    self.translate(operand).filter(|operand| operand.data_type.is_decimal())?;
                Translated::cast(&format!("-{}", operand.text), &operand.data_type)?
            }
            Expr::Not(operand) => Translated::test(format!("not {}", text(operand)?)),
            Expr::IsNull(operand) => Translated::test(format!("{} is null", text(operand)?)),
            Expr::IsNotNull(operand) => Translated::test(format!("{} is not null", text(operand)?)),
            Expr::BinaryExpr(binary) => self.binary(expr, binary)?,
            Expr::Between(Between { expr, negated, low, high }) => {
                let [value, low, high] =
                    [self.compared(expr)?, self.compared(low)?, self.compared(high)?];
                let not = if *negated { "not " } else { "" };
                Translated::test(format!("{value} {not}between {low} and {high}"))
            }
            Expr::InList(InList { expr, list, negated }) if !list.is_empty() => {
                let list =
                    list.iter().map(|item| self.compared(item)).collect::<Option<Vec<_>>>()?;
                let not = if *negated { "not " } else { "" };
                Translated::test(format!("{} {not}in ({})", self.compared(expr)?, list.join(", ")))
            }
            Expr::Case(case) => self.case(case)?,
            Expr::ScalarFunction(call) => self.call(call)?,
            _ => return None,
        };
        Some(translated)
            .filter(|each| !is_float(&each.data_type) && each.text.len() <= MAX_TEXT_BYTES)
    }

    /// A cast that changes no value.
    fn widened(&self, operand: &Expr, to: &DataType) -> Option<Translated> {
        let operand = self.translate(operand)?;
        let from = &operand.data_type;
        if is_text(from) && is_text(to) {
            return Some(Translated { data_type: to.clone(), ..operand });
        }
        let is_wider_integer = *to == DataType::Int64 && from.is_signed_integer();
        (is_exact(from) && (holds(to, from) || is_wider_integer))
            .then(|| Translated::cast(&operand.text, to))?
    }

    /// Our comparisons are exact in any types, and a bare column or constant can skip rows unread.
    fn compared(&self, expr: &Expr) -> Option<String> {
        match expr {
            Expr::Literal(value, _) => constant(value),
            Expr::Cast(cast) => self.translate(expr).and_then(|_| self.compared(&cast.expr)),
            other => Some(self.translate(other)?.text),
        }
    }

    fn binary(
        &self,
        whole: &Expr,
        BinaryExpr { left, op, right }: &BinaryExpr,
    ) -> Option<Translated> {
        use Operator::*;
        Some(Translated::test(match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq => {
                format!("{} {op} {}", self.compared(left)?, self.compared(right)?)
            }
            And | Or => {
                let parts = split_binary(whole, *op)
                    .into_iter()
                    .map(|part| Some(self.translate(part)?.text));
                parts.collect::<Option<Vec<_>>>()?.join(&format!(" {op} "))
            }
            _ => return None,
        }))
    }

    fn case(&self, Case { expr: subject, when_then_expr, else_expr }: &Case) -> Option<Translated> {
        let mut text = "case".to_owned();
        let mut data_type = DataType::Null;
        if let Some(subject) = subject {
            text += &format!(" {}", self.compared(subject)?);
        }
        for (test, result) in when_then_expr {
            let result = self.translate(result)?;
            text += &format!(" when {} then {}", self.compared(test)?, result.text);
            data_type = result.data_type;
        }
        if let Some(otherwise) = else_expr {
            text += &format!(" else {}", self.translate(otherwise)?.text);
        }
        Some(Translated { text: text + " end", data_type })
    }

    fn call(&self, call: &ScalarFunction) -> Option<Translated> {
        let Some(call) = Kernel::of(call) else {
            return self.part_of_date(call);
        };
        let operands = call.operands.iter().map(|operand| Some(self.translate(operand)?.text));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        let text = match (call.kernel, &operands[..]) {
            (Kernel::Formula, _) => {
                let names = operand_names(call.text);
                let operand = |name: &str| operands.get(names.iter().position(|own| own == name)?);
                replace_operands(call.text, |name| operand(name).cloned().unwrap_or_default())
            }
            (Kernel::Cast, [only]) => {
                let manner = call
                    .text
                    .parse::<Manner>()
                    .ok()
                    .filter(|manner| manner.rounding == Rounding::HalfUp)?;
                let function = if manner.nulls_failures { "try_cast" } else { "cast" };
                let text = format!("{function}({only} as {})", dtype_of(&call.data_type).ok()?);
                return Some(Translated { text, data_type: call.data_type });
            }
            _ => return None,
        };
        match is_exact(&call.data_type) {
            // The cast keeps its type, and ends it for whatever it stands in.
            true => Translated::cast(&text, &call.data_type),
            false => Some(Translated { text: format!("({text})"), data_type: call.data_type }),
        }
    }

    /// Such as `extract(month from day)`.
    fn part_of_date(&self, call: &ScalarFunction) -> Option<Translated> {
        let ("date_part", [Expr::Literal(part, _), date]) = (call.name(), &call.args[..]) else {
            return None;
        };
        let part = part.try_as_str()??.to_lowercase();
        let date = self.translate(date).filter(|date| date.data_type == DataType::Date32)?;
        let text =
            matches!(&*part, "year" | "month" | "day").then(|| format!("{part}({})", date.text))?;
        Some(Translated { text, data_type: DataType::Int32 })
    }

    pub(super) fn aggregate(&self, expr: &Expr) -> Option<String> {
        let AggregateFunction { func, params } = match expr {
            Expr::Alias(alias) => return self.aggregate(&alias.expr),
            Expr::AggregateFunction(call) if !call.params.distinct => call,
            _ => return None,
        };
        let [argument] = &params.args[..] else {
            return None;
        };
        let function = match func.name() {
            name @ ("count" | "min" | "max") => name,
            name if name == Aggregate::Sum.ours(SqlOptions::new()).name() => "sum",
            _ => return None,
        };
        let argument = match (function, argument) {
            ("count", Expr::Literal(value, _)) if is_integer(&value.data_type()) => {
                constant(value)?
            }
            ("count", other) => self.output(other)?.text,
            _ => self.translate(argument)?.text,
        };
        Some(match &params.filter {
            Some(filter) => format!(
                "{function}(case when {} then {argument} end)",
                self.translate(filter)?.text
            ),
            None => format!("{function}({argument})"),
        })
    }
}
