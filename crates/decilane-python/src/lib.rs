//! `decilane._native`, on which the Python package's functions are built.

#![forbid(unsafe_code)]

mod allocator;
mod column;
mod compute;
mod errors;
mod exchange;
mod files;
mod frames;
mod in_polars;
mod labels;
mod operands;
mod queries;
mod ranking;
mod sequences;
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
    use crate::column::{Column, column_of_arrow};
    #[pymodule_export]
    use crate::compute::{aggregate, arithmetic, cast, compare, round};
    #[pymodule_export]
    use crate::exchange::narrowed;
    #[pymodule_export]
    use crate::files::{
        check_plan, common_habits, common_schema, concatenate, habits_yield, merge, parts, survey,
    };
    #[pymodule_export]
    use crate::in_polars::{formula, names_in};
    #[pymodule_export]
    use crate::queries::{as_sql, evaluate, is_aggregate, partial, positions_in, write};
    #[pymodule_export]
    use crate::sequences::{column_of_bytes, column_of_values};
    #[pymodule_export]
    use crate::settings::{check_options, option_names};
    #[pymodule_export]
    use crate::sql::sql;
    #[pymodule_export]
    use crate::table::{Table, table_of};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // A panic reaches Python as an exception, or is arrow-rs meeting a damaged file.
        std::panic::set_hook(Box::new(|_| {}));
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
