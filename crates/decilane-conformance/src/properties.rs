//! Random types and magnitudes, to reach every path of the kernels from both sides of its limit.

use decilane_array::{Array, CastOptions, ForeignDecimalArray, Utf8Array, cast};
use decilane_dtype::{
    DType, DecimalDType, DecimalType, ErrorKind, Nullability, NumericOp, Rounding,
};
use decilane_lanes::{BLOCK_LEN, block_ranges};
use num_bigint::BigInt;
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use rand::prelude::*;

use crate::column::{Column, assert_outcomes, build, dtype_of, type_of};
use crate::oracle::{Rule, bounded, pow10};
use crate::samples::{rows, value};
use crate::{arithmetic, groups, reductions, unary};

/// The bit counts around which some kernel changes its method.
const THRESHOLDS: [u32; 20] =
    [7, 15, 25, 31, 43, 48, 50, 53, 56, 61, 63, 96, 99, 111, 127, 144, 159, 192, 240, 252];

fn config(cases: u32) -> ProptestConfig {
    // A case is one seed, so there is nothing to shrink.
    let is_chosen = std::env::var_os("PROPTEST_CASES").is_some();
    ProptestConfig {
        cases: if is_chosen { ProptestConfig::default().cases } else { cases },
        rng_seed: RngSeed::Fixed(76),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

fn any_dtype(rng: &mut SmallRng) -> DecimalDType {
    let precision = if rng.random() {
        rng.random_range(1..=76)
    } else {
        *[9, 18, 19, 38, 39, 76].choose(rng).unwrap()
    };
    let scale =
        if rng.random_bool(0.85) { rng.random_range(-2..=20) } else { rng.random_range(-128..=76) };
    dtype_of((precision, scale.min(precision)))
}

fn any_bits(rng: &mut SmallRng) -> u32 {
    let near_threshold =
        THRESHOLDS.choose(rng).unwrap().saturating_add_signed(rng.random_range(-2..=2));
    let most = [32, 64, 128, 256][rng.random_range(0..4)];
    if rng.random() { near_threshold } else { rng.random_range(0..most) }
}

/// Divisors, and dividends whose quotients are on or beside an integer or a tie once they are
/// multiplied by `10^shift`. Later rows have larger quotients, for which a kernel must start again.
fn hard_division(rng: &mut SmallRng, len: usize, shift: i32) -> [Column; 2] {
    let (dtype, divisor_bits) = (dtype_of((76, 0)), any_bits(rng));
    let quotient_bits = [any_bits(rng), any_bits(rng)]
        .map(|bits| bits.min((252 + 3 * shift as u32).saturating_sub(divisor_bits)));
    let constant = rng.random_bool(0.4).then(|| value(rng, dtype, divisor_bits));
    let (mut dividends, mut divisors) = (Vec::new(), Vec::new());
    for row in 0..len {
        let divisor = constant.clone().unwrap_or_else(|| value(rng, dtype, divisor_bits));
        let halves =
            value(rng, dtype, quotient_bits[row * 3 / 2 / len]) * 2 + rng.random_range(0..2);
        let dividend: BigInt = halves * &divisor / 2 / pow10(shift) + rng.random_range(-1..=1);
        dividends.push(Some(dividend % pow10(76)).filter(|_| !rng.random_bool(0.05)));
        divisors.push(Some(divisor));
    }
    let mut stored = |rows: &[Option<BigInt>]| {
        let bits = rows.iter().flatten().map(BigInt::bits).max().unwrap_or(0) as u32;
        let storage = DecimalType::for_bits(bits).max(*DecimalType::ALL.choose(rng).unwrap());
        Column::of(&build(rows, dtype, storage, true).into_array())
    };
    match constant {
        Some(_) => [stored(&dividends), Column::constant(constant, dtype, len)],
        None => [stored(&dividends), stored(&divisors)],
    }
}

proptest! {
    #![proptest_config(config(5_000))]

    #[test]
    fn text_of_any_shape_is_parsed_or_refused(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let precision = rng.random_range(2..=76);
        let (scale, len) = (rng.random_range(0..precision), rng.random_range(1..140));
        let (most_whole, dtype) = (rng.random_range(1..=precision - scale), dtype_of((precision, scale)));
        let (mut texts, mut outcomes) = (Vec::new(), Vec::new());
        for _ in 0..len {
            let counts = [rng.random_range(1..=most_whole), rng.random_range(0..=scale)];
            let [whole, fraction] = counts.map(|count| String::from_iter((0..count).map(|_| rng.random_range('0'..='9'))));
            let (sign, point) = (if rng.random() { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
            let digits: BigInt = format!("{sign}{whole}{fraction}").parse().unwrap();
            let mut text = format!("{sign}{whole}{point}{fraction}");
            let is_spoilt = rng.random_bool(0.02);
            if is_spoilt {
                // The first two are the neighbours of the digits in ASCII.
                let place = rng.random_range(0..text.len());
                text.replace_range(place..=place, ["/", ":", "y"].choose(rng).unwrap());
            }
            outcomes.push(Some(if is_spoilt { Err(ErrorKind::Parse) } else { Ok(digits * pow10(scale - counts[1])) }));
            texts.push(text);
        }
        let texts = Utf8Array::from_iter(texts.iter().map(|text| Some(&**text))).into_array();
        let target = DType::Decimal(dtype, Nullability::Nullable);
        assert_outcomes(&texts, &outcomes, dtype, "parsing", |texts| cast(texts, &target, CastOptions::new()));
    }

    #[test]
    fn quotients_beside_a_boundary_match_the_oracle(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let len = *[9, 40, 40, 40, 40, 140, 140, 1100].choose(rng).unwrap();
        let shift = if rng.random() { 0 } else { rng.random_range(1..=60) };
        let [lhs, rhs] = hard_division(rng, len, shift);
        let rounding = Rounding::ALL.choose(rng).copied();
        arithmetic::check_binary([&lhs, &rhs], NumericOp::Div, Rule::Chosen(shift as i8), rounding, rng.random());
    }
}

/// A block is first tried by the method that the last one needed, and must notice if it is too much.
#[test]
fn quotients_that_outgrow_the_last_blocks_method_match_the_oracle() {
    let (rng, dtype) = (&mut SmallRng::seed_from_u64(6), dtype_of((76, 0)));
    for (before, limit) in [(40, 49), (55, 62), (80, 98), (120, 127)] {
        for (after, rounding) in
            (limit - 1..limit + 7).zip([Rounding::Down, Rounding::HalfEven].iter().cycle())
        {
            let (shift, most_bits) = if limit < 98 {
                (2, 61)
            } else if limit < 127 {
                (15, 61)
            } else {
                (0, 200)
            };
            let quotient_bits = |row| if row < BLOCK_LEN { before } else { after };
            let divisors = Vec::from_iter(
                (0..BLOCK_LEN + 64).map(|_| Some(BigInt::from(rng.random_range(3..8)))),
            );
            let dividends =
                Vec::from_iter(divisors.iter().flatten().enumerate().map(|(row, divisor)| {
                    let quotient =
                        (BigInt::from(rng.random::<i128>()) << 32) >> (159 - quotient_bits(row));
                    Some(quotient * divisor / pow10(shift) % (BigInt::from(1) << most_bits))
                }));
            let [lhs, rhs] = [dividends, divisors].map(|rows| {
                Column::of(&build(&rows, dtype, DecimalType::I256, false).into_array())
            });
            arithmetic::check_binary(
                [&lhs, &rhs],
                NumericOp::Div,
                Rule::Chosen(shift as i8),
                Some(*rounding),
                true,
            );
        }
    }
}

fn any_column(rng: &mut SmallRng, dtype: DecimalDType, len: usize) -> Column {
    let bits = any_bits(rng);
    if rng.random_bool(0.3) {
        return Column::constant(Some(value(rng, dtype, bits)), dtype, len);
    }
    // A kernel starts each block from what it learnt in the last, so the magnitudes change between them.
    let null_share = if rng.random() { 0.15 } else { 0.0 };
    let (mut values, mut block_bits, mut most_bits) = (Vec::new(), bits, bits);
    for block in block_ranges(len) {
        values.extend(rows(rng, dtype, block_bits, block.len(), null_share));
        most_bits = most_bits.max(block_bits);
        block_bits = if rng.random() { any_bits(rng) } else { block_bits + rng.random_range(0..4) };
    }
    let storage = DecimalType::for_bits(most_bits).max(*DecimalType::ALL.choose(rng).unwrap());
    let array = build(&values, dtype, storage, true);
    if rng.random() {
        return Column::of(&array.into_array());
    }
    let foreign = ForeignDecimalArray::from_bytes(
        array.bytes().clone(),
        storage,
        dtype,
        array.validity().unwrap(),
    );
    Column::of(&foreign.unwrap().into_array())
}

/// Now and then, several blocks.
fn any_len(rng: &mut SmallRng) -> usize {
    if rng.random_ratio(1, 100) {
        rng.random_range(2 * BLOCK_LEN..4 * BLOCK_LEN)
    } else {
        rng.random_range(1..70)
    }
}

proptest! {
    #![proptest_config(config(8_000))]

    #[test]
    fn operators_match_the_oracle(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (lhs_type, len) = (any_dtype(rng), any_len(rng));
        let rule = [Rule::Widening, Rule::FixedPoint, Rule::Chosen(any_dtype(rng).scale()), Rule::Typed(type_of(any_dtype(rng)))][rng.random_range(0..4)];
        let rhs_type = if rule == Rule::FixedPoint || rng.random() { lhs_type } else { any_dtype(rng) };
        let (lhs, rhs) = (any_column(rng, lhs_type, len), any_column(rng, rhs_type, len));
        for op in NumericOp::ALL {
            arithmetic::check_binary([&lhs, &rhs], op, rule, Rounding::ALL.choose(rng).copied(), rng.random());
        }
        arithmetic::check_comparisons([&lhs, &rhs]);
    }

    #[test]
    fn casts_and_aggregates_match_the_oracle(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (dtype, len) = (any_dtype(rng), any_len(rng));
        let column = any_column(rng, dtype, len);
        let coarser = bounded((76, (type_of(dtype).1 - rng.random_range(0..42)).max(-128))).unwrap();
        for target in [coarser, type_of(any_dtype(rng))] {
            unary::check_cast(&column, target, Rounding::ALL.choose(rng).copied());
        }
        unary::check_text_and_floats(&column);
        reductions::check(&column);
        if rng.random_ratio(1, 10) {
            groups::check(&column, rng);
        }
    }
}

proptest! {
    #![proptest_config(config(2_000))]

    #[test]
    fn formulas_match_exact_fractions(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let len = *[1, 5, 16, 33].choose(rng).unwrap();
        // Most formulas stay on the block kernels only if all their columns are narrow.
        let most_bits = *[4, 16, 32, 64, 128, 255].choose(rng).unwrap();
        let columns = Vec::from_iter((0..3).map(|_| {
            let (dtype, null_share) = (any_dtype(rng), *[0.0, 0.0, 0.2].choose(rng).unwrap());
            let bits = any_bits(rng).min(most_bits - rng.random_range(0..3));
            let storage = DecimalType::for_bits(bits).max(*DecimalType::ALL.choose(rng).unwrap());
            let values = rows(rng, dtype, bits, len, null_share);
            Column::of(&build(&values, dtype, storage, true).into_array())
        }));
        crate::formulas::check(&columns, rng);
    }
}
