//! The part of a filter by which a format may skip rows.

use std::collections::HashSet;
use std::sync::Arc;

use decilane_array::Schema;
use decilane_array::internal::{Pruner, find_column};
use decilane_expr::Query;
use decilane_expr::internal::QueryInternals;

use crate::arrow_files::EarlyFilter;
use crate::latest::Latest;

/// Two tests that every wanted row passes. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct RowFilter {
    /// For the ranges that a file records.
    pub(crate) pruner: Pruner,
    /// For the rows themselves.
    early: Option<Arc<Early>>,
}

struct Early {
    /// It gives one bool, and cannot fail.
    query: Query,
    planned: Latest<Schema, Option<Arc<EarlyFilter>>>,
}

impl RowFilter {
    pub(crate) fn of(query: &Query) -> Self {
        let early = query.early_filter().map(|query| Early { query, planned: Latest::default() });
        Self { pruner: Pruner::new(&query.condition()), early: early.map(Arc::new) }
    }

    /// The test of the rows of a table, if it would spare a column.
    pub(crate) fn early_filter(&self, table: &Schema) -> Option<Arc<EarlyFilter>> {
        let Early { query, planned } = self.early.as_deref()?;
        planned.get(table.clone(), |table| EarlyFilter::new(query, table).map(Arc::new))
    }

    /// The positions of the columns that it tests.
    pub(crate) fn positions_in(&self, names: &[String]) -> HashSet<usize> {
        let early =
            self.early.iter().flat_map(|early| early.query.positions_in(names).unwrap_or_default());
        let ranged = self.pruner.columns().into_iter();
        early.chain(ranged.filter_map(|name| find_column(names, name).ok())).collect()
    }
}
