//! The aggregates.

use decilane_array::{Accumulator, Aggregate, avg, count, max, min, sum};
use decilane_dtype::{NumericOp, Result, Rounding, Scalar};
use num_bigint::BigInt;

use crate::column::{Column, at_every_level, big, type_of};
use crate::oracle::Exact;

pub(crate) fn check(column: &Column) {
    let (array, values) = (&column.array, Vec::from_iter(column.rows.iter().flatten()));
    let (precision, scale) = type_of(column.dtype);
    let extra = (76 - precision).min(4);
    let (sum_type, avg_type) =
        (((precision + 10).min(76), scale), (precision + extra, scale + extra));
    let total =
        (!values.is_empty()).then(|| Exact::new(&values.iter().copied().sum::<BigInt>(), scale));
    let mean = |total: &Exact| {
        total
            .apply(NumericOp::Div, &Exact::new(&values.len().into(), 0))?
            .rounded(avg_type, Rounding::Down)
    };
    let expected = [
        (
            Aggregate::Sum,
            sum as fn(_) -> _,
            sum_type,
            total.as_ref().map(|total| total.rounded(sum_type, Rounding::Down)),
        ),
        (Aggregate::Avg, avg, avg_type, total.as_ref().map(mean)),
        (
            Aggregate::Min,
            min,
            (precision, scale),
            values.iter().min().map(|&value| Ok(value.clone())),
        ),
        (
            Aggregate::Max,
            max,
            (precision, scale),
            values.iter().max().map(|&value| Ok(value.clone())),
        ),
    ];

    assert_eq!(count(array).expect("a count"), values.len(), "the count of {}", column.title());
    for (aggregate, whole, dtype, outcome) in expected {
        at_every_level(|| {
            for found in [whole(array), in_two_halves(column, aggregate)] {
                let found = found.inspect(|scalar| {
                    assert_eq!(scalar.dtype().as_exact_number().map(type_of), Some(dtype))
                });
                let found = found
                    .map(|scalar| scalar.as_integer().map(big))
                    .map_err(|error| error.kind())
                    .transpose();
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
