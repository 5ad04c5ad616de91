//! Which entries go before any create, and which after the last pass.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Pending, Status, Urn};

use super::removal::{Cause, Timing};
use crate::pass::Pass;
use crate::pass::forecast::Veto;
use crate::pass::intake::Activity;
use crate::pass::knowledge::TakenOver;
use crate::pass::node::Phase;
use crate::text::{list, state_command};
use crate::{DeleteBeforeCreate, Diagnostic, Goal, PassKind, Source};

/// Candidates for removal, sorted by whether something that stays still needs them.
pub(super) struct Sorted {
    pub free: Vec<Arc<Entry>>,
    /// Each with a user that stays. What these need in turn is in neither list.
    pub used: Vec<(Arc<Entry>, Arc<Entry>)>,
}

impl Pass {
    /// Whether this pass has seen all that the program declares.
    fn has_whole_graph(&self) -> bool {
        let program = &self.program;
        let ended = program.activity == Activity::Succeeded && program.examined;
        ended
            && program.skipped_callbacks.is_empty()
            && !(program.casualties && program.asks())
            && !self.hides_callbacks()
    }

    /// What is left out and has no object answers with unknowns, so callbacks on it never run.
    /// Whoever gives targets has named what is to go, unless such a callback has run before.
    fn hides_callbacks(&self) -> bool {
        let program = &self.program;
        program.asks()
            && (program.left_out_vacant || program.left_out && !self.selection.has_targets())
    }

    /// Whether it is known what the program has dropped. If a survey could not tell, the error
    /// holds the callbacks that it missed.
    pub(super) fn knows_leavers(&self) -> Result<bool, &[Source]> {
        match &self.knowledge.census {
            _ if self.has_whole_graph() => Ok(true),
            Some(census) if !census.skipped_callbacks.is_empty() => Err(&census.skipped_callbacks),
            census => Ok(census.is_some()),
        }
    }

    pub(super) fn is_declared(&self, entry: &Entry) -> bool {
        let surveyed =
            || self.knowledge.census.as_ref().is_some_and(|census| census.declares(entry));
        self.nodes.claims.contains_key(&entry.id)
            || self.setup.options.goal == Goal::Up && surveyed()
    }

    /// Whether an entry is surely on its way out, and nothing forbids deleting it now.
    pub(super) fn may_go_early(&self, entry: &Entry) -> bool {
        let dropped = self.knows_leavers() == Ok(true)
            && !self.is_declared(entry)
            && !self.deletes.sheltered.contains(&entry.id);
        let superseded = entry.status == Status::Replaced && self.successor_is_sound(entry);
        (superseded || entry.status != Status::Replaced && dropped)
            && !entry.options.protect
            && (self.is_declared(entry) || !self.taken_over().any(|it| it.may_include(entry)))
            && !self.may_be_found_by_name(entry)
            && self.selection.covers(entry)
            && !self.deletes.has_failed(entry.id)
    }

    pub(super) fn may_be_found_by_name(&self, entry: &Entry) -> bool {
        let own = entry.edges.provider.and_then(|id| self.journal.entry(id));
        let Some(own) = own.filter(|_| entry.status == Status::Live) else { return false };
        let rules = self.settings_of(entry.urn.package());
        let mut namers = self.taken_over().flat_map(|it| it.namers(entry));
        namers.any(|it| rules.place_changes(&own.object.inputs, &it.settings).is_empty())
    }

    /// The objects that the program imports or reads, in this pass, a survey or a forecast.
    pub(super) fn taken_over(&self) -> impl Iterator<Item = &TakenOver> {
        let surveyed = self.knowledge.census.iter().map(|census| &census.objects);
        let foreseen = self.knowledge.forecast.iter().map(|forecast| &forecast.objects);
        surveyed.chain(foreseen).chain([&self.nodes.objects])
    }

