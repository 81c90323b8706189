//! An arithmetic progression.

use std::ops::Range;

use decilane_array::{Array, ArrayRef, BlockReader, Canonical, Validity};
use decilane_dtype::{DType, PType, Result, bail, i256};
use decilane_lanes::internal::vectorized;
use decilane_lanes::{Block, Lane, LaneVec};

use crate::integers::{decode, fits, integer_type, lanes_of, match_size};

/// Row `i` is `base + i * step`. No row is null.
#[derive(Clone, Debug)]
pub struct SequenceArray {
    dtype: DType,
    ptype: PType,
    base: i256,
    step: i256,
    len: usize,
}

impl SequenceArray {
    /// Every row must fit `dtype`, an integer type. The step may be any `i64` or `u64`.
    pub fn try_new(dtype: DType, base: i256, step: i256, len: usize) -> Result<Self> {
        let array = Self { ptype: integer_type(&dtype)?, dtype, base, step, len };
        let ends_fit = fits(base, array.ptype) && fits(array.at(len.max(1) - 1), array.ptype);
        if !ends_fit || !(fits(step, PType::I64) || fits(step, PType::U64)) {
            bail!(Overflow, "{len} rows from {base} in steps of {step} do not fit {}", array.ptype);
        }
        Ok(array)
    }

    /// The first value.
    pub fn base(&self) -> i256 {
        self.base
    }

    /// The difference from each row to the next.
    pub fn step(&self) -> i256 {
        self.step
    }

    fn at(&self, row: usize) -> i256 {
        self.base.wrapping_add(self.step.wrapping_mul((row as u64).into()))
    }

    fn bits_of(&self, rows: Range<usize>) -> u32 {
        let last = self.at(rows.end.max(1) - 1);
        self.at(rows.start).significant_bits().max(last.significant_bits())
    }
}

struct Reader<'a>(&'a SequenceArray);

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        scratch.reset(lanes_of(self.0.ptype));
        match_size!(self.0.ptype, |U| {
            let (values, step) = (scratch.grow::<U>(rows.len()), self.0.step.wrap::<U>());
            let mut next = self.0.at(rows.start).wrap::<U>();
            vectorized(
                #[inline(always)]
                move || {
                    for value in values {
                        (*value, next) = (next, next.wrapping_add(step));
                    }
                },
            );
        });
        Ok(Block::new(scratch.lanes()).bounded(self.0.bits_of(rows)))
    }
}

impl Array for SequenceArray {
    fn encoding_id(&self) -> &str {
        "vortex.sequence"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.len
    }

    fn to_canonical(&self) -> Result<Canonical> {
        decode(self)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.dtype.nullability().into())
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(Reader(self))))
    }

    fn magnitude_bits(&self) -> u32 {
        self.bits_of(0..self.len)
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let base = if rows.is_empty() { self.base } else { self.at(rows.start) };
        Ok(Self { base, len: rows.len(), ..self.clone() }.into_array())
    }
}
