//! Provider calls: how many at once, the intent before each operation, and retries.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use resmon_model::call::{Aftermath, Call, ProviderError, ProviderSpec, Read, Reply, Request};
use resmon_model::{Entry, EntryId, Hooks, Intent, Object, Value, package_of};

use super::replies::{FromReply, stand_in, vet};
use super::report::{Fallible, Owner, Trouble};
use super::{Halt, Pass, Task};
use crate::{CallId, Effect, Policy, RunOptions, Step, StepStatus, TimerId};

/// Operations mostly wait on a network, so this has nothing to do with the number of cores.
const DEFAULT_PARALLEL: usize = 64;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

pub(super) struct Calls {
    parallel: usize,
    /// Calls that carry on a step go before those that begin one, so that work finishes early.
    continuing: VecDeque<Queued>,
    beginning: VecDeque<Queued>,
    in_flight: HashMap<CallId, Queued>,
    /// One for each policy.
    limits: Vec<Limit>,
    timers: HashMap<TimerId, Task>,
}

#[derive(Default)]
struct Limit {
    in_flight: usize,
    held: VecDeque<Queued>,
}

type Continuation = Box<dyn FnOnce(&mut Pass, Result<Reply, Trouble>) + Send + Sync>;

/// Hands `then` the kind of reply that it expects, and charges any failure to the owner.
fn continuation<T: FromReply>(
    owner: Owner,
    then: impl FnOnce(&mut Pass, Result<T, Trouble>) -> Fallible + Send + Sync + 'static,
) -> Continuation {
    Box::new(move |pass, reply| {
        let result = then(pass, reply.and_then(T::from_reply));
        pass.settle(&owner, result);
    })
}

struct Queued {
    call: Call,
    operation: Option<Box<Operation>>,
    then: Continuation,
}

/// A call that changes a real object, or in a dry pass stands for one.
pub(super) struct Operation {
    entry: EntryId,
    intent: Intent,
    hooks: Hooks,
    step: Step,
    /// What was in doubt before this attempt, and stays so unless it succeeds.
    earlier: Option<Intent>,
    attempts: u32,
}

impl Operation {
    pub fn new(entry: EntryId, intent: Intent, hooks: Hooks, step: Step) -> Self {
        Self { entry, intent, hooks, step, earlier: None, attempts: 0 }
    }
}

impl Calls {
    pub fn new(options: &RunOptions) -> Self {
        Self {
            parallel: if options.parallel == 0 { DEFAULT_PARALLEL } else { options.parallel },
            continuing: VecDeque::new(),
            beginning: VecDeque::new(),
            in_flight: HashMap::new(),
            limits: options.policies.iter().map(|_| Limit::default()).collect(),
            timers: HashMap::new(),
        }
    }

    pub fn are_idle(&self) -> bool {
        self.in_flight.is_empty()
            && self.continuing.is_empty()
            && self.beginning.is_empty()
            && self.timers.is_empty()
    }
}

impl Pass {
    /// Makes a call that changes nothing. Its failure, or that of `then`, is the owner's.
    pub(super) fn ask<T: FromReply>(
        &mut self,
        owner: Owner,
        provider: &Arc<ProviderSpec>,
        request: Request,
        then: impl FnOnce(&mut Self, T) -> Fallible + Send + Sync + 'static,
    ) {
        self.try_ask(owner, provider, request, move |pass, reply| then(pass, reply?));
    }

    /// The same, but `then` sees the call's failure too.
    pub(super) fn try_ask<T: FromReply>(
        &mut self,
        owner: Owner,
        provider: &Arc<ProviderSpec>,
        request: Request,
        then: impl FnOnce(&mut Self, Result<T, Trouble>) -> Fallible + Send + Sync + 'static,
    ) {
        let call = Call { provider: provider.clone(), request, hooks: Hooks::new() };
        self.enqueue(Queued { call, operation: None, then: continuation(owner, then) });
    }

    /// Asks an entry's provider how its object stands. `then` gets `None` if it is gone.
    pub(super) fn read_entry(
        &mut self,
        owner: Owner,
        entry: Arc<Entry>,
        then: impl FnOnce(&mut Self, Arc<Entry>, Fallible<Option<Object>>) -> Fallible
        + Send
        + Sync
        + 'static,
    ) -> Fallible {
        let provider = self.provider_for(&entry)?;
        self.read_through(owner, &provider, entry, then);
        Ok(())
    }

