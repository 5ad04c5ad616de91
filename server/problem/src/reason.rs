//! Why a step is taken.

use std::fmt;

use resmon_model::{PropertyPath, Urn};

use crate::details::Label;
use crate::text::{code_list, optional};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reason {
    /// It goes without saying.
    #[default]
    None,

    // Creates and updates.
    CreateWasInDoubt,
    EarlierRunCreatedIt,
    OtherKind,
    NeverFinished,
    SettingsUnknown,
    SamePlace(Vec<String>),
    OutputsChange,
    Imported(String),
    Renamed(Urn),
    SourceIsGoing(String),

    // Replacements.
    CannotChange(Vec<PropertyPath>, Option<Box<Upstream>>),
    GoesWith(Label),
    Tainted,
    ReplaceFlag,
    TriggerChanged,
    TriggeredBy(Label),
    MadeAgain,
    ProviderReplaced(Urn),
    NewProviderDiffers(Vec<PropertyPath>),
    SettingFollows(String, Urn),
    Moves(Vec<String>),
    ReplacementConflicted,

    // Deletes.
    Dropped,
    DroppedEarly,
    Replaced,
    Marked,
    Awaited,
    UsesEarlyDelete,
    Uses(Urn),
    UsesUpdated(Urn),
    InTheWayOf(Label),
    DeletedWithOwner,

    // Entries that are only forgotten.
    AlreadyGone,
    Retained,
    ToStay,
    OnlyRead,
    SameObjectAs(Urn),
    WillBeSameObjectAs(Urn),
    LeftToDeleteOf(Urn),

    // Reads.
    ObjectChanged,
    ObjectGone,

    // Steps that are not taken.
    NotTargeted,
    Needs(Label),
    AfterDeleteOf(String),
}

/// The resource behind an input that cannot change in place.
#[derive(Clone, Debug, PartialEq)]
pub enum Upstream {
    Replaced(Label),
    Changed(Label),
    DeletedFirst(Urn),
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replaced(it) => write!(f, "follows {it}, which is replaced"),
            Self::Changed(it) => write!(f, "follows {it}, which changes"),
            Self::DeletedFirst(it) => write!(f, "it uses {}, which goes first", it.name()),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::None => "",

            Self::CreateWasInDoubt => "an earlier create was left in doubt",
            Self::EarlierRunCreatedIt => "an earlier run had created it",
            Self::OtherKind => "it was another kind of resource",
            Self::NeverFinished => "it was never finished",
            Self::SettingsUnknown => {
                "its provider's settings are not known yet, so this may be a replacement"
            }
            Self::SamePlace(settings) => {
                &format!("another {} reaches the same place", code_list(settings))
            }
            Self::OutputsChange => "its outputs change",
            Self::Imported(id) => &format!("its id is {id}"),
            Self::Renamed(old) => &format!("it was {}", old.address()),
            Self::SourceIsGoing(name) => &format!("{name} is about to be deleted"),

            Self::CannotChange(paths, upstream) => &format!(
                "{} cannot change in place{}",
                code_list(paths),
                optional(", and ", upstream, "")
            ),
            Self::GoesWith(other) => &format!("it goes with {other}, which is replaced"),
            Self::Tainted => "it is tainted",
            Self::ReplaceFlag => "--replace names it",
            Self::TriggerChanged => "its replacement trigger changed",
            Self::TriggeredBy(it) => &format!("a change to {it} triggers it"),
            Self::MadeAgain => "it is made again",
            Self::ProviderReplaced(it) => &format!("its provider {} is replaced", it.name()),
            Self::NewProviderDiffers(settings) => {
                &format!("its new provider has another {}", code_list(settings))
            }
            Self::SettingFollows(setting, source) => {
                &format!("`{setting}` comes from {}, which is replaced", source.name())
            }
            Self::Moves(settings) => &format!("it moves to another {}", code_list(settings)),
            Self::ReplacementConflicted => "its replacement met a conflict",

            Self::Dropped => "it is no longer declared",
            Self::DroppedEarly => "it is no longer declared, and goes before any create",
            Self::Replaced => "it has been replaced",
            Self::Marked => "it is marked for deletion",
            Self::Awaited => "the program waits for it to be gone",
            Self::UsesEarlyDelete => {
                "it is leaving, and uses something that goes before any create"
            }
            Self::Uses(it) => &format!("it is leaving, and uses {}, which goes first", it.name()),
            Self::UsesUpdated(it) => {
                &format!("it is leaving, and uses {}, which is about to change", it.name())
            }
            Self::InTheWayOf(it) => {
                &format!("it is leaving, and the create of {it} met a conflict")
            }
            Self::DeletedWithOwner => "it went with another resource's delete",

            Self::AlreadyGone => "its object is already gone",
            Self::Retained => "it is retained",
            Self::ToStay => "the program leaves its object in place",
            Self::OnlyRead => "it was only read",
            Self::SameObjectAs(it) => &format!("its object is now {}", it.name()),
            Self::WillBeSameObjectAs(it) => &format!("its object becomes {}", it.name()),
            Self::LeftToDeleteOf(it) => {
                &format!("its object is left to the delete of {}", it.name())
            }

            Self::ObjectChanged => "its object has changed",
            Self::ObjectGone => "its object is gone",

            Self::NotTargeted => "it is not targeted",
            Self::Needs(it) => &format!("it needs {it}"),
            Self::AfterDeleteOf(name) => &format!("it comes after the delete of {name}"),
        };
        f.write_str(text)
    }
}
