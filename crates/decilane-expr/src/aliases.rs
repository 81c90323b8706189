//! Names that stand for earlier outputs of the same query.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use decilane_dtype::{Result, error};

use crate::Query;
use crate::ast::{Expr, Form};

/// What each alias stands for, by its name in lower case. Several may differ only in case.
type Meanings = HashMap<String, Vec<Meaning>>;

struct Meaning {
    alias: String,
    form: Form,
}

impl Query {
    /// The query with each use of an alias resolved, for a table with these columns. A name that is
    /// both means the column.
    pub(crate) fn with_aliases_resolved<'n>(
        &self,
        columns: impl Iterator<Item = &'n str>,
    ) -> Result<Cow<'_, Self>> {
        let aliases = self.outputs.iter().filter_map(|output| output.alias.as_deref());
        let mut aliases = HashSet::<_>::from_iter(aliases.map(str::to_lowercase));
        for column in columns {
            aliases.remove(&column.to_lowercase());
        }
        let is_alias = |expr: &Expr| {
            expr.as_column().is_some_and(|name| aliases.contains(&name.to_lowercase()))
        };
        if let Some(used) =
            self.filter.as_deref().into_iter().flat_map(Expr::walk).find(|expr| is_alias(expr))
        {
            return Err(misplaced(used, "a filter, which runs first"));
        }
        if !self.nodes().any(is_alias) {
            return Ok(Cow::Borrowed(self));
        }

        let (mut query, mut meanings) = (self.clone(), Meanings::new());
        for (position, output) in query.outputs.iter_mut().enumerate() {
            let Some(expr) = &mut output.expr else { continue };
            resolve(expr, &meanings, false)?;
            if let Some(used) = expr.walk().find(|expr| is_alias(expr)) {
                return Err(misplaced(used, "its own expression or an earlier one"));
            }
            if let Some(alias) =
                output.alias.clone().filter(|own| aliases.contains(&own.to_lowercase()))
            {
                // Another name for a column is that column, whose text may yet be read as numbers.
                let is_column = expr.as_column().is_some();
                let form = if is_column { expr.form.clone() } else { Form::Alias(position) };
                meanings.entry(alias.to_lowercase()).or_default().push(Meaning { alias, form });
            }
        }
        Ok(Cow::Owned(query))
    }
}

fn resolve(expr: &mut Expr, meanings: &Meanings, is_in_aggregate: bool) -> Result<()> {
    let is_in_aggregate = is_in_aggregate || matches!(expr.form, Form::Aggregate(_));
    let Some(name) = expr.as_column() else {
        let mut operands = expr.operands.iter_mut();
        return operands.try_for_each(|operand| resolve(operand, meanings, is_in_aggregate));
    };
    let meaning = match meanings.get(&name.to_lowercase()).map(Vec::as_slice) {
        None => return Ok(()),
        Some([only]) => Some(only),
        Some(several) => several.iter().find(|meaning| meaning.alias == name),
    };
    let ambiguous = || error!(InvalidArgument, "more than one output is called `{name}`");
    match &meaning.ok_or_else(|| expr.place.mark(ambiguous()))?.form {
        Form::Alias(_) if is_in_aggregate => return Err(misplaced(expr, "an aggregate")),
        form => expr.form = form.clone(),
    }
    Ok(())
}

fn misplaced(used: &Expr, site: &str) -> decilane_dtype::Error {
    let name = used.as_column().unwrap_or_default();
    used.place.mark(error!(
        InvalidArgument,
        "there is no column `{name}`; the output of that name cannot be used in {site}, so write out its expression"
    ))
}
