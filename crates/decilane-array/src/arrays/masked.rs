//! Nulls laid over an array that has none.

use std::ops::Range;

use decilane_dtype::{CompareOp, DType, Result, bail};

use crate::{Array, ArrayRef, Bitmap, BlockReader, Canonical, Indices, MapValues, Validity};

/// A non-nullable array in any encoding, with nulls added.
#[derive(Clone, Debug)]
pub struct MaskedArray {
    dtype: DType,
    child: ArrayRef,
    validity: Validity,
}

impl MaskedArray {
    /// The result is nullable, whatever the validity.
    pub fn try_new(child: ArrayRef, validity: Validity) -> Result<Self> {
        if child.dtype().is_nullable() {
            bail!(InvalidType, "a masked array's child must not be nullable");
        }
        validity.check_len(child.len())?;
        let validity = validity.and(&Validity::AllValid);
        Ok(Self { dtype: child.dtype().as_nullable(), child, validity })
    }

    /// The values.
    pub fn child(&self) -> &ArrayRef {
        &self.child
    }
}

impl Array for MaskedArray {
    fn encoding_id(&self) -> &str {
        "vortex.masked"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.child.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        self.child.execute::<Canonical>()?.with_validity(self.validity.clone())
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.child.clone()]
    }

    fn buffer_bytes(&self) -> usize {
        self.validity.nbytes()
    }

    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        self.child.encoding().repeated_text_lengths()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        self.child.encoding().block_reader()
    }

    fn magnitude_bits(&self) -> u32 {
        self.child.magnitude_bits()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Self::try_new(self.child.slice(rows.clone())?, self.validity.slice(rows)).map(Into::into)
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        let child = self.child.take_checked(&indices.without_nulls())?;
        Self::try_new(child, self.validity.take(indices)).map(Into::into)
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Self::try_new(self.child.clone(), self.validity.and(&keep.clone().into())).map(Into::into)
    }

    fn compare_rows(&self, rhs: &ArrayRef, op: CompareOp) -> Result<Option<Bitmap>> {
        self.child.encoding().compare_rows(rhs, op)
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        self.child.encoding().map_distinct(map)
    }
}
