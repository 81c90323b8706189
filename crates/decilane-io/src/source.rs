//! What a format gives a reader.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek};

use decilane_array::Condition;
use decilane_array::internal::{ConditionInternals, find_column};
use decilane_dtype::{DType, Error, Result, bail};
use decilane_expr::Query;
use decilane_expr::internal::QueryInternals;
use decilane_file::ColumnStorage;

use crate::inference::{Findings, examine_batches};
use crate::progress::Progress;
use crate::{Scan, ScanOptions};

/// A column that is to be read.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) position: usize,
    pub(crate) name: String,
    /// What it is known by in the other files of its table, whose letter case may differ.
    pub(crate) key: String,
    /// The reader casts the column if it comes in another type.
    pub(crate) declared: Option<DType>,
    /// Whether it is stored as text, and used as numbers.
    pub(crate) may_be_numbers: bool,
}

/// Two tests that every wanted row passes.
#[derive(Default)]
pub(crate) struct RowFilter {
    /// For the ranges that a file records.
    pub(crate) condition: Condition,
    /// For the rows themselves. It gives one bool, and cannot fail.
    pub(crate) early: Option<Query>,
}

impl RowFilter {
    pub(crate) fn of(query: &Query) -> Self {
        Self { condition: query.condition(), early: query.early_filter() }
    }

    /// The positions of the columns that it tests.
    pub(crate) fn positions_in(&self, names: &[String]) -> HashSet<usize> {
        let early =
            self.early.iter().flat_map(|query| query.positions_in(names).unwrap_or_default());
        early.chain(positions_among(names, self.condition.columns())).collect()
    }
}

pub(crate) fn positions_among(names: &[String], some: Vec<&str>) -> HashSet<usize> {
    let distinct = HashSet::<&str>::from_iter(some);
    distinct.into_iter().filter_map(|name| find_column(names, name).ok()).collect()
}

/// The columns that a method is given ascend.
pub(crate) trait Source: Send {
    fn column_names(&self) -> Vec<String>;

    /// Whether the format has types, and that of a column is text.
    fn stores_text(&self, position: usize) -> bool;

    /// Looks at the columns whose type depends on their text. It takes its share of `progress`.
    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        let texts = Vec::from_iter(columns.iter().filter(|column| column.may_be_numbers).cloned());
        let scan = match texts.is_empty() {
            true => None,
            false => Some(self.scan(&texts, RowFilter::default(), progress.take_half())?),
        };
        examine_batches(columns, scan.into_iter().flatten(), options)
    }

    /// Reads some columns as they are stored. It may skip rows that cannot pass the filter.
    fn scan(&mut self, columns: &[Wanted], filter: RowFilter, progress: Progress) -> Result<Scan>;

    fn set_header_line(&mut self, _line: u64) -> Result<()> {
        bail!(InvalidArgument, "only a CSV file has a header line")
    }

    fn set_footer_rows(&mut self, _count: u64) -> Result<()> {
        bail!(InvalidArgument, "only a CSV file has footer rows")
    }

    /// The name of a column's type, if its values cannot be read.
    fn unreadable_type(&self, _position: usize) -> Option<String> {
        None
    }

    fn storage(&self, _position: usize) -> Result<Option<ColumnStorage>> {
        Ok(None)
    }
}

pub(crate) fn is_numeric(dtype: &DType) -> bool {
    dtype.is_float() || dtype.as_exact_number().is_some()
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
