//! Reading CSV: one pass to infer the types, and one for the values.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use decilane_array::{Array, ArrayRef, Batch, Bitmap, Field, Schema, Utf8Array, Validity};
use decilane_dtype::{DType, Error, Nullability, Result, bail};
use decilane_lanes::RowMask;
use decilane_lanes::internal::{SpanColumn, join_spans};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytes;

use super::examine::{Examined, Until, examine};
use super::layout::Layout;
use super::pass::{Pass, Position, Table, Work};
use super::records::Records;
use super::rows::End;
use crate::inference::{Evidence, Findings};
use crate::progress::Progress;
use crate::shared_file::SharedFile;
use crate::source::{RowFilter, Source, Wanted, is_numeric, spooled};
use crate::{BATCH_BYTES, Scan, ScanOptions};

/// A stretch of this size stays in a core's own cache, with the ends of its cells.
const STRETCH_BYTES: usize = 512 << 10;

/// A wide table has longer stretches, so that each column still has many cells in one.
const STRETCH_BYTES_PER_COLUMN: usize = 8 << 10;

/// UTF-8 text in a file.
pub(super) struct Text {
    file: SharedFile,
    name: Arc<str>,
    /// After any byte-order mark.
    start: u64,
}

impl Text {
    /// UTF-16 is first decoded into a temporary file.
    pub(super) fn open(file: File, name: &str) -> Result<Self> {
        let cannot_read = |cause| Error::io(format_args!("cannot read {name}"), cause);
        let file = SharedFile::start_of(file).map_err(cannot_read)?;
        let mut head = Vec::new();
        file.at(0).take(3).read_to_end(&mut head).map_err(cannot_read)?;
        match Encoding::for_bom(&head).unwrap_or((UTF_8, 0)) {
            (encoding, mark_len) if encoding == UTF_8 => {
                Ok(Self { file, name: name.into(), start: mark_len as u64 })
            }
            _ => Self::open(spooled(DecodeReaderBytes::new(file), name)?, name),
        }
    }

    pub(super) fn records(&self, delimiter: u8) -> Records {
        Records::new(self.file.at(self.start), &self.name, delimiter)
    }

    /// The rows that follow a header, which has just been read.
    pub(super) fn table_after(
        &self,
        header: &Records,
        delimiter: u8,
        width: usize,
        end: End,
    ) -> Table {
        Table {
            file: self.file.clone(),
            name: self.name.clone(),
            delimiter,
            width,
            first: Position { byte: self.start + header.bytes_read, line: header.line, row: 0 },
            end,
            stretch_bytes: (STRETCH_BYTES_PER_COLUMN * width).clamp(STRETCH_BYTES, BATCH_BYTES)
                as u64,
        }
    }
}

pub(crate) struct CsvSource {
    text: Text,
    usual_delimiter: u8,
    layout: Layout,
    footer_rows: Option<u64>,
    /// It is known once the file has been examined.
    end: End,
}

impl CsvSource {
    pub(crate) fn open(file: File, name: &str, usual_delimiter: u8) -> Result<Self> {
        let text = Text::open(file, name)?;
        let layout =
            Layout::detect(usual_delimiter, None, name, |delimiter| text.records(delimiter))?;
        Ok(Self { text, usual_delimiter, layout, footer_rows: None, end: End::OfFileWithoutTotals })
    }

    fn table(&self) -> Result<Table> {
        let Layout { delimiter, header_line, names } = &self.layout;
        let mut header = self.text.records(*delimiter).skip_to(*header_line)?;
        header.advance()?;
        Ok(self.text.table_after(&header, *delimiter, names.len(), self.end))
    }

    fn count_rows_above(&self, footer_rows: u64, progress: &Progress) -> Result<u64> {
        let mut pass = Pass::new(Table { width: 0, end: End::OfFile, ..self.table()? });
        let nothing: Work<()> = Arc::new(|_| ());
        while pass.next(&nothing).map_err(Error::without_row)?.is_some() {
            progress.report(&pass.extent(), pass.rows())?;
        }
        if pass.rows() < footer_rows {
            bail!(
                InvalidArgument,
                "{} has fewer rows than the {footer_rows} of its footer",
                self.text.name
            );
        }
        Ok(pass.rows() - footer_rows)
    }

