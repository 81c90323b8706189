//! The keys of groups, which are columns, aliases or expressions.
//!
//! A key that is computed becomes a further column of the input, so that the groups know only columns.

use std::borrow::Cow;

use decilane_array::internal::find_column;
use decilane_array::{Batch, Field, Schema};
use decilane_dtype::{DType, Result, Scalar, bail};

use crate::ast::{Expr, Form};
use crate::group::check_key;
use crate::parse::{MAX_DEPTH, Parsed, parse};
use crate::query::Written;
use crate::rewrite::position_in;
use crate::twins::{Twin, Twins};
use crate::{Plan, Query};

/// The most nodes that the aliases in a key may come to.
const MAX_NODES: usize = 500_000;

#[derive(Clone, Debug)]
pub(crate) struct Key {
    /// What the user wrote and, once it is resolved, its name in the output.
    pub(crate) name: String,
    /// `None` if it is the column of that name.
    pub(crate) expr: Option<Expr>,
    /// Another reading of what the user wrote, which comes first if all these are columns.
    pub(crate) as_columns: Vec<String>,
}

impl Key {
    pub(crate) fn named(name: String) -> Self {
        Self { name, expr: None, as_columns: Vec::new() }
    }

    /// The keys that it stands for in a table with these columns.
    fn texts(&self, columns: &[&str]) -> &[String] {
        let are_columns = self.as_columns.iter().all(|name| find_column(columns, name).is_ok());
        if are_columns && !self.as_columns.is_empty() {
            &self.as_columns
        } else {
            std::slice::from_ref(&self.name)
        }
    }
}

impl Query {
    /// The query with an expression for each key that is none of these columns. Its aliases have
    /// been resolved.
    pub(crate) fn with_keys_resolved(&self, columns: &[&str]) -> Result<Cow<'_, Self>> {
        let texts = self.keys.iter().flat_map(|key| key.texts(columns));
        let keys = texts.map(|text| self.resolved_key(text, columns));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let has_one_reading = self.keys.iter().all(|key| key.as_columns.is_empty());
        if has_one_reading && keys.iter().all(|key| key.expr.is_none()) {
            return Ok(Cow::Borrowed(self));
        }
        Ok(Cow::Owned(Self { keys, ..self.clone() }))
    }

    fn resolved_key(&self, text: &str, columns: &[&str]) -> Result<Key> {
        let column = find_column(columns, text);
        let output_called = |test: &dyn Fn(&str) -> bool| {
            self.outputs.iter().find(|output| output.alias.as_deref().is_some_and(test))
        };
        let aliased = match column {
            // As the column, it would give the output two columns of one name.
            Ok(position) => output_called(&|alias| alias == columns[position])
                .filter(|output| !output.expr.as_ref().is_some_and(Expr::has_aggregate)),
            Err(_) => output_called(&|alias| alias == text)
                .or_else(|| output_called(&|alias| alias.to_lowercase() == text.to_lowercase())),
        };
        let (name, mut expr) = match (aliased, column) {
            (Some(Written { alias: Some(alias), expr: Some(expr), .. }), _) => {
                (alias.clone(), expr.clone())
            }
            (_, Ok(_)) => return Ok(Key::named(text.to_owned())),
            (_, Err(no_column)) => match parse(text) {
                Ok(Parsed { expr, formula, alias }) if alias.is_some() || is_computed(&expr) => {
                    (alias.unwrap_or(formula), expr)
                }
                Err(error) if looks_like_call(text) => return Err(error),
                _ => return Err(no_column),
            },
        };
        self.spell_out_aliases(&mut expr, 0, &mut { MAX_NODES })?;
        if expr.has_aggregate() {
            bail!(
                InvalidArgument,
                "`{name}` has an aggregate, so it cannot be a key of the groups"
            );
        }
        Ok(Key { expr: Some(expr), ..Key::named(name) })
    }

    fn spell_out_aliases(
        &self,
        expr: &mut Expr,
        depth: usize,
        nodes_left: &mut usize,
    ) -> Result<()> {
        while let Form::Alias(position) = expr.form {
            *expr = self.outputs[position].expr.clone().expect("`*` has no alias");
        }
        if depth > MAX_DEPTH || *nodes_left == 0 {
            bail!(InvalidArgument, "a key is too large once its aliases are written out");
        }
        *nodes_left -= 1;
        let mut operands = expr.operands.iter_mut();
        operands.try_for_each(|operand| self.spell_out_aliases(operand, depth + 1, nodes_left))
    }
}

