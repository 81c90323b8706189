//! The arithmetic of TPC-H's queries 1 and 6, on columns in memory: fused on our side, and one
//! kernel after another on the peers'.

use std::sync::Arc;

use arrow_arith::{aggregate, boolean, numeric};
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal64Type;
use arrow_array::{Decimal64Array, Int32Array, Scalar};
use arrow_ord::cmp;
use decilane::{Array, Batch, DecimalArray, PrimitiveArray, Query, Validity};
use rand::prelude::*;
use vortex_array::arrays::ConstantArray;
use vortex_array::builtins::ArrayBuiltins;
use vortex_array::scalar_fn::fns::operators::Operator;
use vortex_array::{ArrayRef, IntoArray};

use crate::race::Contender;
use crate::task::Op;
use crate::vortex_peer::{context, to_arrow, to_vortex};

/// Days since 1970 of the first of January 1994 and 1995.
const YEAR: [i32; 2] = [8766, 9131];

/// Unscaled `decimal(15,2)` values and days, in the ranges of lineitem.
struct Columns {
    price: Vec<i64>,
    discount: Vec<i64>,
    tax: Vec<i64>,
    quantity: Vec<i64>,
    day: Vec<i32>,
}

pub fn contenders(op: Op, rows: usize) -> Vec<Contender> {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut uniform = |range: std::ops::RangeInclusive<i64>, unit: i64| {
        Vec::from_iter((0..rows).map(|_| rng.random_range(range.clone()) * unit))
    };
    let columns = Columns {
        price: uniform(90_000..=10_500_000, 1),
        discount: uniform(0..=10, 1),
        tax: uniform(0..=8, 1),
        quantity: uniform(1..=50, 100),
        day: uniform(8036..=10_561, 1).into_iter().map(|day| day as i32).collect(),
    };
    let (wide, narrow) = (decimals, narrowed);
    [
        ours(op, &columns, wide),
        ours(op, &columns, narrow),
        arrow(op, &columns),
        vortex(op, &columns, wide),
        vortex(op, &columns, narrow),
    ]
    .map(|side| side.expect("it can run the query"))
    .into()
}

fn decimals(values: &[i64]) -> decilane::ArrayRef {
    let dtype = "decimal(15,2)".parse().expect("a type");
    DecimalArray::try_new(values.to_vec(), dtype, Validity::NonNullable)
        .expect("they fit")
        .into_array()
}

/// In the narrowest storage that holds the values, which is how a file gives them.
fn narrowed(values: &[i64]) -> decilane::ArrayRef {
    let wide = decimals(values).execute::<DecimalArray>();
    wide.and_then(|wide| wide.narrowed_decimal()).expect("they fit").into_array()
}

type Store = fn(&[i64]) -> decilane::ArrayRef;

fn ours(op: Op, columns: &Columns, decimals: Store) -> Option<Contender> {
    let batch = Batch::from_columns([
        ("price", decimals(&columns.price)),
        ("discount", decimals(&columns.discount)),
        ("tax", decimals(&columns.tax)),
        ("quantity", decimals(&columns.quantity)),
        ("day", PrimitiveArray::from(columns.day.clone()).into_array()),
    ])
    .expect("equal lengths");
    let query = match op {
        Op::Q1 => Query::parse(["sum(price * (1 - discount) * (1 + tax))"]),
        _ => Query::parse(["sum(price * discount)"]).and_then(|query| {
            let year = format!("day >= {} and day < {}", YEAR[0], YEAR[1]);
            query.filter(&year)?.filter("discount between 0.05 and 0.07 and quantity < 24")
        }),
    };
    let plan = query.and_then(|query| query.plan(batch.schema())).expect("a sound query");
    Contender::new(
        "decilane",
        move || plan.evaluate(&batch).ok(),
        |result| decilane::arrow::to_arrow(&result.columns()[0]).expect("an Arrow type"),
    )
}

