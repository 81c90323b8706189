//! The records that are a table's rows: those between its header and its footer.

use decilane_dtype::{Error, Result, error};

use super::records::Records;

const TOTAL_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "totale", "totaal"];

/// Where the rows end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    OfFile,
    /// A last row that looks like totals is an error.
    OfFileWithoutTotals,
    /// After this many.
    After(u64),
}

pub(super) struct Rows {
    pub(super) records: Records,
    width: usize,
    taken: u64,
    end: End,
    /// The line of the latest row, if it looks like the totals of those above.
    totals_line: Option<u64>,
}

impl Rows {
    /// `records` are at the header.
    pub(super) fn new(records: Records, width: usize, end: End) -> Self {
        Self { records, width, taken: 0, end, totals_line: None }
    }

    /// Empty cells past the last column are let through, as spreadsheets write them.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool> {
        if self.end == End::After(self.taken) || !self.records.advance()? {
            return self.totals_line.map_or(Ok(false), |line| Err(self.may_be_totals(line)));
        }
        let len = self.records.len();
        if len < self.width
            || (self.width..len).any(|extra| !self.records.cell(extra).trim_ascii().is_empty())
        {
            return Err(self.misfit());
        }
        let is_in_doubt =
            self.end == End::OfFileWithoutTotals && self.taken > 0 && self.looks_like_totals();
        self.totals_line = is_in_doubt.then_some(self.records.first_line);
        self.taken += 1;
        Ok(true)
    }

    #[inline]
    fn looks_like_totals(&self) -> bool {
        let mut cells = (0..self.width).map(|index| self.records.cell(index).trim_ascii());
        cells.find(|cell| !cell.is_empty()).is_some_and(|first| {
            let first = first.strip_suffix(b":").unwrap_or(first).trim_ascii_end();
            TOTAL_LABELS.iter().any(|label| first.eq_ignore_ascii_case(label.as_bytes()))
        }) && cells.flatten().any(u8::is_ascii_digit)
    }

    #[cold]
    fn may_be_totals(&self, line: u64) -> Error {
        error!(
            Parse,
            "{} looks like the totals of the rows above, which a sum would count twice; skip it \
             with `--footer-rows 1`, or keep it with `--footer-rows 0` (`footer_rows` in a program)",
            self.records.place_of(line)
        )
    }

    #[cold]
    fn misfit(&self) -> Error {
        let len = self.records.len();
        let hint = if len > self.width {
            "put a cell that holds the delimiter in double quotes or, if the header is further \
             down, give its line with `--header-line` (`header_line` in a program)"
        } else {
            "if it is below the table, skip it with `--footer-rows` (`footer_rows` in a program)"
        };
        let cells = if len == 1 { "cell" } else { "cells" };
        let (place, width) = (self.records.place(), self.width);
        error!(Parse, "{place} has {len} {cells}, but the header has {width}; {hint}")
    }
}
