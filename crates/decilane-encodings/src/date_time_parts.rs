//! Timestamps as days, seconds and fractions of a second. They are read, never chosen.

use std::ops::Range;

use decilane_array::{Array, ArrayRef, BlockReader, Blocks, Canonical, Validity};
use decilane_dtype::{DType, Result, bail};
use decilane_lanes::{Block, LaneVec};

use crate::integers::{decode, integer_type};

const SECONDS_PER_DAY: i64 = decilane_dtype::TimeUnit::Second.per_day();

#[derive(Clone, Debug)]
pub(crate) struct DateTimePartsArray {
    dtype: DType,
    ticks_per_second: i64,
    /// Equally long. The days carry the nulls.
    pub(crate) parts: [ArrayRef; 3],
}

impl DateTimePartsArray {
    pub(crate) fn try_new(dtype: &DType, parts: [ArrayRef; 3]) -> Result<Self> {
        let DType::Timestamp(unit, ..) = dtype else {
            bail!(InvalidType, "date and time parts hold timestamps, not {dtype}");
        };
        parts.iter().try_for_each(|part| integer_type(part.dtype()).map(drop))?;
        Ok(Self { dtype: dtype.clone(), ticks_per_second: unit.per_second(), parts })
    }
}

struct Reader<'a> {
    /// Each with the ticks in its unit.
    parts: Vec<(Blocks<'a>, i64)>,
    converted: LaneVec,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let ticks = scratch.overwrite::<i64>(rows.len());
        ticks.fill(0);
        for (part, unit) in &mut self.parts {
            let counts = part.read(rows.clone())?.to_slice::<i64>(&mut self.converted);
            for (ticks, count) in ticks.iter_mut().zip(counts) {
                *ticks = ticks.wrapping_add(count.wrapping_mul(*unit));
            }
        }
        Ok(Block::new(scratch.lanes()))
    }
}

impl Array for DateTimePartsArray {
    fn encoding_id(&self) -> &str {
        "vortex.datetimeparts"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.parts[0].len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        decode(self)
    }

    fn validity(&self) -> Result<Validity> {
        self.parts[0].validity()
    }

    fn children(&self) -> Vec<ArrayRef> {
        self.parts.to_vec()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let units = [SECONDS_PER_DAY * self.ticks_per_second, self.ticks_per_second, 1];
        let parts = self.parts.iter().zip(units).map(|(part, unit)| Ok((part.blocks()?, unit)));
        let parts = parts.collect::<Result<_>>()?;
        Ok(Some(Box::new(Reader { parts, converted: LaneVec::default() })))
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let [days, seconds, fractions] = self.parts.each_ref().map(|part| part.slice(rows.clone()));
        Self::try_new(&self.dtype, [days?, seconds?, fractions?]).map(Into::into)
    }
}
