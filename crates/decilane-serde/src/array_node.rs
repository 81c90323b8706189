//! A tree of encodings with its buffers, and the blob that stores one.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use decilane_dtype::{Result, bail, error};
use flatbuffers::{FlatBufferBuilder, WIPOffset};

use crate::generated::{self as wire, verified};

/// What a blob may unfold into while it is opened: this, and a multiple of its own size.
const BASE_ALLOWANCE: usize = 64 << 20;
const ALLOWANCE_PER_BYTE: usize = 64;

pub(crate) fn allowance_for(stored_bytes: usize) -> usize {
    stored_bytes.saturating_mul(ALLOWANCE_PER_BYTE).saturating_add(BASE_ALLOWANCE)
}

/// An array in its wire form, which holds neither its type nor its length.
///
/// It displays as its tree of encodings, such as `decimal_byte_parts(for(bitpacked))`.
#[derive(Clone, Debug)]
pub struct ArrayNode {
    pub(crate) id: Arc<str>,
    pub(crate) metadata: Bytes,
    /// Each with its alignment in bytes.
    pub(crate) buffers: Vec<(Bytes, usize)>,
    pub(crate) children: Vec<ArrayNode>,
    pub(crate) allowance: usize,
}

impl ArrayNode {
    /// A node without buffers, made by hand.
    pub fn new(id: &str, metadata: Vec<u8>, children: Vec<Self>) -> Self {
        let allowance = children.iter().map(|child| child.allowance).min().unwrap_or(usize::MAX);
        Self { id: id.into(), metadata: metadata.into(), buffers: Vec::new(), children, allowance }
    }

    /// The wire id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The metadata.
    pub fn metadata(&self) -> &[u8] {
        &self.metadata
    }

    /// The children.
    pub fn children(&self) -> &[Self] {
        &self.children
    }

    /// The size of the buffers in bytes, with those of all children.
    pub fn nbytes(&self) -> usize {
        let own = self.buffers.iter().map(|(bytes, _)| bytes.len());
        own.chain(self.children.iter().map(Self::nbytes)).sum()
    }
}

#[easy_ext::ext(ArrayNodeInternals)]
#[doc(hidden)]
pub impl ArrayNode {
    /// The alignment that a blob needs for all its buffers to be aligned.
    const BLOB_ALIGNMENT: usize = 16;

    /// Reads a blob without copying its buffers. Its nodes name their encodings by position in
    /// `ids`; whether those are known matters only when a node is deserialized.
    fn from_blob(blob: &Bytes, ids: &[Arc<str>]) -> Result<ArrayNode> {
        let cut_short = || error!(InvalidData, "an array is cut short");
        let (rest, tree_len) = blob.split_last_chunk().ok_or_else(cut_short)?;
        let data_len = rest.len().checked_sub(u32::from_le_bytes(*tree_len) as usize);
        let (mut data, tree) = rest.split_at(data_len.ok_or_else(cut_short)?);
        let tree = verified::<wire::Blob<'_>>(tree, "an array")?;
        let mut buffers = Vec::new();
        for span in tree.buffers().unwrap_or_default() {
            if span.compression() != 0 {
                bail!(Unsupported, "compressed buffers are not supported");
            }
            data.split_off(..usize::from(span.padding())).ok_or_else(cut_short)?;
            let bytes = data.split_off(..span.length() as usize).ok_or_else(cut_short)?;
            buffers.push(Some((blob.slice_ref(bytes), 1 << span.alignment_exponent().min(4))));
        }
        let allowance = allowance_for(blob.len());
        BlobReader { blob, ids, buffers, allowance }.read(tree.root().ok_or_else(cut_short)?)
    }

