//! The schemes for decimals.
//!
//! They emit only what every Vortex release reads: v1 when there is no lower part, every lower part
//! as `u64`, and no more of them than the values need, which is never more than the precision does.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, ChunkedArray, DecimalArray, PrimitiveArray};
use decilane_byte_parts::{DecimalByteParts, DecimalParts, split_decimal};
use decilane_dtype::{DecimalType, PType, Result, i256};

use crate::compressor::{Cascade, smallest, stored_size};
use crate::integers::fill_nulls;
use crate::{Scheme, dictionary};

/// Cutting out a wide row pays only if this many narrow ones come with it.
const ROWS_PER_OUTLIER: usize = 128;

pub(crate) fn compress(array: &DecimalArray, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let narrowed = array.narrowed_decimal()?;
    if narrowed.storage() <= DecimalType::I64 {
        return match cascade.permits(Scheme::Decimal) {
            true => split(&narrowed, cascade),
            false => Ok(narrowed.into()),
        };
    }
    let plain = ArrayRef::from(narrowed.clone());
    let direct = match cascade.permits(Scheme::WideDecimal) {
        true => split(&narrowed, cascade)?,
        false => smallest(plain.clone(), cut_out_wide_rows(&narrowed, cascade)?),
    };
    let key = |row| narrowed.unscaled(row).unwrap_or(i256::ZERO);
    // Every block of a dictionary is as wide as its widest value, so a small gain is not worth it.
    let worthwhile = if cascade.is_compact() { 1.0 } else { 0.8 } * stored_size(&direct) as f64;
    let by_value = dictionary::try_repeats(&plain, key, cascade)?;
    Ok(by_value.filter(|by_value| (stored_size(by_value) as f64) < worthwhile).unwrap_or(direct))
}

/// The array has its narrowest storage and a tight bound.
fn split(array: &DecimalArray, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let (bits, validity) = (array.magnitude_bits(), array.validity()?);
    let DecimalParts { msp, mut lower_parts, .. } = split_decimal(array)?;
    let needed = bits as usize / 64;
    let msp = if lower_parts.len() > needed { lower_parts.remove(0) } else { msp };
    let msp = |least_bits: u32| {
        let ptype = PType::unsigned_for(1 << (bits % 64).max(least_bits)).to_signed();
        let words = msp.execute::<PrimitiveArray>()?.to_words()?.to_vec();
        cascade.compress(&PrimitiveArray::from_words(words, ptype, validity.clone())?.into())
    };
    // Pco takes no single bytes.
    let for_pco = (cascade.is_compact() && bits % 64 < 8).then(|| msp(8)).transpose()?;
    let msp = smallest(msp(0)?, for_pco);
    let lower_parts = lower_parts
        .iter()
        .map(|part| cascade.compress(&fill_nulls(&part.execute()?, &validity)?.into()));
    let lower_parts = lower_parts.collect::<Result<_>>()?;
    DecimalByteParts::try_new_with_lower_parts(msp, lower_parts, array.decimal_dtype())
        .map(Into::into)
}

fn cut_out_wide_rows(array: &DecimalArray, cascade: Cascade<'_>) -> Result<Option<ArrayRef>> {
    let is_wide =
        |row: usize| array.unscaled(row).is_some_and(|value| value.significant_bits() > 63);
    let most = array.len() / ROWS_PER_OUTLIER;
    let wide_rows = Vec::from_iter((0..array.len()).filter(|&row| is_wide(row)).take(most + 1));
    if wide_rows.len() > most || !cascade.permits(Scheme::DecimalOutliers) {
        return Ok(None);
    }
    let (whole, mut chunks, mut done) = (ArrayRef::from(array.clone()), Vec::new(), 0);
    for rows in wide_rows.chunk_by(|a, b| a + 1 == *b) {
        chunks.push(cascade.compress(&whole.slice(done..rows[0])?)?);
        done = rows[0] + rows.len();
        // A copy, so that the rest of the wide buffer can be freed.
        chunks.push(
            whole
                .take(&PrimitiveArray::from(Vec::from_iter(rows[0] as u64..done as u64)).into())?,
        );
    }
    chunks.push(cascade.compress(&whole.slice(done..whole.len())?)?);
    Ok(Some(ChunkedArray::try_new(whole.dtype().clone(), chunks)?.into()))
}
