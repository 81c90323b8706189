//! A Parquet writer that encodes and compresses its columns side by side.

use std::fs::File;

use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_schema::{ArrowError, SchemaRef};
use decilane_threads::side_by_side;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

/// A row group is held in memory until it has this many bytes or rows.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;

/// Its columns are not nested, so each has one writer.
pub(super) struct ParquetWriter {
    file: SerializedFileWriter<File>,
    factory: ArrowRowGroupWriterFactory,
    /// Those of the open row group, if there is one.
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetWriter {
    pub(super) fn try_new(file: File, schema: SchemaRef) -> Result<Self> {
        let properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        let (file, factory) = ArrowWriter::try_new(file, schema, Some(properties.build()))?
            .into_serialized_writer()?;
        Ok(Self { file, factory, columns: Vec::new(), rows: 0 })
    }

    fn close_row_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for chunk in side_by_side(self.columns.drain(..), ArrowColumnWriter::close) {
            chunk?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }
}

impl RecordBatchWriter for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        if self.columns.is_empty() {
            self.columns =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let written =
            side_by_side(self.columns.iter_mut().zip(columns), |(writer, (field, column))| {
                compute_leaves(field, column)?.iter().try_for_each(|leaf| writer.write(leaf))
            });
        written.into_iter().collect::<Result<()>>()?;
        self.rows += batch.num_rows();
        let bytes: usize =
            self.columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum();
        if bytes >= ROW_GROUP_BYTES || self.rows >= ROW_GROUP_ROWS {
            self.close_row_group()?;
        }
        Ok(())
    }

    fn close(mut self) -> Result<(), ArrowError> {
        self.close_row_group()?;
        Ok(self.file.close().map(drop)?)
    }
}
