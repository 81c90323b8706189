//! The plugins of the encodings in `decilane-array`.

use decilane_array::internal::{BinaryArrayInternals, PrimitiveArrayInternals, UInt256Parts};
use decilane_array::{
    Array, ArrayRef, BinaryArray, Bitmap, BoolArray, Buffer, CastOptions, ChunkedArray,
    ConstantArray, DecimalArray, DictArray, MaskedArray, PrimitiveArray, TemporalArray,
    UInt256Array, Utf8Array, Validity, cast,
};
use decilane_dtype::Nullability::NonNullable;
use decilane_dtype::{DType, DecimalDType, DecimalType, PType, Result, bail};
use prost::Message;

use crate::fields::STRUCT;
use crate::internal::NodeInternals;
use crate::node::to_validity;
use crate::{
    ArrayRegistry, FnPlugin, Node, Serialized, ptype_code, ptype_from_code, scalar_from_bytes,
    scalar_to_bytes,
};

const BOOL: &str = "vortex.bool";
const BYTE_BOOL: &str = "vortex.bytebool";
pub(crate) const CHUNKED: &str = "vortex.chunked";
const CONSTANT: &str = "vortex.constant";
const DECIMAL: &str = "vortex.decimal";
const DICT: &str = "vortex.dict";
const EXTENSION: &str = "vortex.ext";
const MASKED: &str = "vortex.masked";
const NULL: &str = "vortex.null";
const PRIMITIVE: &str = "vortex.primitive";
const VARBIN: &str = "vortex.varbin";
const WIDEN: &str = "vortex.widen";

pub(crate) fn register(arrays: &mut ArrayRegistry) {
    arrays
        .register(FnPlugin::new(&[BOOL, BYTE_BOOL], write_bool, read_bool))
        .register(FnPlugin::new(&[CHUNKED], write_chunked, read_chunked))
        .register(FnPlugin::new(&[CONSTANT, NULL], write_constant, read_constant))
        .register(FnPlugin::new(&[DECIMAL], write_decimal, read_decimal))
        .register(FnPlugin::new(&[DICT], write_dict, read_dict))
        .register(FnPlugin::new(&[EXTENSION], write_temporal, read_temporal))
        .register(FnPlugin::new(&[MASKED], write_masked, read_masked))
        .register(FnPlugin::new(&[PRIMITIVE, WIDEN], write_primitive, read_primitive))
        .register(FnPlugin::new(&[STRUCT], write_uint256, read_parts))
        .register(FnPlugin::new(&[STRUCT], write_parts, read_parts))
        .register(FnPlugin::new(&[VARBIN], write_text, read_bytes))
        .register(FnPlugin::new(&[VARBIN], write_bytes, read_bytes));
}

/// The metadata of the encodings that store one number.
#[derive(Message)]
struct OneNumber {
    #[prost(uint32, tag = "1")]
    number: u32,
}

#[derive(Message)]
struct DictMetadata {
    #[prost(uint32, tag = "1")]
    value_count: u32,
    #[prost(uint32, tag = "2")]
    codes_ptype: u32,
    #[prost(bool, optional, tag = "3")]
    codes_are_nullable: Option<bool>,
}

#[derive(Message)]
struct WidenMetadata {
    #[prost(uint32, optional, tag = "1")]
    ptype: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    precision: Option<u32>,
}

fn metadata<M: Message + Default>(node: &Node<'_>) -> Result<M> {
    node.parse_metadata(M::decode)
}

fn one_number(number: usize) -> Vec<u8> {
    OneNumber { number: number as u32 }.encode_to_vec()
}

fn wrong_type<T>(node: &Node<'_>) -> Result<T> {
    bail!(InvalidType, "it cannot hold {}", node.dtype())
}

fn write_bool(array: &BoolArray) -> Result<Serialized> {
    let (bytes, offset) = array.bits().as_raw();
    Serialized::new(BOOL).metadata(one_number(offset)).buffer(bytes.clone(), 1).validity_of(array)
}

fn read_bool(node: &Node<'_>) -> Result<ArrayRef> {
    let [bytes] = node.buffers()?;
    let bits = match node.id() {
        BYTE_BOOL => bytes.iter().map(|&byte| byte != 0).collect(),
        _ => {
            Bitmap::try_new(bytes, metadata::<OneNumber>(node)?.number as usize, node.row_count())?
        }
    };
    BoolArray::try_new(bits, node.validity(0)?).map(Into::into)
}

