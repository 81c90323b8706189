//! Files to streams of batches and back: CSV, JSON lines, Parquet, Arrow IPC and Vortex.
//!
//! Both directions hold a few batches at a time, and work on them on the current rayon pool. A
//! number never passes through a float.
//!
//! ```
//! use decilane_io::{ScanOptions, TableReader, TableWriter, WriteOptions};
//!
//! let folder = tempfile::tempdir()?;
//! let csv = TableReader::from_csv("item,price\ntea,3.50\n".as_bytes())?;
//! let scan = csv.scan(&ScanOptions::new())?;
//! assert_eq!(scan.schema().fields()[1].dtype().to_string(), "decimal(3,2)");
//!
//! let mut parquet = TableWriter::create(folder.path().join("prices.parquet"), scan.schema(), &WriteOptions::new())?;
//! for batch in scan {
//!     parquet.write(&batch?)?;
//! }
//! parquet.finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod arrow_files;
mod asked;
mod conversion;
mod csv;
mod files;
mod format;
mod inference;
mod json;
mod latest;
mod narrowing;
mod options;
mod part;
mod progress;
mod reader;
mod row_filter;
mod scan;
mod schemas;
mod settings;
mod shared_file;
mod source;
mod staged_file;
mod summary;
mod text;
mod typed_table;
mod vortex;
mod writeback;
mod writer;

#[doc(hidden)]
pub mod internal;

pub use inference::{DecimalMark, LedgerSide};
pub use options::{OpenOptions, ScanOptions};
pub use reader::TableReader;
pub use scan::Scan;
pub use schemas::common_schema;
pub use summary::{ColumnSummary, TableSummary};
pub use writer::{TableWriter, WriteOptions, WriteReport};

/// The most rows in a batch that is read.
const BATCH_ROWS: usize = 65_536;
/// A batch has fewer once it decodes to about this much.
const BATCH_BYTES: usize = 16 << 20;
