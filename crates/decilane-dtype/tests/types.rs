//! Types, their names, and the integer that stores them.

use decilane_dtype::*;
use num_bigint::BigInt;
use rstest::rstest;

fn dtype(text: &str) -> DType {
    text.parse().unwrap()
}

fn big(value: i256) -> BigInt {
    BigInt::from_signed_bytes_le(&value.to_le_bytes())
}

#[test]
fn i256_matches_big_integers_on_every_pair_of_edges() {
    let mut edges = vec![i256::MIN, i256::MAX];
    for bits in [0u32, 1, 63, 64, 127, 128, 191, 192, 254] {
        for step in [-1, 0, 1] {
            let value: BigInt = (BigInt::from(1) << bits) + step;
            edges.extend(
                [value.to_string(), (-value).to_string()].map(|text| text.parse::<i256>().unwrap()),
            );
        }
    }
    let fitting =
        |value: BigInt| (big(i256::MIN) <= value && value <= big(i256::MAX)).then_some(value);
    let modulus = BigInt::from(1) << 256;
    let congruent = |ours: i256, exact: BigInt| (big(ours) - exact) % &modulus == BigInt::ZERO;
    for &a in &edges {
        assert_eq!(a.to_string(), big(a).to_string());
        assert_eq!(i256::from_words(a.to_words()), a);
        assert_eq!(a.to_i128(), i128::try_from(big(a)).ok());
        let folded = if a.is_negative() { -big(a) - 1 } else { big(a) };
        assert_eq!(u64::from(a.significant_bits()), folded.bits());
        for &b in &edges {
            assert_eq!(a.cmp(&b), big(a).cmp(&big(b)));
            assert_eq!(a < b, big(a) < big(b));
            assert!(congruent(a.wrapping_add(b), big(a) + big(b)));
            assert!(congruent(a.wrapping_sub(b), big(a) - big(b)));
            assert!(congruent(a.wrapping_mul(b), big(a) * big(b)));
            assert_eq!(a.checked_add(b).map(big), fitting(big(a) + big(b)));
            assert_eq!(a.checked_sub(b).map(big), fitting(big(a) - big(b)));
            assert_eq!(a.checked_mul(b).map(big), fitting(big(a) * big(b)), "{a} * {b}");
            let quotient = big(a).checked_div(&big(b)).and_then(fitting);
            assert_eq!(a.checked_rem(b).map(big), quotient.as_ref().map(|_| big(a) % big(b)));
            assert_eq!(a.checked_div(b).map(big), quotient);
        }
    }
    assert_eq!(big(u64::MAX.into()), BigInt::from(u64::MAX));
    assert_eq!(big(i64::MIN.into()), BigInt::from(i64::MIN));
}

#[test]
fn precision_bounds_are_powers_of_ten() {
    for precision in 1..=MAX_PRECISION {
        let decimal = DecimalDType::try_new(precision, 0).unwrap();
        let max = decimal.max_unscaled();
        assert_eq!(big(max), BigInt::from(10).pow(precision.into()) - 1);
        assert!(decimal.fits_in_precision(max) && decimal.fits_in_precision(max.wrapping_neg()));
        let beyond = max.wrapping_add(i256::ONE);
        for value in [beyond, beyond.wrapping_neg(), i256::MIN] {
            assert!(!decimal.fits_in_precision(value));
        }
        let widths_passed = [2, 4, 9, 18, 38].iter().filter(|&&last| precision > last).count();
        assert_eq!(decimal.smallest_decimal_value_type(), DecimalType::ALL[widths_passed]);
    }
}

#[rstest]
fn impossible_types_are_refused(
    #[values(
        "decimal(0,0)",
        "decimal(77,0)",
        "decimal(4,5)",
        "decimal(300,1)",
        "decimal(5,-129)",
        "decimal",
        "money"
    )]
    text: &str,
) {
    assert_eq!(text.parse::<DType>().unwrap_err().kind(), ErrorKind::InvalidType);
}

#[rstest]
#[case(" DECIMAL ( 5 , -2 ) ", "decimal(5,-2)")]
#[case("numeric(7)", "decimal(7,0)")]
#[case("BigInt", "i64")]
#[case("timestamp", "timestamp(us)")]
fn type_names(#[case] text: &str, #[case] shown: &str) {
    assert_eq!(dtype(text).to_string(), shown);
}

#[rstest]
#[case("decimal(10,2)", "decimal(5,4)", Some("decimal(12,4)"))]
#[case("decimal(3,-2)", "decimal(2,-4)", Some("decimal(4,-2)"))]
#[case("i64", "decimal(5,2)", Some("decimal(21,2)"))]
#[case("u8", "i8", Some("i16"))]
#[case("u64", "i8", Some("decimal(20,0)"))]
#[case("f32", "f64", Some("f64"))]
#[case("decimal(76,0)", "decimal(1,1)", None)]
#[case("f64", "decimal(5,2)", None)]
#[case("utf8", "i64", None)]
fn supertypes(#[case] lhs: &str, #[case] rhs: &str, #[case] expected: Option<&str>) {
    assert_eq!(least_supertype(&dtype(lhs), &dtype(rhs)), expected.map(dtype));
    assert_eq!(least_supertype(&dtype(rhs), &dtype(lhs)), expected.map(dtype));
    assert_eq!(coerce_args(&dtype(lhs), &dtype(rhs)).is_ok(), expected.is_some());
}

#[test]
fn an_error_is_one_word_and_names_its_place() {
    assert_eq!(size_of::<Error>(), size_of::<usize>());
    let error = error!(Overflow, "too big").at_row(2).offset_row(10).in_column("a").in_column("b");
    assert_eq!(error.to_string(), "overflow in column `a`, row 12: too big");
}
