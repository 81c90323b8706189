//! Reading the encodings that hold floats.
//!
//! No kernel computes on encoded floats, so they are decoded as they are read.

use alp::{ALPFloat, Exponents};
use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, PrimitiveArray};
use decilane_dtype::Nullability::NonNullable;
use decilane_dtype::{DType, NativePType, PType, Result, bail};
use decilane_lanes::internal::with_default_floats;
use decilane_serde::internal::{ArrayRegistryInternals, ptype_from_code};
use decilane_serde::{ArrayRegistry, Node};
use prost::Message;

use super::metadata;
use super::patches::PatchesMetadata;
use crate::Patches;
use crate::integers::integer_type;

pub(super) fn register(arrays: &mut ArrayRegistry) {
    arrays.register_reader("vortex.alp", read_alp).register_reader("vortex.alprd", read_alp_rd);
}

/// The unsigned integers that hold the bits of a float.
pub(super) fn bits_type(floats: &DType) -> Result<PType> {
    match floats {
        DType::Primitive(PType::F32, _) => Ok(PType::U32),
        DType::Primitive(PType::F64, _) => Ok(PType::U64),
        other => bail!(InvalidType, "it is read only for floats, not for {other}"),
    }
}

/// The same bits as values of another type of their size.
pub(super) fn reinterpreted(array: &ArrayRef, ptype: PType) -> Result<ArrayRef> {
    let plain = array.execute::<PrimitiveArray>()?;
    PrimitiveArray::from_bytes(plain.bytes().clone(), ptype, plain.validity()?).map(Into::into)
}

/// Decodes a child that has a value for each of the node's rows.
fn decoded_child(node: &Node<'_>, index: usize, dtype: &DType) -> Result<PrimitiveArray> {
    node.reserve(node.row_count().saturating_mul(size_of::<u64>()))?;
    node.child(index, dtype, node.row_count())?.execute()
}

/// The patches that may follow the first `children`.
fn patches_after(
    node: &Node<'_>,
    children: usize,
    stored: Option<PatchesMetadata>,
    dtype: &DType,
) -> Result<Option<Patches>> {
    node.expect_children(children + stored.as_ref().map_or(0, PatchesMetadata::child_count))?;
    let patches = stored.map(|stored| stored.read_from(node, children, dtype)).transpose()?;
    patches.iter().try_for_each(|patches| patches.check_within(node.row_count()))?;
    Ok(patches)
}

/// A float is its child's integer times `10^f`, times `10^-e`.
#[derive(Message)]
struct AlpMetadata {
    #[prost(uint32, tag = "1")]
    e: u32,
    #[prost(uint32, tag = "2")]
    f: u32,
    #[prost(message, optional, tag = "3")]
    patches: Option<PatchesMetadata>,
}

fn read_alp(node: &Node<'_>) -> Result<ArrayRef> {
    match bits_type(node.dtype())? {
        PType::U32 => read_alp_as::<f32>(node),
        _ => read_alp_as::<f64>(node),
    }
}

fn read_alp_as<F>(node: &Node<'_>) -> Result<ArrayRef>
where
    F: ALPFloat<ALPInt: NativePType> + NativePType,
{
    let AlpMetadata { e, f, patches } = metadata(node)?;
    if e as usize >= F::IF10.len() || f as usize >= F::F10.len() {
        bail!(InvalidData, "the ALP exponents {e} and {f} are beyond those of {}", F::PTYPE);
    }
    let exponents = Exponents { e: e as u8, f: f as u8 };
    let digits_type = DType::Primitive(F::ALPInt::PTYPE, node.dtype().nullability());
    let digits = decoded_child(node, 0, &digits_type)?;
    let integers = digits.buffer()?;
    let mut floats = with_default_floats(|| alp::decode::<F>(&integers, exponents));
    if let Some(patches) = patches_after(node, 1, patches, node.dtype())? {
        let values = patches.values().execute::<PrimitiveArray>()?.buffer::<F>()?;
        patches.rows().zip(values.iter()).for_each(|(row, &value)| floats[row] = value);
    }
    PrimitiveArray::try_new(floats, digits.validity()?).map(Into::into)
}

/// A float's bits are cut in two. The left part is a code into a dictionary, or a patch.
#[derive(Message)]
struct AlpRdMetadata {
    #[prost(uint32, tag = "1")]
    right_bits: u32,
    #[prost(uint32, tag = "2")]
    dictionary_len: u32,
    #[prost(uint32, repeated, tag = "3")]
    dictionary: Vec<u32>,
    #[prost(uint32, tag = "4")]
    codes_ptype: u32,
    #[prost(message, optional, tag = "5")]
    patches: Option<PatchesMetadata>,
}

/// The `alp` crate would panic on a code that is out of bounds, as one under a null may be.
fn read_alp_rd(node: &Node<'_>) -> Result<ArrayRef> {
    let AlpRdMetadata { right_bits, dictionary_len, mut dictionary, codes_ptype, patches } =
        metadata(node)?;
    let bits_type = bits_type(node.dtype())?;
    if right_bits as usize >= 8 * bits_type.byte_width() {
        bail!(InvalidData, "{right_bits} bits are no part of {}", node.dtype());
    }
    dictionary.truncate(dictionary_len as usize);
    let codes_type = DType::Primitive(ptype_from_code(codes_ptype)?, node.dtype().nullability());
    integer_type(&codes_type)?;
    let codes = decoded_child(node, 0, &codes_type)?;
    let right_parts = decoded_child(node, 1, &DType::Primitive(bits_type, NonNullable))?;

    let look_up = |&code: &u64| dictionary.get(code as usize).copied().map(u64::from);
    let mut left_parts = Vec::from_iter(codes.to_words()?.iter().map(look_up));
    let patches_type = codes_type.with_nullability(NonNullable);
    if let Some(patches) = patches_after(node, 2, patches, &patches_type)? {
        let values = patches.values().execute::<PrimitiveArray>()?.to_words()?;
        patches.rows().zip(values.iter()).for_each(|(row, &value)| left_parts[row] = Some(value));
    }
    let validity = codes.validity()?;
    if left_parts.iter().enumerate().any(|(row, left)| left.is_none() && validity.is_valid(row)) {
        bail!(InvalidData, "an ALP code lies outside its dictionary");
    }
    let right_parts = right_parts.to_words()?;
    let parts = left_parts.iter().zip(right_parts.iter());
    let bits = parts.map(|(left, right)| left.unwrap_or(0) << right_bits | right);
    let ptype = node.dtype().storage_ptype().expect("checked to be floats");
    PrimitiveArray::from_words(bits.collect(), ptype, validity).map(Into::into)
}
