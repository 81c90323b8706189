//! The steps of a query on several files.

use std::path::PathBuf;

use decilane_dtype::error;
use decilane_io::internal::{Habits, TableReaderInternals};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::errors::{Exception, Outcome};
use crate::queries::{Answer, Request};
use crate::table::Table;
use crate::worker;

/// As the fields of `decilane._files.Survey`, after its file.
#[derive(IntoPyObject)]
pub(crate) struct Survey(Vec<u8>, Option<Table>, Option<Py<PyBaseException>>);

#[pyfunction]
pub(crate) fn survey(py: Python<'_>, path: PathBuf, request: Request) -> Outcome<Survey> {
    let (habits, table, objection) = worker::run(py, request.threads, move |stop| {
        let query = request.query()?;
        let (habits, scan) = request.open(&path)?.survey(&query, &request.options(stop)?)?;
        Ok(match scan {
            Ok(scan) => (habits, Some(Table::collect(scan.schema(), [])?), scan.plan(&query).err()),
            Err(error) => (habits, None, Some(error)),
        })
    })?;
    let objection = objection.map(|error| PyErr::from(Exception::from(error)).into_value(py));
    Ok(Survey(habits.to_bytes(), table, objection))
}

#[pyfunction]
pub(crate) fn common_habits(each: Vec<Vec<u8>>) -> Outcome<Vec<u8>> {
    let mut common = Habits::default();
    for own in each {
        common.add(&Habits::from_bytes(&own)?);
    }
    Ok(common.to_bytes())
}

/// Whether a file must be surveyed again, now that the habits of all are known.
#[pyfunction]
pub(crate) fn habits_yield(own: &[u8], common: &[u8]) -> Outcome<bool> {
    Ok(Habits::from_bytes(own)?.yield_to(&Habits::from_bytes(common)?))
}

/// An empty table whose types hold the values of both.
#[pyfunction]
pub(crate) fn common_schema(earlier: Table, next: Table) -> Outcome<Table> {
    let common = decilane::files::common_schema(&earlier.own_schema()?, &next.own_schema()?)?;
    Ok(Table::collect(&common, [])?)
}

/// Merges partial results into one, or into the query's result.
#[pyfunction]
pub(crate) fn merge(
    py: Python<'_>,
    partials: Vec<Table>,
    request: Request,
    finish: bool,
) -> Outcome<Answer> {
    let common = request
        .common
        .as_ref()
        .ok_or_else(|| error!(InvalidArgument, "partial results need a common schema"))?;
    let plan = request.query()?.plan(&common.own_schema()?)?;
    worker::run(py, request.threads, move |stop| {
        let batches =
            partials.iter().flat_map(Table::own_batches).map(|batch| stop.check().and(batch));
        let merged = if finish { plan.finish(batches) } else { plan.merge(batches) };
        Ok(Answer::new(Table::of_batch(merged?)?, &plan))
    })
}

/// The rows of tables that have the columns of `first`.
#[pyfunction]
pub(crate) fn concatenate(first: Table, rest: Vec<Table>) -> Table {
    let batches =
        std::iter::once(&first).chain(&rest).flat_map(|table| table.batches.iter().cloned());
    Table { batches: batches.collect(), ..first }
}
