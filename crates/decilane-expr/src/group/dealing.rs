//! Dealing the rows of a batch out to partitions, by the hash of one of their keys.

use std::hash::BuildHasher;

use decilane_array::internal::{IndicesInternals, Sortable, text_bytes};
use decilane_array::{Array, ArrayRef, DictArray, Indices, PrimitiveArray};
use decilane_dtype::Result;
use decilane_lanes::{LaneVec, block_ranges};
use foldhash::quality::FixedState;

use super::keys::fits_word;
use super::share::{Share, decoded};
use crate::program::Op;
use crate::selective::Selection;

/// A partition has at most one of the words that differ only in so many low bits.
pub(super) const PARTITION_BITS: u32 = 6;

/// With more, a partition's share of a batch would be less than a block.
pub(super) const PARTITIONS: usize = 1 << PARTITION_BITS;

/// With fewer rows, the visits to the partitions would cost more than they save.
pub(super) const LEAST_DEALT_ROWS: usize = 128 * PARTITIONS;

/// Dealing copies the text of every row, and a second key's into every partition. Longer text is left
/// where it is.
const MOST_TEXT_BYTES_PER_ROW: usize = 128;

/// A share of so many times the even one has a very common key. Its partition would hold up the others.
const CROWDED: usize = 4;

pub(super) fn is_worth_dealing(&Selection { stage, columns, len }: &Selection<'_>) -> bool {
    let read = stage.program.iter().filter_map(|node| match node.op {
        Op::Column(index) => Some(index),
        _ => None,
    });
    let is_short = |index: usize| text_bytes(&columns[index]) / len <= MOST_TEXT_BYTES_PER_ROW;
    len >= LEAST_DEALT_ROWS && stage.carried_columns().chain(read).all(is_short)
}

/// The rows of a batch in the order of their partitions.
pub(crate) struct Dealt {
    rows: Share,
    /// Where each partition's rows start, and where the last one's end.
    starts: [usize; PARTITIONS + 1],
    /// The key that decides. Hashing the others too would put each of its values in every partition.
    pub(super) lead: usize,
}

impl Dealt {
    pub(super) fn try_new(rows: &Share, lead: usize) -> Result<Self> {
        let partitions = partition_of_each(&rows.keys[lead])?;
        let partitions = partitions.execute::<PrimitiveArray>()?.buffer::<u8>()?;
        let partitions = || partitions.iter().map(|&number| usize::from(number) % PARTITIONS);

        let mut starts = [0; PARTITIONS + 1];
        partitions().for_each(|partition| starts[partition + 1] += 1);
        (0..PARTITIONS).for_each(|partition| starts[partition + 1] += starts[partition]);
        let (mut order, mut next) = (vec![0; rows.len], starts);
        for (partition, row) in partitions().zip(0..) {
            order[next[partition]] = row;
            next[partition] += 1;
        }
        let order = Indices::in_bounds(order);
        let mut rows = rows.with_each(rows.len, |column| order.take_from(column))?;

        // Each partition numbers all the values of a dictionary, which should be fewer than its rows.
        let most_values = rows.len / PARTITIONS;
        let is_small = |dict: &DictArray| {
            dict.values().len() <= most_values
                && text_bytes(dict.values()) <= most_values * MOST_TEXT_BYTES_PER_ROW
        };
        for (index, key) in rows.keys.iter_mut().enumerate() {
            if index == lead || !key.downcast().is_some_and(is_small) {
                *key = decoded(key)?;
            }
        }
        Ok(Self { rows, starts, lead })
    }

    /// The rows that are for a partition, unless it is crowded.
    pub(super) fn share(&self, partition: usize) -> Option<Result<Share>> {
        (!self.is_crowded(partition)).then(|| self.rows_of(partition))
    }

    /// The rows of the crowded partitions, which the job keeps in its own groups.
    pub(super) fn kept(&self) -> impl Iterator<Item = Result<Share>> {
        let crowded = (0..PARTITIONS).filter(|&partition| self.is_crowded(partition));
        crowded.map(|partition| self.rows_of(partition))
    }

    pub(super) fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    fn rows_of(&self, partition: usize) -> Result<Share> {
        self.rows.slice(self.starts[partition]..self.starts[partition + 1])
    }

    fn is_crowded(&self, partition: usize) -> bool {
        self.starts[partition + 1] - self.starts[partition] > CROWDED * self.rows.len / PARTITIONS
    }
}

/// The low bits of each byte count. A null may get any.
fn partition_of_each(keys: &ArrayRef) -> Result<ArrayRef> {
    if let Some(by_value) = keys.encoding().map_distinct(&mut |all| partition_of_each(all).ok()) {
        return Ok(by_value);
    }
    let hasher = FixedState::default();
    let mut partitions = Vec::with_capacity(keys.len());
    if fits_word(keys.dtype()) {
        // The low bits are left as they are, so that neighbours go to different partitions.
        let of_word = |&word: &i64| hasher.hash_one(word >> PARTITION_BITS) as u8 ^ word as u8;
        let (mut blocks, mut scratch) = (keys.blocks()?, LaneVec::default());
        for rows in block_ranges(keys.len()) {
            partitions.extend(blocks.read(rows)?.to_slice(&mut scratch).iter().map(of_word));
        }
    } else {
        let strings = Sortable::of(keys)?;
        partitions.extend((0..keys.len()).map(|row| hasher.hash_one(strings.get(row)) as u8));
    }
    Ok(PrimitiveArray::from(partitions).into_array())
}

#[cfg(test)]
mod tests {
    use decilane_array::{Batch, Utf8Array};
    use rstest::rstest;

    use super::*;
    use crate::Query;

    #[rstest]
    #[case("max(short)", "short", true)]
    #[case("max(long)", "short", false)]
    #[case("count(*)", "long", false)]
    #[case("count(*)", "plain", false)]
    fn long_text_is_not_dealt(#[case] output: &str, #[case] key: &str, #[case] expected: bool) {
        let repeated = |len: usize| {
            let codes = PrimitiveArray::from(vec![0u8; LEAST_DEALT_ROWS]).into_array();
            let values = Utf8Array::from_iter([Some(&"x".repeat(len)[..])]).into_array();
            DictArray::try_new(codes, values).unwrap().into_array()
        };
        let plain = decoded(&repeated(200)).unwrap();
        let columns = [("short", repeated(66)), ("long", repeated(200)), ("plain", plain)];
        let batch = Batch::from_columns(columns).unwrap();
        let plan = Query::parse([output]).unwrap().group_by([key]).plan(batch.schema()).unwrap();
        let rows = Selection { stage: &plan.0.rows, columns: batch.columns(), len: batch.len() };
        assert_eq!(is_worth_dealing(&rows), expected);
    }
}
