//! A run: which passes it takes, and in what order.

use std::sync::Arc;

use resmon_model::{
    Entry, Kind, LooseAddresses, Pending, Properties, StackName, State, UrnPatterns, Value,
};
use resmon_problem::{Diagnostic, Problem, Severity, Wait};

use crate::base::plan_guard::Binding;
use crate::base::providers::needs_program;
use crate::base::rules::{Purpose, Rules, Setup};
use crate::event::{Counts, Event, Outcome, Summary};
use crate::findings::{Applied, Findings};
use crate::ids::PassId;
use crate::io::{Effect, Input};
use crate::options::{Goal, Mode, RunOptions};
use crate::outbox::Outbox;
use crate::pass::ended::Ended;
use crate::pass::routing::Pass;
use crate::recording::Recording;
use crate::scope::{DeleteBeforeCreate, Scope};

const MOST_APPLIES: u32 = 5;
/// Failed commits after which the store is given up on.
const MOST_COMMIT_FAILURES: u32 = 3;

/// One run on one stack, from its lock being taken to its summary.
pub struct Run {
    setup: Arc<Setup>,
    phase: Phase,
    /// A survey or forecast that the current pass is waiting for.
    side_pass: Option<Box<Pass>>,
    /// A survey whose program is kept alive, because its hooks run around a destroy's deletes.
    hook_pass: Option<PassId>,
    binding: Binding,
    findings: Findings,
    applied: Applied,
    recording: Recording,
    outbox: Outbox,
    passes: u32,
    applies: u32,
    outputs: Properties,
    needs_consent: bool,
    cancelled: bool,
    commit_failures: u32,
}

enum Phase {
    Passing(Box<Pass>),
    /// With the state to apply to.
    Asking(Box<State>),
    /// Waits for the last commit.
    Finishing(Outcome, Counts),
    Finished,
}

impl Run {
    /// `state` must be valid. Poll at once: the run has effects before any input.
    pub fn new(stack: StackName, state: State, mut options: RunOptions) -> Self {
        let refusal = take_scope_of_plan(&state, &mut options)
            .and_then(|()| check_replaces(&state, &options.scope))
            .err();
        // These two promise that nothing changes unless all is as expected, so they look first.
        let has_promised = options.plan.is_some() || options.expect_no_changes;
        // A group has its order from its previews.
        if options.mode == Mode::Apply && (has_promised || options.in_group) {
            options.mode = Mode::PreviewThenApply;
        }
        let mut run = Self {
            binding: Binding { saved: options.plan.take().map(Arc::new), previewed: None },
            setup: Arc::new(Setup::new(stack, options, &state)),
            phase: Phase::Finishing(Outcome::Failed, Counts::default()),
            side_pass: None,
            hook_pass: None,
            findings: Findings::default(),
            applied: Applied::default(),
            recording: Recording::Open(Vec::new()),
            outbox: Outbox::default(),
            passes: 0,
            applies: 0,
            outputs: state.outputs().clone(),
            needs_consent: false,
            cancelled: false,
            commit_failures: 0,
        };
        match refusal {
            Some(refusal) => run.report(refusal.error()),
            None if run.needs_survey(&state) => run.begin(Purpose::Survey, state),
            None => run.begin(run.purpose_after_survey(), state),
        }
        run
    }

    /// Takes note of an input. Hand in all that are waiting before polling, so that their changes
    /// share a commit.
    pub fn handle(&mut self, input: Input) {
        match input {
            Input::Program(id, message) => {
                if id == PassId(1) {
                    self.recording.note(&message);
                }
                let Some(pass) = self.live_passes().find(|pass| pass.id() == id) else { return };
                pass.receive(message);
                // No pass follows this one, and the program may go on talking.
                if id == PassId(1) && pass.is_halted() {
                    self.recording = Recording::Unrepeatable;
                }
            }
            Input::Replied(call, result) => {
                if let Some(pass) = self.live_passes().find(|pass| pass.has_in_flight(call)) {
                    pass.replied(call, result);
                }
            }
            Input::CalledBack(id, result) => {
                self.live_passes().for_each(|pass| pass.called_back(id, result.clone()))
            }
            Input::Woke(timer) => self.live_passes().for_each(|pass| pass.woke(timer)),
            Input::Committed(Ok(())) => self.outbox.committed(),
            Input::Committed(Err(cause)) => self.commit_failed(&cause),
            Input::Confirmed(proceed) => {
                match std::mem::replace(&mut self.phase, Phase::Finished) {
                    Phase::Asking(state) if proceed => self.begin(Purpose::Apply, *state),
                    Phase::Asking(_) => {
                        self.phase = Phase::Finishing(Outcome::Declined, Counts::default())
                    }
                    other => self.phase = other,
                }
            }
            Input::MayDelete => self.live_passes().for_each(Pass::allow_deletes),
            Input::Report(diagnostic) => {
                // It may be that pass's program that has failed, which then needs no second error.
                if let (Severity::Error, Some(side)) = (diagnostic.severity, &mut self.side_pass) {
                    side.cancel();
                }
                self.report(diagnostic)
            }
            Input::Cancel(reason) => self.cancel(reason),
        }
    }

