//! The wire forms of the encodings that hold text.

use bytes::Bytes;
use decilane_array::{Array, ArrayRef, Buffer};
use decilane_dtype::{DType, Result, bail};
use decilane_serde::internal::NodeInternals;
use decilane_serde::{ArrayRegistry, FnPlugin, Node, Serialized};
use prost::Message;

use super::{code_of, count, metadata, non_nullable, with_children};
use crate::internal::FsstArrayInternals;
use crate::text::{Frame, OnPairArray, ViewArray};
use crate::{FsstArray, ZstdArray};

const FSST: &str = "vortex.fsst";
const ONPAIR: &str = "vortex.onpair";
const VIEWS: &str = "vortex.varbinview";
const ZSTD: &str = "vortex.zstd";

pub(super) fn register(arrays: &mut ArrayRegistry) {
    arrays
        .register(FnPlugin::new(&[FSST], write_fsst, read_fsst))
        .register(FnPlugin::new(&[ONPAIR], write_onpair, read_onpair))
        .register(FnPlugin::new(&[VIEWS], write_views, read_views))
        .register(FnPlugin::new(&[ZSTD], write_zstd, read_zstd));
}

fn text_type(node: &Node<'_>) -> Result<DType> {
    match node.dtype() {
        text @ (DType::Utf8(_) | DType::Binary(_)) => Ok(text.clone()),
        other => bail!(InvalidType, "it is read only for text and bytes, not for {other}"),
    }
}

#[derive(Message)]
struct FsstMetadata {
    #[prost(uint32, tag = "1")]
    lengths_ptype: u32,
    #[prost(uint32, tag = "2")]
    offsets_ptype: u32,
}

fn write_fsst(array: &FsstArray) -> Result<Serialized> {
    let (lengths_ptype, offsets_ptype) = (code_of(array.lengths()), code_of(array.offsets()));
    with_children(FSST, FsstMetadata { lengths_ptype, offsets_ptype }, array)
        .buffer(array.symbols.bytes().clone(), 8)
        .buffer(array.symbol_lengths.clone(), 1)
        .buffer(array.codes.clone(), 1)
        .validity_of(array)
}

fn read_fsst(node: &Node<'_>) -> Result<ArrayRef> {
    let (FsstMetadata { lengths_ptype, offsets_ptype }, len) = (metadata(node)?, node.row_count());
    let [symbols, symbol_lengths, codes] = node.buffers()?;
    let children = [
        node.child(0, &non_nullable(lengths_ptype)?, len)?,
        node.table_child(1, &non_nullable(offsets_ptype)?, len.saturating_add(1))?,
    ];
    FsstArray::from_parts(
        &text_type(node)?,
        [symbols, symbol_lengths],
        codes,
        children,
        node.validity(2)?,
    )
    .map(Into::into)
}

#[derive(Message)]
struct OnPairMetadata {
    #[prost(uint32, tag = "1")]
    lengths_ptype: u32,
    #[prost(uint32, tag = "3")]
    token_count: u32,
    #[prost(uint64, tag = "4")]
    code_count: u64,
    #[prost(uint32, tag = "5")]
    token_offsets_ptype: u32,
    #[prost(uint32, tag = "6")]
    codes_ptype: u32,
    #[prost(uint32, tag = "7")]
    row_offsets_ptype: u32,
}

fn write_onpair(array: &OnPairArray) -> Result<Serialized> {
    let metadata = OnPairMetadata {
        lengths_ptype: code_of(&array.lengths),
        token_count: (array.token_offsets.len() - 1) as u32,
        code_count: array.codes.len() as u64,
        token_offsets_ptype: code_of(&array.token_offsets),
        codes_ptype: code_of(&array.codes),
        row_offsets_ptype: code_of(&array.row_offsets),
    };
    with_children(ONPAIR, metadata, array).buffer(array.tokens.clone(), 8).validity_of(array)
}

