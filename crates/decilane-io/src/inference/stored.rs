//! Text that a format with types stores, and that a query uses as numbers or dates.

use decilane_array::{Array, Batch, Utf8Array};
use decilane_dtype::Result;
use decilane_lanes::internal::{Span, SpanColumn, TEXT_PADDING};
use decilane_lanes::{BLOCK_LEN, block_ranges};
use decilane_threads::without_running_ahead;

use super::{Evidence, Finding, Findings, Place};
use crate::ScanOptions;
use crate::source::Wanted;

/// Reads `batches`, which have the columns that [are examined](Wanted::is_examined), until all of
/// them are known to stay text.
pub(crate) fn examine_batches(
    columns: &[Wanted],
    mut batches: impl Iterator<Item = Result<Batch>>,
    options: &ScanOptions,
) -> Result<Findings> {
    let start = |column: &Wanted| {
        column.is_examined(&options.conventions).then(|| options.evidence_for(column))
    };
    let mut evidence = Vec::from_iter(columns.iter().map(start));
    let mut first_row = 0;
    // Most text is settled by its first rows, so the others need not be read or decoded.
    let mut next =
        |is_first| if is_first { without_running_ahead(|| batches.next()) } else { batches.next() };
    while !evidence.iter().flatten().all(Evidence::is_settled)
        && let Some(batch) = next(first_row == 0).transpose()?
    {
        for (evidence, column) in evidence.iter_mut().flatten().zip(batch.columns()) {
            let sample = batch.len().min(2 * BLOCK_LEN);
            for rows in [0..sample, sample..batch.len()] {
                if !evidence.is_settled() {
                    observe(
                        evidence,
                        &column.slice(rows.clone())?.execute()?,
                        first_row + rows.start,
                    )?;
                }
            }
        }
        first_row += batch.len();
    }
    let has_decimal_commas = evidence.iter().flatten().any(Evidence::has_decimal_commas);
    let columns = evidence.into_iter().map(|evidence| Finding { evidence, ..Finding::default() });
    Ok(Findings { columns: columns.collect(), has_decimal_commas, ..Findings::default() })
}

/// A copy of the evidence finds the few cells that are news, as for CSV.
fn observe(evidence: &mut Evidence, cells: &Utf8Array, first_row: usize) -> Result<()> {
    let (mut text, mut spans) = (Vec::new(), Vec::new());
    let validity = cells.validity()?;
    for rows in block_ranges(cells.len()) {
        text.clear();
        spans.clear();
        for row in rows.clone() {
            let cell = if validity.is_valid(row) { cells.row_bytes(row).trim_ascii() } else { &[] };
            spans.push(Span { start: text.len() as u32, len: cell.len() as u32 });
            text.extend_from_slice(cell);
        }
        text.extend([0; TEXT_PADDING]);
        for row in evidence.clone().sift(SpanColumn { text: &text, spans: &spans }) {
            let place = Place { row: first_row + rows.start + row, line: None };
            evidence.observe(spans[row].of(&text), place);
        }
    }
    Ok(())
}
