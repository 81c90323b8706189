//! Finding out that memory is running short while that can still be an error.
//!
//! A failed allocation aborts the process. Linux also grants memory that it does not have, and
//! kills the process that touches it. So whatever grows with the input asks here first.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use decilane_dtype::{Result, bail};

/// Less than this comes out of the reserve, since asking the system takes tens of microseconds.
const LEAST_CHECKED: usize = 4 << 20;
/// What is left free for batches, and for all that grows between two checks.
static RESERVE: LazyLock<usize> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    (32 + 8 * threads.min(16)) << 20
});

static RECLAIM: OnceLock<fn()> = OnceLock::new();

/// Names a function that makes the allocator return to the system what it has kept.
pub fn reclaim_memory_with(reclaim: fn()) {
    RECLAIM.get_or_init(|| reclaim);
}

/// Fails unless `bytes` more can be allocated and filled. `what` is the subject of the message.
pub fn check_room(bytes: usize, what: &str) -> Result<()> {
    if bytes < LEAST_CHECKED {
        return Ok(());
    }
    let wanted = bytes.saturating_add(*RESERVE);
    if has_room(wanted) {
        return Ok(());
    }
    RECLAIM.get().inspect(|reclaim| reclaim());
    if !has_room(wanted) {
        bail!(OutOfMemory, "there is no room for {what}");
    }
    Ok(())
}

/// Adds up small allocations, and checks now and then that there is room for as many again.
#[derive(Debug, Default)]
pub struct Growth {
    unchecked_bytes: usize,
}

impl Growth {
    /// Records that about `bytes` more are in use.
    pub fn add(&mut self, bytes: usize, what: &str) -> Result<()> {
        self.unchecked_bytes = self.unchecked_bytes.saturating_add(bytes);
        if self.unchecked_bytes < LEAST_CHECKED {
            return Ok(());
        }
        check_room(std::mem::take(&mut self.unchecked_bytes), what)
    }
}

fn has_room(bytes: usize) -> bool {
    // This meets a limit on the address space, and any limit of a system that does not overcommit.
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes).is_ok();
    drop(std::hint::black_box(trial));
    is_granted && free_on_linux(Path::new("/")).is_none_or(|free| bytes as u64 <= free)
}

/// The least that the machine and each control group around the process have left, with swap.
fn free_on_linux(root: &Path) -> Option<u64> {
    let meminfo = read_to_string(root.join("proc/meminfo")).ok()?;
    let swap = entry(&meminfo, "SwapFree:")? << 10;
    let mut free = entry(&meminfo, "MemAvailable:")? << 10;

    for line in read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (files, group) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", group] => (&VERSION_2, group),
            [_, "memory", group] => (&VERSION_1, group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        let folders = groups.map(|group| root.join(files.mount).join(group));
        free = folders.filter_map(|folder| files.free_in(&folder)).fold(free, u64::min);
    }
    Some(free + swap)
}

/// Where one version of control groups keeps its figures.
struct ControlFiles {
    mount: &'static str,
    limit: &'static str,
    /// The entry of `memory.stat` that leaves out cached files, which can be dropped.
    in_use: &'static str,
}

const VERSION_1: ControlFiles = ControlFiles {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    in_use: "total_rss",
};
const VERSION_2: ControlFiles =
    ControlFiles { mount: "sys/fs/cgroup", limit: "memory.max", in_use: "anon" };

impl ControlFiles {
    /// `None` if the group has no limit.
    fn free_in(&self, folder: &Path) -> Option<u64> {
        let limit: u64 = read_to_string(folder.join(self.limit)).ok()?.trim().parse().ok()?;
        let in_use = entry(&read_to_string(folder.join("memory.stat")).ok()?, self.in_use)?;
        Some(limit.saturating_sub(in_use))
    }
}

/// The number after `name`, in lines that each start with a name.
fn entry(table: &str, name: &str) -> Option<u64> {
    let line = table.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        free_on_linux(root.path())
    }

    #[test]
    fn the_tightest_limit_counts() {
        let machine = ("proc/meminfo", "MemFree: 1 kB\nMemAvailable:   100 kB\nSwapFree: 2 kB\n");
        assert_eq!(free_with(&[]), None);
        assert_eq!(free_with(&[machine]), Some(102 * 1024));
        let nested = [
            machine,
            ("proc/self/cgroup", "0::/jobs/one\n"),
            ("sys/fs/cgroup/jobs/one/memory.max", "max\n"),
            ("sys/fs/cgroup/jobs/memory.max", "9000\n"),
            ("sys/fs/cgroup/jobs/memory.stat", "anon_thp 7\nanon 4000\nfile 5000\n"),
        ];
        assert_eq!(free_with(&nested), Some(5000 + 2048));
        let container = [
            machine,
            ("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/x\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 8000\n"),
        ];
        assert_eq!(free_with(&container), Some(1000 + 2048));
    }
}
