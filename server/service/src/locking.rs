//! Getting hold of a stack, and saying why not.

use std::time::Duration;

use resmon_model::{StackName, State, Transfer, nearest};
use resmon_store::{Lapse, Lease, Store, StoreError};
use tokio::time::{Instant, sleep};

use crate::{Error, Result, machine};

/// The one stack that is made on first use.
pub const DEFAULT_STACK: &str = "dev";
const POLL: Duration = Duration::from_millis(100);
const REMOTE_POLL: Duration = Duration::from_millis(500);
/// The longest that a lease is waited out unasked.
const LONGEST_LAPSE: Duration = Duration::from_secs(61);
const LONGEST_USER: usize = 100;
const SHOWN: usize = 10;

/// Who takes a lock, and on what terms.
pub struct Claim<'a> {
    pub stack: &'a StackName,
    /// What it is for: `up`, `pend-delete`.
    pub purpose: &'a str,
    /// Who has asked, if they have said.
    pub user: &'a str,
    /// Make the stack if it does not exist.
    pub create: bool,
    pub patience: Duration,
}

/// Only `dev` is made unasked, so that a typo cannot build a second production.
pub fn may_create(stack: &StackName, asked: bool) -> bool {
    asked || stack.stack() == DEFAULT_STACK
}

impl Claim<'_> {
    /// What others are told.
    pub fn holder(&self) -> String {
        let user = self.user.chars().take(LONGEST_USER).collect::<String>();
        let user = if user.is_empty() { user } else { format!(" for {user}") };
        let host = machine::host().map(|name| format!(" on {name}")).unwrap_or_default();
        let since = jiff::Timestamp::now().strftime("%F %T UTC");
        format!("`{}` in process {}{host}{user}, since {since}", self.purpose, std::process::id())
    }
}

/// Whatever its patience, it waits out a lease that nobody is renewing, as after a killed job.
pub async fn lock(store: &dyn Store, mut claim: Claim<'_>) -> Result<Box<dyn Lease>> {
    let (stack, holder) = (claim.stack, claim.holder());
    let (deadline, mut first_seen) = (Instant::now() + claim.patience, None);
    loop {
        let error = match store.lock(stack, &holder).await {
            Ok(lease) => return Ok(lease),
            Err(error) => error,
        };
        match &error {
            StoreError::NoStack(_) if claim.create => match store.create(stack).await {
                Ok(()) | Err(StoreError::StackExists(_)) => claim.create = false,
                Err(error) => return Err(error.into()),
            },
            StoreError::Locked { lapse, .. } => {
                let may_be_dead = lapse.as_ref().is_some_and(|Lapse { renewal, within }| {
                    first_seen.get_or_insert_with(|| renewal.clone()) == renewal
                        && *within <= LONGEST_LAPSE
                });
                if !may_be_dead && Instant::now() >= deadline {
                    return Err(error.into());
                }
                sleep(if lapse.is_some() { REMOTE_POLL } else { POLL }).await;
            }
            _ => return Err(explain(store, error).await),
        }
    }
}

/// For one who needs no lock, but would rather see a run's end than its middle.
pub async fn wait_until_free(store: &dyn Store, stack: &StackName, patience: Duration) {
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline && matches!(store.holder(stack).await, Ok(Some(_))) {
        sleep(REMOTE_POLL).await;
    }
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

pub async fn load_valid(lease: &dyn Lease, stack: &StackName) -> Result<State> {
    usable(lease.load().await?, stack)
}

pub fn usable(state: State, stack: &StackName) -> Result<State> {
    check_no_transfer(&state)?;
    check_valid(&state, stack).map(|()| state)
}

/// The engine acts only on a state that keeps its invariants.
pub fn check_valid(state: &State, stack: &StackName) -> Result<()> {
    match problems(state) {
        None => Ok(()),
        Some(problems) => Err(Error::refused(format!(
            "the state of {stack} is not valid, so nothing was changed: {problems}. Go back with \
             `resmon stack restore RUN`, or `resmon stack import --file FILE`"
        ))),
    }
}

pub fn check_no_transfer(state: &State) -> Result<()> {
    let Some(transfer) = &state.header().transfer else { return Ok(()) };
    let Transfer { from, to, resources } = &**transfer;
    let what = if resources.is_empty() { "a rename" } else { "a move of resources" };
    Err(Error::refused(format!(
        "{what} from {from} to {to} is unfinished, so both may have the same objects. To finish it, \
         run {}",
        command_for(transfer)
    )))
}

/// The command that finishes a transfer, between backticks.
pub fn command_for(Transfer { from, to, resources }: &Transfer) -> String {
    let (from, to) = (from.in_full(), to.in_full());
    if resources.is_empty() {
        return format!("`resmon stack rename {to} --stack {from}`");
    }
    let word = |text: &String| shlex::try_quote(text).unwrap_or_default().into_owned();
    let resources = Vec::from_iter(resources.iter().map(word)).join(" ");
    format!("`resmon state move {resources} --dest {to} --stack {from}`")
}
