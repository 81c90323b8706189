//! Wide decimals as columns of 64-bit words, each in an encoding of its own.
//!
//! A value is a signed most significant part (MSP) and up to three unsigned lower parts. The high
//! words of real amounts hardly vary, so apart they compress to almost nothing, and a kernel often
//! needs only one of them.
//!
//! ```
//! use decilane_array::{Array, DecimalArray, sum};
//! use decilane_byte_parts::DecimalByteParts;
//!
//! let balances = DecimalArray::parse(["1e40", "-0.5"].map(Some), "decimal(76,18)".parse()?)?;
//! let parts = DecimalByteParts::encode(&balances)?;
//! assert_eq!(parts.lower_parts().len(), 3);
//! assert_eq!(sum(&parts.into_array())?, sum(&balances.into_array())?);
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod aggregate;
mod array;
mod assemble;
mod compare;
mod plugin;
mod split;

pub use array::DecimalByteParts;
pub use plugin::{
    DecimalBytePartsPlugin, DecimalBytePartsV2Metadata, decimal_byte_parts_v1_id,
    decimal_byte_parts_v2_id, initialize,
};
pub use split::{DecimalParts, split_decimal};
