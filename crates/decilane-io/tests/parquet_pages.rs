//! Parquet in every layout of pages, against the values that were written.

#[allow(dead_code)]
mod common;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::*;
use common::values;
use decilane_array::{Array as _, Batch};
use decilane_arrow::from_record_batch;
use decilane_expr::Query;
use decilane_io::{ScanOptions, TableReader, TableWriter, WriteOptions};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use rand::prelude::*;

type Wide = <types::Decimal256Type as ArrowPrimitiveType>::Native;

fn write(path: &Path, batch: &RecordBatch, properties: WriterProperties) {
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn any_table(rng: &mut SmallRng, len: usize) -> RecordBatch {
    let mut numbers = |digits: u32| {
        let null_share = *[0.0, 0.0, 0.01, 0.7, 1.0].choose(rng).unwrap();
        let limit = 10i128.pow(digits);
        let distinct = *[1, 3, 300, len].choose(rng).unwrap();
        let known = Vec::from_iter((0..distinct).map(|_| rng.random_range(1 - limit..limit)));
        let value = |_| (!rng.random_bool(null_share)).then(|| *known.choose(rng).unwrap());
        Vec::from_iter((0..len).map(value)).into_iter()
    };
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(0..len as i64)),
        Arc::new(Int32Array::from_iter(numbers(9).map(|n| Some(n? as i32)))),
        Arc::new(UInt32Array::from_iter(numbers(9).map(|n| Some(n? as u32)))),
        Arc::new(Int8Array::from_iter(numbers(2).map(|n| Some(n? as i8)))),
        Arc::new(Date32Array::from_iter(numbers(5).map(|n| Some(n? as i32)))),
        Arc::new(Float64Array::from_iter(numbers(9).map(|n| Some(n? as f64 / 8.0)))),
        Arc::new(BooleanArray::from_iter(numbers(1).map(|n| Some(n? > 0)))),
        Arc::new(StringArray::from_iter(numbers(9).map(|n| Some("é7".repeat(n? as usize % 40))))),
    ];
    for digits in [4, 9, 15, 19, 30, 38] {
        let decimals = Decimal128Array::from_iter(numbers(digits));
        columns.push(Arc::new(decimals.with_precision_and_scale(digits as u8, 2).unwrap()));
    }
    let squared = |n: i128| Wide::from_i128(n) * Wide::from_i128(n.abs());
    let wide = Decimal256Array::from_iter(numbers(25).map(|n| n.map(squared)));
    columns.push(Arc::new(wide.with_precision_and_scale(50, 0).unwrap()));
    let named =
        columns.into_iter().enumerate().map(|(index, column)| (format!("c{index}"), column));
    RecordBatch::try_from_iter(named).unwrap()
}

#[test]
fn any_pages_give_the_values_that_were_written() {
    let (rng, folder) = (&mut SmallRng::seed_from_u64(15), tempfile::tempdir().unwrap());
    let path = folder.path().join("table.parquet");
    for round in 0..12 {
        let len = if round % 4 == 0 { 30_000 } else { rng.random_range(1..3000) };
        let table = any_table(rng, len);
        let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
        let statistics = [EnabledStatistics::None, EnabledStatistics::Page];
        let properties = WriterProperties::builder()
            .set_writer_version(*versions.choose(rng).unwrap())
            .set_compression(*[Compression::UNCOMPRESSED, Compression::SNAPPY].choose(rng).unwrap())
            .set_dictionary_enabled(rng.random_bool(0.7))
            .set_dictionary_page_size_limit(*[200, 1 << 20].choose(rng).unwrap())
            .set_statistics_enabled(*statistics.choose(rng).unwrap())
            .set_write_batch_size(rng.random_range(20..300))
            .set_data_page_row_count_limit(rng.random_range(20..5000))
            .set_max_row_group_row_count(Some(rng.random_range(len / 3..=len) + 1));
        write(&path, &table, properties.build());

        let (first, last) = (rng.random_range(0..len), rng.random_range(0..len));
        let filter = format!("c0 between {first} and {first} + 700 or c0 = {last}");
        let passes = |row: &usize| (first..=first + 700).contains(row) || *row == last;
        for (index, column) in from_record_batch(&table).unwrap().columns().iter().enumerate() {
            let written =
                Vec::from_iter(column.to_scalars().unwrap().iter().map(ToString::to_string));
            let name = format!("c{index}");
            assert!(values(&path, &name, "true").unwrap() == written, "{name} in round {round}");
            let expected = Vec::from_iter((0..len).filter(passes).map(|row| written[row].clone()));
            assert!(values(&path, &name, &filter).unwrap() == expected, "{name} in round {round}");
        }
    }
}

