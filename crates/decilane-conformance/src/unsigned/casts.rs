//! Casts between `uint256` and text, bytes and decimals.

use decilane_array::{Array, ArrayRef, BinaryArray, CastOptions, Utf8Array, cast};
use decilane_dtype::{DType, Nullability, Result, Rounding};
use num_bigint::BigInt;

use crate::column::{Column, assert_outcomes, assert_rows, at_every_level, dtype_of};
use crate::oracle::Exact;

const NULLABLE: Nullability = Nullability::Nullable;

fn to(array: &ArrayRef, dtype: DType) -> Result<ArrayRef> {
    cast(array, &dtype, CastOptions::new())
}

fn spelled<T>(column: &Column, spell: impl Fn(&BigInt) -> T) -> Vec<Option<T>> {
    column.rows.iter().map(|row| row.as_ref().map(&spell)).collect()
}

pub(super) fn check(column: &Column) {
    let digits = spelled(column, BigInt::to_string);
    let shortest_bytes = spelled(column, |value| value.to_bytes_be().1);
    let words = spelled(column, |value| {
        let bytes = value.to_bytes_be().1;
        [vec![0; 32 - bytes.len()], bytes].concat()
    });
    let texts = |rows: &[Option<String>]| {
        Utf8Array::from_iter(rows.iter().map(Option::as_deref)).into_array()
    };
    let binary = |rows: &[Option<Vec<u8>>]| {
        BinaryArray::from_iter(rows.iter().map(Option::as_deref)).into_array()
    };
    for (dtype, expected) in
        [(DType::Utf8(NULLABLE), texts(&digits)), (DType::Binary(NULLABLE), binary(&words))]
    {
        let found = to(&column.array, dtype).and_then(|found| found.to_scalars());
        assert_eq!(found.expect("a cast"), expected.to_scalars().expect("scalars"));
    }

    let mixed =
        |value: &BigInt| if value.bit(0) { format!("{value:#X}") } else { value.to_string() };
    let forms = [
        ("digits", texts(&digits)),
        ("hex", texts(&spelled(column, |value| format!("{value:#x}")))),
        ("padded hex", texts(&spelled(column, |value| format!("{value:#066x}")))),
        ("hex among digits", texts(&spelled(column, mixed))),
        ("words", binary(&words)),
        ("bytes", binary(&shortest_bytes)),
        ("uint256", column.array.clone()),
    ];
    for (name, form) in &forms {
        at_every_level(|| {
            assert_rows(&to(form, DType::UInt256(NULLABLE)).expect("a cast"), &column.rows, name);
        });
        for target in [(76, 0), (20, 0), (38, 18), (76, -2)] {
            if name.contains("hex") && target.1 > 0 {
                continue;
            }
            let outcomes =
                spelled(column, |value| Exact::new(value, 0).rounded(target, Rounding::HalfUp));
            let (decimal, what) = (dtype_of(target), format!("{name} as {target:?}"));
            assert_outcomes(form, &outcomes, decimal, &what, |form| {
                to(form, DType::Decimal(decimal, NULLABLE))
            });
        }
    }
}
