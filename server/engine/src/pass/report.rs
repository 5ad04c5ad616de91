//! Steps, diagnostics, and who is to blame for a failure.

use std::mem::take;

use resmon_model::call::{Aftermath, Obstacle, ProviderError, Refusal};
use resmon_model::{Edges, Entry, EntryId, Kind, ROOT_TYPE, Urn};

use super::node::{NodeId, Phase};
use super::{Halt, Pass, Signal};
use crate::{
    Action, Diagnostic, Effect, Event, PassKind, PropertyChange, Severity, Step, StepStatus,
    Unanswered,
};

/// Keeps a step's event small, whatever the step depends on.
const DEPENDENCIES_REPORTED: usize = 100;

pub(super) type Fallible<T = ()> = Result<T, Trouble>;

pub(super) enum Trouble {
    Provider(ProviderError),
    Refusal(Box<Diagnostic>),
    /// The call was never made, because the pass has halted. There is nothing to report.
    Withdrawn,
}

impl From<Diagnostic> for Trouble {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refusal(Box::new(diagnostic))
    }
}

/// What fails if a piece of work does.
#[derive(Clone)]
pub(super) enum Owner {
    Node(NodeId),
    Removal(EntryId),
    /// Work of the pass itself, on this resource.
    Pass(Urn),
}

impl Trouble {
    pub fn as_provider_error(&self) -> Option<&ProviderError> {
        if let Self::Provider(error) = self { Some(error) } else { None }
    }

    pub fn into_diagnostic(self) -> Option<Diagnostic> {
        match self {
            Self::Provider(ProviderError { message, aftermath }) => {
                let error = Diagnostic::error(message);
                Some(match aftermath {
                    Aftermath::InDoubt => error
                        .hint("the change may or may not have been made; the next run finds out"),
                    Aftermath::Unfinished(_) => {
                        error.hint("the object exists and is recorded; the next run updates it")
                    }
                    Aftermath::Tainted(_) => {
                        error.hint("the object exists and is recorded; the next run replaces it")
                    }
                    Aftermath::Refused(Refusal {
                        obstacle: Obstacle::Throttled | Obstacle::Busy, ..
                    }) => error.hint("run again later, or give its package a `rate` and a `retry` under `providers` in resmon.yaml"),
                    _ => error,
                })
            }
            Self::Refusal(diagnostic) => Some(*diagnostic),
            Self::Withdrawn => None,
        }
    }
}

impl Pass {
    pub(super) fn settle(&mut self, owner: &Owner, result: Fallible) {
        let Err(trouble) = result else { return };
        let diagnostic = trouble.into_diagnostic();
        match owner {
            Owner::Node(id) => self.fail_node(*id, diagnostic),
            Owner::Removal(entry) => self.fail_removal(*entry, diagnostic),
            Owner::Pass(urn) => {
                diagnostic.into_iter().for_each(|diagnostic| self.fail(diagnostic.about(urn)))
            }
        }
    }

    /// Without a diagnostic, the cause lies elsewhere and has been reported there.
    pub(super) fn fail_node(&mut self, id: NodeId, diagnostic: Option<Diagnostic>) {
        let node = &mut self.nodes[id];
        let phase = std::mem::replace(&mut node.phase, Phase::Failed);
        if let Phase::Failed = phase {
            return;
        }
        let unanswered =
            if diagnostic.is_some() { Unanswered::Failed } else { Unanswered::Skipped };
        if let Some(mut diagnostic) = diagnostic {
            diagnostic.urn = diagnostic.urn.or(node.public_urn().cloned());
            diagnostic.source = diagnostic.source.or(node.registration.source.clone());
            self.fail(diagnostic);
        }
        // It never claimed its entry, which would now look dropped.
        if let Phase::Unplaced = phase {
            self.halt(Halt::Failed);
        }
        self.let_go(id);
        if let Some(request) = self.nodes[id].request.take().filter(|_| self.halt.is_none()) {
            self.answer(request, Err(unanswered));
        }
        self.program.casualties = true;
        self.jam_gate_for(id);
        self.fail_cycle_of(id);
        self.wake(&Signal::Node(self.nodes[id].urn().clone()));
    }

    /// Gives up on a node because something that it needs has failed.
    pub(super) fn skip_node(&mut self, id: NodeId, reason: String) {
        if self.nodes[id].is(Kind::Managed) && self.halt != Some(Halt::Cancelled) {
            let action = if self.nodes[id].entry.is_some() { Action::Same } else { Action::Create };

            let step = self.step_for(id, action, reason);
            self.close_step(step, StepStatus::Skipped);
        }
        self.fail_node(id, None);
    }

    /// Fails the run. Unless it was told to go on, nothing new starts.
    pub(super) fn fail(&mut self, diagnostic: Diagnostic) {
        self.diagnose(diagnostic);
        let goes_on = self.setup.options.continue_on_error && self.kind != PassKind::Survey;
        if !goes_on && !self.is_forecast() {
            self.halt(Halt::Failed);
        }
    }

