//! The canonical form of bytes, which text shares.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::{DType, Result, bail};
use decilane_lanes::internal::prefetch_item;

use crate::{Array, ArrayRef, Bitmap, Buffer, Canonical, Indices, Utf8Array, Validity};

/// A row of up to so many bytes is copied with those after it, so that no branch depends on its length.
const SHORT_ROW: usize = 48;

/// A row that is taken is asked for so many rows before it is copied.
const ROWS_AHEAD: usize = 16;

/// Bytes in one buffer: row `i` is `bytes[offsets[i]..offsets[i + 1]]`, as in Arrow's `LargeBinary`.
///
/// ```
/// use decilane_array::{Array, BinaryArray};
///
/// let addresses = BinaryArray::from_iter([Some(&[0x00, 0xab][..]), None]).into_array();
/// assert_eq!(addresses.scalar_at(0)?.to_string(), "0x00ab");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BinaryArray {
    dtype: DType,
    /// At least one, ascending and within `bytes`.
    offsets: Buffer<i64>,
    bytes: Bytes,
    validity: Validity,
}

impl BinaryArray {
    /// Wraps bytes without a copy, checking the offsets.
    pub fn try_new(offsets: Buffer<i64>, bytes: Bytes, validity: Validity) -> Result<Self> {
        let are_within = matches!(
            (offsets.first(), offsets.last()),
            (Some(0..), Some(&last)) if last <= bytes.len() as i64
        );
        if !are_within || !offsets.is_sorted() {
            bail!(
                InvalidData,
                "the offsets of rows must ascend within their {} bytes",
                bytes.len()
            );
        }
        validity.check_len(offsets.len() - 1)?;
        Ok(Self::trusted(offsets, bytes, validity))
    }

    pub(crate) fn trusted(offsets: Buffer<i64>, bytes: Bytes, validity: Validity) -> Self {
        Self { dtype: DType::Binary(validity.nullability()), offsets, bytes, validity }
    }

    pub(crate) fn concat<'a>(parts: impl Iterator<Item = &'a Self>, validity: Validity) -> Self {
        let (mut offsets, mut bytes) = (vec![0], Vec::new());
        for part in parts {
            let moved = bytes.len() as i64 - part.offsets[0];
            offsets.extend(part.offsets[1..].iter().map(|offset| offset + moved));
            bytes.extend_from_slice(part.own_bytes());
        }
        Self::trusted(offsets.into(), bytes.into(), validity)
    }

    pub(crate) fn with_validity(&self, validity: Validity) -> Self {
        Self::trusted(self.offsets.clone(), self.bytes.clone(), validity)
    }

    pub(crate) fn sliced(&self, rows: Range<usize>) -> Self {
        let offsets = self.offsets.slice(rows.start..rows.end + 1);
        Self::trusted(offsets, self.bytes.clone(), self.validity.slice(rows))
    }

    pub(crate) fn taken(&self, indices: &Indices) -> Result<Self> {
        let (rows, validity) = (indices.rows(), self.validity.take(indices));
        let (text, own_offsets) = (&self.bytes[..], &self.offsets[..]);
        let (mut offsets, mut end) = (vec![0; rows.len() + 1], 0i64);
        for (position, (offset, &row)) in offsets[1..].iter_mut().zip(rows).enumerate() {
            if validity.is_valid(position) {
                end = end.saturating_add(own_offsets[row as usize + 1] - own_offsets[row as usize]);
            }
            *offset = end;
        }
        let len = end as usize;
        let mut bytes = room_for_text(len, SHORT_ROW)?;
        bytes.resize(len + SHORT_ROW, 0);
        let start_of = |row: u64| own_offsets[row as usize] as usize;
        for (position, (ends, &row)) in offsets.windows(2).zip(rows).enumerate() {
            let ahead = start_of(*rows.get(position + ROWS_AHEAD).unwrap_or(&row));
            prefetch_item(text.as_ptr(), ahead);
            prefetch_item(text.as_ptr(), ahead + SHORT_ROW - 1);
            let source = &text[start_of(row)..];
            let (target, len) = (&mut bytes[ends[0] as usize..], (ends[1] - ends[0]) as usize);
            match source.first_chunk::<SHORT_ROW>() {
                Some(chunk) if len <= SHORT_ROW => target[..SHORT_ROW].copy_from_slice(chunk),
                _ => target[..len].copy_from_slice(&source[..len]),
            }
        }
        bytes.truncate(len);
        Ok(Self::trusted(offsets.into(), bytes.into(), validity))
    }

    pub(crate) fn masked(&self, keep: &Bitmap) -> Self {
        self.with_validity(self.validity.and(&keep.clone().into()))
    }

    /// Those of all its rows.
    pub(crate) fn own_bytes(&self) -> &[u8] {
        &self.bytes[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }

    /// Where each row starts in [`bytes`](Self::bytes), and where the last one ends.
    pub fn offsets(&self) -> &Buffer<i64> {
        &self.offsets
    }

    /// The buffer. It may hold more than this array's rows.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The bytes of a row, null or not. Panics if it is out of bounds.
    #[inline]
    pub fn row_bytes(&self, row: usize) -> &[u8] {
        let offsets = &*self.offsets;
        &self.bytes[offsets[row] as usize..offsets[row + 1] as usize]
    }

    /// The bytes of a row, or `None` if it is null. Panics if it is out of bounds.
    #[inline]
    pub fn value(&self, row: usize) -> Option<&[u8]> {
        Some(self.row_bytes(row)).filter(|_| self.validity.is_valid(row))
    }
}

