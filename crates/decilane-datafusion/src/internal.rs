//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::front::{Job, Rows, Source, Statement, parse_memory_limit};
