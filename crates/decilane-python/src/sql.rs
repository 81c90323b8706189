//! `decilane.sql`, which needs the feature of that name.

use pyo3::prelude::*;

use crate::errors::Outcome;
use crate::queries::{Noted, Request};
use crate::table::Table;

/// The first expression of the request is the query.
#[cfg(feature = "sql")]
#[pyfunction]
pub(crate) fn sql(
    py: Python<'_>,
    request: Request,
    tables: Vec<(String, Bound<'_, PyAny>)>,
    memory_limit: Option<String>,
) -> Outcome<Noted<Table>> {
    use decilane_datafusion::internal::{Job, Statement, parse_memory_limit};

    use crate::queries::messages;
    use crate::worker;

    let statement = Statement::try_new(&request.expressions.concat())?;
    let memory_limit = memory_limit.as_deref().map(parse_memory_limit).transpose()?;
    let named = tables.into_iter().filter(|(name, _)| statement.mentions(name));
    let tables = named.map(|(name, table)| Ok((name, source_of(&table, &statement, &request)?)));
    let tables = tables.collect::<Outcome<_>>()?;
    worker::run(py, request.threads, move |stop| {
        let stop = stop.clone();
        let job = Job {
            tables,
            opening: request.options.settings.open.clone(),
            scanning: request.options.settings.scan.clone(),
            types: request.declared_types()?,
            threads: Some(rayon::current_num_threads()),
            memory_limit,
            quotient_scale: request.quotient_scale()?,
            observer: std::sync::Arc::new(move |_| stop.check()),
        };
        let rows = statement.run(job)?;
        let (schema, notes) = (rows.schema.clone(), messages(&rows.notes));
        Ok((Table::collect(&schema, rows)?, notes))
    })
}

/// A query may read a table several times, so it is held in memory, in the columns that are named.
#[cfg(feature = "sql")]
fn source_of(
    table: &Bound<'_, PyAny>,
    statement: &decilane_datafusion::internal::Statement,
    request: &Request,
) -> Outcome<decilane_datafusion::internal::Source> {
    use decilane_datafusion::internal::Source;

    use crate::frames::{Chosen, read_columns, unreadable};
    use crate::queries::Files;

    match Files::of(table)? {
        Some(Files::Path(path)) => return Ok(Source::Files(vec![path])),
        Some(Files::List { paths }) => return Ok(Source::Files(paths)),
        Some(Files::Part(_)) | None => {}
    }
    let Chosen { mut stream, names } = read_columns(table, |names| {
        Ok((0..names.len()).filter(|&at| statement.may_read(&names[at])).collect())
    })?;
    let mut batches = Vec::new();
    while let Some(batch) = table.py().detach(|| stream.next()) {
        table.py().check_signals()?;
        batches.push(batch.map_err(unreadable)?);
    }
    let held =
        Table { schema: stream.schema(), batches: batches.into(), labels: Default::default() };
    let Table { schema, batches, .. } = in_declared_types(table.py(), held, request)?;
    Ok(Source::Batches { schema, batches: batches.to_vec(), columns: names })
}

#[cfg(feature = "sql")]
fn in_declared_types(py: Python<'_>, table: Table, request: &Request) -> Outcome<Table> {
    let mut declared = request.declared_types()?;
    let is_own = |name: &str| {
        table.schema.fields().iter().any(|field| field.name().to_lowercase() == name.to_lowercase())
    };
    declared.retain(|(name, _)| is_own(name));
    if declared.is_empty() {
        return Ok(table);
    }
    let options = request.options.settings.scan.clone();
    let options = declared.into_iter().fold(options, |all, (name, dtype)| all.dtype(name, dtype));
    crate::worker::run(py, request.threads, move |stop| {
        let stop = stop.clone();
        let scan = table.into_reader().scan(&options.progress(move |_| stop.check()))?;
        Table::collect(&scan.schema().clone(), scan)
    })
}

#[cfg(not(feature = "sql"))]
#[pyfunction]
pub(crate) fn sql(
    _request: Request,
    _tables: Bound<'_, PyAny>,
    _memory_limit: Option<String>,
) -> Outcome<Noted<Table>> {
    let problem = "this package was built without SQL; in its sources, run \
        `pip install . --config-settings maturin.build-args=--features=sql`";
    Err(decilane_dtype::error!(InvalidArgument, "{problem}").into())
}
