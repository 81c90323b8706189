//! What a user asks for, before it meets a schema.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use decilane_array::internal::find_column;
use decilane_array::{Condition, Field, Schema};
use decilane_dtype::{Result, bail};
use decilane_lanes::internal::with_default_floats;

use crate::Plan;
use crate::ast::{Expr, Form};
use crate::keys::Key;
use crate::parse::{Parsed, parse};
use crate::prune::implied_by;
use crate::sum_parts::SumParts;
use crate::twins::Twins;
use crate::uses::Use;

/// Output columns and, optionally, a filter and the keys of groups.
///
/// ```
/// use decilane_array::{Array, Batch, PrimitiveArray};
/// use decilane_dtype::ErrorKind;
/// use decilane_expr::Query;
///
/// let lines = Batch::from_columns([("n", PrimitiveArray::from(vec![3i64, 0]).into_array())])?;
/// let shares = Query::parse(["round(100 / n, 2) as share"])?;
/// let error = shares.plan(lines.schema())?.evaluate(&lines).unwrap_err();
/// assert_eq!((error.kind(), error.row()), (ErrorKind::DivisionByZero, Some(1)));
///
/// let result = shares.filter("n != 0")?.plan(lines.schema())?.evaluate(&lines)?;
/// assert_eq!(result.column("share")?.scalar_at(0)?.to_string(), "33.33");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
///
/// # Errors
///
/// Parsing fails with `Parse`. Planning fails with `InvalidArgument` for an unknown column, and with
/// `InvalidType` for an operation that does not apply. Running fails with `Overflow` or
/// `DivisionByZero`, for the first such row.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) outputs: Vec<Written>,
    /// Clones share it, since it may hold a long list.
    pub(crate) filter: Option<Arc<Expr>>,
    pub(crate) keys: Vec<Key>,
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
    /// Whether the output has it already, among the keys.
    pub(crate) repeats_key: bool,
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
            Ok(Written {
                text: text.to_owned(),
                formula,
                alias,
                expr: Some(expr),
                repeats_key: false,
            })
        };
        let outputs = expressions.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        if outputs.is_empty() {
            bail!(InvalidArgument, "a query needs at least one expression");
        }
        Ok(Self::of_outputs(outputs))
    }

    pub(crate) fn of_outputs(outputs: Vec<Written>) -> Self {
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
        let earlier = self.filter.map(Arc::unwrap_or_clone);
        let parts = earlier.into_iter().chain([expr]).flat_map(|part| match part.form {
            Form::And => part.operands,
            _ => vec![part],
        });
        let filter = <[_; 1]>::try_from(Vec::from_iter(parts))
            .map_or_else(|parts| Expr::new(Form::And, parts), |[only]| only);
        Ok(Self { filter: Some(filter.into()), ..self })
    }

    /// Gives one row for each combination of values in these columns and any earlier ones. They
    /// come first in the output, which is sorted by them, with nulls last.
    ///
    /// What is no column may be the name of an output, or an expression such as `year(day)`.
    #[must_use]
    pub fn group_by<S: Into<String>>(mut self, columns: impl IntoIterator<Item = S>) -> Self {
        self.keys.extend(columns.into_iter().map(|name| Key::named(name.into())));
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
        let query = self.resolved(&Vec::from_iter(names.iter().map(AsRef::as_ref)))?;
        let named = query.nodes().filter_map(|node| {
            Some(find_column(names, node.as_column()?).map_err(|error| node.place.mark(error)))
        });
        let keys = query.key_columns().map(|key| find_column(names, key));
        Ok(Vec::from_iter(keys.chain(named).collect::<Result<BTreeSet<_>>>()?))
    }

    /// The query with its aliases and keys resolved, for a table with these columns.
    fn resolved(&self, columns: &[&str]) -> Result<Cow<'_, Self>> {
        match self.with_aliases_resolved(columns.iter().copied())? {
            Cow::Borrowed(query) => query.with_keys_resolved(columns),
            Cow::Owned(query) => Ok(Cow::Owned(query.with_keys_resolved(columns)?.into_owned())),
        }
    }

    fn key_columns(&self) -> impl Iterator<Item = &str> {
        self.keys
            .iter()
            .filter_map(|key| key.expr.as_ref().map_or(Some(&key.name[..]), Expr::as_column))
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let outputs = self.outputs.iter().filter_map(|output| output.expr.as_ref());
        let keys = self.keys.iter().filter_map(|key| key.expr.as_ref());
        outputs.chain(self.filter.as_deref()).chain(keys).flat_map(Expr::walk)
    }

    pub(crate) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let outputs = self.outputs.iter_mut().filter_map(|output| output.expr.as_mut());
        let keys = self.keys.iter_mut().filter_map(|key| key.expr.as_mut());
        outputs.chain(self.filter.as_mut().map(Arc::make_mut)).chain(keys)
    }

    /// What the filter demands of single columns, by which a reader can skip rows.
    pub fn condition(&self) -> Condition {
        self.filter.as_deref().map(implied_by).unwrap_or_default()
    }

    /// Settles every type and kernel for input of this schema.
    pub fn plan(&self, schema: &Schema) -> Result<Plan> {
        let mut query = self.resolved(&Vec::from_iter(schema.fields().iter().map(Field::name)))?;
        let twins = Twins::of(schema);
        if !twins.is_empty() {
            twins.apply_to(query.to_mut())?;
        }
        // Literals beside floats are parsed here.
        with_default_floats(|| Plan::try_new(&query, schema))
    }

    /// A query for the parts of the filter that pass a test, as one bool.
    fn of_conjuncts(&self, test: impl Fn(&Expr) -> bool) -> Option<Self> {
        let parts = self.filter.as_ref()?.conjuncts().iter();
        let parts =
            Vec::from_iter(parts.filter(|part| test(part) && !part.has_aggregate()).cloned());
        (!parts.is_empty()).then(|| Self::of(Expr::new(Form::And, parts)))
    }
}

