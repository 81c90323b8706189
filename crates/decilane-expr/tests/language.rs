//! The language beyond arithmetic, whose cases are in the conformance crate.

use decilane_array::*;
use decilane_dtype::{DType, ErrorKind, Result};
use decilane_expr::Query;
use rstest::rstest;

fn column(dtype: &str, rows: &str) -> ArrayRef {
    let texts =
        Utf8Array::from_iter(rows.split(' ').map(|row| Some(row).filter(|&row| row != "_")));
    cast(&texts.into_array(), &dtype.parse().unwrap(), CastOptions::new()).unwrap()
}

fn table() -> Batch {
    Batch::from_columns([
        ("a", column("decimal(5,2)", "1.50 -2.00 _ 9.99")),
        ("b", column("decimal(3,1)", "0.5 0 2 _")),
        ("n", column("i64", "1 2 3 -9223372036854775808")),
        ("f", column("f64", "0.25 _ -1.5 1e300")),
        ("Unit Name", column("utf8", "kg 12 _ kg")),
        ("date", column("date", "1993-12-31 1994-01-01 _ 1995-01-01")),
        ("at", column("timestamp(ms)", "1994-01-01T00:00:00 1994-01-01T12:00:00 _ 1995-01-01")),
        ("ok", column("bool", "true false _ true")),
        ("nothing", ConstantArray::null(&DType::Null, 4).into_array()),
    ])
    .unwrap()
}

fn run(expression: &str, filter: Option<&str>, batch: &Batch) -> Result<String> {
    let query = filter.into_iter().try_fold(Query::parse([expression])?, Query::filter)?;
    let result = query.plan(batch.schema())?.evaluate(batch)?;
    let rows = result.columns()[0].to_scalars()?;
    Ok(Vec::from_iter(
        rows.iter().map(|row| if row.is_null() { "_".to_owned() } else { row.to_string() }),
    )
    .join(" "))
}

#[rstest]
#[case("a * n", "1.50 -4.00 _ -92141486648179210321.92")]
#[case("-n", "-1 -2 -3 9223372036854775808")]
#[case("- -a + +1", "2.50 -1.00 _ 10.99")]
#[case("round(a)", "2 -2 _ 10")]
#[case("cast(a as i8)", "2 -2 _ 10")]
#[case("a::utf8", "1.50 -2.00 _ 9.99")]
#[case("A > 0 and b > 0", "true false _ _")]
#[case("a > 0 or b > 1", "true false true true")]
#[case("not ok", "false true _ false")]
#[case("a is null", "false false true false")]
#[case("b is not null", "true true true false")]
#[case("a between -2 and 1.5", "true true _ false")]
#[case("a not between b and 5", "false true _ true")]
#[case("n in (1, 3.0, 7)", "true false true false")]
#[case("n not in (1, null)", "false _ _ _")]
#[case("coalesce(a, b, 0)", "1.50 -2.00 2.00 9.99")]
#[case("coalesce(\"Unit Name\", 'each')", "kg 12 each kg")]
#[case("coalesce(f, 0)", "0.25 0.0 -1.5 1e300")]
#[case("coalesce(nothing, n)", "1 2 3 -9223372036854775808")]
#[case("case when a > 5 then 'high' when a > 0 then 'low' end", "low _ _ high")]
#[case("case n when 1 then a when 3 then b else 0.001 end", "1.500 0.001 2.000 0.001")]
#[case("case when ok then a > 2 else true end", "false true true true")]
#[case("`unit name` = 'kg'", "true false _ true")]
#[case("date >= date '1994-01-01'", "false true _ true")]
#[case("date < '1994-01-01'", "true false _ false")]
#[case("at > date", "true true _ false")]
#[case("cast(at as date)", "1994-01-01 1994-01-01 _ 1995-01-01")]
#[case("cast(timestamp '1969-12-31 23:59:59' as date) = '1969-12-31'", "true true true true")]
#[case("at = timestamp '1994-01-01 12:00:00'", "false true _ false")]
#[case("abs(f * 2) > 1", "false _ true true")]
#[case("a + null", "_ _ _ _")]
#[case("nothing = 'x'", "_ _ _ _")]
#[case("coalesce(nothing, null) + 1", "_ _ _ _")]
#[case("not case when ok then null end", "_ _ _ _")]
#[case("sum(case when ok then nothing end)", "_")]
#[case("-cast(0 as f64)", "-0.0 -0.0 -0.0 -0.0")]
#[case("at::timestamp(9) < date '9999-12-31'", "true true _ true")]
#[case("at::timestamp(9) > '0001-01-01'", "true true _ true")]
#[case("at::timestamp(9) = at", "true true _ true")]
#[case("mean(+a) = avg(a)", "true")]
#[case("1 + 1", "2 2 2 2")]
#[case("count(*)", "4")]
#[case("count(\"Unit Name\") + count(nothing)", "3")]
#[case("sum(nothing)", "_")]
#[case("max(nothing)", "_")]
#[case("sum(n)", "-9223372036854775802")]
#[case("round(sum(a) / count(a), 1) * 2", "6.4")]
#[case("max(date)", "1995-01-01")]
#[case("min(\"Unit Name\")", "12")]
#[case("min(f)", "-1.5")]
#[case("sum(case when ok then a else 0 end)", "11.49")]
fn values(#[case] expression: &str, #[case] expected: &str) {
    assert_eq!(run(expression, None, &table()).unwrap(), expected);
}

