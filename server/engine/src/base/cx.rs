//! The services of a pass, which every part is handed. None of them knows of any part.

use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::conventions::SOURCE_SETTING;
use resmon_model::{Edges, Entry, EntryId, Kind, Status, Urn};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::callbacks::{Commands, Computations};
use crate::base::dispatcher::{Calls, Dispatcher};
use crate::base::failure::{Failure, Fallible};
use crate::base::halt::{Halt, HaltState};
use crate::base::object_index::ObjectIndex;
use crate::base::plan_guard::PlanGuard;
use crate::base::providers::{ProviderSpecs, needs_program};
use crate::base::question::Question;
use crate::base::reporter::Reporter;
use crate::base::response::ReplyTo;
use crate::base::rules::Rules;
use crate::base::scheduler::{Scheduler, Signal};
use crate::base::stack_size::StackSize;
use crate::event::{Action, Counts, Objects, PropertyChange, Step};
use crate::expr::Computation;
use crate::ids::PassId;
use crate::journal::Journal;

/// Keeps a step's event small, whatever the step depends on.
const DEPENDENCIES_REPORTED: usize = 100;

pub struct Cx {
    pub rules: Rules,
    pub journal: Journal,
    pub index: ObjectIndex,
    pub scheduler: Scheduler,
    pub dispatcher: Dispatcher,
    pub commands: Commands,
    pub computations: Computations,
    pub providers: ProviderSpecs,
    pub plan: PlanGuard,
    pub halt: HaltState,
    pub report: Reporter,
    /// Another stack is going to change outputs that this pass has read.
    pub has_foreign_unknowns: bool,
    /// The user has been told that withheld secrets are taken to be unchanged.
    pub has_assumed: bool,
    size: StackSize,
}

impl Cx {
    pub fn new(
        pass: PassId,
        rules: Rules,
        journal: Journal,
        plan: PlanGuard,
        counts: Counts,
    ) -> Self {
        let dispatcher = Dispatcher::new(rules.options());
        Self {
            journal,
            index: ObjectIndex::default(),
            scheduler: Scheduler::default(),
            commands: Commands::new(dispatcher.parallel()),
            computations: Computations::default(),
            dispatcher,
            providers: ProviderSpecs::default(),
            plan,
            halt: HaltState::default(),
            report: Reporter::new(pass, rules.clone(), counts),
            has_foreign_unknowns: false,
            has_assumed: false,
            size: StackSize::default(),
            rules,
        }
    }

