//! The contracts of arithmetic, each by a small example. The conformance crate checks the values
//! at large.

use decilane_dtype::{DecimalScalar, DecimalType, ErrorKind, Scalar, i256};
use rstest::rstest;

use super::*;
use crate::{ConstantArray, PrimitiveArray, Utf8Array, cast, coerce};

fn decimals(dtype: &str, rows: &[&str]) -> ArrayRef {
    let rows = rows.iter().map(|&row| Some(row).filter(|&row| row != "null"));
    DecimalArray::parse(rows, dtype.parse().unwrap()).unwrap().into_array()
}

fn constant(dtype: &str, value: &str, len: usize) -> ArrayRef {
    ConstantArray::new(decimals(dtype, &[value]).scalar_at(0).unwrap(), len).into_array()
}

fn shown(array: &ArrayRef) -> String {
    let rows = Vec::from_iter(array.to_scalars().unwrap().iter().map(Scalar::to_string));
    format!("{}: {}", array.dtype(), rows.join(" "))
}

fn failure(result: Result<ArrayRef>) -> (ErrorKind, Option<u64>) {
    let error = result.unwrap_err();
    (error.kind(), error.row())
}

fn storage(array: &ArrayRef) -> DecimalType {
    array.execute::<DecimalArray>().unwrap().storage()
}

#[test]
fn the_three_rules() {
    let (a, b) = (
        decimals("decimal(4,2)", &["60.05", "-1.25"]),
        decimals("decimal(4,2)", &["1.50", "0.10"]),
    );
    let run = |op, options| shown(&binary_numeric(&a, &b, op, options).unwrap());
    let (widening, fixed) = (NumericOptions::new(), NumericOptions::new().fixed_point());
    assert_eq!(run(NumericOp::Add, widening), "decimal(5,2): 61.55 -1.15");
    assert_eq!(run(NumericOp::Mul, widening), "decimal(9,4): 90.0750 -0.1250");
    assert_eq!(run(NumericOp::Div, widening), "decimal(10,6): 40.033333 -12.500000");
    assert_eq!(run(NumericOp::Rem, widening), "decimal(4,2): 0.05 -0.05");
    assert_eq!(run(NumericOp::Mul, fixed), "decimal(4,2): 90.07 -0.12");
    assert_eq!(
        run(NumericOp::Mul, fixed.rounding(Rounding::HalfEven)),
        "decimal(4,2): 90.08 -0.12"
    );
    assert_eq!(run(NumericOp::Div, widening.scale(0)), "decimal(5,0): 40 -13");
    assert_eq!(
        failure(binary_numeric(&a, &a, NumericOp::Add, fixed)),
        (ErrorKind::Overflow, Some(0))
    );
}

#[test]
fn fixed_point_division_with_a_negative_scale() {
    let (a, b) = (decimals("decimal(6,-2)", &["9000000"]), decimals("decimal(6,-2)", &["700"]));
    let quotient =
        binary_numeric(&a, &b, NumericOp::Div, NumericOptions::new().fixed_point()).unwrap();
    assert_eq!(shown(&quotient), "decimal(6,-2): 12800");
}

#[test]
fn unaligned_operands_are_refused_until_coerced() {
    let (a, b) = (decimals("decimal(4,2)", &["1.25"]), decimals("decimal(5,1)", &["1000.5"]));
    assert_eq!(failure(add(&a, &b)), (ErrorKind::InvalidType, None));
    assert_eq!(failure(sub(&a, &b)), (ErrorKind::InvalidType, None));
    assert_eq!(
        failure(binary_numeric(&a, &b, NumericOp::Mul, NumericOptions::new().fixed_point())).0,
        ErrorKind::InvalidType
    );
    let (a, b) = coerce(&a, &b).unwrap();
    assert_eq!(shown(&add(&a, &b).unwrap()), "decimal(7,2): 1001.75");
}

