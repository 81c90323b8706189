//! Typed operations in the order in which they run.

use std::sync::Arc;

use decilane_dtype::{CompareOp, DType, DecimalPlan, NumericOp, RescalePlan, Scalar};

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
    /// The column that an error in this node names.
    pub(crate) column: Arc<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Column(usize),
    Literal(Scalar),
    Decimal(DecimalPlan),
    Float(NumericOp),
    Rescale(RescalePlan),
    /// Any cast that is not a rescale.
    Cast(DType),
    Negate,
    Abs,
    Compare(CompareOp),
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
    /// Whether the node's guard matters to it.
    pub(crate) fn needs_guard(&self) -> bool {
        matches!(
            self,
            Self::Decimal(_) | Self::Float(_) | Self::Rescale(_) | Self::Cast(_) | Self::Guard(_)
        )
    }
}
