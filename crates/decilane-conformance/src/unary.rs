//! Sign, rounding and casts.

use decilane_array::{
    Array, BoundCast, CastOptions, PrimitiveArray, Utf8Array, abs, cast, negate, round,
};
use decilane_dtype::{DType, ErrorKind, Nullability, PType, ResultStorage, Rounding};
use num_traits::Signed;
use rand::prelude::*;

use crate::arithmetic::assert_storage;
use crate::column::{
    Column, Ran, assert_nulls_for_failures, assert_outcomes, at_every_level, dtype_of, type_of,
};
use crate::oracle::{Exact, Type, bounded, text};

pub(crate) fn check(column: &Column, rng: &mut SmallRng) {
    let (precision, scale) = type_of(column.dtype);
    if column.array.dtype().as_decimal().is_some() {
        let negated = Vec::from_iter(column.rows.iter().map(|value| Some(Ok(-value.as_ref()?))));
        assert_outcomes(
            &column.array,
            &negated,
            column.dtype,
            &format!("-{}", column.title()),
            negate,
        );
        let absolute =
            Vec::from_iter(column.rows.iter().map(|value| Some(Ok(value.as_ref()?.abs()))));
        assert_outcomes(
            &column.array,
            &absolute,
            column.dtype,
            &format!("abs of {}", column.title()),
            abs,
        );
    }
    for &rounding in Rounding::ALL {
        let places = (scale - rng.random_range(-1..=precision + 1)).clamp(-128, 76);
        let result = bounded((precision - scale + places + 1, places))
            .filter(|_| places < scale)
            .unwrap_or((precision, scale));
        let outcomes = Vec::from_iter(
            (0..column.len()).map(|row| Some(column.exact(row)?.rounded(result, rounding))),
        );
        let what = format!("{} rounded {rounding} to {places}", column.title());
        assert_outcomes(&column.array, &outcomes, dtype_of(result), &what, |array| {
            round(array, places as i8, rounding)
        });

        let target = bounded((
            precision + rng.random_range(-5..20),
            (scale + rng.random_range(-8..8)).clamp(-128, 76),
        ))
        .expect("a scale in range");
        check_cast(column, target, Some(rounding));
        check_cast(column, target, None);
    }
    check_text_and_floats(column);
}

/// Casts the column, and also its text. No `rounding` means an exact cast.
pub(crate) fn check_cast(column: &Column, target: Type, rounding: Option<Rounding>) {
    let outcome = |exact: Exact| match rounding {
        Some(rounding) => exact.rounded(target, rounding),
        None => exact.rounded(target, Rounding::Down).and_then(|value| {
            if Exact::new(&value, target.1).compare(&exact).is_eq() {
                Ok(value)
            } else {
                Err(ErrorKind::Overflow)
            }
        }),
    };
    let outcomes = Vec::from_iter((0..column.len()).map(|row| column.exact(row).map(outcome)));
    let options = CastOptions::new().storage(ResultStorage::ByValue);
    let options = rounding.map_or(options.exact(), |rounding| options.rounding(rounding));
    let dtype = DType::Decimal(dtype_of(target), Nullability::Nullable);
    let texts = texts_of(column);
    for input in [
        column.array.clone(),
        Utf8Array::from_iter(texts.iter().map(Option::as_deref)).into_array(),
    ] {
        let what =
            format!("{} as {} cast to {dtype} ({rounding:?})", column.title(), input.dtype());
        assert_outcomes(&input, &outcomes, dtype_of(target), &what, |input| {
            cast(input, &dtype, options).inspect(|result| assert_storage(result, true, &what))
        });
        let mut kernel =
            BoundCast::try_new(input.dtype(), &dtype, options.null_on_failure()).expect("types");
        assert_nulls_for_failures(&outcomes, dtype_of(target), &what, |target| match target {
            None => kernel.run(&input).map(Ran::IntoNew),
            Some(target) => kernel.run_into(&input, target).map(Ran::IntoTarget),
        });
    }
}

fn texts_of(column: &Column) -> Vec<Option<String>> {
    column
        .rows
        .iter()
        .map(|value| Some(text(value.as_ref()?, column.dtype.scale().into())))
        .collect()
}

pub(crate) fn check_text_and_floats(column: &Column) {
    let expected = texts_of(column);
    let to =
        |dtype| cast(&column.array, &dtype, CastOptions::new()).expect("a cast that cannot fail");
    at_every_level(|| {
        let texts = to(DType::Utf8(Nullability::Nullable)).execute::<Utf8Array>().expect("text");
        for (row, expected) in expected.iter().enumerate() {
            assert_eq!(
                texts.value(row),
                expected.as_deref(),
                "row {row} of {} as text",
                column.title()
            );
        }
    });
    let floats = to(DType::Primitive(PType::F64, Nullability::Nullable))
        .execute::<PrimitiveArray>()
        .and_then(|floats| floats.buffer::<f64>());
    for (float, text) in floats.expect("floats").iter().zip(&expected) {
        // The standard library's parser rounds correctly, if the thread's mode is to the nearest.
        assert!(
            text.as_ref()
                .is_none_or(|text| decilane_lanes::internal::with_default_floats(|| text.parse())
                    == Ok(*float)),
            "{text:?} is not nearest to {float:e}"
        );
    }
}
