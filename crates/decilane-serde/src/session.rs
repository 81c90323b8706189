//! The registry of plugins.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use decilane_array::ArrayRef;
use decilane_dtype::{DType, ErrorKind, Result, bail, error};

use crate::array_node::allowance_for;
use crate::{ArrayNode, ArrayPlugin, Edition, Node, Serialized, built_in};

/// What reading and writing need to know: a plugin for each encoding. It is a plain value, and a
/// clone is independent of it.
#[derive(Clone, Debug)]
pub struct Session {
    arrays: ArrayRegistry,
}

/// Plugins by wire id and by in-memory encoding.
#[derive(Clone)]
pub struct ArrayRegistry {
    by_wire_id: BTreeMap<&'static str, Arc<Reader>>,
    by_encoding: HashMap<TypeId, Arc<dyn ErasedPlugin>>,
}

type Reader = dyn Fn(&Node<'_>) -> Result<ArrayRef> + Send + Sync;

trait ErasedPlugin: Send + Sync {
    fn serialize(&self, array: &ArrayRef) -> Result<Serialized>;
}

impl<P: ArrayPlugin> ErasedPlugin for P {
    fn serialize(&self, array: &ArrayRef) -> Result<Serialized> {
        ArrayPlugin::serialize(self, array.downcast().expect("found by the array's type"))
    }
}

impl ArrayRegistry {
    /// Adds a plugin, in place of any earlier one for its encoding or for one of its ids.
    pub fn register<P: ArrayPlugin>(&mut self, plugin: P) -> &mut Self {
        let plugin = Arc::new(plugin);
        for &id in plugin.wire_ids() {
            let plugin = plugin.clone();
            self.register_reader(id, move |node| plugin.deserialize(node));
        }
        self.by_encoding.insert(TypeId::of::<P::Array>(), plugin);
        self
    }
}

#[easy_ext::ext(ArrayRegistryInternals)]
#[doc(hidden)]
pub impl ArrayRegistry {
    /// Adds the reader of a wire id that no encoding is written as.
    fn register_reader(
        &mut self,
        id: &'static str,
        read: impl Fn(&Node<'_>) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> &mut ArrayRegistry {
        self.by_wire_id.insert(id, Arc::new(read));
        self
    }
}

impl fmt::Debug for ArrayRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_wire_id.keys()).finish()
    }
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl Session {
    /// A session for the encodings of `decilane-array`. Other crates add theirs with `initialize`.
    pub fn new() -> Self {
        let mut arrays = ArrayRegistry { by_wire_id: BTreeMap::new(), by_encoding: HashMap::new() };
        built_in::register(&mut arrays);
        Self { arrays }
    }

    /// The plugins.
    pub fn arrays(&mut self) -> &mut ArrayRegistry {
        &mut self.arrays
    }

    /// Takes an array apart, in the encodings that it has. One that needs an id which the edition
    /// does not permit is an error.
    pub fn serialize(&self, array: &ArrayRef, edition: &Edition) -> Result<ArrayNode> {
        let encoding = array.encoding();
        let Some(plugin) = self.arrays.by_encoding.get(&(encoding as &dyn Any).type_id()) else {
            bail!(InvalidArgument, "the session has no plugin for `{}`", encoding.encoding_id());
        };
        let Serialized { id, metadata, buffers, children } = plugin.serialize(array)?;
        edition.check(id)?;
        let children = children.iter().map(|child| self.serialize(child, edition));
        let children = children.collect::<Result<_>>()?;
        Ok(ArrayNode {
            id: id.into(),
            metadata: metadata.into(),
            buffers,
            children,
            allowance: usize::MAX,
        })
    }

    /// Builds the array of a node, in its encodings and sharing its buffers.
    pub fn deserialize(&self, node: &ArrayNode, dtype: &DType, len: usize) -> Result<ArrayRef> {
        self.deserialize_within(node, dtype, len, &Cell::new(node.allowance))
    }

    pub(crate) fn deserialize_within(
        &self,
        stored: &ArrayNode,
        dtype: &DType,
        len: usize,
        allowance: &Cell<usize>,
    ) -> Result<ArrayRef> {
        let id = &*stored.id;
        let Some(read) = self.arrays.by_wire_id.get(id) else {
            bail!(Unsupported, "the encoding `{id}` is not supported; other columns can be read");
        };
        let node = Node { session: self, stored, dtype, len, allowance };
        let array = read(&node).map_err(|cause| match cause.kind() {
            ErrorKind::InvalidType | ErrorKind::InvalidArgument => {
                error!(InvalidData, "a `{id}` array is malformed: {}", cause.message())
            }
            _ => cause,
        })?;
        if (array.dtype(), array.len()) != (dtype, len) {
            let found = format_args!("{} rows of {:#}", array.len(), array.dtype());
            bail!(InvalidData, "a `{id}` array has {found}, not {len} of {dtype:#}");
        }
        Ok(array)
    }
}

#[easy_ext::ext(SessionReaderInternals)]
#[doc(hidden)]
pub impl Session {
    /// Whether a plugin reads a wire id.
    fn reads(&self, id: &str) -> bool {
        self.arrays.by_wire_id.contains_key(id)
    }

    /// Refuses the node of a caller's array if it unfolds into more than a reader allows.
    fn check_readable(&self, node: &ArrayNode, array: &ArrayRef) -> Result<()> {
        let allowance = Cell::new(allowance_for(node.nbytes()));
        self.deserialize_within(node, array.dtype(), array.len(), &allowance).map(drop).map_err(
            |cause| {
                error!(
                    InvalidArgument,
                    "the array could not be read back: {}; write it in shorter pieces",
                    cause.message()
                )
            },
        )
    }
}
