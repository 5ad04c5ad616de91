//! Every decision of a run, as a synchronous state machine.
//!
//! A [`Run`] takes [`Input`]s (registered, provider replied, committed) and gives [`Effect`]s
//! (commit this, call that, tell the client). It does no I/O and reads no clock, so any order of
//! replies and any crash can be replayed from a seed.
//!
//! A module imports only from the groups above its own. `docs/architecture.md` has the map.

// What goes in and what comes out.
mod event;
mod expr;
mod ids;
mod io;
mod options;
mod plan;
mod program;
mod scope;
mod seed;

// The state, and pure functions on it.
mod diff;
pub mod edit;
mod findings;
mod journal;
pub mod late;
mod outbox;
mod recording;
pub mod relocate;
pub mod restore;
mod secrets;
pub mod transfer;
mod triggers;

// The parts of a pass, lowest first.
mod base;

mod declared;

mod doubts;
mod outputs;
mod reading;

mod delete;

mod evaluate;

mod cycles;

mod goals;
mod steps;

mod pass;

mod run;

#[cfg(test)]
mod testing;

pub use event::{
    Action, Counts, Event, Objects, Outcome, PropertyChange, Step, StepStatus, Summary,
};
pub use expr::{Computation, Expr, Inputs, Reference};
pub use ids::{CallId, CallbackId, PassId, PassKind, TimerId};
pub use io::{Effect, Input};
pub use options::{Goal, ImportGoal, Mode, Policy, Retry, RunOptions};
pub use plan::Plan;
pub use program::{
    Alias, Answer, Callback, DefaultProvider, End, ProgramMessage, Registration, RegistrationKind,
    RequestId, ResourceOptions, Unanswered,
};
pub use resmon_problem::{Diagnostic, Problem, Reason, Severity, Skip, Source};
pub use run::Run;
pub use scope::{DeleteBeforeCreate, ProviderChange, Scope};
