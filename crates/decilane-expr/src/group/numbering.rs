//! Giving distinct values consecutive numbers, in the order in which they first come.
//!
//! While the values ascend, a row is compared with the last one, and no table is built. A dictionary is numbered ahead
//! of its rows, so ascending rows may also lie behind the last value, and are then searched for. The order ends when a
//! block's rows do not ascend, or when a new value is below a known one.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::ops::Range;

use decilane_array::internal::{grown, reserve};
use decilane_dtype::Result;
use decilane_lanes::internal::{are_equal, prefetch_item};
use decilane_lanes::{BLOCK_LEN, RowMask, block_ranges};

use super::behind::number_behind;
use super::table::Table;

/// A small word is its own place in a table, and is not hashed. Most keys that are integers or
/// dates are. How small depends on the number of words, within these bounds.
const DIRECT_PLACES_PER_WORD: usize = 16;
const LEAST_DIRECT_PLACES: usize = 1 << 16;
const MOST_DIRECT_PLACES: usize = 1 << 23;

/// So many bytes of strings stay in the inner caches.
const CACHED_BYTES: usize = 256 << 10;

/// One for each row of a block.
pub(super) type Ids = [u32; BLOCK_LEN];

#[derive(Default)]
pub(super) struct Words {
    pub(super) values: Vec<i64>,
    /// A number that is too large by one, or zero.
    direct: Vec<u32>,
    hashed: Table,
    has_tables: bool,
    /// A small word's place is the word without so many low bits.
    dropped_bits: u32,
}

impl Words {
    /// For words of which no two differ in so many low bits alone.
    pub(super) fn differing_above(bits: u32) -> Self {
        Self { dropped_bits: bits, ..Self::default() }
    }

    /// Goes on from some distinct words in any order, whose places are their numbers.
    pub(super) fn with_tables(values: Vec<i64>) -> Result<Self> {
        let mut words = Self { values, ..Self::default() };
        words.build_tables().map(|()| words)
    }

    /// Frees the tables. No word can be numbered after this.
    pub(super) fn close(&mut self) {
        (self.direct, self.hashed) = Default::default();
    }

    /// Sets the ids of some rows to the numbers of their words, plus `first`.
    pub(super) fn number(
        &mut self,
        words: &[i64],
        rows: &RowMask,
        first: u32,
        ids: &mut Ids,
    ) -> Result<()> {
        if !self.has_tables {
            if self.number_ascending(words, rows, first, ids)? {
                return Ok(());
            }
            self.build_tables()?;
        }
        let mut others = self.number_direct(words, rows, first, ids);
        if others.is_empty() {
            return Ok(());
        }
        let most_values = self.values.len() + BLOCK_LEN;
        reserve(&mut self.values, most_values)?;
        let beyond = self.extend_direct(words, &others)?;
        if !beyond.is_empty() {
            self.hashed.make_room()?;
            let missing = self.hashed.glance(words, &beyond, ids);
            let found = beyond.without(missing);
            found.for_each(|row| ids[row] = ids[row] - 1 + first);
            others = others.without(found);
        }
        others.for_each(|row| {
            let (word, new) = (words[row], self.values.len() as u32);
            let number = match self.direct.get_mut(place_of_word(word, self.dropped_bits)) {
                Some(slot) => {
                    *slot = if *slot == 0 { new + 1 } else { *slot };
                    *slot - 1
                }
                None => self.hashed.find_or_add(word, |_| true, new),
            };
            if number == new {
                self.values.push(word);
            }
            ids[row] = number + first;
        });
        Ok(())
    }

    fn build_tables(&mut self) -> Result<()> {
        self.has_tables = true;
        for earlier in std::mem::take(&mut self.values).chunks(BLOCK_LEN) {
            self.number(earlier, &RowMask::first(earlier.len()), 0, &mut [0; BLOCK_LEN])?;
        }
        Ok(())
    }

    /// Sets the ids of the known words that have a place of their own, and returns the other rows.
    fn number_direct(&self, words: &[i64], rows: &RowMask, first: u32, ids: &mut Ids) -> RowMask {
        if self.direct.is_empty() {
            return *rows;
        }
        let (mut others, direct, dropped_bits) =
            (RowMask::NONE, &self.direct[..], self.dropped_bits);
        rows.for_each(|row| match direct.get(place_of_word(words[row], dropped_bits)) {
            Some(&number @ 1..) => ids[row] = number - 1 + first,
            _ => others.words_mut()[row / 64] |= 1 << (row % 64),
        });
        others
    }

