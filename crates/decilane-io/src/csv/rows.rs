//! What makes a record one of a table's rows.

use decilane_dtype::{Result, error};

use super::records::Records;

/// Where the rows end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    OfFile,
    /// After this many.
    After(u64),
}

/// Empty cells past the last column are let through, as spreadsheets write them.
pub(super) fn check_width(records: &Records, width: usize, may_be_short: bool) -> Result<()> {
    let len = records.len();
    if (len >= width || may_be_short)
        && (width..len).all(|extra| records.cell(extra).trim_ascii().is_empty())
    {
        return Ok(());
    }
    let hint = if len > width {
        "put a cell that holds the delimiter in double quotes or, if the header is further \
         down, give its line with `--header-line` (`header_line` in a program); with no header, \
         `--short-rows` lets the rows differ"
    } else {
        "if it is below the table, skip it with `--footer-rows`, or else take its missing cells for \
         nulls with `--short-rows` (`footer_rows` and `short_rows` in a program)"
    };
    let cells = if len == 1 { "cell" } else { "cells" };
    Err(error!(Parse, "{} has {len} {cells}, but the header has {width}; {hint}", records.place()))
}
