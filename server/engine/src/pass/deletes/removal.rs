//! The removal of one entry, which starts the moment its dependents are out of the way.

use std::sync::Arc;

use resmon_model::call::{Aftermath, Delete, Request};
use resmon_model::{Entry, EntryId, Intent, Kind, Status};

use super::Vacancy;
use crate::pass::calls::Operation;
use crate::pass::providers::expired_settings;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::{Pass, Signal, Task};
use crate::text::state_command;
use crate::{Action, Diagnostic, PropertyChange, Step, StepStatus};

pub(super) struct Removal {
    cause: Cause,
    pub stage: Stage,
    /// Dependents that it has yet to look at.
    blockers: Vec<EntryId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Waiting,
    /// Needs no call of its own, and stays on record until that entry is gone.
    Riding(EntryId),
    Running,
    Kept {
        failed: bool,
    },
}

#[derive(Clone)]
pub(super) struct Cause {
    pub reason: String,
    pub timing: Timing,
    /// It is deleted to be made again, because of these changes if they are known.
    pub replacement: Option<Vec<PropertyChange>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    /// After the last pass.
    Last,
    /// Ahead of whatever waits for it.
    Early,
    /// Ahead of every create.
    First,
}

fn deletes_object(entry: &Entry) -> bool {
    entry.owns_object() && !entry.options.retain_on_delete
}

impl Cause {
    pub fn new(timing: Timing, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), timing, replacement: None }
    }
}

impl Pass {
    pub(super) fn schedule(&mut self, id: EntryId, cause: Cause) {
        let used = self.journal.entry(id).into_iter().flat_map(|entry| entry.edges.targets());
        let under_way: Vec<_> = used
            .filter(|it| {
                self.deletes.removals.get(it).is_some_and(|it| !matches!(it.stage, Stage::Waiting))
            })
            .collect();
        self.deletes.overtaken.extend(under_way);
        if !self.deletes.dooms(id) && !self.deletes.has_failed(id) {
            self.deletes.gate += usize::from(cause.timing == Timing::First);
            self.deletes
                .removals
                .insert(id, Removal { cause, stage: Stage::Waiting, blockers: Vec::new() });
            self.tasks.push_back(Task::Removal(id));
        }
    }

    /// The program has declared an entry that a survey took for dropped. It may not be too late.
    pub(in crate::pass) fn rescue(&mut self, id: EntryId) {
        let marked = self.journal.entry(id).is_some_and(|entry| self.is_marked(entry));
        let removal = self
            .deletes
            .removals
            .get(&id)
            .filter(|removal| removal.cause.replacement.is_none() && !marked);
        if removal.is_some_and(|removal| removal.stage == Stage::Waiting) {
            self.keep(id, false);
        }
    }

    pub(in crate::pass) fn advance_removal(&mut self, id: EntryId) {
        let (Some(entry), Some(removal)) =
            (self.journal.entry(id).cloned(), self.deletes.removals.get(&id))
        else {
            return;
        };
        match removal.stage {
            _ if self.halt.is_some() && !matches!(removal.stage, Stage::Riding(_)) => {}
            Stage::Running | Stage::Kept { .. } => {}
            // An update that is setting one of its links back would put it on record again.
            _ if self.busy.contains(&id) => self.wait(Signal::Entry(id), Task::Removal(id)),
            Stage::Riding(carrier) if self.deletes.dooms(carrier) => {
                self.wait(Signal::Entry(carrier), Task::Removal(id))
            }
            Stage::Riding(carrier) if self.deletes.removals.contains_key(&carrier) => {
                self.keep(id, self.deletes.has_failed(carrier))
            }
            Stage::Riding(carrier)
                if entry.owns_object() && self.deletes.deleted.contains(&carrier) =>
            {
                self.went_along(&entry)
            }
            Stage::Riding(_) => {
                self.set_stage(id, Stage::Waiting);
                self.tasks.push_back(Task::Removal(id));
            }
            Stage::Waiting => {
                if self.dependents_are_gone(id) {
                    let begun = self.begin_removal(entry);
                    self.settle(&Owner::Removal(id), begun);
                }
            }
        }
    }

    pub(super) fn goes_early(&self, id: EntryId) -> bool {
        self.deletes.removals.get(&id).is_some_and(|it| it.cause.timing != Timing::Last)
    }

    fn set_stage(&mut self, id: EntryId, stage: Stage) {
        self.deletes.removals.entry(id).and_modify(|removal| removal.stage = stage);
    }

