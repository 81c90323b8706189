//! Ruling out stretches of a table by the ranges of their values.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use decilane_dtype::{CompareOp, DType, Scalar};

use crate::{Array, CastOptions, ConstantArray, cast};

/// What a row must satisfy to pass a filter. It may be weaker than the filter: a reader uses it
/// only to skip rows that cannot pass.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Condition {
    /// A named column compares so with a value.
    Compare(String, CompareOp, Scalar),
    /// A named column is null.
    IsNull(String),
    /// A named column is not null.
    IsNotNull(String),
    /// Every one holds. With none, nothing is ruled out.
    All(Vec<Condition>),
    /// At least one holds.
    Any(Vec<Condition>),
}

/// What is known of a column in some rows. By default, nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ValueRange {
    least: Option<Scalar>,
    greatest: Option<Scalar>,
    has_no_null: bool,
    has_only_nulls: bool,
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

    fn may_compare(&self, op: CompareOp, value: &Scalar) -> bool {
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
fn order(bound: &Scalar, value: &Scalar) -> Option<Ordering> {
    if let (Some(bound), Some(value)) = (bound.as_decimal(), value.as_decimal()) {
        return bound.compare(&value);
    }
    if bound.dtype().is_temporal() && value.dtype().is_temporal() {
        let one_row = ConstantArray::new(value.clone(), 1).into_array();
        let value =
            cast(&one_row, bound.dtype(), CastOptions::new().exact()).ok()?.scalar_at(0).ok()?;
        return Some(bound.as_integer()?.cmp(&value.as_integer()?));
    }
    match (bound.dtype(), value.dtype()) {
        (DType::Date(_), DType::Utf8(_)) => {
            order(bound, &Scalar::parse(value.as_str()?, bound.dtype()).ok()?)
        }
        (DType::Utf8(_), DType::Utf8(_)) | (DType::Bool(_), DType::Bool(_)) => {
            bound.value()?.partial_cmp(value.value()?)
        }
        _ => None,
    }
}

fn add_columns<'a>(condition: &'a Condition, columns: &mut BTreeSet<&'a str>) {
    use Condition::{All, Any, Compare, IsNotNull, IsNull};
    match condition {
        Compare(column, ..) | IsNull(column) | IsNotNull(column) => columns.extend([&column[..]]),
        All(parts) | Any(parts) => parts.iter().for_each(|part| add_columns(part, columns)),
    }
}

#[easy_ext::ext(ConditionInternals)]
#[doc(hidden)]
pub impl Condition {
    /// The columns that it names, each once.
    fn columns(&self) -> BTreeSet<&str> {
        let mut columns = BTreeSet::new();
        add_columns(self, &mut columns);
        columns
    }

    /// Whether it could hold in any of some rows, given the range of each column there.
    fn may_hold(&self, range_of: &mut impl FnMut(&str) -> ValueRange) -> bool {
        match self {
            Self::Compare(column, op, value) => range_of(column).may_compare(*op, value),
            Self::IsNull(column) => !range_of(column).has_no_null,
            Self::IsNotNull(column) => !range_of(column).has_only_nulls,
            Self::All(parts) => parts.iter().all(|part| part.may_hold(range_of)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(range_of)),
        }
    }
}

/// Nothing is ruled out.
impl Default for Condition {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}
