//! What an encoding of your own is written against.
//!
//! Implement [`Array`]. Its four required methods make every kernel work, by way of the canonical
//! form. The rest of this module makes an encoding of decimals or integers fast, by letting kernels
//! read it a [`Block`] at a time.
//!
//! # Contracts
//!
//! Kernels choose their lanes from what an encoding tells them, so a false claim gives a wrong result,
//! though never undefined behaviour. `decilane_conformance::check_encoding` tests all of these.
//!
//! | You give | It must hold that | Checked |
//! |---|---|---|
//! | A block from a [`BlockReader`] | It has the rows that were asked for, and each valid one fits the array's type | Always, unless the reader says [`is_checked`](BlockReader::is_checked) |
//! | [`Block::bounded`], [`Array::magnitude_bits`] | No valid row has more significant bits. The data or the encoding's structure proves it, never a file's statistics | In debug builds |
//! | [`DecimalArray::from_proven_bytes`](crate::DecimalArray::from_proven_bytes) | Both of the above | Never |
//! | [`Array::sum_rows`], [`Array::compare_rows`] and their kin | The answer is that of the canonical form | Never |
//! | An [`Error`](decilane_dtype::Error) with a row | The row counts from the start of your array | |
//!
//! What lies under a null is arbitrary, in what you give and in what you are given.
//!
//! # Tools
//!
//! | To | Use |
//! |---|---|
//! | Find a block's bound | [`Block::measured`] |
//! | Check untrusted values once, when the array is made | [`check_precision`], which also gives the bound |
//! | Implement [`Array::to_canonical`] through your reader | [`Canonical::from_blocks`] |
//! | Read a child array | [`for_each_block`], or [`ArrayRef::blocks`](crate::ArrayRef::blocks) for rows in any order |
//! | Implement [`Array::sum_rows`] and [`Array::extreme_row`] | [`ExactSum`] and [`extremes`] |
//!
//! ```
//! use std::ops::Range;
//!
//! use decilane_array::dtype::{DType, DecimalType, Result};
//! use decilane_array::encoding::{Array, Block, BlockReader, Canonical, LaneVec};
//! use decilane_array::{Validity, sum};
//!
//! /// Row `i` holds `i` cents.
//! #[derive(Debug)]
//! struct Counting(DType, usize);
//!
//! impl BlockReader for &Counting {
//!     fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
//!         let slots = scratch.overwrite::<i64>(rows.len());
//!         slots.iter_mut().zip(rows).for_each(|(slot, row)| *slot = row as i64);
//!         Ok(Block::new(scratch.lanes()).measured(None))
//!     }
//! }
//!
//! impl Array for Counting {
//!     fn encoding_id(&self) -> &str { "example.counting" }
//!     fn dtype(&self) -> &DType { &self.0 }
//!     fn len(&self) -> usize { self.1 }
//!     fn validity(&self) -> Result<Validity> { Ok(self.0.nullability().into()) }
//!     fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> { Ok(Some(Box::new(self))) }
//!     fn to_canonical(&self) -> Result<Canonical> { Canonical::from_blocks(self, DecimalType::I64) }
//! }
//!
//! assert_eq!(sum(&Counting("decimal(4,2)".parse()?, 101).into_array())?.to_string(), "50.50");
//! // Row 10,000 has five digits.
//! assert_eq!(sum(&Counting("decimal(4,2)".parse()?, 20_000).into_array()).unwrap_err().row(), Some(10_000));
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

pub use decilane_lanes::{
    BLOCK_LEN, Block, ExactSum, Lane, LaneType, LaneVec, Lanes, RowMask, block_ranges,
    check_precision, extremes,
};

pub use crate::driver::for_each_block;
#[doc(no_inline)]
pub use crate::{Array, BlockReader, Blocks, Canonical, Indices, MapValues};
