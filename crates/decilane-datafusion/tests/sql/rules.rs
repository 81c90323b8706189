//! What each set of rules answers. The values are worked out by hand, or are stock DataFusion's or Spark's.

use datafusion::arrow::datatypes::DataType;
use decilane_datafusion::{SqlOptions, TypeRules, install_with};
use rstest::rstest;

use crate::{answer, as_datafusion, as_spark, ours, run, session, stock, wait};

/// Columns, so that no constant is folded.
const TABLE: &str = "create table t as select
    cast('99999999999999999999999999999999999999' as decimal(38,0)) as most,
    arrow_cast('999999999', 'Decimal32(9, 0)') as most32,
    arrow_cast('999999999999999999', 'Decimal64(18, 0)') as most64,
    cast(repeat('9', 76) as decimal(76,0)) as most256,
    arrow_cast('1.50', 'Decimal32(9, 2)') as d32,
    arrow_cast('1.50', 'Decimal64(10, 2)') as d64,
    cast('6e37' as decimal(38,0)) as six,
    cast('1e30' as decimal(38,0)) as large,
    cast('11' as decimal(38,18)) as eleven,
    cast('12' as decimal(38,18)) as twelve,
    cast('15' as decimal(38,18)) as fifteen,
    cast('1.5' as decimal(38,20)) as fine,
    cast('2' as decimal(10,2)) as two,
    cast('3' as decimal(10,2)) as three,
    cast('0.5' as decimal(60,40)) as half,
    cast('2' as decimal(76,0)) as wide,
    cast('1' as decimal(10,0)) as one,
    cast('300000' as decimal(10,0)) as many,
    cast('1.005' as double) as float,
    9223372036854775807 as peak,
    n
from (values (1), (2)) as rows(n);";

const TWICE_MOST: &str = "199999999999999999999999999999999999998";

/// Each is a query that stock DataFusion gets wrong, or refuses without need. The answers are under
/// our rules and under DataFusion's.
#[rstest]
#[case::sum("select sum(most) from t", TWICE_MOST, "overflow")]
#[case::grouped_sum("select sum(most) from t group by one", TWICE_MOST, "overflow")]
#[case::sliding_sum(
    "select max(s) from (select sum(most) over (order by n rows 1 preceding) as s from t)",
    TWICE_MOST,
    "overflow"
)]
#[case::distinct_sums(
    "select sum(distinct most - n), sum(distinct n) from t",
    "199999999999999999999999999999999999995,3",
    "overflow"
)]
#[case::sum_32("select sum(most32) from t, (values (1), (2))", "3999999996", "overflow")]
#[case::sum_64(
    "select sum(most64) from t, generate_series(1, 5)",
    "9999999999999999990",
    "overflow"
)]
#[case::sum_256("select sum(most256) from t, generate_series(1, 3)", "overflow", "overflow")]
#[case::sum_of_integers("select sum(peak) from t", "18446744073709551614", "overflow")]
#[case::integers("select peak + n from t where n = 1", "9223372036854775808", "overflow")]
#[case::narrow_times_integer(
    "select d64 * 2, d32 * 2 from t where n = 1",
    "3.00,3.00",
    "3.00,3.00"
)]
#[case::narrow_above_integer("select count(*) from t where d64 > 1 and d32 > n - n + 1", "2", "2")]
#[case::narrow_equal(
    "select d64 = 1, d64 = n, d64 in (1, 3, 4, 5) from t where n = 1",
    "false,false,false",
    "false,false,false"
)]
#[case::beyond_precision(
    "select six + six from t where n = 1",
    "120000000000000000000000000000000000000",
    "overflow"
)]
#[case::product_beyond_precision(
    "select eleven * twelve = 132 from t where n = 1",
    "true",
    "overflow"
)]
#[case::product("select round(fifteen * twelve, 2) from t where n = 1", "180.00", "overflow")]
#[case::far_apart(
    "select large > fifteen, large = twelve from t where n = 1",
    "true,false",
    "true,false"
)]
#[case::far_apart_remainder(
    "select large % twelve from t where n = 1",
    "4.000000000000000000",
    "4.000000000000000000"
)]
#[case::many_places("select cast(fine * fine as decimal(5,2)) from t where n = 1", "2.25", "2.25")]
#[case::mixed_widths("select cast(two * half as decimal(5,2)) from t where n = 1", "1.00", "1.00")]
#[case::widest(
    "select two + wide, two * wide, two = wide from t where n = 1",
    "4.00,4.00,true",
    "4.00,4.00,true"
)]
#[case::widest_case(
    "select case when n = 1 then three else wide end from t order by n",
    "3.00;2.00",
    "3.00;2.00"
)]
#[case::widest_join("select count(*) from t a join t b on a.two = b.wide", "4", "4")]
#[case::widest_subquery("select count(*) from t where two in (select wide from t)", "2", "2")]
#[case::union(
    "select large from t union select fifteen from t order by 1",
    FIFTEEN_AND_LARGE,
    FIFTEEN_AND_LARGE
)]
#[case::float_to_decimal("select cast(float as decimal(10,2)) from t where n = 1", "1.01", "1.01")]
fn stock_faults_are_mended(
    #[case] query: &str,
    #[case] by_ours: &str,
    #[case] by_datafusions: &str,
) {
    let statements = format!("{TABLE}{query}");
    assert_eq!(answer(&ours(), &statements), by_ours);
    assert_eq!(answer(&session(as_datafusion()), &statements), by_datafusions);
    assert_ne!(answer(&stock(), &statements), by_datafusions, "stock DataFusion has been mended");
}

