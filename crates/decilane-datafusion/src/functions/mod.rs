//! The functions that a session is given.
//!
//! None has a state that a plan would have to carry: all that a call needs is among its arguments. So a
//! plan is serialised without a codec. Those that a lowered plan calls are all named `decilane_…`.

mod accumulators;
mod aggregates;
pub(crate) mod allocate;
mod collected;
mod kernels;
mod written;

use std::sync::Arc;

pub(crate) use aggregates::Aggregate;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
pub(crate) use kernels::{Kernel, Manner};
pub(crate) use written::{into_written, is_only_ours, is_ours, step, step_of};

use crate::SqlOptions;

pub(crate) fn scalars(options: SqlOptions) -> impl Iterator<Item = Arc<ScalarUDF>> {
    Kernel::ALL.map(Kernel::function).into_iter().chain(written::functions(options))
}

pub(crate) fn aggregates(options: SqlOptions) -> [Arc<AggregateUDF>; 3] {
    Aggregate::ALL.map(|aggregate| aggregate.ours(options))
}

pub(crate) fn windows() -> [Arc<WindowUDF>; 2] {
    allocate::functions()
}
