//! Ways out. Those that a problem always has are in `ways_out.rs`; these depend on where it arose.

use std::fmt;

use resmon_model::Urn;

use crate::source::Source;
use crate::text::{command, list, state_command};

#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    Text(String),
    DidYouMean(String),
    /// With the awaits that have had no answer.
    ProgramIsWaiting(Vec<Source>),
    /// The error is a forecast's, which was needed to decide about this dependent.
    NeededToDecide(Urn),
    ExpiredCredentials {
        default_provider: bool,
    },
    StillInUse(Urn),
    UserIsLeavingToo,
    /// With the old half of the provider.
    InOldPlace(Urn),
    DeleteHolderFirst(Urn),
    UpFirst,
    DeclareToKeep,
    // What a failed call has left.
    MayHaveLanded,
    NextRunUpdates,
    NextRunReplaces,
    SlowDown,
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Text(text) => text,
            Self::DidYouMean(name) => &format!("did you mean `{name}`?"),
            Self::ProgramIsWaiting(awaits) => {
                let at = if awaits.is_empty() {
                    String::new()
                } else {
                    format!(" (at {})", list(awaits))
                };
                &format!(
                    "the program is itself waiting{at}: declare that outside the callback; a cycle \
                     cannot pass through one"
                )
            }
            Self::NeededToDecide(urn) => {
                &format!("without it, whether {urn} has to be deleted first cannot be told")
            }
            Self::ExpiredCredentials { default_provider: true } => {
                "if the provider's credentials have expired, set new ones in the stack's config"
            }
            Self::ExpiredCredentials { default_provider: false } => {
                "if the stored provider settings have expired, add --run-program"
            }
            Self::StillInUse(urn) => &format!(
                "it is still in use; to delete its users first and make them again, run {}",
                state_command("pend-delete", urn, "--with-dependents")
            ),
            Self::DeclareToKeep => "to keep it, declare it in the program",
            Self::UserIsLeavingToo => {
                "what uses it has since come to be deleted too, so another run may succeed"
            }
            Self::InOldPlace(provider) => &format!(
                "it is in the old place; if that is gone for good, forget what it held with {}",
                state_command("delete", provider, "--replaced")
            ),
            Self::DeleteHolderFirst(holder) => &format!(
                "if its other inputs are out of date, delete it first with {}",
                command("destroy --target", holder, "")
            ),
            Self::UpFirst => "or run `resmon up` first, to mend them",
            Self::MayHaveLanded => {
                "the change may or may not have been made; the next run finds out"
            }
            Self::NextRunUpdates => "the object exists and is recorded; the next run updates it",
            Self::NextRunReplaces => "the object exists and is recorded; the next run replaces it",
            Self::SlowDown => {
                "run again later, or give its package a `rate` and a `retry` under `providers` in \
                 resmon.yaml"
            }
        };
        f.write_str(text)
    }
}