#[rstest]
#[case("a / b", Some("b != 0"), "3.000000 _")]
#[case("n", Some("b != 0 and a / b > 1"), "1")]
#[case("n", Some("a / b > 1 and b != 0"), "1")]
#[case("n", Some("b = 0 or a / b > 1"), "1 2")]
#[case("sum(a / b)", Some("n = 1"), "3.000000")]
#[case("count(*)", Some("n > 5"), "0")]
#[case("1 / 0", Some("false"), "")]
#[case("case when b = 0 then 0 else a / b end", None, "3.000000 0.000000 _ _")]
#[case("case when n > 5 then 1 / 0 else 1 end", None, "1.0000 1.0000 1.0000 1.0000")]
#[case("coalesce(a, n / b)", None, "1.5000 -2.0000 1.5000 9.9900")]
#[case("cast(\"Unit Name\" as decimal(4,1))", Some("\"Unit Name\" != 'kg'"), "12.0")]
#[case("f * f", Some("f < 1"), "0.0625 2.25")]
fn rows_left_out_never_fail(
    #[case] expression: &str,
    #[case] filter: Option<&str>,
    #[case] expected: &str,
) {
    assert_eq!(run(expression, filter, &table()).unwrap(), expected);
}

fn described(condition: &Condition) -> String {
    let list =
        |conditions: &[Condition]| Vec::from_iter(conditions.iter().map(described)).join(", ");
    match condition {
        Condition::Compare(column, op, value) => format!("{column} {op:?} {value}"),
        Condition::All(conditions) => format!("all({})", list(conditions)),
        Condition::Any(conditions) => format!("any({})", list(conditions)),
        other => format!("{other:?}"),
    }
}

#[rstest]
#[case("5 < a", "a Gt 5")]
#[case("a <= -1.5 * 2", "a Lte -3.0")]
#[case("a between 1 and b", "all(a Gte 1)")]
#[case("a in (1, 2)", "any(a Eq 1, a Eq 2)")]
#[case("a is null or b is not null", r#"any(IsNull("a"), IsNotNull("b"))"#)]
#[case("a > 1 or a + b > 1", "any(a Gt 1, all())")]
#[case("a in (1, b)", "all()")]
#[case("a not between 1 and 2", "all()")]
#[case("a > 1 / 0", "all()")]
fn a_filter_rules_out_only_what_it_must(#[case] filter: &str, #[case] expected: &str) {
    let query = Query::parse(["a"]).unwrap().filter(filter).unwrap();
    assert_eq!(described(&query.condition()), expected);
}

