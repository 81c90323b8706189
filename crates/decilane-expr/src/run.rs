//! Running a plan over batches, on threads.

use std::sync::Arc;

use decilane_array::internal::{BatchInternals, BatchOrigin};
use decilane_array::{ArrayRef, Batch, DictArray, Schema};
use decilane_dtype::{Result, bail, error};
use decilane_lanes::BLOCK_LEN;
use decilane_threads::in_order;

use crate::Plan;
use crate::group::{Dealt, Grouping, Groups, Partitions, SharedGroups, joined};
use crate::program::Stage;
use crate::selective::{Selection, on_rows};

/// A longer batch is cut into jobs of a multiple of this many rows.
const JOB_ROWS: usize = 1 << 16;

/// An encoding with no kernel for slices is decoded once for each job, so there is a limit.
const MAX_JOBS_PER_BATCH: usize = 64;

/// What is allowed for each value that a job computes.
const BYTES_PER_VALUE: usize = 16;

impl Plan {
    /// Runs the query on one batch.
    pub fn evaluate(&self, batch: &Batch) -> Result<Batch> {
        let start = batch.first_row().unwrap_or(0);
        let batch = conform(batch, &self.0.input)
            .map_err(|error| error.offset_row(start))?
            .starting_at(start);
        if batch.len() <= JOB_ROWS {
            return self.evaluate_here(&batch).map_err(|error| batch.blame(error));
        }
        joined(self.schema(), &self.run([Ok(batch)]).collect::<Result<Vec<_>>>()?)
    }

    fn evaluate_here(&self, batch: &Batch) -> Result<Batch> {
        let Some((grouping, _)) = &self.0.totals else {
            return self.project(batch);
        };
        let mut groups = Groups::new(grouping);
        self.on_keyed_rows(batch, |rows| groups.update(grouping, &rows))?;
        self.conclude(vec![groups])
    }

    /// Runs the query on a stream of batches, holding a few at a time. It gives at least one batch
    /// for each or, if it aggregates, one in all. The rows in an error count from the start of the
    /// stream.
    pub fn run<I: IntoIterator<Item = Result<Batch>>>(
        &self,
        batches: I,
    ) -> impl Iterator<Item = Result<Batch>> + use<I> {
        let plan = self.clone();
        let (whole, projected) = match self.0.totals {
            Some(_) => (Some(batches), None),
            None => (None, Some(self.project_all(batches))),
        };
        let total = whole.into_iter().map(move |batches| plan.conclude(plan.aggregate(batches)?));
        let mut has_failed = false;
        total
            .chain(projected.into_iter().flatten())
            .take_while(move |result| !std::mem::replace(&mut has_failed, result.is_err()))
    }

    /// Runs an aggregate query on a part of its input. The result is a plain batch, so it can be
    /// stored or sent in any format; [`merge`](Self::merge) and [`finish`](Self::finish) take it, in
    /// a plan of the same query and schema. A total in it may be beyond the range of its type.
    ///
    /// ```
    /// use decilane_array::{Array, Batch, PrimitiveArray};
    /// use decilane_expr::Query;
    ///
    /// let part = |rows: Vec<i64>| Batch::from_columns([("n", PrimitiveArray::from(rows).into_array())]);
    /// let (here, there) = (part(vec![1, 2])?, part(vec![6])?);
    /// let plan = Query::parse(["avg(n) as mean"])?.plan(here.schema())?;
    /// let result = plan.finish([plan.partial([Ok(here)]), plan.partial([Ok(there)])])?;
    /// assert_eq!(result.column("mean")?.scalar_at(0)?.to_string(), "3.0000");
    /// # Ok::<(), decilane_dtype::Error>(())
    /// ```
    pub fn partial(&self, batches: impl IntoIterator<Item = Result<Batch>>) -> Result<Batch> {
        self.to_partial(self.aggregate(batches)?)
    }

