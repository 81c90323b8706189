//! Asking the system for huge pages.

use std::collections::TryReserveError;
use std::mem::MaybeUninit;

/// As `Vec::with_capacity`, on huge pages if it is large.
pub fn with_huge_pages<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::with_capacity(capacity);
    advise_huge_pages(items.spare_capacity_mut());
    items
}

/// As [`with_huge_pages`], but an error if the memory is refused.
pub fn try_with_huge_pages<T>(capacity: usize) -> Result<Vec<T>, TryReserveError> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    advise_huge_pages(items.spare_capacity_mut());
    Ok(items)
}

/// Faulting in small pages costs several times more than the arithmetic that fills them.
#[cfg(target_os = "linux")]
pub(crate) fn advise_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    const HUGE_PAGE: usize = 2 << 20;
    if size_of_val(memory) >= 2 * HUGE_PAGE {
        let skipped = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let len = (size_of_val(memory) - skipped) / HUGE_PAGE * HUGE_PAGE;
        let aligned = memory.as_mut_ptr().wrapping_byte_add(skipped);
        // SAFETY: the range is page-aligned memory of our own, and this advice leaves its contents
        // alone. If it is refused, the pages just stay small.
        unsafe { libc::madvise(aligned.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages<T>(_memory: &mut [MaybeUninit<T>]) {}
