//! Any bytes as CSV or JSON lines, under queries that read their text as numbers and dates.

#![no_main]

use decilane::Query;
use decilane_io::{OpenOptions, ScanOptions, TableReader};

const QUERIES: [&str; 6] = [
    "sum(a)",
    "max(a)",
    "a - b",
    "date_trunc('week', a)",
    "a >= '2026-01-31'",
    "try_cast(a as timestamp)",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [style, text @ ..] = bytes else {
        return;
    };
    let format = ["csv", "jsonl"][usize::from(style & 1)];
    let options = OpenOptions::new().format(format).unwrap().short_rows(style & 2 != 0);
    for query in QUERIES {
        let query = Query::parse([query]).unwrap();
        let scan = TableReader::from_stream(text, &options)
            .and_then(|reader| reader.scan_for(&query, &ScanOptions::new()));
        if let Ok((Ok(plan), scan)) = scan.map(|scan| (scan.plan(&query), scan)) {
            plan.run(scan).for_each(drop);
        }
    }
});