    /// An old half stays while it may be the only one that works.
    fn successor_is_sound(&self, old: &Entry) -> bool {
        !self.nodes.find(&old.urn).is_some_and(|node| matches!(node.phase, Phase::Failed))
    }

    pub(in crate::pass) fn is_marked(&self, entry: &Entry) -> bool {
        self.journal.pending().get(&entry.id) == Some(&Pending::Marked)
    }

    pub(super) fn sort_out(&self, candidates: &[EntryId]) -> Sorted {
        let chosen: HashSet<&EntryId> = candidates.iter().collect();
        let entries = || candidates.iter().filter_map(|id| self.journal.entry(*id));
        let user_of = |entry: &Entry| {
            // Where someone asked for this very delete, a link to it is undone rather than in the way.
            let is_protected =
                |holder| self.journal.entry(holder).is_some_and(|it| it.options.protect);
            let unlinks = |holder| {
                self.is_marked(entry)
                    || self.setup.options.goal == Goal::Destroy && !is_protected(holder)
            };
            let users = self
                .journal
                .dependents(entry.id)
                .chain(self.journal.holders(entry.id).filter(|holder| !unlinks(*holder)));
            let staying = users.filter(|user| !chosen.contains(user) && !self.deletes.dooms(*user));
            // A survey deletes nothing itself, but what is marked will be gone in the pass after it.
            let is_gone = |user: &Entry| {
                user.status == Status::Vacant
                    || self.kind == PassKind::Survey && self.is_marked(user)
            };
            staying.filter_map(|user| self.journal.entry(user)).find(|user| !is_gone(user)).cloned()
        };
        let used: Vec<_> =
            entries().filter_map(|entry| Some((entry.clone(), user_of(entry)?))).collect();
        let kept: HashSet<EntryId> = self
            .journal
            .with_dependencies(used.iter().map(|(entry, _)| entry.id))
            .into_iter()
            .collect();
        Sorted {
            free: entries().filter(|entry| !kept.contains(&entry.id)).cloned().collect(),
            used,
        }
    }

    /// Schedules what a survey has shown can go before any create.
    pub(in crate::pass) fn delete_early(&mut self) -> Result<(), Diagnostic> {
        let Some(census) = self
            .knowledge
            .census
            .clone()
            .filter(|_| !self.is_silent() && self.knowledge.applies == 0)
        else {
            return Ok(());
        };
        if !census.whole {
            self.shelter_children_of_empty_components();
        }
        let always =
            self.setup.options.scope.delete_before_create == Some(DeleteBeforeCreate::Always);
        let wanted_early = |entry: &&Arc<Entry>| {
            let asked = always || entry.options.delete_before_create;
            asked
                && entry.status == Status::Live
                && entry.kind == Kind::Managed
                && !entry.options.retain_on_delete
                && !self.is_declared(entry)
                && self.selection.covers(entry)
        };
        let dropped: Vec<Arc<Entry>> =
            self.journal.entries().filter(wanted_early).cloned().collect();
        let unmarked = dropped.iter().filter(|entry| !self.is_marked(entry));
        if let (Err(callbacks), Some(first)) = (self.knows_leavers(), unmarked.clone().next()) {
            return Err(cannot_tell(first, callbacks));
        }
        let sheltered: Vec<_> = unmarked
            .filter(|entry| self.deletes.sheltered.contains(&entry.id))
            .map(|entry| &entry.urn)
            .collect();
        if let Some(first) = sheltered.first() {
            let message = format!(
                "not deleted early, since their component registered none of its old children: {}",
                list(&sheltered)
            );
            let hint = format!(
                "if they really are dropped, mark each: {}",
                state_command("pend-delete", first, "")
            );
            self.diagnose(Diagnostic::warning(message).hint(hint));
        }
        let is_due = |entry: &Entry| {
            self.is_marked(entry) && self.selection.covers(entry) && !self.is_taken_over(entry)
        };
        let marked = self.journal.entries().filter(|entry| is_due(entry));
        let roots: Vec<EntryId> = marked
            .chain(dropped.iter().filter(|entry| self.may_go_early(entry)))
            .map(|entry| entry.id)
            .collect();
        let goes = |entry: &Entry| self.may_go_early(entry) || is_due(entry);
        let Sorted { free, .. } =
            self.sort_out(&self.journal.with_dependents(roots.iter().copied(), goes));
        self.check_markers(&roots, &free)?;
        free.iter().try_for_each(|entry| self.permit_destroy(entry))?;
        for entry in free {
            let reason = match () {
                () if self.is_marked(&entry) => "it is marked for deletion",
                () if always || entry.options.delete_before_create => {
                    "it is no longer declared, and goes before any create"
                }
                () => "it is leaving, and uses something that goes before any create",
            };
            self.schedule(entry.id, Cause::new(Timing::First, reason));
        }
        Ok(())
    }

