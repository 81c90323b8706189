//! One value in most rows.

use std::ops::Range;

use decilane_array::internal::{PrimitiveArrayInternals, text_lengths};
use decilane_array::{
    Array, ArrayRef, Bitmap, BitmapBuilder, BlockReader, BoolArray, Canonical, ChunkedArray,
    ConstantArray, PrimitiveArray, Validity,
};
use decilane_dtype::internal::ScalarInternals;
use decilane_dtype::{DType, DecimalType, Result, Scalar, bail, i256};
use decilane_lanes::{Block, Lane, LaneType, LaneVec};

use crate::Patches;
use crate::integers::{decode, integer_type, match_size};
use crate::patches::PatchReader;

/// A fill value of any type, perhaps null, and patches for the rows that differ.
#[derive(Clone, Debug)]
pub struct SparseArray {
    fill: Scalar,
    patches: Patches,
    len: usize,
}

impl SparseArray {
    /// Keeps the integers that differ from `fill`, where `None` is a null.
    pub fn encode(array: &PrimitiveArray, fill: Option<i256>) -> Result<Self> {
        integer_type(array.dtype())?;
        let (words, validity, word) = (array.to_words()?, array.validity()?, fill.map(Lane::wrap));
        let rows = words.iter().enumerate();
        let rows = rows.filter(|&(row, &value)| validity.is_valid(row).then_some(value) != word);
        let rows = rows.map(|(row, _)| row as u64).collect();
        let patches = Patches::of_rows(&array.clone().into_array(), rows)?;
        let fill = Scalar::try_new(array.dtype().clone(), fill.map(Into::into))?;
        Self::try_new(fill, patches, array.len())
    }

    /// The value of every row that has no patch.
    pub fn fill(&self) -> &Scalar {
        &self.fill
    }

    /// Spreads one bit for each patch over the rows.
    fn spread(&self, by_patch: &Bitmap, fill: bool) -> Bitmap {
        let (mut bits, mut done) = (BitmapBuilder::with_capacity(self.len), 0);
        for (row, bit) in self.patches.rows().zip(by_patch.iter()) {
            bits.push_repeated(fill, row - done);
            bits.push(bit);
            done = row + 1;
        }
        bits.push_repeated(fill, self.len - done);
        bits.finish()
    }
}

#[easy_ext::ext(SparseArrayInternals)]
#[doc(hidden)]
pub impl SparseArray {
    /// The fill and the patches must have the same type.
    fn try_new(fill: Scalar, patches: Patches, len: usize) -> Result<SparseArray> {
        if patches.values().dtype() != fill.dtype() {
            let (fill, values) = (fill.dtype(), patches.values().dtype());
            bail!(InvalidType, "{fill:#} cannot be patched with {values:#}");
        }
        patches.check_within(len)?;
        Ok(Self { fill, patches, len })
    }

    /// The other rows.
    fn patches(&self) -> &Patches {
        &self.patches
    }
}

struct Reader<'a> {
    fill: i256,
    lane_type: LaneType,
    patches: PatchReader<'a>,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let Some(patches) = self.patches.read(&rows)? else {
            return Ok(Block::constant(self.fill, rows.len()));
        };
        let bits = patches.bits().max(self.fill.significant_bits());
        scratch.reset(self.lane_type);
        macro_rules! fill_and_patch {
            ($lane:ty) => {{
                let values = scratch.grow::<$lane>(rows.len());
                values.fill(self.fill.wrap());
                patches.apply(values);
            }};
        }
        match self.lane_type {
            LaneType::I128 => fill_and_patch!(i128),
            LaneType::I256 => fill_and_patch!(i256),
            narrow => match_size!(narrow, |U| fill_and_patch!(U)),
        }
        Ok(Block::new(scratch.lanes()).bounded(bits))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for SparseArray {
    fn encoding_id(&self) -> &str {
        "vortex.sparse"
    }

    fn dtype(&self) -> &DType {
        self.fill.dtype()
    }

    fn len(&self) -> usize {
        self.len
    }

    fn to_canonical(&self) -> Result<Canonical> {
        let values = self.patches.values();
        match self.dtype() {
            dtype if dtype.is_integer_backed() => decode(self),
            DType::Bool(_) => {
                let fill = self.fill.as_bool() == Some(true);
                let bits = self.spread(values.execute::<BoolArray>()?.bits(), fill);
                BoolArray::try_new(bits, self.validity()?).map(Canonical::Bool)
            }
            dtype => {
                let mut sources = vec![0u64; self.len];
                self.patches.rows().zip(1..).for_each(|(row, patch)| sources[row] = patch);
                let table = [ConstantArray::new(self.fill.clone(), 1).into(), values.clone()];
                let table = ChunkedArray::try_new(dtype.clone(), table)?.to_canonical()?;
                table.into_array().take(&PrimitiveArray::from(sources).into())?.execute()
            }
        }
    }

    fn validity(&self) -> Result<Validity> {
        let values = self.patches.values();
        Ok(match values.validity()? {
            valid @ (Validity::NonNullable | Validity::AllValid) if !self.fill.is_null() => valid,
            other => self.spread(&other.to_bitmap(values.len()), !self.fill.is_null()).into(),
        })
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.patches.indices().clone(), self.patches.values().clone()]
    }

    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        let fill = text_lengths(&ConstantArray::new(self.fill.clone(), 1).into_array())?;
        let patches = self.patches.with_values(text_lengths(self.patches.values())?);
        Some(Self { fill: fill.scalar_at(0).ok()?, patches, len: self.len }.into_array())
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let of_integers = self.dtype().storage_ptype().and_then(LaneType::of_ptype);
        Ok(Some(Box::new(Reader {
            fill: self.fill.in_block().unwrap_or_default(),
            lane_type: of_integers.unwrap_or(DecimalType::for_bits(self.magnitude_bits()).into()),
            patches: self.patches.reader()?,
        })))
    }

    fn magnitude_bits(&self) -> u32 {
        let fill = self.fill.in_block().map_or(0, i256::significant_bits);
        fill.max(self.patches.values().magnitude_bits())
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (fill, len) = (self.fill.clone(), rows.len());
        Ok(match self.patches.slice(&rows)? {
            Some(patches) => Self { fill, patches, len }.into_array(),
            None => ConstantArray::new(fill, len).into_array(),
        })
    }
}
