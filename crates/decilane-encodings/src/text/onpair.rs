//! OnPair: text as codes into a table of tokens. It is read, never chosen.

use std::ops::Range;

use bytes::Bytes;
use decilane_array::internal::BinaryArrayInternals;
use decilane_array::{Array, ArrayRef, BinaryArray, Canonical, Validity};
use decilane_dtype::{DType, Result, bail, error};

use super::offsets_within;
use crate::integers::places;

#[derive(Clone, Debug)]
pub(crate) struct OnPairArray {
    pub(crate) dtype: DType,
    pub(crate) tokens: Bytes,
    pub(crate) token_offsets: ArrayRef,
    pub(crate) codes: ArrayRef,
    /// One more than the rows.
    pub(crate) row_offsets: ArrayRef,
    pub(crate) lengths: ArrayRef,
    pub(crate) validity: Validity,
}

impl OnPairArray {
    pub(crate) const MAX_TOKEN_LEN: usize = 16;
}

impl Array for OnPairArray {
    fn encoding_id(&self) -> &str {
        "vortex.onpair"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.lengths.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        let token_offsets = offsets_within(&self.token_offsets, self.tokens.len())?;
        let tokens = token_offsets.windows(2);
        let tokens =
            Vec::from_iter(tokens.map(|ends| &self.tokens[ends[0] as usize..ends[1] as usize]));
        if tokens.iter().any(|token| token.len() > Self::MAX_TOKEN_LEN) {
            bail!(InvalidData, "an OnPair token has more than {} bytes", Self::MAX_TOKEN_LEN);
        }
        let row_offsets = offsets_within(&self.row_offsets, self.codes.len())?;
        let first = row_offsets[0] as usize;
        let codes = places(&self.codes.slice(first..row_offsets[self.len()] as usize)?, "codes")?;
        let (mut offsets, mut text) = (vec![0], Vec::new());
        for (row, ends) in row_offsets.windows(2).enumerate() {
            if self.validity.is_valid(row) {
                for &code in &codes[ends[0] as usize - first..ends[1] as usize - first] {
                    let missing = || error!(InvalidData, "an OnPair code has no token").at_row(row);
                    text.extend_from_slice(tokens.get(code as usize).ok_or_else(missing)?);
                }
            }
            offsets.push(text.len() as i64);
        }
        BinaryArray::try_new(offsets.into(), text.into(), self.validity.clone())?
            .typed_as(&self.dtype)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn children(&self) -> Vec<ArrayRef> {
        [&self.token_offsets, &self.codes, &self.row_offsets, &self.lengths]
            .map(Clone::clone)
            .into()
    }

    fn buffer_bytes(&self) -> usize {
        self.tokens.len() + self.validity.nbytes()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let row_offsets = self.row_offsets.slice(rows.start..rows.end + 1)?;
        let (lengths, validity) = (self.lengths.slice(rows.clone())?, self.validity.slice(rows));
        Ok(Self { row_offsets, lengths, validity, ..self.clone() }.into_array())
    }
}
