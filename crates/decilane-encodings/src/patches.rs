//! Exceptions to an encoding's rule.

use std::ops::Range;

use decilane_array::{ArrayRef, Blocks, Buffer};
use decilane_dtype::{Error, Result, bail};
use decilane_lanes::{Block, Lane, LaneVec};

use crate::integers::{ascending_places, narrowest};

/// Values that replace some rows of an array.
#[derive(Clone, Debug)]
pub struct Patches {
    indices: ArrayRef,
    values: ArrayRef,
    /// The index of the array's first row.
    offset: u64,
    /// The indices, decoded once so that a block finds its patches by bisection.
    places: Buffer<u64>,
}

impl Patches {
    /// Row `indices[j] - offset` becomes `values[j]`. The indices must ascend.
    pub fn try_new(indices: ArrayRef, values: ArrayRef, offset: u64) -> Result<Self> {
        if indices.len() != values.len() {
            bail!(
                InvalidArgument,
                "unequal lengths: {} patch indices and {} values",
                indices.len(),
                values.len()
            );
        }
        let places = ascending_places(&indices, "patch indices")?;
        Ok(Self { indices, values, offset, places })
    }

    /// Patches that restore some rows of `array`.
    pub(crate) fn of_rows(array: &ArrayRef, rows: Vec<u64>) -> Result<Self> {
        let indices = narrowest(rows)?;
        Self::try_new(indices.clone(), array.take(&indices)?, 0)
    }

    /// The rows that are replaced, each too large by the [`offset`](Self::offset).
    pub fn indices(&self) -> &ArrayRef {
        &self.indices
    }

    /// What replaces them.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    /// The index of the array's first row.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn check_within(&self, len: usize) -> Result<()> {
        let is_inside =
            |place: &u64| place.checked_sub(self.offset).is_some_and(|row| row < len as u64);
        if !self.places.first().into_iter().chain(self.places.last()).all(is_inside)
            || self.offset.checked_add(len as u64).is_none()
        {
            bail!(InvalidData, "a patch lies outside the array's {len} rows");
        }
        Ok(())
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = usize> {
        self.places.iter().map(|place| (place - self.offset) as usize)
    }

    /// Moves an error in a patch's value to the row that it replaces.
    fn at_patched_row(&self, error: Error) -> Error {
        match error.row().and_then(|patch| self.rows().nth(patch as usize)) {
            Some(row) => error.at_row(row),
            None => error,
        }
    }

    /// The same rows with other values.
    pub(crate) fn with_values(&self, values: ArrayRef) -> Self {
        Self { values, ..self.clone() }
    }

    fn within(&self, rows: &Range<usize>) -> Range<usize> {
        let before = |row| self.places.partition_point(|&place| place < self.offset + row as u64);
        before(rows.start)..before(rows.end)
    }

    /// `None` if no patch is left.
    pub(crate) fn slice(&self, rows: &Range<usize>) -> Result<Option<Self>> {
        let kept = self.within(rows);
        if kept.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            indices: self.indices.slice(kept.clone())?,
            values: self.values.slice(kept.clone())?,
            offset: self.offset + rows.start as u64,
            places: self.places.slice(kept),
        }))
    }

    pub(crate) fn reader(&self) -> Result<PatchReader<'_>> {
        Ok(PatchReader {
            patches: self,
            values: self.values.blocks()?,
            scratch: LaneVec::default(),
        })
    }
}

pub(crate) struct PatchReader<'a> {
    patches: &'a Patches,
    values: Blocks<'a>,
    scratch: LaneVec,
}

impl PatchReader<'_> {
    /// The patches of one block, if it has any.
    pub(crate) fn read(&mut self, rows: &Range<usize>) -> Result<Option<BlockPatches<'_>>> {
        let found = self.patches.within(rows);
        if found.is_empty() {
            return Ok(None);
        }
        let values =
            self.values.read(found.clone()).map_err(|error| self.patches.at_patched_row(error))?;
        Ok(Some(BlockPatches {
            places: &self.patches.places[found],
            first: self.patches.offset + rows.start as u64,
            values: values.measured(None),
            scratch: &mut self.scratch,
        }))
    }
}

pub(crate) struct BlockPatches<'a> {
    places: &'a [u64],
    first: u64,
    values: Block<'a>,
    scratch: &'a mut LaneVec,
}

impl BlockPatches<'_> {
    pub(crate) fn bits(&self) -> u32 {
        self.values.bits()
    }

    pub(crate) fn apply<T: Lane>(self, block: &mut [T]) {
        for (place, &value) in self.places.iter().zip(self.values.to_slice::<T>(self.scratch)) {
            block[(place - self.first) as usize] = value;
        }
    }
}
