//! The schemes for integers: an estimate of each one's size, and its encoder.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, PrimitiveArray};
use decilane_dtype::{Result, i256};
use decilane_encodings::internal::{
    BitPackedArrayInternals, DeltaArrayInternals, Patches, RunEndArrayInternals,
    SparseArrayInternals,
};
use decilane_encodings::{
    BitPackedArray, DeltaArray, ForArray, PcoArray, RunEndArray, SequenceArray, SparseArray,
    ZigZagArray,
};

use crate::compressor::{Cascade, NODE_BYTES, smallest, stored_size};
use crate::integers::{Integers, bit_width};
use crate::packing::Packing;
use crate::{Scheme, dictionary};

/// The most schemes that encode one array, since estimates that are close may be in the wrong order.
const MAX_TRIALS: usize = 2;

/// The bytes of a scheme's result, without the validity, or `None` if it does not apply.
type Estimate = fn(&Integers, Cascade<'_>) -> Option<usize>;
type Encode = fn(&Integers, Cascade<'_>) -> Result<ArrayRef>;

const SCHEMES: [(Scheme, Estimate, Encode); 8] = [
    (Scheme::Sequence, estimate_sequence, encode_sequence),
    (Scheme::BitPacking, estimate_packed, encode_packed),
    (Scheme::FrameOfReference, estimate_for, encode_for),
    (Scheme::ZigZag, estimate_zigzag, encode_zigzag),
    (Scheme::RunEnd, estimate_run_end, encode_run_end),
    (Scheme::Sparse, estimate_sparse, encode_sparse),
    (Scheme::Dictionary, estimate_dictionary, encode_dictionary),
    (Scheme::Delta, estimate_delta, encode_delta),
];

/// The array has at least two rows that differ, in value or in being null.
pub(crate) fn compress(array: &PrimitiveArray, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let mut best = array.clone().into_array();
    if best.nbytes() <= NODE_BYTES / 2 {
        return Ok(best);
    }
    let integers = Integers::try_new(array)?;
    let permitted = SCHEMES.iter().filter(|(scheme, ..)| cascade.permits(*scheme));
    let mut ranked = Vec::from_iter(
        permitted.filter_map(|(_, estimate, encode)| Some((estimate(&integers, cascade)?, encode))),
    );
    ranked.sort_by_key(|(bytes, _)| *bytes);
    for (bytes, encode) in ranked.into_iter().take(MAX_TRIALS) {
        if bytes + NODE_BYTES < stored_size(&best) {
            best = smallest(best, [encode(&integers, cascade)?]);
        }
    }
    // A sample says little about Pco, whose tables are as large as the sample.
    if cascade.permits(Scheme::Pco)
        && array.ptype().byte_width() > 1
        && stored_size(&best) > 4 * NODE_BYTES
    {
        best = smallest(best, [PcoArray::encode(array)?.into()]);
    }
    Ok(best)
}

/// The bytes of `count` of the values, and of as many row numbers if `with_places`.
fn table_bytes(integers: &Integers, count: usize, with_places: bool) -> usize {
    let place_bits = if with_places { bit_width(integers.len() as u64) } else { 0 };
    count * (integers.range_bits() + place_bits) as usize / 8 + 2 * NODE_BYTES
}

fn compress_patches(patches: &Patches, cascade: Cascade<'_>, scheme: Scheme) -> Result<Patches> {
    let indices = cascade.for_places().compress(patches.indices())?;
    let values = cascade.below(scheme).compress(patches.values())?;
    Patches::try_new(indices, values, patches.offset())
}

fn first_step(integers: &Integers) -> i256 {
    integers.value(integers.words[1]).wrapping_sub(integers.value(integers.words[0]))
}

fn estimate_sequence(integers: &Integers, _: Cascade<'_>) -> Option<usize> {
    let (words, step) = (&integers.words, first_step(integers).to_i128()?);
    let is_even = words.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step as u64);
    // Equal steps may still wrap around, and then they do not span the range.
    let span = u128::from(integers.greatest.wrapping_sub(integers.least));
    let is_straight = step.unsigned_abs() * (words.len() as u128 - 1) == span;
    // Not every reader takes a step outside the type, such as a negative one for unsigned rows.
    let step_fits = integers.ptype().integer_range()?.contains(&step);
    (integers.null_count == 0 && is_even && is_straight && step_fits).then_some(0)
}

fn encode_sequence(integers: &Integers, _: Cascade<'_>) -> Result<ArrayRef> {
    let (dtype, base) = (integers.array.dtype().clone(), integers.value(integers.words[0]));
    SequenceArray::try_new(dtype, base, first_step(integers), integers.len()).map(Into::into)
}

/// Negative values could be patches, but readers may assume that a bit-packed array has none.
fn estimate_packed(integers: &Integers, _: Cascade<'_>) -> Option<usize> {
    let words = integers.sample.iter().copied();
    (!integers.has_negatives()).then(|| Packing::best(words, integers.len()).bytes)
}

fn encode_packed(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    pack(&integers.array, cascade)
}

fn pack(array: &PrimitiveArray, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let width = Packing::best(array.to_words()?.iter().copied(), array.len()).width;
    let packed = BitPackedArray::encode(array, width as usize)?;
    Ok(match packed.patches() {
        Some(patches) => {
            let patches = compress_patches(patches, cascade, Scheme::BitPacking)?;
            packed.with_patches(patches)?.into()
        }
        None => packed.into(),
    })
}

fn best_reference(integers: &Integers, cascade: Cascade<'_>) -> Option<(u64, Packing)> {
    let (type_bits, least) = (8 * integers.ptype().byte_width() as u32, integers.least);
    let offsets = integers.sample.iter().map(|word| word.wrapping_sub(least));
    let from_least = (least, Packing::best(offsets, integers.len()));
    if integers.ptype().is_signed_int() {
        // The offsets are signed too, and must not turn negative.
        return (integers.range_bits() < type_bits).then_some(from_least);
    }
    let on_circle = || Packing::best_on_circle(&integers.sample, type_bits, integers.len());
    let on_circle = cascade.is_opaque.then(on_circle);
    Some(on_circle.filter(|(_, packing)| packing.bytes < from_least.1.bytes).unwrap_or(from_least))
}

fn estimate_for(integers: &Integers, cascade: Cascade<'_>) -> Option<usize> {
    let (reference, packing) = best_reference(integers, cascade)?;
    (reference != 0).then_some(packing.bytes + NODE_BYTES)
}

fn encode_for(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let (reference, _) = best_reference(integers, cascade).expect("it had an estimate");
    let offsets = ForArray::encode(&integers.array, integers.value(reference))?;
    ForArray::try_new(pack(&offsets.child().execute()?, cascade)?, offsets.reference())
        .map(Into::into)
}

fn zigzag(word: u64) -> u64 {
    word << 1 ^ (word as i64 >> 63) as u64
}

fn estimate_zigzag(integers: &Integers, _: Cascade<'_>) -> Option<usize> {
    let folded = integers.sample.iter().copied().map(zigzag);
    integers.has_negatives().then(|| Packing::best(folded, integers.len()).bytes + NODE_BYTES)
}

fn encode_zigzag(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let folded = ZigZagArray::encode(&integers.array)?;
    // Whatever would suit the folded values suits these as well, and has been weighed already.
    ZigZagArray::try_new(pack(&folded.child().execute()?, cascade)?).map(Into::into)
}

fn estimate_run_end(integers: &Integers, _: Cascade<'_>) -> Option<usize> {
    let null_runs = integers.null_count.min(integers.len() - integers.null_count);
    let runs = integers.run_count + 2 * null_runs;
    (runs <= integers.len() / 2).then(|| table_bytes(integers, runs, true))
}

fn encode_run_end(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let runs = RunEndArray::encode(&integers.array)?;
    let values = cascade.below(Scheme::RunEnd).compress(runs.values())?;
    RunEndArray::try_new(cascade.for_places().compress(runs.ends())?, values).map(Into::into)
}

/// The most frequent value, where `None` is a null, and about how many rows differ from it.
fn commonest(integers: &Integers) -> (Option<i256>, usize) {
    let (len, valid) = (integers.len(), integers.len() - integers.null_count);
    let run =
        integers.sample.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).expect("a sample");
    match valid * run.len() / integers.sample.len() {
        count if count > integers.null_count => (Some(integers.value(run[0])), len - count),
        _ => (None, valid),
    }
}

