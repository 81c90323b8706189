//! One query from its text to its rows, as the command and the Python package run it.

mod failure;
mod names;
mod output;
mod spill;
mod statement;
mod tables;
mod tree;

use std::num::NonZero;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as Outcome;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{JoinConstraint, JoinType, LogicalPlan};
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser;
use decilane_array::{Batch, Schema};
use decilane_dtype::{DType, Error, Note, Result, bail, error};
use decilane_io::internal::{Observer, only_rising};
use decilane_io::{OpenOptions, ScanOptions};
use futures::StreamExt;
use futures::channel::oneshot;
use futures::future::{Either, select};
pub use statement::Statement;
pub use tables::Source;

use self::failure::explained;
use self::output::Output;
use self::tables::Tables;
use crate::errors::external;
use crate::{SqlOptions, install_with};

/// DataFusion recurses over expressions and plans. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// How often a caller who waits for rows is asked whether they are still wanted.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The batches that may wait for the caller.
const BATCHES_AHEAD: usize = 4;

/// All but the text of a query.
pub struct Job {
    /// The tables that the query may know by name. Any other is a path.
    pub tables: Vec<(String, Source)>,
    /// For every file.
    pub opening: OpenOptions,
    /// For every file.
    pub scanning: ScanOptions,
    /// Each holds in every file that has its column.
    pub types: Vec<(String, DType)>,
    /// By default, one for each core.
    pub threads: Option<usize>,
    /// In bytes.
    pub memory_limit: Option<usize>,
    /// By default 18.
    pub quotient_scale: Option<i8>,
    /// Hears of the share of the input that has been read. An error from it ends the query.
    pub observer: Observer,
}

/// Reads a size such as `500M`, `1G` or `2GiB`.
pub fn parse_memory_limit(text: &str) -> Result<usize> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() > 0 => Ok(size.as_u64().try_into().unwrap_or(usize::MAX)),
        _ => bail!(InvalidArgument, "a memory limit is a size such as 500M or 2G, not {text:?}"),
    }
}

/// What the thread of a query sends.
enum Message {
    Start { schema: Schema, notes: Vec<Note> },
    Rows(Batch),
    End,
}

/// The result of a query, which runs until this is dropped.
pub struct Rows {
    /// Its columns.
    pub schema: Schema,
    /// Where the reading of a table rests on a guess.
    pub notes: Vec<Note>,
    /// `None` at the end, and after an error.
    channel: Option<Channel>,
}

struct Channel {
    messages: Receiver<Result<Message>>,
    observer: Observer,
    /// The query ends when this is dropped.
    _wanted: oneshot::Sender<()>,
}

impl Channel {
    fn receive(&self) -> Result<Message> {
        loop {
            (self.observer)(0.0)?;
            match self.messages.recv_timeout(POLL_INTERVAL) {
                Ok(message) => return message,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    bail!(Unsupported, "DataFusion has failed on this query without a cause")
                }
            }
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let channel = self.channel.take()?;
        match channel.receive() {
            Ok(Message::Rows(batch)) => {
                self.channel = Some(channel);
                Some(Ok(batch))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }
    }
}

impl Statement {
    /// Opens the tables, plans the query and starts it.
    pub fn run(self, mut job: Job) -> Result<Rows> {
        // A table that is read twice starts from its beginning again, and progress must not.
        job.observer = only_rising(job.observer);
        let ((sender, messages), (wanted, unwanted)) =
            (sync_channel(BATCHES_AHEAD), oneshot::channel());
        let channel = Channel { messages, observer: job.observer.clone(), _wanted: wanted };
        let thread =
            std::thread::Builder::new().name("decilane-sql".into()).stack_size(STACK_BYTES);
        let work = move || {
            let outcome = self.drive(job, &sender, unwanted);
            // Sending fails only if the rows are no longer wanted.
            drop(sender.send(outcome.map(|()| Message::End)));
        };
        thread.spawn(work).map_err(cannot_start)?;
        match channel.receive()? {
            Message::Start { schema, notes } => Ok(Rows { schema, notes, channel: Some(channel) }),
            _ => unreachable!("the columns come first"),
        }
    }

