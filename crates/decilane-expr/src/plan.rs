//! A query with its types settled, and how it runs over batches.

use decilane_array::{
    Accumulator, Array, ArrayRef, Batch, BitmapBuilder, ConstantArray, Field, Schema,
};
use decilane_dtype::{Result, bail, error};
use decilane_lanes::{RowMask, block_ranges};

use crate::Query;
use crate::ast::{Expr, Form};
use crate::bind::{Binder, BoundAggregate, Scope};
use crate::collect::Collector;
use crate::execute::{Data, Machine};
use crate::program::{NodeId, Program};

/// A [`Query`] that is ready to run, any number of times.
#[derive(Clone, Debug)]
pub struct Plan {
    input: Schema,
    output: Schema,
    /// Computes the output or, in an aggregate query, the aggregates' inputs.
    rows: Stage,
    /// The aggregates, and what computes the output from them.
    totals: Option<(Vec<BoundAggregate>, Stage)>,
}

#[derive(Clone, Debug)]
struct Stage {
    program: Program,
    filter: Option<NodeId>,
    outputs: Vec<Source>,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    /// An input column, which is passed on in its encoding.
    Column(usize),
    Node(NodeId),
}

impl Plan {
    pub(crate) fn try_new(query: &Query, input: &Schema) -> Result<Self> {
        let mut binder = Binder::new(Scope::Rows(input));
        let condition =
            query.filter.as_ref().and_then(|filter| Some((filter.expr.as_ref()?, &filter.text)));
        let mut filter =
            condition.map(|(expr, text)| binder.bind_filter(expr, text)).transpose()?;
        let is_aggregate =
            query.outputs.iter().filter_map(|output| output.expr.as_ref()).any(Expr::has_aggregate);
        if is_aggregate {
            binder = Binder::new(Scope::Totals {
                rows: Box::new(binder),
                filter: filter.take(),
                aggregates: Vec::new(),
            });
        }

        let (mut fields, mut outputs) = (Vec::<Field>::new(), Vec::new());
        for (name, expr) in named_outputs(query, input)? {
            if fields.iter().any(|field| field.name() == name) {
                bail!(
                    InvalidArgument,
                    "two output columns are called `{name}`; rename one with `as`"
                );
            }
            let (source, dtype) = match expr.as_column().filter(|_| !is_aggregate) {
                Some(column) => input
                    .index_of(column)
                    .map(|index| (Source::Column(index), input.fields()[index].dtype()))?,
                None => binder
                    .bind_output(&expr, &name, filter)
                    .map(|id| (Source::Node(id), &binder.program[id].dtype))?,
            };
            fields.push(Field::new(name, dtype.clone()));
            outputs.push(source);
        }

        let last = Stage { program: binder.program, filter, outputs };
        let (rows, totals) = match binder.scope {
            Scope::Rows(_) => (last, None),
            Scope::Totals { rows, filter, aggregates } => (
                Stage { program: rows.program, filter, outputs: Vec::new() },
                Some((aggregates, last)),
            ),
        };
        Ok(Self { input: input.clone(), output: Schema::from_iter(fields), rows, totals })
    }

    /// The output columns.
    pub fn schema(&self) -> &Schema {
        &self.output
    }

    /// Runs the query on one batch.
    pub fn evaluate(&self, batch: &Batch) -> Result<Batch> {
        self.run([Ok(batch.clone())]).next().expect("one batch gives one batch")
    }

    /// Runs the query on a stream of batches, holding one at a time. It gives a batch for each or,
    /// if it aggregates, one in all. The rows in an error count from the start of the stream.
    pub fn run(
        &self,
        batches: impl IntoIterator<Item = Result<Batch>>,
    ) -> impl Iterator<Item = Result<Batch>> {
        let mut end = 0u64;
        let mut batches = Some(batches.into_iter().map(move |batch| {
            let batch = batch?;
            let start = batch.first_row().unwrap_or(end);
            end = start.saturating_add(batch.len() as u64);
            Ok((start, self.check_input(batch)?))
        }));
        std::iter::from_fn(move || {
            if let Some((aggregates, last)) = &self.totals {
                return Some(self.aggregate(aggregates, last, batches.take()?));
            }
            let project = |(start, batch): (u64, Batch)| {
                self.rows
                    .project(batch.columns(), batch.len(), &self.output)
                    .map_err(|error| error.offset_row(start))
            };
            Some(batches.as_mut()?.next()?.and_then(project).inspect_err(|_| batches = None))
        })
    }

