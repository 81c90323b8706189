//! Judging from the rows so far whether their groups are many and scattered, so that partitions pay.
//!
//! Scattered keys come back after a while. They then miss the cache, and every thread meets most of them.
//! Keys that are sorted, clustered or unique do not come back.

use decilane_lanes::RowMask;

use super::numbering::Ids;

/// The rows are judged so many at a time.
const WINDOW_ROWS: usize = 1 << 14;

/// Fewer groups than this cost less in every thread than their rows do to deal out.
const MANY_GROUPS: usize = 1 << 18;

/// With more rows for each new group, dealing is the greater cost too.
const MOST_ROWS_PER_NEW_GROUP: usize = 8;

/// Keys come back if one row in so many has an old group.
const MOST_ROWS_PER_RETURN: usize = 64;

#[derive(Default)]
pub(super) struct Spread {
    /// The rows in this window.
    rows: usize,
    /// Those of them whose group is old.
    returns: usize,
    /// The groups up to the last that has had a row. More may have a number, from a dictionary.
    groups: usize,
    groups_before_window: usize,
    /// The groups from before the last window, which is time enough for a cluster to end.
    old_groups: usize,
    is_wide: bool,
}

impl Spread {
    pub(super) fn is_wide(&self) -> bool {
        self.is_wide
    }

    /// Notes a block's rows, after which so many groups have a number.
    pub(super) fn observe(&mut self, ids: &Ids, keep: &RowMask, numbered: usize) {
        if numbered < WINDOW_ROWS / MOST_ROWS_PER_NEW_GROUP {
            return;
        }
        let (old_groups, mut returns, mut highest) = (self.old_groups as u32, 0u32, 0);
        keep.for_each(|row| {
            returns += u32::from(ids[row] < old_groups);
            highest = highest.max(ids[row]);
        });
        self.groups = self.groups.max(highest as usize + 1);
        self.returns += returns as usize;
        self.rows += keep.count();
        if self.rows >= WINDOW_ROWS {
            *self = Self {
                rows: 0,
                returns: 0,
                groups: self.groups,
                groups_before_window: self.groups,
                old_groups: self.groups_before_window,
                is_wide: self.is_wide || self.shows_width(),
            };
        }
    }

    fn shows_width(&self) -> bool {
        let new_groups = self.groups - self.groups_before_window;
        let keys_return = self.returns * MOST_ROWS_PER_RETURN >= self.rows;
        let groups_are_small = new_groups * MOST_ROWS_PER_NEW_GROUP >= self.rows;
        // The old groups are about the same share of all groups as their rows are of the window.
        let likely_groups = || self.old_groups.saturating_mul(self.rows) / self.returns;
        keys_return && groups_are_small && likely_groups() >= MANY_GROUPS
    }
}

#[cfg(test)]
mod tests {
    use decilane_lanes::{BLOCK_LEN, block_ranges};
    use rand::prelude::*;
    use rstest::rstest;

    use super::*;
    use crate::group::numbering::Words;

    #[rstest]
    #[case::scattered(|_, random| random % 1_000_000, Some(70_000))]
    #[case::one_very_common(|row, random| row % 2 * (random % 1_000_000), Some(400_000))]
    #[case::few(|_, random| random % 100_000, None)]
    #[case::sorted(|row, _| row / 2, None)]
    #[case::nearly_sorted(|row, random| row / 2 + random % 2000, None)]
    #[case::unique(|_, random| random, None)]
    fn only_many_scattered_keys_are_wide(
        #[case] key_of: fn(i64, i64) -> i64,
        #[case] within_rows: Option<usize>,
    ) {
        let rng = &mut SmallRng::seed_from_u64(15);
        let (mut words, mut spread, mut ids) =
            (Words::default(), Spread::default(), [0; BLOCK_LEN]);
        for rows in block_ranges(within_rows.unwrap_or(1 << 20)) {
            let all = RowMask::first(rows.len());
            let keys = rows.map(|row| key_of(row as i64, rng.random_range(0..i64::MAX)));
            words.number(&Vec::from_iter(keys), &all, 0, &mut ids).unwrap();
            spread.observe(&ids, &all, words.values.len());
        }
        assert_eq!(spread.is_wide(), within_rows.is_some());
    }

    #[test]
    fn sorted_keys_from_dictionaries_are_not_wide() {
        const ROWS_PER_KEY: usize = 4;
        const KEYS_PER_DICTIONARY: usize = 30_000;
        let mut spread = Spread::default();
        for rows in block_ranges(1 << 21) {
            let ids = std::array::from_fn(|row| ((rows.start + row) / ROWS_PER_KEY) as u32);
            let numbered = (rows.end / ROWS_PER_KEY).next_multiple_of(KEYS_PER_DICTIONARY);
            spread.observe(&ids, &RowMask::first(rows.len()), numbered);
        }
        assert!(!spread.is_wide());
    }
}