const FIFTEEN_AND_LARGE: &str =
    "15.000000000000000000;1000000000000000000000000000000.000000000000000000";

/// These faults lie in DataFusion's types, so only our rules mend them.
#[rstest]
#[case::small_quotient("select one / many from t where n = 1", "0.000003333333333333")]
#[case::quotient("select two / three from t where n = 1", "0.666666666666666667")]
#[case::integer_quotient("select 7 / n from t where n = 2", "3.500000000000000000")]
#[case::literal(
    "select cast(12345678901234567890.123456789 as decimal(38,9))",
    "12345678901234567890.123456789"
)]
#[case::root("select sqrt(two), power(d64, 3) from t where n = 1", "1.414213562373095049,3.375000")]
#[case::median("select median(cast(n / 100.0 as decimal(3,2))) from t", "0.015")]
fn faults_of_types_stay_under_datafusions_rules(#[case] query: &str, #[case] by_ours: &str) {
    let statements = format!("{TABLE}{query}");
    assert_eq!(answer(&ours(), &statements), by_ours);
    assert_ne!(answer(&session(as_datafusion()), &statements), by_ours);
}

#[test]
fn datafusions_rules_keep_its_names_types_and_sound_values() {
    let columns = ["d32", "d64", "twelve", "three", "one", "half", "n"];
    let mut items = Vec::new();
    for (a, b) in columns.iter().flat_map(|a| columns.map(|b| (a, b))) {
        // Beside an integer, stock DataFusion cuts these to one.
        let is_faulty = [*a, b].contains(&"n") && (a.starts_with('d') || b.starts_with('d'));
        let signs = ["+", "-", "*", "/", "%", "<"].into_iter().filter(|_| !is_faulty);
        items.extend(signs.map(|sign| format!("{a} {sign} {b}")));
    }
    items.extend(
        columns
            .iter()
            .flat_map(|a| [format!("sum({a})"), format!("avg({a})"), format!("round({a}, 1)")]),
    );

    let (plain, mended) = (stock(), session(as_datafusion()));
    for context in [&plain, &mended] {
        run(context, &format!("{TABLE}select 1")).unwrap();
    }
    let mut compared = 0;
    for query in items.iter().map(|item| format!("select {item} from t where n = 2")) {
        let Ok(expected) = run(&plain, &query) else { continue };
        let column = expected[0].column(0);
        // It lets a product outgrow its precision, which is an error of ours.
        if decilane_arrow::from_arrow(column).is_ok() {
            let found = &run(&mended, &query).unwrap()[0];
            assert_eq!(found.column(0), column, "{query}");
            assert_eq!(found.schema().field(0).name(), expected[0].schema().field(0).name());
            compared += 1;
        }
    }
    assert!(compared > 200, "{compared}");
}

