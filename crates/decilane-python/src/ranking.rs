//! Text that is ranked, and may be numbers or dates.

use decilane::files::ScanOptions;
use decilane::{DType, Query, Schema};
use pyo3::prelude::*;

use crate::column::Column;
use crate::errors::{Outcome, without_column};
use crate::table::Table;
use crate::worker;

/// Reads text as `eval` does for `max`: as numbers if it spells them, since as text 9 is above 10.
pub(crate) fn for_ranking(py: Python<'_>, column: Column, threads: Option<i64>) -> Outcome<Column> {
    if !matches!(column.dtype(), DType::Utf8(_)) {
        return Ok(column);
    }
    worker::run(py, threads, move |stop| {
        let reader = column.to_table("x")?.into_reader();
        let (query, stop) = (Query::parse(["max(x)"])?, stop.clone());
        let options = ScanOptions::new().progress(move |_| stop.check());
        let read = || {
            let scan = reader.scan_for(&query, &options)?;
            scan.plan(&query)?;
            // The values come in a column beside the text.
            let [_, values] = scan.schema().fields() else {
                return Ok(column);
            };
            let schema = Schema::from_iter([values.clone()]);
            Table::collect(&schema, scan.conform(&schema)?)?.column(0, column.name())
        };
        read().map_err(without_column)
    })
}
