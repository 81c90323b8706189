//! Groups, partial results and threads, against a map of big integers.

use std::collections::BTreeMap;

use decilane_array::*;
use decilane_dtype::{ErrorKind, Result};
use decilane_expr::{Plan, Query};
use num_bigint::BigInt;
use rand::prelude::*;
use rstest::rstest;

fn column(dtype: &str, rows: impl IntoIterator<Item = Option<String>>) -> ArrayRef {
    let rows = Vec::from_iter(rows);
    let texts = Utf8Array::from_iter(rows.iter().map(Option::as_deref));
    cast(&texts.into_array(), &dtype.parse().unwrap(), CastOptions::new()).unwrap()
}

fn listed(dtype: &str, rows: &str) -> ArrayRef {
    column(dtype, rows.split(' ').map(|row| (row != "_").then(|| row.to_owned())))
}

fn lines(batch: &Batch) -> Vec<String> {
    let columns = Vec::from_iter(batch.columns().iter().map(|column| column.to_scalars().unwrap()));
    let cell = |column: &Vec<decilane_dtype::Scalar>, row: usize| match column[row].is_null() {
        true => "_".to_owned(),
        false => column[row].to_string(),
    };
    let line = |row| Vec::from_iter(columns.iter().map(|column| cell(column, row))).join(" ");
    (0..batch.len()).map(line).collect()
}

fn plan(outputs: &[&str], keys: &[&str], batch: &Batch) -> Result<Plan> {
    Query::parse(outputs)?.group_by(keys.iter().copied()).plan(batch.schema())
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn cut(batch: &Batch, len: usize) -> Vec<Result<Batch>> {
    (0..batch.len())
        .step_by(len)
        .map(|start| batch.slice(start..batch.len().min(start + len)))
        .collect()
}

#[rstest]
#[case("utf8", "b _ a B b é _ ab", "B 4,a 3,ab 8,b 6,é 6,_ 9")]
#[case(
    "utf8",
    "prefix_1b prefix_1a prefix_1 prefix_1b x x x x",
    "prefix_1 3,prefix_1a 2,prefix_1b 5,x 26"
)]
#[case("i8", "-128 127 _ 0 -1 127 0 _", "-128 1,-1 5,0 11,127 8,_ 11")]
#[case(
    "i64",
    "4194303 4194304 -9223372036854775808 4194304 1 1 1 1",
    "-9223372036854775808 3,1 26,4194303 1,4194304 6"
)]
#[case(
    "u64",
    "18446744073709551615 1 9223372036854775808 1 1 1 1 1",
    "1 32,9223372036854775808 3,18446744073709551615 1"
)]
#[case("date", "2026-01-31 1969-12-31 _ 2026-01-31 _ _ _ _", "1969-12-31 2,2026-01-31 5,_ 29")]
#[case("bool", "true false _ true true true true true", "false 2,true 31,_ 3")]
#[case("decimal(5,2)", "1.5 1.50 -1.5 _ 0 -0 0.01 1.5", "-1.50 3,0.00 11,0.01 7,1.50 11,_ 4")]
#[case(
    "decimal(40,0)",
    "1e20 -1e20 -1 1e20 _ 5 5 5",
    "-100000000000000000000 2,-1 3,5 21,100000000000000000000 5,_ 5"
)]
fn keys_of_each_type_are_sorted_with_nulls_last(
    #[case] dtype: &str,
    #[case] keys: &str,
    #[case] expected: &str,
) {
    let (keys, values) = (listed(dtype, keys), listed("i32", "1 2 3 4 5 6 7 8"));
    let reversed = PrimitiveArray::from(Vec::from_iter((0..8u8).rev())).into_array();
    let dictionary = DictArray::try_new(reversed.clone(), keys.take(&reversed).unwrap()).unwrap();
    for keys in [keys, dictionary.into_array()] {
        let batch = Batch::from_columns([("k", keys), ("x", values.clone())]).unwrap();
        let result = plan(&["sum(x)"], &["k"], &batch).unwrap().evaluate(&batch).unwrap();
        assert_eq!(result.columns()[0].dtype(), batch.columns()[0].dtype());
        assert_eq!(lines(&result).join(","), expected);
    }
}

