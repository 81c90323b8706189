//! What an encoding implements to be written and read.

use bytes::Bytes;
use decilane_array::{Array, ArrayRef, BoolArray, ConstantArray, Validity};
use decilane_dtype::Result;

use crate::Node;

/// The wire form of one in-memory encoding.
pub trait ArrayPlugin: Send + Sync + 'static {
    /// The encoding that this plugin writes.
    type Array: Array;

    /// The ids that it reads. A wire format that changes gets a new id, so there may be several.
    fn wire_ids(&self) -> &[&'static str];

    /// Takes an array apart. Its type and length are not stored: a reader has them from the parent.
    fn serialize(&self, array: &Self::Array) -> Result<Serialized>;

    /// Builds an array of the node's type and length, checking everything that the node claims.
    fn deserialize(&self, node: &Node<'_>) -> Result<ArrayRef>;
}

/// An [`ArrayPlugin`] made of two functions.
#[derive(Debug)]
pub struct FnPlugin<A> {
    wire_ids: &'static [&'static str],
    serialize: fn(&A) -> Result<Serialized>,
    deserialize: fn(&Node<'_>) -> Result<ArrayRef>,
}

impl<A: Array> FnPlugin<A> {
    /// Each argument is the trait's method of that name.
    pub fn new(
        wire_ids: &'static [&'static str],
        serialize: fn(&A) -> Result<Serialized>,
        deserialize: fn(&Node<'_>) -> Result<ArrayRef>,
    ) -> Self {
        Self { wire_ids, serialize, deserialize }
    }
}

impl<A: Array> ArrayPlugin for FnPlugin<A> {
    type Array = A;

    fn wire_ids(&self) -> &[&'static str] {
        self.wire_ids
    }

    fn serialize(&self, array: &A) -> Result<Serialized> {
        (self.serialize)(array)
    }

    fn deserialize(&self, node: &Node<'_>) -> Result<ArrayRef> {
        (self.deserialize)(node)
    }
}

/// One array taken apart. Its children are serialized in turn, each by its own plugin.
#[derive(Debug)]
#[must_use]
pub struct Serialized {
    pub(crate) id: &'static str,
    pub(crate) metadata: Vec<u8>,
    /// Each with its alignment in bytes.
    pub(crate) buffers: Vec<(Bytes, usize)>,
    pub(crate) children: Vec<ArrayRef>,
}

impl Serialized {
    /// Starts an array that is written under a wire id.
    pub fn new(id: &'static str) -> Self {
        Self { id, metadata: Vec::new(), buffers: Vec::new(), children: Vec::new() }
    }

    /// Sets the metadata, which is Protobuf by convention.
    pub fn metadata(self, metadata: Vec<u8>) -> Self {
        Self { metadata, ..self }
    }

    /// Adds a buffer of values that have `value_size` bytes each. It is aligned for them in a file.
    pub fn buffer(mut self, bytes: impl Into<Bytes>, value_size: usize) -> Self {
        self.buffers.push((bytes.into(), value_size.clamp(1, 16).next_power_of_two()));
        self
    }

    /// Adds children.
    pub fn children(mut self, children: impl IntoIterator<Item = ArrayRef>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds the array's validity as a child, unless every row is valid. [`Node::validity`] reads it.
    pub fn validity_of(self, array: &dyn Array) -> Result<Self> {
        let child = match array.validity()? {
            Validity::NonNullable | Validity::AllValid => None,
            Validity::AllNull => Some(ConstantArray::new(false, array.len()).into_array()),
            other => Some(
                BoolArray::try_new(other.to_bitmap(array.len()), Validity::NonNullable)?.into(),
            ),
        };
        Ok(self.children(child))
    }
}
