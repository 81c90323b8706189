//! What a scan does in every format.

use std::sync::{Arc, Mutex};

use decilane_array::{Field, Schema};
use decilane_dtype::{ErrorKind, Result, error};
use decilane_io::{Scan, ScanOptions, TableReader, TableWriter, WriteOptions};
use rstest::rstest;

fn scan(text: &str) -> Scan {
    TableReader::from_csv(text.as_bytes()).unwrap().scan(&ScanOptions::new()).unwrap()
}

fn schema(fields: &[(&str, &str)]) -> Schema {
    fields.iter().map(|(name, dtype)| Field::new(*name, dtype.parse().unwrap())).collect()
}

#[rstest]
fn progress_rises_to_one_and_can_stop_the_scan(
    #[values("csv", "parquet", "arrow", "arrows", "vortex")] format: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("table.{format}"));
    let rows = scan(&format!("x\n{}", "123456.75\n".repeat(200_000)));
    let mut writer = TableWriter::create(&path, rows.schema(), &WriteOptions::new()).unwrap();
    rows.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    writer.finish().unwrap();
    let read = |options| TableReader::open(&path)?.scan(&options)?.collect::<Result<Vec<_>>>();

    let shares = Arc::new(Mutex::new(Vec::new()));
    let seen = shares.clone();
    read(ScanOptions::new().progress(move |share| {
        seen.lock().unwrap().push(share);
        Ok(())
    }))
    .unwrap();
    let shares = shares.lock().unwrap();
    assert!(shares.is_sorted() && shares[0] < 0.9 && shares[shares.len() - 1] > 0.99, "{shares:?}");

    let stopped = read(ScanOptions::new().progress(|_| Err(error!(Io, "enough"))));
    assert_eq!(stopped.unwrap_err().message(), "enough");
}

#[rstest]
fn a_file_that_shrinks_is_an_error(
    #[values("csv", "csv.gz", "csv.zst", "jsonl", "parquet", "arrow", "arrows", "vortex")]
    format: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("table.{format}"));
    let numbers = (0..100_000u64).map(|row| row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8);
    if format == "jsonl" {
        let lines = numbers.map(|number| format!("{{\"x\": {number}}}\n"));
        std::fs::write(&path, String::from_iter(lines)).unwrap();
    } else {
        let rows =
            scan(&format!("x\n{}", String::from_iter(numbers.map(|number| format!("{number}\n")))));
        let mut writer = TableWriter::create(&path, rows.schema(), &WriteOptions::new()).unwrap();
        rows.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
        writer.finish().unwrap();
    }
    let whole = std::fs::read(&path).unwrap();

    // Between two batches, a stream that is cut looks like one that has ended.
    for batches_before in [0, 1] {
        for kept in [0, whole.len() / 2] {
            std::fs::write(&path, &whole).unwrap();
            let mut scan = TableReader::open(&path).unwrap().scan(&ScanOptions::new()).unwrap();
            let rows_before: usize =
                scan.by_ref().take(batches_before).map(|batch| batch.unwrap().len()).sum();
            std::fs::write(&path, &whole[..kept]).unwrap();
            match scan.map(|batch| Ok(batch?.len())).sum::<Result<usize>>() {
                // A scan that has started may have read all the rest ahead.
                Ok(rows) => {
                    assert!(batches_before > 0 && rows_before + rows == 100_000, "{rows} rows")
                }
                Err(error) => {
                    let is_compressed = format.starts_with("csv.");
                    assert!(is_compressed || error.kind() == ErrorKind::Io, "{error}");
                    assert!(error.message().contains("has shrunk"), "{error}");
                }
            }
        }
    }
}

#[test]
fn progress_never_runs_backwards_above_a_footer() {
    let text = format!("x\n{}Total,\n", "123456.75\n".repeat(200_000));
    let shares = Arc::new(Mutex::new(Vec::new()));
    let seen = shares.clone();
    let options = ScanOptions::new().progress(move |share| {
        seen.lock().unwrap().push(share);
        Ok(())
    });
    let reader = TableReader::from_csv(text.as_bytes()).unwrap().footer_rows(1).unwrap();
    assert!(reader.scan(&options).unwrap().all(|batch| batch.is_ok()));
    let shares = shares.lock().unwrap();
    assert!(
        shares.is_sorted() && shares[0] < 0.25 && shares[shares.len() - 1] > 0.99,
        "{shares:?}"
    );
}

#[test]
fn a_scan_conforms_to_the_order_and_types_of_a_larger_table() {
    let wanted = schema(&[("B", "decimal(5,2)"), ("a", "utf8")]);
    let batch = scan("a,b\n1.50,7\n").conform(&wanted).unwrap().next().unwrap().unwrap();
    assert_eq!(batch.schema(), &wanted);
    let row = batch.columns().iter().map(|column| column.scalar_at(0).unwrap().to_string());
    assert_eq!(Vec::from_iter(row), ["7.00", "1.50"]);

    let mut narrower = scan("a\n1.5\n1.25\n").conform(&schema(&[("a", "decimal(5,1)")])).unwrap();
    assert_eq!(narrower.next().unwrap().unwrap_err().row(), Some(1));
    let unrelated = scan("a\n1\n").conform(&schema(&[("a", "date")]));
    assert_eq!(unrelated.err().unwrap().kind(), ErrorKind::InvalidType);
}
