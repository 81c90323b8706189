//! The running state of an aggregate, for every group.
//!
//! Narrow and wide values go to separate stores, which are added up at the end, so a wide block
//! slows only itself. A store grows when it is used, and a group beyond its end has nothing in it.
//! A measure counts only its nulls, since the rows of a group are counted once for all measures.

mod finish;
mod partial;
mod unsigned;

use std::cmp::Ordering;

use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, Nullability, PType, Result, bail, i256};
use decilane_lanes::internal::{FewGroups, GROUPS_PER_PASS, Growth};
use decilane_lanes::{Block, ExactSum, Lane, LaneVec, Lanes, RowMask, extremes};

pub use self::finish::integer_array;
pub(super) use self::partial::counts_of;
use super::Aggregate;
use super::members::{Mask, Members};
use super::sortable::Sortable;
use super::stores::{GROUPS, bytes_of, grown, remove_first};
use crate::arrays::view_as_decimals;
use crate::driver::for_each_block;
use crate::{ArrayRef, ChunkedArray};

pub(super) const COUNT: DType = DType::Primitive(PType::I64, Nullability::NonNullable);
/// Wider values would often spill from a narrow total.
const MAX_NARROW_BITS: u32 = 120;

/// What an allocator keeps beside a small allocation.
const BYTES_PER_ALLOCATION: usize = 16;

/// What is kept of the values. A sum and a mean need the same.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum MeasureKind {
    Count,
    Total,
    Least,
    Greatest,
}

impl MeasureKind {
    /// What an aggregate needs.
    pub fn of(aggregate: Aggregate) -> Self {
        match aggregate {
            Aggregate::Sum | Aggregate::Avg => Self::Total,
            Aggregate::Min => Self::Least,
            Aggregate::Max => Self::Greatest,
            Aggregate::Count => Self::Count,
        }
    }

    /// Whether only the least or the greatest value is kept.
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Least | Self::Greatest)
    }
}

/// One block of a measure's values.
#[derive(Clone)]
pub struct Input<'a> {
    /// The values.
    pub values: Values<'a>,
    /// `None` if every row is valid.
    pub valid: Option<&'a RowMask>,
}

/// The values of a block, in the form that their type has.
#[derive(Clone)]
pub enum Values<'a> {
    /// A count needs none.
    Unread,
    /// Decimals, integers, dates and timestamps.
    Integers(Block<'a>),
    /// Text, floats and bools.
    Other(ArrayRef),
}

#[derive(Debug)]
pub(super) struct Measure {
    kind: MeasureKind,
    /// The nullable type of the values.
    dtype: DType,
    nulls: Vec<u64>,
    /// What would wrap one of these goes to the wide total of its group.
    narrow_totals: Vec<i128>,
    wide_totals: Vec<ExactSum>,
    /// The greatest value of under 63 bits, or `i64::MIN`. For the least, all are complemented.
    narrow_extremes: Vec<i64>,
    wide_extremes: Vec<Option<i256>>,
    sortable_extremes: Vec<Option<Box<[u8]>>>,
    /// What those strings take.
    sortable_bytes: usize,
    growth: Growth,
    scratch: LaneVec,
    range_scratch: [LaneVec; 2],
}

impl Measure {
    pub(super) fn new(kind: MeasureKind, dtype: &DType) -> Self {
        Self {
            kind,
            dtype: dtype.as_nullable(),
            nulls: Vec::new(),
            narrow_totals: Vec::new(),
            wide_totals: Vec::new(),
            narrow_extremes: Vec::new(),
            wide_extremes: Vec::new(),
            sortable_extremes: Vec::new(),
            sortable_bytes: 0,
            growth: Growth::default(),
            scratch: LaneVec::default(),
            range_scratch: Default::default(),
        }
    }

    pub(super) fn is_total(&self) -> bool {
        self.kind == MeasureKind::Total
    }

