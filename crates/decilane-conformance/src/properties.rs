//! Random types and magnitudes, to reach every path of the kernels from both sides of its limit.

use decilane_array::Array;
use decilane_dtype::{DecimalDType, DecimalType, NumericOp, Rounding};
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use rand::prelude::*;

use crate::column::{Column, build, dtype_of, type_of};
use crate::oracle::{Rule, bounded};
use crate::samples::{rows, value};
use crate::{arithmetic, reductions, unary};

/// The bit counts around which some kernel changes its method.
const THRESHOLDS: [u32; 14] = [7, 15, 25, 31, 43, 50, 53, 62, 63, 99, 127, 159, 191, 252];

fn config(cases: u32) -> ProptestConfig {
    // A case is one seed, so there is nothing to shrink.
    ProptestConfig {
        cases,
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

fn any_column(rng: &mut SmallRng, dtype: DecimalDType, len: usize) -> Column {
    let near_threshold =
        THRESHOLDS.choose(rng).unwrap().saturating_add_signed(rng.random_range(-2..=2));
    let most = [32, 64, 128, 256][rng.random_range(0..4)];
    let bits = if rng.random() { near_threshold } else { rng.random_range(0..most) };
    if rng.random_bool(0.3) {
        return Column::constant(Some(value(rng, dtype, bits)), dtype, len);
    }
    let storage = DecimalType::for_bits(bits).max(*DecimalType::ALL.choose(rng).unwrap());
    let null_share = if rng.random() { 0.15 } else { 0.0 };
    Column::of(&build(&rows(rng, dtype, bits, len, null_share), dtype, storage, true).into_array())
}

proptest! {
    #![proptest_config(config(12_000))]

    #[test]
    fn operators_match_the_oracle(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (lhs_type, len) = (any_dtype(rng), rng.random_range(1..70));
        let rule = [Rule::Widening, Rule::FixedPoint, Rule::Chosen(any_dtype(rng).scale())][rng.random_range(0..3)];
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
        let (dtype, len) = (any_dtype(rng), rng.random_range(1..100));
        let column = any_column(rng, dtype, len);
        let coarser = bounded((76, (type_of(dtype).1 - rng.random_range(0..42)).max(-128))).unwrap();
        for target in [coarser, type_of(any_dtype(rng))] {
            unary::check_cast(&column, target, Rounding::ALL.choose(rng).copied());
        }
        unary::check_text_and_floats(&column);
        reductions::check(&column);
    }
}
