//! The wire forms of byte parts. The encoding itself knows nothing of them.

mod v1;
mod v2;

use decilane_array::ArrayRef;
use decilane_dtype::{DType, DecimalDType, PType, Result, bail};
use decilane_serde::{ArrayPlugin, Node, Serialized, Session};
pub use v2::DecimalBytePartsV2Metadata;

use crate::DecimalByteParts;

/// The id of the frozen form, which has no lower part. Every edition permits it.
pub const fn decimal_byte_parts_v1_id() -> &'static str {
    "vortex.decimal_byte_parts"
}

/// The id of the form with up to three lower parts, which `preview2026.11.0` adds.
pub const fn decimal_byte_parts_v2_id() -> &'static str {
    "vortex.decimal_byte_parts.v2"
}

/// Registers [`DecimalBytePartsPlugin`].
pub fn initialize(session: &mut Session) {
    session.arrays().register(DecimalBytePartsPlugin);
}

/// Writes v1 when there is no lower part and v2 otherwise, and reads both.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecimalBytePartsPlugin;

impl ArrayPlugin for DecimalBytePartsPlugin {
    type Array = DecimalByteParts;

    fn wire_ids(&self) -> &[&'static str] {
        const { &[decimal_byte_parts_v1_id(), decimal_byte_parts_v2_id()] }
    }

    fn serialize(&self, array: &DecimalByteParts) -> Result<Serialized> {
        Ok(if array.lower_parts().is_empty() { v1::serialize(array) } else { v2::serialize(array) })
    }

    fn deserialize(&self, node: &Node<'_>) -> Result<ArrayRef> {
        let Some(dtype) = node.dtype().as_decimal() else {
            bail!(InvalidType, "byte parts hold decimals, not {}", node.dtype());
        };
        let [] = node.buffers()?;
        let read: fn(&Node<'_>, DecimalDType) -> _ =
            if node.id() == decimal_byte_parts_v1_id() { v1::deserialize } else { v2::deserialize };
        read(node, dtype).map(Into::into)
    }
}

fn ptype_of(part: &ArrayRef) -> PType {
    part.dtype().storage_ptype().expect("a part is made of integers")
}

fn read_msp(node: &Node<'_>, ptype: PType) -> Result<ArrayRef> {
    node.child(0, &DType::Primitive(ptype, node.dtype().nullability()), node.row_count())
}
