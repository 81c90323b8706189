//! Numbers in CSV as people write them.

use decilane_array::{Field, Schema};
use decilane_dtype::{ErrorKind, Result};
use decilane_expr::Query;
use decilane_io::{DecimalMark, ScanOptions, TableReader};
use rstest::rstest;

/// A column `x` of cells that are given with `|` between them, beside a column of text.
fn table(cells: &str, delimiter: char) -> String {
    let rows = cells.split('|').map(|cell| format!("a{delimiter}\"{cell}\"\n"));
    format!("name{delimiter}x\n{}", String::from_iter(rows))
}

fn run(text: &str, expression: &str, options: ScanOptions) -> Result<String> {
    let query = Query::parse([expression])?;
    let scan = TableReader::from_csv(text.as_bytes())?.scan_for(&query, &options)?;
    let plan = scan.plan(&query)?;
    let mut shown = format!("{}:", plan.schema().fields()[0].dtype());
    for batch in plan.run(scan) {
        shown.extend(batch?.columns()[0].to_scalars()?.iter().map(|value| format!(" {value}")));
    }
    Ok(shown)
}

#[rstest]
fn every_notation_gives_the_same_numbers(
    #[values(
        "1234567.50|-1234.00|0.05|",
        "1234567,50|-1234,00|0,05|",
        "1,234,567.50|-1,234|.05|",
        "1.234.567,5|-1.234|,05|",
        "12,34,567.50|-1,234.00|0.05|",
        "1 234 567,50|-1 234|0,05|",
        "1\u{202f}234\u{202f}567,50|\u{2212}1\u{a0}234,00|0,05\u{a0}|",
        "1'234'567.50|-1\u{2019}234|0.05|",
        "$1,234,567.50|-$1,234.00|$.05|",
        " $ 1,234,567.50 | $ (1,234.00)|0.05|",
        "R$ 1.234.567,50|(R$ 1.234,00)|+R$ 0,05|",
        "1.234.567,50 €|1.234,00- €|0,05€|",
        "1,2345675e6|(1,234E3)|5e-2|"
    )]
    cells: &str,
    #[values(',', ';', '\t')] delimiter: char,
) {
    let (text, values) = (table(cells, delimiter), "1234567.50 -1234.00 0.05 null");
    assert_eq!(run(&text, "x", ScanOptions::new()).unwrap(), format!("decimal(9,2): {values}"));
    let declared = ScanOptions::new().dtype("x", "decimal(20,2)".parse().unwrap());
    assert_eq!(run(&text, "x", declared).unwrap(), format!("decimal(20,2): {values}"));
}

#[rstest]
#[case("1,234|1,234,567", "i64: 1234 1234567")]
#[case("1,234|0,125", "decimal(4,3): 1.234 0.125")]
#[case("1,234|2.5", "decimal(5,1): 1234.0 2.5")]
#[case("1.234|2,5|12.345|123.456", "decimal(7,1): 1234.0 2.5 12345.0 123456.0")]
#[case("1.234|12.345", "decimal(5,3): 1.234 12.345")]
#[case("$5|$ -|(7)", "i64: 5 0 -7")]
#[case("612 345 678|12 500", "i64: 612345678 12500")]
#[case("612 345 678|+48 123 456 789", "utf8: 612 345 678 +48 123 456 789")]
#[case("192.168.100.200", "utf8: 192.168.100.200")]
#[case("(020)|(030)", "utf8: (020) (030)")]
#[case("31.01.2026", "utf8: 31.01.2026")]
#[case("$5|€5", "utf8: $5 €5")]
fn the_column_decides(#[case] cells: &str, #[case] expected: &str) {
    assert_eq!(run(&table(cells, ';'), "x", ScanOptions::new()).unwrap(), expected);
}

#[rstest]
fn other_cells_are_no_numbers(
    #[values(
        "10k",
        "2M",
        "--5",
        "(-5)",
        "(5",
        "$$5",
        "5%",
        "1,23,4",
        "1,2345.6",
        "01,234.5",
        "1,234 567",
        "1.5,5",
        "5,",
        "1,,234",
        "$",
        "e5",
        "Usd 5",
        "5 DOLLAR",
        "-5 CR",
        "$5%"
    )]
    cell: &str,
) {
    let error = run(&table(&format!("1|2|{cell}"), ';'), "sum(x)", ScanOptions::new()).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::Parse, Some(2)), "{error}");
}

