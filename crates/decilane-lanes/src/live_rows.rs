//! The rows of a block that count, and what becomes of those that fail.

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{Error, Result};

use crate::RowMask;
use crate::row_mask::valid_rows;

/// The rows of a block that have a value so far. A kernel reports all its failing rows here at once,
/// and so has one path whether they become an error or nulls.
#[derive(Clone, Copy, Debug)]
pub struct LiveRows {
    /// `None` while that is every row.
    mask: Option<RowMask>,
    len: usize,
    on_failure: OnFailure,
}

impl LiveRows {
    /// The rows in `valid`, or else all `len`.
    #[inline]
    pub fn new(valid: Option<RowMask>, len: usize, on_failure: OnFailure) -> Self {
        Self { mask: valid, len, on_failure }
    }

    /// As [`new`](Self::new), where a failing row is an error.
    #[inline]
    pub fn strict(valid: Option<&RowMask>, len: usize) -> Self {
        Self::new(valid.copied(), len, OnFailure::Error)
    }

    /// Starts on another block, with all its `len` rows.
    #[inline]
    pub fn restart(&mut self, len: usize) {
        self.mask = None;
        self.len = len;
    }

    /// Starts with only these rows.
    #[inline]
    pub fn keep_only(&mut self, valid: &RowMask) {
        self.mask = Some(*valid);
    }

    /// The rows, or `None` if all are live.
    #[inline]
    pub fn mask(&self) -> Option<&RowMask> {
        self.mask.as_ref()
    }

    /// The rows.
    #[inline]
    pub fn rows(&self) -> RowMask {
        valid_rows(self.mask(), self.len)
    }

    /// Whether failing rows become null.
    #[inline]
    pub fn forgives(&self) -> bool {
        self.on_failure == OnFailure::Null
    }

    /// Takes out the live rows among `failing`, or gives the error of the first.
    pub fn reject(
        &mut self,
        failing: RowMask,
        describe: impl FnOnce(usize) -> Error,
    ) -> Result<()> {
        let live = self.rows();
        match (live & failing).rows().next() {
            None => {}
            Some(_) if self.forgives() => self.mask = Some(live.without(failing)),
            Some(row) => return Err(describe(row).at_row(row)),
        }
        Ok(())
    }

    /// The value of one live row. If it has none, the row is taken out, or that is the error.
    #[inline]
    pub fn settle<T>(&mut self, row: usize, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(_) if self.forgives() => {
                let live = self.mask.get_or_insert(RowMask::first(self.len));
                live.words_mut()[row / 64] &= !(1 << (row % 64));
                Ok(None)
            }
            Err(error) => Err(error.at_row(row)),
        }
    }
}
