//! Checking that contenders agree, and timing them in turns.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// A turn repeats a short call for this long, so that the clock's own cost does not count.
const TURN: Duration = Duration::from_millis(2);

/// One way to do a task.
pub struct Contender {
    name: &'static str,
    /// `None` if it has no result to compare.
    digest: Option<u64>,
    /// Includes allocating and freeing the result.
    run: Box<dyn FnMut()>,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub name: &'static str,
    pub ns_per_row: f64,
}

impl Contender {
    /// `None` if it cannot do the task, as when its storage overflows. `to_arrow` puts a result in
    /// the form in which all are compared.
    pub fn new<T: 'static>(
        name: &'static str,
        mut run: impl FnMut() -> Option<T> + 'static,
        to_arrow: impl Fn(T) -> arrow_array::ArrayRef,
    ) -> Option<Self> {
        let digest = Some(digest(&to_arrow(run()?)));
        Some(Self { name, digest, run: Box::new(move || drop(black_box(run()))) })
    }

    pub fn unchecked(name: &'static str, run: impl FnMut() + 'static) -> Self {
        Self { name, digest: None, run: Box::new(run) }
    }

    /// It does if it has no result to compare.
    pub fn assert_agrees_with(&self, other: &Self, task: &str) {
        let agrees = self.digest.is_none() || self.digest == other.digest;
        assert!(agrees, "{task}: {} and {} disagree", self.name, other.name);
    }

    /// This one's time, with the result of a variant that the peers can match.
    pub fn checked_as(self, variant: Self) -> Self {
        Self { digest: variant.digest, ..self }
    }
}

/// A hash of the rows as arrow-rs prints them, which shows the scale but not the storage.
fn digest(array: &arrow_array::ArrayRef) -> u64 {
    let formatter = arrow_cast::display::ArrayFormatter::try_new(array, &Default::default())
        .expect("a printable type");
    let (mut hasher, mut text) = (DefaultHasher::new(), String::new());
    for row in 0..array.len() {
        text.clear();
        formatter.value(row).write(&mut text).expect("a printable value");
        text.hash(&mut hasher);
    }
    hasher.finish()
}

/// The contenders for one task, and the best turn of each so far.
pub struct Race {
    contenders: Vec<Contender>,
    rows: usize,
    pub timings: Vec<Timing>,
}

impl Race {
    pub fn new(contenders: Vec<Contender>, rows: usize, task: &str) -> Self {
        for contender in &contenders {
            contender.assert_agrees_with(&contenders[0], task);
        }
        let timings = contenders
            .iter()
            .map(|contender| Timing { name: contender.name, ns_per_row: f64::INFINITY })
            .collect();
        Self { contenders, rows, timings }
    }

    /// Gives each contender one turn.
    pub fn round(&mut self) {
        for (contender, timing) in self.contenders.iter_mut().zip(&mut self.timings) {
            // The first call warms the caches, and tells how many fit a turn.
            let calls = TURN.div_duration_f64(time(contender, 1)).clamp(1.0, 1e4) as usize;
            timing.ns_per_row = timing
                .ns_per_row
                .min(time(contender, calls).as_nanos() as f64 / (calls * self.rows) as f64);
        }
    }
}

fn time(contender: &mut Contender, calls: usize) -> Duration {
    let start = Instant::now();
    (0..calls).for_each(|_| (contender.run)());
    start.elapsed()
}
