//! The wire forms of the encodings that hold integers.

use std::ops::Range;

use decilane_array::{Array, ArrayRef};
use decilane_dtype::Nullability::NonNullable;
use decilane_dtype::{DType, PType, Result, Scalar, bail, error, i256};
use decilane_lanes::BLOCK_LEN;
use decilane_serde::internal::{NodeInternals, ptype_from_code};
use decilane_serde::{
    ArrayRegistry, FnPlugin, Node, Serialized, scalar_from_bytes, scalar_to_bytes,
};
use prost::Message;

use super::floats::{bits_type, reinterpreted};
use super::patches::PatchesMetadata;
use super::{code_of, count, metadata, non_nullable, with_children};
use crate::date_time_parts::DateTimePartsArray;
use crate::delta::lanes_in_block;
use crate::integers::{fits, integer_type};
use crate::internal::{
    BitPackedArrayInternals, DeltaArrayInternals, RunEndArrayInternals, SparseArrayInternals,
};
use crate::pco::{Page, Stream};
use crate::rle::RleArray;
use crate::{
    BitPackedArray, DeltaArray, ForArray, PcoArray, RunEndArray, SequenceArray, SparseArray,
    ZigZagArray,
};

const BIT_PACKED: &str = "fastlanes.bitpacked";
const DATE_TIME_PARTS: &str = "vortex.datetimeparts";
const DELTA: &str = "fastlanes.delta";
const FOR: &str = "fastlanes.for";
const PCO: &str = "vortex.pco";
const RLE: &str = "fastlanes.rle";
const RUN_END: &str = "vortex.runend";
const SEQUENCE: &str = "vortex.sequence";
const SPARSE: &str = "vortex.sparse";
const ZIGZAG: &str = "vortex.zigzag";

pub(super) fn register(arrays: &mut ArrayRegistry) {
    arrays
        .register(FnPlugin::new(&[BIT_PACKED], write_bit_packed, read_bit_packed))
        .register(FnPlugin::new(&[DATE_TIME_PARTS], write_date_time, read_date_time))
        .register(FnPlugin::new(&[DELTA], write_delta, read_delta))
        .register(FnPlugin::new(&[FOR], write_for, read_for))
        .register(FnPlugin::new(&[PCO], write_pco, read_pco))
        .register(FnPlugin::new(&[RLE], write_rle, read_rle))
        .register(FnPlugin::new(&[RUN_END], write_run_end, read_run_end))
        .register(FnPlugin::new(&[SEQUENCE], write_sequence, read_sequence))
        .register(FnPlugin::new(&[SPARSE], write_sparse, read_sparse))
        .register(FnPlugin::new(&[ZIGZAG], write_zigzag, read_zigzag));
}

/// The node's rows, after some that a slice has cut.
fn rows_from(offset: u64, node: &Node<'_>) -> Result<Range<usize>> {
    match count(offset).checked_add(node.row_count()) {
        Some(end) => Ok(count(offset)..end),
        None => bail!(InvalidData, "a `{}` array has an offset of {offset} rows", node.id()),
    }
}

fn integer_to_bytes(value: i256, ptype: PType) -> Result<Vec<u8>> {
    let scalar = Scalar::try_new(DType::Primitive(ptype, NonNullable), Some(value.into()))?;
    Ok(scalar_to_bytes(&scalar))
}

fn integer_from_bytes(bytes: &[u8], ptype: PType) -> Result<i256> {
    let scalar = scalar_from_bytes(bytes, &DType::Primitive(ptype, NonNullable))?;
    scalar.as_integer().ok_or_else(|| error!(InvalidData, "{scalar} is not an integer"))
}

#[derive(Message)]
struct BitPackedMetadata {
    #[prost(uint32, tag = "1")]
    width: u32,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(message, optional, tag = "3")]
    patches: Option<PatchesMetadata>,
}

fn write_bit_packed(array: &BitPackedArray) -> Result<Serialized> {
    let patches = array.patches().and_then(PatchesMetadata::of);
    let children = if patches.is_some() { array.children() } else { Vec::new() };
    let metadata =
        BitPackedMetadata { width: array.width() as u32, offset: array.offset() as u64, patches };
    Serialized::new(BIT_PACKED)
        .metadata(metadata.encode_to_vec())
        .buffer(array.packed().clone(), integer_type(array.dtype())?.byte_width())
        .children(children)
        .validity_of(array)
}

