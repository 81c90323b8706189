//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::arrays::DictArrayInternals;
pub use crate::arrays::PrimitiveArrayInternals;
pub use crate::arrays::Utf8ArrayInternals;
pub use crate::batch::find_column;
pub use crate::canonical::CanonicalInternals;
pub use crate::condition::ConditionInternals;
pub use crate::condition::ValueRange;
pub use crate::unfolded::BatchInternals;
pub use crate::unfolded::{TEXT_LENGTH, text_lengths};
