//! Plans that do not come from one plain query: data frames, views, parameters and serialised ones.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::expr_fn::{avg, sum};
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{col, lit, round};
use datafusion_proto::bytes::{
    logical_plan_from_bytes, logical_plan_to_bytes, physical_plan_from_bytes,
    physical_plan_to_bytes,
};
use decilane_datafusion::SqlOptions;
use rstest::rstest;

use crate::{answer, as_datafusion, as_spark, ours, run, session, shown, stock, wait};

const ROWS: &str = "(values (1, 'a', cast('1.00' as decimal(38,2))), (2, 'a', cast('0.00' as decimal(38,2))), \
    (3, 'b', cast('1.00' as decimal(38,2)))) as t(n, k, x)";

fn with_table(context: datafusion::prelude::SessionContext) -> datafusion::prelude::SessionContext {
    run(&context, &format!("create table t as select * from {ROWS}")).unwrap();
    context
}

#[test]
fn a_data_frame_is_as_exact_as_sql() {
    let context = with_table(ours());
    wait(async {
        let table = context.table("t").await.unwrap();
        let third = col("x") / lit(3);
        let rows = table.clone().select([round(vec![third.clone() * lit(3), lit(20)])]).unwrap();
        assert!(shown(&rows.collect().await.unwrap()).starts_with("1.00000000000000000000;0.0"));

        let totals =
            table.aggregate(vec![], vec![sum(third).alias("s"), avg(col("x")).alias("a")]).unwrap();
        let alone = totals.clone().collect().await.unwrap();
        assert_eq!(shown(&alone), "0.666666666666666667,0.666666666666666667");
        assert_eq!(
            Vec::from_iter(alone[0].schema().fields().iter().map(|field| field.name().clone())),
            ["s", "a"]
        );

        let doubled = totals
            .filter((col("a") * lit(3)).eq(lit(2)))
            .unwrap()
            .select([col("s") * lit(3)])
            .unwrap();
        assert_eq!(shown(&doubled.collect().await.unwrap()), "2.000000000000000000");
    });
}

#[rstest]
#[case::view(
    "create view v as select x / 3 * 3 as y from t; select sum(y) from v",
    "2.000000000000000000"
)]
#[case::insert(
    "create table u (y decimal(5,2)); insert into u select x / 8 from t where n = 1; select * from u",
    "0.13"
)]
#[case::insert_too_large(
    "create table u (y decimal(3,2)); insert into u values (99.5 * 2)",
    "overflow"
)]
#[case::create_as(
    "create table u as select x * x * x as y from t where n = 1; select * from u",
    "1.000000"
)]
#[case::prepared(
    "prepare p(decimal(5,2)) as select round(x / 3 * $1, 2) from t where n = 1; execute p(1.5 * 2)",
    "1.00"
)]
#[case::untyped_parameter(
    "prepare p as select round(x / $1, 2) from t where n = 1; execute p(3)",
    "0.33"
)]
#[case::recursive(
    "with recursive r as (select 1 as n union all select cast(n + 1 as bigint) from r where n < 3) select * from r",
    "1;2;3"
)]
#[case::materialized(
    "set datafusion.sql_parser.dialect = 'postgresql'; with m as materialized (select avg(x) * 3 as y from t) select a.y + b.y from m a, m b",
    "4.000000000000000000"
)]
#[case::correlated("select n from t where x > (select avg(x) from t u where u.k = t.k)", "1")]
#[case::rollup(
    "select k, round(avg(x) * 3, 2) from t group by rollup(k) order by k",
    "a,1.50;b,3.00;,2.00"
)]
fn other_statements_are_exact(#[case] statements: &str, #[case] expected: &str) {
    assert_eq!(answer(&with_table(ours()), statements), expected);
}

#[test]
fn a_parameter_may_be_given_later() {
    let context = with_table(ours());
    let rows = wait(async {
        let frame = context.sql("select round(x / $1 * 3, 2, 'down') from t where n = 1").await?;
        frame.with_param_values(vec![ScalarValue::Int64(Some(3))])?.collect().await
    });
    assert_eq!(shown(&rows.unwrap()), "1.00");
}

const QUERIES: [&str; 4] = [
    "select k, sum(x * n), avg(x), sum(distinct x + 1), sum(distinct n), median(x) from TABLE group by k order by k",
    "select round(x / 3 * n, 2), -n, abs(x - 2), cast(x / 7 as int), coalesce(x / n, 0) from TABLE order by n",
    "select sum(x / 3) over (order by n), avg(x) over (order by n rows 1 preceding) from TABLE order by n",
    "select sum(x) / count(*), round(100 * sum(x / n), 1) from TABLE where x / n < 2 having avg(x) > 0.5",
];

