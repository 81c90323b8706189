//! The wire forms of this crate's encodings.

mod floats;
mod integers;
mod patches;
mod text;

use decilane_array::{Array, ArrayRef};
use decilane_dtype::{DType, Nullability, Result};
use decilane_serde::internal::{ptype_code, ptype_from_code};
use decilane_serde::{Node, Serialized, Session};
use prost::Message;

/// Registers a plugin for every encoding in this crate, and for those that it only reads:
/// `fastlanes.rle`, `vortex.alp`, `vortex.alprd`, `vortex.datetimeparts`, `vortex.onpair` and
/// `vortex.varbinview`.
pub fn initialize(session: &mut Session) {
    floats::register(session.arrays());
    integers::register(session.arrays());
    text::register(session.arrays());
}

/// Starts an array whose children are those that it has in memory.
fn with_children(id: &'static str, metadata: impl Message, array: &dyn Array) -> Serialized {
    Serialized::new(id).metadata(metadata.encode_to_vec()).children(array.children())
}

fn metadata<M: Message + Default>(node: &Node<'_>) -> Result<M> {
    node.parse_metadata(M::decode)
}

fn code_of(integers: &ArrayRef) -> u32 {
    ptype_code(integers.dtype().storage_ptype().expect("checked to be integers"))
}

fn non_nullable(code: u32) -> Result<DType> {
    Ok(DType::Primitive(ptype_from_code(code)?, Nullability::NonNullable))
}

/// A count that does not fit is over every limit anyway.
fn count(claimed: impl TryInto<usize>) -> usize {
    claimed.try_into().unwrap_or(usize::MAX)
}
