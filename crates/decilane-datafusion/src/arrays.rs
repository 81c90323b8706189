//! DataFusion's values as ours, and back.

use datafusion::arrow::array::{self as arrow, AsArray};
use datafusion::arrow::datatypes::{DataType, i256 as arrow_i256};
use datafusion::common::ScalarValue;
use decilane_array::{Array, ArrayRef, Bitmap, CastOptions, ConstantArray, cast};
use decilane_arrow::internal::storage_of;
use decilane_arrow::view_arrow;
use decilane_dtype::{DType, Error, Nullability, Result, ResultStorage, Scalar, error};
use num_bigint::BigInt;

use crate::types::{arrow_decimal, dtype_of, is_uint256};

pub(crate) fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(InvalidData, "{cause}")
}

/// Decimals are checked against their precision when a kernel loads them.
pub(crate) fn import(array: &dyn arrow::Array) -> Result<ArrayRef> {
    let stored = view_arrow(array)?;
    match is_uint256(array.data_type()) {
        true => cast(&stored, &DType::UInt256(Nullability::Nullable), CastOptions::new()),
        false => Ok(stored),
    }
}

/// Gives an array exactly this type, by a cast if it has another.
pub(crate) fn export(
    array: &ArrayRef,
    data_type: &DataType,
    options: CastOptions,
) -> Result<arrow::ArrayRef> {
    let dtype = dtype_of(data_type)?;
    let converted = match array.dtype().eq_ignore_nullability(&dtype) {
        true => array.clone(),
        false => cast(array, &dtype, options.storage(storage_for(data_type)))?,
    };
    let exported = decilane_arrow::internal::export(converted.execute()?, data_type)?;
    if exported.data_type() == data_type {
        return Ok(exported);
    }
    // What is left is a change of layout, such as to views.
    let checked = datafusion::arrow::compute::CastOptions { safe: false, ..Default::default() };
    datafusion::arrow::compute::cast_with_options(&exported, data_type, &checked).map_err(invalid)
}

/// That in which a result needs no further copy.
pub(crate) fn storage_for(data_type: &DataType) -> ResultStorage {
    match data_type.is_decimal() {
        true => ResultStorage::AtLeast(storage_of(data_type)),
        false => ResultStorage::ByType,
    }
}

pub(crate) fn import_scalar(value: &ScalarValue) -> Result<Scalar> {
    import(&value.to_array().map_err(invalid)?)?.scalar_at(0)
}

pub(crate) fn export_scalar(
    value: Scalar,
    data_type: &DataType,
    options: CastOptions,
) -> Result<ScalarValue> {
    // A window asks for one in every row, and the way through an array would take most of its time.
    if let Some(own) = value.as_decimal().filter(|own| arrow_decimal(own.dtype()) == *data_type) {
        let (precision, scale, unscaled) =
            (own.dtype().precision(), own.dtype().scale(), own.unscaled());
        return Ok(match data_type {
            DataType::Decimal128(..) => {
                ScalarValue::Decimal128(unscaled.and_then(|each| each.to_i128()), precision, scale)
            }
            _ => {
                let unscaled = unscaled.map(|each| arrow_i256::from_le_bytes(each.to_le_bytes()));
                ScalarValue::Decimal256(unscaled, precision, scale)
            }
        });
    }
    let array = export(&ConstantArray::new(value, 1).into_array(), data_type, options)?;
    ScalarValue::try_from_array(&array, 0).map_err(invalid)
}

/// The rows in which a filter is true.
pub(crate) fn import_filter(filter: &dyn arrow::Array) -> Result<Bitmap> {
    let values = filter.as_boolean().values();
    let bits = filter.nulls().map_or_else(|| values.clone(), |valid| values & valid.inner());
    Bitmap::try_new(bits.inner().clone().into(), bits.offset(), bits.len())
}

/// The digits of an exact number, without its point.
pub(crate) fn to_big(number: &Scalar) -> Option<BigInt> {
    match number.as_u256() {
        Some(unsigned) => {
            Some(BigInt::from_bytes_le(num_bigint::Sign::Plus, &unsigned.to_bits().to_le_bytes()))
        }
        None => Some(BigInt::from_signed_bytes_le(&number.as_integer()?.to_le_bytes())),
    }
}
