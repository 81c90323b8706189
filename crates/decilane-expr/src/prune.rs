//! The part of a filter that a reader can test against the ranges of its columns.

use decilane_array::{Batch, Condition, Schema};
use decilane_dtype::{CompareOp, Scalar};

use crate::Query;
use crate::ast::{Expr, Form};

/// What must hold wherever `expr` is true.
pub(crate) fn implied_by(expr: &Expr) -> Condition {
    let each = || expr.operands.iter().map(implied_by).collect();
    let condition = match (&expr.form, &expr.operands[..]) {
        (Form::And, _) => Some(Condition::All(each())),
        (Form::Or, _) => Some(Condition::Any(each())),
        (&Form::Compare(op), [a, b]) => compared(a, op, b).or_else(|| compared(b, op.swapped(), a)),
        (Form::Between, [value, low, high]) => {
            let ends =
                [compared(value, CompareOp::Gte, low), compared(value, CompareOp::Lte, high)];
            Some(Condition::All(ends.into_iter().flatten().collect()))
        }
        (Form::In, [value, list @ ..]) => {
            let equalities = list.iter().map(|item| compared(value, CompareOp::Eq, item));
            equalities.collect::<Option<_>>().map(Condition::Any)
        }
        (Form::IsNull, [value]) => value.as_column().map(|name| Condition::IsNull(name.into())),
        (Form::Not, [Expr { form: Form::IsNull, operands, .. }]) => {
            operands[0].as_column().map(|name| Condition::IsNotNull(name.into()))
        }
        _ => None,
    };
    condition.unwrap_or_default()
}

fn compared(column: &Expr, op: CompareOp, value: &Expr) -> Option<Condition> {
    Some(Condition::Compare(column.as_column()?.into(), op, constant(value)?))
}

/// The value of an expression that names no column.
fn constant(expr: &Expr) -> Option<Scalar> {
    if let Form::Literal(scalar) = &expr.form {
        return Some(scalar.clone());
    }
    let one_row = Batch::try_new(Schema::default(), Vec::new(), 1).ok()?;
    let plan = Query::of(expr.clone()).plan(one_row.schema()).ok()?;
    let value = plan.evaluate(&one_row).ok()?.columns()[0].scalar_at(0).ok();
    // A comparison sees all the digits of a quotient.
    value.filter(|_| plan.notes().is_empty())
}
