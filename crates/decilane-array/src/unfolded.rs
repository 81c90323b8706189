//! How large a batch becomes when it is decoded, and cutting it by that.
//!
//! A few bytes of a dictionary, a run or a constant can stand for any amount of text, so neither a
//! batch's rows nor its buffers tell how much memory its reader will need.

use std::sync::LazyLock;

use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, DecimalDType, Nullability, Result};
use decilane_lanes::{BLOCK_LEN, LaneVec};

use crate::arrays::BinaryArrayInternals;
use crate::driver::for_each_block;
use crate::{Array, ArrayRef, Batch, BinaryArray, DecimalArray, Validity, sum};

/// What is allowed for each value, beside its text.
const BYTES_PER_VALUE: usize = 8;
/// Text whose length has at most this many bits is not worth adding up, for a cut or for an estimate.
const SHORT_TEXT_BITS: u32 = 4;
const ESTIMATED_TEXT_BITS: u32 = 6;

/// The type of the lengths of text. Unlike integers, decimals know how large they are.
pub static TEXT_LENGTH: LazyLock<DType> = LazyLock::new(|| {
    DType::Decimal(DecimalDType::try_new(18, 0).expect("a possible type"), Nullability::Nullable)
});

/// The bytes of each row, unless the array is neither text nor bytes, or cannot be decoded.
pub fn text_lengths(array: &ArrayRef) -> Option<ArrayRef> {
    let text = BinaryArray::of(array).ok()?;
    let lengths = Vec::from_iter(text.offsets().windows(2).map(|ends| ends[1] - ends[0]));
    let lengths = DecimalArray::try_new(lengths, TEXT_LENGTH.as_decimal()?, Validity::AllValid);
    lengths.ok().map(Array::into_array)
}

/// About the bytes in the rows of an array, which are none unless it is text or bytes.
pub fn text_bytes(array: &ArrayRef) -> usize {
    if !array.dtype().has_byte_rows() {
        return 0;
    }
    let lengths = array.encoding().repeated_text_lengths();
    let repeated = lengths.and_then(|lengths| total_length(&lengths, ESTIMATED_TEXT_BITS));
    repeated.unwrap_or_else(|| array.nbytes())
}

/// If the lengths have at most `short_bits`, each counts as the most that they can be.
fn total_length(lengths: &ArrayRef, short_bits: u32) -> Option<usize> {
    match lengths.magnitude_bits() {
        bits if bits <= short_bits => Some(lengths.len().saturating_mul(1 << bits)),
        _ => usize::try_from(sum(lengths).ok()?.as_integer()?.to_i128()?).ok(),
    }
}

impl Batch {
    fn repeated_text_lengths(&self) -> impl Iterator<Item = ArrayRef> {
        let texts = self.columns().iter().filter(|column| column.dtype().has_byte_rows());
        texts.filter_map(|column| column.encoding().repeated_text_lengths())
    }

    fn repeated_text_bytes(&self, short_bits: u32) -> usize {
        let total = |lengths: ArrayRef| total_length(&lengths, short_bits);
        self.repeated_text_lengths().filter_map(total).fold(0, usize::saturating_add)
    }
}

#[easy_ext::ext(BatchInternals)]
#[doc(hidden)]
pub impl Batch {
    /// About the size of the buffers, and of the text that they repeat.
    fn unfolded_bytes(&self) -> usize {
        self.nbytes().saturating_add(self.repeated_text_bytes(ESTIMATED_TEXT_BITS))
    }

    /// Cuts the batch into pieces of so many rows. One with no rows has none.
    fn cut_by_rows(&self, rows: usize) -> Result<Vec<Batch>> {
        let piece = |start: usize| self.slice(start..self.len().min(start + rows));
        (0..self.len()).step_by(rows).map(piece).collect()
    }

    /// Cuts the batch into pieces that each decode to about `max_bytes` more than they hold, or
    /// have one row.
    fn cut_by_bytes(self, max_bytes: usize) -> Result<Vec<Batch>> {
        // However wide the table is, a piece of short values has at least one block.
        let width = (BYTES_PER_VALUE * self.columns().len()).min(max_bytes / BLOCK_LEN / 2);
        let fits = |short_bits| {
            (width * self.len()).saturating_add(self.repeated_text_bytes(short_bits)) <= max_bytes
        };
        // The longest text most often settles it, without a look at each row.
        if fits(u16::BITS) || fits(SHORT_TEXT_BITS) {
            return Ok(vec![self]);
        }
        let mut row_bytes = vec![width; self.len()];
        for lengths in self.repeated_text_lengths() {
            add_lengths(&lengths, &mut row_bytes)?;
        }
        let mut pieces = Vec::new();
        let mut start = 0;
        while start < self.len() {
            let end = start + piece_len(&row_bytes[start..], max_bytes);
            pieces.push(self.slice(start..end)?);
            start = end;
        }
        Ok(pieces)
    }
}

fn add_lengths(lengths: &ArrayRef, row_bytes: &mut [usize]) -> Result<()> {
    let mut scratch = LaneVec::default();
    let mut blocks_of_rows = row_bytes.chunks_mut(BLOCK_LEN);
    for_each_block(lengths, |block, valid| {
        let row_bytes = blocks_of_rows.next().unwrap_or_default();
        let lengths = block.to_slice::<i64>(&mut scratch);
        for (row, (bytes, &length)) in row_bytes.iter_mut().zip(lengths).enumerate() {
            *bytes +=
                if valid.is_none_or(|valid| valid.contains(row)) { length as usize } else { 0 };
        }
        Ok(())
    })
}

/// Pieces end at whole blocks where they can, as packed values do.
fn piece_len(row_bytes: &[usize], max_bytes: usize) -> usize {
    let mut total = 0;
    let fitting = row_bytes.iter().take_while(|&bytes| {
        total += bytes;
        total <= max_bytes
    });
    match fitting.count() {
        len if len == row_bytes.len() => len,
        len @ ..BLOCK_LEN => len.max(1),
        len => len - len % BLOCK_LEN,
    }
}
