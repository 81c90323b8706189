//! Parquet and Arrow IPC, through arrow-rs.

mod read;
mod write;

pub(crate) use read::{open_ipc, open_parquet};
pub(crate) use write::{create_ipc, create_parquet};
