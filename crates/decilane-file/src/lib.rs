//! Vortex files: reading only the columns and zones that are needed, and writing as a stream.
//!
//! ```
//! use decilane_array::{Array, Batch, DecimalArray};
//! use decilane_file::{VortexFile, VortexOptions, VortexWriter, default_session};
//!
//! let prices = DecimalArray::parse([Some("19.99"), None], "decimal(9,2)".parse()?)?;
//! let batch = Batch::from_columns([("price", prices.into_array())])?;
//! let session = default_session();
//!
//! let mut writer = VortexWriter::try_new(Vec::new(), batch.schema(), &session, VortexOptions::new())?;
//! writer.write(&batch)?;
//! let bytes = writer.finish()?.into_target();
//!
//! let file = VortexFile::from_bytes(bytes, &session)?;
//! let first = file.scan(["price"])?.next().expect("there are rows")?;
//! assert_eq!(first.column("price")?.scalar_at(0)?.to_string(), "19.99");
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![deny(unsafe_code)]

mod checksums;
mod column;
mod column_writer;
mod file;
mod generated;
mod layout;
mod read_range;
mod scan;
mod segment_sink;
mod segments;
mod statistics;
mod storage;
mod trailer;
mod writer;
mod zone_map;

#[doc(hidden)]
pub mod internal;

use decilane_serde::Session;
pub use file::VortexFile;
pub use scan::VortexScan;
pub use storage::ColumnStorage;
pub use writer::{VortexOptions, VortexWriter, Written};

/// A session with the plugins of all Decilane's encodings.
pub fn default_session() -> Session {
    let mut session = Session::new();
    decilane_byte_parts::initialize(&mut session);
    decilane_encodings::initialize(&mut session);
    session
}
