//! Scalars as users write them. The conformance crate crosses them with big integers at large.

use decilane_dtype::internal::DecimalText;
use decilane_dtype::*;
use rstest::rstest;

fn typed(text: &str, precision: u8, scale: i8) -> Result<DecimalScalar> {
    DecimalScalar::parse(text, DecimalDType::try_new(precision, scale).unwrap())
}

#[test]
fn sixty_plus_sixty_widens_or_overflows() {
    let sixty = typed("60", 2, 0).unwrap();
    let sum = |options| sixty.checked_binary_numeric(&sixty, NumericOp::Add, options);
    assert_eq!(sum(NumericOptions::new()).unwrap(), typed("120", 3, 0).unwrap());
    let error = sum(NumericOptions::new().fixed_point()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "overflow: 60 + 60 does not fit decimal(2,0); use a type with more digits"
    );
}

#[rstest]
#[case(Rounding::HalfEven, ["2", "4", "-2", "2", "-3"])]
#[case(Rounding::HalfUp, ["3", "4", "-3", "2", "-3"])]
#[case(Rounding::HalfDown, ["2", "3", "-2", "2", "-3"])]
#[case(Rounding::Up, ["3", "4", "-3", "3", "-3"])]
#[case(Rounding::Down, ["2", "3", "-2", "2", "-2"])]
#[case(Rounding::Ceiling, ["3", "4", "-2", "3", "-2"])]
#[case(Rounding::Floor, ["2", "3", "-3", "2", "-3"])]
fn rounding_modes(#[case] mode: Rounding, #[case] expected: [&str; 5]) {
    assert_eq!(mode.to_string().parse::<Rounding>().unwrap(), mode);
    for (text, expected) in ["2.5", "3.5", "-2.5", "2.01", "-2.51"].into_iter().zip(expected) {
        let rounded = text.parse::<DecimalScalar>().unwrap().round(0, mode).unwrap();
        assert_eq!(rounded.to_string(), expected);
        let parsed = DecimalText::parse(text).unwrap().to_unscaled(rounded.dtype(), mode).unwrap();
        assert_eq!(parsed.to_string(), expected);
    }
}

#[rstest]
#[case("1.50", "decimal(3,2)", "1.50")]
#[case("0.05", "decimal(2,2)", "0.05")]
#[case("-0", "decimal(1,0)", "0")]
#[case("007", "decimal(1,0)", "7")]
#[case("\t+.5 ", "decimal(1,1)", "0.5")]
#[case("1.5e3", "decimal(4,0)", "1500")]
#[case("-15E-4", "decimal(4,4)", "-0.0015")]
#[case("0e99999999999999999999999", "decimal(1,0)", "0")]
fn literals_take_the_type_of_their_digits(
    #[case] text: &str,
    #[case] dtype: &str,
    #[case] shown: &str,
) {
    let scalar: DecimalScalar = text.parse().unwrap();
    assert_eq!((scalar.dtype().to_string().as_str(), scalar.to_string().as_str()), (dtype, shown));
}

#[rstest]
fn malformed_text(
    #[values("", ".", "-", "1e", "e5", "1 2", "1_0", "1,0", "--1", "1.2.3", "NaN")] text: &str,
) {
    assert_eq!(typed(text, 9, 2).unwrap_err().kind(), ErrorKind::Parse);
}

#[test]
fn text_of_any_length_is_exact_and_errors_stay_short() {
    let zeros = "0".repeat(100_000);
    assert_eq!(typed(&format!("1{zeros}e-100000"), 3, 2).unwrap().to_string(), "1.00");
    assert_eq!(typed("1e-99999999999999999999", 3, 2).unwrap().to_string(), "0.00");
    let error = typed(&format!("1{zeros}"), 76, 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Overflow);
    assert!(error.to_string().len() < 250);
    assert_eq!(typed("\u{661}", 9, 2).unwrap_err().kind(), ErrorKind::Parse);
    assert_eq!(typed("1249", 2, -2).unwrap().to_string(), "1200");
    assert_eq!(typed("49", 2, -2).unwrap().to_string(), "0");
}

#[test]
fn floats_convert_by_their_shortest_text() {
    let cents = DecimalDType::try_new(9, 2).unwrap();
    assert_eq!(DecimalScalar::from_f64(1.005, cents).unwrap().to_string(), "1.01");
    assert_eq!(DecimalScalar::from_f64(f64::NAN, cents).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(typed("0.1", 76, 75).unwrap().to_f64(), Some(0.1));
    assert_eq!(typed("9007199254740993", 16, 0).unwrap().to_f64(), Some(9007199254740992.0));
}

#[rstest]
#[case("date", "1994-01-01", 8766, "1994-01-01")]
#[case("date", "1969-12-31", -1, "1969-12-31")]
#[case("timestamp(ms)", "1969-12-31 23:59:59.5", -500, "1969-12-31T23:59:59.500")]
#[case("timestamp(s)", "1970-01-01T02:00:00+01:00", 3600, "1970-01-01T01:00:00")]
#[case("timestamp(s)", "1970-01-02", 86400, "1970-01-02T00:00:00")]
fn dates_and_timestamps(
    #[case] dtype: DType,
    #[case] text: &str,
    #[case] ticks: i64,
    #[case] shown: &str,
) {
    let scalar = Scalar::parse(text, &dtype).unwrap();
    assert_eq!(scalar.as_integer(), Some(ticks.into()));
    assert_eq!(scalar.to_string(), shown);
}

#[rstest]
#[case("date", "2026-02-30", ErrorKind::Parse)]
#[case("timestamp(s)", "2026-01-01 00:00:00.5", ErrorKind::Overflow)]
#[case("timestamp(ns)", "2300-01-01", ErrorKind::Overflow)]
#[case("u8", "256", ErrorKind::Overflow)]
#[case("f64", "1e999", ErrorKind::Overflow)]
#[case("bool", "yes", ErrorKind::Parse)]
fn values_outside_their_type(#[case] dtype: DType, #[case] text: &str, #[case] kind: ErrorKind) {
    assert_eq!(Scalar::parse(text, &dtype).unwrap_err().kind(), kind);
}
