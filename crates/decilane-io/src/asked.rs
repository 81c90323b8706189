//! What a query asks of each file of a table.
//!
//! Working that out takes time for each value of a long list, so a file takes it over from the one
//! before if they have the same columns.

use std::collections::HashSet;
use std::sync::Arc;

use decilane_array::internal::find_column;
use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_expr::internal::{QueryInternals, Use};

use crate::latest::Latest;
use crate::row_filter::RowFilter;

type ColumnUses = Vec<(String, Use)>;

pub(crate) struct Asked {
    pub(crate) query: Query,
    positions: Latest<Vec<String>, Vec<usize>>,
    uses: Latest<Vec<String>, ColumnUses>,
    filter: Latest<ColumnsOfFile, FileFilter>,
}

#[derive(PartialEq)]
pub(crate) struct ColumnsOfFile {
    pub(crate) stored: Vec<String>,
    /// The table's columns that come from elsewhere.
    pub(crate) foreign: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct FileFilter {
    pub(crate) rows: RowFilter,
    /// The positions of the stored columns that it tests.
    pub(crate) tested: HashSet<usize>,
}

impl Asked {
    pub(crate) fn by(query: &Query) -> Arc<Self> {
        Arc::new(Self {
            query: query.clone(),
            positions: Latest::default(),
            uses: Latest::default(),
            filter: Latest::default(),
        })
    }

    /// As [`Query::positions_in`].
    pub(crate) fn positions_in(&self, names: &[String]) -> Result<Vec<usize>> {
        self.positions.try_get(names.to_vec(), |names| self.query.positions_in(names))
    }

    /// Each use of one of these columns that tells text from numbers or dates.
    pub(crate) fn column_uses(&self, names: &[String]) -> Result<ColumnUses> {
        self.uses.try_get(names.to_vec(), |names| {
            self.query.column_uses(&Vec::from_iter(names.iter().map(String::as_str)))
        })
    }

    /// The parts of the filter that a file can test by itself.
    pub(crate) fn filter_for(&self, columns: ColumnsOfFile) -> FileFilter {
        self.filter.get(columns, |ColumnsOfFile { stored, foreign }| {
            let is_own = |name: &str| find_column(foreign, name).is_err();
            let rows = match foreign.is_empty() {
                true => RowFilter::of(&self.query),
                false => RowFilter::of(&self.query.filtered_on(&is_own)),
            };
            FileFilter { tested: rows.positions_in(stored), rows }
        })
    }
}
