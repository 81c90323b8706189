//! The sign in the lowest bit, so that values near zero have few bits.

use std::ops::Range;

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{
    Array, ArrayRef, Bitmap, BlockReader, Blocks, Canonical, Indices, PrimitiveArray, Validity,
};
use decilane_dtype::{DType, PType, Result, bail};
use decilane_lanes::internal::vectorized;
use decilane_lanes::{Block, LaneVec};

use crate::integers::{decode, integer_type, lanes_of, match_size};

/// Signed integers over unsigned ones of the same width: 0, -1, 1, -2 are stored as 0, 1, 2, 3.
#[derive(Clone, Debug)]
pub struct ZigZagArray {
    dtype: DType,
    ptype: PType,
    child: ArrayRef,
}

impl ZigZagArray {
    /// Encodes signed integers.
    pub fn encode(array: &PrimitiveArray) -> Result<Self> {
        if !array.ptype().is_signed_int() {
            bail!(InvalidType, "zigzag holds signed integers, not {}", array.dtype());
        }
        let words = array.to_words()?;
        let folded = words.iter().map(|&word| word << 1 ^ (word as i64 >> 63) as u64).collect();
        let child =
            PrimitiveArray::from_words(folded, array.ptype().to_unsigned(), array.validity()?);
        Self::try_new(child?.into_array())
    }

    /// Reads unsigned integers as encoded ones.
    pub fn try_new(child: ArrayRef) -> Result<Self> {
        if !integer_type(child.dtype())?.is_unsigned_int() {
            bail!(InvalidType, "zigzag is stored as unsigned integers, not {}", child.dtype());
        }
        let ptype = integer_type(child.dtype())?.to_signed();
        Ok(Self { dtype: DType::Primitive(ptype, child.dtype().nullability()), ptype, child })
    }

    /// The encoded integers.
    pub fn child(&self) -> &ArrayRef {
        &self.child
    }
}

struct Reader<'a> {
    ptype: PType,
    folded: Blocks<'a>,
    converted: LaneVec,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let folded = self.folded.read(rows)?;
        if let Some([word, ..]) = folded.as_constant().map(|value| value.to_words()) {
            let value = (word >> 1 ^ (word & 1).wrapping_neg()) as i64;
            return Ok(Block::constant(value.into(), folded.len()));
        }
        scratch.reset(lanes_of(self.ptype));
        match_size!(self.ptype, |U| {
            let values = scratch.grow::<U>(folded.len()).iter_mut();
            let pairs = values.zip(folded.to_slice::<U>(&mut self.converted));
            vectorized(
                #[inline(always)]
                move || {
                    for (value, word) in pairs {
                        *value = word >> 1 ^ (word & 1).wrapping_neg();
                    }
                },
            );
        });
        Ok(Block::new(scratch.lanes()).bounded(folded.bits().saturating_sub(1)))
    }
}

impl Array for ZigZagArray {
    fn encoding_id(&self) -> &str {
        "vortex.zigzag"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.child.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        decode(self)
    }

    fn validity(&self) -> Result<Validity> {
        self.child.validity()
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.child.clone()]
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let (folded, converted) = (self.child.blocks()?, LaneVec::default());
        Ok(Some(Box::new(Reader { ptype: self.ptype, folded, converted })))
    }

    fn magnitude_bits(&self) -> u32 {
        self.child.magnitude_bits().saturating_sub(1)
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Self::try_new(self.child.slice(rows)?).map(Into::into)
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        Self::try_new(self.child.encoding().take_rows(indices)?).map(Into::into)
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Self::try_new(self.child.mask(keep)?).map(Into::into)
    }
}
