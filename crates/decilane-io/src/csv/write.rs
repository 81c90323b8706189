//! Writing CSV.

use std::io::Write;

use csv_core::WriterBuilder;
use decilane_array::{Array, Batch, CastOptions, Schema, Utf8Array, cast};
use decilane_dtype::{DType, Nullability, Result};

use crate::staged_file::cannot_write;
use crate::writer::{Sink, WriteReport};

/// The characters with which a spreadsheet starts a formula.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r";

pub(crate) struct CsvSink<W> {
    output: W,
    name: String,
    style: Style,
    /// Text not yet written: at first the header, so that an error in the first batch leaves none.
    pending: Vec<u8>,
}

struct Style {
    delimiter: u8,
    verbatim: bool,
    quoting: csv_core::Writer,
}

impl Style {
    fn push_text(&self, text: &[u8], line: &mut Vec<u8>) {
        let is_formula =
            !self.verbatim && text.first().is_some_and(|first| FORMULA_STARTS.contains(first));
        // Other delimiters are quoted too, since a reader may have to guess which is in use.
        let is_quoted =
            self.quoting.should_quote(text) || text.iter().any(|byte| b",;\t|".contains(byte));
        line.extend(is_quoted.then_some(b'"'));
        line.extend(is_formula.then_some(b'\''));
        let start = line.len();
        line.resize(start + 2 * text.len(), 0);
        let (_, _, written) = csv_core::quote(text, &mut line[start..], b'"', b'"', true);
        line.truncate(start + written);
        line.extend(is_quoted.then_some(b'"'));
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
        let mut pending = Vec::new();
        for field in schema.fields() {
            style.push_text(field.name().as_bytes(), &mut pending);
            pending.push(delimiter);
        }
        style.end_line(&mut pending, 0, schema.fields().len());
        Self { output, name, style, pending }
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.output.write_all(&self.pending).and_then(|()| self.output.flush());
        self.pending.clear();
        written.map_err(|cause| cannot_write(&self.name, cause))
    }
}

impl<W: Write + Send> Sink for CsvSink<W> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut columns = Vec::new();
        for column in batch.columns() {
            let texts = cast(column, &DType::Utf8(Nullability::Nullable), CastOptions::new())?
                .execute::<Utf8Array>()?;
            columns.push((texts.validity()?, texts, matches!(column.dtype(), DType::Utf8(_))));
        }
        for row in 0..batch.len() {
            let start = self.pending.len();
            for (validity, texts, is_text) in &columns {
                match (validity.is_valid(row), is_text) {
                    (false, _) => {}
                    (true, true) => self.style.push_text(texts.row_bytes(row), &mut self.pending),
                    (true, false) => self.pending.extend_from_slice(texts.row_bytes(row)),
                }
                self.pending.push(self.style.delimiter);
            }
            self.style.end_line(&mut self.pending, start, columns.len());
        }
        self.flush()
    }

    fn finish(mut self: Box<Self>) -> Result<WriteReport> {
        self.flush().map(|()| WriteReport::default())
    }
}
