//! Checking the reader that runs on threads against one that takes a byte and a cell at a time.

use std::sync::Arc;

use decilane_dtype::{Error, Result};
use decilane_expr::internal::Use;

use super::examine::{Examined, Until, examine};
use super::layout::records_of;
use super::pass::{Pass, Position, Table, Work};
use super::records::place_of;
use super::rows::{End, check_width};
use super::totals::{has_total_label, is_total_of_above, may_be_totals};
use crate::inference::{Evidence, Place, Uses};
use crate::progress::Progress;
use crate::source::{TextForm, Wanted, spooled};
use crate::text::{Compression, Text};

const NAME: &str = "the sample";

#[derive(Debug, PartialEq)]
struct Row {
    line: u64,
    cells: Vec<Vec<u8>>,
}

/// Panics unless both readers find the same cells, lines, errors and evidence below the first record
/// of `bytes`, when one of them cuts it every `stretch_bytes` and stops after `most_rows`.
pub fn check_csv_reader(bytes: &[u8], delimiter: u8, stretch_bytes: u64, most_rows: Option<u64>) {
    let open = |bytes: &[u8], compression| {
        let text = spooled(bytes, NAME).and_then(|file| Text::open(file, NAME, compression, None));
        text.expect("a temporary file")
    };
    let text = open(bytes, Compression::None);
    let mut header = records_of(&text, delimiter).expect("a temporary file");
    if !header.advance().unwrap_or(false) {
        return;
    }
    let table = Table {
        text,
        delimiter,
        width: header.len(),
        has_short_rows: stretch_bytes.is_multiple_of(5),
        first: Position { byte: header.bytes_read, line: header.line, row: 0 },
        end: most_rows.map_or(End::OfFile, End::After),
        refuses_totals: most_rows.is_none(),
        conventions: Arc::default(),
        stretch_bytes,
    };
    let expected = one_by_one(&table).map_err(|error| error.to_string());
    assert_eq!(on_threads(&table).map_err(|error| error.to_string()), expected);
    let compressed = zstd::encode_all(bytes, 1).expect("there is memory");
    let stream = Table { text: open(&compressed, Compression::Zstd), ..table.clone() };
    assert_eq!(on_threads(&stream).map_err(|error| error.to_string()), expected);

    let Ok(rows) = expected else {
        return;
    };
    let start = |position: usize| {
        let mut uses = Uses::default();
        uses.add([Use::MatchedWithString, Use::Ranked, Use::Subtracted][position % 3]);
        let column = Wanted { form: Some(TextForm::Cells), uses, ..Wanted::default() };
        Examined { position, evidence: Evidence::new(&column, &Arc::default(), "") }
    };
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

fn one_by_one(table: &Table) -> Result<Vec<Row>> {
    let mut records = records_of(&table.text, table.delimiter)?;
    let mut rows = Vec::<Row>::new();
    records.advance()?;
    while table.end != End::After(rows.len() as u64) {
        let at_row = |error: Error| error.at_row(rows.len());
        if !records.advance().map_err(at_row)? {
            break;
        }
        check_width(&records, table.width, table.has_short_rows).map_err(at_row)?;
        let mut cells =
            Vec::from_iter((0..records.len()).map(|index| records.cell(index).to_vec()));
        cells.resize(table.width, Vec::new());
        rows.push(Row { line: records.first_line, cells });
    }
    if let [first, .., last] = &rows[..]
        && table.refuses_totals
    {
        let [first_cells, last_cells] = [first, last]
            .map(|row| Vec::from_iter(row.cells.iter().map(|cell| cell.trim_ascii().to_vec())));
        let above = Table {
            end: End::After(rows.len() as u64 - 1),
            refuses_totals: false,
            stretch_bytes: 1 << 20,
            ..table.clone()
        };
        if has_total_label(&last_cells) || is_total_of_above(&last_cells, &first_cells, above)? {
            return Err(may_be_totals(&place_of(last.line, NAME)).at_row(rows.len() - 1));
        }
    }
    Ok(rows)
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
    let mut pass = Pass::new(table.clone())?;
    let mut rows = Vec::new();
    while let Some(stretch) = pass.next(&work)? {
        rows.extend(
            stretch
                .outcome
                .into_iter()
                .map(|row| Row { line: stretch.first.line + row.line, ..row }),
        );
    }
    Ok(rows)
}
