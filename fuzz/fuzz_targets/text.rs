//! Any text as a number and as an expression.

#![no_main]

use decilane::{
    Array, Batch, CastOptions, DType, DecimalArray, DecimalDType, DecimalScalar, PrimitiveArray,
    Query, Utf8Array, cast,
};

/// The block kernel and the scalar parser share no loop, and must agree.
fn as_number(text: &str, dtype: DecimalDType) {
    let texts = Utf8Array::from_iter([Some(text)]).into_array();
    let by_array = cast(&texts, &DType::Decimal(dtype, true.into()), CastOptions::new());
    let by_array = by_array.map(|array| array.scalar_at(0).unwrap().as_decimal().unwrap());
    let by_scalar = DecimalScalar::parse(text, dtype);
    let unscaled = |parsed: &decilane::Result<DecimalScalar>| {
        parsed.as_ref().map(DecimalScalar::unscaled).map_err(decilane::Error::kind)
    };
    assert_eq!(unscaled(&by_array), unscaled(&by_scalar));
    if let Ok(value) = by_scalar {
        assert_eq!(
            DecimalScalar::parse(&value.to_string(), dtype).unwrap().unscaled(),
            value.unscaled()
        );
    }
}

fn as_expression(text: &str) -> decilane::Result<()> {
    let decimals =
        |rows, dtype: &str| DecimalArray::parse(rows, dtype.parse().unwrap()).unwrap().into_array();
    let table = Batch::from_columns([
        ("a", decimals([Some("-0.05"), None, Some("9999999.99")], "decimal(9,2)")),
        ("w", decimals([Some("1e57"), Some("0"), Some("-1e-18")], "decimal(76,18)")),
        ("n", PrimitiveArray::from(vec![i64::MIN, 0, 7]).into_array()),
        ("f", PrimitiveArray::from(vec![f64::NAN, 0.1, -1e300]).into_array()),
        ("s", Utf8Array::from_iter([Some("2026-01-31"), Some("1.5"), None]).into_array()),
    ])?;
    if let Ok(filtered) = Query::parse(["*"])?.filter(text) {
        filtered.condition();
        filtered.plan(table.schema()).and_then(|plan| plan.evaluate(&table)).ok();
    }
    let result = Query::parse([text])?.plan(table.schema())?.evaluate(&table)?;
    result.columns()[0].to_scalars().expect("a result fits its type");
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for (precision, scale) in [(5, 2), (18, 0), (38, 10), (76, 40), (20, -3)] {
        as_number(text, DecimalDType::try_new(precision, scale).unwrap());
    }
    as_expression(text).ok();
});
