//! The low bits of each value, in the FastLanes layout.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use bytes::Bytes;
use decilane_array::{Array, ArrayRef, Bitmap, BlockReader, Canonical, PrimitiveArray, Validity};
use decilane_dtype::{DType, PType, Result, bail};
use decilane_lanes::internal::{pack_block, unpack_block};
use decilane_lanes::{BLOCK_LEN, Block, LaneVec};

use crate::Patches;
use crate::integers::{
    block_count, covering_blocks, decode, integer_type, lanes_of, match_size, scaled,
};
use crate::patches::PatchReader;

/// Integers packed at one bit width, with patches for those that are negative or too large.
#[derive(Clone, Debug)]
pub struct BitPackedArray {
    dtype: DType,
    /// Words of the values' size.
    packed: PrimitiveArray,
    width: usize,
    offset: usize,
    len: usize,
    patches: Option<Patches>,
    validity: Validity,
}

/// The bytes of one packed block.
const fn block_size(width: usize) -> usize {
    width * BLOCK_LEN / 8
}

fn check_width(width: usize, ptype: PType) -> Result<()> {
    if width > 8 * ptype.byte_width() {
        bail!(InvalidArgument, "{ptype} cannot be packed at a width of {width} bits");
    }
    Ok(())
}

impl BitPackedArray {
    /// Packs each value into `width` bits. A valid one that does not fit becomes a patch.
    pub fn encode(array: &PrimitiveArray, width: usize) -> Result<Self> {
        let (ptype, validity) = (integer_type(array.dtype())?, array.validity()?);
        check_width(width, ptype)?;
        let mut packed = LaneVec::new(lanes_of(ptype));
        let mut exceptions = Vec::new();
        match_size!(ptype, |U| {
            let values: &[U] = if array.is_empty() { &[] } else { cast_slice(array.bytes()) };
            let words = block_size(width) / size_of::<U>();
            let packed = packed.grow::<U>(values.len().div_ceil(BLOCK_LEN) * words);
            let excess = U::MAX.checked_shl(width as u32).unwrap_or(0);
            for (index, values) in values.chunks(BLOCK_LEN).enumerate() {
                let mut block = [0; BLOCK_LEN];
                block[..values.len()].copy_from_slice(values);
                pack_block(width, &block, &mut packed[index * words..][..words]);
                if block.iter().fold(0, |any, value| any | value) & excess != 0 {
                    let rows = (index * BLOCK_LEN..).zip(values);
                    let rows =
                        rows.filter(|&(row, value)| value & excess != 0 && validity.is_valid(row));
                    exceptions.extend(rows.map(|(row, _)| row as u64));
                }
            }
        });
        let encoded =
            Self::from_packed(Bytes::from_owner(packed), ptype, width, 0..array.len(), validity)?;
        if exceptions.is_empty() {
            return Ok(encoded);
        }
        encoded.with_patches(Patches::of_rows(&array.clone().into_array(), exceptions)?)
    }

    /// The bits for each value.
    pub fn width(&self) -> usize {
        self.width
    }
}

#[easy_ext::ext(BitPackedArrayInternals)]
#[doc(hidden)]
pub impl BitPackedArray {
    /// Wraps packed blocks without a copy. The `rows` start in the first and end in the last.
    fn from_packed(
        packed: Bytes,
        ptype: PType,
        width: usize,
        rows: Range<usize>,
        validity: Validity,
    ) -> Result<BitPackedArray> {
        let (offset, len) = (rows.start, rows.len());
        check_width(width, ptype)?;
        validity.check_len(len)?;
        if block_count(offset, len)?.checked_mul(block_size(width)) != Some(packed.len()) {
            bail!(InvalidData, "{} bytes are not {len} values of {width} bits", packed.len());
        }
        let packed = PrimitiveArray::from_bytes(packed, ptype, Validity::NonNullable)?;
        let dtype = DType::Primitive(ptype, validity.nullability());
        Ok(Self { dtype, packed, width, offset, len, patches: None, validity })
    }

    /// The same packed bits with other patches, whose values are never null.
    fn with_patches(self, patches: Patches) -> Result<BitPackedArray> {
        let values = patches.values();
        if ![self.packed.dtype(), &self.dtype].contains(&values.dtype()) {
            bail!(InvalidType, "{:#} cannot be patched with {:#}", self.dtype, values.dtype());
        }
        if values.validity()?.valid_count(values.len()) < values.len() {
            bail!(InvalidData, "a patch of a bit-packed array must not be null");
        }
        patches.check_within(self.len)?;
        Ok(Self { patches: Some(patches), ..self })
    }

    /// The packed blocks.
    fn packed(&self) -> &Bytes {
        self.packed.bytes()
    }

    /// The values to skip in the first block.
    fn offset(&self) -> usize {
        self.offset
    }

    /// The values that do not fit the width.
    fn patches(&self) -> Option<&Patches> {
        self.patches.as_ref()
    }
}

struct Reader<'a> {
    array: &'a BitPackedArray,
    patches: Option<PatchReader<'a>>,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let BitPackedArray { ref packed, width, offset, .. } = *self.array;
        let patches =
            self.patches.as_mut().map(|patches| patches.read(&rows)).transpose()?.flatten();
        if width == 0 && patches.is_none() {
            return Ok(Block::constant(0.into(), rows.len()));
        }
        let bits = patches.as_ref().map_or(0, |patches| patches.bits()).max(width as u32);
        let (blocks, within) = covering_blocks(offset, &rows);
        scratch.reset(lanes_of(packed.ptype()));
        match_size!(packed.ptype(), |U| {
            let values = scratch.grow::<U>(blocks.len() * BLOCK_LEN);
            if width == 0 {
                cast_slice_mut(values).fill(0u8);
            } else {
                let bytes = &packed.bytes()[scaled(&blocks, block_size(width))];
                for (bytes, values) in
                    bytes.chunks(block_size(width)).zip(values.chunks_mut(BLOCK_LEN))
                {
                    unpack_block(width, cast_slice(bytes), values);
                }
            }
            if let Some(patches) = patches {
                patches.apply(&mut values[within.clone()]);
            }
        });
        Ok(Block::new(scratch.lanes().slice(within)).bounded(bits))
    }
}

impl Array for BitPackedArray {
    fn encoding_id(&self) -> &str {
        "fastlanes.bitpacked"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.len
    }

    fn to_canonical(&self) -> Result<Canonical> {
        decode(self)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn children(&self) -> Vec<ArrayRef> {
        self.patches.iter().flat_map(|all| [all.indices().clone(), all.values().clone()]).collect()
    }

    fn buffer_bytes(&self) -> usize {
        self.packed().len() + self.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let patches = self.patches.as_ref().map(Patches::reader).transpose()?;
        Ok(Some(Box::new(Reader { array: self, patches })))
    }

    fn magnitude_bits(&self) -> u32 {
        let patched = self.patches.as_ref().map_or(0, |patches| patches.values().magnitude_bits());
        patched.max(self.width as u32)
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (blocks, within) = covering_blocks(self.offset, &rows);
        let packed = self.packed().slice(scaled(&blocks, block_size(self.width)));
        let patches = self.patches.as_ref().map(|all| all.slice(&rows)).transpose()?.flatten();
        let validity = self.validity.slice(rows);
        let sliced = Self::from_packed(packed, self.packed.ptype(), self.width, within, validity)?;
        Ok(Self { patches, ..sliced }.into_array())
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        let validity = self.validity.and(&keep.clone().into());
        Ok(Self { dtype: self.dtype.as_nullable(), validity, ..self.clone() }.into_array())
    }
}
