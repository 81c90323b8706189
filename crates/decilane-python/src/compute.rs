//! Functions of columns and constants.

use std::ops::Range;

use arrow_schema::DataType;
use decilane::arrow::to_record_batch;
use decilane::{
    Accumulator, Aggregate, Array, ArrayRef, Batch, CastOptions, ConstantArray, DType,
    DecimalDType, Error, NumericOp, NumericOptions, Query, Result, Scalar, binary_numeric,
};
use decilane_dtype::{DecimalType, ResultStorage, error};
use decilane_expr::internal::QueryInternals;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::JOB_ROWS;
use crate::column::Column;
use crate::errors::{Outcome, invalid, without_column};
use crate::ranking::for_ranking;
use crate::unchecked::in_one_pass;
use crate::values::{TypeName, to_object, to_scalar};
use crate::worker;

type Object<'py> = Bound<'py, PyAny>;

/// Polars and pandas know no narrower decimals.
const ARROW_STORAGE: ResultStorage = ResultStorage::AtLeast(DecimalType::I128);

#[derive(Clone)]
enum Operand {
    Column(Column),
    Constant(Scalar),
}

impl Operand {
    fn import(object: &Object<'_>) -> Outcome<Self> {
        Ok(match Column::import(object)? {
            Some(column) => Self::Column(column),
            None => Self::Constant(to_scalar(object)?),
        })
    }

    fn import_exact(object: &Object<'_>) -> Outcome<Self> {
        let operand = Self::import(object)?;
        if operand.dtype().is_float() {
            let advice = "convert it with `decilane.cast(x, \"decimal(p,s)\")`, or write a constant as a Decimal";
            return Err(error!(InvalidType, "a float is not exact; {advice}").into());
        }
        Ok(operand)
    }

    fn for_ranking(self, py: Python<'_>, threads: Option<i64>) -> Outcome<Self> {
        match self {
            Self::Column(column) => for_ranking(py, column, threads).map(Self::Column),
            constant => Ok(constant),
        }
    }

    fn dtype(&self) -> &DType {
        match self {
            Self::Column(column) => column.dtype(),
            Self::Constant(scalar) => scalar.dtype(),
        }
    }

    fn as_column(&self) -> Option<&Column> {
        if let Self::Column(column) = self { Some(column) } else { None }
    }

    fn rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        match self {
            Self::Column(column) => column.rows(rows),
            Self::Constant(scalar) => {
                Ok(ConstantArray::new(scalar.clone(), rows.len()).into_array())
            }
        }
    }
}

/// Gives a column of nothing but nulls a type that arithmetic takes.
fn as_number(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.dtype() {
        DType::Null => {
            let digit = DType::Decimal(DecimalDType::try_new(1, 0)?, true.into());
            ConstantArray::null(&digit, array.len()).into_array()
        }
        _ => array.clone(),
    })
}

/// Beside a number, nothing but nulls has that number's type, as the fixed-point rule needs.
fn as_number_like(array: &ArrayRef, other: &ArrayRef, fixed_point: bool) -> Result<ArrayRef> {
    match (array.dtype(), other.dtype().as_exact_number()) {
        (DType::Null, Some(decimal)) if fixed_point => {
            Ok(ConstantArray::null(&DType::Decimal(decimal, true.into()), array.len()).into_array())
        }
        _ => as_number(array),
    }
}

/// Does some work on each stretch of the operands' rows, and at least once.
fn each_stretch<T: Send + 'static>(
    py: Python<'_>,
    operands: Vec<Operand>,
    threads: Option<i64>,
    work: impl Fn(&[ArrayRef]) -> Result<T> + Send + Sync + 'static,
) -> Outcome<Vec<T>> {
    let lengths =
        Vec::from_iter(operands.iter().filter_map(Operand::as_column).map(Column::__len__));
    let (len, has_rows) = match lengths[..] {
        [a, b] if a != b => {
            return Err(error!(InvalidArgument, "unequal lengths: {a} and {b} rows").into());
        }
        [len, ..] => (len, true),
        [] => (1, false),
    };
    worker::map(py, threads, len.div_ceil(JOB_ROWS).max(1), move |index| {
        let rows = index * JOB_ROWS..len.min((index + 1) * JOB_ROWS);
        let arrays = operands.iter().map(|operand| operand.rows(rows.clone()));
        let result = arrays.collect::<Result<Vec<_>>>().and_then(|arrays| work(&arrays));
        result.map_err(|error| {
            if has_rows { error.offset_row(rows.start as u64) } else { error.without_row() }
        })
    })
}

