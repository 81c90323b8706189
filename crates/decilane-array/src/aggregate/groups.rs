//! One aggregate over many groups.

use decilane_dtype::{DType, DecimalDType, Nullability, Result, bail};
use decilane_lanes::internal::vectorized;
use decilane_lanes::{BLOCK_LEN, RowMask};

use super::measure::{Input, MeasureKind};
use super::members::GroupedRows;
use super::states::{GroupStates, for_each_input};
use super::{Aggregate, AggregateOptions, AggregatePlan};
use crate::array_ref::check_same_len;
use crate::{ArrayRef, Bitmap, Field};

const MAX_GROUPS: usize = u32::MAX as usize;

/// No count of rows has more.
const DIGITS_OF_COUNT: u8 = 19;

/// Which groups an accumulator gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// Every group.
    All,
    /// So many of the first. The ids of the others then go down by as much.
    First(usize),
}

/// An [`Aggregate`] for each of many groups, which the caller numbers from 0.
///
/// A total is kept in 320 bits, so only the final one has to fit its type, and the order of rows
/// and of merges never matters. After an error, the accumulator may hold a part of the failing batch.
///
/// ```
/// use decilane_array::{Aggregate, Array, DecimalArray, Emit, GroupsAccumulator};
///
/// let amounts = DecimalArray::parse(["1.50", "7.00", "2.25"].map(Some), "decimal(9,2)".parse()?)?;
/// let amounts = amounts.into_array();
/// let mut here = GroupsAccumulator::try_new(Aggregate::Sum, amounts.dtype())?;
/// here.update(&amounts, &[0, 1, 0], None, 2)?;
///
/// // Elsewhere the same two groups have other ids.
/// let mut there = GroupsAccumulator::try_new(Aggregate::Sum, amounts.dtype())?;
/// there.merge(&here.emit_state(Emit::All)?, &[1, 0], 2)?;
/// assert_eq!(there.emit(Emit::All)?.scalar_at(1)?.to_string(), "3.75");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct GroupsAccumulator {
    pub(super) input: DType,
    pub(super) plan: AggregatePlan,
    pub(super) states: GroupStates,
    pub(super) group_count: usize,
}

impl GroupsAccumulator {
    /// Starts an aggregate over values of `input`, with no group.
    pub fn try_new(aggregate: Aggregate, input: &DType) -> Result<Self> {
        Self::with_options(aggregate, input, AggregateOptions::new())
    }

    /// As [`try_new`](Self::try_new), with a choice of the result's type and storage.
    pub fn with_options(
        aggregate: Aggregate,
        input: &DType,
        options: AggregateOptions,
    ) -> Result<Self> {
        Ok(Self {
            input: input.as_nullable(),
            plan: AggregatePlan::try_new(aggregate, input, options)?,
            states: GroupStates::new([(MeasureKind::of(aggregate), input)]),
            group_count: 0,
        })
    }

    /// The type of the results.
    pub fn result_type(&self) -> &DType {
        &self.plan.result
    }

    /// The number of groups that it holds.
    pub fn group_count(&self) -> usize {
        self.group_count
    }

    /// The memory that it holds for the groups. Scratch space of a few blocks is not counted.
    pub fn size_in_bytes(&self) -> usize {
        size_of::<Self>() + self.states.heap_bytes()
    }

    /// Takes in a batch, in which row `i` belongs to group `group_ids[i]`.
    ///
    /// With a `filter`, only the rows whose bit is set count. `group_count` is how many groups there
    /// are by now, at most 2^32 - 1, and every id is below it.
    pub fn update(
        &mut self,
        values: &ArrayRef,
        group_ids: &[usize],
        filter: Option<&Bitmap>,
        group_count: usize,
    ) -> Result<()> {
        self.check_input(values.dtype())?;
        self.each_block(values, group_ids, filter, group_count, take_in)
    }

    /// Whether it can [`retract`](Self::retract). A minimum or a maximum cannot, since it keeps no
    /// value but the best.
    pub fn can_retract(&self) -> bool {
        !self.kind().is_extreme()
    }

    /// Takes out rows that [`update`](Self::update) took in, as when they leave a sliding window.
    /// The result is then exactly that of the rows that remain.
    pub fn retract(
        &mut self,
        values: &ArrayRef,
        group_ids: &[usize],
        filter: Option<&Bitmap>,
        group_count: usize,
    ) -> Result<()> {
        if !self.can_retract() {
            bail!(InvalidArgument, "`{}` cannot retract rows", self.plan.aggregate);
        }
        self.check_input(values.dtype())?;
        self.each_block(values, group_ids, filter, group_count, GroupStates::retract)
    }

    /// The columns of a state. They depend only on the aggregate and on the type of its values.
    pub fn state_fields(&self) -> Vec<Field> {
        self.states.partial_fields()
    }

    /// Takes in the columns of a state, whose row `i` belongs to group `group_ids[i]`.
    pub fn merge(
        &mut self,
        state: &[ArrayRef],
        group_ids: &[usize],
        group_count: usize,
    ) -> Result<()> {
        let fields = self.state_fields();
        if state.len() != fields.len() {
            bail!(InvalidArgument, "a state has {} columns, not {}", fields.len(), state.len());
        }
        for (field, column) in fields.iter().zip(state) {
            check_same_len(group_ids.len(), column.len())?;
            let has_nulls = || Ok::<_, decilane_dtype::Error>(crate::count(column)? < column.len());
            if !column.dtype().eq_ignore_nullability(field.dtype())
                || (!field.dtype().is_nullable() && has_nulls()?)
            {
                bail!(
                    InvalidType,
                    "a state's `{}` is {:#}, not {:#}",
                    field.name(),
                    field.dtype(),
                    column.dtype()
                );
            }
        }
        self.admit(group_ids, group_count)?;
        let groups = Vec::from_iter(group_ids.iter().map(|&id| id as u32));
        self.states.merge(state, &groups, self.group_count)
    }

