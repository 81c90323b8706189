//! The memory of groups, which is the one thing in an aggregate that grows with its input.

use decilane_dtype::{Result, error};
use decilane_lanes::internal::try_with_huge_pages;

/// What the message for a lack of memory says of them.
pub const GROUPS: &str = "the groups; take their keys a range at a time, or use fewer threads";

/// Fails unless there is room for so many items of about `bytes` each.
pub fn check_room_for_groups(count: usize, bytes: usize) -> Result<()> {
    decilane_lanes::internal::check_room(count.saturating_mul(bytes), GROUPS)
}

/// Makes room for `len` items in all.
#[inline]
pub fn reserve<T>(store: &mut Vec<T>, len: usize) -> Result<()> {
    if len > store.capacity() { enlarge(store, len) } else { Ok(()) }
}

/// Stores are read at random, so they want huge pages.
#[cold]
fn enlarge<T>(store: &mut Vec<T>, len: usize) -> Result<()> {
    check_room_for_groups(len, size_of::<T>())?;
    let mut larger = try_with_huge_pages(len.max(2 * store.capacity()))
        .map_err(|_| error!(OutOfMemory, "there is no room for {GROUPS}"))?;
    larger.append(store);
    *store = larger;
    Ok(())
}

/// Fills a store up to `len` items.
#[inline]
pub fn grown<T: Clone>(store: &mut Vec<T>, len: usize, empty: T) -> Result<&mut [T]> {
    if len > store.len() {
        reserve(store, len)?;
        store.resize(len, empty);
    }
    Ok(store)
}

/// Drops the items of the first groups. A store may end before them.
pub(super) fn remove_first<T>(store: &mut Vec<T>, count: usize) {
    if count >= store.len() {
        *store = Vec::new();
    } else {
        store.drain(..count);
    }
}

pub(super) fn bytes_of<T>(store: &Vec<T>) -> usize {
    store.capacity() * size_of::<T>()
}
