//! Numbering the pairs of two numbers, of which each row has one.

use decilane_dtype::{CompareOp, Result};
use decilane_lanes::internal::{Interval, look_up, vectorized};
use decilane_lanes::{BLOCK_LEN, Block, LaneType, LaneVec, Lanes, RowMask};

use super::numbering::{Ids, Words};

/// While there can be no more pairs than this, a block's are found by shuffles.
const FEW_PAIRS: usize = 128;

/// In the table of few pairs, one that no row has had yet.
const UNKNOWN: u8 = u8::MAX;

/// The bits of each number in a pair of small ones, whose word is then small too.
const SMALL_BITS: u32 = 8;

#[inline(always)]
fn pair(first: u32, second: u32) -> i64 {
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

#[derive(Default)]
pub(super) struct Pairs {
    numbering: Words,
    words: Vec<i64>,
    table: Vec<u8>,
    codes: LaneVec,
    found: LaneVec,
    scratch: [LaneVec; 2],
}

impl Pairs {
    /// As [`Words::close`].
    pub(super) fn close(&mut self) {
        self.numbering.close();
    }

    /// The word of each pair, by its number.
    pub(super) fn words(&self) -> &[i64] {
        &self.numbering.values
    }

    /// Numbers the pairs of the rows in `keep`.
    pub(super) fn number(&mut self, mut rows: PairedRows<'_>, keep: &RowMask) -> Result<()> {
        if rows.first_count.saturating_mul(rows.second_count) <= FEW_PAIRS
            && self.find_among_few(&mut rows, keep)
        {
            return Ok(());
        }
        self.words.resize(BLOCK_LEN, 0);
        let numbers = rows.first.iter().zip(rows.second);
        let words = self.words.iter_mut();
        vectorized(
            #[inline(always)]
            move || words.zip(numbers).for_each(|(word, (&a, &b))| *word = pair(a, b)),
        );
        self.numbering.number(&self.words, keep, 0, rows.first)
    }

    /// Does nothing, and returns `false`, if one of the pairs is new.
    fn find_among_few(&mut self, rows: &mut PairedRows<'_>, keep: &RowMask) -> bool {
        let stride = rows.second_count as u32;
        let code_of = move |first: u32, second: u32| {
            (first as u8).wrapping_mul(stride as u8).wrapping_add(second as u8)
        };
        self.table.clear();
        self.table.resize(rows.first_count * rows.second_count, UNKNOWN);
        for (&word, number) in self.numbering.values.iter().zip(0..) {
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
