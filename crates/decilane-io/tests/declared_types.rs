//! Text and bytes in Parquet that are declared as numbers, in pages with and without a dictionary.

use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeBinaryArray, RecordBatch, StringArray};
use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_io::internal::TableReaderInternals;
use decilane_io::{DecimalMark, ScanOptions, TableReader};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use rstest::rstest;

const MAX: &str = "115792089237316195423570985008687907853269984665640564039457584007913129639935";

/// The results, and how often the job was started. The dictionary is full after a few rows.
fn evaluate(column: ArrayRef, dtype: &str, outputs: &[&str]) -> (Result<Vec<String>>, usize) {
    evaluate_with(column, ScanOptions::new().dtype("x", dtype.parse().unwrap()), outputs)
}

fn evaluate_with(
    column: ArrayRef,
    options: ScanOptions,
    outputs: &[&str],
) -> (Result<Vec<String>>, usize) {
    let table = RecordBatch::try_from_iter([("x", column)]).unwrap();
    let file = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
    let properties = WriterProperties::builder().set_dictionary_page_size_limit(200).build();
    let mut writer = ArrowWriter::try_new(&file, table.schema(), Some(properties)).unwrap();
    writer.write(&table).and_then(|()| writer.close()).unwrap();

    let (query, mut runs) = (Query::parse(outputs).unwrap(), 0);
    let results = TableReader::open(&file).unwrap().with_scan(Some(&query), &options, |scan| {
        runs += 1;
        let totals = scan.plan(&query)?.run(scan).next().unwrap()?;
        totals.columns().iter().map(|column| Ok(column.scalar_at(0)?.to_string())).collect()
    });
    (results, runs)
}

/// Ones and then the numbers below 3,000, which add up to 4,501,500, with a cell in some row.
fn texts_with(cell: &str, row: usize) -> ArrayRef {
    let numbers = std::iter::repeat_n(1, 3000).chain(0..3000);
    let mut cells = Vec::from_iter(numbers.map(|number| number.to_string()));
    cells.insert(row, cell.to_owned());
    Arc::new(StringArray::from(cells))
}

#[rstest]
#[case("uint256", "7", "4501507", 1)]
#[case("uint256", "0xff", "4501755", 1)]
#[case("uint256", " 7 ", "4501507", 1)]
#[case("uint256", "N/A", "4501500", 2)]
#[case("decimal(18,3)", "1.250", "4501501.250", 1)]
#[case("decimal(18,3)", "1.250,5", "4502750.500", 2)]
#[case("decimal(18,3)", "$1,250.50", "4502750.500", 2)]
fn text_is_examined_only_if_a_cell_needs_it(
    #[case] dtype: &str,
    #[case] cell: &str,
    #[case] total: &str,
    #[case] expected_runs: usize,
    #[values(5, 6000)] row: usize,
) {
    let (results, runs) = evaluate(texts_with(cell, row), dtype, &["sum(x)"]);
    assert_eq!((results.unwrap(), runs), (vec![total.to_owned()], expected_runs));
}

/// Each of these cells would cast as it is, to another value.
#[rstest]
#[case("1.250", ScanOptions::new().decimal_mark(DecimalMark::Comma), "4502750.000")]
#[case("-999", ScanOptions::new().null("-999"), "4501500.000")]
fn a_convention_comes_before_a_cast(
    #[case] cell: &str,
    #[case] options: ScanOptions,
    #[case] total: &str,
) {
    let options = options.dtype("x", "decimal(18,3)".parse().unwrap());
    assert_eq!(evaluate_with(texts_with(cell, 5), options, &["sum(x)"]).0.unwrap(), [total]);
}

#[rstest]
fn a_bad_cell_has_its_row(#[values("-1", "open")] cell: &str, #[values(5, 6000)] row: usize) {
    let error = evaluate(texts_with(cell, row), "uint256", &["sum(x)"]).0.unwrap_err();
    assert_eq!((error.column(), error.row()), (Some("x"), Some(row as u64)));
}

#[rstest]
fn words_keep_every_bit(#[values(1, 100, 248, 255)] bit: usize) {
    let word = |row: usize| {
        let mut bytes = [0; 32];
        match row {
            2000 => bytes[31 - bit / 8] = 1 << (bit % 8),
            4000 => bytes = [0xff; 32],
            _ if row.is_multiple_of(7) => return None,
            _ => bytes[24..].copy_from_slice(&(row as u64).to_be_bytes()),
        }
        Some(bytes)
    };
    let words = FixedSizeBinaryArray::try_from_sparse_iter_with_size((0..5000).map(word), 32);
    let outputs = ["max(x)", &format!("sum(case when x < {MAX} then x end)"), "count(x)"];
    let results = evaluate(Arc::new(words.unwrap()), "uint256", &outputs).0.unwrap();
    let small: usize = (0..5000).filter(|row| row % 7 != 0 && row % 2000 != 0).sum();
    let total = (num_bigint::BigUint::from(1u8) << bit) + small;
    assert_eq!(results, [MAX.to_owned(), total.to_string(), "4285".to_owned()]);
}
