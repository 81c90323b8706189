//! Queries on a file or an Arrow stream.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::DataType;
use decilane::files::{Scan, ScanOptions, TableReader, TableWriter, WriteOptions};
use decilane::vortex::VortexOptions;
use decilane::{Note, Plan, Query, Result};
use decilane_io::internal::{Habits, ScanOptionsInternals, TableReaderInternals};

use decilane_dtype::{bail, error};
use pyo3::prelude::*;

use crate::JOB_ROWS;
use crate::errors::Outcome;
use crate::table::Table;
use crate::values::{TypeName, arrow_reader, columns_of};
use crate::worker::{self, Stop};

/// As in `decilane._request`.
#[derive(FromPyObject)]
pub(crate) struct Request {
    expressions: Vec<String>,
    filters: Vec<String>,
    keys: Vec<String>,
    quotient_scale: Option<i64>,
    types: Vec<(String, TypeName)>,
    decimal_mark: Option<String>,
    header_line: Option<i64>,
    footer_rows: Option<i64>,
    pub(crate) threads: Option<i64>,
    /// An empty table of the columns that several files have in common.
    pub(crate) common: Option<Table>,
    habits: Option<Vec<u8>>,
}

impl Request {
    pub(crate) fn query(&self) -> Result<Query> {
        let mut query = Query::parse(&self.expressions)?.group_by(&self.keys);
        match self.quotient_scale {
            None => {}
            Some(scale @ 0..=76) => query = query.quotient_scale(scale as i8),
            Some(_) => bail!(InvalidArgument, "`quotient_scale` must lie between 0 and 76"),
        }
        self.filters.iter().try_fold(query, |query, filter| query.filter(filter))
    }

    pub(crate) fn options(&self, stop: &Stop) -> Result<ScanOptions> {
        let stop = stop.clone();
        let mut options = ScanOptions::new().progress(move |_| stop.check());
        if let Some(mark) = &self.decimal_mark {
            options = options.decimal_mark(mark.parse()?);
        }
        for (column, name) in &self.types {
            options = options.dtype(column, name.dtype().map_err(|error| error.in_column(column))?);
        }
        if let Some(habits) = &self.habits {
            options = options.within_table(Habits::from_bytes(habits)?);
        }
        Ok(options)
    }

    pub(crate) fn open(&self, path: &Path) -> Result<TableReader> {
        let line = self.header_line.map(|line| u64::try_from(line).unwrap_or(0));
        let mut reader =
            line.into_iter().try_fold(TableReader::open(path)?, TableReader::header_line)?;
        if let Some(count) = self.footer_rows {
            let negative = |_| error!(InvalidArgument, "`footer_rows` cannot be negative");
            reader = reader.footer_rows(count.try_into().map_err(negative)?)?;
        }
        Ok(reader)
    }

    fn scan(&self, reader: TableReader, query: &Query, stop: &Stop) -> Result<Scan> {
        let scan = reader.scan_for(query, &self.options(stop)?)?;
        match &self.common {
            Some(common) => scan.conform(&common.own_schema()?),
            None => Ok(scan),
        }
    }
}

