//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::query::QueryInternals;
pub use crate::uses::{Use, original_of, twin_of};
