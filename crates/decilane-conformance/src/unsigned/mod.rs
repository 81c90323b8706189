//! What is particular to `uint256`: its values, comparisons and queries.

mod casts;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use decilane_array::{
    Array, ArrayRef, Batch, BoundCompare, ConstantArray, PrimitiveArray, UInt256Array, Validity,
};
use decilane_dtype::{CompareOp, u256};
use decilane_expr::Query;
use decilane_lanes::BLOCK_LEN;
use num_bigint::{BigInt, Sign};
use rand::prelude::*;

use crate::column::{Column, assert_rows, at_every_level, dtype_of, narrow};
use crate::formulas;
use crate::oracle::{Exact, pow10, text};

pub(crate) static MODULUS: LazyLock<BigInt> = LazyLock::new(|| BigInt::from(1) << 256);

/// Where a value leaves the decimals, seems negative, and ends.
fn edges() -> Vec<BigInt> {
    let around = |middle: BigInt| [&middle - 1, &middle + 1, middle];
    let ends = [0.into(), &*MODULUS - 1, &*MODULUS - 2];
    [around(pow10(76)), around(pow10(77)), around(&*MODULUS >> 1), ends].concat()
}

fn unsigned(value: &BigInt) -> u256 {
    u256::from_bits(narrow(value))
}

pub(crate) fn samples() -> Vec<UInt256Array> {
    let mut rng = SmallRng::seed_from_u64(256);
    let (edges, largest) = (edges(), [&*MODULUS - 1]);
    let mut sample = |len, bits: u32, special: &[BigInt], special_share, null_share: f64| {
        let values = Vec::from_iter((0..len).map(|_| match rng.random_bool(special_share) {
            true => unsigned(special.choose(&mut rng).expect("a value")),
            false => {
                let any = BigInt::from_bytes_le(Sign::Plus, &rng.random::<[u8; 32]>());
                unsigned(&(any >> (256 - rng.random_range(bits / 2..=bits))))
            }
        }));
        let validity = match null_share {
            0.0 => Validity::NonNullable,
            _ => (0..len).map(|_| !rng.random_bool(null_share)).collect(),
        };
        UInt256Array::try_new(&values, validity).expect("a validity of that length")
    };
    let mut samples = vec![
        sample(0, 8, &edges, 0.0, 0.5),
        sample(9, 256, &edges, 0.5, 1.0),
        sample(70, 7, &largest, 0.1, 0.2),
        sample(70, 64, &edges, 0.0, 0.0),
        sample(70, 128, &largest, 0.02, 0.1),
        sample(70, 250, &edges, 0.0, 0.2),
        sample(70, 256, &edges, 1.0, 0.2),
        sample(70, 256, &edges, 0.2, 0.0),
        sample(BLOCK_LEN + 70, 90, &edges, 0.002, 0.05),
    ];
    samples.extend(edges.iter().map(|edge| UInt256Array::from_iter([Some(unsigned(edge))])));
    samples
}

pub(crate) fn check(column: &Column, rng: &mut SmallRng) {
    let len = column.len();
    let mut order = Vec::from_iter(0..len as u32);
    order.shuffle(rng);
    let order = PrimitiveArray::from(order).into_array();
    let shuffled = Column::of(&column.array.take(&order).expect("a take"));
    let mut others = vec![shuffled.clone()];
    for edge in edges() {
        others.push(Column::of(&ConstantArray::new(unsigned(&edge), len).into_array()));
    }
    let decimals = [(-BigInt::from(1), 0), (15.into(), 1), (pow10(76) - 1, 0), (pow10(70), -7)];
    for (value, scale) in decimals {
        others.push(Column::constant(Some(value), dtype_of((76, scale)), len));
    }
    for other in &others {
        check_comparison([column, other], *CompareOp::ALL.choose(rng).expect("one"));
        check_comparison([other, column], *CompareOp::ALL.choose(rng).expect("one"));
    }
    let constants = edges().into_iter().map(|edge| (edge, 0));
    for (value, scale) in constants.chain([((-1).into(), 0), (15.into(), 1)]) {
        check_filter(column, *CompareOp::ALL.choose(rng).expect("one"), &value, scale);
    }
    check_keys(column);
    casts::check(column);
    for _ in 0..if len > BLOCK_LEN { 1 } else { 6 } {
        formulas::check(&[column.clone(), shuffled.clone()], rng);
    }
}

fn bools(array: &ArrayRef) -> Vec<Option<bool>> {
    array.to_scalars().expect("bools").iter().map(|row| row.as_bool()).collect()
}

fn check_comparison([lhs, rhs]: [&Column; 2], op: CompareOp) {
    let holds = |row| Some(op.holds(lhs.exact(row)?.compare(&rhs.exact(row)?)));
    let expected = Vec::from_iter((0..lhs.len()).map(holds));
    at_every_level(|| {
        let kernel = BoundCompare::try_new(op, lhs.array.dtype(), rhs.array.dtype());
        let found = kernel.and_then(|mut kernel| kernel.run(&lhs.array, &rhs.array));
        let found = found.expect("a comparison");
        assert_eq!(bools(&found), expected, "{} {op} {}", lhs.title(), rhs.title());
    });
}

fn evaluate(column: &Column, query: &Query) -> Batch {
    let batch = Batch::from_columns([("x", column.array.clone())]).expect("one column");
    let result = query.plan(batch.schema()).and_then(|plan| plan.evaluate(&batch));
    result.unwrap_or_else(|error| panic!("{query:?}: {error}"))
}

fn check_filter(column: &Column, op: CompareOp, unscaled: &BigInt, scale: i32) {
    let constant = Exact::new(unscaled, scale);
    let holds = |row| Some(op.holds(column.exact(row)?.compare(&constant)));
    let test = format!("x {op} {}", text(unscaled, scale));
    let found = evaluate(column, &Query::parse([&test]).expect("a query"));
    assert_eq!(bools(&found.columns()[0]), Vec::from_iter((0..column.len()).map(holds)), "{test}");
}

/// Groups are in the order of their keys, with null last.
fn check_keys(column: &Column) {
    let mut counts = BTreeMap::new();
    for row in &column.rows {
        *counts.entry((row.is_none(), row.clone())).or_insert(0) += 1;
    }
    let found = evaluate(column, &Query::parse(["count(*)"]).expect("a query").group_by(["x"]));
    let keys = Vec::from_iter(counts.keys().map(|(_, key)| key.clone()));
    assert_rows(&found.columns()[0], &keys, "the keys");
    let counts = Vec::from_iter(counts.into_values().map(|count| Some(BigInt::from(count))));
    assert_rows(&found.columns()[1], &counts, "the counts by key");
}