/// Plans a request, and hands the plan and its input to `work` on the request's threads.
fn run<T: Send + 'static>(
    source: &Bound<'_, PyAny>,
    request: Request,
    work: impl FnOnce(&Plan, Scan, &Stop) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    let (py, query) = (source.py(), request.query()?);
    if let Ok(path) = source.extract::<PathBuf>() {
        return worker::run(py, request.threads, move |stop| {
            let scan = request.scan(request.open(&path)?, &query, stop)?;
            work(&scan.plan(&query)?, scan, stop)
        });
    } else if !request.types.is_empty() {
        return Err(error!(
            InvalidArgument,
            "`types` is for files; on a table, write `cast(x as TYPE)`"
        )
        .into());
    }
    if request.header_line.is_some() || request.footer_rows.is_some() {
        return Err(
            error!(InvalidArgument, "`header_line` and `footer_rows` are for CSV files").into()
        );
    }

    let stream = table_stream(source)?;
    let schema = stream.schema();
    let unreadable = |cause| error!(InvalidData, "cannot read the Arrow stream: {cause}");
    // The calling thread looks for Ctrl-C only between two pieces.
    let pieces = stream.flat_map(move |batch| match batch {
        Ok(batch) => Vec::from_iter(pieces(&batch).map(Ok)),
        Err(cause) => vec![Err(unreadable(cause))],
    });
    worker::run_fed(py, request.threads, pieces, move |pieces, stop| {
        let scan =
            request.scan(TableReader::from_arrow(schema, pieces.into_iter()), &query, stop)?;
        work(&scan.plan(&query)?, scan, stop)
    })
}

fn table_stream(source: &Bound<'_, PyAny>) -> Outcome<Box<dyn RecordBatchReader + Send>> {
    let reader = arrow_reader(source)?;
    let Some((DataType::Struct(fields), reader)) =
        reader.map(|reader| (reader.field().data_type().clone(), reader))
    else {
        let class = source.get_type().fully_qualified_name()?;
        return Err(error!(InvalidType, "expected a path or an Arrow table, not {class}").into());
    };
    let schema = Arc::new(arrow_schema::Schema::new(fields));
    let shared = schema.clone();
    let batches = reader.map(move |rows| {
        let rows = rows?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        RecordBatch::try_new_with_options(shared.clone(), columns_of(&rows)?.to_vec(), &options)
    });
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

fn pieces(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let len = batch.num_rows();
    (0..len).step_by(JOB_ROWS).map(move |start| batch.slice(start, JOB_ROWS.min(len - start)))
}

/// As the fields of `decilane._notes.Answer`.
#[derive(IntoPyObject)]
pub(crate) struct Answer(Table, Vec<String>);

impl Answer {
    /// The table that a plan has computed.
    pub(crate) fn new(table: Table, plan: &Plan) -> Self {
        Self(table, messages(&plan.notes()))
    }
}

fn messages(notes: &[Note]) -> Vec<String> {
    notes.iter().map(Note::to_string).collect()
}

#[pyfunction]
pub(crate) fn is_aggregate(request: Request) -> Outcome<bool> {
    Ok(request.query()?.is_aggregate())
}

#[pyfunction]
pub(crate) fn evaluate(source: &Bound<'_, PyAny>, request: Request) -> Outcome<Answer> {
    run(source, request, |plan, batches, _| {
        Ok(Answer::new(Table::collect(plan.schema(), plan.run(batches))?, plan))
    })
}

#[pyfunction]
pub(crate) fn partial(source: &Bound<'_, PyAny>, request: Request) -> Outcome<Answer> {
    run(source, request, |plan, batches, _| {
        Ok(Answer::new(Table::of_batch(plan.partial(batches)?)?, plan))
    })
}

#[derive(FromPyObject)]
pub(crate) struct Style(Option<String>, bool, bool);

/// Returns the notes.
#[pyfunction]
pub(crate) fn write(
    source: &Bound<'_, PyAny>,
    request: Request,
    path: PathBuf,
    style: Style,
) -> Outcome<Vec<String>> {
    let Style(edition, compact, verbatim) = style;
    let edition = edition.map(|name| name.parse()).transpose()?.unwrap_or_default();
    let options = WriteOptions::new()
        .verbatim(verbatim)
        .vortex(VortexOptions::new().edition(edition).compact(compact));
    run(source, request, move |plan, batches, stop| {
        let mut writer = TableWriter::create(path, plan.schema(), &options)?;
        for batch in plan.run(batches) {
            writer.write(&batch?)?;
        }
        // An interrupted stream just ends, and must not replace an earlier file.
        stop.check()?;
        Ok(messages(&writer.finish()?.notes))
    })
}
