//! One value in every row.

use std::ops::Range;

use decilane_dtype::internal::ScalarInternals;
use decilane_dtype::{DType, DecimalType, Nullability, Result, Scalar, i256};
use decilane_lanes::{Block, LaneVec};

use crate::{
    Array, ArrayRef, Bitmap, BlockReader, Canonical, Indices, MaskedArray, TEXT_LENGTH, Validity,
};

/// One value, or a null, in every row. It is how a scalar is passed to a kernel.
#[derive(Clone, Debug)]
pub struct ConstantArray {
    scalar: Scalar,
    len: usize,
    /// The narrowest storage to which decimals decode.
    least_storage: DecimalType,
}

impl ConstantArray {
    /// `len` rows of one value.
    pub fn new(scalar: impl Into<Scalar>, len: usize) -> Self {
        Self { scalar: scalar.into(), len, least_storage: DecimalType::I8 }
    }

    pub(crate) fn decoding_to_at_least(self, least_storage: DecimalType) -> Self {
        Self { least_storage, ..self }
    }

    /// The same value in a type of another nullability.
    pub(crate) fn with_dtype(&self, dtype: &DType) -> Result<Self> {
        Ok(Self { scalar: Scalar::try_new(dtype.clone(), self.scalar.value().cloned())?, ..*self })
    }

    /// `len` nulls of a type, which is made nullable.
    pub fn null(dtype: &DType, len: usize) -> Self {
        Self::new(Scalar::null(dtype), len)
    }

    /// The value.
    pub fn scalar(&self) -> &Scalar {
        &self.scalar
    }

    fn one_row(&self) -> Result<ArrayRef> {
        ArrayRef::from_scalars(self.dtype(), std::slice::from_ref(&self.scalar))
    }

    /// The value in the valid rows of `validity`.
    fn masked(&self, validity: &Validity, len: usize) -> Result<ArrayRef> {
        Ok(match validity {
            Validity::NonNullable => Self::new(self.scalar.clone(), len).into_array(),
            Validity::AllValid => Self::new(self.scalar.clone().into_nullable(), len).into_array(),
            Validity::Bitmap(_) if !self.scalar.is_null() => {
                let dtype = self.dtype().with_nullability(Nullability::NonNullable);
                let child = Self::new(Scalar::try_new(dtype, self.scalar.value().cloned())?, len);
                MaskedArray::try_new(child.into_array(), validity.clone())?.into_array()
            }
            _ => Self::null(self.dtype(), len).into_array(),
        })
    }
}

struct ConstantReader(i256);

impl BlockReader for ConstantReader {
    fn read<'a>(&'a mut self, rows: Range<usize>, _scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        Ok(Block::constant(self.0, rows.len()))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for ConstantArray {
    fn encoding_id(&self) -> &str {
        "vortex.constant"
    }

    fn dtype(&self) -> &DType {
        self.scalar.dtype()
    }

    fn len(&self) -> usize {
        self.len
    }

    fn to_canonical(&self) -> Result<Canonical> {
        if *self.dtype() == DType::Null {
            return Ok(Canonical::Null(self.clone()));
        }
        if self.dtype().is_integer_backed() {
            let storage = self
                .dtype()
                .as_decimal()
                .map_or(DecimalType::I64, |decimal| decimal.smallest_decimal_value_type());
            return Canonical::from_blocks(self, storage.max(self.least_storage));
        }
        self.one_row()?
            .take_checked(&Indices::trusted(vec![0; self.len], Validity::NonNullable))?
            .execute()
    }

    fn validity(&self) -> Result<Validity> {
        Ok(if self.scalar.is_null() {
            Validity::AllNull
        } else {
            self.dtype().nullability().into()
        })
    }

    fn buffer_bytes(&self) -> usize {
        match self.scalar.in_block() {
            Some(integer) => DecimalType::for_bits(integer.significant_bits()).byte_width(),
            None => self.scalar.as_bytes().map_or(usize::from(!self.scalar.is_null()), <[u8]>::len),
        }
    }

    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        let length = i256::from(self.scalar.as_bytes()?.len() as u64);
        let length = Scalar::try_new(TEXT_LENGTH.clone(), Some(length.into())).ok()?;
        Some(Self::new(length, self.len).into_array())
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(ConstantReader(self.scalar.in_block().unwrap_or_default()))))
    }

    fn magnitude_bits(&self) -> u32 {
        self.scalar.in_block().map_or(0, i256::significant_bits)
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Ok(Self { len: rows.len(), ..self.clone() }.into_array())
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        self.masked(indices.validity(), indices.rows().len())
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        self.masked(&keep.clone().into(), self.len)
    }
}
