//! Numbers that a file with types stores as text.

#[allow(dead_code)]
mod common;

use common::values;
use decilane_array::{Array, Batch, Utf8Array, Validity};
use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_io::{DecimalMark, ScanOptions, TableReader, TableWriter, WriteOptions};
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
#[case(&["900", ""], "count(*)", "coalesce(a, 0) < 1", &["1"])]
#[case(&["900", "25000", ""], "max(coalesce(a, '0'))", "true", &["25000"])]
// Every other use has the text as it was typed.
#[case(&["900", "25000", ""], "max(a)", "a != ''", &["25000"])]
#[case(&["1.5", "2.25"], "a", "a < 2", &["1.5"])]
#[case(&["1.5", "2.25"], "*", "a < 2", &["1.5"])]
#[case(&["9", "10"], "count(*)", "a > cast(b as utf8) and a > 1", &["1"])]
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

fn text_file(cells: &[&str]) -> tempfile::NamedTempFile {
    let column = Utf8Array::from_strs(cells, Validity::AllValid).unwrap().into_array();
    let batch = Batch::from_columns([("a", column)]).unwrap();
    let file = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
    let mut writer =
        TableWriter::create(file.path(), batch.schema(), &WriteOptions::new()).unwrap();
    writer.write(&batch).and_then(|()| writer.finish()).unwrap();
    file
}

fn rows(cells: &[&str], query: &Query, options: &ScanOptions) -> Vec<String> {
    let scan =
        TableReader::open(text_file(cells).path()).unwrap().scan_for(query, options).unwrap();
    let batch = scan.plan(query).unwrap().run(scan).next().unwrap().unwrap();
    let row = |row| {
        Vec::from_iter(
            batch.columns().iter().map(|column| column.scalar_at(row).unwrap().to_string()),
        )
        .join(" ")
    };
    (0..batch.len()).map(row).collect()
}

#[test]
fn keys_stay_as_they_were_typed() {
    let query = Query::parse(["sum(a)", "a * 2"]).unwrap().group_by(["a"]);
    let cells = ["1.250,5", "4,1", "4,10", "4,1"];
    assert_eq!(
        rows(&cells, &query, &ScanOptions::new()),
        ["1.250,5 1250.50 2501.00", "4,1 8.20 8.20", "4,10 4.10 8.20"]
    );
}

#[test]
fn a_given_decimal_mark_holds_for_casts_and_declared_types() {
    let commas = ScanOptions::new().decimal_mark(DecimalMark::Comma);
    let cast = Query::parse(["cast(a as decimal(9,2))"]).unwrap();
    assert_eq!(rows(&["1.250", "0,5"], &cast, &commas), ["1250.00", "0.50"]);
    let declared = commas.dtype("a", "decimal(9,2)".parse().unwrap());
    assert_eq!(
        rows(&["1.250", "0,5"], &Query::parse(["a"]).unwrap(), &declared),
        ["1250.00", "0.50"]
    );
}
