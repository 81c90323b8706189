use std::path::{Path, PathBuf};

use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_io::{ScanOptions, TableReader};

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The values of one expression in the rows that pass a filter.
pub(crate) fn values(path: &Path, expression: &str, filter: &str) -> Result<Vec<String>> {
    let query = Query::parse([expression])?.filter(filter)?;
    let scan = TableReader::open(path)?.scan_for(&query, &ScanOptions::new())?;
    let mut values = Vec::new();
    for batch in scan.plan(&query)?.run(scan) {
        values.extend(batch?.columns()[0].to_scalars()?.iter().map(ToString::to_string));
    }
    Ok(values)
}
