//! Functions of columns and constants.

use arrow_array::ArrayRef;
use decilane::arrow::{kernels, to_arrow};
use decilane::{
    Accumulator, Aggregate, Array, BoundCompare, CastOptions, CompareOp, ConstantArray, DType,
    DecimalDType, DecimalType, Error, NumericOp, NumericOptions, Result, ResultStorage, Scalar,
};
use decilane_dtype::error;
use pyo3::prelude::*;

use crate::errors::Outcome;
use crate::operands::{Object, Operand, computed, each_stretch, elementwise};
use crate::values::{TypeName, dtype_of, field_of, plain_field, to_object};

/// Polars and pandas know no narrower decimals.
const ARROW_STORAGE: ResultStorage = ResultStorage::AtLeast(DecimalType::I128);

/// The type that arithmetic gives to nothing but nulls.
fn one_digit() -> Result<DType> {
    Ok(DType::Decimal(DecimalDType::try_new(1, 0)?, true.into()))
}

#[derive(FromPyObject)]
pub(crate) struct Rule(Option<i64>, Option<String>, bool);

fn to_scale(scale: i64) -> Result<i8> {
    i8::try_from(scale)
        .map_err(|_| error!(InvalidType, "a scale lies between -128 and 76, and {scale} does not"))
}

#[pyfunction]
pub(crate) fn arithmetic<'py>(
    operator: &str,
    a: &Object<'py>,
    b: &Object<'py>,
    rule: Rule,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    let Rule(scale, rounding, fixed_point) = rule;
    let op = NumericOp::ALL.into_iter().find(|op| op.to_string() == operator);
    let op = op.ok_or_else(|| error!(InvalidArgument, "`{operator}` is no operator"))?;
    let mut options = match (scale, fixed_point) {
        (None, false) => NumericOptions::new().mixed_types(),
        (None, true) => NumericOptions::new().fixed_point(),
        (Some(scale), false) => NumericOptions::new().scale(to_scale(scale)?),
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
    let operands = match fixed_point {
        true => vec![in_type_of(lhs.clone(), &rhs)?, in_type_of(rhs, &lhs)?],
        false => vec![lhs.typing_nulls_as(&one_digit()?)?, rhs.typing_nulls_as(&one_digit()?)?],
    };
    elementwise(a.py(), operands, threads, move |rows| {
        kernels::binary(&rows[0], &rows[1], op, options)
    })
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
    let op = CompareOp::ALL.into_iter().find(|op| op.to_string() == operator);
    let op = op.ok_or_else(|| error!(InvalidArgument, "`{operator}` is no comparison"))?;
    let mut operands = vec![Operand::import_exact(a)?, Operand::import_exact(b)?];
    let has_string = operands
        .iter()
        .any(|operand| matches!(operand, Operand::Constant(scalar) if scalar.as_str().is_some()));
    if !has_string && !matches!(op, CompareOp::Eq | CompareOp::NotEq) {
        let ranked = operands.into_iter().map(|operand| operand.for_ranking(a.py(), threads));
        operands = ranked.collect::<Outcome<_>>()?;
    }
    elementwise(a.py(), operands, threads, move |rows| {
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
    let (operand, data_type) = (Operand::import(x)?, field.data_type().clone());
    let has_uint256 = [operand.dtype(), &dtype].iter().any(|own| matches!(own, DType::UInt256(_)));
    let converted = computed(x.py(), vec![operand], threads, Some(field), move |rows| {
        let array = match has_uint256 {
            true => to_arrow(&decilane::cast(&rows[0].viewed()?, &dtype, options)?)?,
            false => rows[0].array.clone(),
        };
        kernels::cast(&array, &data_type, options)
    });
    converted?.into_object(x.py())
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
