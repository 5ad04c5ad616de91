//! Making the state match the real objects, before any step relies on it.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::call::ProviderError;
use resmon_model::{Entry, EntryId, Kind, Object, Operation, Status};

use super::Pass;
use super::report::{Owner, Trouble};
use super::steps::{Verdict, describe, sealed, with_marks_of};
use crate::{Action, Diagnostic, Goal, PassKind, Step, StepStatus};

impl Pass {
    /// Reads what an earlier run left in doubt or may have damaged, and if asked to, all the rest.
    pub(super) fn begin_reading(&mut self) -> Result<(), Diagnostic> {
        self.check_doubts()?;
        let options = &self.setup.options;
        let everything =
            (options.scope.refresh || options.goal == Goal::Refresh) && self.knowledge.applies == 0;
        let taken_along = self.perhaps_taken_along();
        let is_suspect =
            |pass: &Self, entry: &Entry| pass.is_suspect(entry) || taken_along.contains(&entry.id);
        let readable = |entry: &&Arc<Entry>| {
            let has_object = entry.status != Status::Vacant
                && matches!(entry.kind, Kind::Managed | Kind::External);
            let wanted = is_suspect(self, entry) || everything && self.selection.covers(entry);
            has_object && wanted && entry.edges.provider.is_some() && self.kind != PassKind::Survey
        };
        for entry in self.journal.entries().filter(readable).cloned().collect::<Vec<_>>() {
            let precaution = !everything && !self.journal.intents().contains_key(&entry.id);
            let (urn, suspect) = (entry.urn.clone(), is_suspect(self, &entry));
            self.read_entry(
                Owner::Pass(urn.clone()),
                entry,
                move |pass, entry, found| match found {
                    Err(trouble) if precaution => pass.cannot_read_back(&entry, trouble),
                    Err(Trouble::Provider(error)) => Err(pass.cannot_read(error, suspect).into()),
                    found => found.map(|found| pass.record_reading(&entry, found, suspect)),
                },
            )
            .map_err(|_| Diagnostic::error("its provider is not in the state").about(&urn))?;
        }
        Ok(())
    }

    fn cannot_read(&self, error: ProviderError, suspect: bool) -> Diagnostic {
        let why = if suspect { ", to see what an interrupted run did to it" } else { "" };
        let error = Diagnostic::error(format!("it could not be read{why}: {error}"));
        match self.setup.options.run_program {
            true => error,
            false => error.hint(super::providers::EXPIRED_SETTINGS),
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
    fn perhaps_taken_along(&self) -> HashSet<EntryId> {
        let intents = self.journal.intents();
        let carriers = self.journal.entries().filter(|entry| {
            entry.status == Status::Vacant
                || intents.get(&entry.id).is_some_and(|it| it.operation == Operation::Delete)
        });
        self.journal.with_passengers(carriers.map(|entry| entry.id)).into_iter().collect()
    }

    fn record_reading(&mut self, entry: &Entry, found: Option<Object>, suspect: bool) {
        let step = match found.map(|found| self.as_read(entry, found)) {
            None => {
                // What resmon itself deleted keeps its place, as if the run had not been cut short.
                if suspect {
                    self.journal.vacate(entry.id)
                } else {
                    self.journal.remove(entry.id)
                }
                self.step_on(entry, Action::Refresh, "its object is gone".into())
            }
            Some(found) => {
                let before = Object { inputs: entry.object.outputs.clone(), ..Object::default() };
                let changes = describe(
                    &before,
                    &found.outputs,
                    &Verdict::between(&before.inputs, &found.outputs),
                );
                self.journal.set_intent(entry.id, None);
                self.journal.edit(entry.id, |entry| entry.object = Arc::new(found));
                match changes.is_empty() || entry.kind == Kind::External && self.has_program() {
                    true if self.setup.options.goal != Goal::Refresh => return,
                    true => self.step_on(entry, Action::Same, String::new()),
                    false => Step {
                        changes,
                        ..self.step_on(entry, Action::Refresh, "its object has changed".into())
                    },
                }
            }
        };
        self.close_step(step, StepStatus::Done);
    }

    /// A provider's reading of an entry's object, with its secrets still secret.
    pub(super) fn as_read(&self, entry: &Entry, found: Object) -> Object {
        let prior = &entry.object;
        let object = Object {
            id: found.id.filter(|id| !id.is_empty()).or_else(|| prior.id.clone()),
            inputs: match found.inputs.values().any(resmon_model::Value::has_unknown) {
                true => prior.inputs.clone(),
                false => with_marks_of(found.inputs, &[&prior.inputs]),
            },
            outputs: with_marks_of(found.outputs, &[&prior.outputs]),
            private: found.private,
        };
        sealed(object, &entry.options, false)
    }
}
