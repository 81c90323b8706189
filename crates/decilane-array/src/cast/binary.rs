//! Casts between bytes and their text in hex.

use decilane_dtype::internal::{decode_hex, encode_hex};
use decilane_dtype::{DType, Result};

use super::CastOptions;
use crate::driver::for_each_range;
use crate::{Array, ArrayRef, BinaryArray, Utf8Array, Validity};

pub(super) fn parse(
    array: &ArrayRef,
    _dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let texts = array.execute::<Utf8Array>()?.into_rows();
    let mut bytes = Vec::with_capacity(texts.own_bytes().len() / 2);
    let mut offsets = Vec::with_capacity(texts.len() + 1);
    offsets.push(0);
    let validity = for_each_range(texts.len(), validity, options.on_failure, |rows, live| {
        for (row, text) in rows.map(|row| texts.value(row)).enumerate() {
            text.map(|text| live.settle(row, decode_hex(text, &mut bytes))).transpose()?;
            offsets.push(bytes.len() as i64);
        }
        Ok(())
    })?;
    Ok(BinaryArray::trusted(offsets.into(), bytes.into(), validity).into_array())
}

pub(super) fn format(
    array: &ArrayRef,
    _dtype: &DType,
    _options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let rows = array.execute::<BinaryArray>()?;
    let mut text = Vec::with_capacity(2 * (rows.own_bytes().len() + rows.len()));
    let mut offsets = Vec::with_capacity(rows.len() + 1);
    offsets.push(0);
    for row in 0..rows.len() {
        rows.value(row).inspect(|bytes| encode_hex(bytes, &mut text));
        offsets.push(text.len() as i64);
    }
    Ok(Utf8Array::trusted(offsets.into(), text.into(), validity).into_array())
}
