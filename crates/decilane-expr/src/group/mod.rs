//! Aggregating rows by key. With no key, all rows are one group.

mod keys;
mod measure;
mod numbering;
mod sortable;
mod stores;

use std::sync::Arc;

use decilane_array::{Aggregate, Array, ArrayRef, Batch, Field, PrimitiveArray, Schema};
use decilane_dtype::{CompareOp, DType, Error, ErrorKind, Result, bail, error};
use decilane_lanes::internal::Interval;
use decilane_lanes::{BLOCK_LEN, Block, LaneVec, Lanes, RowMask, block_ranges};

use decilane_threads::Growth;

use self::keys::Keys;
use self::measure::{COUNT, Kind, Measure, counts_of};
use self::stores::{GROUPS, check_room, grown};
use crate::bind::BoundAggregate;
use crate::execute::Machine;
use crate::program::{NodeId, Program, Source};
use crate::rewrite::position_in;
use crate::selective::Selection;

/// Up to this many groups, each takes its rows through the vector kernels, under a mask.
const FEW_GROUPS: usize = 8;

/// What is allowed for a key or an aggregate of one group, beside its text.
const BYTES_PER_VALUE: usize = 24;

/// The rows of a block that count, by group.
enum Members<'a> {
    Masks(&'a [Mask]),
    /// The group of each row in the mask.
    Ids(&'a [u32; BLOCK_LEN], RowMask),
}

struct Mask {
    group: usize,
    rows: RowMask,
    /// Whether those are all the rows of the block.
    is_whole: bool,
}

impl Members<'_> {
    /// Visits each row that is also in `valid`, with its group.
    #[inline(always)]
    fn for_each(&self, valid: Option<&RowMask>, mut visit: impl FnMut(usize, usize)) {
        let within = |rows: RowMask| valid.map_or(rows, |valid| rows & *valid);
        match self {
            Self::Masks(masks) => {
                for &Mask { group, rows, .. } in *masks {
                    within(rows).for_each(|row| visit(row, group));
                }
            }
            Self::Ids(ids, rows) => within(*rows).for_each(|row| visit(row, ids[row] as usize)),
        }
    }
}

/// What a query keeps for each group.
#[derive(Debug)]
pub(crate) struct Grouping {
    keys: Vec<Field>,
    /// A sum and an average of the same values share one measure.
    measures: Vec<(Kind, DType)>,
    /// Each aggregate with its measure, and the column that its error names.
    aggregates: Vec<(Aggregate, usize, Arc<str>)>,
    /// The columns of a partial result: the keys, the number of rows, and each measure's.
    pub(crate) partial_schema: Schema,
}

impl Grouping {
    /// Also returns the node that each measure takes in.
    pub(crate) fn new(
        keys: Vec<Field>,
        bound: &[BoundAggregate],
        program: &Program,
    ) -> (Self, Vec<NodeId>) {
        let (mut measures, mut aggregates) = (Vec::new(), Vec::new());
        for BoundAggregate { aggregate, input, column } in bound {
            let index = position_in(&mut measures, (Kind::of(*aggregate), *input));
            aggregates.push((*aggregate, index, column.clone()));
        }
        let typed = measures
            .into_iter()
            .map(|(kind, input)| ((kind, program[input].dtype.as_nullable()), input));
        let (measures, inputs): (Vec<_>, _) = typed.unzip();
        let key_fields = keys
            .iter()
            .enumerate()
            .map(|(index, field)| Field::new(format!("key_{index}"), field.dtype().clone()));
        let measure_fields = measures.iter().enumerate().flat_map(|(index, (kind, dtype))| {
            let columns = kind.partial_columns(dtype).into_iter();
            columns.map(move |(name, dtype)| Field::new(format!("{name}_{index}"), dtype))
        });
        let partial_schema =
            key_fields.chain([Field::new("rows", COUNT)]).chain(measure_fields).collect();
        (Self { keys, measures, aggregates, partial_schema }, inputs)
    }

