//! The memory of groups, which is the one thing in a query that grows with its input.

use decilane_dtype::{Result, error};
use decilane_lanes::internal::try_with_huge_pages;

pub(super) const GROUPS: &str =
    "the groups; use fewer threads, since each holds its own, or take the keys a range at a time";

/// Fails unless there is room for so many items of about `bytes` each.
pub(super) fn check_room(count: usize, bytes: usize) -> Result<()> {
    decilane_threads::check_room(count.saturating_mul(bytes), GROUPS)
}

/// Makes room for `len` items in all.
#[inline]
pub(super) fn reserve<T>(store: &mut Vec<T>, len: usize) -> Result<()> {
    if len > store.capacity() { enlarge(store, len) } else { Ok(()) }
}

/// Stores are read at random, so they want huge pages.
#[cold]
fn enlarge<T>(store: &mut Vec<T>, len: usize) -> Result<()> {
    check_room(len, size_of::<T>())?;
    let mut larger = try_with_huge_pages(len.max(2 * store.capacity()))
        .map_err(|_| error!(OutOfMemory, "there is no room for {GROUPS}"))?;
    larger.append(store);
    *store = larger;
    Ok(())
}

/// Fills a store up to `len` items.
#[inline]
pub(super) fn grown<T: Clone>(store: &mut Vec<T>, len: usize, empty: T) -> Result<&mut [T]> {
    if len > store.len() {
        reserve(store, len)?;
        store.resize(len, empty);
    }
    Ok(store)
}
