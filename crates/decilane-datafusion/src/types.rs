//! Arrow's types as numbers.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use decilane_dtype::internal::DecimalDTypeInternals;
use decilane_dtype::{DType, DecimalDType, Nullability, Result};

/// An expression keeps no extension type, so the storage alone stands for it.
pub(crate) const UINT256: DataType = DataType::FixedSizeBinary(32);

/// What a null without a type is summed as.
pub(crate) const NO_NUMBER: DataType = DataType::Decimal128(1, 0);

pub(crate) fn dtype_of(data_type: &DataType) -> Result<DType> {
    match plain(data_type) {
        &UINT256 => Ok(DType::UInt256(Nullability::Nullable)),
        other => decilane_arrow::internal::dtype_of(other, Nullability::Nullable),
    }
}

/// The type of the values, whatever their layout.
pub(crate) fn plain(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

pub(crate) fn is_integer(data_type: &DataType) -> bool {
    plain(data_type).is_integer()
}

pub(crate) fn is_float(data_type: &DataType) -> bool {
    plain(data_type).is_floating()
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    plain(data_type).is_string()
}

pub(crate) fn is_uint256(data_type: &DataType) -> bool {
    *plain(data_type) == UINT256
}

/// Whether it is a decimal or a `uint256`.
pub(crate) fn is_wide(data_type: &DataType) -> bool {
    plain(data_type).is_decimal() || is_uint256(data_type)
}

pub(crate) fn is_exact(data_type: &DataType) -> bool {
    is_integer(data_type) || is_wide(data_type)
}

/// Whether all are exact numbers or nulls without a type, and not all the latter.
pub(crate) fn are_exact(types: &[DataType]) -> bool {
    types.iter().all(|each| is_exact(each) || each.is_null()) && types.iter().any(is_exact)
}

/// Whether it has no places, and is still no integer of Arrow's.
pub(crate) fn is_wide_and_whole(data_type: &DataType) -> bool {
    is_wide(data_type) && digits_of(data_type).is_none_or(|digits| digits.scale() <= 0)
}

/// The digits of a decimal or an integer.
pub(crate) fn digits_of(data_type: &DataType) -> Option<DecimalDType> {
    dtype_of(data_type).ok()?.as_exact_number()
}

pub(crate) fn scale_of(data_type: &DataType) -> i8 {
    digits_of(data_type).map_or(0, DecimalDType::scale)
}

pub(crate) fn arrow_decimal(digits: DecimalDType) -> DataType {
    match digits.precision() {
        precision @ ..=DECIMAL128_MAX_PRECISION => DataType::Decimal128(precision, digits.scale()),
        precision => DataType::Decimal256(precision, digits.scale()),
    }
}

/// Whether every value of an exact type is one of another.
pub(crate) fn holds(wider: &DataType, narrower: &DataType) -> bool {
    let narrower = plain(narrower);
    match digits_of(wider).zip(digits_of(narrower)) {
        _ if narrower.is_null() || wider == narrower => true,
        Some((outer, inner)) if wider.is_decimal() => {
            outer.scale() >= inner.scale()
                && outer.digits_before_point() >= inner.digits_before_point()
        }
        _ => is_uint256(wider) && narrower.is_unsigned_integer(),
    }
}

/// The decimal with the most places among some exact types, and as many digits before them as any
/// has or as 76 allow.
pub(crate) fn joint_decimal(types: &[DataType]) -> Result<DataType> {
    let typed = types.iter().filter(|each| !each.is_null());
    let each = typed.map(|each| digits_of(each).unwrap_or_else(DecimalDType::widest_whole));
    let before = each.clone().map(DecimalDType::digits_before_point).max().unwrap_or(1);
    let scale = each.map(DecimalDType::scale).max().unwrap_or(0);
    DecimalDType::for_digits(before, scale.into()).map(arrow_decimal)
}