fn arrow(op: Op, columns: &Columns) -> Option<Contender> {
    let array = |values: &[i64]| {
        Decimal64Array::from(values.to_vec()).with_precision_and_scale(15, 2).expect("a type")
    };
    let [price, discount, tax, quantity] =
        [&columns.price, &columns.discount, &columns.tax, &columns.quantity]
            .map(|values| array(values));
    let [one, low, high, most] = [100, 5, 7, 2400].map(|value| Scalar::new(array(&[value])));
    let (day, year) = (Int32Array::from(columns.day.clone()), YEAR.map(Int32Array::new_scalar));
    let products = move || match op {
        Op::Q1 => {
            let discounted = numeric::mul(&price, &numeric::sub(&one, &discount)?)?;
            numeric::mul(&discounted, &numeric::add(&one, &tax)?)
        }
        _ => {
            let mut keep = boolean::and(&cmp::gt_eq(&day, &year[0])?, &cmp::lt(&day, &year[1])?)?;
            for test in [
                cmp::gt_eq(&discount, &low),
                cmp::lt_eq(&discount, &high),
                cmp::lt(&quantity, &most),
            ] {
                keep = boolean::and(&keep, &test?)?;
            }
            let keep = arrow_select::filter::FilterBuilder::new(&keep).optimize().build();
            numeric::mul(&keep.filter(&price)?, &keep.filter(&discount)?)
        }
    };
    let run = move || {
        let products = products().ok()?;
        let total = aggregate::sum_checked(products.as_primitive::<Decimal64Type>()).ok()?;
        Some((total, products.as_primitive::<Decimal64Type>().scale()))
    };
    Contender::new("arrow", run, |(total, scale)| {
        let total = arrow_array::Decimal128Array::from_iter([total.map(i128::from)]);
        Arc::new(total.with_precision_and_scale(38, scale).expect("a type"))
    })
}

/// Its operators take operands of one type, so each product's are cast first.
fn vortex(op: Op, columns: &Columns, decimals: Store) -> Option<Contender> {
    let array = |values: &[i64]| {
        let ours = decimals(values);
        Some(to_vortex(&ours, ours.downcast::<DecimalArray>()?.storage())?.into_array())
    };
    let len = columns.day.len();
    let constant = |value: i64| {
        Some(
            ConstantArray::new(array(&[value])?.execute_scalar(0, &mut context()).ok()?, len)
                .into_array(),
        )
    };
    let (price, discount, tax, quantity) = (
        array(&columns.price)?,
        array(&columns.discount)?,
        array(&columns.tax)?,
        array(&columns.quantity)?,
    );
    let (one, low, high, most) = (constant(100)?, constant(5)?, constant(7)?, constant(2400)?);
    let day = vortex_buffer::Buffer::from_iter(columns.day.iter().copied()).into_array();
    let year = YEAR.map(|day| ConstantArray::new(day, len).into_array());
    let mut ctx = context();
    let run = move || {
        let apply = |a: &ArrayRef, operator, b: &ArrayRef| a.binary(b.clone(), operator).ok();
        let products = if op == Op::Q1 {
            let kept = apply(&one, Operator::Sub, &discount)?;
            let discounted = apply(&price.cast(kept.dtype().clone()).ok()?, Operator::Mul, &kept)?;
            let taxed = apply(&one, Operator::Add, &tax)?.cast(discounted.dtype().clone()).ok()?;
            apply(&discounted, Operator::Mul, &taxed)?
        } else {
            let mut keep = apply(&day, Operator::Gte, &year[0])?;
            for (column, operator, bound) in [
                (&day, Operator::Lt, &year[1]),
                (&discount, Operator::Gte, &low),
                (&discount, Operator::Lte, &high),
                (&quantity, Operator::Lt, &most),
            ] {
                keep = apply(&keep, Operator::And, &apply(column, operator, bound)?)?;
            }
            let keep =
                keep.execute::<vortex_array::arrays::BoolArray>(&mut ctx).ok()?.into_bit_buffer();
            let [price, discount] =
                [&price, &discount].map(|column| column.filter(keep.clone().into()).ok());
            apply(&price?, Operator::Mul, &discount?)?
        };
        vortex_array::aggregate_fn::fns::sum::sum(&products, &mut ctx).ok()
    };
    Contender::new("vortex", run, |total| {
        let scale = if op == Op::Q1 { 6 } else { 4 };
        let total = to_arrow(ConstantArray::new(total, 1).into_array());
        arrow_cast::cast(&total, &arrow_schema::DataType::Decimal256(76, scale)).expect("it fits")
    })
}
