//! Queries on a file or an Arrow stream.

use std::collections::BTreeSet;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use decilane::files::{OpenOptions, Scan, ScanOptions, TableReader, TableWriter};
use decilane::vortex::VortexOptions;
use decilane::{DType, Note, Plan, Query, Result};
use decilane_array::internal::find_column;
use decilane_dtype::{bail, error};
use decilane_expr::internal::AsSql;
use decilane_io::internal::{
    Habits, OpenOptionsInternals, ScanOptionsInternals, TableReaderInternals,
};
use pyo3::prelude::*;

use crate::JOB_ROWS;
use crate::errors::Outcome;
use crate::files::Part;
use crate::frames::{read_columns, unreadable};
use crate::settings::Options;
use crate::table::Table;
use crate::values::TypeName;
use crate::worker::{self, Stop};

/// As in `decilane._request`.
#[derive(FromPyObject)]
pub(crate) struct Request {
    pub(crate) expressions: Vec<String>,
    filters: Vec<String>,
    keys: Vec<String>,
    quotient_scale: Option<i64>,
    types: Vec<(String, TypeName)>,
    #[pyo3(from_py_with = Options::of)]
    pub(crate) options: Options,
    pub(crate) threads: Option<i64>,
    /// An empty table of the columns that several files have in common.
    pub(crate) common: Option<Table>,
    habits: Option<Vec<u8>>,
    json_keys: Vec<String>,
}

impl Request {
    pub(crate) fn query(&self) -> Result<Query> {
        let query = Query::parse(&self.expressions)?.group_by(&self.keys);
        let query = self.quotient_scale()?.into_iter().fold(query, Query::quotient_scale);
        self.filters.iter().try_fold(query, |query, filter| query.filter(filter))
    }

    /// The positions, ascending, of the columns that it names in a table.
    fn positions_in(&self, names: &[String]) -> Result<Vec<usize>> {
        let mut positions = BTreeSet::from_iter(self.query()?.positions_in(names)?);
        for (column, _) in &self.types {
            positions.insert(find_column(names, column)?);
        }
        Ok(Vec::from_iter(positions))
    }

    pub(crate) fn quotient_scale(&self) -> Result<Option<i8>> {
        match self.quotient_scale {
            None => Ok(None),
            Some(scale @ 0..=76) => Ok(Some(scale as i8)),
            Some(_) => bail!(InvalidArgument, "`quotient_scale` must lie between 0 and 76"),
        }
    }

    pub(crate) fn declared_types(&self) -> Result<Vec<(String, DType)>> {
        let parsed = self.types.iter().map(|(column, name)| {
            Ok((column.clone(), name.dtype().map_err(|error| error.in_column(column))?))
        });
        parsed.collect()
    }

    pub(crate) fn options(&self, stop: &Stop) -> Result<ScanOptions> {
        let stop = stop.clone();
        let mut options = self.options.settings.scan.clone().progress(move |_| stop.check());
        for (column, dtype) in self.declared_types()? {
            options = options.dtype(column, dtype);
        }
        if let Some(habits) = &self.habits {
            options = options.within_table(Habits::from_bytes(habits)?);
        }
        Ok(options)
    }

    pub(crate) fn opening(&self, stop: &Stop) -> OpenOptions {
        let (options, stop) = (self.options.settings.open.clone(), stop.clone());
        options.with_json_keys(self.json_keys.clone()).observed(move |_| stop.check())
    }

    fn run_on<T>(
        &self,
        reader: TableReader,
        query: &Query,
        stop: &Stop,
        work: impl Fn(&Plan, Scan, &Stop) -> Result<T>,
    ) -> Result<Noted<T>> {
        reader.with_scan(Some(query), &self.options(stop)?, |mut scan| {
            if let Some(common) = &self.common {
                scan = scan.conform(&common.own_schema()?)?;
            }
            let (plan, of_reading) = (scan.plan(query)?, scan.notes());
            let outcome = work(&plan, scan, stop)?;
            Ok((outcome, messages(&[of_reading, plan.notes()].concat())))
        })
    }
}

/// The files that a query is on.
#[derive(FromPyObject)]
pub(crate) enum Files {
    /// A file, a folder or a pattern.
    Path(PathBuf),
    Part(Part),
    List {
        paths: Vec<PathBuf>,
    },
}

