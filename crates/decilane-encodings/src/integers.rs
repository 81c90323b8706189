//! What the integer encodings share.

use std::ops::Range;

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, Buffer, Canonical, PrimitiveArray, Validity};
use decilane_dtype::{DType, DecimalType, PType, Result, bail, i256};
use decilane_lanes::{BLOCK_LEN, LaneType};

/// Evaluates an expression with `$U` as the unsigned integer of a type's size.
macro_rules! match_size {
    ($ptype:expr, |$U:ident| $body:expr) => {
        match $ptype.byte_width() {
            1 => {
                type $U = u8;
                $body
            }
            2 => {
                type $U = u16;
                $body
            }
            4 => {
                type $U = u32;
                $body
            }
            _ => {
                type $U = u64;
                $body
            }
        }
    };
}
pub(crate) use match_size;

pub(crate) fn integer_type(dtype: &DType) -> Result<PType> {
    match *dtype {
        DType::Primitive(ptype, _) if !ptype.is_float() => Ok(ptype),
        _ => bail!(InvalidType, "this encoding holds integers, not {dtype}"),
    }
}

pub(crate) fn lanes_of(ptype: PType) -> LaneType {
    LaneType::of_ptype(ptype).expect("checked to be an integer")
}

pub(crate) fn fits(value: i256, ptype: PType) -> bool {
    ptype.integer_range().zip(value.to_i128()).is_some_and(|(range, value)| range.contains(&value))
}

/// Decodes an integer-backed array through its block reader.
pub(crate) fn decode(array: &dyn Array) -> Result<Canonical> {
    Canonical::from_blocks(array, DecimalType::for_bits(array.magnitude_bits()))
}

/// The aligned blocks that hold `rows`, when the first row is `offset` into the first block, and
/// where those rows lie within them.
pub(crate) fn covering_blocks(offset: usize, rows: &Range<usize>) -> (Range<usize>, Range<usize>) {
    let (start, end) = (offset + rows.start, offset + rows.end);
    let skipped = start % BLOCK_LEN;
    (start / BLOCK_LEN..end.div_ceil(BLOCK_LEN), skipped..skipped + rows.len())
}

/// The rows in `blocks` of something that has `size` for each block.
pub(crate) fn scaled(blocks: &Range<usize>, size: usize) -> Range<usize> {
    blocks.start * size..blocks.end * size
}

/// The number of aligned blocks in an array that starts `offset` rows into its first.
pub(crate) fn block_count(offset: usize, len: usize) -> Result<usize> {
    match offset.checked_add(len).filter(|_| offset < BLOCK_LEN) {
        Some(end) => Ok(end.div_ceil(BLOCK_LEN)),
        None => bail!(InvalidData, "an offset of {offset} rows lies outside the first block"),
    }
}

/// Decodes integers that are places in something: not null, and not negative.
pub(crate) fn places(array: &ArrayRef, what: &str) -> Result<Buffer<u64>> {
    integer_type(array.dtype())?;
    let words = array.execute::<PrimitiveArray>()?.to_words()?;
    let any_bits = words.iter().fold(0, |any, word| any | word);
    if any_bits > i64::MAX as u64 || array.validity()?.valid_count(words.len()) < words.len() {
        bail!(InvalidData, "{what} must not be null or negative");
    }
    Ok(words)
}

/// As [`places`], each greater than the last.
pub(crate) fn ascending_places(array: &ArrayRef, what: &str) -> Result<Buffer<u64>> {
    if !integer_type(array.dtype())?.is_unsigned_int() || array.dtype().is_nullable() {
        bail!(InvalidType, "{what} must be unsigned and not nullable, not {:#}", array.dtype());
    }
    let places = places(array, what)?;
    if !places.is_sorted_by(|a, b| a < b) {
        bail!(InvalidData, "{what} must ascend");
    }
    Ok(places)
}

/// Stores places in the narrowest unsigned type.
pub(crate) fn narrowest(places: Vec<u64>) -> Result<ArrayRef> {
    let ptype = PType::unsigned_for(places.iter().copied().max().unwrap_or(0));
    PrimitiveArray::from_words(places, ptype, Validity::NonNullable).map(Array::into_array)
}
