//! Dealing the rows of a batch out to partitions, by the hash of one of their keys.

use std::hash::BuildHasher;

use decilane_array::internal::{IndicesInternals, Sortable};
use decilane_array::{Array, ArrayRef, DictArray, Indices, PrimitiveArray};
use decilane_dtype::Result;
use decilane_lanes::{LaneVec, block_ranges};
use foldhash::quality::FixedState;

use super::keys::fits_word;
use super::share::{Share, decoded};

/// A partition has at most one of the words that differ only in so many low bits.
pub(super) const PARTITION_BITS: u32 = 6;

/// With more, a partition's share of a batch would be less than a block.
pub(super) const PARTITIONS: usize = 1 << PARTITION_BITS;

/// With fewer rows, the visits to the partitions would cost more than they save.
pub(super) const LEAST_DEALT_ROWS: usize = 128 * PARTITIONS;

/// A share of so many times the even one has a very common key. Its partition would hold up the others.
const CROWDED: usize = 4;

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
        for (index, key) in rows.keys.iter_mut().enumerate() {
            let is_small = |dict: &DictArray| dict.values().len() <= most_values;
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