#[test]
fn every_byte_of_a_wide_key_has_its_place_in_the_order() {
    let powers = (0..32).map(|byte| BigInt::from(1) << (8 * byte));
    let mut keys = Vec::from_iter(powers.flat_map(|power: BigInt| [-&power, power]));
    let texts = |keys: &[BigInt]| Vec::from_iter(keys.iter().map(BigInt::to_string));
    let unsorted = column("decimal(76,0)", texts(&keys).into_iter().map(Some));
    let batch = Batch::from_columns([("k", unsorted)]).unwrap();
    keys.sort();
    assert_eq!(
        lines(&plan(&["k"], &["k"], &batch).unwrap().evaluate(&batch).unwrap()),
        texts(&keys)
    );
}

fn ledger() -> Batch {
    Batch::from_columns([
        ("account", listed("utf8", "rent sales rent _ sales")),
        ("year", listed("i32", "2026 2025 2025 2026 2025")),
        ("amount", listed("decimal(6,2)", "-10.00 7.25 _ 1.00 0.76")),
        ("rate", listed("f64", "0.5 NaN _ -0.0 -1e300")),
        ("paid", listed("bool", "true false _ true true")),
    ])
    .unwrap()
}

#[rstest]
#[case(&["count(*)", "count(amount)", "avg(amount)"], &["account"], "rent 2 1 -10.000000,sales 2 2 4.005000,_ 1 1 1.000000")]
#[case(&["sum(amount)"], &["year", "ACCOUNT", "year"], "2025 rent _,2025 sales 8.01,2026 rent -10.00,2026 _ 1.00")]
#[case(&["year", "year - 2000", "max(amount) * year"], &["year"], "2025 25 14681.25,2026 26 2026.00")]
#[case(&["account"], &["account"], "rent,sales,_")]
#[case(&["min(account)", "max(rate)", "min(rate)", "min(paid)"], &["year"], "2025 rent NaN -1e300 false,2026 rent 0.5 -0.0 true")]
fn outputs_follow_the_keys(
    #[case] outputs: &[&str],
    #[case] keys: &[&str],
    #[case] expected: &str,
) {
    let (batch, plan) = (ledger(), plan(outputs, keys, &ledger()).unwrap());
    assert_eq!(lines(&plan.evaluate(&batch).unwrap()).join(","), expected);
    let partials = cut(&batch, 2).into_iter().map(|part| plan.partial([part]));
    assert_eq!(lines(&plan.finish(partials).unwrap()).join(","), expected);
}

#[test]
fn no_rows_make_no_groups() {
    let query = Query::parse(["count(*)"]).unwrap().filter("year > 3000").unwrap();
    let run =
        |query: Query| lines(&query.plan(ledger().schema()).unwrap().evaluate(&ledger()).unwrap());
    assert_eq!(run(query.clone()), ["0"]);
    assert!(run(query.group_by(["account"])).is_empty());
}

#[rstest]
#[case("amount", "account", "group by it")]
#[case("count(*)", "rate", "cannot be a group's key")]
#[case("count(*)", "acount", "did you mean `account`")]
#[case("1 / (count(*) - 1)", "account", "in this group `account` is null")]
fn errors_name_their_cause(#[case] output: &str, #[case] key: &str, #[case] expected: &str) {
    let error =
        plan(&[output], &[key], &ledger()).and_then(|plan| plan.evaluate(&ledger())).unwrap_err();
    assert!(error.to_string().contains(expected), "{error}");
    assert_eq!(error.row(), None);
}

#[test]
fn a_partial_total_may_leave_its_type() {
    let nines = "9".repeat(76);
    let amounts = listed("decimal(76,0)", &format!("{nines} {nines} -{nines} -{nines} 5"));
    let batch = Batch::from_columns([("k", listed("utf8", "a a a a a")), ("x", amounts)]).unwrap();
    let plan = plan(&["sum(x)"], &["k"], &batch).unwrap();
    let partials =
        Vec::from_iter(cut(&batch, 2).into_iter().map(|part| plan.partial([part]).unwrap()));
    let error = plan.finish([Ok(partials[0].clone())]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Overflow);
    assert!(error.to_string().contains("`k` is a"), "{error}");
    assert_eq!(lines(&plan.finish(partials.into_iter().map(Ok)).unwrap()), ["a 5"]);
}

