//! Numbering the pairs of two numbers, of which each row has one.

use decilane_dtype::{CompareOp, Result};
use decilane_lanes::internal::{Interval, look_up, vectorized};
use decilane_lanes::{BLOCK_LEN, Block, LaneType, LaneVec, Lanes, RowMask};

use super::numbering::{Ids, Words};
use super::runs::{Runs, Side};

/// While there can be no more pairs than this, a block's are found by shuffles.
const FEW_PAIRS: usize = 128;

/// In the table of few pairs, one that no row has had yet.
const UNKNOWN: u8 = u8::MAX;

/// The bits of each number in a pair of small ones, whose word is then small too.
const SMALL_BITS: u32 = 8;

#[inline(always)]
pub(super) fn pair(first: u32, second: u32) -> i64 {
    if (first | second) >> SMALL_BITS == 0 {
        i64::from(first << SMALL_BITS | second)
    } else {
        !(i64::from(first) << 32 | i64::from(second))
    }
}

pub(super) fn unpair(word: i64) -> (u32, u32) {
    if word >= 0 {
        (word as u32 >> SMALL_BITS, word as u32 % (1 << SMALL_BITS))
    } else {
        ((!word >> 32) as u32, !word as u32)
    }
}

/// The two numbers of each row of a block, and how many there are of each kind.
pub(super) struct PairedRows<'a> {
    /// These are replaced by the numbers of the pairs.
    pub(super) first: &'a mut Ids,
    pub(super) second: &'a Ids,
    pub(super) first_count: usize,
    pub(super) second_count: usize,
}

/// Pairs start as runs of their first numbers. When one of those comes back, they are tried as runs of their second ones.
enum Numbering {
    InRuns(Runs),
    ByTable(Words),
}

impl Default for Numbering {
    fn default() -> Self {
        Self::InRuns(Runs::of(Side::First))
    }
}

impl Numbering {
    fn words(&self) -> &[i64] {
        match self {
            Self::InRuns(runs) => &runs.words,
            Self::ByTable(words) => &words.values,
        }
    }

    /// The next way to number the pairs, once `ended` cannot. The pairs so far keep their numbers.
    fn after(ended: Runs, rows: &PairedRows<'_>) -> Result<Self> {
        if ended.side == Side::First
            && let Some(runs) = in_runs_of_second(&ended.words, rows)?
        {
            return Ok(Self::InRuns(runs));
        }
        Words::with_tables(ended.words).map(Self::ByTable)
    }
}

/// Numbers some distinct pairs again, if their second numbers come in runs. Only the counts of `later` are used.
fn in_runs_of_second(words: &[i64], later: &PairedRows<'_>) -> Result<Option<Runs>> {
    let mut runs = Runs::of(Side::Second);
    let (mut first, mut second) = ([0; BLOCK_LEN], [0; BLOCK_LEN]);
    for block in words.chunks(BLOCK_LEN) {
        for (row, &word) in block.iter().enumerate() {
            (first[row], second[row]) = unpair(word);
        }
        let mut rows = PairedRows { first: &mut first, second: &second, ..*later };
        if !runs.number(&mut rows, &RowMask::first(block.len()))? {
            return Ok(None);
        }
    }
    Ok(Some(runs))
}

#[derive(Default)]
pub(super) struct Pairs {
    numbering: Numbering,
    words: Vec<i64>,
    table: Vec<u8>,
    codes: LaneVec,
    found: LaneVec,
    scratch: [LaneVec; 2],
}

impl Pairs {
    /// As [`Words::close`].
    pub(super) fn close(&mut self) {
        match &mut self.numbering {
            Numbering::InRuns(runs) => runs.close(),
            Numbering::ByTable(words) => words.close(),
        }
    }

    /// The word of each pair, by its number.
    pub(super) fn words(&self) -> &[i64] {
        self.numbering.words()
    }

    /// Numbers the pairs of the rows in `keep`.
    pub(super) fn number(&mut self, mut rows: PairedRows<'_>, keep: &RowMask) -> Result<()> {
        if rows.first_count.saturating_mul(rows.second_count) <= FEW_PAIRS
            && self.find_among_few(&mut rows, keep)
        {
            return Ok(());
        }
        let by_table = loop {
            match &mut self.numbering {
                Numbering::ByTable(words) => break words,
                Numbering::InRuns(runs) => {
                    if runs.number(&mut rows, keep)? {
                        return Ok(());
                    }
                    self.numbering = Numbering::after(std::mem::take(runs), &rows)?;
                }
            }
        };
        self.words.resize(BLOCK_LEN, 0);
        let numbers = rows.first.iter().zip(rows.second);
        let words = self.words.iter_mut();
        vectorized(
            #[inline(always)]
            move || words.zip(numbers).for_each(|(word, (&a, &b))| *word = pair(a, b)),
        );
        by_table.number(&self.words, keep, 0, rows.first)
    }

