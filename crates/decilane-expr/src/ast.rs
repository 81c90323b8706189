//! An expression as it was written, before it has types.

use decilane_array::Aggregate;
use decilane_dtype::{CompareOp, DType, NumericOp, NumericOptions, Rounding, Scalar};

use crate::place::Place;

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) place: Place,
    pub(crate) form: Form,
    pub(crate) operands: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Column(String),
    Literal(Scalar),
    Arithmetic(NumericOp, NumericOptions),
    Plus,
    Negate,
    Abs,
    Round(i8, Rounding),
    Cast(DType),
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
    /// Pairs of a test and a result, then the result for the remaining rows. With a subject, that
    /// comes first and each test is a value to compare it with.
    Case {
        has_subject: bool,
    },
    Aggregate(Aggregate),
}

impl Expr {
    pub(crate) fn new(form: Form, operands: impl Into<Vec<Self>>) -> Self {
        Self { place: Place::default(), form, operands: operands.into() }
    }

    pub(crate) fn literal(value: impl Into<Scalar>) -> Self {
        Self::new(Form::Literal(value.into()), [])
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

    /// The expressions whose values this gives as they are: its branches, or else itself.
    fn branches(&self) -> Vec<&Self> {
        match &self.form {
            Form::Coalesce => self.operands.iter().flat_map(Self::branches).collect(),
            Form::Case { has_subject } => {
                let pairs = self.operands[usize::from(*has_subject)..].chunks(2);
                pairs.filter_map(<[Self]>::last).flat_map(Self::branches).collect()
            }
            _ => vec![self],
        }
    }

    /// The columns whose values this gives as they are.
    pub(crate) fn passed_columns(&self) -> Vec<&str> {
        self.branches().into_iter().filter_map(Self::as_column).collect()
    }

    fn is_string(&self) -> bool {
        match &self.form {
            Form::Literal(scalar) => scalar.as_str().is_some(),
            Form::Cast(to) => matches!(to, DType::Utf8(_)),
            _ => false,
        }
    }

    /// The columns that this very node compares or ranks, unless a string shows them to be text.
    pub(crate) fn compared_columns(&self) -> Vec<&str> {
        let compares = matches!(
            self.form,
            Form::Compare(_)
                | Form::Between
                | Form::In
                | Form::Aggregate(Aggregate::Min | Aggregate::Max)
        );
        match compares && !self.operands.iter().any(Self::is_string) {
            true => self.operands.iter().flat_map(Self::passed_columns).collect(),
            false => Vec::new(),
        }
    }

    /// The columns that this very node ranks, computes with, or compares with a number.
    pub(crate) fn columns_used_as_numbers(&self) -> Vec<&str> {
        let is_number = |branch: &Self| match &branch.form {
            Form::Literal(scalar) => scalar.as_decimal().is_some(),
            Form::Column(_) => false,
            _ => !branch.is_string(),
        };
        match self.form {
            Form::Arithmetic(..)
            | Form::Plus
            | Form::Negate
            | Form::Abs
            | Form::Round(..)
            | Form::Aggregate(Aggregate::Sum | Aggregate::Avg) => {
                self.operands.iter().flat_map(Self::passed_columns).collect()
            }
            // Two columns of text are equal as text.
            Form::Compare(CompareOp::Eq | CompareOp::NotEq) | Form::In
                if !self.operands.iter().flat_map(Self::branches).any(is_number) =>
            {
                Vec::new()
            }
            _ => self.compared_columns(),
        }
    }

    /// Whether some row could make this expression an error.
    pub(crate) fn can_fail(&self) -> bool {
        let may_fail = |expr: &Self| {
            matches!(
                expr.form,
                Form::Arithmetic(..)
                    | Form::Round(..)
                    | Form::Cast(_)
                    | Form::Coalesce
                    | Form::Case { .. }
            )
        };
        self.walk().any(may_fail)
    }
}
