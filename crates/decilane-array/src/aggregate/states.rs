//! The engine: the state of some aggregates, for groups that a caller has numbered.

use std::ops::Range;

use decilane_dtype::internal::{DTypeInternals, OnFailure};
use decilane_dtype::{DType, Result, Scalar, ScalarValue, bail, error, i256};

use super::measure::{COUNT, Input, Measure, MeasureKind, Values, count_down, counts_of};
use super::members::{GroupedRows, Members, Sorter};
use super::stores::{bytes_of, grown, remove_first};
use super::{Aggregate, AggregatePlan};
use crate::driver::{Driver, for_each_range};
use crate::numeric::exact_type;
use crate::{Array, ArrayRef, Field, PrimitiveArray};

/// A group's number in one set of states, and in another.
#[derive(Clone, Copy, Debug)]
pub struct GroupMove {
    /// In the set that it comes from.
    pub from: u32,
    /// In the set that takes it in.
    pub to: u32,
}

/// The rows of each group, and what some measures have kept of their values.
#[derive(Debug)]
pub struct GroupStates {
    /// A group may be numbered before it has any.
    rows: Vec<u64>,
    measures: Vec<Measure>,
    /// The rows in all partial results, which must fit a count for no total to wrap.
    merged_rows: i64,
    sorter: Sorter,
}

