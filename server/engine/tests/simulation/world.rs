//! Plays the daemon: carries out a run's effects in an order that a seed decides, plants a fault,
//! and checks what must hold at every step.

use std::collections::BTreeMap;

use fastrand::Rng;
use resmon_engine::edit::{self, Edit, Refusal};
use resmon_engine::{
    CallId, Diagnostic, Effect, Event, Goal, Input, Outcome, PassId, Plan, Run, RunOptions,
    Severity, Step, Summary, TimerId,
};
use resmon_model::call::{ProviderError, Reply, Request};
use resmon_model::{Change, Operation, State};

use crate::cloud::Cloud;
use crate::execution::Execution;
use crate::program::{Program, Thing, stack};

pub const NOTHING: [&str; 0] = [];

/// Runs a test for both kinds of program, each in a few orders.
pub fn both_ways(test: impl Fn(&mut World)) {
    (0..12).for_each(|seed| test(&mut World { awaits_each: seed % 2 == 1, ..World::new(seed) }));
}

#[derive(Clone)]
pub struct World {
    pub cloud: Cloud,
    /// What is on disk.
    pub state: State,
    pub random: Rng,
    /// Programs given as a list of things wait for each answer.
    pub awaits_each: bool,
    /// The next operation of this name, such as `create a`, is refused.
    pub refuse: Option<String>,
    /// Off for graphs too big to check after every commit.
    pub thorough: bool,
}

/// What goes wrong once a run has taken a given number of steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Cancel,
    CallRefused,
    /// The operation lands, but its reply is lost.
    ReplyLost,
    Unfinished,
    Tainted,
    CommitFails,
    DiskFull,
    ProgramFails,
}

#[derive(Default)]
pub struct Report {
    /// `None` after a crash.
    pub summary: Option<Summary>,
    pub ops: Vec<String>,
    pub steps: Vec<Step>,
    pub diagnostics: Vec<Diagnostic>,
    pub plan: Option<Plan>,
    pub executions: usize,
    pub changes: usize,
    pub most_at_once: usize,
    /// How many inputs the run was given.
    pub length: usize,
}

impl Report {
    pub fn succeeded(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| summary.outcome == Outcome::Succeeded)
    }

    pub fn text(&self) -> String {
        let lines = self.diagnostics.iter().map(|it| {
            format!(
                "{:?} {:?} {:?}: {} {:?}\n",
                it.severity, it.urn, it.source, it.message, it.hints
            )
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
    Call(CallId, Request, Option<Result<Reply, ProviderError>>),
    Commit(Vec<Change>),
    Timer(TimerId),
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
}

impl World {
    pub fn new(seed: u64) -> Self {
        let state = State::new([seed as u8; 32]);
        Self {
            cloud: Cloud::default(),
            state,
            random: Rng::with_seed(seed),
            awaits_each: false,
            refuse: None,
            thorough: true,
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
                preamble: Vec::new(),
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

    fn commit(&mut self, changes: Vec<Change>) {
        changes.into_iter().for_each(|change| self.state.apply(change));
        if self.thorough {
            assert_eq!(self.state.violations(), []);
        }
    }

    pub fn run(
        &mut self,
        program: &Program,
        options: RunOptions,
        fault: Option<(usize, Fault)>,
    ) -> Report {
        self.cloud.log.clear();
        let run = Run::new(stack(), self.state.clone(), options);
        let (owed, executions, report) = Default::default();
        let mut driver = Driver { world: self, program, run, owed, executions, fault, report };
        driver.drive();
        Report { ops: driver.world.cloud.log.clone(), ..driver.report }
    }
}

impl Driver<'_> {
    fn drive(&mut self) {
        loop {
            self.run.poll().into_iter().for_each(|effect| self.carry_out(effect));
            if self.report.summary.is_some() {
                return assert!(
                    self.owed.iter().all(|it| matches!(it, Owed::Timer(_) | Owed::Confirmation)),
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
            assert!(moved, "the run hangs\n{:?}\n{}", self.world.cloud.log, self.report.text());
        }
    }

    fn strikes(&mut self, fault: Fault) -> bool {
        let due = self
            .fault
            .is_some_and(|(step, planted)| planted == fault && step <= self.report.length);
        if due && fault != Fault::DiskFull {
            self.fault = None;
        }
        due
    }

    fn carry_out(&mut self, effect: Effect) {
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
                self.owed.push(Owed::Call(id, call.request, None));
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
            Effect::Sleep(timer, _) => self.owed.push(Owed::Timer(timer)),
            Effect::Confirm => self.owed.push(Owed::Confirmation),
            Effect::Event(_, Event::Step(step)) => self.report.steps.push(step),
            Effect::Event(_, Event::Diagnostic(diagnostic)) => {
                self.report.diagnostics.push(diagnostic)
            }
            Effect::Event(..) => {}
            Effect::Finished(summary) => self.report.summary = Some(summary),
        }
    }

    /// An operation's intent is on disk before it starts, and so is every result that it builds on.
    fn check_intent(&self, request: &Request) {
        let (Some(operation), state) = (request.operation(), &self.world.state) else { return };
        let mut intents =
            state.intents().iter().filter(|(_, intent)| intent.operation == operation);
        let entry = intents.find_map(|(id, it)| {
            it.draft.as_ref().or(state.entry(*id)).filter(|entry| Some(&entry.urn) == request.urn())
        });
        let entry = entry.unwrap_or_else(|| panic!("no intent was committed for {request:?}"));
        assert!(
            operation != Operation::Create
                || entry.edges.targets().all(|target| state.entry(target).is_some())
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
                Owed::Call(id, request, None) => {
                    let result = self.call(&request);
                    self.owed.push(Owed::Call(id, request, Some(result)));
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
                Owed::Timer(timer) => Input::Woke(timer),
                Owed::Confirmation => Input::Confirmed(true),
            },
        };
        self.run.handle(input);
        true
    }

    fn call(&mut self, request: &Request) -> Result<Reply, ProviderError> {
        let label = request
            .operation()
            .zip(request.urn())
            .map(|(operation, urn)| format!("{operation:?} {}", urn.name()).to_lowercase());
        if self.strikes(Fault::CallRefused)
            || label.is_some()
                && self.world.refuse.take_if(|it| Some(&*it) == label.as_ref()).is_some()
        {
            self.world.cloud.log.extend(label.map(|label| format!("refused-{label}")));
            Err(ProviderError::new("planted failure"))
        } else if label.is_some() && self.strikes(Fault::ReplyLost) {
            _ = self.world.cloud.serve(request);
            Err(ProviderError::in_doubt("the provider died"))
        } else if label.is_some() && self.strikes(Fault::Unfinished) {
            self.world.cloud.serve_badly(request, false)
        } else if label.is_some() && self.strikes(Fault::Tainted) {
            self.world.cloud.serve_badly(request, true)
        } else {
            self.world.cloud.serve(request)
        }
    }
}
