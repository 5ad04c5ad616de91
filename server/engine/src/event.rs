//! What a run reports. `resmon/v1/event.proto` describes each part.

use std::sync::Arc;

use resmon_model::{EntryId, Object, Properties, PropertyPath, Urn, Value};
use resmon_problem::{Diagnostic, Reason, Source};
use serde::{Deserialize, Serialize};

use crate::ids::PassKind;

#[derive(Clone, Debug)]
pub enum Event {
    PassBegan(PassKind),
    Step(Step),
    Diagnostic(Diagnostic),
    Previewed(Counts),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: u64,
    pub urn: Urn,
    pub action: Action,
    pub status: StepStatus,
    pub reason: Reason,
    pub changes: Vec<PropertyChange>,
    pub early: bool,
    pub source: Option<Source>,
    pub parent: Option<Urn>,
    pub structural: bool,
    pub dependencies: Vec<Urn>,
    /// Only in a run that is asked to report them.
    pub objects: Option<Box<Objects>>,
}

/// A managed object on both sides of a step, or the stack's outputs.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub entry: Option<EntryId>,
    pub is_old_half: bool,
    pub provider_source: Option<String>,
    /// `URN::ID`.
    pub provider: Option<String>,
    pub is_protected: bool,
    pub before: Option<Arc<Object>>,
    /// The same as `before`, until a provider has planned another.
    pub after: Option<Arc<Object>>,
    /// The outputs that `after` lacks are unknown.
    pub partial: bool,
}

impl Step {
    /// `object` is called only if objects are reported.
    pub(crate) fn leading_to(
        mut self,
        partial: bool,
        object: impl FnOnce() -> Option<Arc<Object>>,
    ) -> Self {
        if let Some(objects) = &mut self.objects {
            (objects.after, objects.partial) = (object(), partial);
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Same,
    Create,
    Update,
    Replace,
    Delete,
    DeleteReplaced,
    Forget,
    Read,
    Import,
    Refresh,
    Move,
    Link,
    Unlink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepStatus {
    Planned,
    Started,
    Done,
    Failed,
    Skipped,
}

#[derive(Clone, Debug)]
pub struct PropertyChange {
    pub path: PropertyPath,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub forces_replacement: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub same: u64,
    pub create: u64,
    pub update: u64,
    pub replace: u64,
    pub delete: u64,
    pub forget: u64,
    pub imported: u64,
    pub refresh: u64,
    pub moved: u64,
    pub failed: u64,
    pub skipped: u64,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub outcome: Outcome,
    pub counts: Counts,
    pub outputs: Properties,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
    Declined,
}

impl Counts {
    pub(crate) fn add(&mut self, step: &Step) {
        if step.structural && matches!(step.status, StepStatus::Planned | StepStatus::Done) {
            return;
        }
        let count = match (step.status, step.action) {
            (StepStatus::Failed, _) => &mut self.failed,
            (StepStatus::Skipped, _) => &mut self.skipped,
            (StepStatus::Started, _) | (_, Action::DeleteReplaced | Action::Read) => return,
            (_, Action::Same) => &mut self.same,
            (_, Action::Create) => &mut self.create,
            (_, Action::Update | Action::Link | Action::Unlink) => &mut self.update,
            (_, Action::Replace) => &mut self.replace,
            (_, Action::Delete) => &mut self.delete,
            (_, Action::Forget) => &mut self.forget,
            (_, Action::Import) => &mut self.imported,
            (_, Action::Refresh) => &mut self.refresh,
            (_, Action::Move) => &mut self.moved,
        };
        *count += 1;
    }
}
