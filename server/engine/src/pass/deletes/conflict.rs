//! A create that fails because something on its way out is in the way.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use resmon_model::call::{Aftermath, Obstacle, ProviderError, Refusal};
use resmon_model::{Entry, EntryId, Properties, Urn, Value};

use super::leavers::cannot_tell;
use super::removal::{Cause, Timing};
use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner};
use crate::pass::{Pass, Signal, Task};
use crate::text::{list, state_command};
use crate::{Diagnostic, Step, StepStatus};

/// What was in the way may have been on its way out already.
const PAUSE: Duration = Duration::from_secs(1);
/// Names and quotas are often released a moment after the delete returns. The first of these is
/// waited before deleting more, and the rest before giving up.
const BACKOFFS: [Duration; 4] = [
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
];

pub(in crate::pass) struct Conflict {
    /// The create's step, which stays open between attempts.
    step: Option<Step>,
    message: String,
    name_taken: bool,
    /// It has been tried again with nothing deleted.
    paused: bool,
    inputs: Properties,
    /// How many deletes had finished when the last attempt began.
    deletes_before: u64,
    /// The waits since the last of them.
    backoffs: usize,
}

impl Pass {
    pub(in crate::pass) fn is_conflict(&self, urn: &Urn, error: &ProviderError) -> bool {
        let given = &self.setup.options.conflict_patterns;
        match error.aftermath {
            Aftermath::Refused(Refusal { obstacle: Obstacle::Throttled, .. }) => return false,
            Aftermath::Refused(Refusal { obstacle: Obstacle::Busy, .. }) => {}
            Aftermath::Refused(refusal) if refusal.by_status || given.is_empty() => return true,
            _ => {}
        }
        let matches = |text: &str| given.iter().any(|it| it.is_match(text));
        // A resource called "quota" must not turn each of its errors into a conflict.
        let short_type = urn.type_token().rsplit(':').next().unwrap_or_default();
        let misleading = [urn.as_str(), urn.type_token(), short_type, urn.name()]
            .into_iter()
            .filter(|name| matches(name));
        let text = misleading.fold(error.message.clone(), |text, name| text.replace(name, ""));
        matches(&text)
    }

    pub(in crate::pass) fn meet_conflict(
        &mut self,
        id: NodeId,
        draft: &Entry,
        step: Step,
        error: ProviderError,
    ) -> Fallible {
        if self.setup.options.scope.delete_before_create.is_none() {
            self.close_step(step, StepStatus::Failed);
            let hints = [
                "if something that this run deletes or replaces is in the way, add --delete-before-create (or --delete-before-create=on-conflict)",
                match self.setup.options.scope.detect_renames {
                    true => {
                        "if the resource was only renamed, give it an alias; if the object was made elsewhere, import it"
                    }
                    false => {
                        "if the resource was only renamed, give it an alias or add --detect-renames; if the object was made elsewhere, import it"
                    }
                },
            ];
            return Err(hints
                .into_iter()
                .fold(Diagnostic::error(error.message), Diagnostic::hint)
                .into());
        }
        let fresh = || {
            Box::new(Conflict {
                step: None,
                message: String::new(),
                name_taken: false,
                paused: false,
                inputs: draft.object.inputs.clone(),
                deletes_before: self.deletes.count,
                backoffs: 0,
            })
        };
        let mut conflict = self.nodes[id].progress.conflict.take().unwrap_or_else(fresh);
        if conflict.message.is_empty() {
            self.inform(Some(&step.urn), format!("its create met a conflict: {error}"));
        }
        conflict.name_taken = matches!(
            error.aftermath,
            Aftermath::Refused(Refusal { obstacle: Obstacle::NameTaken, .. })
        );
        (conflict.step, conflict.message) =
            (Some(Step { status: StepStatus::Started, ..step }), error.message);
        self.nodes[id].progress.conflict = Some(conflict);
        self.let_go(id);
        self.resolve_when_quiet(id);
        Ok(())
    }

    fn resolve_when_quiet(&mut self, id: NodeId) {
        let resolve = move |pass: &mut Self| {
            let result = pass.resolve_conflict(id);
            pass.settle(&Owner::Node(id), result);
        };
        self.wait(Signal::Quiet, Task::Resume(Box::new(resolve)));
    }

