//! `uint256` as four unsigned 64-bit parts, each in an encoding of its own.

use std::ops::Range;

use decilane_dtype::{DType, DecimalType, Nullability, PType, Result, bail};
use decilane_lanes::internal::{assemble_words, split_words};
use decilane_lanes::{Block, LaneType, LaneVec, Lanes};

use crate::driver::for_each_block;
use crate::{Array, ArrayRef, BlockReader, Blocks, Canonical, PrimitiveArray, Validity};

/// The form in which `uint256` is stored.
#[derive(Clone, Debug)]
pub struct UInt256Parts {
    dtype: DType,
    /// Most significant first.
    parts: [ArrayRef; 4],
    validity: Validity,
}

impl UInt256Parts {
    /// The type of each part.
    pub const PART: DType = DType::Primitive(PType::U64, Nullability::NonNullable);

    /// Takes four parts, most significant first. What they hold in a null row is no matter.
    pub fn try_new(parts: Vec<ArrayRef>, validity: Validity) -> Result<Self> {
        let is_part = |part: &ArrayRef, len| {
            part.dtype().eq_ignore_nullability(&Self::PART) && part.len() == len
        };
        match <[ArrayRef; 4]>::try_from(parts) {
            Ok(parts) if parts.iter().all(|part| is_part(part, parts[0].len())) => {
                validity.check_len(parts[0].len())?;
                Ok(Self { dtype: DType::UInt256(validity.nullability()), parts, validity })
            }
            _ => bail!(InvalidArgument, "a uint256 has four parts of u64, all equally long"),
        }
    }

    /// Splits an array of `uint256`. A null row gets zeros.
    pub fn split(array: &ArrayRef) -> Result<Self> {
        let start = |_| LaneVec::try_with_capacity(LaneType::U64, array.len());
        let mut words = (0..4).map(start).collect::<Result<Vec<_>>>()?;
        let mut scratch = LaneVec::default();
        for_each_block(array, |block, valid| {
            split_words(block, valid, &mut scratch, &mut words);
            Ok(())
        })?;
        let parts = words.into_iter().map(|words| {
            PrimitiveArray::from_lanes(PType::U64, words.into(), Validity::NonNullable)
        });
        let parts = parts.map(|part| part.map(Array::into_array)).collect::<Result<_>>()?;
        Self::try_new(parts, array.validity()?)
    }

    /// The same rows, with each part in another encoding.
    pub fn map_parts(&self, change: impl FnMut(&ArrayRef) -> Result<ArrayRef>) -> Result<Self> {
        Self::try_new(self.parts.iter().map(change).collect::<Result<_>>()?, self.validity.clone())
    }
}

struct PartsReader<'a> {
    parts: Vec<Blocks<'a>>,
    scratch: [LaneVec; 4],
}

impl BlockReader for PartsReader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, values: &'a mut LaneVec) -> Result<Block<'a>> {
        let mut words = [Block::new(Lanes::U64(&[])); 4];
        for (word, part) in words.iter_mut().zip(&mut self.parts) {
            *word = part.read(rows.clone())?;
        }
        let zeros = words[..3].iter().take_while(|word| word.bits() == 0).count();
        let bits = (3 - zeros as u32) * u64::BITS + words[zeros].bits();
        // The sign needs a bit of its own, except in all four words.
        let count = (bits as usize / 64 + 1).min(4);
        values.reset(DecimalType::for_bits(64 * count as u32 - 1).into());
        assemble_words(&words[4 - count..], &mut self.scratch, values);
        Ok(Block::new(values.lanes()).bounded(bits))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for UInt256Parts {
    fn encoding_id(&self) -> &str {
        "vortex.struct"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.parts[0].len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Canonical::from_blocks(self, DecimalType::I256)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn children(&self) -> Vec<ArrayRef> {
        self.parts.to_vec()
    }

    fn buffer_bytes(&self) -> usize {
        self.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let parts = self.parts.iter().map(ArrayRef::blocks).collect::<Result<_>>()?;
        Ok(Some(Box::new(PartsReader { parts, scratch: Default::default() })))
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let parts =
            self.parts.iter().map(|part| part.slice(rows.clone())).collect::<Result<_>>()?;
        Self::try_new(parts, self.validity.slice(rows)).map(Array::into_array)
    }
}
