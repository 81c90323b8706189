//! A cast or a rounding that is bound to its types once.

use decilane_dtype::internal::{DTypeInternals, OnFailure, RescalePlan};
use decilane_dtype::{DType, NativeDecimal, Result, ResultStorage, Rounding, Scalar, error};

use super::exact::{self, Rescaler};
use super::{CastOptions, binary, float, text, unsigned};
use crate::array_ref::check_same_len;
use crate::elementwise::{ResultForm, Staging, check_bound_type, deliver};
use crate::numeric::exact_type;
use crate::{Array, ArrayRef, Canonical, ConstantArray, DecimalArray, Validity};

type Conversion = fn(&ArrayRef, &DType, CastOptions, Validity) -> Result<ArrayRef>;

/// [`cast`](crate::cast) or [`round`](crate::round), bound to its types and options.
///
/// It runs on any number of batches. Between decimals and integers it reuses its scratch space.
///
/// ```
/// use decilane_array::dtype::Rounding;
/// use decilane_array::{Array, BoundCast, CastOptions, DecimalArray};
///
/// let taxes = DecimalArray::parse(["1.005", "9.999"].map(Some), "decimal(4,3)".parse()?)?.into_array();
/// let options = CastOptions::new().rounding(Rounding::HalfEven);
/// let mut to_cents = BoundCast::round(taxes.dtype(), 2, options)?;
/// assert_eq!(to_cents.result_type().to_string(), "decimal(4,2)");
/// assert_eq!(to_cents.run(&taxes)?.scalar_at(1)?.to_string(), "10.00");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct BoundCast {
    from: DType,
    result: ResultForm,
    options: CastOptions,
    route: Route,
    staging: Staging,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
enum Route {
    Unchanged,
    AllNull,
    Rescale(Rescaler),
    Convert(Conversion),
}

impl Route {
    fn between(from: &DType, to: &DType, options: CastOptions) -> Result<Self> {
        let is_stored_anew = to.as_decimal().is_some() && options.storage != ResultStorage::ByType;
        let impossible = || error!(InvalidType, "{from} cannot be cast to {to}");
        Ok(match (from, to) {
            _ if from.eq_ignore_nullability(to) && !is_stored_anew => Self::Unchanged,
            (DType::Null, _) => Self::AllNull,
            (DType::UInt256(_) | DType::Binary(_), _)
            | (_, DType::UInt256(_) | DType::Binary(_)) => {
                Self::Convert(of_words_and_bytes(from, to).ok_or_else(impossible)?)
            }
            (DType::Utf8(_), _) => Self::Convert(text::parse),
            (_, DType::Utf8(_)) => Self::Convert(text::format),
            (_, DType::Timestamp(..)) if from.is_temporal() => Self::Convert(exact::to_timestamp),
            (DType::Timestamp(_, None, _), DType::Date(_)) => Self::Convert(exact::to_date),
            _ if from.is_float() && (to.is_float() || to.as_exact_number().is_some()) => {
                Self::Convert(float::from_float)
            }
            _ if from.as_exact_number().is_some() && to.is_float() => {
                Self::Convert(float::to_float)
            }
            _ if from.as_exact_number().is_some() && to.as_exact_number().is_some() => {
                Self::Rescale(Rescaler::try_new(from, to, options)?)
            }
            _ => return Err(impossible()),
        })
    }
}

/// A conversion from or to `uint256` or `binary`.
fn of_words_and_bytes(from: &DType, to: &DType) -> Option<Conversion> {
    let has_places = |dtype: &DType| dtype.as_exact_number().is_some_and(|own| own.scale() >= 0);
    Some(match (from, to) {
        (DType::Utf8(_), DType::Binary(_)) => binary::parse,
        (DType::Binary(_), DType::Utf8(_)) => binary::format,
        (DType::Utf8(_), DType::UInt256(_)) => unsigned::parse,
        (DType::UInt256(_), DType::Utf8(_)) => unsigned::format,
        (DType::Binary(_), DType::UInt256(_)) => unsigned::from_bytes,
        (DType::UInt256(_), DType::Binary(_)) => unsigned::to_bytes,
        (DType::Binary(_), _) if to.is_exact_number() => unsigned::bytes_to_number,
        (DType::UInt256(_), _) if has_places(to) => unsigned::to_decimals,
        (_, DType::UInt256(_)) if has_places(from) => unsigned::from_decimals,
        _ if from.is_number() && to.is_number() => unsigned::through_text,
        _ => return None,
    })
}

