//! Reading Arrow batches that come from a host program.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::SchemaRef;
use decilane_array::Batch;
use decilane_array::internal::BatchInternals;
use decilane_arrow::{from_arrow_schema, from_record_batch};
use decilane_dtype::Result;
use decilane_threads::in_order;

use super::{column_names, guarded, is_text};
use crate::inference::{Conventions, Findings, examine_batches};
use crate::progress::{Extent, Progress};
use crate::row_filter::RowFilter;
use crate::source::{Source, TextForm, Wanted, positions_of};
use crate::{BATCH_BYTES, BATCH_ROWS, Scan, ScanOptions};

const TITLE: &str = "the Arrow stream";

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

struct StreamSource {
    schema: SchemaRef,
    /// The first batches, which have been examined.
    seen: Vec<RecordBatch>,
    rest: Batches,
}

pub(crate) fn open_stream(schema: SchemaRef, batches: Batches) -> Box<dyn Source> {
    Box::new(StreamSource { schema, seen: Vec::new(), rest: batches })
}

impl Source for StreamSource {
    fn column_names(&self) -> Vec<String> {
        column_names(&self.schema)
    }

    fn text_form(&self, position: usize) -> Option<TextForm> {
        is_text(self.schema.field(position).data_type()).then_some(TextForm::Stored)
    }

    /// A stream cannot start again.
    fn gains_by_trial(&self, _columns: &[Wanted], _conventions: &Conventions) -> bool {
        false
    }

    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        let texts = columns.iter().filter(|column| column.is_examined(&options.conventions));
        let positions = Vec::from_iter(texts.map(|column| column.position));
        let kept = self.rest.by_ref().inspect(|batch| self.seen.extend(batch.iter().cloned()));
        let imported = pieces(kept.map(|batch| project(batch?, &positions))).map(|piece| {
            progress.report(&Extent::Unknown, 0)?;
            from_record_batch(&piece?)
        });
        let cut = imported.flat_map(|batch| match batch.and_then(cut_by_bytes) {
            Ok(pieces) => Vec::from_iter(pieces.into_iter().map(Ok)),
            Err(error) => vec![Err(error)],
        });
        examine_batches(columns, cut, options)
    }

    fn scan(&mut self, columns: &[Wanted], _: RowFilter, progress: Progress) -> Result<Scan> {
        let positions = positions_of(columns);
        let schema = from_arrow_schema(&guarded(TITLE, || self.schema.project(&positions))?)?;
        let seen = std::mem::take(&mut self.seen).into_iter().map(Ok);
        let rest = std::mem::replace(&mut self.rest, Box::new(std::iter::empty()));
        let projected = seen.chain(rest).map(move |batch| project(batch?, &positions));
        let jobs = pieces(projected).map(|piece| {
            let bytes = piece.as_ref().map_or(0, |piece| viewed_bytes(piece, 0..piece.num_rows()));
            (bytes, move || from_record_batch(&piece?))
        });
        Ok(Scan::new(schema, in_order(jobs), (progress, Extent::Unknown)))
    }
}

fn cut_by_bytes(batch: Batch) -> Result<Vec<Batch>> {
    batch.cut_by_bytes(BATCH_BYTES)
}

fn project(batch: RecordBatch, positions: &[usize]) -> Result<RecordBatch> {
    guarded(TITLE, || batch.project(positions))
}

/// Cuts batches, whose writer chose their size, to that of ours.
pub(super) fn pieces(
    mut batches: impl Iterator<Item = Result<RecordBatch>>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut rest: Option<RecordBatch> = None;
    std::iter::from_fn(move || {
        let next = rest.take().map(Ok).or_else(|| batches.next())?;
        Some(next.map(|batch| {
            let len = piece_len(&batch);
            rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
            batch.slice(0, len)
        }))
    })
}

/// Takes twice as many rows while they fit, so that a short piece costs little to find.
fn piece_len(batch: &RecordBatch) -> usize {
    let most = batch.num_rows().min(BATCH_ROWS);
    let mut len = most.min(1);
    let mut bytes = viewed_bytes(batch, 0..len);
    while len < most {
        let longer = most.min(2 * len);
        bytes += viewed_bytes(batch, len..longer);
        if bytes > BATCH_BYTES {
            break;
        }
        len = longer;
    }
    len
}

/// Views are copied on import, and any number of them may point at the same text.
fn viewed_bytes(batch: &RecordBatch, rows: std::ops::Range<usize>) -> usize {
    let columns = batch.columns().iter().filter_map(|column| column.as_string_view_opt());
    let views = columns.flat_map(|column| &column.views()[rows.clone()]);
    // A view starts with the length of its text.
    views.map(|&view| view as u32 as usize).sum()
}