    /// Does a bounded amount of the work that the inputs allow, and returns its effects.
    pub fn poll(&mut self) -> Vec<Effect> {
        self.work_on_side_pass();
        self.work();
        // After a failed commit, one more try is made only when every result is in.
        if self.commit_failures == 0 || matches!(self.phase, Phase::Finishing(..)) {
            self.outbox.commit();
        }
        if let Phase::Finishing(outcome, counts) = self.phase
            && self.outbox.is_flushed()
        {
            if let Some(survey) = self.hook_pass {
                self.outbox.push(Effect::StopPass(survey, None));
            }
            self.outbox.push(Effect::Finished(Summary {
                outcome,
                counts,
                outputs: self.outputs.clone(),
            }));
            self.phase = Phase::Finished;
        }
        self.outbox.take_ready()
    }

    /// Whether `poll` stopped short. If so, let other tasks run and poll again.
    pub fn has_work(&self) -> bool {
        let over = |pass: &Pass| pass.is_over() && self.side_pass.is_none();
        self.outbox.is_delaying()
            || self.side_pass.as_ref().is_some_and(|pass| pass.has_work() || pass.is_over())
            || matches!(&self.phase, Phase::Passing(pass) if pass.has_work() || over(pass))
    }

    /// At an [`Effect::Confirm`], the outputs that the preview has planned.
    pub fn outputs(&self) -> &Properties {
        &self.outputs
    }

    /// At an [`Effect::Confirm`], whether the preview has anything to agree to.
    pub fn needs_consent(&self) -> bool {
        self.needs_consent
    }

    /// Who waits for what, in the passes that are under way.
    pub fn waits(&self) -> Vec<Wait> {
        let current = if let Phase::Passing(pass) = &self.phase { Some(pass) } else { None };
        current.into_iter().chain(&self.side_pass).flat_map(|pass| pass.waits()).collect()
    }

    fn live_passes(&mut self) -> impl Iterator<Item = &mut Pass> {
        let current = match &mut self.phase {
            Phase::Passing(pass) => Some(pass),
            _ => None,
        };
        current.into_iter().chain(&mut self.side_pass).map(|pass| &mut **pass)
    }

    /// Whether something has to be done before the program has said all that it wants.
    fn needs_survey(&self, state: &State) -> bool {
        let RunOptions { goal, mode, scope, run_program, planned_surveys, .. } =
            &self.setup.options;
        // One may be a typo, or stand for a name that an alias is about to give to some entry.
        let excludes_are_uncertain = || {
            let excludes = UrnPatterns::new(&scope.excludes);
            excludes.has_globs()
                || !excludes.literals_missing_from(state.entries().map(|it| &it.urn)).is_empty()
        };
        let is_new = state.entries().next().is_none() && state.intents().is_empty();
        let is_asked_for = match scope.delete_before_create {
            Some(DeleteBeforeCreate::Always) => true,
            // A preview asks for such a survey if it turns out to need one.
            _ if *planned_surveys => *mode == Mode::Apply,
            other => other.is_some(),
        };
        let deletes_early = || {
            (is_asked_for || scope.detect_renames) && !is_new
                || excludes_are_uncertain()
                || state.pending().values().any(|pending| *pending == Pending::Marked)
                || state.entries().any(|entry| entry.options.delete_before_create)
        };
        // What an interrupted run left is read before any step, and only the program has the
        // present credentials of an explicit provider. Some cannot be called at all without it.
        let needs_credentials = || {
            let is_explicit = |entry: &Arc<Entry>| {
                entry.kind == Kind::Provider
                    && !entry.urn.is_default_provider()
                    && entry.object.inputs.values().any(Value::has_secret)
            };
            let interrupted = !state.intents().is_empty() || !state.header().read_back.is_empty();
            interrupted && state.entries().any(is_explicit)
                || state.entries().any(|it| needs_program(it))
        };
        self.setup.options.has_program()
            && (*run_program || *goal == Goal::Up && (deletes_early() || needs_credentials()))
    }

