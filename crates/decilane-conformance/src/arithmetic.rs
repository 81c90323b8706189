//! The operators and comparisons.

use decilane_array::{
    Array, ArrayRef, BoolArray, BoundCompare, BoundNumeric, DecimalArray, PrimitiveArray, between,
    binary_numeric, compare,
};
use decilane_dtype::{
    CompareOp, DecimalType, ErrorKind, NumericOp, NumericOptions, ResultStorage, Rounding,
};
use num_bigint::BigInt;
use rand::prelude::*;

use crate::column::{
    Column, Ran, assert_nulls_for_failures, assert_outcomes, at_every_level, big, build, dtype_of,
    type_of,
};
use crate::oracle::{Rule, pow10, result_type};
use crate::samples;

/// The rows on which the scalar arithmetic is checked too.
const SCALAR_ROWS: usize = 64;

pub(crate) fn check(column: &Column, rng: &mut SmallRng) {
    let (dtype, len) = (column.dtype, column.len());
    let (precision, scale) = type_of(dtype);
    let one = (0..precision).contains(&scale).then(|| pow10(scale));
    let constants = [0, 1, -1]
        .map(BigInt::from)
        .into_iter()
        .chain(one)
        .chain([pow10(precision) - 1])
        .map(Some)
        .chain([None]);
    let mut others = Vec::from_iter(constants.map(|value| Column::constant(value, dtype, len)));

    // The same encoding, another storage, and another type.
    let reversed = PrimitiveArray::from(Vec::from_iter((0..len as u64).rev())).into_array();
    others.push(Column::of(&column.array.take(&reversed).expect("a take")));
    for (dtype, storage, bits) in
        [(dtype, DecimalType::I256, 255), (dtype_of((12, 7)), DecimalType::I32, 31)]
    {
        others.push(Column::of(
            &build(&samples::rows(rng, dtype, bits, len, 0.1), dtype, storage, true).into_array(),
        ));
    }

    for other in &others {
        for [lhs, rhs] in [[column, other], [other, column]] {
            for op in NumericOp::ALL {
                let chosen = Rule::Chosen((scale + rng.random_range(-6..=6)).clamp(-128, 76) as i8);
                let typed = Rule::Typed((rng.random_range(scale.max(1)..=76), scale));
                for rule in [
                    Rule::Widening,
                    Rule::FixedPoint,
                    if rng.random_bool(0.7) { chosen } else { typed },
                ] {
                    let rounding =
                        Rounding::ALL.choose(rng).copied().filter(|_| rng.random_bool(0.7));
                    check_binary([lhs, rhs], op, rule, rounding, rng.random());
                }
            }
            check_comparisons([lhs, rhs]);
        }
    }
    let of_its_type = Vec::from_iter(
        others
            .iter()
            .filter(|other| other.array.dtype().eq_ignore_nullability(column.array.dtype())),
    );
    for bounds in of_its_type.windows(2) {
        check_between(column, bounds[0], bounds[1]);
    }
}

pub(crate) fn check_binary(
    [lhs, rhs]: [&Column; 2],
    op: NumericOp,
    rule: Rule,
    rounding: Option<Rounding>,
    by_value: bool,
) {
    let (mut options, default_rounding) = match rule {
        Rule::Widening => (NumericOptions::new().mixed_types(), Rounding::Down),
        Rule::FixedPoint => (NumericOptions::new().fixed_point(), Rounding::Down),
        Rule::Chosen(scale) => (NumericOptions::new().scale(scale), Rounding::HalfUp),
        Rule::Typed(dtype) => {
            (NumericOptions::new().result_type(dtype_of(dtype)), Rounding::HalfUp)
        }
    };
    options = rounding.map_or(options, |rounding| options.rounding(rounding));
    options = if by_value { options.storage(ResultStorage::ByValue) } else { options };
    let what = format!("{} {op} {} ({rule:?}, {rounding:?})", lhs.title(), rhs.title());

    let Some(result) = result_type(op, rule, type_of(lhs.dtype), type_of(rhs.dtype)) else {
        let error = binary_numeric(&lhs.array, &rhs.array, op, options).err();
        return assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::InvalidType), "{what}");
    };
    let outcome = |row| {
        Some(
            lhs.exact(row)?
                .apply(op, &rhs.exact(row)?)
                .and_then(|exact| exact.rounded(result, rounding.unwrap_or(default_rounding))),
        )
    };
    let outcomes = Vec::from_iter((0..lhs.len()).map(outcome));

    // Failing rows are made null in an array, so that a constant stays one.
    let masks_lhs = lhs.array.as_constant().is_none();
    assert_outcomes(
        if masks_lhs { &lhs.array } else { &rhs.array },
        &outcomes,
        dtype_of(result),
        &what,
        |masked| {
            let (lhs, rhs) = if masks_lhs { (masked, &rhs.array) } else { (&lhs.array, masked) };
            let result = binary_numeric(lhs, rhs, op, options)?;
            assert_eq!(
                result.dtype().is_nullable(),
                lhs.dtype().is_nullable() || rhs.dtype().is_nullable(),
                "{what}"
            );
            assert_storage(&result, by_value, &what);
            Ok(result)
        },
    );
    let forgiving = options.null_on_failure();
    let mut kernel =
        BoundNumeric::try_new(op, lhs.array.dtype(), rhs.array.dtype(), forgiving).expect("types");
    assert_nulls_for_failures(&outcomes, dtype_of(result), &what, |target| match target {
        None => kernel.run(&lhs.array, &rhs.array).map(Ran::IntoNew),
        Some(target) => kernel.run_into(&lhs.array, &rhs.array, target).map(Ran::IntoTarget),
    });
    for (row, expected) in outcomes.iter().enumerate().take(SCALAR_ROWS) {
        let scalar = lhs.scalar(row).checked_binary_numeric(&rhs.scalar(row), op, options);
        let found = scalar
            .map(|scalar| scalar.unscaled().map(big))
            .map_err(|error| error.kind())
            .transpose();
        assert_eq!(found, *expected, "row {row} of {what} as scalars");
    }
}

