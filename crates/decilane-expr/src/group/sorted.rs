//! The groups of all threads as one table, which is sorted by key and finished a piece at a time.

use std::ops::Range;

use decilane_array::internal::{GroupMove, GroupStates, check_room_for_groups};
use decilane_array::{Array, ArrayRef, Batch, ChunkedArray, Schema};
use decilane_dtype::Result;
use decilane_threads::side_by_side;

use super::keys::{self, Keys, Numbered};
use super::{BYTES_PER_VALUE, Grouping, Groups};

/// The pieces do not depend on the threads, so neither do a result's chunks and its first error.
const PIECE_ROWS: usize = 1 << 14;

/// Some groups that follow each other, numbered from 0.
pub(crate) struct Piece {
    keys: Vec<ArrayRef>,
    states: GroupStates,
    groups: Vec<u32>,
}

impl Piece {
    pub(crate) fn len(&self) -> usize {
        self.groups.len()
    }

    pub(crate) fn into_partial(self, grouping: &Grouping) -> Result<Batch> {
        let mut columns = self.keys;
        columns.extend(self.states.to_partial(&self.groups)?);
        Batch::try_new(grouping.partial_schema.clone(), columns, self.groups.len())
    }

    /// The keys, and then the aggregates.
    pub(crate) fn into_results(self, grouping: &Grouping) -> Result<Vec<ArrayRef>> {
        let mut columns = self.keys;
        for finish in &grouping.aggregates {
            let result = self.states.finish(finish.measure, &finish.plan, &self.groups);
            columns.push(
                result.map_err(|error| {
                    grouping.name_group(error.in_column(&finish.column), &columns)
                })?,
            );
        }
        Ok(columns)
    }
}

impl Grouping {
    /// Joins the batches of `schema` that `finish` makes of each piece. Those hold the groups that have
    /// rows in any of the `sets`, or the one group of a query with no key.
    pub(crate) fn in_order(
        &self,
        mut sets: Vec<Groups>,
        schema: &Schema,
        finish: impl Fn(Piece) -> Result<Batch> + Sync,
    ) -> Result<Batch> {
        sets.iter_mut().for_each(|groups| groups.keys.close());
        let all_keys = Vec::from_iter(sets.iter().map(|groups| &groups.keys));
        let ranking =
            keys::rank_groups(&all_keys, |set, group| sets[set].states.rows_in(group) > 0)?;
        check_room_for_groups(ranking.len, BYTES_PER_VALUE * schema.fields().len())?;

        let piece = |ranks: Range<usize>| {
            let mut moves = vec![Vec::new(); sets.len()];
            let mut holders = vec![Numbered::default(); ranks.len()];
            for member in ranking.members(ranks.clone()) {
                let to = member.rank - ranks.start as u32;
                moves[member.set as usize].push(GroupMove { from: member.number, to });
                holders[to as usize] = Numbered { set: member.set, number: member.number };
            }
            let mut states = self.no_states();
            for (groups, moves) in sets.iter().zip(moves) {
                states.absorb(&groups.states, &moves, ranks.len())?;
            }
            finish(Piece {
                keys: Keys::to_arrays(&all_keys, holders)?,
                states,
                groups: (0..ranks.len() as u32).collect(),
            })
        };
        let starts = (0..ranking.len.max(1)).step_by(PIECE_ROWS);
        let pieces =
            side_by_side(starts, |start| piece(start..ranking.len.min(start + PIECE_ROWS)));
        joined(schema, &pieces.into_iter().collect::<Result<Vec<_>>>()?)
    }
}

/// One batch of the rows of several, without a copy.
pub(crate) fn joined(schema: &Schema, batches: &[Batch]) -> Result<Batch> {
    if let [only] = batches {
        return Ok(only.clone());
    }
    let columns = schema.fields().iter().enumerate().map(|(index, field)| {
        let chunks = batches.iter().map(|batch| batch.columns()[index].clone());
        ChunkedArray::try_new(field.dtype().clone(), chunks).map(Array::into_array)
    });
    Batch::try_new(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        batches.iter().map(Batch::len).sum(),
    )
}
