//! The type and the rounding of an aggregate's result.

use decilane_dtype::internal::{DTypeInternals, DecimalDTypeInternals, OnFailure};
use decilane_dtype::{DType, DecimalDType, Nullability, Result, ResultStorage, TypeRules};

use super::Aggregate;
use super::measure::COUNT;
use crate::numeric::exact_type;

/// How an accumulator types and stores its results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct AggregateOptions {
    pub(super) rules: TypeRules,
    pub(super) on_failure: OnFailure,
    pub(super) storage: ResultStorage,
}

impl AggregateOptions {
    /// Decilane's own types, stored by type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Types a sum or a mean, and rounds a mean, as another engine does.
    pub fn type_rules(self, rules: TypeRules) -> Self {
        Self { rules, ..self }
    }

    /// Gives a null, and no error, for a sum or a mean that does not fit its type.
    pub fn null_on_failure(self) -> Self {
        Self { on_failure: OnFailure::Null, ..self }
    }

    /// Sets the width at which decimal results are stored.
    pub fn storage(self, storage: ResultStorage) -> Self {
        Self { storage, ..self }
    }
}

/// An aggregate with its result's type settled.
#[derive(Clone, Debug)]
pub struct AggregatePlan {
    pub(super) aggregate: Aggregate,
    pub(super) result: DType,
    pub(super) options: AggregateOptions,
}

impl AggregatePlan {
    /// Plans an aggregate over values of `input`.
    pub fn try_new(aggregate: Aggregate, input: &DType, options: AggregateOptions) -> Result<Self> {
        let decimal = |dtype| DType::Decimal(dtype, Nullability::Nullable);
        let result = match aggregate {
            Aggregate::Sum if input.is_uint256() => input.as_nullable(),
            Aggregate::Sum => decimal(options.rules.sum_type(exact_type(input)?)?),
            Aggregate::Avg => decimal(options.rules.avg_type(averaged_as(input)?)?),
            Aggregate::Min | Aggregate::Max => input.as_nullable(),
            Aggregate::Count => COUNT,
        };
        Ok(Self { aggregate, result, options })
    }
}

/// The decimal type from which that of a mean follows.
pub(super) fn averaged_as(input: &DType) -> Result<DecimalDType> {
    if input.is_uint256() { Ok(DecimalDType::widest_whole()) } else { exact_type(input) }
}
