//! `decilane._native`, on which the Python package's functions are built.

#![forbid(unsafe_code)]

mod allocator;
mod column;
mod compute;
mod errors;
mod files;
mod operands;
mod queries;
mod ranking;
mod settings;
mod sql;
mod table;
mod values;
mod worker;

/// The most rows in a job, and in a chunk of a result.
const JOB_ROWS: usize = 1 << 16;

#[pyo3::pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::column::Column;
    #[pymodule_export]
    use crate::compute::{aggregate, arithmetic, cast, compare, round};
    #[pymodule_export]
    use crate::files::{
        check_plan, common_habits, common_schema, concatenate, habits_yield, merge, parts, survey,
    };
    #[pymodule_export]
    use crate::queries::{evaluate, is_aggregate, partial, write};
    #[pymodule_export]
    use crate::settings::{check_options, option_names};
    #[pymodule_export]
    use crate::sql::sql;
    #[pymodule_export]
    use crate::table::Table;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // A panic reaches Python as an exception, or is arrow-rs meeting a damaged file.
        std::panic::set_hook(Box::new(|_| {}));
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
