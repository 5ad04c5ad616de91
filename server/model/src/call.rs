//! What the engine asks of a provider, and what it gets back.

use std::sync::Arc;
use std::time::Duration;

use crate::conventions::is_only_a_record;
use crate::{Hooks, Object, Operation, Properties, PropertyPath, Urn, Value};

#[derive(Clone, Debug)]
pub struct Call {
    pub provider: Arc<ProviderSpec>,
    pub request: Request,
    /// The program's hooks to run around the request. Empty unless it changes something.
    pub hooks: Hooks,
    /// The errors of the attempts before this one, oldest first, if a hook has asked for it.
    pub failures: Vec<String>,
}

impl Call {
    /// Whether it may change anything outside the state, so that its intent must be on disk first.
    pub fn needs_intent(&self) -> bool {
        match &self.request {
            Request::Create(Create { urn, preview: false, .. }) if self.hooks.is_empty() => {
                !is_only_a_record(urn, &self.provider.settings)
            }
            other => other.operation().is_some(),
        }
    }
}

/// Which provider to call. Two with the same package and settings may share a process.
#[derive(Clone, Debug, PartialEq)]
pub struct ProviderSpec {
    /// The provider resource. [`Urn::package`] names the plugin.
    pub urn: Urn,
    pub id: Option<String>,
    /// Its inputs. Those from stack config are strings, with JSON text for anything but a string.
    pub settings: Properties,
}

#[derive(Clone, Debug)]
pub enum Request {
    /// Validates a provider's own settings, which may hold unknowns. Gets [`Reply::Checked`].
    CheckSettings(Check),
    /// Asks whether resources can move from the prior inputs, as settings, to the new ones.
    /// Gets [`Reply::Diffed`].
    DiffSettings(Compare),
    /// Asks whether the provider takes any settings at all, given or not. Gets [`Reply::Answered`].
    TakesSettings,
    /// Gets [`Reply::Checked`].
    Check(Check),
    /// Gets [`Reply::Diffed`].
    Diff(Compare),
    /// Gets [`Reply::Made`].
    Create(Create),
    /// Gets [`Reply::Made`].
    Update(Update),
    /// Gets [`Reply::Deleted`].
    Delete(Delete),
    /// Gets [`Reply::Found`].
    Read(Read),
    /// Gets [`Reply::Found`].
    Import(Import),
    /// Gets [`Reply::Found`].
    Retype(Retype),
    /// Gets [`Reply::Returned`].
    Invoke(Invoke),
}

/// Validates inputs and fills in defaults. Changes nothing.
#[derive(Clone, Debug)]
pub struct Check {
    pub urn: Urn,
    /// The object that these inputs would update; `None` if they would make a new one.
    pub prior: Option<Arc<Object>>,
    pub inputs: Properties,
    /// Stays the same until an object comes to exist under the URN.
    pub seed: [u8; 32],
}

/// Asks what giving an object these inputs would take. They may hold unknowns, in any pass, and
/// the prior may be a previewed object with unknowns of its own and no id. Changes nothing.
#[derive(Clone, Debug)]
pub struct Compare {
    pub urn: Urn,
    pub prior: Arc<Object>,
    pub inputs: Properties,
    pub ignore_changes: Vec<PropertyPath>,
}

