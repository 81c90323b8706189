//! What the jobs of an aggregate query share.
//!
//! At first each job adds its rows to groups that no other is using. Once the keys prove to be many and
//! scattered, the jobs deal their rows out to [partitions](super::Partitions) instead. That only saves
//! work: wherever a row goes, equal keys meet when the sets of groups are brought into order.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use decilane_dtype::Result;

use super::dealing::{Dealt, LEAST_DEALT_ROWS, is_worth_dealing};
use super::share::Share;
use super::{Grouping, Groups};
use crate::selective::Selection;

#[derive(Default)]
pub(crate) struct SharedGroups {
    /// There are at most as many as threads.
    free: Mutex<Vec<Groups>>,
    /// The key by which rows are dealt, once they are.
    lead: OnceLock<usize>,
}

impl SharedGroups {
    fn free(&self) -> MutexGuard<'_, Vec<Groups>> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends a job some groups that no other uses.
    pub(crate) fn with_own<T>(
        &self,
        grouping: &Grouping,
        job: impl FnOnce(&mut Groups) -> Result<T>,
    ) -> Result<T> {
        let taken = self.free().pop();
        let mut own = taken.unwrap_or_else(|| Groups::new(grouping));
        let result = job(&mut own)?;
        self.free().push(own);
        Ok(result)
    }

    /// Adds rows to a job's own groups, and returns those that are for the partitions.
    pub(crate) fn update(
        &self,
        grouping: &Grouping,
        own: &mut Groups,
        rows: &Selection<'_>,
    ) -> Result<Option<Dealt>> {
        // Rows that fail here go the plain way, so an error is the same whenever dealing began.
        if let Some(&lead) = self.lead.get().filter(|_| is_worth_dealing(rows))
            && let Ok(passing) = Share::of(grouping, rows)
        {
            if passing.len < LEAST_DEALT_ROWS {
                return own.update_with_share(grouping, &passing).map(|()| None);
            } else if let Ok(dealt) = Dealt::try_new(&passing, lead) {
                dealt.kept().try_for_each(|share| own.update_with_share(grouping, &share?))?;
                return Ok(Some(dealt));
            }
        }
        own.update(grouping, rows)?;
        if own.spread.is_wide() {
            self.lead.get_or_init(|| own.keys.most_varied());
        }
        Ok(None)
    }

    /// Takes out the jobs' own sets of groups, of which there is at least one.
    pub(crate) fn take_sets(&self, grouping: &Grouping) -> Vec<Groups> {
        let sets = std::mem::take(&mut *self.free());
        if sets.is_empty() { vec![Groups::new(grouping)] } else { sets }
    }
}
