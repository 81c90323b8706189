//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::export::export;
pub use crate::types::{data_type_of, dtype_of, storage_of};