fn is_computed(expr: &Expr) -> bool {
    expr.as_column().is_none() && expr.walk().any(|part| part.as_column().is_some())
}

/// A name may have parentheses too, as `Amount (EUR)` does.
fn looks_like_call(text: &str) -> bool {
    text.split_once('(').is_some_and(|(name, _)| !name.contains(' '))
}

/// The keys of a query, as columns.
pub(crate) struct BoundKeys {
    /// The input, followed by the keys that are computed.
    pub(crate) columns: Schema,
    /// Those by which the groups are told apart and sorted.
    pub(crate) positions: Vec<usize>,
    /// Those that the output starts with.
    pub(crate) shown: Vec<ShownKey>,
    pub(crate) computed: Option<ComputedKeys>,
}

#[derive(PartialEq)]
pub(crate) struct ShownKey {
    pub(crate) name: String,
    pub(crate) position: usize,
}

/// What gives the further columns.
#[derive(Debug)]
pub(crate) struct ComputedKeys {
    pub(crate) plan: Plan,
    columns: Schema,
}

impl ComputedKeys {
    pub(crate) fn added_to(&self, batch: &Batch) -> Result<Batch> {
        let keys = self.plan.project(batch)?;
        let columns = [batch.columns(), keys.columns()].concat();
        let extended = Batch::try_new(self.columns.clone(), columns, batch.len())?;
        Ok(extended.starting_at(batch.first_row().unwrap_or(0)))
    }
}

/// No file or user has such a name.
fn hidden_name(index: usize) -> String {
    format!("\u{2}key {index}")
}

impl BoundKeys {
    /// Also makes the outputs of the query read the keys that are computed, and drops those that
    /// merely repeat one.
    pub(crate) fn try_new(query: &mut Cow<'_, Query>, input: &Schema) -> Result<Self> {
        let twins = Twins::of(input);
        let (mut positions, mut shown) = (Vec::new(), Vec::<ShownKey>::new());
        let mut formulas = Vec::<Written>::new();
        for Key { name, expr, .. } in query.keys.clone() {
            let key = match expr {
                None => input.index_of(&name).map(|position| ShownKey {
                    name: input.fields()[position].name().to_owned(),
                    position,
                })?,
                Some(expr) => {
                    let position = match expr.as_column() {
                        Some(column) => input.index_of(column)?,
                        None => {
                            input.fields().len() + add_formula(&mut formulas, &name, &expr, input)
                        }
                    };
                    let name = query.to_mut().drop_repetition(name, &expr, input);
                    ShownKey { name, position }
                }
            };
            // Text such as `31/01/2026` is shown as it was typed, and sorted by its date.
            let column = input.fields().get(key.position).map(Field::name);
            let dates = column.and_then(|column| twins.of_column(column));
            if let Some(dates) = dates.filter(|named| matches!(named.twin, Twin::Dates(_))) {
                position_in(&mut positions, input.index_of(dates.name)?);
            }
            position_in(&mut positions, key.position);
            position_in(&mut shown, key);
        }

        let computed = (!formulas.is_empty()).then(|| compute(query.to_mut(), formulas, input));
        let computed = computed.transpose()?;
        let columns = computed.as_ref().map_or(input, |computed| &computed.columns).clone();
        for key in &shown {
            check_key(&columns.fields()[key.position])
                .map_err(|error| error.in_column(&key.name))?;
        }
        Ok(Self { columns, positions, shown, computed })
    }

    /// The keys under the names by which an error knows them.
    pub(crate) fn fields(&self) -> Vec<Field> {
        let field = |&position: &usize| {
            let own = &self.columns.fields()[position];
            let shown = self.shown.iter().find(|key| key.position == position);
            Field::new(shown.map_or(own.name(), |key| &key.name), own.dtype().clone())
        };
        self.positions.iter().map(field).collect()
    }
}

