//! Compressed encodings for integers, such as the parts of a decimal, and for key columns.
//!
//! Each is laid out as in a Vortex file, so it is read and written without a copy. An integer
//! encoding decodes one block at a time and reports what its structure proves about magnitude. Its
//! children may be in any encoding: `encode` leaves them plain, and `try_new` takes others.
//!
//! ```
//! use decilane_array::{Array, PrimitiveArray, sum};
//! use decilane_encodings::{BitPackedArray, ForArray};
//!
//! let days = PrimitiveArray::from(Vec::from_iter((0..4096).map(|row| 20_000 + row % 31)));
//! let offsets = ForArray::encode(&days, 20_000.into())?.child().execute()?;
//! let packed = BitPackedArray::encode(&offsets, 5)?.into_array();
//! let compressed = ForArray::try_new(packed, 20_000.into())?.into_array();
//! assert_eq!(compressed.nbytes(), 4096 * 5 / 8);
//! assert_eq!(sum(&compressed)?, sum(&days.into_array())?);
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod bit_packed;
mod date_time_parts;
mod delta;
mod frame_of_reference;
mod integers;
mod patches;
mod pco;
mod plugin;
mod rle;
mod run_end;
mod sequence;
mod sparse;
mod text;
mod zigzag;

#[doc(hidden)]
pub mod internal;

use self::internal::*;

pub use bit_packed::BitPackedArray;
pub use delta::DeltaArray;
pub use frame_of_reference::ForArray;
pub use pco::PcoArray;
pub use plugin::initialize;
pub use run_end::RunEndArray;
pub use sequence::SequenceArray;
pub use sparse::SparseArray;
pub use text::{FsstArray, ZstdArray};
pub use zigzag::ZigZagArray;
