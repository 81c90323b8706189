//! The functions of the language, and their arguments.

use decilane_array::Aggregate;
use decilane_dtype::internal::OnFailure;
use decilane_dtype::{
    CompareOp, DType, Error, Nullability, NumericOp, Result, Rounding, bail, error,
};
use sqlparser::ast as sql;

use crate::ast::{Expr, Form};
use crate::calendar::DateFunction;
use crate::parse::{SQL_HINT, unsupported};
use crate::sum_parts;

/// How each function is called.
const USAGES: [&str; 26] = [
    "abs(x)",
    "avg(x)",
    "ceil(x[, scale])",
    "coalesce(x, ...)",
    "count(x) or count(*)",
    "date_trunc('period', date)",
    "day(date)",
    "divide(a, b, scale[, 'mode'])",
    "floor(x[, scale])",
    "greatest(x, ...)",
    "least(x, ...)",
    "max(x)",
    "min(x)",
    "month(date)",
    "multiply(a, b, scale[, 'mode'])",
    "nullif(x, y)",
    "power(x, n)",
    "round(x[, scale[, 'mode']])",
    "round_to(x, step[, 'mode'])",
    "sign(x)",
    "signed(x[, bits])",
    "sqrt(x)",
    "sum(x)",
    "trunc(x[, scale])",
    "try_cast(x as TYPE)",
    "year(date)",
];

/// The arguments of a plain call. `None` stands for `*`.
pub(crate) fn arguments_of(call: &sql::Function) -> Result<Vec<Option<&sql::Expr>>> {
    let sql::Function {
        args: sql::FunctionArguments::List(list),
        parameters: sql::FunctionArguments::None,
        ..
    } = call
    else {
        return Err(unsupported(call));
    };
    let arguments = list.args.iter().map(|argument| match argument {
        sql::FunctionArg::Unnamed(sql::FunctionArgExpr::Expr(tree)) => Ok(Some(tree)),
        sql::FunctionArg::Unnamed(sql::FunctionArgExpr::Wildcard) => Ok(None),
        _ => Err(unsupported(argument)),
    });
    arguments.collect()
}

pub(crate) fn resolve(name: &str, arguments: Vec<Option<Expr>>) -> Result<Expr> {
    if sum_parts::is_function(name) {
        return sum_parts::resolve(name, arguments.into_iter().flatten().collect());
    }
    let name = match name {
        "mean" => "avg",
        "ceiling" => "ceil",
        "pow" => "power",
        other => other,
    };
    let usage = usage(name)?;
    let misused = || error!(InvalidArgument, "`{name}` is called as {usage}");
    if let ("count", [None]) = (name, &arguments[..]) {
        return Ok(Expr::new(Form::Aggregate(Aggregate::Count), [Expr::literal(1u8)]));
    }
    let mut operands = arguments.into_iter().collect::<Option<Vec<_>>>().ok_or_else(misused)?;
    let form = match (name, operands.len()) {
        ("abs", 1) => Form::Abs,
        ("avg", 1) => Form::Aggregate(Aggregate::Avg),
        ("count", 1) => Form::Aggregate(Aggregate::Count),
        ("max", 1) => Form::Aggregate(Aggregate::Max),
        ("min", 1) => Form::Aggregate(Aggregate::Min),
        ("sum", 1) => Form::Aggregate(Aggregate::Sum),
        ("coalesce", 1..) => Form::Coalesce,
        ("nullif", 2) => Form::NullIf,
        ("least", 1..) => Form::Extreme(CompareOp::Lte),
        ("greatest", 1..) => Form::Extreme(CompareOp::Gte),
        ("power", 2) => Form::Power,
        ("sqrt", 1) => Form::Sqrt,
        ("sign", 1) => Form::Sign,
        ("signed", 1..=2) => {
            let bits = bits(operands.split_off(1).first())?;
            let place = operands[0].place.clone();
            let as_word = Form::Cast(DType::UInt256(Nullability::Nullable), OnFailure::Error);
            operands = vec![Expr { place, ..Expr::new(as_word, operands) }];
            Form::Signed { bits }
        }
        ("year", 1) => Form::Date(DateFunction::Year),
        ("month", 1) => Form::Date(DateFunction::Month),
        ("day", 1) => Form::Date(DateFunction::Day),
        ("date_trunc", 2) => {
            let period = operands.remove(0).as_string().unwrap_or_default().parse()?;
            Form::Date(DateFunction::StartOf(period))
        }
        ("floor", 1..=2) => Form::Round(scale(operands.split_off(1).first())?, Rounding::Floor),
        ("ceil", 1..=2) => Form::Round(scale(operands.split_off(1).first())?, Rounding::Ceiling),
        ("trunc", 1..=2) => Form::Round(scale(operands.split_off(1).first())?, Rounding::Down),
        ("round_to", 2..=3) => Form::RoundTo(rounding(operands.split_off(2).first())?),
        ("round", 1..=3) => {
            let (scale, rounding) = scale_and_rounding(&operands.split_off(1))?;
            Form::Round(scale, rounding)
        }
        ("multiply" | "divide", 3..=4) => {
            let (scale, rounding) = scale_and_rounding(&operands.split_off(2))?;
            let op = if name == "multiply" { NumericOp::Mul } else { NumericOp::Div };
            Form::ToScale { op, scale, rounding }
        }
        _ => return Err(misused()),
    };
    Ok(Expr::new(form, operands))
}

