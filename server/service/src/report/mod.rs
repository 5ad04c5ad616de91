//! What is shown and kept of runs and values, with the secrets taken out.
//!
//! This is written in `resmon.v1`'s messages, because the history stores those: an event is masked
//! and converted once, and is then the same for its client, its watchers and the store.

pub(crate) mod attribution;
pub(crate) mod events;
pub(crate) mod history;
pub(crate) mod objects;
mod selection;
mod tally;
mod values;
pub(crate) mod watchers;

use resmon_model::StackName;
use resmon_proto::v1;
pub use resmon_proto::v1::{Attribution, Event, RunInfo, Value};

pub use self::events::pass_kind;
pub use self::values::Secrets;

pub fn stack_name(name: &StackName) -> v1::StackName {
    v1::StackName { project: name.project().into(), stack: name.stack().into() }
}