    /// Writes a blob, adding the ids that it uses to `ids`.
    fn to_blob(&self, ids: &mut Vec<Arc<str>>) -> Result<Vec<u8>> {
        let (data, spans, builder) = Default::default();
        let mut writer = BlobWriter { ids, data, spans, builder };
        let root = Some(writer.write(self)?);
        let BlobWriter { mut data, spans, mut builder, .. } = writer;
        let buffers = Some(builder.create_vector(&spans));
        let tree = wire::Blob::create(&mut builder, &wire::BlobArgs { root, buffers });
        builder.finish_minimal(tree);
        // The limits of a reader apply to the tree, so one that is too deep is refused here.
        let tree = builder.finished_data();
        verified::<wire::Blob<'_>>(tree, "the array")
            .map_err(|_| error!(InvalidArgument, "the array is nested too deeply to be stored"))?;
        data.resize(data.len().next_multiple_of(8), 0);
        data.extend_from_slice(tree);
        data.extend((tree.len() as u32).to_le_bytes());
        Ok(data)
    }
}

impl fmt::Display for ArrayNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut short =
            ["vortex.", "fastlanes."].into_iter().filter_map(|own| self.id.strip_prefix(own));
        f.write_str(short.next().unwrap_or(&self.id))?;
        for (index, child) in self.children.iter().enumerate() {
            write!(f, "{}{child}", if index == 0 { "(" } else { ", " })?;
        }
        f.write_str(if self.children.is_empty() { "" } else { ")" })
    }
}

struct BlobReader<'a> {
    blob: &'a Bytes,
    ids: &'a [Arc<str>],
    /// Each is used once, so that the work of reading them is bounded by the blob's size.
    buffers: Vec<Option<(Bytes, usize)>>,
    allowance: usize,
}

impl BlobReader<'_> {
    fn read(&mut self, node: wire::Node<'_>) -> Result<ArrayNode> {
        let Some(id) = self.ids.get(usize::from(node.encoding())).cloned() else {
            bail!(InvalidData, "an array has encoding {} of {}", node.encoding(), self.ids.len());
        };
        let buffers = node.buffers().unwrap_or_default().iter().map(|index| {
            let buffer = self.buffers.get_mut(usize::from(index)).and_then(Option::take);
            buffer.ok_or_else(|| error!(InvalidData, "a buffer of a `{id}` array is missing"))
        });
        let buffers = buffers.collect::<Result<_>>()?;
        let children = node.children().unwrap_or_default().iter().map(|child| self.read(child));
        let children = children.collect::<Result<_>>()?;
        let metadata = self.blob.slice_ref(node.metadata().unwrap_or_default().bytes());
        Ok(ArrayNode { id, metadata, buffers, children, allowance: self.allowance })
    }
}

struct BlobWriter<'a> {
    ids: &'a mut Vec<Arc<str>>,
    data: Vec<u8>,
    spans: Vec<wire::BufferSpan>,
    builder: FlatBufferBuilder<'static>,
}

impl BlobWriter<'_> {
    fn write(&mut self, node: &ArrayNode) -> Result<WIPOffset<wire::Node<'static>>> {
        let too_large =
            |_| error!(InvalidArgument, "a stored array has at most 65,536 buffers of 4 GiB");
        let mut buffers = Vec::new();
        for (bytes, alignment) in &node.buffers {
            let padding = self.data.len().next_multiple_of(*alignment) - self.data.len();
            let length = u32::try_from(bytes.len()).map_err(too_large)?;
            buffers.push(u16::try_from(self.spans.len()).map_err(too_large)?);
            self.spans.push(wire::BufferSpan::new(
                padding as u16,
                alignment.ilog2() as u8,
                0,
                length,
            ));
            self.data.resize(self.data.len() + padding, 0);
            self.data.extend_from_slice(bytes);
        }
        let children = node.children.iter().map(|child| self.write(child));
        let children = children.collect::<Result<Vec<_>>>()?;
        let encoding = self.ids.iter().position(|id| *id == node.id).unwrap_or_else(|| {
            self.ids.push(node.id.clone());
            self.ids.len() - 1
        });
        let arguments = wire::NodeArgs {
            encoding: u16::try_from(encoding).map_err(too_large)?,
            metadata: (!node.metadata.is_empty())
                .then(|| self.builder.create_vector(&node.metadata)),
            children: (!children.is_empty()).then(|| self.builder.create_vector(&children)),
            buffers: (!buffers.is_empty()).then(|| self.builder.create_vector(&buffers)),
        };
        Ok(wire::Node::create(&mut self.builder, &arguments))
    }
}
