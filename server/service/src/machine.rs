//! This machine and its user, and how much memory this process can have.
//!
//! A plan or a deployment is as large as its stack, so no fixed size suits. One is refused only if
//! reading it would not fit.

use std::fs;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use crate::Error;

/// For a system that does not tell.
const ASSUMED: u64 = 16 << 30;
const CONTAINER_LIMITS: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

pub fn memory() -> usize {
    static MEMORY: LazyLock<u64> = LazyLock::new(|| {
        let of_process = [Resource::As, Resource::Data].map(|it| getrlimit(it).current);
        let of_container =
            CONTAINER_LIMITS.map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
        let limits = of_process.into_iter().chain(of_container).flatten();
        limits.fold(installed().unwrap_or(ASSUMED), u64::min)
    });
    usize::try_from(*MEMORY).unwrap_or(usize::MAX)
}

fn installed() -> Option<u64> {
    let table = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = table.strip_prefix("MemTotal:")?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// What reading one document may take.
pub fn spare_memory() -> usize {
    memory() / 3 * 2
}

/// In bytes.
pub fn largest_document() -> usize {
    memory() / 4
}

pub fn too_large(what: &str) -> Error {
    Error::over_limit(format!(
        "{what} is too large to read within this process's memory limit of {} MiB: check that it \
         is the right file, or give resmon more memory",
        memory() >> 20
    ))
}

pub fn host() -> Option<String> {
    rustix::system::uname().nodename().to_str().ok().map(String::from)
}

/// The one that this process runs as.
pub fn user() -> Option<String> {
    let uid = rustix::process::getuid();
    let named = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    named.or_else(|| {
        Some(if uid.is_root() { "root".into() } else { format!("uid {}", uid.as_raw()) })
    })
}
