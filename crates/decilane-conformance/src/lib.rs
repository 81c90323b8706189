//! The suite that any encoding runs, ours or a stranger's.
//!
//! Expected values come from an oracle on big integers that shares no code with the kernels. The
//! checks run at every SIMD level that the CPU has, are seeded, and panic at the first difference,
//! as a test's assertions do.
//!
//! ```
//! use decilane_array::{Array, DecimalArray};
//!
//! let prices = DecimalArray::parse([Some("19.99"), None, Some("-0.05")], "decimal(9,2)".parse()?)?;
//! decilane_conformance::check_array(&prices.into_array());
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod arithmetic;
mod column;
mod formulas;
mod groups;
mod oracle;
#[cfg(test)]
mod properties;
mod reductions;
mod samples;
mod structure;
mod unary;
mod unsigned;

use decilane_array::{ArrayRef, DecimalArray, UInt256Array};
use decilane_dtype::{NumericOp, Result, Rounding};
use rand::prelude::*;

use crate::column::{Column, is_uint256};
use crate::oracle::Rule;

/// Checks every kernel on an array of decimals, integers or `uint256`, taking its canonical form as the truth.
///
/// That covers selection, comparison, casts, aggregates, and every operator under every rule, with
/// arrays and with the constants 0, 1, -1, `10^scale`, the type's maximum and null on either side.
#[track_caller]
pub fn check_array(array: &ArrayRef) {
    let column = Column::of(array);
    let mut rng = SmallRng::seed_from_u64(array.len() as u64 + u64::from(column.dtype.precision()));
    structure::check(&column, &mut rng);
    reductions::check(&column);
    groups::check(&column, &mut rng);
    if is_uint256(array) {
        return unsigned::check(&column, &mut rng);
    }
    unary::check(&column, &mut rng);
    arithmetic::check(&column, &mut rng);
}

/// Checks every operator and comparison on two equally long arrays of decimals, of any types and
/// encodings. The seed chooses the rules, the scales and the rounding.
#[track_caller]
pub fn check_pair(lhs: &ArrayRef, rhs: &ArrayRef, seed: u64) {
    let (lhs, rhs, rng) = (Column::of(lhs), Column::of(rhs), &mut SmallRng::seed_from_u64(seed));
    for op in NumericOp::ALL {
        let rule = match rng.random_range(0..3) {
            0 => Rule::Chosen(lhs.dtype.scale().saturating_add(rng.random_range(-20..=20))),
            1 if lhs.dtype == rhs.dtype => Rule::FixedPoint,
            _ => Rule::Widening,
        };
        arithmetic::check_binary(
            [&lhs, &rhs],
            op,
            rule,
            Rounding::ALL.choose(rng).copied(),
            rng.random(),
        );
    }
    arithmetic::check_comparisons([&lhs, &rhs]);
    reductions::check(&lhs);
}

/// Encodes many arrays, checks that each decodes to what it was, and runs [`check_array`] on it.
///
/// They have every storage width, precisions on both sides of each width's limit, negative scales,
/// junk under their nulls, no rows or only nulls, and lengths around the block size.
#[track_caller]
pub fn check_encoding(encode: impl Fn(&DecimalArray) -> Result<ArrayRef>) {
    for sample in samples::all() {
        let encoded = encode(&sample)
            .unwrap_or_else(|error| panic!("cannot encode {}: {error}", sample.decimal_dtype()));
        Column::of(&sample.into()).assert_matches(&encoded, "decoding");
        check_array(&encoded);
    }
}

/// As [`check_encoding`], for `uint256`. The values lie around 10^76, 2^255 and 2^256 - 1, alone and
/// among ordinary ones.
#[track_caller]
pub fn check_uint256_encoding(encode: impl Fn(&UInt256Array) -> Result<ArrayRef>) {
    for sample in unsigned::samples() {
        let encoded = encode(&sample).unwrap_or_else(|error| panic!("cannot encode: {error}"));
        Column::of(&sample.into()).assert_matches(&encoded, "decoding");
        check_array(&encoded);
    }
}

/// Checks a random formula on some equally long arrays of numbers, with every kind of ending.
#[doc(hidden)]
#[track_caller]
pub fn check_formula(arrays: &[ArrayRef], seed: u64) {
    let columns = Vec::from_iter(arrays.iter().map(Column::of));
    formulas::check(&columns, &mut SmallRng::seed_from_u64(seed));
}
