//! Functions of columns and constants.

use arrow_array::ArrayRef;
use arrow_schema::Field;
use decilane::arrow::{kernels, to_arrow};
use decilane::{
    Accumulator, Aggregate, Array, BoundCompare, CastOptions, CompareOp, ConstantArray, DType,
    DecimalDType, DecimalType, Error, NumericOp, NumericOptions, Result, ResultStorage, Scalar,
};
use decilane_dtype::error;
use pyo3::prelude::*;

use crate::errors::Outcome;
use crate::operands::{Object, Operand, Stretch, computed, each_stretch, elementwise};
use crate::values::{TypeName, dtype_of, field_of, plain_field, to_object};
use crate::worker::pool_size;

/// Polars and pandas know no narrower decimals.
pub(crate) const ARROW_STORAGE: ResultStorage = ResultStorage::AtLeast(DecimalType::I128);

/// The type that arithmetic gives to nothing but nulls.
fn one_digit() -> Result<DType> {
    Ok(DType::Decimal(DecimalDType::try_new(1, 0)?, true.into()))
}

#[derive(Default, FromPyObject)]
pub(crate) struct Rule(Option<i64>, Option<String>, bool);

fn to_scale(scale: i64) -> Result<i8> {
    i8::try_from(scale)
        .map_err(|_| error!(InvalidType, "a scale lies between -128 and 76, and {scale} does not"))
}

/// With a scale, a `precision` gives the result's type, which spares a cast to that.
#[pyfunction]
#[pyo3(signature = (operator, a, b, rule, threads, precision=None))]
pub(crate) fn arithmetic<'py>(
    operator: &str,
    a: &Object<'py>,
    b: &Object<'py>,
    rule: Rule,
    threads: Option<i64>,
    precision: Option<u8>,
) -> Outcome<Object<'py>> {
    let Rule(scale, rounding, fixed_point) = rule;
    let op = match operator {
        "+" => NumericOp::Add,
        "-" => NumericOp::Sub,
        "*" => NumericOp::Mul,
        "/" => NumericOp::Div,
        "%" => NumericOp::Rem,
        _ => return Err(error!(InvalidArgument, "`{operator}` is no operator").into()),
    };
    let mut options = match (scale, fixed_point) {
        (None, false) => NumericOptions::new().mixed_types(),
        (None, true) => NumericOptions::new().fixed_point(),
        (Some(scale), false) => match precision {
            Some(digits) => {
                NumericOptions::new().result_type(DecimalDType::try_new(digits, to_scale(scale)?)?)
            }
            None => NumericOptions::new().scale(to_scale(scale)?),
        },
        (Some(_), true) => {
            return Err(error!(
                InvalidArgument,
                "`fixed_point` keeps the operands' scale, so it takes no `scale`"
            )
            .into());
        }
    };
    options = options.storage(ARROW_STORAGE);
    if let Some(rounding) = rounding {
        options = options.rounding(rounding.parse()?);
    }
    let (lhs, rhs) =
        (Operand::import_for_arithmetic(a, threads)?, Operand::import_for_arithmetic(b, threads)?);
    if let Some((lhs, rhs)) = lhs.as_decimal().zip(rhs.as_decimal()) {
        return value_of(a.py(), lhs.checked_binary_numeric(&rhs, op, options), threads);
    }
    let operands = match fixed_point {
        true => vec![in_type_of(lhs.clone(), &rhs)?, in_type_of(rhs, &lhs)?],
        false => vec![lhs.typing_nulls_as(&one_digit()?)?, rhs.typing_nulls_as(&one_digit()?)?],
    };
    elementwise(a.py(), operands, threads, move |rows| {
        kernels::binary(&rows[0], &rows[1], op, options)
    })
}

/// A result of constants, which has needed no array and no thread.
fn value_of<'py>(
    py: Python<'py>,
    result: Result<impl Into<Scalar>>,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    pool_size(threads)?;
    to_object(py, &result?.into())
}

/// For the fixed-point rule. Nulls, and a constant beside a column, have no type of their own to keep.
fn in_type_of(operand: Operand, other: &Operand) -> Result<Operand> {
    let Some(decimal) = other.dtype().as_exact_number() else {
        return operand.typing_nulls_as(&one_digit()?);
    };
    let dtype = DType::Decimal(decimal, true.into());
    match (operand.typing_nulls_as(&dtype)?, other) {
        (Operand::Constant(number), Operand::Column(_))
            if number.dtype().as_exact_number().is_some() =>
        {
            let row = ConstantArray::new(number, 1).into_array();
            let typed = decilane::cast(&row, &dtype, CastOptions::new().exact());
            Ok(Operand::Constant(typed.map_err(Error::without_row)?.scalar_at(0)?))
        }
        (operand, _) => Ok(operand),
    }
}

#[pyfunction]
pub(crate) fn compare<'py>(
    operator: &str,
    a: &Object<'py>,
    b: &Object<'py>,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    compare_operands(a.py(), operator, [Operand::import(a)?, Operand::import(b)?], threads)
}