    /// Numbers the words if they ascend, and if no new one is below a known one. Returns whether that was so.
    fn number_ascending(
        &mut self,
        words: &[i64],
        rows: &RowMask,
        first: u32,
        ids: &mut Ids,
    ) -> Result<bool> {
        let (mut latest, mut ascends) = (i64::MIN, true);
        rows.for_each(|row| ascends &= std::mem::replace(&mut latest, words[row]) <= words[row]);
        let compare = |row: usize, number: usize| words[row].cmp(&self.values[number]);
        let rest = ascends.then(|| number_behind(self.values.len(), compare, rows, first, ids));
        let Some(rows) = rest.flatten() else {
            return Ok(false);
        };
        let (mut count, mut latest) = (self.values.len(), self.values.last().copied());
        let values = grown(&mut self.values, count + BLOCK_LEN + 1, 0)?;
        rows.for_each(|row| {
            values[count] = words[row];
            count += usize::from(latest.replace(words[row]) != Some(words[row]));
            ids[row] = count as u32 - 1 + first;
        });
        self.values.truncate(count);
        Ok(true)
    }

    /// Makes places for the words that are small enough, and returns the rows of the others.
    fn extend_direct(&mut self, words: &[i64], rows: &RowMask) -> Result<RowMask> {
        let allowed = (DIRECT_PLACES_PER_WORD * self.values.len())
            .clamp(LEAST_DIRECT_PLACES >> self.dropped_bits, MOST_DIRECT_PLACES)
            .next_power_of_two();
        let (mut needed, mut small) = (0, 0);
        rows.for_each(|row| {
            let place = place_of_word(words[row], self.dropped_bits);
            small += usize::from(place < allowed);
            needed = needed.max(if place < allowed { place + 1 } else { 0 });
        });
        // A few small words among large ones are not worth a table.
        if needed > self.direct.len() && 2 * small >= rows.count() {
            grown(&mut self.direct, needed.next_power_of_two(), 0)?;
            // Words that were hashed may have a place now.
            for (word, number) in self.hashed.entries() {
                if let Some(place) = self.direct.get_mut(place_of_word(word, self.dropped_bits)) {
                    *place = number + 1;
                }
            }
        }
        if self.direct.is_empty() {
            return Ok(*rows);
        }
        let mut beyond = RowMask::NONE;
        rows.for_each(|row| {
            if place_of_word(words[row], self.dropped_bits) >= self.direct.len() {
                beyond.words_mut()[row / 64] |= 1 << (row % 64);
            }
        });
        Ok(beyond)
    }
}

/// That of a negative word is beyond any table.
#[inline(always)]
fn place_of_word(word: i64, dropped_bits: u32) -> usize {
    usize::try_from(word as u64 >> dropped_bits).unwrap_or(usize::MAX)
}

#[derive(Default)]
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Its words are those of [`Table::word_of`].
    hashed: Table,
    has_table: bool,
}

#[inline(always)]
fn string<'a>(bytes: &'a [u8], ends: &[usize], number: usize) -> &'a [u8] {
    &bytes[place_of(ends, number)]
}

#[inline(always)]
fn place_of(ends: &[usize], number: usize) -> Range<usize> {
    number.checked_sub(1).map_or(0, |before| ends[before])..ends[number]
}

impl Table {
    /// A string of under eight bytes is its own word, with its length. That of a longer one is its
    /// hash, and negative.
    #[inline(always)]
    fn word_of(&self, string: &[u8]) -> i64 {
        let len = string.len();
        let own = match (string.first_chunk(), string.last_chunk()) {
            _ if len >= 8 => return self.hasher.hash_one(string) as i64 | i64::MIN,
            (Some(&head), Some(&tail)) => {
                i64::from(u32::from_le_bytes(head))
                    | i64::from(u32::from_le_bytes(tail)) << (8 * (len - 4))
            }
            _ => string.iter().fold(0, |word, &byte| word << 8 | i64::from(byte)),
        };
        own | (len as i64) << 56
    }
}

impl Strings {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn total_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(super) fn get(&self, number: usize) -> &[u8] {
        string(&self.bytes, &self.ends, number)
    }

    /// As [`Words::close`].
    pub(super) fn close(&mut self) {
        self.hashed = Table::default();
    }

