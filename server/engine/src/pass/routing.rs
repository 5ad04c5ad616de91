//! The parts of a pass, and which of them each input, task and response is for.

use std::collections::HashSet;

use resmon_model::State;
use resmon_model::call::{ProviderError, Reply};
use resmon_model::{EntryId, Value};
use resmon_problem::{Diagnostic, Problem, Severity, Wait};

use crate::base::cx::Cx;
use crate::base::failure::Failure;
use crate::base::halt::Halt;
use crate::base::plan_guard::{Binding, PlanGuard};
use crate::base::response::{Delivery, Payload, ReplyTo, Response};
use crate::base::rules::{Purpose, Rules};
use crate::base::scheduler::Task;
use crate::cycles::readers::Readers;
use crate::cycles::report::{CycleReports, Deadlock, Sources};
use crate::cycles::rounds::Cycles;
use crate::cycles::slots::Slots;
use crate::declared::declarations::Declarations;
use crate::declared::intake::{self, NewMarker};
use crate::delete::barrier::Hold;
use crate::delete::driver::RemovalDriver;
use crate::delete::read_back::ReadBack;
use crate::delete::removals::Removals;
use crate::doubts::Doubts;
use crate::findings::{Applied, Findings};
use crate::goals::refresh::Refresh;
use crate::goals::renames::Renames;
use crate::goals::take_in::PendingAdoption;
use crate::ids::{CallId, CallbackId, NodeId, PassId, TimerId};
use crate::journal::Journal;
use crate::pass::ended::Repeat;
use crate::plan::Plan;
use crate::program::ProgramMessage;
use crate::reading::places::Places;
use crate::reading::readings::Readings;
use crate::steps::driver::StepDriver;
use crate::steps::table::Steps;
use crate::steps::waits::Waits;

pub struct Pass {
    pub(super) stage: Stage,
    pub(super) repeat: Option<Repeat>,
    /// In a dry pass, the real state.
    pub(super) real_state: Option<State>,
    pub(super) touched_state: bool,
    /// Nodes that came before the pass was ready for them.
    pub(super) early_nodes: Vec<NodeId>,

    pub(super) cx: Cx,
    pub(super) declared: Declarations,
    pub(super) steps: Steps,
    pub(super) removals: Removals,
    pub(super) read_back: ReadBack,
    pub(super) readings: Readings,
    pub(super) places: Places,
    pub(super) doubts: Doubts,
    pub(super) cycles: Cycles,
    pub(super) slots: Slots,
    pub(super) readers: Readers,
    pub(super) cycle_reports: CycleReports,
    pub(super) refresh: Refresh,
    pub(super) renames: Renames,
    pub(super) adoption: Option<PendingAdoption>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    New,
    /// Reads what is in doubt, and everything in a refresh.
    Refreshing,
    /// Takes the program's steps.
    Declaring,
    /// A survey looks for renames.
    Matching,
    /// In a group, waits for the stacks that read this one to move off what is leaving.
    Holding {
        may_delete: bool,
    },
    /// Deletes what is dropped, and old halves.
    Deleting,
    /// Looks for what the deletes took with them.
    ReadingBack,
    Over,
}

impl Pass {
    pub fn new(
        id: PassId,
        rules: Rules,
        state: State,
        binding: Binding,
        findings: Findings,
        applied: Applied,
    ) -> Self {
        let journal = Journal::new(state);
        let mut plan = PlanGuard { surprises: applied.surprises, ..PlanGuard::default() };
        if rules.steps_as() != Purpose::Forecast {
            plan.binding = binding;
        }
        if rules.purpose == Purpose::Preview {
            let shown = Plan::new(&journal, rules.scope());
            plan.shown = Some(shown.resting_on(&journal, &rules.options().premises));
        }
        let mut cx = Cx::new(id, rules, journal, plan, applied.counts);
        cx.providers.survey = findings.survey.clone();
        Self {
            stage: Stage::New,
            repeat: None,
            real_state: cx.rules.is_dry().then(|| State::clone(&cx.journal)),
            touched_state: false,
            early_nodes: Vec::new(),
            declared: Declarations::new(cx.rules.clone(), &cx.journal, &findings),
            steps: Steps::default(),
            removals: Removals::new(applied.deleted_early),
            read_back: ReadBack::default(),
            readings: Readings::new(applied.read),
            places: Places::new(findings.same_place_is_used),
            doubts: Doubts::new(&cx.journal),
            cycles: Cycles::new(findings.unstable_holders),
            slots: Slots::default(),
            readers: Readers::new(findings.outsiders.clone()),
            cycle_reports: CycleReports::default(),
            refresh: Refresh::default(),
            renames: Renames::default(),
            adoption: None,
            cx,
        }
    }

