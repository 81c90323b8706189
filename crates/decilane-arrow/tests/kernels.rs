//! The kernels against arrow-rs, with big integers as the judge where the two differ.

use std::sync::Arc;

use arrow_arith::numeric;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Datum, Decimal128Array, Decimal256Array, Int32Array,
    PrimitiveArray, Scalar, StringArray, new_empty_array, new_null_array,
};
use arrow_buffer::{NullBuffer, i256};
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType};
use decilane_array::CastOptions;
use decilane_arrow::kernels;
use decilane_dtype::{
    CompareOp, DecimalType, ErrorKind, NumericOp, NumericOptions, ResultStorage, Rounding,
};
use num_bigint::BigInt;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rstest::rstest;

type Kernel<T> = fn(&dyn Datum, &dyn Datum) -> Result<T, ArrowError>;

/// The digits of Arrow's four widths.
const WIDTHS: [u8; 4] = [9, 18, 38, 76];

#[derive(Debug)]
struct Column {
    rows: Vec<Option<BigInt>>,
    precision: u8,
    scale: i8,
    array: ArrayRef,
    is_scalar: bool,
}

impl Datum for Column {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_scalar)
    }
}

fn ten_to(exponent: i32) -> BigInt {
    BigInt::from(10).pow(exponent.max(0) as u32)
}

/// Under each null lies the least integer of the width.
fn array_of(rows: &[Option<BigInt>], width: u8, precision: u8, scale: i8) -> ArrayRef {
    let nulls = Some(NullBuffer::from_iter(rows.iter().map(Option::is_some)));
    macro_rules! build {
        ($arrow:ty, $native:ty) => {{
            let parse = |value: &BigInt| value.to_string().parse::<$native>().unwrap();
            let values = rows.iter().map(|row| row.as_ref().map_or(<$native>::MIN, parse));
            let array = PrimitiveArray::<$arrow>::new(values.collect(), nulls);
            Arc::new(array.with_precision_and_scale(precision, scale).unwrap())
        }};
    }
    match width {
        9 => build!(Decimal32Type, i32),
        18 => build!(Decimal64Type, i64),
        38 => build!(Decimal128Type, i128),
        _ => build!(Decimal256Type, i256),
    }
}

fn unscaled(array: &dyn Array) -> Vec<Option<BigInt>> {
    let (_, scale) = precision_and_scale(array.data_type());
    let wide = arrow_cast::cast(array, &DataType::Decimal256(76, scale)).unwrap();
    let values = wide.as_primitive::<Decimal256Type>().iter();
    values
        .map(|value| value.map(|value| BigInt::from_signed_bytes_le(&value.to_le_bytes())))
        .collect()
}

fn precision_and_scale(data_type: &DataType) -> (u8, i8) {
    match *data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => (precision, scale),
        _ => panic!("{data_type} is no decimal"),
    }
}

impl Column {
    fn random(random: &mut SmallRng, width: u8, (precision, scale): (u8, i8), len: usize) -> Self {
        let is_scalar = random.random_ratio(1, 5);
        let len = if is_scalar { 1 } else { len };
        let most_digits = random.random_range(1..=precision);
        let null_share = [0.0, 0.0, 0.1, 0.97][random.random_range(0..4)];
        let least_digit = u8::from(random.random_ratio(9, 10));
        let offset = random.random_range(0..9);
        let rows = Vec::from_iter((0..offset + len).map(|_| {
            let digits = (0..random.random_range(1..=most_digits))
                .map(|_| random.random_range(least_digit..10));
            let value = digits.fold(BigInt::ZERO, |value, digit| value * 10 + digit);
            let value = if random.random_ratio(1, 3) { -value } else { value };
            (!random.random_bool(null_share)).then_some(value)
        }));
        let array = array_of(&rows, width, precision, scale).slice(offset, len);
        Self { rows: rows[offset..].to_vec(), precision, scale, array, is_scalar }
    }

    fn at(&self, row: usize) -> Option<&BigInt> {
        self.rows[if self.is_scalar { 0 } else { row }].as_ref()
    }
}

fn random_type(random: &mut SmallRng, width: u8) -> (u8, i8) {
    let precision = if random.random_ratio(1, 3) { width } else { random.random_range(1..=width) };
    (precision, random.random_range(-2..=precision.min(width / 2 + 2) as i8))
}