fn read_bit_packed(node: &Node<'_>) -> Result<ArrayRef> {
    let ([packed], BitPackedMetadata { width, offset, patches }) =
        (node.buffers()?, metadata(node)?);
    let validity = node.validity(patches.as_ref().map_or(0, PatchesMetadata::child_count))?;
    let (ptype, rows) = (integer_type(node.dtype())?, rows_from(offset, node)?);
    let array = BitPackedArray::from_packed(packed, ptype, count(width), rows, validity)?;
    Ok(match patches {
        Some(patches) => array.with_patches(patches.read(node)?)?.into(),
        None => array.into(),
    })
}

fn write_for(array: &ForArray) -> Result<Serialized> {
    let reference = integer_to_bytes(array.reference(), integer_type(array.dtype())?)?;
    Ok(Serialized::new(FOR).metadata(reference).children(array.children()))
}

fn read_for(node: &Node<'_>) -> Result<ArrayRef> {
    node.expect_children(1)?;
    let reference = integer_from_bytes(node.metadata(), integer_type(node.dtype())?)?;
    ForArray::try_new(node.child(0, node.dtype(), node.row_count())?, reference).map(Into::into)
}

fn write_zigzag(array: &ZigZagArray) -> Result<Serialized> {
    Ok(with_children(ZIGZAG, (), array))
}

fn read_zigzag(node: &Node<'_>) -> Result<ArrayRef> {
    node.expect_children(1)?;
    let dtype =
        DType::Primitive(integer_type(node.dtype())?.to_unsigned(), node.dtype().nullability());
    ZigZagArray::try_new(node.child(0, &dtype, node.row_count())?).map(Into::into)
}

/// Both are stored scalars.
#[derive(Message)]
struct SequenceMetadata {
    #[prost(bytes, tag = "1")]
    base: Vec<u8>,
    #[prost(bytes, tag = "2")]
    step: Vec<u8>,
}

fn write_sequence(array: &SequenceArray) -> Result<Serialized> {
    let (ptype, step) = (integer_type(array.dtype())?, array.step());
    let step_type = [ptype, PType::I64].into_iter().find(|&ptype| fits(step, ptype));
    let metadata = SequenceMetadata {
        base: integer_to_bytes(array.base(), ptype)?,
        step: integer_to_bytes(step, step_type.unwrap_or(PType::U64))?,
    };
    Ok(with_children(SEQUENCE, metadata, array))
}

fn read_sequence(node: &Node<'_>) -> Result<ArrayRef> {
    let SequenceMetadata { base, step } = metadata(node)?;
    node.expect_children(0)?;
    let base = integer_from_bytes(&base, integer_type(node.dtype())?)?;
    let step =
        integer_from_bytes(&step, PType::I64).or_else(|_| integer_from_bytes(&step, PType::U64))?;
    SequenceArray::try_new(node.dtype().clone(), base, step, node.row_count()).map(Into::into)
}

#[derive(Message)]
struct RunEndMetadata {
    #[prost(uint32, tag = "1")]
    ends_ptype: u32,
    #[prost(uint64, tag = "2")]
    run_count: u64,
    #[prost(uint64, tag = "3")]
    offset: u64,
}

fn write_run_end(array: &RunEndArray) -> Result<Serialized> {
    let (ends_ptype, run_count) = (code_of(array.ends()), array.ends().len() as u64);
    Ok(with_children(
        RUN_END,
        RunEndMetadata { ends_ptype, run_count, offset: array.offset() },
        array,
    ))
}

fn read_run_end(node: &Node<'_>) -> Result<ArrayRef> {
    let RunEndMetadata { ends_ptype, run_count, offset } = metadata(node)?;
    node.expect_children(2)?;
    let ends = node.table_child(0, &non_nullable(ends_ptype)?, count(run_count))?;
    let values = node.table_child(1, node.dtype(), ends.len())?;
    let rows = if node.row_count() == 0 { 0..0 } else { rows_from(offset, node)? };
    RunEndArray::try_new(ends, values)?.into_array().slice(rows)
}

