//! Decimals from outside, which are checked as they are read.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::{DType, DecimalDType, DecimalType, NativeDecimal, Result};
use decilane_lanes::internal::Loader;
use decilane_lanes::{Block, LaneVec, RowMask};

use crate::buffer::LaneBuffer;
use crate::{Array, ArrayRef, Bitmap, BlockReader, Buffer, Canonical, DecimalArray, Validity};

const BROKEN: &str = "the data breaks the precision that it declares";

/// A buffer of unscaled integers that nobody has checked against their precision, such as Arrow's.
///
/// Making a [`DecimalArray`] takes a pass over the values. Making this takes none: a kernel checks
/// each block in the pass that loads it, and a valid row beyond the precision is then an overflow.
/// So this suits values that are used once, and a `DecimalArray` those that are used often.
///
/// ```
/// use decilane_array::{Array, ForeignDecimalArray, Validity, sum};
///
/// let dtype = "decimal(4,2)".parse()?;
/// let cents = ForeignDecimalArray::try_new(vec![1999i128, 10_000], dtype, Validity::NonNullable)?;
/// assert_eq!(sum(&cents.into_array()).unwrap_err().row(), Some(1));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ForeignDecimalArray {
    dtype: DType,
    decimal: DecimalDType,
    values: LaneBuffer,
    validity: Validity,
}

impl ForeignDecimalArray {
    /// Wraps unscaled values without a copy, and without reading them.
    pub fn try_new<T: NativeDecimal>(
        unscaled: impl Into<Buffer<T>>,
        dtype: DecimalDType,
        validity: Validity,
    ) -> Result<Self> {
        Self::from_bytes(unscaled.into().bytes().clone(), T::DECIMAL_TYPE, dtype, validity)
    }

    /// As [`try_new`](Self::try_new), from little-endian bytes, which are copied only if they are
    /// misaligned.
    pub fn from_bytes(
        bytes: Bytes,
        storage: DecimalType,
        dtype: DecimalDType,
        validity: Validity,
    ) -> Result<Self> {
        let values = LaneBuffer::new(storage.into(), bytes)?;
        validity.check_len(values.len())?;
        Ok(Self::with_parts(values, dtype, validity))
    }

    fn with_parts(values: LaneBuffer, decimal: DecimalDType, validity: Validity) -> Self {
        Self { dtype: DType::Decimal(decimal, validity.nullability()), decimal, values, validity }
    }

    /// Some rows as they are stored, with no check.
    #[inline(always)]
    pub(crate) fn stored(&self, rows: Range<usize>) -> Block<'_> {
        Block::new(self.values.lanes().slice(rows))
    }

    /// Some rows, of which those in `valid` have been checked.
    #[inline(always)]
    pub(crate) fn load<'a>(
        &'a self,
        rows: Range<usize>,
        valid: Option<&RowMask>,
        loader: &'a mut Loader,
    ) -> Result<Block<'a>> {
        let loaded = loader.load(self.values.lanes().slice(rows.clone()), self.decimal, valid);
        loaded.map_err(|error| error.offset_row(rows.start as u64).with_hint(BROKEN))
    }

    /// As [`load`](Self::load), for the same rows of two arrays.
    #[inline(always)]
    pub(crate) fn load_two<'a>(
        arrays: [&'a Self; 2],
        rows: Range<usize>,
        valid: Option<&RowMask>,
        loaders: [&'a mut Loader; 2],
    ) -> Result<[Block<'a>; 2]> {
        let stored = arrays.map(|array| array.values.lanes().slice(rows.clone()));
        let loaded = Loader::load_two(loaders, stored, arrays.map(|array| array.decimal), valid);
        loaded.map_err(|error| error.offset_row(rows.start as u64).with_hint(BROKEN))
    }

    pub(crate) fn valid_among(&self, rows: Range<usize>) -> Option<RowMask> {
        self.validity.block(rows)
    }
}

struct ForeignReader<'a> {
    array: &'a ForeignDecimalArray,
    loader: Loader,
}

impl BlockReader for ForeignReader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, _scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let valid = self.array.valid_among(rows.clone());
        self.array.load(rows, valid.as_ref(), &mut self.loader)
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for ForeignDecimalArray {
    fn encoding_id(&self) -> &str {
        "decilane.foreign_decimal"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        DecimalArray::from_bounded(
            self.values.clone(),
            u32::MAX,
            self.decimal,
            self.validity.clone(),
        )
        .map(Canonical::Decimal)
        .map_err(|error| error.with_hint(BROKEN))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.values.bytes().len() + self.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(ForeignReader { array: self, loader: Loader::default() })))
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (values, validity) = (self.values.slice(rows.clone()), self.validity.slice(rows));
        Ok(Self::with_parts(values, self.decimal, validity).into_array())
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        let validity = self.validity.and(&keep.clone().into());
        Ok(Self::with_parts(self.values.clone(), self.decimal, validity).into_array())
    }
}
