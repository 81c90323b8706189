//! One node's rows in one block.

use decilane_array::{ArrayRef, BoolArray};
use decilane_dtype::{DType, Result};
use decilane_lanes::internal::Output;
use decilane_lanes::{Block, RowMask};

use crate::collect::Collector;

/// It only refers to its rows and masks, so that it is cheap to hand on.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub(crate) data: Data<'a>,
    /// `None` if every row is valid.
    pub(crate) valid: Option<&'a RowMask>,
}

#[derive(Clone, Copy)]
pub(crate) enum Data<'a> {
    /// Decimals, integers, dates and timestamps.
    Integers(Block<'a>),
    Bools(&'a RowMask),
    /// Text and floats, which are left to the array kernels.
    Other(&'a ArrayRef),
    /// Integers in several parts, each of which is a node of its own.
    Parts(&'a [Output]),
}

/// Where a value lives.
#[derive(Default)]
pub(crate) struct Space {
    pub(crate) integers: Output,
    pub(crate) parts: Vec<Output>,
    pub(crate) bits: RowMask,
    pub(crate) valid: RowMask,
    pub(crate) other: Option<ArrayRef>,
}

/// Moves a mask to where it will live.
#[inline]
pub(crate) fn keep(mask: Option<RowMask>, place: &mut RowMask) -> Option<&RowMask> {
    *place = mask?;
    Some(place)
}

impl Space {
    #[inline]
    pub(crate) fn bools(&mut self, bits: RowMask, valid: Option<RowMask>) -> Value<'_> {
        self.bits = bits;
        Value { data: Data::Bools(&self.bits), valid: keep(valid, &mut self.valid) }
    }

    /// Takes in an array of one block.
    pub(crate) fn load(&mut self, array: ArrayRef) -> Result<Value<'_>> {
        let rows = 0..array.len();
        let valid = keep(array.validity()?.block(rows.clone()), &mut self.valid);
        let data = match array.dtype() {
            DType::Bool(_) => {
                self.bits = array.execute::<BoolArray>()?.bits().block(rows);
                Data::Bools(&self.bits)
            }
            dtype if dtype.is_integer_backed() => {
                self.integers.push(array.blocks()?.read(rows)?, valid)?;
                Data::Integers(self.integers.block())
            }
            _ => Data::Other(self.other.insert(array)),
        };
        Ok(Value { data, valid })
    }
}

impl<'a> Value<'a> {
    pub(crate) const NOTHING: Self = Self { data: Data::Bools(&RowMask::NONE), valid: None };
    #[inline]
    pub(crate) fn block(&self) -> Block<'a> {
        match self.data {
            Data::Integers(block) => block,
            _ => unreachable!("the binder checked the type"),
        }
    }

    #[inline]
    pub(crate) fn bits(&self) -> &'a RowMask {
        match self.data {
            Data::Bools(bits) => bits,
            _ => unreachable!("the binder checked the type"),
        }
    }

    /// The valid rows among `all`.
    #[inline]
    pub(crate) fn valid_rows(&self, all: RowMask) -> RowMask {
        self.valid.map_or(all, |valid| *valid & all)
    }

    /// The valid rows among `all` that hold this bool.
    #[inline]
    pub(crate) fn rows_that_are(&self, wanted: bool, all: RowMask) -> RowMask {
        if wanted {
            self.valid_rows(all) & *self.bits()
        } else {
            self.valid_rows(all).without(*self.bits())
        }
    }

    /// The value as an array of `len` rows, null outside `valid`.
    pub(crate) fn to_array(
        self,
        dtype: &DType,
        len: usize,
        valid: Option<&RowMask>,
    ) -> Result<ArrayRef> {
        let mut collector = Collector::try_new(&dtype.as_nullable(), len)?;
        collector.push(&Value { data: self.data, valid }, len, None)?;
        collector.finish()
    }
}
