//! Whether a column chunk is worth a dictionary.
//!
//! The parquet crate starts one for every chunk, and gives it up once it is full. For a column of ids or
//! totals, that is a third of the time of writing, and makes the file no smaller.

use decilane_array::encoding::for_each_block;
use decilane_array::internal::Sortable;
use decilane_array::{Array, ArrayRef, ChunkedArray, PrimitiveArray};
use decilane_dtype::{DType, Result, i256};
use decilane_lanes::{LaneVec, RowMask};
use parquet::file::properties::DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT;

const SAMPLE_LEN: usize = 4096;

/// A shorter chunk gets its dictionary without a sample.
const LEAST_ROWS: usize = 8 * SAMPLE_LEN;

/// `false` if a sample shows that few values repeat, or that the dictionary would soon be full.
pub(super) fn is_worth_a_dictionary(pieces: &[ArrayRef]) -> Result<bool> {
    let len: usize = pieces.iter().map(ArrayRef::len).sum();
    if len < LEAST_ROWS {
        return Ok(true);
    }
    let column =
        ChunkedArray::try_new(pieces[0].dtype().clone(), pieces.iter().cloned())?.into_array();
    let sample = column.take(&PrimitiveArray::from(sampled_rows(len)).into_array())?;
    let mut values = valid_values(&sample)?;
    if values.len() < SAMPLE_LEN / 2 {
        return Ok(true);
    }
    values.sort_unstable();

    // Two of `len` rows with so many distinct values are equal with a chance of 1/distinct - 1/len.
    // If some values are commoner than others, this is too few, and the dictionary stays.
    let pairs_of = |count: usize| (count * (count - 1) / 2) as f64;
    let equal_pairs: f64 = values.chunk_by(|a, b| a == b).map(|equal| pairs_of(equal.len())).sum();
    let distinct = 1.0 / (equal_pairs / pairs_of(values.len()) + 1.0 / len as f64);

    let value_bytes = match column.dtype() {
        DType::UInt256(_) => 32,
        DType::Utf8(_) | DType::Binary(_) => {
            4 + values.iter().map(Vec::len).sum::<usize>() / values.len()
        }
        _ => 4,
    };
    let capacity = (DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT / value_bytes) as f64;
    let is_soon_full = distinct > 1.5 * capacity && len as f64 > 6.0 * capacity;
    if is_soon_full || distinct > 0.8 * len as f64 {
        return Ok(false);
    }
    match stored_bytes(column.dtype()).filter(|_| distinct > SAMPLE_LEN as f64) {
        Some(width) => {
            let distinct = count_distinct(&column)?;
            let code_bytes = distinct.log2().ceil() / 8.0;
            Ok(distinct * width + len as f64 * code_bytes < 0.95 * len as f64 * width)
        }
        None => Ok(true),
    }
}

/// Strings that are equal where the values are.
fn valid_values(sample: &ArrayRef) -> Result<Vec<Vec<u8>>> {
    if !sample.dtype().is_integer_backed() {
        let (sortable, validity) = (Sortable::of(sample)?, sample.validity()?);
        let valid_rows = (0..sample.len()).filter(|&row| validity.is_valid(row));
        return Ok(valid_rows.map(|row| sortable.get(row).to_vec()).collect());
    }
    let (mut values, mut scratch) = (Vec::new(), LaneVec::default());
    for_each_block(sample, |block, valid| {
        let numbers = block.to_slice::<i256>(&mut scratch);
        let valid = valid.copied().unwrap_or(RowMask::first(numbers.len()));
        valid.for_each(|row| values.push(numbers[row].to_le_bytes().to_vec()));
        Ok(())
    })?;
    Ok(values)
}

/// Of a value that Parquet stores as an integer.
fn stored_bytes(dtype: &DType) -> Option<f64> {
    let bytes = match dtype.as_decimal().map(|decimal| decimal.precision()) {
        Some(..=9) => 4,
        Some(..=18) => 8,
        Some(_) => return None,
        None => dtype.storage_ptype().filter(|_| !dtype.is_float())?.byte_width().max(4),
    };
    Some(bytes as f64)
}

/// Within a few percent for the rows of a chunk, by linear counting (Whang and others, 1990). A sample
/// cannot tell this of amounts, of which the small ones repeat and the large ones do not.
fn count_distinct(column: &ArrayRef) -> Result<f64> {
    const PLACE_BITS: u32 = 18;
    let (mut is_taken, mut scratch) = (vec![false; 1 << PLACE_BITS], LaneVec::default());
    for_each_block(column, |block, valid| {
        let words = block.to_slice::<i64>(&mut scratch);
        valid.copied().unwrap_or(RowMask::first(words.len())).for_each(|row| {
            is_taken[(scattered(words[row] as u64) >> (64 - PLACE_BITS)) as usize] = true;
        });
        Ok(())
    })?;
    let (places, free) = (is_taken.len() as f64, is_taken.iter().filter(|&&taken| !taken).count());
    Ok(places * (places / free.max(1) as f64).ln())
}

/// A hash that is the same in every run, as a file's bytes must be.
#[inline]
fn scattered(word: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = word.wrapping_mul(ODD);
    (mixed ^ mixed >> 32).wrapping_mul(ODD)
}

/// Distinct rows in no regular steps, which could fall in with values that come round and round.
fn sampled_rows(len: usize) -> Vec<u64> {
    let row_of = |index: u64| ((scattered(index) >> 32) * len as u64) >> 32;
    let mut rows = Vec::from_iter((0..SAMPLE_LEN as u64).map(row_of));
    rows.sort_unstable();
    rows.dedup();
    rows
}

#[cfg(test)]
mod tests {
    use decilane_array::{Utf8Array, Validity};

    use super::*;

    #[test]
    fn only_values_that_repeat_get_a_dictionary() {
        let of_numbers = |value: fn(i64) -> i64| {
            let numbers = PrimitiveArray::from(Vec::from_iter((0..300_000).map(value)));
            is_worth_a_dictionary(&[numbers.into_array()]).unwrap()
        };
        assert!(!of_numbers(|row| row * 7));
        assert!(of_numbers(|row| row / 4) && of_numbers(|row| row % 50_000) && of_numbers(|_| 1));

        assert!(!of_numbers(|row| if row % 8 == 0 { row % 1000 } else { row }));

        let of_addresses = |count: usize| {
            let texts = (0..300_000).map(|row| format!("{:042}", row % count));
            let texts = Utf8Array::from_strs(texts, Validity::NonNullable).unwrap();
            is_worth_a_dictionary(&[texts.into_array()]).unwrap()
        };
        assert!(of_addresses(20_000) && !of_addresses(100_000));
    }
}
