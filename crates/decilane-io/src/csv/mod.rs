//! Comma-separated text, and its relatives.

mod infer;
mod layout;
mod read;
mod records;
mod write;

pub(crate) use read::CsvSource;
pub(crate) use write::CsvSink;