fn write_primitive(array: &PrimitiveArray) -> Result<Serialized> {
    Serialized::new(PRIMITIVE)
        .buffer(array.bytes().clone(), array.ptype().byte_width())
        .validity_of(array)
}

fn read_primitive(node: &Node<'_>) -> Result<ArrayRef> {
    match *node.dtype() {
        _ if node.id() == WIDEN => read_widened(node),
        DType::Primitive(ptype, _) => {
            let [bytes] = node.buffers()?;
            PrimitiveArray::from_bytes(bytes, ptype, node.validity(0)?).map(Into::into)
        }
        _ => wrong_type(node),
    }
}

fn read_widened(node: &Node<'_>) -> Result<ArrayRef> {
    let WidenMetadata { ptype, precision } = metadata(node)?;
    let narrow = match (node.dtype(), ptype, precision.map(u8::try_from)) {
        (&DType::Primitive(_, nullability), Some(code), None) => {
            DType::Primitive(ptype_from_code(code)?, nullability)
        }
        (&DType::Decimal(wide, nullability), None, Some(Ok(precision))) => {
            DType::Decimal(DecimalDType::try_new(precision, wide.scale())?, nullability)
        }
        _ => return wrong_type(node),
    };
    node.expect_children(1)?;
    cast(&node.table_child(0, &narrow, node.row_count())?, node.dtype(), CastOptions::new().exact())
}

fn write_decimal(array: &DecimalArray) -> Result<Serialized> {
    Serialized::new(DECIMAL)
        .metadata(one_number(array.storage() as usize))
        .buffer(array.bytes().clone(), array.storage().byte_width())
        .validity_of(array)
}

fn read_decimal(node: &Node<'_>) -> Result<ArrayRef> {
    let ([bytes], OneNumber { number }) = (node.buffers()?, metadata(node)?);
    let Some(&storage) = DecimalType::ALL.get(number as usize) else {
        bail!(InvalidData, "{number} is not the code of a decimal's storage");
    };
    let dtype = node.dtype().as_decimal().map_or_else(|| wrong_type(node), Ok)?;
    DecimalArray::from_bytes(bytes, storage, dtype, node.validity(0)?).map(Into::into)
}

fn write_constant(array: &ConstantArray) -> Result<Serialized> {
    Ok(Serialized::new(CONSTANT).buffer(scalar_to_bytes(array.scalar()), 1))
}

fn read_constant(node: &Node<'_>) -> Result<ArrayRef> {
    node.expect_children(0)?;
    if node.id() == NULL {
        return Ok(ConstantArray::null(&DType::Null, node.row_count()).into());
    }
    let [bytes] = node.buffers()?;
    Ok(ConstantArray::new(scalar_from_bytes(&bytes, node.dtype())?, node.row_count()).into())
}

fn write_masked(array: &MaskedArray) -> Result<Serialized> {
    Serialized::new(MASKED).children(array.children()).validity_of(array)
}

fn read_masked(node: &Node<'_>) -> Result<ArrayRef> {
    let child = node.child(0, &node.dtype().with_nullability(NonNullable), node.row_count())?;
    MaskedArray::try_new(child, node.validity(1)?).map(Into::into)
}

fn write_dict(array: &DictArray) -> Result<Serialized> {
    let (codes, count) = (array.codes().dtype(), array.values().len());
    let Ok(value_count) = u32::try_from(count) else {
        bail!(InvalidArgument, "a dictionary of {count} values is too large to be stored");
    };
    let metadata = DictMetadata {
        value_count,
        codes_ptype: ptype_code(codes.storage_ptype().expect("codes are integers")),
        codes_are_nullable: Some(codes.is_nullable()),
    };
    Ok(Serialized::new(DICT).metadata(metadata.encode_to_vec()).children(array.children()))
}

fn read_dict(node: &Node<'_>) -> Result<ArrayRef> {
    let DictMetadata { value_count, codes_ptype, codes_are_nullable } = metadata(node)?;
    node.expect_children(2)?;
    let nullability = codes_are_nullable.map_or(node.dtype().nullability(), Into::into);
    let codes = DType::Primitive(ptype_from_code(codes_ptype)?, nullability);
    let values = node.table_child(1, node.dtype(), value_count as usize)?;
    DictArray::try_new(node.child(0, &codes, node.row_count())?, values).map(Into::into)
}

fn write_temporal(array: &TemporalArray) -> Result<Serialized> {
    Ok(Serialized::new(EXTENSION).children(array.children()))
}

