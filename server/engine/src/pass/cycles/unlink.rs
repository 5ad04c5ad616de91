//! Before a link's source is deleted, the link goes back to its initial value.

use std::sync::Arc;

use resmon_model::call::Aftermath;
use resmon_model::{Entry, EntryId};

use crate::pass::node::Phase;
use crate::pass::providers::expired_settings;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::steps::{Assessment, Revision, describe};
use crate::pass::{Pass, Signal, Task};
use crate::text::code_list;
use crate::{Action, Diagnostic, Goal, Step};

impl Pass {
    pub(in crate::pass) fn unlink_then_delete(&mut self, source: EntryId) -> Fallible {
        // A holder that is being created can only be unlinked once it exists.
        if self.deletes.coming_holders.values().flatten().any(|id| *id == source) {
            self.unlink_on(Signal::Quiet, source);
            return Ok(());
        }
        let holders = self.journal.holders(source).filter(|holder| *holder != source);
        let stays_behind = |holder| {
            !self.deletes.has_gone_along(holder)
                && self.deletes.carriers(holder).all(|carrier| carrier != source)
        };
        let holder = holders
            .filter_map(|holder| self.journal.entry(holder))
            .find(|holder| holder.owns_object() && stays_behind(holder.id))
            .cloned();
        // An object cannot be updated while a delete that takes it along is under way.
        let involved = match &holder {
            Some(holder) => self.deletes.carriers(holder.id).chain([holder.id]).collect(),
            None if self.carrier_for(source).is_some() => vec![source],
            None => self.with_riders(source),
        };
        if let Some(blocker) = involved.into_iter().rfind(|id| self.busy.contains(id)) {
            self.unlink_after(blocker, source);
            return Ok(());
        }
        match holder {
            Some(holder)
                if self.deletes.stuck_holders.contains(&holder.id)
                    && self.await_holder(holder.id, source) =>
            {
                Ok(())
            }
            Some(holder) if self.is_unseen(&holder) => self.read_holder(holder, source),
            Some(holder) => self.unlink(holder, source),
            None => self.delete_object(source),
        }
    }

    /// Has the source wait until its holder is deleted, if that needs no wait for the source in turn.
    fn await_holder(&mut self, holder: EntryId, source: EntryId) -> bool {
        let is_blocked = |id: &EntryId| *id == source || self.deletes.awaiting_holders.contains(id);
        let ahead = self.journal.with_dependents([holder], |_| true);
        let is_deleted = self.journal.entry(holder).is_some_and(|it| !it.options.retain_on_delete);
        if !self.deletes.dooms(holder) || !is_deleted || ahead.iter().any(is_blocked) {
            return false;
        }
        self.deletes.awaiting_holders.insert(source);
        self.delete_by_itself(holder);
        self.unlink_after(holder, source);
        true
    }

    fn read_holder(&mut self, holder: Arc<Entry>, source: EntryId) -> Fallible {
        let provider = self.provider_for(&holder)?;
        self.busy.insert(holder.id);
        self.look_at(Owner::Removal(source), &provider, holder, move |pass, holder, found| {
            let found = found.map(|found| match found {
                Some(found) => pass.record_sight(&holder, Some(found)),
                None => pass.holder_is_gone(&holder),
            });
            pass.unlinked(holder.id, source, found)
        });
        Ok(())
    }

    fn holder_is_gone(&mut self, holder: &Entry) {
        if !self.deletes.dooms(holder.id) {
            return self.record_sight(holder, None);
        }
        // Its own removal will find that out, and say so.
        self.knowledge.seen.remove(&holder.id);
        self.journal.edit(holder.id, |holder| holder.links.clear());
    }

    fn look_after_failed_unlink(
        &mut self,
        holder: EntryId,
        source: EntryId,
        trouble: Trouble,
    ) -> Fallible {
        let Some(holder) = self.journal.entry(holder).cloned() else { return Err(trouble) };
        self.read_entry(Owner::Removal(source), holder, move |pass, holder, found| {
            if !matches!(found, Ok(None)) {
                return pass.unlinked(holder.id, source, Err(trouble));
            }
            pass.holder_is_gone(&holder);
            pass.unlinked(holder.id, source, Ok(()))
        })
    }

    fn unlink_after(&mut self, blocker: EntryId, source: EntryId) {
        self.unlink_on(Signal::Entry(blocker), source);
    }

    fn unlink_on(&mut self, signal: Signal, source: EntryId) {
        let resume = move |pass: &mut Self| {
            pass.deletes.awaiting_holders.remove(&source);
            let result = pass.unlink_then_delete(source);
            pass.settle(&Owner::Removal(source), result);
        };
        self.wait(signal, Task::Resume(Box::new(resume)));
    }

