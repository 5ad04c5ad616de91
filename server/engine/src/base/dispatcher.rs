//! Provider calls: how many at once, the intent before each operation, and retries.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use resmon_model::call::{
    Call, Create, ProviderError, ProviderSpec, Reply, Request, SideEffect, Update,
};
use resmon_model::{EntryId, Hooks, Intent, Object, Operation, Urn, Value, package_of};
use resmon_problem::{Diagnostic, Problem};

use crate::base::failure::{Failure, Fallible};
use crate::base::halt::HaltState;
use crate::base::question::{Continuation, Question, Sequel};
use crate::base::replies::{stand_in, validate};
use crate::base::reporter::Reporter;
use crate::base::response::{Delivery, Payload, ReplyTo, Response};
use crate::base::rules::Rules;
use crate::base::scheduler::{Scheduler, Task};
use crate::base::tickets::{Ticket, Tickets};
use crate::event::{Step, StepStatus};
use crate::ids::{CallId, TimerId};
use crate::io::Effect;
use crate::journal::Journal;
use crate::options::{Policy, RunOptions};

/// Operations mostly wait on a network, so this has nothing to do with the number of cores.
const DEFAULT_PARALLEL: usize = 64;
/// A step that has begun takes several times the memory of one that waits to.
const MOST_QUEUED: usize = 4096;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// A hook that wants a long pause takes it itself. These only keep one that always asks in check.
const MOST_HOOK_RETRIES: usize = 100;
const HOOK_BACKOFF: Duration = Duration::from_millis(10);
const LONGEST_HOOK_BACKOFF: Duration = Duration::from_secs(1);

pub struct Dispatcher {
    parallel: usize,
    most_queued: usize,
    /// Calls that carry on a step go before those that begin one, so that work finishes early.
    continuing: VecDeque<Queued>,
    beginning: VecDeque<Queued>,
    in_flight: HashMap<CallId, Queued>,
    /// One for each policy.
    limits: Vec<Limit>,
    /// Those that wait for a task of their own.
    set_aside: Tickets<(Queued, Resumption)>,
}

#[derive(Default)]
struct Limit {
    in_flight: usize,
    held: VecDeque<Queued>,
}

struct Queued {
    call: Call,
    to: ReplyTo,
    sequel: Option<Box<Sequel>>,
    tracking: Option<Box<Tracking>>,
}

enum Resumption {
    Skip,
    StandIn,
    Retry,
}

/// A call that changes an object, or in a dry pass stands for one.
pub struct Command {
    pub provider: Arc<ProviderSpec>,
    pub request: Request,
    pub hooks: Hooks,
    pub entry: EntryId,
    pub intent: Intent,
    pub step: Step,
}

/// The bookkeeping of a call that changes a real object.
struct Tracking {
    entry: EntryId,
    intent: Intent,
    step: Step,
    /// What was in doubt before, and stays so unless this succeeds.
    earlier: Option<Intent>,
    policy_retries: u32,
}

/// An operation that has just been dispatched.
pub struct Begun {
    pub entry: EntryId,
    pub urn: Urn,
    pub operation: Operation,
}

impl Dispatcher {
    pub fn new(options: &RunOptions) -> Self {
        Self {
            parallel: if options.parallel == 0 { DEFAULT_PARALLEL } else { options.parallel },
            most_queued: options.most_queued.unwrap_or(MOST_QUEUED),
            continuing: VecDeque::new(),
            beginning: VecDeque::new(),
            in_flight: HashMap::new(),
            limits: options.policies.iter().map(|_| Limit::default()).collect(),
            set_aside: Tickets::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && self.continuing.is_empty() && self.beginning.is_empty()
    }

    pub fn parallel(&self) -> usize {
        self.parallel
    }

    /// Whether one more step may begin.
    pub fn has_room(&self) -> bool {
        self.beginning.len() < self.most_queued
    }

    pub fn has_in_flight(&self, call: CallId) -> bool {
        self.in_flight.contains_key(&call)
    }
}

/// The dispatcher, with what it works on.
pub struct Calls<'a> {
    pub dispatcher: &'a mut Dispatcher,
    pub rules: &'a Rules,
    pub halt: &'a HaltState,
    pub journal: &'a mut Journal,
    pub scheduler: &'a mut Scheduler,
    pub report: &'a mut Reporter,
}

