//! Reading CSV: one pass to infer the types, and one for the values.
//!
//! On trial, the first pass reads only a sample, and the second checks that no later cell is news.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use decilane_array::{Array, ArrayRef, Batch, Bitmap, Schema, Utf8Array, Validity};
use decilane_dtype::internal::NoteInternals;
use decilane_dtype::{DType, Error, Note, NoteKind, Result, bail};
use decilane_expr::internal::Use;
use decilane_lanes::RowMask;
use decilane_lanes::internal::{SpanColumn, join_spans};

use super::examine::{Examined, Until, examine, spellings_of};
use super::layout::{Layout, records_of, sample};
use super::pass::{Pass, Position, Table, Work};
use super::rows::End;
use crate::inference::{Conventions, Evidence, Finding, Findings, Verdict};
use crate::options::CsvOptions;
use crate::progress::Progress;
use crate::row_filter::RowFilter;
use crate::source::{Source, TextForm, Wanted};
use crate::text::{ENCODING_HINT, Text};
use crate::{BATCH_BYTES, Scan, ScanOptions};

/// A stretch of this size stays in a core's own cache, with the ends of its cells.
const STRETCH_BYTES: usize = 512 << 10;

/// A wide table has longer stretches, so that each column still has many cells in one.
const STRETCH_BYTES_PER_COLUMN: usize = 8 << 10;

/// A trial's sample is this share of the file, or at least so many bytes.
const SAMPLE_SHARE: u64 = 32;
const LEAST_SAMPLE_BYTES: u64 = 2 << 20;

pub(crate) struct CsvSource {
    text: Text,
    usual_delimiter: u8,
    options: CsvOptions,
    layout: Layout,
    /// These are known once the file has been examined.
    end: End,
    refuses_totals: bool,
    conventions: Arc<Conventions>,
    /// What a sample has shown, by the position of the column.
    unconfirmed: HashMap<usize, Evidence>,
}

impl CsvSource {
    pub(crate) fn open(text: Text, usual_delimiter: u8, options: CsvOptions) -> Result<Self> {
        let layout = Layout::detect(&text, usual_delimiter, &options)?;
        Ok(Self {
            text,
            usual_delimiter,
            options,
            layout,
            end: End::OfFile,
            refuses_totals: false,
            conventions: Arc::default(),
            unconfirmed: HashMap::new(),
        })
    }

    fn table(&self) -> Result<Table> {
        let Layout { delimiter, first_line, names, .. } = &self.layout;
        let mut above = records_of(&self.text, *delimiter)?.skip_to(*first_line)?;
        if !self.options.has_no_header {
            above.advance()?;
        }
        let stretch_bytes =
            (STRETCH_BYTES_PER_COLUMN * names.len()).clamp(STRETCH_BYTES, BATCH_BYTES);
        Ok(Table {
            text: self.text.clone(),
            delimiter: *delimiter,
            width: names.len(),
            has_short_rows: self.options.has_short_rows,
            first: Position { byte: above.bytes_read, line: above.line, row: 0 },
            end: self.end,
            refuses_totals: self.refuses_totals,
            conventions: self.conventions.clone(),
            stretch_bytes: stretch_bytes as u64,
        })
    }

