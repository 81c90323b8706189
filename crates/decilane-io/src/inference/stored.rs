//! Text that Parquet, Arrow or Vortex stores, and that a query uses as numbers.

use decilane_array::{Array, Batch, Utf8Array};
use decilane_dtype::Result;

use super::evidence::Evidence;
use super::findings::Findings;
use super::reading::Place;
use crate::ScanOptions;
use crate::source::Wanted;

/// Reads `batches`, which have the columns that [may be numbers](Wanted::may_be_numbers), until
/// none of them can be.
pub(crate) fn examine_batches(
    columns: &[Wanted],
    mut batches: impl Iterator<Item = Result<Batch>>,
    options: &ScanOptions,
) -> Result<Findings> {
    let start = |column: &Wanted| options.evidence_for(column).of_numbers_only();
    let mut evidence =
        Vec::from_iter(columns.iter().map(|column| column.may_be_numbers.then(|| start(column))));
    let mut first_row = 0;
    while !evidence.iter().flatten().all(Evidence::rules_out_numbers)
        && let Some(batch) = batches.next().transpose()?
    {
        for (evidence, column) in evidence.iter_mut().flatten().zip(batch.columns()) {
            observe(evidence, &column.execute()?, first_row);
        }
        first_row += batch.len();
    }
    let has_decimal_commas = evidence.iter().flatten().any(Evidence::has_decimal_commas);
    Ok(Findings { evidence, has_decimal_commas, ..Findings::default() })
}

fn observe(evidence: &mut Evidence, cells: &Utf8Array, first_row: usize) {
    for row in 0..cells.len() {
        if evidence.rules_out_numbers() {
            return;
        }
        let cell = cells.value(row).unwrap_or_default().trim_ascii();
        evidence.observe(cell.as_bytes(), Place { row: first_row + row, line: None });
    }
}