fn read_temporal(node: &Node<'_>) -> Result<ArrayRef> {
    node.expect_children(1)?;
    let ptype = node.dtype().storage_ptype().map_or_else(|| wrong_type(node), Ok)?;
    let storage = DType::Primitive(ptype, node.dtype().nullability());
    TemporalArray::try_new(node.dtype(), node.child(0, &storage, node.row_count())?).map(Into::into)
}

fn write_chunked(array: &ChunkedArray) -> Result<Serialized> {
    let mut starts = vec![0];
    array
        .chunks()
        .iter()
        .for_each(|chunk| starts.push(starts[starts.len() - 1] + chunk.len() as u64));
    Ok(Serialized::new(CHUNKED)
        .children([PrimitiveArray::from(starts).into()])
        .children(array.children()))
}

/// Builds each chunk from its position among the children and its length.
pub(crate) fn read_chunks(
    node: &Node<'_>,
    dtype: DType,
    chunk: impl Fn(usize, usize) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let starts =
        node.table_child(0, &DType::Primitive(PType::U64, NonNullable), node.child_count())?;
    let starts = starts.execute::<PrimitiveArray>()?.to_words()?;
    if starts[0] != 0 || !starts.is_sorted() || starts[starts.len() - 1] != node.row_count() as u64
    {
        bail!(InvalidData, "the chunks of an array do not add up to its {} rows", node.row_count());
    }
    let chunks = starts.windows(2).zip(1..).map(|(ends, index)| {
        chunk(index, (ends[1] - ends[0]) as usize).map_err(|error| error.offset_row(ends[0]))
    });
    ChunkedArray::try_new(dtype, chunks.collect::<Result<Vec<_>>>()?).map(Into::into)
}

fn read_chunked(node: &Node<'_>) -> Result<ArrayRef> {
    read_chunks(node, node.dtype().clone(), |index, len| node.child(index, node.dtype(), len))
}

fn write_uint256(array: &UInt256Array) -> Result<Serialized> {
    write_parts(&UInt256Parts::split(&array.clone().into_array())?)
}

/// A struct has its validity before its fields.
fn write_parts(array: &UInt256Parts) -> Result<Serialized> {
    Ok(Serialized::new(STRUCT).validity_of(array)?.children(array.children()))
}

fn read_parts(node: &Node<'_>) -> Result<ArrayRef> {
    let (len, nullability) = (node.row_count(), node.dtype().nullability());
    let first = usize::from(node.child_count() > 4);
    node.expect_children(first + 4)?;
    let validity = match first {
        0 => nullability.into(),
        _ => to_validity(&node.child(0, &DType::Bool(NonNullable), len)?)?,
    };
    let parts = (first..first + 4).map(|index| node.child(index, &UInt256Parts::PART, len));
    let validity = validity.with_nullability(nullability, len)?;
    UInt256Parts::try_new(parts.collect::<Result<_>>()?, validity).map(Into::into)
}

fn write_text(array: &Utf8Array) -> Result<Serialized> {
    write_bytes(&BinaryArray::of(&array.clone().into_array())?)
}

/// Only the array's own rows are written, with offsets as narrow as they can be.
fn write_bytes(array: &BinaryArray) -> Result<Serialized> {
    let (first, last) = (array.offsets()[0], array.offsets()[array.len()]);
    let ptype = PType::unsigned_for((last - first) as u64);
    let offsets = array.offsets().iter().map(|offset| (offset - first) as u64).collect();
    Serialized::new(VARBIN)
        .metadata(one_number(ptype_code(ptype) as usize))
        .buffer(array.bytes().slice(first as usize..last as usize), 1)
        .children([PrimitiveArray::from_words(offsets, ptype, Validity::NonNullable)?.into()])
        .validity_of(array)
}

fn read_bytes(node: &Node<'_>) -> Result<ArrayRef> {
    let ([text], OneNumber { number }) = (node.buffers()?, metadata(node)?);
    let dtype = DType::Primitive(ptype_from_code(number)?, NonNullable);
    let offsets = node.table_child(0, &dtype, node.row_count().saturating_add(1))?;
    let offsets = offsets.execute::<PrimitiveArray>()?.to_words()?;
    let validity = node.validity(1)?;
    let shared = Buffer::from_bytes(offsets.bytes().clone())?;
    Ok(BinaryArray::try_new(shared, text, validity)?.typed_as(node.dtype())?.into_array())
}
