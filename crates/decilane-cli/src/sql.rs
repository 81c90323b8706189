//! `decilane sql`, which needs the feature of that name.

use decilane::{Note, Result};

use crate::arguments::ReadingOptions;
use crate::destination::Destination;

#[cfg_attr(not(feature = "sql"), expect(dead_code))]
pub(crate) struct Call {
    pub(crate) query: String,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) quotient_scale: Option<i8>,
    pub(crate) reading: ReadingOptions,
}

#[cfg(feature = "sql")]
pub(crate) fn memory_limit(size: &str) -> Result<usize, String> {
    decilane_datafusion::internal::parse_memory_limit(size)
        .map_err(|error| error.message().to_owned())
}

/// The call is refused whatever its limit.
#[cfg(not(feature = "sql"))]
pub(crate) fn memory_limit(_: &str) -> Result<usize, String> {
    Ok(usize::MAX)
}

#[cfg(feature = "sql")]
pub(crate) fn run(call: Call, destination: Destination<'_>) -> Result<Vec<Note>> {
    use decilane_datafusion::internal::{Job, Statement};

    let Call { query, memory_limit, quotient_scale, reading } = call;
    let job = Job {
        tables: Vec::new(),
        types: reading.declared_types()?,
        opening: reading.flags.settings.open,
        scanning: reading.flags.settings.scan,
        threads: reading.threads.map(usize::from),
        memory_limit,
        quotient_scale,
        observer: std::sync::Arc::new(destination.bar.observer()),
    };
    let mut rows = Statement::try_new(&query)?.run(job)?;
    let of_reading = std::mem::take(&mut rows.notes);
    Ok([of_reading, destination.write(&rows.schema.clone(), rows)?].concat())
}

#[cfg(not(feature = "sql"))]
pub(crate) fn run(_: Call, _: Destination<'_>) -> Result<Vec<Note>> {
    Err(decilane::Error::new(
        decilane::ErrorKind::Unsupported,
        "this command was built without SQL; in its sources, run \
         `cargo install --locked --features sql --path crates/decilane-cli`",
    ))
}