#[derive(Message)]
struct SparseMetadata {
    #[prost(message, optional, tag = "1")]
    patches: Option<PatchesMetadata>,
}

fn write_sparse(array: &SparseArray) -> Result<Serialized> {
    let serialized = match PatchesMetadata::of(array.patches()) {
        None => Serialized::new("vortex.constant"),
        patches => with_children(SPARSE, SparseMetadata { patches }, array),
    };
    Ok(serialized.buffer(scalar_to_bytes(array.fill()), 1))
}

fn read_sparse(node: &Node<'_>) -> Result<ArrayRef> {
    let ([fill], SparseMetadata { patches }) = (node.buffers()?, metadata(node)?);
    node.expect_children(2)?;
    let (fill, patches) = (scalar_from_bytes(&fill, node.dtype())?, patches.unwrap_or_default());
    SparseArray::try_new(fill, patches.read(node)?, node.row_count()).map(Into::into)
}

#[derive(Message)]
struct DeltaMetadata {
    #[prost(uint64, tag = "1")]
    delta_count: u64,
    #[prost(uint64, tag = "2")]
    offset: u64,
    /// Without it, Vortex 0.97 ignores a validity child. Vortex 0.90 never sets it.
    #[prost(bool, tag = "3")]
    has_validity: bool,
}

fn write_delta(array: &DeltaArray) -> Result<Serialized> {
    use decilane_array::Validity::{AllValid, NonNullable};
    let metadata = DeltaMetadata {
        delta_count: array.deltas().len() as u64,
        offset: array.offset() as u64,
        has_validity: !matches!(array.validity()?, NonNullable | AllValid),
    };
    with_children(DELTA, metadata, array).validity_of(array)
}

fn read_delta(node: &Node<'_>) -> Result<ArrayRef> {
    let DeltaMetadata { delta_count, offset, .. } = metadata(node)?;
    let ptype = integer_type(node.dtype())?;
    let deltas = node.child(1, &DType::Primitive(ptype, NonNullable), count(delta_count))?;
    let base_count = deltas.len() / BLOCK_LEN * lanes_in_block(ptype.byte_width());
    let bases = node.child(0, deltas.dtype(), base_count)?;
    DeltaArray::try_new(bases, deltas, rows_from(offset, node)?, node.validity(2)?).map(Into::into)
}

#[derive(Message)]
struct RleMetadata {
    #[prost(uint64, tag = "1")]
    value_count: u64,
    #[prost(uint64, tag = "2")]
    index_count: u64,
    #[prost(uint32, tag = "3")]
    index_ptype: u32,
    #[prost(uint64, tag = "4")]
    block_count: u64,
    #[prost(uint32, tag = "5")]
    start_ptype: u32,
    #[prost(uint64, tag = "6")]
    offset: u64,
}

fn write_rle(array: &RleArray) -> Result<Serialized> {
    let metadata = RleMetadata {
        value_count: array.values.len() as u64,
        index_count: array.indices.len() as u64,
        index_ptype: code_of(&array.indices),
        block_count: array.starts.len() as u64,
        start_ptype: code_of(&array.starts),
        offset: array.rows.start as u64,
    };
    Ok(with_children(RLE, metadata, array))
}

fn read_rle(node: &Node<'_>) -> Result<ArrayRef> {
    let stored: RleMetadata = metadata(node)?;
    node.expect_children(3)?;
    let indices =
        DType::Primitive(ptype_from_code(stored.index_ptype)?, node.dtype().nullability());
    let values_type = node.dtype().with_nullability(NonNullable);
    let indices = node.child(1, &indices, count(stored.index_count))?;
    let starts =
        node.table_child(2, &non_nullable(stored.start_ptype)?, count(stored.block_count))?;
    let rows = rows_from(stored.offset, node)?;
    let with_values = |values| RleArray::try_new([values, indices, starts], rows).map(Into::into);
    match values_type {
        DType::Primitive(ptype, _) if ptype.is_float() => {
            node.reserve(node.row_count().saturating_mul(ptype.byte_width()))?;
            let floats = node.table_child(0, &values_type, count(stored.value_count))?;
            reinterpreted(&with_values(reinterpreted(&floats, bits_type(&values_type)?)?)?, ptype)
        }
        _ => with_values(node.child(0, &values_type, count(stored.value_count))?),
    }
}