    /// One update undoes all of the holder's links to what is going.
    fn unlink(&mut self, old: Arc<Entry>, source: EntryId) -> Fallible {
        let (mut new, mut inputs) = (Entry::clone(&old), old.object.inputs.clone());
        for link in new
            .links
            .iter_mut()
            .filter(|link| link.sources.iter().any(|id| *id != old.id && self.deletes.dooms(*id)))
        {
            link.path.set(&mut inputs, Some(link.initial.clone()));
            (link.value, link.sources) = (link.initial.clone(), Vec::new());
        }
        let (holder, subject) = (old.id, self.subject_of(&old)?.heeding(old.links.iter()));
        let provider = subject.provider.clone();
        self.busy.insert(holder);
        self.assess(Owner::Removal(source), subject, inputs, move |pass, assessment| {
            let Assessment { inputs, verdict } = match assessment {
                Ok(assessment) => assessment,
                Err(trouble) => return pass.unlinked(holder, source, Err(trouble)),
            };
            let name = pass.name_of(source);
            let goes_first = pass.deletes.dooms(holder)
                && !pass.journal.with_dependencies([source]).contains(&holder);
            if !verdict.replace.is_empty() && goes_first {
                pass.release(holder);
                pass.unlink_after(holder, source);
                return Ok(());
            } else if !verdict.replace.is_empty() {
                let message = format!(
                    "{} still refers to {name}: setting it back would replace this",
                    code_list(&verdict.replace)
                );
                pass.diagnose(Diagnostic::warning(message).about(&old.urn));
                pass.journal.edit(holder, |entry| {
                    entry.links.retain(|link| !link.sources.contains(&source))
                });
                return pass.unlinked(holder, source, Ok(()));
            } else if !verdict.differs {
                Arc::make_mut(&mut new.object).inputs = inputs.stored();
                pass.journal.put(new);
                return pass.unlinked(holder, source, Ok(()));
            }
            let changes = describe(&old.object, &inputs.stored(), &verdict);
            let step = Step {
                changes,
                ..pass.step_on(&old, Action::Unlink, format!("{name} is about to be deleted"))
            };
            pass.update(
                Owner::Removal(source),
                &provider,
                Revision { old, new, inputs },
                step,
                move |pass, result| match result {
                    Err(Trouble::Provider(error)) if error.aftermath.is_nothing() => {
                        pass.look_after_failed_unlink(holder, source, Trouble::Provider(error))
                    }
                    result => pass.unlinked(holder, source, result.map(drop)),
                },
            );
            Ok(())
        });
        Ok(())
    }

    fn unlinked(&mut self, holder: EntryId, source: EntryId, result: Fallible) -> Fallible {
        self.release(holder);
        // A holder that has had its first step no longer has the inputs that it was given.
        if let (Some(&id), Some(entry)) =
            (self.nodes.claims.get(&holder), self.journal.entry(holder))
            && let Phase::Done(outputs) = &mut self.nodes[id].phase
        {
            outputs.object = entry.object.clone();
            self.nodes[id].given = None;
        }
        // Its other inputs may name what is gone already. If it is leaving too, it can go first.
        if let Err(Trouble::Provider(error)) = &result
            && matches!(error.aftermath, Aftermath::Nothing | Aftermath::Observed(_))
            && self.await_holder(holder, source)
        {
            let message = format!(
                "its link to {} could not be set back, so it is deleted first: {error}",
                self.name_of(source)
            );
            self.inform(self.journal.entry(holder).map(|it| it.urn.clone()).as_ref(), message);
            return Ok(());
        }
        result.map_err(|trouble| self.cannot_unlink(holder, source, trouble))?;
        self.unlink_then_delete(source)
    }

    /// It is the source's removal that fails, but the provider's words are about the holder.
    fn cannot_unlink(&self, holder: EntryId, source: EntryId, trouble: Trouble) -> Trouble {
        let Some(mut error) = trouble.into_diagnostic() else { return Trouble::Withdrawn };
        error.urn = self.journal.entry(holder).map(|holder| holder.urn.clone());
        error.message = format!(
            "its link to {} could not be set back: {}",
            self.name_of(source),
            error.message
        );
        let options = &self.setup.options;
        if error.hints.is_empty() && self.deletes.dooms(holder) {
            error = error.hint("if its other inputs are out of date, delete it first with `resmon destroy --target`");
            if options.goal == Goal::Destroy {
                error = error.hint("or run `resmon up` first, to mend them");
                let provider = self
                    .journal
                    .entry(holder)
                    .and_then(|it| self.journal.entry(it.edges.provider?));
                error
                    .hints
                    .extend((!options.run_program).then(|| expired_settings(provider).into()));
            }
        }
        error.into()
    }

    fn name_of(&self, id: EntryId) -> String {
        self.journal.entry(id).map(|entry| entry.urn.name().to_owned()).unwrap_or_default()
    }
}
