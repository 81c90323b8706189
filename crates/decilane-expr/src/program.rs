//! Typed operations in the order in which they run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use decilane_dtype::internal::{OnFailure, RescalePlan};
use decilane_dtype::{CompareOp, DType, Error, NumericOp, Scalar};
use decilane_lanes::internal::{Formula, Interval};

use crate::calendar::Calendar;
use crate::exact::Exact;
use crate::lookup::Lookup;
use crate::place::Place;
use crate::rewrite::optimize;
use crate::signed::Signed;

/// The position of a node in its program.
pub(crate) type NodeId = usize;

/// Nodes whose inputs and guards come before them. No two compute the same thing.
pub(crate) type Program = Vec<Node>;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) inputs: Vec<NodeId>,
    /// An [`Op::Guard`]. Outside its rows this node is null, and so cannot fail.
    pub(crate) guard: Option<NodeId>,
    pub(crate) dtype: DType,
    /// The column that an error in this node names. A filter is none.
    pub(crate) column: Option<Arc<str>>,
    pub(crate) place: Place,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Column(usize),
    Literal(Scalar),
    /// The binder makes one operator on two inputs.
    Decimal(Formula),
    /// A formula that is rounded once.
    Exact(Arc<Exact>),
    /// One of the parts that a formula ends in.
    Part(usize),
    Float(NumericOp),
    Rescale(RescalePlan),
    /// Any cast that is not a rescale.
    Cast(DType, OnFailure),
    Calendar(Calendar),
    Signed(Signed),
    /// From the second input to the first.
    DaysBetween,
    Negate,
    Abs,
    Compare(CompareOp),
    /// Comparisons of integers with constants.
    Within(Interval),
    Lookup(Arc<Lookup>),
    And,
    Or,
    Not,
    IsNull,
    /// The rows of the node's own guard in which its input passes a test. Never null.
    Guard(Test),
    /// The second input where the first is true, and the third elsewhere.
    Select,
}

/// A test of a bool that may be null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Test {
    True,
    NotTrue,
    NotFalse,
}

impl Op {
    /// As `==`, which would take the float -0 for 0.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self == other
            && !matches!((self, other), (Self::Literal(a), Self::Literal(b)) if a.dtype().is_float() && a.to_string() != b.to_string())
    }
    /// Whether the node's guard matters to it.
    pub(crate) fn needs_guard(&self) -> bool {
        matches!(
            self,
            Self::Decimal(_)
                | Self::Exact(_)
                | Self::Float(_)
                | Self::Rescale(_)
                | Self::Cast(..)
                | Self::Calendar(_)
                | Self::Signed(_)
                | Self::Guard(_)
        )
    }

    /// Whether it may give a null where no input is null.
    pub(crate) fn adds_nulls(&self) -> bool {
        match self {
            Self::Exact(exact) => exact.adds_nulls(),
            other => matches!(other, Self::Cast(_, OnFailure::Null)),
        }
    }
}

impl Node {
    /// Names this node's column and place in an error.
    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.place.mark(self.column.iter().fold(error, |error, column| error.in_column(column)))
    }
    /// The nodes that must run before this one.
    pub(crate) fn needs(&self) -> impl Iterator<Item = NodeId> {
        self.inputs.iter().copied().chain(self.guard)
    }
}

/// A program with what is wanted of it.
#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) program: Program,
    /// The guard of the rows that are kept.
    pub(crate) filter: Option<NodeId>,
    pub(crate) outputs: Vec<Source>,
    /// With a node's id added, a number that no other node in the process has.
    pub(crate) first_key: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// An input column, which is passed on in its encoding.
    Column(usize),
    Node(NodeId),
}

impl Stage {
    pub(crate) fn new(
        program: Program,
        mut filter: Option<NodeId>,
        mut outputs: Vec<Source>,
    ) -> Self {
        let nodes = outputs.iter_mut().filter_map(|source| match source {
            Source::Column(_) => None,
            Source::Node(id) => Some(id),
        });
        static KEYS: AtomicU64 = AtomicU64::new(0);
        let program = optimize(program, nodes.chain(&mut filter).collect());
        let first_key = KEYS.fetch_add(program.len() as u64, Ordering::Relaxed);
        Self { program, filter, outputs, first_key }
    }

    /// The positions of the input columns that are outputs as they are.
    pub(crate) fn carried_columns(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().filter_map(|source| match *source {
            Source::Column(index) => Some(index),
            Source::Node(_) => None,
        })
    }

    /// The outputs that are computed.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.outputs.iter().filter_map(|source| match *source {
            Source::Column(_) => None,
            Source::Node(id) => Some(id),
        })
    }
}
