//! The aggregates.

use decilane_array::{Accumulator, Aggregate, avg, count, max, min, sum};
use decilane_dtype::{ErrorKind, NumericOp, Result, Rounding, Scalar};
use num_bigint::BigInt;

use crate::column::{Column, at_every_level, is_uint256, type_of, value_of};
use crate::oracle::{Exact, Outcome, Type};
use crate::unsigned::MODULUS;

/// The type of an aggregate of some of a column's values, and its outcome unless that is null. A
/// `uint256` has no such type.
pub(crate) fn expected(
    aggregate: Aggregate,
    values: &[&BigInt],
    column: &Column,
) -> (Option<Type>, Option<Outcome>) {
    let (dtype, outcome) = of_decimals(aggregate, values, type_of(column.dtype));
    match aggregate {
        Aggregate::Sum if is_uint256(&column.array) => {
            let total = values.iter().copied().sum::<BigInt>();
            let checked = if total < *MODULUS { Ok(total) } else { Err(ErrorKind::Overflow) };
            (None, outcome.and(Some(checked)))
        }
        Aggregate::Min | Aggregate::Max if is_uint256(&column.array) => (None, outcome),
        _ => (Some(dtype), outcome),
    }
}

fn of_decimals(
    aggregate: Aggregate,
    values: &[&BigInt],
    (precision, scale): Type,
) -> (Type, Option<Outcome>) {
    let total =
        (!values.is_empty()).then(|| Exact::new(&values.iter().copied().sum::<BigInt>(), scale));
    match aggregate {
        Aggregate::Sum => {
            let dtype = ((precision + 10).min(76), scale);
            (dtype, total.map(|total| total.rounded(dtype, Rounding::Down)))
        }
        Aggregate::Avg => {
            let extra = (76 - precision).min(4);
            let dtype = (precision + extra, scale + extra);
            let count = Exact::new(&values.len().into(), 0);
            (
                dtype,
                total.map(|total| {
                    total.apply(NumericOp::Div, &count)?.rounded(dtype, Rounding::Down)
                }),
            )
        }
        Aggregate::Min => ((precision, scale), values.iter().min().map(|&value| Ok(value.clone()))),
        Aggregate::Max => ((precision, scale), values.iter().max().map(|&value| Ok(value.clone()))),
        _ => ((19, 0), Some(Ok(values.len().into()))),
    }
}

pub(crate) fn check(column: &Column) {
    let (array, values) = (&column.array, Vec::from_iter(column.rows.iter().flatten()));
    assert_eq!(count(array).expect("a count"), values.len(), "the count of {}", column.title());
    let functions = [
        (Aggregate::Sum, sum as fn(_) -> _),
        (Aggregate::Avg, avg),
        (Aggregate::Min, min),
        (Aggregate::Max, max),
    ];
    for (aggregate, whole) in functions {
        let (dtype, outcome) = expected(aggregate, &values, column);
        at_every_level(|| {
            for found in [whole(array), in_two_halves(column, aggregate)] {
                let found = found.inspect(|scalar| {
                    assert_eq!(scalar.dtype().as_exact_number().map(type_of), dtype)
                });
                let found =
                    found.map(|scalar| value_of(&scalar)).map_err(|error| error.kind()).transpose();
                assert_eq!(found, outcome, "the {aggregate} of {}", column.title());
            }
        });
    }
}

fn in_two_halves(column: &Column, aggregate: Aggregate) -> Result<Scalar> {
    let half = |rows| {
        let mut accumulator = Accumulator::try_new(aggregate, column.array.dtype())?;
        accumulator.update(&column.array.slice(rows)?).map(|()| accumulator)
    };
    let mut first = half(0..column.len() / 2)?;
    first.merge(&half(column.len() / 2..column.len())?)?;
    first.finish()
}
