//! The rules for what a run's clients may say, and what comes of it when they leave.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resmon_engine::{Input, PassId, Problem, Severity};

use super::client::{Origin, turn_away};
use super::handle::Message;
use super::program::Role;
use super::programs::{FIRST, Programs};
use super::{Client, Content, FromClient, RunHandle, ToClient};
use crate::{Error, ErrorKind, Result};

/// How long the launcher has to say how a program died, which tells more than a dropped stream.
const EXIT_FOLLOWS_WITHIN: Duration = Duration::from_secs(1);

const ANOTHER_PASS: &str = "the program must be executed again, but the client has closed its \
    stream. Keep it open, and answer each `start_pass`";

pub struct Conversation {
    run: Arc<RunHandle>,
    joined: BTreeMap<PassId, Arc<dyn Client>>,
    asking: bool,
    opener_hung_up: bool,
    /// How the opener broke the protocol, after which nothing that it said counts.
    broken: Option<Error>,
}

impl Conversation {
    pub fn new(run: Arc<RunHandle>) -> Self {
        Self { run, joined: BTreeMap::new(), asking: false, opener_hung_up: false, broken: None }
    }

    /// Whether the opener kept to the protocol.
    pub fn finish(self) -> Result<()> {
        self.broken.map_or(Ok(()), Err)
    }

    /// Asks whether to apply what the preview showed.
    pub fn ask(&mut self, programs: &mut Programs, no_changes: bool) {
        self.asking = true;
        if self.opener_hung_up || !self.run.has_opener() {
            self.give_up_asking(programs);
        } else {
            self.run.tell(ToClient::ConfirmationRequest { no_changes });
        }
    }

    pub fn joined(&mut self, programs: &mut Programs, pass: PassId, program: Arc<dyn Client>) {
        if programs.join(pass, &program) {
            self.joined.insert(pass, program);
        } else {
            turn_away(pass, &*program);
        }
    }

    pub fn receive(&mut self, programs: &mut Programs, origin: Origin, batch: Vec<FromClient>) {
        for message in batch {
            if let Err(error) = self.accept(programs, origin, message) {
                return self.refuse(programs, origin, error);
            }
        }
    }

    fn accept(
        &mut self,
        programs: &mut Programs,
        origin: Origin,
        message: FromClient,
    ) -> Result<()> {
        let pass = pass_meant(origin, message.pass, programs.latest())?;
        if self.broken.is_some() {
            return Ok(());
        }
        let role = match origin {
            Origin::Opener => programs.opener_role(),
            Origin::Joined(_) => Some(Role::Program),
        };
        let is_program = role == Some(Role::Program);
        let problem = match message.content {
            Content::Program(message) if is_program => return programs.declare(pass, message),
            Content::CallbackResult(id, result) if is_program => {
                return programs.called_back(pass, id, result);
            }
            Content::Program(_) | Content::CallbackResult(..) => {
                "only the launched program can declare anything, on its own stream"
            }
            Content::Log(log) => {
                if is_program && log.severity == Severity::Error {
                    // A program that was told to stop may well complain of it.
                    if !programs.is_open(pass) {
                        return Ok(());
                    }
                    programs.complained(pass);
                }
                programs.push(Input::Report(log));
                return Ok(());
            }
            Content::Exit(exit) if role == Some(Role::Launcher) => {
                return programs.exited(pass, exit);
            }
            Content::Exit(_) => "only a launcher can send `program_exit`",
            Content::Confirm(proceed) if origin == Origin::Opener && self.asking => {
                self.asking = false;
                programs.push(Input::Confirmed(proceed));
                return Ok(());
            }
            Content::Confirm(_) => "no `confirmation` was asked for",
            Content::PathAnswer { .. } => "no `path_query` was sent on this stream",
            Content::Cancel { .. } => "only the client that opened the run can send `cancellation`",
        };
        Err(Error::invalid(problem))
    }

    pub fn hung_up(&mut self, programs: &mut Programs, origin: Origin, ending: Result<()>) {
        match (origin, ending) {
            (_, Err(error @ Error { kind: ErrorKind::Invalid | ErrorKind::OverLimit, .. })) => {
                self.refuse(programs, origin, error);
            }
            (Origin::Opener, Err(error)) => {
                self.broken.get_or_insert(error);
                self.run.stop("its client went away");
            }
            (Origin::Opener, Ok(())) => self.half_close(programs),
            (Origin::Joined(pass), _) => {
                programs.left(Some(pass));
                if programs.awaiting(Role::Program).contains(&pass) {
                    let run = self.run.clone();
                    tokio::spawn(async move {
                        tokio::time::sleep(EXIT_FOLLOWS_WITHIN).await;
                        run.send(Message::Vanished(pass));
                    });
                }
            }
        }
    }

    /// The opener will send nothing more, but goes on reading.
    fn half_close(&mut self, programs: &mut Programs) {
        self.opener_hung_up = true;
        if let Some(role) = programs.opener_role() {
            programs.start_no_more(ANOTHER_PASS);
            if role == Role::Program {
                programs.left(None);
            }
            let owed = match role {
                Role::Program => "end",
                Role::Launcher => "program_exit",
            };
            for pass in programs.awaiting(role) {
                if pass == FIRST {
                    programs.fail(pass, &format!("the client closed its stream without `{owed}`"));
                } else {
                    programs.fail(pass, ANOTHER_PASS);
                }
            }
        }
        self.give_up_asking(programs);
    }

    fn give_up_asking(&mut self, programs: &mut Programs) {
        if std::mem::take(&mut self.asking) {
            let problem = Problem::CannotConfirm { has_client: self.run.has_opener() };
            programs.push(Input::Report(problem.error()));
            programs.push(Input::Confirmed(false));
        }
    }

    /// A program that joined takes its pass down with it, and the opener the whole run.
    fn refuse(&mut self, programs: &mut Programs, origin: Origin, error: Error) {
        if let Origin::Joined(pass) = origin {
            programs.fail(pass, &error.message);
            if let Some(program) = self.joined.get(&pass) {
                program.close(Err(error));
            }
        } else if self.broken.is_none() {
            programs.push(Input::Report(Problem::MessageRefused(error.message.clone()).error()));
            self.broken = Some(error);
            self.run.stop("a message was refused");
        }
    }
}

fn pass_meant(origin: Origin, named: Option<PassId>, latest: PassId) -> Result<PassId> {
    match (origin, named) {
        (Origin::Opener, None) => Ok(FIRST),
        (Origin::Opener, Some(pass)) if pass <= latest => Ok(pass),
        (Origin::Opener, Some(PassId(number))) => {
            Err(Error::invalid(format!("pass {number} has not been started")))
        }
        (Origin::Joined(own), Some(pass)) if pass != own => Err(Error::invalid(format!(
            "a message is for pass {}, but the ticket for {}",
            pass.0, own.0
        ))),
        (Origin::Joined(own), _) => Ok(own),
    }
}
