//! `in` and `case` over constants, against a search through the list.

use decilane_array::*;
use decilane_dtype::Result;
use decilane_expr::Query;
use rand::prelude::*;
use rstest::rstest;

fn shown(expression: &str, column: &ArrayRef) -> Result<Vec<String>> {
    let batch = Batch::from_columns([("x", column.clone())])?;
    let result = Query::parse([expression])?.plan(batch.schema())?.evaluate(&batch)?;
    Ok(result.columns()[0].to_scalars()?.iter().map(ToString::to_string).collect())
}

#[rstest]
#[case::text("utf8", |n| format!("{n:x}").repeat(n % 7 + 1), "'")]
#[case::integers("i64", |n| format!("{}", n as i64 - 40), "")]
#[case::cents("decimal(9,2)", |n| format!("{}.{}", n / 10, n % 10), "")]
#[case::wide("decimal(70,0)", |n| format!("{n}{}", "0".repeat(n % 60)), "")]
#[case::dates("date", |n| format!("{}-02-28", 1900 + n), "'")]
fn a_lookup_agrees_with_a_search(
    #[case] dtype: &str,
    #[case] spell: fn(usize) -> String,
    #[case] quote: &str,
    #[values(false, true)] as_dictionary: bool,
) {
    let rng = &mut SmallRng::seed_from_u64(4);
    let texts = Utf8Array::from_strs((0..100).map(spell), Validity::AllValid).unwrap();
    let known = cast(&texts.into_array(), &dtype.parse().unwrap(), CastOptions::new()).unwrap();
    let rows = Vec::from_iter(
        (0..2500).map(|_| rng.random_bool(0.9).then(|| rng.random_range(0..100u32))),
    );
    let validity = rows.iter().map(Option::is_some).collect();
    let codes = Vec::from_iter(rows.iter().map(|row| row.unwrap_or(0)));
    let codes = PrimitiveArray::try_new(codes, validity).unwrap().into_array();
    let mut column = DictArray::try_new(codes, known).unwrap().into_array();
    if !as_dictionary {
        column = column.execute::<Canonical>().unwrap().into_array();
    }

    // The same column serves every query, so a result that is kept for one must not serve another.
    for len in [1, 3, 5, 20, 20, 150] {
        let list = Vec::from_iter((0..len).map(|_| rng.random_range(0..130)));
        let items = Vec::from_iter(list.iter().map(|&n| format!("{quote}{}{quote}", spell(n))));
        let place =
            |row: &Option<u32>| row.map(|value| list.iter().position(|&n| n == value as usize));
        let expect = |expression: String, of_place: &dyn Fn(Option<Option<usize>>) -> String| {
            let expected = Vec::from_iter(rows.iter().map(place).map(of_place));
            assert!(shown(&expression, &column).unwrap() == expected, "{expression}");
        };
        let listed = items.join(", ");
        expect(format!("x in ({listed})"), &|place| {
            place.map_or("null".into(), |place| place.is_some().to_string())
        });
        expect(format!("x not in ({listed}, null)"), &|place| {
            place.flatten().map_or("null", |_| "false").into()
        });
        let branches = |test: &str| {
            String::from_iter(
                items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| format!("when {test}{item} then {at}.5 ")),
            )
        };
        expect(format!("case x {} else -1 end", branches("")), &|place| {
            place.flatten().map_or("-1.0".into(), |at| format!("{at}.5"))
        });
        expect(format!("case {} end", branches("x = ")), &|place| {
            place.flatten().map_or("null".into(), |at| format!("{at}.5"))
        });
    }
}

#[test]
fn a_list_of_20_000_addresses_works() {
    let address = |number: usize| format!("0x{:040x}", number * 0x9e37_79b9);
    let list = Vec::from_iter((0..20_000).map(|number| format!("'{}'", address(2 * number))));
    let rows = [0, 1, 39_998, 40_000].map(address);
    let column = Utf8Array::from_strs(rows, Validity::NonNullable).unwrap().into_array();
    let found = shown(&format!("x in ({})", list.join(", ")), &column).unwrap();
    assert_eq!(found, ["true", "false", "true", "false"]);
}

#[test]
fn a_constant_that_the_column_cannot_hold_matches_nothing() {
    let column = PrimitiveArray::from(vec![1i8, 2, 44]).into_array();
    let others = Vec::from_iter((50..70).map(|number| number.to_string())).join(", ");
    let found = shown(&format!("x in (1.5, 2.00, 300, {others})"), &column).unwrap();
    assert_eq!(found, ["false", "true", "false"]);
}

#[rstest]
#[case("bool", ["true", "false"], "true")]
#[case("f32", ["1", "2"], "1")]
#[case("f64", ["1", "2"], "1")]
#[case("i8", ["1", "2"], "1")]
#[case("uint256", ["1", "2"], "1")]
#[case("decimal(70,0)", ["1", "2"], "1")]
#[case("utf8", ["a", "b"], "'a'")]
#[case("binary", ["0x01", "0x02"], "'0x01'")]
#[case("date", ["2026-01-01", "2026-01-02"], "date '2026-01-01'")]
fn nulls_may_stand_in_a_list_of_any_type(
    #[case] dtype: &str,
    #[case] cells: [&str; 2],
    #[case] first: &str,
    #[values(1, 20)] null_count: usize,
) {
    let texts = Utf8Array::from_iter([Some(cells[0]), Some(cells[1]), None]).into_array();
    let column = cast(&texts, &dtype.parse().unwrap(), CastOptions::new()).unwrap();
    let result = |expression: String| shown(&expression, &column).unwrap();
    let (nulls, branches) = (", null".repeat(null_count), "when null then 1 ".repeat(null_count));
    assert_eq!(result(format!("x in ({first}{nulls})")), ["true", "null", "null"]);
    assert_eq!(result(format!("x not in ({first}{nulls})")), ["false", "null", "null"]);
    assert_eq!(result(format!("x in (null{nulls})")), ["null"; 3]);
    assert_eq!(result(format!("case x {branches} else 5 end")), ["5"; 3]);
}
