//! Random formulas, against exact fractions.

use std::cmp::Ordering;

use decilane_array::{Array, ArrayRef, Batch, Bitmap, BoolArray, PrimitiveArray, Validity};
use decilane_dtype::{CompareOp, DType, ErrorKind, NumericOp, Result, Rounding};
use decilane_expr::Query;
use num_bigint::BigInt;
use rand::prelude::*;

use crate::column::{Column, assert_rows, at_every_level, big, type_of};
use crate::oracle::{Exact, Outcome, Type, text};

const GROUPS: usize = 3;

/// More digits than any value here has.
const UNLIMITED: i32 = 1000;

/// `Ok(None)` is null.
type Row = Result<Option<Exact>, ErrorKind>;

#[derive(Clone)]
struct Formula {
    text: String,
    rows: Vec<Row>,
    has_quotient: bool,
}

impl Formula {
    fn constant(unscaled: i64, scale: i32, len: usize) -> Self {
        let unscaled = BigInt::from(unscaled);
        let rows = vec![Ok(Some(Exact::new(&unscaled, scale))); len];
        Self { text: format!("({})", text(&unscaled, scale)), rows, has_quotient: false }
    }

    /// `row` is given the operands' values in one row.
    fn of(text: String, operands: &[&Self], row: impl Fn(Vec<Row>) -> Row) -> Self {
        let in_row = |index: usize| operands.iter().map(|each| each.rows[index].clone()).collect();
        let rows = (0..operands[0].rows.len()).map(|index| row(in_row(index))).collect();
        Self { text, rows, has_quotient: operands.iter().any(|each| each.has_quotient) }
    }

    /// It fails where an operand does, and is otherwise null where one is.
    fn strict(text: String, operands: &[&Self], value: impl Fn(&[Exact]) -> Row) -> Self {
        Self::of(text, operands, |rows| {
            let values = rows.into_iter().collect::<Result<Vec<_>, _>>()?;
            values.into_iter().collect::<Option<Vec<_>>>().map_or(Ok(None), |all| value(&all))
        })
    }

    fn apply(&self, op: NumericOp, other: &Self) -> Self {
        let text = format!("({} {op} {})", self.text, other.text);
        let formula = Self::strict(text, &[self, other], |x| x[0].apply(op, &x[1]).map(Some));
        Self { has_quotient: formula.has_quotient || op == NumericOp::Div, ..formula }
    }

    fn abs(&self) -> Self {
        Self::strict(format!("abs({})", self.text), &[self], |x| Ok(Some(magnitude(&x[0]))))
    }

    fn power(&self, exponent: i32) -> Self {
        let op = if exponent < 0 { NumericOp::Div } else { NumericOp::Mul };
        let formula = Self::strict(format!("power({}, {exponent})", self.text), &[self], |x| {
            (0..exponent.abs())
                .try_fold(Exact::whole(1), |power, _| power.apply(op, &x[0]))
                .map(Some)
        });
        Self { has_quotient: formula.has_quotient || exponent < 0, ..formula }
    }

    fn extreme(&self, wanted: Ordering, other: &Self) -> Self {
        let name = if wanted.is_lt() { "least" } else { "greatest" };
        Self::of(format!("{name}({}, {})", self.text, other.text), &[self, other], |x| {
            let values = [x[0].clone()?, x[1].clone()?].into_iter().flatten();
            Ok(values.reduce(|a, b| if a.compare(&b) == wanted { a } else { b }))
        })
    }

