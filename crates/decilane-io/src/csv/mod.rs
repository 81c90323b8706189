//! Comma-separated text, and its relatives.

mod cells;
mod examine;
mod layout;
mod oracle;
mod pass;
mod print;
mod read;
mod records;
mod rows;
mod titles;
mod totals;
mod write;

pub use oracle::check_csv_reader;
pub(crate) use print::Style;
pub(crate) use read::CsvSource;
pub(crate) use write::CsvSink;