/// The machine type of each part.
#[derive(Message)]
struct DateTimeMetadata {
    #[prost(uint32, tag = "1")]
    days: u32,
    #[prost(uint32, tag = "2")]
    seconds: u32,
    #[prost(uint32, tag = "3")]
    fractions: u32,
}

fn write_date_time(array: &DateTimePartsArray) -> Result<Serialized> {
    let [days, seconds, fractions] = array.parts.each_ref().map(code_of);
    Ok(with_children(DATE_TIME_PARTS, DateTimeMetadata { days, seconds, fractions }, array))
}

fn read_date_time(node: &Node<'_>) -> Result<ArrayRef> {
    let (DateTimeMetadata { days, seconds, fractions }, len) = (metadata(node)?, node.row_count());
    node.expect_children(3)?;
    let parts = [
        node.child(0, &non_nullable(days)?.with_nullability(node.dtype().nullability()), len)?,
        node.child(1, &non_nullable(seconds)?, len)?,
        node.child(2, &non_nullable(fractions)?, len)?,
    ];
    DateTimePartsArray::try_new(node.dtype(), parts).map(Into::into)
}

#[derive(Message)]
struct PcoMetadata {
    #[prost(bytes, tag = "1")]
    header: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    chunks: Vec<PcoChunk>,
}

#[derive(Clone, Message)]
struct PcoChunk {
    #[prost(message, repeated, tag = "1")]
    pages: Vec<PcoPage>,
}

#[derive(Clone, Message)]
struct PcoPage {
    #[prost(uint32, tag = "1")]
    value_count: u32,
}

fn write_pco(array: &PcoArray) -> Result<Serialized> {
    let Some(Stream { header, chunks, pages }) = array.stream() else {
        return write_pco(&PcoArray::encode(&array.clone().into_array().execute()?)?);
    };
    let mut metadata =
        PcoMetadata { header: header.to_vec(), chunks: vec![PcoChunk::default(); chunks.len()] };
    for page in pages {
        metadata.chunks[page.chunk].pages.push(PcoPage { value_count: page.len as u32 });
    }
    let buffers = chunks.iter().chain(pages.iter().map(|page| &page.bytes));
    buffers
        .fold(with_children(PCO, metadata, array), |all, bytes| all.buffer(bytes.clone(), 1))
        .validity_of(array)
}

fn read_pco(node: &Node<'_>) -> Result<ArrayRef> {
    let PcoMetadata { header, chunks } = metadata(node)?;
    let mut buffers = node.all_buffers();
    if buffers.len() != chunks.iter().map(|chunk| 1 + chunk.pages.len()).sum() {
        bail!(InvalidData, "a Pco array needs one buffer for each chunk and each page");
    }
    let lengths = chunks.iter().enumerate().flat_map(|(index, chunk)| {
        chunk.pages.iter().map(move |page| (index, count(page.value_count)))
    });
    let pages = lengths.zip(buffers.split_off(chunks.len()));
    let pages = Vec::from_iter(pages.map(|((chunk, len), bytes)| Page { chunk, len, bytes }));
    node.reserve(pages.iter().map(|page| page.len).max().unwrap_or(0).saturating_mul(8))?;
    let stream = Stream { header: header.into(), chunks: buffers, pages };
    let (len, validity) = (node.row_count(), node.validity(0)?);
    match *node.dtype() {
        DType::Primitive(ptype, nullability) if ptype.is_float() => {
            node.reserve(len.saturating_mul(ptype.byte_width()))?;
            let dtype = DType::Primitive(bits_type(node.dtype())?, nullability);
            let bits = PcoArray::from_stream(stream, &dtype, len, validity)?.of_floats(ptype);
            reinterpreted(&bits.into_array(), ptype)
        }
        _ => PcoArray::from_stream(stream, node.dtype(), len, validity).map(Into::into),
    }
}