#[rstest]
#[case("rows", "-1", "negative count")]
#[case("rows", "9223372036854775807", "2^63 rows")]
#[case("nulls_0", "6", "more nulls")]
#[case("high_0", "9e75", "beyond what its rows")]
fn a_forged_partial_result_is_refused(
    #[case] name: &str,
    #[case] value: &str,
    #[case] expected: &str,
) {
    let plan = plan(&["sum(amount)"], &[], &ledger()).unwrap();
    let partial = plan.partial([Ok(ledger())]).unwrap();
    let columns = partial.schema().fields().iter().zip(partial.columns()).map(|(field, column)| {
        let forged = (field.name() == name).then(|| listed(&field.dtype().to_string(), value));
        (field.name(), forged.unwrap_or(column.clone()))
    });
    let error = plan.finish([Batch::from_columns(columns), Ok(partial.clone())]).unwrap_err();
    assert!(error.to_string().contains(expected), "{error}");
}

#[rstest]
fn random_tables_match_big_integers(
    #[values(1, 3, 9, 300, 20_000)] distinct: i64,
    #[values(false, true)] two_keys: bool,
) {
    let rng = &mut SmallRng::seed_from_u64(distinct as u64);
    let rows = Vec::from_iter((0..30_000).map(|row| {
        let number = rng.random_range(0..distinct);
        let key = rng.random_bool(0.98).then_some(number * if number % 2 == 0 { 1 } else { -7919 });
        let name = (two_keys && rng.random_bool(0.9))
            .then(|| format!("n{}", rng.random_range(0..distinct.min(2 + row / 30))));
        // Blocks differ in width, and some values sit on the limits of a word.
        let bits = [20, 62, 63, 64, 230, 8][(row / 1500 % 6) as usize];
        let magnitude: BigInt =
            (BigInt::from(1) << bits) - rng.random_range(0..3i32) * rng.random_range(0..100i32);
        let value =
            rng.random_bool(0.9).then(|| if rng.random() { -magnitude } else { magnitude - 1 });
        (key, name, value, rng.random_bool(0.8))
    }));
    let batch = Batch::from_columns([
        ("key", column("i64", rows.iter().map(|row| row.0.map(|key| key.to_string())))),
        ("name", column("utf8", rows.iter().map(|row| row.1.clone()))),
        (
            "x",
            column("decimal(72,0)", rows.iter().map(|row| row.2.as_ref().map(BigInt::to_string))),
        ),
        ("keep", BoolArray::from_iter(rows.iter().map(|row| Some(row.3))).into_array()),
    ])
    .unwrap();

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, name, value, _) in rows.iter().filter(|row| row.3) {
        groups.entry((key.is_none(), key, name.is_none(), name)).or_default().push(value.clone());
    }
    let expected = Vec::from_iter(groups.iter().map(|((_, key, _, name), all)| {
        let values = Vec::from_iter(all.iter().flatten());
        let total = (!values.is_empty()).then(|| values.iter().copied().sum::<BigInt>());
        let mean = total.as_ref().map(|total| total * 10_000 / values.len());
        let numbers = [
            total.as_ref(),
            mean.as_ref(),
            values.iter().copied().min(),
            values.iter().copied().max(),
        ];
        let cells =
            [key.map(|key| key.to_string())].into_iter().chain(two_keys.then(|| (*name).clone()));
        let cells = cells.chain(numbers.map(|number| number.map(BigInt::to_string)));
        let cells = Vec::from_iter(cells.map(|cell| cell.unwrap_or("_".into())));
        format!("{} {} {}", cells.join(" "), values.len(), all.len())
    }));

    let outputs = ["sum(x)", "trunc(avg(x) * 10000)", "min(x)", "max(x)", "count(x)", "count(*)"];
    let keys = ["key", "name"].into_iter().take(1 + usize::from(two_keys));
    let plan = Query::parse(outputs)
        .unwrap()
        .filter("keep")
        .unwrap()
        .group_by(keys)
        .plan(batch.schema())
        .unwrap();
    // Each piece has the bounds of its own values, as a file's chunks do.
    let narrowed = |piece: Result<Batch>| {
        let mut columns = piece.unwrap().columns().to_vec();
        columns[2] = columns[2].execute::<DecimalArray>()?.narrowed_decimal()?.into_array();
        let len = columns[0].len();
        Batch::try_new(batch.schema().clone(), columns, len)
    };
    let pieces = || cut(&batch, 1500).into_iter().map(narrowed);
    for threads in [1, 4] {
        let result = on_threads(threads, || plan.run(pieces()).next().unwrap().unwrap());
        assert_eq!(lines(&result), expected, "{threads} threads");
    }
    let partials = Vec::from_iter(pieces().rev().map(|piece| plan.partial([piece]).unwrap()));
    let merged = partials.chunks(7).map(|some| plan.merge(some.iter().cloned().map(Ok)));
    assert_eq!(lines(&plan.finish(merged).unwrap()), expected);
}

