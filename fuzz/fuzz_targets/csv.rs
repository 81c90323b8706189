//! Any bytes as CSV, cut anywhere, against the reader that takes a byte at a time.

#![no_main]

use decilane_io::internal::check_csv_reader;
use decilane_io::{ScanOptions, TableReader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [stretch_bytes, style, text @ ..] = bytes else {
        return;
    };
    let delimiter = b",;\t|"[usize::from(style % 4)];
    let most_rows = (*style >= 192).then_some(u64::from(style / 4 % 16));
    check_csv_reader(text, delimiter, 1 + u64::from(*stretch_bytes), most_rows);
    if let Ok(scan) =
        TableReader::from_csv(text).and_then(|reader| reader.scan(&ScanOptions::new()))
    {
        scan.for_each(drop);
    }
});