    /// Whether any column plainly has them. That takes a pass of its own.
    fn has_decimal_commas(&self, progress: &Progress) -> Result<bool> {
        let start =
            |position| Examined { position, evidence: Evidence::new(None, "").of_numbers_only() };
        let mut columns = Vec::from_iter((0..self.layout.names.len()).map(start));
        examine(
            &self.table()?,
            &mut columns,
            Evidence::may_have_decimal_commas,
            Until::NoColumnIsOpen,
            progress,
        )?;
        Ok(columns.iter().any(|column| column.evidence.has_decimal_commas()))
    }
}

impl Source for CsvSource {
    fn column_names(&self) -> Vec<String> {
        self.layout.names.clone()
    }

    fn set_header_line(&mut self, line: u64) -> Result<()> {
        let open = |delimiter| self.text.records(delimiter);
        self.layout = Layout::detect(self.usual_delimiter, Some(line), &self.text.name, open)?;
        Ok(())
    }

    fn set_footer_rows(&mut self, count: u64) -> Result<()> {
        self.footer_rows = Some(count);
        Ok(())
    }

    fn stores_text(&self, _position: usize) -> bool {
        false
    }

    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        let mut progress = progress.take_half();
        self.end = match self.footer_rows {
            None => End::OfFileWithoutTotals,
            Some(0) => End::OfFile,
            Some(count) => End::After(self.count_rows_above(count, &progress.take_half())?),
        };
        let is_inferred = |column: &Wanted| column.declared.as_ref().is_none_or(is_numeric);
        let start = |column: &Wanted| Examined {
            position: column.position,
            evidence: options.evidence_for(column),
        };
        let mut examined =
            Vec::from_iter(columns.iter().filter(|column| is_inferred(column)).map(start));
        if !examined.is_empty() {
            examine(
                &self.table()?,
                &mut examined,
                |evidence| !evidence.is_settled(),
                Until::EndOfTable,
                &progress,
            )?;
        }

        let gathered = || examined.iter().map(|column| &column.evidence);
        let commas_matter = options.decimal_mark.is_none()
            && gathered().any(|evidence| options.is_survey || evidence.depends_on_other_columns());
        let has_decimal_commas = gathered().any(Evidence::has_decimal_commas)
            || (commas_matter && self.has_decimal_commas(&progress.at_end())?);
        let mut gathered = examined.into_iter().map(|column| column.evidence);
        Ok(Findings {
            evidence: columns
                .iter()
                .map(|column| is_inferred(column).then(|| gathered.next())?)
                .collect(),
            is_csv: true,
            comma_is_delimiter: self.layout.delimiter == b',',
            has_decimal_commas,
        })
    }

    /// The rows come as text, which the scan casts.
    fn scan(&mut self, columns: &[Wanted], _: RowFilter, progress: Progress) -> Result<Scan> {
        let text = |column: &Wanted| Field::new(&column.name, DType::Utf8(Nullability::Nullable));
        let schema = Schema::from_iter(columns.iter().map(text));
        let (columns, shared) = (columns.to_vec(), schema.clone());
        let work: Work<Result<Batch>> = Arc::new(move |cells| {
            let arrays = columns.iter().map(|column| {
                let keeps_spaces = matches!(column.declared, Some(DType::Utf8(_)));
                let array = to_array(cells.column(column.position, keeps_spaces));
                array.map_err(|error| {
                    error.in_column(&column.name).with_hint("save the file as UTF-8")
                })
            });
            Batch::try_new(shared.clone(), arrays.collect::<Result<_>>()?, cells.len())
        });
        let mut pass = Pass::new(self.table()?);
        let extent = pass.extent();
        let batches = std::iter::from_fn(move || {
            Some(pass.next(&work).transpose()?.and_then(|stretch| stretch.outcome))
        });
        Ok(Scan::new(schema, batches, (progress, extent)))
    }
}

/// An empty cell is a null.
fn to_array(SpanColumn { text, spans }: SpanColumn<'_>) -> Result<ArrayRef> {
    let mut joined = Vec::new();
    let mut offsets = vec![0];
    join_spans(text, spans, &mut joined, &mut offsets);
    let mut validity = Validity::AllValid;
    if spans.iter().fold(false, |has_null, span| has_null | (span.len == 0)) {
        let filled = |rows: std::ops::Range<usize>| {
            Ok(RowMask::from_fn(rows.len(), |row| spans[rows.start + row].len > 0))
        };
        validity = Bitmap::from_blocks(spans.len(), filled)?.into();
    }
    Utf8Array::try_new(offsets.into(), joined.into(), validity).map(Array::into_array)
}