    /// Does nothing, and returns `false`, if one of the pairs is new.
    fn find_among_few(&mut self, rows: &mut PairedRows<'_>, keep: &RowMask) -> bool {
        let stride = rows.second_count as u32;
        let code_of = move |first: u32, second: u32| {
            (first as u8).wrapping_mul(stride as u8).wrapping_add(second as u8)
        };
        self.table.clear();
        self.table.resize(rows.first_count * rows.second_count, UNKNOWN);
        for (&word, number) in self.numbering.words().iter().zip(0..) {
            let (first, second) = unpair(word);
            self.table[usize::from(code_of(first, second))] = number;
        }

        let numbers = rows.first.iter().zip(rows.second);
        let codes = self.codes.overwrite::<u8>(BLOCK_LEN).iter_mut();
        vectorized(
            #[inline(always)]
            move || codes.zip(numbers).for_each(|(code, (&a, &b))| *code = code_of(a, b)),
        );
        self.found.reset(LaneType::U8);
        let codes = Block::new(self.codes.lanes());
        look_up(Lanes::U8(&self.table), codes, &mut self.scratch[0], &mut self.found);

        let found = Block::new(self.found.lanes());
        let is_unknown = Interval::new(CompareOp::Eq, u64::from(UNKNOWN).into());
        let are_known = (is_unknown.test(found, &mut self.scratch) & *keep).is_empty();
        if are_known {
            rows.first.copy_from_slice(found.to_slice(&mut self.scratch[0]));
        }
        are_known
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use decilane_lanes::block_ranges;
    use rand::prelude::*;
    use rstest::rstest;

    use super::*;

    const ROWS: u32 = 10_000;

    /// Numbers most of the rows, compares that with a plain map, and returns the side that is in runs at the end.
    fn side_in_runs(pair_of: fn(u32, u32) -> (u32, u32)) -> Option<Side> {
        let rng = &mut SmallRng::seed_from_u64(15);
        let (mut pairs, mut expected) = (Pairs::default(), HashMap::new());
        let (mut first_count, mut second_count) = (0, 0);
        for (index, rows) in block_ranges(ROWS as usize).enumerate() {
            let share = [1.0, 0.7, 0.0][index % 3];
            let keep = RowMask::from_fn(rows.len(), |_| rng.random_bool(share));
            // A row that is not kept may hold anything.
            let (mut first, mut second) = ([u32::MAX; BLOCK_LEN], [u32::MAX; BLOCK_LEN]);
            let mut numbers = Vec::new();
            for row in keep.rows() {
                (first[row], second[row]) = pair_of((rows.start + row) as u32, rng.random());
                first_count = first_count.max(first[row] as usize + 1);
                second_count = second_count.max(second[row] as usize + 1);
                let next = expected.len() as u32;
                numbers.push(*expected.entry((first[row], second[row])).or_insert(next));
            }
            let rows = PairedRows { first: &mut first, second: &second, first_count, second_count };
            pairs.number(rows, &keep).unwrap();
            assert_eq!(Vec::from_iter(keep.rows().map(|row| first[row])), numbers);
        }
        pairs.close();
        let found = pairs.words().iter().map(|&word| unpair(word)).zip(0..);
        assert_eq!(HashMap::from_iter(found), expected);
        assert_eq!(pairs.words().len(), expected.len());
        match pairs.numbering {
            Numbering::InRuns(runs) => Some(runs.side),
            Numbering::ByTable(_) => None,
        }
    }

    #[rstest]
    #[case::sorted(|row, _| (row / 12, 3 - row / 3 % 4), Some(Side::First))]
    #[case::sorted_by_first(|row, random| (row / 7, random % 5), Some(Side::First))]
    #[case::long_runs(|row, random| (row / 2500, random % 900), Some(Side::First))]
    #[case::few(|row, random| (row / 2500, random % 3), Some(Side::First))]
    #[case::descending(|row, random| ((ROWS - row) / 7, random % 5), Some(Side::First))]
    #[case::nulls_last(|row, random| ((row / 7 + 1) * u32::from(row < 9500), random % 5), Some(Side::First))]
    #[case::sorted_by_second(|row, random| (random % 5, row / 7), Some(Side::Second))]
    #[case::by_both_and_then_second(|row, _| (row / 3 % 1500, row / 6), Some(Side::Second))]
    #[case::sorted_twice(|row, random| (row % 6500 / 7, random % 5), None)]
    #[case::one_row_comes_back(|row, random| (if row == 6500 { 9 } else { row / 7 }, random % 5), None)]
    #[case::back_at_a_border(|row, random| (if row / 1024 == 3 { 0 } else { row / 1024 }, random % 500), None)]
    #[case::second_comes_back(|row, random| (random % 5, row % 6500 / 7), None)]
    #[case::scattered(|_, random| (random % 70, random / 70 % 300), None)]
    fn pairs_get_a_table_only_when_neither_number_comes_in_runs(
        #[case] pair_of: fn(u32, u32) -> (u32, u32),
        #[case] expected: Option<Side>,
    ) {
        assert_eq!(side_in_runs(pair_of), expected);
    }
}
