//! The executions of a run's program, whatever its source, and how far each has got.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use resmon_engine::{
    Callback, CallbackId, End, Input, PassId, PassKind, Plan, ProgramMessage, RegistrationKind,
};
use resmon_model::Value;
use tokio::time::Instant;

use super::program::{self, Execution, Hooks, Link, ProgramSource, Role, Setup};
use super::{Client, ToClient};
use crate::{Error, Result};

pub const FIRST: PassId = PassId(1);
/// How long after its first error a program has to send others, and its `end`.
const LAST_WORDS: Duration = Duration::from_secs(1);
const NO_PROGRAM: &str = "the program has to be asked something for this, but it is not running";
const UNANSWERED: &str = "the program ended before it had answered a callback";

pub struct Programs {
    source: Box<dyn ProgramSource>,
    setup: Arc<Setup>,
    /// By pass, for those that have a program and have not been stopped.
    open: BTreeMap<PassId, Open>,
    latest: PassId,
    /// Why no further execution can start.
    obstacle: Option<&'static str>,
    /// For the engine.
    inputs: Vec<Input>,
}

struct Open {
    execution: Box<dyn Execution>,
    /// The program has sent its `end`.
    ended: bool,
    exited: bool,
    /// The engine has been told how the program ended.
    settled: bool,
    /// When it first logged an error.
    complained: Option<Instant>,
    /// The callbacks that it has yet to answer. `None` once it answers no more.
    callbacks: Option<BTreeSet<CallbackId>>,
    resources: usize,
    /// Functions and locals are not in the stack, but take room all the same.
    unstored: usize,
}

impl Programs {
    pub fn new(source: Box<dyn ProgramSource>, setup: Setup) -> Self {
        let (setup, open) = (Arc::new(setup), BTreeMap::new());
        Self { source, setup, open, latest: FIRST, obstacle: None, inputs: Vec::new() }
    }

    /// Queues something for the engine, in order with what programs have said.
    pub fn push(&mut self, input: Input) {
        self.inputs.push(input);
    }

