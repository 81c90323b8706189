//! Entropy coding with Pco: the smallest, and the slowest to read.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice_mut};
use bytes::Bytes;
use decilane_array::{Array, ArrayRef, BlockReader, Canonical, PrimitiveArray, Validity};
use decilane_dtype::{DType, Error, PType, Result, bail, error};
use decilane_lanes::internal::with_default_floats;
use decilane_lanes::{BLOCK_LEN, Block, Lane, LaneVec, block_ranges};
use pco::data_types::Number;
use pco::errors::PcoError;
use pco::wrapped::{FileCompressor, FileDecompressor};
use pco::{ChunkConfig, PagingSpec};

use crate::integers::{decode, integer_type, lanes_of, match_size};

/// A page is what must be decoded to read any row of it.
const PAGE_LEN: usize = 1 << 15;

/// The values that share one description of their distribution.
const CHUNK_LEN: usize = 1 << 18;

macro_rules! match_number {
    ($ptype:expr, $function:ident $arguments:tt) => {
        match $ptype {
            PType::U16 => $function::<u16> $arguments,
            PType::U32 => $function::<u32> $arguments,
            PType::U64 => $function::<u64> $arguments,
            PType::I16 => $function::<i16> $arguments,
            PType::I32 => $function::<i32> $arguments,
            _ => $function::<i64> $arguments,
        }
    };
}

/// Integers of 16 bits or more in Pco's wrapped format, which holds only the valid rows.
#[derive(Clone, Debug)]
pub struct PcoArray {
    dtype: DType,
    ptype: PType,
    /// The type in the pages. If that is a float, the array has its bits.
    stored_type: PType,
    whole: Arc<Whole>,
    rows: Range<usize>,
}

/// The array before any slice.
#[derive(Debug)]
struct Whole {
    stream: Stream,
    validity: Validity,
    len: usize,
    /// The valid rows before each block.
    block_starts: Vec<usize>,
    /// The values before each page, and in all.
    page_starts: Vec<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Stream {
    pub(crate) header: Bytes,
    pub(crate) chunks: Vec<Bytes>,
    pub(crate) pages: Vec<Page>,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) chunk: usize,
    pub(crate) len: usize,
    pub(crate) bytes: Bytes,
}

fn failure(cause: PcoError) -> Error {
    error!(InvalidData, "Pco: {}", cause.message)
}

fn number_type(dtype: &DType) -> Result<PType> {
    match integer_type(dtype)? {
        ptype if ptype.byte_width() > 1 => Ok(ptype),
        ptype => bail!(InvalidType, "Pco holds integers of 16 bits or more, not {ptype}"),
    }
}

fn compress<T: Number + Lane>(values: &Bytes) -> Result<Stream, PcoError> {
    let file = FileCompressor::default();
    let config = ChunkConfig::default().with_paging_spec(PagingSpec::EqualPagesUpTo(PAGE_LEN));
    let mut stream = Stream { header: file.write_header(Vec::new())?.into(), ..Stream::default() };
    for (chunk, values) in values.chunks(CHUNK_LEN * size_of::<T>()).enumerate() {
        let mut compressor = file.chunk_compressor::<T>(bytemuck::cast_slice(values), &config)?;
        stream.chunks.push(compressor.write_meta(Vec::new())?.into());
        for (page, len) in compressor.n_per_page().into_iter().enumerate() {
            let bytes = compressor.write_page(page, Vec::new())?.into();
            stream.pages.push(Page { chunk, len, bytes });
        }
    }
    Ok(stream)
}

fn decompress<T: Number + Pod>(
    stream: &Stream,
    page: &Page,
    target: &mut [u8],
) -> Result<(), PcoError> {
    let (file, _) = FileDecompressor::new(&stream.header[..])?;
    let (mut chunk, _) = file.chunk_decompressor::<T, _>(&stream.chunks[page.chunk][..])?;
    chunk.page_decompressor(&page.bytes[..], page.len)?.read(cast_slice_mut(target)).map(drop)
}

impl PcoArray {
    /// Compresses integers.
    pub fn encode(array: &PrimitiveArray) -> Result<Self> {
        let (ptype, validity) = (number_type(array.dtype())?, array.validity()?);
        let valid = array.clone().into_array().filter(&validity.to_bitmap(array.len()))?;
        let valid = valid.execute::<PrimitiveArray>()?;
        let stream = match_number!(ptype, compress(valid.bytes())).map_err(failure)?;
        Self::from_stream(stream, array.dtype(), array.len(), validity)
    }

