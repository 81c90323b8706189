//! Text in Zstandard frames: the smallest, and the slowest to read.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use decilane_array::internal::BinaryArrayInternals;
use decilane_array::{Array, ArrayRef, BinaryArray, Canonical, Utf8Array, Validity};
use decilane_dtype::{DType, Error, Result, bail, error};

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
    /// Every row before any slice. Slices share it, since a frame is only decompressed whole.
    decoded: Arc<OnceLock<ArrayRef>>,
}

// The decoded rows are set once and never changed, which their type hides.
impl std::panic::UnwindSafe for ZstdArray {}
impl std::panic::RefUnwindSafe for ZstdArray {}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) bytes: Bytes,
    pub(crate) decoded_len: usize,
    pub(crate) value_count: usize,
}

impl ZstdArray {
    /// Compresses text into one frame.
    pub fn encode(array: &Utf8Array) -> Result<Self> {
        Self::encode_rows(&array.clone().into_array())
    }

    /// As [`encode`](Self::encode), for text or bytes in any encoding.
    pub fn encode_rows(rows: &ArrayRef) -> Result<Self> {
        let array = BinaryArray::of(rows)?;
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
        Ok(Self::from_frames(rows.dtype(), Bytes::new(), frames, array.len(), validity))
    }

    pub(crate) fn from_frames(
        dtype: &DType,
        dictionary: Bytes,
        frames: Vec<Frame>,
        len: usize,
        validity: Validity,
    ) -> Self {
        let dtype = dtype.with_nullability(validity.nullability());
        Self {
            dtype,
            dictionary,
            frames,
            whole: (validity, len),
            rows: 0..len,
            decoded: Arc::default(),
        }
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

    fn decode_whole(&self) -> Result<ArrayRef> {
        let (validity, len) = &self.whole;
        let plain = self.decompress()?;
        let mut rest = &plain[..];
        let rows = (0..*len)
            .map(|row| if validity.is_valid(row) { next_row(&mut rest) } else { Some(&[][..]) });
        let Some(rows) = rows.collect::<Option<Vec<_>>>() else {
            bail!(InvalidData, "the Zstandard frames end before the rows do");
        };
        let rows = BinaryArray::from_row_bytes(*len, validity.clone(), |row| Ok(rows[row]))?;
        rows.typed_as(&self.dtype).map(Canonical::into_array)
    }

    /// Counts the row of an error from the start of this slice, if it lies in it.
    fn in_slice(&self, error: Error) -> Error {
        match error.row().map(|row| row as usize).filter(|row| self.rows.contains(row)) {
            Some(row) => error.at_row(row - self.rows.start),
            None => error.without_row(),
        }
    }
}

fn failure(cause: std::io::Error) -> Error {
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
        let whole = match self.decoded.get() {
            Some(whole) => whole,
            None => {
                let whole = self.decode_whole().map_err(|error| self.in_slice(error))?;
                self.decoded.get_or_init(|| whole)
            }
        };
        whole.slice(self.rows.clone())?.execute()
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
