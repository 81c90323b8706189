//! Row numbers that have been checked against an array.

use decilane_dtype::{DType, Result, bail, error};
use decilane_lanes::internal::RowMaskInternals;
use decilane_lanes::{Block, LaneVec, RowMask, block_ranges, extremes};

use crate::driver::for_each_block;
use crate::{Array, ArrayRef, Bitmap, Buffer, PrimitiveArray, Validity};

/// The rows to take from an array. Every one is in bounds, also under a null.
#[derive(Clone, Debug)]
pub struct Indices {
    rows: Buffer<u64>,
    validity: Validity,
}

impl Indices {
    /// Checks integers against an array of `len` rows. If that is empty, the caller deals with
    /// null indices itself.
    pub(crate) fn try_new(indices: &ArrayRef, len: usize) -> Result<Self> {
        check_integers(indices.dtype())?;
        let (mut rows, mut scratch) = (Vec::with_capacity(indices.len()), LaneVec::default());
        for_each_block(indices, |block, valid| {
            check_bounds(block, valid, len, &mut scratch)?;
            let in_bounds = |&row: &u64| if row < len as u64 { row } else { 0 };
            rows.extend(block.to_slice::<u64>(&mut scratch).iter().map(in_bounds));
            Ok(())
        })?;
        Ok(Self { rows: rows.into(), validity: indices.validity()? })
    }

    pub(crate) fn from_mask(mask: &Bitmap) -> Self {
        let mut rows = Vec::with_capacity(mask.count_ones() + 64);
        for block in block_ranges(mask.len()) {
            mask.block(block.clone()).append_rows(block.start as u64, &mut rows);
        }
        Self::trusted(rows, Validity::NonNullable)
    }

    pub(crate) fn trusted(rows: Vec<u64>, validity: Validity) -> Self {
        Self { rows: rows.into(), validity }
    }

    /// The rows.
    pub fn rows(&self) -> &[u64] {
        &self.rows
    }

    /// Which indices are null, and so give a null.
    pub fn validity(&self) -> &Validity {
        &self.validity
    }

    /// The same rows with no null among them, for a child array that may not be nullable.
    #[must_use]
    pub fn without_nulls(&self) -> Self {
        Self { rows: self.rows.clone(), validity: Validity::NonNullable }
    }

    /// The indices as an array of `u64`.
    pub fn to_array(&self) -> Result<ArrayRef> {
        Ok(PrimitiveArray::try_new(self.rows.clone(), self.validity.clone())?.into_array())
    }
}

#[easy_ext::ext(IndicesInternals)]
#[doc(hidden)]
pub impl Indices {
    /// Rows that the caller knows to lie within every array that it takes them from.
    fn in_bounds(rows: Vec<u64>) -> Indices {
        Self::trusted(rows, Validity::NonNullable)
    }

    /// As [`ArrayRef::take`], without checking them for each array.
    fn take_from(&self, array: &ArrayRef) -> Result<ArrayRef> {
        array.take_checked(self)
    }
}

pub(crate) fn check_integers(dtype: &DType) -> Result<()> {
    if !matches!(dtype, DType::Primitive(ptype, _) if !ptype.is_float()) {
        bail!(InvalidType, "indices must be integers, not {dtype}");
    }
    Ok(())
}

/// Checks that every valid row of a block lies in `0..len`.
pub(crate) fn check_bounds(
    block: Block<'_>,
    valid: Option<&RowMask>,
    len: usize,
    scratch: &mut LaneVec,
) -> Result<()> {
    let in_bounds = |index| (0u64.into()..(len as u64).into()).contains(&index);
    if extremes(block, valid, scratch)
        .is_none_or(|(least, greatest)| in_bounds(least) && in_bounds(greatest))
    {
        return Ok(());
    }
    let is_fine =
        |&row: &usize| in_bounds(block.get(row)) || valid.is_some_and(|valid| !valid.contains(row));
    let row = (0..block.len()).take_while(is_fine).count();
    Err(error!(InvalidArgument, "index {} is out of bounds for {len} rows", block.get(row))
        .at_row(row))
}
