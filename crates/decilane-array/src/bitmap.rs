//! One bit for each row.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::{Result, bail};
use decilane_lanes::{BLOCK_LEN, RowMask, block_ranges};

use crate::Buffer;

/// Shared, immutable bits, least significant first, as in Arrow.
#[derive(Clone)]
pub struct Bitmap {
    bytes: Bytes,
    /// Below 8.
    offset: usize,
    len: usize,
}

impl Bitmap {
    /// The `len` bits that start `offset` bits into `bytes`.
    pub fn try_new(bytes: Bytes, offset: usize, len: usize) -> Result<Self> {
        if offset.checked_add(len).is_none_or(|end| end.div_ceil(8) > bytes.len()) {
            bail!(InvalidData, "{} bytes do not hold {len} bits from bit {offset}", bytes.len());
        }
        Ok(Self { bytes, offset: 0, len: offset + len }.slice(offset..offset + len))
    }

    /// `len` copies of one bit.
    pub fn repeat(bit: bool, len: usize) -> Self {
        Self { bytes: vec![if bit { u8::MAX } else { 0 }; len.div_ceil(8)].into(), offset: 0, len }
    }

    /// Builds a bitmap from the mask of each block.
    pub fn from_blocks(
        len: usize,
        mut block: impl FnMut(Range<usize>) -> Result<RowMask>,
    ) -> Result<Self> {
        let mut builder = BitmapBuilder::with_capacity(len);
        for rows in block_ranges(len) {
            builder.push_block(&block(rows.clone())?, rows.len());
        }
        Ok(builder.finish())
    }

    /// The number of bits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no bit.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes, and the position of the first bit in the first of them.
    pub fn as_raw(&self) -> (&Bytes, usize) {
        (&self.bytes, self.offset)
    }

    /// The bit of a row. Panics if it is out of bounds.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        assert!(row < self.len);
        let bit = self.offset + row;
        self.bytes[bit / 8] >> (bit % 8) & 1 == 1
    }

    /// The bits, in order.
    pub fn iter(&self) -> impl Iterator<Item = bool> {
        (0..self.len).map(|row| self.get(row))
    }

    /// The number of bits that are set.
    pub fn count_ones(&self) -> usize {
        block_ranges(self.len).map(|rows| self.block(rows).count()).sum()
    }

    /// The rows whose bit is set, in order.
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        block_ranges(self.len)
            .flat_map(|rows| self.block(rows.clone()).rows().map(move |row| rows.start + row))
    }

    /// The bits in `rows`. Panics if they are out of bounds.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.len);
        let (start, end) = (self.offset + rows.start, self.offset + rows.end);
        Self {
            bytes: self.bytes.slice(start / 8..end.div_ceil(8)),
            offset: start % 8,
            len: rows.len(),
        }
    }

    /// The bits of up to a block of rows. Panics if they are out of bounds.
    #[inline]
    pub fn block(&self, rows: Range<usize>) -> RowMask {
        assert!(rows.end <= self.len);
        let (start, end) = (self.offset + rows.start, self.offset + rows.end);
        let bytes = &self.bytes[start / 8..end.div_ceil(8)];
        let mut mask = RowMask::NONE;
        if bytes.len() == BLOCK_LEN / 8 && rows.len() == BLOCK_LEN {
            bytemuck::cast_slice_mut(mask.words_mut()).copy_from_slice(bytes);
            return mask;
        }
        let words = mask.words_mut();
        let (body, spill) = bytes.split_at(bytes.len().min(size_of_val(words)));
        bytemuck::cast_slice_mut(words)[..body.len()].copy_from_slice(body);
        if start % 8 != 0 {
            let mut above = u64::from(spill.first().copied().unwrap_or(0));
            for word in words.iter_mut().rev() {
                (*word, above) = (*word >> (start % 8) | above << (64 - start % 8), *word);
            }
        }
        mask & RowMask::first(rows.len())
    }

    /// The bits that are set in both, which must be equally long.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        let mut builder = BitmapBuilder::with_capacity(self.len);
        for rows in block_ranges(self.len) {
            builder.push_block(&(self.block(rows.clone()) & other.block(rows.clone())), rows.len());
        }
        builder.finish()
    }

    pub(crate) fn take(&self, rows: &[u64]) -> Self {
        let mut builder = BitmapBuilder::with_capacity(rows.len());
        for word in rows.chunks(64) {
            let bits = word
                .iter()
                .rev()
                .fold(0, |bits, &row| bits << 1 | u64::from(self.get(row as usize)));
            builder.push_word(bits, word.len());
        }
        builder.finish()
    }
}