    /// If not, the removal has been set to wait, or given up.
    fn dependents_are_gone(&mut self, id: EntryId) -> bool {
        let stage_of =
            |pass: &Self, id| pass.deletes.removals.get(&id).map(|removal| removal.stage);
        let patient = self.journal.entry(id).is_some_and(|entry| entry.owns_object())
            && !self.deletes.overtaking.contains(&id);
        let blocks = |pass: &Self, dependent| match stage_of(pass, dependent) {
            Some(Stage::Riding(carrier)) => patient && carrier != id,
            stage => stage.is_some(),
        };
        let Some(mut blockers) =
            self.deletes.removals.get_mut(&id).map(|it| std::mem::take(&mut it.blockers))
        else {
            return false;
        };
        while blockers.pop_if(|blocker| !blocks(self, *blocker)).is_some() {}
        if blockers.is_empty() {
            blockers
                .extend(self.journal.dependents(id).filter(|dependent| blocks(self, *dependent)));
        }
        let Some(&blocker) = blockers.last() else { return true };
        self.deletes.removals.entry(id).and_modify(|removal| removal.blockers = blockers);
        match stage_of(self, blocker) {
            Some(Stage::Kept { failed }) => self.keep(id, failed),
            _ => self.wait(Signal::Entry(blocker), Task::Removal(id)),
        }
        false
    }

    /// What a rider uses waits for its carrier, unless the carrier is waiting for that in turn.
    /// Call this when nothing moves. Returns whether it let anything go ahead.
    pub(in crate::pass) fn overtake_riders(&mut self) -> bool {
        let is_riding = |id: &EntryId| self.deletes.is_riding(*id);
        let waiting =
            self.deletes.removals.iter().filter(|(id, it)| {
                it.stage == Stage::Waiting && !self.deletes.overtaking.contains(id)
            });
        let mut stuck: Vec<(EntryId, EntryId)> = waiting
            .filter_map(|(id, it)| Some((*id, *it.blockers.last().filter(|it| is_riding(it))?)))
            .collect();
        stuck.sort_unstable();
        for (id, rider) in &stuck {
            self.deletes.overtaking.insert(*id);
            self.wake(&Signal::Entry(*rider));
        }
        !stuck.is_empty()
    }

    fn begin_removal(&mut self, entry: Arc<Entry>) -> Fallible {
        let id = entry.id;
        // A provider has to outlast its resources' entries, in case their carrier stays.
        let rider = self.journal.dependents(id).find(|it| self.deletes.is_riding(*it));
        if let Some(rider) = rider.filter(|_| !entry.owns_object()) {
            self.ride(id, rider);
            return Ok(());
        }
        self.set_stage(id, Stage::Running);
        match entry.kind {
            _ if deletes_object(&entry) => return self.spare_if_wanted(entry),
            // Its delete was shown as half of a replacement, and the other half never came.
            _ if entry.status == Status::Vacant && self.deletes.vacancies.contains_key(&id) => {
                self.report_removal(&entry, None)
            }
            _ if entry.status == Status::Vacant && self.deletes.deleted.contains(&id) => {}
            Kind::Managed if entry.status == Status::Vacant => {
                self.forget(&entry, "its object is already gone")
            }
            Kind::Managed => self.forget(&entry, "it is retained"),
            Kind::External => self.forget(&entry, "it was only read"),
            Kind::Component | Kind::Provider => self.report_removal(&entry, None),
        }
        self.removed(&entry);
        Ok(())
    }

    fn ride(&mut self, id: EntryId, carrier: EntryId) {
        self.set_stage(id, Stage::Riding(carrier));
        self.wake(&Signal::Entry(id));
        self.wait(Signal::Entry(carrier), Task::Removal(id));
    }

    /// The entry, and the dependents that are left to its delete or to another's.
    pub(in crate::pass) fn with_riders(&self, id: EntryId) -> Vec<EntryId> {
        self.journal.with_dependents([id], |it| self.deletes.is_riding(it.id))
    }

    /// The entry whose coming delete takes this one's object with it.
    pub(in crate::pass) fn carrier_for(&self, id: EntryId) -> Option<EntryId> {
        let carrier = self.journal.entry(self.journal.entry(id)?.edges.deleted_with?)?;
        let may_ride = !self.deletes.stuck_holders.contains(&id);
        (may_ride && self.deletes.dooms(carrier.id) && deletes_object(carrier))
            .then_some(carrier.id)
    }

