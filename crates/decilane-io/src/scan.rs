//! The batches of a table, in their declared types.

use std::sync::Arc;

use decilane_array::internal::BatchInternals;
use decilane_array::{Batch, Schema};
use decilane_dtype::{Error, Note, Result};
use decilane_expr::{Plan, Query};
use decilane_threads::JobQueue;

use crate::BATCH_BYTES;
use crate::conversion::Conversion;
use crate::inference::Objections;
use crate::progress::{Extent, Progress};

/// The batches of a table, in order. The rows in an error count from the start of the table or, if it
/// has several files, of the one that the error names.
pub struct Scan {
    pub(crate) objections: Objections,
    pub(crate) notes: Vec<Note>,
    pub(crate) conversion: Arc<Conversion>,
    /// Their errors count rows from the start of the batch, unless `knows_rows` is set.
    batches: Box<dyn Iterator<Item = Result<Batch>> + Send>,
    /// What is left of the latest batch, which was too large.
    pieces: std::vec::IntoIter<Batch>,
    /// `None` after an error, and at the end.
    rows_read: Option<u64>,
    /// Whether errors, and batches that follow skipped rows, tell their own place in the table.
    pub(crate) knows_rows: bool,
    converted: JobQueue<Result<Batch>>,
    progress: (Progress, Extent),
}

impl Scan {
    pub(crate) fn new(
        schema: Schema,
        batches: impl Iterator<Item = Result<Batch>> + Send + 'static,
        progress: (Progress, Extent),
    ) -> Self {
        Self {
            objections: Objections::default(),
            notes: Vec::new(),
            conversion: Conversion::none(schema).into(),
            batches: Box::new(batches),
            pieces: Default::default(),
            rows_read: Some(0),
            knows_rows: false,
            converted: JobQueue::default(),
            progress,
        }
    }

    /// The columns being read.
    pub fn schema(&self) -> &Schema {
        self.conversion.schema()
    }

    /// Gives the columns the order, spelling and types of `schema`, as when this file is one of
    /// several that make up a table. A value that would lose digits is an error. Numbers can become
    /// other numbers, and any column that is read from text can stay text.
    pub fn conform(self, schema: &Schema) -> Result<Self> {
        // A column that is made text was asked for as such.
        let objections = Objections::default();
        Ok(Self { conversion: self.conversion.conformed(schema)?.into(), objections, ..self })
    }

    /// Plans a query on these columns. If it uses a column as numbers or dates, and that is
    /// text because of a bad cell, the error is about that cell.
    pub fn plan(&self, query: &Query) -> Result<Plan> {
        self.objections.plan(query, self.schema())
    }

    /// Where the reading rests on a guess, and what settles it.
    pub fn notes(&self) -> Vec<Note> {
        self.notes.clone()
    }

    /// The next rows in the format's types, with their first row.
    fn read(&mut self) -> Option<Result<Batch>> {
        if self.pieces.as_slice().is_empty() {
            match self.read_whole()?.and_then(|batch| batch.cut_by_bytes(BATCH_BYTES)) {
                Ok(pieces) => self.pieces = pieces.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.pieces.next().map(Ok)
    }

    fn read_whole(&mut self) -> Option<Result<Batch>> {
        let next_row = self.rows_read.take()?;
        Some(match self.batches.next()? {
            Ok(batch) => {
                let start = batch.first_row().unwrap_or(next_row);
                let (end, (progress, extent)) = (start + batch.len() as u64, &self.progress);
                progress.report(extent, end).map(|()| {
                    self.rows_read = Some(end);
                    batch.starting_at(start)
                })
            }
            Err(error) => Err(error.offset_row(if self.knows_rows { 0 } else { next_row })),
        })
    }
}

/// A result for every column, or the error in the earliest row.
pub(crate) fn all_or_earliest<T>(columns: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (sound, failed): (Vec<_>, Vec<_>) = columns.partition(Result::is_ok);
    match failed.into_iter().filter_map(Result::err).min_by_key(Error::row) {
        Some(first) => Err(first),
        None => Ok(sound.into_iter().flatten().collect()),
    }
}

impl Iterator for Scan {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while !self.converted.is_full()
            && let Some(batch) = self.read()
        {
            if self.converted.is_empty() && self.conversion.changes_nothing() {
                return Some(batch.inspect_err(|_| self.rows_read = None));
            }
            let bytes = batch.as_ref().map_or(0, Batch::unfolded_bytes);
            let conversion = self.conversion.clone();
            self.converted.push(2 * bytes, move || conversion.apply(&batch?));
        }
        let batch = self.converted.pop()?;
        if batch.is_err() {
            self.rows_read = None;
            self.pieces = Default::default();
            self.converted = JobQueue::default();
        }
        Some(batch)
    }
}