    pub fn id(&self) -> PassId {
        self.cx.report.pass
    }

    pub fn rules(&self) -> &Rules {
        &self.cx.rules
    }

    pub fn receive(&mut self, message: ProgramMessage) {
        if let Some(NewMarker(id)) = intake::receive(&mut self.cx, &mut self.declared, message)
            && !self.cx.rules.is_silent()
        {
            self.removals.barrier.hold(Hold::Marker(id));
        }
    }

    pub fn is_halted(&self) -> bool {
        self.cx.halt.is_halted()
    }

    pub fn has_in_flight(&self, call: CallId) -> bool {
        self.cx.dispatcher.has_in_flight(call)
    }

    pub fn replied(&mut self, call: CallId, result: Result<Reply, ProviderError>) {
        if self.cx.rules.options().in_group && result.as_ref().is_ok_and(tells_of_unknowns) {
            (self.cx.has_foreign_unknowns, self.touched_state) = (true, true);
        }
        let delivery = self.cx.calls().replied(call, result);
        self.deliver(delivery);
    }

    /// Takes back a call that was dispatched but never left the outbox.
    pub fn withdraw(&mut self, call: CallId) {
        let delivery = self.cx.calls().withdraw(call);
        self.deliver(delivery);
    }

    /// Ignores another pass's.
    pub fn called_back(&mut self, id: CallbackId, result: Result<Value, String>) {
        let Some(to) = self.cx.commands.ended(id) else {
            return self.cx.computations.ended(&mut self.cx.scheduler, id, result);
        };
        let result = result.map_err(|cause| Problem::CallbackFailed(cause).into());
        self.deliver(Some(Delivery {
            to,
            response: Response(result.map(|_| Payload::CalledBack)),
        }));
    }

    /// Returns whether one was skipped instead, which may have woken something.
    pub(super) fn dispatch_commands(&mut self) -> bool {
        let Some(to) = self.cx.commands.dispatch(&self.cx.halt, &mut self.cx.report) else {
            return false;
        };
        self.deliver(Some(Delivery { to, response: Response(Err(Failure::Skipped)) }));
        true
    }

    pub fn woke(&mut self, timer: TimerId) {
        self.cx.scheduler.fire(timer);
    }

    pub fn allow_deletes(&mut self) {
        if let Stage::Holding { may_delete } = &mut self.stage {
            *may_delete = true;
        }
    }

    pub fn cancel(&mut self) {
        self.cx.halt(Halt::Cancelled);
    }