    /// The same, with any provider.
    pub(super) fn read_through(
        &mut self,
        owner: Owner,
        provider: &Arc<ProviderSpec>,
        entry: Arc<Entry>,
        then: impl FnOnce(&mut Self, Arc<Entry>, Fallible<Option<Object>>) -> Fallible
        + Send
        + Sync
        + 'static,
    ) {
        let read = Request::Read(Read { urn: entry.urn.clone(), prior: entry.object.clone() });
        self.try_ask(owner, provider, read, move |pass, found| then(pass, entry, found));
    }

    /// Makes a call that changes an object. The intent is recorded just before it starts, and
    /// cleared in the commit that holds whatever `then` records.
    pub(super) fn operate<T: FromReply>(
        &mut self,
        owner: Owner,
        provider: &Arc<ProviderSpec>,
        request: Request,
        mut operation: Operation,
        then: impl FnOnce(&mut Self, Result<T, Trouble>) -> Fallible + Send + Sync + 'static,
    ) {
        let hooks =
            if self.is_silent() { Hooks::new() } else { std::mem::take(&mut operation.hooks) };
        let call = Call { provider: provider.clone(), request, hooks };
        let operation = (!self.is_dry()).then(|| Box::new(operation));
        self.enqueue(Queued { call, operation, then: continuation(owner, then) });
    }

    fn enqueue(&mut self, queued: Queued) {
        let request = &queued.call.request;
        if !self.may_start(request) {
            return self.later(|pass| pass.give_up(queued));
        }
        let unconfigured = queued.call.provider.settings.values().any(Value::has_unknown);
        if self.is_dry() && (unconfigured || request.operation().is_some()) {
            let reply = stand_in(queued.call.request);
            return self.later(move |pass| (queued.then)(pass, Ok(reply)));
        }
        match request {
            Request::Check(_) | Request::Read(_) => self.calls.beginning.push_back(queued),
            _ => self.calls.continuing.push_back(queued),
        }
    }

    fn may_start(&self, request: &Request) -> bool {
        match self.halt {
            None => true,
            Some(Halt::Failed) => {
                request.urn().is_some_and(|urn| self.deletes.awaits_successor(urn))
            }
            Some(Halt::Cancelled) => false,
        }
    }

    pub(super) fn dispatch_calls(&mut self) {
        while self.calls.in_flight.len() < self.calls.parallel {
            let Some(mut queued) =
                self.calls.continuing.pop_front().or_else(|| self.calls.beginning.pop_front())
            else {
                return;
            };
            let limits: Vec<(usize, usize)> = self
                .policies_for(&queued.call)
                .map(|(index, it)| (index, it.concurrency))
                .collect();
            if let Some(&(index, _)) = limits
                .iter()
                .find(|(index, most)| (1..=self.calls.limits[*index].in_flight).contains(most))
            {
                self.calls.limits[index].held.push_back(queued);
                continue;
            }
            for (index, _) in limits {
                self.calls.limits[index].in_flight += 1;
            }
            if let Some(operation) = &mut queued.operation {
                self.begin(operation);
            }
            let id = CallId(self.next_serial());
            self.effects.push(Effect::Call(id, self.id, queued.call.clone()));
            self.calls.in_flight.insert(id, queued);
        }
    }

    fn policies_for<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = (usize, &'a Policy)> {
        let applies = |(_, policy): &(usize, &Policy)| {
            let token = match &call.request {
                Request::Invoke(invoke) => &invoke.token,
                other => other.urn().map_or("", |urn| urn.type_token()),
            };
            policy.scope == token || policy.scope == package_of(token)
        };
        self.setup.options.policies.iter().enumerate().filter(applies)
    }

    fn begin(&mut self, operation: &mut Operation) {
        operation.earlier = self.journal.intents().get(&operation.entry).cloned();
        self.journal.set_intent(operation.entry, Some(operation.intent.clone()));
        self.note_operation(operation.entry, &operation.step.urn, operation.intent.operation);
        if operation.step.status != StepStatus::Started {
            operation.step.status = StepStatus::Started;
            self.report_step(operation.step.clone());
        }
    }