fn random_len(random: &mut SmallRng) -> usize {
    [0, 1, 7, 64, 100, 1024, 2100][random.random_range(0..7)]
}

fn len_of(lhs: &Column, rhs: &Column) -> usize {
    if lhs.is_scalar { rhs.rows.len() } else { lhs.rows.len() }
}

/// The unscaled result at `scale`, truncated, or `None` for a zero divisor.
fn exact(op: NumericOp, lhs: (&BigInt, i8), rhs: (&BigInt, i8), scale: i8) -> Option<BigInt> {
    let at_scale = |(value, own): (&BigInt, i8)| value * ten_to(i32::from(scale) - i32::from(own));
    let shift = i32::from(scale) - i32::from(lhs.1) + i32::from(rhs.1);
    Some(match op {
        NumericOp::Add => at_scale(lhs) + at_scale(rhs),
        NumericOp::Sub => at_scale(lhs) - at_scale(rhs),
        NumericOp::Mul => lhs.0 * rhs.0,
        _ if *rhs.0 == BigInt::ZERO => return None,
        NumericOp::Div => lhs.0 * ten_to(shift) / (rhs.0 * ten_to(-shift)),
        NumericOp::Rem => at_scale(lhs) % at_scale(rhs),
    })
}

#[rstest]
#[case(NumericOp::Add, kernels::add, numeric::add)]
#[case(NumericOp::Sub, kernels::sub, numeric::sub)]
#[case(NumericOp::Mul, kernels::mul, numeric::mul)]
#[case(NumericOp::Div, kernels::div, numeric::div)]
#[case(NumericOp::Rem, kernels::rem, numeric::rem)]
fn arithmetic_is_that_of_arrow_where_arrow_is_right(
    #[case] op: NumericOp,
    #[case] ours: Kernel<ArrayRef>,
    #[case] theirs: Kernel<ArrayRef>,
) {
    let mut random = SmallRng::seed_from_u64(op as u64);
    let mut agreements = 0;
    for width in WIDTHS.repeat(120) {
        let len = random_len(&mut random);
        let [lhs, rhs] = [(); 2].map(|()| {
            let dtype = random_type(&mut random, width);
            Column::random(&mut random, width, dtype, len)
        });
        let context = format!("{} {op} {}", lhs.array.data_type(), rhs.array.data_type());
        let [no_lhs, no_rhs] = [&lhs, &rhs].map(|column| new_empty_array(column.array.data_type()));
        let Ok(no_rows) = ours(&no_lhs, &no_rhs) else {
            assert!(theirs(&no_lhs, &no_rhs).is_err(), "{context}");
            continue;
        };
        if let Ok(their_no_rows) = theirs(&no_lhs, &no_rhs) {
            assert_eq!(no_rows.data_type(), their_no_rows.data_type(), "{context}");
        }

        let (precision, scale) = precision_and_scale(no_rows.data_type());
        let limit = ten_to(precision.into());
        let expected_row = |row| {
            let Some((a, b)) = lhs.at(row).zip(rhs.at(row)) else {
                return Ok(None);
            };
            match exact(op, (a, lhs.scale), (b, rhs.scale), scale) {
                None => Err("Divide by zero"),
                Some(value) if value.magnitude() >= limit.magnitude() => Err("Arithmetic overflow"),
                value => Ok(value),
            }
        };
        match (
            (0..len_of(&lhs, &rhs)).map(expected_row).collect::<Result<Vec<_>, _>>(),
            ours(&lhs, &rhs),
        ) {
            (Ok(expected), Ok(found)) => {
                assert_eq!(
                    (found.data_type(), unscaled(&found)),
                    (no_rows.data_type(), expected),
                    "{context}"
                );
                if let Ok(their_result) = theirs(&lhs, &rhs) {
                    assert_eq!(*found, *their_result, "{context}");
                    agreements += 1;
                }
            }
            (Err(cause), Err(error)) => {
                assert!(error.to_string().starts_with(cause), "{context}: {error}")
            }
            (expected, found) => panic!("{context}: {:?} but {:?}", expected.err(), found.err()),
        }
    }
    assert!(agreements > 200, "{agreements}");
}