#[rstest]
fn columns_keep_their_names_and_planned_types(#[values(0, 1, 2, 3)] index: usize) {
    let query = QUERIES[index].replace("TABLE", ROWS);
    let mut reading_decimals = stock().state();
    reading_decimals.config_mut().options_mut().sql_parser.parse_float_as_decimal = true;
    let usual = wait(reading_decimals.create_logical_plan(&query)).unwrap();
    let frame = wait(ours().sql(&query)).unwrap();
    let planned = frame.schema().clone();
    let found = wait(frame.collect()).unwrap()[0].schema();
    for ((found, planned), usual) in
        found.fields().iter().zip(planned.fields()).zip(usual.schema().fields())
    {
        assert_eq!((found.name(), found.data_type()), (usual.name(), planned.data_type()));
    }
}

#[rstest]
fn plans_survive_serialising(
    #[values(SqlOptions::new(), as_datafusion(), as_spark().null_on_failure())] options: SqlOptions,
    #[values(QUERIES[0], QUERIES[1], QUERIES[2], QUERIES[3], "select allocate(1, n, 2) over (order by n) from TABLE order by n")]
    query: &str,
) {
    let query = query.replace("TABLE", ROWS);
    let (client, worker, lacking) = (session(options), session(options), stock());
    let expected = shown(&run(&client, &query).unwrap());
    wait(async {
        let frame = client.sql(&query).await.unwrap();
        let optimized = frame.clone().into_optimized_plan().unwrap();
        for plan in [frame.logical_plan(), &optimized] {
            let bytes = logical_plan_to_bytes(plan).unwrap();
            let again = logical_plan_from_bytes(&bytes, &worker.task_ctx()).unwrap();
            let rows = worker.execute_logical_plan(again).await.unwrap().collect().await.unwrap();
            assert_eq!(shown(&rows), expected);
        }
        let bytes = logical_plan_to_bytes(&optimized).unwrap();
        let refusal = logical_plan_from_bytes(&bytes, &lacking.task_ctx()).unwrap_err();
        assert!(refusal.to_string().contains("decilane_"), "{refusal}");

        let bytes = physical_plan_to_bytes(frame.create_physical_plan().await.unwrap()).unwrap();
        let again = physical_plan_from_bytes(&bytes, &worker.task_ctx()).unwrap();
        assert_eq!(shown(&collect(again, worker.task_ctx()).await.unwrap()), expected);
        let refusal = physical_plan_from_bytes(&bytes, &lacking.task_ctx()).unwrap_err();
        assert!(refusal.to_string().contains("decilane_"), "{refusal}");
    });
}

#[test]
fn a_whole_formula_is_one_call_and_a_far_apart_join_is_hashed() {
    let context = with_table(ours());
    let physical = |query: &str| {
        let plan = wait(async { context.sql(query).await?.create_physical_plan().await }).unwrap();
        displayable(Arc::as_ref(&plan)).indent(false).to_string()
    };
    let formula = physical("select round(x * (n / 365) * 30 + 1, 2) as y from t");
    assert_eq!(formula.matches("decilane_").count(), 1, "{formula}");
    let join = physical("select a.n from t a join t b on a.x = cast(b.n as decimal(76,0))");
    assert!(join.contains("HashJoinExec") && join.contains("decilane_key"), "{join}");
}

/// Nearly every row has a key of its own, so that DataFusion passes rows on as states.
#[rstest]
fn subtotals_pass_between_partitions(#[values(18, 19, 20, 38, 57, 58)] digits: usize) {
    let (most, zeros) = ("9".repeat(digits), "0".repeat(digits - 1));
    let query = format!(
        "set datafusion.execution.skip_partial_aggregation_probe_rows_threshold = 10;
        set datafusion.execution.batch_size = 64;
        create table t as select case when value % 1000 = 7 then 0 else value end as k, value as n,
            cast(case when value > 1 then '{most}' end as decimal({digits},0)) as x
            from generate_series(1, 10000);
        select sum(x) filter (where n <> 9007) + 9, count(x), sum(x) + 10 from t group by k
            having count(*) > 1 or min(n) = 1 order by k"
    );
    assert_eq!(answer(&ours(), &query), format!("90{zeros},10,100{zeros};,0,"));
}

#[test]
fn a_window_slides_over_nulls() {
    let query = "select sum(x) over (order by n rows 1 preceding) from
        (values (1, 1.50), (2, null), (3, null), (4, -2.25), (5, 4.00)) t (n, x) order by n";
    for context in [ours(), session(as_spark())] {
        assert_eq!(answer(&context, query), "1.50;1.50;;-2.25;1.75");
    }
}
