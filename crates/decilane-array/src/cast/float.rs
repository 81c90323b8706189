//! Casts to and from floats.

use decilane_dtype::internal::{DecimalFloatInternals, OnFailure};
use decilane_dtype::{DType, NativePType, PType, Result, Scalar, error};
use decilane_lanes::RowMask;

use super::{CastOptions, text};
use crate::driver::{for_each_block, for_each_range};
use crate::numeric::exact_type;
use crate::{Array, ArrayRef, PrimitiveArray, Utf8Array, Validity};

pub(super) fn to_float(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    fn convert<T>(array: &ArrayRef, nearest: impl Fn(decilane_dtype::i256) -> T) -> Result<Vec<T>> {
        let mut floats = Vec::with_capacity(array.len());
        for_each_block(array, |block, _| {
            floats.extend((0..block.len()).map(|row| nearest(block.get(row))));
            Ok(())
        })?;
        Ok(floats)
    }
    let decimal = exact_type(array.dtype())?;
    if dtype.storage_ptype() == Some(PType::F32) {
        let floats = convert(array, |unscaled| decimal.unscaled_to_f32(unscaled))?;
        return unless_infinite(array, floats, validity, options.on_failure, |_| true);
    }
    PrimitiveArray::try_new(convert(array, |unscaled| decimal.unscaled_to_f64(unscaled))?, validity)
        .map(Array::into_array)
}

pub(super) fn from_float(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let floats = array.execute::<PrimitiveArray>()?;
    let wide = (0..floats.len()).map(|row| floats.float(row));
    match dtype.storage_ptype() {
        Some(PType::F64) => {
            PrimitiveArray::try_new(Vec::from_iter(wide), validity).map(Array::into_array)
        }
        Some(PType::F32) => unless_infinite(
            array,
            wide.map(|float| float as f32).collect(),
            validity,
            options.on_failure,
            |row| floats.float(row).is_finite(),
        ),
        _ => {
            // Text is parsed only as far as the first float that has none, so that an earlier
            // overflow is the one reported. If failures are null, such a float fails as text.
            let finite = (0..floats.len())
                .take_while(|&row| {
                    options.on_failure == OnFailure::Null
                        || floats.float(row).is_finite()
                        || !validity.is_valid(row)
                })
                .count();
            let shortest = |float: f64| match floats.ptype() {
                PType::F32 => Scalar::from(float as f32).to_string(),
                _ => Scalar::from(float).to_string(),
            };
            let validity = validity.slice(0..finite);
            let texts = Utf8Array::from_strs(wide.take(finite).map(shortest), validity.clone())?;
            let parsed = text::parse(&texts.into_array(), dtype, options, validity)?;
            if finite < floats.len() {
                return Err(error!(
                    Overflow,
                    "{} does not fit {dtype}; leave out such rows",
                    floats.float(finite)
                )
                .at_row(finite));
            }
            Ok(parsed)
        }
    }
}

/// Refuses a valid row that was finite and has become infinite.
fn unless_infinite(
    source: &ArrayRef,
    floats: Vec<f32>,
    validity: Validity,
    on_failure: OnFailure,
    was_finite: impl Fn(usize) -> bool,
) -> Result<ArrayRef> {
    let validity = for_each_range(floats.len(), validity, on_failure, |rows, live| {
        let overflows = |row: usize| floats[row].is_infinite() && was_finite(row);
        let failing = RowMask::from_fn(rows.len(), |row| overflows(rows.start + row));
        live.reject(failing, |row| match source.scalar_at(rows.start + row) {
            Ok(value) => error!(Overflow, "{value} does not fit {}; use f64", f32::PTYPE),
            Err(error) => error,
        })
    })?;
    PrimitiveArray::try_new(floats, validity).map(Array::into_array)
}
