//! The one loop that feeds arrays to block kernels.
//!
//! It reads each operand's block, cuts the mask of the valid rows, gathers the rows that a kernel
//! makes null, and finds the first failing row of the whole array.

use std::ops::Range;

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{Error, Result, i256};
use decilane_lanes::internal::LiveRows;
use decilane_lanes::{Block, RowMask, block_ranges};

use crate::blocks::{PrecisionChecks, ReadScratch};
use crate::{Array, BitmapBuilder, Blocks, Validity};

/// The work on one block: its rows in the array, each operand's values, and the rows that count.
/// The row in its error counts from the start of the block.
pub(crate) type Step<'a, const N: usize> =
    dyn FnMut(Range<usize>, &[Block<'_>; N], &mut LiveRows) -> Result<()> + 'a;

/// Runs steps over `N` operands, and keeps the space in which it decodes them from run to run.
#[derive(Debug)]
pub(crate) struct Driver<const N: usize> {
    on_failure: OnFailure,
    pub(crate) checks: PrecisionChecks,
    scratch: [ReadScratch; N],
}

impl<const N: usize> Driver<N> {
    pub(crate) fn new(on_failure: OnFailure) -> Self {
        let scratch = std::array::from_fn(|_| ReadScratch::default());
        Self { on_failure, checks: PrecisionChecks::Made, scratch }
    }

    /// Runs `step` on each block of `len` rows, and returns `validity` without the rows that it
    /// rejected. After an error, the step may have seen the failing block's first rows again.
    pub(crate) fn run(
        &mut self,
        operands: [&dyn Array; N],
        len: usize,
        validity: Validity,
        step: &mut Step<'_, N>,
    ) -> Result<Validity> {
        let mut readers = [const { None }; N];
        for (reader, operand) in readers.iter_mut().zip(operands) {
            *reader = Some(Blocks::try_new(operand)?);
        }
        let mut survivors =
            (self.on_failure == OnFailure::Null).then(|| BitmapBuilder::with_capacity(len));
        for rows in block_ranges(len) {
            let mut live = LiveRows::new(validity.block(rows.clone()), rows.len(), self.on_failure);
            if let Err(error) = self.run_block(&mut readers, rows.clone(), &mut live, step) {
                return Err(self.earliest(error, &mut readers, rows, &validity, step));
            }
            if let Some(survivors) = &mut survivors {
                survivors.push_block(&live.rows(), rows.len());
            }
        }
        Ok(survivors.map_or(validity, |survivors| survivors.finish().into()))
    }

    #[inline]
    fn run_block(
        &mut self,
        readers: &mut [Option<Blocks<'_>>; N],
        rows: Range<usize>,
        live: &mut LiveRows,
        step: &mut Step<'_, N>,
    ) -> Result<()> {
        let mut blocks = [Block::constant(i256::ZERO, 0); N];
        let sources = readers.iter_mut().flatten().zip(&mut self.scratch);
        for (block, (reader, scratch)) in blocks.iter_mut().zip(sources) {
            *block = reader.read_into(rows.clone(), live.mask(), self.checks, scratch)?;
        }
        step(rows.clone(), &blocks, live).map_err(|error| error.offset_row(rows.start as u64))
    }

    /// A block goes through several checks in turn, and an earlier row may fail a later one.
    #[cold]
    fn earliest(
        &mut self,
        mut error: Error,
        readers: &mut [Option<Blocks<'_>>; N],
        mut rows: Range<usize>,
        validity: &Validity,
        step: &mut Step<'_, N>,
    ) -> Error {
        while let Some(row) = error.row().map(|row| row as usize)
            && (rows.start + 1..rows.end).contains(&row)
        {
            rows.end = row;
            let mut live = LiveRows::new(validity.block(rows.clone()), rows.len(), self.on_failure);
            match self.run_block(readers, rows.clone(), &mut live, step) {
                Err(earlier) => error = earlier,
                Ok(()) => break,
            }
        }
        error
    }
}

/// Visits each block of an integer-backed array with its valid rows, which are `None` if all are.
/// The row in an error of `visit` counts from the start of its block, and is returned counted from
/// the start of the array.
///
/// ```
/// use decilane_array::encoding::{ExactSum, LaneVec, for_each_block};
/// use decilane_array::{Array, PrimitiveArray};
///
/// let array = PrimitiveArray::from_iter([Some(5i32), None, Some(2)]).into_array();
/// let (mut total, mut scratch) = (ExactSum::default(), LaneVec::default());
/// for_each_block(&array, |block, valid| Ok(total.add_block(block, valid, &mut scratch)))?;
///
/// let mut seven = ExactSum::default();
/// seven.add(7.into());
/// assert_eq!(total, seven);
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
pub fn for_each_block(
    array: &crate::ArrayRef,
    mut visit: impl FnMut(Block<'_>, Option<&RowMask>) -> Result<()>,
) -> Result<()> {
    let step: &mut Step<'_, 1> = &mut |_, &[block], live| visit(block, live.mask());
    Driver::new(OnFailure::Error)
        .run([array.encoding()], array.len(), array.validity()?, step)
        .map(drop)
}

/// Runs a step that reads its own values, such as text or floats, on each block of `len` rows.
pub(crate) fn for_each_range(
    len: usize,
    validity: Validity,
    on_failure: OnFailure,
    mut step: impl FnMut(Range<usize>, &mut LiveRows) -> Result<()>,
) -> Result<Validity> {
    Driver::new(on_failure).run([], len, validity, &mut |rows, [], live| step(rows, live))
}
