//! The canonical form of text.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::{DType, Result, bail, error};

use crate::{Array, ArrayRef, Bitmap, Buffer, Canonical, Indices, Validity};

/// Text in one buffer: row `i` is `text[offsets[i]..offsets[i + 1]]`, as in Arrow's `LargeUtf8`.
#[derive(Clone, Debug)]
pub struct Utf8Array {
    dtype: DType,
    /// At least one, ascending and within `text`. Every row, null or not, is UTF-8.
    offsets: Buffer<i64>,
    text: Bytes,
    validity: Validity,
}

impl Utf8Array {
    /// Wraps text without a copy, checking the offsets and that every row is UTF-8.
    pub fn try_new(offsets: Buffer<i64>, text: Bytes, validity: Validity) -> Result<Self> {
        let (first, last) = match (offsets.first(), offsets.last()) {
            (Some(&first @ 0..), Some(&last))
                if last <= text.len() as i64 && offsets.is_sorted() =>
            {
                (first, last)
            }
            _ => bail!(
                InvalidData,
                "text offsets must ascend within the text's {} bytes",
                text.len()
            ),
        };
        validity.check_len(offsets.len() - 1)?;
        let all = &text[first as usize..last as usize];
        let starts_inside_character =
            |&offset: &i64| offset < last && (text[offset as usize] as i8) < -0x40;
        let is_sound = all.is_ascii()
            || (simdutf8::basic::from_utf8(all).is_ok()
                && !offsets.iter().any(starts_inside_character));
        let array = Self::trusted(offsets, text, validity);
        let is_bad = |&row: &usize| str::from_utf8(array.row_bytes(row)).is_err();
        match (0..if is_sound { 0 } else { array.len() }).find(is_bad) {
            Some(row) => Err(error!(InvalidData, "the text is not UTF-8").at_row(row)),
            None => Ok(array),
        }
    }

    pub(crate) fn trusted(offsets: Buffer<i64>, text: Bytes, validity: Validity) -> Self {
        Self { dtype: DType::Utf8(validity.nullability()), offsets, text, validity }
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
        let (mut offsets, mut text) = (vec![0], Vec::new());
        for part in parts {
            let moved = text.len() as i64 - part.offsets[0];
            offsets.extend(part.offsets[1..].iter().map(|offset| offset + moved));
            text.extend_from_slice(&part.text[part.span()]);
        }
        Self::trusted(offsets.into(), text.into(), validity)
    }

    pub(crate) fn with_validity(&self, validity: Validity) -> Self {
        Self::trusted(self.offsets.clone(), self.text.clone(), validity)
    }

    /// Where each row starts in [`text`](Self::text), and where the last one ends.
    pub fn offsets(&self) -> &Buffer<i64> {
        &self.offsets
    }

    /// The buffer of text. It may hold more than this array's rows.
    pub fn text(&self) -> &Bytes {
        &self.text
    }

    fn span(&self) -> Range<usize> {
        self.offsets[0] as usize..self.offsets[self.len()] as usize
    }

    /// The bytes of a row, null or not. Panics if it is out of bounds.
    #[inline]
    pub fn row_bytes(&self, row: usize) -> &[u8] {
        let offsets = &*self.offsets;
        &self.text[offsets[row] as usize..offsets[row + 1] as usize]
    }

    /// The text of a row, or `None` if it is null. Panics if it is out of bounds.
    pub fn value(&self, row: usize) -> Option<&str> {
        str::from_utf8(self.row_bytes(row)).ok().filter(|_| self.validity.is_valid(row))
    }
}

#[easy_ext::ext(Utf8ArrayInternals)]
#[doc(hidden)]
pub impl Utf8Array {
    /// Copies the bytes that `row` gives for each valid row, checking that they are UTF-8. More
    /// than 2 GiB is an error, since a few bytes of an encoding can repeat into any amount.
    fn from_row_bytes<'a>(
        len: usize,
        validity: Validity,
        row: impl Fn(usize) -> Result<&'a [u8]>,
    ) -> Result<Utf8Array> {
        validity.check_len(len)?;
        let (offsets, text) = join(len, &validity, row)?;
        Self::try_new(offsets, text, validity)
    }
}

fn join<'a>(
    len: usize,
    validity: &Validity,
    row: impl Fn(usize) -> Result<&'a [u8]>,
) -> Result<(Buffer<i64>, Bytes)> {
    let bytes = |index| if validity.is_valid(index) { row(index) } else { Ok(&[][..]) };
    let (mut offsets, mut end) = (vec![0], 0);
    for index in 0..len {
        end += bytes(index)?.len();
        offsets.push(end as i64);
    }
    let mut text = Vec::new();
    if end > i32::MAX as usize {
        bail!(InvalidArgument, "{end} bytes of text are too many for one array");
    }
    if text.try_reserve_exact(end).is_err() {
        bail!(OutOfMemory, "there is no room for {end} bytes of text");
    }
    for index in 0..len {
        text.extend_from_slice(bytes(index)?);
    }
    Ok((offsets.into(), text.into()))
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
        self.offsets.len() - 1
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Ok(Canonical::Utf8(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.offsets.bytes().len() + self.span().len() + self.validity.nbytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let offsets = self.offsets.slice(rows.start..rows.end + 1);
        Ok(Self::trusted(offsets, self.text.clone(), self.validity.slice(rows)).into_array())
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        let validity = self.validity.take(indices);
        let rows = indices.rows();
        let (offsets, text) =
            join(rows.len(), &validity, |position| Ok(self.row_bytes(rows[position] as usize)))?;
        Ok(Self::trusted(offsets, text, validity).into_array())
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(self.with_validity(self.validity.and(&keep.clone().into())).into_array())
    }
}
