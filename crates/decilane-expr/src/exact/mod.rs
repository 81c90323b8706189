//! Formulas whose exact value is rounded once.
//!
//! [`rows`] defines the value, on the big fractions of [`ratio`] and the roots of [`number`].
//! Where a formula can be written as one numerator over one denominator, [`compile`] does that, and
//! [`blocks`] runs it on the vector kernels. A block that is too wide for them, or in which a row
//! fails, goes row by row.

mod blocks;
mod compile;
mod number;
mod ratio;
mod rows;
#[cfg(test)]
mod tests;
mod total;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{DecimalDType, Note, PType, Result, Rounding};
use decilane_lanes::RowMask;

use self::blocks::BlockSpace;
use self::compile::Compiled;
pub(crate) use self::ratio::{AmongUnsigned, Ratio};
pub(crate) use self::rows::fold;
pub(crate) use self::total::{EXTRA_PLACES, PART_DIGITS, Total, part_count, part_type};
use crate::place::Place;
use crate::program::NodeId;
use crate::value::{Data, Space, Value, keep};

/// A formula and what ends it.
#[derive(Debug)]
pub(crate) struct Exact {
    tree: Tree,
    pub(crate) ending: Ending,
    compiled: Option<Compiled>,
}

#[derive(Debug)]
pub(crate) struct Tree {
    pub(crate) kind: Kind,
    pub(crate) operands: Vec<Tree>,
    pub(crate) place: Place,
}

/// An input is given by its position among those of the formula's node.
#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Input {
        position: usize,
        scale: i8,
    },
    /// An input that is a `uint256`.
    Unsigned(usize),
    Constant(Ratio),
    Apply(Operation),
    /// An input for each operand: the guard of its rows. The last operand takes all that remain.
    Choice(Vec<usize>),
    Total(Total),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Negate,
    Abs,
    Power,
    Sqrt,
    /// Only beside a `uint256`. Decimals have a kernel for it.
    Remainder,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Ending {
    Round(Target),
    /// -1, 0 or 1.
    Sign,
    /// The nearest float.
    Float(PType, OnFailure),
    /// The [parts](total) of the value at this scale, for a sum.
    Parts {
        scale: i32,
        count: usize,
    },
}

/// A type, and how a value gets into it.
#[derive(Debug, PartialEq)]
pub(crate) struct Target {
    pub(crate) dtype: DecimalDType,
    pub(crate) rounding: Rounding,
    pub(crate) on_overflow: OnFailure,
    /// Only for [`Rounding::Down`].
    pub(crate) watch: Option<Arc<Watch>>,
}

impl Target {
    pub(crate) fn new(dtype: DecimalDType, rounding: Rounding) -> Self {
        Self { dtype, rounding, on_overflow: OnFailure::Error, watch: None }
    }

    /// The watch, while it has seen nothing.
    fn open_watch(&self) -> Option<&Watch> {
        self.watch.as_deref().filter(|watch| !watch.is_due())
    }
}

/// A note that is due once a row has lost a digit.
#[derive(Debug)]
pub(crate) struct Watch {
    pub(crate) note: Note,
    is_due: AtomicBool,
}

impl Watch {
    pub(crate) fn new(note: Note) -> Self {
        Self { note, is_due: AtomicBool::new(false) }
    }

    /// One that the types alone give cause for.
    pub(crate) fn due(note: Note) -> Self {
        Self { note, is_due: AtomicBool::new(true) }
    }

    pub(crate) fn is_due(&self) -> bool {
        self.is_due.load(Ordering::Relaxed)
    }

    fn raise(&self) {
        self.is_due.store(true, Ordering::Relaxed);
    }
}

impl PartialEq for Watch {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// The same formula may be written in two places.
impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.operands == other.operands
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.ending == other.ending && self.tree == other.tree
    }
}

impl Exact {
    pub(crate) fn new(tree: Tree, ending: Ending) -> Self {
        Self { compiled: Compiled::of(&tree, &ending), tree, ending }
    }

    /// Whether it may give a null where no input is null.
    pub(crate) fn adds_nulls(&self) -> bool {
        matches!(
            self.ending,
            Ending::Round(Target { on_overflow: OnFailure::Null, .. })
                | Ending::Float(_, OnFailure::Null)
        )
    }

    pub(crate) fn is_watched(&self) -> bool {
        matches!(self.ending, Ending::Round(Target { watch: Some(_), .. }))
    }
}

/// What a formula reads in one block.
pub(crate) struct Inputs<'s, 'v> {
    pub(crate) values: &'s [Value<'v>],
    pub(crate) ids: &'s [NodeId],
    pub(crate) len: usize,
    /// The rows that count, unless all do.
    pub(crate) guard: Option<&'v RowMask>,
}

impl<'v> Inputs<'_, 'v> {
    fn get(&self, position: usize) -> &Value<'v> {
        &self.values[self.ids[position]]
    }

    fn rows(&self) -> RowMask {
        self.guard.copied().unwrap_or(RowMask::first(self.len))
    }
}

/// Runs an [`Exact`] block by block.
pub(crate) struct ExactKernel<'a> {
    exact: &'a Exact,
    block_space: BlockSpace,
}

impl<'a> ExactKernel<'a> {
    pub(crate) fn new(exact: &'a Exact) -> Self {
        Self { exact, block_space: BlockSpace::default() }
    }

    pub(crate) fn run<'v>(
        &mut self,
        inputs: &Inputs<'_, '_>,
        space: &'v mut Space,
    ) -> Result<Value<'v>> {
        let Exact { tree, ending, compiled } = self.exact;
        let outputs = match *ending {
            Ending::Float(ptype, on_overflow) => {
                return space.load(rows::to_floats(tree, inputs, ptype, on_overflow)?);
            }
            Ending::Parts { count, .. } => {
                space.parts.resize_with(count, Default::default);
                &mut space.parts[..]
            }
            _ => std::slice::from_mut(&mut space.integers),
        };
        let on_blocks = compiled
            .as_ref()
            .and_then(|compiled| self.block_space.run(compiled, ending, inputs, outputs));
        let valid = match on_blocks {
            Some(valid) => valid,
            None => rows::to_integers(tree, ending, inputs, outputs)?,
        };
        let data = match ending {
            Ending::Parts { .. } => Data::Parts(&space.parts),
            _ => Data::Integers(space.integers.block()),
        };
        let some_rows = Some(valid).filter(|valid| *valid != RowMask::first(inputs.len));
        Ok(Value { data, valid: keep(some_rows, &mut space.valid) })
    }
}