fn usage(name: &str) -> Result<&'static str> {
    let names = USAGES.map(|usage| usage.split('(').next().unwrap_or(usage));
    if let Some(index) = names.iter().position(|&known| known == name) {
        return Ok(USAGES[index]);
    }
    let scored = names.iter().map(|known| (strsim::jaro_winkler(known, name), known));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.85.., near)) => {
            bail!(
                InvalidArgument,
                "there is no function `{name}`; did you mean `{near}`? If not: {SQL_HINT}"
            )
        }
        _ => bail!(
            InvalidArgument,
            "there is no function `{name}`; the functions are {}; {SQL_HINT}",
            names.join(", ")
        ),
    }
}

fn scale_and_rounding(arguments: &[Expr]) -> Result<(i8, Rounding)> {
    Ok((scale(arguments.first())?, rounding(arguments.get(1))?))
}

fn scale(argument: Option<&Expr>) -> Result<i8> {
    let Some(argument) = argument else {
        return Ok(0);
    };
    whole_number(argument).and_then(|scale| i8::try_from(scale).ok()).ok_or_else(|| {
        let error =
            error!(InvalidType, "a scale is a whole number between -128 and 76, written out");
        argument.place.mark(error)
    })
}

fn bits(argument: Option<&Expr>) -> Result<u32> {
    match argument.map(|argument| (argument, whole_number(argument))) {
        None => Ok(256),
        Some((_, Some(bits @ 1..=256))) => Ok(bits as u32),
        Some((argument, _)) => Err(argument.place.mark(error!(
            InvalidArgument,
            "the bits are a whole number from 1 to 256, written out"
        ))),
    }
}

fn rounding(argument: Option<&Expr>) -> Result<Rounding> {
    let Some(mode) = argument else {
        return Ok(Rounding::HalfUp);
    };
    let rounding = match &mode.form {
        Form::Literal(name) => name.to_string().parse(),
        _ => Err(error!(
            InvalidArgument,
            "a rounding mode is written in single quotes, such as 'half_even'"
        )),
    };
    rounding.map_err(|error| mode.place.mark(error))
}

pub(crate) fn whole_number(expr: &Expr) -> Option<i128> {
    match &expr.form {
        Form::Literal(number) => {
            number.as_decimal().filter(|number| number.dtype().scale() == 0)?.unscaled()?.to_i128()
        }
        Form::Plus => whole_number(&expr.operands[0]),
        Form::Negate => whole_number(&expr.operands[0])?.checked_neg(),
        _ => None,
    }
}

/// Points from an operator whose result is too large to the function that takes a scale.
pub(crate) fn suggest_scale(error: Error, op: NumericOp) -> Error {
    match op {
        NumericOp::Mul => error.with_hint("`multiply(a, b, scale)` rounds the product to a scale"),
        NumericOp::Div => error.with_hint("`divide(a, b, scale)` rounds the quotient to a scale"),
        _ => error,
    }
}
