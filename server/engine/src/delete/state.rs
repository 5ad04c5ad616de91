//! How far the removal of one entry has got.

use std::sync::Arc;

use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_model::{Entry, EntryId, Object};

use crate::base::scheduler::Signal;
use crate::base::update::SentUpdate;
use crate::event::Step;

/// In the order that a removal goes through them.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RemovalState {
    /// With those that it has yet to look at.
    AwaitingDependents(Vec<EntryId>),
    /// It needs no call of its own, and stays on record until that entry is gone. That is its
    /// owner or, for a provider or component, a dependent that goes with an owner.
    GoingWith(EntryId),
    /// It is having its turn.
    Running,

    /// With the entries that stay, and may stand for the same object.
    Reading(Arc<Entry>, Vec<Arc<Entry>>),
    ReadingDuplicate(Box<Comparison>, Arc<Entry>),
    /// With the possible duplicate, and how that read.
    Rereading(Box<Comparison>, Arc<Entry>, Box<Object>),
    ComparingDuplicate(Box<Comparison>, Arc<Entry>),

    /// It goes on with the links to its entry after this.
    AwaitingSignal(Signal),
    /// That holder's link cannot be set back, so the holder is deleted first.
    AwaitingHolder(EntryId),
    ReadingHolder(Arc<Entry>),
    AssessingUnlink(Box<Unlink>),
    Unlinking(EntryId, Box<SentUpdate>),
    ReadingAfterUnlink(Arc<Entry>, Box<ProviderError>),

    /// It has asked the program, and not its provider.
    BeforeDelete,
    /// It is a component, and the program's hooks for its delete are running.
    RunningHooks(Arc<Entry>),
    Deleting(Arc<Entry>, Box<Step>),
    ReadingAfterDelete(Arc<Entry>, Box<Step>, Box<ProviderError>),

    /// It is wanted after all, or something that uses it is.
    Cancelled,
    /// Its delete has failed, or that of something that uses it.
    Failed,
}

/// A leaving entry's object, and the entries that it has yet to be compared with.
pub struct Comparison {
    pub entry: Arc<Entry>,
    pub object: Arc<Object>,
    pub others: Vec<Arc<Entry>>,
}

pub struct Unlink {
    pub holder: Arc<Entry>,
    /// With its links set back.
    pub unlinked: Entry,
    pub provider: Arc<ProviderSpec>,
}

/// What a part of a removal has come to.
pub enum Next {
    /// It has asked a provider, or has set itself to be woken.
    Wait(RemovalState),
    /// No entry that stays stands for its object.
    ReadBaselines(Arc<Entry>),
    /// Set back the next link to it, if there is one.
    Unlink,
    /// Nothing links to it any more.
    Delete,
    /// Take it out of the state. Its step has been reported.
    Remove(Arc<Entry>),
    Cancel,
}
