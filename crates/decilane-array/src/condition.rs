//! What a filter demands of the ranges of values in a stretch of a table.

use std::collections::BTreeSet;

use decilane_dtype::{CompareOp, Scalar};

/// What a row must satisfy to pass a filter. It may be weaker than the filter: a reader uses it
/// only to skip rows that cannot pass.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Condition {
    /// A named column compares so with a value.
    Compare(String, CompareOp, Scalar),
    /// A named column is null.
    IsNull(String),
    /// A named column is not null.
    IsNotNull(String),
    /// Every one holds. With none, nothing is ruled out.
    All(Vec<Condition>),
    /// At least one holds.
    Any(Vec<Condition>),
}

fn add_columns<'a>(condition: &'a Condition, columns: &mut BTreeSet<&'a str>) {
    use Condition::{All, Any, Compare, IsNotNull, IsNull};
    match condition {
        Compare(column, ..) | IsNull(column) | IsNotNull(column) => columns.extend([&column[..]]),
        All(parts) | Any(parts) => parts.iter().for_each(|part| add_columns(part, columns)),
    }
}

#[easy_ext::ext(ConditionInternals)]
#[doc(hidden)]
pub impl Condition {
    /// The columns that it names, each once.
    fn columns(&self) -> BTreeSet<&str> {
        let mut columns = BTreeSet::new();
        add_columns(self, &mut columns);
        columns
    }
}

/// Nothing is ruled out.
impl Default for Condition {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}
