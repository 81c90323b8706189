//! One program for all tests, since each links DataFusion.

mod plans;
mod rules;
mod tables;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use decilane_datafusion::{SqlOptions, TypeRules, install_with};
use decilane_dtype::DecimalType;

fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap().block_on(work)
}

fn stock() -> SessionContext {
    SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2))
}

fn session(options: SqlOptions) -> SessionContext {
    let context = stock();
    install_with(&context, options).unwrap();
    context
}

fn ours() -> SessionContext {
    session(SqlOptions::new())
}

fn as_datafusion() -> SqlOptions {
    SqlOptions::new().type_rules(TypeRules::arrow(DecimalType::I128))
}

fn as_spark() -> SqlOptions {
    SqlOptions::new().type_rules(TypeRules::spark())
}

/// Cells with commas between them, and rows with semicolons.
fn shown(batches: &[RecordBatch]) -> String {
    let rows = batches.iter().flat_map(|batch| {
        (0..batch.num_rows()).map(|row| {
            let cells =
                batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
            Vec::from_iter(cells).join(",")
        })
    });
    Vec::from_iter(rows).join(";")
}

/// Runs statements that semicolons end, and gives the rows of the last.
fn run(context: &SessionContext, statements: &str) -> Result<Vec<RecordBatch>> {
    wait(async {
        let mut batches = Vec::new();
        for statement in statements.split(';') {
            batches = context.sql(statement).await?.collect().await?;
        }
        Ok(batches)
    })
}

/// The rows, or the kind of an error of ours, or the whole of any other.
fn answer(context: &SessionContext, statements: &str) -> String {
    match run(context, statements) {
        Ok(batches) => shown(&batches),
        Err(error) => {
            let ours = std::error::Error::source(error.find_root());
            let ours = ours.and_then(|cause| cause.downcast_ref::<decilane_dtype::Error>());
            ours.map_or_else(|| error.to_string(), |ours| ours.kind().to_string())
        }
    }
}
