//! Exact decimal arithmetic inside [DataFusion](datafusion), and Decilane's files as its tables.
//!
//! After [`install`], plain SQL and the DataFrame API give the exact value, rounded once, or an error.
//!
//! ```
//! use datafusion::arrow::util::display::array_value_to_string;
//! use datafusion::prelude::SessionContext;
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let context = SessionContext::new();
//! decilane_datafusion::install(&context);
//! let interest = context.sql("select round(1000000.00 * (0.05 / 365) * 30, 2)").await?;
//! assert_eq!(array_value_to_string(interest.collect().await?[0].column(0), 0)?, "4109.59");
//! # Ok::<(), datafusion::error::DataFusionError>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An overflow, a zero divisor and every other error of Decilane's is a
//! [`DataFusionError::External`](datafusion::error::DataFusionError::External) that holds a
//! [`decilane_dtype::Error`]. A `FixedSizeBinary(32)` that is used as a number is a `uint256`.

#![forbid(unsafe_code)]

mod arrays;
mod errors;
mod formula;
mod front;
mod functions;
mod lower;
mod options;
mod planner;
mod session;
mod table;
mod text;
mod types;

#[doc(hidden)]
pub mod internal;

pub use decilane_dtype::TypeRules;
pub use options::SqlOptions;
pub use session::{install, install_with};
pub use table::FileTable;
