//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::file::VortexFileInternals;
pub use crate::read_range::read_range;
pub use crate::scan::VortexScanInternals;
