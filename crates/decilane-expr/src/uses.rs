//! How a query uses its columns, and text that it uses as the values that it spells.
//!
//! A reader may offer a column of text in a second form, such as numbers, as a *twin* column. The
//! parts of a query that need that form read the twin, and all others keep the text as it was typed.

use decilane_array::{Aggregate, Schema};
use decilane_dtype::{CompareOp, DType, DecimalScalar};

use crate::ast::{Expr, Form};

/// No file or user has a name that starts so.
const TWIN_PREFIX: &str = "\u{1}twin\u{1}";

/// The name of a column's twin.
pub fn twin_of(column: &str) -> String {
    format!("{TWIN_PREFIX}{column}")
}

/// The name of the column whose twin this is.
pub fn original_of(twin: &str) -> Option<&str> {
    twin.strip_prefix(TWIN_PREFIX)
}

/// What a part of a query does with a column, where that tells text from numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    /// It is computed with.
    Computed,
    /// It is ranked, or compared with a number.
    Ranked,
    /// It is tested for equality with other columns.
    Matched,
    /// It is cast to a type of numbers.
    CastToNumber,
}

impl Use {
    /// Whether text must be read as numbers for this.
    pub fn needs_numbers(self) -> bool {
        matches!(self, Self::Computed | Self::Ranked)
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

    /// The expressions whose values this gives as they are: its branches, or else itself.
    fn branches(&self) -> Vec<&Self> {
        match &self.branch_positions()[..] {
            [] => vec![self],
            positions => positions.iter().flat_map(|&at| self.operands[at].branches()).collect(),
        }
    }

    fn change_branches(&mut self, change: &impl Fn(&mut Self)) {
        match &self.branch_positions()[..] {
            [] => change(self),
            positions => positions.iter().for_each(|&at| self.operands[at].change_branches(change)),
        }
    }

    fn is_string(&self) -> bool {
        match &self.form {
            Form::Literal(scalar) => scalar.as_str().is_some(),
            Form::Cast(to, _) => matches!(to, DType::Utf8(_)),
            _ => false,
        }
    }

    fn is_number(&self) -> bool {
        match &self.form {
            Form::Literal(scalar) => scalar.as_decimal().is_some(),
            Form::Column(_) | Form::Alias(_) => false,
            _ => !self.is_string(),
        }
    }

    /// What this very node does with its operands. A string among them shows that they are text.
    fn use_of_operands(&self) -> Option<Use> {
        let has_number = || self.operands.iter().flat_map(Self::branches).any(Self::is_number);
        Some(match &self.form {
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
            | Form::Aggregate(Aggregate::Sum | Aggregate::Avg) => Use::Computed,
            Form::Cast(to, _) if to.is_float() || to.as_exact_number().is_some() => {
                Use::CastToNumber
            }
            _ if self.operands.iter().any(Self::is_string) => return None,
            Form::Compare(CompareOp::Eq | CompareOp::NotEq) | Form::In | Form::NullIf
                if !has_number() =>
            {
                Use::Matched
            }
            Form::Compare(_)
            | Form::Between
            | Form::In
            | Form::NullIf
            | Form::Extreme(_)
            | Form::Aggregate(Aggregate::Min | Aggregate::Max) => Use::Ranked,
            _ => return None,
        })
    }

    /// The columns that this very node uses, and how.
    pub(crate) fn column_uses(&self) -> Vec<(&str, Use)> {
        let Some(used) = self.use_of_operands() else {
            return Vec::new();
        };
        let columns = self.operands.iter().flat_map(Self::branches).filter_map(Self::as_column);
        columns.map(|column| (column, used)).collect()
    }

    /// Makes every node that takes numbers read the twins of its columns, if that leaves it no text.
    pub(crate) fn read_twins(&mut self, schema: &Schema) {
        self.operands.iter_mut().for_each(|operand| operand.read_twins(schema));
        if self.use_of_operands().is_none_or(|used| used == Use::Matched) {
            return;
        }
        let branches = Vec::from_iter(self.operands.iter().flat_map(Self::branches));
        let texts = Vec::from_iter(branches.into_iter().filter(|branch| branch.is_text(schema)));
        if texts.iter().any(|text| text.as_column().is_some())
            && texts.iter().all(|text| text.as_numbers(schema).is_some())
        {
            let change = |branch: &mut Self| {
                if let Some(form) = branch.as_numbers(schema) {
                    branch.form = form;
                }
            };
            self.operands.iter_mut().for_each(|operand| operand.change_branches(&change));
        }
    }

    fn is_text(&self, schema: &Schema) -> bool {
        let position = self.as_column().and_then(|name| schema.index_of(name).ok());
        self.is_string()
            || position.is_some_and(|at| matches!(schema.fields()[at].dtype(), DType::Utf8(_)))
    }

    /// The twin of a column, or the number that a string spells.
    fn as_numbers(&self, schema: &Schema) -> Option<Form> {
        match &self.form {
            Form::Column(name) => {
                let twin = twin_of(schema.fields()[schema.index_of(name).ok()?].name());
                schema
                    .fields()
                    .iter()
                    .any(|field| field.name() == twin)
                    .then_some(Form::Column(twin))
            }
            Form::Literal(scalar) => {
                Some(Form::Literal(scalar.as_str()?.parse::<DecimalScalar>().ok()?.into()))
            }
            _ => None,
        }
    }
}