fn names_only(expr: &Expr, test: &dyn Fn(&str) -> bool) -> bool {
    expr.walk().filter_map(Expr::as_column).all(test)
}

#[easy_ext::ext(QueryInternals)]
#[doc(hidden)]
pub impl Query {
    /// The names that it reads, each once and in the order in which they first stand.
    fn named_columns(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        self.nodes().filter_map(Expr::as_column).filter(|&name| seen.insert(name)).collect()
    }

    /// Groups by some columns if the table has them all, and otherwise by `key`.
    fn group_by_columns_or(mut self, columns: Vec<String>, key: String) -> Query {
        let as_columns = if columns == [key.as_str()] { Vec::new() } else { columns };
        self.keys.push(Key { as_columns, ..Key::named(key) });
        self
    }

    /// The `NAME` of the first output, if it has one.
    fn first_alias(&self) -> Option<&str> {
        self.outputs.first()?.alias.as_deref()
    }

    /// A query for the parts of the filter that cannot fail, as one bool. They run before all else,
    /// so a row in which that is not true has no effect at all.
    fn early_filter(&self) -> Option<Query> {
        self.of_conjuncts(|part| !part.can_fail())
    }

    /// A query for the parts of the filter that name only some columns, as one bool.
    fn filter_on(&self, is_among: &dyn Fn(&str) -> bool) -> Option<Query> {
        self.of_conjuncts(|part| names_only(part, is_among))
    }

    /// The query with only those parts of its filter.
    fn filtered_on(&self, is_among: &dyn Fn(&str) -> bool) -> Query {
        let parts = self.filter_on(is_among).and_then(|mut parts| parts.outputs.remove(0).expr);
        Query { filter: parts.map(Arc::new), ..self.clone() }
    }

    /// For each aggregate, in the order in which they are written, how its rows are cut up, if
    /// they are not summed whole.
    fn parts_of_sums(&self, schema: &Schema) -> Result<Vec<Option<SumParts>>> {
        let plan = self.plan(schema)?;
        let parts_of = |aggregate: &Expr| {
            let own =
                plan.0.cut_sums.iter().filter(|sum| sum.place.span() == aggregate.place.span());
            own.map(|sum| sum.parts).max_by_key(|parts| parts.scale)
        };
        Ok(self
            .nodes()
            .filter(|node| matches!(node.form, Form::Aggregate(_)))
            .map(parts_of)
            .collect())
    }

    /// Each use of one of these columns that tells text from numbers or dates, once.
    fn column_uses(&self, columns: &[&str]) -> Result<Vec<(String, Use)>> {
        let query = self.resolved(columns)?;
        let keys = query.key_columns().map(|key| (key.to_owned(), Use::Key));
        let mut seen = HashSet::new();
        let operations = query.nodes().filter(|node| !node.operands.is_empty());
        let uses = operations.flat_map(Expr::column_uses).chain(keys);
        Ok(uses.filter(|each| seen.insert(each.clone())).collect())
    }
}
