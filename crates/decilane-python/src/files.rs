//! The steps of a query on several files, for a cluster.

use std::ffi::OsString;
use std::path::PathBuf;

use decilane::Result;
use decilane::files::{OpenOptions, TableReader};
use decilane_dtype::error;
use decilane_io::internal::{Habits, Member, TableReaderInternals};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::errors::{Exception, Outcome};
use crate::queries::{Noted, Request, messages};
use crate::table::Table;
use crate::worker;

/// As `decilane._files.Part`.
#[derive(FromPyObject)]
pub(crate) struct Part {
    file: PathBuf,
    keys: Vec<String>,
    constants: Option<Table>,
}

impl Part {
    pub(crate) fn open(self, options: &OpenOptions) -> Result<TableReader> {
        let constants = self.constants.and_then(|table| table.own_batches().next()).transpose()?;
        TableReader::open_member(&Member { path: self.file, keys: self.keys, constants }, options)
    }
}

/// The fields of a part.
#[derive(IntoPyObject)]
pub(crate) struct Listed(OsString, Vec<String>, Option<Table>);

/// The files that a query must read, and the keys of those that are JSON.
#[pyfunction]
pub(crate) fn parts(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    request: Request,
) -> Outcome<(Vec<Listed>, Vec<String>)> {
    worker::run(py, request.threads, move |stop| {
        let (opening, scanning) = (request.opening(stop), request.options(stop)?);
        let members = TableReader::members_for(&paths, &request.query()?, &opening, &scanning)?;
        let json_keys = members.json_keys().to_vec();
        let listed = members.each.into_iter().map(|Member { path, keys, constants }| {
            let constants = constants.filter(|row| !row.columns().is_empty());
            Ok(Listed(path.into(), keys, constants.map(Table::of_batch).transpose()?))
        });
        Ok((listed.collect::<Result<_>>()?, json_keys))
    })
}

/// As the fields of `decilane._files.Survey`, after its file.
#[derive(IntoPyObject)]
pub(crate) struct Survey(Vec<u8>, Option<Table>, Option<Py<PyBaseException>>);

/// One of the parts of a table.
#[derive(FromPyObject)]
pub(crate) enum Rows {
    Memory(Table),
    File(Part),
}

impl Rows {
    fn open(self, options: &OpenOptions) -> Result<TableReader> {
        match self {
            Self::Memory(table) => Ok(table.into_reader()),
            Self::File(part) => part.open(options),
        }
    }
}

#[pyfunction]
pub(crate) fn survey(py: Python<'_>, part: Rows, request: Request) -> Outcome<Survey> {
    let (habits, table, objection) = worker::run(py, request.threads, move |stop| {
        let query = request.query()?;
        let (habits, scan) =
            part.open(&request.opening(stop))?.survey(&query, &request.options(stop)?)?;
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

/// Fails if the query does not suit the columns of a table.
#[pyfunction]
pub(crate) fn check_plan(table: Table, request: Request) -> Outcome<()> {
    Ok(request.query()?.plan(&table.own_schema()?).map(drop)?)
}

/// Merges partial results into one, or into the query's result.
#[pyfunction]
pub(crate) fn merge(
    py: Python<'_>,
    partials: Vec<Table>,
    request: Request,
    finish: bool,
) -> Outcome<Noted<Table>> {
    let common = request
        .common
        .as_ref()
        .ok_or_else(|| error!(InvalidArgument, "partial results need a common schema"))?;
    let plan = request.query()?.plan(&common.own_schema()?)?;
    worker::run(py, request.threads, move |stop| {
        let batches =
            partials.iter().flat_map(Table::own_batches).map(|batch| stop.check().and(batch));
        let merged = if finish { plan.finish(batches) } else { plan.merge(batches) };
        Ok((Table::of_batch(merged?)?, messages(&plan.notes())))
    })
}

/// The rows of tables that have the columns of `first`.
#[pyfunction]
pub(crate) fn concatenate(first: Table, rest: Vec<Table>) -> Table {
    let batches =
        std::iter::once(&first).chain(&rest).flat_map(|table| table.batches.iter().cloned());
    Table { batches: batches.collect(), ..first }
}
