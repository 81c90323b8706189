//! Formulas that are rounded once: their functions, types, notes, aliases and limits. Random ones are
//! checked in the conformance crate.

use decilane_array::*;
use decilane_dtype::{ErrorKind, NoteKind, Result};
use decilane_expr::{Plan, Query};
use rstest::rstest;

fn column(dtype: &str, rows: &str) -> ArrayRef {
    let texts =
        Utf8Array::from_iter(rows.split(' ').map(|row| Some(row).filter(|&row| row != "_")));
    cast(&texts.into_array(), &dtype.parse().unwrap(), CastOptions::new()).unwrap()
}

fn table() -> Batch {
    let top = "9".repeat(76);
    Batch::from_columns([
        ("a", column("decimal(5,2)", "1.00 -2.25 _ 10.00")),
        ("b", column("decimal(3,1)", "3 0.4 0 -8")),
        ("n", column("i32", "2 -2 0 3")),
        ("top", column("decimal(76,0)", &format!("{top} {top} _ -1"))),
        ("f", column("f64", "3 _ -1.5 0")),
        ("text", column("utf8", "1.005 n/a _ 1e9")),
        ("day", column("date", "2026-01-31 _ 2025-01-01 2027-01-01")),
    ])
    .unwrap()
}

fn shown(batch: &Batch) -> String {
    let rows = batch.columns().last().unwrap().to_scalars().unwrap();
    let texts = rows.iter().map(|row| if row.is_null() { "_".to_owned() } else { row.to_string() });
    Vec::from_iter(texts).join(" ")
}

/// The last column, and the plan that has run.
fn run(query: &Query) -> Result<(String, Plan)> {
    let plan = query.plan(table().schema())?;
    Ok((shown(&plan.evaluate(&table())?), plan))
}

fn query(expressions: &str) -> Query {
    Query::parse(expressions.split(';')).unwrap()
}

