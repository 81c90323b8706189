//! Reducing rows to one value for each group.
//!
//! [`states`] is the engine. [`GroupsAccumulator`] is that engine with one aggregate, and
//! [`Accumulator`] is that with one group. A query gives it several aggregates at once.

mod accumulator;
mod groups;
mod measure;
mod members;
mod plan;
pub(crate) mod sortable;
mod states;
pub(crate) mod stores;

use std::fmt;

use decilane_dtype::{CompareOp, DType, Result, Scalar};

pub use self::accumulator::{Accumulator, AccumulatorInternals};
pub use self::groups::{Emit, GroupsAccumulator, GroupsAccumulatorInternals};
pub use self::measure::{Input, MeasureKind, Values, integer_array};
pub use self::members::{GroupIds, GroupedRows};
pub use self::plan::{AggregateOptions, AggregatePlan};
pub use self::states::{GroupMove, GroupStates};
use crate::{Array, ArrayRef, BoolArray, ConstantArray, PrimitiveArray, compare};

/// A function of a whole column. Each skips nulls; with no value left, `Count` is 0 and the others
/// are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregate {
    /// The exact total of decimals or integers, in their
    /// [`sum_type`](decilane_dtype::DecimalDType::sum_type). It fails only if that does not fit.
    /// The total of `uint256` is a `uint256`.
    Sum,
    /// The mean of decimals or integers, truncated, in their
    /// [`avg_type`](decilane_dtype::DecimalDType::avg_type).
    Avg,
    /// The least value. A NaN counts as greater than every other float.
    Min,
    /// The greatest value.
    Max,
    /// The number of values, as an `i64`.
    Count,
}

impl Aggregate {
    /// The type of the result for a column of `input`.
    pub fn result_type(self, input: &DType) -> Result<DType> {
        AggregatePlan::try_new(self, input, AggregateOptions::new()).map(|plan| plan.result)
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["sum", "avg", "min", "max", "count"][*self as usize])
    }
}

fn reduce(aggregate: Aggregate, array: &ArrayRef) -> Result<Scalar> {
    let mut accumulator = Accumulator::try_new(aggregate, array.dtype())?;
    accumulator.update(array)?;
    accumulator.finish()
}

/// [`Aggregate::Sum`] of an array.
///
/// ```
/// use decilane_array::{Array, DecimalArray, sum};
///
/// let amounts = DecimalArray::parse([Some("0.10"), None, Some("0.20")], "decimal(9,2)".parse()?)?;
/// assert_eq!(sum(&amounts.into_array())?.to_string(), "0.30");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
///
/// # Errors
///
/// `Overflow` if the total does not fit its type, and `InvalidType` unless the array is of exact numbers.
pub fn sum(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Sum, array)
}

/// [`Aggregate::Avg`] of an array.
pub fn avg(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Avg, array)
}

/// [`Aggregate::Min`] of an array.
pub fn min(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Min, array)
}

/// [`Aggregate::Max`] of an array.
pub fn max(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Max, array)
}

/// The number of rows that are not null.
pub fn count(array: &ArrayRef) -> Result<usize> {
    Ok(array.validity()?.valid_count(array.len()))
}

pub(crate) fn is_constant(array: &ArrayRef) -> Result<bool> {
    let valid = count(array)?;
    if valid == 0 || array.as_constant().is_some() {
        return Ok(true);
    }
    if valid < array.len() {
        return Ok(false);
    }
    if let Some(answer) = array.encoding().rows_are_equal()? {
        return Ok(answer);
    }
    if array.dtype().is_float() {
        let floats = array.execute::<PrimitiveArray>()?;
        let (bytes, size) = (floats.bytes(), floats.ptype().byte_width());
        return Ok(bytes[size..] == bytes[..bytes.len() - size]);
    }
    // Most arrays differ at once, so the stretches compared start short and grow.
    let (first, mut start) = (array.scalar_at(0)?, 1);
    while start < array.len() {
        let stretch = array.slice(start..array.len().min(start.saturating_mul(64)))?;
        let differs = compare(
            &stretch,
            &ConstantArray::new(first.clone(), stretch.len()).into_array(),
            CompareOp::NotEq,
        )?;
        if differs.execute::<BoolArray>()?.bits().count_ones() > 0 {
            return Ok(false);
        }
        start += stretch.len();
    }
    Ok(true)
}
