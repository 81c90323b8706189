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
mod arithmetic;
#[cfg(feature = "bit-packing")]
mod bit_packing;
mod block;
mod bundle;
mod compare;
mod extremes;
mod few_groups;
mod float_mode;
mod format;
mod formula;
mod fraction;
mod huge_pages;
mod interval;
mod lane;
mod lane_vec;
mod limbs;
mod live_rows;
mod load;
mod load_and_compute;
mod multiply;
#[cfg(target_arch = "x86_64")]
mod multiply_wide;
mod output;
mod packed_runs;
mod parse;
mod prefetch;
mod quotient;
mod room;
mod row_mask;
mod select;
mod separators;
mod simd;
mod spans;
mod sum;
mod vector;
mod words;

#[doc(hidden)]
pub mod internal;

use self::internal::*;

pub use block::{BLOCK_LEN, Block, block_ranges};
pub use extremes::{check_precision, extremes};
pub use lane::{Lane, LaneType, Lanes};
pub use lane_vec::LaneVec;
pub use row_mask::RowMask;
pub use simd::SimdLevel;
pub use sum::ExactSum;
