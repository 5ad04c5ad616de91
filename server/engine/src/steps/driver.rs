//! Takes one node's step from state to state, and hands each stretch the parts that it works on.

use std::sync::Arc;

use resmon_model::{EntryId, Kind, PropertyPath, Urn};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::cx::Cx;
use crate::base::response::Response;
use crate::base::scheduler::{Signal, Task};
use crate::cycles::readers::{Delay, Readers};
use crate::cycles::rounds::Cycles;
use crate::cycles::slots::{Filling, Slots};
use crate::declared::admit::{self, Inherited};
use crate::declared::declarations::Declarations;
use crate::declared::joins;
use crate::declared::needs::{Need, Via};
use crate::declared::node::{Impact, Outputs, Role};
use crate::delete::approve::DeleteStatus;
use crate::delete::read_back::ReadBack;
use crate::delete::removals::Removals;
use crate::doubts::Doubts;
use crate::ids::NodeId;
use crate::reading::places::Places;
use crate::reading::readings::Readings;
use crate::steps::attempt::Attempt;
use crate::steps::ending::Ending;
use crate::steps::import::Importer;
use crate::steps::prepare::Course;
use crate::steps::state::{Asked, Flow, Interruption, Next, StepState};
use crate::steps::table::Steps;
use crate::steps::waits::{Needs, check_needs};
use crate::steps::{
    adopt, ahead, create, existing, gone, harmed, import, make_room, prepare, relink, simple,
};

pub struct StepDriver<'a> {
    pub id: NodeId,
    pub cx: &'a mut Cx,
    pub steps: &'a mut Steps,
    pub declared: &'a mut Declarations,
    pub removals: &'a mut Removals,
    pub cycles: &'a mut Cycles,
    pub slots: &'a mut Slots,
    pub readers: &'a mut Readers,
    pub doubts: &'a mut Doubts,
    pub readings: &'a mut Readings,
    pub places: &'a mut Places,
    pub read_back: &'a ReadBack,
}

/// What the scheduler and the dispatcher have for a node.
impl StepDriver<'_> {
    pub fn on_turn(&mut self) {
        let id = self.id;
        if let StepState::AwaitingParent = self.steps.state(id) {
            let inherited = match admit::inherit(&self.declared.graph, id) {
                Ok(inherited) => inherited,
                Err(signal) => return self.cx.scheduler.wait(signal, Task::Step(id)),
            };
            if let Err(problem) = self.admit(inherited) {
                return self.fail(Some(problem.error()));
            }
        }
        if let StepState::AwaitingNeeds = self.steps.state(id) {
            match check_needs(&mut self.declared.graph, self.cycles, id) {
                Needs::Met => {}
                Needs::Pending(signal) => return self.cx.scheduler.wait(signal, Task::Step(id)),
                Needs::Failed(label) => return self.ending(id).skip(Reason::Needs(label)),
                Needs::Excused(cause) => return self.inherit_failure(cause),
            }
        } else if !self.steps.is_under_way(id) || self.is_asking() {
            return;
        }
        let before = self.steps.set_state(id, StepState::Running);
        let flow = self.begin(before);
        self.go_on(flow);
    }

    pub fn on_relink_turn(&mut self) {
        let (id, node) = (self.id, &self.declared.graph[self.id]);
        if node.outputs().is_none() || self.cx.halt.is_halted() {
            return;
        }
        // It holds a slot and is in a cycle, and both have called for a step at once.
        if self.is_asking() {
            return self.cx.scheduler.wait(Signal::Node(node.urn().clone()), Task::Relink(id));
        }
        if matches!(self.steps.state(id), StepState::LeftAlone)
            || self.cx.rules.answers_from_state() && node.is_stored()
        {
            return self.cycles.end_turn(&mut self.cx.scheduler, &self.declared.graph, id, false);
        }
        let before = self.steps.set_state(id, StepState::Running);
        let flow = self.relink(before);
        self.go_on(flow);
    }

    pub fn on_conflict_turn(&mut self) {
        if !self.cx.halt.is_halted() {
            self.steps.set_state(self.id, StepState::Running);
            let flow = make_room::resolve_conflict(&mut self.attempt());
            self.go_on(flow);
        }
    }

    pub fn on_response(&mut self, response: Response) {
        debug_assert!(self.is_asking(), "a response came for a step that has asked nothing");
        if let StepState::Asking(asked) = self.steps.set_state(self.id, StepState::Running) {
            let flow = self.resume(asked, response);
            self.go_on(flow);
        }
    }

    pub fn fail(&mut self, error: Option<Diagnostic>) {
        self.ending(self.id).fail(error);
    }

    /// For a node that only stands for its entry, as that is stored.
    pub fn leave_as_stored(&mut self) {
        self.ending(self.id).finish_stored(StepState::LeftAlone, false);
    }
}

