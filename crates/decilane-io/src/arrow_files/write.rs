//! Writing Parquet and Arrow IPC.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_array::RecordBatchWriter;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use decilane_array::{Batch, Canonical, CastOptions, Field, Schema, cast};
use decilane_arrow::{to_arrow_schema, to_record_batch};
use decilane_dtype::{DType, DecimalDType, Error, MAX_PRECISION, Result, TimeUnit, bail};
use decilane_threads::side_by_side;

use super::write_parquet::ParquetWriter;

use crate::staged_file::cannot_write;
use crate::writer::{Sink, WriteReport};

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
    let writer = ParquetWriter::try_new(file, Arc::new(to_arrow_schema(&schema)?));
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
        let start = self.rows_written;
        let columns =
            side_by_side(self.schema.fields().iter().zip(batch.columns()), |(field, column)| {
                let decoded = cast(column, field.dtype(), CastOptions::new().exact())
                    .and_then(|cast| cast.execute());
                decoded
                    .map(Canonical::into_array)
                    .map_err(|error| error.in_column(field.name()).offset_row(start))
            });
        let columns = columns.into_iter();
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
