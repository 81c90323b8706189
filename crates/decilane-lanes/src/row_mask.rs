//! One bit for each row of a block.

use std::ops::{BitAnd, BitOr};

use crate::BLOCK_LEN;
use crate::simd::{limb_by_limb, vectorized};

const WORDS: usize = BLOCK_LEN / 64;

/// A set of the rows of a block. Row `i` is bit `i % 64` of word `i / 64`. Rows past the end of
/// the block are never in it.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct RowMask([u64; WORDS]);

/// The derived one calls `memcmp`.
impl PartialEq for RowMask {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).fold(0, |differences, (a, b)| differences | a ^ b) == 0
    }
}

impl RowMask {
    /// No row.
    pub const NONE: Self = Self([0; WORDS]);

    /// The first `len` rows.
    #[inline]
    pub fn first(len: usize) -> Self {
        if len >= BLOCK_LEN {
            return Self([u64::MAX; WORDS]);
        }
        let mut words = [0; WORDS];
        words[..len / 64].fill(u64::MAX);
        words[len / 64] = (1 << (len % 64)) - 1;
        Self(words)
    }

    /// The rows among the first `len` that pass a test.
    pub fn from_fn(len: usize, mut test: impl FnMut(usize) -> bool) -> Self {
        let mut mask = Self::NONE;
        for row in 0..len {
            mask.0[row / 64] |= u64::from(test(row)) << (row % 64);
        }
        mask
    }

    /// The bits.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    /// The bits, to be changed.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    /// Whether a row is in the set.
    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    /// The number of rows.
    #[inline]
    pub fn count(&self) -> usize {
        // The baseline of x86-64 has no instruction for this.
        vectorized(
            #[inline(always)]
            || self.0.iter().map(|word| word.count_ones() as usize).sum(),
        )
    }

    /// Whether there is no row.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// The rows that are not in `other`.
    #[inline]
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }

    /// The rows, in order.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = usize> {
        let (mut index, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(index * 64 + bit)
        })
    }

    /// Visits the rows in order. It is quicker than [`rows`](Self::rows) where most are in the set.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for (index, &word) in self.0.iter().enumerate() {
            if word == u64::MAX {
                for bit in 0..64 {
                    visit(index * 64 + bit);
                }
                continue;
            }
            let mut word = word;
            while word != 0 {
                visit(index * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// -1 for each row in the set and 0 for the others: the form in which loops vectorise.
    #[inline(always)]
    pub(crate) fn expand(&self) -> [i8; BLOCK_LEN] {
        static SPREAD: [[i8; 8]; 256] = {
            let mut table = [[0; 8]; 256];
            let mut bit = 0;
            while bit < 256 * 8 {
                table[bit / 8][bit % 8] = -(((bit / 8) >> (bit % 8) & 1) as i8);
                bit += 1;
            }
            table
        };
        let mut lanes = [0; BLOCK_LEN];
        let bytes: &[u8] = bytemuck::cast_slice(&self.0);
        for (eight, &byte) in lanes.as_chunks_mut().0.iter_mut().zip(bytes) {
            *eight = SPREAD[usize::from(byte)];
        }
        lanes
    }
}

#[easy_ext::ext(RowMaskInternals)]
#[doc(hidden)]
pub impl RowMask {
    /// Appends the rows, counted from `first`. Where they are few, almost no branch is mispredicted.
    fn append_rows(&self, first: u64, rows: &mut Vec<u64>) {
        const STEP: usize = 4;
        let (start, count) = (rows.len(), self.count());
        rows.resize(start + count + STEP, 0);
        let slots = &mut rows[start..];
        limb_by_limb(
            #[inline(always)]
            move || {
                let mut end = 0;
                for (index, mut word) in self.0.into_iter().enumerate() {
                    let mut next = end;
                    end += word.count_ones() as usize;
                    loop {
                        for slot in &mut slots[next..][..STEP] {
                            *slot = first + 64 * index as u64 + u64::from(word.trailing_zeros());
                            word &= word.wrapping_sub(1);
                        }
                        next += STEP;
                        if word == 0 {
                            break;
                        }
                    }
                }
            },
        );
        rows.truncate(start + count);
    }
}

impl BitAnd for RowMask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }
}

impl BitOr for RowMask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

/// Sets `count` bits of a cleared word, from `row` on.
#[inline(always)]
pub(crate) fn put_bits(word: &mut u64, row: usize, count: usize, bits: u64) {
    if count >= 8 {
        // A mask register is stored as it is, with no shift.
        bytemuck::bytes_of_mut(word)[row / 8..][..count / 8]
            .copy_from_slice(&bits.to_le_bytes()[..count / 8]);
    } else {
        *word |= bits << row;
    }
}

/// The rows of a block of `len` that count: those in `valid`, or else all.
pub(crate) fn valid_rows(valid: Option<&RowMask>, len: usize) -> RowMask {
    valid.map_or_else(|| RowMask::first(len), |valid| *valid & RowMask::first(len))
}
