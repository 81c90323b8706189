//! Writing Parquet and Arrow IPC.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_array::RecordBatchWriter;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use decilane_array::{Batch, CastOptions, Field, Schema, cast};
use decilane_arrow::{to_arrow_schema, to_record_batch};
use decilane_dtype::{DType, DecimalDType, Error, MAX_PRECISION, Result, TimeUnit, bail};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::staged_file::cannot_write;
use crate::writer::{Sink, WriteReport};

/// A Parquet row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 64 << 20;

struct ArrowSink<W> {
    name: String,
    /// The types in the file.
    schema: Schema,
    writer: W,
    rows_written: u64,
}

fn failed(name: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    cannot_write(name, io::Error::other(cause))
}

pub(crate) fn create_parquet(file: File, name: String, schema: &Schema) -> Result<Box<dyn Sink>> {
    if schema.fields().is_empty() {
        bail!(InvalidArgument, "cannot write {name}: Parquet keeps no rows without a column");
    }
    let fields = schema
        .fields()
        .iter()
        .map(|field| Ok(Field::new(field.name(), parquet_type(field.dtype())?)));
    let schema = fields.collect::<Result<Schema>>()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let writer =
        ArrowWriter::try_new(file, Arc::new(to_arrow_schema(&schema)?), Some(properties.build()));
    Ok(Box::new(ArrowSink {
        writer: writer.map_err(|cause| failed(&name, cause))?,
        name,
        schema,
        rows_written: 0,
    }))
}

/// Parquet has neither negative scales nor timestamps in seconds. These types hold the same values.
fn parquet_type(dtype: &DType) -> Result<DType> {
    Ok(match dtype {
        DType::Decimal(decimal, nullability) if decimal.scale() < 0 => {
            let precision =
                (decimal.precision() + decimal.scale().unsigned_abs()).min(MAX_PRECISION);
            DType::Decimal(DecimalDType::try_new(precision, 0)?, *nullability)
        }
        DType::Timestamp(TimeUnit::Second, zone, nullability) => {
            DType::Timestamp(TimeUnit::Millisecond, zone.clone(), *nullability)
        }
        other => other.clone(),
    })
}

pub(crate) fn create_ipc(
    file: File,
    name: String,
    schema: &Schema,
    as_stream: bool,
) -> Result<Box<dyn Sink>> {
    let (arrow_schema, schema) = (to_arrow_schema(schema)?, schema.clone());
    Ok(if as_stream {
        let writer = StreamWriter::try_new_buffered(file, &arrow_schema)
            .map_err(|cause| failed(&name, cause))?;
        Box::new(ArrowSink { name, schema, writer, rows_written: 0 })
    } else {
        let writer = FileWriter::try_new_buffered(file, &arrow_schema)
            .map_err(|cause| failed(&name, cause))?;
        Box::new(ArrowSink { name, schema, writer, rows_written: 0 })
    })
}

impl<W: RecordBatchWriter + Send> Sink for ArrowSink<W> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let columns = self.schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
            cast(column, field.dtype(), CastOptions::new().exact())
                .map_err(|error| error.in_column(field.name()).offset_row(self.rows_written))
        });
        let batch =
            Batch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?, batch.len())?;
        self.rows_written += batch.len() as u64;
        self.writer.write(&to_record_batch(&batch)?).map_err(|cause| failed(&self.name, cause))
    }

    fn finish(self: Box<Self>) -> Result<WriteReport> {
        self.writer.close().map_err(|cause| failed(&self.name, cause))?;
        Ok(WriteReport::default())
    }
}