#[rstest]
#[case(table("7|1,234", ';'), "1241", "8.234")]
#[case(table("7|1.234 €", ';'), "8.234", "1241")]
#[case("rate;x\n0,5;7\n0,25;1.234\n".to_owned(), "8.234", "1241")]
fn doubt_is_an_error_that_a_mark_settles(
    #[case] text: String,
    #[case] point: &str,
    #[case] comma: &str,
) {
    for options in
        [ScanOptions::new(), ScanOptions::new().dtype("x", "decimal(9,3)".parse().unwrap())]
    {
        let error = run(&text, "x", options).unwrap_err();
        assert_eq!((error.column(), error.row()), (Some("x"), Some(1)));
        assert!(
            ["--decimal-mark", "line 3"].iter().all(|word| error.message().contains(word)),
            "{error}"
        );
    }
    for (mark, total) in [(DecimalMark::Point, point), (DecimalMark::Comma, comma)] {
        let shown = run(&text, "sum(x)", ScanOptions::new().decimal_mark(mark)).unwrap();
        assert!(shown.ends_with(&format!(": {total}")), "{shown}");
    }
}

#[test]
fn a_decimal_comma_in_any_row_of_another_column_raises_doubt() {
    let text = |last| format!("x;y\n{}1.000;{last}\n", "1.000;5\n".repeat(5000));
    let error = run(&text("5,5"), "sum(x)", ScanOptions::new()).unwrap_err();
    assert!(error.message().contains("1.000 is ambiguous"), "{error}");
    assert_eq!(run(&text("a,b"), "max(x)", ScanOptions::new()).unwrap(), "decimal(4,3): 1.000");
}

#[test]
fn a_cast_does_not_take_thousands_for_a_fraction() {
    let (text, cast) = (table("1.234|open", ';'), "case when x != 'open' then x::decimal(9,3) end");
    let error = run(&text, cast, ScanOptions::new().decimal_mark(DecimalMark::Comma)).unwrap_err();
    assert!(error.row() == Some(1) && error.message().contains("decimal commas"), "{error}");
    assert_eq!(run(&text, cast, ScanOptions::new()).unwrap(), "decimal(9,3): 1.234 null");
}

#[rstest]
fn one_comma_among_points_does_not_make_them_thousands(
    #[values("2,5|1.234", "1.234|2,5")] cells: &str,
) {
    let error = run(&table(cells, ','), "x", ScanOptions::new()).unwrap_err();
    assert!(error.message().contains("1.234 is ambiguous"), "{error}");
}

#[test]
fn the_last_of_many_rows_may_settle_the_mark() {
    let text = format!("x\n{}0,5\n", "1,234\n".repeat(100_000));
    assert_eq!(run(&text, "sum(x)", ScanOptions::new()).unwrap(), "decimal(14,3): 123400.500");
}

#[rstest]
fn a_bad_cell_is_named_wherever_its_column_counts_as_numbers(
    #[values("9.5|open|10.5", "9,5|open|10,5", "9.5|2,5|10.5", "$9.5|€1|$10.5")] cells: &str,
    #[values("sum(x)", "max(x)", "x > 1", "x < name", "min(coalesce(x, name))")] expression: &str,
) {
    let declared = ScanOptions::new().dtype("x", "decimal(9,2)".parse().unwrap());
    for (expression, options) in [(expression, ScanOptions::new()), ("x", declared)] {
        let error = run(&table(cells, ';'), expression, options).unwrap_err();
        assert_eq!((error.column(), error.row()), (Some("x"), Some(1)), "{error}");
        assert!(error.message().contains("line 3"), "{error}");
    }
}

#[test]
fn a_column_with_a_bad_cell_is_still_text() {
    let text = table("9.5|n/a|1,0", ';');
    assert_eq!(run(&text, "x != 'n/a'", ScanOptions::new()).unwrap(), "bool: true false true");
    assert_eq!(run(&table("a|b|1", ';'), "max(x)", ScanOptions::new()).unwrap(), "utf8: b");
}

#[test]
fn numbers_that_are_made_text_keep_their_spelling() {
    let scan = TableReader::from_csv(table("(1,5 €)", ';').as_bytes())
        .unwrap()
        .scan(&ScanOptions::new())
        .unwrap();
    let schema = Schema::from_iter([Field::new("x", "utf8".parse().unwrap())]);
    let batch = scan.conform(&schema).unwrap().next().unwrap().unwrap();
    assert_eq!(batch.columns()[0].scalar_at(0).unwrap().to_string(), "(1,5 €)");
}

#[test]
fn a_long_exponent_is_refused() {
    let zero = |digits| {
        run(&table(&format!("1|0e{}", "9".repeat(digits)), ';'), "sum(x)", ScanOptions::new())
    };
    assert_eq!(zero(100).unwrap(), "decimal(11,0): 1");
    assert!(zero(101).unwrap_err().message().contains("limit of 100 digits"));
}