    fn check_input(&self, batch: Batch) -> Result<Batch> {
        if *batch.schema() == self.input {
            return Ok(batch);
        }
        let names = |schema: &Schema| {
            Vec::from_iter(schema.fields().iter().map(|field| field.name().to_owned()))
        };
        if names(batch.schema()) != names(&self.input) {
            return Err(error!(
                InvalidArgument,
                "the plan is for the columns {:?}, not {:?}",
                names(&self.input),
                names(batch.schema())
            ));
        }
        Batch::try_new(self.input.clone(), batch.columns().to_vec(), batch.len())
    }

    fn aggregate(
        &self,
        aggregates: &[BoundAggregate],
        last: &Stage,
        batches: impl Iterator<Item = Result<(u64, Batch)>>,
    ) -> Result<Batch> {
        let start = |bound: &BoundAggregate| {
            Accumulator::try_new(bound.aggregate, &self.rows.program[bound.input].dtype)
        };
        let mut accumulators = aggregates.iter().map(start).collect::<Result<Vec<_>>>()?;
        for batch in batches {
            let (start, batch) = batch?;
            self.rows
                .accumulate(&batch, aggregates, &mut accumulators)
                .map_err(|error| error.offset_row(start))?;
        }
        let totals = aggregates.iter().zip(accumulators).map(|(bound, accumulator)| {
            let total = accumulator.finish().map_err(|error| error.in_column(&bound.column))?;
            Ok(ConstantArray::new(total, 1).into_array())
        });
        last.project(&totals.collect::<Result<Vec<_>>>()?, 1, &self.output)
            .map_err(|error| error.without_row())
    }
}

/// Each output's name and expression, with `*` spelt out. A bare column keeps its own spelling.
fn named_outputs(query: &Query, input: &Schema) -> Result<Vec<(String, Expr)>> {
    let mut outputs = Vec::new();
    for written in &query.outputs {
        let Some(expr) = &written.expr else {
            let names = input.fields().iter().map(|field| field.name().to_owned());
            outputs.extend(names.map(|name| (name.clone(), Expr::new(Form::Column(name), []))));
            continue;
        };
        let name = match (&written.alias, expr.as_column()) {
            (Some(alias), _) => alias,
            (None, Some(column)) => input.fields()[input.index_of(column)?].name(),
            (None, None) => &written.text,
        };
        outputs.push((name.to_owned(), expr.clone()));
    }
    Ok(outputs)
}

impl Stage {
    fn project(&self, columns: &[ArrayRef], len: usize, schema: &Schema) -> Result<Batch> {
        let mut collectors = Vec::new();
        for (source, field) in self.outputs.iter().zip(schema.fields()) {
            if let Source::Node(id) = *source {
                collectors.push((id, Collector::try_new(field.dtype(), len)?));
            }
        }
        let (mut machine, mut kept) =
            (Machine::try_new(&self.program, columns)?, BitmapBuilder::with_capacity(len));
        for rows in block_ranges(len) {
            let mut passed = RowMask::NONE;
            machine.run(rows.clone(), self.filter, |values, keep| {
                passed = keep.unwrap_or(RowMask::first(rows.len()));
                collectors
                    .iter_mut()
                    .try_for_each(|(id, collector)| collector.push(&values[*id], rows.len(), keep))
            })?;
            kept.push_block(&passed, rows.len());
        }

        let (kept, mut computed) =
            (kept.finish(), collectors.into_iter().map(|(_, collector)| collector.finish()));
        let outputs = self.outputs.iter().map(|source| match *source {
            Source::Column(index) => columns[index].filter(&kept),
            Source::Node(_) => computed.next().expect("a collector for each node"),
        });
        Batch::try_new(schema.clone(), outputs.collect::<Result<_>>()?, kept.count_ones())
    }

    fn accumulate(
        &self,
        batch: &Batch,
        aggregates: &[BoundAggregate],
        accumulators: &mut [Accumulator],
    ) -> Result<()> {
        let mut machine = Machine::try_new(&self.program, batch.columns())?;
        for rows in block_ranges(batch.len()) {
            machine.run(rows.clone(), self.filter, |values, keep| {
                for (bound, accumulator) in aggregates.iter().zip(&mut *accumulators) {
                    let value = &values[bound.input];
                    let valid = keep.map(|keep| value.valid_rows(keep)).or(value.valid);
                    match value.data {
                        Data::Integers(block) => accumulator.update_block(block, valid.as_ref()),
                        _ => accumulator.update(&value.to_array(
                            &self.program[bound.input].dtype,
                            rows.len(),
                            valid,
                        )?)?,
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
