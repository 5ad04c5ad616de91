//! Looking at an object before it is planned or deleted. Each read is part of its entry's own step,
//! so it waits for nothing but its provider's fresh settings.

use std::sync::Arc;

use resmon_model::call::{ProviderError, ProviderSpec, expects_reads};
use resmon_model::{Entry, EntryId, Kind, Object, Status, Urn, Value};

use super::drift::Drift;
use super::node::{Fate, NodeId};
use super::report::{Fallible, Owner, Trouble};
use super::steps::{Verdict, sealed, with_marks_of};
use super::{Pass, Signal};
use crate::{Action, Diagnostic, Step, StepStatus};

impl Pass {
    /// Whether the run reads this package's objects, at least before it changes them.
    pub(super) fn reads_objects_of(&self, package: &str) -> bool {
        expects_reads(package) || self.setup.options.scope.refresh
    }

    /// Whether the entry's object has yet to be read before it may be changed or deleted.
    pub(super) fn is_unseen(&self, entry: &Entry) -> bool {
        entry.owns_object()
            && self.reads_objects_of(entry.urn.package())
            && entry.born <= self.knowledge.first_version
            && !self.knowledge.seen.contains(&entry.id)
    }

    /// Whether it is read even if nothing about it is to change.
    pub(super) fn is_read_anyway(&self, entry: &Entry) -> bool {
        let first = self.knowledge.applies == 0;
        self.is_unseen(entry) && first && !self.setup.options.scope.skip_refresh
    }

    /// A resource that the entry uses, and that this apply has changed in place. That can make
    /// the entry's object read as gone.
    pub(super) fn changed_dependency(&self, entry: &Entry) -> Option<&Urn> {
        let nodes = entry.edges.dependencies.iter().filter_map(|id| self.nodes.claims.get(id));
        let mut used = nodes.map(|id| &self.nodes[*id]).filter(|_| !self.is_dry());
        Some(used.find(|node| node.fate == Fate::Changed && node.is(Kind::Managed))?.urn())
    }

    /// Whether a dry pass has given a provider settings that only the apply makes valid, such as
    /// the name of a role that is yet to be created.
    pub(super) fn is_ahead_of_apply(&self, provider: Option<EntryId>) -> bool {
        let Some(node) = provider.and_then(|id| self.nodes.claims.get(&id)) else { return false };
        self.is_dry() && self.needed(*node).any(|(_, it)| it.fate != Fate::Same)
    }

    /// As [`Self::read_through`], but "gone" is said only in a place that is known to be right.
    pub(super) fn look_at(
        &mut self,
        owner: Owner,
        provider: &Arc<ProviderSpec>,
        entry: Arc<Entry>,
        then: impl FnOnce(&mut Self, Arc<Entry>, Fallible<Option<Object>>) -> Fallible
        + Send
        + Sync
        + 'static,
    ) {
        let spec = provider.clone();
        self.read_through(owner.clone(), provider, entry, move |pass, entry, found| {
            let Some(place) = entry.edges.provider.filter(|_| entry.kind == Kind::Managed) else {
                return then(pass, entry, found);
            };
            match &found {
                Err(_) => return then(pass, entry, found),
                Ok(Some(found)) if !found.contradicts(&entry.object) => pass.confirm_place(place),
                Ok(_) => {}
            }
            pass.once_present(owner, place, spec, move |pass| {
                pass.knowledge.seen.insert(entry.id);
                then(pass, entry, found)
            })
        });
    }

