//! The batches of a table, in their declared types.

use decilane_array::internal::BatchInternals;
use decilane_array::{Array, Batch, CastOptions, ConstantArray, Schema, cast, count};
use decilane_dtype::{DType, Error, ErrorKind, Result, ResultStorage, error};
use decilane_expr::internal::QueryInternals;
use decilane_expr::{Plan, Query};
use decilane_threads::JobQueue;

use crate::BATCH_BYTES;
use crate::inference::{DecimalMark, Verdict, to_plain_column};
use crate::progress::{Extent, Progress};

/// The batches of a table, in order. The rows in an error count from the start of the table.
pub struct Scan {
    pub(crate) schema: Schema,
    /// Their errors count rows from the start of the batch, unless they skip rows.
    batches: Box<dyn Iterator<Item = Result<Batch>> + Send>,
    /// What is left of the latest batch, which was too large.
    pieces: std::vec::IntoIter<Batch>,
    /// On each column whose type was found from its text, which is what the batches hold.
    pub(crate) verdicts: Vec<Option<Verdict>>,
    /// `None` after an error, and at the end.
    rows_read: Option<u64>,
    /// Whether the batches and their errors tell their own place in the table.
    pub(crate) skips_rows: bool,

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
            pieces: Default::default(),
            verdicts: Vec::new(),
            rows_read: Some(0),
            skips_rows: false,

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
                || (self.verdicts[position].is_some() && matches!(wanted, DType::Utf8(_))))
            {
                return Err(
                    error!(InvalidType, "expected {wanted}, found {own}").in_column(field.name())
                );
            }
            positions.push(position);
        }
        // A column that is made text was asked for as such.
        let plain = |own: &Verdict| Verdict {
            notation: own.notation,
            ..Verdict::of_type(own.dtype.clone())
        };
        let verdicts =
            positions.iter().map(|&position| self.verdicts[position].as_ref().map(plain));
        self.verdicts = verdicts.collect();
        self.pieces =
            Vec::from_iter(self.pieces.map(|piece| piece.project(&positions))).into_iter();
        let reorder = move |batch: Batch| batch.project(&positions);
        self.batches = Box::new(self.batches.map(move |batch| batch.map(&reorder)));
        Ok(Self { schema: schema.clone(), ..self })
    }

    /// Plans a query on these columns. If it uses a column as numbers, and that is
    /// text because of a bad cell, the error is about that cell.
    pub fn plan(&self, query: &Query) -> Result<Plan> {
        let verdict_on = |name: &str| self.verdicts[self.schema.index_of(name).ok()?].as_ref();
        let copy = |cause: &Error| {
            let copy = Error::new(cause.kind(), cause.message())
                .in_column(cause.column().unwrap_or_default());
            copy.at_row(cause.row().unwrap_or(0) as usize)
        };
        let plan = query.plan(&self.schema).map_err(|error| {
            let verdict = error
                .column()
                .filter(|_| error.kind() == ErrorKind::InvalidType)
                .and_then(verdict_on);
            match verdict
                .and_then(|verdict| Some((verdict.why_text.as_ref()?, verdict.has_bad_cells)))
            {
                // With no number above that cell, the column may never have been meant as numbers.
                Some((cause, false)) if cause.row() == Some(0) => error
                    .with_hint(format_args!("the column is text because {}", cause.message()))
                    .at_row(0),
                Some((cause, _)) => copy(cause),
                None => error,
            }
        })?;
        // A cast would take the point in `1.234` for a decimal mark.
        let cast = query.columns_cast_to_numbers().into_iter().filter_map(verdict_on);
        if let Some(cause) = cast
            .filter(|verdict| verdict.misleads_casts)
            .find_map(|verdict| verdict.why_text.as_ref())
        {
            return Err(copy(cause).with_hint("`cast` reads no decimal commas, so mend that cell"));
        }
        // As text, 9 is greater than 10.
        let mut compared = query.compared_columns().into_iter().filter_map(verdict_on);
        match compared
            .find_map(|verdict| verdict.why_text.as_ref().filter(|_| verdict.has_bad_cells))
        {
            Some(cause) => Err(copy(cause).with_hint(
                "to compare the cells as text, declare the column as utf8, or cast it to that",
            )),
            None => Ok(plan),
        }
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
            Err(error) => Err(error.offset_row(if self.skips_rows { 0 } else { next_row })),
        })
    }
}

fn retype(batch: &Batch, schema: &Schema, notations: &[Option<DecimalMark>]) -> Result<Batch> {
    let start = batch.first_row().unwrap_or(0);
    let columns =
        schema.fields().iter().zip(batch.columns()).enumerate().map(|(index, (field, column))| {
            if column.dtype().eq_ignore_nullability(field.dtype()) {
                return Ok(column.clone());
            }
            let plain = match notations.get(index) {
                Some(&Some(mark)) => &to_plain_column(column, mark)?,
                _ => column,
            };
            if *field.dtype() == DType::Null && count(plain)? == 0 {
                return Ok(ConstantArray::null(&DType::Null, batch.len()).into_array());
            }
            let options = CastOptions::new().exact().storage(ResultStorage::ByValue);
            cast(plain, field.dtype(), options)
                .map_err(|error| error.in_column(field.name()).offset_row(start))
        });
    Ok(Batch::try_new(schema.clone(), all_or_earliest(columns)?, batch.len())?.starting_at(start))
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
        while !self.retyped.is_full()
            && let Some(batch) = self.read()
        {
            if self.retyped.is_empty()
                && batch.as_ref().is_ok_and(|batch| *batch.schema() == self.schema)
            {
                return Some(batch);
            }
            let bytes = batch.as_ref().map_or(0, Batch::unfolded_bytes);
            let schema = self.schema.clone();
            let notations =
                Vec::from_iter(self.verdicts.iter().map(|verdict| verdict.as_ref()?.notation));
            self.retyped.push(2 * bytes, move || retype(&batch?, &schema, &notations));
        }
        let batch = self.retyped.pop()?;
        if batch.is_err() {
            (self.rows_read, self.pieces, self.retyped) = Default::default();
        }
        Some(batch)
    }
}