/// The types and values that Spark's documented rules give.
#[rstest]
#[case("two / three", DataType::Decimal128(23, 13), "0.6666666666667")]
#[case("fifteen * twelve", DataType::Decimal128(38, 6), "180.000000")]
#[case("two * 10", DataType::Decimal128(13, 2), "20.00")]
#[case("two + n", DataType::Decimal128(23, 2), "4.00")]
#[case("7 / n", DataType::Float64, "3.5")]
#[case("0.1 + 0.2", DataType::Decimal128(2, 1), "0.3")]
#[case("sum(two)", DataType::Decimal128(20, 2), "2.00")]
#[case("avg(two)", DataType::Decimal128(14, 6), "2.000000")]
#[case("sum(n)", DataType::Int64, "2")]
#[case("cast(d64 as int)", DataType::Int32, "1")]
fn sparks_rules(#[case] item: &str, #[case] data_type: DataType, #[case] value: &str) {
    let batches =
        run(&session(as_spark()), &format!("{TABLE}select {item} from t where n = 2")).unwrap();
    assert_eq!((batches[0].column(0).data_type(), &*crate::shown(&batches)), (&data_type, value));
}

#[rstest]
#[case("select six + six from t where n = 1", "overflow")]
#[case("select two / (n - 1) from t where n = 1", "division by zero")]
#[case("select peak + n from t where n = 1", "overflow")]
#[case("select cast(large as decimal(5,0)) from t where n = 1", "overflow")]
#[case("select sum(most) from t", "overflow")]
#[case("select sum(most) from t group by one", "overflow")]
fn spark_fails_or_gives_null(#[case] query: &str, #[case] error: &str) {
    let statements = format!("{TABLE}{query}");
    assert_eq!(answer(&session(as_spark()), &statements), error);
    let batches = run(&session(as_spark().null_on_failure()), &statements).unwrap();
    assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.column(0).null_count())), [1]);
}

#[test]
fn a_float_beside_a_literal_stays_a_float() {
    let query = format!(
        "{TABLE}select float * 2.5, cast(1e20 as double) > 0.1, cast(float as real) = 1.005 from t limit 1"
    );
    let batches = run(&ours(), &query).unwrap();
    assert_eq!(batches[0].column(0).data_type(), &DataType::Float64);
    assert_eq!(crate::shown(&batches), format!("{},true,true", 1.005 * 2.5));
}

#[test]
fn later_options_take_the_place_of_earlier_ones() {
    let context = session(as_spark());
    install_with(&context, SqlOptions::new().quotient_scale(6)).unwrap();
    assert_eq!(
        answer(&context, "select 2 / 3, avg(x) from (values (1), (1), (0)) as t(x)"),
        "0.666667,0.666667"
    );
    let schema = wait(context.sql("select 2 / 3")).unwrap().schema().clone();
    assert_eq!(schema.field(0).data_type(), &DataType::Decimal128(8, 6));
}

#[test]
fn options_that_do_not_go_together_are_refused() {
    assert!(install_with(&stock(), SqlOptions::new().null_on_failure()).is_err());
    assert!(install_with(&stock(), SqlOptions::new().quotient_scale(77)).is_err());
    assert!(
        install_with(&stock(), SqlOptions::new().type_rules(TypeRules::spark()).null_on_failure())
            .is_ok()
    );
}
