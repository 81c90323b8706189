//! Arrays laid end to end.

use std::ops::Range;

use decilane_dtype::{CompareOp, DType, Result, bail, error};
use decilane_lanes::{Block, LaneVec};

use crate::canonical::default_lane_type;
use crate::{
    Array, ArrayRef, Bitmap, BitmapBuilder, BlockReader, Blocks, BoolArray, Canonical,
    ConstantArray, Indices, MapValues, Validity, compare,
};

/// Arrays of one type, each in its own encoding, read as one.
#[derive(Clone, Debug)]
pub struct ChunkedArray {
    dtype: DType,
    /// None is empty.
    chunks: Vec<ArrayRef>,
    /// Where each chunk starts, and where the last one ends.
    starts: Vec<usize>,
}

impl ChunkedArray {
    /// Joins arrays of `dtype` without a copy. If it is nullable, a chunk need not be.
    pub fn try_new(dtype: DType, chunks: impl IntoIterator<Item = ArrayRef>) -> Result<Self> {
        let (mut kept, mut starts, mut end) = (Vec::new(), vec![0], 0usize);
        for chunk in chunks {
            if chunk.dtype().with_nullability(chunk.dtype().nullability() | dtype.nullability())
                != dtype
            {
                bail!(
                    InvalidType,
                    "a chunk of {:#} cannot join an array of {dtype:#}",
                    chunk.dtype()
                );
            }
            if !chunk.is_empty() {
                end = end
                    .checked_add(chunk.len())
                    .ok_or_else(|| error!(InvalidArgument, "too many rows"))?;
                starts.push(end);
                kept.push(chunk);
            }
        }
        Ok(Self { dtype, chunks: kept, starts })
    }

    /// The chunks that have rows.
    pub fn chunks(&self) -> &[ArrayRef] {
        &self.chunks
    }

    fn chunk_of(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    /// Each chunk that has some of `rows`, with those rows counted from its own start.
    fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let chunks = (self.chunk_of(rows.start)..self.chunks.len())
            .take_while(move |&chunk| self.starts[chunk] < rows.end);
        chunks.map(move |chunk| {
            let (start, end) = (self.starts[chunk], self.starts[chunk + 1]);
            (chunk, rows.start.max(start) - start..rows.end.min(end) - start)
        })
    }

    /// Counts the row of a chunk's error from the start of the whole array.
    fn in_chunk<T>(&self, chunk: usize, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.offset_row(self.starts[chunk] as u64))
    }

    /// Does some work on each chunk, given its rows. The row in an error counts from the start of
    /// the whole array.
    pub fn each_chunk<T>(
        &self,
        mut work: impl FnMut(&ArrayRef, Range<usize>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let outcomes = self.chunks.iter().enumerate().map(|(index, chunk)| {
            self.in_chunk(index, work(chunk, self.starts[index]..self.starts[index + 1]))
        });
        outcomes.collect()
    }
}

fn is_plain(chunk: &ArrayRef) -> bool {
    chunk.encoding().children().is_empty()
}

struct ChunkedReader<'a> {
    array: &'a ChunkedArray,
    /// Only one chunk is open at a time, so at most one is held decoded.
    open: Option<(usize, Blocks<'a>)>,
}

impl<'a> ChunkedReader<'a> {
    fn read_chunk(&mut self, chunk: usize, rows: Range<usize>) -> Result<Block<'_>> {
        let array = self.array;
        let blocks = match self.open.take() {
            Some((open, blocks)) if open == chunk => blocks,
            _ => array.in_chunk(chunk, array.chunks[chunk].blocks())?,
        };
        array.in_chunk(chunk, self.open.insert((chunk, blocks)).1.read(rows))
    }
}

