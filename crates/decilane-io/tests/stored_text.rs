//! Numbers that a file with types stores as text.

#[allow(dead_code)]
mod common;

use common::values;
use decilane_array::{Array, Batch, Utf8Array, Validity};
use decilane_dtype::Result;
use decilane_io::{TableWriter, WriteOptions};
use rstest::rstest;

/// The columns are `a`, and `b` with the same cells in reverse.
fn evaluate(format: &str, cells: &[&str], expression: &str, filter: &str) -> Result<Vec<String>> {
    let a = Utf8Array::from_strs(cells, Validity::AllValid)?.into_array();
    let b = Utf8Array::from_strs(cells.iter().rev(), Validity::AllValid)?.into_array();
    let batch = Batch::from_columns([("a", a), ("b", b)])?;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("table.{format}"));
    let mut writer = TableWriter::create(&path, batch.schema(), &WriteOptions::new())?;
    writer.write(&batch)?;
    writer.finish()?;
    values(&path, expression, filter)
}

#[rstest]
#[case(&["900", "25000"], "max(a)", "true", &["25000"])]
#[case(&["900", " 25000.5 ", ""], "min(a)", "true", &["900.0"])]
#[case(&["1.250,5", "900"], "sum(a)", "true", &["2150.5"])]
#[case(&["900", "25000"], "a", "a < b", &["900"])]
#[case(&["900", "25000"], "a", "a = 900.0", &["900"])]
#[case(&["900", "25000"], "max(case b when '900' then a end)", "true", &["25000"])]
// The file's own range and count of nulls are those of the text.
#[case(&["900", ""], "count(*)", "a is null and coalesce(a, 0) < 1", &["1"])]
// These are text.
#[case(&["1.50", "1.5"], "a", "true", &["1.50", "1.5"])]
#[case(&["1.50", "1.5"], "count(*)", "a = b", &["0"])]
#[case(&["900", "25000"], "a", "a > '3'", &["900"])]
#[case(&["900", "25000"], "max(cast(a as utf8))", "true", &["900"])]
#[case(&["090", "2500"], "min(a)", "true", &["090"])]
#[case(&["tea", "9", "rye"], "max(a)", "true", &["tea"])]
#[case(&["true", "FALSE"], "min(a)", "true", &["FALSE"])]
#[case(&["", ""], "max(a)", "true", &[""])]
fn text_is_numbers_where_it_is_used_as_such(
    #[values("parquet", "arrow", "vortex")] format: &str,
    #[case] cells: &[&str],
    #[case] expression: &str,
    #[case] filter: &str,
    #[case] expected: &[&str],
) {
    assert_eq!(evaluate(format, cells, expression, filter).unwrap(), expected);
}

#[rstest]
fn a_bad_cell_among_numbers_is_named(#[values("parquet", "arrow", "vortex")] format: &str) {
    let mut cells = vec!["900"; 70_000];
    cells.push("9o0");
    let error = evaluate(format, &cells, "max(a)", "true").unwrap_err();
    assert_eq!((error.column(), error.row()), (Some("a"), Some(70_000)));
    assert!(error.message().contains("9o0") && error.message().contains("utf8"), "{error}");
}
