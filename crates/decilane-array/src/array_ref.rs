//! The handle through which arrays are used.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use decilane_dtype::{DType, Result, Scalar, bail};

use crate::canonical::default_lane_type;
use crate::{
    Array, Bitmap, Blocks, Canonical, ConstantArray, Executable, Indices, Validity, aggregate,
};

/// An array in any encoding. It is immutable, and a clone shares its memory.
#[derive(Clone)]
pub struct ArrayRef(Arc<dyn Array>);

impl ArrayRef {
    pub(crate) fn new(array: impl Array) -> Self {
        Self(Arc::new(array))
    }

    /// Builds an array of `dtype` from scalars of that type.
    pub fn from_scalars(dtype: &DType, scalars: &[Scalar]) -> Result<Self> {
        Canonical::from_scalars(dtype, scalars).map(Canonical::into_array)
    }

    /// The encoding's own kernels, which trust their arguments.
    pub fn encoding(&self) -> &dyn Array {
        &*self.0
    }

    /// The array in its encoding, if that is `T`.
    pub fn downcast<T: Array>(&self) -> Option<&T> {
        (self.encoding() as &dyn Any).downcast_ref()
    }

    /// The logical type.
    pub fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the buffers in bytes, with those of all children.
    pub fn nbytes(&self) -> usize {
        self.0.buffer_bytes() + self.0.children().iter().map(Self::nbytes).sum::<usize>()
    }

    /// A bound on the [significant bits](decilane_dtype::i256::significant_bits) of the valid rows
    /// of an integer-backed array, from its type and structure. Nothing is decoded.
    pub fn magnitude_bits(&self) -> u32 {
        let by_type = match self.dtype().as_decimal() {
            Some(decimal) => decimal.max_unscaled().significant_bits(),
            None => default_lane_type(self.dtype()).max_bits(),
        };
        self.0.magnitude_bits().min(by_type)
    }

    /// Which rows are null.
    pub fn validity(&self) -> Result<Validity> {
        if self.dtype().is_nullable() { self.0.validity() } else { Ok(Validity::NonNullable) }
    }

    /// Decodes the array to a canonical form, such as [`DecimalArray`](crate::DecimalArray). One
    /// that is in that form already is not copied.
    pub fn execute<T: Executable>(&self) -> Result<T> {
        T::from_canonical(self.0.to_canonical()?)
    }

    /// A reader of the integers underneath, a block at a time.
    pub fn blocks(&self) -> Result<Blocks<'_>> {
        Blocks::try_new(self.encoding())
    }

    /// The value of a [`ConstantArray`]. See also [`is_constant`](Self::is_constant).
    pub fn as_constant(&self) -> Option<&Scalar> {
        self.downcast().map(ConstantArray::scalar)
    }

    /// Whether all rows are equal, or all null. That holds for an empty array too. Floats are
    /// compared bit by bit.
    pub fn is_constant(&self) -> Result<bool> {
        aggregate::is_constant(self)
    }

    /// The value of one row.
    pub fn scalar_at(&self, row: usize) -> Result<Scalar> {
        self.slice(row..row.saturating_add(1))?.execute::<Canonical>()?.scalar_at(0)
    }

    /// The value of every row.
    pub fn to_scalars(&self) -> Result<Vec<Scalar>> {
        let canonical = self.execute::<Canonical>()?;
        (0..self.len()).map(|row| canonical.scalar_at(row)).collect()
    }

    /// A range of rows.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        if rows.start > rows.end || rows.end > self.len() {
            bail!(InvalidArgument, "rows {rows:?} are out of bounds for {} rows", self.len());
        }
        if rows.len() == self.len() { Ok(self.clone()) } else { self.0.slice_rows(rows) }
    }

    /// The rows at some integer `indices`. A null index gives a null.
    pub fn take(&self, indices: &Self) -> Result<Self> {
        self.take_checked(&Indices::try_new(indices, self.len())?)
    }

    pub(crate) fn take_checked(&self, indices: &Indices) -> Result<Self> {
        if !self.is_empty() {
            return self.0.take_rows(indices);
        }
        Ok(match indices.validity() {
            Validity::NonNullable => self.clone(),
            _ => ConstantArray::null(self.dtype(), indices.rows().len()).into_array(),
        })
    }

    /// The rows whose bit is set.
    pub fn filter(&self, keep: &Bitmap) -> Result<Self> {
        check_same_len(self.len(), keep.len())?;
        if keep.count_ones() == self.len() {
            Ok(self.clone())
        } else {
            self.0.take_rows(&Indices::from_mask(keep))
        }
    }

    /// The same rows in a nullable type, with a null wherever the bit is clear.
    pub fn mask(&self, keep: &Bitmap) -> Result<Self> {
        check_same_len(self.len(), keep.len())?;
        self.0.mask_rows(keep)
    }
}

impl<T: Array> From<T> for ArrayRef {
    fn from(array: T) -> Self {
        Self::new(array)
    }
}

impl std::fmt::Debug for ArrayRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

pub(crate) fn check_same_len(lhs: usize, rhs: usize) -> Result<()> {
    if lhs != rhs {
        bail!(InvalidArgument, "unequal lengths: {lhs} and {rhs} rows");
    }
    Ok(())
}
