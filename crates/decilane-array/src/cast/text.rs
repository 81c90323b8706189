//! Casts to and from text.

use decilane_dtype::internal::hex_digits;
use decilane_dtype::{DType, Error, ErrorKind, Result, Scalar, error};
use decilane_lanes::LaneVec;
use decilane_lanes::internal::{format_decimals, parse_decimals};

use super::exact::{Target, decimal_form};
use super::{CastOptions, dates, unsigned};
use crate::driver::{for_each_block, for_each_range};
use crate::{Array, ArrayRef, Canonical, Utf8Array, Validity};

pub(super) fn parse(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let texts = array.execute::<Utf8Array>()?;
    if let DType::Date(_) = dtype {
        return dates::parse(&texts, options.on_failure, validity);
    }
    if dtype.as_exact_number().is_none() {
        let dtype = dtype.with_nullability(validity.nullability());
        let mut scalars = Vec::with_capacity(texts.len());
        for_each_range(texts.len(), validity, options.on_failure, |rows, live| {
            for (row, text) in rows.map(|row| texts.value(row)).enumerate() {
                let parsed = text.map(|text| live.settle(row, Scalar::parse(text, &dtype)));
                scalars.push(parsed.transpose()?.flatten().unwrap_or_else(|| Scalar::null(&dtype)));
            }
            Ok(())
        })?;
        return ArrayRef::from_scalars(&dtype, &scalars);
    }

    let rows = texts.clone().into_rows();
    match memchr::memchr2(b'x', b'X', rows.own_bytes()) {
        Some(_) if decimal_form(dtype)?.scale() <= 0 => {
            unsigned::parse_as_decimals(&texts, dtype, options)
        }
        _ => parse_digits(&texts, dtype, options, validity)
            .map_err(|error| explain_hex(error, &texts)),
    }
}

/// In a type with places, hex might be the number or a count of its last place.
fn explain_hex(error: Error, texts: &Utf8Array) -> Error {
    match error.row().and_then(|row| hex_digits(texts.row_bytes(row as usize))) {
        Some(_) => error.with_hint("hex is read only as a whole number, such as a uint256"),
        None => error,
    }
}

/// Text without hex, as decimals or integers.
pub(super) fn parse_digits(
    texts: &Utf8Array,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let decimal = decimal_form(dtype)?;
    let (mut target, mut scratch) = (Target::new(dtype), LaneVec::default());
    let mut output = target.output(options.storage, texts.len())?;
    let validity = for_each_range(texts.len(), validity, options.on_failure, |rows, live| {
        let block = (&texts.text()[..], &texts.offsets()[rows.start..=rows.end]);
        target.push(live, &mut output, |live, output| {
            parse_decimals(block, decimal, options.rounding, live, &mut scratch, output)
                .map_err(|error| name_integer_type(error, dtype, texts, rows.start))
        })
    })?;
    target.finish(output, validity)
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
    if let DType::Date(_) = array.dtype() {
        return dates::format(array, validity);
    }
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
    let mut scratch = LaneVec::default();
    offsets.push(0);
    for_each_block(array, |block, valid| {
        let is_first = offsets.len() == 1;
        format_decimals(block, decimal, valid, &mut scratch, (&mut text, &mut offsets));
        if is_first {
            // The first block tells about how long the rest will be.
            text.reserve((text.len() / block.len() + 1) * (array.len() - block.len()));
        }
        Ok(())
    })?;
    Ok(Utf8Array::trusted(offsets.into(), text.into(), validity).into_array())
}