impl BoundCast {
    /// Binds a cast.
    pub fn try_new(from: &DType, to: &DType, options: CastOptions) -> Result<Self> {
        Ok(Self::on_route(Route::between(from, to, options)?, from, to, options))
    }

    /// Binds a rounding of decimals or integers to `scale` digits after the point, in the mode of the
    /// `options`. The result has room for a carry, and a type with no digits to drop stays as it is.
    pub fn round(from: &DType, scale: i8, options: CastOptions) -> Result<Self> {
        let rounded = RescalePlan::round(exact_type(from)?, scale, Rounding::Down).result();
        let to = DType::Decimal(rounded, from.nullability());
        Ok(Self::on_route(
            Route::Rescale(Rescaler::try_new(from, &to, options)?),
            from,
            &to,
            options,
        ))
    }

    fn on_route(route: Route, from: &DType, to: &DType, options: CastOptions) -> Self {
        let dtype = match options.on_failure {
            OnFailure::Error => to.clone(),
            OnFailure::Null => to.as_nullable(),
        };
        let result = ResultForm { dtype, storage: options.storage, on_failure: options.on_failure };
        Self { from: from.clone(), result, options, route, staging: Staging::default() }
    }

    /// The type of the results. If it is not nullable, a null row is an error.
    pub fn result_type(&self) -> &DType {
        &self.result.dtype
    }

    /// Converts one batch into a new buffer, unless it has the result's type already.
    pub fn run(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        check_bound_type(&self.from, array)?;
        let (result, options) = (&self.result, self.options);
        let converted = match &mut self.route {
            Route::Unchanged => array.clone(),
            Route::AllNull => result.constant(Scalar::null(&result.dtype), array.len()),
            Route::Rescale(rescaler) => result.elementwise([array], |[array], validity| {
                rescaler.run(array, options.storage, validity)
            })?,
            Route::Convert(convert) => result.elementwise([array], |[array], validity| {
                convert(array, &result.dtype, options, validity)
            })?,
        };
        with_nullability(converted, &result.dtype)
    }

    /// Converts one batch to unscaled decimals in `target`, as
    /// [`BoundNumeric::run_into`](crate::BoundNumeric::run_into) does.
    pub fn run_into<T: NativeDecimal>(
        &mut self,
        array: &ArrayRef,
        target: &mut [T],
    ) -> Result<Validity> {
        check_bound_type(&self.from, array)?;
        let output = self.staging.output_for(target, &self.result.dtype, array.len())?;
        let Route::Rescale(rescaler) = &mut self.route else {
            let decimals = self.run(array)?.execute::<DecimalArray>()?;
            check_same_len(decimals.len(), target.len())?;
            target.copy_from_slice(&decimals.widened_buffer::<T>()?);
            return decimals.validity();
        };
        let validity = self.result.validity_of(&[array])?;
        let validity = rescaler.each_block(array, validity, output, &mut |rows, output| {
            deliver(output, &mut target[rows])
        })?;
        validity.with_nullability(self.result.dtype.nullability(), array.len())
    }
}

fn with_nullability(array: ArrayRef, dtype: &DType) -> Result<ArrayRef> {
    if array.dtype() == dtype {
        return Ok(array);
    }
    let validity = array.validity()?.with_nullability(dtype.nullability(), array.len())?;
    match array.downcast::<ConstantArray>().filter(|_| !array.is_empty()) {
        Some(constant) => constant.with_dtype(dtype).map(Array::into_array),
        None => array.execute::<Canonical>()?.with_validity(validity).map(Canonical::into_array),
    }
}
