//! Any text as a number and as an expression.

#![no_main]

use decilane::{
    Array, Batch, CastOptions, DType, DecimalArray, DecimalDType, DecimalScalar, PrimitiveArray,
    Query, Scalar, UInt256Array, Utf8Array, cast, u256,
};
use num_bigint::BigUint;

fn as_uint256(text: &str) {
    let (texts, dtype) =
        (Utf8Array::from_iter([Some(text)]).into_array(), DType::UInt256(true.into()));
    let by_array = cast(&texts, &dtype, CastOptions::new()).and_then(|array| array.scalar_at(0));
    let found = by_array.ok().and_then(|value| value.as_u256());
    assert_eq!(found, Scalar::parse(text, &dtype).ok().and_then(|value| value.as_u256()));
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    if digits.chars().all(|digit| digit.is_digit(radix)) && (radix == 10 || digits.len() <= 64) {
        let expected = BigUint::parse_bytes(digits.as_bytes(), radix).filter(|x| x.bits() <= 256);
        assert_eq!(found.map(|value| BigUint::from_bytes_be(&value.to_be_bytes())), expected);
    }
}

/// The block kernel and the scalar parser share no loop, and must agree. Only the first takes hex.
fn as_number(text: &str, dtype: DecimalDType) {
    if text.contains("0x") || text.contains("0X") {
        return;
    }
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
        ("u", UInt256Array::from_iter([Some(u256::MAX), None, Some(7.into())]).into_array()),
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
    as_uint256(text);
    as_expression(text).ok();
});