fn read_onpair(node: &Node<'_>) -> Result<ArrayRef> {
    let (stored, [tokens]): (OnPairMetadata, _) = (metadata(node)?, node.buffers()?);
    let table = |index, code, len| node.table_child(index, &non_nullable(code)?, len);
    node.reserve(count(stored.code_count).saturating_mul(OnPairArray::MAX_TOKEN_LEN))?;
    let array = OnPairArray {
        dtype: text_type(node)?,
        tokens,
        token_offsets: table(
            0,
            stored.token_offsets_ptype,
            count(u64::from(stored.token_count) + 1),
        )?,
        codes: table(1, stored.codes_ptype, count(stored.code_count))?,
        row_offsets: table(2, stored.row_offsets_ptype, node.row_count().saturating_add(1))?,
        lengths: node.child(3, &non_nullable(stored.lengths_ptype)?, node.row_count())?,
        validity: node.validity(4)?,
    };
    Ok(array.into())
}

fn write_views(array: &ViewArray) -> Result<Serialized> {
    let text = array
        .buffers
        .iter()
        .fold(Serialized::new(VIEWS), |all, bytes| all.buffer(bytes.clone(), 1));
    text.buffer(array.views.bytes().clone(), 16).validity_of(array)
}

fn read_views(node: &Node<'_>) -> Result<ArrayRef> {
    let mut buffers = node.all_buffers();
    let views = Buffer::from_bytes(buffers.pop().unwrap_or_default())?;
    Ok(ViewArray { dtype: text_type(node)?, views, buffers, validity: node.validity(0)? }.into())
}

#[derive(Message)]
struct ZstdMetadata {
    #[prost(uint32, tag = "1")]
    dictionary_size: u32,
    #[prost(message, repeated, tag = "2")]
    frames: Vec<FrameMetadata>,
}

#[derive(Message)]
struct FrameMetadata {
    #[prost(uint64, tag = "1")]
    decoded_len: u64,
    #[prost(uint64, tag = "2")]
    value_count: u64,
}

fn write_zstd(array: &ZstdArray) -> Result<Serialized> {
    if array.is_sliced() {
        return write_zstd(&ZstdArray::encode_rows(&array.clone().into_array())?);
    }
    let frames = array.frames.iter().map(|frame| FrameMetadata {
        decoded_len: frame.decoded_len as u64,
        value_count: frame.value_count as u64,
    });
    let metadata =
        ZstdMetadata { dictionary_size: array.dictionary.len() as u32, frames: frames.collect() };
    let dictionary = Some(&array.dictionary).filter(|bytes| !bytes.is_empty());
    let buffers = dictionary.into_iter().chain(array.frames.iter().map(|frame| &frame.bytes));
    buffers
        .fold(with_children(ZSTD, metadata, array), |all, bytes| all.buffer(bytes.clone(), 1))
        .validity_of(array)
}

fn read_zstd(node: &Node<'_>) -> Result<ArrayRef> {
    let (ZstdMetadata { dictionary_size, frames }, mut buffers) =
        (metadata(node)?, node.all_buffers());
    if buffers.len() != frames.len() + usize::from(dictionary_size > 0) {
        bail!(InvalidData, "a Zstandard array needs one buffer for each frame");
    }
    let dictionary = if dictionary_size > 0 { buffers.remove(0) } else { Bytes::new() };
    let frames = frames.into_iter().zip(buffers).map(|(frame, bytes)| {
        node.reserve(count(frame.decoded_len))?;
        Ok(Frame {
            bytes,
            decoded_len: count(frame.decoded_len),
            value_count: count(frame.value_count),
        })
    });
    let frames = frames.collect::<Result<_>>()?;
    node.reserve(node.row_count())?;
    Ok(ZstdArray::from_frames(
        &text_type(node)?,
        dictionary,
        frames,
        node.row_count(),
        node.validity(0)?,
    )
    .into())
}
