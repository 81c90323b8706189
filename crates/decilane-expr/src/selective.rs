//! Running a filter that few rows pass before anything else, so that the rest runs on those alone.

use decilane_array::{ArrayRef, Batch, Bitmap};
use decilane_dtype::Result;
use decilane_lanes::BLOCK_LEN;

use crate::program::{NodeId, Op, Program, Source, Stage};
use crate::rewrite::position_in;

/// The filter runs first if at most one row in this many passes it in the first block.
const SPARSE: usize = 16;

/// In a shorter batch, that test costs more than it can save.
const MIN_ROWS: usize = 8 * BLOCK_LEN;

/// A stage with a filter, in two halves.
#[derive(Debug)]
pub(crate) struct Halves {
    filter: Stage,
    /// Has the same outputs, and reads only `columns`, in that order.
    rest: Stage,
    columns: Vec<usize>,
}

/// The rows that are left of a batch, and how to go on with them.
pub(crate) struct Selection<'a> {
    pub(crate) stage: &'a Stage,
    pub(crate) columns: &'a [ArrayRef],
    pub(crate) len: usize,
}

impl Halves {
    /// Takes the arguments of [`Stage::new`].
    pub(crate) fn new(program: &Program, filter: NodeId, outputs: &[Source]) -> Self {
        let mut unguarded = program.clone();
        unguarded
            .iter_mut()
            .for_each(|node| node.guard = node.guard.filter(|&guard| guard != filter));
        let (mut rest, mut columns) = (Stage::new(unguarded, None, outputs.to_vec()), Vec::new());
        let read = rest.program.iter_mut().filter_map(|node| match &mut node.op {
            Op::Column(index) => Some(index),
            _ => None,
        });
        let passed_on = rest.outputs.iter_mut().filter_map(|source| match source {
            Source::Column(index) => Some(index),
            Source::Node(_) => None,
        });
        for index in read.chain(passed_on) {
            *index = position_in(&mut columns, *index);
        }
        Self { filter: Stage::new(program.clone(), Some(filter), Vec::new()), rest, columns }
    }

    fn passing(&self, batch: &Batch) -> Result<Bitmap> {
        self.filter.run_blocks(batch.columns(), batch.len(), |_, _, _| Ok(()))
    }

    /// The rows that pass, if they seem to be few. If the filter fails, an earlier row may fail in
    /// the rest, so both are left to run together.
    fn few_passing(&self, batch: &Batch) -> Option<Bitmap> {
        let sample = (batch.len() >= MIN_ROWS).then(|| batch.slice(0..BLOCK_LEN))?.ok()?;
        (self.passing(&sample).ok()?.count_ones() * SPARSE <= BLOCK_LEN)
            .then(|| self.passing(batch).ok())?
    }
}

/// Does some work on a batch, or on the few rows of it that pass the stage's filter. The row in an
/// error counts from the start of the table.
pub(crate) fn on_rows<T>(
    stage: &Stage,
    halves: Option<&Halves>,
    batch: &Batch,
    work: impl FnOnce(Selection<'_>) -> Result<T>,
) -> Result<T> {
    let result = match halves.and_then(|halves| Some((halves, halves.few_passing(batch)?))) {
        None => work(Selection { stage, columns: batch.columns(), len: batch.len() }),
        Some((Halves { rest, columns, .. }, passing)) => {
            let rows = batch.project(columns).filter(&passing)?;
            let selection = Selection { stage: rest, columns: rows.columns(), len: rows.len() };
            work(selection).map_err(|error| {
                match error.row().and_then(|row| passing.ones().nth(row as usize)) {
                    Some(row) => error.without_row().at_row(row),
                    None => error,
                }
            })
        }
    };
    result.map_err(|error| error.offset_row(batch.first_row().unwrap_or(0)))
}
