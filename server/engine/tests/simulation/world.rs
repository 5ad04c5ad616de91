//! Plays the daemon: carries out a run's effects in an order that a seed decides, plants a fault,
//! and checks what must hold at every step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use resmon_engine::edit::{self, Edit, Refusal};
use resmon_engine::{
    Action, CallId, Callback, CallbackId, Computation, Diagnostic, Effect, Event, Goal, Input,
    Outcome, PassId, PassKind, Plan, Run, RunOptions, Severity, Step, StepStatus, Summary, TimerId,
};
use resmon_model::call::{Call, Made, Obstacle, ProviderError, Reply, Request, SideEffect};
use resmon_model::{Change, Entry, Operation, Properties, State, Urn, Value, changed_paths};
use resmon_problem::{Problem, Reason};

use crate::cloud::{Cloud, refusal, text};
use crate::execution::Execution;
use crate::program::{Program, Thing, stack};

pub const NOTHING: [&str; 0] = [];
pub const HOME: &str = "home";
const BRIEF_CLASH: &str = "it already exists";

/// Runs a test for both kinds of program, each in a few orders.
pub fn both_ways(test: impl Fn(&mut World)) {
    (0..12).for_each(|seed| test(&mut World { awaits_each: seed % 2 == 1, ..World::new(seed) }));
}

/// The same for programs that await only where they have to.
pub fn each_world(test: impl Fn(&mut World)) {
    (0..12).for_each(|seed| test(&mut World::new(seed)));
}

#[derive(Clone)]
pub struct World {
    /// The place that a provider reaches unless its `server` or `zone` names another.
    pub cloud: Cloud,
    pub other_places: BTreeMap<String, Cloud>,
    /// Credentials in the environment lead every provider here, whatever its settings.
    pub account: Option<String>,
    /// The tokens that no longer work.
    pub withdrawn: BTreeSet<String>,
    /// Objects, by place and name, that may exist with no entry: retained, read or made by hand.
    pub left_behind: BTreeSet<(String, String)>,
    pub has_drifted: bool,
    /// For runs that are given none.
    pub config: Properties,
    /// What is on disk.
    pub state: State,
    pub random: Rng,
    /// Programs given as a list of things wait for each answer.
    pub awaits_each: bool,
    /// The next operation of this name, such as `create a`, is refused.
    pub refuse: Option<String>,
    /// An error hook asks for every failed operation to be tried again.
    pub hook_asks_retry: bool,
    /// Off for graphs too big to check after every commit.
    pub thorough: bool,
    pub most_unjoined: Option<usize>,
    pub most_queued: Option<usize>,
}

/// What goes wrong once a run has taken a given number of steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Cancel,
    CallRefused,
    /// Every create from here on is turned away.
    Throttled,
    /// One create finds its name taken, by something that is gone a moment later.
    BriefClash,
    /// The operation lands, but its reply is lost.
    ReplyLost,
    Unfinished,
    Tainted,
    /// An update lands, but is reported as failed, with the object as it stands.
    Observed,
    CommitFails,
    DiskFull,
    ProgramFails,
}

#[derive(Default)]
pub struct Report {
    /// `None` after a crash.
    pub summary: Option<Summary>,
    /// What the clouds did or refused, to each logical name: `create a`, `refused-delete b`.
    pub ops: Vec<String>,
    /// The entries whose objects were read.
    pub reads: Vec<String>,
    /// The creates that met a taken name or a full quota, and whether an object really has the name.
    pub clashes: Vec<(Urn, bool)>,
    pub steps: Vec<Step>,
    pub confirmations: usize,
    pub diagnostics: Vec<Diagnostic>,
    pub plan: Option<Plan>,
    pub executions: usize,
    pub computations: Vec<Computation>,
    pub changes: usize,
    pub most_at_once: usize,
    /// How many inputs the run was given.
    pub length: usize,
}

