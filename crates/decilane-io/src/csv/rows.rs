//! What makes a record one of a table's rows.

use decilane_dtype::{Error, Result, error};

use super::records::Records;

const TOTAL_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "totale", "totaal"];

/// Where the rows end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    OfFile,
    /// A last row that looks like totals is an error.
    OfFileWithoutTotals,
    /// After this many.
    After(u64),
}

/// Empty cells past the last column are let through, as spreadsheets write them.
pub(super) fn check_width(records: &Records, width: usize) -> Result<()> {
    let len = records.len();
    if len >= width && (width..len).all(|extra| records.cell(extra).trim_ascii().is_empty()) {
        return Ok(());
    }
    let hint = if len > width {
        "put a cell that holds the delimiter in double quotes or, if the header is further \
         down, give its line with `--header-line` (`header_line` in a program)"
    } else {
        "if it is below the table, skip it with `--footer-rows` (`footer_rows` in a program)"
    };
    let cells = if len == 1 { "cell" } else { "cells" };
    Err(error!(Parse, "{} has {len} {cells}, but the header has {width}; {hint}", records.place()))
}

/// The cells are without the spaces around them.
pub(super) fn looks_like_totals<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
    cells.find(|cell| !cell.is_empty()).is_some_and(|first| {
        let first = first.strip_suffix(b":").unwrap_or(first).trim_ascii_end();
        TOTAL_LABELS.iter().any(|label| first.eq_ignore_ascii_case(label.as_bytes()))
    }) && cells.flatten().any(u8::is_ascii_digit)
}

pub(super) fn may_be_totals(place: &str) -> Error {
    error!(
        Parse,
        "{place} looks like the totals of the rows above, which a sum would count twice; skip it \
         with `--footer-rows 1`, or keep it with `--footer-rows 0` (`footer_rows` in a program)"
    )
}