#[rstest]
#[case("a / b as ratio", ErrorKind::DivisionByZero, "column `ratio`, row 1: -2.00 / 0.0")]
#[case("cast(a * 100 as decimal(2,0)) + a / b", ErrorKind::Overflow, "row 0")]
#[case("a / b + cast(a * 100 as decimal(2,0))", ErrorKind::Overflow, "row 0")]
#[case("case when b != 0 then a / b end + a / b", ErrorKind::DivisionByZero, "row 1")]
#[case(
    "cast(\"Unit Name\" as decimal(4,1)) + 1",
    ErrorKind::Parse,
    "column `Unit Name`, row 0: \"kg\""
)]
#[case("cast(n as i32)", ErrorKind::Overflow, "row 3")]
#[case("n * 1e75", ErrorKind::Overflow, "`multiply(a, b, scale)`")]
#[case("+'a'", ErrorKind::InvalidType, "not an exact number")]
#[case("timestamp(9) '2026-01-31 00:00:00.1234567891'", ErrorKind::Overflow, "finer")]
#[case("a * f", ErrorKind::InvalidType, "cast")]
#[case("sum(f)", ErrorKind::InvalidType, "column `f`")]
#[case("\"Unit Name\" > 1", ErrorKind::InvalidType, "column `Unit Name`")]
#[case("date = 5", ErrorKind::InvalidType, "date and decimal(1,0)")]
#[case("a and ok", ErrorKind::InvalidType, "true or false")]
#[case("cast(ok as f64)", ErrorKind::InvalidType, "bool cannot be cast")]
#[case("multiply(a, b, 77)", ErrorKind::InvalidType, "scale 77")]
#[case("round(a, 1.5)", ErrorKind::InvalidType, "whole number")]
#[case("round(a, 1, 'bankers')", ErrorKind::InvalidArgument, "half_even")]
#[case("divide(a, b)", ErrorKind::InvalidArgument, "divide(a, b, scale")]
#[case("rund(a)", ErrorKind::InvalidArgument, "did you mean `round`?")]
#[case("dates", ErrorKind::InvalidArgument, "did you mean `date`?")]
#[case("sum(a) + b", ErrorKind::InvalidArgument, "inside an aggregate")]
#[case("sum(sum(a))", ErrorKind::InvalidArgument, "another aggregate")]
#[case("date = '1994-13-01'", ErrorKind::Parse, "not a date")]
fn errors(#[case] expression: &str, #[case] kind: ErrorKind, #[case] mention: &str) {
    let error = run(expression, None, &table()).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(mention), "{error}");
}

#[rstest]
#[case("a + * b", "    ^")]
#[case("a +", "   ^")]
#[case("round(a, 2) b", "            ^")]
#[case("1 + 'open", "    ^")]
#[case("a--b", " ^^^")]
#[case("1 + rund(a)", "    ^^^^")]
#[case("a + amonut * 2", "    ^^^^^^")]
#[case("amonut", "^^^^^^")]
#[case("round(a, 200)", "         ^^^")]
#[case("round(a, 2, 'evn')", "            ^^^^^")]
#[case("'日本' = 'x' or 値", "                ^^")]
#[case("1 + abs(ok)", "    ^^^^^^^")]
#[case("abs((a + 1) / (b * 1))", "    ^^^^^^^^^^^^^^^^^")]
#[case("1 +\n\ta / b", "     ^^^^^")]
fn the_faulty_part_is_marked(#[case] expression: &str, #[case] mark: &str) {
    let error = run(expression, None, &table()).unwrap_err();
    assert_eq!(
        error.excerpt().unwrap(),
        format!("{}\n{mark}", expression.replace(['\n', '\t'], " "))
    );
}

#[test]
fn a_filter_is_no_column_and_a_long_one_is_cut() {
    let error =
        run("n", Some(&format!("{}a / b > 0", "n != 9 and ".repeat(50))), &table()).unwrap_err();
    assert_eq!((error.column(), error.row()), (None, Some(1)));
    let (text, mark) = error.excerpt().unwrap().split_once('\n').unwrap();
    assert!(text.starts_with('…') && text.ends_with("a / b > 0"), "{text}");
    assert_eq!(mark, format!("{}^^^^^", " ".repeat(61)));
}

#[test]
fn a_null_in_a_column_that_has_none_is_named_by_its_row_in_the_stream() {
    let batch = |column| Batch::from_columns([("n", column)]);
    let plain = batch(PrimitiveArray::from(vec![1i64, 2]).into_array()).unwrap();
    let masked = batch(plain.columns()[0].mask(&[true, false].into_iter().collect()).unwrap());
    let plan = Query::parse(["sum(n)"]).unwrap().plan(plain.schema()).unwrap();
    assert_eq!(plan.run([Ok(plain), masked]).next().unwrap().unwrap_err().row(), Some(3));
}

#[test]
fn sql_that_is_not_ours_is_never_half_read() {
    let others = [
        "",
        "a +",
        "a b",
        "(a",
        "a--b",
        "a /* c */",
        "1_000",
        "0x10",
        "1,5",
        "'open",
        "a ^ 2",
        "a like 'x'",
        "t.a",
        "(select 1)",
    ];
    let calls = [
        "sum(distinct a)",
        "sum(a) over ()",
        "sum(a) filter (where ok)",
        "sum(a order by b)",
        "round(a, n => 1)",
        "a; b",
    ];
    for expression in others.into_iter().chain(calls) {
        assert_eq!(
            Query::parse([expression]).map(drop).map_err(|error| error.kind()),
            Err(ErrorKind::Parse),
            "{expression}"
        );
    }
}

