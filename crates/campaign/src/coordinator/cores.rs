//! How many workers the machine has room for, and where they run.

use std::fs;
use std::path::Path;
use std::thread;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// A guess at what a worker and its processes hold on an ordinary program.
const MEMORY_PER_WORKER: u64 = 512 << 20;

/// One for each core that affinity and the cgroup's quota allow, and as far as its memory limit does.
pub fn auto_jobs() -> usize {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let fitting = memory_limit(&groups, Path::new("/sys/fs/cgroup")).map(|bytes| bytes / MEMORY_PER_WORKER);
    fitting.map_or(cores, |fitting| cores.min(fitting as usize)).max(1)
}

/// How many workers the free memory holds, whether they run or wait.
pub fn room_for_workers() -> usize {
    let memory = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let free = memory.lines().find_map(|line| {
        Some(line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    });
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let room = free.into_iter().chain(memory_limit(&groups, Path::new("/sys/fs/cgroup"))).min();
    room.map_or(usize::MAX, |bytes| (bytes / MEMORY_PER_WORKER) as usize).max(1)
}

/// The least limit of the process's cgroup and those above it, in either version of cgroups.
fn memory_limit(groups: &str, mount: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

/// A core for each worker if they fill all that we may use. Otherwise none: every campaign on the machine would
/// pick the same few.
pub fn for_workers(workers: usize) -> Vec<usize> {
    let Ok(allowed) = sched_getaffinity(None) else { return Vec::new() };
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    if cores.len() == workers { cores } else { Vec::new() }
}

/// Binds this thread, and the processes that it starts from now on. A refusal costs only speed.
pub fn pin(core: usize) {
    let mut set = CpuSet::new();
    set.set(core);
    let _ = sched_setaffinity(None, &set);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_memory_limit_on_the_way_up_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/memory.max", "2048\n"),
            ("pod/job/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "512\n"),
        ] {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(memory_limit("0::/pod/job\n", mount.path()), Some(2048));
        assert_eq!(memory_limit("0::/\n", mount.path()), None);
        assert_eq!(memory_limit("3:cpu:/pod\n4:memory:/unseen\n", mount.path()), Some(512));
    }
}
