//! Reusing freed memory for a while, and then returning it to the system.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Faulting in a result's pages costs more than computing it, and this allocator reuses them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

/// mimalloc returns memory that has been free for a few seconds, but only when it is next used. A
/// result may be freed at any time, by any library, so a thread has to ask.
pub(crate) fn keep_sweeping() {
    // A forked child has none of its parent's threads.
    static SWEPT_PROCESS: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if SWEPT_PROCESS.swap(process, Ordering::Relaxed) == process {
        return;
    }
    decilane_array::internal::reclaim_memory_with(|| mimalloc::collect(true));
    let sweep = || {
        loop {
            std::thread::sleep(SWEEP_INTERVAL);
            // An allocation gives this thread the heap that `collect` starts from.
            drop(std::hint::black_box(Box::new(0u8)));
            mimalloc::collect(false);
        }
    };
    // Without the thread, memory is merely held for longer.
    let _ = std::thread::Builder::new().name("decilane-sweeper".into()).spawn(sweep);
}
