//! `vortex.decimal_byte_parts`: one child, the most significant part. This form is frozen.

use decilane_array::Array;
use decilane_dtype::{DecimalDType, Result, bail};
use decilane_serde::internal::{ptype_code, ptype_from_code};
use decilane_serde::{Node, Serialized};
use prost::Message;

use super::{decimal_byte_parts_v1_id, ptype_of, read_msp};
use crate::DecimalByteParts;

#[derive(Message)]
struct Metadata {
    #[prost(uint32, tag = "1")]
    msp_ptype: u32,
    /// Always zero, and so never written.
    #[prost(uint32, tag = "2")]
    lower_part_count: u32,
}

pub(super) fn serialize(array: &DecimalByteParts) -> Serialized {
    let metadata = Metadata { msp_ptype: ptype_code(ptype_of(array.msp())), lower_part_count: 0 };
    Serialized::new(decimal_byte_parts_v1_id())
        .metadata(metadata.encode_to_vec())
        .children(array.children())
}

pub(super) fn deserialize(node: &Node<'_>, dtype: DecimalDType) -> Result<DecimalByteParts> {
    let Metadata { msp_ptype, lower_part_count } = node.parse_metadata(Metadata::decode)?;
    if lower_part_count != 0 {
        bail!(
            InvalidData,
            "`{}` has no lower parts, but this claims {lower_part_count}",
            node.id()
        );
    }
    node.expect_children(1)?;
    DecimalByteParts::try_new(read_msp(node, ptype_from_code(msp_ptype)?)?, dtype)
}
