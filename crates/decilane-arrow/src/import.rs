//! From Arrow.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use decilane_array::{
    Array, ArrayRef, Batch, BinaryArray, Bitmap, BoolArray, Buffer, CastOptions, ConstantArray,
    DecimalArray, ForeignDecimalArray, PrimitiveArray, TemporalArray, Utf8Array, Validity, cast,
};
use decilane_dtype::{DType, Nullability, Result, error};

use crate::dictionary::import_dictionary;
use crate::types::{dtype_of, storage_of};
use crate::{from_arrow_schema, invalid};

/// Wraps an Arrow array as a nullable one. A valid decimal beyond its precision is an overflow
/// that names the row. Only a field says that bytes are a `uint256`, so here they stay bytes.
pub fn from_arrow(array: &dyn arrow_array::Array) -> Result<ArrayRef> {
    import(array, Nullability::Nullable)
}

/// As [`from_arrow`], without reading any decimal. A kernel checks each block as it loads it, which
/// is faster if the array is used only once. See [`ForeignDecimalArray`].
pub fn view_arrow(array: &dyn arrow_array::Array) -> Result<ArrayRef> {
    let values = match array.data_type() {
        DataType::Decimal32(..) => array.as_primitive::<Decimal32Type>().values().inner(),
        DataType::Decimal64(..) => array.as_primitive::<Decimal64Type>().values().inner(),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().values().inner(),
        DataType::Decimal256(..) => array.as_primitive::<Decimal256Type>().values().inner(),
        _ => return from_arrow(array),
    };
    let dtype = dtype_of(array.data_type(), Nullability::Nullable)?;
    let decimal = dtype.as_decimal().expect("the array holds decimals");
    let validity = validity_of(array, Nullability::Nullable)?;
    ForeignDecimalArray::from_bytes(
        shared(values),
        storage_of(array.data_type()),
        decimal,
        validity,
    )
    .map(Array::into_array)
}

/// Wraps every column of a record batch, as [`from_arrow`] does. An error names its column.
pub fn from_record_batch(batch: &RecordBatch) -> Result<Batch> {
    let schema = from_arrow_schema(batch.schema_ref())?;
    let columns = schema.fields().iter().zip(batch.columns());
    let columns = columns.map(|(field, column)| {
        let imported =
            import(column, field.dtype().nullability()).and_then(|stored| match field.dtype() {
                DType::UInt256(_) => cast(&stored, field.dtype(), CastOptions::new()),
                _ => Ok(stored),
            });
        imported.map_err(|error| error.in_column(field.name()))
    });
    Batch::try_new(schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
}

fn import(array: &dyn arrow_array::Array, nullability: Nullability) -> Result<ArrayRef> {
    let dtype = dtype_of(array.data_type(), nullability)?;
    let recast =
        |data_type| import(&arrow_cast::cast(array, data_type).map_err(invalid)?, nullability);
    match array.data_type() {
        DataType::Null => return Ok(ConstantArray::null(&dtype, array.len()).into_array()),
        DataType::Float16 => return recast(&DataType::Float32),
        // Arrow's own cast truncates toward zero, and makes a null of a day out of range.
        DataType::Date64 => {
            let ticks = recast(&DataType::Timestamp(TimeUnit::Millisecond, None))?;
            return cast(&ticks, &dtype, CastOptions::new());
        }
        DataType::Utf8 | DataType::Utf8View => return recast(&DataType::LargeUtf8),
        DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            return recast(&DataType::LargeBinary);
        }
        DataType::Dictionary(_, values) => {
            // What counts is the first row that uses a bad value, if any does.
            return import_dictionary(array.as_any_dictionary()).or_else(|_| recast(values));
        }
        _ => {}
    }

    let validity = validity_of(array, nullability)?;
    let values = || {
        let (data, width) = (array.to_data(), array.data_type().primitive_width().unwrap_or(0));
        shared(&data.buffers()[0])
            .slice(data.offset() * width..(data.offset() + data.len()) * width)
    };
    match &dtype {
        DType::Bool(_) => BoolArray::try_new(bitmap(array.as_boolean().values())?, validity)
            .map(Array::into_array),
        DType::Utf8(_) => {
            let strings = array.as_string::<i64>();
            let offsets = Buffer::from_bytes(shared(strings.offsets().inner().inner()))?;
            Utf8Array::try_new(offsets, shared(strings.values()), validity).map(Array::into_array)
        }
        DType::Binary(_) => {
            let rows = array.as_binary::<i64>();
            let offsets = Buffer::from_bytes(shared(rows.offsets().inner().inner()))?;
            BinaryArray::try_new(offsets, shared(rows.values()), validity).map(Array::into_array)
        }
        DType::Decimal(decimal, _) => {
            DecimalArray::from_bytes(values(), storage_of(array.data_type()), *decimal, validity)
                .map(Array::into_array)
                .map_err(|error| error.with_hint("the data breaks the precision that it declares"))
        }
        _ => {
            let ptype = dtype
                .storage_ptype()
                .ok_or_else(|| error!(InvalidType, "{dtype} is not supported"))?;
            let numbers = PrimitiveArray::from_bytes(values(), ptype, validity)?.into_array();
            if dtype.is_temporal() {
                TemporalArray::try_new(&dtype, numbers).map(Array::into_array)
            } else {
                Ok(numbers)
            }
        }
    }
}

fn validity_of(array: &dyn arrow_array::Array, nullability: Nullability) -> Result<Validity> {
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            Validity::Bitmap(bitmap(nulls.inner())?).with_nullability(nullability, array.len())
        }
        None => Ok(nullability.into()),
    }
}

fn shared(buffer: &arrow_buffer::Buffer) -> Bytes {
    buffer.clone().into()
}

fn bitmap(bits: &BooleanBuffer) -> Result<Bitmap> {
    Bitmap::try_new(shared(bits.inner()), bits.offset(), bits.len())
}
