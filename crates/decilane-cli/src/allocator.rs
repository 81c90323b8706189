//! Setting up glibc's allocator for a process that runs one query.
//!
//! Faulting in 4 KiB pages, and giving them back, would take a third of most queries. So buffers are
//! reused from heaps that lie in huge pages. mimalloc is as fast, but needs twice the memory.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::{Mutex, PoisonError};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The most that a thread's heap can have. It is mapped at once, since only a whole huge page can be one.
const HEAP_BYTES: i32 = 64 << 20;

/// Further threads share the heaps of the first.
const HEAPS: usize = 8;

/// Larger buffers get a mapping of their own, which can grow in place and is returned when freed.
/// Most of DuckDB's pages, which hold a whole column chunk each, are smaller and so reuse their memory.
const LARGEST_IN_HEAP: i32 = 8 << 20;

/// Smaller buffers are not worth a system call.
const LEAST_ADVISED_BYTES: usize = 128 << 10;

/// Holds what [`skip_small_pages`] takes, so that a leak checker reports only real leaks.
static SKIPPED: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Call this before starting any thread.
pub(crate) fn tune() {
    // Each further arena takes address space 64 MiB at a time. Where that is refused, glibc spends a
    // page on every allocation, and runs out long before a query could say why.
    let settings = match is_memory_limited() {
        true => [
            (libc::M_ARENA_MAX, 1),
            (libc::M_MMAP_THRESHOLD, 1 << 20),
            (libc::M_TRIM_THRESHOLD, 4 << 20),
        ],
        false => [
            (libc::M_ARENA_MAX, HEAPS as i32),
            (libc::M_MMAP_THRESHOLD, LARGEST_IN_HEAP),
            (libc::M_TOP_PAD, HEAP_BYTES),
        ],
    };
    for (setting, value) in settings {
        // SAFETY: this only sets a tunable, and no other thread exists yet.
        unsafe { libc::mallopt(setting, value) };
    }
    skip_small_pages(0);
}

/// Call this at the start of each thread. The first 2 MiB of a new heap are already in small pages,
/// so the rest of them is taken and left unused.
pub(crate) fn skip_small_pages(thread: usize) {
    if thread >= HEAPS || is_memory_limited() {
        return;
    }
    let mut pieces = Vec::new();
    // Each piece asks for huge pages ahead of itself, before the allocator writes there.
    let mut page_of_next_piece = || {
        let piece = Vec::<u8>::with_capacity(LEAST_ADVISED_BYTES);
        let page = piece.as_ptr().addr() / HUGE_PAGE_BYTES;
        pieces.push(piece);
        page
    };
    let first = page_of_next_piece();
    while page_of_next_piece() == first {}
    SKIPPED.lock().unwrap_or_else(PoisonError::into_inner).extend(pieces);
}

fn is_memory_limited() -> bool {
    use rustix::process::{Resource, getrlimit};

    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

#[global_allocator]
static ALLOCATOR: InHugePages = InHugePages;

struct InHugePages;

/// Asks for huge pages under a new buffer, and under the heap that follows it, before that is touched.
#[inline]
fn advised(buffer: *mut u8, len: usize) -> *mut u8 {
    if len >= LEAST_ADVISED_BYTES && !buffer.is_null() {
        let start = buffer.map_addr(|address| address & !(HUGE_PAGE_BYTES - 1));
        let len = len.next_multiple_of(HUGE_PAGE_BYTES) + 4 * HUGE_PAGE_BYTES;
        // SAFETY: this advice changes no contents, and passes over addresses that are not mapped.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }
    buffer
}

// SAFETY: every call is passed on unchanged to the system's allocator, and so is its result.
unsafe impl GlobalAlloc for InHugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, buffer: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.realloc(buffer, layout, len) }, len)
    }

    unsafe fn dealloc(&self, buffer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(buffer, layout) }
    }
}
