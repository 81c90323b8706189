//! Dates and timestamps.

use std::ops::Range;

use decilane_dtype::{DType, Result, bail, error};

use crate::{Array, ArrayRef, Bitmap, BlockReader, Canonical, Indices, MapValues, Validity};

/// Dates or timestamps, over integers in any encoding.
#[derive(Clone, Debug)]
pub struct TemporalArray {
    dtype: DType,
    storage: ArrayRef,
}

impl TemporalArray {
    /// Reads `i32` days or `i64` ticks as `dtype`. The nullability is that of the integers.
    pub fn try_new(dtype: &DType, storage: ArrayRef) -> Result<Self> {
        let expected = Self::storage_dtype(dtype)?;
        if !storage.dtype().eq_ignore_nullability(&expected) {
            bail!(InvalidType, "{dtype} is stored as {expected}, not {}", storage.dtype());
        }
        Ok(Self { dtype: dtype.with_nullability(storage.dtype().nullability()), storage })
    }

    pub(crate) fn storage_dtype(dtype: &DType) -> Result<DType> {
        let ptype = dtype.storage_ptype().filter(|_| dtype.is_temporal());
        let ptype = ptype
            .ok_or_else(|| error!(InvalidType, "{dtype} is neither a date nor a timestamp"))?;
        Ok(DType::Primitive(ptype, dtype.nullability()))
    }

    /// The integers.
    pub fn storage(&self) -> &ArrayRef {
        &self.storage
    }

    fn over(&self, storage: ArrayRef) -> Result<ArrayRef> {
        Self::try_new(&self.dtype, storage).map(Self::into_array)
    }
}

impl Array for TemporalArray {
    fn encoding_id(&self) -> &str {
        "vortex.ext"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.storage.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Self::try_new(&self.dtype, self.storage.execute::<Canonical>()?.into_array())
            .map(Canonical::Temporal)
    }

    fn validity(&self) -> Result<Validity> {
        self.storage.validity()
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.storage.clone()]
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        self.storage.encoding().block_reader()
    }

    fn magnitude_bits(&self) -> u32 {
        self.storage.magnitude_bits()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        self.over(self.storage.slice(rows)?)
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        self.over(self.storage.take_checked(indices)?)
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        self.over(self.storage.mask(keep)?)
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        self.storage.encoding().map_distinct(&mut |values| map(&self.over(values.clone()).ok()?))
    }
}
