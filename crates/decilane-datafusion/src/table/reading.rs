//! A query of our own engine on a table, as the leaf of a physical plan.

use std::collections::HashSet;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::error::{DataFusionError, Result as Outcome};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::TableType;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use datafusion::prelude::Expr;
use decilane_array::internal::BatchInternals;
use decilane_array::{Batch, CastOptions};
use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_threads::in_order;
use futures::{TryStreamExt, stream};
use rayon::ThreadPoolBuilder;
use tokio::sync::mpsc::{Receiver, channel};

use super::FileTable;
use crate::arrays::{export, invalid};
use crate::errors::external;
use crate::text::quoted;

/// The most rows that one job hands to Arrow.
const JOB_ROWS: usize = 1 << 16;

/// The results of so many jobs may wait for DataFusion.
const JOBS_AHEAD: usize = 2;

/// Guesses, by which a join picks the smaller side to hold in memory.
const STORED_BYTES_PER_ROW: u64 = 32;
const BYTES_PER_VALUE: usize = 16;
const ROWS_PER_FILTERED_ROW: usize = 5;
const ROWS_PER_GROUP: usize = 10;

/// What is asked of a table, in our language.
#[derive(Clone, Debug, Default)]
pub(super) struct Selection {
    pub(super) filters: Vec<String>,
    pub(super) keys: Vec<String>,
    pub(super) outputs: Vec<String>,
    pub(super) is_aggregate: bool,
    /// Those of the keys and the outputs, in lower case.
    pub(super) names: HashSet<String>,
}

impl Selection {
    pub(super) fn add_output(&mut self, text: &str, name: &str) {
        let named = self.named(text, name);
        self.outputs.push(named);
    }

    pub(super) fn add_key(&mut self, text: &str, name: &str) {
        let named = self.named(text, name);
        self.keys.push(named);
    }

    /// An error names the column, so it gets the name that the user knows wherever that is free.
    fn named(&mut self, text: &str, name: &str) -> String {
        let mut name = name.to_owned();
        while name.is_empty() || !self.names.insert(name.to_lowercase()) {
            name.push('_');
        }
        format!("{text} as {}", quoted(&name))
    }

    pub(super) fn query(&self) -> Result<Query> {
        // A query needs an output even where only its rows count.
        let stand_in = if self.is_aggregate { "count(*) as \"\u{3}\"" } else { "true" };
        let query = match self.outputs.is_empty() {
            true => Query::parse([stand_in])?,
            false => Query::parse(&self.outputs)?,
        };
        self.filters
            .iter()
            .try_fold(query.group_by(&self.keys), |query, filter| query.filter(filter))
    }
}

#[derive(Clone)]
pub(super) struct Reading {
    table: FileTable,
    selection: Selection,
    query: Query,
    schema: SchemaRef,
    /// For each field, its position among the columns of the query.
    positions: Vec<usize>,
}

impl Reading {
    /// `schema` has the keys and then the outputs, in the types that they are to be given.
    pub(super) fn try_new(
        table: FileTable,
        selection: Selection,
        schema: SchemaRef,
    ) -> Result<Self> {
        let query = selection.query()?;
        let columns = query.plan(table.table.schema())?.schema().fields().len();
        // Keys that are the same have been made one.
        if columns != selection.keys.len() + selection.outputs.len().max(1) {
            return Err(invalid("a key is there twice"));
        }
        let positions = Vec::from_iter(0..schema.fields().len());
        Ok(Self { table, selection, query, schema, positions })
    }

    pub(super) fn into_plan(self) -> Arc<dyn ExecutionPlan> {
        DataSourceExec::from_data_source(self)
    }

