//! FSST: one byte for each frequent sequence of up to eight.

use std::ops::Range;

use bytes::Bytes;
use decilane_array::internal::BinaryArrayInternals;
use decilane_array::{Array, ArrayRef, BinaryArray, Buffer, Canonical, Utf8Array, Validity};
use decilane_dtype::{DType, Result, bail, error};

use super::offsets_within;
use crate::integers::{integer_type, narrowest};

/// The code after which a byte stands for itself.
const ESCAPE: u8 = 255;

/// The most that a code stands for.
const SYMBOL_BYTES: usize = 8;

/// The text is lengthened by so much more than a row may need.
const SPARE_BYTES: usize = 4096;

/// Text as codes into a table of symbols.
#[derive(Clone, Debug)]
pub struct FsstArray {
    dtype: DType,
    pub(crate) symbols: Buffer<[u8; 8]>,
    pub(crate) symbol_lengths: Bytes,
    pub(crate) codes: Bytes,
    lengths: ArrayRef,
    offsets: ArrayRef,
    validity: Validity,
}

impl FsstArray {
    /// Trains a table on the text, and compresses it.
    pub fn encode(array: &Utf8Array) -> Result<Self> {
        Self::encode_rows(&array.clone().into_array())
    }

    /// As [`encode`](Self::encode), for text or bytes in any encoding.
    pub fn encode_rows(source: &ArrayRef) -> Result<Self> {
        let array = BinaryArray::of(source)?;
        let validity = array.validity()?;
        let row = |row| if validity.is_valid(row) { array.row_bytes(row) } else { &[] };
        let rows = Vec::from_iter((0..array.len()).map(row));
        let compressor = ::fsst::Compressor::train(&rows);
        let (mut codes, mut offsets) = (Vec::new(), vec![0]);
        for row in &rows {
            codes.extend(compressor.compress(row));
            offsets.push(codes.len() as u64);
        }
        let symbols = compressor.symbol_table().iter().map(|symbol| symbol.to_u64().to_le_bytes());
        let table = [
            Buffer::from_iter(symbols).bytes().clone(),
            compressor.symbol_lengths().to_vec().into(),
        ];
        let lengths = narrowest(rows.iter().map(|row| row.len() as u64).collect())?;
        Self::from_parts(
            source.dtype(),
            table,
            codes.into(),
            [lengths, narrowest(offsets)?],
            validity,
        )
    }

    pub(crate) fn from_parts(
        dtype: &DType,
        [symbols, symbol_lengths]: [Bytes; 2],
        codes: Bytes,
        [lengths, offsets]: [ArrayRef; 2],
        validity: Validity,
    ) -> Result<Self> {
        let symbols = Buffer::<[u8; 8]>::from_bytes(symbols)?;
        if symbols.len() != symbol_lengths.len() || symbol_lengths.iter().any(|&len| len > 8) {
            bail!(InvalidData, "each FSST symbol needs a length of at most 8 bytes");
        }
        integer_type(lengths.dtype()).and(integer_type(offsets.dtype()))?;
        if offsets.len().checked_sub(1) != Some(lengths.len()) {
            bail!(InvalidArgument, "{} offsets do not bound {} rows", offsets.len(), lengths.len());
        }
        validity.check_len(lengths.len())?;
        let dtype = dtype.with_nullability(validity.nullability());
        Ok(Self { dtype, symbols, symbol_lengths, codes, lengths, offsets, validity })
    }

    fn with(&self, children: [ArrayRef; 2], validity: Validity) -> Result<Self> {
        let table = [self.symbols.bytes().clone(), self.symbol_lengths.clone()];
        Self::from_parts(&self.dtype, table, self.codes.clone(), children, validity)
    }

    /// Writes the text of some codes at `end`, and a few arbitrary bytes after it. Returns the new end.
    #[inline]
    fn expand(&self, codes: &[u8], text: &mut [u8], mut end: usize) -> Option<usize> {
        let (symbols, mut codes) = (&*self.symbols, codes.iter());
        let lengths = &self.symbol_lengths[..symbols.len()];
        while let Some(&code) = codes.next() {
            if code == ESCAPE {
                text[end] = *codes.next()?;
                end += 1;
            } else {
                // Copying a whole word is faster than copying its length.
                text[end..end + SYMBOL_BYTES].copy_from_slice(symbols.get(usize::from(code))?);
                end += usize::from(lengths[usize::from(code)]);
            }
        }
        Some(end)
    }
}

#[easy_ext::ext(FsstArrayInternals)]
#[doc(hidden)]
pub impl FsstArray {
    /// The decoded length of each row.
    fn lengths(&self) -> &ArrayRef {
        &self.lengths
    }

    /// Where the codes of each row start, and where the last ones end.
    fn offsets(&self) -> &ArrayRef {
        &self.offsets
    }

    /// The same text, with its [`lengths`](Self::lengths) and [`offsets`](Self::offsets) in other
    /// encodings.
    fn with_children(&self, lengths: ArrayRef, offsets: ArrayRef) -> Result<FsstArray> {
        self.with([lengths, offsets], self.validity.clone())
    }
}

impl Array for FsstArray {
    fn encoding_id(&self) -> &str {
        "vortex.fsst"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.lengths.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        let code_offsets = offsets_within(&self.offsets, self.codes.len())?;
        let (mut offsets, mut text, mut end) = (vec![0; code_offsets.len()], Vec::new(), 0);
        for (row, ends) in code_offsets.windows(2).enumerate() {
            if self.validity.is_valid(row) {
                let codes = &self.codes[ends[0] as usize..ends[1] as usize];
                let furthest = end + SYMBOL_BYTES * codes.len();
                if furthest > text.len() {
                    text.resize(furthest + SPARE_BYTES, 0);
                }
                end = (self.expand(codes, &mut text, end))
                    .ok_or_else(|| error!(InvalidData, "an FSST code has no symbol").at_row(row))?;
            }
            offsets[row + 1] = end as i64;
        }
        text.truncate(end);
        BinaryArray::try_new(offsets.into(), text.into(), self.validity.clone())?
            .typed_as(&self.dtype)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.lengths.clone(), self.offsets.clone()]
    }

    fn buffer_bytes(&self) -> usize {
        9 * self.symbols.len() + self.codes.len() + self.validity.nbytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let children =
            [self.lengths.slice(rows.clone())?, self.offsets.slice(rows.start..rows.end + 1)?];
        self.with(children, self.validity.slice(rows)).map(Into::into)
    }
}
