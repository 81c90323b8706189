//! Writing Parquet: each row group is a job, and its columns are encoded side by side.

use std::sync::Arc;

use decilane_array::{Batch, CastOptions, Field, Schema, cast};
use decilane_arrow::{to_arrow_schema, to_record_batch};
use decilane_dtype::{DType, DecimalDType, MAX_PRECISION, Result, TimeUnit, bail};
use decilane_threads::{JobQueue, side_by_side};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;

use super::failed;
use super::parquet_dictionary::is_worth_a_dictionary;
use crate::writer::{Output, Sink, WriteReport};

/// A row group ends once its rows take this much memory, or are this many.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;

/// What is allowed for the encoded form of a value, beside the value itself.
const BYTES_PER_VALUE: usize = 4;

struct Encoder {
    name: String,
    /// The types in the file.
    schema: Schema,
    arrow_schema: arrow_schema::SchemaRef,
}

struct ParquetSink {
    encoder: Arc<Encoder>,
    file: SerializedFileWriter<Output>,
    /// The rows of the next row group.
    held: Vec<Batch>,
    held_bytes: usize,
    rows_written: u64,
    groups_started: usize,
    pending: JobQueue<Result<Vec<ArrowColumnChunk>>>,
}

pub(crate) fn create_parquet(file: Output, name: String, schema: &Schema) -> Result<Box<dyn Sink>> {
    if schema.fields().is_empty() {
        bail!(InvalidArgument, "cannot write {name}: Parquet keeps no rows without a column");
    }
    let fields = schema
        .fields()
        .iter()
        .map(|field| Ok(Field::new(field.name(), parquet_type(field.dtype())?)));
    let schema = fields.collect::<Result<Schema>>()?;
    let arrow_schema = Arc::new(to_arrow_schema(&schema)?);
    let (file, _) = ArrowWriter::try_new(file, arrow_schema.clone(), Some(properties().build()))
        .and_then(ArrowWriter::into_serialized_writer)
        .map_err(|cause| failed(&name, cause))?;
    let encoder = Arc::new(Encoder { name, schema, arrow_schema });
    let (held, held_bytes, rows_written, groups_started, pending) = Default::default();
    Ok(Box::new(ParquetSink {
        encoder,
        file,
        held,
        held_bytes,
        rows_written,
        groups_started,
        pending,
    }))
}

fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()))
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

impl Encoder {
    /// The table's own factory starts the writers of all columns at once, at 72 KiB each.
    fn writer_for(
        &self,
        index: usize,
        group: usize,
        has_dictionary: bool,
    ) -> Result<ArrowColumnWriter, ParquetError> {
        let properties = properties().set_dictionary_enabled(has_dictionary).build();
        let column = self.arrow_schema.project(&[index])?.into();
        let alone = ArrowWriter::try_new(std::io::sink(), column, Some(properties))?;
        let (_, factory) = alone.into_serialized_writer()?;
        Ok(factory.create_column_writers(group)?.pop().expect("a flat column has one writer"))
    }

    fn encode(&self, group: usize, batches: &[Batch]) -> Result<Vec<ArrowColumnChunk>> {
        let failed = |cause| failed(&self.name, cause);
        let chunks = side_by_side(self.schema.fields().iter().enumerate(), |(index, field)| {
            let pieces = Vec::from_iter(batches.iter().map(|batch| batch.columns()[index].clone()));
            // A fault in the column is met again below, where its row is known.
            let has_dictionary = is_worth_a_dictionary(&pieces).unwrap_or(true);
            let mut writer = self.writer_for(index, group, has_dictionary).map_err(failed)?;
            for batch in batches {
                let column =
                    cast(&batch.columns()[index], field.dtype(), CastOptions::new().exact())
                        .and_then(|column| {
                            to_record_batch(&Batch::from_columns([(field.name(), column)])?)
                        })
                        .map_err(|error| {
                            error.in_column(field.name()).offset_row(batch.first_row().unwrap_or(0))
                        })?;
                for leaf in compute_leaves(self.arrow_schema.field(index), column.column(0))
                    .map_err(failed)?
                {
                    writer.write(&leaf).map_err(failed)?;
                }
            }
            writer.close().map_err(failed)
        });
        chunks.into_iter().collect()
    }
}

impl ParquetSink {
    fn start_row_group(&mut self) {
        let (encoder, batches, group) =
            (self.encoder.clone(), std::mem::take(&mut self.held), self.groups_started);
        self.groups_started += 1;
        self.pending
            .push(std::mem::take(&mut self.held_bytes), move || encoder.encode(group, &batches));
    }

    /// Returns whether there was one left.
    fn write_row_group(&mut self) -> Result<bool> {
        let Some(chunks) = self.pending.pop().transpose()? else {
            return Ok(false);
        };
        let written = self.file.next_row_group().and_then(|mut group| {
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()
        });
        written.map(|_| true).map_err(|cause| failed(&self.encoder.name, cause))
    }
}

impl Sink for ParquetSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        for start in (0..batch.len()).step_by(crate::BATCH_ROWS) {
            let rows = batch.slice(start..batch.len().min(start + crate::BATCH_ROWS))?;
            let (len, first_row) = (
                rows.len(),
                self.held.first().and_then(Batch::first_row).unwrap_or(self.rows_written),
            );
            self.held_bytes += rows.nbytes() + BYTES_PER_VALUE * len * rows.columns().len();
            self.held.push(rows.starting_at(self.rows_written));
            self.rows_written += len as u64;
            if self.held_bytes >= ROW_GROUP_BYTES
                || self.rows_written - first_row >= ROW_GROUP_ROWS as u64
            {
                self.start_row_group();
                while self.pending.is_full() && self.write_row_group()? {}
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<WriteReport> {
        if !self.held.is_empty() {
            self.start_row_group();
        }
        while self.write_row_group()? {}
        self.file.finish().map_err(|cause| failed(&self.encoder.name, cause))?;
        Ok(WriteReport::default())
    }
}
