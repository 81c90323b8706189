//! Running work on a pool of threads, while the calling thread waits without the GIL and watches
//! for Ctrl-C.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use decilane::{Error, Result, SimdLevel};
use decilane_dtype::bail;
use decilane_threads::in_order;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::allocator::keep_sweeping;
use crate::errors::Outcome;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(25);

/// How long interrupted work gets to clean up, before it is left to end by itself.
const GRACE: Duration = Duration::from_secs(1);

const MAX_THREADS: usize = 1024;
const MAX_IDLE_POOLS: usize = 8;

/// Tells the work that its result is no longer wanted.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(crate) fn check(&self) -> Result<()> {
        match self.0.load(Ordering::Relaxed) {
            true => Err(Error::io("the work was stopped", io::ErrorKind::Interrupted.into())),
            false => Ok(()),
        }
    }
}

/// Each call has a pool to itself, so calls from several Python threads run side by side.
struct Pool {
    threads: ThreadPool,
    size: Option<usize>,
    process: u32,
}

pub(crate) fn pool_size(threads: Option<i64>) -> Result<Option<usize>> {
    let size = threads.map(|size| usize::try_from(size).unwrap_or(0));
    if size.is_some_and(|size| !(1..=MAX_THREADS).contains(&size)) {
        bail!(
            InvalidArgument,
            "`threads` is between 1 and {MAX_THREADS}, or None for one on each core"
        );
    }
    Ok(size)
}

/// It is locked only under the GIL, and so never during a fork.
fn idle_pools(_: Python<'_>) -> MutexGuard<'static, Vec<Pool>> {
    static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    fn take(py: Python<'_>, size: Option<i64>) -> Result<Self> {
        let size = pool_size(size)?;
        keep_sweeping();
        let (mut idle, process) = (idle_pools(py), std::process::id());
        // A forked child has the pools without their threads.
        idle.extract_if(.., |pool| pool.process != process).for_each(std::mem::forget);
        if let Some(position) = idle.iter().rposition(|pool| pool.size == size) {
            return Ok(idle.remove(position));
        }
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("decilane-{index}"));
        let threads = builder.num_threads(size.unwrap_or(0)).build().map_err(|cause| {
            Error::io("cannot start threads; try fewer with `threads`", io::Error::other(cause))
        })?;
        Ok(Self { threads, size, process })
    }

    fn give_back(self, py: Python<'_>) {
        let mut idle = idle_pools(py);
        if idle.len() == MAX_IDLE_POOLS {
            idle.remove(0);
        }
        idle.push(self);
    }
}

/// Looks for Ctrl-C now and then, on the calling thread while that has let go of the GIL.
struct Watch(Instant);

impl Watch {
    fn look(&mut self) -> PyResult<()> {
        if self.0.elapsed() >= SIGNAL_INTERVAL {
            Python::attach(|py| py.check_signals())?;
            self.0 = Instant::now();
        }
        Ok(())
    }
}

/// The results of `count` short jobs, which start no threads of their own.
pub(crate) fn map<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<i64>,
    count: usize,
    job: impl Fn(usize) -> Result<T> + Send + Sync + 'static,
) -> Outcome<Vec<T>> {
    SimdLevel::env_cap()?;
    // Waking a pool takes as long as a job.
    if pool_size(threads)? == Some(1) || count == 1 {
        if count > 1 {
            keep_sweeping();
        }
        let mut watch = Watch(Instant::now());
        return py
            .detach(|| (0..count).map(|index| Ok(watch.look().map(|()| job(index))??)).collect());
    }
    run(py, threads, move |stop| {
        let shared = Arc::new(job);
        let jobs = (0..count).map(|index| {
            let (job, stop) = (shared.clone(), stop.clone());
            (0, move || stop.check().and_then(|()| job(index)))
        });
        in_order(jobs).collect()
    })
}

pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<i64>,
    work: impl FnOnce(&Stop) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    run_fed(py, threads, std::iter::empty::<()>(), |_, stop| work(stop))
}

/// As [`run`], for work on the items of a stream. They are pulled on the calling thread, since the
/// Python code behind a stream may be bound to that.
pub(crate) fn run_fed<I: Send + 'static, T: Send + 'static>(
    py: Python<'_>,
    threads: Option<i64>,
    stream: impl Iterator<Item = I> + Send,
    work: impl FnOnce(Receiver<I>, &Stop) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    SimdLevel::env_cap()?;
    let (pool, stop) = (Pool::take(py, threads)?, Stop::default());
    let ((feed, items), (answer, outcome)) = (sync_channel(2), sync_channel(1));
    let watched = stop.clone();
    pool.threads.spawn(move || {
        // Sending fails only if the caller has left.
        drop(answer.send(catch_unwind(AssertUnwindSafe(|| work(items, &watched)))));
    });
    let outcome = py.detach(move || {
        let mut watch = Watch(Instant::now());
        // The flag is up before the stream ends, so the work cannot take that for its true end.
        let mut check_signals =
            || watch.look().inspect_err(|_| stop.0.store(true, Ordering::Relaxed));
        let wait = || {
            for item in stream {
                if feed.send(item).is_err() {
                    break;
                }
                check_signals()?;
            }
            drop(feed);
            loop {
                match outcome.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(outcome) => return PyResult::Ok(outcome),
                    Err(_) => check_signals()?,
                }
            }
        };
        wait().inspect_err(|_| drop(outcome.recv_timeout(GRACE)))
    })?;
    pool.give_back(py);
    Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic))?)
}
