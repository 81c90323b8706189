//! Formulas, ranges and predicates on distinct values give what plain evaluation gives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use decilane_array::*;
use decilane_dtype::{DType, ErrorKind, Result, i256};
use decilane_expr::Query;
use decilane_lanes::SimdLevel;
use num_bigint::BigInt;
use rand::prelude::*;
use rstest::rstest;

fn evaluate(expression: &str, batch: &Batch) -> Result<ArrayRef> {
    Ok(Query::parse([expression])?.plan(batch.schema())?.evaluate(batch)?.columns()[0].clone())
}

fn listed(dtype: &str, rows: &str) -> ArrayRef {
    let texts =
        Utf8Array::from_iter(rows.split(' ').map(|row| Some(row).filter(|&row| row != "_")));
    cast(&texts.into_array(), &dtype.parse().unwrap(), CastOptions::new()).unwrap()
}

fn show(array: &ArrayRef) -> String {
    let rows = array.to_scalars().unwrap();
    Vec::from_iter(rows.iter().map(|row| if row.is_null() { "_".into() } else { row.to_string() }))
        .join(" ")
}

/// The text of an expression, its scale, and its unscaled value in each row.
type Known = (String, u32, Vec<Option<BigInt>>);

fn any_tree(rng: &mut SmallRng, leaves: &[Known], size: usize) -> Known {
    if size == 1 {
        return leaves.choose(rng).unwrap().clone();
    }
    let left = rng.random_range(1..size);
    let (a, b) = (any_tree(rng, leaves, left), any_tree(rng, leaves, size - left));
    let op = *['+', '-', '-', '*'].choose(rng).unwrap();
    let op = if size > 4 && op == '*' { '+' } else { op };
    let scale = if op == '*' { a.1 + b.1 } else { a.1.max(b.1) };
    let values = a.2.iter().zip(&b.2).map(|(x, y)| {
        let (x, y) = (x.as_ref()?, y.as_ref()?);
        let aligned = |value: &BigInt, own: u32| value * BigInt::from(10).pow(scale - own);
        Some(match op {
            '+' => aligned(x, a.1) + aligned(y, b.1),
            '-' => aligned(x, a.1) - aligned(y, b.1),
            _ => x * y,
        })
    });
    (format!("({} {op} {})", a.0, b.0), scale, values.collect())
}

#[test]
fn formulas_match_big_integers_on_both_sides_of_64_bits() {
    let rng = &mut SmallRng::seed_from_u64(6);
    for _ in 0..600 {
        let len = *[1, 37, 128, 200].choose(rng).unwrap();
        let (mut leaves, mut columns) = (Vec::new(), Vec::new());
        for index in 0..rng.random_range(1..12) {
            let (bits, scale) =
                (*[3, 7, 14, 15, 29, 30, 31, 32, 55].choose(rng).unwrap(), rng.random_range(0..3));
            let null_share = if rng.random() { 0.0 } else { 0.1 };
            let rows = Vec::from_iter((0..len).map(|_| {
                let choices =
                    [-1i64 << bits, (1 << bits) - 1, rng.random_range(-1 << bits..1 << bits)];
                (!rng.random_bool(null_share)).then(|| *choices.choose(rng).unwrap())
            }));
            let (values, dtype) =
                (rows.iter().map(|row| row.unwrap_or(i64::MIN)), format!("decimal(17,{scale})"));
            let array = DecimalArray::try_new(
                Vec::from_iter(values),
                dtype.parse().unwrap(),
                rows.iter().map(Option::is_some).collect(),
            );
            columns.push((format!("c{index}"), array.unwrap().into_array()));
            leaves.push((
                format!("c{index}"),
                scale,
                rows.iter().map(|row| row.map(BigInt::from)).collect(),
            ));
        }
        leaves.push(("1".into(), 0, vec![Some(1.into()); len]));
        leaves.push(("2.5".into(), 1, vec![Some(25.into()); len]));
        let size = rng.random_range(2..14);
        let ((text, _, expected), batch) =
            (any_tree(rng, &leaves, size), Batch::from_columns(columns).unwrap());
        for level in SimdLevel::available() {
            let result =
                level.scope(|| evaluate(&text, &batch)).unwrap().execute::<DecimalArray>().unwrap();
            let big = |value: i256| BigInt::from_signed_bytes_le(&value.to_le_bytes());
            assert_eq!(
                Vec::from_iter((0..len).map(|row| result.unscaled(row).map(big))),
                expected,
                "{text} at {level}"
            );
        }
    }
}

#[rstest]
#[case("a * b", "-2147483648", "-4294967296", "9223372036854775808")]
#[case("a * b", "-2147483648", "-2147483648", "4611686018427387904")]
#[case("a * a + b * b", "-2147483648", "-2147483648", "9223372036854775808")]
#[case("a - b - b", "4611686018427387903", "-4611686018427387904", "13835058055282163711")]
#[case("a + 0.1 * b", "922337203685477581", "0", "922337203685477581.0")]
fn a_formula_does_not_wrap_at_64_bits(
    #[case] formula: &str,
    #[case] a: &str,
    #[case] b: &str,
    #[case] expected: &str,
) {
    let columns = [("a", listed("decimal(19,0)", a)), ("b", listed("decimal(19,0)", b))];
    assert_eq!(show(&evaluate(formula, &Batch::from_columns(columns).unwrap()).unwrap()), expected);
}

