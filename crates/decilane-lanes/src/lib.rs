//! Kernels over blocks of plain integers. This crate knows no arrays.
//!
//! A [`Block`] is up to [`BLOCK_LEN`] values and a bound on their magnitude. A kernel picks the
//! narrowest lanes that the bounds allow, runs a loop without exits over every row, null or not,
//! and leaves its result in an [`Output`]. What lies under a null is arbitrary, so lane code wraps
//! and never panics; a [`RowMask`] says which rows count.
//!
//! Arrays and expressions are built on these kernels. Use them directly only to write an encoding.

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
mod format;
mod formula;
mod interval;
mod lane;
mod lane_vec;
mod limbs;
mod multiply;
#[cfg(target_arch = "x86_64")]
mod multiply_wide;
mod output;
mod parse;
mod quotient;
mod row_mask;
mod select;
mod simd;
mod sum;
mod vector;
mod words;

pub use admit::Admission;
pub use arithmetic::{BinaryKernel, RescaleKernel, SignKernel};
#[cfg(feature = "bit-packing")]
pub use bit_packing::{pack_block, unpack_block};
pub use block::{BLOCK_LEN, Block, block_ranges};
pub use compare::CompareKernel;
pub use extremes::{check_precision, extremes};
pub use format::format_decimals;
pub use formula::{Formula, FormulaKernel};
pub use interval::Interval;
pub use lane::{Lane, LaneType, Lanes};
pub use lane_vec::{LaneVec, with_huge_pages};
pub use output::Output;
pub use parse::parse_decimals;
pub use row_mask::RowMask;
pub use select::{gather, look_up, select};
pub use simd::{SimdLevel, vectorized};
pub use sum::ExactSum;
pub use words::{assemble_words, is_sign_extension, order_words, split_words, word_of};