    /// Combines [partial results](Self::partial) into one, exactly and in any order.
    pub fn merge(&self, partials: impl IntoIterator<Item = Result<Batch>>) -> Result<Batch> {
        self.to_partial(vec![self.merged(partials)?])
    }

    /// The result of the query on all the rows behind some [partial results](Self::partial).
    pub fn finish(&self, partials: impl IntoIterator<Item = Result<Batch>>) -> Result<Batch> {
        self.conclude(vec![self.merged(partials)?])
    }

    fn totals(&self) -> Result<&(Grouping, Stage)> {
        let no_partials =
            || error!(InvalidArgument, "only a query that aggregates has partial results");
        self.0.totals.as_ref().ok_or_else(no_partials)
    }

    pub(crate) fn project(&self, batch: &Batch) -> Result<Batch> {
        on_rows(&self.0.rows, self.0.halves.as_ref(), batch, |rows| {
            rows.stage.project(rows.columns, rows.len, self.schema())
        })
    }

    fn on_keyed_rows<T>(
        &self,
        batch: &Batch,
        take_in: impl FnOnce(Selection<'_>) -> Result<T>,
    ) -> Result<T> {
        let with_keys =
            self.0.computed_keys.as_ref().map(|keys| keys.added_to(batch)).transpose()?;
        let batch = with_keys.as_ref().unwrap_or(batch);
        on_rows(&self.0.rows, self.0.halves.as_ref(), batch, take_in)
    }

    fn conclude(&self, sets: Vec<Groups>) -> Result<Batch> {
        let (grouping, last) = self.totals()?;
        grouping.in_order(sets, self.schema(), |piece| {
            let len = piece.len();
            let columns = piece.into_results(grouping)?;
            last.project(&columns, len, self.schema())
                .map_err(|error| grouping.name_group(error, &columns))
        })
    }

    fn to_partial(&self, sets: Vec<Groups>) -> Result<Batch> {
        let grouping = &self.totals()?.0;
        grouping.in_order(sets, &grouping.partial_schema, |piece| piece.into_partial(grouping))
    }

    fn aggregate(&self, batches: impl IntoIterator<Item = Result<Batch>>) -> Result<Vec<Groups>> {
        let grouping = &self.totals()?.0;
        let shared = Arc::new(SharedGroups::default());
        let jobs = in_pairs(self.pieces_of(batches), &self.0.rows).map(|pieces| {
            let bytes = pieces.iter().flatten().map(Batch::unfolded_bytes).sum();
            let (plan, shared) = (self.clone(), shared.clone());
            (bytes, move || plan.add_pieces(&shared, pieces))
        });
        let mut partitions = Partitions::default();
        for dealt in in_order(jobs) {
            dealt?.into_iter().try_for_each(|dealt| partitions.push(grouping, dealt))?;
        }
        let mut sets = shared.take_sets(grouping);
        sets.extend(partitions.into_sets(grouping)?);
        Ok(sets)
    }

    /// Returns the rows that are for the partitions.
    fn add_pieces(&self, shared: &SharedGroups, pieces: Vec<Result<Batch>>) -> Result<Vec<Dealt>> {
        let grouping = &self.totals()?.0;
        shared.with_own(grouping, |own| {
            let mut dealt = Vec::new();
            for piece in pieces {
                let piece = piece?;
                let left = self.on_keyed_rows(&piece, |rows| shared.update(grouping, own, &rows));
                dealt.extend(left.map_err(|error| piece.blame(error))?);
            }
            Ok(dealt)
        })
    }

    fn merged(&self, partials: impl IntoIterator<Item = Result<Batch>>) -> Result<Groups> {
        let grouping = &self.totals()?.0;
        let mut groups = Groups::new(grouping);
        for partial in partials {
            groups.merge(grouping, &conform(&partial?, &grouping.partial_schema)?)?;
        }
        Ok(groups)
    }

    fn project_all<I: IntoIterator<Item = Result<Batch>>>(
        &self,
        batches: I,
    ) -> impl Iterator<Item = Result<Batch>> + use<I> {
        let (plan, computed) = (self.clone(), self.0.rows.nodes().count());
        in_order(self.pieces_of(batches).map(move |piece| {
            let bytes = piece.as_ref().map_or(0, |piece| {
                piece.unfolded_bytes() + piece.len() * computed * BYTES_PER_VALUE
            });
            let plan = plan.clone();
            (bytes, move || {
                piece.and_then(|piece| plan.project(&piece).map_err(|error| piece.blame(error)))
            })
        }))
    }

    /// The pieces of each batch, which know their first rows. They end with the first error.
    fn pieces_of<I: IntoIterator<Item = Result<Batch>>>(
        &self,
        batches: I,
    ) -> impl Iterator<Item = Result<Batch>> + use<I> {
        let input = self.0.input.clone();
        let (mut end, mut has_failed) = (0u64, false);
        let mut batches = batches.into_iter();
        let sound = std::iter::from_fn(move || {
            let next = (!has_failed).then(|| batches.next())??.and_then(|batch| {
                let start = batch.first_row().unwrap_or(end);
                end = start.saturating_add(batch.len() as u64);
                let conformed = conform(&batch, &input);
                pieces(&conformed.map_err(|error| batch.blame(error.offset_row(start)))?, start)
            });
            has_failed = next.is_err();
            Some(
                next.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect()),
            )
        });
        sound.flatten()
    }
}

