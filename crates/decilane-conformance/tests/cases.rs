//! The expression cases of `decimal-cases.jsonl`, whose answers were worked out with exact
//! fractions. Each runs in every storage width that holds its values, with zero and the extremes
//! under its nulls, plain and chunked, at every SIMD level.

use decilane_array::*;
use decilane_dtype::{DType, DecimalType, Result, Scalar, i256};
use decilane_expr::Query;
use decilane_lanes::SimdLevel;
use num_bigint::{BigInt, Sign};
use serde_json::Value;

#[derive(Clone, Copy, Debug)]
enum Junk {
    Zero,
    TypeMax,
    TypeMin,
    StorageMax,
    StorageMin,
}

/// A column in `storage`, or in the narrowest wider one that holds it.
fn column(spec: &Value, storage: DecimalType, junk: Junk) -> ArrayRef {
    let texts = Vec::from_iter(spec["values"].as_array().unwrap().iter().map(Value::as_str));
    let validity = Validity::from_iter(texts.iter().map(Option::is_some));
    let dtype: DType = spec["type"].as_str().unwrap().parse().unwrap();
    if dtype.is_float() {
        let floats = Vec::from_iter(
            texts.iter().map(|text| text.map_or(f64::NAN, |text| text.parse().unwrap())),
        );
        return PrimitiveArray::try_new(floats, validity).unwrap().into_array();
    }
    let Some(decimal) = dtype.as_decimal() else {
        return Utf8Array::from_strs(
            texts.iter().map(|text| text.unwrap_or("not a number")),
            validity,
        )
        .unwrap()
        .into_array();
    };
    let unit = BigInt::from(10).pow(decimal.scale().min(0).unsigned_abs().into());
    let values = Vec::from_iter(
        texts
            .iter()
            .map(|text| text.map(|text| text.replace('.', "").parse::<BigInt>().unwrap() / &unit)),
    );
    let needed =
        values.iter().flatten().map(|value| value.to_signed_bytes_le().len()).max().unwrap_or(1);
    let storage = DecimalType::ALL
        .into_iter()
        .find(|wider| *wider >= storage && wider.byte_width() >= needed)
        .unwrap();

    let (type_max, storage_max) = (
        BigInt::from(10).pow(decimal.precision().into()) - 1i32,
        (BigInt::from(1) << (8 * storage.byte_width() - 1)) - 1i32,
    );
    let junk = match junk {
        Junk::Zero => 0.into(),
        Junk::TypeMax => type_max.min(storage_max),
        Junk::TypeMin => -type_max.min(storage_max),
        Junk::StorageMax => storage_max,
        Junk::StorageMin => -storage_max - 1,
    };
    let bytes = values.iter().flat_map(|value| {
        let value = value.as_ref().unwrap_or(&junk);
        let fill = if value.sign() == Sign::Minus { u8::MAX } else { 0 };
        value
            .to_signed_bytes_le()
            .into_iter()
            .chain(std::iter::repeat(fill))
            .take(storage.byte_width())
    });
    DecimalArray::from_bytes(bytes.collect(), storage, decimal, validity).unwrap().into_array()
}

fn one_row_chunks(array: &ArrayRef) -> ArrayRef {
    let chunks = (0..array.len()).map(|row| array.slice(row..row + 1).unwrap());
    ChunkedArray::try_new(array.dtype().clone(), chunks).unwrap().into_array()
}

fn evaluate(expression: &str, batch: &Batch) -> Result<ArrayRef> {
    Ok(Query::parse([expression])?.plan(batch.schema())?.evaluate(batch)?.columns()[0].clone())
}

fn agrees(found: &Scalar, expected: &Value) -> bool {
    match expected {
        Value::Null => found.is_null(),
        Value::Bool(expected) => found.as_bool() == Some(*expected),
        Value::String(text) if found.dtype().is_float() => found.as_f64() == text.parse().ok(),
        Value::String(text) => {
            found.to_string() == *text && found.as_integer() == unscaled(text, found.dtype())
        }
        other => panic!("{other} is not a value"),
    }
}

fn unscaled(text: &str, dtype: &DType) -> Option<i256> {
    let zeros = dtype.as_exact_number()?.scale().min(0).unsigned_abs();
    (text.replace('.', "").parse::<BigInt>().ok()? / BigInt::from(10).pow(zeros.into()))
        .to_string()
        .parse()
        .ok()
}

fn check(case: &Value, batch: &Batch, variant: &str) {
    let what = format!("{} ({variant})", case["id"]);
    match (evaluate(case["expr"].as_str().unwrap(), batch), case["error"].as_str()) {
        (Err(error), Some(cause)) => {
            assert!(error.kind().to_string().starts_with(cause), "{what}: {error}")
        }
        (Ok(result), None) => {
            assert_eq!(result.dtype().to_string(), case["type"], "{what}");
            let (found, expected) =
                (result.to_scalars().unwrap(), case["values"].as_array().unwrap());
            assert_eq!(found.len(), expected.len(), "{what}");
            found.iter().zip(expected).for_each(|(found, expected)| {
                assert!(agrees(found, expected), "{what}: {found}, not {expected}")
            });
        }
        (found, expected) => panic!("{what}: expected the error {expected:?}, found {found:?}"),
    }
}

#[test]
fn every_case_in_every_storage() {
    let cases = Vec::from_iter(
        include_str!("decimal-cases.jsonl")
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert_eq!(cases.len(), 172);
    for case in &cases {
        let specs = case["columns"].as_object().unwrap();
        // The first column's width and the others' vary independently.
        for widths in DecimalType::ALL
            .into_iter()
            .flat_map(|first| DecimalType::ALL.map(|rest| [first, rest]))
        {
            for junk in
                [Junk::Zero, Junk::TypeMax, Junk::TypeMin, Junk::StorageMax, Junk::StorageMin]
            {
                let columns =
                    Vec::from_iter(specs.iter().enumerate().map(|(index, (name, spec))| {
                        (name, column(spec, widths[index.min(1)], junk))
                    }));
                let chunked = Batch::from_columns(
                    columns.iter().map(|(name, column)| (*name, one_row_chunks(column))),
                )
                .unwrap();
                let plain = Batch::from_columns(columns).unwrap();
                check(case, &chunked, &format!("{widths:?}, {junk:?}, chunked"));
                for level in SimdLevel::available() {
                    level.scope(|| check(case, &plain, &format!("{widths:?}, {junk:?}, {level}")));
                }
            }
        }
    }
}
