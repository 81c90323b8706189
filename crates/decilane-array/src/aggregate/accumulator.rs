//! One aggregate over one group.

use decilane_dtype::internal::DecimalOverflowInternals;
use decilane_dtype::{DType, Result, Scalar, bail, i256};

use super::{Aggregate, AggregateOptions, GroupsAccumulator};
use crate::numeric::exact_type;
use crate::{ArrayRef, Field};

/// An [`Aggregate`] over a column that arrives in pieces: a [`GroupsAccumulator`] with one group.
///
/// ```
/// use decilane_array::{Accumulator, Aggregate, Array, DecimalArray};
///
/// let mut total = Accumulator::try_new(Aggregate::Sum, &"decimal(76,0)".parse()?)?;
/// // On the way, the total has more than 76 digits.
/// for rows in [["9e75", "9e75"], ["-9e75", "-8e75"]] {
///     total.update(&DecimalArray::parse(rows.map(Some), "decimal(76,0)".parse()?)?.into_array())?;
/// }
/// assert_eq!(total.finish()?.to_string(), format!("1{}", "0".repeat(75)));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct Accumulator {
    groups: GroupsAccumulator,
}

impl Accumulator {
    /// Starts an aggregate over a column of `input`.
    pub fn try_new(aggregate: Aggregate, input: &DType) -> Result<Self> {
        Self::with_options(aggregate, input, AggregateOptions::new())
    }

    /// As [`try_new`](Self::try_new), with a choice of the result's type.
    pub fn with_options(
        aggregate: Aggregate,
        input: &DType,
        options: AggregateOptions,
    ) -> Result<Self> {
        GroupsAccumulator::with_options(aggregate, input, options).map(|groups| Self { groups })
    }

    /// Takes in an array.
    pub fn update(&mut self, array: &ArrayRef) -> Result<()> {
        self.groups.check_input(array.dtype())?;
        self.groups.states.count_in_only_group(array.len())?;
        self.groups.states.update_only_group(0, array, array.len())
    }

    /// Takes out rows that were taken in, as [`GroupsAccumulator::retract`] does.
    pub fn retract(&mut self, array: &ArrayRef) -> Result<()> {
        self.groups.retract(array, &vec![0; array.len()], None, 1)
    }

    /// Takes in all that another accumulator of the same aggregate and type has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.groups.check_input(&other.groups.input)?;
        let (own, others) = (self.groups.plan.aggregate, other.groups.plan.aggregate);
        if own != others {
            bail!(InvalidArgument, "{own} cannot merge with {others}");
        }
        self.groups.states.merge(&other.state()?, &[0], 1)
    }

    /// The columns of a state, which are those of a [`GroupsAccumulator`].
    pub fn state_fields(&self) -> Vec<Field> {
        self.groups.state_fields()
    }

    /// All that it has seen, as columns of one row.
    pub fn state(&self) -> Result<Vec<ArrayRef>> {
        self.groups.states.to_partial(&[0])
    }

    /// Takes in every row of the columns of a state.
    pub fn merge_state(&mut self, state: &[ArrayRef]) -> Result<()> {
        self.groups.merge(state, &vec![0; state.first().map_or(0, ArrayRef::len)], 1)
    }

    /// The memory that it holds, as [`GroupsAccumulator::size_in_bytes`] counts it.
    pub fn size_in_bytes(&self) -> usize {
        self.groups.size_in_bytes()
    }

    /// The result so far.
    pub fn finish(&self) -> Result<Scalar> {
        self.groups.states.finish_only_group(&self.groups.plan)
    }
}

#[easy_ext::ext(AccumulatorInternals)]
#[doc(hidden)]
pub impl Accumulator {
    /// Its one group, with the id 0.
    fn as_groups(&mut self) -> &mut GroupsAccumulator {
        self.groups.group_count = 1;
        &mut self.groups
    }

    /// Takes one unscaled decimal into a sum or a mean, or takes out one that was taken in. A window
    /// does that in every row, where an array would cost far more than the addition.
    fn slide(&mut self, value: Option<i256>, is_leaving: bool) -> Result<()> {
        let dtype = exact_type(&self.groups.input)?;
        if value.is_some_and(|value| !dtype.fits_in_precision(value)) {
            return Err(dtype.overflow("a value"));
        }
        self.groups.states.slide_only_group(value, is_leaving)
    }
}
