//! Arrow's view layout: 16 bytes for each row, which hold short text or point to longer.

use std::ops::Range;

use bytes::Bytes;
use decilane_array::internal::{BinaryArrayInternals, TEXT_LENGTH};
use decilane_array::{
    Array, ArrayRef, BinaryArray, Buffer, Canonical, CastOptions, PrimitiveArray, Validity, cast,
};
use decilane_dtype::{DType, Result, error};

const MAX_INLINE_LEN: usize = 12;

#[derive(Clone, Debug)]
pub(crate) struct ViewArray {
    pub(crate) dtype: DType,
    pub(crate) views: Buffer<[[u8; 4]; 4]>,
    pub(crate) buffers: Vec<Bytes>,
    pub(crate) validity: Validity,
}

impl ViewArray {
    fn row_bytes(&self, row: usize) -> Option<&[u8]> {
        let view = &self.views[row];
        let [len, _, buffer, start] = view.map(|word| u32::from_le_bytes(word) as usize);
        match len {
            ..=MAX_INLINE_LEN => Some(&view[1..].as_flattened()[..len]),
            _ => self.buffers.get(buffer)?.get(start..)?.get(..len),
        }
    }
}

impl Array for ViewArray {
    fn encoding_id(&self) -> &str {
        "vortex.varbinview"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.views.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        let outside = |row| error!(InvalidData, "a view points outside its text").at_row(row);
        let row = |row| self.row_bytes(row).ok_or_else(|| outside(row));
        BinaryArray::from_row_bytes(self.len(), self.validity.clone(), row)?.typed_as(&self.dtype)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        let text = self.buffers.iter().map(Bytes::len).sum::<usize>();
        text + self.views.bytes().len() + self.validity.nbytes()
    }

    /// Any number of views may point to the same text.
    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        let lengths = self.views.iter().map(|[len, ..]| u32::from_le_bytes(*len));
        let lengths =
            PrimitiveArray::try_new(Vec::from_iter(lengths), self.validity.clone()).ok()?;
        cast(&lengths.into_array(), &TEXT_LENGTH, CastOptions::new()).ok()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let (views, validity) = (self.views.slice(rows.clone()), self.validity.slice(rows));
        Ok(Self { views, validity, ..self.clone() }.into_array())
    }
}
