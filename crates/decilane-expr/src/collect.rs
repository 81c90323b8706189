//! Gathering the values of blocks into arrays.

use decilane_array::internal::CanonicalInternals;
use decilane_array::{
    Array, ArrayRef, Batch, Bitmap, BitmapBuilder, BoolArray, Canonical, CastOptions, ChunkedArray,
    Schema, Validity, cast,
};
use decilane_dtype::{DType, Result};
use decilane_lanes::internal::{Output, gather};
use decilane_lanes::{Block, LaneType, LaneVec, RowMask, block_ranges};

use crate::execute::{Machine, to_bitmap};
use crate::program::{Source, Stage};
use crate::value::{Data, Value};

/// An output column under construction. Of its three stores, it uses the one for its type.
pub(crate) struct Collector {
    dtype: DType,
    integers: Output,
    bools: BitmapBuilder,
    others: Vec<ArrayRef>,
    valid: BitmapBuilder,
    picked: LaneVec,
}

impl Collector {
    pub(crate) fn try_new(dtype: &DType, capacity: usize) -> Result<Self> {
        let integers = match dtype.storage_ptype().and_then(LaneType::of_ptype) {
            Some(lane_type) => Output::fixed(lane_type, capacity)?,
            None => Output::narrowest(capacity),
        };
        let (bools, others, valid, picked) = Default::default();
        Ok(Self { dtype: dtype.clone(), integers, bools, others, valid, picked })
    }

    /// Appends the rows of `keep`, or else all `len` rows.
    pub(crate) fn push(
        &mut self,
        value: &Value<'_>,
        len: usize,
        keep: Option<&RowMask>,
    ) -> Result<()> {
        let keep = keep.copied().filter(|keep| *keep != RowMask::first(len));
        let rows = keep.map(|keep| Vec::from_iter(keep.rows().map(|row| row as u64)));
        let kept = rows.as_ref().map_or(len, Vec::len);
        let compact = |mask: RowMask| {
            rows.as_ref().map_or(mask, |rows| {
                RowMask::from_fn(kept, |index| mask.contains(rows[index] as usize))
            })
        };
        let valid = value.valid.copied().map(compact);
        self.valid.push_block(&valid.unwrap_or(RowMask::first(kept)), kept);
        match value.data {
            Data::Bools(bits) => self.bools.push_block(&compact(*bits), kept),
            Data::Integers(block) => {
                let block = match (&rows, block.as_lanes()) {
                    (None, _) => block,
                    (Some(_), None) => Block::constant(block.get(0), kept),
                    (Some(rows), Some(lanes)) => {
                        self.picked.reset(lanes.lane_type());
                        gather(lanes, rows, &mut self.picked);
                        Block::new(self.picked.lanes()).bounded(block.bits())
                    }
                };
                self.integers.push(block, valid.as_ref())?;
            }
            Data::Parts(_) => unreachable!("only its parts are read"),
            Data::Other(array) => {
                let array =
                    keep.map_or(Ok(array.clone()), |keep| array.filter(&to_bitmap(&keep, len)))?;
                self.others.push(
                    valid
                        .map_or(Ok(array.clone()), |valid| array.mask(&to_bitmap(&valid, kept)))?,
                );
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<ArrayRef> {
        let validity = if self.dtype.is_nullable() {
            self.valid.finish().into()
        } else {
            Validity::NonNullable
        };
        match &self.dtype {
            DType::Bool(_) => {
                BoolArray::try_new(self.bools.finish(), validity).map(Array::into_array)
            }
            dtype if dtype.is_integer_backed() => {
                Canonical::from_output(dtype, self.integers, validity).map(Canonical::into_array)
            }
            dtype => {
                let joined =
                    ChunkedArray::try_new(dtype.as_nullable(), self.others)?.to_canonical()?;
                cast(&joined.into_array(), dtype, CastOptions::new())
            }
        }
    }
}

impl Stage {
    /// Returns the rows that pass the filter. `consume` gets the values of each block that has any,
    /// with its length and its rows that pass.
    pub(crate) fn run_blocks(
        &self,
        columns: &[ArrayRef],
        len: usize,
        mut consume: impl FnMut(&[Value<'_>], usize, Option<&RowMask>) -> Result<()>,
    ) -> Result<Bitmap> {
        let mut machine = Machine::try_new(self, columns)?;
        let mut passing = BitmapBuilder::with_capacity(len);
        for rows in block_ranges(len) {
            let mut passed = RowMask::NONE;
            machine.run(rows.clone(), |values, keep| {
                passed = keep.copied().unwrap_or(RowMask::first(rows.len()));
                consume(values, rows.len(), keep)
            })?;
            passing.push_block(&passed, rows.len());
        }
        Ok(passing.finish())
    }

    pub(crate) fn project(
        &self,
        columns: &[ArrayRef],
        len: usize,
        schema: &Schema,
    ) -> Result<Batch> {
        let mut collectors = Vec::new();
        for (source, field) in self.outputs.iter().zip(schema.fields()) {
            if let Source::Node(id) = *source {
                collectors.push((id, Collector::try_new(field.dtype(), len)?));
            }
        }
        let kept = self.run_blocks(columns, len, |values, len, keep| {
            let mut collectors = collectors.iter_mut();
            collectors.try_for_each(|(id, collector)| collector.push(&values[*id], len, keep))
        })?;

        let mut computed = collectors.into_iter().map(|(_, collector)| collector.finish());
        let outputs = self.outputs.iter().map(|source| match *source {
            Source::Column(index) => columns[index].filter(&kept),
            Source::Node(_) => computed.next().expect("a collector for each node"),
        });
        Batch::try_new(schema.clone(), outputs.collect::<Result<_>>()?, kept.count_ones())
    }
}