#[rstest]
#[case("round(power(b, 2) / 7, 3)", "1.286 0.023 0.000 9.143")]
#[case("power(a, 3)", "1.000000 -11.390625 _ 1000.000000")]
#[case("round(pow(b, n), 4)", "9.0000 6.2500 1.0000 -512.0000")]
#[case("round(power(a, 6 / -3), 4)", "1.0000 0.1975 _ 0.0100")]
#[case("round(power(a, n / 2 * 2), 1)", "1.0 0.2 _ 1000.0")]
#[case("power(a, 0)", "1 1 _ 1")]
#[case("round(power(sign(b), 1000000), 0)", "1 1 0 1")]
#[case("round(sqrt(abs(a)), 3, 'up')", "1.000 1.500 _ 3.163")]
#[case("round(sqrt(2) * sqrt(2), 0, 'up') + round(sqrt(2) * sqrt(2), 0, 'down')", "4 4 4 4")]
#[case("sqrt(2) + sqrt(3) = sqrt(5 + 2 * sqrt(6))", "true true true true")]
#[case("sqrt(1e70 + 1) > 1e35", "true true true true")]
#[case("round(-sqrt(abs(a)), 0, 'half_down')", "-1 -1 _ -3")]
#[case("round(power((1 + sqrt(5)) / 2, 90) / sqrt(5), 0) + 0 * sum(n)", "2880067194370816120")]
#[case("round(power(sqrt(abs(a)), -2), 2, 'floor')", "1.00 0.44 _ 0.10")]
#[case("round(sqrt(avg(a * a) - avg(a) * avg(a)), 6)", "5.181431")]
#[case("round_to(a / b, 0.05)", "0.35 -5.65 _ -1.25")]
#[case("round_to(a, b, 'floor')", "0.0 -2.4 _ 8.0")]
#[case("round(round_to(a / 7, 1 / 32), 5)", "0.15625 -0.31250 _ 1.43750")]
#[case("floor(a / b)", "0 -6 _ -2")]
#[case("ceil(a / b)", "1 -5 _ -1")]
#[case("trunc(a / b, 1)", "0.3 -5.6 _ -1.2")]
#[case("ceiling(a)", "1 -2 _ 10")]
#[case("sign(a / 3 - 1 / 3)", "0 -1 _ 1")]
#[case("least(a, b, n)", "1.00 -2.25 0.00 -8.00")]
#[case("round(greatest(a / 3, 1 / 7, null), 6)", "0.333333 0.142857 0.142857 3.333333")]
#[case("least(day, '2026-06-01', '2026-02-01')", "2026-01-31 2026-02-01 2025-01-01 2026-02-01")]
#[case("greatest(f, 1, 2)", "3.0 2.0 2.0 2.0")]
#[case("greatest(text, 'a')", "a n/a a a")]
#[case("round(n / nullif(b, 0), 2)", "0.67 -5.00 _ -0.38")]
#[case("nullif(text, 'n/a')", "1.005 _ _ 1e9")]
#[case("try_cast(text as decimal(5,2))", "1.01 _ _ _")]
#[case("try_cast(n * 50 as i8)", "100 -100 0 _")]
#[case("try_cast(a * 100 / 3 as i8)", "33 -75 _ _")]
#[case("cast(a / 3 as f64)", "0.3333333333333333 -0.75 _ 3.3333333333333335")]
#[case("cast(sqrt(abs(b)) as f64)", "1.7320508075688772 0.6324555320336759 0.0 2.8284271247461903")]
#[case("cast(n / 3e40 as f64)", "6.666666666666666e-41 -6.666666666666666e-41 0.0 1e-40")]
#[case("cast(n / 3 as f32)", "0.6666667 -0.6666667 0.0 1.0")]
#[case("f * (1 / 3)", "1.0 _ -0.5 0.0")]
#[case("a / 3 in (1 / 3, -0.75)", "true true _ false")]
#[case(
    "a in (1 / 3 * 3, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 15, 16, 100001 / 10000.09)",
    "true false _ false"
)]
#[case("a / 3 between 0.33333 and 3.33334", "true false _ true")]
#[case(
    "round(case n when 2 then 1 / 3 when 3 then 2 / 3 when 4 then 1 when 5 then 1 end, 6)",
    "0.333333 _ _ 0.666667"
)]
#[case("case a / 3 when 1 / 3 then 'third' end", "third _ _ _")]
#[case("round(top * top / top - top + a, 1)", "1.0 -2.3 _ 10.0")]
#[case("round(coalesce(top, a, 0.5) / top, 0)", "1 1 _ 1")]
#[case("a / 1e6", "0.00000100 -0.00000225 _ 0.00001000")]
#[case("a / power(10, 5)", "0.0000100 -0.0000225 _ 0.0001000")]
#[case("round(a / 100, 7)", "0.0100000 -0.0225000 _ 0.1000000")]
#[case("a / 0.01", "100.000000 -225.000000 _ 1000.000000")]
#[case("sum(1 / 3 + 0 * a)", "1.0000")]
#[case("round(sum(1 / 3) * 3, 0, 'down')", "4")]
#[case("sum(a / 3) = 8.75 / 3", "true")]
#[case("round(sum(a / 7) * 1e30, 1)", "1250000000000000000000000000000.0")]
#[case("round(sum(top / 7) / 1e70, 6, 'down')", "285714.285714")]
#[case("round(avg(top) / 1e75, 4)", "6.6667")]
#[case("round(avg(a / b), 8)", "-2.18055556")]
#[case("round(sum(a * 0.125 / 7.7) / sum(a / 7.7), 2)", "0.13")]
#[case("sum(a / (b + 9.07)) / sum(a / (b + 9.07))", "1.0000000000")]
#[case("avg(a / (b + 9.07)) * count(a) = sum(a / (b + 9.07))", "true")]
#[case("sum(a / 7.7) + sum(a / 1.3) = sum(a / 7.7 + a / 1.3)", "true")]
#[case("ceil(sqrt(avg(power(1 / 1.125238, 2)) - power(avg(1 / 1.125238), 2)), 4)", "0.0000")]
#[case("sum(sqrt(2)) = sqrt(32)", "true")]
#[case("ceil(sqrt(sum(abs(a) / 3e30)), 2)", "0.01")]
#[case("cast(sum(a / 3) as f64)", "2.9166666666666665")]
#[case("cast(sum(a / 3) * 3 - sum(a) as f64)", "0.0")]
#[case(
    "floor(sqrt(1) + sqrt(4) + sqrt(9) + sqrt(16) + sqrt(25) + sqrt(36) + sqrt(49) + sqrt(64) + sqrt(81) + sqrt(100) + sqrt(121) + sqrt(144) + sqrt(169))",
    "91 91 91 91"
)]
#[case("a * 2.0000000000000001 as w; round(w * w * w * w, 2)", "16.00 410.06 _ 160000.00")]
#[case("count(a / b) + count(*)", "7")]
#[case("avg(a)", "2.916666")]
#[case("a * 2 as double; double + 1 as next; round(next / double, 2)", "1.50 0.78 _ 1.05")]
#[case("round(a / 3, 1) as third; THIRD * 3", "0.9 -2.4 _ 9.9")]
#[case("a + 1 as b; b * 1 as c", "3.0 0.4 0.0 -8.0")]
#[case("a as x; x + 1", "2.00 -1.25 _ 11.00")]
#[case("sum(a) as total; count(a) as lines; round(total / lines, 3)", "2.917")]
fn values_that_need_no_note(#[case] expressions: &str, #[case] expected: &str) {
    let (values, plan) = run(&query(expressions)).unwrap();
    assert_eq!((&values[..], plan.notes()), (expected, Vec::new()));
}