#[test]
fn the_greatest_value() {
    let nines = "9".repeat(76);
    let max = decimals("decimal(76,0)", &["1", &nines]);
    assert_eq!(
        shown(&add(&max, &constant("decimal(76,0)", "0", 2)).unwrap()),
        format!("decimal(76,0): 1 {nines}")
    );
    assert_eq!(
        failure(add(&max, &constant("decimal(76,0)", "1", 2))),
        (ErrorKind::Overflow, Some(1))
    );
    assert_eq!(failure(add(&max, &max)), (ErrorKind::Overflow, Some(1)));
    let one = decimals("decimal(76,75)", &["1", "1"]);
    for op in [NumericOp::Mul, NumericOp::Div] {
        assert_eq!(
            shown(&binary_numeric(&max, &one, op, NumericOptions::new().scale(0)).unwrap()),
            shown(&max)
        );
    }
}

#[rstest]
#[case("decimal(2,0)", DecimalType::I16)]
#[case("decimal(18,0)", DecimalType::I128)]
#[case("decimal(38,0)", DecimalType::I256)]
fn storage_follows_the_type_or_the_values(#[case] dtype: &str, #[case] by_type: DecimalType) {
    let a = decimals(dtype, &["60", "-64"]);
    assert_eq!(storage(&add(&a, &a).unwrap()), by_type);
    let by_value = NumericOptions::new().storage(ResultStorage::ByValue);
    assert_eq!(
        storage(&binary_numeric(&a, &a, NumericOp::Add, by_value).unwrap()),
        DecimalType::I8
    );
    let at_least = NumericOptions::new().storage(ResultStorage::AtLeast(DecimalType::I128));
    let sum = binary_numeric(&a, &a, NumericOp::Add, at_least).unwrap();
    assert_eq!(storage(&sum), by_type.max(DecimalType::I128));
}

#[test]
fn a_late_wide_value_widens_what_was_stored_before_it() {
    let mut values = vec![-3i128; 5000];
    (values[1500], values[4999]) = (40_000, 1 << 100);
    let a = DecimalArray::try_new(
        values.clone(),
        "decimal(38,0)".parse().unwrap(),
        Validity::NonNullable,
    )
    .unwrap()
    .into_array();
    let doubled = binary_numeric(
        &a,
        &a,
        NumericOp::Add,
        NumericOptions::new().storage(ResultStorage::ByValue),
    )
    .unwrap();
    let doubled = doubled.execute::<DecimalArray>().unwrap().buffer::<i128>().unwrap();
    assert!(doubled.iter().copied().eq(values.iter().map(|value| 2 * value)));
}

#[test]
fn a_constant_wider_than_the_storage_on_either_side() {
    let narrow = DecimalArray::try_new(
        vec![1i8, -2],
        "decimal(50,0)".parse().unwrap(),
        Validity::NonNullable,
    )
    .unwrap()
    .into_array();
    let wide = constant("decimal(50,0)", "1e40", 2);
    assert_eq!(
        shown(&sub(&narrow, &wide).unwrap()),
        format!("decimal(51,0): -{} -1{}2", "9".repeat(40), "0".repeat(39))
    );
    assert_eq!(
        shown(&sub(&wide, &narrow).unwrap()),
        format!("decimal(51,0): {} 1{}2", "9".repeat(40), "0".repeat(39))
    );
}

#[test]
fn null_rows_never_fail_and_the_first_failure_is_named() {
    let dtype = "decimal(76,0)".parse().unwrap();
    let junk = DecimalArray::try_new(
        vec![i256::MIN, i256::ZERO, 2.into()],
        dtype,
        Validity::from_iter([false, false, true]),
    );
    let junk = junk.unwrap().into_array();
    assert_eq!(shown(&mul(&junk, &junk).unwrap()), "decimal(76,0): null null 4");
    assert_eq!(shown(&div(&junk, &junk).unwrap()), "decimal(76,4): null null 1.0000");

    let a = decimals("decimal(76,0)", &["1", "1e75", "1e75"]);
    assert_eq!(
        failure(div(&a, &decimals("decimal(1,0)", &["1", "1", "0"]))),
        (ErrorKind::Overflow, Some(1))
    );
    assert_eq!(
        failure(div(&a, &decimals("decimal(1,0)", &["1", "0", "1"]))),
        (ErrorKind::DivisionByZero, Some(1))
    );
}