    fn start(
        self: Arc<Self>,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<Vec<RecordBatch>>>> {
        let scan = self.table.table.scan_for(&self.query)?;
        let batches = self.query.plan(scan.schema())?.run(scan);
        let cut =
            batches.flat_map(|batch| match batch.and_then(|batch| batch.cut_by_rows(JOB_ROWS)) {
                Ok(pieces) => Vec::from_iter(pieces.into_iter().map(Ok)),
                Err(error) => vec![Err(error)],
            });
        Ok(in_order(cut.map(move |batch| {
            let reading = self.clone();
            let bytes = batch.as_ref().map_or(0, Batch::unfolded_bytes);
            // DataFusion would count a slice as the whole of its buffer.
            (bytes, move || {
                batch?
                    .cut_by_rows(batch_rows)?
                    .iter()
                    .map(|piece| reading.exported(piece))
                    .collect()
            })
        })))
    }

    fn exported(&self, batch: &Batch) -> Result<RecordBatch> {
        let columns = self.schema.fields().iter().zip(&self.positions).map(|(field, &position)| {
            export(&batch.columns()[position], field.data_type(), CastOptions::new())
        });
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.len()));
        RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_>>()?,
            &rows,
        )
        .map_err(invalid)
    }

    /// Reads on threads of its own, a little ahead of the receiver and until that is dropped.
    ///
    /// A thread that waits for a job takes up others. In a pool that several scans shared, one scan
    /// could thus come to wait for a job that lies below it on its own stack.
    fn spawn(self, context: &TaskContext) -> Outcome<Receiver<Result<Vec<RecordBatch>>>> {
        let config = context.session_config();
        let pool = ThreadPoolBuilder::new().num_threads(config.target_partitions()).build();
        let (batch_rows, (sender, receiver)) = (config.batch_size(), channel(JOBS_AHEAD));
        pool.map_err(|cause| DataFusionError::External(cause.into()))?.spawn(move || {
            let send_all = || -> Result<()> {
                for batches in Arc::new(self).start(batch_rows)? {
                    if sender.blocking_send(Ok(batches?)).is_err() {
                        break;
                    }
                }
                Ok(())
            };
            let outcome = catch_unwind(AssertUnwindSafe(send_all));
            if let Err(error) = outcome.unwrap_or_else(|_| Err(invalid("a reader has failed"))) {
                // Sending fails only if the rows are no longer wanted.
                drop(sender.blocking_send(Err(error)));
            }
        });
        Ok(receiver)
    }

    fn likely_rows(&self) -> usize {
        let stored = self.table.table.stored_bytes() / STORED_BYTES_PER_ROW;
        let mut rows = usize::try_from(stored).unwrap_or(usize::MAX);
        if !self.selection.filters.is_empty() {
            rows /= ROWS_PER_FILTERED_ROW;
        }
        if self.selection.is_aggregate {
            rows = if self.selection.keys.is_empty() { 1 } else { rows / ROWS_PER_GROUP };
        }
        rows.max(1)
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Selection { filters, keys, outputs, .. } = &self.selection;
        write!(f, "decilane select=[{}]", outputs.join(", "))?;
        if !filters.is_empty() {
            write!(f, " where=[{}]", filters.join(" and "))?;
        }
        if !keys.is_empty() {
            write!(f, " group_by=[{}]", keys.join(", "))?;
        }
        Ok(())
    }
}

impl DataSource for Reading {
    fn open(&self, _: usize, context: Arc<TaskContext>) -> Outcome<SendableRecordBatchStream> {
        let reading = self.clone();
        // A join reads its second side only once it has the first.
        let started = stream::once(async move {
            let mut receiver = reading.spawn(&context)?;
            Ok::<_, DataFusionError>(
                stream::poll_fn(move |waker| receiver.poll_recv(waker)).map_err(external),
            )
        });
        let jobs = started.try_flatten();
        let batches =
            jobs.map_ok(|batches| stream::iter(batches.into_iter().map(Ok))).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(1)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    fn partition_statistics(&self, _: Option<usize>) -> Outcome<Arc<Statistics>> {
        let rows = self.likely_rows();
        let bytes = rows.saturating_mul(BYTES_PER_VALUE * self.positions.len());
        let unknown = Statistics::new_unknown(&self.schema).with_num_rows(Precision::Inexact(rows));
        Ok(unknown.with_total_byte_size(Precision::Inexact(bytes)).into())
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Outcome<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Outcome<TreeNodeRecursion>,
    ) -> Outcome<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}

/// It stands in a logical plan for the nodes that it has taken over.
#[async_trait]
impl TableProvider for Reading {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Outcome<Arc<dyn ExecutionPlan>> {
        let positions = projection.map_or_else(|| self.positions.clone(), Vec::from);
        let schema = self.schema.project(&positions)?.into();
        Ok(Self { schema, positions, ..self.clone() }.into_plan())
    }
}
