//! The one loop that feeds arrays to block kernels.
//!
//! It reads each operand's block, cuts the mask of the valid rows, gathers the rows that a kernel
//! makes null, and finds the first failing row of the whole array.

use std::ops::Range;

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{Error, Result, i256};
use decilane_lanes::internal::LiveRows;
use decilane_lanes::{Block, Lanes, RowMask, block_ranges};

use crate::blocks::{PrecisionChecks, ReadScratch, Source};
use crate::{Array, BitmapBuilder, ForeignDecimalArray, Validity};

/// The work on one block: its rows in the array, each operand's values, and the rows that count.
/// The row in its error counts from the start of the block.
pub(crate) trait Step<const N: usize>:
    FnMut(Range<usize>, [Block<'_>; N], &mut LiveRows) -> Result<()>
{
}

impl<const N: usize, F: FnMut(Range<usize>, [Block<'_>; N], &mut LiveRows) -> Result<()>> Step<N>
    for F
{
}

/// A [`Step`] that may have a way to check foreign values itself, while it computes.
pub(crate) trait Kernel<const N: usize> {
    fn run(
        &mut self,
        rows: Range<usize>,
        blocks: [Block<'_>; N],
        live: &mut LiveRows,
    ) -> Result<()>;

    /// Returns whether it has done the work on these blocks, which are as they are stored.
    fn run_unchecked(&mut self, _rows: Range<usize>, _blocks: [Block<'_>; N]) -> Result<bool> {
        Ok(false)
    }
}

impl<const N: usize, F: Step<N>> Kernel<N> for F {
    #[inline(always)]
    fn run(
        &mut self,
        rows: Range<usize>,
        blocks: [Block<'_>; N],
        live: &mut LiveRows,
    ) -> Result<()> {
        self(rows, blocks, live)
    }
}

/// Runs steps over `N` operands, and keeps the space in which it decodes them from run to run.
#[derive(Debug)]
pub(crate) struct Driver<const N: usize> {
    on_failure: OnFailure,
    pub(crate) checks: PrecisionChecks,
    scratch: [ReadScratch; N],
}

impl<const N: usize> Driver<N> {
    #[inline]
    pub(crate) fn new(on_failure: OnFailure) -> Self {
        let scratch = std::array::from_fn(|_| ReadScratch::default());
        Self { on_failure, checks: PrecisionChecks::Made, scratch }
    }

    /// Runs `step` on each block of `len` rows, and returns `validity` without the rows that it
    /// rejected. After an error, the step may have seen the failing block's first rows again.
    #[inline]
    pub(crate) fn run(
        &mut self,
        operands: [&dyn Array; N],
        len: usize,
        validity: Validity,
        step: impl Step<N>,
    ) -> Result<Validity> {
        self.run_kernel(operands, len, validity, step)
    }

    /// As [`run`](Self::run). Foreign blocks are offered unchecked, until the kernel declines one.
    #[inline]
    pub(crate) fn run_kernel(
        &mut self,
        operands: [&dyn Array; N],
        len: usize,
        validity: Validity,
        mut step: impl Kernel<N>,
    ) -> Result<Validity> {
        let mut sources = [const { Source::Constant(i256::ZERO) }; N];
        for (source, operand) in sources.iter_mut().zip(operands) {
            *source = Source::try_new(operand)?;
        }
        let mut survivors =
            (self.on_failure == OnFailure::Null).then(|| BitmapBuilder::with_capacity(len));
        let mut live = LiveRows::new(None, 0, self.on_failure);
        let has_nulls = !matches!(validity, Validity::NonNullable | Validity::AllValid);
        let mut takes_unchecked = true;
        for rows in block_ranges(len) {
            live.restart(rows.len());
            if has_nulls && let Some(valid) = &validity.block(rows.clone()) {
                live.keep_only(valid);
            }
            takes_unchecked = takes_unchecked && offer(&sources, rows.clone(), &mut step)?;
            if !takes_unchecked
                && let Err(error) = self.run_block(&mut sources, rows.clone(), &mut live, &mut step)
            {
                return Err(self.earliest(error, &mut sources, rows, &validity, &mut step));
            }
            if let Some(survivors) = &mut survivors {
                survivors.push_block(&live.rows(), rows.len());
            }
        }
        Ok(survivors.map_or(validity, |survivors| survivors.finish().into()))
    }

    #[inline(always)]
    fn run_block(
        &mut self,
        sources: &mut [Source<'_>; N],
        rows: Range<usize>,
        live: &mut LiveRows,
        step: &mut impl Kernel<N>,
    ) -> Result<()> {
        let mut blocks = [Block::new(Lanes::I64(&[])); N];
        if let (&[Source::Foreign(a), Source::Foreign(b)], PrecisionChecks::Made) =
            (&sources[..], self.checks)
        {
            let [first, second] = &mut self.scratch[..] else {
                unreachable!("there are two operands")
            };
            let loaders = [&mut first.loader, &mut second.loader];
            blocks.copy_from_slice(&ForeignDecimalArray::load_two(
                [a, b],
                rows.clone(),
                live.mask(),
                loaders,
            )?);
        } else {
            for ((block, source), scratch) in blocks.iter_mut().zip(sources).zip(&mut self.scratch)
            {
                source.read(rows.clone(), live.mask(), self.checks, scratch, block)?;
            }
        }
        step.run(rows.clone(), blocks, live).map_err(|error| error.offset_row(rows.start as u64))
    }

    /// A block goes through several checks in turn, and an earlier row may fail a later one.
    #[cold]
    fn earliest(
        &mut self,
        mut error: Error,
        sources: &mut [Source<'_>; N],
        mut rows: Range<usize>,
        validity: &Validity,
        step: &mut impl Kernel<N>,
    ) -> Error {
        while let Some(row) = error.row().map(|row| row as usize)
            && (rows.start + 1..rows.end).contains(&row)
        {
            rows.end = row;
            let mut live = LiveRows::new(validity.block(rows.clone()), rows.len(), self.on_failure);
            match self.run_block(sources, rows.clone(), &mut live, step) {
                Err(earlier) => error = earlier,
                Ok(()) => break,
            }
        }
        error
    }
}

#[inline(always)]
fn offer<const N: usize>(
    sources: &[Source<'_>; N],
    rows: Range<usize>,
    kernel: &mut impl Kernel<N>,
) -> Result<bool> {
    let mut blocks = [Block::new(Lanes::I64(&[])); N];
    for (block, source) in blocks.iter_mut().zip(sources) {
        let Source::Foreign(array) = source else {
            return Ok(false);
        };
        *block = array.stored(rows.clone());
    }
    kernel.run_unchecked(rows, blocks)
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
    Driver::new(OnFailure::Error)
        .run([array.encoding()], array.len(), array.validity()?, |_, [block], live| {
            visit(block, live.mask())
        })
        .map(drop)
}

/// Runs a step that reads its own values, such as text or floats, on each block of `len` rows.
pub(crate) fn for_each_range(
    len: usize,
    validity: Validity,
    on_failure: OnFailure,
    mut step: impl FnMut(Range<usize>, &mut LiveRows) -> Result<()>,
) -> Result<Validity> {
    Driver::new(on_failure).run([], len, validity, |rows, [], live| step(rows, live))
}
