//! Our files as tables.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use datafusion::prelude::SessionContext;
use decilane_datafusion::FileTable;
use decilane_io::{ScanOptions, TableReader, TableWriter, WriteOptions};
use rstest::rstest;

use crate::{answer, ours, run, shown};

const LEDGER: &str = "paid,account,amount,rate,note
2026-01-05,sales,1250.00,0.19,a
2026-01-20,sales,10.10,0.07,it's
2026-02-02,fees,-19.99,0,
2026-02-11,,,0.19,b
";

fn write(csv: &str, path: &Path) {
    let scan = TableReader::from_csv(csv.as_bytes()).unwrap().scan(&ScanOptions::new()).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer = TableWriter::create(path, scan.schema(), &WriteOptions::new()).unwrap();
    scan.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    writer.finish().unwrap();
}

fn with_files(path: &Path) -> SessionContext {
    let context = ours();
    context.register_table("t", Arc::new(FileTable::open(path).unwrap())).unwrap();
    context
}

/// Each with its answer, and with what is left to DataFusion once the scan has taken its share.
const QUERIES: [(&str, &str, &[&str]); 8] = [
    ("select count(*) from t", "4", &[]),
    (
        "select amount from t where paid >= '2026-01-10' and note in ('it''s', 'b') order by 1",
        "10.10;",
        &[],
    ),
    (
        "select sum(round(amount * rate, 2)), round(avg(amount), 4) from t where amount <> 0",
        "238.21,413.3700",
        &[],
    ),
    (
        "select month(paid), sum(amount / 3) > 420 from t group by 1 order by 1",
        "1,true;2,false",
        &[],
    ),
    (
        "select round(amount / rate, 1) from t where rate <> 0 and amount / rate > 200",
        "6578.9",
        &[],
    ),
    (
        "select account, count(amount) filter (where rate > 0.1) from t group by 1 order by 1",
        "fees,0;sales,1;,0",
        &[],
    ),
    ("select sum(amount) from t where note like 'i%'", "10.10", &["FilterExec", "AggregateExec"]),
    ("select count(*) from t a join t b on a.rate = b.rate", "6", &["AggregateExec"]),
];

#[rstest]
fn a_file_answers_as_its_rows_do_in_memory(
    #[values("csv", "csv.gz", "parquet", "arrow", "vortex")] format: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("ledger.{format}"));
    write(LEDGER, &path);
    let context = with_files(&path);
    run(&context, "create table m as select * from t").unwrap();
    for (query, expected, left) in QUERIES {
        assert_eq!(answer(&context, query), expected, "{query}");
        assert_eq!(answer(&context, &query.replace(" t", " m")), expected, "{query}");
        let plan = shown(&run(&context, &format!("explain {query}")).unwrap());
        let operators =
            ["FilterExec", "AggregateExec"].into_iter().filter(|name| plan.contains(name));
        assert_eq!(Vec::from_iter(operators), left, "{plan}");
    }
}

#[test]
fn a_folder_that_the_filter_rules_out_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = |year: u32| folder.path().join(format!("year={year}/part.parquet"));
    write("amount\n1.5\n", &path(2025));
    write("amount\n2.25\n", &path(2026));
    let context = with_files(folder.path());
    assert_eq!(answer(&context, "select year, amount from t"), "2025,1.50;2026,2.25");
    fs::remove_file(path(2025)).unwrap();
    assert_eq!(answer(&context, "select sum(amount) from t where year > 2025"), "2.25");
    assert_eq!(answer(&context, "select amount from t where year > 2026"), "");
    assert_eq!(answer(&context, "select sum(amount) from t"), "I/O error");
}

#[test]
fn a_table_of_files_works_in_a_stock_session_too() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), "paid;amount;share\n14.01.2026;1.200,50 EUR;5%\n")
        .unwrap();
    let context = crate::stock();
    context
        .register_table("t", Arc::new(FileTable::open(folder.path().join("*.csv")).unwrap()))
        .unwrap();
    assert_eq!(answer(&context, "select * from t where amount > 5"), "2026-01-14,1200.50,0.05");
}
