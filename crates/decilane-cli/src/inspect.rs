//! The report of `decilane inspect`.

use std::io::Write;

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use decilane::files::{ColumnSummary, TableSummary};
use decilane::vortex::Edition;
use decilane::{Error, Result, Scalar};

use crate::table::printable;

const HEADER: [&str; 8] =
    ["column", "type", "nulls", "min", "max", "bytes/value", "edition", "encoding"];
const GENERAL_FIELDS: usize = 5;
const NUMERIC_FIELDS: [usize; 2] = [2, 5];

/// The most characters shown of a text value.
const MAX_TEXT_LEN: usize = 24;

pub(crate) fn print(summary: &TableSummary, to: &mut impl Write) -> Result<()> {
    let storages =
        Vec::from_iter(summary.columns.iter().filter_map(|column| column.storage.as_ref()));
    let counted = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let columns = counted(summary.columns.len() as u64, "column");
    let mut title = format!("{}, {columns}", counted(summary.row_count, "row"));
    if !storages.is_empty() {
        let needed = Vec::from_iter(storages.iter().map(|storage| storage.oldest_edition()));
        let newest =
            Edition::all().filter(|edition| needed.contains(&Some(edition.clone()))).last();
        title +=
            &format!(", oldest edition: {}", name_of(newest.filter(|_| !needed.contains(&None))));
    }
    let mut table = Table::new();
    table
        .load_style(NOTHING)
        .set_header(&HEADER[..if storages.is_empty() { GENERAL_FIELDS } else { HEADER.len() }]);
    table.add_rows(summary.columns.iter().map(|column| cells(column, summary.row_count)));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if NUMERIC_FIELDS.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    writeln!(to, "{title}\n\n{}", table.trim_fmt())
        .map_err(|cause| Error::io("cannot write the output", cause))
}

fn name_of(edition: Option<Edition>) -> String {
    edition.map_or("none".to_owned(), |edition| edition.to_string())
}

fn cells(column: &ColumnSummary, row_count: u64) -> Vec<String> {
    let mut cells = vec![printable(&column.name), printable(&column.type_name)];
    cells.extend(match (column.null_count, &column.range) {
        (Some(nulls), Some((least, greatest))) => {
            [nulls.to_string(), shown(least), shown(greatest)]
        }
        (Some(nulls), None) => [nulls.to_string(), "-".into(), "-".into()],
        (None, _) => ["?".into(), "(not supported)".into(), String::new()],
    });
    if let Some(storage) = &column.storage {
        let size = format!("{:.2}", storage.bytes() as f64 / row_count.max(1) as f64);
        let trees = Vec::from_iter(storage.encoding_trees().iter().map(|tree| printable(tree)));
        cells.extend([size, name_of(storage.oldest_edition()), trees.join("\n")]);
    }
    cells
}

fn shown(value: &Scalar) -> String {
    match value.as_str().and_then(|text| Some(&text[..text.char_indices().nth(MAX_TEXT_LEN)?.0])) {
        Some(start) => printable(start) + "…",
        None => printable(&value.to_string()),
    }
}
