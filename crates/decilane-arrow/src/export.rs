//! To Arrow.

use std::sync::Arc;

use arrow_array::types::{BinaryType, ByteArrayType, Utf8Type};
use arrow_array::{
    BooleanArray, FixedSizeBinaryArray, GenericByteArray, NullArray, RecordBatch,
    RecordBatchOptions, downcast_primitive,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use bytes::Bytes;
use decilane_array::{ArrayRef, Batch, Bitmap, Canonical, PrimitiveArray, Validity};
use decilane_dtype::{Result, bail, error};

use crate::types::{data_type_of, decimal_type, storage_of};
use crate::{invalid, to_arrow_schema};

/// Decodes an array and hands its buffers to Arrow.
///
/// A decimal keeps its storage, and is not copied, if Arrow has a decimal of that width for its
/// precision. Otherwise it is widened to the first that Arrow has.
pub fn to_arrow(array: &ArrayRef) -> Result<arrow_array::ArrayRef> {
    let canonical = array.execute()?;
    let data_type = match &canonical {
        Canonical::Decimal(decimals) => {
            let decimal = decimals.decimal_dtype();
            decimal_type(decimal, decimals.storage().max(decimal.smallest_decimal_value_type()))
        }
        _ => data_type_of(array.dtype())?,
    };
    export(canonical, &data_type)
}

/// Converts a batch to the types of [`to_arrow_schema`], which do not depend on the storage.
pub fn to_record_batch(batch: &Batch) -> Result<RecordBatch> {
    let schema = to_arrow_schema(batch.schema())?;
    let columns = schema.fields().iter().zip(batch.columns());
    let columns = columns.map(|(field, column)| {
        export(column.execute()?, field.data_type()).map_err(|error| error.in_column(field.name()))
    });
    let columns = columns.collect::<Result<_>>()?;
    RecordBatch::try_new_with_options(
        Arc::new(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(batch.len())),
    )
    .map_err(invalid)
}

/// Hands an array to Arrow as `data_type`, which must be its own but for the width of a decimal.
pub fn export(canonical: Canonical, data_type: &DataType) -> Result<arrow_array::ArrayRef> {
    let len = canonical.as_array().len();
    let nulls = match canonical.as_array().validity()? {
        Validity::NonNullable | Validity::AllValid => None,
        validity => Some(NullBuffer::new(boolean_buffer(&validity.to_bitmap(len)))),
    };
    match canonical {
        Canonical::Null(_) => Ok(Arc::new(NullArray::new(len))),
        Canonical::Bool(bools) => {
            Ok(Arc::new(BooleanArray::new(boolean_buffer(bools.bits()), nulls)))
        }
        Canonical::Utf8(texts) => byte_rows::<Utf8Type>(texts.offsets(), texts.text(), nulls),
        Canonical::Binary(rows) => byte_rows::<BinaryType>(rows.offsets(), rows.bytes(), nulls),
        Canonical::UInt256(numbers) => {
            let bytes = numbers.to_be_bytes().into();
            Ok(Arc::new(FixedSizeBinaryArray::try_new(32, bytes, nulls).map_err(invalid)?))
        }
        Canonical::Primitive(numbers) => fixed_width(numbers.bytes(), data_type, nulls),
        Canonical::Decimal(decimals) => {
            fixed_width(decimals.with_storage(storage_of(data_type))?.bytes(), data_type, nulls)
        }
        Canonical::Temporal(times) => {
            fixed_width(times.storage().execute::<PrimitiveArray>()?.bytes(), data_type, nulls)
        }
        other => bail!(InvalidType, "{} has no Arrow type", other.as_array().dtype()),
    }
}

fn fixed_width(
    bytes: &Bytes,
    data_type: &DataType,
    nulls: Option<NullBuffer>,
) -> Result<arrow_array::ArrayRef> {
    macro_rules! wrap {
        ($arrow_type:ty) => {{
            // Empty bytes need not be aligned, which Arrow would refuse.
            let values = if bytes.is_empty() {
                ScalarBuffer::from(Vec::new())
            } else {
                arrow_buffer::Buffer::from(bytes.clone()).into()
            };
            let array = arrow_array::PrimitiveArray::<$arrow_type>::try_new(values, nulls)
                .map_err(invalid)?;
            Ok(Arc::new(array.with_data_type(data_type.clone())))
        }};
    }
    downcast_primitive! {
        data_type => (wrap),
        _ => bail!(InvalidType, "Arrow's {data_type} has no fixed width"),
    }
}

fn byte_rows<T: ByteArrayType<Offset = i32>>(
    offsets: &[i64],
    bytes: &Bytes,
    nulls: Option<NullBuffer>,
) -> Result<arrow_array::ArrayRef> {
    let (start, end) = (offsets[0], offsets[offsets.len() - 1]);
    i32::try_from(end - start).map_err(|_| {
        error!(InvalidArgument, "an Arrow array holds at most 2 GiB of text or bytes; slice it")
    })?;
    let offsets = OffsetBuffer::new(offsets.iter().map(|offset| (offset - start) as i32).collect());
    let values = bytes.slice(start as usize..end as usize).into();
    Ok(Arc::new(GenericByteArray::<T>::try_new(offsets, values, nulls).map_err(invalid)?))
}

fn boolean_buffer(bits: &Bitmap) -> BooleanBuffer {
    let (bytes, offset) = bits.as_raw();
    BooleanBuffer::new(bytes.clone().into(), offset, bits.len())
}
