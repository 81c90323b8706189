//! The aggregates by group: under a filter, merged, retracted and emitted in parts.

use std::ops::Range;

use decilane_array::{Aggregate, AggregateOptions, Bitmap, Emit, GroupsAccumulator};
use decilane_dtype::Result;
use rand::prelude::*;

use crate::column::{Column, assert_rows};
use crate::reductions::expected;

const AGGREGATES: [Aggregate; 5] =
    [Aggregate::Sum, Aggregate::Avg, Aggregate::Min, Aggregate::Max, Aggregate::Count];

pub(crate) fn check(column: &Column, rng: &mut SmallRng) {
    // Few groups take their rows under masks, and many row by row.
    for group_count in [rng.random_range(1..=8), rng.random_range(9..40)] {
        let grouped = Grouped {
            column,
            ids: (0..column.len()).map(|_| rng.random_range(0..group_count)).collect(),
            filter: rng
                .random::<bool>()
                .then(|| (0..column.len()).map(|_| rng.random_bool(0.8)).collect()),
            group_count,
        };
        let middle = rng.random_range(0..=column.len());
        for aggregate in AGGREGATES {
            let what = format!("the {aggregate} of {} in {group_count} groups", column.title());
            grouped
                .check(aggregate, middle, &what)
                .unwrap_or_else(|error| panic!("{what}: {error}"));
        }
    }
}

struct Grouped<'a> {
    column: &'a Column,
    ids: Vec<usize>,
    filter: Option<Bitmap>,
    group_count: usize,
}

type Change = fn(
    &mut GroupsAccumulator,
    &decilane_array::ArrayRef,
    &[usize],
    Option<&Bitmap>,
    usize,
) -> Result<()>;

impl Grouped<'_> {
    fn check(&self, aggregate: Aggregate, middle: usize, what: &str) -> Result<()> {
        let (array, len) = (&self.column.array, self.column.len());
        let options = AggregateOptions::new().null_on_failure();
        let start = || GroupsAccumulator::with_options(aggregate, array.dtype(), options);
        let (mut whole, mut rest) = (start()?, start()?);
        self.apply(GroupsAccumulator::update, &mut whole, 0..middle)?;
        self.apply(GroupsAccumulator::update, &mut rest, middle..len)?;
        whole.merge(
            &rest.emit_state(Emit::All)?,
            &Vec::from_iter(0..self.group_count),
            self.group_count,
        )?;
        assert_rows(&whole.evaluate()?, &self.expected(aggregate, 0..len), what);

        let mut by_row = start()?;
        by_row.merge(
            &whole.state_of_rows(array, self.filter.as_ref())?,
            &self.ids,
            self.group_count,
        )?;
        assert_rows(&by_row.evaluate()?, &self.expected(aggregate, 0..len), what);

        let mut window = 0..len;
        if whole.can_retract() {
            self.apply(GroupsAccumulator::retract, &mut whole, 0..middle)?;
            window.start = middle;
        }
        let expected = self.expected(aggregate, window);
        let (first, others) = expected.split_at(self.group_count / 2);
        assert_rows(&whole.emit(Emit::First(first.len()))?, first, what);
        assert_rows(&whole.emit(Emit::All)?, others, what);
        assert_eq!(whole.group_count(), 0, "{what}");
        Ok(())
    }

    fn apply(
        &self,
        change: Change,
        accumulator: &mut GroupsAccumulator,
        rows: Range<usize>,
    ) -> Result<()> {
        let filter = self.filter.as_ref().map(|filter| filter.slice(rows.clone()));
        let values = self.column.array.slice(rows.clone())?;
        change(accumulator, &values, &self.ids[rows], filter.as_ref(), self.group_count)
    }

    fn expected(
        &self,
        aggregate: Aggregate,
        rows: Range<usize>,
    ) -> Vec<Option<num_bigint::BigInt>> {
        let mut members = vec![Vec::new(); self.group_count];
        for row in rows.filter(|&row| self.filter.as_ref().is_none_or(|filter| filter.get(row))) {
            members[self.ids[row]].extend(&self.column.rows[row]);
        }
        members.iter().map(|values| expected(aggregate, values, self.column).1?.ok()).collect()
    }
}