fn add_formula(formulas: &mut Vec<Written>, name: &str, expr: &Expr, input: &Schema) -> usize {
    formulas.iter().position(|known| known.is(expr, input)).unwrap_or_else(|| {
        let text = name.to_owned();
        let expr = Some(expr.clone());
        formulas.push(Written { formula: text.clone(), text, expr, ..Written::default() });
        formulas.len() - 1
    })
}

fn compute(query: &mut Query, mut formulas: Vec<Written>, input: &Schema) -> Result<ComputedKeys> {
    let mut is_key = Vec::new();
    for expr in query.outputs.iter_mut().map(|output| output.expr.as_mut()) {
        let key = expr.and_then(|expr| {
            read_keys(expr, &formulas, &is_key, input);
            expr.as_column().map(|_| expr.form.clone())
        });
        is_key.push(key);
    }
    for expr in formulas.iter_mut().filter_map(|formula| formula.expr.as_mut()) {
        // A row that the filter leaves out must not fail.
        if let Some(filter) = query.filter.clone().filter(|_| expr.can_fail()) {
            let branches =
                [Expr::clone(&filter), expr.clone(), Expr::literal(Scalar::null(&DType::Null))];
            *expr = Expr::new(Form::Case { has_subject: false }, branches);
        }
    }
    let keys = Query { quotient_scale: query.quotient_scale, ..Query::of_outputs(formulas) };
    let plan = Plan::try_new(&keys, input)?;
    let added = plan.schema().fields().iter().enumerate();
    let added = added.map(|(index, key)| Field::new(hidden_name(index), key.dtype().clone()));
    Ok(ComputedKeys { columns: input.fields().iter().cloned().chain(added).collect(), plan })
}

/// `outputs` has the column that each earlier output is, if it is one.
fn read_keys(expr: &mut Expr, formulas: &[Written], outputs: &[Option<Form>], input: &Schema) {
    if let Some(index) = formulas.iter().position(|formula| formula.is(expr, input)) {
        *expr = Expr { place: expr.place.clone(), ..Expr::column(hidden_name(index)) };
    } else if let Form::Alias(position) = expr.form {
        expr.form = outputs[position].clone().unwrap_or(Form::Alias(position));
    } else if !matches!(expr.form, Form::Aggregate(_)) {
        expr.operands.iter_mut().for_each(|operand| read_keys(operand, formulas, outputs, input));
    }
}

impl Written {
    fn is(&self, expr: &Expr, input: &Schema) -> bool {
        self.expr.as_ref().is_some_and(|own| is_same(own, expr, input))
    }
}

fn is_same(a: &Expr, b: &Expr, input: &Schema) -> bool {
    let is_same_form = match (a.as_column(), b.as_column()) {
        (Some(a), Some(b)) => a == b || input.index_of(a).ok() == input.index_of(b).ok(),
        _ => a.form == b.form,
    };
    is_same_form
        && a.operands.len() == b.operands.len()
        && a.operands.iter().zip(&b.operands).all(|(a, b)| is_same(a, b, input))
}

impl Query {
    /// Hides the output that is a key over again, and returns the name that the key then has.
    fn drop_repetition(&mut self, name: String, key: &Expr, input: &Schema) -> String {
        let is_called_so = |output: &Written| {
            let is_aggregate = output.expr.as_ref().is_some_and(Expr::has_aggregate);
            output.alias.as_ref() == Some(&name) && !is_aggregate
        };
        let is_computed_so = |output: &Written| key.as_column().is_none() && output.is(key, input);
        let position = (self.outputs.iter().position(is_called_so))
            .or_else(|| self.outputs.iter().position(is_computed_so));
        let Some(output) = position.map(|position| &mut self.outputs[position]) else {
            return name;
        };
        output.repeats_key = true;
        output.expr = Some(key.clone());
        output.alias.clone().unwrap_or(name)
    }
}
