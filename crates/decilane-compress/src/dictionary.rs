//! Dictionaries, for values of any type.

use std::hash::{BuildHasher, Hash};

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{ArrayRef, DictArray, PrimitiveArray};
use decilane_dtype::{PType, Result};
use foldhash::HashMap;

use crate::Scheme;
use crate::compressor::Cascade;
use crate::integers::sampled_rows;

/// A value is frequent if it fills one row in this many.
const FREQUENT_SHARE: usize = 256;

/// A stand-in for each code of a sorted sample, as wide as that code would be.
pub(crate) fn sample_codes<K: PartialEq>(
    sorted: &[K],
    distinct: usize,
) -> impl Iterator<Item = u64> {
    let runs = || sorted.chunk_by(|a, b| a == b).map(<[K]>::len);
    let is_frequent = |count: usize| count > 1 && count * FREQUENT_SHARE >= sorted.len();
    let frequent = runs().filter(|&count| is_frequent(count)).count();
    runs().flat_map(move |count| {
        let codes = if is_frequent(count) { frequent } else { distinct };
        std::iter::repeat_n(codes as u64 - 1, count)
    })
}

/// Linear counting: the more slots the values' hashes leave empty, the fewer values there are.
/// It takes every row, since a sample cannot tell how long the tail behind a few common values is.
pub(crate) fn estimate_distinct(words: &[u64]) -> usize {
    // A fixed seed keeps files reproducible.
    let hasher = foldhash::quality::FixedState::default();
    let slots = (words.len() / 4).max(1024).next_power_of_two();
    let mut is_empty = vec![true; slots];
    words.iter().for_each(|word| is_empty[hasher.hash_one(word) as usize & (slots - 1)] = false);
    let empty = is_empty.iter().filter(|&&is_empty| is_empty).count();
    let estimate = slots as f64 * (slots as f64 / empty as f64).ln();
    (estimate.round() as usize).clamp(1, words.len())
}

/// A dictionary of the array, if one is permitted and a sample shows that values repeat.
pub(crate) fn try_repeats<K: Hash + Ord + Copy>(
    array: &ArrayRef,
    key: impl Fn(usize) -> K,
    cascade: Cascade<'_>,
) -> Result<Option<ArrayRef>> {
    let validity = array.validity()?;
    let rows = sampled_rows(array.len()).flatten().filter(|&row| validity.is_valid(row));
    let mut sample = Vec::from_iter(rows.map(&key));
    let sample_len = sample.len();
    sample.sort_unstable();
    sample.dedup();
    let has_repeats = 50 * (sample_len - sample.len()) > sample_len;
    let has_many_nulls = 2 * validity.valid_count(array.len()) < array.len();
    // A sample misses the repeats among many values, such as addresses. A compact file can wait for a count.
    let is_worth_trying = has_repeats
        || has_many_nulls
        || cascade.is_compact() && a_tenth_repeats((0..array.len()).map(&key));
    if !cascade.permits(Scheme::Dictionary) || !is_worth_trying {
        return Ok(None);
    }
    encode(array, key, cascade).map(Some)
}

fn a_tenth_repeats<K: Hash>(keys: impl Iterator<Item = K>) -> bool {
    let hasher = foldhash::fast::FixedState::default();
    let hashes = Vec::from_iter(keys.map(|key| hasher.hash_one(key)));
    !hashes.is_empty() && 10 * estimate_distinct(&hashes) < 9 * hashes.len()
}

/// Sorted values compress well, often to a mere progression. But if a few of them fill most rows,
/// those come first, so that their codes are small and only the others need patches.
pub(crate) fn encode<K: Hash + Ord + Copy>(
    array: &ArrayRef,
    key: impl Fn(usize) -> K,
    cascade: Cascade<'_>,
) -> Result<ArrayRef> {
    let (validity, mut known, mut entries) = (array.validity()?, HashMap::default(), Vec::new());
    let mut codes = Vec::from_iter((0..array.len()).map(|row| {
        let code = validity.is_valid(row).then(|| {
            *known.entry(key(row)).or_insert_with_key(|&key| {
                entries.push((key, entries.len(), row as u64));
                entries.len() as u64 - 1
            })
        });
        code.unwrap_or(0)
    }));
    let mut counts = vec![0; entries.len()];
    codes.iter().for_each(|&code| counts[code as usize] += 1);
    let is_frequent = |count: usize| count * FREQUENT_SHARE >= codes.len();
    let frequent = Vec::from_iter(counts.iter().copied().filter(|&count| is_frequent(count)));
    let is_skewed =
        2 * frequent.iter().sum::<usize>() > codes.len() && 4 * frequent.len() <= counts.len();
    entries.sort_unstable_by_key(|&(key, code, _)| (is_skewed && !is_frequent(counts[code]), key));
    let mut sorted_codes = vec![0; entries.len()];
    entries.iter().zip(0..).for_each(|(&(_, code, _), sorted)| sorted_codes[code] = sorted);
    codes.iter_mut().for_each(|code| *code = sorted_codes[*code as usize]);

    // Pco takes no single bytes.
    let least_room = if cascade.is_compact() { 1 << 8 } else { 0 };
    let ptype = PType::unsigned_for((entries.len() as u64 - 1).max(least_room));
    let codes = PrimitiveArray::from_words(codes, ptype, validity)?.into();
    let first_rows = PrimitiveArray::from(Vec::from_iter(entries.iter().map(|&(.., row)| row)));
    let values = cascade.below(Scheme::Dictionary).compress(&array.take(&first_rows.into())?)?;
    DictArray::try_new(cascade.for_places().compress(&codes)?, values).map(Into::into)
}