    /// Records how a node's own object stands. Its step then begins again.
    pub(super) fn read_before_step(
        &mut self,
        id: NodeId,
        provider: &Arc<ProviderSpec>,
        entry: Arc<Entry>,
    ) {
        self.look_at(Owner::Node(id), provider, entry, move |pass, entry, found| {
            match found {
                Err(Trouble::Provider(_)) if pass.is_ahead_of_apply(pass.provider_entry(id)) => {
                    pass.knowledge.seen.insert(entry.id);
                    let note =
                        "it cannot be read until the apply has changed what its provider uses";
                    pass.inform(Some(&entry.urn), note.into());
                }
                Err(trouble) => return Err(cannot_read(trouble, "planned")),
                Ok(found) => pass.record_sight(&entry, found),
            }
            pass.restart(id);
            Ok(())
        });
    }

    /// In a cycle, a step builds on the stored outputs of members whose own steps come later, and
    /// those may be gone. Returns whether the step waits for one to be read, and will begin again.
    pub(super) fn read_ahead(&mut self, id: NodeId) -> bool {
        let is_due = |entry: &&Arc<Entry>| {
            entry.status == Status::Live
                && self.is_read_anyway(entry)
                && self.selection.covers(entry)
                && !self.deletes.dooms(entry.id)
                && !self.nodes[id].progress.read_ahead.contains(&entry.id)
        };
        let others = self.entries_ahead(id).into_iter().filter_map(|it| self.journal.entry(it));
        let Some(entry) = others.into_iter().find(is_due).cloned() else { return false };
        if self.busy.contains(&entry.id) {
            self.park(id, Signal::Entry(entry.id));
            return true;
        }
        let Ok(provider) = self.provider_for(&entry) else { return false };
        self.nodes[id].progress.read_ahead.push(entry.id);
        self.busy.insert(entry.id);
        self.look_at(Owner::Node(id), &provider, entry, move |pass, entry, found| {
            // If it cannot be read, its own step says so.
            if let Ok(found) = found {
                pass.record_sight(&entry, found);
            }
            pass.release(entry.id);
            pass.restart(id);
            Ok(())
        });
        true
    }

    /// Whether a difference is worth a word is known only once the provider has planned.
    pub(super) fn record_sight(&mut self, entry: &Entry, found: Option<Object>) {
        let Some(found) = found else {
            // No plan could foresee that, and to stop here would leave it missing.
            if self.changed_dependency(entry).is_some() {
                self.knowledge.repairs.insert(entry.urn.clone());
            }
            self.journal.vacate(entry.id);
            return self.report_absence(entry);
        };
        let found = self.as_read(entry, found);
        if found != *entry.object {
            let drift = Drift::between(&entry.object, &found);
            if !drift.is_empty() {
                self.drift.insert(entry.id, drift);
            }
            self.journal.observe(entry.id, found);
        }
    }

    /// Reports what has changed outside resmon, if the step is going to act on it.
    pub(super) fn report_drift(&mut self, entry: &Entry, verdict: &Verdict) {
        let drift = self.drift.remove(&entry.id).unwrap_or_default();
        let changes = drift.acted_on(verdict, &entry.options.ignore_changes);
        if !changes.is_empty() {
            let step = self.step_on(entry, Action::Refresh, "its object has changed".into());
            self.close_step(Step { changes, ..step }, StepStatus::Done);
        }
    }

    /// A provider's reading of an entry's object, with its secrets still secret.
    pub(super) fn as_read(&self, entry: &Entry, found: Object) -> Object {
        let prior = &entry.object;
        let object = Object {
            id: found.id.filter(|id| !id.is_empty()).or_else(|| prior.id.clone()),
            inputs: match found.inputs.values().any(Value::has_unknown) {
                true => prior.inputs.clone(),
                false => with_marks_of(found.inputs, &[&prior.inputs]),
            },
            outputs: with_marks_of(found.outputs, &[&prior.outputs]),
            private: found.private,
        };
        sealed(object, &entry.options, false)
    }
}

pub(super) fn cannot_read(trouble: Trouble, deed: &str) -> Trouble {
    let Trouble::Provider(ProviderError { message, .. }) = trouble else { return trouble };
    Diagnostic::error(format!("it could not be read, so it is not {deed}: {message}")).into()
}
