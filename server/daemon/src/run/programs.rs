//! The executions of a run's program, and the rules for what a client may say about them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use resmon_engine::{
    Answer, Diagnostic, End, Input, PassId, PassKind, Plan, ProgramMessage, RegistrationKind,
    RequestId, Severity, Unanswered,
};
use resmon_model::Properties;
use resmon_proto::v1;
use resmon_proto::v1::server_message::Kind;
use resmon_pulumi_monitor::Adapter;
use tonic::{Code, Status};

use super::gateway::Gateway;
use super::launched::Launched;
use super::pulumi::Bridge;
use super::{Client, Origin, RunHandle, Signal};
use crate::random;
use crate::wire::open::{Opening, ProgramKind};
use crate::wire::program::{Said, What};
use crate::wire::values::Secrets;
use crate::wire::{Result, events, invalid, names};

const FIRST: PassId = PassId(1);
/// How long the launcher has to say how a program died, which tells more than a dropped stream.
const EXIT_FOLLOWS_WITHIN: Duration = Duration::from_secs(1);

pub struct Programs {
    gateway: Arc<Gateway>,
    run: Arc<RunHandle>,
    kind: ProgramKind,
    setup: Setup,
    /// The passes that have a program and have not been stopped.
    passes: BTreeMap<PassId, Pass>,
    latest: PassId,
    asking: bool,
    opener_closed: bool,
    /// How the opener broke the protocol, after which nothing that it said counts.
    broken: Option<Status>,
    /// For the engine.
    inputs: Vec<Input>,
}

/// What each execution is started with.
struct Setup {
    wire_config: BTreeMap<String, v1::ConfigValue>,
    config: Properties,
    parallel: usize,
    directory: PathBuf,
}

struct Pass {
    program: Program,
    /// The program has sent its `end`.
    ended: bool,
    exited: bool,
    /// The engine has been told how the program ended.
    settled: bool,
    resources: usize,
    /// Functions and locals are not in the stack, but take room all the same.
    unstored: usize,
}

enum Program {
    Inline,
    Launched(Box<Launched>),
    Pulumi(Adapter),
}

impl Programs {
    pub fn new(
        gateway: Arc<Gateway>,
        run: Arc<RunHandle>,
        opening: &Opening,
        directory: PathBuf,
    ) -> Self {
        let (wire_config, options) = (opening.config.clone(), &opening.options);
        let (config, parallel) = (options.config.clone(), options.parallel);
        Self {
            gateway,
            run,
            kind: opening.program,
            setup: Setup { wire_config, config, parallel, directory },
            passes: BTreeMap::new(),
            latest: FIRST,
            asking: false,
            opener_closed: false,
            broken: None,
            inputs: Vec::new(),
        }
    }