    /// Takes in a block of `len` rows, when there are so many `groups`.
    pub(super) fn update(
        &mut self,
        input: &Input<'_>,
        len: usize,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        if let Some(valid) = input.valid.filter(|_| !self.kind.is_extreme()) {
            let nulls = grown(&mut self.nulls, groups, 0)?;
            match members {
                Members::Masks(masks, _) => {
                    for Mask { group, rows, .. } in *masks {
                        nulls[*group] += rows.without(*valid).count() as u64;
                    }
                }
                Members::Ids(..) => {
                    let null_rows = RowMask::first(len).without(*valid);
                    members.for_each(Some(&null_rows), |_, group| nulls[group] += 1);
                }
            }
        }
        match (self.kind, &input.values) {
            (MeasureKind::Count, _) | (_, Values::Unread) => Ok(()),
            (_, Values::Integers(block)) if self.dtype.is_uint256() => {
                self.take_in_unsigned(*block, input.valid, members, groups)
            }
            (MeasureKind::Total, Values::Integers(block)) => {
                self.add(*block, input.valid, members, groups)
            }
            (_, Values::Integers(block)) => self.offer(*block, input.valid, members, groups),
            (_, Values::Other(array)) => {
                let values = Sortable::of(array)?;
                grown(&mut self.sortable_extremes, groups, None)?;
                let mut outcome = Ok(());
                members.for_each(input.valid, |row, group| {
                    if outcome.is_ok() {
                        outcome = self.offer_sortable(group, values.get(row));
                    }
                });
                outcome
            }
        }
    }

    /// Takes in the valid rows of an array as values of group 0, through the encoding's own kernel
    /// if it has one. `rows` is how many of its rows belong to the group, null or not.
    pub(super) fn update_only_group(&mut self, array: &ArrayRef, rows: usize) -> Result<()> {
        let valid = array.validity()?.valid_count(array.len());
        if valid < rows && !self.kind.is_extreme() {
            grown(&mut self.nulls, 1, 0)?[0] += (rows - valid) as u64;
        }
        if self.kind == MeasureKind::Count { Ok(()) } else { self.take_in_whole(array, valid) }
    }

    /// Adds one row of decimals to the total of group 0, or takes it off.
    pub(super) fn slide_only_group(&mut self, value: Option<i256>, is_leaving: bool) -> Result<()> {
        match (value, is_leaving) {
            (Some(value), false) => self.wide_total(0)?.add(value),
            (Some(value), true) => self.wide_total(0)?.add(value.wrapping_neg()),
            (None, _) => {
                let nulls = &mut grown(&mut self.nulls, 1, 0)?[0];
                *nulls = if is_leaving { *nulls - 1 } else { *nulls + 1 };
            }
        }
        Ok(())
    }

    fn take_in_whole(&mut self, array: &ArrayRef, valid_count: usize) -> Result<()> {
        if valid_count == 0 {
            return Ok(());
        }
        if let Some(chunked) = array.downcast::<ChunkedArray>() {
            return chunked
                .each_chunk(|chunk, _| self.take_in_whole(chunk, crate::count(chunk)?))
                .map(drop);
        }
        if array.dtype().is_uint256() {
            return match view_as_decimals(array) {
                Some(decimals) => self.take_in_whole(&decimals, valid_count),
                None => self.take_in_whole_unsigned(array),
            };
        }
        let constant = array.as_constant();
        if self.kind == MeasureKind::Total {
            let total = &mut grown(&mut self.wide_totals, 1, ExactSum::default())?[0];
            if let Some(value) = constant.and_then(|scalar| scalar.as_integer()) {
                total.add_repeated(value, valid_count as u64);
            } else if let Some(own) = array.encoding().sum_rows()? {
                total.merge(&own);
            } else {
                let scratch = &mut self.scratch;
                for_each_block(array, |block, valid| {
                    total.add_block(block, valid, scratch);
                    Ok(())
                })?;
            }
            return Ok(());
        }
        let array = &if constant.is_some() { array.slice(0..1)? } else { array.clone() };
        if !self.dtype.is_integer_backed() {
            let (values, validity) = (Sortable::of(array)?, array.validity()?);
            let strings =
                (0..array.len()).filter(|&row| validity.is_valid(row)).map(|row| values.get(row));
            let best = if self.kind == MeasureKind::Least { strings.min() } else { strings.max() };
            grown(&mut self.sortable_extremes, 1, None)?;
            return best.map_or(Ok(()), |best| self.offer_sortable(0, best));
        }
        let order = self.wanted_order();
        let best = &mut grown(&mut self.wide_extremes, 1, None)?[0];
        if let Some(own) = array.encoding().extreme_row(order)? {
            offer_wide(best, own, order);
            return Ok(());
        }
        for_each_block(array, |block, valid| {
            offer_block(best, block, valid, order, &mut self.scratch);
            Ok(())
        })
    }

