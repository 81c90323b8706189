//! The jobs that one thread has started, and that no thread has taken yet.
//!
//! A thread that becomes free takes the oldest job of the latest stage. So a batch is used up while it is
//! in cache, and its memory serves the next, instead of waiting behind all that is being read ahead.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

type Job = Box<dyn FnOnce() + Send>;

/// A queue's place in a pipeline. One is built from its source on, so a later queue uses what an
/// earlier one gives. No result depends on this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stage(u64);

impl Stage {
    pub(crate) fn after_all_others() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    stage: Reverse<Stage>,
    place_in_queue: i64,
}

#[derive(Clone, Default)]
struct Board(Arc<Mutex<BTreeMap<Turn, Job>>>);

thread_local! {
    /// A thread starts all its jobs on one pool, so those of different pools never mix.
    static BOARD: Board = Board::default();
}

impl Board {
    fn with<R>(&self, change: impl FnOnce(&mut BTreeMap<Turn, Job>) -> R) -> R {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn take_first(&self, is_wanted: impl FnOnce(Turn) -> bool) -> Option<Job> {
        self.with(|jobs| Some(jobs.first_entry().filter(|first| is_wanted(*first.key()))?.remove()))
    }
}

/// A job on a board. If it has not been taken, it is dropped with this.
pub(crate) struct Posted {
    board: Board,
    turn: Turn,
}

impl Posted {
    pub(crate) fn new(stage: Stage, place_in_queue: i64, job: Job) -> Self {
        let (board, turn) =
            (BOARD.with(Board::clone), Turn { stage: Reverse(stage), place_in_queue });
        board.with(|jobs| jobs.insert(turn, job));
        if rayon::current_num_threads() > 1 {
            let board = board.clone();
            rayon::spawn_fifo(move || board.take_first(|_| true).map_or((), |job| job()));
        }
        Self { board, turn }
    }

    /// Runs the jobs whose turn comes before its own, and then this one, as far as no other thread does.
    pub(crate) fn run_here(&self) {
        while let Some(job) = self.board.take_first(|turn| turn <= self.turn) {
            job();
        }
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        // The job may hold queues of its own, so it is dropped only after the lock.
        drop(self.board.with(|jobs| jobs.remove(&self.turn)));
    }
}
