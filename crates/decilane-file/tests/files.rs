//! Writing files, and reading only what is needed of them.

use std::io::{self, Write};

use decilane_array::*;
use decilane_byte_parts::DecimalByteParts;
use decilane_dtype::{
    CompareOp, DType, DecimalScalar, ErrorKind, Nullability, Result, Scalar, i256,
};
use decilane_file::{VortexFile, VortexOptions, VortexWriter, default_session};
use decilane_serde::{Edition, FnPlugin, Serialized, Session};
use rstest::rstest;

const ROWS: usize = 300_000;

fn ledger() -> Batch {
    let rows = || 0..ROWS as i64;
    let cents = Vec::from_iter(rows().map(|row| row * row % 1_000_003));
    let is_paid = rows().map(|row| !(8192..20_000).contains(&row)).collect();
    let notes = Utf8Array::from_strs(
        rows().map(|row| format!("{:03}{}", row / 1000, "é".repeat(40))),
        Validity::NonNullable,
    );
    Batch::from_columns([
        ("id", PrimitiveArray::from(Vec::from_iter(rows())).into_array()),
        (
            "amount",
            DecimalArray::try_new(cents, "decimal(18,2)".parse().unwrap(), is_paid).unwrap().into(),
        ),
        ("note", notes.unwrap().into()),
    ])
    .unwrap()
}

fn write_with(batch: &Batch, session: &Session, options: VortexOptions) -> Result<Vec<u8>> {
    let mut writer = VortexWriter::try_new(Vec::new(), batch.schema(), session, options)?;
    writer.write(batch)?;
    Ok(writer.finish()?.into_target())
}

fn stored(batch: &Batch, options: VortexOptions) -> VortexFile {
    let session = default_session();
    VortexFile::from_bytes(write_with(batch, &session, options).unwrap(), &session).unwrap()
}

fn compared(column: &str, op: CompareOp, value: impl Into<Scalar>) -> Condition {
    Condition::Compare(column.into(), op, value.into())
}

#[rstest]
fn only_the_zones_that_may_match_are_read(
    #[values("core2025.05.0", "core2026.08.3")] edition: Edition,
) {
    use CompareOp::{Eq, Gt, Gte, Lt};
    let file = stored(&ledger(), VortexOptions::new().edition(edition));
    let rows = |condition| {
        let batches = file.scan(["id"]).unwrap().prune(condition).map(Result::unwrap);
        Vec::from_iter(batches.map(|batch| {
            let first = batch.first_row().unwrap();
            assert_eq!(batch.columns()[0].scalar_at(0).unwrap().as_integer(), Some(first.into()));
            (first, first + batch.len() as u64)
        }))
    };
    let fraction = |text: &str| text.parse::<DecimalScalar>().unwrap();
    assert_eq!(rows(compared("id", Lt, 8192)), [(0, 8192)]);
    assert_eq!(rows(compared("id", Lt, fraction("8192.5"))), [(0, 16_384)]);
    assert_eq!(rows(compared("ID", Gte, 299_999)), [(294_912, 300_000)]);
    assert_eq!(rows(compared("id", Gt, 299_999)), []);
    assert_eq!(
        rows(Condition::All(vec![compared("id", Gt, 131_000), compared("id", Lt, 132_000)])),
        [(122_880, 131_072), (131_072, 139_264)]
    );
    assert_eq!(
        rows(Condition::Any(vec![compared("id", Eq, 5), compared("id", Eq, 20_000)])),
        [(0, 8192), (16_384, 24_576)]
    );
    assert_eq!(rows(Condition::IsNull("amount".into())), [(8192, 24_576)]);
    assert_eq!(rows(Condition::IsNotNull("amount".into()))[..2], [(0, 8192), (16_384, 81_920)]);
    assert_eq!(rows(compared("note", Eq, &*format!("007{}", "é".repeat(40)))), [(0, 8192)]);
    assert_eq!(rows(compared("id", Eq, "a value of another type")).len(), 5);
}

