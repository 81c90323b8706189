//! Runs of equal values.

use std::ops::Range;

use decilane_array::internal::{PrimitiveArrayInternals, text_lengths};
use decilane_array::{
    Array, ArrayRef, Bitmap, BitmapBuilder, BlockReader, Blocks, BoolArray, Buffer, Canonical,
    Indices, MapValues, PrimitiveArray, Validity,
};
use decilane_dtype::{DType, Error, Result, bail};
use decilane_lanes::{Block, LaneVec, match_lanes};

use crate::integers::{ascending_places, decode, integer_type, narrowest};

/// One value for each run, of any type, and the row at which each run ends.
#[derive(Clone, Debug)]
pub struct RunEndArray {
    ends: ArrayRef,
    values: ArrayRef,
    /// The ends, decoded once. They count from `offset` rows before the first.
    places: Buffer<u64>,
    offset: u64,
    len: usize,
}

impl RunEndArray {
    /// Finds the runs in some integers. Adjacent nulls form a run.
    pub fn encode(array: &PrimitiveArray) -> Result<Self> {
        integer_type(array.dtype())?;
        let (words, validity) = (array.to_words()?, array.validity()?);
        let words = &words[..];
        let value = |row: usize| validity.is_valid(row).then_some(words[row]);
        let is_last = |&row: &usize| row + 1 == words.len() || value(row) != value(row + 1);
        let last_rows = Vec::from_iter((0..words.len()).filter(is_last).map(|row| row as u64));
        let ends = narrowest(last_rows.iter().map(|row| row + 1).collect())?;
        let values = array.clone().into_array().take(&PrimitiveArray::from(last_rows).into())?;
        Self::try_new(ends, values)
    }

    /// Where each run ends, too large by the [`offset`](Self::offset).
    pub fn ends(&self) -> &ArrayRef {
        &self.ends
    }

    /// The value of each run.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    fn run_of(&self, row: u64) -> usize {
        self.places.partition_point(|&end| end <= self.offset + row)
    }

    /// Moves an error in a run's value to the first row of that run.
    fn at_run_start(&self, error: Error) -> Error {
        let end_before = error.row().and_then(|run| self.places.get(run.checked_sub(1)? as usize));
        match end_before {
            Some(end) => error.at_row((end - self.offset) as usize),
            None => error,
        }
    }

    fn runs_of(&self, rows: &Range<usize>) -> Range<usize> {
        match rows.clone().next_back() {
            Some(last) => self.run_of(rows.start as u64)..self.run_of(last as u64) + 1,
            None => 0..0,
        }
    }

    /// How many of `rows` lie in each of `runs`.
    fn run_lengths(&self, runs: Range<usize>, rows: Range<usize>) -> impl Iterator<Item = usize> {
        self.places[runs].iter().scan(rows.start, move |start, end| {
            let end = ((end - self.offset) as usize).min(rows.end);
            Some(end - std::mem::replace(start, end))
        })
    }

    /// Spreads one bit for each run over the rows.
    fn spread(&self, by_run: &Bitmap) -> Bitmap {
        let mut bits = BitmapBuilder::with_capacity(self.len);
        for (bit, len) in by_run.iter().zip(self.run_lengths(0..self.places.len(), 0..self.len)) {
            bits.push_repeated(bit, len);
        }
        bits.finish()
    }
}

#[easy_ext::ext(RunEndArrayInternals)]
#[doc(hidden)]
pub impl RunEndArray {
    /// Pairs ascending ends with values. The last end is the length.
    fn try_new(ends: ArrayRef, values: ArrayRef) -> Result<RunEndArray> {
        if ends.len() != values.len() {
            bail!(
                InvalidArgument,
                "unequal lengths: {} run ends, {} values",
                ends.len(),
                values.len()
            );
        }
        let places = ascending_places(&ends, "run ends")?;
        let len = places.last().map_or(0, |&end| end as usize);
        Ok(Self { ends, values, places, offset: 0, len })
    }

    /// The rows that a slice has cut from the front.
    fn offset(&self) -> u64 {
        self.offset
    }
}

struct Reader<'a> {
    array: &'a RunEndArray,
    values: Blocks<'a>,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let runs = self.array.runs_of(&rows);
        let block =
            self.values.read(runs.clone()).map_err(|error| self.array.at_run_start(error))?;
        let Some(lanes) = block.as_lanes().filter(|lanes| lanes.len() > 1) else {
            return Ok(Block::constant(block.get(0), rows.len()));
        };
        scratch.reset(lanes.lane_type());
        match_lanes!(lanes, |values| {
            let mut rest = scratch.grow(rows.len());
            for (&value, len) in values.iter().zip(self.array.run_lengths(runs, rows)) {
                rest.split_off_mut(..len).expect("the runs fill the block").fill(value);
            }
        });
        Ok(Block::new(scratch.lanes()).bounded(block.bits()))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for RunEndArray {
    fn encoding_id(&self) -> &str {
        "vortex.runend"
    }

    fn dtype(&self) -> &DType {
        self.values.dtype()
    }

    fn len(&self) -> usize {
        self.len
    }

    fn to_canonical(&self) -> Result<Canonical> {
        match self.dtype() {
            dtype if dtype.is_integer_backed() => decode(self),
            DType::Bool(_) => {
                let bits = self.spread(self.values.execute::<BoolArray>()?.bits());
                BoolArray::try_new(bits, self.validity()?).map(Canonical::Bool)
            }
            _ => {
                let lengths = self.run_lengths(0..self.places.len(), 0..self.len);
                let runs =
                    (0u64..).zip(lengths).flat_map(|(run, len)| std::iter::repeat_n(run, len));
                let values =
                    self.values.execute::<Canonical>().map_err(|error| self.at_run_start(error))?;
                values
                    .into_array()
                    .take(&PrimitiveArray::from(Vec::from_iter(runs)).into())?
                    .execute()
            }
        }
    }

    fn validity(&self) -> Result<Validity> {
        Ok(match self.values.validity()? {
            Validity::Bitmap(by_run) => self.spread(&by_run).into(),
            uniform => uniform,
        })
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.ends.clone(), self.values.clone()]
    }

    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        Some(Self { values: text_lengths(&self.values)?, ..self.clone() }.into_array())
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(Reader { array: self, values: self.values.blocks()? })))
    }

    fn magnitude_bits(&self) -> u32 {
        self.values.magnitude_bits()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let runs = self.runs_of(&rows);
        let sliced = Self {
            ends: self.ends.slice(runs.clone())?,
            values: self.values.slice(runs.clone())?,
            places: self.places.slice(runs),
            offset: if rows.is_empty() { 0 } else { self.offset + rows.start as u64 },
            len: rows.len(),
        };
        Ok(sliced.into_array())
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        let runs = Vec::from_iter(indices.rows().iter().map(|&row| self.run_of(row) as u64));
        self.values.take(&PrimitiveArray::try_new(runs, indices.validity().clone())?.into())
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        Some(Self { values: map(&self.values)?, ..self.clone() }.into_array())
    }
}
