//! The built-in encodings.

mod bool;
mod chunked;
mod constant;
mod decimal;
mod dict;
mod primitive;
mod temporal;
mod utf8;

pub use bool::BoolArray;
pub use chunked::ChunkedArray;
pub use constant::ConstantArray;
pub use decimal::DecimalArray;
pub use dict::DictArray;
pub use primitive::PrimitiveArray;
pub(crate) use primitive::lane_type_of;
pub use temporal::TemporalArray;
pub use utf8::Utf8Array;

/// The bytes of a validity bitmap, if there is one.
fn validity_bytes(validity: &crate::Validity) -> usize {
    match validity {
        crate::Validity::Bitmap(bits) => bits.len().div_ceil(8),
        _ => 0,
    }
}
