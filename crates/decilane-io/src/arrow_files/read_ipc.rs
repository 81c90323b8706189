//! Reading Arrow IPC.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use decilane_arrow::{from_arrow_schema, from_record_batch};
use decilane_dtype::{DType, Result};

use super::{column_names, guarded, unreadable_type};
use crate::progress::Extent;
use crate::reader::Source;
use crate::{BATCH_ROWS, Scan, ScanOptions};

type Batches = Box<dyn RecordBatchReader + Send>;

struct IpcSource {
    /// The file's name and format.
    title: String,
    schema: SchemaRef,
    file: File,
}

/// Both of Arrow's framings go by either extension, so the first bytes decide.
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

pub(crate) fn open_ipc(file: File, name: String) -> Result<Box<dyn Source>> {
    let title = format!("{name} as Arrow IPC");
    let schema = guarded(&title, || reader(file.try_clone()?, None))?.schema();
    Ok(Box::new(IpcSource { title, schema, file }))
}

impl Source for IpcSource {
    fn column_names(&self) -> Vec<String> {
        column_names(&self.schema)
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        unreadable_type(&self.schema, position)
    }

    fn scan(
        self: Box<Self>,
        columns: &[(usize, Option<DType>)],
        options: &ScanOptions,
    ) -> Result<Scan> {
        let Self { title, schema, file } = *self;
        let positions = Vec::from_iter(columns.iter().map(|(position, _)| *position));
        let schema = from_arrow_schema(&guarded(&title, || schema.project(&positions))?)?;
        let mut reader = guarded(&title, || reader(file.try_clone()?, Some(positions)))?;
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
        Ok(Scan::new(schema, batches, (options.progress.clone(), Extent::Bytes(file))))
    }
}
