//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::csv::check_csv_reader;
pub use crate::files::{Member, Members};
pub use crate::inference::{Habits, with_remedy};
pub use crate::narrowing::{USUAL_PRECISION, narrowed_type, of_narrowing};
pub use crate::options::{OpenOptionsInternals, ScanOptionsInternals};
pub use crate::progress::{Observer, only_rising};
pub use crate::reader::TableReaderInternals;
pub use crate::settings::{READING, Setting, Settings, Takes, WRITING};
pub use crate::typed_table::TypedTable;