    /// Has a leaver deleted by a call of its own, even if another's delete would take it along.
    pub(in crate::pass) fn delete_by_itself(&mut self, id: EntryId) {
        self.deletes.stuck_holders.insert(id);
        if self.deletes.is_riding(id) {
            self.set_stage(id, Stage::Waiting);
            self.tasks.push_back(Task::Removal(id));
        }
    }

    fn went_along(&mut self, entry: &Entry) {
        self.report_removal(entry, Some("it went with another resource's delete"));
        self.deletes.deleted.insert(entry.id);
        self.removed(entry);
    }

    pub(super) fn forget(&mut self, entry: &Entry, reason: &str) {
        let step =
            Step { action: Action::Forget, reason: reason.into(), ..self.removal_step(entry) };
        self.close_step(step, StepStatus::Done);
    }

    fn report_removal(&mut self, entry: &Entry, reason: Option<&str>) {
        let step = self.removal_step(entry);
        self.close_step(
            Step { reason: reason.map_or(step.reason.clone(), String::from), ..step },
            StepStatus::Done,
        );
    }

    fn removal_step(&mut self, entry: &Entry) -> Step {
        let removal = self.deletes.removals.get(&entry.id);
        let reason = removal.map(|it| it.cause.reason.clone()).unwrap_or_default();
        let renewed_here = self
            .journal
            .current(&entry.urn)
            .is_some_and(|new| new.id.0 >= self.knowledge.first_new_entry);
        let half =
            if entry.status == Status::Replaced { renewed_here } else { self.has_successor(entry) };
        Step {
            early: self.goes_early(entry.id),
            ..self.step_on(
                entry,
                if half { Action::DeleteReplaced } else { Action::Delete },
                reason,
            )
        }
    }

    /// Whether the resource is expected to be created again.
    fn has_successor(&self, entry: &Entry) -> bool {
        let cause = self.deletes.removals.get(&entry.id).map(|removal| &removal.cause);
        let early =
            cause.filter(|cause| cause.timing != Timing::Last && entry.status != Status::Replaced);
        early.is_some_and(|cause| cause.replacement.is_some() || self.is_declared(entry))
    }

    /// The last step of a removal: nothing links to the object any more, and no one else wants it.
    pub(in crate::pass) fn delete_object(&mut self, id: EntryId) -> Fallible {
        let Some(entry) = self.journal.entry(id).cloned() else { return Ok(()) };
        if let Some(carrier) = self.carrier_for(id) {
            self.ride(id, carrier);
            return Ok(());
        }
        self.check_not_spared(&entry)?;
        let provider = self.provider_for(&entry)?;
        let delete = Delete {
            urn: entry.urn.clone(),
            prior: entry.object.clone(),
            timeout: entry.options.timeouts.delete,
        };
        let mut step = self.removal_step(&entry);
        let closing = self.closing_copy(&mut step);
        let intent = Intent { operation: resmon_model::Operation::Delete, draft: None };
        let operation = Operation::new(id, intent, entry.options.hooks.clone(), step);
        self.busy.insert(id);
        self.operate(
            Owner::Removal(id),
            &provider,
            Request::Delete(delete),
            operation,
            move |pass, result| {
                pass.deletes.unexposed.remove(entry.urn.type_token());
                match result {
                    Err(Trouble::Provider(error))
                        if !matches!(error.aftermath, Aftermath::InDoubt) =>
                    {
                        pass.look_after_failed_delete(entry, closing, Trouble::Provider(error))
                    }
                    result => pass.deleted(&entry, closing, result),
                }
            },
        );
        Ok(())
    }

    /// Many providers fail to delete what is not there, which is no reason to fail the run.
    fn look_after_failed_delete(
        &mut self,
        entry: Arc<Entry>,
        step: Step,
        trouble: Trouble,
    ) -> Fallible {
        self.read_entry(Owner::Removal(entry.id), entry, |pass, entry, found| {
            let gone = matches!(found, Ok(None));
            // The run is ending, so the next one has to look.
            if matches!(found, Err(Trouble::Withdrawn)) {
                let intent = Intent { operation: resmon_model::Operation::Delete, draft: None };
                pass.journal.set_intent(entry.id, Some(intent));
            }
            // The other entry's dependents may be what holds it.
            if let Some(twin) =
                pass.leaving_twin(&entry).filter(|_| !gone && trouble.as_provider_error().is_some())
            {
                let reason = format!("its object is left to the delete of {}", twin.name());
                pass.close_step(Step { action: Action::Forget, reason, ..step }, StepStatus::Done);
                pass.removed(&entry);
                return Ok(());
            }
            if let Some(error) = trouble.as_provider_error().filter(|_| gone) {
                let message = format!("its delete failed, but it is gone: {error}");
                pass.diagnose(Diagnostic::warning(message).about(&entry.urn));
            }
            pass.deleted(&entry, step, if gone { Ok(()) } else { Err(trouble) })
        })
    }

