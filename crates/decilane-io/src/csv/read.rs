//! Reading CSV: one pass to infer the types, and one for the values.

use std::fs::File;
use std::io::Seek;

use decilane_array::{Array, Batch, BitmapBuilder, Condition, Field, Schema, Utf8Array};
use decilane_dtype::{DType, Error, Nullability, Result, bail};

use super::layout::Layout;
use super::records::Records;
use super::rows::{End, Rows};
use crate::inference::{DecimalMark, Evidence, Findings, Place, is_number};
use crate::progress::{Extent, Progress};
use crate::source::{Source, Wanted, is_numeric};
use crate::{BATCH_BYTES, BATCH_ROWS, Scan, ScanOptions};

pub(crate) struct CsvSource {
    file: File,
    name: String,
    usual_delimiter: u8,
    layout: Layout,
    footer_rows: Option<u64>,
    /// It is known once the file has been examined.
    end: End,
}

impl CsvSource {
    pub(crate) fn open(file: File, name: String, usual_delimiter: u8) -> Result<Self> {
        let open = |delimiter| records(&file, &name, delimiter);
        let layout = Layout::detect(usual_delimiter, None, &name, open)?;
        Ok(Self {
            file,
            name,
            usual_delimiter,
            layout,
            footer_rows: None,
            end: End::OfFileWithoutTotals,
        })
    }

    fn at_header(&self) -> Result<Records> {
        let Layout { delimiter, header_line, .. } = self.layout;
        let mut records = records(&self.file, &self.name, delimiter)?.skip_to(header_line)?;
        records.advance()?;
        Ok(records)
    }

    fn rows(&self) -> Result<Rows> {
        Ok(Rows::new(self.at_header()?, self.layout.names.len(), self.end))
    }

    fn count_rows_above(&self, footer_rows: u64, progress: &Progress) -> Result<u64> {
        let extent = Extent::Bytes(rewound(&self.file, &self.name)?);
        let (mut records, mut count) = (self.at_header()?, 0);
        while records.advance()? {
            count += 1;
            if count % BATCH_ROWS as u64 == 0 {
                progress.report(&extent, count)?;
            }
        }
        if count < footer_rows {
            bail!(
                InvalidArgument,
                "{} has fewer rows than the {footer_rows} of its footer",
                self.name
            );
        }
        Ok(count - footer_rows)
    }

    /// Shows each column's cells to its evidence, while `goes_on`. Returns the positions of all
    /// columns whose first cell with a comma is a number with a decimal comma.
    fn gather(
        &self,
        evidence: &mut [(usize, &mut Evidence)],
        goes_on: impl Fn(&Evidence) -> bool,
        progress: &Progress,
    ) -> Result<Vec<usize>> {
        let extent = Extent::Bytes(rewound(&self.file, &self.name)?);
        let (mut rows, mut row) = (self.rows()?, 0);
        let mut has_shown_comma = vec![false; self.layout.names.len()];
        let mut comma_columns = Vec::new();
        while evidence.iter().any(|(_, evidence)| goes_on(evidence))
            && rows.advance().map_err(|error| error.at_row(row))?
        {
            let records = &rows.records;
            let place = Place { row, line: Some(&|| records.place()) };
            for (position, evidence) in evidence.iter_mut() {
                evidence.observe(records.cell(*position).trim_ascii(), place);
            }
            for position in records.cells_with_commas() {
                if !std::mem::replace(&mut has_shown_comma[position], true)
                    && str::from_utf8(records.cell(position))
                        .is_ok_and(|cell| is_number(cell, DecimalMark::Comma))
                {
                    comma_columns.push(position);
                }
            }
            row += 1;
            if row % BATCH_ROWS == 0 {
                progress.report(&extent, row as u64)?;
            }
        }
        Ok(comma_columns)
    }

    /// Whether any of some columns plainly has them. That takes a pass of its own.
    fn has_decimal_commas(&self, positions: Vec<usize>, progress: &Progress) -> Result<bool> {
        let mut evidence = Vec::from_iter(positions.iter().map(|_| Evidence::new(None, "")));
        let mut placed = Vec::from_iter(positions.into_iter().zip(&mut evidence));
        self.gather(&mut placed, |evidence| !evidence.rules_out_numbers(), progress)?;
        Ok(evidence.iter().any(Evidence::has_decimal_commas))
    }
}