/// A whole piece whose key has a large dictionary goes with the next. Both often come from one row group, whose
/// keys are then numbered by one thread and not by two.
fn in_pairs(
    mut pieces: impl Iterator<Item = Result<Batch>>,
    stage: &Stage,
) -> impl Iterator<Item = Vec<Result<Batch>>> {
    std::iter::from_fn(move || {
        let first = pieces.next()?;
        let has_dictionary = |piece: &Batch| {
            let keys = stage.carried_columns().filter_map(|index| piece.columns().get(index));
            let mut dictionaries = keys.filter_map(ArrayRef::downcast::<DictArray>);
            piece.len() == JOB_ROWS && dictionaries.any(|dict| dict.values().len() > BLOCK_LEN)
        };
        let second = first.as_ref().is_ok_and(has_dictionary).then(|| pieces.next()).flatten();
        Some(std::iter::once(first).chain(second).collect())
    })
}

fn pieces(batch: &Batch, first_row: u64) -> Result<Vec<Batch>> {
    let step = batch.len().div_ceil(MAX_JOBS_PER_BATCH).max(1).saturating_add(JOB_ROWS - 1)
        / JOB_ROWS
        * JOB_ROWS;
    let piece = |start: usize| {
        let piece = batch.slice(start..batch.len().min(start.saturating_add(step)))?;
        Ok(piece.starting_at(first_row.saturating_add(start as u64)))
    };
    (0..batch.len().max(1)).step_by(step).map(piece).collect()
}

/// The batch under a schema of the same names and types. A file may have made a column nullable.
fn conform(batch: &Batch, schema: &Schema) -> Result<Batch> {
    if batch.schema() == schema {
        return Ok(batch.clone());
    }
    let names = |schema: &Schema| {
        Vec::from_iter(schema.fields().iter().map(|field| field.name().to_owned()))
    };
    if names(batch.schema()) != names(schema) {
        bail!(
            InvalidArgument,
            "the plan is for the columns {:?}, not {:?}",
            names(schema),
            names(batch.schema())
        );
    }
    let columns = schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
        if field.dtype().is_nullable() || !column.dtype().eq_ignore_nullability(field.dtype()) {
            return Ok(column.clone());
        }
        decilane_array::cast(column, field.dtype(), Default::default())
            .map_err(|error| error.in_column(field.name()))
    });
    let conformed = Batch::try_new(schema.clone(), columns.collect::<Result<_>>()?, batch.len())?;
    Ok(conformed.with_file(batch.file()))
}
