//! What a format gives a reader.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use decilane_array::Field;
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, Error, Nullability, Result};
use decilane_expr::internal::Use;
use decilane_file::ColumnStorage;

use crate::inference::{Conventions, Finding, Findings, Uses, examine_batches};
use crate::options::CsvOptions;
use crate::progress::Progress;
use crate::row_filter::RowFilter;
use crate::{DecimalMark, Scan, ScanOptions};

/// Why a format gives a column as text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TextForm {
    /// The format has no types, so the text is what its cells make it.
    Cells,
    /// That is its type, and it stays text wherever the query does not need another.
    Stored,
    /// As stored text. Numbers of JSON may be among its strings.
    Json { has_numbers: bool },
}

/// A column that is to be read.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    pub(crate) position: usize,
    pub(crate) name: String,
    /// What it is known by in the other files of its table, whose letter case may differ.
    pub(crate) key: String,
    /// The reader casts the column if it comes in another type.
    pub(crate) declared: Option<DType>,
    pub(crate) form: Option<TextForm>,
    pub(crate) uses: Uses,
    /// Whether its values take the place of its text, and are no twin beside it.
    pub(crate) is_typed_at_once: bool,
}

impl Wanted {
    pub(crate) fn is_stored(&self) -> bool {
        self.form != Some(TextForm::Cells)
    }

    /// The decimal mark that the format gives it.
    pub(crate) fn fixed_mark(&self) -> Option<DecimalMark> {
        (self.form == Some(TextForm::Json { has_numbers: true })).then_some(DecimalMark::Point)
    }

    pub(crate) fn may_be_numbers(&self, conventions: &Conventions) -> bool {
        // Without a mark to follow, a cast reads the plain form by itself.
        let needs_help =
            self.uses.cast_to_numbers() && conventions.decimal_mark == Some(DecimalMark::Comma);
        let is_used_so = !self.is_stored() || self.uses.need_numbers() || needs_help;
        self.form.is_some() && self.declared.as_ref().map_or(is_used_so, DType::is_number)
    }

    pub(crate) fn may_be_dates(&self) -> bool {
        let is_used_so = self.uses.need_dates() || self.uses.include(&[Use::Key]);
        self.form.is_some() && self.declared.as_ref().map_or(is_used_so, DType::is_temporal)
    }

    /// Whether the way in which it is read depends on its text.
    pub(crate) fn is_examined(&self, conventions: &Conventions) -> bool {
        self.may_be_numbers(conventions) || self.may_be_dates()
    }

    pub(crate) fn as_text(&self) -> Field {
        Field::new(&self.name, DType::Utf8(Nullability::Nullable))
    }
}

/// The columns that a method is given ascend.
pub(crate) trait Source: Send {
    fn column_names(&self) -> Vec<String>;

    /// `None` if a column has a type other than text.
    fn text_form(&self, position: usize) -> Option<TextForm>;

    /// Looks at the columns whose type depends on their text. It takes its share of `progress`.
    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        examine_stored(self, columns, options, progress)
    }

    /// Reads some columns as they are stored. It may skip rows that cannot pass the filter.
    fn scan(&mut self, columns: &[Wanted], filter: RowFilter, progress: Progress) -> Result<Scan>;

    /// Whether [a trial](ScanOptions::is_trial) would spare it a pass.
    fn gains_by_trial(&self, columns: &[Wanted], conventions: &Conventions) -> bool {
        casts_may_suffice(columns, conventions)
    }

    fn set_csv_options(&mut self, options: CsvOptions) -> Result<()> {
        options.check_unused()
    }

    /// Gives up its file, if it can open that again by itself.
    fn close(&mut self, _path: &Path) -> bool {
        false
    }

    /// Adds what may be amiss to the error for a column that is not found.
    fn explain_missing_column(&self, error: Error) -> Error {
        error
    }

    /// The name of a column's type, if its values cannot be read.
    fn unreadable_type(&self, _position: usize) -> Option<String> {
        None
    }

    fn storage(&self, _position: usize) -> Result<Option<ColumnStorage>> {
        Ok(None)
    }
}

/// Whether the only text to examine is declared as numbers. If all of its cells cast as they are, then
/// examining them would have changed nothing.
fn casts_may_suffice(columns: &[Wanted], conventions: &Conventions) -> bool {
    let is_declared = |column: &Wanted| {
        column.form == Some(TextForm::Stored)
            && column.declared.as_ref().is_some_and(DType::is_exact_number)
    };
    let mut examined = columns.iter().filter(|column| column.is_examined(conventions)).peekable();
    conventions.nulls.is_empty()
        && conventions.decimal_mark != Some(DecimalMark::Comma)
        && examined.peek().is_some()
        && examined.all(is_declared)
}

/// Examines text by a scan of its own.
pub(crate) fn examine_stored(
    source: &mut (impl Source + ?Sized),
    columns: &[Wanted],
    options: &ScanOptions,
    progress: &mut Progress,
) -> Result<Findings> {
    if options.is_trial {
        let columns = columns.iter().map(|_| Finding::default()).collect();
        return Ok(Findings { columns, ..Findings::default() });
    }
    let texts = columns.iter().filter(|column| column.is_examined(&options.conventions));
    let texts = Vec::from_iter(texts.cloned());
    let scan = match texts.is_empty() {
        true => None,
        false => Some(source.scan(&texts, RowFilter::default(), progress.take_half())?),
    };
    examine_batches(columns, scan.into_iter().flatten(), options)
}

pub(crate) fn positions_of(columns: &[Wanted]) -> Vec<usize> {
    columns.iter().map(|column| column.position).collect()
}

/// Copies a stream, which cannot be read twice or from its end, to a temporary file.
pub(crate) fn spooled(mut stream: impl Read, name: &str) -> Result<File> {
    let mut copy = || {
        let mut file = tempfile::tempfile()?;
        std::io::copy(&mut stream, &mut file)?;
        file.rewind().map(|()| file)
    };
    copy().map_err(|cause| Error::io(format_args!("cannot copy {name} to a temporary file"), cause))
}
