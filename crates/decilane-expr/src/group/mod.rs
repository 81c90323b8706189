//! Aggregating rows by key. With no key, all rows are one group.
//!
//! This module numbers the keys. The aggregates are those of `decilane-array`.

mod behind;
mod dealing;
mod heads;
mod keys;
mod numbering;
mod pairs;
mod partitions;
mod ranking;
mod runs;
mod share;
mod shared;
mod sorted;
mod spread;
mod table;

use std::sync::Arc;

use decilane_array::internal::{
    AggregatePlan, GROUPS, GroupStates, GroupedRows, Input, MeasureKind, Values,
    check_room_for_groups,
};
use decilane_array::{AggregateOptions, ArrayRef, Batch, BitmapBuilder, Field, Schema};
use decilane_dtype::{DType, Error, ErrorKind, Result, ResultStorage, bail};
use decilane_lanes::internal::Growth;
use decilane_lanes::{BLOCK_LEN, RowMask, block_ranges};

pub(crate) use self::dealing::Dealt;
use self::keys::Keys;
pub(crate) use self::partitions::Partitions;
use self::share::Share;
pub(crate) use self::shared::SharedGroups;
pub(crate) use self::sorted::joined;
use self::spread::Spread;
use crate::bind::BoundAggregate;
use crate::execute::Machine;
use crate::program::{NodeId, Op, Program, Stage};
use crate::rewrite::position_in;
use crate::selective::Selection;
use crate::twins::original_of;
use crate::value::{Data, Space, Value};

/// What is allowed for a key or an aggregate of one group, beside its text.
const BYTES_PER_VALUE: usize = 24;

/// What a query keeps for each group.
#[derive(Debug)]
pub(crate) struct Grouping {
    keys: Vec<Field>,
    /// A sum and an average of the same values share one measure.
    measures: Vec<(MeasureKind, DType)>,
    aggregates: Vec<Finish>,
    /// The columns of a partial result: the keys, the number of rows, and each measure's.
    pub(crate) partial_schema: Schema,
}

/// How an aggregate comes from its measure.
#[derive(Debug)]
struct Finish {
    measure: usize,
    plan: AggregatePlan,
    /// The column that its error names.
    column: Arc<str>,
}

impl Grouping {
    /// Also returns the node that each measure takes in.
    pub(crate) fn try_new(
        keys: Vec<Field>,
        bound: &[BoundAggregate],
        program: &Program,
    ) -> Result<(Self, Vec<NodeId>)> {
        let options = AggregateOptions::new().storage(ResultStorage::ByValue);
        let mut measures = Vec::new();
        let mut aggregates = Vec::new();
        for &BoundAggregate { aggregate, input, ref column } in bound {
            aggregates.push(Finish {
                measure: position_in(&mut measures, (MeasureKind::of(aggregate), input)),
                plan: AggregatePlan::try_new(aggregate, &program[input].dtype, options)?,
                column: column.clone(),
            });
        }
        let inputs = measures.iter().map(|&(_, input)| input).collect();
        let measures =
            measures.iter().map(|&(kind, input)| (kind, program[input].dtype.clone())).collect();
        let mut grouping = Self { keys, measures, aggregates, partial_schema: Schema::default() };

        let numbered = grouping.keys.iter().enumerate();
        let key_fields =
            numbered.map(|(index, key)| Field::new(format!("key_{index}"), key.dtype().clone()));
        grouping.partial_schema = key_fields.chain(grouping.no_states().partial_fields()).collect();
        Ok((grouping, inputs))
    }