impl BlockReader for ChunkedReader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let array = self.array;
        let mut bits = 0;
        scratch.reset(default_lane_type(&array.dtype));
        for (chunk, piece) in array.pieces(rows.clone()) {
            if piece.len() == rows.len() {
                return self.read_chunk(chunk, piece);
            }
            let block = self.read_chunk(chunk, piece)?;
            bits = bits.max(block.bits());
            block.append_to(scratch);
        }
        Ok(Block::new(scratch.lanes()).bounded(bits))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for ChunkedArray {
    fn encoding_id(&self) -> &str {
        "vortex.chunked"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.starts[self.chunks.len()]
    }

    fn to_canonical(&self) -> Result<Canonical> {
        match &self.chunks[..] {
            [only] if *only.dtype() == self.dtype => only.execute(),
            _ => {
                let decoded =
                    self.each_chunk(|chunk, _| chunk.execute().map(Canonical::into_array))?;
                Canonical::concat(&self.dtype, &decoded)
            }
        }
    }

    fn validity(&self) -> Result<Validity> {
        let parts = self.each_chunk(|chunk, rows| Ok((chunk.validity()?, rows.len())))?;
        Ok(Validity::concat(&parts, self.dtype.nullability()))
    }

    fn children(&self) -> Vec<ArrayRef> {
        self.chunks.clone()
    }

    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        let lengths = Vec::from_iter(
            self.chunks.iter().map(|chunk| chunk.encoding().repeated_text_lengths()),
        );
        let dtype = lengths.iter().flatten().next()?.dtype().as_nullable();
        let chunks = lengths.into_iter().zip(&self.chunks).map(|(lengths, chunk)| {
            lengths.unwrap_or_else(|| ConstantArray::null(&dtype, chunk.len()).into_array())
        });
        Self::try_new(dtype.clone(), chunks).ok().map(Self::into_array)
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(ChunkedReader { array: self, open: None })))
    }

    fn magnitude_bits(&self) -> u32 {
        self.chunks.iter().map(ArrayRef::magnitude_bits).max().unwrap_or(0)
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let pieces = self
            .pieces(rows)
            .map(|(chunk, piece)| self.in_chunk(chunk, self.chunks[chunk].slice(piece)));
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        match &pieces[..] {
            [only] if *only.dtype() == self.dtype => Ok(only.clone()),
            _ => Self::try_new(self.dtype.clone(), pieces).map(Self::into_array),
        }
    }

    /// Takes from each chunk what lies in it, and then restores the order if that is needed.
    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        let mut by_chunk = vec![Vec::new(); self.chunks.len()];
        let mut places = Vec::with_capacity(indices.rows().len());
        for &row in indices.rows() {
            let chunk = self.chunk_of(row as usize);
            places.push((chunk, by_chunk[chunk].len()));
            by_chunk[chunk].push(row - self.starts[chunk] as u64);
        }
        let (mut pieces, mut piece_starts, mut taken) = (Vec::new(), Vec::new(), 0);
        for (chunk, rows) in by_chunk.into_iter().enumerate() {
            piece_starts.push(taken);
            taken += rows.len();
            if !rows.is_empty() {
                let indices = Indices::trusted(rows, Validity::NonNullable);
                pieces.push(self.in_chunk(chunk, self.chunks[chunk].take_checked(&indices))?);
            }
        }
        let grouped = Self::try_new(self.dtype.clone(), pieces)?;
        if places.is_sorted() && *indices.validity() == Validity::NonNullable {
            return Ok(grouped.into_array());
        }
        let order =
            places.iter().map(|&(chunk, place)| (piece_starts[chunk] + place) as u64).collect();
        grouped
            .to_canonical()?
            .into_array()
            .take_checked(&Indices::trusted(order, indices.validity().clone()))
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        let chunks = self.each_chunk(|chunk, rows| chunk.mask(&keep.slice(rows)))?;
        Self::try_new(self.dtype.as_nullable(), chunks).map(Self::into_array)
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        let chunks = self.chunks.iter().map(|chunk| chunk.encoding().map_distinct(map));
        let chunks = chunks.collect::<Option<Vec<_>>>()?;
        Some(Self::try_new(chunks.first()?.dtype().as_nullable(), chunks).ok()?.into_array())
    }

    /// Gives each chunk's own kernel its turn.
    fn compare_rows(&self, rhs: &ArrayRef, op: CompareOp) -> Result<Option<Bitmap>> {
        if rhs.as_constant().is_none() && self.chunks.iter().all(is_plain) {
            return Ok(None);
        }
        let mut bits = BitmapBuilder::with_capacity(self.len());
        self.each_chunk(|chunk, rows| {
            bits.extend(compare(chunk, &rhs.slice(rows)?, op)?.execute::<BoolArray>()?.bits());
            Ok(())
        })?;
        Ok(Some(bits.finish()))
    }
}
