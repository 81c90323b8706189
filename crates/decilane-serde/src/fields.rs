//! Reading one field of a stored struct, and leaving the others untouched.

use std::cell::Cell;

use decilane_array::{ArrayRef, CastOptions, cast};
use decilane_dtype::{DType, Nullability, Result, TimeUnit, bail};

use crate::built_in::{CHUNKED, read_chunks};
use crate::node::to_validity;
use crate::{ArrayNode, Node, Session, WireType};

pub(crate) const STRUCT: &str = "vortex.struct";

#[easy_ext::ext(StructNodeInternals)]
#[doc(hidden)]
pub impl ArrayNode {
    /// A struct of fields. If it may be null, `is_valid` is an array of non-nullable bools.
    fn of_fields(
        is_valid: Option<ArrayNode>,
        fields: impl IntoIterator<Item = ArrayNode>,
    ) -> ArrayNode {
        Self::new(STRUCT, Vec::new(), is_valid.into_iter().chain(fields).collect())
    }

    /// The node of one of a struct's `field_count` fields, unless the struct is encoded otherwise.
    fn field(&self, index: usize, field_count: usize) -> Option<&ArrayNode> {
        let skipped = self.children.len().checked_sub(field_count)?;
        self.children.get(skipped + index).filter(|_| self.id() == STRUCT && skipped <= 1)
    }
}

#[easy_ext::ext(SessionInternals)]
#[doc(hidden)]
pub impl Session {
    /// Builds the array at the end of a path of field positions, as [`WireType::field`] has it. The
    /// node holds `len` rows of `stored`.
    fn deserialize_field(
        &self,
        node: &ArrayNode,
        stored: &WireType,
        path: &[usize],
        len: usize,
    ) -> Result<ArrayRef> {
        let dtype = &stored.field(path)?.to_dtype()?;
        let allowance = &Cell::new(node.allowance);
        read_field(&Node { session: self, stored: node, dtype, len, allowance }, stored, path)
    }
}

/// The node's type is that of the result. The path has been checked against `stored`.
fn read_field(node: &Node<'_>, stored: &WireType, path: &[usize]) -> Result<ArrayRef> {
    let whole =
        |dtype| node.session.deserialize_within(node.stored, dtype, node.len, node.allowance);
    let (fields, nullability) = match stored {
        WireType::Struct(fields, nullability) => (fields, *nullability),
        &WireType::MillisecondDate(nullability) => {
            node.reserve(node.len.saturating_mul(8))?;
            let ticks = whole(&DType::Timestamp(TimeUnit::Millisecond, None, nullability))?;
            return cast(&ticks, &DType::Date(nullability), CastOptions::new());
        }
        other => return whole(&other.to_dtype()?),
    };
    if node.id() == CHUNKED {
        return read_chunks(node, stored.field(path)?.to_dtype()?, |index, len| {
            read_field(&Node { stored: &node.stored.children[index], len, ..*node }, stored, path)
        });
    }
    let Some(child) = node
        .stored
        .field(path[0], fields.len())
        .filter(|_| nullability == Nullability::Nullable || node.child_count() == fields.len())
    else {
        bail!(
            InvalidData,
            "a struct of {} fields cannot be read from `{}`",
            fields.len(),
            node.id()
        );
    };
    let array = read_field(&Node { stored: child, ..*node }, &fields[path[0]].1, &path[1..])?;
    if nullability == Nullability::NonNullable {
        return Ok(array);
    }
    node.reserve(node.len.saturating_mul(32))?;
    let validity = match node.child_count() > fields.len() {
        true => to_validity(&node.child(0, &DType::Bool(Nullability::NonNullable), node.len)?)?,
        false => nullability.into(),
    };
    array.mask(&validity.to_bitmap(node.len))
}
