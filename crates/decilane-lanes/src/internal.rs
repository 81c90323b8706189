//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::arithmetic::{BinaryKernel, RescaleKernel, SignKernel};
#[cfg(feature = "bit-packing")]
pub use crate::bit_packing::{pack_block, unpack_block};
pub use crate::block::BlockInternals;
pub use crate::compare::CompareKernel;
pub use crate::few_groups::{FewGroups, GROUPS_PER_PASS};
pub use crate::float_mode::with_default_floats;
pub use crate::format::format_decimals;
pub use crate::formula::{Formula, FormulaKernel};
pub use crate::fraction::FractionKernel;
pub use crate::huge_pages::{try_with_huge_pages, with_huge_pages};
pub use crate::interval::Interval;
pub use crate::live_rows::LiveRows;
pub use crate::load::Loader;
pub use crate::output::Output;
pub use crate::packed_runs::{PackedRuns, extend_big_endian, lanes_for_bytes, wide_big_endian};
pub use crate::parse::parse_decimals;
pub use crate::prefetch::prefetch_item;
pub use crate::quotient::Fraction;
pub use crate::room::{Growth, check_room, reclaim_memory_with};
pub use crate::row_mask::RowMaskInternals;
pub use crate::select::{gather, look_up, select};
pub use crate::separators::{Separated, find_separators};
pub use crate::simd::vectorized;
pub use crate::spans::{
    DigitLimits, Span, SpanColumn, TEXT_PADDING, are_equal, count_plain_numbers, join_lines,
    join_spans, mark_bytes,
};
pub use crate::sum::ExactSumInternals;
pub use crate::words::{assemble_words, is_sign_extension, order_words, split_words, word_of};
