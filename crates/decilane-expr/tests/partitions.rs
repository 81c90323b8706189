//! Groups so many and so scattered that their rows are dealt out to partitions, against a plain map.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use decilane_array::*;
use decilane_dtype::{DType, ErrorKind, Result};
use decilane_expr::{Plan, Query};
use rand::prelude::*;
use rstest::rstest;

const NAMES: [&str; 4] =
    ["", "b", "a name of more than fifteen bytes", "a name of more than fifteen"];

struct Row {
    /// Both keys come from this.
    number: Option<i64>,
    amount: Option<i128>,
    name: Option<usize>,
    is_kept: bool,
}

/// On three threads dealing begins within half of them. A fifth have one number.
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let rng = &mut SmallRng::seed_from_u64(15);
    let row = |row: usize| {
        let number =
            if row > 200_000 && row.is_multiple_of(5) { 77 } else { rng.random_range(0..300_000) };
        let most = 1i128 << if row / 3000 % 8 == 7 { 100 } else { 30 };
        Row {
            number: rng.random_bool(0.99).then_some(number),
            amount: rng.random_bool(0.9).then(|| rng.random_range(-most..most)),
            name: rng.random_bool(0.9).then(|| rng.random_range(0..NAMES.len())),
            // Some batches have too few rows to deal.
            is_kept: rng.random_bool(if (400_000..460_000).contains(&row) { 0.1 } else { 0.9 }),
        }
    };
    (0..500_000).map(row).collect()
});

fn column(dtype: &str, cell: impl Fn(&Row) -> Option<String>) -> ArrayRef {
    let cells = Vec::from_iter(ROWS.iter().map(cell));
    let texts = Utf8Array::from_iter(cells.iter().map(Option::as_deref)).into_array();
    cast(&texts, &dtype.parse::<DType>().unwrap(), CastOptions::new()).unwrap()
}

fn table(key: ArrayRef) -> Batch {
    let codes = column("u8", |row| row.name.map(|name| name.to_string()));
    let names = Utf8Array::from_iter(NAMES.map(Some)).into_array();
    Batch::from_columns([
        ("key", key),
        ("name", DictArray::try_new(codes, names).unwrap().into_array()),
        ("amount", column("decimal(38,0)", |row| row.amount.map(|amount| amount.to_string()))),
        ("kept", BoolArray::from_iter(ROWS.iter().map(|row| Some(row.is_kept))).into_array()),
        ("row", PrimitiveArray::from(Vec::from_iter(0..ROWS.len() as i64)).into_array()),
    ])
    .unwrap()
}

fn batches(table: &Batch) -> Vec<Result<Batch>> {
    let starts = (0..table.len()).step_by(20_000);
    starts.map(|start| table.slice(start..table.len().min(start + 20_000))).collect()
}

fn plan(outputs: &[&str], keys: &[&str], table: &Batch) -> Plan {
    let query = Query::parse(outputs).unwrap().filter("kept").unwrap();
    query.group_by(keys.iter().copied()).plan(table.schema()).unwrap()
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn assert_columns(result: &Batch, expected: &[Vec<Option<String>>]) {
    assert_eq!(result.columns().len(), expected.len());
    for (index, (column, expected)) in result.columns().iter().zip(expected).enumerate() {
        let texts = cast(column, &"utf8".parse().unwrap(), CastOptions::new()).unwrap();
        let texts = texts.execute::<Utf8Array>().unwrap();
        let found = (0..texts.len()).map(|row| texts.value(row));
        assert!(found.eq(expected.iter().map(Option::as_deref)), "column {index}");
    }
}

const OUTPUTS: [&str; 5] =
    ["sum(amount)", "max(amount - row)", "min(name)", "count(name)", "count(*)"];

/// The columns of the keys and of [`OUTPUTS`]. `key_of` gives what a row sorts by, and its cells.
fn expected<K: Ord>(key_of: impl Fn(&Row) -> (K, Vec<Option<String>>)) -> Vec<Vec<Option<String>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (row, index) in ROWS.iter().zip(0..).filter(|(row, _)| row.is_kept) {
        groups.entry(key_of(row).0).or_default().push((row, index));
    }
    let mut columns = Vec::new();
    for rows in groups.values() {
        let amounts = || rows.iter().filter_map(|&(row, index)| Some((row.amount?, index)));
        let names = || rows.iter().filter_map(|(row, _)| Some(NAMES[row.name?]));
        let mut cells = key_of(rows[0].0).1;
        cells.extend([
            amounts().map(|(amount, _)| amount).reduce(|a, b| a + b).map(|sum| sum.to_string()),
            amounts().map(|(amount, index)| amount - index).max().map(|most| most.to_string()),
            names().min().map(str::to_owned),
            Some(names().count().to_string()),
            Some(rows.len().to_string()),
        ]);
        columns.resize(cells.len(), Vec::new());
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }
    columns
}

