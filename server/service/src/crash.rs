//! Named places at which a test can kill the daemon. Release builds have none.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Signal, getpid, kill_process};

/// With `RESMON_CRASH_AT=NAME:N`, the process dies the Nth time that it passes the point `NAME`.
pub fn point(name: &str) {
    static CHOSEN: LazyLock<Option<(String, AtomicU32)>> = LazyLock::new(|| {
        let setting = std::env::var("RESMON_CRASH_AT").ok()?;
        let (name, count) = setting.split_once(':')?;
        Some((name.into(), AtomicU32::new(count.parse().ok()?)))
    });
    if cfg!(debug_assertions)
        && let Some((chosen, left)) = &*CHOSEN
        && chosen == name
        && left.fetch_sub(1, Ordering::Relaxed) == 1
    {
        _ = kill_process(getpid(), Signal::KILL);
    }
}
