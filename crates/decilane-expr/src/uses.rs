//! How a query uses its columns, which tells a reader what their text is meant as.

use decilane_array::Aggregate;
use decilane_dtype::internal::{DTypeInternals, OnFailure, WrittenDate, parse_iso_moment};
use decilane_dtype::{CompareOp, DType, NumericOp};

use crate::ast::{Expr, Form};
use crate::calendar::DateFunction;

/// What a part of a query does with a column, where that tells text from numbers or dates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// It is computed with, or stands beside a number.
    Computed,
    /// It is one side of a difference, which two dates have as well.
    Subtracted,
    /// Its least or greatest value is sought.
    Ranked,
    /// It is ordered against other columns.
    Compared,
    /// It is tested for equality with other columns.
    Matched,
    /// It is cast to a type of numbers.
    CastToNumber,
    /// The same, with a null for each cell that is none.
    TriedAsNumber,
    /// It is given to a function of dates, or stands beside a date.
    Dated,
    /// It is cast to a date or a timestamp.
    CastToDate,
    /// It is ordered against strings such as `2026-01-31`.
    OrderedByDate,
    /// It is ordered against another string that may be a date.
    OrderedByString,
    /// It is tested for equality with strings such as `2026-01-31`.
    MatchedWithDate,
    /// It is tested for equality with any other string.
    MatchedWithString,
    /// It is a key of the groups, which are sorted by it.
    Key,
}

/// What an expression gives, as far as that is plain without the types of its columns.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Date,
    Text,
    Unknown,
}

impl Kind {
    fn of(dtype: &DType) -> Self {
        match dtype {
            DType::Utf8(_) => Self::Text,
            _ if dtype.is_temporal() => Self::Date,
            _ if dtype.is_number() => Self::Number,
            _ => Self::Unknown,
        }
    }
}