    pub fn take_inputs(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.inputs)
    }

    pub fn opener_role(&self) -> Option<Role> {
        self.source.opener_role()
    }

    pub fn latest(&self) -> PassId {
        self.latest
    }

    pub fn is_open(&self, pass: PassId) -> bool {
        self.open.contains_key(&pass)
    }

    /// The program has logged an error.
    pub fn complained(&mut self, pass: PassId) {
        if let Some(open) = self.open.get_mut(&pass) {
            open.complained.get_or_insert_with(Instant::now);
        }
    }

    /// Until when a program that has logged an error may have more to say.
    pub fn last_words_until(&self) -> Option<Instant> {
        let speaking = self.open.values().filter(|open| !open.ended);
        let deadline = speaking.filter_map(|open| open.complained).max()? + LAST_WORDS;
        (Instant::now() < deadline).then_some(deadline)
    }

    /// The passes in which whoever has this role has yet to say that the program is over.
    pub fn awaiting(&self, role: Role) -> Vec<PassId> {
        let is_over = |open: &Open| match role {
            Role::Program => open.ended,
            Role::Launcher => open.exited,
        };
        self.open.iter().filter(|(_, open)| !is_over(open)).map(|(pass, _)| *pass).collect()
    }

    pub fn execution(&self, pass: PassId) -> Option<&dyn Execution> {
        Some(&*self.open.get(&pass)?.execution)
    }

    /// Hooks are found by name, so any execution of the program can run them.
    pub fn hooks(&self, pass: PassId) -> Arc<dyn Hooks> {
        let mut candidates = self.open.get(&pass).into_iter().chain(self.open.values());
        candidates.find_map(|open| open.execution.hooks()).unwrap_or_else(program::missing_hooks)
    }

    /// A destroy's deletes come in a pass with no program, and go to the one that has stayed.
    pub fn call_back(&mut self, pass: PassId, id: CallbackId, callback: Callback) {
        let open = match self.open.get_mut(&pass) {
            None if matches!(callback, Callback::BeforeDelete(..)) => {
                self.open.values_mut().find(|open| open.ended)
            }
            own => own,
        };
        if let Some(Open { execution, callbacks: Some(callbacks), .. }) = open
            && execution.call_back(id, callback)
        {
            callbacks.insert(id);
        } else {
            self.push(Input::CalledBack(id, Err(NO_PROGRAM.into())));
        }
    }

    /// A result that has crossed the end of its pass is dropped.
    pub fn called_back(
        &mut self,
        pass: PassId,
        id: CallbackId,
        result: Result<Value, String>,
    ) -> Result<()> {
        let Some(Open { callbacks: Some(callbacks), .. }) = self.open.get_mut(&pass) else {
            return Ok(());
        };
        if !callbacks.remove(&id) {
            return Err(Error::invalid(format!("pass {} has no open callback {}", pass.0, id.0)));
        }
        self.push(Input::CalledBack(id, result));
        Ok(())
    }

    /// The stream of a program that has sent its `end` is closed. `None` stands for every pass.
    pub fn left(&mut self, pass: Option<PassId>) {
        let ended =
            self.open.iter().filter(|(id, open)| open.ended && pass.is_none_or(|it| it == **id));
        for pass in ended.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.fail_callbacks(pass, UNANSWERED);
        }
    }

    fn fail_callbacks(&mut self, pass: PassId, why: &str) {
        let open = self.open.get_mut(&pass).and_then(|open| open.callbacks.take());
        for id in open.unwrap_or_default() {
            self.push(Input::CalledBack(id, Err(why.into())));
        }
    }

    pub fn start(&mut self, pass: PassId, kind: PassKind) {
        self.latest = self.latest.max(pass);
        let started = match self.obstacle {
            Some(why) => Err(why.into()),
            None => self.source.start(Link::new(pass, kind, self.setup.clone())),
        };
        match started {
            Ok(execution) => _ = self.open.insert(pass, Open::new(execution)),
            Err(why) => self.push(Input::Program(pass, ProgramMessage::End(End::Failed(why)))),
        }
    }

    pub fn start_no_more(&mut self, why: &'static str) {
        self.obstacle = Some(why);
    }

    pub fn stop(&mut self, pass: PassId, plan: Option<&Plan>) {
        // First, so that a launcher knows why its program is about to fail.
        self.setup.run.tell(ToClient::StopPass { pass, plan: plan.map(Plan::to_bytes) });
        self.open.remove(&pass);
    }

    /// Whether the pass takes this client as its program.
    pub fn join(&mut self, pass: PassId, program: &Arc<dyn Client>) -> bool {
        self.open.get_mut(&pass).is_some_and(|open| open.execution.join(program))
    }

    /// Whatever comes for a pass that has been stopped crossed the `stop_pass`, and is dropped.
    pub fn declare(&mut self, pass: PassId, message: ProgramMessage) -> Result<()> {
        let Some(open) = self.open.get_mut(&pass) else { return Ok(()) };
        if open.ended {
            if matches!(message, ProgramMessage::Idle { .. }) {
                return Ok(());
            }
            return Err(Error::invalid(format!(
                "a message for pass {} came after its `end`",
                pass.0
            )));
        }
        if let ProgramMessage::End(end) = message {
            let stays = end.stays();
            open.ended = true;
            if let Some(verdict) = open.execution.ended(end) {
                self.settle(pass, verdict);
            }
            if !stays {
                self.fail_callbacks(pass, UNANSWERED);
            }
        } else {
            open.count(&message, self.setup.gateway.shared.limits.max_resources)?;
            self.push(Input::Program(pass, message));
        }
        Ok(())
    }

    pub fn exited(&mut self, pass: PassId, exit: Result<(), String>) -> Result<()> {
        let Some(open) = self.open.get_mut(&pass) else { return Ok(()) };
        if std::mem::replace(&mut open.exited, true) {
            return Err(Error::invalid(format!(
                "pass {} has had its `program_exit` already",
                pass.0
            )));
        }
        if let Some(verdict) = open.execution.exited(exit) {
            self.settle(pass, verdict);
        }
        self.fail_callbacks(pass, UNANSWERED);
        Ok(())
    }

    pub fn fail(&mut self, pass: PassId, why: &str) {
        self.settle(pass, End::Failed(why.into()));
        self.fail_callbacks(pass, why);
    }

    fn settle(&mut self, pass: PassId, end: End) {
        if let Some(open) = self.open.get_mut(&pass)
            && !std::mem::replace(&mut open.settled, true)
        {
            self.push(Input::Program(pass, ProgramMessage::End(end)));
        }
    }
}

impl Open {
    fn new(execution: Box<dyn Execution>) -> Self {
        Self {
            execution,
            ended: false,
            exited: false,
            settled: false,
            complained: None,
            callbacks: Some(BTreeSet::new()),
            resources: 0,
            unstored: 0,
        }
    }

    fn count(&mut self, message: &ProgramMessage, limit: usize) -> Result<()> {
        let ProgramMessage::Register(registration, _) = message else { return Ok(()) };
        let count = match registration.kind {
            RegistrationKind::Function | RegistrationKind::Local => &mut self.unstored,
            _ => &mut self.resources,
        };
        *count += 1;
        if *count > limit {
            return Err(Error::over_limit(format!(
                "the program declares more resources than the daemon's --max-resources of {limit}"
            )));
        }
        Ok(())
    }
}
