//! Arrays that are likely to find a fault.

use decilane_array::DecimalArray;
use decilane_dtype::{DecimalDType, DecimalType};
use decilane_lanes::BLOCK_LEN;
use num_bigint::{BigInt, Sign};
use rand::prelude::*;

use crate::column::{build, dtype_of};
use crate::oracle::pow10;

/// A value of `dtype` in `-2^bits..2^bits`: often an extreme, a round number or a tie.
pub(crate) fn value(rng: &mut SmallRng, dtype: DecimalDType, bits: u32) -> BigInt {
    let max = (pow10(dtype.precision().into()) - 1i32).min((BigInt::from(1) << bits) - 1);
    let random = BigInt::from_bytes_le(Sign::Plus, &rng.random::<[u8; 32]>()) % (&max + 1i32);
    let unit = pow10(rng.random_range(0..=max.bits() as i32 * 3 / 10));
    let magnitude: BigInt = match rng.random_range(0..12) {
        0 => rng.random_range(0..4).into(),
        1 => &max - rng.random_range(0..2),
        2 => (BigInt::from(1) << rng.random_range(0..=bits)) + rng.random_range(-1..=1),
        3 => unit * rng.random_range(1..9),
        4 => &random / &unit * &unit,
        5 | 6 => &random / &unit * &unit + unit / 2 + [0, 0, 1, -1][rng.random_range(0..4)],
        7 | 8 => random >> rng.random_range(0..=bits),
        _ => random,
    };
    // The least value has no positive twin within the bound.
    let least = (-(BigInt::from(1) << bits)).max(1i32 - pow10(dtype.precision().into()));
    match rng.random_range(0..40) {
        0 => least,
        1..20 => -magnitude.clamp(0.into(), max),
        _ => magnitude.clamp(0.into(), max),
    }
}

pub(crate) fn rows(
    rng: &mut SmallRng,
    dtype: DecimalDType,
    bits: u32,
    len: usize,
    null_share: f64,
) -> Vec<Option<BigInt>> {
    (0..len).map(|_| (!rng.random_bool(null_share)).then(|| value(rng, dtype, bits))).collect()
}

pub(crate) fn all() -> Vec<DecimalArray> {
    use DecimalType::{I8, I16, I32, I64, I128, I256};
    let mut rng = SmallRng::seed_from_u64(76);
    // Type, storage, the bits of the values, length, share of nulls.
    let shapes = [
        ((2, 0), I8, 7, 50, 0.0),
        ((4, 4), I16, 15, 65, 0.2),
        ((9, -3), I32, 31, 63, 0.2),
        ((9, 2), I256, 31, 40, 0.2),
        ((15, 2), I64, 24, BLOCK_LEN + 1, 0.0),
        ((18, 2), I64, 63, 64, 0.0),
        ((18, 18), I128, 63, 70, 0.2),
        ((19, 0), I64, 63, 70, 0.2),
        ((19, 4), I128, 127, 70, 0.0),
        ((38, 10), I128, 127, BLOCK_LEN - 1, 0.1),
        ((38, 0), I128, 50, 70, 0.0),
        ((39, 1), I128, 127, 70, 0.2),
        ((39, 20), I256, 255, 70, 0.0),
        ((57, 6), I256, 191, 70, 0.2),
        ((76, 0), I256, 255, 70, 0.0),
        ((76, 76), I256, 255, 50, 0.2),
        ((76, -70), I256, 255, 30, 0.2),
        ((76, 18), I8, 7, 30, 0.2),
        ((76, 18), I256, 60, BLOCK_LEN, 0.1),
        ((20, 2), I128, 127, 1, 0.0),
        ((20, 2), I128, 127, 0, 0.5),
        ((50, 2), I256, 255, 9, 1.0),
    ];
    let mut samples = Vec::from_iter(shapes.map(|(dtype, storage, bits, len, null_share)| {
        build(
            &rows(&mut rng, dtype_of(dtype), bits, len, null_share),
            dtype_of(dtype),
            storage,
            null_share > 0.0,
        )
    }));

    // A narrow block, one with a single huge value, and a ragged tail of one repeated value.
    let dtype = dtype_of((76, 18));
    let mut uneven = rows(&mut rng, dtype, 20, 2 * BLOCK_LEN, 0.05);
    uneven[BLOCK_LEN + 700] = Some(-pow10(70));
    uneven.extend(vec![Some(pow10(30)); 37]);
    samples.push(build(&uneven, dtype, I256, true));
    samples.push(build(&uneven[2 * BLOCK_LEN..], dtype, I256, false));
    samples
}