#[test]
fn where_arrow_is_wrong() {
    let decimals = |value: i128, precision, scale| {
        Decimal128Array::from(vec![value]).with_precision_and_scale(precision, scale).unwrap()
    };
    let large = decimals(6 * 10i128.pow(37), 38, 0);
    assert!(numeric::add(&large, &large).is_ok());
    assert!(matches!(kernels::add(&large, &large), Err(ArrowError::ArithmeticOverflow(_))));

    let fine = decimals(7, 38, 30);
    assert!(numeric::rem(&large, &fine).is_err());
    let expected = BigInt::from(6) * ten_to(67) % 7;
    assert_eq!(unscaled(&kernels::rem(&large, &fine).unwrap()), [Some(expected)]);
}

#[rstest]
#[case(CompareOp::Eq, kernels::eq, cmp::eq)]
#[case(CompareOp::NotEq, kernels::neq, cmp::neq)]
#[case(CompareOp::Lt, kernels::lt, cmp::lt)]
#[case(CompareOp::Lte, kernels::lt_eq, cmp::lt_eq)]
#[case(CompareOp::Gt, kernels::gt, cmp::gt)]
#[case(CompareOp::Gte, kernels::gt_eq, cmp::gt_eq)]
fn comparisons(
    #[case] op: CompareOp,
    #[case] ours: Kernel<BooleanArray>,
    #[case] theirs: Kernel<BooleanArray>,
) {
    let mut random = SmallRng::seed_from_u64(op as u64);
    for width in WIDTHS.repeat(25) {
        let (dtype, len) = (random_type(&mut random, width), random_len(&mut random));
        let [mut lhs, mut rhs] = [(); 2].map(|()| Column::random(&mut random, width, dtype, len));
        assert_eq!(ours(&lhs, &rhs).unwrap(), theirs(&lhs, &rhs).unwrap());

        let other_width = WIDTHS[random.random_range(0..4)];
        let other_type = random_type(&mut random, other_width);
        let other = Column::random(&mut random, other_width, other_type, len);
        let expected = (0..len_of(&lhs, &other)).map(|row| {
            let shift = i32::from(other.scale) - i32::from(lhs.scale);
            let (a, b) = lhs.at(row).zip(other.at(row))?;
            Some(op.holds((a * ten_to(shift)).cmp(&(b * ten_to(-shift)))))
        });
        assert_eq!(kernels::compare(&lhs, &other, op).unwrap(), expected.collect());

        // The order of integers is the same whatever precision they are said to have.
        for column in [&mut lhs, &mut rhs] {
            column.array = array_of(&column.rows, width, 1, 0);
        }
        assert_eq!(ours(&lhs, &rhs).unwrap(), theirs(&lhs, &rhs).unwrap());
    }
}

#[test]
fn other_types_go_to_arrow() {
    let integers = Int32Array::from(vec![1, i32::MAX]);
    assert_eq!(*kernels::sub(&integers, &integers).unwrap(), Int32Array::from(vec![0, 0]));
    assert!(kernels::add(&integers, &integers).is_err());
    let texts = StringArray::from(vec!["a", "b"]);
    assert_eq!(
        kernels::lt(&texts, &StringArray::new_scalar("b")).unwrap(),
        vec![true, false].into()
    );
    let (narrow, wide) = (Decimal128Array::from(vec![1]), Decimal256Array::from(vec![i256::ONE]));
    assert!(kernels::add(&narrow, &wide).is_err() && kernels::eq(&narrow, &wide).is_err());
    assert!(kernels::eq(&narrow, &Decimal128Array::from(vec![1, 2])).is_err());
}

#[test]
fn round_cast_and_sum() {
    let mut random = SmallRng::seed_from_u64(7);
    for width in WIDTHS.repeat(40) {
        let (dtype, len) = (random_type(&mut random, width), random_len(&mut random));
        let column = Column::random(&mut random, width, dtype, len);
        let scale = column.scale - 2;
        let truncated = Vec::from_iter(column.rows.iter().map(|row| Some(row.as_ref()? / 100)));
        assert_eq!(
            unscaled(&kernels::round(&column.array, scale, Rounding::Down).unwrap()),
            truncated
        );

        let to = DataType::Decimal256(column.precision, scale);
        let converted = kernels::cast(&column.array, &to, CastOptions::new()).unwrap();
        assert_eq!(*converted, *arrow_cast::cast(&column.array, &to).unwrap());

        let total = column.rows.iter().flatten().cloned().reduce(|total, value| total + value);
        if let Ok(found) = kernels::sum(&column.array) {
            assert_eq!(
                found.as_integer().map(|total| total.to_string()),
                total.map(|total| total.to_string())
            );
        } else {
            assert!(total.unwrap().magnitude() >= ten_to(76).magnitude());
        }
    }
}

