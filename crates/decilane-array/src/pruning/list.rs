//! Whether any value of a list may lie in a range, for many ranges in turn.

use std::cmp::Ordering;

use decilane_dtype::{CompareOp, DType, Scalar};

use super::range::{ValueRange, made_alike, order, order_of_alike};

/// A list is sorted once it has been gone through so many times, which costs about as much. A small
/// file has too few ranges for that, and in a wide range one of the first values lies.
const PASSES_BEFORE_SORTING: usize = 4;

#[derive(Debug)]
pub(super) struct List {
    values: Vec<Scalar>,
    /// How many values have been tried one by one.
    tried: usize,
    sorted: Option<Sorted>,
}

impl List {
    pub(super) fn new(values: Vec<Scalar>) -> Self {
        Self { values, tried: 0, sorted: None }
    }

    pub(super) fn may_meet(&mut self, range: &ValueRange) -> bool {
        let bound = range.least.iter().chain(&range.greatest).find(|bound| !bound.is_null());
        let Some(bound) = bound.filter(|_| !range.has_only_nulls) else {
            return !range.has_only_nulls;
        };
        if self.tried < PASSES_BEFORE_SORTING * self.values.len() {
            let mut values = self.values.iter().inspect(|_| self.tried += 1);
            return values.any(|value| range.may_compare(CompareOp::Eq, value));
        }
        self.sorted.take_if(|sorted| sorted.bound_type != *bound.dtype());
        self.sorted.get_or_insert_with(|| Sorted::new(&self.values, bound)).may_meet(range)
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
        let mut list = List::new(numbers.iter().copied().map(value_of).collect());
        for low in 0..1000 {
            let high = low + rng.random_range(0..12);
            let [least, greatest] = [low, high].map(|end| rng.random_bool(0.9).then_some(end));
            let range = ValueRange::default().bounds(least.map(bound_of), greatest.map(bound_of));
            let within = least.unwrap_or(i64::MIN)..=greatest.unwrap_or(i64::MAX);
            let expected = numbers.iter().any(|number| within.contains(number));
            assert_eq!(list.may_meet(&range), expected, "{within:?}");
            assert!(!list.may_meet(&range.nulls(9, 9)));
        }
        assert!(list.sorted.is_some());
        assert!(list.tried <= (PASSES_BEFORE_SORTING + 1) * numbers.len());
    }

    #[rstest]
    #[case::float(INTEGER, parsed("1".into(), "f64"))]
    #[case::noon(DATE, parsed("1800-01-01 12:00:00".into(), "timestamp(ms)"))]
    #[case::no_date(DATE, parsed("soon".into(), "utf8"))]
    fn a_value_with_no_certain_place_rules_nothing_out(#[case] form: Form, #[case] odd: Scalar) {
        let mut list = List::new(vec![form(1), form(2), odd]);
        for number in 10..20 {
            let range = ValueRange::default().bounds(Some(form(number)), Some(form(number)));
            assert!(list.may_meet(&range));
        }
        assert!(list.sorted.is_some());
    }
}
