//! `vortex.decimal_byte_parts.v2`: the most significant part, then up to three lower ones.

use decilane_array::Array;
use decilane_dtype::{DType, DecimalDType, Nullability, PType, Result, error};
use decilane_serde::internal::{ptype_code, ptype_from_code};
use decilane_serde::{Node, Serialized};
use prost::Message;

use super::{decimal_byte_parts_v2_id, ptype_of, read_msp};
use crate::DecimalByteParts;
use crate::array::check_types;

/// The type of each part, which is all that v2 records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecimalBytePartsV2Metadata {
    msp: PType,
    lower_parts: Vec<PType>,
}

#[derive(Message)]
struct Stored {
    #[prost(uint32, tag = "1")]
    msp_ptype: u32,
    #[prost(uint32, repeated, tag = "2")]
    lower_ptypes: Vec<u32>,
}

impl DecimalBytePartsV2Metadata {
    /// The first type must be a signed integer. Up to three unsigned ones follow.
    pub fn try_new(msp: PType, lower_parts: Vec<PType>) -> Result<Self> {
        check_types(msp, &lower_parts)?;
        Ok(Self { msp, lower_parts })
    }

    /// The type of the most significant part.
    pub fn msp(&self) -> PType {
        self.msp
    }

    /// The types of the other parts, most significant first.
    pub fn lower_parts(&self) -> &[PType] {
        &self.lower_parts
    }

    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let lower_ptypes = self.lower_parts.iter().copied().map(ptype_code).collect();
        Stored { msp_ptype: ptype_code(self.msp), lower_ptypes }.encode_to_vec()
    }

    /// Reads the stored form, with the checks of [`try_new`](Self::try_new).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = |cause| error!(InvalidData, "the metadata of byte parts is damaged: {cause}");
        let Stored { msp_ptype, lower_ptypes } = Stored::decode(bytes).map_err(damaged)?;
        let lower_parts = lower_ptypes.into_iter().map(ptype_from_code).collect::<Result<_>>()?;
        Self::try_new(ptype_from_code(msp_ptype)?, lower_parts)
    }
}

pub(super) fn serialize(array: &DecimalByteParts) -> Serialized {
    let lower_parts = array.lower_parts().iter().map(ptype_of).collect();
    let metadata = DecimalBytePartsV2Metadata { msp: ptype_of(array.msp()), lower_parts };
    Serialized::new(decimal_byte_parts_v2_id())
        .metadata(metadata.to_bytes())
        .children(array.children())
}

pub(super) fn deserialize(node: &Node<'_>, dtype: DecimalDType) -> Result<DecimalByteParts> {
    let metadata = DecimalBytePartsV2Metadata::from_bytes(node.metadata())?;
    node.expect_children(1 + metadata.lower_parts.len())?;
    let lower_parts = metadata.lower_parts.iter().zip(1..).map(|(&ptype, index)| {
        node.child(index, &DType::Primitive(ptype, Nullability::NonNullable), node.row_count())
    });
    let lower_parts = lower_parts.collect::<Result<_>>()?;
    DecimalByteParts::try_new_with_lower_parts(read_msp(node, metadata.msp)?, lower_parts, dtype)
}
