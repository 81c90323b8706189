//! Showing the cells of some columns to their evidence, on all threads.

use std::collections::HashSet;
use std::sync::Arc;

use decilane_dtype::Result;

use super::pass::{Pass, Stretch, Table, Work};
use super::records::place_of;
use crate::inference::{DecimalMark, Evidence, Place, Spellings};
use crate::progress::Progress;

/// A column by its position, and what is known of it.
#[derive(Clone)]
pub(super) struct Examined {
    pub(super) position: usize,
    pub(super) evidence: Evidence,
}

/// The cells of a stretch that were [news](Evidence::sift).
#[derive(Default)]
struct News {
    cells: Vec<NewCell>,
    text: Vec<u8>,
}

struct NewCell {
    /// Among those that are examined.
    column: u32,
    row: u32,
    lines_above: u32,
    len: u32,
}

fn sifting(columns: &[Examined], is_open: fn(&Evidence) -> bool) -> Work<News> {
    let open = (0..).zip(columns).filter(|(_, column)| is_open(&column.evidence));
    let open = Vec::from_iter(open.map(|(index, column)| (index, column.clone())));
    Arc::new(move |cells| {
        let mut news = News::default();
        for (column, Examined { position, evidence }) in &open {
            let own = cells.column(*position, false);
            for row in evidence.clone().sift(own) {
                let span = own.spans[row];
                news.text.extend_from_slice(span.of(own.text));
                news.cells.push(NewCell {
                    column: *column,
                    row: row as u32,
                    lines_above: 0,
                    len: span.len,
                });
            }
        }
        for cell in &mut news.cells {
            cell.lines_above = cells.lines_above(cell.row as usize) as u32;
        }
        news
    })
}

/// How far a pass goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// So that any fault in a row is found.
    EndOfTable,
    NoColumnIsOpen,
    Bytes(u64),
}

/// Each column's cells count while its evidence `is_open`.
pub(super) fn examine(
    table: &Table,
    columns: &mut [Examined],
    is_open: fn(&Evidence) -> bool,
    until: Until,
    progress: &Progress,
) -> Result<()> {
    let mut pass = Pass::new(table.clone())?;
    if let Until::Bytes(bytes) = until {
        pass = pass.limited_to(bytes);
    }
    let mut work = sifting(columns, is_open);
    while until != Until::NoColumnIsOpen || columns.iter().any(|column| is_open(&column.evidence)) {
        let Some(Stretch { first, outcome: news }) = pass.next(&work)? else {
            break;
        };
        let mut text = &news.text[..];
        for cell in &news.cells {
            let line = || place_of(first.line + u64::from(cell.lines_above), &table.text.name);
            let place =
                Place { row: (first.row + u64::from(cell.row)) as usize, line: Some(&line) };
            let own = text.split_off(..cell.len as usize).expect("each cell has its text");
            columns[cell.column as usize].evidence.observe(own, place);
        }
        if !news.cells.is_empty() {
            work = sifting(columns, is_open);
        }
        progress.report(&pass.extent(), pass.rows())?;
    }
    Ok(())
}

/// How a column of numbers is written.
pub(super) fn spellings_of(
    table: &Table,
    position: usize,
    mark: DecimalMark,
    progress: &Progress,
) -> Result<Spellings> {
    let work: Work<Spellings> = Arc::new(move |cells| {
        let column = cells.column(position, false);
        let mut seen = HashSet::new();
        let mut spellings = Spellings::default();
        for cell in column.spans.iter().map(|span| span.of(column.text)) {
            if !spellings.is_complete() && seen.insert(cell) {
                spellings.observe(&String::from_utf8_lossy(cell), mark);
            }
        }
        spellings
    });
    let mut pass = Pass::new(table.clone())?;
    let mut spellings = Spellings::default();
    while !spellings.is_complete()
        && let Some(stretch) = pass.next(&work)?
    {
        spellings.merge(&stretch.outcome);
        progress.report(&pass.extent(), pass.rows())?;
    }
    Ok(spellings)
}