#[rstest]
fn one_row_keeps_its_zone_open_however_the_zone_was_written(#[values(true, false)] is_null: bool) {
    let rows = (0..16_384).map(|row| ((row == 9000) != is_null).then_some(row));
    let batch = Batch::from_columns([("x", PrimitiveArray::from_iter(rows).into_array())]).unwrap();
    let session = default_session();
    let mut writer =
        VortexWriter::try_new(Vec::new(), batch.schema(), &session, VortexOptions::new()).unwrap();
    for rows in [0..10_000, 10_000..16_384] {
        writer.write(&batch.slice(rows).unwrap()).unwrap();
    }
    let file = VortexFile::from_bytes(writer.finish().unwrap().into_target(), &session).unwrap();
    let condition = if is_null { Condition::IsNull } else { Condition::IsNotNull };
    let read = file.scan(["x"]).unwrap().prune(condition("x".into())).map(Result::unwrap);
    let read = Vec::from_iter(read.map(|batch| (batch.first_row(), batch.len())));
    assert_eq!(read, [(Some(8192), 8192)]);
}

#[test]
fn other_columns_and_pruned_chunks_are_not_touched() {
    let file = stored(&ledger(), VortexOptions::new());
    let cost = |condition| {
        let before = file.bytes_read();
        assert!(file.scan(["amount"]).unwrap().prune(condition).all(|batch| batch.is_ok()));
        file.bytes_read() - before
    };
    let (all, last_chunk) =
        (cost(Condition::default()), cost(compared("id", CompareOp::Gt, 290_000)));
    assert!(all <= file.column_storage(1).unwrap().bytes());
    assert!(last_chunk < all / 6, "{last_chunk} of {all} bytes");
}

fn wide() -> DecimalArray {
    let values = Vec::from_iter((0..5000).map(|row| i256::from_words([row * row * row, 7, 0, 0])));
    DecimalArray::try_new(values, "decimal(76,18)".parse().unwrap(), Validity::NonNullable).unwrap()
}

#[test]
fn a_wide_column_that_the_edition_leaves_alone_is_reported() {
    let (batch, session) =
        (Batch::from_columns([("wide", wide().into_array())]).unwrap(), default_session());
    for edition in Edition::all() {
        let options = VortexOptions::new().edition(edition.clone());
        let mut writer =
            VortexWriter::try_new(Vec::new(), batch.schema(), &session, options).unwrap();
        writer.write(&batch).unwrap();
        let (written, has_v2) = (writer.finish().unwrap(), edition.name() == "preview2026.11.0");
        assert_eq!(written.uncompressed_wide_columns(), &["wide"][usize::from(has_v2)..]);
        let storage = VortexFile::from_bytes(written.into_target(), &session)
            .unwrap()
            .column_storage(0)
            .unwrap();
        assert_eq!(storage.encoding_trees()[0].starts_with("decimal_byte_parts.v2("), has_v2);
        let oldest = storage.oldest_edition().unwrap();
        assert!(
            Edition::all().position(|other| other == oldest)
                <= Edition::all().position(|other| other == edition)
        );
    }
}

#[test]
fn parts_that_are_kept_need_an_edition_with_v2() {
    let batch =
        Batch::from_columns([("wide", DecimalByteParts::encode(&wide()).unwrap().into_array())])
            .unwrap();
    let error = write_with(&batch, &default_session(), VortexOptions::new().keep_encodings(true))
        .unwrap_err();
    let message = "invalid argument in column `wide`: the edition core2026.08.3 does not permit \
        `vortex.decimal_byte_parts.v2`; it was added in preview2026.11.0";
    assert_eq!(error.to_string(), message);
}

/// Every row is true.
#[derive(Debug)]
struct Yes(usize);

impl Array for Yes {
    fn encoding_id(&self) -> &str {
        "test.yes"
    }

    fn dtype(&self) -> &DType {
        &DType::Bool(Nullability::NonNullable)
    }

    fn len(&self) -> usize {
        self.0
    }

    fn to_canonical(&self) -> Result<Canonical> {
        ConstantArray::new(true, self.0).to_canonical()
    }
}

