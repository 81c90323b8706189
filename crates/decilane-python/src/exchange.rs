//! Columns in the types that another tool asks for.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, FieldRef};
use decilane::{CastOptions, DType, ErrorKind};
use decilane_dtype::error;
use decilane_dtype::internal::DTypeInternals;
use decilane_io::internal::{USUAL_PRECISION, narrowed_type, of_narrowing};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3_arrow::PyField;

use crate::column::{Column, in_python};
use crate::compute::converted;
use crate::errors::{Exception, Outcome};
use crate::operands::Operand;
use crate::values::{dtype_of, field_of};

/// The field that a consumer has requested through the capsule protocol.
pub(crate) fn requested(capsule: &Bound<'_, PyCapsule>) -> PyResult<FieldRef> {
    PyField::from_arrow_pycapsule(capsule).map(PyField::into_inner)
}

/// No value changes, but for one that becomes a float. An error names the column if it has a name.
fn exactly_as(
    py: Python<'_>,
    column: &Column,
    field: Field,
    threads: Option<i64>,
) -> Outcome<Column> {
    let name = column.name().to_owned();
    let blame = move |error| match name.is_empty() {
        true => of_narrowing(error),
        false => of_narrowing(error).in_column(&name),
    };
    let operand = Operand::Column(column.clone());
    match converted(py, operand, field, CastOptions::new().exact(), threads, blame)? {
        Operand::Column(column) => Ok(column),
        Operand::Constant(_) => unreachable!("a column gives a column"),
    }
}

/// A column in a type that Polars has.
#[pyfunction]
pub(crate) fn narrowed(py: Python<'_>, column: Column, threads: Option<i64>) -> Outcome<Column> {
    let dtype = narrowed_type(column.dtype(), USUAL_PRECISION);
    let is_stored_wide = matches!(column.field().data_type(), DataType::Decimal256(..));
    if dtype == *column.dtype() && !is_stored_wide {
        return Ok(column);
    }
    exactly_as(py, &column, field_of(&dtype)?, threads)
}

/// Any other cast, such as from text to bytes, must keep the meaning that the consumer gives it.
fn is_ours_to_cast(own: &DType, requested: &DType) -> bool {
    match own {
        _ if own.eq_ignore_nullability(requested) => true,
        DType::UInt256(_) => true,
        DType::Decimal(..) => requested.is_number(),
        _ => own.is_exact_number() && requested.is_exact_number(),
    }
}

/// The exception for a request that failed, which a program that uses pyarrow can catch as pyarrow's.
fn refusal(py: Python<'_>, exception: Exception) -> PyErr {
    let exception = PyErr::from(exception).into_value(py);
    in_python(py, "as_refusal", (exception,)).map_or_else(|failure| failure, PyErr::from_value)
}

/// The field and the chunks in which a column answers a request. As the protocol allows, it keeps
/// its own type if the cast is left to the consumer.
pub(crate) fn as_requested(
    py: Python<'_>,
    column: &Column,
    field: &FieldRef,
) -> Outcome<(FieldRef, Column)> {
    let can_cast = dtype_of(field).is_ok_and(|dtype| {
        let bound = decilane::BoundCast::try_new(column.dtype(), &dtype, CastOptions::new());
        is_ours_to_cast(column.dtype(), &dtype)
            && *field.data_type() != DataType::Float16
            && !bound.is_err_and(|error| error.kind() == ErrorKind::InvalidType)
    });
    let column = match field.data_type() == column.field().data_type() {
        true => column.clone(),
        false if can_cast => exactly_as(py, column, field.as_ref().clone(), None)
            .map_err(|exception| refusal(py, exception))?,
        false => return Ok((Arc::clone(column.field()), column.clone())),
    };
    if !field.is_nullable()
        && column.chunks().any(|chunk: &ArrayRef| chunk.logical_null_count() > 0)
    {
        let problem = error!(InvalidArgument, "the requested field cannot hold the column's nulls");
        return Err(problem.in_column(column.name()).into());
    }
    Ok((field.clone(), column))
}
