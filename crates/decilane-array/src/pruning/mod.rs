//! Ruling out stretches of a table by the ranges of their values.

mod list;
mod range;

use std::collections::BTreeSet;
use std::sync::Arc;

use decilane_dtype::{CompareOp, Scalar};

use self::list::List;
pub use self::range::ValueRange;
use crate::Condition;

/// Tests a [`Condition`] on many stretches of a table. A list in it is sorted once
/// for each type of bound, and then searched. Clones share that.
#[derive(Clone, Debug)]
pub struct Pruner(Arc<Test>);

#[derive(Debug)]
enum Test {
    Compare { column: String, op: CompareOp, value: Scalar },
    IsIn { column: String, list: List },
    IsNull(String),
    IsNotNull(String),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// Nothing is ruled out.
impl Default for Pruner {
    fn default() -> Self {
        Self::new(&Condition::default())
    }
}

impl Pruner {
    /// Makes the condition ready for many tests.
    pub fn new(condition: &Condition) -> Self {
        Self(Test::of(condition).into())
    }

    /// The columns that it names, each once.
    pub fn columns(&self) -> BTreeSet<&str> {
        let mut columns = BTreeSet::new();
        self.0.add_columns(&mut columns);
        columns
    }

    /// Whether the condition could hold in any of some rows, given the range of each column there.
    pub fn may_hold(&self, range_of: &mut impl FnMut(&str) -> ValueRange) -> bool {
        self.0.may_hold(range_of)
    }
}

impl Test {
    fn of(condition: &Condition) -> Self {
        let each = |parts: &[Condition]| parts.iter().map(Self::of).collect();
        match condition {
            Condition::Compare(column, op, value) => {
                Self::Compare { column: column.clone(), op: *op, value: value.clone() }
            }
            Condition::IsNull(column) => Self::IsNull(column.clone()),
            Condition::IsNotNull(column) => Self::IsNotNull(column.clone()),
            Condition::All(parts) => Self::All(each(parts)),
            Condition::Any(parts) => Self::as_list(parts).unwrap_or_else(|| Self::Any(each(parts))),
        }
    }

    /// `None` unless each of some alternatives is that the same column equals a value.
    fn as_list(alternatives: &[Condition]) -> Option<Self> {
        let Condition::Compare(column, ..) = alternatives.first()? else {
            return None;
        };
        let values = alternatives.iter().map(|alternative| match alternative {
            Condition::Compare(own, CompareOp::Eq, value) if own == column => Some(value.clone()),
            _ => None,
        });
        Some(Self::IsIn { column: column.clone(), list: List::new(values.collect::<Option<_>>()?) })
    }

    fn add_columns<'a>(&'a self, columns: &mut BTreeSet<&'a str>) {
        match self {
            Self::Compare { column, .. }
            | Self::IsIn { column, .. }
            | Self::IsNull(column)
            | Self::IsNotNull(column) => columns.extend([&column[..]]),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().for_each(|part| part.add_columns(columns));
            }
        }
    }

    fn may_hold(&self, range_of: &mut impl FnMut(&str) -> ValueRange) -> bool {
        match self {
            Self::Compare { column, op, value } => range_of(column).may_compare(*op, value),
            Self::IsIn { column, list } => list.may_meet(&range_of(column)),
            Self::IsNull(column) => !range_of(column).has_no_null,
            Self::IsNotNull(column) => !range_of(column).has_only_nulls,
            Self::All(parts) => parts.iter().all(|part| part.may_hold(range_of)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(range_of)),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Column `a` is from 10 to 20, and `b` from 30 to 40.
    #[rstest]
    #[case("a", CompareOp::Eq, 15, true)]
    #[case("a", CompareOp::Eq, 35, false)]
    #[case("a", CompareOp::Lt, 35, true)]
    #[case("b", CompareOp::Eq, 35, true)]
    #[case("b", CompareOp::Eq, 15, false)]
    fn only_equalities_of_one_column_are_a_list(
        #[case] column: &str,
        #[case] op: CompareOp,
        #[case] value: i64,
        #[case] expected: bool,
    ) {
        let first = Condition::Compare("a".into(), CompareOp::Eq, 5i64.into());
        let second = Condition::Compare(column.into(), op, value.into());
        let may_hold = Pruner::new(&Condition::Any(vec![first, second])).may_hold(&mut |name| {
            let least: i64 = if name == "a" { 10 } else { 30 };
            ValueRange::default().bounds(Some(least.into()), Some((least + 10).into()))
        });
        assert_eq!(may_hold, expected);
    }
}