    fn deleted(&mut self, entry: &Entry, step: Step, result: Fallible) -> Fallible {
        self.close_operation(step, &result);
        result?;
        self.deletes.deleted.insert(entry.id);
        self.deletes.count += 1;
        let cause = self.deletes.removals.get(&entry.id).map(|removal| &removal.cause);
        let marked = self.is_marked(entry);
        if cause.is_some_and(|it| it.timing != Timing::Last && it.replacement.is_none())
            && entry.status == Status::Live
            && !marked
        {
            self.knowledge.deleted_early.insert(entry.urn.clone());
            if let Some(&node) = self.nodes.claims.get(&entry.id) {
                self.confess_early_delete(node);
            }
        }
        self.removed(entry);
        Ok(())
    }

    /// Takes an entry out of the state, or leaves it vacant if its place is still needed.
    pub(super) fn removed(&mut self, entry: &Entry) {
        if let Some(provider) = entry.edges.provider.filter(|_| entry.owns_object()) {
            self.places.emptied.entry(provider).or_default().push(entry.urn.clone());
        }
        let id = entry.id;
        let successor = self.has_successor(entry);
        let Some(Removal { cause, .. }) = self.deletes.removals.remove(&id) else { return };
        if successor {
            self.deletes.vacancies.insert(
                id,
                Vacancy {
                    reason: cause.reason,
                    changes: cause.replacement.filter(|it| !it.is_empty()),
                },
            );
            self.deletes.successors.insert(entry.urn.clone());
        }
        if successor || self.journal.dependents(id).any(|dependent| !self.deletes.dooms(dependent))
        {
            self.journal.vacate(id);
        } else {
            self.journal.remove(id);
        }
        if cause.timing == Timing::First {
            self.open_gate();
        }
        self.release(id);
    }

    pub(super) fn keep(&mut self, id: EntryId, failed: bool) {
        let gated =
            self.deletes.dooms(id) && self.deletes.removals[&id].cause.timing == Timing::First;
        self.set_stage(id, Stage::Kept { failed });
        if gated {
            if failed {
                self.deletes.jam = self.journal.entry(id).map(|entry| entry.urn.name().into());
            }
            self.open_gate();
        }
        self.release(id);
    }

    pub(in crate::pass) fn fail_removal(&mut self, id: EntryId, diagnostic: Option<Diagnostic>) {
        if let (Some(mut diagnostic), Some(entry)) = (diagnostic, self.journal.entry(id)) {
            let with_riders = self.with_riders(id);
            if with_riders
                .into_iter()
                .flat_map(|it| self.journal.dependents(it))
                .any(|user| !self.deletes.deleted.contains(&user) && !self.deletes.dooms(user))
            {
                let command = state_command("pend-delete", &entry.urn, "--with-dependents");
                diagnostic = diagnostic.hint(format!("it is still in use; to delete its users first and make them again, run {command}"));
            }
            if self.deletes.overtaken.contains(&id) {
                diagnostic = diagnostic.hint(
                    "what uses it has since come to be deleted too, so another run may succeed",
                );
            }
            let declared =
                entry.edges.provider.is_some_and(|it| self.nodes.claims.contains_key(&it));
            let provider = entry.edges.provider.and_then(|it| self.journal.entry(it));
            if let Some(old) = provider.filter(|it| it.status == Status::Replaced) {
                let command = state_command("delete", &old.urn, "--replaced");
                diagnostic = diagnostic.hint(format!("it is in the old place; if that is gone for good, forget what it held with {command}"));
            }
            if !declared && !self.setup.options.run_program && diagnostic.hints.is_empty() {
                diagnostic = diagnostic.hint(expired_settings(provider));
            }
            diagnostic.urn = diagnostic.urn.or(Some(entry.urn.clone()));
            self.fail(diagnostic);
        }
        self.keep(id, true);
    }
}
