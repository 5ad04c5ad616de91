//! Every decision of a run, as a synchronous state machine.
//!
//! A [`Run`] takes [`Input`]s (registered, provider replied, committed) and gives [`Effect`]s
//! (commit this, call that, tell the client). It does no I/O and reads no clock, so any order of
//! replies and any crash can be replayed from a seed.

pub mod edit;
mod event;
mod expr;
mod io;
mod journal;
pub mod late;
mod options;
mod outbox;
mod pass;
mod plan;
mod program;
mod run;
mod script;
mod seed;
mod text;
pub mod transfer;

pub use event::{
    Action, Counts, Diagnostic, Event, Outcome, PropertyChange, Severity, Step, StepStatus, Summary,
};
pub use expr::{Expr, Inputs, Reference};
pub use io::{CallId, Effect, Input, PassId, PassKind, TimerId};
pub use options::{
    DeleteBeforeCreate, Goal, ImportGoal, Mode, Policy, ProviderChange, Retry, RunOptions, Scope,
};
pub use plan::Plan;
pub use program::{
    Alias, Answer, DefaultProvider, End, ProgramMessage, Registration, RegistrationKind, RequestId,
    ResourceOptions, Source, Unanswered,
};
pub use run::Run;
