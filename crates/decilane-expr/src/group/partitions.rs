//! Groups that are kept apart by the hash of a key, in sets that each fit the cache.
//!
//! Rows wait until there are enough of them. Then each partition takes in all of its own at once, on
//! whichever thread is free.

use std::sync::{Mutex, PoisonError};

use decilane_dtype::Result;
use decilane_lanes::internal::Growth;
use decilane_threads::side_by_side;

use super::dealing::{Dealt, PARTITIONS};
use super::{GROUPS, Grouping, Groups};

/// Rows wait until they take this much memory, and a share of what the groups take. So a partition that
/// has been brought into the cache gets about as many rows as it has groups.
const LEAST_WAITING_BYTES: usize = 8 << 20;
const GROUP_BYTES_PER_WAITING_BYTE: usize = 4;

#[derive(Default)]
pub(crate) struct Partitions {
    groups: Vec<Groups>,
    waiting: Vec<Dealt>,
    waiting_bytes: usize,
    /// One partition alone would grow too little for its own check.
    growth: Mutex<Growth>,
}

impl Partitions {
    pub(crate) fn push(&mut self, grouping: &Grouping, dealt: Dealt) -> Result<()> {
        if self.groups.is_empty() {
            let partition = || Groups::for_partition(grouping, dealt.lead);
            self.groups.resize_with(PARTITIONS, partition);
        }
        self.waiting_bytes += dealt.bytes();
        grow(&self.growth, dealt.bytes())?;
        self.waiting.push(dealt);
        let group_bytes: usize = self.groups.iter().map(|groups| groups.bytes(grouping)).sum();
        let enough = LEAST_WAITING_BYTES.max(group_bytes / GROUP_BYTES_PER_WAITING_BYTE);
        if self.waiting_bytes >= enough { self.take_in_waiting(grouping) } else { Ok(()) }
    }

    pub(crate) fn into_sets(mut self, grouping: &Grouping) -> Result<Vec<Groups>> {
        self.take_in_waiting(grouping)?;
        Ok(self.groups)
    }

    fn take_in_waiting(&mut self, grouping: &Grouping) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let outcomes = side_by_side(self.groups.iter_mut().enumerate(), |(partition, groups)| {
            // All partitions double their stores at about the same time.
            let bytes_before = groups.bytes(grouping);
            grow(&self.growth, bytes_before)?;
            let mut shares = waiting.iter().filter_map(|dealt| dealt.share(partition));
            shares.try_for_each(|share| groups.update_with_share(grouping, &share?))?;
            grow(&self.growth, groups.bytes(grouping) - bytes_before)
        });
        self.waiting_bytes = 0;
        outcomes.into_iter().collect()
    }
}

fn grow(growth: &Mutex<Growth>, bytes: usize) -> Result<()> {
    growth.lock().unwrap_or_else(PoisonError::into_inner).add(bytes, GROUPS)
}
