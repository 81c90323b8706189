//! The trait that an encoding implements.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;
use std::ops::Range;

use decilane_dtype::{CompareOp, DType, Result, i256};
use decilane_lanes::ExactSum;

use crate::blocks::take_ascending;
use crate::checked_reader::CheckedReader;

use crate::{ArrayRef, Bitmap, BlockReader, Canonical, Indices, Validity};

/// A function of each row by itself, for [`Array::map_distinct`]. It gives as many rows as it
/// takes, or declines.
pub type MapValues<'a> = dyn FnMut(&ArrayRef) -> Option<ArrayRef> + 'a;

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

    /// The bytes of each row, if the encoding stores text once for many rows, so that it can decode
    /// to far more than its buffers hold. They are whole numbers, by which readers size batches.
    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        None
    }

    /// A decoder of single blocks, for a type that is [integer-backed](DType::is_integer_backed).
    /// With one, kernels never decode the whole array.
    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(None)
    }

    /// What the structure proves, without decoding: no valid row has more
    /// [significant bits](i256::significant_bits). A false bound gives wrong results; see the
    /// contract of a [`BlockReader`].
    fn magnitude_bits(&self) -> u32 {
        u32::MAX
    }

    /// The kernel behind [`ArrayRef::slice`]. The rows are in bounds.
    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        self.to_canonical()?.as_array().slice_rows(rows)
    }

    /// The kernel behind [`ArrayRef::take`] and [`ArrayRef::filter`]. The array is not empty.
    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        if indices.rows().is_sorted()
            && self.dtype().is_integer_backed()
            && let Some(reader) = self.block_reader()?
        {
            let validity = self.validity()?.take(indices);
            let reader = CheckedReader::new(self, reader);
            return take_ascending(reader, self.dtype(), self.magnitude_bits(), indices, validity);
        }
        self.to_canonical()?.as_array().take_rows(indices)
    }

    /// The kernel behind [`ArrayRef::mask`]. The bitmap is as long as the array.
    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        self.to_canonical()?.as_array().mask_rows(keep)
    }

    /// The kernel behind [`compare`](crate::compare), if the encoding has a better one than
    /// decoding. `rhs` has the same type and length. The bit of a null row does not matter.
    fn compare_rows(&self, _rhs: &ArrayRef, _op: CompareOp) -> Result<Option<Bitmap>> {
        Ok(None)
    }

    /// If the encoding stores a value once for many rows, applies `map` to the stored values, and
    /// gives each row the result for its own. That of a null row is arbitrary. `map` may be
    /// shown values that no row has.
    fn map_distinct(&self, _map: &mut MapValues<'_>) -> Option<ArrayRef> {
        None
    }

    /// The total of the valid rows, if the encoding has a better way than decoding.
    fn sum_rows(&self) -> Result<Option<ExactSum>> {
        Ok(None)
    }

    /// The valid value that is `Less` or `Greater` than all others, if the encoding has a better
    /// way than decoding. There is a valid row.
    fn extreme_row(&self, _order: Ordering) -> Result<Option<i256>> {
        Ok(None)
    }

    /// Whether all rows are equal, if the encoding has a better way than decoding. It is called only
    /// on an array without nulls.
    fn rows_are_equal(&self) -> Result<Option<bool>> {
        Ok(None)
    }
}