fn nulls_last<T>(value: Option<T>) -> (bool, Option<T>) {
    (value.is_none(), value)
}

/// Each form keeps the order of the numbers.
#[rstest]
#[case::small("i32", |number: i64| (number - 1000).to_string())]
#[case::large("u64", |number| (number as u64 * 61_000_000_000_007).to_string())]
#[case::wide("decimal(40,0)", |number| (i128::from(number - 1000) << 100).to_string())]
#[case::text("utf8", |number| format!("no. {:0>20}{}", number / 70, "0".repeat(number as usize % 70)))]
fn one_key_of_each_kind(#[case] dtype: &str, #[case] form: fn(i64) -> String) {
    let table = table(column(dtype, |row| row.number.map(form)));
    let expected = expected(|row| (nulls_last(row.number), vec![row.number.map(form)]));
    let plan = plan(&OUTPUTS, &["key"], &table);
    for threads in [1, 3] {
        let result = on_threads(threads, || plan.run(batches(&table)).next().unwrap());
        assert_columns(&result.unwrap(), &expected);
    }
}

#[test]
fn the_most_varied_key_need_not_be_the_first() {
    let key_of = |row: &Row| row.number.map(|number| number / 3);
    let table = table(column("i64", |row| key_of(row).map(|key| key.to_string())));
    let expected = expected(|row| {
        let (name, key) = (row.name.map(|name| NAMES[name]), key_of(row));
        let cells = vec![name.map(str::to_owned), key.map(|key| key.to_string())];
        ((nulls_last(name), nulls_last(key)), cells)
    });
    let plan = plan(&OUTPUTS, &["name", "key"], &table);
    let partial = on_threads(2, || plan.partial(batches(&table)));
    assert_columns(&plan.finish([partial]).unwrap(), &expected);
}

/// Later batches have a dictionary of neighbours, which would share their places in one partition.
#[test]
fn a_key_may_turn_into_a_small_dictionary() {
    let small = |row: &Row| row.number.map(|number| number % 200);
    let plain = table(column("i64", |row| row.number.map(|number| number.to_string())));
    let codes = column("u8", |row| small(row).map(|number| number.to_string()));
    let values = PrimitiveArray::from(Vec::from_iter(0..200i64)).into_array();
    let coded = table(DictArray::try_new(codes, values).unwrap().into_array());

    let mut counts = BTreeMap::<_, usize>::new();
    for row in ROWS.iter().filter(|row| row.is_kept) {
        *counts.entry(nulls_last(row.number)).or_default() += 1;
        *counts.entry(nulls_last(small(row))).or_default() += 1;
    }
    let keys = counts.keys().map(|(_, key)| key.map(|key| key.to_string())).collect();
    let counts = counts.values().map(|count| Some(count.to_string())).collect();
    let plan = plan(&["count(*)"], &["key"], &plain);
    let result = plan.run(batches(&plain).into_iter().chain(batches(&coded))).next().unwrap();
    assert_columns(&result.unwrap(), &[keys, counts]);
}

#[rstest]
fn an_error_names_its_row_after_dealing_has_begun(#[values(1, 3)] threads: usize) {
    let table = table(column("i64", |row| row.number.map(|number| number.to_string())));
    let next_row =
        |from: usize, is_kept: bool| (from..).find(|&row| ROWS[row].is_kept == is_kept).unwrap();
    let [dropped, first, later] =
        [next_row(330_000, false), next_row(350_000, true), next_row(370_000, true)];
    let output = format!("sum(1 / ((row - {dropped}) * (row - {later}) * (row - {first})))");
    let plan = plan(&[&output], &["key"], &table);
    let error = on_threads(threads, || plan.run(batches(&table)).next().unwrap()).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::DivisionByZero, Some(first as u64)));
}
