//! A query with its types settled.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use decilane_array::{Field, Schema};
use decilane_dtype::{Note, Result, bail};

use crate::Query;
use crate::ast::Expr;
use crate::bind::{Binder, CutSum, Output, Scope};
use crate::exact::Watch;
use crate::group::Grouping;
use crate::keys::{BoundKeys, ComputedKeys};
use crate::program::{Source, Stage};
use crate::rewrite::position_in;
use crate::selective::Halves;
use crate::twins::original_of;

/// A [`Query`] that is ready to run, any number of times.
///
/// It runs on the threads of the current [rayon](https://docs.rs/rayon) pool. Results, their order
/// and the row that an error names are the same for any number of them.
#[derive(Clone, Debug)]
pub struct Plan(pub(crate) Arc<Stages>);

// The arrays of its lookups hide that no run changes a plan, but for raising its notes.
impl std::panic::UnwindSafe for Plan {}
impl std::panic::RefUnwindSafe for Plan {}

#[derive(Debug)]
pub(crate) struct Stages {
    pub(crate) input: Schema,
    pub(crate) output: Schema,
    pub(crate) computed_keys: Option<ComputedKeys>,
    /// Computes the output or, in an aggregate query, the keys and the input of each measure.
    pub(crate) rows: Stage,
    pub(crate) halves: Option<Halves>,
    /// The groups, and what computes the output from their keys and aggregates.
    pub(crate) totals: Option<(Grouping, Stage)>,
    pub(crate) cut_sums: Vec<CutSum>,
    watches: Vec<Arc<Watch>>,
}

impl Plan {
    pub(crate) fn try_new(query: &Query, input: &Schema) -> Result<Self> {
        let mut query = Cow::Borrowed(query);
        let bound_keys = BoundKeys::try_new(&mut query, input)?;
        let (columns, keys) = (&bound_keys.columns, &bound_keys.positions);
        let mut binder = Binder::new(Scope::Rows(columns), query.quotient_scale);
        let mut filter = query.filter.as_ref().map(|expr| binder.bind_filter(expr)).transpose()?;
        let is_aggregate = query.is_aggregate();
        if is_aggregate {
            let scope = Scope::Totals {
                rows: Box::new(binder),
                filter: filter.take(),
                keys: keys.clone(),
                aggregates: Vec::new(),
            };
            binder = Binder::new(scope, query.quotient_scale);
        }

        let (mut fields, mut outputs) = (Vec::<Field>::new(), Vec::new());
        let mut names = HashSet::new();
        for output in named_outputs(&query, input, &bound_keys)? {
            let name = &output.name;
            if !names.insert(name.clone()) {
                bail!(
                    InvalidArgument,
                    "two output columns are called `{name}`; rename one with `as`"
                );
            }
            let passed_on = output.column.and_then(|index| match is_aggregate {
                true => Some((keys.iter().position(|&key| key == index)?, index)),
                false => Some((index, index)),
            });
            let (source, dtype) = match passed_on {
                Some((position, index)) => {
                    (Source::Column(position), columns.fields()[index].dtype())
                }
                None => binder
                    .bind_output(&output, filter)
                    .map(|id| (Source::Node(id), &binder.program[id].dtype))?,
            };
            fields.push(Field::new(name, dtype.clone()));
            outputs.push(source);
        }

        let of_keys = bound_keys.computed.iter().flat_map(|keys| keys.plan.0.watches.clone());
        let watches = of_keys.chain(binder.watches()).collect();
        let (program, filter, outputs, totals) = match binder.scope {
            Scope::Rows(_) => (binder.program, filter, outputs, None),
            Scope::Totals { rows, filter, aggregates, .. } => {
                let fields = bound_keys.fields();
                let (grouping, measured) = Grouping::try_new(fields, &aggregates, &rows.program)?;
                let inputs = keys
                    .iter()
                    .copied()
                    .map(Source::Column)
                    .chain(measured.into_iter().map(Source::Node));
                let last = Stage::new(binder.program, None, outputs);
                (rows.program, filter, inputs.collect(), Some((grouping, last)))
            }
        };
        let halves = filter.map(|filter| Halves::new(&program, filter, &outputs));
        let rows = Stage::new(program, filter, outputs);
        Ok(Self(Arc::new(Stages {
            input: input.clone(),
            output: Schema::from_iter(fields),
            computed_keys: bound_keys.computed,
            rows,
            halves,
            totals,
            cut_sums: binder.cut_sums,
            watches,
        })))
    }

    /// The output columns.
    pub fn schema(&self) -> &Schema {
        &self.0.output
    }

    /// What the rows that it has computed so far give cause to say, each note once.
    ///
    /// ```
    /// use decilane_array::{Array, Batch, PrimitiveArray};
    /// use decilane_expr::Query;
    ///
    /// let batch = Batch::from_columns([("n", PrimitiveArray::from(vec![2i64]).into_array())])?;
    /// let plan = Query::parse(["n / 3 as share"])?.plan(batch.schema())?;
    /// assert_eq!(plan.evaluate(&batch)?.column("share")?.scalar_at(0)?.to_string(), "0.6666");
    /// assert!(plan.notes()[0].to_string().contains("write `round(n / 3, 4)`"));
    /// # Ok::<(), decilane_dtype::Error>(())
    /// ```
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for watch in self.0.watches.iter().filter(|watch| watch.is_due()) {
            position_in(&mut notes, watch.note.clone());
        }
        notes
    }
}

/// The outputs, with the keys first and `*` spelt out. A bare column keeps its own spelling.
fn named_outputs(query: &Query, input: &Schema, keys: &BoundKeys) -> Result<Vec<Output>> {
    let fields = keys.columns.fields();
    let named = |name: &str, index: usize| Output {
        formula: name.to_owned(),
        name: name.to_owned(),
        expr: Expr::column(fields[index].name()),
        column: Some(index),
        position: None,
    };
    let column = |index: usize| named(fields[index].name(), index);
    let mut outputs = Vec::from_iter(keys.shown.iter().map(|key| named(&key.name, key.position)));
    let is_no_key = |index: &usize| !keys.positions.contains(index);
    for (position, written) in query.outputs.iter().enumerate() {
        if written.repeats_key {
            continue;
        }
        let Some(expr) = &written.expr else {
            let is_no_twin = |&index: &usize| original_of(input.fields()[index].name()).is_none();
            outputs
                .extend((0..input.fields().len()).filter(is_no_key).filter(is_no_twin).map(column));
            continue;
        };
        let index = expr.as_column().map(|name| keys.columns.index_of(name)).transpose();
        match (&written.alias, index.map_err(|error| expr.place.mark(error))?) {
            (None, Some(index)) => outputs.extend(Some(index).filter(is_no_key).map(column)),
            (alias, column) => outputs.push(Output {
                name: alias.as_ref().unwrap_or(&written.text).clone(),
                formula: written.formula.clone(),
                expr: expr.clone(),
                column,
                position: Some(position),
            }),
        }
    }
    Ok(outputs)
}
