//! Reads that come before any step: of what an interrupted run may have changed, and `refresh`.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::call::ProviderError;
use resmon_model::{Entry, EntryId, Kind, Object, Operation, Status};

use super::Pass;
use super::deletes::Harm;
use super::drift::Drift;
use super::report::{Fallible, Owner, Trouble};
use super::steps::Subject;
use crate::{Action, Diagnostic, Goal, PropertyChange, Step, StepStatus};

impl Pass {
    pub(super) fn begin_reading(&mut self) -> Result<(), Diagnostic> {
        if self.is_silent() {
            return Ok(());
        }
        self.check_doubts()?;
        let options = &self.setup.options;
        // With a program, each object is read in its own step.
        let everything =
            options.goal == Goal::Refresh || options.scope.refresh && !self.has_program();
        let taken_along = self.perhaps_taken_along();
        let is_suspect =
            |pass: &Self, entry: &Entry| pass.is_suspect(entry) || taken_along.contains(&entry.id);
        let readable = |entry: &&Arc<Entry>| {
            let has_object = entry.status != Status::Vacant
                && matches!(entry.kind, Kind::Managed | Kind::External);
            let wanted = is_suspect(self, entry) || everything && self.selection.covers(entry);
            has_object && wanted && entry.edges.provider.is_some()
        };
        for entry in self.journal.entries().filter(readable).cloned().collect::<Vec<_>>() {
            let precaution = !everything && !self.journal.intents().contains_key(&entry.id);
            let (urn, suspect) = (entry.urn.clone(), is_suspect(self, &entry));
            let provider = self
                .provider_for(&entry)
                .map_err(|_| Diagnostic::error("its provider is not in the state").about(&urn))?;
            self.look_at(
                Owner::Pass(urn),
                &provider,
                entry,
                move |pass, entry, found| match found {
                    Err(trouble) if precaution => pass.cannot_read_back(&entry, trouble),
                    Err(Trouble::Provider(error)) => {
                        Err(pass.unreadable(&entry, error, suspect).into())
                    }
                    Err(other) => Err(other),
                    Ok(found) if precaution => pass.record_earlier_harm(entry, found),
                    Ok(Some(found)) => pass.record_reading(entry, found),
                    Ok(None) => {
                        pass.record_absence(&entry, suspect);
                        Ok(())
                    }
                },
            );
        }
        Ok(())
    }

    fn unreadable(&self, entry: &Entry, error: ProviderError, suspect: bool) -> Diagnostic {
        let why = if suspect { ", to see what an interrupted run did to it" } else { "" };
        let error = Diagnostic::error(format!("it could not be read{why}: {error}"));
        let provider = entry.edges.provider.and_then(|id| self.journal.entry(id));
        match self.setup.options.run_program {
            true => error,
            false => error.hint(super::providers::expired_settings(provider)),
        }
    }

    fn is_suspect(&self, entry: &Entry) -> bool {
        self.journal
            .intents()
            .get(&entry.id)
            .is_some_and(|intent| intent.operation != Operation::Create)
            || self.is_exposed(entry)
    }

    /// What is deleted with an entry whose delete is in doubt, or was the last thing recorded.
    pub(super) fn perhaps_taken_along(&self) -> HashSet<EntryId> {
        let intents = self.journal.intents();
        let carriers = self.journal.entries().filter(|entry| {
            entry.status == Status::Vacant
                || intents.get(&entry.id).is_some_and(|it| it.operation == Operation::Delete)
        });
        self.journal.with_passengers(carriers.map(|entry| entry.id)).into_iter().collect()
    }

    fn record_earlier_harm(&mut self, entry: Arc<Entry>, found: Option<Object>) -> Fallible {
        // Its own step has yet to see any difference that is older than the delete.
        self.knowledge.seen.remove(&entry.id);
        self.record_harm(Owner::Pass(entry.urn.clone()), entry, found, |pass, entry, harm| {
            let now = pass.journal.entry(entry.id).map(|now| now.object.clone());
            match (harm, now) {
                (Harm::Gone, _) => pass.report_absence(entry),
                (Harm::Changed, Some(now)) => {
                    pass.report_reading(entry, Drift::between(&entry.object, &now).all())
                }
                _ => {}
            }
            Ok(())
        })
    }

    fn record_absence(&mut self, entry: &Entry, suspect: bool) {
        // It keeps its place if resmon itself deleted it, as if the run had not been cut short, and
        // if others have to be replaced when it is made again.
        if suspect
            || entry.kind == Kind::Managed && self.journal.followers(entry.id).next().is_some()
        {
            self.journal.vacate(entry.id)
        } else {
            self.journal.remove(entry.id)
        }
        self.report_absence(entry);
    }

    pub(super) fn report_absence(&mut self, entry: &Entry) {
        let step = self.step_on(entry, Action::Refresh, "its object is gone".into());
        self.close_step(step, StepStatus::Done);
    }

    fn record_reading(&mut self, entry: Arc<Entry>, found: Object) -> Fallible {
        let found = self.as_read(&entry, found);
        let drift = Drift::between(&entry.object, &found);
        let was_in_doubt = self.journal.intents().contains_key(&entry.id);
        self.journal.set_intent(entry.id, None);
        self.journal.observe(entry.id, found.clone());
        if drift.is_empty() || was_in_doubt || entry.kind == Kind::External {
            self.report_reading(&entry, drift.all());
            return Ok(());
        }
        let provider = self.provider_for(&entry)?;
        let subject = Subject::new(&entry.urn, provider, Arc::new(found), &entry.options);
        let (owner, wanted) = (Owner::Pass(entry.urn.clone()), entry.object.inputs.clone());
        self.compare(owner, subject, wanted, move |pass, verdict| {
            let changes = match verdict {
                Ok(verdict) => drift.acted_on(&verdict, &entry.options.ignore_changes),
                Err(_) => drift.all(),
            };
            pass.report_reading(&entry, changes);
            Ok(())
        });
        Ok(())
    }

    fn report_reading(&mut self, entry: &Entry, changes: Vec<PropertyChange>) {
        let step = if !changes.is_empty() {
            Step {
                changes,
                ..self.step_on(entry, Action::Refresh, "its object has changed".into())
            }
        } else if self.setup.options.goal == Goal::Refresh {
            self.step_on(entry, Action::Same, String::new())
        } else {
            return;
        };
        self.close_step(step, StepStatus::Done);
    }
}
