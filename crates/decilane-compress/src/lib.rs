//! Choosing encodings, in the manner of BtrBlocks.
//!
//! Each [`Scheme`] estimates its size from a sample. The most promising ones encode the array, and
//! their children are compressed in turn. The result is never larger than the canonical form.
//!
//! ```
//! use decilane_array::{Array, DecimalArray, Validity};
//! use decilane_compress::Compressor;
//! use decilane_serde::Edition;
//!
//! let cents = Vec::from_iter((0..8192i128).map(|row| row * row % 10_000));
//! let prices = DecimalArray::try_new(cents, "decimal(38,2)".parse()?, Validity::NonNullable)?;
//! let compressed = Compressor::new(Edition::default()).compress(&prices.into_array())?;
//! assert!(compressed.nbytes() < 2 * 8192);
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod compressor;
mod decimal;
mod dictionary;
mod integer_schemes;
mod integers;
mod packing;
mod scheme;
mod text;
mod unsigned;

pub use compressor::Compressor;
pub use scheme::Scheme;
