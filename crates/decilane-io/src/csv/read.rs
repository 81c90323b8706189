//! Reading CSV: one pass to infer the types, and one for the values.

use std::fs::File;
use std::io::{Read, Seek};

use decilane_array::{Array, Batch, BitmapBuilder, ConstantArray, Field, Schema, Utf8Array};
use decilane_dtype::{DType, Error, Nullability, Result, bail};

use super::infer::{Evidence, Habits, Verdict};
use super::layout::Layout;
use super::notation::DecimalMark;
use super::reading::Place;
use super::records::Records;
use super::rows::{End, Rows};
use crate::progress::{Extent, Progress};
use crate::reader::Source;
use crate::scan::all_or_earliest;
use crate::{BATCH_ROWS, Scan, ScanOptions};

/// A batch ends early once it has about this much text and offsets.
const BATCH_BYTES: usize = 16 << 20;

pub(crate) struct CsvSource {
    file: File,
    name: String,
    usual_delimiter: u8,
    layout: Layout,
    footer_rows: Option<u64>,
}

impl CsvSource {
    pub(crate) fn open(file: File, name: String, usual_delimiter: u8) -> Result<Self> {
        let open = |delimiter| records(&file, &name, delimiter);
        let layout = Layout::detect(usual_delimiter, None, &name, open)?;
        Ok(Self { file, name, usual_delimiter, layout, footer_rows: None })
    }

    /// Opens a stream that cannot be read twice.
    pub(crate) fn spool(mut stream: impl Read, name: String, usual_delimiter: u8) -> Result<Self> {
        let copy = tempfile::tempfile()
            .and_then(|mut file| std::io::copy(&mut stream, &mut file).map(|_| file));
        let file = copy.map_err(|cause| {
            Error::io(format_args!("cannot copy {name} to a temporary file"), cause)
        })?;
        Self::open(file, name, usual_delimiter)
    }

    fn at_header(&self) -> Result<Records> {
        let Layout { delimiter, header_line, .. } = self.layout;
        let mut records = records(&self.file, &self.name, delimiter)?.skip_to(header_line)?;
        records.advance()?;
        Ok(records)
    }

