//! Differences between neighbours, in the FastLanes order.

use std::ops::Range;

use bytemuck::cast_slice;
use bytes::Bytes;
use decilane_array::{
    Array, ArrayRef, Bitmap, BlockReader, Blocks, Canonical, PrimitiveArray, Validity,
};
use decilane_dtype::{DType, PType, Result, bail};
use decilane_lanes::{BLOCK_LEN, Block, LaneVec};
use fastlanes::{Delta, Transpose};

use crate::integers::{
    block_count, covering_blocks, decode, integer_type, lanes_of, match_size, scaled,
};

/// Integers as wrapping differences. Each block is cut into lanes of as many rows as the type has
/// bits, and each lane starts from a base of its own, so that all are summed side by side.
#[derive(Clone, Debug)]
pub struct DeltaArray {
    dtype: DType,
    ptype: PType,
    bases: ArrayRef,
    deltas: ArrayRef,
    offset: usize,
    len: usize,
    validity: Validity,
}

pub(crate) const fn lanes_in_block(value_size: usize) -> usize {
    BLOCK_LEN / 8 / value_size
}

impl DeltaArray {
    /// Encodes integers. What lies under a null is encoded too.
    pub fn encode(array: &PrimitiveArray) -> Result<Self> {
        let ptype = integer_type(array.dtype())?;
        let [mut bases, mut deltas] = [(); 2].map(|()| LaneVec::new(lanes_of(ptype)));
        match_size!(ptype, |U| {
            const LANES: usize = lanes_in_block(size_of::<U>());
            let values: &[U] = if array.is_empty() { &[] } else { cast_slice(array.bytes()) };
            for values in values.chunks(BLOCK_LEN) {
                let (mut block, mut transposed) = ([values[values.len() - 1]; _], [0; _]);
                block[..values.len()].copy_from_slice(values);
                U::transpose(&block, &mut transposed);
                let first_rows = transposed.first_chunk::<LANES>().expect("a block is longer");
                U::delta(&transposed, first_rows, &mut block);
                bases.grow(LANES).copy_from_slice(first_rows);
                deltas.grow(BLOCK_LEN).copy_from_slice(&block);
            }
        });
        let [bases, deltas] = [bases, deltas].map(|values| {
            PrimitiveArray::from_bytes(Bytes::from_owner(values), ptype, Validity::NonNullable)
        });
        Self::try_new(bases?.into(), deltas?.into(), 0..array.len(), array.validity()?)
    }
}

#[easy_ext::ext(DeltaArrayInternals)]
#[doc(hidden)]
pub impl DeltaArray {
    /// The `rows` of some whole blocks, which start within the first. Bases and deltas are
    /// non-nullable integers of one type.
    fn try_new(
        bases: ArrayRef,
        deltas: ArrayRef,
        rows: Range<usize>,
        validity: Validity,
    ) -> Result<DeltaArray> {
        let (ptype, offset, len) = (integer_type(deltas.dtype())?, rows.start, rows.len());
        if bases.dtype() != deltas.dtype() || deltas.dtype().is_nullable() {
            bail!(InvalidType, "bases and deltas must have one type that is not nullable");
        }
        let blocks = deltas.len() / BLOCK_LEN;
        if block_count(offset, len)? > blocks
            || deltas.len() != blocks * BLOCK_LEN
            || bases.len() != blocks * lanes_in_block(ptype.byte_width())
        {
            bail!(
                InvalidData,
                "{} bases and {} deltas do not make {len} rows",
                bases.len(),
                deltas.len()
            );
        }
        validity.check_len(len)?;
        let dtype = DType::Primitive(ptype, validity.nullability());
        Ok(Self { dtype, ptype, bases, deltas, offset, len, validity })
    }

    /// The value from which each lane starts.
    fn bases(&self) -> &ArrayRef {
        &self.bases
    }

    /// The differences, for whole blocks.
    fn deltas(&self) -> &ArrayRef {
        &self.deltas
    }

    /// The values to skip in the first block.
    fn offset(&self) -> usize {
        self.offset
    }
}

struct Reader<'a> {
    array: &'a DeltaArray,
    bases: Blocks<'a>,
    deltas: Blocks<'a>,
    converted: [LaneVec; 2],
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let (blocks, within) = covering_blocks(self.array.offset, &rows);
        let [for_bases, for_deltas] = &mut self.converted;
        scratch.reset(lanes_of(self.array.ptype));
        match_size!(self.array.ptype, |U| {
            const LANES: usize = lanes_in_block(size_of::<U>());
            let (values, _) = scratch.grow::<U>(blocks.len() * BLOCK_LEN).as_chunks_mut();
            for (block, values) in blocks.map(|block| block..block + 1).zip(values) {
                let bases = self.bases.read(scaled(&block, LANES))?.to_slice(for_bases);
                let deltas = self.deltas.read(scaled(&block, BLOCK_LEN))?.to_slice(for_deltas);
                let mut transposed = [0; BLOCK_LEN];
                U::undelta::<LANES>(
                    &deltas.as_chunks().0[0],
                    &bases.as_chunks().0[0],
                    &mut transposed,
                );
                U::untranspose(&transposed, values);
            }
        });
        Ok(Block::new(scratch.lanes().slice(within)))
    }
}

impl Array for DeltaArray {
    fn encoding_id(&self) -> &str {
        "fastlanes.delta"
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
        vec![self.bases.clone(), self.deltas.clone()]
    }

    fn buffer_bytes(&self) -> usize {
        self.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let (bases, deltas) = (self.bases.blocks()?, self.deltas.blocks()?);
        Ok(Some(Box::new(Reader { array: self, bases, deltas, converted: Default::default() })))
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (blocks, within) = covering_blocks(self.offset, &rows);
        let bases = self.bases.slice(scaled(&blocks, lanes_in_block(self.ptype.byte_width())))?;
        let deltas = self.deltas.slice(scaled(&blocks, BLOCK_LEN))?;
        Self::try_new(bases, deltas, within, self.validity.slice(rows)).map(Into::into)
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        let validity = self.validity.and(&keep.clone().into());
        Ok(Self { dtype: self.dtype.as_nullable(), validity, ..self.clone() }.into_array())
    }
}
