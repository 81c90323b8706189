//! Formulas that are rounded once, beside our own single operators and beside arrow-rs.

use std::hint::black_box;
use std::sync::Arc;

use arrow_arith::numeric;
use arrow_array::{Decimal128Array, Scalar};
use arrow_schema::DataType;
use decilane::arrow::to_arrow;
use decilane::{
    Array, ArrayRef, Batch, DecimalArray, NumericOp, NumericOptions, Query, ResultStorage,
    Validity, binary_numeric,
};
use decilane_benches::SETS;
use rand::prelude::*;

use crate::ROUNDS;
use crate::race::{Contender, Race};

const ROWS: usize = 65_536;

pub fn run() {
    let mut races = Vec::new();
    for (op, function) in [(NumericOp::Div, "divide"), (NumericOp::Mul, "multiply")] {
        for set in SETS {
            let [a, b] = [1, 2].map(|seed| set.factors.uniform(ROWS, seed));
            let batch = Batch::from_columns([("a", a), ("b", b)]).expect("equal lengths");
            let title = format!("`round(a {op} b, 2)`, set {}", set.name);
            let contenders = vec![
                expression("decilane", &format!("round(a {op} b, 2)"), &batch),
                expression(function, &format!("{function}(a, b, 2)"), &batch),
                kernel(op, &batch),
            ];
            races.push((Race::new(contenders, ROWS, &title), title));
        }
    }
    races.push((Race::new(interest(), ROWS, "interest"), "Interest".to_owned()));
    for _ in 0..ROUNDS {
        races.iter_mut().for_each(|(race, _)| race.round());
    }
    println!("| Formula | ns per row | Others: ns per row, speed-up |\n|---|--:|---|");
    for (race, title) in races {
        let (ours, others) = race.timings.split_first().expect("a contender");
        let others = others.iter().map(|other| {
            let speed_up = other.ns_per_row / ours.ns_per_row;
            format!("{} {:.2}, {speed_up:.2}x", other.name, other.ns_per_row)
        });
        println!("| {title} | {:.2} | {} |", ours.ns_per_row, Vec::from_iter(others).join("; "));
    }
}

fn expression(name: &'static str, text: &str, batch: &Batch) -> Contender {
    let plan =
        Query::parse([text]).and_then(|query| query.plan(batch.schema())).expect("a sound query");
    let batch = batch.clone();
    let run = move || plan.evaluate(&batch).ok();
    Contender::new(name, run, |result| to_arrow(&result.columns()[0]).expect("an Arrow type"))
        .expect("no row fails")
}

fn kernel(op: NumericOp, batch: &Batch) -> Contender {
    let (batch, options) =
        (batch.clone(), NumericOptions::new().scale(2).storage(ResultStorage::ByValue));
    let run = move || binary_numeric(&batch.columns()[0], &batch.columns()[1], op, options).ok();
    Contender::new("array kernel", run, |result| to_arrow(&result).expect("an Arrow type"))
        .expect("no row fails")
}

fn decimals(values: &[i64], dtype: &str) -> ArrayRef {
    let array = DecimalArray::try_new(
        values.to_vec(),
        dtype.parse().expect("a type"),
        Validity::NonNullable,
    );
    array.expect("they fit").into_array()
}

/// Thirty days' interest on principals of up to ten million, at rates of up to 15%. arrow-rs cuts off
/// the daily rate and so gives other cents; ours are checked against plain integers.
fn interest() -> Vec<Contender> {
    let mut rng = SmallRng::seed_from_u64(1);
    let principals = Vec::from_iter((0..ROWS).map(|_| rng.random_range(100..1_000_000_000)));
    let rates = Vec::from_iter((0..ROWS).map(|_| rng.random_range(1..1500)));
    let cents = principals
        .iter()
        .zip(&rates)
        .map(|(p, r)| i128::from((p * r * 30 + 1_825_000) / 3_650_000));
    let cents =
        Decimal128Array::from_iter_values(cents).with_precision_and_scale(38, 2).expect("a type");
    let columns =
        [("p", decimals(&principals, "decimal(15,2)")), ("r", decimals(&rates, "decimal(6,4)"))];
    let batch = Batch::from_columns(columns).expect("equal lengths");

    let reference =
        Contender::new("integers", move || Some(cents.clone()), |cents| Arc::new(cents));
    let ours = expression("decilane", "round(p * (r / 365) * 30, 2)", &batch);
    ours.assert_agrees_with(&reference.expect("it has a result"), "interest");
    vec![
        ours,
        arrow_interest("arrow-rs Decimal64", &batch, DataType::Decimal64),
        arrow_interest("arrow-rs Decimal128", &batch, DataType::Decimal128),
    ]
}

fn arrow_interest(name: &'static str, batch: &Batch, width: fn(u8, i8) -> DataType) -> Contender {
    let stored = |array: &ArrayRef| {
        let dtype = array.dtype().as_decimal().expect("a decimal");
        let array = to_arrow(array).expect("an Arrow type");
        arrow_cast::cast(&array, &width(dtype.precision(), dtype.scale())).expect("they fit")
    };
    let [p, r] = [0, 1].map(|index| stored(&batch.columns()[index]));
    let [year, days] =
        [365, 30].map(|value| Scalar::new(stored(&decimals(&[value], "decimal(3,0)"))));
    let run = move || {
        let daily = numeric::mul(&p, &numeric::div(&r, &year)?)?;
        arrow_cast::cast(&numeric::mul(&daily, &days)?, &width(18, 2))
    };
    Contender::unchecked(name, move || drop(black_box(run().expect("nothing overflows"))))
}