#[rstest]
fn threads_change_neither_rows_nor_the_first_error(#[values(1, 2, 7)] threads: usize) {
    let numbers = Vec::from_iter(0..400_000i64);
    let batch = Batch::from_columns([("n", PrimitiveArray::from(numbers).into_array())]).unwrap();
    let evaluate = |output: &str, filter: &str| {
        let plan = Query::parse([output])?.filter(filter)?.plan(batch.schema())?;
        on_threads(threads, || plan.evaluate(&batch))
    };
    let expected = Vec::from_iter((0..400_000).step_by(1001).map(|n| (3 * n).to_string()));
    assert_eq!(lines(&evaluate("3 * n", "n % 1001 = 0").unwrap()), expected);
    for output in ["1 / (n % 70000)", "sum(1 / (n % 70000))"] {
        let error = evaluate(output, "n > 0").unwrap_err();
        assert_eq!((error.kind(), error.row()), (ErrorKind::DivisionByZero, Some(70_000)));
    }
}

#[rstest]
fn many_groups_are_merged_in_order(#[values(1, 3)] threads: usize, #[values(1, 7919)] step: usize) {
    const GROUPS: usize = 150_001;
    let key_of = |row: usize| row / 2 * step % GROUPS;
    let rows = 0..3 * GROUPS;
    let batch = Batch::from_columns([
        (
            "kind",
            column(
                "utf8",
                rows.clone().map(|row| Some(format!("kind number {}", key_of(row) / 50_000))),
            ),
        ),
        ("id", column("i64", rows.clone().map(|row| Some((key_of(row) % 50_000).to_string())))),
        ("n", column("decimal(9,0)", rows.clone().map(|row| Some(row.to_string())))),
    ])
    .unwrap();
    let mut totals = vec![0; GROUPS];
    rows.for_each(|row| totals[key_of(row)] += row);

    let plan = plan(&["sum(n)"], &["kind", "id"], &batch).unwrap();
    let result = on_threads(threads, || plan.run(cut(&batch, 20_000)).next().unwrap().unwrap());
    let line = |(key, total)| format!("kind number {} {} {total}", key / 50_000, key % 50_000);
    assert!(lines(&result) == Vec::from_iter((0usize..).zip(totals).map(line)));
}

/// Each key has more values the later its row, so new pairs come while there are few, and after.
#[rstest]
fn keys_that_gain_values_keep_their_groups(#[values(2, 3)] key_count: usize) {
    let rng = &mut SmallRng::seed_from_u64(15);
    let rows = Vec::from_iter((0..40_000i64).map(|row| {
        let keys = Vec::from_iter((0..key_count).map(|_| rng.random_range(0..=row / 3000)));
        (keys, rng.random_range(-99..100i64))
    }));
    let mut expected = BTreeMap::<&[i64], i64>::new();
    for (keys, value) in rows.iter().filter(|(_, value)| value % 3 != 0) {
        *expected.entry(keys).or_default() += value;
    }
    let line = |(keys, total): (&[i64], i64)| {
        Vec::from_iter(keys.iter().chain([&total]).map(i64::to_string)).join(" ")
    };

    let names = &["a", "b", "c"][..key_count];
    let numbers = |values: Vec<i64>| PrimitiveArray::from(values).into_array();
    let keys = names
        .iter()
        .enumerate()
        .map(|(index, &name)| (name, numbers(rows.iter().map(|(keys, _)| keys[index]).collect())));
    let values = numbers(rows.iter().map(|&(_, value)| value).collect());
    let batch = Batch::from_columns(keys.chain([("x", values)])).unwrap();
    let query = Query::parse(["sum(x)"]).unwrap().filter("x % 3 != 0").unwrap();
    let plan = query.group_by(names.iter().copied()).plan(batch.schema()).unwrap();
    let result = plan.evaluate(&batch).unwrap();
    assert_eq!(lines(&result), Vec::from_iter(expected.into_iter().map(line)));
}