    fn random(rng: &mut SmallRng, leaves: &[Self], size: usize) -> Self {
        if size <= 1 {
            return leaves.choose(rng).expect("a leaf").clone();
        }
        let left = rng.random_range(1..size);
        let (a, b) = (Self::random(rng, leaves, left), Self::random(rng, leaves, size - left));
        let are_in = |order, x: &Option<Exact>, y: &Option<Exact>| {
            x.as_ref().zip(y.as_ref()).is_some_and(|(x, y)| x.compare(y) == order)
        };
        match rng.random_range(0..20) {
            0 => a.abs().apply(NumericOp::Sub, &b),
            1 => Self::strict(format!("(-{})", a.text), &[&a], |x| Ok(Some(negated(&x[0])))),
            2 => a.power(rng.random_range(-3..=3)),
            3 => a.extreme(*[Ordering::Less, Ordering::Greater].choose(rng).expect("one"), &b),
            4 => Self::of(format!("coalesce({}, {})", a.text, b.text), &[&a, &b], |x| {
                x[0].clone()?.map_or(x[1].clone(), |value| Ok(Some(value)))
            }),
            5 => {
                let text = format!("nullif({}, {})", a.text, b.text);
                let formula = Self::of(text, &[&a, &b], |x| {
                    let (value, other) = (x[0].clone()?, x[1].clone()?);
                    Ok(value.clone().filter(|_| !are_in(Ordering::Equal, &value, &other)))
                });
                Self { has_quotient: a.has_quotient, ..formula }
            }
            6 => {
                let tested = Self::random(rng, leaves, left.min(2));
                let text =
                    format!("case when {} > 0 then {} else {} end", tested.text, a.text, b.text);
                let formula = Self::of(text, &[&tested, &a, &b], |x| {
                    let is_positive =
                        are_in(Ordering::Greater, &x[0].clone()?, &Some(Exact::whole(0)));
                    x[if is_positive { 1 } else { 2 }].clone()
                });
                Self { has_quotient: a.has_quotient || b.has_quotient, ..formula }
            }
            7..9 => a.apply(NumericOp::Add, &b),
            9..11 => a.apply(NumericOp::Sub, &b),
            11..15 => a.apply(NumericOp::Mul, &b),
            _ => a.apply(NumericOp::Div, &b),
        }
    }

    fn outcomes(&self, end: impl Fn(&Exact) -> Outcome) -> Vec<Option<Outcome>> {
        let outcome = |row: &Row| Some(row.clone().transpose()?.and_then(|value| end(&value)));
        self.rows.iter().map(outcome).collect()
    }
}

fn negated(value: &Exact) -> Exact {
    Exact::whole(0).apply(NumericOp::Sub, value).expect("a difference")
}

fn magnitude(value: &Exact) -> Exact {
    if value.compare(&Exact::whole(0)).is_lt() { negated(value) } else { value.clone() }
}

/// The columns `c0`, `c1` and so on, and the `key` of each row's group.
struct Table(Vec<(String, ArrayRef)>);

impl Table {
    /// Runs an expression on the rows of `keep`.
    fn evaluate(&self, expression: &str, keep: &Bitmap, keys: &[&str]) -> Result<ArrayRef> {
        let keep = BoolArray::try_new(keep.clone(), Validity::NonNullable)?.into_array();
        let batch = Batch::from_columns(self.0.iter().cloned().chain([("keep".into(), keep)]))?;
        let query = Query::parse([expression])?.filter("keep")?.group_by(keys.iter().copied());
        Ok(query.plan(batch.schema())?.evaluate(&batch)?.columns()[keys.len()].clone())
    }

    fn type_of(&self, expression: &str) -> Result<DType> {
        let none = Bitmap::from_iter(vec![false; self.0[0].1.len()]);
        Ok(self.evaluate(expression, &none, &[])?.dtype().clone())
    }

