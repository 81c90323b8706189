//! Telling how far a scan has come.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use decilane_dtype::Result;

/// It is told the share of the work that is done, and may stop that with an error.
pub type Observer = Arc<dyn Fn(f64) -> Result<()> + Send + Sync>;

/// Tells of the furthest share so far, where work goes on in several places or starts again.
pub fn only_rising(observer: Observer) -> Observer {
    let furthest = Mutex::new(0.0);
    Arc::new(move |share| {
        let mut furthest = furthest.lock().unwrap_or_else(PoisonError::into_inner);
        *furthest = share.max(*furthest);
        observer(*furthest)
    })
}

/// Who is told, if anyone, and which stretch of the whole work is under way.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    observer: Option<Observer>,
    /// The share of the work at which the stretch starts.
    start: f64,
    share: f64,
}

/// What a share of a pass over a table is measured by.
pub(crate) enum Extent {
    Rows(u64),
    /// How far the reader has come, of so many bytes.
    Position(Arc<AtomicU64>, u64),
    /// A stream, whose end cannot be seen.
    Unknown,
}

impl Progress {
    pub(crate) fn new(observer: impl Fn(f64) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), start: 0.0, share: 1.0 }
    }

    /// The first half of this stretch, which becomes the second.
    pub(crate) fn take_half(&mut self) -> Self {
        self.share /= 2.0;
        let first = self.clone();
        self.start += self.share;
        first
    }

    /// This stretch, cut into so many that may be under way at once. The observer hears of the furthest.
    pub(crate) fn split(&self, count: usize) -> impl Iterator<Item = Self> + use<> {
        let shared = Self { observer: self.observer.clone().map(only_rising), ..Self::default() };
        let (first, share) = (self.start, self.share / count as f64);
        (0..count).map(move |index| Self {
            start: first + share * index as f64,
            share,
            ..shared.clone()
        })
    }

    /// A stretch of no length, where this one starts.
    pub(crate) fn at_start(&self) -> Self {
        Self { share: 0.0, ..self.clone() }
    }

    /// A stretch of no length, where this one ends.
    pub(crate) fn at_end(&self) -> Self {
        Self { start: self.start + self.share, share: 0.0, ..self.clone() }
    }

    pub(crate) fn report(&self, extent: &Extent, rows_read: u64) -> Result<()> {
        let Some(observer) = &self.observer else {
            return Ok(());
        };
        let (done, whole) = match extent {
            Extent::Rows(rows) => (rows_read, *rows),
            Extent::Position(position, len) => (position.load(Ordering::Relaxed), *len),
            Extent::Unknown => (0, 1),
        };
        observer(self.start + self.share * (done as f64 / whole as f64).min(1.0))
    }
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.observer.is_some() { "Observed" } else { "Unobserved" })
    }
}