    pub(crate) fn made(&self, call: CallId) -> bool {
        self.calls.in_flight.contains_key(&call)
    }

    fn land(&mut self, id: CallId) -> Option<Queued> {
        let queued = self.calls.in_flight.remove(&id)?;
        for index in self.policies_for(&queued.call).map(|(index, _)| index).collect::<Vec<_>>() {
            let limit = &mut self.calls.limits[index];
            limit.in_flight -= 1;
            self.calls.continuing.extend(limit.held.pop_front());
        }
        Some(queued)
    }

    pub(crate) fn replied(&mut self, id: CallId, result: Result<Reply, ProviderError>) {
        let Some(mut queued) = self.land(id) else { return };
        let result = result.and_then(|reply| vet(&queued.call.request, reply));
        if let Some(operation) = &mut queued.operation {
            match result.as_ref().map_err(|error| &error.aftermath) {
                Err(Aftermath::InDoubt) => {}
                Err(Aftermath::Nothing | Aftermath::Refused(_)) => {
                    self.journal.set_intent(operation.entry, operation.earlier.clone())
                }
                _ => self.journal.set_intent(operation.entry, None),
            }
            operation.attempts += 1;
        }
        match result.as_ref().err().and_then(|error| Some((error, self.backoff(&queued, error)?))) {
            Some((error, backoff)) => {
                self.inform(
                    queued.call.request.urn(),
                    format!("trying again in {backoff:?}: {error}"),
                );
                self.sleep(backoff, Task::Resume(Box::new(|pass| pass.enqueue(queued))));
            }
            None => (queued.then)(self, result.map_err(Trouble::Provider)),
        }
    }

    /// How long to wait before trying a failed operation again, if the user's policy says to.
    fn backoff(&self, queued: &Queued, error: &ProviderError) -> Option<Duration> {
        let attempts = queued.operation.as_ref()?.attempts;
        let policies = self
            .policies_for(&queued.call)
            .map(|(_, policy)| policy)
            .filter(|policy| policy.retry.is_some());
        // A type is longer than its package, and overrides it.
        let retry = policies.max_by_key(|policy| policy.scope.len())?.retry.as_ref()?;
        let harmless = error.aftermath.is_nothing();
        let listed =
            retry.on.is_empty() || retry.on.iter().any(|pattern| pattern.is_match(&error.message));
        let wait =
            retry.backoff.saturating_mul(2u32.saturating_pow(attempts - 1)).min(LONGEST_BACKOFF);
        (harmless && listed && attempts <= retry.retries && self.halt.is_none()).then_some(wait)
    }

    /// Takes back a call that was dispatched but never left the outbox.
    pub(crate) fn withdraw(&mut self, id: CallId) {
        let Some(queued) = self.land(id) else { return };
        if let Some(operation) = &queued.operation {
            self.journal.set_intent(operation.entry, operation.earlier.clone());
        }
        self.give_up(queued);
    }

    fn give_up(&mut self, queued: Queued) {
        if let Some(operation) =
            queued.operation.filter(|operation| operation.step.status == StepStatus::Started)
        {
            self.close_step(operation.step, StepStatus::Skipped);
        }
        (queued.then)(self, Err(Trouble::Withdrawn));
    }

    /// Sends whatever has not started through the checks of a halted pass, and cuts waits short.
    pub(super) fn withdraw_queued_calls(&mut self) {
        let Calls { continuing, beginning, limits, timers, .. } = &mut self.calls;
        let mut timers: Vec<_> = timers.drain().collect();
        timers.sort_by_key(|(id, _)| id.0);
        self.tasks.extend(timers.into_iter().map(|(_, task)| task));
        let queues = [continuing, beginning]
            .into_iter()
            .chain(limits.iter_mut().map(|limit| &mut limit.held));
        for queued in queues.flat_map(std::mem::take).collect::<Vec<_>>() {
            self.enqueue(queued);
        }
    }

    pub(super) fn sleep(&mut self, duration: Duration, task: Task) {
        let id = TimerId(self.next_serial());
        self.calls.timers.insert(id, task);
        self.effects.push(Effect::Sleep(id, duration));
    }

    pub(crate) fn woke(&mut self, timer: TimerId) {
        self.tasks.extend(self.calls.timers.remove(&timer));
    }
}