    /// As [`Words::number`].
    pub(super) fn number<'a>(
        &mut self,
        strings: impl Fn(usize) -> &'a [u8],
        rows: &RowMask,
        first: u32,
        ids: &mut Ids,
    ) -> Result<()> {
        let mut most_bytes = self.bytes.len();
        rows.for_each(|row| most_bytes += strings(row).len());
        reserve(&mut self.bytes, most_bytes)?;
        let most_strings = self.ends.len() + BLOCK_LEN;
        reserve(&mut self.ends, most_strings)?;
        if !self.has_table {
            if self.number_ascending(&strings, rows, first, ids) {
                return Ok(());
            }
            self.build_table()?;
        }

        let Self { bytes, ends, hashed, .. } = self;
        let mut words = [0; BLOCK_LEN];
        rows.for_each(|row| words[row] = hashed.word_of(strings(row)));
        hashed.make_room()?;
        // Short loops over all rows let their cache misses overlap: the buckets, the ends, the bytes.
        let mut others = hashed.glance(&words, rows, ids);
        let mut places = [const { 0..0 }; BLOCK_LEN];
        rows.without(others).for_each(|row| places[row] = place_of(ends, ids[row] as usize - 1));
        if bytes.len() > CACHED_BYTES {
            rows.without(others).for_each(|row| {
                prefetch_item(bytes.as_ptr(), places[row].start);
                prefetch_item(bytes.as_ptr(), places[row].end.wrapping_sub(1));
            });
        }
        rows.without(others).for_each(|row| {
            let is_same = words[row] >= 0 || are_equal(&bytes[places[row].clone()], strings(row));
            others.words_mut()[row / 64] |= u64::from(!is_same) << (row % 64);
            ids[row] = ids[row] - 1 + first;
        });
        others.for_each(|row| {
            let (word, new) = (words[row], ends.len() as u32);
            let is_same =
                |known| word >= 0 || are_equal(string(bytes, ends, known as usize), strings(row));
            let number = hashed.find_or_add(word, is_same, new);
            if number == new {
                bytes.extend_from_slice(strings(row));
                ends.push(bytes.len());
            }
            ids[row] = number + first;
        });
        Ok(())
    }

    /// Numbers the strings while they ascend and no new one is below a known one. Returns whether that was all.
    fn number_ascending<'a>(
        &mut self,
        strings: impl Fn(usize) -> &'a [u8],
        rows: &RowMask,
        first: u32,
        ids: &mut Ids,
    ) -> bool {
        let compare = |row: usize, number: usize| strings(row).cmp(self.get(number));
        let Some(rows) = number_behind(self.len(), compare, rows, first, ids) else {
            return false;
        };
        for row in rows.rows() {
            match self.len().checked_sub(1).map(|latest| strings(row).cmp(self.get(latest))) {
                Some(Ordering::Less) => return false,
                Some(Ordering::Equal) => {}
                Some(Ordering::Greater) | None => {
                    self.bytes.extend_from_slice(strings(row));
                    self.ends.push(self.bytes.len());
                }
            }
            ids[row] = self.len() as u32 - 1 + first;
        }
        true
    }

    fn build_table(&mut self) -> Result<()> {
        self.has_table = true;
        for numbers in block_ranges(self.len()) {
            let words =
                Vec::from_iter(numbers.clone().map(|number| self.hashed.word_of(self.get(number))));
            self.hashed.make_room()?;
            for (word, number) in words.into_iter().zip(numbers) {
                self.hashed.add(word, number as u32);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rstest::rstest;

    use super::*;

    fn number(words: &mut Words, block: &[i64]) -> Vec<u32> {
        let mut ids = [0; BLOCK_LEN];
        words.number(block, &RowMask::first(block.len()), 0, &mut ids).unwrap();
        ids[..block.len()].to_vec()
    }

    #[test]
    fn a_few_large_keys_get_no_large_table() {
        let mut words = Words::default();
        assert_eq!(number(&mut words, &[8_000_000, 7_999_999, 8_000_000]), [0, 1, 0]);
        assert!(words.direct.is_empty());
    }

    #[test]
    fn sorted_keys_get_a_table_only_when_their_order_ends() {
        let (mut words, mut strings, mut ids) =
            (Words::default(), Strings::default(), [0; BLOCK_LEN]);
        for (keys, expected, has_tables) in [
            ([-5, -5, 3], [0, 0, 1], false),
            ([3, 4, 9], [1, 2, 3], false),
            ([9, 3, 1], [3, 1, 4], true),
        ] {
            assert_eq!(number(&mut words, &keys), expected);
            let texts = keys.map(|key| key.to_string());
            strings.number(|row| texts[row].as_bytes(), &RowMask::first(3), 0, &mut ids).unwrap();
            assert_eq!(ids[..3], expected);
            assert_eq!([words.has_tables, strings.has_table], [has_tables; 2]);
        }
    }

    /// The even numbers from 10 to 98 are known, as from a dictionary.
    #[rstest]
    #[case::all_behind(&[10, 10, 12, 14, 50, 52, 96], &[0, 0, 1, 2, 20, 21, 43], false)]
    #[case::going_on(&[94, 96, 98, 98, 99], &[42, 43, 44, 44, 45], false)]
    #[case::leaping_ahead(&[12, 99], &[1, 45], false)]
    #[case::new_between(&[12, 51, 52], &[1, 45, 21], true)]
    #[case::new_before_the_last(&[96, 97], &[43, 45], true)]
    #[case::new_before_all(&[9, 10], &[45, 0], true)]
    #[case::back_among_known(&[14, 12], &[2, 1], true)]
    #[case::back_after_new(&[14, 99, 16], &[2, 45, 3], true)]
    fn sorted_keys_may_lie_behind_known_ones(
        #[case] keys: &[i64],
        #[case] expected: &[u32],
        #[case] has_tables: bool,
    ) {
        let (mut words, mut strings, mut ids) =
            (Words::default(), Strings::default(), [0; BLOCK_LEN]);
        let known = Vec::from_iter((10..100).step_by(2));
        for (keys, expected) in [(&known[..], &Vec::from_iter(0..45)[..]), (keys, expected)] {
            assert_eq!(number(&mut words, keys), expected);
            let texts = Vec::from_iter(keys.iter().map(|key| format!("{key:02}")));
            let all = RowMask::first(keys.len());
            strings.number(|row| texts[row].as_bytes(), &all, 0, &mut ids).unwrap();
            assert_eq!(&ids[..keys.len()], expected);
        }
        assert_eq!([words.has_tables, strings.has_table], [has_tables; 2]);
    }

    #[test]
    fn strings_that_differ_in_any_one_byte_or_in_length_differ() {
        let with_one = |len: usize| {
            (0..=len).map(move |at| Vec::from_iter((0..len).map(|byte| u8::from(byte == at))))
        };
        let all = Vec::from_iter((0..70).rev().flat_map(with_one));
        let (mut strings, mut ids) = (Strings::default(), [0; BLOCK_LEN]);
        for numbers in block_ranges(all.len()).chain(block_ranges(all.len())) {
            strings
                .number(
                    |row| &all[numbers.start + row],
                    &RowMask::first(numbers.len()),
                    0,
                    &mut ids,
                )
                .unwrap();
            assert!(numbers.zip(ids).all(|(number, id)| number == id as usize));
        }
        assert!(
            all.windows(2)
                .all(|pair| are_equal(&pair[0], &pair[0]) && !are_equal(&pair[0], &pair[1]))
        );
    }

    #[test]
    fn strings_with_the_same_hash_differ() {
        let (mut strings, mut ids) = (Strings::default(), [0; BLOCK_LEN]);
        let known: [&[u8]; 2] = [b"the second", b"the first"];
        strings.number(|row| known[row], &RowMask::first(2), 0, &mut ids).unwrap();
        // As if the next string had the hash of string 0.
        let word = strings.hashed.word_of(b"a newcomer");
        strings.hashed.add(word, 0);
        for _ in 0..2 {
            strings.number(|_| b"a newcomer", &RowMask::first(2), 0, &mut ids).unwrap();
            assert_eq!(ids[..2], [2, 2]);
        }
    }

    #[test]
    fn a_word_keeps_its_number_when_it_gets_a_place() {
        let (mut words, mut expected) = (Words::default(), HashMap::new());
        let keys = Vec::from_iter((0..200_000i64).map(|row| row % 90_001 * 7919 % 1_000_003 - 50));
        for block in keys.chunks(BLOCK_LEN) {
            for (key, found) in block.iter().zip(number(&mut words, block)) {
                let next = expected.len() as u32;
                assert_eq!(found, *expected.entry(key).or_insert(next));
            }
        }
        assert!(words.direct.len() > 1_000_000);
    }
}
