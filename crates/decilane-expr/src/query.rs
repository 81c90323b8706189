//! What a user asks for, before it meets a schema.

use std::borrow::Cow;
use std::collections::BTreeSet;

use decilane_array::internal::find_column;
use decilane_array::{Condition, Field, Schema};
use decilane_dtype::{Result, bail};
use decilane_lanes::internal::with_default_floats;

use crate::Plan;
use crate::ast::{Expr, Form};
use crate::parse::{Parsed, parse};
use crate::prune::implied_by;
use crate::uses::{Use, original_of};

/// Output columns and, optionally, a filter and the keys of groups.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) outputs: Vec<Written>,
    pub(crate) filter: Option<Expr>,
    pub(crate) keys: Vec<String>,
    pub(crate) quotient_scale: Option<i8>,
}

/// An expression as the user wrote it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Written {
    pub(crate) text: String,
    /// The text without its alias.
    pub(crate) formula: String,
    pub(crate) alias: Option<String>,
    /// `None` is `*`.
    pub(crate) expr: Option<Expr>,
}

impl Query {
    /// Parses one output column from each expression, or every input column from `*`. A column is
    /// named by `as NAME`, or else by its text. Later expressions may use that name for its value,
    /// unless an input column has it too.
    pub fn parse<S: AsRef<str>>(expressions: impl IntoIterator<Item = S>) -> Result<Self> {
        let read = |text: S| {
            let text = text.as_ref().trim();
            if text == "*" {
                return Ok(Written::default());
            }
            let Parsed { expr, formula, alias } = parse(text)?;
            Ok(Written { text: text.to_owned(), formula, alias, expr: Some(expr) })
        };
        let outputs = expressions.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        if outputs.is_empty() {
            bail!(InvalidArgument, "a query needs at least one expression");
        }
        Ok(Self::of_outputs(outputs))
    }

    fn of_outputs(outputs: Vec<Written>) -> Self {
        Self { outputs, filter: None, keys: Vec::new(), quotient_scale: None }
    }

    /// A query with one output, which has no name.
    pub(crate) fn of(expr: Expr) -> Self {
        Self::of_outputs(vec![Written { expr: Some(expr), ..Written::default() }])
    }

    /// Keeps only the rows in which `condition` is true, and any earlier one too. The other rows
    /// never raise an error.
    pub fn filter(self, condition: &str) -> Result<Self> {
        let Parsed { expr, alias: None, .. } = parse(condition)? else {
            bail!(Parse, "a filter has no name, so leave out `as` in `{condition}`");
        };
        // One flat `and` keeps the depth within its limit, however many filters there are.
        let parts = self.filter.into_iter().chain([expr]).flat_map(|part| match part.form {
            Form::And => part.operands,
            _ => vec![part],
        });
        let filter = <[_; 1]>::try_from(Vec::from_iter(parts))
            .map_or_else(|parts| Expr::new(Form::And, parts), |[only]| only);
        Ok(Self { filter: Some(filter), ..self })
    }

    /// Gives one row for each combination of values in these columns and any earlier ones. They
    /// come first in the output, which is sorted by them, with nulls last.
    #[must_use]
    pub fn group_by<S: Into<String>>(mut self, columns: impl IntoIterator<Item = S>) -> Self {
        self.keys.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Gives a quotient that nothing rounds at least this many places, and rounds it half to even.
    /// Otherwise it has four more than its dividend, and is cut off with a [note](Plan::notes).
    #[must_use]
    pub fn quotient_scale(self, scale: i8) -> Self {
        Self { quotient_scale: Some(scale), ..self }
    }

    /// Whether the query gives a row for each group, and not for each row of its input.
    pub fn is_aggregate(&self) -> bool {
        let mut outputs = self.outputs.iter().filter_map(|output| output.expr.as_ref());
        !self.keys.is_empty() || outputs.any(Expr::has_aggregate)
    }

    /// The positions, ascending, of the columns that the query needs from a table with these names.
    pub fn positions_in(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        if self.outputs.iter().any(|output| output.expr.is_none()) {
            return Ok(Vec::from_iter(0..names.len()));
        }
        let query = self.with_aliases_resolved(names.iter().map(AsRef::as_ref))?;
        let named = query.nodes().filter_map(|node| {
            Some(find_column(names, node.as_column()?).map_err(|error| node.place.mark(error)))
        });
        let keys = self.keys.iter().map(|key| find_column(names, key));
        Ok(Vec::from_iter(keys.chain(named).collect::<Result<BTreeSet<_>>>()?))
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let outputs = self.outputs.iter().filter_map(|output| output.expr.as_ref());
        outputs.chain(&self.filter).flat_map(Expr::walk)
    }

    /// What the filter demands of single columns, by which a reader can skip rows.
    pub fn condition(&self) -> Condition {
        self.filter.as_ref().map(implied_by).unwrap_or_default()
    }

    /// Settles every type and kernel for input of this schema.
    pub fn plan(&self, schema: &Schema) -> Result<Plan> {
        let query = self.with_aliases_resolved(schema.fields().iter().map(Field::name))?;
        // Literals beside floats are parsed here.
        with_default_floats(|| Plan::try_new(&query.reading_twins(schema), schema))
    }

    fn reading_twins(&self, schema: &Schema) -> Cow<'_, Self> {
        if schema.fields().iter().all(|field| original_of(field.name()).is_none()) {
            return Cow::Borrowed(self);
        }
        let mut query = self.clone();
        let outputs = query.outputs.iter_mut().filter_map(|output| output.expr.as_mut());
        outputs.chain(&mut query.filter).for_each(|expr| expr.read_twins(schema));
        Cow::Owned(query)
    }
}

#[easy_ext::ext(QueryInternals)]
#[doc(hidden)]
pub impl Query {
    /// A query for the parts of the filter that cannot fail, as one bool. They run before all else,
    /// so a row in which that is not true has no effect at all.
    fn early_filter(&self) -> Option<Query> {
        let filter = self.filter.as_ref()?;
        let parts = if matches!(filter.form, Form::And) {
            &filter.operands[..]
        } else {
            std::slice::from_ref(filter)
        };
        let safe = Vec::from_iter(
            parts.iter().filter(|part| !part.can_fail() && !part.has_aggregate()).cloned(),
        );
        (!safe.is_empty()).then(|| Query::of(Expr::new(Form::And, safe)))
    }

    /// Each use of one of these columns that tells text from numbers.
    fn column_uses<'n>(
        &self,
        columns: impl Iterator<Item = &'n str>,
    ) -> Result<Vec<(String, Use)>> {
        let query = self.with_aliases_resolved(columns)?;
        let uses = query.nodes().flat_map(Expr::column_uses);
        Ok(uses.map(|(column, used)| (column.to_owned(), used)).collect())
    }
}