#[test]
fn an_inner_operator_fails_even_where_the_formula_is_null() {
    let columns = [("a", listed("decimal(76,0)", "1 1e40")), ("b", listed("decimal(3,0)", "1 _"))];
    let error = evaluate("a * a + b", &Batch::from_columns(columns).unwrap()).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(1)));
    assert!(error.to_string().contains("`multiply("), "{error}");
}

#[rstest]
#[case("x < 1.495", "true true false false _")]
#[case("x <= 1.495", "true true false false _")]
#[case("x > 1.495", "false false true true _")]
#[case("x >= -1.505", "true true true true _")]
#[case("x > -1.5", "false true true true _")]
#[case("x = 1.495", "false false false false _")]
#[case("x != 1.495", "true true true true _")]
#[case("1.5 = x", "false false true false _")]
#[case("1.5 > x", "true true false false _")]
#[case("x < 1e75", "true true true true _")]
#[case("x < -1e75", "false false false false _")]
#[case("x > 1e-70", "false true true true _")]
#[case("x > 0 and x != 1.5 and x <= 1.51", "false true false true _")]
#[case("x > 0 and x between -9 and 1.5 and x >= 1.5", "false false true false _")]
#[case("x between 2 and 1", "false false false false _")]
#[case("x < 0 or x > 1.5", "true false false true _")]
fn ranges_hold_at_any_scale(
    #[case] expression: &str,
    #[case] expected: &str,
    #[values("decimal(4,2)", "decimal(38,2)", "decimal(76,60)")] dtype: &str,
) {
    let batch = Batch::from_columns([("x", listed(dtype, "-1.5 1.49 1.5 1.51 _"))]).unwrap();
    assert_eq!(show(&evaluate(expression, &batch).unwrap()), expected);
}

/// A dictionary that counts how often its rows are decoded.
#[derive(Debug)]
struct Watched(ArrayRef, Arc<AtomicUsize>);

impl Array for Watched {
    fn encoding_id(&self) -> &str {
        "test.watched"
    }

    fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn validity(&self) -> Result<Validity> {
        self.0.validity()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.execute()
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        self.0.encoding().map_distinct(map)
    }
}

#[rstest]
#[case("x > 1 and x < 3", "false true _ _ true false", false)]
#[case("x * 2 in (4, 8) and y > 0", "false true _ false true true", false)]
#[case("x is null or x = 1", "true false true true false false", false)]
#[case("coalesce(x, 2) = 2", "false true true true true false", false)]
#[case(
    "case when x > 1 then 8 / x > 3 when x is null then true end",
    "_ true true true true false",
    false
)]
#[case("y > 1 and x * 3 = 6", "false true _ false true false", false)]
#[case("cast(x as utf8) >= '2'", "false true _ _ true true", false)]
// No row has the value 0, and none that is looked at has 1.
#[case("8 / x > 3", "true true _ _ true false", true)]
#[case("y > 1 and 1 / (x - 1) > 0.5", "false true _ false true false", true)]
fn a_predicate_on_a_dictionary_decodes_no_rows(
    #[case] expression: &str,
    #[case] expected: &str,
    #[case] decodes: bool,
) {
    let dictionary =
        DictArray::try_new(listed("u8", "0 1 2 _ 1 4"), listed("decimal(3,0)", "1 2 _ 0 4"))
            .unwrap();
    let (count, y) = (Arc::new(AtomicUsize::new(0)), listed("i8", "1 2 3 0 5 6"));
    let plain = dictionary.to_canonical().unwrap().into_array();
    for x in [plain, Watched(dictionary.into_array(), count.clone()).into_array()] {
        let batch = Batch::from_columns([("x", x), ("y", y.clone())]).unwrap();
        assert_eq!(show(&evaluate(expression, &batch).unwrap()), expected);
    }
    assert_eq!(count.load(Ordering::Relaxed) > 0, decodes);
}

/// Few rows pass, so the filter runs first and the rest on those rows alone.
#[rstest]
#[case("n * 2", "n % 5000 = 4999", Ok("9998 19998 29998 39998"))]
#[case("sum(case when n > 6000 then n end)", "n % 5000 = 4999", Ok("44997"))]
#[case("name", "n > 19997", Ok("19998 19999"))]
#[case("count(*)", "n < 0", Ok("0"))]
#[case("1 / (n - 14999)", "n % 5000 = 4999", Err(14_999))]
#[case("sum(1 / (n - 14999))", "n % 5000 = 4999", Err(14_999))]
#[case("1 / (n - 4999)", "n % 5000 = 4999 + 0 / (n - 12000)", Err(4_999))]
#[case("1 / (n - 14999)", "n % 5000 = 4999 + 0 / (n - 12000)", Err(12_000))]
fn a_selective_filter_keeps_values_and_the_rows_of_errors(
    #[case] output: &str,
    #[case] filter: &str,
    #[case] expected: Result<&str, u64>,
) {
    let numbers = PrimitiveArray::from(Vec::from_iter(0..20_000i32)).into_array();
    let names = cast(&numbers, &"utf8".parse().unwrap(), CastOptions::new()).unwrap();
    let batch = Batch::from_columns([("name", names), ("n", numbers)]).unwrap();
    let plan =
        Query::parse([output]).unwrap().filter(filter).unwrap().plan(batch.schema()).unwrap();
    let found = plan.evaluate(&batch).map(|result| show(&result.columns()[0]));
    assert_eq!(found.map_err(|error| error.row().unwrap()), expected.map(str::to_owned));
}