impl Files {
    /// `None` for a table, which may take any name for that of a column.
    pub(crate) fn of(source: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let frames = source.py().import("decilane._frames")?;
        let is_table = frames.call_method1("is_table", (source,))?.is_truthy()?;
        Ok((!is_table).then(|| source.extract().ok()).flatten())
    }

    fn open(self, options: &OpenOptions) -> Result<TableReader> {
        match self {
            Self::Path(path) => TableReader::open_with(path, options),
            Self::Part(part) => part.open(options),
            Self::List { paths } => TableReader::open_all(paths, options),
        }
    }
}

/// What a call gives, with its notes.
pub(crate) type Noted<T> = (T, Vec<String>);

/// Plans a request, and hands the plan and its input to `work` on the request's threads.
fn run<T: Send + 'static>(
    source: &Bound<'_, PyAny>,
    request: Request,
    work: impl Fn(&Plan, Scan, &Stop) -> Result<T> + Send + 'static,
) -> Outcome<Noted<T>> {
    let (py, query) = (source.py(), request.query()?);
    if let Some(files) = Files::of(source)? {
        return worker::run(py, request.threads, move |stop| {
            request.run_on(files.open(&request.opening(stop))?, &query, stop, work)
        });
    }
    request.options.check_for_table()?;

    let stream = read_columns(source, |names| request.positions_in(names))?.stream;
    let schema = stream.schema();
    // The calling thread looks for Ctrl-C only between two pieces.
    let pieces = stream.flat_map(move |batch| match batch {
        Ok(batch) => Vec::from_iter(pieces(&batch).map(Ok)),
        Err(cause) => vec![Err(unreadable(cause))],
    });
    worker::run_fed(py, request.threads, pieces, move |pieces, stop| {
        request.run_on(TableReader::from_arrow(schema, pieces.into_iter()), &query, stop, work)
    })
}

fn pieces(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let len = batch.num_rows();
    (0..len).step_by(JOB_ROWS).map(move |start| batch.slice(start, JOB_ROWS.min(len - start)))
}

pub(crate) fn messages(notes: &[Note]) -> Vec<String> {
    notes.iter().map(Note::to_string).collect()
}

#[pyfunction]
pub(crate) fn is_aggregate(request: Request) -> Outcome<bool> {
    Ok(request.query()?.is_aggregate())
}

#[pyfunction]
pub(crate) fn positions_in(names: Vec<String>, request: Request) -> Outcome<Vec<usize>> {
    Ok(request.positions_in(&names)?)
}

/// The request on a table `t`, with some clauses that only SQL has.
#[pyfunction]
pub(crate) fn as_sql(
    request: Request,
    having: Option<String>,
    order_by: Option<String>,
    limit: Option<String>,
) -> String {
    let Request { expressions: outputs, filters, keys, .. } = request;
    AsSql { table: "t".into(), outputs, filters, keys, having, order_by, limit }.to_string()
}

#[pyfunction]
pub(crate) fn evaluate(source: &Bound<'_, PyAny>, request: Request) -> Outcome<Noted<Table>> {
    run(source, request, |plan, batches, _| Table::collect(plan.schema(), plan.run(batches)))
}

#[pyfunction]
pub(crate) fn partial(source: &Bound<'_, PyAny>, request: Request) -> Outcome<Noted<Table>> {
    run(source, request, |plan, batches, _| Table::of_batch(plan.partial(batches)?))
}

/// Returns the notes on writing, and those on reading.
#[pyfunction]
pub(crate) fn write(
    source: &Bound<'_, PyAny>,
    request: Request,
    path: PathBuf,
    edition: Option<String>,
    compact: bool,
) -> Outcome<Noted<Vec<String>>> {
    let settings = &request.options.settings;
    if (edition.is_some() || compact) && !settings.writes_vortex(Some(&path)) {
        let problem = "`edition` and `compact` need a path that ends in .vortex";
        return Err(error!(InvalidArgument, "{problem}").into());
    }
    let edition = edition.map(|name| name.parse()).transpose()?.unwrap_or_default();
    let options =
        settings.write.clone().vortex(VortexOptions::new().edition(edition).compact(compact));
    run(source, request, move |plan, batches, stop| {
        let mut writer = TableWriter::create(&path, plan.schema(), &options)?;
        for batch in plan.run(batches) {
            writer.write(&batch?)?;
        }
        // An interrupted stream just ends, and must not replace an earlier file.
        stop.check()?;
        Ok(messages(&writer.finish()?.notes))
    })
}