    /// The first failing row must be named, and the others be right once a filter leaves those out.
    fn assert_gives(&self, expression: &str, outcomes: &[Option<Outcome>]) {
        let types = Vec::from_iter(self.0.iter().map(|(_, column)| column.dtype().to_string()));
        let what = &format!("{expression} on {types:?}");
        let cause = |outcome: &Option<Outcome>| outcome.clone()?.err();
        let failure = (0..).zip(outcomes).find_map(|(row, each)| Some((cause(each)?, Some(row))));
        let all = Bitmap::from_iter(outcomes.iter().map(|_| true));
        let sound = Bitmap::from_iter(outcomes.iter().map(|each| cause(each).is_none()));
        let expected =
            Vec::from_iter(outcomes.iter().filter_map(|each| each.clone().transpose().ok()));
        at_every_level(|| {
            if failure.is_some() {
                let error = self.evaluate(expression, &all, &[]).err();
                assert_eq!(error.map(|error| (error.kind(), error.row())), failure, "{what}");
            }
            let result = self.evaluate(expression, &sound, &[]);
            assert_rows(&result.unwrap_or_else(|error| panic!("{what}: {error}")), &expected, what);
        });
    }

    /// The rows that have a value of up to 60 digits are aggregated by key.
    fn assert_total(&self, aggregate: &str, formula: &Formula, scale: i32, mode: Rounding) {
        let is_kept = |row: &Row| {
            row.as_ref()
                .is_ok_and(|row| row.iter().all(|x| x.rounded((60, 0), Rounding::Up).is_ok()))
        };
        let keep = Bitmap::from_iter(formula.rows.iter().map(is_kept));
        let expression = format!("round({aggregate}({}), {scale}, '{mode}')", formula.text);
        let totals = self.evaluate(&expression, &keep, &["key"]).and_then(|all| all.to_scalars());
        let mut totals = totals.unwrap_or_else(|error| panic!("{expression}: {error}")).into_iter();
        for group in 0..GROUPS {
            let rows = Vec::from_iter(
                formula.rows.iter().skip(group).step_by(GROUPS).filter(|row| is_kept(row)),
            );
            if rows.is_empty() {
                continue;
            }
            let found = totals.next().expect("a row for each group").as_integer().map(big);
            let values = Vec::from_iter(rows.into_iter().filter_map(|row| row.clone().ok()?));
            let count = Exact::whole(values.len() as i64);
            let sum = values.into_iter().reduce(|a, b| a.apply(NumericOp::Add, &b).expect("a sum"));
            let Some(sum) = sum else {
                assert_eq!(found, None, "{expression}");
                continue;
            };
            let total =
                if aggregate == "avg" { sum.apply(NumericOp::Div, &count) } else { Ok(sum) };
            let allowed =
                roundings_of_total(&total.expect("it has rows"), &count, (76, scale), mode);
            assert!(allowed.contains(&found), "{expression}: {found:?} is none of {allowed:?}");
        }
    }
}

/// That of the total and, if it is within the error of its rows from a boundary, that of the boundary.
fn roundings_of_total(
    total: &Exact,
    rows: &Exact,
    to: Type,
    mode: Rounding,
) -> Vec<Option<BigInt>> {
    let apply = |a: &Exact, op, b: &Exact| a.apply(op, b).expect("no divisor is zero");
    let halves = apply(total, NumericOp::Mul, &Exact::whole(2))
        .rounded((UNLIMITED, to.1), Rounding::HalfEven);
    let boundary =
        apply(&Exact::new(&halves.expect("it fits"), to.1), NumericOp::Div, &Exact::whole(2));
    let error = apply(rows, NumericOp::Mul, &Exact::new(&1.into(), to.1 + 20));
    let is_near = magnitude(&apply(total, NumericOp::Sub, &boundary)).compare(&error).is_le();
    let candidates = [total].into_iter().chain(is_near.then_some(&boundary));
    candidates.map(|value| value.rounded(to, mode).ok()).collect()
}

