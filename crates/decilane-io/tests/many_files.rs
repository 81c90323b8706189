//! Several files are one table, in any format and compression.

use std::fs;
use std::path::Path;

use decilane_dtype::{ErrorKind, Result};
use decilane_expr::Query;
use decilane_io::{OpenOptions, ScanOptions, TableReader, TableWriter, WriteOptions};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rstest::rstest;

fn answer(path: &Path, query: &Query) -> Result<Vec<String>> {
    let scan = TableReader::open(path)?.scan_for(query, &ScanOptions::new())?;
    let mut shown = Vec::from_iter(scan.notes().iter().map(ToString::to_string));
    for batch in scan.plan(query)?.run(scan) {
        let batch = batch?;
        for row in 0..batch.len() {
            shown.extend(
                batch.columns().iter().map(|column| column.scalar_at(row).unwrap().to_string()),
            );
        }
    }
    Ok(shown)
}

fn convert(from: &Path, to: &Path) {
    let scan = TableReader::open(from).unwrap().scan(&ScanOptions::new()).unwrap();
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    let mut writer = TableWriter::create(to, scan.schema(), &WriteOptions::new()).unwrap();
    scan.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    writer.finish().unwrap();
}

#[test]
fn files_give_what_their_rows_give_in_one() {
    let kinds: [&[&str]; 7] = [
        &["1", "2.50", "1.250", "N/A", "", "-3"],
        &["1.250", "0,85", "7", "--"],
        &["5 CHF", "0.25 CHF", "3", "n/a", "2 EUR"],
        &["7.00 DR", "20.00 CR", "1.5", "0"],
        &["01/02/2026", "03/01/2026", "13/01/2026", "N/A", "", "01/13/2026", "20260105"],
        &["2026-01-31", "2025-12-01", "NULL", "2026-02-01 10:00:00"],
        &["5%", "0", "12.5%", "-", "3"],
    ];
    let queries = [
        Query::parse(["sum(x)", "count(x)"]).unwrap(),
        Query::parse(["min(x)", "max(x)"]).unwrap(),
        Query::parse(["year(x)", "month(x)"]).unwrap(),
        Query::parse(["sum(n)"]).unwrap().filter("x >= '2026-01-20'").unwrap(),
    ];
    let mut random = SmallRng::seed_from_u64(6);
    let mut answered = 0;
    for _ in 0..250 {
        let folder = tempfile::tempdir().unwrap();
        let (whole, parts) = (folder.path().join("whole.csv"), folder.path().join("parts"));
        fs::create_dir(&parts).unwrap();
        let kind = kinds.choose(&mut random).unwrap();
        let mut all = String::new();
        for file in 0..3 {
            let rows = (0..random.random_range(0..3))
                .map(|_| format!("{};1\n", kind.choose(&mut random).unwrap()));
            let rows = String::from_iter(rows);
            fs::write(parts.join(format!("{file}.csv")), format!("x;n\n{rows}")).unwrap();
            all += &rows;
        }
        fs::write(&whole, format!("x;n\n{all}")).unwrap();
        for query in &queries {
            let (expected, actual) = (answer(&whole, query), answer(&parts, query));
            assert_eq!(
                actual.as_ref().ok(),
                expected.as_ref().ok(),
                "{all}{actual:?}\n{expected:?}"
            );
            answered += usize::from(expected.is_ok());
        }
    }
    assert!((300..900).contains(&answered), "{answered}");
}