#[rstest]
#[case("a / b", "decimal(10,6)")]
#[case("a / b * a", "decimal(16,8)")]
#[case("a / 1e18", "decimal(23,20)")]
#[case("top / 1e18", "decimal(76,18)")]
#[case("round(a / b, 20)", "decimal(25,20)")]
#[case("round(a * b, 20)", "decimal(9,3)")]
#[case("sum(a / b)", "decimal(20,6)")]
#[case("power(a, 2)", "decimal(11,4)")]
#[case("power(a, -2)", "decimal(9,4)")]
fn types(#[case] expression: &str, #[case] expected: &str) {
    let plan = query(expression).plan(table().schema()).unwrap();
    assert_eq!(plan.schema().fields()[0].dtype().to_string(), expected);
}

#[rstest]
#[case(
    "a / 3 as q",
    "0.333333 -0.750000 _ 3.333333",
    "`a / 3` is cut off after 6 places; write `round(a / 3, 6)`"
)]
#[case("a / 3 as q; q * 3", "0.999999 -2.250000 _ 9.999999", "`a / 3` is")]
#[case("a / 3 as p; a / 3 as q", "0.333333 -0.750000 _ 3.333333", "`a / 3` is")]
#[case("-sum(a / 3)", "-2.916666", "write `round(-sum(a / 3), 6)`")]
#[case("max(a / 3)", "3.333333", "a quotient in `max(a / 3)`")]
#[case("avg(a) * 2", "5.833333", "`avg(a) * 2`")]
#[case("cast(a\n/ 3 as utf8)", "0.333333 -0.750000 _ 3.333333", "in `cast(a / 3 as utf8)`")]
#[case("top / 7e75", "1.4285 1.4285 _ 0.0000", "after 4 places")]
fn a_lost_digit_is_noted_once(
    #[case] expressions: &str,
    #[case] expected: &str,
    #[case] mention: &str,
) {
    let (values, plan) = run(&query(expressions)).unwrap();
    plan.evaluate(&table()).unwrap();
    let [note] = &plan.notes()[..] else { panic!("{:?}", plan.notes()) };
    assert_eq!((&values[..], note.kind()), (expected, NoteKind::TruncatedQuotient));
    assert!(note.to_string().contains(mention), "{note}");
}

