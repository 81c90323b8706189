//! What a user asks for, before it meets a schema.

use decilane_array::{Condition, Schema};
use decilane_dtype::{Result, bail};

use crate::Plan;
use crate::ast::{Expr, Form};
use crate::parse::parse;
use crate::prune::implied_by;

/// Output columns and, optionally, a filter and the keys of groups.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) outputs: Vec<Written>,
    pub(crate) filter: Option<Written>,
    pub(crate) keys: Vec<String>,
}

/// An expression as the user wrote it.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub(crate) text: String,
    pub(crate) alias: Option<String>,
    /// `None` is `*`.
    pub(crate) expr: Option<Expr>,
}

impl Query {
    /// Parses one output column from each expression, or every input column from `*`. A column is
    /// named by `as NAME`, or else by its text.
    pub fn parse<S: AsRef<str>>(expressions: impl IntoIterator<Item = S>) -> Result<Self> {
        let read = |text: S| {
            let text = text.as_ref().trim();
            let parsed = (text != "*").then(|| parse(text)).transpose()?;
            let (expr, alias) = parsed.unzip();
            Ok(Written { text: text.to_owned(), alias: alias.flatten(), expr })
        };
        let outputs = expressions.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        if outputs.is_empty() {
            bail!(InvalidArgument, "a query needs at least one expression");
        }
        Ok(Self { outputs, filter: None, keys: Vec::new() })
    }

    /// Keeps only the rows in which `condition` is true, and any earlier one too. The other rows
    /// never raise an error.
    pub fn filter(self, condition: &str) -> Result<Self> {
        let (mut expr, None) = parse(condition)? else {
            bail!(Parse, "a filter has no name, so leave out `as` in `{condition}`");
        };
        let mut text = condition.trim().to_owned();
        if let Some(Written { text: earlier_text, expr: Some(earlier), .. }) = self.filter {
            (expr, text) =
                (Expr::new(Form::And, [earlier, expr]), format!("({earlier_text}) and ({text})"));
        }
        Ok(Self { filter: Some(Written { text, alias: None, expr: Some(expr) }), ..self })
    }

    /// Gives one row for each combination of values in these columns and any earlier ones. They
    /// come first in the output, which is sorted by them, with nulls last.
    #[must_use]
    pub fn group_by<S: Into<String>>(mut self, columns: impl IntoIterator<Item = S>) -> Self {
        self.keys.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Whether the query gives a row for each group, and not for each row of its input.
    pub fn is_aggregate(&self) -> bool {
        let mut outputs = self.outputs.iter().filter_map(|output| output.expr.as_ref());
        !self.keys.is_empty() || outputs.any(Expr::has_aggregate)
    }

    /// The input columns that the query names, or `None` if it needs them all.
    pub fn columns(&self) -> Option<Vec<&str>> {
        let mut names = Vec::from_iter(self.keys.iter().map(String::as_str));
        for written in self.outputs.iter().chain(&self.filter) {
            names.extend(written.expr.as_ref()?.walk().filter_map(Expr::as_column));
        }
        Some(names)
    }

    /// What the filter demands of single columns, by which a reader can skip rows.
    pub fn condition(&self) -> Condition {
        let filter = self.filter.as_ref().and_then(|filter| filter.expr.as_ref());
        filter.map(implied_by).unwrap_or_default()
    }

    /// Settles every type and kernel for input of this schema.
    pub fn plan(&self, schema: &Schema) -> Result<Plan> {
        Plan::try_new(self, schema)
    }
}