    fn purpose_after_survey(&self) -> Purpose {
        if self.setup.options.mode == Mode::Apply { Purpose::Apply } else { Purpose::Preview }
    }

    fn begin(&mut self, purpose: Purpose, state: State) {
        self.phase = Phase::Passing(self.start_pass(purpose, state));
    }

    fn start_pass(&mut self, purpose: Purpose, state: State) -> Box<Pass> {
        self.passes += 1;
        let id = PassId(self.passes);
        let rules = Rules { setup: self.setup.clone(), purpose, follows_apply: self.applies > 0 };
        let (binding, findings, applied) =
            (self.binding.clone(), self.findings.clone(), self.applied.clone());
        let mut pass = Box::new(Pass::new(id, rules, state, binding, findings, applied));
        if pass.rules().has_program() {
            match &self.recording {
                Recording::Whole(messages) => {
                    messages.iter().for_each(|it| pass.receive(it.replay()))
                }
                _ => self.outbox.push(Effect::StartProgram(id, purpose.kind())),
            }
        }
        self.outbox.push(Effect::Event(Some(id), Event::PassBegan(purpose.kind())));
        pass
    }

    fn work_on_side_pass(&mut self) {
        let Some(side) = &mut self.side_pass else { return };
        side.work(&mut self.outbox);
        let Some(side) = self.side_pass.take_if(|side| side.is_over()) else { return };
        self.outbox.push(Effect::StopPass(side.id(), None));
        if let Phase::Passing(pass) = &mut self.phase {
            pass.side_pass_ended(side.rules().purpose, side.end());
        }
    }

    fn work(&mut self) {
        let Phase::Passing(pass) = &mut self.phase else { return };
        pass.work(&mut self.outbox);
        if let Some((purpose, state)) = pass.take_side_pass() {
            self.side_pass = Some(self.start_pass(purpose, state));
        } else if pass.is_over() {
            match &mut self.side_pass {
                Some(side) => side.cancel(),
                None => self.next_pass(),
            }
        }
    }

    fn next_pass(&mut self) {
        let Phase::Passing(pass) = std::mem::replace(&mut self.phase, Phase::Finished) else {
            return;
        };
        let (id, purpose, mut ended) = (pass.id(), pass.rules().purpose, pass.end());
        let (options, is_survey) = (&self.setup.options, purpose == Purpose::Survey);
        if options.expect_no_changes && !ended.failed && !ended.changed.is_empty() && !is_survey {
            let error = Problem::UnexpectedChanges(ended.changed.iter().cloned().collect()).error();
            self.outbox.push(Effect::Event(Some(id), Event::Diagnostic(error)));
            ended.failed = true;
        }
        let is_final = !ended.failed && ended.repeat.is_none();
        let plan = if is_final && !self.cancelled { ended.plan.take() } else { None };
        if plan.is_some() {
            self.outbox.push(Effect::Event(Some(id), Event::Previewed(ended.applied.counts)));
        }
        if is_survey && is_final && options.goal == Goal::Destroy {
            self.hook_pass = Some(id);
        } else {
            let to_save = if options.save_plan { plan.clone().map(Box::new) } else { None };
            self.outbox.push(Effect::StopPass(id, to_save));
        }
        self.binding.previewed = self.binding.previewed.take().or(plan.map(Arc::new));
        self.findings = std::mem::take(&mut ended.findings);
        if !is_survey {
            self.outputs = ended.outputs.clone();
        }
        if self.cancelled {
            self.finish(Outcome::Cancelled, &ended);
        } else if ended.failed {
            self.finish(Outcome::Failed, &ended);
        } else if purpose == Purpose::Apply {
            self.after_apply(ended);
        } else if ended.repeat.is_some() {
            self.begin(purpose, ended.state);
        } else if is_survey {
            self.begin(self.purpose_after_survey(), ended.state);
        } else {
            self.after_preview(ended);
        }
    }

