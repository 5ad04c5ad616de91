//! What has changed outside resmon. A difference that `up` would not act on is no drift.

use resmon_model::{Object, Properties, PropertyPath, Value};

use super::steps::{Verdict, describe, loosely_overlap};
use crate::PropertyChange;

#[derive(Default)]
pub(super) struct Drift(Vec<PropertyChange>);

impl Drift {
    pub fn between(stored: &Object, found: &Object) -> Self {
        let mut changes = differences(&stored.outputs, &found.outputs);
        let mut of_inputs = differences(&stored.inputs, &found.inputs);
        of_inputs.retain(|input| changes.iter().all(|it| !it.path.overlaps(&input.path)));
        changes.append(&mut of_inputs);
        Self(changes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(self) -> Vec<PropertyChange> {
        self.0
    }

    /// The part that a provider's verdict on the object, as it was found, is about.
    pub fn acted_on(mut self, verdict: &Verdict, ignored: &[PropertyPath]) -> Vec<PropertyChange> {
        let is_named = |path: &PropertyPath| {
            verdict.changed.is_empty() || verdict.changed.iter().any(|it| loosely_overlap(it, path))
        };
        let is_ignored = |path: &PropertyPath| {
            ignored.iter().any(|it| it.0.len() <= path.0.len() && it.overlaps(path))
        };
        self.0.retain(|it| verdict.differs && is_named(&it.path) && !is_ignored(&it.path));
        self.0
    }
}

fn differences(old: &Properties, new: &Properties) -> Vec<PropertyChange> {
    let before = Object { inputs: old.clone(), ..Object::default() };
    let mut changes = describe(&before, new, &Verdict::between(old, new));
    changes.retain(|PropertyChange { path, before, after, .. }| {
        // Providers keep their own notes under such names.
        let is_note = path.first_key().is_some_and(|key| key.starts_with("__"));
        let value = |side: &Option<Value>| side.clone().unwrap_or_default();
        !is_note && !value(before).equivalent(&value(after))
    });
    changes
}
