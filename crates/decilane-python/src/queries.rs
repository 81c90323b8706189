//! Queries on a file or an Arrow stream.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::DataType;
use decilane::arrow::{from_arrow_schema, from_record_batch};
use decilane::files::{Scan, ScanOptions, TableReader, TableWriter, WriteOptions};
use decilane::vortex::VortexOptions;
use decilane::{Batch, Plan, Query, Result};

use decilane_dtype::error;
use decilane_threads::in_order;
use pyo3::prelude::*;

use crate::JOB_ROWS;
use crate::errors::{Outcome, invalid};
use crate::table::Table;
use crate::values::{TypeName, arrow_reader, columns_of};
use crate::worker::{self, Stop};

/// As in `decilane._request`.
#[derive(FromPyObject)]
pub(crate) struct Request {
    expressions: Vec<String>,
    filters: Vec<String>,
    keys: Vec<String>,
    types: Vec<(String, TypeName)>,
    decimal_mark: Option<String>,
    header_line: Option<i64>,
    footer_rows: Option<i64>,
    pub(crate) threads: Option<i64>,
    /// An empty table of the columns that several files have in common.
    pub(crate) common: Option<Table>,
}

impl Request {
    pub(crate) fn query(&self) -> Result<Query> {
        let query = Query::parse(&self.expressions)?.group_by(&self.keys);
        self.filters.iter().try_fold(query, |query, filter| query.filter(filter))
    }

    pub(crate) fn scan(&self, path: &Path, query: &Query, stop: &Stop) -> Result<Scan> {
        let stop = stop.clone();
        let mut options = ScanOptions::new().progress(move |_| stop.check());
        if let Some(mark) = &self.decimal_mark {
            options = options.decimal_mark(mark.parse()?);
        }
        for (column, name) in &self.types {
            options = options.dtype(column, name.dtype().map_err(|error| error.in_column(column))?);
        }
        let line = self.header_line.map(|line| u64::try_from(line).unwrap_or(0));
        let mut reader =
            line.into_iter().try_fold(TableReader::open(path)?, TableReader::header_line)?;
        if let Some(count) = self.footer_rows {
            let negative = |_| error!(InvalidArgument, "`footer_rows` cannot be negative");
            reader = reader.footer_rows(count.try_into().map_err(negative)?)?;
        }
        let scan = reader.scan_for(query, &options)?;
        match &self.common {
            Some(common) => scan.conform(&common.own_schema()?),
            None => Ok(scan),
        }
    }
}

type Batches<'a> = &'a mut dyn Iterator<Item = Result<Batch>>;

/// Plans a request, and hands the plan and its input to `work` on the request's threads.
fn run<T: Send + 'static>(
    source: &Bound<'_, PyAny>,
    request: Request,
    work: impl FnOnce(&Plan, Batches<'_>, &Stop) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    let (py, query) = (source.py(), request.query()?);
    if let Ok(path) = source.extract::<PathBuf>() {
        return worker::run(py, request.threads, move |stop| {
            let mut scan = request.scan(&path, &query, stop)?;
            work(&scan.plan(&query)?, &mut scan, stop)
        });
    } else if !request.types.is_empty() {
        return Err(error!(
            InvalidArgument,
            "`types` is for files; on a table, write `cast(x as TYPE)`"
        )
        .into());
    }
    if request.decimal_mark.is_some()
        || request.header_line.is_some()
        || request.footer_rows.is_some()
    {
        return Err(error!(
            InvalidArgument,
            "`decimal_mark`, `header_line` and `footer_rows` are for CSV files"
        )
        .into());
    }
    let stream = table_stream(source)?;
    let schema = stream.schema();
    let names = Vec::from_iter(schema.fields().iter().map(|field| field.name()));
    let positions = query.positions_in(&names)?;
    let plan = query.plan(&from_arrow_schema(&schema.project(&positions).map_err(invalid)?)?)?;
    let pieces =
        stream.flat_map(move |batch| match batch.and_then(|batch| batch.project(&positions)) {
            Ok(batch) => Vec::from_iter(pieces(&batch).map(Ok)),
            Err(cause) => vec![Err(error!(InvalidData, "cannot read the Arrow stream: {cause}"))],
        });
    worker::run_fed(py, request.threads, pieces, move |pieces, stop| {
        let mut end = 0;
        let jobs = pieces.into_iter().map(|piece: Result<RecordBatch>| {
            let (start, stop) = (end, stop.clone());
            end += piece.as_ref().map_or(0, RecordBatch::num_rows) as u64;
            (0, move || {
                stop.check()
                    .and(piece)
                    .and_then(|piece| from_record_batch(&piece))
                    .map_err(|error| error.offset_row(start))
            })
        });
        work(&plan, &mut in_order(jobs), stop)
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

#[pyfunction]
pub(crate) fn is_aggregate(request: Request) -> Outcome<bool> {
    Ok(request.query()?.is_aggregate())
}

#[pyfunction]
pub(crate) fn evaluate(source: &Bound<'_, PyAny>, request: Request) -> Outcome<Table> {
    run(source, request, |plan, batches, _| Table::collect(plan.schema(), plan.run(batches)))
}

#[pyfunction]
pub(crate) fn partial(source: &Bound<'_, PyAny>, request: Request) -> Outcome<Table> {
    run(source, request, |plan, batches, _| Table::of_batch(plan.partial(batches)?))
}

#[derive(FromPyObject)]
pub(crate) struct Style(Option<String>, bool, bool);

/// Returns the wide columns that the edition left uncompressed.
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
        Ok(writer.finish()?.uncompressed_wide_columns)
    })
}