#[test]
fn pieces_that_share_a_large_dictionary_report_their_own_rows() {
    let codes = PrimitiveArray::from(Vec::from_iter((0..200_000u32).map(|row| row % 2000)));
    let names = column("utf8", (0..2000).map(|name| Some(name.to_string())));
    let keys = DictArray::try_new(codes.into_array(), names).unwrap().into_array();
    let rows = PrimitiveArray::from(Vec::from_iter(0..200_000i64)).into_array();
    let batch = Batch::from_columns([("k", keys), ("x", rows)]).unwrap();
    let total = |output| plan(&[output], &["k"], &batch).unwrap().evaluate(&batch);
    assert_eq!(lines(&total("sum(x)").unwrap())[0], "0 9900000");
    let error = total("sum(1 / ((x - 70000) * (x - 140000)))").unwrap_err();
    assert_eq!(error.row(), Some(70_000));
}

/// As a Parquet writer does, each part starts with a dictionary, and goes on with plain values that it also holds.
#[rstest]
fn sorted_keys_keep_their_groups_from_dictionaries_to_plain_values(
    #[values("i64", "utf8")] dtype: &str,
    #[values(&["day"][..], &["day", "kind"], &["kind", "day"], &["day", "kind", "day_again"])]
    keys: &[&str],
    #[values(false, true)] starts_over: bool,
) {
    const PART_ROWS: usize = 3000;
    const CODED_ROWS: usize = 1700;
    let day_of = |row: usize| (row < 8900).then(|| (10_000 + row / 7).to_string());
    let kind_of = |row: usize| (!row.is_multiple_of(11)).then(|| (row * row % 5).to_string());
    let batch = |day: ArrayRef, rows: std::ops::Range<usize>| {
        let again = column(dtype, rows.clone().map(day_of));
        let kind = column(dtype, rows.map(kind_of));
        Batch::from_columns([("day", day), ("kind", kind), ("day_again", again)])
    };
    let parts = [0, 1, 2].into_iter().chain(starts_over.then_some(1));
    let (mut batches, mut counts) = (Vec::new(), BTreeMap::<_, usize>::new());
    for start in parts.map(|part| part * PART_ROWS) {
        let (coded, plain) = (start..start + CODED_ROWS, start + CODED_ROWS..start + PART_ROWS);
        let days = column(dtype, (start / 7 * 7..start + 2500).step_by(7).map(day_of));
        let codes = column("u32", coded.clone().map(|row| Some((row / 7 - start / 7).to_string())));
        batches.push(batch(DictArray::try_new(codes, days).unwrap().into_array(), coded));
        batches.push(batch(column(dtype, plain.clone().map(day_of)), plain));
        for row in start..start + PART_ROWS {
            let cells =
                keys.iter().map(|&key| if key == "kind" { kind_of(row) } else { day_of(row) });
            // This mark sorts after the digits, as nulls do.
            let cells = Vec::from_iter(cells.map(|cell| cell.unwrap_or("_".into())));
            *counts.entry(cells).or_default() += 1;
        }
    }
    let plan = plan(&["count(*)"], keys, batches[1].as_ref().unwrap()).unwrap();
    let result = on_threads(1, || plan.run(batches).next().unwrap()).unwrap();
    let expected = counts.iter().map(|(cells, count)| format!("{} {count}", cells.join(" ")));
    assert_eq!(lines(&result), Vec::from_iter(expected));
}
