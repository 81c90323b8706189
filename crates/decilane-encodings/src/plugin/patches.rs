//! Patches as part of another array: a message in its metadata, and two of its children.

use decilane_dtype::{DType, Result};
use decilane_serde::Node;
use decilane_serde::internal::NodeInternals;

use super::{code_of, count, non_nullable};
use crate::Patches;

#[derive(prost::Message)]
pub(super) struct PatchesMetadata {
    #[prost(uint64, tag = "1")]
    count: u64,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(uint32, tag = "3")]
    index_ptype: u32,
    /// Present if a third child holds a table for random access, which is not needed.
    #[prost(uint32, optional, tag = "5")]
    lookup_ptype: Option<u32>,
}

impl PatchesMetadata {
    /// `None` if there is no patch, since Vortex does not read an empty set of them.
    pub(super) fn of(patches: &Patches) -> Option<Self> {
        (!patches.indices().is_empty()).then(|| Self {
            count: patches.indices().len() as u64,
            offset: patches.offset(),
            index_ptype: code_of(patches.indices()),
            lookup_ptype: None,
        })
    }

    pub(super) fn child_count(&self) -> usize {
        2 + usize::from(self.lookup_ptype.is_some())
    }

    pub(super) fn read(&self, node: &Node<'_>) -> Result<Patches> {
        self.read_from(node, 0, node.dtype())
    }

    /// Reads patches of another type than the node's, whose indices are the child at `first`.
    pub(super) fn read_from(
        &self,
        node: &Node<'_>,
        first: usize,
        dtype: &DType,
    ) -> Result<Patches> {
        let indices =
            node.table_child(first, &non_nullable(self.index_ptype)?, count(self.count))?;
        let values = node.table_child(first + 1, dtype, indices.len())?;
        Patches::try_new(indices, values, self.offset)
    }
}