    /// Gives up some groups, and returns their results. A group with no value has a null, or a count
    /// of 0. If a result does not fit its type, the error's row is its group, and none is given up.
    pub fn emit(&mut self, which: Emit) -> Result<ArrayRef> {
        self.give_up(which, |this, groups| this.states.finish(0, &this.plan, groups))
    }

    /// Gives up some groups, and returns their state, with one row for each.
    pub fn emit_state(&mut self, which: Emit) -> Result<Vec<ArrayRef>> {
        self.give_up(which, |this, groups| this.states.to_partial(groups))
    }

    /// The results of all groups, which it keeps.
    pub fn evaluate(&self) -> Result<ArrayRef> {
        self.states.finish(0, &self.plan, &Vec::from_iter(0..self.group_count as u32))
    }

    /// The state that each row of a batch would have as a group of its own. An engine sends that on
    /// when it finds that nearly every row has another key.
    pub fn state_of_rows(
        &self,
        values: &ArrayRef,
        filter: Option<&Bitmap>,
    ) -> Result<Vec<ArrayRef>> {
        let mut alone = Self::with_options(self.plan.aggregate, &self.input, self.plan.options)?;
        alone.update(values, &Vec::from_iter(0..values.len()), filter, values.len())?;
        alone.emit_state(Emit::All)
    }

    fn kind(&self) -> MeasureKind {
        MeasureKind::of(self.plan.aggregate)
    }

    pub(super) fn check_input(&self, dtype: &DType) -> Result<()> {
        if !dtype.eq_ignore_nullability(&self.input) {
            bail!(
                InvalidType,
                "the {} of {} cannot take in {dtype}",
                self.plan.aggregate,
                self.input
            );
        }
        Ok(())
    }

    /// Checks the ids, and counts the new groups.
    fn admit(&mut self, group_ids: &[usize], group_count: usize) -> Result<()> {
        if group_count > MAX_GROUPS {
            bail!(InvalidArgument, "an accumulator has at most {MAX_GROUPS} groups");
        }
        let has_stray_id = vectorized(
            #[inline(always)]
            || group_ids.iter().fold(false, |is_beyond, &id| is_beyond | (id >= group_count)),
        );
        if has_stray_id {
            bail!(InvalidArgument, "a group's id must be below the count of {group_count} groups");
        }
        self.group_count = self.group_count.max(group_count);
        Ok(())
    }

    fn each_block(
        &mut self,
        values: &ArrayRef,
        group_ids: &[usize],
        filter: Option<&Bitmap>,
        group_count: usize,
        apply: impl Fn(&mut GroupStates, GroupedRows<'_>, &Input<'_>) -> Result<()>,
    ) -> Result<()> {
        check_same_len(values.len(), group_ids.len())?;
        check_same_len(values.len(), filter.map_or(values.len(), Bitmap::len))?;
        self.admit(group_ids, group_count)?;
        let (kind, group_count, mut ids) = (self.kind(), self.group_count, [0; BLOCK_LEN]);
        for_each_input(values, kind, &mut |rows, input| {
            let pairs = ids.iter_mut().zip(&group_ids[rows.clone()]);
            vectorized(
                #[inline(always)]
                move || pairs.for_each(|(slot, &id)| *slot = id as u32),
            );
            let keep =
                filter.map_or(RowMask::first(rows.len()), |filter| filter.block(rows.clone()));
            apply(
                &mut self.states,
                GroupedRows { ids: &ids, keep: &keep, len: rows.len(), group_count },
                input,
            )
        })
    }

    fn give_up<T>(
        &mut self,
        which: Emit,
        read: impl FnOnce(&Self, &[u32]) -> Result<T>,
    ) -> Result<T> {
        let count = match which {
            Emit::All => self.group_count,
            Emit::First(count) if count <= self.group_count => count,
            Emit::First(count) => {
                bail!(InvalidArgument, "there are {} groups, not {count}", self.group_count)
            }
        };
        let given = read(self, &Vec::from_iter(0..count as u32))?;
        self.states.remove_first(count);
        self.group_count -= count;
        Ok(given)
    }
}

/// The state of a sum as one column: its subtotals, in a type that no number of rows can overflow.
#[easy_ext::ext(GroupsAccumulatorInternals)]
#[doc(hidden)]
pub impl GroupsAccumulator {
    /// `None` unless this is a sum, and there is such a type.
    fn subtotal_type(&self) -> Option<DecimalDType> {
        let input =
            self.input.as_exact_number().filter(|_| self.plan.aggregate == Aggregate::Sum)?;
        DecimalDType::try_new(input.precision() + DIGITS_OF_COUNT, input.scale()).ok()
    }

    /// Gives up some groups, and returns their subtotals in such a type.
    fn emit_subtotals(&mut self, which: Emit, dtype: DecimalDType) -> Result<ArrayRef> {
        let plan = AggregatePlan {
            aggregate: Aggregate::Sum,
            result: DType::Decimal(dtype, Nullability::Nullable),
            options: AggregateOptions::new(),
        };
        self.give_up(which, |this, groups| this.states.finish(0, &plan, groups))
    }

    /// Takes in subtotals, as if each were a row.
    fn merge_subtotals(
        &mut self,
        subtotals: &ArrayRef,
        group_ids: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.each_block(subtotals, group_ids, None, group_count, take_in)
    }
}

fn take_in(states: &mut GroupStates, rows: GroupedRows<'_>, input: &Input<'_>) -> Result<()> {
    states.update(rows, &mut |_| Ok(Some(input.clone())))
}