impl Calls<'_> {
    pub fn ask(&mut self, to: ReplyTo, Question { provider, request, sequel }: Question) {
        let call = Call { provider, request, hooks: Hooks::new(), failures: Vec::new() };
        self.enqueue(Queued { call, to, sequel, tracking: None });
    }

    /// For a call that is made only for the sake of its hooks, and so needs no intent.
    pub fn run_hooks(&mut self, to: ReplyTo, question: Question, hooks: Hooks) {
        let Question { provider, request, sequel } = question;
        let call = Call { provider, request, hooks, failures: Vec::new() };
        self.enqueue(Queued { call, to, sequel, tracking: None });
    }

    /// The intent is recorded just before the call starts, and cleared in the commit that holds
    /// whatever `to` makes of the reply. Returns the step to close then.
    pub fn command(&mut self, to: ReplyTo, command: Command) -> Step {
        let Command { provider, request, mut hooks, entry, intent, mut step } = command;
        let closing = self.report.closing_copy(&mut step);
        if let Request::Create(Create { inputs, .. }) | Request::Update(Update { inputs, .. }) =
            &request
        {
            step = step.leading_to(true, || {
                Some(Arc::new(Object { inputs: inputs.clone(), ..Object::default() }))
            });
        }
        if self.rules.is_silent() {
            hooks.clear();
        }
        let tracking = if self.rules.is_dry() {
            None
        } else {
            Some(Box::new(Tracking { entry, intent, step, earlier: None, policy_retries: 0 }))
        };
        let call = Call { provider, request, hooks, failures: Vec::new() };
        self.enqueue(Queued { call, to, sequel: None, tracking });
        closing
    }

    fn enqueue(&mut self, queued: Queued) {
        let Call { provider, request, .. } = &queued.call;
        let cannot_be_made =
            || request.operation().is_some() || provider.settings.values().any(Value::has_unknown);
        if !self.halt.allows(request.urn()) {
            let task = self.set_aside(queued, Resumption::Skip);
            self.scheduler.push(task);
        } else if self.rules.is_dry() && cannot_be_made() {
            let task = self.set_aside(queued, Resumption::StandIn);
            self.scheduler.push(task);
        } else if matches!(request, Request::Check(_) | Request::Read(_)) {
            self.dispatcher.beginning.push_back(queued);
        } else {
            self.dispatcher.continuing.push_back(queued);
        }
    }

    fn set_aside(&mut self, queued: Queued, resumption: Resumption) -> Task {
        Task::Call(self.dispatcher.set_aside.put((queued, resumption)))
    }

    pub fn resume(&mut self, ticket: Ticket) -> Option<Delivery> {
        let (queued, resumption) = self.dispatcher.set_aside.take(ticket)?;
        match resumption {
            Resumption::Skip => self.skip(queued),
            Resumption::StandIn => {
                self.respond(queued.to, queued.sequel, Ok(stand_in(queued.call.request)))
            }
            Resumption::Retry => {
                self.enqueue(queued);
                None
            }
        }
    }

    /// Sends as many calls as the limits allow.
    pub fn dispatch(&mut self) -> Vec<Begun> {
        let mut begun = Vec::new();
        while self.dispatcher.in_flight.len() < self.dispatcher.parallel {
            let Dispatcher { continuing, beginning, limits, .. } = &mut *self.dispatcher;
            let Some(mut queued) = continuing.pop_front().or_else(|| beginning.pop_front()) else {
                break;
            };
            let policies = policies_for(self.rules, &queued.call);
            let is_full = |(index, policy): &&(usize, &Policy)| {
                policy.concurrency > 0 && limits[*index].in_flight >= policy.concurrency
            };
            if let Some((index, _)) = policies.iter().find(is_full) {
                limits[*index].held.push_back(queued);
                continue;
            }
            for (index, _) in policies {
                limits[index].in_flight += 1;
            }
            if let Some(tracking) = &mut queued.tracking {
                begun.push(self.begin(&queued.call, tracking));
            }
            let id = CallId(self.report.next_id());
            self.report.emit(Effect::Call(id, self.report.pass, queued.call.clone()));
            self.dispatcher.in_flight.insert(id, queued);
        }
        begun
    }

    fn begin(&mut self, call: &Call, tracking: &mut Tracking) -> Begun {
        let Tracking { entry, intent, step, earlier, .. } = tracking;
        *earlier = self.journal.intents().get(entry).cloned();
        if call.needs_intent() {
            self.journal.set_intent(*entry, Some(intent.clone()));
        }
        if step.status != StepStatus::Started {
            step.status = StepStatus::Started;
            self.report.step(step.clone(), StepStatus::Started);
        }
        Begun { entry: *entry, urn: step.urn.clone(), operation: intent.operation }
    }

    fn take_in_flight(&mut self, id: CallId) -> Option<Queued> {
        let queued = self.dispatcher.in_flight.remove(&id)?;
        for (index, _) in policies_for(self.rules, &queued.call) {
            let limit = &mut self.dispatcher.limits[index];
            limit.in_flight -= 1;
            self.dispatcher.continuing.extend(limit.held.pop_front());
        }
        Some(queued)
    }

    /// `None` if the call is tried again, or its question takes another.
    pub fn replied(
        &mut self,
        id: CallId,
        result: Result<Reply, ProviderError>,
    ) -> Option<Delivery> {
        let mut queued = self.take_in_flight(id)?;
        let result = result.and_then(|reply| validate(&queued.call.request, reply));
        if let Some(tracking) = &mut queued.tracking {
            match result.as_ref().map_err(|error| &error.side_effect) {
                Err(SideEffect::InDoubt) => {}
                Err(SideEffect::Nothing | SideEffect::Refused(_)) => {
                    self.journal.set_intent(tracking.entry, tracking.earlier.clone())
                }
                _ => self.journal.set_intent(tracking.entry, None),
            }
        }
        if let Err(error) = &result
            && let Some(wait) = self.backoff(&mut queued, error)
        {
            let note = Problem::Retrying { wait, cause: error.message.clone() }.info();
            self.report.diagnose(Diagnostic { urn: queued.call.request.urn().cloned(), ..note });
            let task = self.set_aside(queued, Resumption::Retry);
            self.sleep(wait, task);
            return None;
        }
        self.respond(queued.to, queued.sequel, result.map_err(Failure::Provider))
    }

    fn respond(
        &mut self,
        to: ReplyTo,
        sequel: Option<Box<Sequel>>,
        reply: Fallible<Reply>,
    ) -> Option<Delivery> {
        let Some(sequel) = sequel else {
            return Some(Delivery { to, response: Response(reply.map(Payload::Reply)) });
        };
        match sequel.follow(self.journal, reply) {
            Continuation::Respond(response) => Some(Delivery { to, response }),
            Continuation::Ask(question) => {
                self.ask(to, question);
                None
            }
        }
    }

    /// How long to wait before trying a failed operation again, if a hook or a policy asks for that.
    fn backoff(&self, queued: &mut Queued, error: &ProviderError) -> Option<Duration> {
        let call = &mut queued.call;
        // Another attempt could make a second object beside whatever this one has left.
        if !error.side_effect.is_nothing() {
            return None;
        }
        let hook_retries = call.failures.len();
        if error.hook_asks_retry
            && hook_retries < MOST_HOOK_RETRIES
            && self.halt.allows(call.request.urn())
        {
            call.failures.push(error.message.clone());
            return Some(doubled(HOOK_BACKOFF, hook_retries as u32).min(LONGEST_HOOK_BACKOFF));
        }
        let tracking = queued.tracking.as_mut()?;
        let policies = policies_for(self.rules, call).into_iter();
        let retries = policies.filter_map(|(_, it)| Some((&it.scope, it.retry.as_ref()?)));
        // A type is longer than its package, and overrides it.
        let (_, retry) = retries.max_by_key(|(scope, _)| scope.len())?;
        let listed =
            retry.on.is_empty() || retry.on.iter().any(|pattern| pattern.is_match(&error.message));
        if !listed || tracking.policy_retries >= retry.retries || self.halt.is_halted() {
            return None;
        }
        call.failures.clear();
        tracking.policy_retries += 1;
        Some(doubled(retry.backoff, tracking.policy_retries - 1).min(LONGEST_BACKOFF))
    }

    pub fn sleep(&mut self, duration: Duration, task: Task) {
        let id = TimerId(self.report.next_id());
        self.scheduler.set_timer(id, task);
        self.report.emit(Effect::Sleep(id, duration));
    }

    /// Takes back a call that was dispatched but never left the outbox.
    pub fn withdraw(&mut self, id: CallId) -> Option<Delivery> {
        let queued = self.take_in_flight(id)?;
        if let Some(tracking) = &queued.tracking {
            self.journal.set_intent(tracking.entry, tracking.earlier.clone());
        }
        self.skip(queued)
    }

    fn skip(&mut self, queued: Queued) -> Option<Delivery> {
        if let Some(tracking) = queued.tracking.filter(|it| it.step.status == StepStatus::Started) {
            self.report.step(tracking.step, StepStatus::Skipped);
        }
        self.respond(queued.to, queued.sequel, Err(Failure::Skipped))
    }

    /// Sends whatever has not started through the checks of a halted pass, and cuts waits short.
    pub fn requeue(&mut self) {
        self.scheduler.fire_all();
        let Dispatcher { continuing, beginning, limits, .. } = &mut *self.dispatcher;
        let held = limits.iter_mut().map(|limit| &mut limit.held);
        let queues = [continuing, beginning].into_iter().chain(held);
        for queued in queues.flat_map(std::mem::take).collect::<Vec<_>>() {
            self.enqueue(queued);
        }
    }
}

fn doubled(wait: Duration, times: u32) -> Duration {
    wait.saturating_mul(2u32.saturating_pow(times))
}

/// Each with its index among the run's.
fn policies_for<'a>(rules: &'a Rules, call: &Call) -> Vec<(usize, &'a Policy)> {
    let token = match &call.request {
        Request::Invoke(invoke) => &invoke.token,
        other => other.urn().map_or("", Urn::type_token),
    };
    let policies = rules.options().policies.iter().enumerate();
    policies.filter(|(_, it)| it.scope == token || it.scope == package_of(token)).collect()
}
