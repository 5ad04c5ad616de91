//! The end of a step: its result is published to the program, and to the nodes that wait for it.

use std::sync::Arc;

use resmon_model::{Kind, Size, Value};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::halt::Halt;
use crate::base::scheduler::Signal;
use crate::cycles::rounds::Cycles;
use crate::declared::declarations::Declarations;
use crate::declared::graph::internal_name;
use crate::declared::node::{Failed, Impact, Outputs, ProgramRequest, Role};
use crate::delete::barrier::{CreateBarrier, Hold};
use crate::event::{Action, StepStatus};
use crate::ids::NodeId;
use crate::program::{Answer, Unanswered};
use crate::steps::state::StepState;
use crate::steps::table::Record;
use crate::steps::typos;

pub struct Ending<'a> {
    pub id: NodeId,
    pub cx: &'a mut Cx,
    pub declared: &'a mut Declarations,
    pub cycles: &'a mut Cycles,
    pub barrier: &'a mut CreateBarrier,
    pub(super) record: &'a mut Record,
}

impl Ending<'_> {
    /// With what its entry holds.
    pub fn finish_stored(self, state: StepState, partial: bool) {
        let node = &self.declared.graph[self.id];
        let entry = self.declared.graph.entry(&self.cx.journal, self.id).cloned();
        if let Some(entry) = &entry {
            if entry.kind == Kind::Provider && matches!(state, StepState::Done) {
                self.cx.providers.use_stored(entry);
            }
            if !self.cx.rules.is_survey() && node.outputs().is_none() {
                for typo in typos::in_options(entry) {
                    self.cx.report.diagnose(node.warning(typo));
                }
            }
        }
        let object = entry.map(|entry| entry.object.clone()).unwrap_or_default();
        self.finish(state, Outputs { object, partial });
    }

    pub fn finish(mut self, state: StepState, outputs: Outputs) {
        let id = self.id;
        if let StepState::Done = state
            && let Err(failure) = self.check_size(&outputs)
        {
            return self.fail(failure.into_diagnostic());
        }
        self.record.state = state;
        self.record.earlier.has_begun_relink = false;
        self.cx.scheduler.unlock(&mut self.record.lock);
        if !self.declared.graph[id].is_stored() {
            self.pass_on_upstream();
        }
        self.answer(&outputs);
        let Self { cx, declared, cycles, barrier, .. } = self;
        let node = &mut declared.graph[id];
        if let Some(given) = &mut node.given {
            given.share_with(&outputs.object.inputs);
        }
        if node.request == ProgramRequest::Answered
            && node.outputs().is_some_and(|before| before.object.outputs != outputs.object.outputs)
        {
            cycles.answer_went_stale(cx.rules.steps_as(), id, node.urn());
        }
        node.result = Some(Ok(outputs));
        barrier.release(&mut cx.scheduler, Hold::Marker(id));
        if node.cut.is_some() {
            cycles.end_turn(&mut cx.scheduler, &declared.graph, id, true);
        }
        cx.scheduler.wake(&Signal::Node(declared.graph[id].urn().clone()));
    }

    /// An object is on record by now, whole, so a refusal loses nothing.
    fn check_size(&mut self, outputs: &Outputs) -> Fallible {
        let size = Size::of_all(&outputs.object.outputs);
        self.cx.rules.options().limits.check(size).map_err(Problem::OutputsTooLarge)?;
        self.cx.hold(self.declared.graph[self.id].urn(), size.bytes)
    }

    /// A node with no entry stands for what it reads.
    fn pass_on_upstream(&mut self) {
        let graph = &mut self.declared.graph;
        let entries = graph.edges_of(&self.cx.journal, self.id).dependencies;
        let upstream = graph.needed(self.id).filter(|(_, node)| !node.is_structural());
        let impact = upstream.map(|(_, node)| node.impact).max().unwrap_or(Impact::Same);
        graph[self.id].edge_targets.extend(entries);
        graph[self.id].impact = if impact == Impact::Replaced { Impact::Changed } else { impact };
    }

    fn answer(&mut self, Outputs { object, partial }: &Outputs) {
        let Self { id, cx, declared, cycles, .. } = self;
        let ProgramRequest::Open(request) = declared.graph[*id].request else { return };
        declared.graph[*id].request = ProgramRequest::Answered;
        let object = cycles.outputs_to_show(cx, &declared.graph, *id, object.clone());
        let answer = match (&declared.graph[*id].role, declared.provider_of(cx, *id).ok()) {
            (Role::Await, _) => {
                Answer::Value(object.outputs.get("value").cloned().unwrap_or(Value::Null))
            }
            (Role::FindProvider(_), Some(provider)) => Answer::Provider(provider),
            (_, provider) => Answer::Resource { object, partial: *partial, provider },
        };
        declared.program.answer(&mut cx.report, request, Ok(answer));
    }

    /// Gives up on the node, because something that it needs has failed.
    pub fn skip(self, reason: Reason) {
        let node = &self.declared.graph[self.id];
        if node.is(Kind::Managed) && !self.cx.halt.is_cancelled() {
            let action = if node.entry.is_some() { Action::Same } else { Action::Create };
            let step = self.declared.step_for(self.cx, self.id, action, reason);
            self.cx.report.step(step, StepStatus::Skipped);
        }
        self.fail(None);
    }

    /// For a function that may fail and has, and for what only passes its result on.
    pub fn excuse(self, cause: Arc<String>) {
        let Self { id, cx, declared, cycles, record, .. } = self;
        let node = &mut declared.graph[id];
        record.state = StepState::Failed;
        if let ProgramRequest::Open(request) = node.request {
            node.request = ProgramRequest::None;
            declared.program.answer(
                &mut cx.report,
                request,
                Ok(Answer::Failure(String::clone(&cause))),
            );
        }
        node.result = Some(Err(Failed { excused: Some(cause) }));
        cycles.member_failed(&mut cx.scheduler, id);
        cx.scheduler.wake(&Signal::Node(node.urn().clone()));
    }

    /// Without an error, the cause lies elsewhere and has been reported there.
    pub fn fail(self, error: Option<Diagnostic>) {
        let Self { id, cx, declared, cycles, barrier, record } = self;
        let before = std::mem::replace(&mut record.state, StepState::Failed);
        if let StepState::Failed = before {
            return;
        }
        let node = &mut declared.graph[id];
        node.result = Some(Err(Failed::default()));
        let unanswered = if error.is_some() { Unanswered::Failed } else { Unanswered::Skipped };
        if let Some(mut error) = error {
            error.urn = error.urn.or(node.public_urn().cloned());
            error.source = error.source.or(node.registration.source.clone());
            cx.fail(error);
        }
        // It never claimed its entry, which would now look dropped.
        if let StepState::AwaitingParent = before {
            cx.halt(Halt::Failed);
        }
        cx.scheduler.unlock(&mut record.lock);
        let urn = node.urn().clone();
        if let ProgramRequest::Open(request) = node.request {
            node.request = ProgramRequest::None;
            if !cx.halt.is_halted() {
                declared.program.answer(&mut cx.report, request, Err(unanswered));
            }
        }
        declared.program.has_failed_nodes = true;
        barrier.fail(&mut cx.scheduler, Hold::Marker(id), Some(internal_name(&urn)));
        cycles.member_failed(&mut cx.scheduler, id);
        cx.scheduler.wake(&Signal::Node(urn));
    }
}
