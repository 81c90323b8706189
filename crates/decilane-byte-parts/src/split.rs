//! From a buffer of decimals to their parts.

use bytes::Bytes;
use decilane_array::{Array, ArrayRef, DecimalArray, PrimitiveArray, Validity};
use decilane_dtype::{PType, Result};
use decilane_lanes::internal::split_words;
use decilane_lanes::{Block, LaneType, LaneVec, Lanes, block_ranges};

/// The parts of some decimals, as plain integers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DecimalParts {
    /// The most significant part, which carries the sign and the nulls.
    pub msp: ArrayRef,
    /// The other words as `u64`, most significant first.
    pub lower_parts: Vec<ArrayRef>,
}

/// Splits decimals by their storage. Up to `i64` the buffer is shared, as the only part. An `i128`
/// gives one lower part and an `i256` three, with zeros under the nulls of every part.
pub fn split_decimal(array: &DecimalArray) -> Result<DecimalParts> {
    let (validity, width) = (array.validity()?, array.storage().byte_width());
    if let Some(&ptype) =
        [PType::I8, PType::I16, PType::I32, PType::I64].get(width.ilog2() as usize)
    {
        let msp = PrimitiveArray::from_bytes(array.bytes().clone(), ptype, validity)?;
        return Ok(DecimalParts { msp: msp.into_array(), lower_parts: Vec::new() });
    }
    let values =
        Lanes::from_bytes(array.storage().into(), array.bytes()).expect("an array is aligned");
    let mut words = (0..width / 8)
        .map(|_| LaneVec::try_with_capacity(LaneType::U64, array.len()))
        .collect::<Result<Vec<_>>>()?;
    for rows in block_ranges(array.len()) {
        let (block, valid) = (Block::new(values.slice(rows.clone())), validity.block(rows));
        split_words(block, valid.as_ref(), &mut LaneVec::default(), &mut words);
    }
    let part = |words, ptype, validity| {
        PrimitiveArray::from_bytes(Bytes::from_owner(words), ptype, validity).map(Array::into_array)
    };
    let msp = part(words.remove(0), PType::I64, validity)?;
    let lower_parts = words.into_iter().map(|words| part(words, PType::U64, Validity::NonNullable));
    Ok(DecimalParts { msp, lower_parts: lower_parts.collect::<Result<_>>()? })
}
