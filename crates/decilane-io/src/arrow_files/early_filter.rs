//! Running a filter on its own columns first, so that the others' pages need not all be read.

use std::ops::Range;

use decilane_array::{ArrayRef, Batch, Bitmap, BoolArray, Field, Schema};
use decilane_dtype::Result;
use decilane_expr::{Plan, Query};
use decilane_lanes::BLOCK_LEN;

/// Rows are left out in stretches of this many. Shorter ones would seldom spare a page.
const STRETCH_ROWS: usize = 8 * BLOCK_LEN;

pub(crate) struct EarlyFilter {
    /// The positions of the columns that it tests, ascending.
    columns: Vec<usize>,
    schema: Schema,
    plan: Plan,
}

impl EarlyFilter {
    /// `query` gives one bool. There is no filter if it would spare no column.
    pub(crate) fn new(query: &Query, table: &Schema) -> Option<Self> {
        let names = Vec::from_iter(table.fields().iter().map(Field::name));
        let columns =
            query.positions_in(&names).ok().filter(|columns| columns.len() < names.len())?;
        let schema =
            Schema::from_iter(columns.iter().map(|&column| table.fields()[column].clone()));
        // A float may yet be widened, and then compares differently with a literal.
        if schema.fields().iter().any(|field| field.dtype().is_float()) {
            return None;
        }
        Some(Self { plan: query.plan(&schema).ok()?, columns, schema })
    }

    pub(super) fn tests(&self, column: usize) -> bool {
        self.columns.binary_search(&column).is_ok()
    }

    /// The stretches of `len` rows in which some row may pass, given the tested columns.
    pub(super) fn needed_rows(&self, columns: &[ArrayRef], len: usize) -> Vec<Range<usize>> {
        let passing = |rows: Range<usize>| -> Result<Bitmap> {
            let batch = Batch::try_new(self.schema.clone(), columns.to_vec(), len)?.slice(rows)?;
            Ok(self.plan.evaluate(&batch)?.columns()[0].execute::<BoolArray>()?.true_rows())
        };
        let may_pass = |rows| passing(rows).map_or(true, |bits| bits.count_ones() > 0);
        // If rows pass at both ends, they most likely do throughout.
        let is_dense =
            may_pass(0..len.min(BLOCK_LEN)) && may_pass(len.saturating_sub(BLOCK_LEN)..len);
        let Some(Ok(bits)) = (!is_dense).then(|| passing(0..len)) else {
            return std::iter::once(0..len).collect();
        };
        let stretches =
            (0..len).step_by(STRETCH_ROWS).map(|start| start..len.min(start + STRETCH_ROWS));
        joined(stretches.filter(|rows| bits.slice(rows.clone()).count_ones() > 0))
    }
}

/// Joins the ranges that touch.
pub(super) fn joined(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    joined
}
