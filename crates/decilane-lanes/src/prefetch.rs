//! Asking for memory ahead of a loop.
//!
//! Intel's own prefetcher stops at the end of each page and pauses between blocks, so loops gain by
//! asking. They gain on AMD's Zen 3 too, but the prefetcher of Zen 4 is faster alone.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// In bytes.
static READ_DISTANCE: AtomicIsize = AtomicIsize::new(4096);
static WRITE_DISTANCE: AtomicIsize = AtomicIsize::new(1024);

/// Asking for lines that are in cache does nothing, and unlike a switch it costs no branch.
const BEHIND: isize = -256;

/// On Zen 3, lines that are asked for further ahead gain nothing.
const EARLY_ZEN_READ_DISTANCE: isize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Processor {
    EarlyZen,
    Zen4OrLater,
    Other,
}

// A virtual machine traps `cpuid`.
static PROCESSOR: LazyLock<Processor> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    {
        let vendor = std::arch::x86_64::__cpuid(0);
        if [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).as_flattened()
            == b"AuthenticAMD"
        {
            let has_avx512 = is_x86_feature_detected!("avx512f");
            return if has_avx512 { Processor::Zen4OrLater } else { Processor::EarlyZen };
        }
    }
    Processor::Other
});

/// Whether loops leave prefetching to the processor.
pub(crate) fn is_left_to_processor() -> bool {
    *PROCESSOR == Processor::Zen4OrLater
}

/// Sets the distances for this processor.
pub(crate) fn tune() {
    if is_left_to_processor() {
        READ_DISTANCE.store(BEHIND, Relaxed);
        WRITE_DISTANCE.store(BEHIND, Relaxed);
    } else if *PROCESSOR == Processor::EarlyZen {
        READ_DISTANCE.store(EARLY_ZEN_READ_DISTANCE, Relaxed);
    }
}

/// Asks for what follows `values` at some distance.
#[inline(always)]
pub(crate) fn read_ahead<T>(values: &[T]) {
    let first = values.as_ptr().cast::<u8>().wrapping_offset(READ_DISTANCE.load(Relaxed));
    prefetch(first, size_of_val(values));
}

/// As [`read_ahead`], for so many values that a branch costs less than asking in vain.
#[inline(always)]
pub(crate) fn read_well_ahead<T>(values: &[T]) {
    if READ_DISTANCE.load(Relaxed) != BEHIND {
        read_ahead(values);
    }
}

/// Asks for the cache lines of later slots, since stores that miss wait for them one by one.
#[derive(Clone, Copy)]
pub(crate) struct WriteAhead(isize);

impl WriteAhead {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(WRITE_DISTANCE.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn of<T>(self, slots: &[T]) {
        prefetch(slots.as_ptr().cast::<u8>().wrapping_offset(self.0), size_of_val(slots));
    }
}

/// Asks for the cache line of an item, which need not exist.
#[inline(always)]
pub fn prefetch_item<T>(items: *const T, index: usize) {
    prefetch(items.wrapping_add(index).cast(), 1);
}

/// Asks for the cache lines of some bytes, which need not exist.
#[inline(always)]
pub(crate) fn prefetch(_first: *const u8, _len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0.._len.div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: SSE is in the baseline, and a prefetch of any address has no visible effect.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(_first.wrapping_add(64 * line).cast()) };
    }
}