fn rewound(file: &File, name: &str) -> Result<File> {
    let rewound = file.try_clone().and_then(|mut file| file.rewind().map(|()| file));
    rewound.map_err(|cause| Error::io(format_args!("cannot read {name}"), cause))
}

fn records(file: &File, name: &str, delimiter: u8) -> Result<Records> {
    Ok(Records::new(rewound(file, name)?, name, delimiter))
}

impl Source for CsvSource {
    fn column_names(&self) -> Vec<String> {
        self.layout.names.clone()
    }

    fn set_header_line(&mut self, line: u64) -> Result<()> {
        let open = |delimiter| records(&self.file, &self.name, delimiter);
        self.layout = Layout::detect(self.usual_delimiter, Some(line), &self.name, open)?;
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

        let mut evidence = Vec::from_iter(columns.iter().map(|column| {
            column.declared.as_ref().is_none_or(is_numeric).then(|| options.evidence_for(column))
        }));
        let placed = columns.iter().zip(&mut evidence);
        let placed = placed.filter_map(|(column, slot)| Some((column.position, slot.as_mut()?)));
        let comma_columns = self.gather(&mut Vec::from_iter(placed), |_| true, &progress)?;

        let gathered = || evidence.iter().flatten();
        let commas_matter = options.decimal_mark.is_none()
            && (options.is_survey || gathered().any(Evidence::depends_on_other_columns));
        let has_decimal_commas = gathered().any(Evidence::has_decimal_commas)
            || (commas_matter && self.has_decimal_commas(comma_columns, &progress.at_end())?);
        let comma_is_delimiter = self.layout.delimiter == b',';
        Ok(Findings { evidence, is_csv: true, comma_is_delimiter, has_decimal_commas })
    }

    fn scan(&mut self, columns: &[Wanted], _: Condition, progress: Progress) -> Result<Scan> {
        let text = |column: &Wanted| Field::new(&column.name, DType::Utf8(Nullability::Nullable));
        let schema = Schema::from_iter(columns.iter().map(text));
        let extent = Extent::Bytes(rewound(&self.file, &self.name)?);
        let (mut rows, columns, shared) = (self.rows()?, columns.to_vec(), schema.clone());
        let batches =
            std::iter::from_fn(move || next_batch(&mut rows, &columns, &shared).transpose());
        Ok(Scan::new(schema, batches, (progress, extent)))
    }
}

/// The next rows as text, which the scan casts. An empty cell is a null.
fn next_batch(rows: &mut Rows, columns: &[Wanted], schema: &Schema) -> Result<Option<Batch>> {
    let mut built =
        Vec::from_iter(columns.iter().map(|_| (vec![0i64], Vec::new(), BitmapBuilder::default())));
    let (mut len, mut bytes) = (0, 0);
    while len < BATCH_ROWS
        && bytes < BATCH_BYTES
        && rows.advance().map_err(|error| error.at_row(len))?
    {
        for (column, (offsets, text, valid)) in columns.iter().zip(&mut built) {
            let cell = rows.records.cell(column.position);
            let keeps_spaces = matches!(column.declared, Some(DType::Utf8(_)));
            let cell = if keeps_spaces { cell } else { cell.trim_ascii() };
            text.extend_from_slice(cell);
            offsets.push(text.len() as i64);
            valid.push(!cell.is_empty());
            bytes += cell.len() + size_of::<i64>();
        }
        len += 1;
    }
    if len == 0 {
        return Ok(None);
    }
    let arrays = columns.iter().zip(built).map(|(column, (offsets, text, valid))| {
        Utf8Array::try_new(offsets.into(), text.into(), valid.finish().into())
            .map(Array::into_array)
            .map_err(|error| error.in_column(&column.name).with_hint("save the file as UTF-8"))
    });
    Batch::try_new(schema.clone(), arrays.collect::<Result<_>>()?, len).map(Some)
}