pub(crate) fn compare_operands<'py>(
    py: Python<'py>,
    operator: &str,
    [lhs, rhs]: [Operand; 2],
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    let op = CompareOp::ALL.into_iter().find(|op| op.to_string() == operator);
    let op = op.ok_or_else(|| error!(InvalidArgument, "`{operator}` is no comparison"))?;
    if let Some(order) = lhs.as_decimal().zip(rhs.as_decimal()).and_then(|(a, b)| a.compare(&b)) {
        return value_of(py, Ok(op.holds(order)), threads);
    }
    let mut operands = vec![lhs.exact()?, rhs.exact()?];
    let has_string = operands
        .iter()
        .any(|operand| matches!(operand, Operand::Constant(scalar) if scalar.as_str().is_some()));
    if !has_string && !matches!(op, CompareOp::Eq | CompareOp::NotEq) {
        let ranked = operands.into_iter().map(|operand| operand.for_ranking(py, threads));
        operands = ranked.collect::<Outcome<_>>()?;
    }
    elementwise(py, operands, threads, move |rows| {
        let (lhs, rhs) = (rows[0].beside(&rows[1])?, rows[1].beside(&rows[0])?);
        to_arrow(&BoundCompare::try_new(op, lhs.dtype(), rhs.dtype())?.run(&lhs, &rhs)?)
    })
}

#[pyfunction]
pub(crate) fn round<'py>(
    x: &Object<'py>,
    scale: i64,
    rounding: &str,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    let (scale, rounding) = (to_scale(scale)?, rounding.parse()?);
    let operand = Operand::import_for_arithmetic(x, threads)?.typing_nulls_as(&one_digit()?)?;
    if let Some(value) = operand.as_decimal() {
        return value_of(x.py(), value.round(scale, rounding), threads);
    }
    elementwise(x.py(), vec![operand], threads, move |rows| {
        in_usual_width(kernels::round(&rows[0].array, scale, rounding)?)
    })
}

/// Decimals of 128 bits up to 38 digits, and of 256 above, whatever width the operand had.
fn in_usual_width(array: ArrayRef) -> Result<ArrayRef> {
    let usual = field_of(&dtype_of(&plain_field(&array))?)?.data_type().clone();
    if *array.data_type() == usual {
        Ok(array)
    } else {
        kernels::cast(&array, &usual, CastOptions::new())
    }
}

/// With no rounding, the cast is exact.
#[pyfunction]
pub(crate) fn cast<'py>(
    x: &Object<'py>,
    to: TypeName,
    rounding: Option<&str>,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    let options = match rounding {
        Some(rounding) => CastOptions::new().rounding(rounding.parse()?),
        None => CastOptions::new().exact(),
    };
    let dtype = to.dtype()?;
    let field = match to {
        TypeName::Arrow(field) => field.as_ref().clone(),
        TypeName::Own(_) => field_of(&dtype)?,
    };
    converted(x.py(), Operand::import(x)?, field, options, threads, |error| error)?
        .into_object(x.py())
}

/// Casts an operand to the type of `field`. `explain` adds to an error.
pub(crate) fn converted(
    py: Python<'_>,
    operand: Operand,
    field: Field,
    options: CastOptions,
    threads: Option<i64>,
    explain: impl Fn(Error) -> Error + Send + Sync + 'static,
) -> Outcome<Operand> {
    let (dtype, data_type) = (dtype_of(&field)?, field.data_type().clone());
    let has_uint256 = [operand.dtype(), &dtype].iter().any(|own| matches!(own, DType::UInt256(_)));
    let convert = move |rows: &Stretch| {
        let array = match has_uint256 {
            true => to_arrow(&decilane::cast(&rows.viewed()?, &dtype, options)?)?,
            false => rows.array.clone(),
        };
        kernels::cast(&array, &data_type, options)
    };
    computed(py, vec![operand], threads, Some(field), move |rows| {
        convert(&rows[0]).map_err(&explain)
    })
}

#[pyfunction]
pub(crate) fn aggregate<'py>(
    name: &str,
    x: &Object<'py>,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    let all = [Aggregate::Sum, Aggregate::Avg, Aggregate::Min, Aggregate::Max];
    let aggregate = all.into_iter().find(|aggregate| aggregate.to_string() == name);
    let aggregate = aggregate.ok_or_else(|| error!(InvalidArgument, "`{name}` is no aggregate"))?;
    let mut operand = Operand::import_exact(x)?.typing_nulls_as(&one_digit()?)?;
    if matches!(aggregate, Aggregate::Min | Aggregate::Max) {
        operand = operand.for_ranking(x.py(), threads)?;
    }
    let mut parts = each_stretch(x.py(), vec![operand], threads, move |rows| {
        let array = rows[0].viewed()?;
        let mut accumulator = Accumulator::try_new(aggregate, array.dtype())?;
        accumulator.update(&array).map(|()| accumulator)
    })?;
    let mut whole = parts.swap_remove(0);
    parts.iter().try_for_each(|part| whole.merge(part))?;
    let result = whole.finish()?;
    to_object(x.py(), &result.as_decimal().map_or(result, Scalar::from))
}
