//! Before a link's source is deleted, the link goes back to its initial value.

use std::sync::Arc;

use resmon_model::call::{ProviderError, SideEffect};
use resmon_model::{Entry, EntryId, Object, Properties};
use resmon_problem::{Diagnostic, Hint, Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::providers::expired_credentials;
use crate::base::question::{Prior, Question};
use crate::base::response::{Assessment, ReplyTo};
use crate::base::scheduler::{Signal, Task};
use crate::base::update::Revision;
use crate::declared::declarations::Declarations;
use crate::delete::approve::DeleteStatus;
use crate::delete::order::{
    chain_of_owners, delete_alone, has_gone_with_owner, leaving_owner, with_owned,
};
use crate::delete::removals::Removals;
use crate::delete::state::{Next, RemovalState, Unlink};
use crate::diff::describe;
use crate::event::{Action, Step};
use crate::options::Goal;
use crate::reading::readings::Readings;

pub struct Unlinker<'a> {
    /// The entry that is being removed.
    pub source: EntryId,
    pub cx: &'a mut Cx,
    pub removals: &'a mut Removals,
    pub readings: &'a mut Readings,
    /// A holder that has had its step gets new outputs.
    pub declared: &'a mut Declarations,
}

impl Unlinker<'_> {
    pub fn next_holder(&mut self) -> Fallible<Next> {
        let (source, journal, removals) = (self.source, &self.cx.journal, &*self.removals);
        // A holder that is being created can only be unlinked once it exists.
        if removals.is_being_linked(source) {
            return Ok(self.wait(Signal::Quiet));
        }
        let stays_behind = |holder: &&Arc<Entry>| {
            holder.id != source
                && holder.owns_object()
                && !has_gone_with_owner(removals, holder.id)
                && chain_of_owners(removals, holder.id).all(|owner| owner != source)
        };
        let holder = journal.holders(source).filter_map(|id| journal.entry(id)).find(stays_behind);
        // An object cannot be updated while a delete that takes it along is under way.
        let involved = if let Some(holder) = holder {
            chain_of_owners(removals, holder.id).chain([holder.id]).collect()
        } else if leaving_owner(journal, removals, source).is_some() {
            vec![source]
        } else {
            with_owned(journal, removals, source)
        };
        if let Some(locked) = involved.into_iter().rfind(|id| self.cx.scheduler.is_locked(*id)) {
            return Ok(self.wait(Signal::Entry(locked)));
        }
        let Some(holder) = holder.cloned() else { return Ok(Next::Delete) };
        if removals.get(holder.id).is_some_and(|it| it.goes_alone) && self.can_go_first(holder.id) {
            return Ok(self.delete_holder_first(holder.id));
        }
        let provider = self.cx.provider_for(&holder)?;
        if let Some(removal) = self.removals.get_mut(source) {
            removal.holder_lock = Some(self.cx.scheduler.lock(holder.id));
        }
        if self.readings.is_unread(&self.cx.rules, &holder) {
            self.readings.read(self.cx, ReplyTo::Removal(source), provider, holder.clone());
            return Ok(Next::Wait(RemovalState::ReadingHolder(holder)));
        }
        let (unlinked, inputs) = self.with_links_set_back(&holder);
        let prior = Prior::of(&holder, provider.clone()).not_ignoring(holder.links.iter());
        self.cx.ask(ReplyTo::Removal(source), Question::assess(&self.cx.journal, prior, inputs));
        Ok(Next::Wait(RemovalState::AssessingUnlink(Box::new(Unlink {
            holder,
            unlinked,
            provider,
        }))))
    }

    /// One update undoes all of the holder's links to what is going.
    fn with_links_set_back(&self, holder: &Entry) -> (Entry, Properties) {
        let (mut unlinked, mut inputs) = (holder.clone(), holder.object.inputs.clone());
        let is_going = |id: &EntryId| *id != holder.id && self.removals.is_scheduled(*id);
        for link in unlinked.links.iter_mut().filter(|link| link.sources.iter().any(is_going)) {
            link.path.set(&mut inputs, Some(link.initial.clone()));
            (link.value, link.sources) = (link.initial.clone(), Vec::new());
        }
        (unlinked, inputs)
    }

    pub fn on_holder_read(
        &mut self,
        holder: &Entry,
        found: Fallible<Option<Object>>,
    ) -> Fallible<Next> {
        match found {
            Ok(Some(found)) => self.readings.record(self.cx, self.declared, holder, Some(found)),
            Ok(None) => self.holder_is_gone(holder),
            Err(failure) => return self.end(holder.id, Err(failure)),
        }
        self.end(holder.id, Ok(()))
    }

    fn holder_is_gone(&mut self, holder: &Entry) {
        if !self.removals.is_scheduled(holder.id) {
            return self.readings.record(self.cx, self.declared, holder, None);
        }
        // Its own removal will find that out, and say so.
        self.readings.mark_unread(holder.id);
        self.cx.journal.edit(holder.id, |holder| holder.links.clear());
    }

    pub fn on_assessed(
        &mut self,
        unlink: Unlink,
        assessment: Fallible<Assessment>,
    ) -> Fallible<Next> {
        let (Unlink { holder: old, unlinked: mut new, provider }, source) = (unlink, self.source);
        let Assessment { inputs, verdict } = match assessment {
            Ok(assessment) => assessment,
            Err(failure) => return self.end(old.id, Err(failure)),
        };
        let target = self.source_name();
        if !verdict.replace.is_empty() {
            if self.removals.is_scheduled(old.id)
                && !self.cx.journal.with_dependencies([source]).contains(&old.id)
            {
                self.unlock_holder();
                return Ok(self.wait(Signal::Entry(old.id)));
            }
            self.cx.warn(&old.urn, Problem::UnlinkWouldReplace { paths: verdict.replace, target });
            self.cx
                .journal
                .edit(old.id, |it| it.links.retain(|link| !link.sources.contains(&source)));
            return self.end(old.id, Ok(()));
        }
        if !verdict.differs {
            Arc::make_mut(&mut new.object).inputs = inputs.stored();
            self.cx.journal.put(new);
            return self.end(old.id, Ok(()));
        }
        let changes = describe(&old.object, &inputs.stored(), &verdict);
        let step = Step {
            changes,
            ..self.cx.step_on(&old, Action::Unlink, Reason::SourceIsGoing(target))
        };
        let holder = old.id;
        let sent =
            Revision { old, new, inputs }.send(self.cx, ReplyTo::Removal(source), provider, step);
        Ok(Next::Wait(RemovalState::Unlinking(holder, sent)))
    }

    pub fn on_updated(&mut self, holder: EntryId, result: Fallible) -> Fallible<Next> {
        match (result, self.cx.journal.entry(holder).cloned()) {
            // The holder may be gone.
            (Err(Failure::Provider(error)), Some(holder)) if error.side_effect.is_nothing() => {
                self.cx.read(ReplyTo::Removal(self.source), &holder)?;
                Ok(Next::Wait(RemovalState::ReadingAfterUnlink(holder, Box::new(error))))
            }
            (result, _) => self.end(holder, result),
        }
    }

    pub fn on_read_after_failure(
        &mut self,
        holder: &Entry,
        error: ProviderError,
        found: Fallible<Option<Object>>,
    ) -> Fallible<Next> {
        if !matches!(found, Ok(None)) {
            return self.end(holder.id, Err(Failure::Provider(error)));
        }
        self.holder_is_gone(holder);
        self.end(holder.id, Ok(()))
    }

    /// The work on one holder is over.
    fn end(&mut self, holder: EntryId, result: Fallible) -> Fallible<Next> {
        self.unlock_holder();
        let entry = self.cx.journal.entry(holder).cloned();
        if let Some(entry) = &entry {
            self.declared.graph.changed_after_step(entry);
        }
        let Err(failure) = result else { return Ok(Next::Unlink) };
        let (urn, target) = (entry.as_ref().map(|it| it.urn.clone()), self.source_name());
        // Its other inputs may name what is gone already. If it is leaving too, it can go first.
        if let Failure::Provider(error) = &failure
            && matches!(error.side_effect, SideEffect::Nothing | SideEffect::Observed(_))
            && self.can_go_first(holder)
        {
            let note = Problem::HolderDeletedFirst { target, cause: error.message.clone() }.info();
            self.cx.report.diagnose(Diagnostic { urn, ..note });
            return Ok(self.delete_holder_first(holder));
        }
        // It is the source's removal that fails, but the provider's words are about the holder.
        let Diagnostic { message, mut hints, .. } =
            failure.into_diagnostic().ok_or(Failure::Skipped)?;
        if hints.is_empty() && self.removals.is_scheduled(holder) {
            hints = self.hints_for_leaving(entry.as_deref());
        }
        let error = Problem::UnlinkFailed { target, cause: message }.error();
        Err(Diagnostic { urn, hints, ..error }.into())
    }

    fn hints_for_leaving(&self, holder: Option<&Entry>) -> Vec<Hint> {
        let mut hints = Vec::from_iter(holder.map(|it| Hint::DeleteHolderFirst(it.urn.clone())));
        let options = self.cx.rules.options();
        if options.goal == Goal::Destroy {
            hints.push(Hint::UpFirst);
            if !options.run_program {
                hints.push(expired_credentials(
                    holder.and_then(|it| self.cx.journal.provider_of(it)),
                ));
            }
        }
        hints
    }

    /// Whether the holder is being deleted, and that needs no wait for the source in turn.
    fn can_go_first(&self, holder: EntryId) -> bool {
        let (journal, removals) = (&self.cx.journal, &*self.removals);
        let is_blocked = |id: &EntryId| {
            *id == self.source
                || matches!(removals.state(*id), Some(RemovalState::AwaitingHolder(_)))
        };
        removals.is_scheduled(holder)
            && removals.get(holder).is_some_and(|it| it.approved.deletes_object())
            && !journal.with_dependents([holder], |_| true).iter().any(is_blocked)
    }

    fn delete_holder_first(&mut self, holder: EntryId) -> Next {
        delete_alone(&mut self.cx.scheduler, self.removals, holder);
        self.cx.scheduler.wait(Signal::Entry(holder), Task::ResumeRemoval(self.source));
        Next::Wait(RemovalState::AwaitingHolder(holder))
    }

    fn wait(&mut self, signal: Signal) -> Next {
        self.cx.scheduler.wait(signal.clone(), Task::ResumeRemoval(self.source));
        Next::Wait(RemovalState::AwaitingSignal(signal))
    }

    fn unlock_holder(&mut self) {
        if let Some(removal) = self.removals.get_mut(self.source) {
            self.cx.scheduler.unlock(&mut removal.holder_lock);
        }
    }

    fn source_name(&self) -> String {
        self.cx.journal.entry(self.source).map(|it| it.urn.name().to_owned()).unwrap_or_default()
    }
}