impl Report {
    pub fn succeeded(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| summary.outcome == Outcome::Succeeded)
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.diagnostics.iter().filter_map(|it| it.problem.as_deref())
    }

    pub fn has(&self, is_it: impl Fn(&Problem) -> bool) -> bool {
        self.problems().any(is_it)
    }

    pub fn text(&self) -> String {
        let lines = self.diagnostics.iter().map(|it| {
            let hints: Vec<String> = it.hints.iter().map(ToString::to_string).collect();
            format!("{:?} {:?} {:?}: {} {hints:?}\n", it.severity, it.urn, it.source, it.message)
        });
        lines.collect()
    }

    /// The operations of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> Vec<String> {
        assert!(self.succeeded(), "{:?}\n{}", self.ops, self.text());
        self.ops
    }

    /// The operations of a run that must have failed with one error, and said all of `words`.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Vec<String> {
        let errors = self.diagnostics.iter().filter(|it| it.severity == Severity::Error).count();
        assert!(
            !self.succeeded() && errors == 1 && words.iter().all(|word| self.text().contains(word)),
            "{:?}\n{}",
            self.ops,
            self.text()
        );
        self.ops
    }
}

enum Owed {
    /// With its result, once it has reached the cloud.
    Call(CallId, Call, Option<Result<Reply, ProviderError>>),
    Commit(Vec<Change>),
    Timer(TimerId),
    Callback(CallbackId, Callback),
    Confirmation,
}

struct Driver<'a> {
    world: &'a mut World,
    program: &'a Program,
    run: Run,
    owed: Vec<Owed>,
    executions: BTreeMap<PassId, Execution>,
    fault: Option<(usize, Fault)>,
    report: Report,
    /// What the latest preview said would be deleted.
    shown: Option<BTreeSet<Urn>>,
    /// The objects that this run has made, by URN and id.
    made: BTreeSet<(Urn, Option<String>)>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let state = State::new([seed as u8; 32]);
        Self {
            cloud: Cloud::default(),
            other_places: BTreeMap::new(),
            account: None,
            withdrawn: BTreeSet::new(),
            left_behind: BTreeSet::new(),
            has_drifted: false,
            config: Properties::new(),
            state,
            random: Rng::with_seed(seed),
            awaits_each: false,
            refuse: None,
            hook_asks_retry: false,
            thorough: true,
            most_unjoined: None,
            most_queued: None,
        }
    }

    pub fn up(&mut self, things: &[Thing]) -> Report {
        self.up_with(things, |_| {})
    }

    pub fn up_with(&mut self, things: &[Thing], set: impl FnOnce(&mut RunOptions)) -> Report {
        let mut options = RunOptions::default();
        set(&mut options);
        self.run(
            &Program {
                things: things.to_vec(),
                awaits_each: self.awaits_each,
                ..Program::default()
            },
            options,
            None,
        )
    }

    pub fn destroy(&mut self) -> Report {
        self.up_with(&[], |options| options.goal = Goal::Destroy)
    }

    pub fn edit(&mut self, resource: &str, edit: Edit) -> Result<(), Refusal> {
        edit::apply(self.state.clone(), resource, &edit).map(|edited| self.commit(edited.changes))
    }

    /// The place that an entry's object is in.
    pub fn place_of(&self, entry: &Entry) -> &str {
        let provider = entry.edges.provider.and_then(|id| self.state.entry(id));
        provider.map_or(HOME, |provider| place_name(&provider.object.inputs))
    }

    pub fn place(&mut self, name: &str) -> &mut Cloud {
        if name == HOME {
            return &mut self.cloud;
        }
        let id_salt = self.cloud.id_salt.map(|salt| salt.rotate_left(name.len() as u32) ^ 1 << 40);
        self.other_places.entry(name.into()).or_insert_with(|| Cloud::with_id_salt(id_salt))
    }

    pub fn places(&self) -> impl Iterator<Item = (&str, &Cloud)> {
        let others = self.other_places.iter().map(|(name, cloud)| (name.as_str(), cloud));
        [(HOME, &self.cloud)].into_iter().chain(others)
    }

    /// The object that an entry stands for, if it exists, and its place.
    pub fn object_of(&self, entry: &Entry) -> Option<(&Properties, &Cloud)> {
        let (_, cloud) = self.places().find(|(name, _)| *name == self.place_of(entry))?;
        Some((cloud.find(entry.urn.type_token(), &entry.object)?, cloud))
    }

    fn commit(&mut self, changes: Vec<Change>) {
        changes.into_iter().for_each(|change| self.state.apply(change));
        if self.thorough {
            assert_eq!(self.state.violations(), []);
        }
    }

    pub fn run(
        &mut self,
        program: &Program,
        mut options: RunOptions,
        fault: Option<(usize, Fault)>,
    ) -> Report {
        if options.config.is_empty() {
            options.config = self.config.clone();
        }
        (options.most_unjoined, options.most_queued) = (self.most_unjoined, self.most_queued);
        let run = Run::new(stack(), self.state.clone(), options);
        let (owed, executions, report, shown, made) = Default::default();
        let mut driver =
            Driver { world: self, program, run, owed, executions, fault, report, shown, made };
        driver.drive();
        driver.report
    }
}

