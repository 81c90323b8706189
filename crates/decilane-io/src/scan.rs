//! The batches of a table, in their declared types.

use decilane_array::{Batch, CastOptions, Schema, cast};
use decilane_dtype::{DType, Error, ErrorKind, Result, ResultStorage, error};
use decilane_threads::JobQueue;

use crate::progress::{Extent, Progress};

/// The batches of a table, in order. The rows in an error count from the start of the table.
pub struct Scan {
    pub(crate) schema: Schema,
    /// Their errors count rows from the start of the batch, unless they skip rows.
    batches: Box<dyn Iterator<Item = Result<Batch>> + Send>,
    /// For each column that was inferred to be text, why it is not numbers.
    pub(crate) why_text: Vec<Error>,
    /// `None` after an error, and at the end.
    rows_read: Option<u64>,
    /// Whether the batches and their errors tell their own place in the table.
    pub(crate) skips_rows: bool,
    /// Whether the batches hold the text of cells, whatever the columns' types.
    pub(crate) has_text_cells: bool,
    retyped: JobQueue<Result<Batch>>,
    progress: (Progress, Extent),
}

impl Scan {
    pub(crate) fn new(
        schema: Schema,
        batches: impl Iterator<Item = Result<Batch>> + Send + 'static,
        progress: (Progress, Extent),
    ) -> Self {
        Self {
            schema,
            batches: Box::new(batches),
            why_text: Vec::new(),
            rows_read: Some(0),
            skips_rows: false,
            has_text_cells: false,
            retyped: JobQueue::default(),
            progress,
        }
    }

    /// The columns being read.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Gives the columns the order, spelling and types of `schema`, as when this file is one of
    /// several that make up a table. A value that would lose digits is an error. Numbers can become
    /// other numbers, and any column of a CSV file text.
    pub fn conform(mut self, schema: &Schema) -> Result<Self> {
        let mut positions = Vec::new();
        for field in schema.fields() {
            let position = self.schema.index_of(field.name())?;
            let (own, wanted) = (self.schema.fields()[position].dtype(), field.dtype());
            if !(own.eq_ignore_nullability(wanted)
                || *own == DType::Null
                || own.as_exact_number().and(wanted.as_exact_number()).is_some()
                || (own.is_float() && wanted.is_float())
                || (self.has_text_cells && matches!(wanted, DType::Utf8(_))))
            {
                return Err(
                    error!(InvalidType, "expected {wanted}, found {own}").in_column(field.name())
                );
            }
            positions.push(position);
        }
        let reorder = move |batch: Batch| batch.project(&positions);
        self.batches = Box::new(self.batches.map(move |batch| batch.map(&reorder)));
        Ok(Self { schema: schema.clone(), ..self })
    }

    /// Traces an error about a column's type to its cause. If that column of a CSV file is text
    /// because of one cell, the error becomes one about that cell.
    pub fn explain(self, error: Error) -> Error {
        let is_cause = |cause: &Error| {
            error.kind() == ErrorKind::InvalidType && cause.column() == error.column()
        };
        match self.why_text.into_iter().find(is_cause) {
            // With no number above that cell, the column may never have been meant as numbers.
            Some(cause) if cause.row() == Some(0) => error
                .with_hint(format_args!("the column is text because {}", cause.message()))
                .at_row(0),
            cause => cause.unwrap_or(error),
        }
    }

    /// The next batch as the format gives it, with its first row.
    fn read(&mut self) -> Option<Result<Batch>> {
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
            Err(error) => Err(error.offset_row(if self.skips_rows { 0 } else { next_row })),
        })
    }
}

fn retype(batch: &Batch, schema: &Schema) -> Result<Batch> {
    let start = batch.first_row().unwrap_or(0);
    let columns = schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
        if column.dtype().eq_ignore_nullability(field.dtype()) {
            return Ok(column.clone());
        }
        let options = CastOptions::new().exact().storage(ResultStorage::ByValue);
        cast(column, field.dtype(), options)
            .map_err(|error| error.in_column(field.name()).offset_row(start))
    });
    let (sound, failed): (Vec<_>, Vec<_>) = columns.partition(Result::is_ok);
    if let Some(first) = failed.into_iter().filter_map(Result::err).min_by_key(Error::row) {
        return Err(first);
    }
    Ok(Batch::try_new(schema.clone(), sound.into_iter().flatten().collect(), batch.len())?
        .starting_at(start))
}

impl Iterator for Scan {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        while !self.retyped.is_full()
            && let Some(batch) = self.read()
        {
            if self.retyped.is_empty()
                && batch.as_ref().is_ok_and(|batch| *batch.schema() == self.schema)
            {
                return Some(batch);
            }
            let (bytes, schema) = (batch.as_ref().map_or(0, Batch::nbytes), self.schema.clone());
            self.retyped.push(2 * bytes, move || retype(&batch?, &schema));
        }
        let batch = self.retyped.pop()?;
        if batch.is_err() {
            (self.rows_read, self.retyped) = (None, JobQueue::default());
        }
        Some(batch)
    }
}
