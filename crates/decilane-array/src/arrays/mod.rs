//! The built-in encodings.

mod binary;
mod bool;
mod chunked;
mod constant;
mod decimal;
mod dict;
mod foreign;
mod masked;
mod primitive;
mod temporal;
mod uint256;
mod uint256_parts;
mod utf8;

pub use binary::{BinaryArray, BinaryArrayInternals};
pub use bool::BoolArray;
pub use chunked::ChunkedArray;
pub use constant::ConstantArray;
pub use decimal::DecimalArray;
pub use dict::{DictArray, DictArrayInternals};
pub use foreign::ForeignDecimalArray;
pub use masked::MaskedArray;
pub(crate) use primitive::lane_type_of;
pub use primitive::{PrimitiveArray, PrimitiveArrayInternals};
pub use temporal::TemporalArray;
pub use uint256::{UInt256Array, UInt256ArrayInternals, with_top_bit};
pub(crate) use uint256::{beyond_decimals, view_as_decimals};
pub use uint256_parts::UInt256Parts;
pub use utf8::Utf8Array;
