//! Writing Arrow IPC.

use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use decilane_array::internal::BatchInternals;
use decilane_array::{Batch, Schema};
use decilane_arrow::{to_arrow_schema, to_record_batch};
use decilane_dtype::Result;
use decilane_threads::JobQueue;

use super::failed;
use crate::writer::{Output, Sink, WriteReport};

/// What is allowed for a decoded value.
const BYTES_PER_VALUE: usize = 16;

struct IpcSink<W> {
    name: String,
    writer: W,
    /// The batches being decoded.
    pending: JobQueue<Result<RecordBatch>>,
}

pub(crate) fn create_ipc(
    file: Output,
    name: String,
    schema: &Schema,
    as_stream: bool,
) -> Result<Box<dyn Sink>> {
    let (schema, pending) = (to_arrow_schema(schema)?, JobQueue::default());
    Ok(if as_stream {
        let writer =
            StreamWriter::try_new_buffered(file, &schema).map_err(|cause| failed(&name, cause))?;
        Box::new(IpcSink { name, writer, pending })
    } else {
        let writer =
            FileWriter::try_new_buffered(file, &schema).map_err(|cause| failed(&name, cause))?;
        Box::new(IpcSink { name, writer, pending })
    })
}

impl<W: RecordBatchWriter> IpcSink<W> {
    /// Returns whether there was one left.
    fn write_oldest(&mut self) -> Result<bool> {
        let Some(batch) = self.pending.pop().transpose()? else {
            return Ok(false);
        };
        self.writer.write(&batch).map(|()| true).map_err(|cause| failed(&self.name, cause))
    }
}

impl<W: RecordBatchWriter + Send> Sink for IpcSink<W> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let (bytes, batch) = (
            batch.unfolded_bytes() + BYTES_PER_VALUE * batch.len() * batch.columns().len(),
            batch.clone(),
        );
        self.pending.push(bytes, move || to_record_batch(&batch));
        while self.pending.is_full() && self.write_oldest()? {}
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<WriteReport> {
        while self.write_oldest()? {}
        self.writer.close().map_err(|cause| failed(&self.name, cause))?;
        Ok(WriteReport::default())
    }
}