    /// Takes out a block that was taken in before.
    pub(super) fn retract(
        &mut self,
        input: &Input<'_>,
        len: usize,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        if let Some(valid) = input.valid {
            let null_rows = RowMask::first(len).without(*valid);
            count_down(grown(&mut self.nulls, groups, 0)?, members, Some(&null_rows))?;
        }
        if let (MeasureKind::Total, Values::Integers(block)) = (self.kind, &input.values) {
            let totals = grown(&mut self.wide_totals, groups, ExactSum::default())?;
            members.for_each(input.valid, |row, group| match self.dtype.is_uint256() {
                true => unsigned::subtract(&mut totals[group], block.get(row)),
                false => totals[group].add(block.get(row).wrapping_neg()),
            });
        }
        Ok(())
    }

    fn add(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        if let Members::Masks(masks, Some(few)) = members
            && valid
                .is_none_or(|valid| masks.iter().all(|mask| mask.rows.without(*valid).is_empty()))
            && block.bits() <= FewGroups::MAX_BITS
        {
            let totals = grown(&mut self.wide_totals, groups, ExactSum::default())?;
            for masks in masks.chunks(GROUPS_PER_PASS) {
                let chosen = std::array::from_fn(|at| masks[at % masks.len()].group as u8);
                for (mask, total) in masks.iter().zip(few.totals(block, chosen, &mut self.scratch))
                {
                    totals[mask.group].add(total.into());
                }
            }
        } else if let Members::Masks(masks, _) = members {
            let totals = grown(&mut self.wide_totals, groups, ExactSum::default())?;
            // Narrow lanes are widened once, and not for each group.
            let is_narrow =
                block.as_lanes().is_some_and(|lanes| lanes.lane_type().byte_width() < 8);
            let words = is_narrow.then(|| Lanes::I64(block.to_slice(&mut self.scratch)));
            let block = words.map_or(block, |words| Block::new(words).bounded(block.bits()));
            let mut unused = LaneVec::default();
            for mask in *masks {
                totals[mask.group].add_block(block, mask.among(valid).as_ref(), &mut unused);
            }
        } else if block.bits() < 64 {
            self.add_narrow::<i64>(block, valid, members, groups)?;
        } else if block.bits() <= MAX_NARROW_BITS || block.measured(valid).bits() <= MAX_NARROW_BITS
        {
            self.add_narrow::<i128>(block, valid, members, groups)?;
        } else {
            let values = block.to_slice::<i256>(&mut self.scratch);
            let totals = grown(&mut self.wide_totals, groups, ExactSum::default())?;
            members.for_each_in(totals, valid, |row, _, total| total.add(values[row]));
        }
        Ok(())
    }

    fn add_narrow<T: Lane + Into<i128>>(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        let values = block.to_slice::<T>(&mut self.scratch);
        let totals = grown(&mut self.narrow_totals, groups, 0)?;
        let mut spilled = Vec::new();
        members.for_each_in(
            totals,
            valid,
            #[inline(always)]
            |row, group, total| match total.checked_add(values[row].into()) {
                Some(sum) => *total = sum,
                None => spilled.push((group, std::mem::replace(total, values[row].into()))),
            },
        );
        spilled.into_iter().try_for_each(|(group, total)| {
            self.wide_total(group).map(|wide| wide.add(total.into()))
        })
    }

    #[inline]
    fn add_to_total(&mut self, group: usize, value: i128) -> Result<()> {
        let total = &mut grown(&mut self.narrow_totals, group + 1, 0)?[group];
        match total.checked_add(value) {
            Some(sum) => *total = sum,
            None => self.wide_total(group)?.add(value.into()),
        }
        Ok(())
    }

    fn wide_total(&mut self, group: usize) -> Result<&mut ExactSum> {
        Ok(&mut grown(&mut self.wide_totals, group + 1, ExactSum::default())?[group])
    }

    fn wanted_order(&self) -> Ordering {
        if self.kind == MeasureKind::Least { Ordering::Less } else { Ordering::Greater }
    }

    /// All ones for the least, whose narrow values are kept complemented.
    fn flip(&self) -> i64 {
        -i64::from(self.kind == MeasureKind::Least)
    }