    fn finish(&mut self, outcome: Outcome, ended: &Ended) {
        self.phase = Phase::Finishing(outcome, ended.applied.counts);
    }

    fn after_preview(&mut self, ended: Ended) {
        let RunOptions { mode, in_group, .. } = self.setup.options;
        self.needs_consent = ended.touched_state && ended.needs_consent;
        let would_be_the_same =
            matches!(self.recording, Recording::Whole(_)) || !self.setup.options.has_program();
        if mode == Mode::Preview || would_be_the_same && !ended.touched_state {
            self.finish(Outcome::Succeeded, &ended);
        } else if in_group || mode == Mode::PreviewThenAsk && self.needs_consent {
            self.outbox.push(Effect::Confirm);
            self.phase = Phase::Asking(Box::new(ended.state));
        } else {
            self.begin(Purpose::Apply, ended.state);
        }
    }

    fn after_apply(&mut self, ended: Ended) {
        self.applies += 1;
        if ended.repeat.is_none() {
            self.finish(Outcome::Succeeded, &ended);
        } else if self.applies < MOST_APPLIES {
            self.applied = ended.applied;
            self.begin(Purpose::Apply, ended.state);
        } else {
            self.finish(Outcome::Failed, &ended);
            let changed = ended.changed.into_iter().collect();
            self.report(Problem::NeverStable { passes: MOST_APPLIES, changed }.error());
        }
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        let fatal = diagnostic.severity == Severity::Error;
        match &mut self.phase {
            Phase::Passing(pass) => return pass.report(diagnostic),
            Phase::Finished => return,
            Phase::Asking(_) if fatal => {
                self.phase = Phase::Finishing(Outcome::Failed, Counts::default())
            }
            Phase::Finishing(outcome, _) if fatal => *outcome = Outcome::Failed,
            Phase::Asking(_) | Phase::Finishing(..) => {}
        }
        self.outbox.push(Effect::Event(None, Event::Diagnostic(diagnostic)));
    }

    fn cancel(&mut self, reason: String) {
        if self.cancelled || matches!(self.phase, Phase::Finishing(..) | Phase::Finished) {
            return;
        }
        self.cancelled = true;
        self.report(Problem::Cancelled(reason).warning());
        self.stop_everything();
        if let Phase::Asking(_) = self.phase {
            self.phase = Phase::Finishing(Outcome::Cancelled, Counts::default());
        }
    }

    fn stop_everything(&mut self) {
        let withdrawn = self.outbox.withdraw_operations();
        for pass in self.live_passes() {
            pass.cancel();
            withdrawn.iter().for_each(|call| pass.withdraw(*call));
        }
    }

    fn commit_failed(&mut self, cause: &str) {
        if !self.outbox.is_committing() {
            return;
        }
        self.outbox.commit_failed();
        self.commit_failures += 1;
        if self.commit_failures == 1 {
            self.report(Problem::CommitFailed(cause.into()).error());
            self.stop_everything();
        } else if self.commit_failures == MOST_COMMIT_FAILURES {
            for entry in self.outbox.abandon() {
                let id = entry.object.id.clone().unwrap_or_default();
                self.report(Problem::RecordLost { id }.error().about(&entry.urn));
            }
        }
    }
}

/// A saved plan brings the options that it was made with.
fn take_scope_of_plan(state: &State, options: &mut RunOptions) -> Result<(), Problem> {
    let Some(plan) = &options.plan else { return Ok(()) };
    if !plan.was_made_for(state) {
        return Err(Problem::PlanOutdated);
    }
    let others = plan.other_premises(state, &options.premises);
    if !others.is_empty() {
        return Err(Problem::PlanPremisesDiffer(others));
    }
    // What is read may come from the project file, and the plan's own choice stands.
    let but_reads = |scope: &Scope| Scope { refresh: false, skip_refresh: false, ..scope.clone() };
    let given = but_reads(&options.scope);
    if given != Scope::default() && given != but_reads(&plan.scope) {
        return Err(Problem::PlanOptionsDiffer);
    }
    options.scope = plan.scope.clone();
    Ok(())
}

fn check_replaces(state: &State, scope: &Scope) -> Result<(), Problem> {
    let loose = LooseAddresses::among(&scope.replaces);
    state.entries().try_for_each(|entry| loose.check(&entry.urn)).map_err(Problem::LooseReplace)
}
