//! Commands take turns when the limit on open files is too low for all of them at once.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use resmon_provider::{LogLevel, LogLine};
use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::resource::Scope;

/// The pipes of a command and of its watchdog, with both ends open while they start.
const FILES_EACH: u64 = 12;
/// For the store, clients and providers.
const FILES_SPARED: u64 = 64;

/// Shared by all runs, as the limit is.
static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(most_at_once()));

fn most_at_once() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u32::MAX.into());
    (limit.saturating_sub(FILES_SPARED) / FILES_EACH).clamp(1, 1 << 20) as usize
}

/// `None` if the run is cancelled first.
pub async fn take(scope: &Scope) -> Option<SemaphorePermit<'static>> {
    if TURNS.available_permits() == 0 && !scope.has_queued.swap(true, Ordering::Relaxed) {
        let text = format!(
            "the limit on open files allows only {} commands at once: raise it with `ulimit -n`",
            most_at_once()
        );
        scope.context.log.try_send(LogLine { level: LogLevel::Warning, urn: None, text }).ok();
    }
    scope.cancelled.run_until_cancelled(TURNS.acquire()).await?.ok()
}
