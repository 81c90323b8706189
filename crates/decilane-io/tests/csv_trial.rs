//! Types that are settled from a sample are those of the whole file, whatever its last row holds.

use std::fmt::Write;
use std::fs;

use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_io::internal::TableReaderInternals;
use decilane_io::{Scan, ScanOptions, TableReader};
use rstest::rstest;

/// The result's type and rows.
fn run(query: &Query, scan: Scan) -> Result<Vec<String>> {
    let plan = scan.plan(query)?;
    let mut shown = vec![format!("{:?}", plan.schema())];
    for batch in plan.run(scan) {
        for column in batch?.columns() {
            shown.extend(column.to_scalars()?.iter().map(ToString::to_string));
        }
    }
    Ok(shown)
}

#[rstest]
#[case::alike("2026-01-05,12.50,7,x", 1)]
#[case::more_places("2026-01-05,12.505,7,x", 2)]
#[case::more_digits("2026-01-05,123456789012345678901234567890123456789.50,7,x", 2)]
#[case::a_fraction_among_whole_numbers("2026-01-05,12.50,7.5,x", 2)]
#[case::a_leading_zero("2026-01-05,12.50,007,x", 2)]
#[case::a_word("2026-01-05,open,7,x", 2)]
#[case::no_date("soon,12.50,7,x", 2)]
#[case::a_short_row("2026-01-05,12.50", 1)]
fn the_last_row_has_its_say(#[case] last: &str, #[case] runs: usize) {
    let mut text = String::from("day,amount,count,memo\n");
    for row in 0..30_000 {
        writeln!(text, "2026-01-{:02},{row}.25,{},{:64}.", 1 + row % 28, row % 9, "").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    fs::write(&file, text + last).unwrap();
    let query = Query::parse(["sum(amount)", "count(day)"]).unwrap().group_by(["count", "day"]);
    let (open, options) = (|| TableReader::open(&file).unwrap(), ScanOptions::new());

    let in_two_passes = open().scan_for(&query, &options).and_then(|scan| run(&query, scan));
    let mut started = 0;
    let on_trial = open().with_scan(Some(&query), &options, |scan| {
        started += 1;
        run(&query, scan)
    });
    let shown = |result: Result<_>| result.map_err(|error| error.to_string());
    assert_eq!(shown(on_trial), shown(in_two_passes));
    assert_eq!(started, runs);
}
