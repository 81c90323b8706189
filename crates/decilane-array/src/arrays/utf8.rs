//! The canonical form of text.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::{DType, Result, error};

use crate::{Array, ArrayRef, BinaryArray, Bitmap, Buffer, Canonical, Indices, Validity};

/// Text in one buffer: row `i` is `text[offsets[i]..offsets[i + 1]]`, as in Arrow's `LargeUtf8`.
#[derive(Clone, Debug)]
pub struct Utf8Array {
    dtype: DType,
    /// Every one, null or not, is UTF-8.
    rows: BinaryArray,
}

impl Utf8Array {
    /// Wraps text without a copy, checking the offsets and that every row is UTF-8.
    pub fn try_new(offsets: Buffer<i64>, text: Bytes, validity: Validity) -> Result<Self> {
        Self::from_rows(BinaryArray::try_new(offsets, text, validity)?)
    }

    pub(crate) fn from_rows(rows: BinaryArray) -> Result<Self> {
        let (all, last) = (rows.own_bytes(), rows.offsets()[rows.len()]);
        let starts_inside_character =
            |&offset: &i64| offset < last && (rows.bytes()[offset as usize] as i8) < -0x40;
        let is_sound = all.is_ascii()
            || (simdutf8::basic::from_utf8(all).is_ok()
                && !rows.offsets().iter().any(starts_inside_character));
        let is_bad = |&row: &usize| str::from_utf8(rows.row_bytes(row)).is_err();
        match (0..if is_sound { 0 } else { rows.len() }).find(is_bad) {
            Some(row) => Err(error!(InvalidData, "the text is not UTF-8").at_row(row)),
            None => Ok(Self::over(rows)),
        }
    }

    fn over(rows: BinaryArray) -> Self {
        Self { dtype: DType::Utf8(rows.dtype().nullability()), rows }
    }

    pub(crate) fn trusted(offsets: Buffer<i64>, text: Bytes, validity: Validity) -> Self {
        Self::over(BinaryArray::trusted(offsets, text, validity))
    }

    pub(crate) fn into_rows(self) -> BinaryArray {
        self.rows
    }

    /// Copies strings, one for each row, null or not.
    pub fn from_strs<S: AsRef<str>>(
        rows: impl IntoIterator<Item = S>,
        validity: Validity,
    ) -> Result<Self> {
        let (mut offsets, mut text) = (vec![0], String::new());
        for row in rows {
            text.push_str(row.as_ref());
            offsets.push(text.len() as i64);
        }
        validity.check_len(offsets.len() - 1)?;
        Ok(Self::trusted(offsets.into(), text.into(), validity))
    }

    pub(crate) fn concat(parts: &[Self], validity: Validity) -> Self {
        Self::over(BinaryArray::concat(parts.iter().map(|part| &part.rows), validity))
    }

    pub(crate) fn with_validity(&self, validity: Validity) -> Self {
        Self::over(self.rows.with_validity(validity))
    }

    /// Where each row starts in [`text`](Self::text), and where the last one ends.
    pub fn offsets(&self) -> &Buffer<i64> {
        self.rows.offsets()
    }

    /// The buffer of text. It may hold more than this array's rows.
    pub fn text(&self) -> &Bytes {
        self.rows.bytes()
    }

    /// The bytes of a row, null or not. Panics if it is out of bounds.
    #[inline]
    pub fn row_bytes(&self, row: usize) -> &[u8] {
        self.rows.row_bytes(row)
    }

    /// The text of a row, or `None` if it is null. Panics if it is out of bounds.
    pub fn value(&self, row: usize) -> Option<&str> {
        str::from_utf8(self.rows.value(row)?).ok()
    }
}

/// A nullable array.
impl<'a> FromIterator<Option<&'a str>> for Utf8Array {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(rows: I) -> Self {
        let rows = Vec::from_iter(rows);
        let validity = rows.iter().map(Option::is_some).collect();
        Self::from_strs(rows.iter().map(|row| row.unwrap_or("")), validity)
            .expect("one bit for each value")
    }
}

impl Array for Utf8Array {
    fn encoding_id(&self) -> &str {
        "vortex.varbin"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Ok(Canonical::Utf8(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        self.rows.validity()
    }

    fn buffer_bytes(&self) -> usize {
        self.rows.buffer_bytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Ok(Self::over(self.rows.sliced(rows)).into_array())
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        Ok(Self::over(self.rows.taken(indices)?).into_array())
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(Self::over(self.rows.masked(keep)).into_array())
    }
}
