//! Exchange with arrow-rs, and `kernels` that take and give its arrays.
//!
//! Decimals, integers, floats, bools, dates, timestamps and their nulls share their buffers in both
//! directions, sliced or not. Arrow does not hold a decimal to its precision, so that is checked
//! on the way in.
//!
//! ```
//! use arrow_array::Decimal128Array;
//! use decilane_arrow::{from_arrow, to_arrow};
//!
//! let cents = Decimal128Array::from(vec![1999, 500]).with_precision_and_scale(20, 2)?;
//! let amounts = from_arrow(&cents)?;
//! let doubled = to_arrow(&decilane_array::add(&amounts, &amounts)?)?;
//! assert_eq!(*doubled, Decimal128Array::from(vec![3998, 1000]).with_precision_and_scale(21, 2)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod dictionary;
mod export;
mod import;
#[cfg(feature = "kernels")]
pub mod kernels;
mod types;

#[doc(hidden)]
pub mod internal;

pub use export::{to_arrow, to_record_batch};
pub use import::{from_arrow, from_record_batch, view_arrow};
pub use types::{UINT256_EXTENSION, from_arrow_schema, to_arrow_schema};

fn invalid(cause: arrow_schema::ArrowError) -> decilane_dtype::Error {
    decilane_dtype::error!(InvalidData, "{cause}")
}
