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
    let tables = named.map(|(name, table)| Ok((name, source_of(&table, &statement)?)));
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
) -> Outcome<decilane_datafusion::internal::Source> {
    use decilane_datafusion::internal::Source;

    use crate::queries::{Files, table_stream, unreadable};

    match Files::of(table)? {
        Some(Files::Path(path)) => return Ok(Source::Files(vec![path])),
        Some(Files::List { paths }) => return Ok(Source::Files(paths)),
        Some(Files::Part(_)) | None => {}
    }
    let mut stream = table_stream(table)?;
    let whole = stream.schema();
    let columns = Vec::from_iter(whole.fields().iter().map(|field| field.name().clone()));
    let read = Vec::from_iter((0..columns.len()).filter(|&at| statement.may_read(&columns[at])));
    let mut batches = Vec::new();
    while let Some(batch) = table.py().detach(|| stream.next()) {
        table.py().check_signals()?;
        batches.push(batch.and_then(|batch| batch.project(&read)).map_err(unreadable)?);
    }
    let schema = whole.project(&read).map_err(unreadable)?.into();
    Ok(Source::Batches { schema, batches, columns })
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
