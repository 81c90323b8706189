//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::as_sql::AsSql;
pub use crate::query::QueryInternals;
pub use crate::sum_parts::SumParts;
pub use crate::twins::{Twin, original_of};
pub use crate::uses::Use;
pub use crate::zone::Zone;