impl PartialEq for Bitmap {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len
            && block_ranges(self.len).all(|rows| self.block(rows.clone()) == other.block(rows))
    }
}

impl FromIterator<bool> for Bitmap {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Self {
        let mut builder = BitmapBuilder::default();
        bits.into_iter().for_each(|bit| builder.push(bit));
        builder.finish()
    }
}

impl std::fmt::Debug for Bitmap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.iter().try_for_each(|bit| f.write_str(if bit { "1" } else { "0" }))
    }
}

/// A [`Bitmap`] under construction.
#[derive(Debug, Default)]
pub struct BitmapBuilder {
    /// Bits from `len` on are clear.
    words: Vec<u64>,
    len: usize,
}

impl BitmapBuilder {
    /// A builder with room for `len` bits.
    pub fn with_capacity(len: usize) -> Self {
        Self { words: Vec::with_capacity(len.div_ceil(64)), len: 0 }
    }

    /// Appends one bit.
    #[inline]
    pub fn push(&mut self, bit: bool) {
        self.push_word(bit.into(), 1);
    }

    /// Appends the first `len` rows of a mask.
    #[inline]
    pub fn push_block(&mut self, mask: &RowMask, len: usize) {
        if len == BLOCK_LEN && self.len.is_multiple_of(64) {
            self.len += len;
            return self.words.extend_from_slice(mask.words());
        }
        let mask = *mask & RowMask::first(len);
        let words = &mask.words()[..len.div_ceil(64)];
        if self.len.is_multiple_of(64) {
            self.words.extend_from_slice(words);
            self.len += len;
        } else {
            for (index, &word) in words.iter().enumerate() {
                self.push_word(word, (len - 64 * index).min(64));
            }
        }
    }

    /// Appends `len` copies of one bit.
    pub fn push_repeated(&mut self, bit: bool, len: usize) {
        for start in (0..len).step_by(64) {
            let count = (len - start).min(64);
            self.push_word(if bit { u64::MAX >> (64 - count) } else { 0 }, count);
        }
    }

    /// Appends a bitmap.
    pub fn extend(&mut self, bits: &Bitmap) {
        block_ranges(bits.len())
            .for_each(|rows| self.push_block(&bits.block(rows.clone()), rows.len()));
    }

    /// Appends 1 to 64 bits; the rest of `word` must be clear.
    #[inline]
    fn push_word(&mut self, word: u64, len: usize) {
        let used = self.len % 64;
        match self.words.last_mut() {
            Some(last) if used > 0 => {
                *last |= word << used;
                if used + len > 64 {
                    self.words.push(word >> (64 - used));
                }
            }
            _ => self.words.push(word),
        }
        self.len += len;
    }

    /// The bitmap.
    pub fn finish(self) -> Bitmap {
        let bytes = Buffer::from(self.words).bytes().slice(..self.len.div_ceil(8));
        Bitmap { bytes, offset: 0, len: self.len }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_at_every_offset_join_and_count() {
        let bits: Vec<bool> =
            (0..2200u32).map(|row| row.wrapping_mul(2_654_435_761) >> 13 & 1 == 1).collect();
        let bitmap = Bitmap::from_iter(bits.iter().copied());
        for start in 0..70 {
            for len in [0, 1, 63, 64, 65, 1023, 1024, 1025, 2100] {
                let (slice, expected) =
                    (bitmap.slice(start..start + len), &bits[start..start + len]);
                assert!(slice.ones().eq((0..len).filter(|&row| expected[row])));
                assert_eq!(slice.count_ones(), expected.iter().filter(|&&bit| bit).count());
                let mut joined = BitmapBuilder::default();
                joined.extend(&bitmap.slice(0..start));
                joined.extend(&slice);
                assert!(joined.finish().iter().eq(bits[..start + len].iter().copied()));
            }
        }
    }
}
