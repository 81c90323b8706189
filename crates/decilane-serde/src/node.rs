//! What a plugin is given to read.

use std::cell::Cell;

use bytes::Bytes;
use decilane_array::{ArrayRef, BitmapBuilder, BoolArray, Validity};
use decilane_dtype::{DType, Nullability, Result, bail, error};

use crate::{ArrayNode, Session};

/// The rows of a validity that are decoded at once.
const VALIDITY_STEP: usize = 1 << 16;

/// A stored array, with the type and length that its parent gives it. Its content is only a claim.
#[derive(Debug)]
pub struct Node<'a> {
    pub(crate) session: &'a Session,
    pub(crate) stored: &'a ArrayNode,
    pub(crate) dtype: &'a DType,
    pub(crate) len: usize,
    /// The bytes that the rest of the blob may still unfold into.
    pub(crate) allowance: &'a Cell<usize>,
}

impl Node<'_> {
    /// The wire id.
    pub fn id(&self) -> &str {
        self.stored.id()
    }

    /// The type of the array.
    pub fn dtype(&self) -> &DType {
        self.dtype
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.len
    }

    /// The metadata.
    pub fn metadata(&self) -> &[u8] {
        self.stored.metadata()
    }

    /// Parses the metadata, such as with a Protobuf library's `decode`.
    pub fn parse_metadata<'a, M, E: std::fmt::Display>(
        &'a self,
        parse: impl FnOnce(&'a [u8]) -> Result<M, E>,
    ) -> Result<M> {
        parse(self.metadata()).map_err(|cause| {
            error!(InvalidData, "the metadata of a `{}` array is damaged: {cause}", self.id())
        })
    }

    /// Every buffer. They may be misaligned.
    pub fn all_buffers(&self) -> Vec<Bytes> {
        self.stored.buffers.iter().map(|(bytes, _)| bytes.clone()).collect()
    }

    /// The buffers, of which there must be `N`.
    pub fn buffers<const N: usize>(&self) -> Result<[Bytes; N]> {
        self.all_buffers().try_into().map_err(|all: Vec<_>| {
            error!(InvalidData, "a `{}` array has {} buffers, not {N}", self.id(), all.len())
        })
    }

    /// The number of children.
    pub fn child_count(&self) -> usize {
        self.stored.children.len()
    }

    /// Checks the number of children.
    pub fn expect_children(&self, count: usize) -> Result<()> {
        if self.child_count() != count {
            bail!(
                InvalidData,
                "a `{}` array has {} children, not {count}",
                self.id(),
                self.child_count()
            );
        }
        Ok(())
    }

    /// Builds a child that will be read a block or a slice at a time.
    pub fn child(&self, index: usize, dtype: &DType, len: usize) -> Result<ArrayRef> {
        let Some(stored) = self.stored.children.get(index) else {
            bail!(InvalidData, "a `{}` array has only {} children", self.id(), self.child_count());
        };
        // A bit for each row pays for a validity, and bounds the time of checking the values.
        self.reserve(len / 8)?;
        self.session.deserialize_within(stored, dtype, len, self.allowance)
    }

    /// The validity that may follow the first `children`, as the last child.
    pub fn validity(&self, children: usize) -> Result<Validity> {
        if self.child_count() == children {
            return Ok(self.dtype.nullability().into());
        }
        self.expect_children(children + 1)?;
        let child = self.child(children, &DType::Bool(Nullability::NonNullable), self.len)?;
        to_validity(&child)?.with_nullability(self.dtype.nullability(), self.len)
    }

    /// Call this before trusting a stored size with an allocation. It fails once the blob claims to
    /// unfold into far more than its own size makes plausible.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let Some(left) = self.allowance.get().checked_sub(bytes) else {
            bail!(
                InvalidData,
                "a `{}` array claims a size beyond the limit for its bytes",
                self.id()
            );
        };
        self.allowance.set(left);
        Ok(())
    }
}

#[easy_ext::ext(NodeInternals)]
#[doc(hidden)]
pub impl Node<'_> {
    /// Builds a child that will be decoded whole, and whose rows are not the array's own.
    fn table_child(&self, index: usize, dtype: &DType, len: usize) -> Result<ArrayRef> {
        let may_be_wide = matches!(dtype, DType::Decimal(..) | DType::UInt256(_));
        self.reserve(len.saturating_mul(if may_be_wide { 32 } else { 8 }))?;
        self.child(index, dtype, len).map_err(|error| error.without_row())
    }
}

pub(crate) fn to_validity(is_valid: &ArrayRef) -> Result<Validity> {
    if let Some(scalar) = is_valid.as_constant() {
        let is_valid = scalar.as_bool() == Some(true);
        return Ok(if is_valid { Validity::AllValid } else { Validity::AllNull });
    }
    if let Some(plain) = is_valid.downcast::<BoolArray>() {
        return Ok(plain.bits().clone().into());
    }
    let mut bits = BitmapBuilder::default();
    for start in (0..is_valid.len()).step_by(VALIDITY_STEP) {
        let rows = start..is_valid.len().min(start.saturating_add(VALIDITY_STEP));
        bits.extend(is_valid.slice(rows)?.execute::<BoolArray>()?.bits());
    }
    Ok(bits.finish().into())
}
