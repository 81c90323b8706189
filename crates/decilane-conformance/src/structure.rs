//! Decoding and selection.

use decilane_array::{Array, ArrayRef, Bitmap, PrimitiveArray, Validity};
use decilane_dtype::ErrorKind;
use decilane_lanes::{BLOCK_LEN, block_ranges};
use num_bigint::BigInt;
use rand::prelude::*;

use crate::column::{Column, assert_rows, at_every_level, narrow, value_of};

pub(crate) fn check(column: &Column, rng: &mut SmallRng) {
    let (array, len) = (&column.array, column.len());
    at_every_level(|| {
        for start in [0, 1, BLOCK_LEN - 1] {
            check_blocks(array, &column.rows, start, &column.title());
        }
        check_slices(column, rng);
        check_take(column, rng);
        check_masks(column, rng);
        check_distinct(column);
    });
    for row in [0, len / 2, len.saturating_sub(1)].into_iter().filter(|&row| row < len) {
        assert_eq!(
            value_of(&array.scalar_at(row).expect("a row")),
            column.rows[row],
            "row {row} of {}",
            column.title()
        );
    }
    let refusals = [
        array.scalar_at(len).err(),
        array.slice(0..len + 1).err(),
        array.take(&PrimitiveArray::from(vec![len as u64]).into_array()).err(),
        array.take(&PrimitiveArray::from(vec![-1i8]).into_array()).err(),
        array.filter(&Bitmap::repeat(true, len + 1)).err(),
        array.mask(&Bitmap::repeat(true, len + 1)).err(),
    ];
    assert_eq!(
        refusals.map(|error| error.map(|error| error.kind())),
        [Some(ErrorKind::InvalidArgument); 6]
    );
}

/// Mapping each stored value to itself must leave every valid row as it is.
fn check_distinct(column: &Column) {
    let mapped = column.array.encoding().map_distinct(&mut |values| Some(values.clone()));
    if let Some(mapped) = mapped {
        let valid = Bitmap::from_iter(column.rows.iter().map(Option::is_some));
        column.assert_matches(&mapped.mask(&valid).expect("a mask"), "mapping the distinct values");
    }
}

/// Checks the nulls, values and bounds of the blocks from row `start` on, last block first.
pub(crate) fn check_blocks(
    array: &ArrayRef,
    expected: &[Option<BigInt>],
    start: usize,
    what: &str,
) {
    let (validity, mut blocks) =
        (array.validity().expect("a validity"), array.blocks().expect("a block reader"));
    for range in
        Vec::from_iter(block_ranges(expected.len().saturating_sub(start))).into_iter().rev()
    {
        let first = start + range.start;
        let block = blocks.read(first..start + range.end).expect("a block");
        assert_eq!(block.len(), range.len(), "the length of a block of {what}");
        for (row, expected) in (first..).zip(&expected[first..][..range.len()]) {
            let value = validity.is_valid(row).then(|| block.get(row - first));
            assert_eq!(value, expected.as_ref().map(narrow), "row {row} in a block of {what}");
            let bits = value.map_or(0, |value| value.significant_bits());
            assert!(
                bits <= array.encoding().magnitude_bits(),
                "the array's bound in row {row} of {what}"
            );
            assert!(
                value.is_none_or(|value| value.significant_bits() <= block.bits()),
                "row {row} breaks the bound of {what}"
            );
        }
    }
}

fn assert_selected(
    column: &Column,
    selected: &ArrayRef,
    rows: &[Option<usize>],
    is_nullable: bool,
    what: &str,
) {
    let what = format!("{what} of {}", column.title());
    let dtype = column.array.dtype();
    assert_eq!(
        *selected.dtype(),
        dtype.with_nullability(dtype.nullability() | is_nullable.into()),
        "the type of {what}"
    );
    let expected = Vec::from_iter(rows.iter().map(|row| column.rows[(*row)?].clone()));
    assert_rows(selected, &expected, &what);
    let is_constant = expected.iter().all(|value| *value == expected[0]);
    assert_eq!(
        selected.is_constant().expect("an answer"),
        is_constant,
        "whether {what} is constant"
    );
}

fn check_slices(column: &Column, rng: &mut SmallRng) {
    let len = column.len();
    let (third, any) = (len / 3, rng.random_range(0..=len));
    for rows in [
        0..len,
        0..0,
        len..len,
        len.min(1)..len,
        0..third,
        third..len - third,
        any..len,
        len.saturating_sub(3)..len,
    ] {
        let sliced = column.array.slice(rows.clone()).expect("a slice");
        assert_selected(column, &sliced, &Vec::from_iter(rows.clone().map(Some)), false, "a slice");
        let inner = rows.len() / 2..rows.len();
        let again = sliced.slice(inner.clone()).expect("a slice");
        assert_selected(
            column,
            &again,
            &Vec::from_iter(inner.map(|row| Some(rows.start + row))),
            false,
            "a slice of a slice",
        );
    }
}

fn check_take(column: &Column, rng: &mut SmallRng) {
    let len = column.len();
    for (count, null_share) in [(0, 0.0), (5, 0.0), (len + 3, 0.0), (len + 3, 0.3), (4, 1.0)] {
        if len == 0 && count > 0 && null_share < 1.0 {
            continue;
        }
        let rows = Vec::from_iter(
            (0..count).map(|_| (!rng.random_bool(null_share)).then(|| rng.random_range(0..len))),
        );
        let validity = if null_share > 0.0 {
            rows.iter().map(Option::is_some).collect()
        } else {
            Validity::NonNullable
        };
        let indices = PrimitiveArray::try_new(
            Vec::from_iter(rows.iter().map(|row| row.map_or(i64::MIN, |row| row as i64))),
            validity,
        );
        let taken = column.array.take(&indices.expect("indices").into_array()).expect("a take");
        assert_selected(column, &taken, &rows, null_share > 0.0, "a take");
    }
}

fn check_masks(column: &Column, rng: &mut SmallRng) {
    for share in [0.0, 0.03, 0.6, 1.0] {
        let keep = Bitmap::from_iter((0..column.len()).map(|_| rng.random_bool(share)));
        let rows =
            Vec::from_iter(keep.iter().enumerate().map(|(row, is_kept)| is_kept.then_some(row)));
        assert_selected(column, &column.array.mask(&keep).expect("a mask"), &rows, true, "a mask");
        let kept = Vec::from_iter(rows.into_iter().filter(Option::is_some));
        assert_selected(
            column,
            &column.array.filter(&keep).expect("a filter"),
            &kept,
            false,
            "a filter",
        );
    }
}
