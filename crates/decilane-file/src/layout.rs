//! The tree that splits a table into columns and ranges of rows.

use std::sync::Arc;

use decilane_dtype::{Result, bail};
use decilane_serde::internal::WireType;

pub(crate) const CHUNKED: &str = "vortex.chunked";
pub(crate) const DICT: &str = "vortex.dict";
pub(crate) const FLAT: &str = "vortex.flat";
pub(crate) const STATS: &str = "vortex.stats";
pub(crate) const STRUCT: &str = "vortex.struct";
pub(crate) const ZONED: &str = "vortex.zoned";

/// A node as it is stored. It has no type: that is handed down from the root.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) id: Arc<str>,
    pub(crate) row_count: u64,
    pub(crate) metadata: Vec<u8>,
    pub(crate) children: Vec<Layout>,
    pub(crate) segments: Vec<u32>,
}

impl Layout {
    pub(crate) fn new(id: &str, row_count: u64, children: Vec<Self>) -> Self {
        Self { id: id.into(), row_count, metadata: Vec::new(), children, segments: Vec::new() }
    }

    pub(crate) fn two_children(&self) -> Result<&[Self; 2]> {
        match self.children[..].try_into() {
            Ok(children) => Ok(children),
            Err(_) => bail!(
                InvalidData,
                "a `{}` layout has {} children, not 2",
                self.id,
                self.children.len()
            ),
        }
    }

    /// The layout and type of a struct's field, and the layout of the struct's own validity.
    pub(crate) fn field<'a>(
        &self,
        stored: &'a WireType,
        index: usize,
    ) -> Result<(&Self, &'a WireType, Option<&Self>)> {
        match stored {
            WireType::Struct(fields, nullability)
                if self.children.len()
                    == fields.len() + usize::from(*nullability == true.into()) =>
            {
                let (validity, children) =
                    self.children.split_at(self.children.len() - fields.len());
                Ok((&children[index], &fields[index].1, validity.first()))
            }
            _ => bail!(InvalidData, "a struct layout does not match its type"),
        }
    }

    /// Checks that the parts of every layout have the rows that it claims.
    pub(crate) fn check_row_counts(&self) -> Result<()> {
        for layout in self.walk() {
            let mut counts = layout.children.iter().map(|child| child.row_count);
            let agrees = match &*layout.id {
                CHUNKED => counts.try_fold(0, u64::checked_add) == Some(layout.row_count),
                STRUCT => counts.all(|count| count == layout.row_count),
                ZONED | STATS => counts.next() == Some(layout.row_count),
                DICT => counts.nth(1) == Some(layout.row_count),
                _ => true,
            };
            if !agrees {
                bail!(
                    InvalidData,
                    "the count of rows is damaged: a `{}` layout and its parts differ",
                    layout.id
                );
            }
        }
        Ok(())
    }

    /// This node and all below it.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|layout| pending.extend(&layout.children)))
    }
}
