//! `uint256` and `binary` in every format that has types.

mod common;

use std::path::Path;

use common::{fixture, values};
use decilane_array::{ArrayRef, Batch};
use decilane_dtype::{DType, Scalar};
use decilane_file::VortexOptions;
use decilane_io::{ScanOptions, TableReader, TableWriter, WriteOptions};
use decilane_serde::Edition;
use rstest::rstest;

const MAX: &str = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
const ROWS: u64 = 1100;

struct Column {
    name: &'static str,
    dtype: &'static str,
    cell: fn(u64) -> Option<String>,
}

fn noise(row: u64) -> u64 {
    (row + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}

/// The golden files hold these, so they never change.
const TABLE: [Column; 8] = [
    Column {
        name: "amount",
        dtype: "uint256",
        cell: |row| match row % 300 {
            7 => Some(MAX.into()),
            8 => None,
            _ => Some(format!("{}000", noise(row))),
        },
    },
    Column { name: "wide", dtype: "uint256", cell: |row| Some(format!("{}{row:04}", &MAX[..74])) },
    Column {
        name: "few",
        dtype: "uint256",
        cell: |row| Some(MAX[..78 - noise(row) as usize % 3].into()),
    },
    Column { name: "constant", dtype: "uint256", cell: |_| Some(MAX.into()) },
    Column { name: "absent", dtype: "uint256", cell: |_| None },
    Column {
        name: "token",
        dtype: "binary",
        cell: |row| Some(format!("0x{:040x}", noise(noise(row) % 5))),
    },
    Column {
        name: "data",
        dtype: "binary",
        cell: |row| (row % 9 != 0).then(|| format!("0x{}", "ff00".repeat(row as usize % 40))),
    },
    Column { name: "hash", dtype: "binary", cell: |row| Some(format!("0x{:032x}", noise(row))) },
];

fn write(path: &Path, vortex: VortexOptions) {
    let columns = TABLE.iter().map(|column| {
        let dtype: DType = column.dtype.parse().unwrap();
        let parse = |text: String| Scalar::parse(&text, &dtype).unwrap();
        let rows = (0..ROWS).map(|row| (column.cell)(row).map_or(Scalar::null(&dtype), parse));
        (column.name, ArrayRef::from_scalars(&dtype, &Vec::from_iter(rows)).unwrap())
    });
    let batch = Batch::from_columns(columns).unwrap();
    let options = WriteOptions::new().vortex(vortex);
    let mut writer = TableWriter::create(path, batch.schema(), &options).unwrap();
    writer.write(&batch).and_then(|()| writer.finish()).unwrap();
}

fn assert_holds_the_table(path: &Path) {
    let scan = TableReader::open(path).unwrap().scan(&ScanOptions::new()).unwrap();
    let batches = Vec::from_iter(scan.map(Result::unwrap));
    for column in &TABLE {
        let parts = batches.iter().map(|batch| batch.column(column.name).unwrap());
        let rows = Vec::from_iter(parts.flat_map(|part| part.to_scalars().unwrap()));
        assert_eq!(rows[0].dtype().as_nullable(), column.dtype.parse().unwrap(), "{path:?}");
        let shown = rows.iter().map(|row| (!row.is_null()).then(|| row.to_string()));
        assert!(shown.eq((0..ROWS).map(column.cell)), "{} in {path:?}", column.name);
    }
    assert_eq!(values(path, "count(*)", &format!("amount = {MAX}")).unwrap(), ["4"]);
    assert_eq!(values(path, "count(*)", "amount > 1e76").unwrap(), ["4"]);
    assert_eq!(values(path, "max(amount)", "true").unwrap(), [MAX]);
    assert_eq!(values(path, "count(*)", "data = '0xFF00'").unwrap(), ["25"]);
}

#[rstest]
fn a_file_gives_back_what_went_in(#[values("parquet", "arrow", "vortex")] format: &str) {
    let file = tempfile::NamedTempFile::with_suffix(format!(".{format}")).unwrap();
    write(file.path(), VortexOptions::new());
    assert_holds_the_table(file.path());
}

#[rstest]
fn every_edition_holds_them(#[values(false, true)] is_compact: bool) {
    for edition in Edition::all() {
        let file = tempfile::NamedTempFile::with_suffix(".vortex").unwrap();
        write(file.path(), VortexOptions::new().edition(edition).compact(is_compact));
        assert_holds_the_table(file.path());
    }
}

/// With `ADD_GOLDEN_FILES=1`, those that are missing are written.
#[rstest]
#[case("plain", VortexOptions::new().keep_encodings(true))]
#[case("oldest", VortexOptions::new().edition(Edition::all().next().unwrap()))]
#[case("default", VortexOptions::new())]
#[case("compact", VortexOptions::new().compact(true))]
fn golden_files_are_read_whole(#[case] name: &str, #[case] options: VortexOptions) {
    let path = fixture(&format!("tokens-{name}.vortex"));
    if std::env::var_os("ADD_GOLDEN_FILES").is_some() && !path.exists() {
        write(&path, options);
    }
    assert_holds_the_table(&path);
}

#[test]
fn binary_columns_from_pyarrow() {
    let keys = fixture("binary_key.parquet");
    assert_eq!(values(&keys, "sum(amount)", "token = '0xAAAAaaaa'").unwrap(), ["4"]);
    assert_eq!(values(&keys, "max(token)", "true").unwrap(), ["0xbbbbbbbb"]);
    let amounts = fixture("binary_u256.parquet");
    let total = values(&amounts, "sum(cast(amount as uint256))", "true").unwrap();
    assert_eq!(total, ["500000000000000000007"]);
}