pub(crate) fn check(columns: &[Column], rng: &mut SmallRng) {
    let len = columns[0].len();
    let mut leaves = Vec::from_iter(columns.iter().enumerate().map(|(index, column)| Formula {
        text: format!("c{index}"),
        rows: (0..len).map(|row| Ok(column.exact(row))).collect(),
        has_quotient: false,
    }));
    let named =
        leaves.iter().zip(columns).map(|(leaf, own)| (leaf.text.clone(), own.array.clone()));
    let keys = PrimitiveArray::from(Vec::from_iter((0..len).map(|row| (row % GROUPS) as u8)));
    let table = Table(named.chain([("key".into(), keys.into_array())]).collect());
    // Halves and eighths make ties.
    let constants =
        [(2, 0), (8, 0), (-3, 0), (365, 0), (0, 0), (125, 2), (1, 3), (1, -18), (100, 0)];
    leaves.extend_from_within(..);
    leaves.extend(
        constants.choose_multiple(rng, 2).map(|&(x, scale)| Formula::constant(x, scale, len)),
    );

    let size = rng.random_range(2..8);
    let formula = Formula::random(rng, &leaves, size);
    let (text, mode) = (&formula.text, *Rounding::ALL.choose(rng).expect("a mode"));
    let scale = if rng.random() { rng.random_range(0..5) } else { rng.random_range(-3..40) };

    // A quotient's type must hold every result of up to 76 digits.
    let rounded = format!("round({text}, {scale}, '{mode}')");
    let own_type = table.type_of(&rounded).unwrap_or_else(|error| panic!("{rounded}: {error}"));
    let own_type = type_of(own_type.as_decimal().expect("what is rounded is a decimal"));
    let to = if formula.has_quotient { (76, scale) } else { own_type };
    assert!(own_type.1 <= scale, "{rounded}");
    table.assert_gives(&rounded, &formula.outcomes(|value| value.rounded(to, mode)));

    let to = (rng.random_range(scale.max(1)..=76), scale);
    let outcomes = formula.outcomes(|value| value.rounded(to, Rounding::HalfUp));
    table.assert_gives(&format!("cast({text} as decimal({},{scale}))", to.0), &outcomes);
    let forgiven =
        outcomes.into_iter().map(|each| each.filter(|own| *own != Err(ErrorKind::Overflow)));
    table.assert_gives(
        &format!("try_cast({text} as decimal({},{scale}))", to.0),
        &Vec::from_iter(forgiven),
    );

    if let (true, Ok(bare)) = (formula.has_quotient, table.type_of(text)) {
        // A choice such as `least(c0, 8 / 2)` stays a `uint256`, and then has nothing to round.
        let to = bare.as_decimal().map_or((UNLIMITED, 0), type_of);
        let is_whole =
            |value: &Exact| value.rounded(to, Rounding::Down) == value.rounded(to, Rounding::Up);
        let mut values = formula.rows.iter().flatten().flatten();
        assert!(bare.as_decimal().is_some() || values.all(is_whole), "{text} is {bare}");
        table.assert_gives(text, &formula.outcomes(|value| value.rounded(to, Rounding::Down)));
    }

    // The second side is often equal to the first, though no step of it is.
    let seven = Formula::constant(7, 0, len);
    let other = match rng.random() {
        true => formula.apply(NumericOp::Div, &seven).apply(NumericOp::Mul, &seven),
        false => Formula::random(rng, &leaves, 2),
    };
    let op = *CompareOp::ALL.choose(rng).expect("a comparison");
    let holds =
        |difference: &Exact| Ok(i32::from(op.holds(difference.compare(&Exact::whole(0)))).into());
    let test = format!("{text} {op} {}", other.text);
    let as_number = format!("case when {test} then 1 when not ({test}) then 0 end");
    table.assert_gives(&as_number, &formula.apply(NumericOp::Sub, &other).outcomes(holds));

    let (square, places) = (formula.abs(), scale.abs());
    let root = format!("round(sqrt({}), {places}, '{mode}')", square.text);
    table.assert_gives(
        &root,
        &square.outcomes(|x| x.beside_root(places).rounded((76, places), mode)),
    );

    table.assert_total("sum", &formula.apply(NumericOp::Div, &seven), scale.clamp(0, 10), mode);
    table.assert_total("avg", &formula, scale.clamp(0, 10), mode);
}
