//! Text in Zstandard frames: the smallest, and the slowest to read.

use std::ops::Range;

use bytes::Bytes;
use decilane_array::{Array, ArrayRef, Canonical, Utf8Array, Validity};
use decilane_dtype::{DType, Result, bail, error};

const LEVEL: i32 = 6;

/// The valid rows, each after its length as a `u32`, compressed with Zstandard.
#[derive(Clone, Debug)]
pub struct ZstdArray {
    dtype: DType,
    pub(crate) dictionary: Bytes,
    pub(crate) frames: Vec<Frame>,
    /// The nulls and the length before any slice.
    whole: (Validity, usize),
    rows: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) bytes: Bytes,
    pub(crate) decoded_len: usize,
    pub(crate) value_count: usize,
}

impl ZstdArray {
    /// Compresses text into one frame.
    pub fn encode(array: &Utf8Array) -> Result<Self> {
        let (validity, mut plain) = (array.validity()?, Vec::new());
        for row in (0..array.len()).filter(|&row| validity.is_valid(row)) {
            let too_long = |_| error!(InvalidArgument, "a row has more than 4 GiB").at_row(row);
            plain
                .extend(u32::try_from(array.row_bytes(row).len()).map_err(too_long)?.to_le_bytes());
            plain.extend_from_slice(array.row_bytes(row));
        }
        let bytes = ::zstd::bulk::compress(&plain, LEVEL).map_err(failure)?.into();
        let value_count = validity.valid_count(array.len());
        let frames = vec![Frame { bytes, decoded_len: plain.len(), value_count }];
        Ok(Self::from_frames(Bytes::new(), frames, array.len(), validity))
    }

    pub(crate) fn from_frames(
        dictionary: Bytes,
        frames: Vec<Frame>,
        len: usize,
        validity: Validity,
    ) -> Self {
        let dtype = DType::Utf8(validity.nullability());
        Self { dtype, dictionary, frames, whole: (validity, len), rows: 0..len }
    }

    pub(crate) fn is_sliced(&self) -> bool {
        self.rows.len() < self.whole.1
    }

    fn decompress(&self) -> Result<Vec<u8>> {
        let mut decoder =
            ::zstd::bulk::Decompressor::with_dictionary(&self.dictionary).map_err(failure)?;
        let mut plain = Vec::new();
        for frame in &self.frames {
            plain.extend(decoder.decompress(&frame.bytes, frame.decoded_len).map_err(failure)?);
        }
        Ok(plain)
    }
}

fn failure(cause: std::io::Error) -> decilane_dtype::Error {
    error!(InvalidData, "Zstandard: {cause}")
}

fn next_row<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..len as usize)
}

impl Array for ZstdArray {
    fn encoding_id(&self) -> &str {
        "vortex.zstd"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        let plain = self.decompress()?;
        let (mut rest, mut rows) = (&plain[..], Vec::new());
        for row in 0..self.rows.end {
            let bytes =
                if self.whole.0.is_valid(row) { next_row(&mut rest) } else { Some(&[][..]) };
            let Some(bytes) = bytes else {
                bail!(InvalidData, "the Zstandard frames end before the rows do");
            };
            if row >= self.rows.start {
                rows.push(bytes);
            }
        }
        Utf8Array::from_row_bytes(rows.len(), self.validity()?, |row| Ok(rows[row]))
            .map(Canonical::Utf8)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.whole.0.slice(self.rows.clone()))
    }

    fn buffer_bytes(&self) -> usize {
        let frames = self.frames.iter().map(|frame| frame.bytes.len()).sum::<usize>();
        self.dictionary.len() + frames + self.whole.0.nbytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let rows = self.rows.start + rows.start..self.rows.start + rows.end;
        Ok(Self { rows, ..self.clone() }.into_array())
    }
}
