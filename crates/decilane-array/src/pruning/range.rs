//! The range of a column's values in some rows, and how a constant lies to it.

use std::borrow::Cow;
use std::cmp::Ordering;

use decilane_dtype::{CompareOp, DType, Scalar};

use crate::{Array, CastOptions, ConstantArray, cast};

/// What is known of a column in some rows. By default, nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ValueRange {
    pub(super) least: Option<Scalar>,
    pub(super) greatest: Option<Scalar>,
    pub(super) has_no_null: bool,
    pub(super) has_only_nulls: bool,
}

impl ValueRange {
    /// No value is below `least` or above `greatest`. A null bounds nothing, and neither do
    /// bounds that are out of order.
    pub fn bounds(self, least: Option<Scalar>, greatest: Option<Scalar>) -> Self {
        match least.as_ref().zip(greatest.as_ref()).and_then(|(low, high)| order(low, high)) {
            Some(Ordering::Greater) => Self { least: None, greatest: None, ..self },
            _ => Self { least, greatest, ..self },
        }
    }

    /// Exactly `null_count` of the `row_count` rows are null.
    pub fn nulls(self, null_count: u64, row_count: u64) -> Self {
        Self { has_no_null: null_count == 0, has_only_nulls: null_count == row_count, ..self }
    }

    pub(super) fn may_compare(&self, op: CompareOp, value: &Scalar) -> bool {
        let [low, high] = [(&self.least, Ordering::Less), (&self.greatest, Ordering::Greater)].map(
            |(bound, unknown)| {
                bound.as_ref().and_then(|bound| order(bound, value)).unwrap_or(unknown)
            },
        );
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter();
        !self.has_only_nulls
            && orders.filter(|order| (low..=high).contains(order)).any(|order| op.holds(order))
    }
}

/// `None` unless the order is certain. It never is for floats, whose bounds leave out NaN.
pub(super) fn order(bound: &Scalar, value: &Scalar) -> Option<Ordering> {
    order_of_alike(bound, &*made_alike(bound, value)?)
}

/// Converts a date, a time or the text of a date to the type of the bound, or gives `None` if that
/// would not be exact. Other values stay as they are.
pub(super) fn made_alike<'a>(bound: &Scalar, value: &'a Scalar) -> Option<Cow<'a, Scalar>> {
    let converted = match (bound.dtype(), value.dtype()) {
        (DType::Date(_), DType::Utf8(_)) => Scalar::parse(value.as_str()?, bound.dtype()),
        (to, from) if to.is_temporal() && from.is_temporal() => {
            let one_row = ConstantArray::new(value.clone(), 1).into_array();
            cast(&one_row, to, CastOptions::new().exact()).ok()?.scalar_at(0)
        }
        _ => return Some(Cow::Borrowed(value)),
    };
    converted.ok().map(Cow::Owned)
}

/// Dates and times must have been [made alike](made_alike), since their integers are compared.
pub(super) fn order_of_alike(a: &Scalar, b: &Scalar) -> Option<Ordering> {
    if let (Some(a), Some(b)) = (a.as_decimal(), b.as_decimal()) {
        return a.compare(&b);
    }
    match (a.dtype(), b.dtype()) {
        (DType::Utf8(_), DType::Utf8(_)) | (DType::Bool(_), DType::Bool(_)) => {
            a.value()?.partial_cmp(b.value()?)
        }
        (first, second) if first.is_temporal() && second.is_temporal() => {
            Some(a.as_integer()?.cmp(&b.as_integer()?))
        }
        _ => None,
    }
}
