//! Who has asked for a change, from where and why.

use resmon_model::StackName;
use resmon_proto::v1::{Attribution, RunInfo};

use super::history::now_ms;
use crate::{Caller, machine};

const LONGEST_NAME: usize = 256;
const LONGEST_MESSAGE: usize = 4096;
const MOST_LABELS: usize = 16;

/// The first line of history for what begins now.
pub fn begun(
    id: &str,
    stack: &StackName,
    operation: &str,
    caller: &Caller,
    claimed: &Attribution,
) -> RunInfo {
    let cut = |text: &str, most| text.chars().take(most).collect::<String>();
    // A local client that does not say is the daemon's own user.
    let or_own = |text: &str, own: fn() -> Option<String>| match text {
        "" if caller.is_local() => own().unwrap_or_default(),
        _ => cut(text, LONGEST_NAME),
    };
    let attribution = Attribution {
        user: or_own(&claimed.user, machine::user),
        host: or_own(&claimed.host, machine::host),
        commit: cut(&claimed.commit, LONGEST_NAME),
        dirty: claimed.dirty,
        message: cut(&claimed.message, LONGEST_MESSAGE),
        labels: (claimed.labels.iter().take(MOST_LABELS))
            .map(|(name, value)| (cut(name, LONGEST_NAME), cut(value, LONGEST_NAME)))
            .collect(),
    };
    RunInfo {
        id: id.into(),
        stack: Some(super::stack_name(stack)),
        operation: operation.into(),
        started_ms: now_ms(),
        attribution: Some(attribution),
        caller: caller.to_string(),
        ..RunInfo::default()
    }
}
