//! Reading any encoding a block at a time.

use std::any::Any;
use std::ops::Range;

use decilane_dtype::internal::ScalarInternals;
use decilane_dtype::{DType, DecimalType, Result, bail, i256};
use decilane_lanes::internal::{Loader, Output, gather};
use decilane_lanes::{BLOCK_LEN, Block, LaneVec, Lanes, RowMask};

use crate::buffer::LaneBuffer;
use crate::canonical::default_lane_type;
use crate::checked_reader::CheckedReader;
use crate::internal::CanonicalInternals;
use crate::{
    Array, ArrayRef, Canonical, ConstantArray, DecimalArray, ForeignDecimalArray, Indices,
    PrimitiveArray, Validity,
};

/// An encoding's decoder of the integers underneath an array.
///
/// # Contract
///
/// - A block has as many rows as were asked for. Those that are null may hold anything.
/// - Every valid row fits the array's type: a decimal's precision, or an integer's range. A block
///   whose bound does not prove that is checked, and a row beyond the type is an overflow.
/// - No valid row exceeds the block's [bound](Block::bounded), or the array's
///   [`magnitude_bits`](Array::magnitude_bits). Only debug builds check those claims. In others, a
///   false one gives wrong results.
pub trait BlockReader {
    /// Decodes some rows, which are in bounds, and between 1 and [`BLOCK_LEN`] in number. The block
    /// may borrow from the array, or be written to `scratch`. For integers, its lanes are no wider
    /// than the type. Calls usually come in order. The row in an error counts from the array's start.
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>>;

    /// Whether every valid row is known to fit the type, as in an array that checked its values
    /// when it was made. Blocks are then not checked again, and a false claim gives wrong results.
    fn is_checked(&self) -> bool {
        false
    }
}

/// Values that are decoded already, with their bound.
pub(crate) struct PlainReader<B>(pub(crate) B, pub(crate) u32);

impl<B: std::borrow::Borrow<LaneBuffer>> BlockReader for PlainReader<B> {
    fn read<'a>(&'a mut self, rows: Range<usize>, _scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        Ok(Block::new(self.0.borrow().lanes().slice(rows)).bounded(self.1))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

/// The blocks of an array, from [`ArrayRef::blocks`](crate::ArrayRef::blocks).
pub struct Blocks<'a> {
    source: Source<'a>,
    len: usize,
    scratch: ReadScratch,
}

/// Where blocks are decoded. It can pass from one array's reader to the next.
#[derive(Debug, Default)]
pub(crate) struct ReadScratch {
    decoded: LaneVec,
    pub(crate) loader: Loader,
}

