//! Flags that people expect of `eval`, and that only `sql` has as clauses.

use clap::Args;
use decilane_expr::internal::AsSql;

use crate::arguments::Command;

#[derive(Args)]
pub(crate) struct SqlClauses {
    #[arg(long, hide = true, allow_hyphen_values = true)]
    having: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    order_by: Vec<String>,
    #[arg(long, hide = true)]
    limit: Option<String>,
}

/// `None` unless the call has one of those flags.
pub(crate) fn advice_to_use_sql(command: &Command) -> Option<String> {
    let Command::Eval { input, expressions, filters, group_by, clauses, .. } = command else {
        return None;
    };
    let flag = match clauses {
        SqlClauses { having: Some(_), .. } => "--having",
        SqlClauses { order_by, .. } if !order_by.is_empty() => "--order-by",
        SqlClauses { limit: Some(_), .. } => "--limit",
        _ => return None,
    };
    let query = AsSql {
        table: format!("'{}'", input.file.display().to_string().replace('\'', "''")),
        outputs: expressions.clone(),
        filters: filters.clone(),
        keys: group_by.iter().flat_map(|list| &list.0).map(|key| key.text.clone()).collect(),
        having: clauses.having.clone(),
        order_by: Some(clauses.order_by.join(", ")).filter(|order| !order.is_empty()),
        limit: clauses.limit.clone(),
    };
    let quoted = shlex::try_quote(&query.to_string()).ok()?.into_owned();
    Some(format!(
        "`eval` has no {flag}, but `sql` has the clause, and takes your other flags:\n    decilane sql {quoted}\n"
    ))
}
