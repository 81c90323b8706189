//! Whether any value of a list may lie in a range, for many ranges in turn.

use std::cmp::Ordering;
use std::sync::{Mutex, PoisonError};

use decilane_dtype::{CompareOp, DType, Scalar};

use super::range::{ValueRange, made_alike, order, order_of_alike};

#[derive(Debug)]
pub(super) struct List {
    values: Vec<Scalar>,
    /// One for each type of bound so far. The files of a table may differ in it.
    sorted: Mutex<Vec<Sorted>>,
}

impl List {
    pub(super) fn new(mut values: Vec<Scalar>) -> Self {
        // A null equals nothing, and has no place in an order.
        values.retain(|value| !value.is_null());
        Self { values, sorted: Mutex::default() }
    }

    pub(super) fn may_meet(&self, range: &ValueRange) -> bool {
        if range.has_only_nulls {
            return false;
        }
        let Some(bound) = range.least.iter().chain(&range.greatest).find(|bound| !bound.is_null())
        else {
            return true;
        };
        let mut sorted = self.sorted.lock().unwrap_or_else(PoisonError::into_inner);
        let known = sorted.iter().position(|sorted| sorted.bound_type == *bound.dtype());
        let place = known.unwrap_or_else(|| {
            sorted.push(Sorted::new(&self.values, bound));
            sorted.len() - 1
        });
        sorted[place].may_meet(range)
    }
}

/// A list in the order of the bounds of one type.
#[derive(Debug)]
struct Sorted {
    bound_type: DType,
    /// `None` if a value has no certain place, and so may lie in any range.
    values: Option<Vec<Scalar>>,
}

impl Sorted {
    fn new(values: &[Scalar], bound: &Scalar) -> Self {
        let placed = |value| {
            let alike = made_alike(bound, value)?;
            order_of_alike(bound, &alike).map(|_| alike.into_owned())
        };
        let mut values: Option<Vec<_>> = values.iter().map(placed).collect();
        if let Some(values) = &mut values {
            values.sort_unstable_by(|a, b| order_of_alike(a, b).unwrap_or(Ordering::Equal));
        }
        Self { bound_type: bound.dtype().clone(), values }
    }

    fn may_meet(&self, range: &ValueRange) -> bool {
        let is_below = |value: &Scalar| {
            range.least.as_ref().and_then(|least| order(least, value)) == Some(Ordering::Greater)
        };
        self.values.as_ref().is_none_or(|values| {
            let lowest_left = values.get(values.partition_point(is_below));
            lowest_left.is_some_and(|value| range.may_compare(CompareOp::Eq, value))
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rstest::rstest;

    use super::*;

    fn parsed(text: String, dtype: &str) -> Scalar {
        Scalar::parse(&text, &dtype.parse().unwrap()).unwrap()
    }

    fn day(number: i64) -> String {
        format!("{}-03-{:02}", 1900 + number / 20, 1 + number % 20)
    }

    /// Each form keeps the order of the numbers.
    type Form = fn(i64) -> Scalar;

    const INTEGER: Form = |number| (number - 500).into();
    const DECIMAL: Form =
        |number| parsed((number - 500).to_string(), &format!("decimal(70,{})", number % 3 * 30));
    const TEXT: Form = |number| parsed(format!("é{number:04}"), "utf8");
    const DATE: Form = |number| parsed(day(number), "date");
    const DATE_AS_TEXT: Form = |number| parsed(day(number), "utf8");
    const MIDNIGHT: Form = |number| parsed(format!("{} 00:00:00", day(number)), "timestamp(ms)");

    #[rstest]
    #[case(INTEGER, INTEGER)]
    #[case(INTEGER, DECIMAL)]
    #[case(DECIMAL, INTEGER)]
    #[case(TEXT, TEXT)]
    #[case(DATE, DATE)]
    #[case(DATE, DATE_AS_TEXT)]
    #[case(DATE, MIDNIGHT)]
    #[case(MIDNIGHT, DATE)]
    fn a_list_meets_the_ranges_that_hold_one_of_its_values(
        #[case] bound_of: Form,
        #[case] value_of: Form,
    ) {
        let rng = &mut SmallRng::seed_from_u64(15);
        let numbers = Vec::from_iter((0..60).map(|_| rng.random_range(50..950)));
        let null = Scalar::null(&DType::Null);
        let list = List::new(numbers.iter().copied().map(value_of).chain([null]).collect());
        for low in 0..1000 {
            let high = low + rng.random_range(0..12);
            let [least, greatest] = [low, high].map(|end| rng.random_bool(0.9).then_some(end));
            let range = ValueRange::default().bounds(least.map(bound_of), greatest.map(bound_of));
            let within = least.unwrap_or(i64::MIN)..=greatest.unwrap_or(i64::MAX);
            let expected = numbers.iter().any(|number| within.contains(number));
            assert_eq!(list.may_meet(&range), expected, "{within:?}");
            assert!(!list.may_meet(&range.nulls(9, 9)));
        }
        // Decimals come in three types here, and all else in one.
        assert!(list.sorted.lock().unwrap().len() <= 3);
    }

    #[test]
    fn each_type_of_bound_has_its_own_order() {
        let list = List::new(vec![MIDNIGHT(7), DATE(3)]);
        for (form, number) in [(DATE, 3), (MIDNIGHT, 3), (MIDNIGHT, 5), (DATE, 7), (DATE, 5)] {
            let range = ValueRange::default().bounds(Some(form(number)), Some(form(number)));
            assert_eq!(list.may_meet(&range), number != 5);
        }
    }

    #[rstest]
    #[case::float(INTEGER, parsed("1".into(), "f64"))]
    #[case::noon(DATE, parsed("1800-01-01 12:00:00".into(), "timestamp(ms)"))]
    #[case::no_date(DATE, parsed("soon".into(), "utf8"))]
    fn a_value_with_no_certain_place_rules_nothing_out(#[case] form: Form, #[case] odd: Scalar) {
        let list = List::new(vec![form(1), form(2), odd]);
        assert!(list.may_meet(&ValueRange::default().bounds(Some(form(10)), Some(form(20)))));
    }
}