    /// Such a component may well declare its children in a callback that the survey never reached.
    fn shelter_children_of_empty_components(&mut self) {
        let declared = |id| self.journal.entry(id).is_some_and(|entry| self.is_declared(entry));
        let components = self
            .journal
            .entries()
            .filter(|it| it.kind == Kind::Component && !it.urn.is_root() && declared(it.id));
        let empty =
            components.filter(|component| !self.journal.children(component.id).any(declared));
        self.deletes.sheltered = self
            .journal
            .with_descendants(empty.map(|component| component.id))
            .into_iter()
            .collect();
    }

    /// The state may have moved on since a marker was set.
    fn check_markers(&self, roots: &[EntryId], free: &[Arc<Entry>]) -> Result<(), Diagnostic> {
        let free: HashSet<EntryId> = free.iter().map(|entry| entry.id).collect();
        for entry in roots
            .iter()
            .filter_map(|id| self.journal.entry(*id))
            .filter(|entry| self.is_marked(entry))
        {
            let unpend =
                format!("or take the marker off with {}", state_command("unpend", &entry.urn, ""));
            let refusal = if entry.options.protect {
                Diagnostic::error("it is marked for deletion, but protected")
                    .hint(format!("run {}", state_command("unprotect", &entry.urn, "")))
            } else if entry.owns_object() && self.veto_of(entry) == Some(Veto::Imported) {
                Diagnostic::error("it is marked for deletion, but the program imports or reads it")
                    .hint("to have it made anew, remove its import option")
            } else if !free.contains(&entry.id)
                && let Some(user) = self.user_taken_over(entry)
            {
                let message = format!(
                    "it is marked for deletion, but the program imports {user}, which uses it"
                );
                Diagnostic::error(message).hint("delete it in a later run than that import, or remove the import option to have both made anew")
            } else if !free.contains(&entry.id) {
                let users = self.journal.with_dependents([entry.id], |_| true);
                let staying = users
                    .iter()
                    .filter(|id| self.journal.pending().get(id) != Some(&Pending::Marked));
                let staying = list(self.journal.urns(staying));
                let staying = if staying.is_empty() {
                    "something that this run leaves out".into()
                } else {
                    staying
                };
                let command = state_command("pend-delete", &entry.urn, "--with-dependents");
                Diagnostic::error(format!("it is marked for deletion, but used by {staying}"))
                    .hint(format!("run {command}"))
            } else {
                continue;
            };
            return Err(refusal.about(&entry.urn).hint(unpend));
        }
        Ok(())
    }

    fn user_taken_over(&self, entry: &Entry) -> Option<&Urn> {
        let mut users = self.journal.with_dependents([entry.id], |_| true);
        users.extend(self.journal.holders(entry.id));
        let mut users = users.into_iter().filter_map(|id| self.journal.entry(id));
        users.find(|user| self.is_taken_over(user)).map(|user| &user.urn)
    }