    /// For a diagnostic from outside the pass.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        if diagnostic.severity == Severity::Error {
            self.cx.abort(diagnostic);
        } else {
            self.cx.report.diagnose(diagnostic);
        }
    }

    pub fn waits(&self) -> Vec<Wait> {
        let Self { cx, declared, steps, cycles, removals, .. } = self;
        let (journal, scheduler, graph) = (&cx.journal, &cx.scheduler, &declared.graph);
        Waits { journal, scheduler, graph, steps, cycles, removals }.all()
    }

    pub(super) fn run(&mut self, task: Task) {
        match task {
            Task::Step(id) if self.stage != Stage::Declaring => self.early_nodes.push(id),
            Task::Step(id) => self.step(id).on_turn(),
            Task::Relink(id) => self.step(id).on_relink_turn(),
            Task::ResolveConflict(id) => self.step(id).on_conflict_turn(),
            Task::Removal(id) => self.removal(id).on_turn(),
            Task::ResumeRemoval(id) => self.removal(id).on_resume(),
            Task::Reading(ticket) => {
                let Self { cx, declared, readings, places, .. } = self;
                let delivery = readings.resume(cx, declared, &mut places.presence, ticket);
                self.deliver(delivery);
            }
            Task::CycleReport(ticket) => {
                self.report_cycle(|reports, cx, sources| reports.resume(cx, sources, ticket))
            }
            Task::Call(ticket) => {
                let delivery = self.cx.calls().resume(ticket);
                self.deliver(delivery);
            }
        }
    }

    fn deliver(&mut self, delivery: Option<Delivery>) {
        let Some(Delivery { to, response }) = delivery else { return };
        let Self { cx, declared, readings, places, read_back, doubts, .. } = self;
        match to {
            ReplyTo::Step(id) => self.step(id).on_response(response),
            ReplyTo::Removal(id) => self.removal(id).on_response(response),
            ReplyTo::Reading(ticket) => {
                let delivery =
                    readings.on_response(cx, declared, &mut places.presence, ticket, response);
                self.deliver(delivery);
            }
            ReplyTo::Presence(ticket) => places.presence.on_response(cx, ticket, response),
            ReplyTo::Evidence(ticket) => places.inquiries.on_response(cx, ticket, response),
            ReplyTo::ReadBack(ticket) => read_back.on_response(cx, ticket, response),
            ReplyTo::Refresh(ticket) => {
                self.refresh.on_response(cx, read_back, readings, ticket, response)
            }
            ReplyTo::Rename(ticket) => self.renames.on_response(ticket, response),
            ReplyTo::CycleReport(ticket) => self.report_cycle(|reports, cx, sources| {
                reports.on_response(cx, sources, ticket, response)
            }),
            ReplyTo::Adoption => {
                if let Some(adoption) = self.adoption.take() {
                    adoption.on_response(cx, doubts, response);
                }
            }
        }
    }

    pub(super) fn step(&mut self, id: NodeId) -> StepDriver<'_> {
        let Self {
            cx,
            steps,
            declared,
            removals,
            cycles,
            slots,
            readers,
            doubts,
            readings,
            places,
            read_back,
            ..
        } = self;
        StepDriver {
            id,
            cx,
            steps,
            declared,
            removals,
            cycles,
            slots,
            readers,
            doubts,
            readings,
            places,
            read_back,
        }
    }

    fn removal(&mut self, id: EntryId) -> RemovalDriver<'_> {
        let Self { cx, declared, removals, read_back, readings, places, .. } = self;
        RemovalDriver { id, cx, declared, removals, read_back, readings, places }
    }

    pub(super) fn deadlocked(&mut self, members: Vec<NodeId>, stuck: &HashSet<NodeId>) {
        // None of them may start while the providers are asked.
        self.steps.mark_deadlocked(&members);
        self.report_cycle(|reports, cx, sources| reports.begin(cx, sources, members, stuck));
    }

    /// Gives the cycle reports a turn, and fails the members of one that is finished.
    fn report_cycle(
        &mut self,
        turn: impl FnOnce(&mut CycleReports, &mut Cx, &Sources) -> Option<Deadlock>,
    ) {
        let is_stepping =
            |id| self.steps.is_under_way(id) && self.declared.graph[id].result.is_none();
        let sources = Sources {
            declared: &self.declared,
            deletes: &self.removals,
            is_stepping: &is_stepping,
        };
        if let Some(Deadlock { nodes, mut error }) =
            turn(&mut self.cycle_reports, &mut self.cx, &sources)
        {
            for id in nodes {
                self.step(id).fail(error.take());
            }
        }
    }
}

/// What is merely read has unknowns only if it is another stack's plan.
fn tells_of_unknowns(reply: &Reply) -> bool {
    let outputs = match reply {
        Reply::Returned(outputs) => outputs,
        Reply::Found(Some(object)) => &object.outputs,
        _ => return false,
    };
    outputs.values().any(Value::has_unknown)
}