    /// Fails the run, and nothing new starts.
    pub(super) fn abort(&mut self, diagnostic: Diagnostic) {
        self.diagnose(diagnostic);
        self.halt(Halt::Failed);
    }

    /// Reports it and goes on. An error still fails the run in the end.
    pub(super) fn diagnose(&mut self, diagnostic: Diagnostic) {
        let is_error = diagnostic.severity == Severity::Error;
        self.failed |= is_error;
        match &mut self.forecast {
            Some(forecast) if is_error => _ = forecast.failure.get_or_insert(diagnostic),
            Some(_) => {}
            None => self.effects.push(Effect::Event(Some(self.id), Event::Diagnostic(diagnostic))),
        }
    }

    pub(super) fn inform(&mut self, urn: Option<&Urn>, message: String) {
        self.diagnose(Diagnostic { urn: urn.cloned(), ..Diagnostic::new(Severity::Info, message) });
    }

    pub(crate) fn report_from_outside(&mut self, diagnostic: Diagnostic) {
        if diagnostic.severity == Severity::Error {
            self.abort(diagnostic)
        } else {
            self.diagnose(diagnostic)
        }
    }

    pub(super) fn step_for(&mut self, id: NodeId, action: Action, reason: String) -> Step {
        let edges = if action == Action::Same { Edges::default() } else { self.edges_of(id) };
        self.step_with(id, &edges, action, reason)
    }

    /// The same, for a node whose edges are at hand.
    pub(super) fn step_with(
        &mut self,
        id: NodeId,
        edges: &Edges,
        action: Action,
        reason: String,
    ) -> Step {
        let node = &self.nodes[id];
        let (registration, structural) =
            (node.registration.clone(), node.is(Kind::Component) || node.is(Kind::Provider));
        let step = self.new_step(registration.urn.clone(), action, reason);
        Step {
            dependencies: self.reported_dependencies(edges),
            source: registration.source.clone(),
            parent: registration.parent.clone(),
            structural,
            ..step
        }
    }

    pub(super) fn step_on(&mut self, entry: &Entry, action: Action, reason: String) -> Step {
        let parent = self.journal.urns(&entry.edges.parent).next().cloned();
        let structural = matches!(entry.kind, Kind::Component | Kind::Provider);
        let dependencies = self.reported_dependencies(&entry.edges);
        Step {
            parent,
            structural,
            dependencies,
            ..self.new_step(entry.urn.clone(), action, reason)
        }
    }

    fn reported_dependencies(&self, edges: &Edges) -> Vec<Urn> {
        self.journal.urns(&edges.dependencies).take(DEPENDENCIES_REPORTED).cloned().collect()
    }

    /// The stack's outputs are shown as those of its root, whether or not it has one.
    pub(super) fn report_outputs(&mut self, changes: Vec<PropertyChange>) {
        let stack = &self.setup.stack;
        if let Ok(root) =
            stack.urn(None, ROOT_TYPE, &format!("{}-{}", stack.project(), stack.stack()))
        {
            let step = self.new_step(root, Action::Update, "its outputs change".into());
            self.close_step(Step { changes, structural: true, ..step }, StepStatus::Done);
        }
    }

    fn new_step(&mut self, urn: Urn, action: Action, reason: String) -> Step {
        let (id, status, changes) = (self.next_serial(), StepStatus::Planned, Vec::new());
        Step {
            id,
            urn,
            action,
            status,
            reason,
            changes,
            early: false,
            source: None,
            parent: None,
            structural: false,
            dependencies: Vec::new(),
        }
    }

    /// The copy of an operation's step to close it with, since its details are shown at the start.
    pub(super) fn closing_copy(&self, step: &mut Step) -> Step {
        let details = (take(&mut step.changes), take(&mut step.dependencies));
        let mut copy = step.clone();
        let shown = if self.is_dry() { &mut copy } else { step };
        (shown.changes, shown.dependencies) = details;
        copy
    }

    pub(super) fn close_step(&mut self, step: Step, status: StepStatus) {
        let status =
            if status == StepStatus::Done && self.is_dry() { StepStatus::Planned } else { status };
        self.report_step(Step { status, ..step });
    }

    /// Closes an operation's step according to how its call went.
    pub(super) fn close_operation<T>(&mut self, step: Step, result: &Fallible<T>) {
        match result {
            Ok(_) => self.close_step(step, StepStatus::Done),
            Err(Trouble::Withdrawn) => {}
            Err(_) => self.close_step(step, StepStatus::Failed),
        }
    }

    pub(super) fn report_step(&mut self, step: Step) {
        let idle = matches!(step.action, Action::Same | Action::Read);
        if self.is_silent() || idle && self.knowledge.applies > 0 {
            return;
        }
        if !idle
            && !step.structural
            && matches!(step.status, StepStatus::Planned | StepStatus::Done)
        {
            self.changed.insert(step.urn.as_str().into());
        }
        self.knowledge.counts.add(&step);
        self.effects.push(Effect::Event(Some(self.id), Event::Step(step)));
    }
}
