//! A program in a process of its own, which has ended well only if it and its launcher both say so.

use std::sync::Arc;

use dashmap::DashMap;
use resmon_engine::{Answer, Callback, CallbackId, End, PassId, RequestId, Unanswered};

use super::{Execution, Link, ProgramSource, Role};
use crate::random;
use crate::run::client::turn_away;
use crate::run::{Client, RunHandle, StartPass, ToClient};

/// The passes whose program has yet to join, in all of a daemon's runs.
#[derive(Clone, Default)]
pub struct Tickets(Arc<DashMap<String, (Arc<RunHandle>, PassId)>>);

impl Tickets {
    fn issue(&self, link: &Link) -> String {
        let ticket = random::hex::<32>();
        self.0.insert(ticket.clone(), (link.setup.run.clone(), link.pass));
        ticket
    }

    /// A ticket works once.
    pub fn redeem(&self, ticket: &str) -> Option<(Arc<RunHandle>, PassId)> {
        self.0.remove(ticket).map(|(_, found)| found)
    }
}

pub struct Source {
    pub opener: Arc<dyn Client>,
    pub tickets: Tickets,
}

struct Launched {
    link: Link,
    tickets: Tickets,
    ticket: String,
    /// Once it has joined.
    program: Option<Arc<dyn Client>>,
    /// Callbacks for when it has, since an early delete does not wait for any declaration.
    held: Vec<ToClient>,
    end: Option<End>,
    exit: Option<Result<(), String>>,
}

impl ProgramSource for Source {
    fn start(&mut self, link: Link) -> Result<Box<dyn Execution>, String> {
        let (ticket, tickets) = (self.tickets.issue(&link), self.tickets.clone());
        let token = link.setup.run.program_token.clone();
        let start = StartPass { ticket: Some(ticket.clone()), token, ..link.start_pass() };
        self.opener.tell(ToClient::StartPass(start));
        Ok(Box::new(Launched {
            link,
            tickets,
            ticket,
            program: None,
            held: Vec::new(),
            end: None,
            exit: None,
        }))
    }

    fn opener_role(&self) -> Option<Role> {
        Some(Role::Launcher)
    }
}

impl Execution for Launched {
    fn answer(&self, request: RequestId, answer: Result<Answer, Unanswered>) {
        if let Some(program) = &self.program {
            program.tell(ToClient::answer(self.link.pass, request, answer));
        }
    }

    fn call_back(&mut self, id: CallbackId, callback: Callback) -> bool {
        let message = ToClient::Callback { pass: self.link.pass, id, callback };
        match &self.program {
            Some(program) => program.tell(message),
            None => self.held.push(message),
        }
        true
    }

    fn ended(&mut self, end: End) -> Option<End> {
        // This tells the program that it may exit.
        if let Some(program) = self.program.as_ref().filter(|_| !end.stays()) {
            program.close(Ok(()));
        }
        self.end = Some(end);
        self.verdict()
    }

    fn exited(&mut self, exit: Result<(), String>) -> Option<End> {
        self.exit = Some(exit);
        self.verdict()
    }

    fn join(&mut self, program: &Arc<dyn Client>) -> bool {
        program.tell(ToClient::StartPass(self.link.start_pass()));
        self.held.drain(..).for_each(|message| program.tell(message));
        self.program = Some(program.clone());
        true
    }
}

impl Launched {
    fn verdict(&self) -> Option<End> {
        let failed = |why: &str| Some(End::Failed(why.into()));
        match (&self.end, &self.exit) {
            (Some(End::Failed(why)), _) => failed(why),
            (_, Some(Err(how))) => failed(&format!("the program failed: {how}")),
            (Some(end), None) if end.stays() => Some(end.clone()),
            (_, None) => None,
            (Some(end), Some(Ok(()))) => Some(end.clone()),
            (None, Some(Ok(()))) if self.program.is_some() => failed(
                "the program exited with code 0 but never sent `end`, so it may not have \
                 declared everything. Let it run to its end instead of exiting early",
            ),
            (None, Some(Ok(()))) => failed(
                "the program exited with code 0 but never joined the run or sent `end`. \
                 Check that the command runs a program that uses a resmon SDK",
            ),
        }
    }
}

/// Neither the ticket nor the program's stream outlives the pass.
impl Drop for Launched {
    fn drop(&mut self) {
        self.tickets.redeem(&self.ticket);
        if let Some(program) = &self.program {
            turn_away(self.link.pass, &**program);
        }
    }
}
