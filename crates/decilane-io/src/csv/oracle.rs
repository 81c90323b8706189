//! Checking the reader that runs on threads against one that takes a byte and a cell at a time.

use std::sync::Arc;

use decilane_dtype::{Error, Result};

use super::examine::{Examined, Until, examine};
use super::pass::{Pass, Table, Work};
use super::read::Text;
use super::records::place_of;
use super::rows::{End, check_width, looks_like_totals, may_be_totals};
use crate::inference::{Evidence, Place};
use crate::progress::Progress;
use crate::source::spooled;

const NAME: &str = "the sample";

#[derive(Debug, PartialEq)]
struct Row {
    line: u64,
    cells: Vec<Vec<u8>>,
}

/// Panics unless both readers find the same cells, lines, errors and evidence below the first record
/// of `bytes`, when one of them cuts it every `stretch_bytes` and stops after `most_rows`.
pub fn check_csv_reader(bytes: &[u8], delimiter: u8, stretch_bytes: u64, most_rows: Option<u64>) {
    let text =
        spooled(bytes, NAME).and_then(|file| Text::open(file, NAME)).expect("a temporary file");
    let mut header = text.records(delimiter);
    if !header.advance().unwrap_or(false) {
        return;
    }
    let end = most_rows.map_or(End::OfFileWithoutTotals, End::After);
    let table = Table { stretch_bytes, ..text.table_after(&header, delimiter, header.len(), end) };
    let expected = one_by_one(&text, &table).map_err(|error| error.to_string());
    assert_eq!(on_threads(&table).map_err(|error| error.to_string()), expected);

    let Ok(rows) = expected else {
        return;
    };
    let start = |position| Examined { position, evidence: Evidence::new(None, "") };
    let mut columns = Vec::from_iter((0..table.width).map(start));
    examine(
        &table,
        &mut columns,
        |evidence| !evidence.is_settled(),
        Until::EndOfTable,
        &Progress::default(),
    )
    .expect("sound rows");
    for Examined { position, evidence } in columns {
        let mut expected = start(position).evidence;
        for (row, Row { line, cells }) in rows.iter().enumerate() {
            expected.observe(
                cells[position].trim_ascii(),
                Place { row, line: Some(&|| place_of(*line, NAME)) },
            );
        }
        assert_eq!(evidence, expected, "column {position}");
    }
}

fn one_by_one(text: &Text, table: &Table) -> Result<Vec<Row>> {
    let mut records = text.records(table.delimiter);
    let mut rows = Vec::<Row>::new();
    records.advance()?;
    while table.end != End::After(rows.len() as u64) {
        let at_row = |error: Error| error.at_row(rows.len());
        if !records.advance().map_err(at_row)? {
            break;
        }
        check_width(&records, table.width).map_err(at_row)?;
        let cells = (0..table.width).map(|index| records.cell(index).to_vec()).collect();
        rows.push(Row { line: records.first_line, cells });
    }
    match &rows[..] {
        [_, .., last]
            if table.end == End::OfFileWithoutTotals
                && looks_like_totals(last.cells.iter().map(|cell| cell.trim_ascii())) =>
        {
            Err(may_be_totals(&place_of(last.line, NAME)).at_row(rows.len()))
        }
        _ => Ok(rows),
    }
}

fn on_threads(table: &Table) -> Result<Vec<Row>> {
    let width = table.width;
    let work: Work<Vec<Row>> = Arc::new(move |cells| {
        let mut rows = Vec::from_iter(
            (0..cells.len()).map(|row| Row { line: cells.lines_above(row), cells: Vec::new() }),
        );
        for position in 0..width {
            let column = cells.column(position, true);
            rows.iter_mut()
                .zip(column.spans)
                .for_each(|(row, span)| row.cells.push(span.of(column.text).to_vec()));
        }
        rows
    });
    let mut pass = Pass::new(table.clone());
    let mut rows = Vec::new();
    while let Some(stretch) =
        pass.next(&work).map_err(|error| error.offset_row(rows.len() as u64))?
    {
        rows.extend(
            stretch
                .outcome
                .into_iter()
                .map(|row| Row { line: stretch.first.line + row.line, ..row }),
        );
    }
    Ok(rows)
}