fn estimate_sparse(integers: &Integers, _: Cascade<'_>) -> Option<usize> {
    let (_, others) = commonest(integers);
    let bytes = table_bytes(integers, others, true).saturating_sub(integers.validity.nbytes());
    (others <= integers.len() / 2).then_some(bytes)
}

fn encode_sparse(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let sparse = SparseArray::encode(&integers.array, commonest(integers).0)?;
    let patches = compress_patches(sparse.patches(), cascade, Scheme::Sparse)?;
    SparseArray::try_new(sparse.fill().clone(), patches, integers.len()).map(Into::into)
}

fn estimate_dictionary(integers: &Integers, cascade: Cascade<'_>) -> Option<usize> {
    integers.sample.windows(2).find(|pair| pair[0] == pair[1])?;
    let distinct = dictionary::estimate_distinct(&integers.words);
    let codes = Packing::best(dictionary::sample_codes(&integers.sample, distinct), integers.len());
    let table = table_bytes(integers, distinct, false);
    if !cascade.permits(Scheme::Delta) && !cascade.is_compact() {
        return Some(codes.bytes + table);
    }
    // The values are sorted, and lie that much closer to each other than those of the sample.
    let gaps = integers.sample.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0);
    let closer = (distinct / integers.sample.len()).max(1) as u64;
    let differences = Packing::best(gaps.map(|gap| gap / closer), distinct).bytes + distinct / 8;
    Some(codes.bytes + table.min(differences + 4 * NODE_BYTES))
}

fn encode_dictionary(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let (words, flip) = (&integers.words[..], u64::from(integers.ptype().is_signed_int()) << 63);
    dictionary::encode(&integers.array.clone().into(), |row| words[row] ^ flip, cascade)
}

fn estimate_delta(integers: &Integers, _: Cascade<'_>) -> Option<usize> {
    // Each lane starts with a difference of zero, and has a base.
    let steps = || integers.steps.iter().copied().chain([0]);
    let rising = Packing::best(steps(), integers.len());
    let either_way = Packing::best(steps().map(zigzag), integers.len());
    let bases = integers.len() / 8 + 3 * NODE_BYTES;
    Some(rising.bytes.min(either_way.bytes) + bases)
}

fn encode_delta(integers: &Integers, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let (plain, below) =
        (DeltaArray::encode(&integers.array)?, cascade.below(Scheme::Delta).opaque());
    let (bases, deltas) = (below.compress(plain.bases())?, below.compress(plain.deltas())?);
    DeltaArray::try_new(bases, deltas, 0..integers.len(), integers.validity.clone()).map(Into::into)
}
