//! What goes into a run and what comes out.

use std::time::Duration;

use resmon_model::call::{Call, ProviderError, Reply};
use resmon_model::{Change, Properties, Value};
use resmon_problem::Diagnostic;

use crate::event::{Event, Summary};
use crate::ids::{CallId, CallbackId, PassId, PassKind, TimerId};
use crate::plan::Plan;
use crate::program::{Answer, Callback, ProgramMessage, RequestId, Unanswered};

#[derive(Debug)]
pub enum Input {
    /// Ignored unless the pass's program has been started, and has neither ended nor been stopped.
    Program(PassId, ProgramMessage),
    /// Owed for every [`Effect::Call`].
    Replied(CallId, Result<Reply, ProviderError>),
    /// Owed for every [`Effect::Commit`].
    Committed(Result<(), String>),
    /// Owed for every [`Effect::Sleep`], unless the run finishes first.
    Woke(TimerId),
    /// Owed for every [`Effect::Callback`], as an error if the program cannot answer. A cancelled
    /// run does not wait for it.
    CalledBack(CallbackId, Result<Value, String>),
    /// Owed for an [`Effect::Confirm`].
    Confirmed(bool),
    /// Owed for an [`Effect::Settled`], unless an error is reported instead.
    MayDelete,
    /// Something to report from outside the engine. An error fails the run: nothing new starts.
    Report(Diagnostic),
    /// Start nothing new, record what is in flight, and finish. The text says why.
    Cancel(String),
}

/// Carry these out in order. Any that must wait for a commit is given out only after it.
#[derive(Debug)]
pub enum Effect {
    /// Execute the program. A run that has a program always asks for pass 1 at once.
    StartProgram(PassId, PassKind),
    Answer(PassId, RequestId, Result<Answer, Unanswered>),
    /// The pass is over, whether or not it had a program. A successful preview gives its plan if
    /// the run asked for one.
    StopPass(PassId, Option<Box<Plan>>),
    Call(CallId, PassId, Call),
    /// For that pass's program or, if it has none, for the one that has stayed from a survey.
    Callback(CallbackId, PassId, Callback),
    /// Write these durably, all or none. Only one commit is ever in flight.
    Commit(Vec<Change>),
    Sleep(TimerId, Duration),
    /// Ask whether to apply what the preview showed.
    Confirm,
    /// In a group: every step but the final deletes is done, and the outputs are on disk.
    Settled {
        outputs: Properties,
        has_deletes: bool,
    },
    /// Values in it keep their secret marks, and its text may quote a secret: mask both.
    Event(Option<PassId>, Event),
    /// The last effect. No call or commit is in flight.
    Finished(Summary),
}
