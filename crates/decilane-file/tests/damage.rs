//! A damaged file gives an error, or else the rows that were written.

use decilane_array::{Array, Batch, DecimalArray, Utf8Array, Validity};
use decilane_dtype::{ErrorKind, Result};
use decilane_file::{VortexFile, VortexOptions, VortexWriter, default_session};
use decilane_serde::Session;
use rstest::rstest;

const ROWS: i64 = 60;

fn ledger() -> Batch {
    let cents = Vec::from_iter((0..ROWS).map(|row| row * row * 7919 % 100_003));
    let valid = (0..ROWS).map(|row| row % 7 != 0).collect();
    let amounts = DecimalArray::try_new(cents, "decimal(18,2)".parse().unwrap(), valid);
    let notes = (0..ROWS).map(|row| format!("invoice {}", row % 9));
    let notes = Utf8Array::from_strs(notes, Validity::NonNullable);
    Batch::from_columns([
        ("amount", amounts.unwrap().into_array()),
        ("note", notes.unwrap().into()),
    ])
    .unwrap()
}

fn write(options: VortexOptions) -> Vec<u8> {
    let batch = ledger();
    let mut writer =
        VortexWriter::try_new(Vec::new(), batch.schema(), &default_session(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap().into_target()
}

fn cells(batch: &Batch) -> Result<Vec<String>> {
    let mut cells = Vec::new();
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        cells.push(format!("{}: {}", field.name(), field.dtype()));
        cells.extend(column.to_scalars()?.iter().map(ToString::to_string));
    }
    Ok(cells)
}

fn read(bytes: Vec<u8>, session: &Session) -> Result<Vec<Vec<String>>> {
    let file = VortexFile::from_bytes(bytes, session)?;
    file.scan(file.column_names())?.map(|batch| cells(&batch?)).collect()
}

#[rstest]
fn no_flipped_bit_changes_a_value(#[values(false, true)] is_compact: bool) {
    let (sound, session) = (write(VortexOptions::new().compact(is_compact)), default_session());
    let expected = [cells(&ledger()).unwrap()];
    assert_eq!(read(sound.clone(), &session).unwrap(), expected);
    for bit in 0..8 * sound.len() {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        match read(bytes, &session) {
            Ok(found) => assert_eq!(found, expected, "bit {bit}"),
            Err(error) => assert!(
                matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::Unsupported),
                "bit {bit}: {error}"
            ),
        }
    }
}

/// A file without checksums, as 0.1.0 wrote it, holds its count of rows several times.
#[test]
fn a_damaged_count_is_noticed_although_no_column_is_read() {
    let sound = include_bytes!("golden/0.1.0-core2026.08.3.vortex");
    let (session, count) = (default_session(), 1100u64.to_le_bytes());
    let mut noticed = 0;
    for at in (0..sound.len() - 8).filter(|&at| sound[at..at + 8] == count) {
        let mut bytes = sound.to_vec();
        bytes[at + 6] = 1;
        let file = VortexFile::from_bytes(bytes, &session).unwrap();
        match file.scan_positions(&[]) {
            Ok(_) => assert_eq!(file.row_count(), 1100),
            Err(error) => noticed += usize::from(error.kind() == ErrorKind::InvalidData),
        }
    }
    assert!(noticed > 0);
}