#[rstest]
fn the_type_of_a_result_does_not_depend_on_its_data(#[values(9, 18, 38, 76)] width: u8) {
    let full = array_of(&[Some(5.into())], width, 3, 1);
    let results = |lhs: &dyn Datum, array: &dyn Array| {
        let binary = |storage| {
            kernels::binary(lhs, lhs, NumericOp::Add, NumericOptions::new().storage(storage))
        };
        let all = [
            binary(ResultStorage::ByType),
            binary(ResultStorage::ByValue),
            binary(ResultStorage::AtLeast(DecimalType::I128)),
            kernels::round(array, 0, Rounding::Down),
            kernels::cast(array, &DataType::Decimal64(3, 1), CastOptions::new()),
            kernels::cast(array, &DataType::Utf8View, CastOptions::new()),
        ];
        all.map(|result| result.unwrap().data_type().clone())
    };
    let of_width = |precision, scale| array_of(&[], width, precision, scale).data_type().clone();
    let expected = [
        of_width(4, 1),
        of_width(4, 1),
        DataType::Decimal128(4, 1),
        of_width(3, 0),
        DataType::Decimal64(3, 1),
        DataType::Utf8View,
    ];
    for array in [new_empty_array(full.data_type()), new_null_array(full.data_type(), 1), full] {
        assert_eq!(results(&array, &array), expected);
        if array.len() == 1 {
            assert_eq!(results(&Scalar::new(&array), &array), expected);
        }
    }
}

#[test]
fn a_value_beyond_its_precision_is_named() {
    let mut rows = vec![Some(BigInt::from(1)); 3000];
    rows[2500] = Some(1000.into());
    let broken = array_of(&rows, 38, 3, 0);
    let errors = [
        kernels::binary(&broken, &broken, NumericOp::Mul, NumericOptions::new()).unwrap_err(),
        kernels::compare(&broken, &broken, CompareOp::Lt).unwrap_err(),
        kernels::round(&broken, 0, Rounding::Down).unwrap_err(),
        kernels::cast(&broken, &DataType::Utf8, CastOptions::new()).unwrap_err(),
        kernels::sum(&broken).unwrap_err(),
    ];
    for error in errors {
        assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(2500)), "{error}");
    }
}

/// A sum or a product is computed on the guess that the rows of a block are like its first ones.
#[rstest]
fn a_late_value_that_is_unlike_the_first(
    #[values(NumericOp::Add, NumericOp::Sub, NumericOp::Mul)] op: NumericOp,
    #[values(61, 62, 63, 64, 100, 125)] bits: u32,
    #[values(700, 1023, 1500)] late_row: usize,
) {
    let options = NumericOptions::new().storage(ResultStorage::AtLeast(DecimalType::I128));
    for late in [(BigInt::from(1) << bits) - 1, -(BigInt::from(1) << bits)] {
        let mut a = Vec::from_iter((0..1501).map(|row| Some(BigInt::from(row - 90))));
        a[late_row] = Some(late);
        let b = Vec::from_iter(a.iter().map(|value| value.as_ref().map(|value| value / -3)));
        let [lhs, rhs] = [&a, &b].map(|rows| array_of(rows, 38, 38, 0));
        let expected =
            a.iter().zip(&b).map(|(a, b)| exact(op, (a.as_ref()?, 0), (b.as_ref()?, 0), 0));
        let found = kernels::binary(&lhs, &rhs, op, options).unwrap();
        assert_eq!(unscaled(&found), Vec::from_iter(expected));

        let too_narrow = array_of(&a, 38, 18, 0);
        let error = kernels::binary(&too_narrow, &too_narrow, op, options).unwrap_err();
        assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(late_row as u64)));
    }
}
