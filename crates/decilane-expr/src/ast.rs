//! An expression as it was written, before it has types.

use decilane_array::Aggregate;
use decilane_dtype::internal::OnFailure;
use decilane_dtype::{CompareOp, DType, NumericOp, Rounding, Scalar};

use crate::calendar::DateFunction;
use crate::place::Place;
use crate::sum_parts::SumParts;

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) place: Place,
    pub(crate) form: Form,
    pub(crate) operands: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Column(String),
    /// The output at this position among those that were written.
    Alias(usize),
    Literal(Scalar),
    /// `+`, `-`, `*`, `/` or `%`.
    Operator(NumericOp),
    /// `multiply` or `divide`.
    ToScale {
        op: NumericOp,
        scale: i8,
        rounding: Rounding,
    },
    Plus,
    Negate,
    Abs,
    Round(i8, Rounding),
    /// The value, then the step.
    RoundTo(Rounding),
    Power,
    Sqrt,
    Sign,
    /// A `uint256` as a number of so many bits in two's complement.
    Signed {
        bits: u32,
    },
    Date(DateFunction),
    Cast(DType, OnFailure),
    Compare(CompareOp),
    /// The value, then its lower and upper bound.
    Between,
    /// The value, then the list.
    In,
    /// Any number of operands.
    And,
    /// Any number of operands.
    Or,
    Not,
    IsNull,
    Coalesce,
    NullIf,
    /// `least` or `greatest`, by the comparison that the chosen operand wins.
    Extreme(CompareOp),
    /// Pairs of a test and a result, then the result for the remaining rows. With a subject, that
    /// comes first and each test is a value to compare it with.
    Case {
        has_subject: bool,
    },
    Aggregate(Aggregate),
    /// The part at this index of a row of a sum.
    SumPart(SumParts, usize),
    /// The sum of each part and, if the rows were rounded, their count.
    SumOfParts(SumParts),
}

impl Expr {
    pub(crate) fn new(form: Form, operands: impl Into<Vec<Self>>) -> Self {
        Self { place: Place::default(), form, operands: operands.into() }
    }

    pub(crate) fn literal(value: impl Into<Scalar>) -> Self {
        Self::new(Form::Literal(value.into()), [])
    }

    pub(crate) fn column(name: impl Into<String>) -> Self {
        Self::new(Form::Column(name.into()), [])
    }

    pub(crate) fn as_string(&self) -> Option<&str> {
        match &self.form {
            Form::Literal(scalar) => scalar.as_str(),
            _ => None,
        }
    }

    /// The operands of an `and`, or else itself.
    pub(crate) fn conjuncts(&self) -> &[Self] {
        if self.form == Form::And { &self.operands } else { std::slice::from_ref(self) }
    }

    pub(crate) fn as_column(&self) -> Option<&str> {
        match &self.form {
            Form::Column(name) => Some(name),
            _ => None,
        }
    }

    /// This expression and every one inside it.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|expr| pending.extend(expr.operands.iter().rev()))
        })
    }

    pub(crate) fn has_aggregate(&self) -> bool {
        self.walk().any(|expr| matches!(expr.form, Form::Aggregate(_)))
    }

    /// Whether some row could make this expression an error.
    pub(crate) fn can_fail(&self) -> bool {
        let may_fail = |expr: &Self| {
            matches!(
                expr.form,
                Form::Operator(_)
                    | Form::ToScale { .. }
                    | Form::Round(..)
                    | Form::RoundTo(_)
                    | Form::Power
                    | Form::Sqrt
                    | Form::Date(_)
                    | Form::Cast(..)
                    | Form::Coalesce
                    | Form::NullIf
                    | Form::Extreme(_)
                    | Form::Case { .. }
                    | Form::SumPart(..)
                    | Form::SumOfParts(_)
            )
        };
        self.walk().any(may_fail)
    }
}
