//! The extension packages of a run. A plugin has to be given one before any call about its types.

use std::sync::Arc;

use dashmap::DashMap;
use resmon_engine::ProgramMessage;
use resmon_model::call::Request;
use resmon_model::{Extension, State};

/// By the package of their resources' types. The program's take the place of stored ones.
pub struct Extensions(DashMap<String, Arc<Extension>>);

impl Extensions {
    pub fn stored_in(state: &State) -> Self {
        let drafts = state.intents().values().filter_map(|intent| intent.draft.as_ref());
        let entries = state.entries().chain(drafts);
        Self(
            entries
                .filter_map(|it| Some((it.urn.package().into(), it.options.extension.clone()?)))
                .collect(),
        )
    }

    pub fn observe(&self, message: &ProgramMessage) {
        if let ProgramMessage::Register(registration, _) = message
            && let Some(extension) = &registration.options.extension
        {
            self.0.insert(registration.urn.package().into(), extension.clone());
        }
    }

    pub fn needed_for(&self, request: &Request, served_by: &str) -> Option<Arc<Extension>> {
        let package = request.urn().map(|urn| urn.package()).filter(|it| *it != served_by)?;
        self.0.get(package).map(|it| it.clone())
    }
}
