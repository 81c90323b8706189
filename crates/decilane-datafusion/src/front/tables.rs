//! Opening the tables that a query names.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::TableReference;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::Ident;
use decilane_array::internal::find_column;
use decilane_arrow::UINT256_EXTENSION;
use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{Note, Result};
use decilane_io::internal::OpenOptionsInternals;
use decilane_io::{OpenOptions, TableReader};

use super::names::Names;
use super::{Job, Observer, Statement, cannot_start};
use crate::FileTable;
use crate::arrays::invalid;
use crate::types::UINT256;

/// The path that stands for standard input.
const STANDARD_INPUT: &str = "-";

/// A table that is given to a query by name.
pub enum Source {
    /// Files, folders and patterns that make up one table.
    Files(Vec<PathBuf>),
    /// Rows in memory.
    Batches {
        /// That of each batch, which needs only the columns that the query [may read](Statement::may_read).
        schema: SchemaRef,
        /// The rows.
        batches: Vec<RecordBatch>,
        /// The names of all columns that the table had.
        columns: Vec<String>,
    },
}

pub(super) struct Tables {
    providers: Vec<(String, Arc<dyn TableProvider>)>,
    pub(super) names: Names,
    pub(super) notes: Vec<Note>,
}

/// A table whose columns are known by name.
struct Opened {
    name: String,
    columns: Vec<String>,
    rows: Rows,
}

enum Rows {
    Files(Box<TableReader>),
    Memory { schema: SchemaRef, batches: Vec<RecordBatch> },
}

impl Tables {
    pub(super) fn open(
        statement: &Statement,
        relations: &[Ident],
        mut job: Job,
        threads: usize,
    ) -> Result<Self> {
        let mut names = Names::with_aliases_of(statement);
        let sources = sources_of(relations, std::mem::take(&mut job.tables), &mut names);
        let mut tables = Self { providers: Vec::new(), names, notes: Vec::new() };
        if !sources.is_empty() {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            pool.map_err(cannot_start)?.install(|| tables.add_all(statement, sources, &job))?;
        }
        for (column, _) in &job.types {
            if !has_in_any_case(&tables.names.columns, column) {
                find_column(&tables.names.columns, column)?;
            }
        }
        tables.names.add_words_of(statement);
        Ok(tables)
    }

    fn add_all(
        &mut self,
        statement: &Statement,
        sources: Vec<(String, Source)>,
        job: &Job,
    ) -> Result<()> {
        let has_several = sources.len() > 1;
        let watch = job.observer.clone();
        let opening = job.opening.clone().observed(move |_| watch(0.0));
        let opening = if has_several { opening.for_several_formats() } else { opening };
        let opened = sources.into_iter().map(|(name, source)| open(name, source, &opening));
        let opened = opened.collect::<Result<Vec<_>>>()?;
        opened.iter().for_each(|table| self.names.add_table(&table.columns));

        let observers = shared_out(&job.observer, opened.len());
        for (Opened { name, columns, rows }, observer) in opened.into_iter().zip(observers) {
            let provider: Arc<dyn TableProvider> = match rows {
                Rows::Memory { schema, batches } => Arc::new(self.in_memory(&schema, &batches)?),
                Rows::Files(reader) => {
                    let read = columns.iter().filter(|column| statement.may_read(column));
                    let mut options =
                        job.scanning.clone().columns(read).progress(move |share| observer(share));
                    for (column, dtype) in &job.types {
                        if has_in_any_case(&columns, column) {
                            options = options.dtype(column, dtype.clone());
                        }
                    }
                    let table = FileTable::try_new(*reader, &options);
                    let table = table
                        .map_err(|error| if has_several { error.in_file(&name) } else { error })?;
                    self.notes.extend(table.notes());
                    Arc::new(table.renamed(|column| self.names.folded(column)))
                }
            };
            self.providers.push((name, provider));
        }
        Ok(())
    }

    fn in_memory(&self, schema: &Schema, batches: &[RecordBatch]) -> Result<MemTable> {
        let fields = schema.fields().iter().map(|field| {
            // Only the extension type is a number, and any other 32 bytes are bytes.
            let is_bytes = *field.data_type() == UINT256
                && field.extension_type_name() != Some(UINT256_EXTENSION);
            let data_type = if is_bytes { DataType::Binary } else { field.data_type().clone() };
            Field::new(self.names.folded(field.name()), data_type, true)
        });
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let conformed = batches.iter().map(|batch| {
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(column, field)| cast(column, field.data_type()));
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            RecordBatch::try_new_with_options(
                schema.clone(),
                columns.collect::<Result<_, _>>()?,
                &rows,
            )
        });
        let batches = conformed.collect::<Result<_, _>>().map_err(invalid)?;
        MemTable::try_new(schema, vec![batches]).map_err(invalid)
    }

    pub(super) fn register(&self, context: &SessionContext) -> datafusion::error::Result<()> {
        for (name, provider) in &self.providers {
            context.register_table(TableReference::bare(name.as_str()), provider.clone())?;
        }
        Ok(())
    }
}

fn has_in_any_case(columns: &[String], column: &str) -> bool {
    let folded = column.to_lowercase();
    columns.iter().any(|own| own.to_lowercase() == folded)
}

/// The tables that the query reads, each once and under the name that DataFusion will look for.
fn sources_of(
    relations: &[Ident],
    mut given: Vec<(String, Source)>,
    names: &mut Names,
) -> Vec<(String, Source)> {
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    for Ident { value, quote_style, .. } in relations {
        let folded = value.to_lowercase();
        let is_path = match quote_style {
            Some('\'') => true,
            Some(_) => value.contains(['.', '/']),
            None => false,
        };
        if let Some(position) =
            given.iter().position(|(name, _)| name.to_lowercase() == folded && !is_path)
        {
            sources.push((folded, given.swap_remove(position).1));
        } else if is_path && seen.insert(value) {
            names.keep(value);
            sources.push((value.clone(), Source::Files(vec![value.into()])));
        }
    }
    sources
}

fn open(name: String, source: Source, options: &OpenOptions) -> Result<Opened> {
    let reader = match source {
        Source::Batches { schema, batches, columns } => {
            return Ok(Opened { name, columns, rows: Rows::Memory { schema, batches } });
        }
        Source::Files(paths) => match &paths[..] {
            [only] if only.as_os_str() == STANDARD_INPUT => {
                TableReader::from_stream(std::io::stdin().lock(), options)?
            }
            [only] => TableReader::open_with(only, options)?,
            _ => TableReader::open_all(paths, options)?,
        },
    };
    Ok(Opened { name, columns: reader.column_names(), rows: Rows::Files(reader.into()) })
}

/// One observer for each table. The first hears of the mean of their shares.
fn shared_out(whole: &Observer, count: usize) -> Vec<Observer> {
    let shares = Arc::new(Mutex::new(vec![0.0; count]));
    let observer_at = |position: usize| -> Observer {
        let (whole, shares) = (whole.clone(), shares.clone());
        Arc::new(move |share| {
            let mut shares = shares.lock().unwrap_or_else(PoisonError::into_inner);
            shares[position] = share;
            whole(shares.iter().sum::<f64>() / count as f64)
        })
    };
    (0..count).map(observer_at).collect()
}
