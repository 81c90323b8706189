//! Parquet as other programs write it.

mod common;

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use common::{fixture, values};
use decilane_dtype::ErrorKind;
use decilane_io::{ScanOptions, TableReader};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowWriter, encode_arrow_schema};
use parquet::basic::Encoding;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use rstest::rstest;
use tempfile::NamedTempFile;

fn write(column: ArrayRef, properties: WriterPropertiesBuilder) -> NamedTempFile {
    let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
    let file = NamedTempFile::with_suffix(".parquet").unwrap();
    let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let options = options.with_properties(properties.build());
    let mut writer = ArrowWriter::try_new_with_options(&file, batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    file
}

#[rstest]
#[case("pyarrow3", "x", "x > 1.5", &["2.00"])]
#[case("int96", "x", "true", &["9999-12-31T00:00:00", "0001-01-01T00:00:00"])]
#[case("dictionary", "x", "x > 1", &["1.50", "2.50"])]
#[case("checksums", "x", "true", &["1234605616436508552"])]
#[case("clickhouse_24_statistics", "amount", "amount > 0", &["1250.00", "19.99"])]
#[case("polars_1_statistics", "amount", "amount < 0", &["-310.10"])]
#[case("polars_int128", "sum(x)", "true", &["1"])]
#[case("stale_arrow_schema", "x", "true", &["12.3456"])]
#[case("numbers_as_text", "max(amount)", "true", &["25000"])]
fn fixtures(
    #[case] name: &str,
    #[case] expression: &str,
    #[case] filter: &str,
    #[case] expected: &[&str],
) {
    assert_eq!(values(&fixture(&format!("{name}.parquet")), expression, filter).unwrap(), expected);
}

#[test]
fn a_page_that_fails_its_checksum_is_refused() {
    let mut bytes = std::fs::read(fixture("checksums.parquet")).unwrap();
    let value = bytes.windows(2).position(|pair| pair == [0x88, 0x77]).unwrap();
    bytes[value] ^= 1;
    let file = NamedTempFile::with_suffix(".parquet").unwrap();
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(values(file.path(), "x", "true").unwrap_err().kind(), ErrorKind::InvalidData);
}

#[test]
fn bounds_out_of_order_rule_out_nothing_whoever_wrote_them() {
    let mut bytes = std::fs::read(fixture("clickhouse_24_statistics.parquet")).unwrap();
    let writer = bytes.windows(10).position(|some| some == b"ClickHouse").unwrap();
    bytes[writer..][..10].copy_from_slice(b"OtherHouse");
    let file = NamedTempFile::with_suffix(".parquet").unwrap();
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(values(file.path(), "amount", "amount > 0").unwrap(), ["1250.00", "19.99"]);
}

fn decimals() -> ArrayRef {
    Arc::new(Decimal128Array::from(vec![123_456]).with_precision_and_scale(12, 4).unwrap())
}

fn nanoseconds() -> ArrayRef {
    Arc::new(arrow_array::TimestampNanosecondArray::from(vec![60_000_000_000]))
}

#[rstest]
#[case(decimals(), DataType::Decimal256(40, 2), "12.3456")]
#[case(decimals(), DataType::Decimal32(9, 0), "12.3456")]
#[case(nanoseconds(), DataType::Timestamp(TimeUnit::Millisecond, None), "1970-01-01T00:01:00")]
// Parquet has no seconds, so only the embedded schema can tell.
#[case(Arc::new(Int64Array::from(vec![60])), DataType::Timestamp(TimeUnit::Second, None), "1970-01-01T00:01:00")]
fn the_embedded_schema_only_fills_gaps(
    #[case] column: ArrayRef,
    #[case] claimed: DataType,
    #[case] expected: &str,
) {
    let embedded = encode_arrow_schema(&Schema::new(vec![Field::new("x", claimed, false)]));
    let metadata = vec![KeyValue::new(ARROW_SCHEMA_META_KEY.into(), embedded)];
    let file = write(column, WriterProperties::builder().set_key_value_metadata(Some(metadata)));
    assert_eq!(values(file.path(), "x", "true").unwrap(), [expected]);
}

#[test]
fn a_damaged_count_of_rows_is_never_believed() {
    let file = write(Arc::new(Int64Array::from_iter_values(0..50)), WriterProperties::builder());
    let sound = std::fs::read(&file).unwrap();
    let mut refused = 0;
    // Thrift writes 50 as the one byte 100.
    for at in (0..sound.len()).filter(|&at| sound[at] == 100) {
        let mut bytes = sound.clone();
        bytes[at] = 98;
        std::fs::write(&file, bytes).unwrap();
        match values(file.path(), "count(*)", "true") {
            Ok(count) => assert_eq!(count, ["50"]),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}

#[rstest]
#[case::dictionary(WriterProperties::builder())]
#[case::plain(WriterProperties::builder().set_dictionary_enabled(false))]
#[case::shared_prefixes_of_no_recorded_size(WriterProperties::builder()
    .set_dictionary_enabled(false)
    .set_statistics_enabled(EnabledStatistics::None)
    .set_encoding(Encoding::DELTA_BYTE_ARRAY))]
fn long_text_comes_in_short_batches(#[case] properties: WriterPropertiesBuilder) {
    let (rows, cell) = (600, "x".repeat(100_000));
    let file = write(Arc::new(StringArray::from_iter_values((0..rows).map(|_| &cell))), properties);
    let scan = TableReader::open(file.path()).unwrap().scan(&ScanOptions::new()).unwrap();
    let lengths = Vec::from_iter(scan.map(|batch| batch.unwrap().len()));
    assert_eq!(lengths.iter().sum::<usize>(), rows);
    assert!(lengths.iter().all(|len| len * cell.len() <= 16 << 20), "{lengths:?}");
}