#[test]
fn depth_and_length_are_limited() {
    let nested =
        |open: &str, close: &str, depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
    for (open, close) in [
        ("(", ")"),
        ("abs(", ")"),
        ("cast(", " as decimal(9,2))"),
        ("case when ok then ", " end"),
        ("", " + 0"),
    ] {
        assert_eq!(
            run(&nested(open, close, 90), None, &table()).unwrap(),
            "1.50 -2.00 _ 9.99".replace(
                "-2.00",
                match open {
                    "abs(" => "2.00",
                    "case when ok then " => "_",
                    _ => "-2.00",
                }
            )
        );
        for depth in [300, 100_000] {
            assert!(Query::parse([nested(open, close, depth)]).is_err());
        }
        // A parser that retried at each level would never finish these.
        assert!(Query::parse([format!("{} +", open.repeat(60))]).is_err());
    }
    for word in
        ["not ", "date(", "timestamp(", "decimal(", "null(", "true(", "a in (", "a between "]
    {
        assert!(Query::parse([format!("{} +", word.repeat(60))]).is_err());
    }
    assert!(
        Query::parse([nested("(", ")", 200)]).is_ok()
            && Query::parse([nested("(", ")", 201)]).is_err()
    );
    assert!(
        Query::parse([format!("'{}'", "x".repeat(8 << 20))])
            .unwrap_err()
            .message()
            .contains("8 MiB")
    );
    let list = Vec::from_iter((2..2000).map(|item| item.to_string())).join(", ");
    assert_eq!(run(&format!("n in ({list})"), None, &table()).unwrap(), "false true true false");
}

#[test]
fn outputs_are_named_and_bare_columns_keep_their_type() {
    let plan =
        Query::parse(["N", " a*2 ", "b as \"the b\""]).unwrap().plan(table().schema()).unwrap();
    let fields = Vec::from_iter(
        plan.schema().fields().iter().map(|field| format!("{}: {}", field.name(), field.dtype())),
    );
    assert_eq!(fields, ["n: i64", "a*2: decimal(7,2)", "the b: decimal(3,1)"]);
    assert_eq!(
        Query::parse(["*"]).unwrap().plan(table().schema()).unwrap().schema(),
        table().schema()
    );
    assert!(Query::parse(["a", "b as a"]).unwrap().plan(table().schema()).is_err());
}

#[test]
fn streams_carry_totals_and_row_numbers_across_blocks_and_batches() {
    let batch = |start: i64| {
        Batch::from_columns([(
            "n",
            PrimitiveArray::from(Vec::from_iter(start..start + 2500)).into_array(),
        )])
    };
    let stream = |expression: &str| {
        let query = Query::parse([expression])
            .unwrap()
            .filter("n % 3 = 0 and (n < 1000 or n >= 2100)")
            .unwrap();
        let batches = query
            .plan(batch(0).unwrap().schema())
            .unwrap()
            .run([0, 2500].map(batch))
            .collect::<Result<Vec<_>>>()?;
        Ok(Vec::from_iter(
            batches
                .iter()
                .flat_map(|batch| batch.columns()[0].to_scalars().unwrap())
                .map(|row| row.to_string()),
        ))
    };
    let kept = (0..5000i64).filter(|n| n % 3 == 0 && !(1000..2100).contains(n));
    assert_eq!(
        stream("sum(n * n)").unwrap(),
        [kept.clone().map(|n| n * n).sum::<i64>().to_string()]
    );
    assert_eq!(stream("n - 7").unwrap(), Vec::from_iter(kept.clone().map(|n| (n - 7).to_string())));
    assert_eq!(stream("n").unwrap(), Vec::from_iter(kept.map(|n| n.to_string())));
    for expression in ["1 / (n - 4200)", "sum(1 / (n - 4200))"] {
        let error: decilane_dtype::Error = stream(expression).unwrap_err();
        assert_eq!(error.row(), Some(4200));
    }
}

/// In the second row `f` is null and `b` is zero. The `and` cannot be true there, but may be false.
#[test]
fn a_null_settles_an_and_where_only_truth_matters() {
    let condition = "f > -9 and 1 / b > 0";
    assert_eq!(run("n", Some(condition), &table()).unwrap(), "1 3");
    assert_eq!(run("n", Some(&format!("({condition}) or n = 2")), &table()).unwrap(), "1 2 3");
    assert_eq!(
        run(&format!("case when {condition} then 1 end"), None, &table()).unwrap(),
        "1 _ 1 _"
    );
    assert_eq!(run(condition, None, &table()).unwrap_err().kind(), ErrorKind::DivisionByZero);
}
