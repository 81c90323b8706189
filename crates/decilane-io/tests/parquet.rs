//! Parquet as other programs write it.

use std::path::{Path, PathBuf};

use decilane_dtype::{ErrorKind, Result};
use decilane_expr::Query;
use decilane_io::{ScanOptions, TableReader};
use rstest::rstest;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.parquet"))
}

fn values(path: &Path, filter: &str) -> Result<Vec<String>> {
    let query = Query::parse(["x"])?.filter(filter)?;
    let scan = TableReader::open(path)?.scan_for(&query, &ScanOptions::new())?;
    let mut values = Vec::new();
    for batch in scan.plan(&query)?.run(scan) {
        values.extend(batch?.column("x")?.to_scalars()?.iter().map(ToString::to_string));
    }
    Ok(values)
}

#[rstest]
#[case("pyarrow3", "x > 1.5", &["2.00"])]
#[case("int96", "true", &["9999-12-31T00:00:00", "0001-01-01T00:00:00"])]
#[case("dictionary", "x > 1", &["1.50", "2.50"])]
#[case("checksums", "true", &["1234605616436508552"])]
fn fixtures(#[case] name: &str, #[case] filter: &str, #[case] expected: &[&str]) {
    assert_eq!(values(&fixture(name), filter).unwrap(), expected);
}

#[test]
fn a_page_that_fails_its_checksum_is_refused() {
    let mut bytes = std::fs::read(fixture("checksums")).unwrap();
    let value = bytes.windows(2).position(|pair| pair == [0x88, 0x77]).unwrap();
    bytes[value] ^= 1;
    let file = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(values(file.path(), "true").unwrap_err().kind(), ErrorKind::InvalidData);
}
