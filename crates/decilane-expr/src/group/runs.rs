//! Numbering pairs without hashing, while one of their two numbers comes in runs.
//!
//! Rows that are sorted by a key have all of its value's rows together. A pair is then new unless its other
//! number has come since the run began, so it is enough to know each other number's latest pair.

use std::hint::select_unpredictable;

use decilane_array::internal::grown;
use decilane_dtype::Result;
use decilane_lanes::{BLOCK_LEN, RowMask};

use super::numbering::Ids;
use super::pairs::{PairedRows, pair};

/// One of the two numbers of a pair.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Side {
    #[default]
    First,
    Second,
}

#[derive(Default)]
pub(super) struct Runs {
    /// The word of each pair, by its number.
    pub(super) words: Vec<i64>,
    /// The side that comes in runs.
    pub(super) side: Side,
    /// The number on that side which the latest run has.
    current: Option<u32>,
    /// How many pairs came before that run.
    pairs_before_run: u32,
    /// For each number on that side.
    has_had_run: Vec<bool>,
    /// For each number on the other side, that of its latest pair plus one, or zero.
    latest_pairs: Vec<u32>,
}

impl Runs {
    pub(super) fn of(side: Side) -> Self {
        Self { side, ..Self::default() }
    }

    /// Frees all but the words.
    pub(super) fn close(&mut self) {
        (self.has_had_run, self.latest_pairs) = Default::default();
    }

    /// Numbers the pairs of the rows in `keep`, unless a number comes back after its run has ended. Then it
    /// leaves the rows and the words as they were, returns `false`, and is of no further use.
    pub(super) fn number(&mut self, rows: &mut PairedRows<'_>, keep: &RowMask) -> Result<bool> {
        let (leading, leading_count, other_count) = match self.side {
            Side::First => (&*rows.first, rows.first_count, rows.second_count),
            Side::Second => (rows.second, rows.second_count, rows.first_count),
        };
        grown(&mut self.has_had_run, leading_count, false)?;
        if !self.note_runs(leading, keep) {
            return Ok(false);
        }
        grown(&mut self.latest_pairs, other_count, 0)?;
        match self.side {
            Side::First => self.number_in_runs(rows, keep, |first, second| [first, second])?,
            Side::Second => self.number_in_runs(rows, keep, |first, second| [second, first])?,
        }
        Ok(true)
    }

    /// Returns whether each run that starts in these rows is its number's first.
    fn note_runs(&mut self, leading: &Ids, keep: &RowMask) -> bool {
        let (has_had_run, mut current) = (&mut self.has_had_run[..], self.current);
        let mut comes_back = false;
        keep.for_each(|row| {
            let starts_run = current.replace(leading[row]) != Some(leading[row]);
            let had_run = std::mem::replace(&mut has_had_run[leading[row] as usize], true);
            comes_back |= starts_run & had_run;
        });
        !comes_back
    }

    /// `leading_first` puts the number that comes in runs before the other. Runs are often short, so the loop
    /// has no branch to mispredict.
    #[inline(always)]
    fn number_in_runs(
        &mut self,
        rows: &mut PairedRows<'_>,
        keep: &RowMask,
        leading_first: impl Fn(u32, u32) -> [u32; 2],
    ) -> Result<()> {
        let mut count = self.words.len() as u32;
        let words = grown(&mut self.words, count as usize + BLOCK_LEN, 0)?;
        let latest_pairs = &mut self.latest_pairs[..];
        let (mut current, mut pairs_before_run) = (self.current, self.pairs_before_run);
        let (firsts, seconds) = (&mut *rows.first, rows.second);
        keep.for_each(|row| {
            let [leading, other] = leading_first(firsts[row], seconds[row]);
            let starts_run = current.replace(leading) != Some(leading);
            pairs_before_run = select_unpredictable(starts_run, count, pairs_before_run);

            let latest = &mut latest_pairs[other as usize];
            let is_new = *latest <= pairs_before_run;
            words[count as usize] = pair(firsts[row], seconds[row]);
            count += u32::from(is_new);
            *latest = select_unpredictable(is_new, count, *latest);
            firsts[row] = *latest - 1;
        });
        self.words.truncate(count as usize);
        (self.current, self.pairs_before_run) = (current, pairs_before_run);
        Ok(())
    }
}