fn rows_read(path: &Path, filter: &str) -> usize {
    let query = Query::parse(["sum(cents)"]).unwrap().filter(filter).unwrap();
    let scan = TableReader::open(path).unwrap().scan_for(&query, &ScanOptions::new()).unwrap();
    scan.map(|batch| batch.unwrap().len()).sum()
}

#[test]
fn our_files_have_a_page_index_and_pages_that_no_row_needs_are_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.parquet");
    let column = |value: fn(i64) -> i64| {
        decilane_array::PrimitiveArray::from(Vec::from_iter((0..300_000).map(value))).into_array()
    };
    let columns = [
        ("id", column(|row| row)),
        ("left", column(|row| 300_000 - row)),
        ("cents", column(|row| row + 100)),
    ];
    let batch = Batch::from_columns(columns).unwrap();
    let mut writer = TableWriter::create(&path, batch.schema(), &WriteOptions::new()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();

    let metadata =
        ParquetMetaDataReader::new().parse_and_finish(&File::open(&path).unwrap()).unwrap();
    let [group] = metadata.row_groups() else { panic!("there should be one row group") };
    assert!(group.columns().iter().all(|column| column.column_index_range().is_some()));

    // The index leaves one page. It says nothing of two columns being equal, so that filter has to run.
    assert!(rows_read(&path, "id >= 150000 and id < 150002 and cents > 0") <= 21_000);
    assert!(rows_read(&path, "id = left") <= 8192);
    assert_eq!(values(&path, "cents", "id = left").unwrap(), ["150100"]);
    let error = values(&path, "cents / (id - 250000)", "id >= 249000").unwrap_err();
    assert_eq!(error.row(), Some(250_000));
}

#[test]
fn a_row_group_spares_the_same_pages_whatever_the_filter_did_in_those_before() {
    const GROUP_ROWS: i64 = 40_000;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.parquet");
    // Every row passes in the even groups, and only the first in the odd ones.
    let passes = |row: i64| row / GROUP_ROWS % 2 == 0 || row % GROUP_ROWS == 0;
    let rows = 0..4 * GROUP_ROWS;
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.clone()));
    let others = rows.clone().map(|row| if passes(row) { row } else { -1 });
    let others: ArrayRef = Arc::new(Int64Array::from_iter_values(others));
    let columns = [("id", ids.clone()), ("other", others), ("cents", ids)];
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_data_page_row_count_limit(4096)
        .set_max_row_group_row_count(Some(GROUP_ROWS as usize));
    write(&path, &RecordBatch::try_from_iter(columns).unwrap(), properties.build());

    let metadata =
        ParquetMetaDataReader::new().parse_and_finish(&File::open(&path).unwrap()).unwrap();
    let (start, len) = metadata.row_group(1).column(2).byte_range();
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[..(start + len) as usize].last_chunk_mut::<100>().unwrap().fill(0xff);
    std::fs::write(&path, bytes).unwrap();
    assert!(values(&path, "cents", "true").is_err());

    let expected = Vec::from_iter(rows.filter(|&row| passes(row)).map(|row| row.to_string()));
    for threads in [1, 4] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            assert!(values(&path, "cents", "id = other").unwrap() == expected);
            assert_eq!(rows_read(&path, "id = other"), 2 * GROUP_ROWS as usize + 2 * 8192);
        });
    }
}
