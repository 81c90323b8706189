//! Kernels over blocks of plain integers. This crate knows no arrays.
//!
//! A [`Block`] is up to [`BLOCK_LEN`] values and a bound on their magnitude. A kernel picks the
//! narrowest lanes that the bounds allow, runs a loop without exits over every row, null or not,
//! and leaves its result in a buffer. What lies under a null is arbitrary, so lane code wraps
//! and never panics; a mask says which rows count.
//!
//! What is documented here is what an encoding needs to give its rows a block at a time. The kernels
//! themselves serve Decilane's other crates, and are no part of the API.
//!
//! ```
//! use decilane_lanes::{Block, Lanes};
//!
//! let block = Block::new(Lanes::I64(&[1999, -500])).bounded(11);
//! assert_eq!((block.get(1), block.bits()), ((-500).into(), 11));
//! ```

#[cfg(target_endian = "big")]
compile_error!("Decilane's buffers are little-endian");

mod add;
mod admit;
mod arithmetic;
#[cfg(feature = "bit-packing")]
mod bit_packing;
mod block;
mod bundle;
mod compare;
mod extremes;
mod float_mode;
mod format;
mod formula;
mod huge_pages;
mod interval;
mod lane;
mod lane_vec;
mod limbs;
mod multiply;
#[cfg(target_arch = "x86_64")]
mod multiply_wide;
mod output;
mod parse;
mod prefetch;
mod quotient;
mod row_mask;
mod select;
mod simd;
mod sum;
mod vector;
mod words;

#[doc(hidden)]
pub use admit::Admission;
#[doc(hidden)]
pub use arithmetic::{BinaryKernel, RescaleKernel, SignKernel};
#[doc(hidden)]
#[cfg(feature = "bit-packing")]
pub use bit_packing::{pack_block, unpack_block};
#[doc(hidden)]
pub use block::ranges_of;
pub use block::{BLOCK_LEN, Block, block_ranges};
#[doc(hidden)]
pub use compare::CompareKernel;
#[doc(hidden)]
pub use extremes::{check_precision, extremes};
#[doc(hidden)]
pub use float_mode::with_default_floats;
#[doc(hidden)]
pub use format::format_decimals;
#[doc(hidden)]
pub use formula::{Formula, FormulaKernel};
#[doc(hidden)]
pub use huge_pages::{try_with_huge_pages, with_huge_pages};
#[doc(hidden)]
pub use interval::Interval;
pub use lane::{Lane, LaneType, Lanes};
pub use lane_vec::LaneVec;
#[doc(hidden)]
pub use output::Output;
#[doc(hidden)]
pub use parse::parse_decimals;
pub use row_mask::RowMask;
#[doc(hidden)]
pub use select::{gather, look_up, select};
pub use simd::SimdLevel;
#[doc(hidden)]
pub use simd::vectorized;
pub use sum::ExactSum;
#[doc(hidden)]
pub use words::{assemble_words, is_sign_extension, order_words, split_words, word_of};