    /// Queues every leaver, once the last pass has ended well.
    pub(in crate::pass) fn sweep(&mut self) -> Result<(), Diagnostic> {
        let candidates = self.sweepable();
        let Sorted { free, used } = self.sort_out(&candidates);
        for (entry, user) in used.iter().filter(|(entry, _)| entry.kind != Kind::Provider) {
            let message = format!("it cannot be deleted while {} uses it", user.urn);
            if self.selection.has_targets()
                && entry.status != Status::Replaced
                && !self.selection.covers(user)
            {
                return Err(Diagnostic::error(message)
                    .about(&entry.urn)
                    .hint("target that too, or add --target-dependents"));
            } else if entry.owns_object() && !self.failed && self.setup.options.goal == Goal::Up {
                self.diagnose(
                    Diagnostic::warning(message)
                        .about(&entry.urn)
                        .hint("it goes in the first run that moves its user"),
                );
            }
        }
        free.iter().try_for_each(|entry| self.permit_destroy(entry))?;
        for entry in free {
            if entry.status == Status::Live && entry.owns_object() && !self.is_marked(&entry) {
                self.journal.set_pending(entry.id, Some(Pending::Queued));
            }
            let reason = match (entry.status, &self.setup.options.goal) {
                (Status::Replaced, _) => "it has been replaced",
                (_, Goal::Destroy) => "",
                _ => "it is no longer declared",
            };
            self.schedule(entry.id, Cause::new(Timing::Last, reason));
        }
        Ok(())
    }

    fn sweepable(&mut self) -> Vec<EntryId> {
        // Only an apply has to be sure. A preview shows the most that the apply may do.
        let sure = self.has_whole_graph() || self.is_dry() && !self.hides_callbacks();
        let declared = |entry: &Entry| {
            if self.is_dry() {
                self.is_declared(entry)
            } else {
                self.nodes.claims.contains_key(&entry.id)
            }
        };
        // A create in doubt can be settled only through its provider.
        let pinned: HashSet<EntryId> =
            self.journal.drafts().filter_map(|draft| draft.edges.provider).collect();
        let leaving = |entry: &&Arc<Entry>| match entry.status {
            _ if !self.selection.covers(entry) || self.deletes.has_failed(entry.id) => false,
            _ if pinned.contains(&entry.id) && entry.edges.dependencies.is_empty() => false,
            Status::Replaced => self.successor_is_sound(entry),
            Status::Live | Status::Vacant => !declared(entry),
        };
        let leavers: Vec<Arc<Entry>> = self.journal.entries().filter(leaving).cloned().collect();
        let doubtful: Vec<_> = leavers
            .iter()
            .filter(|it| it.status == Status::Live && it.kind == Kind::Managed)
            .map(|it| &it.urn)
            .collect();
        if !self.has_whole_graph() && !doubtful.is_empty() {
            let fate = if sure { "may turn out to stay" } else { "are kept" };
            self.diagnose(Diagnostic::warning(format!(
                "part of the program could not run, so these {fate}: {}",
                list(doubtful)
            )));
        }
        let mut sweepable = Vec::new();
        for entry in leavers.into_iter().filter(|entry| sure || entry.status == Status::Replaced) {
            if entry.options.protect
                && entry.status != Status::Vacant
                && entry.kind != Kind::External
            {
                let hint = format!(
                    "to delete it, first run {}",
                    state_command("unprotect", &entry.urn, "")
                );
                self.diagnose(
                    Diagnostic::error("it is protected, so it is not deleted")
                        .about(&entry.urn)
                        .hint(hint),
                );
            } else {
                sweepable.push(entry.id);
            }
        }
        sweepable
    }
}

pub(super) fn cannot_tell(entry: &Entry, callbacks: &[Source]) -> Diagnostic {
    let message = format!(
        "it looks dropped, but callbacks that could not run yet may declare it: {}",
        list(callbacks)
    );
    let hint = format!(
        "if it really is dropped, run {} and try again",
        state_command("pend-delete", &entry.urn, "")
    );
    Diagnostic::error(message).about(&entry.urn).hint(hint)
}