    pub(crate) fn from_stream(
        stream: Stream,
        dtype: &DType,
        len: usize,
        validity: Validity,
    ) -> Result<Self> {
        let (mut block_starts, mut page_starts) = (vec![0], vec![0usize]);
        if let Validity::Bitmap(bits) = &validity {
            for (block, rows) in block_ranges(len).enumerate() {
                block_starts.push(block_starts[block] + bits.block(rows).count());
            }
        }
        for (index, page) in stream.pages.iter().enumerate() {
            page_starts.push(page_starts[index].saturating_add(page.len));
        }
        let (held, valid) = (page_starts[stream.pages.len()], validity.valid_count(len));
        if held != valid {
            bail!(InvalidData, "Pco's pages hold {held} values for {valid} valid rows");
        }
        let whole = Arc::new(Whole { stream, validity, len, block_starts, page_starts });
        let ptype = number_type(dtype)?;
        Ok(Self { ptype, stored_type: ptype, dtype: dtype.clone(), whole, rows: 0..len })
    }

    /// Reads the pages as floats of the array's size, and gives their bits.
    pub(crate) fn of_floats(self, stored_type: PType) -> Self {
        Self { stored_type, ..self }
    }

    /// `None` for a slice, which the pages alone do not describe.
    pub(crate) fn stream(&self) -> Option<&Stream> {
        (self.rows.len() == self.whole.len).then_some(&self.whole.stream)
    }
}

impl Whole {
    fn values_before(&self, row: usize) -> usize {
        match &self.validity {
            Validity::Bitmap(bits) => {
                let block = row / BLOCK_LEN;
                self.block_starts[block] + bits.block(block * BLOCK_LEN..row).count()
            }
            uniform => uniform.valid_count(row),
        }
    }
}

struct Reader<'a> {
    array: &'a PcoArray,
    /// The positions of the values in `page`.
    held: Range<usize>,
    page: LaneVec,
    dense: LaneVec,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let PcoArray { ptype, stored_type, ref whole, rows: Range { start, .. }, .. } = *self.array;
        let rows = start + rows.start..start + rows.end;
        let mut wanted = whole.values_before(rows.start)..whole.values_before(rows.end);
        self.dense.reset(lanes_of(ptype));
        while !wanted.is_empty() {
            if !self.held.contains(&wanted.start) {
                let index = whole.page_starts.partition_point(|&start| start <= wanted.start) - 1;
                let page = &whole.stream.pages[index];
                self.held = 0..0;
                self.page.reset(lanes_of(ptype));
                let target = match_size!(ptype, |U| cast_slice_mut(self.page.grow::<U>(page.len)));
                let decoded = match stored_type {
                    PType::F32 => {
                        with_default_floats(|| decompress::<f32>(&whole.stream, page, target))
                    }
                    PType::F64 => {
                        with_default_floats(|| decompress::<f64>(&whole.stream, page, target))
                    }
                    _ => match_number!(ptype, decompress(&whole.stream, page, target)),
                };
                decoded.map_err(failure)?;
                self.held = whole.page_starts[index]..whole.page_starts[index + 1];
            }
            let end = wanted.end.min(self.held.end);
            let within = wanted.start - self.held.start..end - self.held.start;
            self.dense.extend_wrapping(self.page.lanes().slice(within));
            wanted.start = end;
        }
        let Some(valid) = whole.validity.block(rows.clone()) else {
            return Ok(Block::new(self.dense.lanes()));
        };
        scratch.reset(lanes_of(ptype));
        match_size!(ptype, |U| {
            let (values, dense) = (scratch.grow::<U>(rows.len()), self.dense.lanes().reinterpret());
            values.fill(0);
            valid
                .rows()
                .zip(dense.unwrap_or_default())
                .for_each(|(row, &value)| values[row] = value);
        });
        Ok(Block::new(scratch.lanes()))
    }
}

impl Array for PcoArray {
    fn encoding_id(&self) -> &str {
        "vortex.pco"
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
        Ok(self.whole.validity.slice(self.rows.clone()))
    }

    fn buffer_bytes(&self) -> usize {
        let Stream { header, chunks, pages } = &self.whole.stream;
        let buffers = chunks.iter().chain(pages.iter().map(|page| &page.bytes));
        header.len() + buffers.map(Bytes::len).sum::<usize>() + self.whole.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let (page, dense) = Default::default();
        Ok(Some(Box::new(Reader { array: self, held: 0..0, page, dense })))
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let rows = self.rows.start + rows.start..self.rows.start + rows.end;
        Ok(Self { rows, ..self.clone() }.into_array())
    }
}
