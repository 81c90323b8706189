//! What a filter demands of the ranges of values in a stretch of a table.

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

/// Nothing is ruled out.
impl Default for Condition {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}
