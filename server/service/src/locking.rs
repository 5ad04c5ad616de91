//! Getting hold of a stack, and saying why not.

use std::time::Duration;

use resmon_model::{StackName, State, nearest};
use resmon_store::{Lease, Store, StoreError};
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

/// The one stack that is made on first use.
pub const DEFAULT_STACK: &str = "dev";
const POLL: Duration = Duration::from_millis(100);
const SHOWN: usize = 10;

/// Who takes a lock, and on what terms.
pub struct Claim<'a> {
    pub stack: &'a StackName,
    /// What it is for: `up`, `pend-delete`.
    pub purpose: &'a str,
    /// Make the stack if it does not exist.
    pub create: bool,
    pub patience: Duration,
}

/// Only `dev` is made unasked, so that a typo cannot build a second production.
pub fn may_create(stack: &StackName, asked: bool) -> bool {
    asked || stack.stack() == DEFAULT_STACK
}

pub async fn lock(store: &dyn Store, claim: Claim<'_>) -> Result<Box<dyn Lease>> {
    let Claim { stack, purpose, mut create, patience } = claim;
    let holder = holder(purpose);
    let deadline = Instant::now() + patience;
    loop {
        match store.lock(stack, &holder).await {
            Ok(lease) => return Ok(lease),
            Err(StoreError::NoStack(_)) if create => match store.create(stack).await {
                Ok(()) | Err(StoreError::StackExists(_)) => create = false,
                Err(error) => return Err(error.into()),
            },
            Err(StoreError::Locked { .. }) if Instant::now() < deadline => sleep(POLL).await,
            Err(error) => return Err(explain(store, error).await),
        }
    }
}

fn holder(purpose: &str) -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
    let host = host.map(|name| format!(" on {}", name.trim())).unwrap_or_default();
    let since = jiff::Timestamp::now().strftime("%F %T UTC");
    format!("`{purpose}` in process {}{host}, since {since}", std::process::id())
}

/// For a missing stack, lists those that there are.
pub async fn explain(store: &dyn Store, error: StoreError) -> Error {
    let StoreError::NoStack(stack) = &error else { return error.into() };
    let stacks = store.list(Some(stack.project())).await.unwrap_or_default();
    let names: Vec<_> = stacks.iter().map(|summary| summary.name.stack()).collect();
    let existing = match names.len() {
        0 => format!("Project {} has no stacks.", stack.project()),
        1..=SHOWN => format!("Its project has: {}.", names.join(", ")),
        all => format!("Its project has: {} and {} more.", names[..SHOWN].join(", "), all - SHOWN),
    };
    let guess = nearest(stack.stack(), names).map(|name| format!(" Did you mean {name}?"));
    Error::not_found(format!(
        "{error}. {existing}{} To make it, run `resmon stack init {}`",
        guess.unwrap_or_default(),
        stack.stack()
    ))
}

/// The first few things wrong with a state, or `None` if it is valid.
fn problems(state: &State) -> Option<String> {
    let all = state.violations();
    let shown: Vec<_> = all.iter().take(3).map(ToString::to_string).collect();
    let more = if all.len() > shown.len() { "; and more" } else { "" };
    (!all.is_empty()).then(|| format!("{}{more}", shown.join("; ")))
}

/// The engine acts only on a state that keeps its invariants.
pub async fn load_valid(lease: &dyn Lease, stack: &StackName) -> Result<State> {
    let state = lease.load().await?;
    match problems(&state) {
        None => Ok(state),
        Some(problems) => Err(Error::refused(format!(
            "the state of {stack} is not valid, so nothing was changed: {problems}. \
             Restore it from a backup, or with `resmon stack import --file FILE`"
        ))),
    }
}
