//! The trait that an encoding implements.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;

use decilane_dtype::{CompareOp, DType, Result};

use crate::{ArrayRef, Bitmap, BlockReader, Canonical, Indices, Validity};

/// One way to lay out a column: an encoding.
///
/// Four methods are required, and with them every kernel works, by way of the canonical form. The
/// others only make it faster. Call them through [`ArrayRef`], which checks their arguments.
pub trait Array: Any + Debug + Send + Sync {
    /// The name of the encoding, such as `vortex.decimal`.
    fn encoding_id(&self) -> &str;

    /// The logical type.
    fn dtype(&self) -> &DType;

    /// The number of rows.
    fn len(&self) -> usize;

    /// Decodes every row.
    fn to_canonical(&self) -> Result<Canonical>;

    /// Whether there is no row.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Erases the encoding, to pass the array to a kernel.
    fn into_array(self) -> ArrayRef
    where
        Self: Sized,
    {
        ArrayRef::new(self)
    }

    /// Which rows are null.
    fn validity(&self) -> Result<Validity> {
        self.to_canonical()?.as_array().validity()
    }

    /// The arrays that this one is made of.
    fn children(&self) -> Vec<ArrayRef> {
        Vec::new()
    }

    /// The size of this array's own buffers in bytes, without its children.
    fn buffer_bytes(&self) -> usize {
        0
    }

    /// A decoder of single blocks, for a type that is [integer-backed](DType::is_integer_backed).
    /// With one, kernels never decode the whole array.
    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(None)
    }

    /// The kernel behind [`ArrayRef::slice`]. The rows are in bounds.
    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        self.to_canonical()?.as_array().slice_rows(rows)
    }

    /// The kernel behind [`ArrayRef::take`] and [`ArrayRef::filter`]. The array is not empty.
    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        self.to_canonical()?.as_array().take_rows(indices)
    }

    /// The kernel behind [`ArrayRef::mask`]. The bitmap is as long as the array.
    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        self.to_canonical()?.as_array().mask_rows(keep)
    }

    /// The kernel behind [`compare`](crate::compare), if the encoding has a better one than
    /// decoding. `rhs` has the same type and length, and null rows may hold any bit.
    fn compare_rows(&self, _rhs: &ArrayRef, _op: CompareOp) -> Result<Option<Bitmap>> {
        Ok(None)
    }
}
