//! Reading Parquet and Arrow IPC.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use decilane_arrow::{from_arrow_schema, from_record_batch};
use decilane_dtype::{DType, Result, error};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::reader::Source;
use crate::{BATCH_ROWS, Scan};

type Batches = Box<dyn RecordBatchReader + Send>;

struct ArrowSource {
    /// The file's name and format.
    title: String,
    schema: SchemaRef,
    /// Starts to read the columns at some positions.
    start: Box<dyn FnOnce(Vec<usize>) -> Result<Batches, ArrowError> + Send>,
}

/// Runs a step of arrow-rs, whose readers panic on some damaged files.
fn guarded<T, E: Display>(title: &str, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|cause| error!(InvalidData, "cannot read {title}: {cause}")),
        Err(_) => Err(error!(InvalidData, "cannot read {title}: the file is damaged")),
    }
}

pub(crate) fn open_parquet(file: File, name: String) -> Result<Box<dyn Source>> {
    let title = format!("{name} as Parquet");
    let builder = guarded(&title, || ParquetRecordBatchReaderBuilder::try_new(file))?;
    let schema = builder.schema().clone();
    let start = move |columns| {
        let projection = ProjectionMask::roots(builder.parquet_schema(), columns);
        Ok(Box::new(builder.with_projection(projection).with_batch_size(BATCH_ROWS).build()?)
            as Batches)
    };
    Ok(Box::new(ArrowSource { title, schema, start: Box::new(start) }))
}

/// Both of Arrow's framings go by either extension, so the first bytes decide.
pub(crate) fn open_ipc(file: File, name: String) -> Result<Box<dyn Source>> {
    fn reader(mut file: File, columns: Option<Vec<usize>>) -> Result<Batches, ArrowError> {
        let len = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        Ok(match file.fill_buf()?.starts_with(b"ARROW1") {
            true => Box::new(FileReader::try_new(file, columns)?),
            // arrow-rs takes a part of a message's first word for the end of the stream.
            false if len % 4 != 0 => {
                return Err(ArrowError::IpcError("it is cut short, or is no stream".into()));
            }
            false => Box::new(StreamReader::try_new(file, columns)?),
        })
    }
    let title = format!("{name} as Arrow IPC");
    let schema = guarded(&title, || reader(file.try_clone()?, None))?.schema();
    Ok(Box::new(ArrowSource {
        title,
        schema,
        start: Box::new(move |columns| reader(file, Some(columns))),
    }))
}

impl Source for ArrowSource {
    fn column_names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        let is_readable = from_arrow_schema(&self.schema.project(&[position]).ok()?).is_ok();
        (!is_readable).then(|| self.schema.field(position).data_type().to_string())
    }

    fn scan(self: Box<Self>, columns: &[(usize, Option<DType>)]) -> Result<Scan> {
        let Self { title, schema, start } = *self;
        let positions = Vec::from_iter(columns.iter().map(|(position, _)| *position));
        let schema = from_arrow_schema(&guarded(&title, || schema.project(&positions))?)?;
        let mut reader = guarded(&title, || start(positions))?;
        // An IPC file chooses its own batch size, and results are as long as their batch.
        let mut rest: Option<RecordBatch> = None;
        let batches = std::iter::from_fn(move || {
            let next = rest
                .take()
                .map(Ok)
                .or_else(|| guarded(&title, || reader.next().transpose()).transpose())?;
            Some(next.and_then(|batch| {
                let len = batch.num_rows().min(BATCH_ROWS);
                rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
                from_record_batch(&batch.slice(0, len))
            }))
        });
        Ok(Scan::new(schema, batches))
    }
}
