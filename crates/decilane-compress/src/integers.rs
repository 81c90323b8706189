//! Integers to be compressed, with what is known of them.

use std::ops::Range;

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, Buffer, PrimitiveArray, Validity};
use decilane_dtype::{PType, Result, i256};

const STRETCHES: usize = 32;
const STRETCH_LEN: usize = 32;

/// Short stretches from all over `0..len`. Their places vary, so that a period in the data does
/// not hide from them.
pub(crate) fn sampled_rows(len: usize) -> impl Iterator<Item = Range<usize>> {
    let part = len.div_ceil(STRETCHES).max(STRETCH_LEN);
    (0..len).step_by(part).enumerate().map(move |(index, start)| {
        let start = start + index.wrapping_mul(0x9e37_79b9) % (part - STRETCH_LEN + 1);
        start.min(len)..len.min(start + STRETCH_LEN)
    })
}

/// Replaces what lies under each null by a neighbour's value, which widens no range and ends no run.
pub(crate) fn fill_nulls(array: &PrimitiveArray, validity: &Validity) -> Result<PrimitiveArray> {
    let Validity::Bitmap(is_valid) = validity else {
        return Ok(array.clone());
    };
    let mut words = array.to_words()?.to_vec();
    let (mut last, mut done) = (is_valid.ones().next().map_or(0, |row| words[row]), 0);
    for row in is_valid.ones() {
        words[done..row].fill(last);
        (last, done) = (words[row], row + 1);
    }
    words[done..].fill(last);
    PrimitiveArray::from_words(words, array.ptype(), array.validity()?)
}

/// An array with a valid row. Values are held as their 64 bits, extended by sign.
pub(crate) struct Integers {
    /// With its nulls filled.
    pub(crate) array: PrimitiveArray,
    pub(crate) words: Buffer<u64>,
    pub(crate) validity: Validity,
    pub(crate) null_count: usize,
    pub(crate) least: u64,
    pub(crate) greatest: u64,
    /// Not counting those that nulls break.
    pub(crate) run_count: usize,
    /// Sorted as unsigned.
    pub(crate) sample: Vec<u64>,
    /// Sampled differences from each row to the next, sorted as unsigned.
    pub(crate) steps: Vec<u64>,
}

impl Integers {
    pub(crate) fn try_new(array: &PrimitiveArray) -> Result<Self> {
        let validity = array.validity()?;
        let array = fill_nulls(array, &validity)?;
        let words = array.to_words()?;
        let (all, flip) = (&words[..], u64::from(array.ptype().is_unsigned_int()) << 63);
        let (least, greatest, run_count) = decilane_lanes::internal::vectorized(
            #[inline(always)]
            || {
                let keys = all.iter().map(|word| (word ^ flip) as i64);
                let (least, greatest) = keys
                    .fold((i64::MAX, i64::MIN), |(low, high), key| (low.min(key), high.max(key)));
                let changes = all.iter().zip(&all[1..]).filter(|(a, b)| a != b).count();
                (least as u64 ^ flip, greatest as u64 ^ flip, changes + 1)
            },
        );
        let (mut sample, mut steps) = (Vec::new(), Vec::new());
        for rows in sampled_rows(all.len()) {
            sample.extend(rows.clone().filter(|&row| validity.is_valid(row)).map(|row| all[row]));
            steps.extend(all[rows].windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
        }
        if sample.is_empty() {
            sample = vec![least, greatest];
        }
        sample.sort_unstable();
        steps.sort_unstable();
        let null_count = all.len() - validity.valid_count(all.len());
        Ok(Self { array, words, validity, null_count, least, greatest, run_count, sample, steps })
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn ptype(&self) -> PType {
        self.array.ptype()
    }

    /// The number that a word stands for.
    pub(crate) fn value(&self, word: u64) -> i256 {
        if self.ptype().is_signed_int() { (word as i64).into() } else { word.into() }
    }

    pub(crate) fn has_negatives(&self) -> bool {
        self.value(self.least).is_negative()
    }

    /// The bits of the distance from the least value to the greatest.
    pub(crate) fn range_bits(&self) -> u32 {
        bit_width(self.greatest.wrapping_sub(self.least))
    }
}

pub(crate) fn bit_width(word: u64) -> u32 {
    u64::BITS - word.leading_zeros()
}
