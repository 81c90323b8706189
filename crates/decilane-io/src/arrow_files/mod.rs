//! Parquet and Arrow IPC, through arrow-rs.

mod early_filter;
mod ipc_frames;
mod page_index;
mod parquet_chunk;
mod parquet_column;
mod parquet_dictionary;
mod parquet_pages;
mod parquet_schema;
mod parquet_values;
mod parquet_writers;
mod read_ipc;
mod read_parquet;
mod read_stream;
mod row_groups;
mod write_ipc;
mod write_parquet;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::{DataType, Schema};
use decilane_arrow::from_arrow_schema;
use decilane_dtype::{Error, Result, error};
pub(crate) use early_filter::EarlyFilter;
pub(crate) use read_ipc::open_ipc;
pub(crate) use read_parquet::open_parquet;
pub(crate) use read_stream::open_stream;
pub(crate) use write_ipc::create_ipc;
pub(crate) use write_parquet::create_parquet;

use crate::staged_file::cannot_write;

/// Runs a step of arrow-rs, whose readers panic on some damaged files.
fn guarded<T, E: Display>(title: &str, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|cause| error!(InvalidData, "cannot read {title}: {cause}")),
        Err(_) => Err(error!(InvalidData, "cannot read {title}: the file is damaged")),
    }
}

fn failed(name: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    cannot_write(name, std::io::Error::other(cause))
}

fn column_names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

fn unreadable_type(schema: &Schema, position: usize) -> Option<String> {
    let is_readable = from_arrow_schema(&schema.project(&[position]).ok()?).is_ok();
    (!is_readable).then(|| schema.field(position).data_type().to_string())
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}
