//! A client that takes part in a run, and what the two say to each other.
//! `resmon/v1/monitor.proto` describes each message.

use async_trait::async_trait;
use resmon_engine::{
    Answer, Callback, CallbackId, Diagnostic, PassId, PassKind, ProgramMessage, RequestId,
    Unanswered,
};
use resmon_model::{Limits, Properties, StackName, Value};
use tokio_util::sync::CancellationToken;

use crate::{Result, report};

/// The way to the client that opened a run, or to a program that joined it.
#[async_trait]
pub trait Client: Send + Sync {
    /// Never waits.
    fn tell(&self, message: ToClient);
    /// Says that nothing more will come. Only the first call counts.
    fn close(&self, result: Result<()>);
    /// Whether so much is unread that the run should take on no new work.
    fn is_backed_up(&self) -> bool;
    /// Waits until it is not backed up.
    async fn room(&self);
    /// Cancelled once the client will get nothing more.
    fn gone(&self) -> &CancellationToken;
}

pub enum ToClient {
    Opened {
        run_id: String,
    },
    StartPass(StartPass),
    /// With no value if something that it reads failed, and with the cause if that was not reported.
    Answer {
        pass: PassId,
        request: RequestId,
        value: Option<Value>,
        error: Option<String>,
    },
    Callback {
        pass: PassId,
        id: CallbackId,
        callback: Callback,
    },
    /// With the bytes of a saved plan, if one was asked for.
    StopPass {
        pass: PassId,
        plan: Option<Vec<u8>>,
    },
    ConfirmationRequest {
        no_changes: bool,
    },
    PathQuery {
        id: u64,
        path: String,
        may_be_folder: bool,
    },
    Event(report::Event),
}

impl ToClient {
    /// A client can ask only for values.
    pub(super) fn answer(
        pass: PassId,
        request: RequestId,
        answer: Result<Answer, Unanswered>,
    ) -> Self {
        let (value, error) = match answer {
            Ok(Answer::Value(value)) => (Some(value), None),
            Ok(Answer::Failure(cause)) => (None, Some(cause)),
            _ => (None, None),
        };
        Self::Answer { pass, request, value, error }
    }
}

pub struct StartPass {
    pub pass: PassId,
    pub kind: PassKind,
    pub stack: StackName,
    /// By `namespace:key`. Each value is a string, or a secret one.
    pub config: Properties,
    /// For a program that is to join the run.
    pub ticket: Option<String>,
    pub token: Option<String>,
    /// For a Pulumi program.
    pub pulumi_address: Option<String>,
    /// The one that the stack was imported from, if it was.
    pub terraform_workspace: Option<String>,
    pub limits: Limits,
}

pub struct FromClient {
    /// `None` for the first pass or, from a program that joined, its own.
    pub pass: Option<PassId>,
    pub content: Content,
}

pub enum Content {
    Program(ProgramMessage),
    Log(Diagnostic),
    CallbackResult(CallbackId, Result<Value, String>),
    /// How a launched program exited.
    Exit(Result<(), String>),
    Confirm(bool),
    PathAnswer {
        id: u64,
        exists: bool,
    },
    Cancel {
        interrupt: bool,
    },
}

/// Which of a run's clients is speaking.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Opener,
    Joined(PassId),
}

/// Tells a program that joined that its pass is over.
pub(super) fn turn_away(pass: PassId, program: &dyn Client) {
    program.tell(ToClient::StopPass { pass, plan: None });
    program.close(Ok(()));
}