impl StepDriver<'_> {
    fn is_asking(&self) -> bool {
        matches!(self.steps.state(self.id), StepState::Asking(_))
    }

    fn admit(&mut self, inherited: Inherited) -> Result<(), Problem> {
        let Self { id, cx, declared, .. } = self;
        admit::resolve_options(cx, declared, *id, inherited)?;
        if declared.graph[*id].is_stored() {
            admit::claim_entry(cx, declared, *id)?;
            self.removals.on_declared(cx, &declared.graph[*id]);
        }
        self.slots.link_tokens(*id, &mut declared.graph[*id])?;
        admit::list_needs(cx, declared, *id);
        self.steps.set_state(*id, StepState::AwaitingNeeds);
        cx.scheduler.wake(&Signal::Node(declared.graph[*id].urn().clone()));
        Ok(())
    }

    /// The node's entry, if other work has it or it is being deleted.
    fn busy_entry(&self) -> Option<EntryId> {
        let entry = self.declared.graph[self.id].entry;
        entry.filter(|id| self.cx.scheduler.is_locked(*id) || self.removals.is_scheduled(*id))
    }

    fn relink(&mut self, before: StepState) -> Flow {
        if let Some(entry) = self.busy_entry() {
            return Ok(Next::Park(Signal::Entry(entry)));
        }
        let Self { id, cx, declared, removals, steps, cycles, .. } = self;
        let attempt = &mut Attempt { id: *id, cx, declared, removals, record: steps.record(*id) };
        if relink::has_changed(attempt, cycles)? { self.begin(before) } else { Ok(Next::Unchanged) }
    }

    /// The top of a step.
    fn begin(&mut self, before: StepState) -> Flow {
        let Declarations { graph, selection, .. } = &mut *self.declared;
        let (id, node) = (self.id, &graph[self.id]);
        if !self.cx.halt.allows(Some(node.urn())) {
            return Ok(Next::Stop);
        }
        let is_targeted = selection.takes(node);
        match node.role.clone() {
            Role::Stored(_) => match self.busy_entry() {
                Some(entry) => Ok(Next::Park(Signal::Entry(entry))),
                None if !self.cx.dispatcher.has_room() => Ok(Next::Park(Signal::Room)),
                None if is_targeted => self.begin_stored(),
                None => Ok(simple::leave_alone(&mut self.attempt())),
            },
            Role::Function => simple::call_function(&mut self.attempt()),
            Role::Local | Role::Await | Role::Export | Role::FindProvider(_) | Role::Join(_) => {
                simple::pass_through(&mut self.attempt(), None)
            }
            Role::Outputs(component) => {
                let component = graph.id(&component).filter(|id| {
                    graph[*id].is(Kind::Component)
                        && !matches!(self.steps.state(*id), StepState::LeftAlone)
                });
                let entry = component.and_then(|id| graph[id].entry);
                simple::pass_through(&mut self.attempt(), entry)
            }
            Role::Slot => {
                let inputs = self.attempt().inputs()?;
                Ok(Next::Finish(self.slots.open(
                    &self.cx.journal,
                    &self.declared.graph,
                    id,
                    inputs,
                )))
            }
            Role::Fill => self.fill(),
            Role::Gone { .. } => {
                let inputs = self.attempt().inputs()?;
                let targets =
                    if let StepState::AwaitingDeletes(it) = before { Some(it) } else { None };
                gone::await_deletes(self.cx, self.declared, self.removals, id, inputs, targets)
            }
        }
    }

    fn begin_stored(&mut self) -> Flow {
        match self.readers.delay(self.cx, self.declared, self.cycles, self.slots, self.id) {
            Some(Delay::Until(signal)) => return Ok(Next::Park(signal)),
            Some(Delay::For(pause)) => return Ok(Next::BackOff(pause)),
            Some(Delay::NextPass) => return Ok(Next::Stop),
            None => {}
        }
        let Self { id, cx, declared, removals, steps, cycles, doubts, readings, places, .. } = self;
        joins::store(cx, &mut declared.graph, *id);
        declared.selection.check_needs(&cx.journal, &declared.graph, *id)?;
        let attempt = &mut Attempt { id: *id, cx, declared, removals, record: steps.record(*id) };
        if let Some(next) = ahead::read_members(attempt, cycles, readings) {
            return Ok(next);
        }
        if let Some(next) = ahead::assess_triggers(attempt, cycles, places) {
            return Ok(next);
        }
        match prepare::prepare(attempt, doubts)? {
            Course::Taken(next) => Ok(next),
            Course::Component(desired) => Ok(simple::record_component(attempt, doubts, &desired)),
            Course::Read(desired) => import::read_external(attempt, desired),
            Course::Import(desired) => import::import(attempt, desired),
            Course::New(desired) => create::create_new(attempt, doubts, desired),
            Course::Existing(desired, old) => {
                if old.kind == Kind::Managed && harmed::may_be_harmed(attempt, &old) {
                    harmed::read_back(attempt, old)
                } else if attempt.is_relinking() && old.object.id.is_none() {
                    relink::preview(attempt, *desired, &old)
                } else {
                    existing::begin(attempt, cycles, places, readings, desired, old)
                }
            }
        }
    }

    fn fill(&mut self) -> Flow {
        let inputs = self.attempt().inputs()?;
        if let Some(filled) = self.slots.begin_fill(&mut self.declared.graph, self.id, &inputs)? {
            self.ending(filled).finish(StepState::Done, Outputs::of(inputs.clone()));
        }
        let Self { cx, declared, cycles, slots, .. } = self;
        Ok(match slots.update_holders(&mut cx.scheduler, &mut declared.graph, cycles, inputs)? {
            Filling::Wait(signal) => Next::Park(signal),
            Filling::Done(outputs) => Next::Finish(outputs),
        })
    }

    /// Goes on from where the step asked its provider.
    fn resume(&mut self, asked: Asked, response: Response) -> Flow {
        let Self { id, cx, declared, removals, steps, cycles, doubts, readings, places, .. } = self;
        if let Asked::Creating(..) = asked {
            removals.create_ended(*id);
        }
        let attempt = &mut Attempt { id: *id, cx, declared, removals, record: steps.record(*id) };
        match asked {
            Asked::Invoking(call) => Ok(simple::on_returned(attempt, *call, response.returned()?)),
            Asked::ReadingAhead(entry) => {
                ahead::on_member_read(attempt, readings, &entry, response.found())
            }
            Asked::AssessingTrigger(trigger) => Ok(ahead::on_trigger_assessed(
                attempt,
                cycles,
                trigger,
                response.assessment()?.verdict,
            )),
            Asked::Retyping(old) => prepare::on_retyped(attempt, doubts, &old, response.found()?),
            Asked::Validating => {
                Ok(response.checked().map(|_| Next::FinishStored { partial: false })?)
            }

            Asked::ReadingBack(entry) => harmed::on_read(attempt, &entry, response.found()),
            Asked::JudgingHarm(check) => {
                let entry = check.entry.clone();
                let harm = check.on_response(attempt.cx, response)?;
                Ok(harmed::on_judged(attempt, &entry, harm))
            }

            Asked::ComparingProviders(it, former) => {
                existing::on_providers_compared(attempt, places, *it, &former, response.verdict()?)
            }
            Asked::Reading(entry) => existing::on_read(attempt, readings, &entry, response.found()),
            Asked::Diffing(it, forced) => existing::on_diffed(
                attempt,
                places,
                readings,
                *it,
                forced.map(|it| *it),
                response.assessment(),
            ),
            Asked::Updating(update) => {
                let node = &mut attempt.declared.graph[attempt.id];
                node.impact = node.impact.max(Impact::Changed);
                let before = attempt.live_entry();
                match update.record(attempt.cx, response) {
                    Ok(partial) => {
                        if let Some((before, after)) = before.zip(attempt.live_entry()) {
                            attempt.note_change(&before, &after.object);
                        }
                        Ok(Next::FinishStored { partial })
                    }
                    Err(failure) => harmed::on_failed_update(attempt, self.read_back, failure),
                }
            }
            Asked::ReadingAfterUpdate(entry, failure) => {
                harmed::on_read_after_update(attempt, &entry, *failure, response.found())
            }

            Asked::Checking(it) => {
                create::on_checked(attempt, doubts, places, it, response.checked()?)
            }
            Asked::CheckingLinks(it, inputs) => create::on_links_checked(
                attempt,
                doubts,
                places,
                *it,
                *inputs,
                response.assessment(),
            ),
            Asked::MakingRoom(inquiry) => make_room::on_response(attempt, *inquiry, response),
            Asked::Creating(draft, closing) => {
                create::on_created(attempt, doubts, draft, *closing, response.made())
            }
            Asked::AfterCreate(closing) => {
                create::on_called_back(attempt, *closing, response.called_back())
            }
            Asked::Adopting(it) => {
                adopt::on_found(attempt, doubts, readings, *it, response.found())
            }

            Asked::LookingUp(it) => {
                Importer { attempt, doubts, readings, places }.on_looked_up(*it, response.found()?)
            }
            Asked::DiffingImport(it) => Importer { attempt, doubts, readings, places }
                .on_diffed(*it, response.assessment()?.verdict),
            Asked::ReadingPresent(it, old) => Importer { attempt, doubts, readings, places }
                .on_present_read(*it, &old, response.found()),
            Asked::ComparingPresent(it, differing) => {
                Importer { attempt, doubts, readings, places }.on_compared(
                    *it,
                    &differing,
                    response.verdict(),
                )
            }
        }
    }

    fn go_on(&mut self, flow: Flow) {
        let id = self.id;
        let next = match flow {
            Ok(next) => next,
            Err(Interruption::Failed(failure)) => {
                return match failure.into_diagnostic() {
                    Some(error) if self.declared.graph[id].may_fail() => {
                        self.ending(id).excuse(error.message.into())
                    }
                    error => self.fail(error),
                };
            }
            Err(Interruption::Needs(urn)) => return self.add_need(urn),
            Err(Interruption::Uncomputed(computation)) => Next::Park(self.cx.compute(computation)),
        };
        match next {
            Next::Ask(asked) => {
                if let Asked::Creating(draft, _) = &asked {
                    self.removals.create_began(id, draft);
                }
                self.steps.set_state(id, StepState::Asking(asked));
            }
            Next::Park(signal) => self.park(signal.clone(), StepState::Parked(signal)),
            Next::Restart => {
                self.suspend(StepState::Running);
                self.cx.scheduler.push(self.task());
            }
            Next::Delete(batch, signal) => {
                self.removals.schedule(self.cx, batch);
                self.go_on(Ok(signal.map_or(Next::Restart, Next::Park)));
            }
            Next::AwaitDeletes(targets) => {
                if let Some(&target) = targets.last() {
                    self.park(Signal::Entry(target), StepState::AwaitingDeletes(targets));
                }
            }
            Next::Conflict => {
                self.suspend(StepState::Conflicted);
                self.cx.scheduler.wait(Signal::Quiet, Task::ResolveConflict(id));
            }
            Next::BackOff(duration) => {
                self.suspend(StepState::BackingOff);
                let task = self.task();
                self.cx.calls().sleep(duration, task);
            }
            Next::Finish(outputs) => self.ending(id).finish(StepState::Done, outputs),
            Next::FinishStored { partial } => {
                self.ending(id).finish_stored(StepState::Done, partial)
            }
            Next::LeaveAlone(Some(outputs)) => {
                self.ending(id).finish(StepState::LeftAlone, outputs)
            }
            Next::LeaveAlone(None) => self.leave_as_stored(),
            Next::Unchanged => {
                self.steps.set_state(id, StepState::Done);
                self.cycles.end_turn(&mut self.cx.scheduler, &self.declared.graph, id, false);
            }
            Next::Skip(reason) => self.ending(id).skip(reason),
            Next::Stop => {}
        }
    }

    /// No one has been told of the cause, so a node that cannot do without the result tells.
    fn inherit_failure(&mut self, cause: Arc<String>) {
        let node = &self.declared.graph[self.id];
        if node.may_fail() || matches!(node.role, Role::Await | Role::Local) {
            self.ending(self.id).excuse(cause);
        } else {
            self.fail(Some(Problem::ProviderFailed(String::clone(&cause)).error()));
        }
    }

    fn add_need(&mut self, urn: Urn) {
        let node = &mut self.declared.graph[self.id];
        if node.outputs().is_some() || node.needs.iter().any(|need| need.cut && need.urn == urn) {
            return self.fail(Some(Problem::ReadsAcrossCut(urn).error()));
        }
        let (at, path) = (PropertyPath::default(), PropertyPath::default());
        node.needs.push(Need::new(&urn, Via::Read { at, path, deferred: false }));
        self.suspend(StepState::AwaitingNeeds);
        self.steps.await_needs_again(&self.declared.graph, self.id);
        self.cycles.search_anew();
        self.cx.scheduler.push(Task::Step(self.id));
    }

    /// Unlocks the node's entry, so that its step can begin again later.
    fn suspend(&mut self, state: StepState) {
        let record = self.steps.record(self.id);
        record.state = state;
        self.cx.scheduler.unlock(&mut record.lock);
    }

    fn park(&mut self, signal: Signal, state: StepState) {
        self.suspend(state);
        self.cx.scheduler.wait(signal, self.task());
    }

    /// The task with which the step begins again.
    fn task(&self) -> Task {
        match self.declared.graph[self.id].outputs() {
            Some(_) => Task::Relink(self.id),
            None => Task::Step(self.id),
        }
    }

    fn attempt(&mut self) -> Attempt<'_> {
        let Self { id, cx, declared, removals, steps, .. } = self;
        Attempt { id: *id, cx, declared, removals, record: steps.record(*id) }
    }

    fn ending(&mut self, id: NodeId) -> Ending<'_> {
        let Self { cx, declared, cycles, removals, steps, .. } = self;
        Ending {
            id,
            cx,
            declared,
            cycles,
            barrier: &mut removals.barrier,
            record: steps.record(id),
        }
    }
}
