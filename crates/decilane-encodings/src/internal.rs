//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::bit_packed::BitPackedArrayInternals;
pub use crate::delta::DeltaArrayInternals;
pub use crate::patches::Patches;
pub use crate::run_end::RunEndArrayInternals;
pub use crate::sparse::SparseArrayInternals;
pub use crate::text::FsstArrayInternals;