impl GroupStates {
    /// Starts with no group. Each measure is given with the type of its values.
    pub fn new<'a>(measures: impl IntoIterator<Item = (MeasureKind, &'a DType)>) -> Self {
        let measures = measures.into_iter().map(|(kind, dtype)| Measure::new(kind, dtype));
        Self {
            rows: Vec::new(),
            measures: measures.collect(),
            merged_rows: 0,
            sorter: Sorter::default(),
        }
    }

    /// The rows that a group has taken in, null or not.
    #[inline]
    pub fn rows_in(&self, group: u32) -> u64 {
        self.rows.get(group as usize).copied().unwrap_or(0)
    }

    /// Takes in one block. `input_of` gives a measure's values, or `None` if those come through
    /// [`update_only_group`](Self::update_only_group).
    pub fn update<'a>(
        &mut self,
        rows: GroupedRows<'_>,
        input_of: &mut dyn FnMut(usize) -> Result<Option<Input<'a>>>,
    ) -> Result<()> {
        let members = self.sorter.members(rows, self.measures.iter().any(Measure::is_total));
        let counts = grown(&mut self.rows, rows.group_count, 0)?;
        match members {
            Members::Masks(masks, _) => {
                masks.iter().for_each(|mask| counts[mask.group] += mask.count as u64)
            }
            Members::Ids(..) => members.for_each_in(counts, None, |_, _, count| *count += 1),
        }
        for (index, measure) in self.measures.iter_mut().enumerate() {
            if let Some(input) = input_of(index)? {
                measure.update(&input, rows.len, &members, rows.group_count)?;
            }
        }
        Ok(())
    }

    /// Counts rows of group 0, whose values come through
    /// [`update_only_group`](Self::update_only_group).
    pub fn count_in_only_group(&mut self, rows: usize) -> Result<()> {
        grown(&mut self.rows, 1, 0)?[0] += rows as u64;
        Ok(())
    }

    /// Gives a measure the values of `rows` rows of group 0, through the encoding's own kernel if it
    /// has one. The array may have further rows, which must be null.
    pub fn update_only_group(
        &mut self,
        measure: usize,
        values: &ArrayRef,
        rows: usize,
    ) -> Result<()> {
        self.measures[measure].update_only_group(values, rows)
    }

    /// Takes one row of decimals into the only total of group 0, or out of it.
    pub(super) fn slide_only_group(&mut self, value: Option<i256>, is_leaving: bool) -> Result<()> {
        let (rows, measure) = (&mut grown(&mut self.rows, 1, 0)?[0], &mut self.measures[0]);
        let alike =
            if value.is_some() { rows.saturating_sub(measure.nulls(0)) } else { measure.nulls(0) };
        if is_leaving && alike == 0 {
            bail!(InvalidArgument, "a group cannot retract more rows than it has taken in");
        }
        *rows = if is_leaving { *rows - 1 } else { *rows + 1 };
        measure.slide_only_group(value, is_leaving)
    }

    /// Takes a block out of the only measure.
    pub(super) fn retract(&mut self, rows: GroupedRows<'_>, input: &Input<'_>) -> Result<()> {
        let members = Members::Ids(rows.ids, rows.keep);
        count_down(grown(&mut self.rows, rows.group_count, 0)?, &members, None)?;
        let measure = &mut self.measures[0];
        measure.retract(input, rows.len, &members, rows.group_count)?;
        let mut ran_out = false;
        members
            .for_each(None, |_, group| ran_out |= measure.nulls(group as u32) > self.rows[group]);
        if ran_out {
            bail!(InvalidArgument, "a group cannot retract more values than it has taken in");
        }
        Ok(())
    }

    /// The columns of a partial result: the number of rows, and then each measure's.
    pub fn partial_fields(&self) -> Vec<Field> {
        let of_measures = self.measures.iter().enumerate().flat_map(|(index, measure)| {
            let columns = measure.partial_columns().into_iter();
            columns.map(move |(name, dtype)| Field::new(format!("{name}_{index}"), dtype))
        });
        std::iter::once(Field::new("rows", COUNT)).chain(of_measures).collect()
    }

    /// Those columns, for some groups.
    pub fn to_partial(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        let rows = groups.iter().map(|&group| self.rows_in(group) as i64);
        let mut columns = vec![PrimitiveArray::from(Vec::from_iter(rows)).into_array()];
        for measure in &self.measures {
            columns.extend(measure.to_partial(groups)?);
        }
        Ok(columns)
    }

    /// Takes in such columns, given the group of each of their rows.
    pub fn merge(
        &mut self,
        columns: &[ArrayRef],
        groups: &[u32],
        group_count: usize,
    ) -> Result<()> {
        grown(&mut self.rows, group_count, 0)?;
        let counts = counts_of(&columns[0])?;
        for (&group, &count) in groups.iter().zip(counts.iter()) {
            self.merged_rows = (self.merged_rows.checked_add(count))
                .ok_or_else(|| error!(Overflow, "the partial results have 2^63 rows or more"))?;
            self.rows[group as usize] += count as u64;
        }
        let mut columns = &columns[1..];
        for measure in &mut self.measures {
            columns = measure.merge(columns, groups, &counts, group_count)?;
        }
        Ok(())
    }

    /// Takes in some groups of other states of the same measures.
    pub fn absorb(&mut self, other: &Self, moves: &[GroupMove], group_count: usize) -> Result<()> {
        let rows = grown(&mut self.rows, group_count, 0)?;
        moves.iter().for_each(|each| rows[each.to as usize] += other.rows_in(each.from));
        let mut measures = self.measures.iter_mut().zip(&other.measures);
        measures.try_for_each(|(own, other)| own.absorb(other, moves, group_count))
    }

    /// An aggregate of a measure in some groups. The row in an error is a position among them.
    pub fn finish(&self, measure: usize, plan: &AggregatePlan, groups: &[u32]) -> Result<ArrayRef> {
        self.measures[measure].finish(plan, groups, &self.rows)
    }

    /// The aggregate of the only measure in group 0.
    pub(super) fn finish_only_group(&self, plan: &AggregatePlan) -> Result<Scalar> {
        if plan.aggregate == Aggregate::Sum && plan.result.is_uint256() {
            let total = self.measures[0].unsigned_sum(plan, 0, &self.rows)?;
            return Scalar::try_new(plan.result.clone(), total.map(ScalarValue::UInt256));
        } else if !matches!(plan.aggregate, Aggregate::Sum | Aggregate::Avg) {
            return self.finish(0, plan, &[0])?.scalar_at(0);
        }
        // Building an array of one row would take as long as adding up a few thousand.
        let measure = &self.measures[0];
        let value = measure.total_or_mean(
            plan,
            exact_type(&plan.result)?,
            0,
            measure.count(0, &self.rows),
        )?;
        Scalar::try_new(plan.result.clone(), value.map(ScalarValue::Integer))
    }

    /// Forgets the first groups, and moves the others down.
    pub(super) fn remove_first(&mut self, count: usize) {
        remove_first(&mut self.rows, count);
        self.measures.iter_mut().for_each(|measure| measure.remove_first(count));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        bytes_of(&self.rows)
            + bytes_of(&self.measures)
            + self.measures.iter().map(Measure::heap_bytes).sum::<usize>()
    }
}

/// The work on one block of a measure's values, given its rows in the array.
pub(super) type Visit<'a> = dyn FnMut(Range<usize>, &Input<'_>) -> Result<()> + 'a;

/// Visits each block of an array, in the form that a measure of this kind takes.
pub(super) fn for_each_input(
    values: &ArrayRef,
    kind: MeasureKind,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let (len, validity) = (values.len(), values.validity()?);
    if kind != MeasureKind::Count && values.dtype().is_integer_backed() {
        return Driver::new(OnFailure::Error)
            .run([values.encoding()], len, validity, |rows, [block], live| {
                visit(rows, &Input { values: Values::Integers(block), valid: live.mask() })
            })
            .map(drop);
    }
    let visited = for_each_range(len, validity, OnFailure::Error, |rows, live| {
        let values = match kind {
            MeasureKind::Count => Values::Unread,
            _ => Values::Other(values.slice(rows.clone())?),
        };
        visit(rows, &Input { values, valid: live.mask() })
    });
    visited.map(drop)
}
