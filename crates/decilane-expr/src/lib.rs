//! SQL-like expressions over columns of exact decimals.
//!
//! A [`Query`] is parsed from text, planned once against a schema, and run block by block: each
//! block is decoded, filtered, computed and aggregated while it is in cache.
//!
//! ```
//! use decilane_array::{Array, Batch, DecimalArray};
//! use decilane_expr::Query;
//!
//! let amounts = DecimalArray::parse(["19.99", "-5.00", "0.50"].map(Some), "decimal(9,2)".parse()?)?;
//! let batch = Batch::from_columns([("amount", amounts.into_array())])?;
//! let query = Query::parse(["sum(round(amount * 0.05, 2, 'half_even')) as fee"])?.filter("amount > 0")?;
//! let result = query.plan(batch.schema())?.evaluate(&batch)?;
//! assert_eq!(result.column("fee")?.scalar_at(0)?.to_string(), "1.02");
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod aliases;
mod as_sql;
mod ast;
mod bind;
mod calendar;
mod collect;
mod distinct;
mod exact;
mod execute;
mod functions;
mod group;
mod keys;
mod long_lists;
mod lookup;
mod parse;
mod place;
mod plan;
mod program;
mod prune;
mod query;
mod rewrite;
mod run;
mod selective;
mod signed;
mod sum_parts;
mod twins;
mod uses;
mod value;
mod zone;

#[doc(hidden)]
pub mod internal;

pub use plan::Plan;
pub use query::Query;
