use std::cell::Cell;

use decilane_array::{Array, Batch, DecimalArray};
use rand::prelude::*;
use rstest::rstest;

use crate::Query;

thread_local! {
    pub(super) static BLOCKS_BY_ROW: Cell<usize> = const { Cell::new(0) };
}

/// Amounts of up to a billion and rates of up to a third, with zeros and nulls, in wide types.
#[rstest]
#[case("round(p * (r / 365) * 30, 2)", true)]
#[case("round(p / (1 + r) / 12, 2, 'half_even')", true)]
#[case("round(p / power(1 + r, 2), 2)", true)]
#[case("case when r != 0 then round(p / r / 3, 2) end", true)]
#[case("round(case when r = 0 then p else abs(1 / r) - p / 7 end, 2)", true)]
#[case("round(least(p / 3, 1 / nullif(r, 0)), 2)", true)]
#[case("p / 3 > r / 7", true)]
#[case("p / 7 * r", true)]
#[case("max(sign(p / 3 - r))", true)]
#[case("round(avg(p), 2)", true)]
#[case("round(p * power(1 + r, 360) / power(1 + r, 359), 2)", false)]
fn ledger_values_stay_on_the_block_kernels(#[case] formula: &str, #[case] stays: bool) {
    let rng = &mut SmallRng::seed_from_u64(1);
    let mut column = |dtype: &str, most: i128| {
        let values = Vec::from_iter(
            (0..3000).map(|_| rng.random_range(0..most) * i128::from(rng.random_bool(0.9))),
        );
        let validity = values.iter().map(|_| rng.random_bool(0.9)).collect();
        DecimalArray::try_new(values, dtype.parse().unwrap(), validity).unwrap().into_array()
    };
    let columns =
        [("p", column("decimal(38,2)", 100_000_000_000)), ("r", column("decimal(38,6)", 333_333))];
    let batch = Batch::from_columns(columns).unwrap();
    BLOCKS_BY_ROW.set(0);
    Query::parse([formula]).unwrap().plan(batch.schema()).unwrap().evaluate(&batch).unwrap();
    assert_eq!(BLOCKS_BY_ROW.get() == 0, stays);
}
