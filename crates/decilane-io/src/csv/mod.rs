//! Comma-separated text, and its relatives.

mod layout;
mod read;
mod records;
mod rows;
mod titles;
mod write;

pub(crate) use read::CsvSource;
pub(crate) use write::CsvSink;