pub(crate) fn assert_storage(result: &ArrayRef, by_value: bool, what: &str) {
    let Some(decimals) = result.downcast::<DecimalArray>().filter(|decimals| !decimals.is_empty())
    else {
        return;
    };
    let mut needed = vec![pow10(decimals.decimal_dtype().precision().into()) - 1];
    if by_value {
        needed = (0..decimals.len()).filter_map(|row| decimals.unscaled(row)).map(big).collect();
    }
    let width =
        needed.iter().map(|value| value.to_signed_bytes_le().len().next_power_of_two()).max();
    assert_eq!(Some(decimals.storage().byte_width()), width, "the storage of {what}");
}

pub(crate) fn check_comparisons([lhs, rhs]: [&Column; 2]) {
    let orders =
        Vec::from_iter((0..lhs.len()).map(|row| Some(lhs.exact(row)?.compare(&rhs.exact(row)?))));
    for (row, order) in orders.iter().enumerate().take(SCALAR_ROWS) {
        assert_eq!(lhs.scalar(row).compare(&rhs.scalar(row)), *order);
    }
    for (op, holds_when) in
        CompareOp::ALL.into_iter().zip([&[0i8][..], &[-1, 1], &[-1], &[-1, 0], &[1], &[0, 1]])
    {
        let what = format!("{} {op} {}", lhs.title(), rhs.title());
        let expected = Vec::from_iter(
            orders.iter().map(|order| order.map(|order| holds_when.contains(&(order as i8)))),
        );
        let mut kernel =
            BoundCompare::try_new(op, lhs.array.dtype(), rhs.array.dtype()).expect("two numbers");
        let mut bytes = vec![0; lhs.len().div_ceil(8)];
        let validity = kernel.run_into(&lhs.array, &rhs.array, &mut bytes).expect("a comparison");
        let bit = |row: usize| validity.is_valid(row).then(|| bytes[row / 8] >> (row % 8) & 1 == 1);
        assert_eq!(Vec::from_iter((0..lhs.len()).map(bit)), expected, "{what} into a buffer");
        if lhs.array.dtype().eq_ignore_nullability(rhs.array.dtype()) {
            at_every_level(|| {
                assert_bools(
                    &compare(&lhs.array, &rhs.array, op).expect("a comparison"),
                    &expected,
                    &what,
                )
            });
        } else {
            at_every_level(|| {
                assert_bools(
                    &kernel.run(&lhs.array, &rhs.array).expect("a comparison"),
                    &expected,
                    &what,
                )
            });
            assert_eq!(
                compare(&lhs.array, &rhs.array, op).err().map(|error| error.kind()),
                Some(ErrorKind::InvalidType),
                "{what}"
            );
        }
    }
}

fn check_between(column: &Column, lower: &Column, upper: &Column) {
    let is_between = |row: usize| {
        Some(
            (lower.rows[row].as_ref()?..=upper.rows[row].as_ref()?)
                .contains(&column.rows[row].as_ref()?),
        )
    };
    let result = between(&column.array, &lower.array, &upper.array).expect("a comparison");
    assert_bools(
        &result,
        &Vec::from_iter((0..column.len()).map(is_between)),
        &format!("between on {}", column.title()),
    );
}

fn assert_bools(array: &ArrayRef, expected: &[Option<bool>], what: &str) {
    let bools = array.execute::<BoolArray>().expect("bools");
    assert_eq!(bools.len(), expected.len(), "the length of {what}");
    for (row, expected) in expected.iter().enumerate() {
        assert_eq!(bools.value(row), *expected, "row {row} of {what}");
    }
}