#[test]
fn a_folder_may_mix_formats_and_has_its_keys_last() {
    let folder = tempfile::tempdir().unwrap();
    let (source, table) = (folder.path().join("in.csv"), folder.path().join("table"));
    let endings = ["csv.gz", "tsv.zst", "parquet", "arrow", "vortex"];
    for (index, ending) in endings.iter().enumerate() {
        fs::write(&source, format!("x,paid\n0.{index:0>index$}1,1{index}/01/2026\n")).unwrap();
        convert(&source, &table.join(format!("part={index}/rows.{ending}")));
    }
    let query =
        Query::parse(["x", "day(paid)", "part"]).unwrap().filter("part > 0 and x > 0").unwrap();
    let expected = "0.11000 11 1 0.02100 12 2 0.00310 13 3 0.00041 14 4";
    assert_eq!(answer(&table, &query).unwrap().join(" "), expected);
    let summary = TableReader::open(&table).unwrap().summarize(&ScanOptions::new()).unwrap();
    let types = Vec::from_iter(
        summary.columns.iter().map(|column| format!("{} {}", column.name, column.type_name)),
    );
    assert_eq!(
        (summary.row_count, types.join(", ")),
        (5, "x decimal(5,5), paid utf8, part i64".into())
    );
}

#[test]
fn the_first_failing_file_is_named_with_its_own_row() {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter((0..40).map(|index| folder.path().join(format!("{index:02}.csv"))));
    for (index, path) in paths.iter().enumerate() {
        fs::write(path, format!("x\n1\n1\n{}\n", u8::from(index < 25))).unwrap();
    }
    let query = Query::parse(["sum(1 % x)"]).unwrap();
    let reader = TableReader::open_all(&paths, &OpenOptions::new()).unwrap();
    let scan = reader.scan_for(&query, &ScanOptions::new()).unwrap();
    let error = scan.plan(&query).unwrap().run(scan).next().unwrap().unwrap_err();
    assert_eq!((error.file(), error.row()), (paths[25].to_str(), Some(2)));
}

#[rstest]
fn a_compressed_file_that_is_cut_short_is_an_error(#[values("csv.gz", "csv.zst")] ending: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (plain, packed) =
        (folder.path().join("in.csv"), folder.path().join(format!("in.{ending}")));
    let rows = (0..300_000).map(|row| format!("{row},\"a\n{}\"\n", row % 7));
    fs::write(&plain, format!("x,note\n{}", String::from_iter(rows))).unwrap();
    convert(&plain, &packed);
    let query = Query::parse(["sum(x)"]).unwrap();
    assert_eq!(answer(&packed, &query).unwrap(), [(299_999u64 * 150_000).to_string()]);
    let bytes = fs::read(&packed).unwrap();
    for len in [5, bytes.len() / 2, bytes.len() - 1] {
        fs::write(&packed, &bytes[..len]).unwrap();
        let error = answer(&packed, &query).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidData && error.message().contains("cut short"),
            "{error}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_loop_of_links_counts_no_file_twice() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), "x\n1\n").unwrap();
    std::os::unix::fs::symlink(folder.path(), folder.path().join("again")).unwrap();
    let query = Query::parse(["sum(x)"]).unwrap();
    assert_eq!(answer(&folder.path().join("*.csv"), &query).unwrap(), ["1"]);
    assert!(
        answer(&folder.path().join("**/*.csv"), &query).unwrap_err().message().contains("loop")
    );
}

/// What one file has worked out of the filter must not be used for another that differs.
#[rstest]
fn a_list_finds_its_rows_in_files_that_differ_in_order_and_type(
    #[values("parquet", "vortex")] ending: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let (source, table) = (folder.path().join("in.csv"), folder.path().join("table"));
    let files = [
        "id,x\n1,100\n2,200",
        "id,x\n3,300\n4,400",
        "x,id\n2,5\n500,6",
        "x,id\n600,7.5\n700,8",
        "id,x\n9,2\n10,6",
        "id,x\n11,800\n12,900",
    ];
    for (index, rows) in files.iter().enumerate() {
        fs::write(&source, rows).unwrap();
        convert(&source, &table.join(format!("{index}.{ending}")));
    }
    let query = Query::parse(["x"]).unwrap().filter("id in (12, 7.5, 2, 6, 3.5, 40)").unwrap();
    assert_eq!(answer(&table, &query).unwrap(), ["200", "500", "600", "900"]);
}