impl Expr {
    /// The positions of the operands whose values this gives as they are.
    fn branch_positions(&self) -> Vec<usize> {
        let count = self.operands.len();
        match self.form {
            Form::Coalesce | Form::NullIf | Form::Extreme(_) => (0..count).collect(),
            Form::Case { has_subject } => {
                (usize::from(has_subject) + 1..count).step_by(2).chain([count - 1]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Adds the expressions whose values this gives as they are: its branches, or else itself.
    fn add_branches<'a>(&'a self, all: &mut Vec<&'a Self>) {
        match &self.branch_positions()[..] {
            [] => all.push(self),
            positions => positions.iter().for_each(|&at| self.operands[at].add_branches(all)),
        }
    }

    fn change_branches(&mut self, change: &mut impl FnMut(&mut Self)) {
        match &self.branch_positions()[..] {
            [] => change(self),
            positions => positions.iter().for_each(|&at| self.operands[at].change_branches(change)),
        }
    }

    /// The expressions whose values meet in this node, and so need one type.
    pub(crate) fn values(&self) -> Vec<&Self> {
        let mut values = Vec::with_capacity(self.operands.len());
        match self.form {
            Form::Case { .. } => self.add_branches(&mut values),
            _ => self.operands.iter().for_each(|operand| operand.add_branches(&mut values)),
        }
        values
    }

    /// Changes each of the [`values`](Self::values), in their order.
    pub(crate) fn change_values(&mut self, mut change: impl FnMut(&mut Self)) {
        match self.form {
            Form::Case { .. } => self.change_branches(&mut change),
            _ => self.operands.iter_mut().for_each(|operand| operand.change_branches(&mut change)),
        }
    }

    fn kind(&self) -> Kind {
        match &self.form {
            Form::Literal(scalar) => Kind::of(scalar.dtype()),
            Form::Cast(to, _) => Kind::of(to),
            Form::Date(DateFunction::StartOf(_)) => Kind::Date,
            Form::Date(_) | Form::Signed { .. } | Form::Aggregate(Aggregate::Count) => Kind::Number,
            _ if self.is_arithmetic() => Kind::Number,
            _ => Kind::Unknown,
        }
    }

    pub(crate) fn is_text_by_form(&self) -> bool {
        self.kind() == Kind::Text
    }

    fn is_arithmetic(&self) -> bool {
        matches!(
            self.form,
            Form::Operator(_)
                | Form::ToScale { .. }
                | Form::Plus
                | Form::Negate
                | Form::Abs
                | Form::Round(..)
                | Form::RoundTo(_)
                | Form::Power
                | Form::Sqrt
                | Form::Sign
                | Form::Aggregate(Aggregate::Sum | Aggregate::Avg)
        )
    }

    /// What this very node does with its values.
    pub(crate) fn use_of_values(&self) -> Option<Use> {
        let has = |kind| self.values().into_iter().any(|value| value.kind() == kind);
        let is_equality = matches!(
            self.form,
            Form::Compare(CompareOp::Eq | CompareOp::NotEq) | Form::In | Form::NullIf
        );
        let is_order = !is_equality
            && matches!(self.form, Form::Compare(_) | Form::Between | Form::Extreme(_));
        let is_choice = matches!(self.form, Form::Coalesce | Form::Case { .. });
        Some(match &self.form {
            Form::Operator(NumericOp::Sub) if has(Kind::Date) => Use::Dated,
            Form::Operator(NumericOp::Sub) if !has(Kind::Number) => Use::Subtracted,
            _ if self.is_arithmetic() => Use::Computed,
            Form::Date(_) => Use::Dated,
            Form::Cast(to, on_failure) => match (Kind::of(to), on_failure) {
                (Kind::Number, OnFailure::Error) => Use::CastToNumber,
                (Kind::Number, OnFailure::Null) => Use::TriedAsNumber,
                (Kind::Date, _) => Use::CastToDate,
                _ => return None,
            },
            Form::Aggregate(Aggregate::Min | Aggregate::Max) => Use::Ranked,
            _ if !(is_equality || is_order || is_choice) => return None,
            _ if self.operands.iter().any(Self::is_text_by_form) => {
                return self.use_beside_text(is_equality, is_order);
            }
            _ if has(Kind::Number) => Use::Computed,
            _ if has(Kind::Date) => Use::Dated,
            _ if is_equality => Use::Matched,
            _ if is_order => Use::Compared,
            _ => return None,
        })
    }

    fn use_beside_text(&self, is_equality: bool, is_order: bool) -> Option<Use> {
        let mut strings = self.operands.iter().filter_map(Self::as_string).peekable();
        // A cast to text asks for text.
        strings.peek()?;
        let may_be_date = |string: &str| {
            let string = string.trim().as_bytes();
            string.first().is_some_and(u8::is_ascii_digit) || WrittenDate::is_start_of(string)
        };
        let may_order_dates = is_order && strings.clone().any(may_be_date);
        let are_dates = strings.all(|string| parse_iso_moment(string).is_some());
        match (is_equality, are_dates) {
            (true, true) => Some(Use::MatchedWithDate),
            (true, false) => Some(Use::MatchedWithString),
            (false, true) => is_order.then_some(Use::OrderedByDate),
            (false, false) => may_order_dates.then_some(Use::OrderedByString),
        }
    }

    /// For `case x when a … when b …`, the positions of `x`, `a` and `b`.
    pub(crate) fn tested_positions(&self) -> Vec<usize> {
        let tests = (1..self.operands.len().saturating_sub(1)).step_by(2);
        match self.form {
            Form::Case { has_subject: true } => std::iter::once(0).chain(tests).collect(),
            _ => Vec::new(),
        }
    }

    /// For such a `case`, the `x in (a, b)` that uses them alike.
    pub(crate) fn as_membership(&self) -> Option<Self> {
        let tested = self.tested_positions().into_iter().map(|at| self.operands[at].clone());
        Some(Self::new(Form::In, Vec::from_iter(tested))).filter(|test| !test.operands.is_empty())
    }

    /// The columns that this very node uses, and how.
    pub(crate) fn column_uses(&self) -> Vec<(String, Use)> {
        let mut uses = self.as_membership().map(|test| test.column_uses()).unwrap_or_default();
        if let Some(used) = self.use_of_values() {
            let columns = self.values().into_iter().filter_map(Self::as_column);
            uses.extend(columns.map(|column| (column.to_owned(), used)));
        }
        uses
    }
}
