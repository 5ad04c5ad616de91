//! The limit on open files, whose usual soft value is too low for many runs or commands.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For listeners, their lobbies, a store's connections and warm providers.
const BASE: u64 = 1024;
/// A run's clients, store files and a few providers.
const EACH_RUN: u64 = 32;
/// The same, with as many commands as run at once by default.
const EACH_BUSY_RUN: u64 = 640;
/// macOS refuses more than this, whatever it gives as the hard limit.
const PORTABLE: u64 = 10_240;

pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises the soft limit as far as is of use, and warns if the hard limit keeps it too low.
pub fn raise_for(max_runs: usize) {
    let [needed, ample] = [EACH_RUN, EACH_BUSY_RUN].map(|each| BASE + each * max_runs as u64);
    let maximum = getrlimit(Resource::Nofile).maximum;
    for wanted in [ample, PORTABLE] {
        let wanted = wanted.min(maximum.unwrap_or(u64::MAX));
        if wanted > limit() {
            _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
        }
    }
    if limit() < needed {
        tracing::warn!(
            "the hard limit on open files is {}, but --max-runs of {max_runs} needs {needed}: \
             raise it (`ulimit -Hn`, LimitNOFILE=, `--ulimit nofile=`), or lower --max-runs",
            limit()
        );
    }
}
