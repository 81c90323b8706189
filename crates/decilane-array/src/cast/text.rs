//! Casts to and from text.

use decilane_dtype::{DType, Error, ErrorKind, Result, Scalar, error};
use decilane_lanes::internal::{format_decimals, parse_decimals};
use decilane_lanes::{LaneVec, block_ranges};

use super::CastOptions;
use super::exact::{Target, decimal_form};
use crate::{Array, ArrayRef, Canonical, Utf8Array, Validity};

pub(super) fn parse(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let texts = array.execute::<Utf8Array>()?;
    if dtype.as_exact_number().is_none() {
        let parse_row = |row| match texts.value(row) {
            Some(text) => Scalar::parse(text, dtype).map_err(|error| error.at_row(row)),
            None => Ok(Scalar::null(dtype)),
        };
        let scalars = (0..texts.len()).map(parse_row).collect::<Result<Vec<_>>>()?;
        return ArrayRef::from_scalars(&dtype.with_nullability(validity.nullability()), &scalars);
    }
    let decimal = decimal_form(dtype)?;
    let (mut target, mut scratch) =
        (Target::try_new(dtype, options.storage, texts.len())?, LaneVec::default());
    for rows in block_ranges(texts.len()) {
        let block = (&texts.text()[..], &texts.offsets()[rows.start..=rows.end]);
        let valid = validity.block(rows.clone());
        target
            .push(valid.as_ref(), |valid, output| {
                parse_decimals(block, decimal, options.rounding, valid, &mut scratch, output)
                    .map_err(|error| name_integer_type(error, dtype, &texts, rows.start))
            })
            .map_err(|error| error.offset_row(rows.start as u64))?;
    }
    target.finish(validity)
}

/// The decimal that an integer passes through is not the user's type, so an overflow must not name it.
fn name_integer_type(error: Error, dtype: &DType, texts: &Utf8Array, first_row: usize) -> Error {
    let (DType::Primitive(..), ErrorKind::Overflow, Some(row)) = (dtype, error.kind(), error.row())
    else {
        return error;
    };
    let text = texts.value(first_row + row as usize).unwrap_or_default().trim();
    error!(Overflow, "{text:.80} is no value of {dtype}; use a decimal type").at_row(row as usize)
}

pub(super) fn format(
    array: &ArrayRef,
    _dtype: &DType,
    _options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let Some(decimal) = array.dtype().as_exact_number() else {
        let canonical = array.execute::<Canonical>()?;
        let show = |row| {
            Ok(if validity.is_valid(row) {
                canonical.scalar_at(row)?.to_string()
            } else {
                String::new()
            })
        };
        let texts = (0..array.len()).map(show).collect::<Result<Vec<_>>>()?;
        return Utf8Array::from_strs(texts, validity).map(Array::into_array);
    };
    let (mut text, mut offsets) = (Vec::new(), Vec::with_capacity(array.len() + 1));
    let (mut blocks, mut scratch) = (array.blocks()?, LaneVec::default());
    offsets.push(0);
    for rows in block_ranges(array.len()) {
        let valid = validity.block(rows.clone());
        format_decimals(
            blocks.read(rows.clone())?,
            decimal,
            valid.as_ref(),
            &mut scratch,
            (&mut text, &mut offsets),
        );
        if rows.start == 0 {
            // The first block tells about how long the rest will be.
            text.reserve((text.len() / rows.len() + 1) * (array.len() - rows.end));
        }
    }
    Ok(Utf8Array::trusted(offsets.into(), text.into(), validity).into_array())
}