#[easy_ext::ext(BinaryArrayInternals)]
#[doc(hidden)]
pub impl BinaryArray {
    /// Decodes bytes or text.
    fn of(array: &ArrayRef) -> Result<BinaryArray> {
        match array.execute()? {
            Canonical::Binary(rows) => Ok(rows),
            Canonical::Utf8(texts) => Ok(texts.into_rows()),
            _ => bail!(InvalidType, "{} is neither text nor bytes", array.dtype()),
        }
    }

    /// The rows as bytes or, if they are UTF-8, as text.
    fn typed_as(self, dtype: &DType) -> Result<Canonical> {
        match dtype {
            DType::Binary(_) => Ok(Canonical::Binary(self)),
            DType::Utf8(_) => Utf8Array::from_rows(self).map(Canonical::Utf8),
            other => bail!(InvalidType, "rows of bytes are not {other}"),
        }
    }

    /// Copies the bytes that `row` gives for each valid row. More than 2 GiB is an error, since a
    /// few bytes of an encoding can repeat into any amount.
    fn from_row_bytes<'a>(
        len: usize,
        validity: Validity,
        row: impl Fn(usize) -> Result<&'a [u8]>,
    ) -> Result<BinaryArray> {
        validity.check_len(len)?;
        let bytes_of = |index| if validity.is_valid(index) { row(index) } else { Ok(&[][..]) };
        let (mut offsets, mut end) = (vec![0], 0);
        for index in 0..len {
            end += bytes_of(index)?.len();
            offsets.push(end as i64);
        }
        let mut bytes = room_for_text(end, 0)?;
        for index in 0..len {
            bytes.extend_from_slice(bytes_of(index)?);
        }
        Ok(Self::trusted(offsets.into(), bytes.into(), validity))
    }
}

fn room_for_text(len: usize, spare: usize) -> Result<Vec<u8>> {
    if len > i32::MAX as usize {
        bail!(InvalidArgument, "{len} bytes of text are too many for one array");
    }
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(len + spare).is_err() {
        bail!(OutOfMemory, "there is no room for {len} bytes of text");
    }
    Ok(bytes)
}

/// A nullable array.
impl<'a> FromIterator<Option<&'a [u8]>> for BinaryArray {
    fn from_iter<I: IntoIterator<Item = Option<&'a [u8]>>>(rows: I) -> Self {
        let (mut offsets, mut bytes) = (vec![0], Vec::new());
        let are_valid = rows.into_iter().map(|row| {
            bytes.extend_from_slice(row.unwrap_or_default());
            offsets.push(bytes.len() as i64);
            row.is_some()
        });
        let validity = are_valid.collect();
        Self::trusted(offsets.into(), bytes.into(), validity)
    }
}

impl Array for BinaryArray {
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
        Ok(Canonical::Binary(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.offsets.bytes().len() + self.own_bytes().len() + self.validity.nbytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Ok(self.sliced(rows).into_array())
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        self.taken(indices).map(Array::into_array)
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(self.masked(keep).into_array())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_any_length_are_taken_in_any_order() {
        let row = |len: usize| (len % 7 != 3).then(|| vec![len as u8; len]);
        let rows = Vec::from_iter((0..2 * SHORT_ROW).rev().map(row));
        let array = BinaryArray::from_iter(rows.iter().map(Option::as_deref));
        let order = Vec::from_iter((0..300).map(|position| position * 37 % rows.len() as u64));
        let taken = array.taken(&Indices::trusted(order.clone(), Validity::NonNullable)).unwrap();
        for (position, row) in order.into_iter().enumerate() {
            assert_eq!(taken.value(position), rows[row as usize].as_deref());
        }
    }
}