    pub fn calls(&mut self) -> Calls<'_> {
        let Self { dispatcher, rules, halt, journal, scheduler, report, .. } = self;
        Calls { dispatcher, rules, halt, journal, scheduler, report }
    }

    pub fn ask(&mut self, to: ReplyTo, question: Question) {
        self.calls().ask(to, question);
    }

    /// Asks an entry's own provider how its object stands.
    pub fn read(&mut self, to: ReplyTo, entry: &Entry) -> Fallible {
        let provider = self.provider_for(entry)?;
        self.ask(to, Question::read(provider, entry));
        Ok(())
    }

    /// Whether no call or callback is under way, or waits to be tried again.
    pub fn is_idle(&self) -> bool {
        self.dispatcher.is_idle()
            && !self.scheduler.has_timers()
            && self.commands.is_idle()
            && (self.computations.is_idle() || self.halt.is_cancelled())
    }

    /// Asks the program for a result that an evaluation has missed. Returns the signal to begin again on.
    #[must_use]
    pub fn compute(&mut self, computation: Computation) -> Signal {
        self.computations.ask(&mut self.report, computation)
    }

    pub fn provider(&mut self, id: Option<EntryId>) -> Fallible<Arc<ProviderSpec>> {
        let entry = id.and_then(|id| self.journal.entry(id)).ok_or(Problem::ProviderMissing)?;
        Ok(self.providers.spec(&self.rules, &self.journal, &mut self.report, entry)?)
    }

    /// The provider that an entry was made with, or for a provider, itself.
    pub fn provider_for(&mut self, entry: &Entry) -> Fallible<Arc<ProviderSpec>> {
        self.provider(if entry.urn.is_provider() { Some(entry.id) } else { entry.edges.provider })
    }

    /// Fails if the entry's provider lacks settings that only the program has.
    pub fn check_reach(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        let Some(provider) = self.journal.provider_of(entry).filter(|it| needs_program(it)) else {
            return Ok(());
        };
        let spec = self.providers.spec(&self.rules, &self.journal, &mut self.report, provider);
        spec.map(drop).map_err(|problem| problem.error().about(&entry.urn))
    }

    pub fn same_place(&self, one: Option<EntryId>, other: Option<EntryId>) -> bool {
        self.rules.same_place(&self.journal, one, other)
    }

    /// Records an object that has come to exist. Whatever held its URN becomes an old half.
    pub fn record_new_object(&mut self, entry: Entry) {
        self.halt.object_recorded(&entry.urn);
        self.index.add(&entry, true);
        self.journal.put_new(entry);
    }

    pub fn record_changed_object(&mut self, entry: Entry) {
        self.halt.object_recorded(&entry.urn);
        self.index.add(&entry, false);
        self.journal.put(entry);
    }

    pub fn halt(&mut self, halt: Halt) {
        if self.halt.raise(halt) {
            self.calls().requeue();
            self.scheduler.exhausted = false;
        }
    }

    /// Fails the run. Unless it was told to go on, nothing new starts.
    pub fn fail(&mut self, error: Diagnostic) {
        self.report.diagnose(error);
        let goes_on = !self.rules.is_survey()
            && (self.rules.options().continue_on_error || self.rules.is_silent());
        if !goes_on {
            self.halt(Halt::Failed);
        }
    }

    /// Fails the run if work on this resource, which is no node's step, has failed.
    pub fn fail_if(&mut self, result: Fallible, urn: &Urn) {
        if let Some(error) = result.err().and_then(|failure| failure.into_diagnostic()) {
            self.fail(error.about(urn));
        }
    }

    /// Fails the run, and nothing new starts.
    pub fn abort(&mut self, error: Diagnostic) {
        self.report.diagnose(error);
        self.halt(Halt::Failed);
    }

    /// Counts a resource's inputs or outputs. Past the stack's limit the run is aborted.
    pub fn hold(&mut self, urn: &Urn, bytes: usize) -> Fallible {
        let Err(problem) = self.size.note(urn, bytes, &self.rules.options().limits) else {
            return Ok(());
        };
        if !self.halt.is_halted() {
            self.abort(problem.error());
        }
        Err(Failure::Skipped)
    }

    pub fn warn(&mut self, urn: &Urn, problem: Problem) {
        self.report.diagnose(problem.warning().about(urn));
    }

    pub fn inform(&mut self, urn: &Urn, problem: Problem) {
        self.report.diagnose(problem.info().about(urn));
    }

    /// A step for an entry, as it is stored.
    pub fn step_on(&mut self, entry: &Entry, action: Action, reason: Reason) -> Step {
        Step {
            parent: self.journal.urns(&entry.edges.parent).next().cloned(),
            structural: matches!(entry.kind, Kind::Component | Kind::Provider),
            dependencies: self.reported_dependencies(&entry.edges),
            objects: (entry.kind == Kind::Managed && self.rules.reports_objects())
                .then(|| self.reported_objects(Some(entry), entry.edges.provider)),
            ..self.report.new_step(entry.urn.clone(), action, reason)
        }
    }

    pub fn reported_objects(
        &self,
        entry: Option<&Entry>,
        provider: Option<EntryId>,
    ) -> Box<Objects> {
        let provider = provider.and_then(|id| self.journal.entry(id));
        let source = provider.and_then(|it| it.object.inputs.get(SOURCE_SETTING)?.as_str());
        let object = entry.filter(|it| it.owns_object()).map(|it| it.object.clone());
        Box::new(Objects {
            entry: entry.map(|it| it.id),
            is_old_half: entry.is_some_and(|it| it.status == Status::Replaced),
            provider_source: source.map(String::from),
            provider: provider
                .map(|it| format!("{}::{}", it.urn, it.object.id.as_deref().unwrap_or_default())),
            is_protected: entry.is_some_and(|it| it.options.protect),
            before: object.clone(),
            after: object,
            partial: false,
        })
    }

    pub fn reported_dependencies(&self, edges: &Edges) -> Vec<Urn> {
        let dependencies = edges.dependencies.iter().flat_map(|id| self.journal.behind(id));
        self.journal.urns(dependencies).take(DEPENDENCIES_REPORTED).cloned().collect()
    }

    pub fn report_gone(&mut self, entry: &Entry) {
        let step = self.step_on(entry, Action::Refresh, Reason::ObjectGone);
        self.report.done(step.leading_to(false, || None));
    }

    pub fn report_drift(&mut self, entry: &Entry, changes: Vec<PropertyChange>) {
        let mut step = self.step_on(entry, Action::Refresh, Reason::ObjectChanged);
        // The entry has taken the reading already.
        if let Some(before) = step.objects.as_mut().and_then(|it| it.before.as_mut()) {
            for change in &changes {
                change.path.set(&mut Arc::make_mut(before).outputs, change.before.clone());
            }
        }
        self.report.done(Step { changes, ..step });
    }
}
