//! Writing CSV.

use std::io::Write;

use decilane_array::internal::BatchInternals;
use decilane_array::{Batch, Schema};
use decilane_dtype::Result;
use decilane_threads::JobQueue;

use super::print::{Printer, Style};
use crate::staged_file::cannot_write;
use crate::text::Compressed;
use crate::writer::{Sink, WriteReport};

const JOB_ROWS: usize = 1 << 14;

/// What is allowed for a cell's text and place.
const BYTES_PER_CELL: usize = 32;

pub(crate) struct CsvSink<W: Write> {
    output: Compressed<W>,
    name: String,
    style: Style,
    /// It is written with the first lines, so that an error before them leaves no text.
    header: Vec<u8>,
    pending: JobQueue<Result<Printer>>,
    /// Those whose lines have been written. Their buffers serve later jobs.
    spare: Vec<Printer>,
}

impl<W: Write> CsvSink<W> {
    pub(crate) fn new(output: Compressed<W>, name: String, schema: &Schema, style: Style) -> Self {
        let header = style.header(schema);
        Self { output, name, style, header, pending: JobQueue::default(), spare: Vec::new() }
    }

    /// Writes the oldest lines that are being made, and returns whether there were any.
    fn write_lines(&mut self) -> Result<bool> {
        let written = self.pending.pop().transpose().and_then(|printer| {
            let written = (self.output.write(&std::mem::take(&mut self.header)))
                .and_then(|()| self.output.write(printer.as_ref().map_or(&[], Printer::lines)));
            let has_lines = printer.is_some();
            self.spare.extend(printer);
            written.map(|()| has_lines).map_err(|cause| cannot_write(&self.name, cause))
        });
        written.inspect_err(|_| self.pending = JobQueue::default())
    }
}

impl<W: Write + Send> Sink for CsvSink<W> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        for start in (0..batch.len()).step_by(JOB_ROWS) {
            let (rows, style) =
                (batch.slice(start..batch.len().min(start + JOB_ROWS))?, self.style);
            let bytes =
                2 * rows.unfolded_bytes() + BYTES_PER_CELL * rows.len() * rows.columns().len();
            let mut printer = self.spare.pop().unwrap_or_default();
            self.pending.push(bytes, move || printer.print(&rows, style).map(|()| printer));
            while self.pending.is_full() && self.write_lines()? {}
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<WriteReport> {
        while self.write_lines()? {}
        self.output.finish().map_err(|cause| cannot_write(&self.name, cause))?;
        Ok(WriteReport::default())
    }
}

/// A stream has all the rows before an error, however many threads were at work on them.
impl<W: Write> Drop for CsvSink<W> {
    fn drop(&mut self) {
        while !self.pending.is_empty() && self.write_lines().is_ok() {}
    }
}
