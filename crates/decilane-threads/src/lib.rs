//! Jobs that run on the current rayon pool, and whose results come back in order. That is why no
//! result, and no row in an error, depends on the number of threads.
//!
//! This crate serves the other Decilane crates. It is no part of the API.
//!
//! ```
//! let jobs = (1..=4u64).map(|number| (0, move || number * number));
//! assert_eq!(Vec::from_iter(decilane_threads::in_order(jobs)), [1, 4, 9, 16]);
//! ```

#![forbid(unsafe_code)]

mod board;

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use decilane_lanes::SimdLevel;
use rayon::prelude::*;

use self::board::{Posted, Stage};

/// A queue is full once its jobs hold this much memory, however many threads there are.
const MAX_BYTES: usize = 48 << 20;

/// Enough that a thread finds a job while the oldest result is awaited.
const JOBS_PER_THREAD: usize = 3;

/// How long a waiting thread of the pool sleeps. Nothing wakes it when the awaited job shares out work.
const NAP: Duration = Duration::from_micros(50);

thread_local! {
    /// Whether this thread is [`without_running_ahead`].
    static IS_PEEKING: Cell<bool> = const { Cell::new(false) };
}

/// Does some work whose queues start only the job that is needed next, for a caller who may stop early.
pub fn without_running_ahead<R>(work: impl FnOnce() -> R) -> R {
    let outer = IS_PEEKING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_PEEKING.set(outer);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

struct Entry<T> {
    job: Posted,
    result: Mutex<Receiver<std::thread::Result<T>>>,
    bytes: usize,
}

/// Jobs that have been started, oldest first. One that no thread has taken is dropped with its queue.
pub struct JobQueue<T> {
    entries: VecDeque<Entry<T>>,
    stage: Stage,
    started: i64,
}

impl<T> Default for JobQueue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), stage: Stage::after_all_others(), started: 0 }
    }
}

impl<T> std::fmt::Debug for JobQueue<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} jobs", self.entries.len())
    }
}

impl<T: Send + 'static> JobQueue<T> {
    /// Starts a job that holds about `bytes` until its result is taken.
    pub fn push(&mut self, bytes: usize, job: impl FnOnce() -> T + Send + 'static) {
        self.started += 1;
        self.entries.push_back(self.start(self.started, bytes, job));
    }

    /// As [`push`](Self::push), for a job whose result comes before all others.
    pub fn push_front(&mut self, bytes: usize, job: impl FnOnce() -> T + Send + 'static) {
        self.started += 1;
        self.entries.push_front(self.start(-self.started, bytes, job));
    }

    fn start(
        &self,
        place: i64,
        bytes: usize,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Entry<T> {
        let ((sender, result), level) = (sync_channel(1), SimdLevel::current());
        // Sending fails only if the result is no longer wanted.
        let run = move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| level.scope(job)))));
        Entry { job: Posted::new(self.stage, place, Box::new(run)), result: result.into(), bytes }
    }

    /// Whether every result has been taken.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether a result should be taken before another job is started.
    pub fn is_full(&self) -> bool {
        let most = match rayon::current_num_threads() {
            1 => 1,
            _ if IS_PEEKING.get() => 1,
            threads => threads * JOBS_PER_THREAD,
        };
        self.entries.len() >= most
            || self.entries.iter().map(|entry| entry.bytes).sum::<usize>() >= MAX_BYTES
    }

    /// The result of the oldest job. This thread works while it waits, and a job's panic is its own.
    pub fn pop(&mut self) -> Option<T> {
        let mut entry = self.entries.pop_front()?;
        entry.job.run_here();
        let receiver = entry.result.get_mut().unwrap_or_else(PoisonError::into_inner);
        let result = loop {
            if let Ok(result) = receiver.try_recv() {
                break result;
            }
            match rayon::yield_now() {
                Some(rayon::Yield::Executed) => {}
                Some(rayon::Yield::Idle) => {
                    if let Ok(result) = receiver.recv_timeout(NAP) {
                        break result;
                    }
                }
                None => break receiver.recv().expect("the thread that took the job answers"),
            }
        };
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// The results of jobs, each given with the bytes that it holds. A few run ahead of the reader.
pub fn in_order<T, F>(jobs: impl IntoIterator<Item = (usize, F)>) -> impl Iterator<Item = T>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (mut jobs, mut queue) = (jobs.into_iter().fuse(), JobQueue::default());
    std::iter::from_fn(move || {
        while !queue.is_full()
            && let Some((bytes, job)) = jobs.next()
        {
            queue.push(bytes, job);
        }
        queue.pop()
    })
}

