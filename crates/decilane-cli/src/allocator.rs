//! Keeping the process's memory close to what is in use.

/// By default glibc gives each thread an arena that keeps buffers of up to 32 MiB once they are
/// freed, so memory would grow with the threads and with time. Call this before starting any.
pub(crate) fn tune() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, value) in [
        (libc::M_ARENA_MAX, if is_address_space_limited() { 1 } else { 8 }),
        (libc::M_MMAP_THRESHOLD, 1 << 20),
        (libc::M_TRIM_THRESHOLD, 4 << 20),
    ] {
        #[allow(unsafe_code)]
        // SAFETY: this only sets a tunable, and no other thread exists yet.
        unsafe {
            libc::mallopt(setting, value)
        };
    }
}

/// Each further arena takes address space 64 MiB at a time. Where that is refused, glibc spends a
/// page on every allocation, and runs out long before a query could say why.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn is_address_space_limited() -> bool {
    rustix::process::getrlimit(rustix::process::Resource::As).current.is_some()
}
