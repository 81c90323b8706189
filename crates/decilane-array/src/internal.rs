//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::aggregate::sortable::{Sortable, array_of_sortables};
pub use crate::aggregate::stores::{GROUPS, check_room_for_groups, grown, reserve};
pub use crate::aggregate::{
    AccumulatorInternals, AggregatePlan, GroupIds, GroupMove, GroupStates, GroupedRows,
    GroupsAccumulatorInternals, Input, MeasureKind, Values, integer_array,
};
pub use crate::arrays::{
    BinaryArrayInternals, DictArrayInternals, PrimitiveArrayInternals, UInt256ArrayInternals,
    UInt256Parts, with_top_bit,
};
pub use crate::batch::{BatchOrigin, find_column};
pub use crate::canonical::CanonicalInternals;
pub use crate::compare::{BoundCompareInternals, compared_as};
pub use crate::indices::IndicesInternals;
pub use crate::pruning::{Pruner, ValueRange};
pub use crate::unfolded::{BatchInternals, TEXT_LENGTH, text_bytes, text_lengths};
pub use decilane_lanes::internal::{Growth, reclaim_memory_with};
