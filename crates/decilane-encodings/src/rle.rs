//! FastLanes run-length encoding: a small dictionary for each block. It is read, never chosen.

use std::ops::Range;

use decilane_array::{Array, ArrayRef, BlockReader, Blocks, Buffer, Canonical, Validity};
use decilane_dtype::{DType, PType, Result, bail};
use decilane_lanes::internal::gather;
use decilane_lanes::{BLOCK_LEN, Block, LaneVec, Lanes};

use crate::integers::{
    block_count, covering_blocks, decode, integer_type, lanes_of, places, scaled,
};

#[derive(Clone, Debug)]
pub(crate) struct RleArray {
    dtype: DType,
    ptype: PType,
    pub(crate) values: ArrayRef,
    /// Into the values of the row's own block. They carry the nulls.
    pub(crate) indices: ArrayRef,
    pub(crate) starts: ArrayRef,
    /// Where the values of each block start, and where the last ones end.
    bounds: Buffer<u64>,
    pub(crate) rows: Range<usize>,
}

impl RleArray {
    pub(crate) fn try_new(
        [values, indices, starts]: [ArrayRef; 3],
        rows: Range<usize>,
    ) -> Result<Self> {
        let (ptype, _) = (integer_type(values.dtype())?, integer_type(indices.dtype())?);
        let decoded = places(&starts, "block starts")?;
        let first = decoded.first().copied().unwrap_or(0);
        let bounds = decoded.iter().map(|start| start.wrapping_sub(first));
        let bounds = Buffer::from_iter(bounds.chain([values.len() as u64]));
        if starts.len().checked_mul(BLOCK_LEN) != Some(indices.len())
            || block_count(rows.start, rows.len())? > starts.len()
            || !bounds.is_sorted_by(|a, b| a <= b && b - a <= BLOCK_LEN as u64)
        {
            bail!(InvalidData, "the blocks of a run-length array do not match its rows and values");
        }
        let dtype = DType::Primitive(ptype, indices.dtype().nullability());
        Ok(Self { dtype, ptype, values, indices, starts, bounds, rows })
    }

    fn values_of(&self, blocks: &Range<usize>) -> Range<usize> {
        self.bounds[blocks.start] as usize..self.bounds[blocks.end] as usize
    }
}

struct Reader<'a> {
    array: &'a RleArray,
    values: Blocks<'a>,
    indices: Blocks<'a>,
    converted: [LaneVec; 2],
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let (blocks, within) = covering_blocks(self.array.rows.start, &rows);
        let ([table, wide_indices], mut bits) = (&mut self.converted, 0);
        scratch.reset(lanes_of(self.array.ptype));
        for block in blocks.map(|block| block..block + 1) {
            let values = self.values.read(self.array.values_of(&block))?;
            bits = bits.max(values.bits());
            table.reset(scratch.lane_type());
            values.append_to(table);
            let indices = self.indices.read(scaled(&block, BLOCK_LEN))?.to_slice(wide_indices);
            // A block with one value ignores its indices, and `gather` clamps them to it.
            gather::<u64>(table.lanes(), indices, scratch);
        }
        Ok(Block::new(Lanes::slice(scratch.lanes(), within)).bounded(bits))
    }
}

impl Array for RleArray {
    fn encoding_id(&self) -> &str {
        "fastlanes.rle"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        decode(self)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.indices.validity()?.slice(self.rows.clone()))
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.values.clone(), self.indices.clone(), self.starts.clone()]
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let (values, indices) = (self.values.blocks()?, self.indices.blocks()?);
        Ok(Some(Box::new(Reader { array: self, values, indices, converted: Default::default() })))
    }

    fn magnitude_bits(&self) -> u32 {
        self.values.magnitude_bits()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (blocks, within) = covering_blocks(self.rows.start, &rows);
        let values = self.values.slice(self.values_of(&blocks))?;
        let indices = self.indices.slice(scaled(&blocks, BLOCK_LEN))?;
        Self::try_new([values, indices, self.starts.slice(blocks)?], within).map(Into::into)
    }
}
