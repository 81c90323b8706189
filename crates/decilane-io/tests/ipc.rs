//! Arrow IPC that is damaged, foreign or very repetitive.

mod common;

use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use arrow_ipc::{
    Endianness, Message, MessageArgs, MessageHeader, MetadataVersion, Schema, SchemaArgs,
};
use common::{fixture, values};
use decilane_dtype::ErrorKind;
use decilane_io::{ScanOptions, TableReader};
use rstest::rstest;
use tempfile::NamedTempFile;

fn stream(column: ArrayRef) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn saved(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".arrows").unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

#[rstest]
#[case("damaged_footer.arrow", "beyond its end")]
#[case("damaged_rows.vortex", "count of rows")]
fn damaged_fixtures(#[case] name: &str, #[case] cause: &str) {
    let error = values(&fixture(name), "count(*)", "true").unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidData && error.message().contains(cause), "{error}");
}

#[test]
fn a_big_endian_stream_is_refused() {
    let mut builder = flatbuffers::FlatBufferBuilder::new();
    let schema = SchemaArgs { endianness: Endianness::Big, ..Default::default() };
    let header = Some(Schema::create(&mut builder, &schema).as_union_value());
    let (version, header_type) = (MetadataVersion::V5, MessageHeader::Schema);
    let message = MessageArgs { version, header_type, header, ..Default::default() };
    let message = Message::create(&mut builder, &message);
    builder.finish(message, None);
    let head = builder.finished_data();
    let file = saved(&[&[0xff; 4], &(head.len() as u32).to_le_bytes(), head].concat());
    let error = TableReader::open(file.path()).err().unwrap();
    assert!(error.message().contains("big-endian"), "{error}");
}

#[test]
fn a_damaged_count_of_rows_is_refused() {
    let sound = stream(Arc::new(Int64Array::from(vec![1; 77])));
    let counts = (0..sound.len() - 8).filter(|&at| sound[at..at + 8] == 77u64.to_le_bytes());
    let counts = Vec::from_iter(counts);
    assert_eq!(counts.len(), 2);
    for at in counts {
        let mut bytes = sound.clone();
        bytes[at + 1] = 1;
        let error = values(saved(&bytes).path(), "count(*)", "true").unwrap_err();
        assert!(error.message().contains("count of rows"), "{error}");
    }
}

#[test]
fn views_of_one_long_text_come_in_short_batches() {
    let (rows, len) = (600, 100_000);
    let mut views = StringViewBuilder::new();
    let block = views.append_block(vec![b'x'; len].into());
    (0..rows).for_each(|_| views.try_append_view(block, 0, len as u32).unwrap());
    let file = saved(&stream(Arc::new(views.finish())));
    let scan = TableReader::open(file.path()).unwrap().scan(&ScanOptions::new()).unwrap();
    let lengths = Vec::from_iter(scan.map(|batch| batch.unwrap().len()));
    assert_eq!(lengths.iter().sum::<usize>(), rows);
    assert!(lengths.iter().all(|rows| rows * len <= 16 << 20), "{lengths:?}");
}

#[test]
fn a_message_of_no_kind_is_not_taken_for_the_end() {
    let sound = stream(Arc::new(Int64Array::from(vec![1; 77])));
    for at in (0..sound.len()).filter(|&at| sound[at] == MessageHeader::RecordBatch.0) {
        let mut bytes = sound.clone();
        bytes[at] = MessageHeader::NONE.0;
        let count = values(saved(&bytes).path(), "count(*)", "true");
        assert!(count.is_err() || count.unwrap() == ["77"], "byte {at}");
    }
}
