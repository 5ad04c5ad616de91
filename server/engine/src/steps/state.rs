//! How far a node's step has got.

use std::sync::Arc;
use std::time::Duration;

use resmon_model::call::{ProviderSpec, ReplaceOrder};
use resmon_model::{Entry, EntryId, Object, Sparse, Urn};
use resmon_problem::{Diagnostic, Reason};

use crate::base::failure::Failure;
use crate::base::plan_guard::Permit;
use crate::base::response::CheckedInputs;
use crate::base::scheduler::Signal;
use crate::base::update::SentUpdate;
use crate::declared::node::Outputs;
use crate::delete::conflict::Conflict;
use crate::delete::delete_first::Inquiry;
use crate::delete::harm::HarmCheck;
use crate::delete::removals::Batch;
use crate::evaluate::InputError;
use crate::event::{PropertyChange, Step};
use crate::expr::Computation;
use crate::findings::DataCall;
use crate::ids::NodeId;
use crate::steps::desired::Desired;

/// A node in a cycle goes from `Done` through these again, to take its links' real values.
#[derive(Default, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum StepState {
    #[default]
    AwaitingParent,
    AwaitingNeeds,
    /// It is in a true cycle, and fails once that has been put into words.
    Deadlocked,
    /// It is having its turn, or is about to.
    Running,

    // It has no entry locked, and begins again from the top when it is woken.
    Parked(Signal),
    /// The last of these is being deleted.
    AwaitingDeletes(Vec<EntryId>),
    Conflicted,
    BackingOff,

    /// It waits for a provider's response.
    Asking(Asked),

    Done,
    /// The run's targets leave it out.
    LeftAlone,
    Failed,
}

/// What a step has asked its provider, with all that it needs to go on.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Asked {
    Invoking(Box<DataCall>),
    /// Another member of its cycle.
    ReadingAhead(Arc<Entry>),
    /// A dependent that it is to be replaced with.
    AssessingTrigger(NodeId),
    Retyping(Arc<Entry>),
    /// In a survey.
    Validating,

    // Its object may have been harmed by a delete.
    ReadingBack(Arc<Entry>),
    JudgingHarm(Box<HarmCheck>),

    // It has an object.
    ComparingProviders(Box<Existing>, Arc<Entry>),
    Reading(Arc<Entry>),
    /// With the reason to replace it whatever the provider says.
    Diffing(Box<Existing>, Option<Box<Reason>>),
    Updating(Box<SentUpdate>),
    ReadingAfterUpdate(Arc<Entry>, Box<Failure>),

    // It is to get one.
    Checking(Box<Creation>),
    CheckingLinks(Box<Creation>, Box<CheckedInputs>),
    MakingRoom(Box<Inquiry>),
    Creating(Arc<Entry>, Box<Step>),
    /// It has asked the program, and not its provider.
    AfterCreate(Box<Step>),
    Adopting(Box<Adoption>),

    // It imports or reads one.
    LookingUp(Box<Lookup>),
    DiffingImport(Box<Found>),
    ReadingPresent(Box<Found>, Arc<Entry>),
    /// With the inputs in which the two differ.
    ComparingPresent(Box<Found>, Vec<String>),
}

impl StepState {
    pub fn name(&self) -> &'static str {
        if let Self::Asking(asked) = self { asked.into() } else { self.into() }
    }

    pub fn is_unstarted(&self) -> bool {
        matches!(self, Self::AwaitingParent | Self::AwaitingNeeds)
    }

    /// Whether its needs have been met, and it has not ended.
    pub fn is_under_way(&self) -> bool {
        !self.is_unstarted()
            && !matches!(self, Self::Deadlocked | Self::Done | Self::LeftAlone | Self::Failed)
    }
}

pub struct Existing {
    pub desired: Box<Desired>,
    pub old: Arc<Entry>,
    pub provider: Arc<ProviderSpec>,
}

pub struct Creation {
    pub desired: Box<Desired>,
    pub provider: Arc<ProviderSpec>,
    pub why: Why,
}

/// Why an object is created, and if it replaces one, how.
#[derive(Default)]
pub struct Why {
    pub reason: Reason,
    pub changes: Vec<PropertyChange>,
    pub order: ReplaceOrder,
}

impl From<Reason> for Why {
    fn from(reason: Reason) -> Self {
        Self { reason, ..Self::default() }
    }
}

/// A create in doubt has failed again, on a name that only it can have taken.
pub struct Adoption {
    pub draft: Entry,
    pub step: Step,
    /// If its object is not found.
    pub error: Diagnostic,
}

pub struct Lookup {
    pub desired: Box<Desired>,
    pub id: String,
    pub provider: Arc<ProviderSpec>,
}

pub struct Found {
    pub desired: Box<Desired>,
    pub object: Object,
}

/// What earlier attempts at a step have done, and a later one must not do again.
#[derive(Default)]
pub struct EarlierAttempts {
    /// The plan has allowed its create, whatever inputs it begins again with.
    pub permit: Option<Permit>,
    pub origin: Origin,
    pub delete_first: Patience,
    /// It has had its dropped users deleted ahead of its update, which is tried once.
    pub has_dropped_users: bool,
    /// The other members of its cycle that it has had read.
    pub read_ahead: Sparse<Vec<EntryId>>,
    pub was_read_back: bool,
    /// Its links have been found to change, and the step that sets them has not ended.
    pub has_begun_relink: bool,
    /// It has another provider, which reaches its object though it differs in these settings.
    pub handover: Option<Vec<String>>,
    pub conflict: Option<Box<Conflict>>,
}

/// How the node came by its entry. Unless it was simply stored, that has had a step of its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    #[default]
    Stored,
    Renamed,
    /// This pass has found its object, so nothing forces a replacement.
    Adopted,
}

/// How far a replacement has got with deleting first.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Patience {
    #[default]
    Fresh,
    /// It has given the users of its old object time to move away.
    HasWaited,
    /// It creates first after all, because of a dependent.
    GivenUp,
}

/// What a stretch of a step has come to.
pub enum Next {
    Ask(Asked),
    /// Begin again after this.
    Park(Signal),
    Restart,
    /// Schedule these, and begin again: at once, or after the signal.
    Delete(Batch, Option<Signal>),
    /// Begin again when the last of these is gone.
    AwaitDeletes(Vec<EntryId>),
    /// Resolve its conflict when nothing else can move.
    Conflict,
    BackOff(Duration),
    Finish(Outputs),
    /// With what its entry holds.
    FinishStored {
        partial: bool,
    },
    /// With what its entry holds, or with unknowns if it has no object.
    LeaveAlone(Option<Outputs>),
    /// Its links are as they should be.
    Unchanged,
    Skip(Reason),
    /// The pass has halted.
    Stop,
}

pub type Flow<T = Next> = Result<T, Interruption>;

pub enum Interruption {
    Failed(Failure),
    /// An evaluation that went through a resource reference has found one more thing to wait for.
    Needs(Urn),
    /// An evaluation has missed a result of the program's.
    Uncomputed(Computation),
}

impl<T: Into<Failure>> From<T> for Interruption {
    fn from(failure: T) -> Self {
        Self::Failed(failure.into())
    }
}

impl From<InputError> for Interruption {
    fn from(error: InputError) -> Self {
        match error {
            InputError::Needs(urn) => Self::Needs(urn),
            InputError::Uncomputed(computation) => Self::Uncomputed(computation),
            InputError::Invalid(problem) => problem.into(),
        }
    }
}
