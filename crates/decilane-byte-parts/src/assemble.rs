//! From parts back to whole values: one block for a kernel, or the whole array.

use std::ops::Range;

use bytes::Bytes;
use decilane_array::{Array, BlockReader, Blocks, DecimalArray, PrimitiveArray, Validity};
use decilane_dtype::{DecimalType, Result, i256};
use decilane_lanes::internal::{BlockInternals, assemble_words, is_sign_extension};
use decilane_lanes::{Block, LaneVec, RowMask, block_ranges, check_precision};

use crate::DecimalByteParts;

/// The storage that holds a number of 64-bit words.
fn storage_for(words: usize) -> DecimalType {
    DecimalType::for_bits(64 * words as u32 - 1)
}

pub(crate) fn append_word(upper: i256, word: i256) -> i256 {
    let [a, b, c, _] = upper.to_words();
    i256::from_words([word.to_words()[0], a, b, c])
}

/// A reader for each significant part, most significant first.
pub(crate) fn word_readers(array: &DecimalByteParts) -> Result<Vec<Blocks<'_>>> {
    array.significant_parts().iter().map(|part| part.blocks()).collect()
}

/// One block of each significant part.
struct Words<'a> {
    blocks: [Block<'a>; 4],
    used: Range<usize>,
}

impl<'a> Words<'a> {
    fn read(readers: &'a mut [Blocks<'_>], rows: Range<usize>) -> Result<Self> {
        let (mut blocks, used) = ([Block::constant(i256::ZERO, 0); 4], 0..readers.len());
        for (block, reader) in blocks.iter_mut().zip(readers) {
            *block = reader.read(rows.clone())?;
        }
        blocks[0] = blocks[0].to_signed_words();
        Ok(Self { blocks, used })
    }

    fn as_slice(&self) -> &[Block<'a>] {
        &self.blocks[self.used.clone()]
    }

    /// Drops the words that are only sign bits here, so that a huge value widens only its block.
    fn trim(&mut self, valid: Option<&RowMask>, [a, b, ..]: &mut [LaneVec; 4]) {
        while let [upper, lower, ..] = *self.as_slice()
            && is_sign_extension([upper, lower], valid, [&mut *a, &mut *b])
        {
            self.used.start += 1;
            self.blocks[self.used.start] = lower.to_signed_words();
        }
    }

    fn bits(&self) -> u32 {
        self.as_slice()[0].bits() + 64 * (self.used.len() as u32 - 1)
    }

    /// The values in the narrowest lanes that hold these words. A single word is not copied.
    fn into_block(self, conversions: &mut [LaneVec; 4], scratch: &'a mut LaneVec) -> Block<'a> {
        let words = self.as_slice();
        if let [only] = *words {
            return only;
        }
        if words.iter().all(|word| word.as_constant().is_some()) {
            let value =
                words[1..].iter().map(|word| word.get(0)).fold(words[0].get(0), append_word);
            return Block::constant(value, words[0].len());
        }
        scratch.reset(storage_for(words.len()).into());
        assemble_words(words, conversions, scratch);
        Block::new(scratch.lanes()).bounded(self.bits())
    }
}

pub(crate) struct PartsReader<'a> {
    readers: Vec<Blocks<'a>>,
    validity: Validity,
    bits: u32,
    conversions: [LaneVec; 4],
}

impl<'a> PartsReader<'a> {
    pub(crate) fn try_new(array: &'a DecimalByteParts) -> Result<Self> {
        let readers = word_readers(array)?;
        // Only trimming looks at the nulls, and one word leaves nothing to trim.
        let validity = if readers.len() > 1 { array.validity()? } else { Validity::AllValid };
        Ok(Self {
            readers,
            validity,
            bits: array.magnitude_bits(),
            conversions: Default::default(),
        })
    }
}

impl BlockReader for PartsReader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let mut words = Words::read(&mut self.readers, rows.clone())?;
        words.trim(self.validity.block(rows).as_ref(), &mut self.conversions);
        Ok(words.into_block(&mut self.conversions, scratch).bounded(self.bits))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

/// Checks that every valid row fits the precision, and returns a bound on their bits.
pub(crate) fn checked_bits(array: &DecimalByteParts) -> Result<u32> {
    let (mut readers, validity) = (word_readers(array)?, array.validity()?);
    let (mut conversions, mut scratch) = Default::default();
    let (dtype, mut bits) = (array.decimal_dtype(), 0);
    for rows in block_ranges(array.len()) {
        let (mut words, valid) =
            (Words::read(&mut readers, rows.clone())?, validity.block(rows.clone()));
        words.trim(valid.as_ref(), &mut conversions);
        let top = &mut words.blocks[words.used.start];
        *top = top.measured(valid.as_ref());
        bits = bits.max(words.bits());
        if words.bits() >= dtype.max_unscaled().significant_bits() {
            check_precision(
                words.into_block(&mut conversions, &mut scratch),
                dtype,
                valid.as_ref(),
            )
            .map_err(|error| error.offset_row(rows.start as u64))?;
        }
    }
    Ok(bits)
}

pub(crate) fn to_decimal(array: &DecimalByteParts) -> Result<DecimalArray> {
    let (bytes, storage, validity) = if array.lower_parts().is_empty() {
        let msp = array.msp().execute::<PrimitiveArray>()?;
        let storage = DecimalType::for_bits(8 * msp.ptype().byte_width() as u32 - 1);
        (msp.bytes().clone(), storage, msp.validity()?)
    } else {
        let storage = storage_for(array.lower_parts().len() + 1);
        let mut values = LaneVec::try_with_capacity(storage.into(), array.len())?;
        let (mut readers, mut conversions) = (word_readers(array)?, Default::default());
        for rows in block_ranges(array.len()) {
            let words = Words::read(&mut readers, rows)?;
            assemble_words(words.as_slice(), &mut conversions, &mut values);
        }
        (Bytes::from_owner(values), storage, array.validity()?)
    };
    let (dtype, bits) = (array.decimal_dtype(), array.magnitude_bits());
    DecimalArray::from_proven_bytes(bytes, storage, dtype, validity, bits)
}
