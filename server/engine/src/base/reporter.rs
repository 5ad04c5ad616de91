//! All that a pass sends out, in order. It numbers steps, calls and timers, and counts the steps.

use std::collections::BTreeSet;
use std::mem::take;

use resmon_model::Urn;
use resmon_problem::{Changed, Diagnostic, Reason, Severity};

use crate::base::failure::{Failure, Fallible};
use crate::base::rules::{Purpose, Rules};
use crate::event::{Action, Counts, Event, Step, StepStatus};
use crate::ids::PassId;
use crate::io::Effect;

pub struct Reporter {
    pub pass: PassId,
    rules: Rules,
    effects: Vec<Effect>,
    last_id: u64,
    pub counts: Counts,
    /// Complete only in a pass whose error could list it.
    pub changed: BTreeSet<Changed>,
    has_error: bool,
    /// A forecast tells no one of its errors, and keeps the first.
    pub withheld_error: Option<Diagnostic>,
}

impl Reporter {
    pub fn new(pass: PassId, rules: Rules, counts: Counts) -> Self {
        Self {
            pass,
            rules,
            effects: Vec::new(),
            last_id: u64::from(pass.0) << 32,
            counts,
            changed: BTreeSet::new(),
            has_error: false,
            withheld_error: None,
        }
    }

    /// Unique in the run.
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Effect> {
        self.effects.drain(..)
    }

    pub fn has_error(&self) -> bool {
        self.has_error
    }

    /// An error fails the run in the end, but halts nothing.
    pub fn diagnose(&mut self, diagnostic: Diagnostic) {
        let is_error = diagnostic.severity == Severity::Error;
        self.has_error |= is_error;
        if self.rules.purpose != Purpose::Forecast {
            self.emit(Effect::Event(Some(self.pass), Event::Diagnostic(diagnostic)));
        } else if is_error {
            self.withheld_error.get_or_insert(diagnostic);
        }
    }

    pub fn new_step(&mut self, urn: Urn, action: Action, reason: Reason) -> Step {
        Step {
            id: self.next_id(),
            urn,
            action,
            status: StepStatus::Planned,
            reason,
            changes: Vec::new(),
            early: false,
            source: None,
            parent: None,
            structural: false,
            dependencies: Vec::new(),
            objects: None,
        }
    }

    /// Splits off the copy of an operation's step to close it with. Its details are shown once:
    /// at the start, or in a dry pass, which has no start, at the end.
    pub fn closing_copy(&self, step: &mut Step) -> Step {
        let details = (take(&mut step.changes), take(&mut step.dependencies));
        let mut copy = step.clone();
        let shown = if self.rules.is_dry() { &mut copy } else { step };
        (shown.changes, shown.dependencies) = details;
        copy
    }

    pub fn done(&mut self, step: Step) {
        let status = if self.rules.is_dry() { StepStatus::Planned } else { StepStatus::Done };
        self.step(step, status);
    }

    /// Closes an operation's step according to how its call went.
    pub fn close<T>(&mut self, step: Step, result: &Fallible<T>) {
        match result {
            Ok(_) => self.done(step),
            Err(Failure::Skipped) => {}
            Err(_) => self.step(step, StepStatus::Failed),
        }
    }

    pub fn step(&mut self, step: Step, status: StepStatus) {
        let step = Step { status, ..step };
        let idle = matches!(step.action, Action::Same | Action::Read);
        if self.rules.is_silent() || idle && self.rules.follows_apply {
            return;
        }
        let is_change = matches!(status, StepStatus::Planned | StepStatus::Done);
        let may_be_listed = self.rules.options().expect_no_changes || self.rules.follows_apply;
        if is_change && !idle && !step.structural && (may_be_listed || self.changed.is_empty()) {
            self.changed.insert(Changed::Resource(step.urn.clone()));
        }
        self.counts.add(&step);
        self.emit(Effect::Event(Some(self.pass), Event::Step(step)));
    }
}
