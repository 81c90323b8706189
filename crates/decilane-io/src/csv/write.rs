//! Writing CSV.

use std::io::Write;
use std::sync::Arc;

use csv_core::WriterBuilder;
use decilane_array::internal::BatchInternals;
use decilane_array::{Array, Batch, CastOptions, Schema, Utf8Array, cast};
use decilane_dtype::{DType, Nullability, Result};
use decilane_threads::JobQueue;

use crate::staged_file::cannot_write;
use crate::writer::{Sink, WriteReport};

/// The characters with which a spreadsheet starts a formula.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r";

const JOB_ROWS: usize = 1 << 15;

/// What is allowed for a cell's text and offset.
const BYTES_PER_CELL: usize = 32;

pub(crate) struct CsvSink<W: Write> {
    output: W,
    name: String,
    style: Arc<Style>,
    /// It is written with the first lines, so that an error before them leaves no text.
    header: Vec<u8>,
    pending: JobQueue<Result<Vec<u8>>>,
}

struct Style {
    delimiter: u8,
    verbatim: bool,
    quoting: csv_core::Writer,
}

impl Style {
    fn push_text(&self, text: &[u8], line: &mut Vec<u8>) {
        // A reader may drop the spaces in front.
        let first = text.iter().find(|&&byte| byte != b' ');
        let is_formula =
            !self.verbatim && first.is_some_and(|first| FORMULA_STARTS.contains(first));
        // Other delimiters are quoted too, since a reader may have to guess which is in use.
        let is_quoted = self.quoting.should_quote(text)
            || text.trim_ascii().len() < text.len()
            || text.iter().any(|byte| b",;\t|".contains(byte));
        line.extend(is_quoted.then_some(b'"'));
        line.extend(is_formula.then_some(b'\''));
        let start = line.len();
        line.resize(start + 2 * text.len(), 0);
        let (_, _, written) = csv_core::quote(text, &mut line[start..], b'"', b'"', true);
        line.truncate(start + written);
        line.extend(is_quoted.then_some(b'"'));
    }

    fn lines(&self, batch: &Batch) -> Result<Vec<u8>> {
        let (mut columns, mut lines) = (Vec::new(), Vec::new());
        for column in batch.columns() {
            let texts = cast(column, &DType::Utf8(Nullability::Nullable), CastOptions::new())?
                .execute::<Utf8Array>()?;
            columns.push((texts.validity()?, texts, matches!(column.dtype(), DType::Utf8(_))));
        }
        for row in 0..batch.len() {
            let start = lines.len();
            for (validity, texts, is_text) in &columns {
                match (validity.is_valid(row), is_text) {
                    (false, _) => {}
                    (true, true) => self.push_text(texts.row_bytes(row), &mut lines),
                    (true, false) => lines.extend_from_slice(texts.row_bytes(row)),
                }
                lines.push(self.delimiter);
            }
            self.end_line(&mut lines, start, columns.len());
        }
        Ok(lines)
    }

    /// Ends the line that starts at `start`, each of whose `cells` is followed by a delimiter.
    fn end_line(&self, text: &mut Vec<u8>, start: usize, cells: usize) {
        text.truncate(text.len() - cells.min(1));
        // A row of nulls must not look like a blank line, which readers skip.
        if text[start..].iter().all(|byte| *byte == self.delimiter) {
            text.splice(start..start, *b"\"\"");
        }
        text.push(b'\n');
    }
}

impl<W: Write> CsvSink<W> {
    pub(crate) fn new(
        output: W,
        name: String,
        schema: &Schema,
        delimiter: u8,
        verbatim: bool,
    ) -> Self {
        let style = Style {
            delimiter,
            verbatim,
            quoting: WriterBuilder::new().delimiter(delimiter).build(),
        };
        let mut header = Vec::new();
        for field in schema.fields() {
            style.push_text(field.name().as_bytes(), &mut header);
            header.push(delimiter);
        }
        style.end_line(&mut header, 0, schema.fields().len());
        Self { output, name, style: style.into(), header, pending: JobQueue::default() }
    }

    /// Writes the oldest lines that are being made, and returns whether there were any.
    fn write_lines(&mut self) -> Result<bool> {
        let written = self.pending.pop().transpose().and_then(|lines| {
            let written = (self.output.write_all(&std::mem::take(&mut self.header)))
                .and_then(|()| self.output.write_all(lines.as_deref().unwrap_or_default()))
                .and_then(|()| self.output.flush());
            written.map(|()| lines.is_some()).map_err(|cause| cannot_write(&self.name, cause))
        });
        written.inspect_err(|_| self.pending = JobQueue::default())
    }
}

impl<W: Write + Send> Sink for CsvSink<W> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        for start in (0..batch.len()).step_by(JOB_ROWS) {
            let (rows, style) =
                (batch.slice(start..batch.len().min(start + JOB_ROWS))?, self.style.clone());
            let bytes =
                2 * rows.unfolded_bytes() + BYTES_PER_CELL * rows.len() * rows.columns().len();
            self.pending.push(bytes, move || style.lines(&rows));
            while self.pending.is_full() && self.write_lines()? {}
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<WriteReport> {
        while self.write_lines()? {}
        Ok(WriteReport::default())
    }
}

/// A stream has all the rows before an error, however many threads were at work on them.
impl<W: Write> Drop for CsvSink<W> {
    fn drop(&mut self) {
        while !self.pending.is_empty() && self.write_lines().is_ok() {}
    }
}
