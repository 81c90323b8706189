//! Telling how far a scan has come.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;

use decilane_dtype::Result;

/// Who is told, if anyone, and which stretch of the whole work is under way.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    observer: Option<Arc<dyn Fn(f64) -> Result<()> + Send + Sync>>,
    /// The shares of the work that lie before and after this stretch.
    margins: (f64, f64),
}

/// What a share of a pass over a table is measured by.
pub(crate) enum Extent {
    Rows(u64),
    /// A handle that has the reader's position in the file.
    Bytes(File),
}

impl Progress {
    pub(crate) fn new(observer: impl Fn(f64) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), margins: (0.0, 0.0) }
    }

    /// The two halves of the work.
    pub(crate) fn halves(&self) -> [Self; 2] {
        [(0.0, 0.5), (0.5, 0.0)].map(|margins| Self { margins, ..self.clone() })
    }

    /// A stretch of no length, where this one ends.
    pub(crate) fn at_end(&self) -> Self {
        Self { margins: (1.0 - self.margins.1, self.margins.1), ..self.clone() }
    }

    pub(crate) fn report(&self, extent: &Extent, rows_read: u64) -> Result<()> {
        let Some(observer) = &self.observer else {
            return Ok(());
        };
        let (done, whole) = match extent {
            Extent::Rows(rows) => (rows_read, *rows),
            Extent::Bytes(file) => (
                (&*file).stream_position().unwrap_or(0),
                file.metadata().map_or(0, |metadata| metadata.len()),
            ),
        };
        let (before, after) = self.margins;
        observer(before + (1.0 - before - after) * (done as f64 / whole as f64).min(1.0))
    }
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.observer.is_some() { "Observed" } else { "Unobserved" })
    }
}