    fn no_states(&self) -> GroupStates {
        GroupStates::new(self.measures.iter().map(|(kind, dtype)| (*kind, dtype)))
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
        let shown =
            self.keys.iter().zip(columns).filter(|(key, _)| original_of(key.name()).is_none());
        let keys = shown.filter_map(|(field, column)| {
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
    states: GroupStates,
    growth: Growth,
    spread: Spread,
}

impl Groups {
    pub(crate) fn new(grouping: &Grouping) -> Self {
        Self {
            keys: Keys::new(grouping.keys.iter().map(Field::dtype)),
            states: grouping.no_states(),
            growth: Growth::default(),
            spread: Spread::default(),
        }
    }

    /// For a partition by the key `lead`.
    fn for_partition(grouping: &Grouping, lead: usize) -> Self {
        let mut groups = Self::new(grouping);
        groups.keys.keep_to_partition(lead);
        groups
    }

    /// Takes in the rows that pass the stage's filter.
    pub(crate) fn update(&mut self, grouping: &Grouping, selection: &Selection<'_>) -> Result<()> {
        self.within_memory(grouping, |groups| groups.take_in(grouping, selection))
    }

    fn update_with_share(&mut self, grouping: &Grouping, share: &Share) -> Result<()> {
        self.within_memory(grouping, |groups| groups.take_in_share(grouping, share))
    }

    fn within_memory(
        &mut self,
        grouping: &Grouping,
        grow: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let bytes_before = self.bytes(grouping);
        grow(self)?;
        // Stores are granted ahead of their use, and take real memory only as they fill.
        self.growth.add(self.bytes(grouping) - bytes_before, GROUPS)
    }

    fn bytes(&self, grouping: &Grouping) -> usize {
        let values_per_group = 1 + grouping.keys.len() + grouping.measures.len();
        self.keys.len() * values_per_group * BYTES_PER_VALUE + self.keys.string_bytes()
    }

    fn take_in(
        &mut self,
        grouping: &Grouping,
        &Selection { stage, columns, len }: &Selection<'_>,
    ) -> Result<()> {
        let inputs = Vec::from_iter(stage.nodes());
        let whole_column =
            |id| whole_column(stage, id, columns).filter(|_| grouping.keys.is_empty());
        let by_block = inputs.iter().copied().filter(|&id| whole_column(id).is_none());
        let mut machine = Machine::for_nodes(stage, by_block, columns)?;
        // A column that is decoded anyway is added up while it is in cache.
        let wholes = Vec::from_iter(
            inputs.iter().map(|&id| whole_column(id).filter(|_| !machine.computes(id))),
        );
        let has_wholes = wholes.iter().any(Option::is_some);
        let mut passing =
            (has_wholes && stage.filter.is_some()).then(|| BitmapBuilder::with_capacity(len));

        let key_columns =
            self.keys.prepare(stage.carried_columns().map(|index| &columns[index]))?;
        let mut key_readers = key_columns.readers()?;
        let mut ids = [0; BLOCK_LEN];
        for rows in block_ranges(len) {
            let mut keep = RowMask::NONE;
            machine.run(rows.clone(), |values, passed| {
                keep = passed.copied().unwrap_or(RowMask::first(rows.len()));
                self.keys.number(&mut key_readers, rows.clone(), &keep, &mut ids)?;
                self.spread.observe(&ids, &keep, self.keys.len());
                let grouped = GroupedRows {
                    ids: &ids,
                    keep: &keep,
                    len: rows.len(),
                    group_count: self.keys.len(),
                };
                self.states.update(grouped, &mut |measure| {
                    let input = || {
                        input_of(&values[inputs[measure]], &grouping.measures[measure], rows.len())
                    };
                    wholes[measure].is_none().then(input).transpose()
                })
            })?;
            if let Some(passing) = &mut passing {
                passing.push_block(&keep, rows.len());
            }
        }

        let passing = passing.map(BitmapBuilder::finish);
        for (measure, column) in wholes.into_iter().enumerate() {
            let updated = match (column, &passing) {
                (None, _) => Ok(()),
                (Some(column), None) => self.states.update_only_group(measure, column, len),
                (Some(column), Some(passing)) => self.states.update_only_group(
                    measure,
                    &column.mask(passing)?,
                    passing.count_ones(),
                ),
            };
            updated.map_err(|error| stage.program[inputs[measure]].blame(error))?;
        }
        Ok(())
    }

    fn take_in_share(&mut self, grouping: &Grouping, share: &Share) -> Result<()> {
        let key_columns = self.keys.prepare(&share.keys)?;
        let mut key_readers = key_columns.readers()?;
        let mut spaces = Vec::from_iter(share.inputs.iter().map(|_| Space::default()));
        let mut ids = [0; BLOCK_LEN];
        for rows in block_ranges(share.len) {
            let (len, all) = (rows.len(), RowMask::first(rows.len()));
            self.keys.number(&mut key_readers, rows.clone(), &all, &mut ids)?;
            let values = share.inputs.iter().zip(&mut spaces).map(|(input, space)| match input {
                Some(input) => space.load(input.slice(rows.clone())?),
                None => Ok(Value::NOTHING),
            });
            let values = values.collect::<Result<Vec<_>>>()?;
            let grouped = GroupedRows { ids: &ids, keep: &all, len, group_count: self.keys.len() };
            self.states.update(grouped, &mut |measure| {
                input_of(&values[measure], &grouping.measures[measure], len).map(Some)
            })?;
        }
        Ok(())
    }

    /// Takes in a partial result.
    pub(crate) fn merge(&mut self, grouping: &Grouping, partial: &Batch) -> Result<()> {
        check_room_for_groups(partial.len(), BYTES_PER_VALUE * partial.columns().len())?;
        let (keys, states) = partial.columns().split_at(grouping.keys.len());
        let key_columns = self.keys.prepare(keys)?;
        let mut key_readers = key_columns.readers()?;
        let mut ids = [0; BLOCK_LEN];
        let mut groups = Vec::with_capacity(partial.len());
        for rows in block_ranges(partial.len()) {
            let all = RowMask::first(rows.len());
            self.keys.number(&mut key_readers, rows.clone(), &all, &mut ids)?;
            groups.extend_from_slice(&ids[..rows.len()]);
        }
        self.states.merge(states, &groups, self.keys.len())
    }
}

/// The column that a node is, if its values are wider than a word and encoded. An encoding's own
/// kernel can then spare putting them together.
fn whole_column<'a>(stage: &Stage, id: NodeId, columns: &'a [ArrayRef]) -> Option<&'a ArrayRef> {
    let Op::Column(index) = stage.program[id].op else {
        return None;
    };
    let column = &columns[index];
    let is_wide = column.dtype().as_decimal().is_some() && column.magnitude_bits() >= i64::BITS;
    (is_wide && !column.encoding().children().is_empty()).then_some(column)
}

fn input_of<'a>(
    value: &Value<'a>,
    (kind, dtype): &(MeasureKind, DType),
    len: usize,
) -> Result<Input<'a>> {
    let values = match value.data {
        _ if *kind == MeasureKind::Count => Values::Unread,
        Data::Integers(block) => Values::Integers(block),
        Data::Other(array) => Values::Other(array.clone()),
        Data::Bools(_) | Data::Parts(_) => {
            Values::Other(value.to_array(dtype, len, value.valid)?)
        }
    };
    Ok(Input { values, valid: value.valid })
}

/// Refuses a type whose values cannot be told apart exactly.
pub(crate) fn check_key(field: &Field) -> Result<()> {
    if field.dtype().is_float() {
        bail!(InvalidType, "{} cannot be a group's key; read it as a decimal", field.dtype());
    }
    Ok(())
}
