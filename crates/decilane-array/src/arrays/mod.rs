//! The built-in encodings.

mod bool;
mod chunked;
mod constant;
mod decimal;
mod dict;
mod foreign;
mod masked;
mod primitive;
mod temporal;
mod utf8;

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
pub use utf8::{Utf8Array, Utf8ArrayInternals};
