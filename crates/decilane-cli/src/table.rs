//! Results as an aligned table, for a terminal.

use std::io::Write;

use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, Table};
use decilane::{Batch, Error, Result, Schema};

/// Aligning needs the rows in memory, so a long result is shown as several tables.
const PAGE_ROWS: usize = 1000;

pub(crate) fn print(
    schema: &Schema,
    batches: impl Iterator<Item = Result<Batch>>,
    terminal: &mut impl Write,
) -> Result<()> {
    let mut show = |page: &mut Table| {
        writeln!(terminal, "{page}").map_err(|cause| Error::io("cannot write the output", cause))
    };
    let mut page = empty_page(schema);
    for batch in batches {
        let batch = batch?;
        let columns =
            batch.columns().iter().map(|column| column.to_scalars()).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.len() {
            if page.row_count() == PAGE_ROWS {
                show(&mut std::mem::replace(&mut page, empty_page(schema)))?;
            }
            page.add_row(columns.iter().map(|column| printable(&column[row].to_string())));
        }
    }
    show(&mut page)
}

fn empty_page(schema: &Schema) -> Table {
    let mut page = Table::new();
    page.load_style(UTF8_FULL_CONDENSED)
        .set_header(schema.fields().iter().map(|field| printable(field.name())));
    for (column, field) in page.column_iter_mut().zip(schema.fields()) {
        if field.dtype().is_float() || field.dtype().as_exact_number().is_some() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    page
}

/// Escapes control characters, with which a file's text could command the terminal.
pub(crate) fn printable(text: &str) -> String {
    let escape = |character: char| {
        if character.is_control() {
            character.escape_default().to_string()
        } else {
            character.to_string()
        }
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use decilane::{Array, DecimalArray, Utf8Array};

    use super::*;

    #[test]
    fn numbers_align_right_and_text_cannot_command_the_terminal() {
        let amounts =
            DecimalArray::parse([Some("-1234.5"), None], "decimal(9,2)".parse().unwrap()).unwrap();
        let notes = Utf8Array::from_iter([Some("a"), Some("\x1b[2J")]);
        let batch =
            Batch::from_columns([("n", amounts.into_array()), ("note", notes.into_array())])
                .unwrap();
        let mut terminal = Vec::new();
        print(batch.schema(), [Ok(batch.clone())].into_iter(), &mut terminal).unwrap();
        let shown = String::from_utf8(terminal).unwrap();
        assert!(shown.contains("│ -1234.50 ┆ a         │\n│     null ┆ \\u{1b}[2J │"), "{shown}");
    }
}