    /// Names the group in `row` of the columns from [`Groups::finish`], in place of that row.
    pub(crate) fn name_group(&self, error: Error, columns: &[ArrayRef]) -> Error {
        let error = match error.kind() {
            ErrorKind::DivisionByZero => error.with_hint("for an aggregate, `case when` does that"),
            _ => error,
        };
        let Some(row) = error.row().filter(|_| !self.keys.is_empty()) else {
            return error.without_row();
        };
        let keys = self.keys.iter().zip(columns).filter_map(|(field, column)| {
            Some(format!(
                "`{}` is {:.80}",
                field.name(),
                column.scalar_at(row as usize).ok()?.to_string()
            ))
        });
        error
            .without_row()
            .with_hint(format_args!("in this group {}", Vec::from_iter(keys).join(" and ")))
    }
}

/// The groups of the rows seen so far.
pub(crate) struct Groups {
    keys: Keys,
    /// The rows in each group. A key may be numbered before it has any.
    rows: Vec<u64>,
    measures: Vec<Measure>,
    /// The rows in all partial results, which must fit a count for no total to wrap.
    merged_rows: i64,
    growth: Growth,
}

impl Groups {
    pub(crate) fn new(grouping: &Grouping) -> Self {
        let keys = Keys::new(grouping.keys.iter().map(Field::dtype));
        let measures = grouping.measures.iter().map(|(kind, dtype)| Measure::new(*kind, dtype));
        Self {
            rows: vec![0; keys.len()],
            keys,
            measures: measures.collect(),
            merged_rows: 0,
            growth: Growth::default(),
        }
    }

    /// Takes in the rows that pass the stage's filter.
    pub(crate) fn update(
        &mut self,
        Selection { stage, columns, len }: &Selection<'_>,
    ) -> Result<()> {
        let earlier_groups = self.keys.len();
        let mut machine = Machine::try_new(stage, columns)?;
        let key_columns = stage.outputs.iter().filter_map(|source| match source {
            Source::Column(index) => Some(&columns[*index]),
            Source::Node(_) => None,
        });
        let key_columns = self.keys.prepare(key_columns)?;
        let mut key_readers = key_columns.readers()?;
        let (mut ids, mut masks, mut scratch) =
            ([0; BLOCK_LEN], Vec::new(), <[LaneVec; 2]>::default());
        let mut bytes = LaneVec::default();
        for rows in block_ranges(*len) {
            machine.run(rows.clone(), |values, keep| {
                let keep = keep.copied().unwrap_or(RowMask::first(rows.len()));
                self.keys.number(&mut key_readers, rows.clone(), &keep, &mut ids)?;
                let count = self.keys.len();
                grown(&mut self.rows, count, 0)?;
                let members = if count <= FEW_GROUPS {
                    let len = rows.len();
                    let ids = Block::new(Lanes::U32(&ids[..len]));
                    let ids = if count > 1 {
                        Block::new(Lanes::U8(ids.to_slice(&mut bytes)))
                    } else {
                        ids
                    };
                    masks.clear();
                    for group in 0..count {
                        let is_group = Interval::new(CompareOp::Eq, (group as u64).into());
                        let rows =
                            if count == 1 { keep } else { keep & is_group.test(ids, &mut scratch) };
                        let members = rows.count();
                        self.rows[group] += members as u64;
                        if members > 0 {
                            masks.push(Mask { group, rows, is_whole: members == len });
                        }
                    }
                    Members::Masks(&masks)
                } else {
                    let members = Members::Ids(&ids, keep);
                    members.for_each(None, |_, group| self.rows[group] += 1);
                    members
                };
                for (measure, input) in self.measures.iter_mut().zip(stage.nodes()) {
                    measure.update(&values[input], rows.len(), &members, count)?;
                }
                Ok(())
            })?;
        }
        let new_groups = self.keys.len() - earlier_groups;
        if new_groups == 0 {
            return Ok(());
        }
        // Stores are granted ahead of their use, and take real memory only as they fill.
        let row_bytes =
            columns.iter().map(ArrayRef::nbytes).sum::<usize>() / (*len).max(new_groups);
        let group_bytes = row_bytes + BYTES_PER_VALUE * (columns.len() + self.measures.len());
        self.growth.add(new_groups * group_bytes, GROUPS)
    }