/// A column that is named after the first among the operands or, from constants alone, a value.
fn elementwise<'py>(
    py: Python<'py>,
    operands: Vec<Operand>,
    (threads, data_type): (Option<i64>, Option<DataType>),
    kernel: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Outcome<Object<'py>> {
    let Some(name) =
        operands.iter().find_map(Operand::as_column).map(|column| column.name().to_owned())
    else {
        return to_object(py, &each_stretch(py, operands, threads, kernel)?[0].scalar_at(0)?);
    };
    let export = move |arrays: &[ArrayRef]| {
        let batch = to_record_batch(&Batch::from_columns([("", kernel(arrays)?)])?)?;
        let checked = arrow_cast::CastOptions { safe: false, ..Default::default() };
        let (own, wanted) = (batch.column(0), data_type.as_ref());
        arrow_cast::cast_with_options(own, wanted.unwrap_or(own.data_type()), &checked)
            .map_err(invalid)
    };
    let chunks = each_stretch(py, operands, threads, export)?;
    let data_type = chunks[0].data_type().clone();
    Ok(Column::try_new(&name, &data_type, chunks)?.into_bound_py_any(py)?)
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
    let mut operands = vec![Operand::import_exact(a)?, Operand::import_exact(b)?];
    // A constant has no type of its own to keep.
    if fixed_point
        && let [Operand::Column(column), constant @ Operand::Constant(_)]
        | [constant @ Operand::Constant(_), Operand::Column(column)] = &mut operands[..]
        && let (Some(dtype), number) =
            (column.dtype().as_exact_number(), as_number(&constant.rows(0..1)?)?)
        && number.dtype().as_exact_number().is_some()
    {
        let typed = decilane::cast(
            &number,
            &DType::Decimal(dtype, true.into()),
            CastOptions::new().exact(),
        );
        *constant = Operand::Constant(typed.map_err(Error::without_row)?.scalar_at(0)?);
    }
    elementwise(a.py(), operands, (threads, None), move |arrays| {
        let (a, b) = (
            as_number_like(&arrays[0], &arrays[1], fixed_point)?,
            as_number_like(&arrays[1], &arrays[0], fixed_point)?,
        );
        in_one_pass(&a, &b, op, options).map_or_else(|| binary_numeric(&a, &b, op, options), Ok)
    })
}

/// An expression compares any two types exactly, even where no third holds both.
#[pyfunction]
pub(crate) fn compare<'py>(
    operator: &str,
    a: &Object<'py>,
    b: &Object<'py>,
    threads: Option<i64>,
) -> Outcome<Object<'py>> {
    let query = Query::parse([format!("a {operator} b")])?;
    let mut operands = vec![Operand::import_exact(a)?, Operand::import_exact(b)?];
    let has_string = operands
        .iter()
        .any(|operand| matches!(operand, Operand::Constant(scalar) if scalar.as_str().is_some()));
    if !has_string && !query.columns_used_as_numbers().is_empty() {
        let ranked = operands.into_iter().map(|operand| operand.for_ranking(a.py(), threads));
        operands = ranked.collect::<Outcome<_>>()?;
    }
    elementwise(a.py(), operands, (threads, None), move |arrays| {
        let batch = Batch::from_columns(["a", "b"].into_iter().zip(arrays.iter().cloned()))?;
        let result = query.plan(batch.schema()).and_then(|plan| plan.evaluate(&batch));
        Ok(result.map_err(without_column)?.columns()[0].clone())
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
    elementwise(x.py(), vec![Operand::import_exact(x)?], (threads, None), move |arrays| {
        decilane::round(&as_number(&arrays[0])?, scale, rounding)
    })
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
    let data_type = match to {
        TypeName::Arrow(field) => Some(field.into_inner().data_type().clone()),
        TypeName::Own(_) => None,
    };
    elementwise(x.py(), vec![Operand::import(x)?], (threads, data_type), move |arrays| {
        decilane::cast(&arrays[0], &dtype, options)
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
    let mut operand = Operand::import_exact(x)?;
    if matches!(aggregate, Aggregate::Min | Aggregate::Max) {
        operand = operand.for_ranking(x.py(), threads)?;
    }
    let accumulate = move |arrays: &[ArrayRef]| {
        let array = as_number(&arrays[0])?;
        let mut accumulator = Accumulator::try_new(aggregate, array.dtype())?;
        accumulator.update(&array).map(|()| accumulator)
    };
    let mut parts = each_stretch(x.py(), vec![operand], threads, accumulate)?;
    let mut whole = parts.swap_remove(0);
    parts.iter().try_for_each(|part| whole.merge(part))?;
    let result = whole.finish()?;
    to_object(x.py(), &result.as_decimal().map_or(result, Scalar::from))
}
