//! Where kernels leave their results.

use decilane_dtype::{DecimalType, Result};

use crate::lane::{Lane, LaneType};
use crate::lane_vec::Appender;
use crate::{Block, LaneVec, RowMask};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Storage {
    /// Only the last block is kept, in whatever lanes its kernel used.
    #[default]
    Scratch,
    Fixed,
    /// The storage starts at one byte and widens when a block needs it.
    Narrowest {
        capacity: usize,
    },
}

/// The destination of a kernel: a growing column or, by default, scratch space for one block.
///
/// A kernel whose lanes are the column's writes straight into it. Any other result is staged and
/// then converted while it is in cache, so no loop is compiled once per pair of widths.
#[derive(Debug, Default)]
pub struct Output {
    storage: Storage,
    column: LaneVec,
    staged: LaneVec,
    /// Where in `column` the block in progress starts, unless it is staged.
    direct_start: Option<usize>,
    bits: u32,
}

impl Output {
    /// A column of `capacity` values of one type. The caller sees to it that they fit.
    pub fn fixed(lane_type: LaneType, capacity: usize) -> Result<Self> {
        let column = LaneVec::try_with_capacity(lane_type, capacity)?;
        Ok(Self { storage: Storage::Fixed, column, ..Self::default() })
    }

    /// A column of `capacity` values, in the narrowest signed type that holds the valid ones.
    pub fn narrowest(capacity: usize) -> Self {
        Self { storage: Storage::Narrowest { capacity }, ..Self::default() }
    }

    /// The block that was last written to scratch space.
    #[inline]
    pub fn block(&self) -> Block<'_> {
        self.written(self.bits)
    }

    /// The column, and a bound on the significant bits of its valid rows.
    pub fn finish(self) -> (LaneVec, u32) {
        (self.column, self.bits)
    }

    /// The bytes that a column has been given since it was last asked, which it then forgets.
    pub fn drain(&mut self, take: impl FnOnce(&[u8])) {
        take(self.column.as_ref());
        self.column.truncate(0);
        self.direct_start = None;
    }

    /// Writes a block as it is.
    pub fn push(&mut self, block: Block<'_>, valid: Option<&RowMask>) -> Result<()> {
        if self.storage == Storage::Scratch {
            let lane_type = block.as_lanes().map(|lanes| lanes.lane_type());
            self.staged.reset(lane_type.unwrap_or(DecimalType::for_bits(block.bits()).into()));
            block.append_to(&mut self.staged);
            self.bits = block.bits();
        } else {
            self.bits = self.bits.max(append(&mut self.column, self.storage, block, valid)?);
        }
        Ok(())
    }

    /// Starts a block of `len` rows. It is finished by [`commit`](Self::commit).
    #[inline]
    pub(crate) fn appender<T: Lane>(&mut self, len: usize) -> Appender<'_, T> {
        if self.is_column_of(T::TYPE) {
            self.direct_start = Some(self.column.len());
            self.column.appender(len)
        } else {
            self.direct_start = None;
            self.staged.reset(T::TYPE);
            self.staged.appender(len)
        }
    }

    #[inline]
    pub(crate) fn is_column_of(&self, lane_type: LaneType) -> bool {
        self.storage != Storage::Scratch && self.column.lane_type() == lane_type
    }

    /// The bits of the lanes in which to write values of `bits` bits: the column's, if they fit.
    #[inline]
    pub(crate) fn room_for(&self, bits: u32) -> u32 {
        bits.max(self.column.lane_type().max_bits())
    }

    /// Forgets the block in progress.
    pub(crate) fn discard(&mut self) {
        if let Some(start) = self.direct_start.take() {
            self.column.truncate(start);
        }
    }

    /// The block in progress, given its bound.
    #[inline]
    pub(crate) fn written(&self, bits: u32) -> Block<'_> {
        let lanes = match self.direct_start {
            Some(start) => self.column.lanes().slice(start..self.column.len()),
            None => self.staged.lanes(),
        };
        Block::new(lanes).bounded(bits)
    }

    #[inline]
    pub(crate) fn commit(&mut self, mut bits: u32, valid: Option<&RowMask>) -> Result<()> {
        if self.storage == Storage::Scratch {
            self.bits = bits;
            return Ok(());
        }
        if self.direct_start.take().is_none() {
            bits = append(
                &mut self.column,
                self.storage,
                Block::new(self.staged.lanes()).bounded(bits),
                valid,
            )?;
        }
        self.bits = self.bits.max(bits);
        Ok(())
    }
}

/// Returns the block's bound.
fn append(
    column: &mut LaneVec,
    storage: Storage,
    mut block: Block<'_>,
    valid: Option<&RowMask>,
) -> Result<u32> {
    if let Storage::Narrowest { capacity } = storage {
        let room = column.lane_type().max_bits();
        if block.bits() > room {
            block = block.measured(valid);
        }
        if block.bits() > room || column.is_empty() {
            let mut wider =
                LaneVec::try_with_capacity(DecimalType::for_bits(block.bits()).into(), capacity)?;
            wider.extend_wrapping(column.lanes());
            *column = wider;
        }
    }
    block.append_to(column);
    Ok(block.bits())
}
