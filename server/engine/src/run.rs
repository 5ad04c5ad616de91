//! A run: which passes it takes, and in what order.

use std::sync::Arc;

use resmon_model::{Entry, Kind, Pending, Properties, StackName, State, UrnPattern, Value};

use crate::outbox::Outbox;
use crate::pass::{Beside, Ended, Halt, Knowledge, Pass, Setup};
use crate::script::Script;
use crate::text::list;
use crate::{
    Counts, Diagnostic, Effect, Event, Goal, Input, Mode, Outcome, PassId, PassKind, RunOptions,
    Scope, Summary,
};

const MOST_APPLIES: u32 = 5;
/// Failed commits after which the store is given up on.
const MOST_COMMIT_FAILURES: u32 = 3;

/// One run on one stack, from its lock being taken to its summary.
pub struct Run {
    setup: Arc<Setup>,
    stage: Stage,
    /// A survey that the current pass is waiting for.
    beside: Option<Box<Pass>>,
    /// A survey whose program is kept alive, because its hooks run around a destroy's deletes.
    lingering: Option<PassId>,
    knowledge: Knowledge,
    script: Script,
    outbox: Outbox,
    passes: u32,
    outputs: Properties,
    cancelled: bool,
    commit_failures: u32,
}

enum Stage {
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
        let refusal = adopt_plan(&state, &mut options).err();
        // These two promise that nothing changes unless all is as expected, so they look first.
        if options.mode == Mode::Apply && (options.plan.is_some() || options.expect_no_changes) {
            options.mode = Mode::PreviewThenApply;
        }
        let mut run = Self {
            knowledge: Knowledge::new(&state, options.plan.take()),
            setup: Arc::new(Setup::new(stack, options)),
            stage: Stage::Finishing(Outcome::Failed, Counts::default()),
            beside: None,
            lingering: None,
            script: Script::Recording(Vec::new()),
            outbox: Outbox::default(),
            passes: 0,
            outputs: state.outputs().clone(),
            cancelled: false,
            commit_failures: 0,
        };
        match refusal {
            Some(refusal) => run.report(refusal),
            None if run.needs_survey(&state) => run.begin(PassKind::Survey, state),
            None => run.begin(run.kind_after_survey(), state),
        }
        run
    }

    /// Takes note of an input. Hand in all that are waiting before polling, so that their changes
    /// share a commit.
    pub fn handle(&mut self, input: Input) {
        match input {
            Input::Program(id, message) => {
                if id == PassId(1) {
                    self.script.note(&message);
                }
                self.live_passes()
                    .filter(|pass| pass.id() == id)
                    .for_each(|pass| pass.hear(message.clone()));
            }
            Input::Replied(call, result) => {
                if let Some(pass) = self.live_passes().find(|pass| pass.made(call)) {
                    pass.replied(call, result);
                }
            }
            Input::Woke(timer) => self.live_passes().for_each(|pass| pass.woke(timer)),
            Input::Committed(Ok(())) => self.outbox.committed(),
            Input::Committed(Err(cause)) => self.commit_failed(&cause),
            Input::Confirmed(proceed) => {
                match std::mem::replace(&mut self.stage, Stage::Finished) {
                    Stage::Asking(state) if proceed => self.begin(PassKind::Apply, *state),
                    Stage::Asking(_) => {
                        self.stage = Stage::Finishing(Outcome::Declined, Counts::default())
                    }
                    other => self.stage = other,
                }
            }
            Input::Report(diagnostic) => self.report(diagnostic),
            Input::Cancel(reason) => self.cancel(reason),
        }
    }

    /// Does a bounded amount of the work that the inputs allow, and returns its effects.
    pub fn poll(&mut self) -> Vec<Effect> {
        self.work_beside();
        self.work();
        // After a failed commit, one more try is made only when every result is in.
        if self.commit_failures == 0 || matches!(self.stage, Stage::Finishing(..)) {
            self.outbox.commit();
        }
        if let Stage::Finishing(outcome, counts) = self.stage
            && self.outbox.is_flushed()
        {
            self.lingering
                .into_iter()
                .for_each(|survey| self.outbox.push(Effect::StopPass(survey, None)));
            self.outbox.push(Effect::Finished(Summary {
                outcome,
                counts,
                outputs: self.outputs.clone(),
            }));
            self.stage = Stage::Finished;
        }
        self.outbox.take_ready()
    }

    /// Whether `poll` stopped short. If so, let other tasks run and poll again.
    pub fn has_work(&self) -> bool {
        let over = |pass: &Pass| pass.is_over() && self.beside.is_none();
        self.outbox.is_delaying()
            || self.beside.as_ref().is_some_and(|pass| pass.has_work() || pass.is_over())
            || matches!(&self.stage, Stage::Passing(pass) if pass.has_work() || over(pass))
    }

    fn live_passes(&mut self) -> impl Iterator<Item = &mut Pass> {
        let current = match &mut self.stage {
            Stage::Passing(pass) => Some(pass),
            _ => None,
        };
        current.into_iter().chain(&mut self.beside).map(|pass| &mut **pass)
    }

    /// Whether something has to be done before the program has said all that it wants.
    fn needs_survey(&self, state: &State) -> bool {
        let RunOptions { goal, scope, run_program, .. } = &self.setup.options;
        // It may be a typo, or stand for a name that an alias is about to give to some entry.
        let is_uncertain = |text| {
            let pattern = UrnPattern::new(text);
            pattern.is_glob() || !state.entries().any(|entry| pattern.matches(&entry.urn))
        };
        let deletes_early = || {
            scope.delete_before_create.is_some()
                || scope.detect_renames
                || scope.excludes.iter().any(|text| is_uncertain(text))
                || state.pending().values().any(|pending| *pending == Pending::Marked)
                || state.entries().any(|entry| entry.options.delete_before_create)
        };
        // What an interrupted run left is read before any step, and only the program has the
        // present credentials of an explicit provider.
        let needs_credentials = || {
            let is_explicit = |entry: &Arc<Entry>| {
                entry.kind == Kind::Provider
                    && !entry.urn.is_default_provider()
                    && entry.object.inputs.values().any(Value::has_secret)
            };
            let interrupted = !state.intents().is_empty() || !state.header().read_back.is_empty();
            interrupted && state.entries().any(is_explicit)
        };
        self.setup.options.has_program()
            && (*run_program || *goal == Goal::Up && (deletes_early() || needs_credentials()))
    }

    fn kind_after_survey(&self) -> PassKind {
        if self.setup.options.mode == Mode::Apply { PassKind::Apply } else { PassKind::Preview }
    }

    fn begin(&mut self, kind: PassKind, state: State) {
        let pass = self.new_pass(kind, state);
        self.stage = Stage::Passing(self.start(pass, kind));
    }

    fn new_pass(&mut self, kind: PassKind, state: State) -> Pass {
        self.passes += 1;
        Pass::new(PassId(self.passes), kind, self.setup.clone(), state, self.knowledge.clone())
    }

    /// `kind` is what the program and the client are told.
    fn start(&mut self, pass: Pass, kind: PassKind) -> Box<Pass> {
        let (id, mut pass) = (pass.id(), Box::new(pass));
        match &self.script {
            _ if !pass.has_program() => {}
            Script::Whole(messages) => {
                messages.iter().for_each(|message| pass.hear(message.clone()))
            }
            _ => self.outbox.push(Effect::StartProgram(id, kind)),
        }
        self.outbox.push(Effect::Event(Some(id), Event::PassBegan(kind)));
        pass
    }

    fn work_beside(&mut self) {
        let Some(survey) = &mut self.beside else { return };
        survey.work(&mut self.outbox);
        let Some(survey) = self.beside.take_if(|survey| survey.is_over()) else { return };
        self.outbox.push(Effect::StopPass(survey.id(), None));
        if let Stage::Passing(pass) = &mut self.stage {
            pass.surveyed(survey.end());
        }
    }

    fn work(&mut self) {
        let Stage::Passing(pass) = &mut self.stage else { return };
        pass.work(&mut self.outbox);
        if let Some((wanted, state)) = pass.take_request() {
            let beside = match wanted {
                Beside::Survey => self.new_pass(PassKind::Survey, state),
                Beside::Forecast => self.new_pass(PassKind::Preview, state).into_forecast(),
            };
            self.beside = Some(self.start(beside, PassKind::Survey));
        } else if pass.is_over() {
            match &mut self.beside {
                Some(survey) => survey.halt(Halt::Cancelled),
                None => self.next_pass(),
            }
        }
    }

    fn next_pass(&mut self) {
        let Stage::Passing(pass) = std::mem::replace(&mut self.stage, Stage::Finished) else {
            return;
        };
        let (id, kind, mut ended) = (pass.id(), pass.kind(), pass.end());
        let options = &self.setup.options;
        if options.expect_no_changes
            && !ended.failed
            && !ended.changed.is_empty()
            && kind != PassKind::Survey
        {
            let message =
                format!("no changes were expected, but there are some: {}", list(&ended.changed));
            self.outbox
                .push(Effect::Event(Some(id), Event::Diagnostic(Diagnostic::error(message))));
            ended.failed = true;
        }
        let plan = ended.plan.take().filter(|_| !ended.failed && !self.cancelled && !ended.repeat);
        if plan.is_some() {
            self.outbox.push(Effect::Event(Some(id), Event::Previewed(ended.knowledge.counts)));
        }
        if kind == PassKind::Survey
            && options.goal == Goal::Destroy
            && !ended.failed
            && !ended.repeat
        {
            self.lingering = Some(id);
        } else {
            self.outbox.push(Effect::StopPass(
                id,
                plan.as_ref().filter(|_| options.save_plan).cloned().map(Box::new),
            ));
        }
        self.knowledge.shown = self.knowledge.shown.take().or(plan.map(Arc::new));
        if kind != PassKind::Survey {
            self.outputs = ended.outputs.clone();
        }
        match kind {
            _ if self.cancelled => self.finish(Outcome::Cancelled, &ended),
            _ if ended.failed => self.finish(Outcome::Failed, &ended),
            PassKind::Survey => self.after_survey(ended),
            PassKind::Preview => self.after_preview(ended),
            PassKind::Apply => self.after_apply(ended),
        }
    }

    fn finish(&mut self, outcome: Outcome, ended: &Ended) {
        self.stage = Stage::Finishing(outcome, ended.knowledge.counts);
    }

    fn after_survey(&mut self, ended: Ended) {
        self.knowledge.census = ended.knowledge.census;
        self.knowledge.renames = ended.knowledge.renames;
        self.knowledge.word_is_spent = ended.knowledge.word_is_spent;
        self.begin(
            if ended.repeat { PassKind::Survey } else { self.kind_after_survey() },
            ended.state,
        );
    }

    fn after_preview(&mut self, ended: Ended) {
        let same_again =
            matches!(self.script, Script::Whole(_)) || !self.setup.options.has_program();
        self.knowledge.census = ended.knowledge.census.clone();
        self.knowledge.forecast = ended.knowledge.forecast.clone();
        self.knowledge.word_is_spent = ended.knowledge.word_is_spent;
        match self.setup.options.mode {
            _ if ended.repeat => {
                self.knowledge.restless = ended.knowledge.restless;
                self.begin(PassKind::Preview, ended.state);
            }
            Mode::Preview => self.finish(Outcome::Succeeded, &ended),
            _ if same_again && !ended.touched_state => self.finish(Outcome::Succeeded, &ended),
            Mode::PreviewThenAsk if ended.touched_state && ended.needs_consent => {
                self.outbox.push(Effect::Confirm);
                self.stage = Stage::Asking(Box::new(ended.state));
            }
            _ => self.begin(PassKind::Apply, ended.state),
        }
    }

    fn after_apply(&mut self, ended: Ended) {
        if !ended.repeat {
            return self.finish(Outcome::Succeeded, &ended);
        }
        if ended.knowledge.applies + 1 < MOST_APPLIES {
            self.knowledge = ended.knowledge;
            self.knowledge.applies += 1;
            self.knowledge.forecast = None;
            return self.begin(PassKind::Apply, ended.state);
        }
        self.finish(Outcome::Failed, &ended);
        let message =
            format!("still changing after {MOST_APPLIES} passes: {}", list(&ended.changed));
        self.report(
            Diagnostic::error(message)
                .hint("look for an input that is new on every run, such as a timestamp"),
        );
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        let fatal = diagnostic.severity == crate::Severity::Error;
        match &mut self.stage {
            Stage::Passing(pass) => return pass.report_from_outside(diagnostic),
            Stage::Finished => return,
            Stage::Asking(_) if fatal => {
                self.stage = Stage::Finishing(Outcome::Failed, Counts::default())
            }
            Stage::Finishing(outcome, _) if fatal => *outcome = Outcome::Failed,
            Stage::Asking(_) | Stage::Finishing(..) => {}
        }
        self.outbox.push(Effect::Event(None, Event::Diagnostic(diagnostic)));
    }

    fn cancel(&mut self, reason: String) {
        if self.cancelled || matches!(self.stage, Stage::Finishing(..) | Stage::Finished) {
            return;
        }
        self.cancelled = true;
        self.report(Diagnostic::warning(reason));
        self.stop_everything();
        if let Stage::Asking(_) = self.stage {
            self.stage = Stage::Finishing(Outcome::Cancelled, Counts::default());
        }
    }

    fn stop_everything(&mut self) {
        let withdrawn = self.outbox.withdraw_operations();
        for pass in self.live_passes() {
            pass.halt(Halt::Cancelled);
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
            self.report(Diagnostic::error(format!(
                "the state could not be written, so nothing more is started: {cause}"
            )));
            self.stop_everything();
        } else if self.commit_failures == MOST_COMMIT_FAILURES {
            for entry in self.outbox.abandon() {
                let id = entry.object.id.as_deref().unwrap_or_default();
                let lost = Diagnostic::error(format!(
                    "the latest record of the object with id `{id}` was not written"
                ));
                self.report(
                    lost.about(&entry.urn).hint("once the store works, see `resmon state pending`"),
                );
            }
        }
    }
}

/// A saved plan brings the options that it was made with.
fn adopt_plan(state: &State, options: &mut RunOptions) -> Result<(), Diagnostic> {
    let Some(plan) = &options.plan else { return Ok(()) };
    let remake = "make a new one with `resmon preview --save-plan`";
    if !plan.was_made_for(state) {
        return Err(Diagnostic::error(
            "the state has moved since the plan was saved, or it is another stack's",
        )
        .hint(remake));
    }
    // What is read may come from the project file, and the plan's own choice stands.
    let but_reads = |scope: &Scope| Scope { refresh: false, skip_refresh: false, ..scope.clone() };
    let given = but_reads(&options.scope);
    if given != Scope::default() && given != but_reads(&plan.scope) {
        let error = Diagnostic::error("the plan was saved with other targets or delete options");
        return Err(error.hint("leave those flags out, since the plan has its own").hint(remake));
    }
    options.scope = plan.scope.clone();
    Ok(())
}