    fn count_rows_above(&self, footer_rows: u64, progress: &Progress) -> Result<u64> {
        let mut pass = Pass::new(Table { width: 0, end: End::OfFile, ..self.table()? })?;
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

    fn first_pass(
        &mut self,
        columns: &mut [Examined],
        is_trial: bool,
        progress: &Progress,
    ) -> Result<()> {
        self.unconfirmed.clear();
        if columns.is_empty() {
            return Ok(());
        }
        let is_open = |evidence: &Evidence| !evidence.is_settled();
        let sample_bytes = LEAST_SAMPLE_BYTES.max(self.text.stored_len() / SAMPLE_SHARE);
        let until = if is_trial { Until::Bytes(sample_bytes) } else { Until::EndOfTable };
        examine(&self.table()?, columns, is_open, until, progress)?;
        if is_trial {
            let open = columns.iter().filter(|column| is_open(&column.evidence));
            let widened = |column: &Examined| (column.position, column.evidence.widened());
            self.unconfirmed.extend(open.map(widened));
        } else {
            // That pass has looked at the last row.
            self.refuses_totals = false;
        }
        Ok(())
    }

    /// Whether any column plainly has them. That takes a pass of its own.
    fn has_decimal_commas(&self, options: &ScanOptions, progress: &Progress) -> Result<bool> {
        let start =
            |position| Examined { position, evidence: Evidence::of_marks(&options.conventions) };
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

    fn finding(
        &self,
        column: &Wanted,
        evidence: Option<Evidence>,
        progress: &Progress,
    ) -> Result<Finding> {
        let is_inferred_key = column.declared.is_none() && column.uses.include(&[Use::Key]);
        let mark =
            evidence.as_ref().and_then(Evidence::mark_of_fractions).filter(|_| is_inferred_key);
        let spellings =
            mark.map(|mark| spellings_of(&self.table()?, column.position, mark, progress));
        let verdict = column.declared.clone().map(Verdict::of_type);
        Ok(Finding { evidence, verdict, spellings: spellings.transpose()? })
    }

    /// The user has said where the rows end, so totals above that are no error.
    fn note_on_footer(&self, progress: &Progress) -> Result<Option<Note>> {
        let (End::After(_), Some(skipped)) = (self.end, self.options.footer_rows) else {
            return Ok(None);
        };
        let mut pass = Pass::new(Table { refuses_totals: true, ..self.table()? })?;
        let nothing: Work<()> = Arc::new(|_| ());
        while let Ok(Some(_)) = pass.next(&nothing) {
            progress.report(&pass.extent(), pass.rows())?;
        }
        let message = format!(
            "the last row of {} above its footer looks like totals, which a sum would count twice; \
             skip it too with `--footer-rows {}` (`footer_rows` in a program)",
            self.text.name,
            skipped + 1
        );
        Ok(pass.has_met_totals.then(|| Note::on(NoteKind::TotalsLikeData, &message)))
    }

    /// The first line with a cell that an error about a missing column names.
    fn line_with_column(&self, missing: &Error) -> Option<u64> {
        let name = missing.message().split('`').nth(1)?.to_lowercase();
        let (records, _) = sample(records_of(&self.text, self.layout.delimiter).ok()?);
        let is_name = |cell: &Vec<u8>| String::from_utf8_lossy(cell).to_lowercase() == name;
        Some(records.iter().find(|record| record.cells.iter().any(is_name))?.line)
    }

    fn note_on_header(&self) -> Option<Note> {
        let message = format!(
            "the first line was taken for the names of the columns, but `{:.100}` in it looks like \
             data; if it is, pass `--no-header`, and else `--header-line {}` (`no_header` and \
             `header_line` in a program)",
            self.layout.value_in_header.as_ref()?,
            self.layout.first_line
        );
        Some(Note::on(NoteKind::HeaderLikeData, &message))
    }
}

impl Source for CsvSource {
    fn column_names(&self) -> Vec<String> {
        self.layout.names.clone()
    }

    fn text_form(&self, _position: usize) -> Option<TextForm> {
        Some(TextForm::Cells)
    }

    fn gains_by_trial(&self, _columns: &[Wanted], _conventions: &Conventions) -> bool {
        self.text.stored_len() > LEAST_SAMPLE_BYTES
    }

    fn set_csv_options(&mut self, options: CsvOptions) -> Result<()> {
        if options.header_line != self.options.header_line {
            self.layout = Layout::detect(&self.text, self.usual_delimiter, &options)?;
        }
        self.options = options;
        Ok(())
    }

    fn close(&mut self, path: &Path) -> bool {
        self.text.close(path);
        true
    }

    fn explain_missing_column(&self, error: Error) -> Error {
        let Layout { names, garbled, value_in_header, .. } = &self.layout;
        if let Some(line) = self.line_with_column(&error).filter(|_| !self.options.has_no_header) {
            error.with_hint(format_args!(
                "line {line} has that name, so if it is the header, pass `--header-line {line}` (`header_line` in a program)"
            ))
        } else if !garbled.is_empty() {
            error.with_hint(ENCODING_HINT)
        } else if names[0].starts_with('{') {
            error.with_hint("for JSON lines, pass `--format jsonl` (`format` in a program)")
        } else if value_in_header.is_some() {
            error.with_hint(
                "if the file has no header, pass `--no-header` (`no_header` in a program), and its \
                 columns are `column1` and so on",
            )
        } else if names.len() == 1 {
            error.with_hint(
                "if that one column is a title, give the line of the header with `--header-line`, and \
                 if it is several, give `--delimiter` (`header_line` and `delimiter` in a program)",
            )
        } else {
            error
        }
    }

    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        let is_garbled =
            |column: &&Wanted| self.layout.garbled.binary_search(&column.position).is_ok();
        if let Some(Wanted { name, .. }) = columns.iter().find(is_garbled) {
            bail!(
                InvalidData,
                "the name `{name}` in {} is not UTF-8 text; {ENCODING_HINT}",
                self.text.name
            );
        }
        let mut progress =
            if options.is_trial { progress.at_start() } else { progress.take_half() };
        self.end = match self.options.footer_rows {
            None | Some(0) => End::OfFile,
            Some(count) => End::After(self.count_rows_above(count, &progress.take_half())?),
        };
        self.refuses_totals = self.options.footer_rows.is_none();
        self.conventions = options.conventions.clone();
        let is_examined = |column: &Wanted| column.is_examined(&options.conventions);
        let start = |column: &Wanted| Examined {
            position: column.position,
            evidence: options.evidence_for(column),
        };
        let mut examined =
            Vec::from_iter(columns.iter().filter(|column| is_examined(column)).map(start));
        self.first_pass(&mut examined, options.is_trial, &progress)?;

        let progress = progress.at_end();
        let gathered = || examined.iter().map(|column| &column.evidence);
        let commas_matter = options.conventions.decimal_mark.is_none()
            && gathered().any(|evidence| options.is_survey || evidence.depends_on_other_columns());
        let has_decimal_commas = gathered().any(Evidence::has_decimal_commas)
            || (commas_matter && self.has_decimal_commas(options, &progress)?);
        let mut gathered = examined.into_iter().map(|column| column.evidence);
        let findings = columns.iter().map(|column| {
            self.finding(column, is_examined(column).then(|| gathered.next()).flatten(), &progress)
        });
        Ok(Findings {
            columns: findings.collect::<Result<_>>()?,
            delimiter: Some(self.layout.delimiter),
            has_decimal_commas,
            notes: self
                .note_on_header()
                .into_iter()
                .chain(self.note_on_footer(&progress)?)
                .collect(),
        })
    }

    /// The rows come as text, which the scan casts.
    fn scan(&mut self, columns: &[Wanted], _: RowFilter, progress: Progress) -> Result<Scan> {
        let schema = Schema::from_iter(columns.iter().map(Wanted::as_text));
        let (columns, shared) = (columns.to_vec(), schema.clone());
        let unconfirmed = std::mem::take(&mut self.unconfirmed);
        let work: Work<Result<Batch>> = Arc::new(move |cells| {
            let arrays = columns.iter().map(|column| {
                let keeps_spaces = matches!(column.declared, Some(DType::Utf8(_)));
                let own = cells.column(column.position, keeps_spaces);
                if unconfirmed.get(&column.position).is_some_and(|sample| sample.has_news_in(own)) {
                    bail!(InvalidData, "a cell of `{}` is unlike the sample", column.name);
                }
                to_array(own)
                    .map_err(|error| error.in_column(&column.name).with_hint(ENCODING_HINT))
            });
            Batch::try_new(shared.clone(), arrays.collect::<Result<_>>()?, cells.len())
        });
        let mut pass = Pass::new(self.table()?)?;
        let extent = pass.extent();
        let batches = std::iter::from_fn(move || {
            let stretch = pass.next(&work).transpose()?;
            Some(
                stretch
                    .and_then(|own| own.outcome.map_err(|error| error.offset_row(own.first.row))),
            )
        });
        let mut scan = Scan::new(schema, batches, (progress, extent));
        scan.knows_rows = true;
        Ok(scan)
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
