//! A hash table from words to numbers, in which a search reads one cache line.
//!
//! A general hash map reads two, and cannot be asked for a row's line ahead of its search.

use std::hash::BuildHasher;

use decilane_array::internal::grown;
use decilane_dtype::Result;
use decilane_lanes::internal::prefetch_item;
use decilane_lanes::{BLOCK_LEN, RowMask};
use foldhash::fast::RandomState;

const BUCKET_LEN: usize = 5;

/// On average. About one word in twenty then lies in a later bucket than its own.
const MOST_PER_BUCKET: usize = 3;

/// A row's bucket is asked for so many rows before it is needed.
const ROWS_AHEAD: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    words: [i64; BUCKET_LEN],
    /// Too large by one, or zero where there is no word.
    numbers: [u32; BUCKET_LEN],
    len: u32,
}

impl Bucket {
    /// The first entry of `numbers` beside a word, or zero. It has no branch to mispredict.
    #[inline(always)]
    fn beside(&self, word: i64) -> u32 {
        let mut found = 0;
        for at in (0..BUCKET_LEN).rev() {
            found =
                std::hint::select_unpredictable(self.words[at] == word, self.numbers[at], found);
        }
        found
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.len as usize >= BUCKET_LEN
    }

    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = (i64, u32)> {
        (0..BUCKET_LEN.min(self.len as usize)).map(|at| (self.words[at], self.numbers[at] - 1))
    }
}

#[derive(Default)]
pub(super) struct Table {
    /// A power of two of them. A word whose own bucket is full lies in the next that was not.
    buckets: Vec<Bucket>,
    len: usize,
    pub(super) hasher: RandomState,
}

impl Table {
    #[inline(always)]
    fn home(&self, word: i64) -> usize {
        self.hasher.hash_one(word) as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    fn after(&self, place: usize) -> usize {
        (place + 1) & (self.buckets.len() - 1)
    }

    /// Each word with its number.
    pub(super) fn entries(&self) -> impl Iterator<Item = (i64, u32)> {
        self.buckets.iter().flat_map(Bucket::entries)
    }

    /// Makes room for a block of new words. This comes before any search.
    pub(super) fn make_room(&mut self) -> Result<()> {
        if self.len + BLOCK_LEN <= MOST_PER_BUCKET * self.buckets.len() {
            return Ok(());
        }
        let count = (2 * self.buckets.len()).max(BLOCK_LEN / 2);
        let mut larger = Self { buckets: Vec::new(), len: 0, hasher: self.hasher.clone() };
        grown(&mut larger.buckets, count, Bucket::default())?;
        self.entries().for_each(|(word, number)| larger.add(word, number));
        *self = larger;
        Ok(())
    }

    /// Looks for the words of some rows in their own buckets. A row gets the first number beside its
    /// word, too large by one, or else zero. Returns the rows that got zero.
    #[inline]
    pub(super) fn glance(&self, words: &[i64], rows: &RowMask, found: &mut [u32]) -> RowMask {
        let buckets = &self.buckets[..];
        let (mut homes, mut len) = ([0; BLOCK_LEN + ROWS_AHEAD], 0);
        rows.for_each(|row| {
            homes[len] = self.home(words[row]) as u32;
            len += 1;
        });
        let ask_for = |place: u32| prefetch_item(buckets.as_ptr(), place as usize);
        homes[..ROWS_AHEAD].iter().copied().for_each(ask_for);
        let (mut missing, mut at) = (RowMask::NONE, 0);
        for (index, &listed) in rows.words().iter().enumerate() {
            let (mut left, mut zeros) = (listed, 0);
            while left != 0 {
                let bit = left.trailing_zeros() as usize;
                let row = 64 * index + bit;
                ask_for(homes[at + ROWS_AHEAD]);
                found[row] = buckets[homes[at] as usize].beside(words[row]);
                zeros |= u64::from(found[row] == 0) << bit;
                left &= left - 1;
                at += 1;
            }
            missing.words_mut()[index] = zeros;
        }
        // Those may lie in the next bucket, or go there.
        missing.for_each(|row| ask_for(self.home(words[row]) as u32 + 1));
        missing
    }

    /// The number beside `word` that passes a test, or else `new`, which is then entered.
    #[inline(always)]
    pub(super) fn find_or_add(
        &mut self,
        word: i64,
        is_same: impl Fn(u32) -> bool,
        new: u32,
    ) -> u32 {
        let mut place = self.home(word);
        loop {
            let bucket = &self.buckets[place];
            if bucket.beside(word) != 0
                && let Some((_, number)) =
                    bucket.entries().find(|&(own, number)| own == word && is_same(number))
            {
                return number;
            } else if !bucket.is_full() {
                self.add_at(place, word, new);
                return new;
            }
            place = self.after(place);
        }
    }

    /// Enters a word with a number, even if it has another.
    #[inline(always)]
    pub(super) fn add(&mut self, word: i64, number: u32) {
        let mut place = self.home(word);
        while self.buckets[place].is_full() {
            place = self.after(place);
        }
        self.add_at(place, word, number);
    }

    #[inline(always)]
    fn add_at(&mut self, place: usize, word: i64, number: u32) {
        let bucket = &mut self.buckets[place];
        bucket.words[bucket.len as usize] = word;
        bucket.numbers[bucket.len as usize] = number + 1;
        bucket.len += 1;
        self.len += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_beyond_a_full_last_bucket_are_found() {
        let mut table = Table::default();
        table.make_room().unwrap();
        let last = table.buckets.len() - 1;
        let words = Vec::from_iter((1..).filter(|&word| table.home(word) == last).take(12));
        for _ in 0..2 {
            for (&word, number) in words.iter().zip(0..) {
                assert_eq!(table.find_or_add(word, |_| true, table.len as u32), number);
            }
        }
        let mut found = [9; 12];
        let missing = table.glance(&words, &RowMask::first(12), &mut found);
        assert_eq!(found, [1, 2, 3, 4, 5, 0, 0, 0, 0, 0, 0, 0]);
        assert!(missing.rows().eq(5..12));
    }

    #[test]
    fn zero_is_a_word_like_any_other() {
        let (mut table, mut found, row) = (Table::default(), [9], RowMask::first(1));
        table.make_room().unwrap();
        assert_eq!(table.glance(&[0], &row, &mut found), row);
        assert_eq!([7, 8].map(|new| table.find_or_add(0, |_| true, new)), [7, 7]);
        assert!(table.glance(&[0], &row, &mut found).is_empty());
        assert_eq!(found, [8]);
    }
}