    fn rows(&self, end: End) -> Result<Rows> {
        Ok(Rows::new(self.at_header()?, self.layout.names.len(), end))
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

    /// What some columns show, and whether a cell of any column holds a comma.
    fn gather_evidence(
        &self,
        positions: &[usize],
        end: End,
        mark: Option<DecimalMark>,
        progress: &Progress,
    ) -> Result<(Vec<Evidence>, bool)> {
        let extent = Extent::Bytes(rewound(&self.file, &self.name)?);
        let mut evidence = Vec::from_iter(positions.iter().map(|_| Evidence::new(mark)));
        let (mut rows, mut row, mut has_comma) = (self.rows(end)?, 0, false);
        while !positions.is_empty() && rows.advance().map_err(|error| error.at_row(row))? {
            for (evidence, &position) in evidence.iter_mut().zip(positions) {
                evidence.observe(
                    rows.records.cell(position).trim_ascii(),
                    Place(row, &|| rows.records.place()),
                );
            }
            has_comma = has_comma || rows.records.has_comma();
            row += 1;
            if row % BATCH_ROWS == 0 {
                progress.report(&extent, row as u64)?;
            }
        }
        Ok((evidence, has_comma))
    }

    /// Whether any column plainly has them, read or not. That takes a pass of its own.
    fn has_decimal_commas(&self, end: End, progress: &Progress) -> Result<bool> {
        let all = Vec::from_iter(0..self.layout.names.len());
        Ok(self
            .gather_evidence(&all, end, None, progress)?
            .0
            .iter()
            .any(Evidence::has_decimal_commas))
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

    fn scan(
        self: Box<Self>,
        columns: &[(usize, Option<DType>)],
        options: &ScanOptions,
    ) -> Result<Scan> {
        let [mut inferring, reading] = options.progress.halves();
        let end = match self.footer_rows {
            None => End::OfFileWithoutTotals,
            Some(0) => End::OfFile,
            Some(footer_rows) => {
                let counting;
                [counting, inferring] = inferring.halves();
                End::After(self.count_rows_above(footer_rows, &counting)?)
            }
        };
        let needs_evidence = |declared: &Option<DType>| {
            declared
                .as_ref()
                .is_none_or(|dtype| dtype.is_float() || dtype.as_exact_number().is_some())
        };
        let open = columns.iter().filter(|(_, declared)| needs_evidence(declared));
        let open = Vec::from_iter(open.map(|(position, _)| *position));
        let (evidence, has_comma) =
            self.gather_evidence(&open, end, options.decimal_mark, &inferring)?;
        let has_decimal_commas = has_comma
            && evidence.iter().any(Evidence::depends_on_other_columns)
            && self.has_decimal_commas(end, &inferring.at_end())?;
        let habits = Habits { delimiter: self.layout.delimiter, has_decimal_commas };
        let mut evidence = evidence.into_iter();
        let verdicts = all_or_earliest(columns.iter().map(|(position, declared)| {
            let name = &self.layout.names[*position];
            let mut verdict = match declared {
                Some(dtype) if !needs_evidence(declared) => Verdict::of_type(dtype.clone()),
                _ => (evidence.next().expect("one was gathered for each"))
                    .conclude(declared.as_ref(), habits)
                    .map_err(|error| error.in_column(name))?,
            };
            verdict.why_text = verdict.why_text.map(|why| why.in_column(name));
            Ok(verdict)
        }))?;
        let (mut fields, mut cells) = (Vec::new(), Vec::new());
        for ((position, declared), Verdict { dtype, .. }) in columns.iter().zip(&verdicts) {
            let name = &self.layout.names[*position];
            cells.push(Cells {
                position: *position,
                name: name.clone(),
                keeps_spaces: matches!(declared, Some(DType::Utf8(_))),
                is_null: *dtype == DType::Null,
            });
            fields.push(Field::new(name, dtype.clone()));
        }
        let mut rows = self.rows(end)?;
        let mut scan = Scan::new(
            Schema::from_iter(fields),
            std::iter::from_fn(move || next_batch(&mut rows, &cells).transpose()),
            (reading, Extent::Bytes(self.file)),
        );
        scan.verdicts = verdicts;
        Ok(scan)
    }
}

/// How to take one column's cells.
struct Cells {
    position: usize,
    name: String,
    keeps_spaces: bool,
    is_null: bool,
}

/// The next rows as text, which the scan casts. An empty cell is a null.
fn next_batch(rows: &mut Rows, columns: &[Cells]) -> Result<Option<Batch>> {
    let mut built =
        Vec::from_iter(columns.iter().map(|_| (vec![0i64], Vec::new(), BitmapBuilder::default())));
    let (mut len, mut bytes) = (0, 0);
    while len < BATCH_ROWS
        && bytes < BATCH_BYTES
        && rows.advance().map_err(|error| error.at_row(len))?
    {
        for (column, (offsets, text, valid)) in columns.iter().zip(&mut built) {
            let cell = rows.records.cell(column.position);
            let cell = if column.keeps_spaces { cell } else { cell.trim_ascii() };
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
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (column, (offsets, text, valid)) in columns.iter().zip(built) {
        let texts = Utf8Array::try_new(offsets.into(), text.into(), valid.finish().into());
        let texts = texts
            .map_err(|error| error.in_column(&column.name).with_hint("save the file as UTF-8"))?;
        fields.push(Field::new(
            &column.name,
            if column.is_null { DType::Null } else { DType::Utf8(Nullability::Nullable) },
        ));
        arrays.push(if column.is_null {
            ConstantArray::null(&DType::Null, len).into_array()
        } else {
            texts.into_array()
        });
    }
    Batch::try_new(Schema::from_iter(fields), arrays, len).map(Some)
}