/// Does some work on each item, side by side, and returns the results in order.
pub fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (items, level) = (Vec::from_iter(items), SimdLevel::current());
    if items.len() < 2 || rayon::current_num_threads() == 1 {
        return items.into_iter().map(work).collect();
    }
    items.into_par_iter().with_max_len(1).map(|item| level.scope(|| work(item))).collect()
}

/// Sorts items, of which equal ones cannot be told apart.
pub fn sort<T: Ord + Send>(items: &mut [T]) {
    if items.len() < 1 << 14 || rayon::current_num_threads() == 1 {
        items.sort_unstable();
    } else {
        items.par_sort_unstable();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Arc, Barrier};

    use super::*;

    fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
    }

    #[test]
    fn jobs_run_at_once_and_answer_in_order() {
        let barrier = Arc::new(Barrier::new(2));
        let job = |number: usize| {
            let barrier = barrier.clone();
            (0, move || (barrier.wait(), number).1)
        };
        assert_eq!(on_threads(2, || Vec::from_iter(in_order((0..2).map(job)))), [0, 1]);
    }

    #[test]
    fn large_jobs_do_not_run_far_ahead() {
        let started = AtomicUsize::new(0);
        let jobs = (0..50).map(|number| (started.fetch_add(1, Ordering::Relaxed), number));
        let first =
            on_threads(8, || in_order(jobs.map(|(_, n)| (MAX_BYTES / 2, move || n))).next());
        assert_eq!((first, started.into_inner()), (Some(0), 2));
    }

    #[test]
    fn a_later_stage_goes_first_and_a_dropped_job_never_runs() {
        let log = Arc::new(Mutex::new(Vec::new()));
        let logged = |name: &'static str| {
            let log = log.clone();
            move || log.lock().unwrap().push(name)
        };
        on_threads(1, || {
            let [mut reading, mut adding, mut dropped] = [(); 3].map(|()| JobQueue::default());
            reading.push(0, logged("read"));
            reading.push(0, logged("read ahead"));
            adding.push(0, logged("add more"));
            adding.push_front(0, logged("add"));
            dropped.push(0, logged("dropped"));
            drop(dropped);
            reading.pop();
        });
        assert_eq!(*log.lock().unwrap(), ["add", "add more", "read"]);
    }

    #[test]
    fn a_peek_starts_one_job() {
        let started = AtomicUsize::new(0);
        let jobs = (0..50).map(|number| (started.fetch_add(1, Ordering::Relaxed), move || number));
        let first = on_threads(8, || without_running_ahead(|| in_order(jobs).next()));
        assert_eq!((first, started.into_inner()), (Some(0), 1));
    }

    #[test]
    fn jobs_keep_the_callers_simd_level() {
        let levels = SimdLevel::Scalar.scope(|| {
            let mut levels = side_by_side(0..20, |_| SimdLevel::current());
            levels.extend(in_order((0..20).map(|_| (0, SimdLevel::current))));
            levels
        });
        assert_eq!(levels, [SimdLevel::Scalar; 40]);
    }

    #[test]
    #[should_panic = "in a job"]
    fn a_panic_reaches_the_caller() {
        on_threads(3, || in_order((0..9).map(|n| (0, move || assert!(n < 5, "in a job")))).count());
    }
}