/// A call through a reader would take as long as a simple kernel on a few hundred rows, so the
/// plain encodings are read directly.
pub(crate) enum Source<'a> {
    Plain(Lanes<'a>, u32),
    Constant(i256),
    Foreign(&'a ForeignDecimalArray),
    Decoded(Box<CheckedReader<'a>>),
}

impl<'a> Source<'a> {
    pub(crate) fn try_new(array: &'a dyn Array) -> Result<Self> {
        if !array.dtype().is_integer_backed() {
            bail!(InvalidType, "{} is not made of integers", array.dtype());
        }
        let any: &dyn Any = array;
        Ok(if let Some(decimals) = any.downcast_ref::<DecimalArray>() {
            Self::Plain(decimals.values().lanes(), decimals.bits())
        } else if let Some(foreign) = any.downcast_ref::<ForeignDecimalArray>() {
            Self::Foreign(foreign)
        } else if let Some(constant) = any.downcast_ref::<ConstantArray>() {
            Self::Constant(constant.scalar().in_block().unwrap_or_default())
        } else if let Some(integers) = any.downcast_ref::<PrimitiveArray>() {
            Self::Plain(integers.values().lanes(), u32::MAX)
        } else {
            let reader = match array.block_reader()? {
                Some(reader) => reader,
                None => Box::new(decoded(array.to_canonical()?)?),
            };
            Self::Decoded(Box::new(CheckedReader::new(array, reader)))
        })
    }

    /// Reads rows that are one block, of which only those in `valid` count. The block is made in
    /// its place, since copying it at once would stall the processor.
    #[inline(always)]
    pub(crate) fn read<'s>(
        &'s mut self,
        rows: Range<usize>,
        valid: Option<&RowMask>,
        checks: PrecisionChecks,
        scratch: &'s mut ReadScratch,
        block: &mut Block<'s>,
    ) -> Result<()> {
        match (self, checks) {
            (Self::Plain(lanes, bits), _) => *block = Block::new(lanes.slice(rows)).bounded(*bits),
            (Self::Constant(value), _) => *block = Block::constant(*value, rows.len()),
            (Self::Foreign(array), PrecisionChecks::Made) => {
                *block = array.load(rows, valid, &mut scratch.loader)?
            }
            (Self::Foreign(array), PrecisionChecks::Skipped) => *block = array.stored(rows),
            (Self::Decoded(reader), _) => *block = reader.read(rows, &mut scratch.decoded)?,
        }
        Ok(())
    }
}

impl<'a> Blocks<'a> {
    pub(crate) fn try_new(array: &'a dyn Array) -> Result<Self> {
        Ok(Self {
            source: Source::try_new(array)?,
            len: array.len(),
            scratch: ReadScratch::default(),
        })
    }

    /// Decodes up to [`BLOCK_LEN`] rows. Those that are null hold arbitrary values.
    #[inline(always)]
    pub fn read(&mut self, rows: Range<usize>) -> Result<Block<'_>> {
        if rows.end > self.len || rows.len() > BLOCK_LEN {
            bail!(InvalidArgument, "rows {rows:?} are not one block of {} rows", self.len);
        }
        if rows.is_empty() {
            return Ok(Block::constant(Default::default(), 0));
        }
        match &mut self.source {
            Source::Plain(lanes, bits) => Ok(Block::new(lanes.slice(rows)).bounded(*bits)),
            Source::Constant(value) => Ok(Block::constant(*value, rows.len())),
            Source::Foreign(array) => {
                let valid = array.valid_among(rows.clone());
                array.load(rows, valid.as_ref(), &mut self.scratch.loader)
            }
            Source::Decoded(reader) => reader.read(rows, &mut self.scratch.decoded),
        }
    }
}

/// Whether foreign values are checked. A comparison is right without that.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PrecisionChecks {
    Made,
    Skipped,
}

/// Takes rows in ascending order, decoding only the blocks in which they lie.
pub(crate) fn take_ascending(
    mut reader: CheckedReader<'_>,
    dtype: &DType,
    bits: u32,
    indices: &Indices,
    validity: Validity,
) -> Result<ArrayRef> {
    let mut rest = indices.rows();
    let mut output = match dtype.as_decimal() {
        Some(decimal) => {
            let storage = DecimalType::for_bits(bits).min(decimal.smallest_decimal_value_type());
            Output::fixed(storage.into(), rest.len())?
        }
        None => Output::fixed(default_lane_type(dtype), rest.len())?,
    };
    let (mut taken, mut places) = (LaneVec::default(), Vec::new());
    let mut scratch = LaneVec::default();
    let end = rest.last().map_or(0, |&last| last as usize + 1);
    while let Some(&first) = rest.first() {
        let start = first as usize / BLOCK_LEN * BLOCK_LEN;
        let rows = start..end.min(start.saturating_add(BLOCK_LEN));
        let count = rest[..rest.len().min(BLOCK_LEN)].partition_point(|&row| row < rows.end as u64);
        let block = reader.read(rows, &mut scratch)?;
        let picked = match block.as_lanes() {
            Some(lanes) => {
                places.clear();
                places.extend(rest[..count].iter().map(|row| row - start as u64));
                taken.reset(lanes.lane_type());
                gather(lanes, &places, &mut taken);
                Block::new(taken.lanes()).bounded(block.bits())
            }
            None => Block::constant(block.get(0), count),
        };
        output.push(picked, None)?;
        rest = &rest[count..];
    }
    Canonical::from_output(dtype, output, validity).map(Canonical::into_array)
}

pub(crate) fn decoded(canonical: Canonical) -> Result<PlainReader<LaneBuffer>> {
    match canonical {
        Canonical::Decimal(array) => Ok(PlainReader(array.values().clone(), array.bits())),
        Canonical::Primitive(array) => Ok(PlainReader(array.values().clone(), u32::MAX)),
        Canonical::UInt256(array) => {
            Ok(PlainReader(array.values().clone(), array.magnitude_bits()))
        }
        Canonical::Temporal(array) => decoded(array.storage().execute()?),
        other => bail!(InvalidType, "{} is not made of integers", other.as_array().dtype()),
    }
}
