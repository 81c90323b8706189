//! Comparison from the most significant part down, as far as is needed to settle a block.

use std::ops::Range;

use decilane_array::{Array, ArrayRef, Bitmap, Blocks};
use decilane_dtype::{CompareOp, Result, i256};
use decilane_lanes::internal::{BlockInternals, order_words, word_of};
use decilane_lanes::{Block, LaneVec, RowMask};

use crate::DecimalByteParts;
use crate::assemble::word_readers;

pub(crate) fn compare(
    lhs: &DecimalByteParts,
    rhs: &ArrayRef,
    op: CompareOp,
) -> Result<Option<Bitmap>> {
    if let Some(value) = rhs.as_constant().and_then(|scalar| scalar.as_integer())
        && value.significant_bits() > lhs.magnitude_bits()
    {
        let order = i256::ZERO.cmp(&value);
        return Ok(Some(Bitmap::repeat(op.holds(order), lhs.len())));
    }
    let count = lhs.significant_parts().len().max(rhs.magnitude_bits() as usize / 64 + 1);
    if count == 1 {
        return Ok(None);
    }
    let validity = lhs.validity()?.and(&rhs.validity()?);
    let (mut left, mut right) = (Operand::of_parts(lhs)?, Operand::of(rhs)?);
    let mut scratch = Default::default();
    let bits = Bitmap::from_blocks(lhs.len(), |rows| {
        let all = RowMask::first(rows.len());
        let (mut less, mut tied) = (RowMask::NONE, validity.block(rows.clone()).unwrap_or(all));
        let (mut left, mut right) = (left.start(rows.clone())?, right.start(rows)?);
        for index in (0..count).rev() {
            if tied.is_empty() {
                break;
            }
            let words = [left.word(index)?, right.word(index)?];
            let (is_less, is_equal) = order_words(words, index == count - 1, &mut scratch);
            (less, tied) = (less | tied & is_less, tied & is_equal);
        }
        Ok(match op {
            CompareOp::Eq => tied,
            CompareOp::NotEq => all.without(tied),
            CompareOp::Lt => less,
            CompareOp::Lte => less | tied,
            CompareOp::Gt => all.without(less | tied),
            CompareOp::Gte => all.without(less),
        })
    });
    bits.map(Some)
}

/// An array as a source of words. One in another encoding has only a top.
struct Operand<'a> {
    top: Blocks<'a>,
    /// Least significant first.
    lower: Vec<Blocks<'a>>,
    is_parts: bool,
    scratch: LaneVec,
}

/// One block of an operand, whose lower words are decoded when they are asked for.
struct LazyWords<'a, 'b> {
    top: Block<'b>,
    lower: &'b mut [Blocks<'a>],
    rows: Range<usize>,
    scratch: &'b mut LaneVec,
}

impl<'a> Operand<'a> {
    fn of(array: &'a ArrayRef) -> Result<Self> {
        match array.downcast() {
            Some(parts) => Self::of_parts(parts),
            None => Ok(Self {
                top: array.blocks()?,
                lower: Vec::new(),
                is_parts: false,
                scratch: LaneVec::default(),
            }),
        }
    }

    fn of_parts(array: &'a DecimalByteParts) -> Result<Self> {
        let mut lower = word_readers(array)?;
        let top = lower.remove(0);
        lower.reverse();
        Ok(Self { top, lower, is_parts: true, scratch: LaneVec::default() })
    }

    fn start(&mut self, rows: Range<usize>) -> Result<LazyWords<'a, '_>> {
        let top = self.top.read(rows.clone())?;
        let top = if self.is_parts { top.to_signed_words() } else { top };
        Ok(LazyWords { top, lower: &mut self.lower, rows, scratch: &mut self.scratch })
    }
}

impl LazyWords<'_, '_> {
    /// Counted from the least significant. Past the last, the sign repeats.
    fn word(&mut self, index: usize) -> Result<Block<'_>> {
        match index.checked_sub(self.lower.len()) {
            Some(within_top) => Ok(word_of(self.top, within_top, self.scratch)),
            None => self.lower[index].read(self.rows.clone()),
        }
    }
}