    /// Deletes as little as might help, nearest suspects first, and has the create tried again.
    fn resolve_conflict(&mut self, id: NodeId) -> Fallible {
        let Some(conflict) =
            self.nodes[id].progress.conflict.as_ref().filter(|_| self.halt.is_none())
        else {
            return Ok(());
        };
        let (message, backoffs, freed) = (
            conflict.message.clone(),
            conflict.backoffs,
            conflict.deletes_before < self.deletes.count,
        );
        if let Some(old) =
            self.live_entry(id).filter(|old| self.may_be_in_its_own_way(id, old, conflict))
        {
            if !conflict.is_about(&old) && self.pause_first(id) {
                return Ok(());
            }
            let cause = Cause::new(Timing::Early, "its replacement met a conflict");
            return self.clear_for_conflict(
                id,
                vec![(old.id, Cause { replacement: Some(Vec::new()), ..cause })],
            );
        }
        if freed {
            self.restart(id);
            return Ok(());
        }
        if !self.calls.are_idle()
            || self.deletes.removals.keys().any(|entry| self.deletes.dooms(*entry))
        {
            self.resolve_when_quiet(id);
            return Ok(());
        }
        let named = self.leavers_with_the_name(id, conflict);
        let is_certain = !named.is_empty();
        let suspects = match backoffs == 0 && self.deletes.count > 0 {
            _ if is_certain => named,
            true => Vec::new(),
            false => self.suspects(id)?,
        };
        if !suspects.is_empty() {
            if !is_certain && self.pause_first(id) {
                return Ok(());
            }
            let reason = format!(
                "it is leaving, and the create of {} met a conflict",
                self.nodes[id].label()
            );
            return self.clear_for_conflict(
                id,
                suspects.into_iter().map(|it| (it, Cause::new(Timing::Early, &reason))).collect(),
            );
        }
        let Some(backoff) = BACKOFFS.get(backoffs).filter(|_| self.deletes.count > 0) else {
            return Err(Diagnostic::error(message).hint(self.why_not_deleted(id)).into());
        };
        self.nodes[id].progress.conflict.iter_mut().for_each(|conflict| conflict.backoffs += 1);
        self.sleep(*backoff, Task::Node(id));
        Ok(())
    }

    fn may_be_in_its_own_way(&self, id: NodeId, old: &Entry, conflict: &Conflict) -> bool {
        let node = &self.nodes[id];
        let provider = self.provider_entry(id);
        // Deleting it could not help then, and would leave nothing in its place.
        let about_new_name = !conflict.quoted(&conflict.inputs).is_empty()
            && conflict.quoted(&old.object.inputs).is_empty();
        node.registration.options.delete_before_replace != Some(false)
            && !old.options.retain_on_delete
            && self.same_place(old.edges.provider, provider)
            && !about_new_name
    }

    /// No pause frees a name that a leaver holds, and no other delete either.
    fn leavers_with_the_name(&self, id: NodeId, conflict: &Conflict) -> Vec<EntryId> {
        let holds_it = |entry: &&Arc<Entry>| {
            entry.urn.type_token() == self.nodes[id].urn().type_token()
                && entry.owns_object()
                && !entry.options.retain_on_delete
                && conflict.is_about(entry)
                && self.same_place(entry.edges.provider, self.provider_entry(id))
                && self.may_go_early(entry)
        };
        self.journal.entries().filter(holds_it).map(|entry| entry.id).collect()
    }

    /// Has the create tried again after a pause, unless it has been. Returns whether it will be.
    fn pause_first(&mut self, id: NodeId) -> bool {
        let Some(conflict) = self.nodes[id].progress.conflict.as_mut().filter(|it| !it.paused)
        else {
            return false;
        };
        conflict.paused = true;
        self.sleep(PAUSE, Task::Node(id));
        true
    }

    /// Leavers of the node's type before the rest, and of each, those that nothing uses first.
    fn suspects(&self, id: NodeId) -> Result<Vec<EntryId>, Diagnostic> {
        let type_token = self.nodes[id].urn().type_token();
        let objects = || {
            self.journal
                .entries()
                .filter(|entry| entry.owns_object() && !entry.options.retain_on_delete)
        };
        for same_type in [true, false] {
            let tier =
                || objects().filter(|entry| (entry.urn.type_token() == type_token) == same_type);
            let leavers: Vec<EntryId> =
                tier().filter(|entry| self.may_go_early(entry)).map(|entry| entry.id).collect();
            let unused = self
                .sort_out(
                    &self
                        .journal
                        .with_dependents(leavers.iter().copied(), |entry| self.may_go_early(entry)),
                )
                .free;
            let unused: Vec<EntryId> = unused
                .iter()
                .map(|entry| entry.id)
                .filter(|entry| leavers.binary_search(entry).is_ok())
                .collect();
            if !leavers.is_empty() {
                return Ok(if unused.is_empty() { leavers } else { unused });
            }
            if let (Err(callbacks), Some(unsure)) =
                (self.knows_leavers(), tier().find(|entry| !self.is_declared(entry)))
            {
                return Err(cannot_tell(unsure, callbacks));
            }
        }
        Ok(Vec::new())
    }