    pub fn take_inputs(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.inputs)
    }

    /// Stops any pass that is left, and gives the status for the opener's stream.
    pub fn finish(mut self) -> Result<()> {
        self.broken.take().map_or(Ok(()), Err)
    }

    pub fn start(&mut self, id: PassId, kind: PassKind) {
        self.latest = self.latest.max(id);
        let mut start = v1::StartPass {
            pass: id.0,
            kind: events::pass_kind(kind).into(),
            stack: Some(names::stack_to_wire(&self.run.stack)),
            config: self.setup.wire_config.clone(),
            ..Default::default()
        };
        match self.prepare(id, kind, &mut start) {
            Ok(program) => {
                let (ended, exited, settled) = (false, false, false);
                self.passes.insert(
                    id,
                    Pass { program, ended, exited, settled, resources: 0, unstored: 0 },
                );
                self.run.opener.tell(Kind::StartPass(start));
            }
            Err(why) => self.inputs.push(Input::Program(id, ProgramMessage::End(End::Failed(why)))),
        }
    }

    fn prepare(
        &self,
        id: PassId,
        kind: PassKind,
        start: &mut v1::StartPass,
    ) -> std::result::Result<Program, String> {
        let daemon = &self.gateway.daemon;
        match self.kind {
            _ if self.opener_closed => Err(ANOTHER_PASS.into()),
            ProgramKind::Inline => Ok(Program::Inline),
            ProgramKind::Launched => {
                let launched = Launched::new(random::hex::<32>(), start.clone());
                start.ticket = launched.ticket.clone();
                daemon.tickets.insert(launched.ticket.clone(), (self.run.clone(), id));
                Ok(Program::Launched(launched.into()))
            }
            ProgramKind::Pulumi => {
                let settings = resmon_pulumi_monitor::Settings {
                    stack: self.run.stack.clone(),
                    kind,
                    config: self.setup.config.clone(),
                    parallel: self.setup.parallel,
                    directory: (!daemon.access.remote).then(|| self.setup.directory.clone()),
                };
                let bridge =
                    Bridge { pass: id, run: self.run.clone(), gateway: self.gateway.clone() };
                let adapter = Adapter::start(settings, Arc::new(bridge))
                    .map_err(|why| format!("cannot listen for the Pulumi program: {why}"))?;
                start.pulumi_address = adapter.address();
                Ok(Program::Pulumi(adapter))
            }
        }
    }

    pub fn stop(&mut self, id: PassId, plan: Option<&Plan>) {
        let plan = plan.map(Plan::to_bytes).unwrap_or_default();
        // First, so that the launcher knows why its program is about to fail.
        self.run.opener.tell(Kind::StopPass(v1::StopPass { pass: id.0, plan }));
        if let Some(pass) = self.passes.remove(&id) {
            self.dismiss(id, pass.program);
        }
    }

    fn dismiss(&self, id: PassId, program: Program) {
        match program {
            Program::Inline => {}
            Program::Pulumi(adapter) => adapter.stop(),
            Program::Launched(launched) => {
                self.gateway.daemon.tickets.remove(&launched.ticket);
                launched.stream.iter().for_each(|stream| turn_away(id, stream));
            }
        }
    }

    pub fn answer(&self, id: PassId, request: RequestId, answer: Answered) {
        let stream = match self.passes.get(&id).map(|pass| &pass.program) {
            Some(Program::Pulumi(adapter)) => return adapter.answer(request, answer),
            Some(Program::Launched(launched)) => launched.stream.as_ref(),
            Some(Program::Inline) => Some(&self.run.opener),
            None => None,
        };
        let value = match answer {
            Ok(Answer::Value(value)) => Some(Secrets::Shown.value(&value)),
            _ => None,
        };
        if let Some(stream) = stream {
            stream.tell(Kind::Answer(v1::Answer { pass: id.0, id: request.0, value }));
        }
    }

    pub fn ask(&mut self) {
        self.asking = true;
        match self.opener_closed {
            true => self.give_up_asking(),
            false => self.run.opener.tell(Kind::ConfirmationRequest(v1::ConfirmationRequest {})),
        }
    }

    pub fn adapter_of(&self, id: PassId) -> Option<&Adapter> {
        match &self.passes.get(&id)?.program {
            Program::Pulumi(adapter) => Some(adapter),
            _ => None,
        }
    }

    /// Hooks are found by name, so any execution of the program can run them.
    pub fn adapter_for_hooks(&self, id: PassId) -> Option<Adapter> {
        let any = || self.passes.keys().find_map(|id| self.adapter_of(*id));
        self.adapter_of(id).or_else(any).cloned()
    }

    pub fn joined(&mut self, id: PassId, stream: Client) {
        match self.passes.get_mut(&id).map(|pass| &mut pass.program) {
            Some(Program::Launched(launched)) => launched.join(stream),
            _ => turn_away(id, &stream),
        }
    }

    pub fn said(&mut self, origin: Origin, batch: Vec<Said>) {
        if let Err(status) = batch.into_iter().try_for_each(|said| self.hear(origin, said)) {
            self.refuse(origin, status);
        }
    }

    fn hear(&mut self, origin: Origin, Said { pass, what }: Said) -> Result<()> {
        let id = self.pass_meant(origin, pass)?;
        let launcher = origin == Origin::Opener && self.kind != ProgramKind::Inline;
        match (what, origin) {
            _ if self.broken.is_some() => {}
            (What::Program(_), _) if launcher => {
                return Err(invalid(
                    "only the launched program can declare anything, on its own stream",
                ));
            }
            (What::Program(message), _) => self.declare(id, message)?,
            // A program that was told to stop may well complain of it.
            (What::Log(log), _)
                if log.severity == Severity::Error
                    && !launcher
                    && !self.passes.contains_key(&id) => {}
            (What::Log(log), _) => self.inputs.push(Input::Report(log)),
            (What::Exit(exit), _) if launcher => self.exited(id, exit)?,
            (What::Exit(_), _) => return Err(invalid("only a launcher can send `program_exit`")),
            (What::Confirm(proceed), Origin::Opener) if self.asking => {
                self.asking = false;
                self.inputs.push(Input::Confirmed(proceed));
            }
            (What::Confirm(_), _) => return Err(invalid("no `confirmation` was asked for")),
            (What::Cancel { .. }, _) => {
                return Err(invalid("only the client that opened the run can send `cancellation`"));
            }
        }
        Ok(())
    }

    fn pass_meant(&self, origin: Origin, number: u32) -> Result<PassId> {
        match origin {
            Origin::Joined(id) if number == 0 || number == id.0 => Ok(id),
            Origin::Joined(id) => {
                Err(invalid(format!("a message is for pass {number}, but the ticket for {}", id.0)))
            }
            Origin::Opener if number <= self.latest.0 => Ok(PassId(number).max(FIRST)),
            Origin::Opener => Err(invalid(format!("pass {number} has not been started"))),
        }
    }

    /// Whatever comes for a pass that has been stopped crossed the `stop_pass`, and is dropped.
    pub fn declare(&mut self, id: PassId, message: ProgramMessage) -> Result<()> {
        let limit = self.gateway.daemon.limits.max_resources;
        let Some(pass) = self.passes.get_mut(&id) else { return Ok(()) };
        match message {
            ProgramMessage::Idle { .. } if pass.ended => {}
            _ if pass.ended => {
                return Err(invalid(format!("a message for pass {} came after its `end`", id.0)));
            }
            ProgramMessage::End(end) => {
                pass.ended = true;
                let verdict = match &mut pass.program {
                    Program::Launched(launched) => launched.ended(end),
                    Program::Inline | Program::Pulumi(_) => Some(end),
                };
                verdict.into_iter().for_each(|end| self.settle(id, end));
            }
            message => {
                pass.count(&message, limit)?;
                self.inputs.push(Input::Program(id, message));
            }
        }
        Ok(())
    }

    fn exited(&mut self, id: PassId, exit: std::result::Result<(), String>) -> Result<()> {
        let Some(pass) = self.passes.get_mut(&id) else { return Ok(()) };
        if std::mem::replace(&mut pass.exited, true) {
            return Err(invalid(format!("pass {} has had its `program_exit` already", id.0)));
        }
        match &mut pass.program {
            Program::Pulumi(adapter) => adapter.program_exited(exit),
            Program::Launched(it) => {
                it.exited(exit).into_iter().for_each(|end| self.settle(id, end))
            }
            Program::Inline => {}
        }
        Ok(())
    }

    fn settle(&mut self, id: PassId, end: End) {
        if let Some(pass) = self.passes.get_mut(&id)
            && !std::mem::replace(&mut pass.settled, true)
        {
            self.inputs.push(Input::Program(id, ProgramMessage::End(end)));
        }
    }

    pub fn fail(&mut self, id: PassId, why: &str) {
        self.settle(id, End::Failed(why.into()));
    }

    pub fn stream_ended(&mut self, origin: Origin, ending: Result<()>) {
        let is_refusal = |code| matches!(code, Code::InvalidArgument | Code::ResourceExhausted);
        match (origin, ending) {
            (_, Err(status)) if is_refusal(status.code()) => self.refuse(origin, status),
            (Origin::Opener, Err(status)) => {
                self.broken.get_or_insert(status);
                self.run.cancel("its client went away");
            }
            (Origin::Opener, Ok(())) => self.half_close(),
            (Origin::Joined(id), _) if self.passes.get(&id).is_some_and(|pass| !pass.ended) => {
                let run = self.run.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(EXIT_FOLLOWS_WITHIN).await;
                    run.send(Signal::Vanished(id));
                });
            }
            (Origin::Joined(_), _) => {}
        }
    }

    fn half_close(&mut self) {
        self.opener_closed = true;
        let inline = self.kind == ProgramKind::Inline;
        let owed = if inline { "end" } else { "program_exit" };
        let open = self.passes.iter().filter(|(_, it)| !if inline { it.ended } else { it.exited });
        for id in open.map(|(id, _)| *id).collect::<Vec<_>>() {
            match id {
                FIRST => self.fail(id, &format!("the client closed its stream without `{owed}`")),
                _ => self.fail(id, ANOTHER_PASS),
            }
        }
        self.give_up_asking();
    }

    fn give_up_asking(&mut self) {
        if std::mem::take(&mut self.asking) {
            let why = "the client closed its stream, so it cannot confirm the preview";
            self.inputs.extend([Input::Report(Diagnostic::error(why)), Input::Confirmed(false)]);
        }
    }

    /// A joined stream takes its pass down with it, and the opener's the whole run.
    fn refuse(&mut self, origin: Origin, status: Status) {
        let why = status.message().to_owned();
        match origin {
            Origin::Joined(id) => {
                if let Some(Pass { program: Program::Launched(launched), .. }) =
                    self.passes.get(&id)
                {
                    launched.stream.iter().for_each(|stream| stream.close(Err(status.clone())));
                }
                self.fail(id, &why);
            }
            Origin::Opener if self.broken.is_none() => {
                self.broken = Some(status);
                self.inputs.push(Input::Report(Diagnostic::error(why)));
                self.run.cancel("a message was refused");
            }
            Origin::Opener => {}
        }
    }
}

type Answered = std::result::Result<Answer, Unanswered>;

const ANOTHER_PASS: &str = "the program must be executed again, but the client has closed its \
    stream. Keep it open, and answer each `start_pass`";

impl Pass {
    fn count(&mut self, message: &ProgramMessage, limit: usize) -> Result<()> {
        let ProgramMessage::Register(registration, _) = message else { return Ok(()) };
        let count = match registration.kind {
            RegistrationKind::Function | RegistrationKind::Local => &mut self.unstored,
            _ => &mut self.resources,
        };
        *count += 1;
        if *count > limit {
            return Err(Status::resource_exhausted(format!(
                "the program declares more resources than the daemon's --max-resources of {limit}"
            )));
        }
        Ok(())
    }
}

/// However a run ends, no ticket, listener or joined stream outlives it.
impl Drop for Programs {
    fn drop(&mut self) {
        for (id, pass) in std::mem::take(&mut self.passes) {
            self.dismiss(id, pass.program);
        }
    }
}

fn turn_away(id: PassId, stream: &Client) {
    stream.tell(Kind::StopPass(v1::StopPass { pass: id.0, plan: Vec::new() }));
    stream.close(Ok(()));
}