#[test]
fn rows_that_are_left_out_give_no_note() {
    assert_eq!(run(&query("a / 3").filter("a < 0").unwrap()).unwrap().1.notes(), []);
    assert_eq!(run(&query("case when a < 0 then a / 3 end")).unwrap().1.notes(), []);

    let codes = PrimitiveArray::from(vec![0u8; 5000]).into_array();
    let unused_third = DictArray::try_new(codes, column("decimal(3,0)", "6 1")).unwrap();
    let batch = Batch::from_columns([("x", unused_third.into_array())]).unwrap();
    let plan = query("count(*)").filter("x / 3 % 2 = 0").unwrap().plan(batch.schema()).unwrap();
    assert_eq!((shown(&plan.evaluate(&batch).unwrap()), plan.notes()), ("5000".into(), Vec::new()));
}

#[rstest]
#[case("n / 3", 6, "0.666667 -0.666667 0.000000 1.000000")]
#[case("n / 3", 0, "0.6667 -0.6667 0.0000 1.0000")]
#[case("n / 64", 4, "0.0312 -0.0312 0.0000 0.0469")]
#[case("n / 100", 5, "0.02000 -0.02000 0.00000 0.03000")]
#[case("avg(a)", 8, "2.91666667")]
#[case("sum(a / 3)", 8, "2.91666667")]
#[case("n * 2", 8, "4 -4 0 6")]
fn a_quotient_scale_rounds_half_to_even(
    #[case] expression: &str,
    #[case] scale: i8,
    #[case] expected: &str,
) {
    let (values, plan) = run(&query(expression).quotient_scale(scale)).unwrap();
    assert_eq!((&values[..], plan.notes()), (expected, Vec::new()));
}

#[rstest]
#[case("sqrt(a) as root", ErrorKind::InvalidType, "write `round(sqrt(a), 2)`")]
#[case("1 + power(a, n)", ErrorKind::InvalidType, "write `round(1 + power(a, n), 2)`")]
#[case("power(a, 39)", ErrorKind::InvalidType, "round(")]
#[case("min(sqrt(a))", ErrorKind::InvalidType, "`round(…, 2)`")]
#[case("round(sqrt(a), 2)", ErrorKind::InvalidArgument, "row 1: -2.25 has no square root")]
#[case("round(power(a, 0.5), 2)", ErrorKind::InvalidArgument, "not 0.5; `sqrt(x)`")]
#[case("round(power(a, b), 2)", ErrorKind::InvalidArgument, "row 1: an exponent must be a whole")]
#[case("power(a, 1e9)", ErrorKind::InvalidArgument, "1,000,000")]
#[case("round(power(b, 900000), 2)", ErrorKind::Overflow, "row 0: an exact intermediate")]
#[case("round(power(b, 1000), 2)", ErrorKind::Overflow, "a number of about 479 digits")]
#[case("round(power(b, -1), 2)", ErrorKind::DivisionByZero, "row 2: 1 / 0.0")]
#[case("round(1 / (1 / b), 2)", ErrorKind::DivisionByZero, "row 2")]
#[case("round(a / 3 / (n + 2), 2)", ErrorKind::DivisionByZero, "row 1: -0.75000000 / 0")]
#[case("round(1 / (sqrt(2) * sqrt(2) - n), 2)", ErrorKind::DivisionByZero, "row 0")]
#[case("try_cast(1 / b as decimal(9,2))", ErrorKind::DivisionByZero, "row 2")]
#[case("round_to(n, b)", ErrorKind::DivisionByZero, "row 2")]
#[case("cast(power(b, 1000) as f64)", ErrorKind::Overflow, "beyond the range of f64")]
#[case(
    "round(sum(power(n + 5, -360)) * power(3, 360), 9)",
    ErrorKind::InvalidArgument,
    "172 places"
)]
#[case("round(1 / (sum(a / 7) * 7 - sum(a)), 2)", ErrorKind::DivisionByZero, "1 / 0")]
#[case("1 / (1 / 1000003)", ErrorKind::Overflow, "`round(…, n)`")]
#[case("power(f, 2)", ErrorKind::InvalidType, "cast")]
#[case("f * (a / 3)", ErrorKind::InvalidType, "cast")]
#[case("x + 1; a as x", ErrorKind::InvalidArgument, "an earlier one")]
#[case("sum(a) as s; sum(s)", ErrorKind::InvalidArgument, "in an aggregate")]
fn errors(#[case] expressions: &str, #[case] kind: ErrorKind, #[case] mention: &str) {
    let error = run(&query(expressions)).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(mention), "{error}");
}