    /// Takes in a batch from [`to_partial`](Self::to_partial).
    pub(crate) fn merge(&mut self, grouping: &Grouping, partial: &Batch) -> Result<()> {
        check_room(partial.len(), BYTES_PER_VALUE * partial.columns().len())?;
        let (keys, rest) = partial.columns().split_at(grouping.keys.len());
        let key_columns = self.keys.prepare(keys)?;
        let (mut key_readers, mut ids) = (key_columns.readers()?, [0; BLOCK_LEN]);
        let mut groups = Vec::with_capacity(partial.len());
        for rows in block_ranges(partial.len()) {
            self.keys.number(
                &mut key_readers,
                rows.clone(),
                &RowMask::first(rows.len()),
                &mut ids,
            )?;
            groups.extend_from_slice(&ids[..rows.len()]);
        }
        grown(&mut self.rows, self.keys.len(), 0)?;
        let counts = counts_of(&rest[0])?;
        for (&group, &count) in groups.iter().zip(counts.iter()) {
            self.merged_rows = (self.merged_rows.checked_add(count))
                .ok_or_else(|| error!(Overflow, "the partial results have 2^63 rows or more"))?;
            self.rows[group as usize] += count as u64;
        }
        let mut columns = &rest[1..];
        for measure in &mut self.measures {
            columns = measure.merge(columns, (&groups, &counts), self.rows.len())?;
        }
        Ok(())
    }

    /// The groups that have rows, or the one group of a query with no key.
    fn listed(&self, is_sorted: bool) -> Result<Vec<u32>> {
        check_room(self.keys.len(), size_of::<u32>())?;
        let all =
            if is_sorted { self.keys.sorted()? } else { (0..self.keys.len() as u32).collect() };
        let is_listed = |&group: &u32| {
            self.keys.has_no_column() || self.rows.get(group as usize).is_some_and(|&rows| rows > 0)
        };
        Ok(all.into_iter().filter(is_listed).collect())
    }

    pub(crate) fn to_partial(&self, grouping: &Grouping, is_sorted: bool) -> Result<Batch> {
        let groups = self.listed(is_sorted)?;
        let mut columns = self.keys.to_arrays(&groups)?;
        check_room(groups.len(), BYTES_PER_VALUE * (1 + self.measures.len()))?;
        let rows = groups.iter().map(|&group| self.rows[group as usize] as i64);
        columns.push(PrimitiveArray::from(Vec::from_iter(rows)).into_array());
        for measure in &self.measures {
            columns.extend(measure.to_partial(&groups)?);
        }
        Batch::try_new(grouping.partial_schema.clone(), columns, groups.len())
    }

    /// The keys and then the aggregates of each group, sorted by key, and how many there are.
    pub(crate) fn finish(&self, grouping: &Grouping) -> Result<(Vec<ArrayRef>, usize)> {
        let groups = self.listed(true)?;
        let mut columns = self.keys.to_arrays(&groups)?;
        check_room(groups.len(), BYTES_PER_VALUE * grouping.aggregates.len())?;
        let results =
            decilane_threads::side_by_side(&grouping.aggregates, |(aggregate, index, name)| {
                let result = self.measures[*index].finish(*aggregate, &groups, &self.rows);
                result.map_err(|error| grouping.name_group(error.in_column(name), &columns))
            });
        columns.extend(results.into_iter().collect::<Result<Vec<_>>>()?);
        Ok((columns, groups.len()))
    }
}

/// Refuses a type whose values cannot be told apart exactly.
pub(crate) fn check_key(field: &Field) -> Result<()> {
    if field.dtype().is_float() {
        bail!(InvalidType, "{} cannot be a group's key; read it as a decimal", field.dtype());
    }
    Ok(())
}
