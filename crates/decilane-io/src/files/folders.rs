//! Folders such as `year=2026`, as a table with one row for each file.

use decilane_array::{Array, Batch, Schema, Utf8Array};
use decilane_dtype::{DType, Nullability, PType, Result, bail};
use decilane_expr::internal::Twin;
use percent_encoding::percent_decode_str;

use super::listing::Listed;
use crate::inference::{Finding, Findings, Verdict};
use crate::progress::{Extent, Progress};
use crate::row_filter::RowFilter;
use crate::source::{Source, TextForm, Wanted, examine_stored};
use crate::{DecimalMark, Scan, ScanOptions};

/// What Hive, Spark, Arrow and DuckDB write for a null.
const NULLS: [&str; 3] = ["__HIVE_DEFAULT_PARTITION__", "NULL", ""];

#[derive(Clone)]
pub(super) struct Folders {
    pub(super) keys: Vec<String>,
    /// For each key, its text in each file.
    columns: Vec<Vec<Option<String>>>,
    file_count: usize,
}

struct Setting {
    key: String,
    value: String,
}

fn settings_of(file: &Listed) -> Vec<Setting> {
    let decoded = |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
    let folders = file.path.ancestors().take(file.depth).skip(1);
    let pairs = folders.filter_map(|folder| folder.file_name()?.to_str()?.split_once('='));
    let pairs = pairs.filter(|(key, _)| !key.is_empty());
    let mut settings = Vec::from_iter(
        pairs.map(|(key, value)| Setting { key: decoded(key), value: decoded(value) }),
    );
    settings.reverse();
    settings
}

impl Folders {
    pub(super) fn of(files: &[Listed]) -> Result<Self> {
        let keys = Vec::from_iter(settings_of(&files[0]).into_iter().map(|setting| setting.key));
        let mut columns = vec![Vec::new(); keys.len()];
        for file in files {
            let settings = settings_of(file);
            if !settings.iter().map(|setting| &setting.key).eq(&keys) {
                bail!(
                    InvalidArgument,
                    "{} and {} are not in the same `key=value` folders, so they would have different \
                     columns; choose some of the files with a quoted pattern",
                    files[0].path.display(),
                    file.path.display()
                );
            }
            for (column, Setting { value, .. }) in columns.iter_mut().zip(settings) {
                column.push(Some(value).filter(|value| !NULLS.contains(&value.as_str())));
            }
        }
        Ok(Self { keys, columns, file_count: files.len() })
    }

    /// Whether a key is as `month=01`, which is text that can also be a number.
    fn is_padded(&self, position: usize) -> bool {
        let mut values = self.columns[position].iter().flatten();
        values.clone().all(|value| value.parse::<i64>().is_ok())
            && values.any(|value| value.len() > 1 && value.starts_with('0'))
    }
}

impl Source for Folders {
    fn column_names(&self) -> Vec<String> {
        self.keys.clone()
    }

    /// `version=4.10` stays as it is written.
    fn text_form(&self, position: usize) -> Option<TextForm> {
        let has_points = self.columns[position].iter().flatten().any(|value| value.contains('.'));
        Some(if has_points { TextForm::Stored } else { TextForm::Cells })
    }

    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        // A program has written them, whatever the files hold.
        let options = options.clone().decimal_mark(DecimalMark::Point);
        let mut findings = examine_stored(self, columns, &options, progress)?;
        for (finding, column) in findings.columns.iter_mut().zip(columns) {
            if column.declared.is_none()
                && column.uses.need_numbers()
                && self.is_padded(column.position)
            {
                let numbers = Verdict::of_type(DType::Primitive(PType::I64, Nullability::Nullable));
                let verdict = Some(Verdict { twin: Some(Twin::Numbers), ..numbers });
                *finding = Finding { verdict, ..Finding::default() };
            }
        }
        Ok(findings)
    }

    fn scan(&mut self, columns: &[Wanted], _: RowFilter, progress: Progress) -> Result<Scan> {
        let schema = Schema::from_iter(columns.iter().map(Wanted::as_text));
        let arrays = columns.iter().map(|column| {
            Utf8Array::from_iter(self.columns[column.position].iter().map(Option::as_deref))
                .into_array()
        });
        let batch = Batch::try_new(schema.clone(), arrays.collect(), self.file_count);
        Ok(Scan::new(schema, [batch].into_iter(), (progress, Extent::Unknown)))
    }
}
