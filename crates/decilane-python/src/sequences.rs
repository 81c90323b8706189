//! Columns from Python's own sequences, and from NumPy's.

use bytes::Bytes;
use decilane::arrow::to_arrow;
use decilane::{
    Array, ArrayRef, DType, Nullability, PType, PrimitiveArray, Result, Scalar, Validity,
};
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{error, least_supertype};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::JOB_ROWS;
use crate::column::Column;
use crate::errors::Outcome;
use crate::values::{field_of, is_integer, try_scalar};

const I64: DType = DType::Primitive(PType::I64, Nullability::Nullable);
const UINT256: DType = DType::UInt256(Nullability::Nullable);

/// Its type is the narrowest that holds every value. Ints that all fit `i64` are that.
#[pyfunction]
pub(crate) fn column_of_values(values: &Bound<'_, PyList>) -> Outcome<Column> {
    let mut scalars = Vec::with_capacity(values.len());
    let mut dtype = DType::Null;
    let mut are_words = true;
    for (row, value) in values.iter().enumerate() {
        let scalar = try_scalar(&value)?.map_err(|error| error.at_row(row))?;
        dtype = common_type(&dtype, scalar.dtype()).map_err(|error| error.at_row(row))?;
        are_words &= scalar.is_null() || (is_integer(&value)? && value.extract::<i64>().is_ok());
        scalars.push(scalar);
        if row % JOB_ROWS == 0 {
            values.py().check_signals()?;
        }
    }
    let dtype = if are_words && dtype != DType::Null { I64 } else { dtype.as_nullable() };
    let chunks = scalars.chunks(JOB_ROWS).enumerate().map(|(index, scalars)| {
        chunk_of(scalars, &dtype).map_err(|error| error.offset_row((index * JOB_ROWS) as u64))
    });
    Ok(Column::try_new("", &field_of(&dtype)?, chunks.collect::<Result<Vec<_>>>()?)?)
}

fn common_type(so_far: &DType, next: &DType) -> Result<DType> {
    match least_supertype(so_far, next) {
        Some(common) => Ok(common),
        None if so_far.is_whole() && next.is_whole() => Ok(UINT256),
        None => {
            Err(error!(InvalidType, "no type holds both this {next} and the {so_far} above it"))
        }
    }
}

fn chunk_of(scalars: &[Scalar], dtype: &DType) -> Result<arrow_array::ArrayRef> {
    let typed = scalars.iter().enumerate().map(|(row, scalar)| match scalar {
        _ if scalar.is_null() => Ok(Scalar::null(dtype)),
        _ if scalar.dtype().eq_ignore_nullability(dtype) => Ok(scalar.clone()),
        _ => Scalar::parse(&scalar.to_string(), dtype).map_err(|error| error.at_row(row)),
    });
    let array = ArrayRef::from_scalars(dtype, &typed.collect::<Result<Vec<_>>>()?)?;
    decilane_arrow::internal::export(array.execute()?, field_of(dtype)?.data_type())
}

/// Takes little-endian numbers of a type such as `i64`.
#[pyfunction]
pub(crate) fn column_of_bytes(bytes: &[u8], type_name: &str) -> Outcome<Column> {
    let dtype: DType = type_name.parse()?;
    let ptype = dtype.storage_ptype().ok_or_else(|| error!(InvalidType, "{dtype} is no number"))?;
    let numbers =
        PrimitiveArray::from_bytes(Bytes::copy_from_slice(bytes), ptype, Validity::AllValid)?;
    Ok(Column::try_new("", &field_of(&dtype)?, [to_arrow(&numbers.into_array())?])?)
}