    /// Names what might be in the way, but is not this run's to delete.
    fn why_not_deleted(&self, id: NodeId) -> String {
        let leaving = |entry: &&Arc<Entry>| {
            entry.owns_object()
                && (!self.is_declared(entry) || self.nodes[id].entry == Some(entry.id))
        };
        let excuse = |entry: &Arc<Entry>| match &entry.options {
            options if options.protect => {
                Some(format!("{} is protected (see `resmon state unprotect`)", entry.urn))
            }
            options if options.retain_on_delete => Some(format!("{} is retained", entry.urn)),
            _ if self.nodes[id].entry == Some(entry.id)
                && self.nodes[id].registration.options.delete_before_replace == Some(false) =>
            {
                Some(format!("{} has `delete_before_replace` turned off", entry.urn))
            }
            _ if !self.selection.covers(entry) => {
                Some(format!("{} is left out of this run", entry.urn))
            }
            _ if self.nodes[id].entry != Some(entry.id)
                && self.taken_over().any(|it| it.may_include(entry)) =>
            {
                Some(format!("{} may be what the program imports or reads", entry.urn))
            }
            _ if self.may_be_found_by_name(entry) => Some(format!(
                "{} may be what the program imports or reads (if not, run {})",
                entry.urn,
                state_command("pend-delete", &entry.urn, "")
            )),
            _ if self.deletes.sheltered.contains(&entry.id) => Some(format!(
                "{} may still be declared (if not, run {})",
                entry.urn,
                state_command("pend-delete", &entry.urn, "")
            )),
            _ => None,
        };
        match list(self.journal.entries().filter(leaving).filter_map(excuse)) {
            none if none.is_empty() => "nothing that this run may delete is in the way; if the object was made elsewhere, import it".into(),
            spared => format!("what may be in the way was not deleted: {spared}"),
        }
    }

    /// The step of a create that is tried again.
    pub(in crate::pass) fn reopen_step(&mut self, id: NodeId) -> Option<Step> {
        let conflict = self.nodes[id].progress.conflict.as_mut()?;
        if std::mem::replace(&mut conflict.deletes_before, self.deletes.count) < self.deletes.count
        {
            conflict.backoffs = 0;
        }
        conflict.step.take()
    }

    /// The creates that were still waiting for another try have failed.
    pub(in crate::pass) fn close_open_steps(&mut self) {
        let conflicted: Vec<NodeId> = self
            .nodes
            .iter()
            .filter(|(_, node)| node.progress.conflict.is_some())
            .map(|(id, _)| id)
            .collect();
        for id in conflicted {
            self.reopen_step(id)
                .into_iter()
                .for_each(|step| self.close_step(step, StepStatus::Failed));
        }
    }
}

impl Conflict {
    /// Whether the error says that a name is taken, and it is one that this entry has.
    fn is_about(&self, entry: &Entry) -> bool {
        let wanted = self.quoted(&self.inputs);
        !wanted.is_empty() && wanted.is_subset(&self.quoted(&entry.object.inputs))
    }

    /// If a name is taken, the texts among `inputs` that the error has as whole words.
    fn quoted(&self, inputs: &Properties) -> BTreeSet<String> {
        let (message, mut quoted) = (self.message.to_lowercase(), BTreeSet::new());
        let is_edge =
            |next: Option<char>| !next.is_some_and(|c| c.is_alphanumeric() || "-_".contains(c));
        let is_quoted = |text: &str| {
            let whole = |(at, _): (usize, &str)| {
                is_edge(message[..at].chars().next_back())
                    && is_edge(message[at + text.len()..].chars().next())
            };
            self.name_taken && !text.is_empty() && message.match_indices(text).any(whole)
        };
        for input in inputs.values() {
            input.any(&mut |part| {
                if let Value::String(text) = part {
                    quoted.extend(Some(text.to_lowercase()).filter(|text| is_quoted(text)));
                }
                false
            });
        }
        quoted
    }
}