impl Driver<'_> {
    fn drive(&mut self) {
        loop {
            self.run.poll().into_iter().for_each(|effect| self.carry_out(effect));
            if self.report.summary.is_some() {
                return assert!(
                    self.owed.iter().all(|it| matches!(
                        it,
                        Owed::Timer(_) | Owed::Confirmation | Owed::Callback(..)
                    )),
                    "finished with work in flight"
                );
            }
            assert!(
                self.report.length
                    < 10_000 + 100 * (self.program.things.len() + self.world.state.entries().len()),
                "it never ends"
            );
            let mut moved = self.run.has_work();
            for _ in 0..self.world.random.usize(usize::from(!moved)..4) {
                if self.strikes(Fault::Crash) {
                    return;
                }
                moved |= self.step();
            }
            let waits = || self.run.waits().iter().map(|it| format!("{it}\n")).collect::<String>();
            assert!(
                moved,
                "the run hangs\n{}{:?}\n{}",
                waits(),
                self.report.ops,
                self.report.text()
            );
        }
    }

    fn strikes(&mut self, fault: Fault) -> bool {
        let due = self
            .fault
            .is_some_and(|(step, planted)| planted == fault && step <= self.report.length);
        if due && ![Fault::DiskFull, Fault::Throttled].contains(&fault) {
            self.fault = None;
        }
        due
    }

    fn carry_out(&mut self, effect: Effect) {
        crate::pins::note(&effect);
        match effect {
            Effect::StartProgram(pass, _) => {
                self.report.executions += 1;
                self.executions.insert(pass, Execution::new(self.program, &mut self.world.random));
            }
            Effect::Answer(pass, request, answer) => {
                self.executions.get_mut(&pass).unwrap().hear(request, answer)
            }
            Effect::StopPass(pass, plan) => {
                self.executions.remove(&pass);
                self.report.plan = self.report.plan.take().or(plan.map(|plan| *plan));
            }
            Effect::Call(id, _, call) => {
                self.check_intent(&call.request);
                self.check_shown(&call.request);
                self.owed.push(Owed::Call(id, call, None));
                self.report.most_at_once = self
                    .report
                    .most_at_once
                    .max(self.owed.iter().filter(|it| matches!(it, Owed::Call(..))).count());
            }
            Effect::Commit(changes) => {
                assert!(
                    !self.owed.iter().any(|owed| matches!(owed, Owed::Commit(_))),
                    "two commits at once"
                );
                self.report.changes += changes.len();
                self.owed.push(Owed::Commit(changes));
            }
            Effect::Callback(id, _, callback) => {
                assert!(!self.executions.is_empty(), "no program could answer {callback:?}");
                self.owed.push(Owed::Callback(id, callback));
            }
            Effect::Sleep(timer, _) => self.owed.push(Owed::Timer(timer)),
            Effect::Settled { .. } => unreachable!("no run here is one of a group"),
            Effect::Confirm => {
                self.report.confirmations += 1;
                self.owed.push(Owed::Confirmation);
            }
            Effect::Event(_, Event::PassBegan(PassKind::Preview)) => {
                self.shown = Some(BTreeSet::new())
            }
            Effect::Event(_, Event::Step(step)) => {
                let deletes = matches!(
                    step.action,
                    Action::Delete | Action::DeleteReplaced | Action::Replace
                );
                if let Some(shown) = &mut self.shown {
                    let is_renamed =
                        matches!(&step.reason, Reason::Renamed(old) if shown.contains(old));
                    if deletes && step.status == StepStatus::Planned || is_renamed {
                        shown.insert(step.urn.clone());
                    }
                }
                self.report.steps.push(step);
            }
            Effect::Event(_, Event::Diagnostic(diagnostic)) => {
                assert!(diagnostic.code().is_some(), "{diagnostic:?}");
                if let (Some(shown), Some(Problem::Undecided(urns))) =
                    (&mut self.shown, diagnostic.problem.as_deref())
                {
                    shown.extend(urns.iter().cloned());
                }
                self.report.diagnostics.push(diagnostic)
            }
            Effect::Event(..) => {}
            Effect::Finished(summary) => self.report.summary = Some(summary),
        }
    }

    /// An operation's intent is on disk before it starts, and so is every result that it builds on.
    fn check_intent(&self, request: &Request) {
        let (Some(operation), state) = (request.operation(), &self.world.state) else { return };
        let intents = state.intents().iter().filter(|(_, intent)| intent.operation == operation);
        let entries = intents.filter_map(|(id, it)| it.draft.as_ref().or(state.entry(*id)));
        let is_its_own = |entry: &&Arc<Entry>| {
            let inputs = match request {
                Request::Create(create) => &create.inputs,
                _ => &entry.object.inputs,
            };
            Some(&entry.urn) == request.urn()
                && changed_paths(&entry.object.inputs, inputs).is_empty()
        };
        let own: Vec<_> = entries.filter(is_its_own).collect();
        assert!(!own.is_empty(), "no intent was committed for {request:?}");
        let is_grounded =
            |entry: &&Arc<Entry>| entry.edges.targets().all(|it| state.entry(it).is_some());
        assert!(operation != Operation::Create || own.iter().any(is_grounded));
    }

    /// A run that has previewed deletes nothing else, but what it has itself made from a value
    /// that was not final.
    fn check_shown(&self, request: &Request) {
        let (Request::Delete(delete), Some(shown)) = (request, &self.shown) else { return };
        let is_provisional = self.made.contains(&(delete.urn.clone(), delete.prior.id.clone()))
            && !self.report.has(|it| matches!(it, Problem::Harmed { repairing: true, .. }));
        // It may go before its entry has taken the new name that the preview showed it under.
        let was = Reason::Renamed(delete.urn.clone());
        let is_shown_renamed =
            self.report.steps.iter().any(|it| it.reason == was && shown.contains(&it.urn));
        assert!(
            shown.contains(&delete.urn) || is_shown_renamed || is_provisional,
            "the preview did not show the delete of {}: {:?}",
            delete.urn,
            self.report.ops
        );
    }

    /// Returns whether there was anything to do.
    fn step(&mut self) -> bool {
        if self.strikes(Fault::Cancel) {
            self.run.handle(Input::Cancel("planted cancel".into()));
            return true;
        }
        let talking: Vec<PassId> =
            self.executions.iter().filter(|(_, it)| it.has_more()).map(|(pass, _)| *pass).collect();
        let Some(choice) = self.world.random.choice(0..talking.len() + self.owed.len()) else {
            return false;
        };
        self.report.length += 1;
        let input = match talking.get(choice) {
            Some(pass) => {
                let crashes = self.strikes(Fault::ProgramFails);
                let execution = self.executions.get_mut(pass).unwrap();
                execution.lifetime = if crashes { 0 } else { execution.lifetime };
                Input::Program(*pass, execution.next())
            }
            None => match self.owed.swap_remove(choice - talking.len()) {
                Owed::Call(id, call, None) => {
                    let hook_asks_retry = self.world.hook_asks_retry;
                    let result =
                        self.call(&call).map_err(|it| ProviderError { hook_asks_retry, ..it });
                    self.owed.push(Owed::Call(id, call, Some(result)));
                    return true;
                }
                Owed::Call(id, _, Some(result)) => Input::Replied(id, result),
                Owed::Commit(_)
                    if self.strikes(Fault::CommitFails) || self.strikes(Fault::DiskFull) =>
                {
                    Input::Committed(Err("disk full".into()))
                }
                Owed::Commit(changes) => {
                    self.world.commit(changes);
                    Input::Committed(Ok(()))
                }
                Owed::Callback(id, callback) => Input::CalledBack(id, self.call_back(callback)),
                Owed::Timer(timer) => Input::Woke(timer),
                Owed::Confirmation => Input::Confirmed(true),
            },
        };
        self.run.handle(input);
        true
    }

    fn call_back(&mut self, callback: Callback) -> Result<Value, String> {
        let (label, urn, outputs) = match &callback {
            Callback::Compute(computation) => {
                self.report.computations.push(computation.clone());
                return crate::callbacks::compute(computation);
            }
            Callback::AfterCreate(urn, outputs) => {
                assert!(self.world.state.current(urn).unwrap().tainted, "{urn} is not on record");
                ("after-create", urn, outputs)
            }
            Callback::BeforeDelete(urn, outputs) => ("before-delete", urn, outputs),
        };
        assert!(self.world.cloud.by_id(text(outputs, "id")).is_some(), "{callback:?}");
        let label = format!("{label} {}", urn.name());
        if self.world.refuse.take_if(|it| *it == label).is_some() {
            return Err("planted failure".into());
        }
        self.report.ops.push(label);
        Ok(Value::Null)
    }

    fn call(&mut self, call: &Call) -> Result<Reply, ProviderError> {
        let (Some(operation), Some(urn)) = (call.request.operation(), call.request.urn()) else {
            if let Request::Read(read) = &call.request {
                self.report.reads.push(read.urn.name().into());
            }
            return if self.strikes(Fault::CallRefused) {
                Err(planted())
            } else {
                self.serve(call)
            };
        };
        let label = format!("{operation:?} {}", urn.name()).to_lowercase();
        let creates = operation == Operation::Create;
        let result = if self.strikes(Fault::CallRefused)
            || self.world.refuse.take_if(|it| *it == label).is_some()
        {
            Err(planted())
        } else if creates && self.strikes(Fault::Throttled) {
            Err(refusal(Obstacle::Throttled, "request limit exceeded".into()))
        } else if creates && self.strikes(Fault::BriefClash) {
            Err(refusal(Obstacle::NameTaken, BRIEF_CLASH.into()))
        } else {
            self.serve(call)
        };
        self.report.ops.push(if result.is_ok() { label } else { format!("refused-{label}") });
        match &result {
            Ok(Reply::Made(made)) if creates => {
                _ = self.made.insert((urn.clone(), made.id.clone()))
            }
            Err(ProviderError { side_effect: SideEffect::Refused(it), message, .. })
                if it.obstacle != Obstacle::Throttled =>
            {
                let is_held = it.obstacle == Obstacle::NameTaken && message != BRIEF_CLASH;
                self.report.clashes.push((urn.clone(), is_held))
            }
            _ => {}
        }
        self.spoil(result, creates)
    }

    /// The change has been made, but the provider cannot finish what it began, or say so.
    fn spoil(
        &mut self,
        result: Result<Reply, ProviderError>,
        creates: bool,
    ) -> Result<Reply, ProviderError> {
        if self.strikes(Fault::ReplyLost) {
            return Err(ProviderError::in_doubt("the provider died"));
        }
        let side_effect: fn(Box<Made>) -> SideEffect = if self.strikes(Fault::Unfinished) {
            SideEffect::Unfinished
        } else if self.strikes(Fault::Tainted) {
            SideEffect::Tainted
        } else if !creates && self.strikes(Fault::Observed) {
            SideEffect::Observed
        } else {
            return result;
        };
        let side_effect = match result? {
            Reply::Made(made) => side_effect(Box::new(made)),
            _ => SideEffect::Nothing,
        };
        Err(ProviderError::leaving(side_effect, "planted half-way failure"))
    }

    fn serve(&mut self, Call { provider, request, .. }: &Call) -> Result<Reply, ProviderError> {
        assert!(!provider.settings.keys().any(|it| ["__imported", "__ephemeral"].contains(&&**it)));
        let about_settings =
            matches!(request, Request::CheckSettings(_) | Request::DiffSettings(_));
        if !about_settings && self.world.withdrawn.contains(text(&provider.settings, "token")) {
            return Err(ProviderError::new("the token has been withdrawn"));
        }
        let place =
            self.world.account.clone().unwrap_or_else(|| place_name(&provider.settings).into());
        self.world.place(&place).serve(request)
    }
}

fn planted() -> ProviderError {
    ProviderError::new("planted failure")
}

/// `home` and `home.example` are two names of one server.
pub fn place_name(settings: &Properties) -> &str {
    let named =
        ["zone", "server"].into_iter().map(|key| text(settings, key)).find(|it| !it.is_empty());
    named.and_then(|name| name.split('.').next()).unwrap_or(HOME)
}