#[derive(Clone, Debug)]
pub struct Create {
    pub urn: Urn,
    pub inputs: Properties,
    /// Only say what the object would be like. Otherwise the inputs hold no unknown.
    pub preview: bool,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Update {
    pub urn: Urn,
    pub prior: Arc<Object>,
    pub inputs: Properties,
    pub ignore_changes: Vec<PropertyPath>,
    /// As for [`Create::preview`].
    pub preview: bool,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Delete {
    pub urn: Urn,
    pub prior: Arc<Object>,
    pub timeout: Option<Duration>,
}

/// Looks at an object that is in the state.
#[derive(Clone, Debug)]
pub struct Read {
    pub urn: Urn,
    pub prior: Arc<Object>,
    pub timeout: Option<Duration>,
}

/// Looks up an object by its id.
#[derive(Clone, Debug)]
pub struct Import {
    pub urn: Urn,
    pub id: String,
    /// What the program says of the object, which some providers need in order to find it.
    pub hints: Properties,
    /// The object is to be managed from now on, not only read.
    pub takeover: bool,
    pub timeout: Option<Duration>,
}

/// Turns the record of an object into one of another type, for an alias. Changes nothing.
#[derive(Clone, Debug)]
pub struct Retype {
    pub urn: Urn,
    /// What the resource was called, with its old type.
    pub from: Urn,
    pub prior: Arc<Object>,
}

/// Calls a function or reads a data source.
#[derive(Clone, Debug)]
pub struct Invoke {
    /// What the program has declared it as. A Pulumi program's calls have no name.
    pub urn: Option<Urn>,
    pub token: String,
    pub arguments: Properties,
}

impl Request {
    /// What this request does to real objects, if anything.
    pub fn operation(&self) -> Option<Operation> {
        match self {
            Self::Create(Create { preview: false, .. }) => Some(Operation::Create),
            Self::Update(Update { preview: false, .. }) => Some(Operation::Update),
            Self::Delete(_) => Some(Operation::Delete),
            _ => None,
        }
    }

    /// The resource that the request is about; a function has none.
    pub fn urn(&self) -> Option<&Urn> {
        match self {
            Self::CheckSettings(Check { urn, .. })
            | Self::Check(Check { urn, .. })
            | Self::DiffSettings(Compare { urn, .. })
            | Self::Diff(Compare { urn, .. })
            | Self::Create(Create { urn, .. })
            | Self::Update(Update { urn, .. })
            | Self::Delete(Delete { urn, .. })
            | Self::Read(Read { urn, .. })
            | Self::Import(Import { urn, .. })
            | Self::Retype(Retype { urn, .. }) => Some(urn),
            Self::TakesSettings | Self::Invoke(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Checked(Checked),
    Diffed(Diff),
    Made(Made),
    Deleted,
    /// `None` if the object does not exist. Its inputs are the provider's view of them, or else
    /// the prior ones.
    Found(Option<Object>),
    Returned(Properties),
    Answered(bool),
}

#[derive(Clone, Debug, Default)]
pub struct Checked {
    /// With defaults filled in and sensitive values marked secret.
    pub inputs: Properties,
    /// Inputs that the provider must be sent, but that are never stored or shown.
    pub write_only: Vec<PropertyPath>,
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// `None` if the provider has no opinion: the engine then compares the inputs.
    pub differs: Option<bool>,
    pub changed: Vec<PropertyPath>,
    /// The changes that cannot be made in place.
    pub replace: Vec<PropertyPath>,
    pub order: ReplaceOrder,
    /// What the outputs will be at changed paths that have no input, if the provider can say.
    pub foreseen: Vec<(PropertyPath, Value)>,
}

/// The order of a replacement, unless the resource asks for one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplaceOrder {
    #[default]
    CreateFirst,
    DeleteFirst,
    /// The provider assumes that two cannot exist at once, which a generated name disproves.
    DeleteFirstUnlessNamed,
}

/// The result of a create or update.
#[derive(Clone, Debug, Default)]
pub struct Made {
    /// Required of a real create. Otherwise `None` means unchanged, or not known yet.
    pub id: Option<String>,
    pub outputs: Properties,
    pub private: Vec<u8>,
    /// In a preview: an output that is left out may yet appear, so it is unknown.
    pub partial: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub message: String,
    pub side_effect: SideEffect,
    /// One of the program's hooks wants another attempt, which is the engine's to make.
    pub hook_asks_retry: bool,
}

/// What a failed call left behind.
#[derive(Clone, Debug)]
pub enum SideEffect {
    /// The provider said no, or was never reached.
    Nothing,
    /// Nothing, for a reason that its host could tell.
    Refused(Refusal),
    /// The provider died or ran out of time, so the change may or may not have been made.
    InDoubt,
    /// The object exists, as described, but is not finished. The next run updates it.
    Unfinished(Box<Made>),
    /// The object exists, as described, but is unusable. The next run replaces it.
    Tainted(Box<Made>),
    /// The update failed, and this is how the object stands now. It keeps its old inputs.
    Observed(Box<Made>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub obstacle: Obstacle,
    /// A status code said so, and not only the error's text.
    pub by_status: bool,
}

/// Why a create was turned away. Deleting something can help only with the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NameTaken,
    /// There may be no more objects of the kind.
    CountFull,
    Throttled,
    /// Another operation is under way.
    Busy,
}

impl SideEffect {
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing | Self::Refused(_))
    }

    pub fn by_status(obstacle: Obstacle) -> Self {
        Self::Refused(Refusal { obstacle, by_status: true })
    }
}

impl ProviderError {
    pub fn new(message: impl Into<String>) -> Self {
        Self::leaving(SideEffect::Nothing, message)
    }

    pub fn in_doubt(message: impl Into<String>) -> Self {
        Self::leaving(SideEffect::InDoubt, message)
    }

    pub fn leaving(side_effect: SideEffect, message: impl Into<String>) -> Self {
        Self { message: message.into(), side_effect, hook_asks_retry: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conventions::SOURCE_SETTING;

    fn create(type_token: &str, source: Option<&str>) -> Call {
        let urn = Urn::parse(&format!("urn:pulumi:dev::app::{type_token}::it")).unwrap();
        let settings = source.map(|it| (SOURCE_SETTING.into(), it.into())).into_iter().collect();
        let provider = Arc::new(ProviderSpec { urn: urn.clone(), id: None, settings });
        let create = Create { urn, inputs: Properties::new(), preview: false, timeout: None };
        Call { provider, request: Request::Create(create), hooks: Hooks::new(), failures: vec![] }
    }

    #[test]
    fn only_a_create_that_makes_nothing_but_its_record_goes_without_an_intent() {
        const DATA: &str = "tf-terraform:index:terraform_data";
        assert!(!create(DATA, None).needs_intent());
        assert!(!create(DATA, Some("terraform.io/builtin/terraform")).needs_intent());
        assert!(create(DATA, Some("example.com/other/terraform")).needs_intent());
        assert!(create("tf-null:index:null_resource", None).needs_intent());
        let hooks = Hooks::from([("before_create".into(), vec!["notify".into()])]);
        assert!(Call { hooks, ..create(DATA, None) }.needs_intent());
    }
}