#[test]
fn an_alias_is_no_column_to_read_or_to_filter_by() {
    let query = query("a + 1 as x; x * n");
    assert_eq!(query.positions_in(&["n", "b", "a"]).unwrap(), [0, 2]);
    assert_eq!(query.positions_in(&["n", "X", "a"]).unwrap(), [0, 1, 2]);
    let error = run(&query.filter("x > 0").unwrap()).unwrap_err();
    assert!(error.message().contains("cannot be used in a filter"), "{error}");
}

#[test]
fn a_reader_skips_no_row_for_a_constant_that_was_cut_off() {
    let condition = |filter| query("a").filter(filter).unwrap().condition();
    assert!(matches!(condition("a < 1 / 4"), Condition::Compare(..)));
    assert!(matches!(condition("a < 1 / 3"), Condition::All(none) if none.is_empty()));
}

/// A sixth of these totals are ties, which no row shows.
#[test]
fn sums_of_quotients_are_the_same_on_any_threads_and_from_parts() {
    let rows = 200_003i64;
    let keys = PrimitiveArray::from(Vec::from_iter((0..rows).map(|row| row % 1000)));
    let values = PrimitiveArray::from(Vec::from_iter((0..rows).map(|row| row * row % 1009)));
    let batch =
        Batch::from_columns([("key", keys.into_array()), ("x", values.into_array())]).unwrap();
    let half_up =
        |key: i64| ((key..rows).step_by(1000).map(|row| row * row % 1009).sum::<i64>() + 3) / 6;
    let expected = Vec::from_iter((0..1000).map(|key| half_up(key).to_string())).join(" ");

    let plan = query("round(sum(x / 6), 0)").group_by(["key"]).plan(batch.schema()).unwrap();
    for threads in [1, 2, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(shown(&pool.install(|| plan.evaluate(&batch)).unwrap()), expected);
    }
    let partials = [0..777, 777..batch.len()].map(|part| plan.partial([batch.slice(part)]));
    assert_eq!(shown(&plan.finish(partials).unwrap()), expected);
}

#[rstest]
#[case("(", " / 1.5 * 1.5)", 66)]
#[case("abs(", ")", 197)]
#[case("sqrt(", ")", 3)]
#[case("coalesce(", ", 0)", 197)]
#[case("least(", ", 7)", 197)]
#[case("case when a > 0 then ", " end", 196)]
#[case("", " * 2 / 2", 98)]
fn the_deepest_formulas_fit_a_small_stack(
    #[case] open: &str,
    #[case] close: &str,
    #[case] depth: usize,
) {
    let formula =
        format!("round({}a * a / a / a{}, 2)", open.repeat(depth - 1), close.repeat(depth - 1));
    let work = move || run(&query(&formula)).unwrap().0;
    let values =
        std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
    assert_eq!(values.split(' ').next(), Some("1.00"));
}
