//! The canonical form of bools.

use std::ops::Range;

use decilane_dtype::{DType, Result};

use crate::{Array, ArrayRef, Bitmap, Canonical, Indices, Validity};

/// One bit for each row.
#[derive(Clone, Debug)]
pub struct BoolArray {
    dtype: DType,
    bits: Bitmap,
    validity: Validity,
}

impl BoolArray {
    /// Wraps bits without a copy.
    pub fn try_new(bits: Bitmap, validity: Validity) -> Result<Self> {
        validity.check_len(bits.len())?;
        Ok(Self { dtype: DType::Bool(validity.nullability()), bits, validity })
    }

    /// The bits, null rows included.
    pub fn bits(&self) -> &Bitmap {
        &self.bits
    }

    /// The rows that are true, and so not null: what [`ArrayRef::filter`] takes.
    pub fn true_rows(&self) -> Bitmap {
        match self.validity {
            Validity::NonNullable | Validity::AllValid => self.bits.clone(),
            _ => self.bits.and(&self.validity.to_bitmap(self.len())),
        }
    }

    /// The value of a row, or `None` if it is null. Panics if it is out of bounds.
    pub fn value(&self, row: usize) -> Option<bool> {
        Some(self.bits.get(row)).filter(|_| self.validity.is_valid(row))
    }
}

/// A nullable array.
impl FromIterator<Option<bool>> for BoolArray {
    fn from_iter<I: IntoIterator<Item = Option<bool>>>(rows: I) -> Self {
        let rows = Vec::from_iter(rows);
        let (bits, valid) =
            (rows.iter().map(|&row| row == Some(true)), rows.iter().map(Option::is_some));
        Self::try_new(bits.collect(), valid.collect()).expect("one bit for each value")
    }
}

impl Array for BoolArray {
    fn encoding_id(&self) -> &str {
        "vortex.bool"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.bits.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Ok(Canonical::Bool(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.len().div_ceil(8) + self.validity.nbytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Self::try_new(self.bits.slice(rows.clone()), self.validity.slice(rows))
            .map(Self::into_array)
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        Self::try_new(self.bits.take(indices.rows()), self.validity.take(indices))
            .map(Self::into_array)
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Self::try_new(self.bits.clone(), self.validity.and(&keep.clone().into()))
            .map(Self::into_array)
    }
}
