//! Where a run's program comes from.
//!
//! A run asks its [`ProgramSource`] for an [`Execution`] in each pass that needs one. A program in
//! this process speaks through its [`Link`], and one in a client through that client's connection.

mod inline;
mod launched;
mod link;
mod pulumi;

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use resmon_engine::{Answer, Callback, CallbackId, End, RequestId, Step, Unanswered};
use resmon_model::call::{Call, ProviderError, Reply};

pub(crate) use self::launched::Tickets;
pub use self::link::Link;
pub(super) use self::link::Setup;
pub(super) use self::pulumi::missing_hooks;
use super::Client;

pub trait ProgramSource: Send {
    /// Executes the program from the top, without waiting for it. An error fails the pass.
    fn start(&mut self, link: Link) -> Result<Box<dyn Execution>, String>;

    /// What the client that opened the run is to this program, if anything.
    fn opener_role(&self) -> Option<Role> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It declares the resources itself.
    Program,
    /// It starts a process, and reports its exit.
    Launcher,
}

/// One execution of a program. It is dropped when its pass is stopped, or its run ends.
pub trait Execution: Send {
    fn answer(&self, request: RequestId, answer: Result<Answer, Unanswered>);

    /// False if the program cannot be reached.
    fn call_back(&mut self, _id: CallbackId, _callback: Callback) -> bool {
        false
    }

    /// The program has sent its `end`. Gives how the pass ends, if that settles it.
    fn ended(&mut self, end: End) -> Option<End> {
        Some(end)
    }

    /// The launcher has reported the program's exit. Gives how the pass ends, if that settles it.
    fn exited(&mut self, _exit: Result<(), String>) -> Option<End> {
        None
    }

    /// A client has come with this pass's ticket. False turns it away.
    fn join(&mut self, _program: &Arc<dyn Client>) -> bool {
        false
    }

    /// Takes note of a step of its pass.
    fn observe(&self, _step: &Step) {}

    fn hooks(&self) -> Option<Arc<dyn Hooks>> {
        None
    }
}

/// A provider call that has not begun.
pub type Perform<'a> = BoxFuture<'a, Result<Reply, ProviderError>>;

/// The functions of a program that run around provider calls.
#[async_trait]
pub trait Hooks: Send + Sync {
    /// Performs `call` between the hooks that it names.
    async fn around(&self, call: &Call, perform: Perform<'_>) -> Result<Reply, ProviderError>;
}

/// The sources that a client can be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProgramKind {
    Inline,
    Launched,
    Pulumi,
    PulumiHosted,
}

pub(crate) fn of_client(
    kind: ProgramKind,
    opener: Arc<dyn Client>,
    tickets: &Tickets,
) -> Box<dyn ProgramSource> {
    match kind {
        ProgramKind::Inline => Box::new(inline::Source { opener }),
        ProgramKind::Launched => Box::new(launched::Source { opener, tickets: tickets.clone() }),
        ProgramKind::Pulumi => Box::new(pulumi::Source { opener, is_hosted: false }),
        ProgramKind::PulumiHosted => Box::new(pulumi::Source { opener, is_hosted: true }),
    }
}
