//! Comma-separated text, and its relatives.

mod infer;
mod layout;
mod notation;
mod read;
mod reading;
mod records;
mod rows;
mod titles;
mod write;

pub(crate) use infer::Verdict;
pub use notation::DecimalMark;
pub(crate) use notation::to_plain_column;
pub(crate) use read::CsvSource;
pub(crate) use write::CsvSink;
