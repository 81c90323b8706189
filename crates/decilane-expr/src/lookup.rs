//! Finding a value among many constants, for `in` and `case`.

use std::sync::Arc;

use decilane_array::internal::{BinaryArrayInternals, DictArrayInternals};
use decilane_array::{Array, ArrayRef, BinaryArray, DictArray, PrimitiveArray, Validity};
use decilane_dtype::{Result, i256};
use decilane_lanes::{LaneVec, RowMask};
use foldhash::{HashMap, HashMapExt};

use crate::execute::to_bitmap;
use crate::value::{Data, Value};

const SKETCH_BITS_PER_KEY: usize = 64;

/// A constant, in the form in which the subject holds it.
pub(crate) enum Key {
    Integer(i256),
    Text(Arc<[u8]>),
}

/// A table from constants to results. Result 0 is that of every other value.
#[derive(Debug)]
pub(crate) struct Lookup {
    /// The integers that fit a word, which is quicker to hash.
    words: HashMap<i64, u32>,
    integers: HashMap<i256, u32>,
    texts: HashMap<Arc<[u8]>, u32>,
    /// A bit for the [sketch](Self::sketch) of each text. Most other texts need no hash, and no search.
    sketches: Vec<u64>,
    /// It has no rows, and lends its values to every block.
    results: DictArray,
    /// Whether a null gives a null, and not result 0.
    keeps_nulls: bool,
}

/// Two are never merged.
impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Lookup {
    /// Each key comes with the position of its result. The first of equal keys counts.
    pub(crate) fn try_new(
        keys: Vec<(Key, u32)>,
        results: ArrayRef,
        keeps_nulls: bool,
    ) -> Result<Self> {
        let results =
            DictArray::try_new(PrimitiveArray::from(Vec::<u32>::new()).into_array(), results)?;
        let text_count = keys.iter().filter(|(key, _)| matches!(key, Key::Text(_))).count();
        let mut lookup = Self {
            words: HashMap::default(),
            integers: HashMap::default(),
            texts: HashMap::with_capacity(text_count),
            sketches: vec![0; (keys.len() * SKETCH_BITS_PER_KEY / 64).next_power_of_two()],
            results,
            keeps_nulls,
        };
        for (key, result) in keys.into_iter().rev() {
            match key {
                Key::Text(text) => {
                    let bit = lookup.sketch(&text);
                    lookup.sketches[bit / 64] |= 1 << (bit % 64);
                    lookup.texts.insert(text, result)
                }
                Key::Integer(integer) => {
                    let word = integer.to_i128().and_then(|integer| i64::try_from(integer).ok());
                    lookup.words.extend(word.map(|word| (word, result)));
                    lookup.integers.insert(integer, result)
                }
            };
        }
        Ok(lookup)
    }

    fn of_texts(&self, array: &ArrayRef) -> Result<Vec<u32>> {
        let texts = BinaryArray::of(array)?;
        let text = &texts.bytes()[..];
        let offsets = texts.offsets();
        let text_of = |row: usize| &text[offsets[row] as usize..offsets[row + 1] as usize];
        // Without a branch on each row, the loads of many rows are under way at once.
        let mut candidates = vec![0; texts.len()];
        let mut count = 0;
        for row in 0..texts.len() {
            let bit = self.sketch(text_of(row));
            candidates[count] = row;
            count += (self.sketches[bit / 64] >> (bit % 64) & 1) as usize;
        }
        let mut results = vec![0; texts.len()];
        for &row in &candidates[..count] {
            results[row] = self.texts.get(text_of(row)).copied().unwrap_or(0);
        }
        Ok(results)
    }

    /// A quick hash of a text's length and last bytes.
    #[inline]
    fn sketch(&self, text: &[u8]) -> usize {
        let of_short = || text.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let tail = text.last_chunk().map_or_else(of_short, |&tail| u64::from_be_bytes(tail));
        let mixed = (tail ^ text.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 32) as usize & (64 * self.sketches.len() - 1)
    }
}

/// Runs a lookup on the blocks of one batch.
pub(crate) struct LookupKernel<'a> {
    lookup: &'a Lookup,
    /// The rows of the batch. A dictionary with more values is not looked up ahead of them.
    batch_len: usize,
    /// The latest dictionary's values, and their results.
    dictionary: Option<(ArrayRef, Vec<u32>)>,
    scratch: LaneVec,
}

impl<'a> LookupKernel<'a> {
    pub(crate) fn new(lookup: &'a Lookup, batch_len: usize) -> Self {
        Self { lookup, batch_len, dictionary: None, scratch: LaneVec::default() }
    }

    pub(crate) fn run(&mut self, subject: &Value<'_>, len: usize) -> Result<ArrayRef> {
        let Lookup { words, integers, results, keeps_nulls, .. } = self.lookup;
        let mut codes = match subject.data {
            _ if subject.valid.is_some_and(RowMask::is_empty) => vec![0; len],
            Data::Integers(block) if block.bits() < i64::BITS => block
                .to_slice(&mut self.scratch)
                .iter()
                .map(|word: &i64| words.get(word).copied().unwrap_or(0))
                .collect(),
            Data::Integers(block) => block
                .to_slice(&mut self.scratch)
                .iter()
                .map(|wide: &i256| integers.get(wide).copied().unwrap_or(0))
                .collect(),
            Data::Other(array) => self.of_texts(array)?,
            Data::Bools(_) | Data::Parts(_) => unreachable!("the binder checked the type"),
        };
        let validity = match subject.valid {
            Some(valid) if *keeps_nulls => to_bitmap(valid, len).into(),
            Some(valid) => {
                RowMask::first(len).without(*valid).for_each(|row| codes[row] = 0);
                Validity::NonNullable
            }
            None => Validity::NonNullable,
        };
        results
            .with_other_codes(PrimitiveArray::try_new(codes, validity)?.into_array())
            .map(Array::into_array)
    }

    fn of_texts(&mut self, array: &ArrayRef) -> Result<Vec<u32>> {
        let Some(dict) =
            array.downcast::<DictArray>().filter(|dict| dict.values().len() <= self.batch_len)
        else {
            return self.lookup.of_texts(array);
        };
        let by_value = match self.dictionary.take() {
            Some((values, known))
                if std::ptr::addr_eq(values.encoding(), dict.values().encoding()) =>
            {
                known
            }
            _ => self.lookup.of_texts(dict.values())?,
        };
        let (_, by_value) = self.dictionary.insert((dict.values().clone(), by_value));
        let mut blocks = dict.codes().blocks()?;
        let codes = blocks.read(0..dict.len())?.to_slice::<u32>(&mut self.scratch);
        Ok(codes.iter().map(|&code| by_value.get(code as usize).copied().unwrap_or(0)).collect())
    }
}