#[test]
fn constants_and_nulls_are_not_expanded() {
    let len = 1 << 50;
    let product =
        mul(&constant("decimal(3,1)", "1.5", len), &constant("decimal(3,1)", "-2", len)).unwrap();
    assert_eq!(
        (product.as_constant().unwrap().to_string().as_str(), product.len()),
        ("-3.00", len)
    );
    let null =
        div(&constant("decimal(3,1)", "null", len), &constant("decimal(3,1)", "0", len)).unwrap();
    assert!(null.as_constant().unwrap().is_null());
    let null =
        add(&decimals("decimal(3,1)", &["null", "1"]), &decimals("decimal(3,1)", &["1", "null"]))
            .unwrap();
    assert!(null.as_constant().unwrap().is_null());
}

#[test]
fn empty_input_does_not_evaluate_its_constants() {
    let quotient =
        div(&constant("decimal(3,1)", "1", 0), &constant("decimal(3,1)", "0", 0)).unwrap();
    assert_eq!(shown(&quotient), "decimal(8,5): ");
}

#[test]
fn nullability_and_lengths() {
    let one = ConstantArray::new("1.0".parse::<DecimalScalar>().unwrap(), 1).into_array();
    assert!(!add(&one, &one).unwrap().dtype().is_nullable());
    assert!(add(&one, &decimals("decimal(2,1)", &["1"])).unwrap().dtype().is_nullable());
    let error = add(&one, &decimals("decimal(2,1)", &["1", "2"])).unwrap_err();
    assert_eq!(error.to_string(), "invalid argument: unequal lengths: 1 and 2 rows");
}

#[test]
fn integers_are_checked() {
    let a = PrimitiveArray::try_new(vec![7i8, 127, -128], Validity::from_iter([true, false, true]))
        .unwrap()
        .into_array();
    let by = |value: i8| ConstantArray::new(value, 3).into_array();
    assert_eq!(shown(&add(&a, &by(1)).unwrap()), "i8: 8 null -127");
    assert_eq!(shown(&div(&a, &by(-3)).unwrap()), "i8: -2 null 42");
    assert_eq!(shown(&rem(&a, &by(-1)).unwrap()), "i8: 0 null 0");
    for result in [sub(&a, &by(1)), mul(&by(2), &a), div(&a, &by(-1)), negate(&a), abs(&a)] {
        assert_eq!(failure(result), (ErrorKind::Overflow, Some(2)));
    }
    assert_eq!(failure(rem(&a, &by(0))), (ErrorKind::DivisionByZero, Some(0)));
    assert_eq!(
        failure(add(&a, &ConstantArray::new(1i64, 3).into_array())).0,
        ErrorKind::InvalidType
    );
    assert_eq!(
        shown(&mul(&a, &constant("decimal(2,1)", "0.5", 3)).unwrap()),
        "decimal(6,1): 3.5 null -64.0"
    );
}

#[test]
fn floats_are_checked_and_kept_from_decimals() {
    let a = PrimitiveArray::from(vec![1.5, f64::INFINITY, 1e308]).into_array();
    let by = |value: f64| ConstantArray::new(value, 3).into_array();
    assert_eq!(shown(&div(&a, &by(-2.0)).unwrap()), "f64: -0.75 -inf -5e307");
    assert_eq!(failure(mul(&a, &by(2.0))), (ErrorKind::Overflow, Some(2)));
    assert_eq!(failure(div(&a, &by(0.0))), (ErrorKind::DivisionByZero, Some(0)));
    assert_eq!(failure(mul(&a, &constant("decimal(2,1)", "1", 3))).0, ErrorKind::InvalidType);
    assert_eq!(
        failure(cast(&a, &"decimal(9,2)".parse().unwrap(), CastOptions::new())),
        (ErrorKind::Overflow, Some(1))
    );
}

#[rstest]
#[case::lost_digits_before_precision("decimal(2,0)", ["7", "0.5", "300"])]
#[case::range_before_lost_digits("u8", ["7", "300", "0.5"])]
#[case::range_before_precision("i8", ["7", "300", "1e50"])]
fn a_cast_names_the_first_row_whatever_its_fault(#[case] to: DType, #[case] rows: [&str; 3]) {
    let texts = Utf8Array::from_iter(rows.map(Some)).into_array();
    for array in [decimals("decimal(60,1)", &rows), texts] {
        let result = cast(&array, &to, CastOptions::new().exact());
        assert_eq!(failure(result), (ErrorKind::Overflow, Some(1)));
    }
}
