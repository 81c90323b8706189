//! Conversions between types.

mod exact;
mod float;
mod text;

use decilane_dtype::{DType, Result, ResultStorage, Rounding, Scalar, bail, coerce_args};

use crate::numeric::elementwise;
use crate::{Array, ArrayRef, Canonical, ConstantArray, Validity};

/// How a [`cast`] rounds and stores its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct CastOptions {
    /// `None` refuses to round.
    rounding: Option<Rounding>,
    storage: ResultStorage,
}

impl Default for CastOptions {
    fn default() -> Self {
        Self { rounding: Some(Rounding::HalfUp), storage: ResultStorage::ByType }
    }
}

impl CastOptions {
    /// Rounds half away from zero, and stores by type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the rounding into a decimal or an integer. Replaces [`exact`](Self::exact).
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding: Some(rounding), ..self }
    }

    /// Makes it an overflow if a decimal or an integer would lose a digit that is not zero.
    pub fn exact(self) -> Self {
        Self { rounding: None, ..self }
    }

    /// Sets the width at which a decimal result is stored.
    pub fn storage(self, storage: ResultStorage) -> Self {
        Self { storage, ..self }
    }
}

/// Converts an array to another type, rounding at most once.
///
/// Decimals, integers and floats convert among themselves, and every type to and from text. A
/// float is taken as its shortest round-trip text. Dates and timestamps convert to timestamps, if
/// nothing is lost, and a timestamp without a zone to its day. A value that does not fit, or a null
/// in a non-nullable type, is an error that names its row.
///
/// ```
/// use decilane_array::{Array, CastOptions, Utf8Array, cast};
///
/// let text = Utf8Array::from_iter(["7", "1.005"].map(Some)).into_array();
/// let cents = "decimal(9,2)".parse()?;
/// assert_eq!(cast(&text, &cents, CastOptions::new())?.scalar_at(1)?.to_string(), "1.01");
/// assert_eq!(cast(&text, &cents, CastOptions::new().exact()).unwrap_err().row(), Some(1));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
pub fn cast(array: &ArrayRef, dtype: &DType, options: CastOptions) -> Result<ArrayRef> {
    let from = array.dtype();
    let kernel = match (from, dtype) {
        _ if from.eq_ignore_nullability(dtype) && options.storage == ResultStorage::ByType => {
            return with_nullability(array.clone(), dtype);
        }
        _ if from.eq_ignore_nullability(dtype) && dtype.as_decimal().is_none() => {
            return with_nullability(array.clone(), dtype);
        }
        (DType::Null, _) => {
            return with_nullability(ConstantArray::null(dtype, array.len()).into_array(), dtype);
        }
        (DType::Utf8(_), _) => text::parse,
        (_, DType::Utf8(_)) => text::format,
        (_, DType::Timestamp(..)) if from.is_temporal() => exact::to_timestamp,
        (DType::Timestamp(_, None, _), DType::Date(_)) => exact::to_date,
        _ if from.is_float() && (dtype.is_float() || dtype.as_exact_number().is_some()) => {
            float::from_float
        }
        _ if from.as_exact_number().is_some() && dtype.is_float() => float::to_float,
        _ if from.as_exact_number().is_some() && dtype.as_exact_number().is_some() => {
            exact::rescale
        }
        _ => bail!(InvalidType, "{from} cannot be cast to {dtype}"),
    };
    with_nullability(
        elementwise([array], dtype, |[array], validity| kernel(array, dtype, options, validity))?,
        dtype,
    )
}

/// Casts two arrays to [the type that holds both](decilane_dtype::coerce_args), so that they can be
/// added, subtracted or compared.
pub fn coerce(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<(ArrayRef, ArrayRef)> {
    let (left, right) = coerce_args(lhs.dtype(), rhs.dtype())?;
    Ok((cast(lhs, &left, CastOptions::new())?, cast(rhs, &right, CastOptions::new())?))
}

fn with_nullability(array: ArrayRef, dtype: &DType) -> Result<ArrayRef> {
    if array.dtype() == dtype {
        return Ok(array);
    }
    let validity: Validity =
        array.validity()?.with_nullability(dtype.nullability(), array.len())?;
    match array.as_constant().filter(|_| !array.is_empty()) {
        Some(scalar) => Ok(ConstantArray::new(
            Scalar::try_new(dtype.clone(), scalar.value().cloned())?,
            array.len(),
        )
        .into_array()),
        None => array.execute::<Canonical>()?.with_validity(validity).map(Canonical::into_array),
    }
}