#[test]
fn an_unknown_encoding_is_an_error_only_where_it_is_needed() {
    let mut session = default_session();
    session.arrays().register(FnPlugin::<Yes>::new(
        &["test.yes", "test.yes.v2"],
        |_| Ok(Serialized::new("test.yes.v2")),
        |node| Ok(Yes(node.row_count()).into()),
    ));
    let batch = Batch::from_columns([
        ("n", PrimitiveArray::from(vec![1, 2]).into_array()),
        ("yes", Yes(2).into()),
    ])
    .unwrap();
    let options = VortexOptions::new()
        .keep_encodings(true)
        .edition(Edition::default().permitting("test.yes.v2"));
    let bytes = write_with(&batch, &session, options).unwrap();
    let first = |session, column| {
        VortexFile::from_bytes(bytes.clone(), session)?.scan([column])?.next().unwrap()
    };

    assert!(first(&session, "yes").unwrap().columns()[0].downcast::<Yes>().is_some());
    let stranger = default_session();
    assert_eq!(first(&stranger, "n").unwrap().len(), 2);
    let error = first(&stranger, "yes").unwrap_err();
    assert!(error.column() == Some("yes") && error.message().contains("`test.yes.v2`"), "{error}");
}

#[test]
fn a_value_beyond_the_precision_is_refused_with_its_row_in_the_file() {
    let mut values = vec![1i32; ROWS];
    values[200_001] = 1000;
    let column =
        DecimalArray::try_new(values, "decimal(9,7)".parse().unwrap(), Validity::NonNullable)
            .unwrap();
    let batch = Batch::from_columns([("x", column.into_array())]).unwrap();
    let mut bytes = write_with(
        &batch,
        &default_session(),
        VortexOptions::new().edition("core2025.05.0".parse().unwrap()),
    )
    .unwrap();
    // The precision and the scale lie side by side in the stored type.
    let at = bytes.windows(2).rposition(|pair| pair == [9, 7]).unwrap();
    bytes[at..at + 2].copy_from_slice(&[3, 1]);
    // Under another key the checksums are a stranger's metadata, and the file has none.
    let key = bytes.windows(9).rposition(|some| some == b"checksums").unwrap();
    bytes[key] = b'x';
    let file = VortexFile::from_bytes(bytes, &default_session()).unwrap();
    let error = file.scan(["x"]).unwrap().find_map(Result::err).unwrap();
    assert_eq!(
        (error.kind(), error.column(), error.row()),
        (ErrorKind::Overflow, Some("x"), Some(200_001))
    );
}

/// A disk with room for some bytes.
#[derive(Debug)]
struct Disk(usize);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_writer_that_has_failed_does_not_finish() {
    let batch = ledger();
    let mut writer = VortexWriter::try_new(
        Disk(10_000),
        batch.schema(),
        &default_session(),
        VortexOptions::new(),
    )
    .unwrap();
    // A chunk reaches the disk once a few later ones are being compressed.
    let error = (0..1000).find_map(|_| writer.write(&batch).err());
    assert_eq!(error.unwrap().kind(), ErrorKind::Io);
    assert!(writer.finish().is_err());
}

#[rstest]
fn masked_values_stay_out_of_the_file(
    #[values("utf8", "decimal(76,0)", "i64", "f64")] dtype: DType,
) {
    let bytes = ["1234567890123456789", "987654321987654321"].map(|secret| {
        let rows =
            ["-5555555555555555555", secret, "7"].map(|text| Scalar::parse(text, &dtype).unwrap());
        let masked = ArrayRef::from_scalars(&dtype, &rows)
            .unwrap()
            .mask(&[true, false, true].into_iter().collect());
        let batch = Batch::from_columns([("x", masked.unwrap())]).unwrap();
        write_with(&batch, &default_session(), VortexOptions::new()).unwrap()
    });
    assert_eq!(bytes[0], bytes[1]);
}

#[test]
fn a_long_regular_array_reads_back_from_its_bytes() {
    let plain =
        PrimitiveArray::from(Vec::from_iter((0..1i64 << 24).map(|row| row / 4))).into_array();
    let compressed =
        decilane_compress::Compressor::new(Edition::default()).compress(&plain).unwrap();
    let bytes = default_session().to_bytes(&compressed, &Edition::default()).unwrap();
    let total = sum(&default_session().from_bytes(&bytes).unwrap()).unwrap();
    assert_eq!(total.as_integer(), Some((2 * (1i64 << 22) * ((1 << 22) - 1)).into()));
}