    fn offer(
        &mut self,
        block: Block<'_>,
        valid: Option<&RowMask>,
        members: &Members<'_>,
        groups: usize,
    ) -> Result<()> {
        let (order, flip) = (self.wanted_order(), self.flip());
        if let Members::Masks(masks, _) = members {
            let best = grown(&mut self.wide_extremes, groups, None)?;
            for mask in *masks {
                offer_block(
                    &mut best[mask.group],
                    block,
                    mask.among(valid).as_ref(),
                    order,
                    &mut self.scratch,
                );
            }
        } else if block.bits() < 63 || block.measured(valid).bits() < 63 {
            let values = block.to_slice::<i64>(&mut self.scratch);
            let best = grown(&mut self.narrow_extremes, groups, i64::MIN)?;
            members
                .for_each_in(best, valid, |row, _, best| *best = (values[row] ^ flip).max(*best));
        } else {
            let values = block.to_slice::<i256>(&mut self.scratch);
            let best = grown(&mut self.wide_extremes, groups, None)?;
            members.for_each(valid, |row, group| offer_wide(&mut best[group], values[row], order));
        }
        Ok(())
    }

    #[inline]
    fn offer_sortable(&mut self, group: usize, value: &[u8]) -> Result<()> {
        let order = self.wanted_order();
        let best = &mut self.sortable_extremes[group];
        if best.as_deref().is_none_or(|best| value.cmp(best) == order) {
            let (before, after) = (best.as_deref().map_or(0, allocated_for), allocated_for(value));
            self.growth.add(after.saturating_sub(before), GROUPS)?;
            self.sortable_bytes = self.sortable_bytes + after - before;
            *best = Some(value.into());
        }
        Ok(())
    }

    pub(super) fn nulls(&self, group: u32) -> u64 {
        self.nulls.get(group as usize).copied().unwrap_or(0)
    }

    fn total(&self, group: u32) -> ExactSum {
        let mut total = self.wide_totals.get(group as usize).copied().unwrap_or_default();
        total.add(self.narrow_totals.get(group as usize).copied().unwrap_or(0).into());
        total
    }

    /// Forgets the first groups, and moves the others down.
    pub(super) fn remove_first(&mut self, count: usize) {
        let removed = self.sortable_extremes.iter().take(count).flatten();
        self.sortable_bytes -= removed.map(|string| allocated_for(string)).sum::<usize>();
        remove_first(&mut self.nulls, count);
        remove_first(&mut self.narrow_totals, count);
        remove_first(&mut self.wide_totals, count);
        remove_first(&mut self.narrow_extremes, count);
        remove_first(&mut self.wide_extremes, count);
        remove_first(&mut self.sortable_extremes, count);
    }

    pub(super) fn heap_bytes(&self) -> usize {
        bytes_of(&self.nulls)
            + bytes_of(&self.narrow_totals)
            + bytes_of(&self.wide_totals)
            + bytes_of(&self.narrow_extremes)
            + bytes_of(&self.wide_extremes)
            + bytes_of(&self.sortable_extremes)
            + self.sortable_bytes
    }
}

fn allocated_for(string: &[u8]) -> usize {
    string.len() + BYTES_PER_ALLOCATION
}

#[inline]
fn offer_wide(best: &mut Option<i256>, value: i256, order: Ordering) {
    if best.is_none_or(|best| value.cmp(&best) == order) {
        *best = Some(value);
    }
}

fn offer_block(
    best: &mut Option<i256>,
    block: Block<'_>,
    rows: Option<&RowMask>,
    order: Ordering,
    scratch: &mut LaneVec,
) {
    if let Some((least, greatest)) = extremes(block, rows, scratch) {
        offer_wide(best, if order == Ordering::Less { least } else { greatest }, order);
    }
}

/// Takes one off its group's count for each member in `rows`.
pub(super) fn count_down(
    counts: &mut [u64],
    members: &Members<'_>,
    rows: Option<&RowMask>,
) -> Result<()> {
    let mut ran_out = false;
    members.for_each(rows, |_, group| {
        ran_out |= counts[group] == 0;
        counts[group] = counts[group].saturating_sub(1);
    });
    if ran_out {
        bail!(InvalidArgument, "a group cannot retract more rows than it has taken in");
    }
    Ok(())
}