    fn drive(
        &self,
        job: Job,
        sender: &SyncSender<Result<Message>>,
        unwanted: oneshot::Receiver<()>,
    ) -> Result<()> {
        let threads = job
            .threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let context = self.session(&job, threads)?;
        let written = tree::Written::of(self)?;
        let tables = Tables::open(self, &written.relations, job, threads)?;
        let (tree, notes) = (written.for_datafusion(self, &tables.names)?, tables.notes.clone());
        let explain = |cause| explained(&cause, &tables.names);
        tables.register(&context).map_err(explain)?;

        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(threads).thread_stack_size(STACK_BYTES);
        let runtime = runtime.build().map_err(cannot_start)?;
        let work = async {
            let frame = plan(&context, tree).await.map_err(explain)?;
            let columns = frame.schema().clone();
            let mut batches: SendableRecordBatchStream =
                frame.execute_stream().await.map_err(explain)?;
            let output = Output::try_new(&columns, &batches.schema(), &tables.names)?;
            let mut next = Some(Message::Start { schema: output.schema.clone(), notes });
            while let Some(message) = next.take().map(Ok)
                && sender.send(message).is_ok()
                && let Some(batch) = batches.next().await
            {
                next = Some(Message::Rows(output.batch_of(&batch.map_err(explain)?)?));
            }
            Ok(())
        };
        let outcome = match runtime.block_on(select(Box::pin(work), unwanted)) {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Ok(()),
        };
        runtime.shutdown_background();
        outcome
    }

    fn session(&self, job: &Job, threads: usize) -> Result<SessionContext> {
        let mut config = SessionConfig::new().with_target_partitions(threads);
        // It compares the metadata of fields, which not every operator keeps.
        config.options_mut().execution.skip_physical_aggregate_schema_check = true;
        let explain = |cause| explained(&cause, &Default::default());
        let runtime = spill::runtime(job.memory_limit, &mut config).map_err(explain)?;
        let context = SessionContext::new_with_config_rt(config, runtime);
        let options =
            job.quotient_scale.into_iter().fold(SqlOptions::new(), SqlOptions::quotient_scale);
        install_with(
            &context,
            SqlOptions { keeps_integers: self.is_recursive(), follows_eval: true, ..options },
        )
        .map_err(explain)?;
        Ok(context)
    }
}

async fn plan(context: &SessionContext, tree: parser::Statement) -> Outcome<DataFrame> {
    let mut state = context.state();
    let plan = state.statement_to_plan(tree).await?;
    let only_queries =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    only_queries.verify_plan(&plan).map_err(|_| external(tree::not_a_query()))?;

    // Dealing batches out to threads loses the order of a file, which only these lose anyway.
    let (mut mixes_rows, mut has_window) = (false, false);
    plan.apply_with_subqueries(|node| {
        use LogicalPlan::*;
        mixes_rows |= matches!(node, Aggregate(_) | Distinct(_) | Join(_) | Sort(_));
        if let Join(join) = node
            && join.join_constraint == JoinConstraint::Using
            && matches!(join.join_type, JoinType::Right | JoinType::Full)
        {
            return Err(external(error!(
                Unsupported,
                "after `using` or `natural`, a right or full join would lose the keys that only its right \
                 side has; write `on a.key = b.key`, and select `coalesce(a.key, b.key)`"
            )));
        }
        has_window |= matches!(node, Window(_));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let optimizer = &mut state.config_mut().options_mut().optimizer;
    optimizer.enable_round_robin_repartition = mixes_rows && !has_window;
    optimizer.repartition_file_scans = mixes_rows && !has_window;
    Ok(DataFrame::new(state, plan))
}

fn cannot_start(cause: impl std::fmt::Display) -> Error {
    error!(Io, "cannot start threads: {cause}; try fewer with `--threads` (`threads` in a program)")
}
