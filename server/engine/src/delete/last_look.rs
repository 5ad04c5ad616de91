//! The last look before a delete: the object may be gone, be another, or belong to an entry that
//! stays as well. Ids need not be unique, so both objects are read.

use std::sync::Arc;

use resmon_model::{Entry, Object, Options};
use resmon_problem::{Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::question::{Prior, Question};
use crate::base::response::ReplyTo;
use crate::declared::declarations::Declarations;
use crate::delete::approve::{Facts, Finding, check};
use crate::delete::events;
use crate::delete::likeness::{Likeness, coming_duplicate, likeness, possible_duplicates};
use crate::delete::removals::Removals;
use crate::delete::state::{Comparison, Next, RemovalState};
use crate::diff::Verdict;
use crate::reading::places::Places;
use crate::reading::readings::Readings;
use crate::secrets::storable_reading;

pub struct LastLook<'a> {
    pub cx: &'a mut Cx,
    pub removals: &'a mut Removals,
    pub declared: &'a Declarations,
    pub places: &'a Places,
}

impl LastLook<'_> {
    pub fn begin(&mut self, readings: &mut Readings, entry: Arc<Entry>) -> Fallible<Next> {
        let Self { cx, removals, declared, places } = self;
        let others = possible_duplicates(cx, declared, *removals, places, &entry);
        if let Some(coming) = coming_duplicate(cx, declared, *removals, places, &entry) {
            return Ok(self.forget(entry, Reason::WillBeSameObjectAs(coming.urn.clone())));
        }
        if others.is_empty()
            && !readings.is_unread(&cx.rules, &entry)
            && !self.is_early_despite_name(&entry)
        {
            return Ok(Next::ReadBaselines(entry));
        }
        let provider = self.cx.provider_for(&entry)?;
        self.removals.lock(&mut self.cx.scheduler, entry.id);
        readings.read(self.cx, ReplyTo::Removal(entry.id), provider, entry.clone());
        Ok(Next::Wait(RemovalState::Reading(entry, others)))
    }

    pub fn on_read(
        &mut self,
        entry: Arc<Entry>,
        others: Vec<Arc<Entry>>,
        found: Fallible<Option<Object>>,
    ) -> Fallible<Next> {
        let found = match found {
            Ok(Some(found)) => found,
            Ok(None) => {
                if let Some(changed) = self.declared.changed_dependency(&self.cx.journal, &entry) {
                    self.cx.warn(&entry.urn, Problem::GoneAfterChange(changed.clone()));
                }
                return Ok(self.forget(entry, Reason::AlreadyGone));
            }
            Err(failure) => return self.on_unreadable(entry, failure),
        };
        self.check(&entry, Finding::Object(&found))?;
        let object = Arc::new(storable_reading(&entry, found));
        let is_imported = self.is_early_despite_name(&entry) && {
            let as_read = Entry { object: object.clone(), ..Entry::clone(&entry) };
            self.declared.imports_elsewhere(&self.cx.journal, &as_read)
        };
        if is_imported || self.cx.rules.reads_objects_of(entry.urn.package()) {
            self.cx.journal.observe(entry.id, Object::clone(&object));
        }
        if is_imported {
            // It is left to the last deletes, by when the import is on record as its duplicate.
            return Ok(Next::Cancel);
        }
        self.compare_next(Box::new(Comparison { entry, object, others }))
    }

    /// A preview goes on where the apply may well be able to read it, or has to get as far as the
    /// creates even if the old place is gone for good.
    fn on_unreadable(&mut self, entry: Arc<Entry>, failure: Failure) -> Fallible<Next> {
        let previews_move = self.cx.rules.is_dry() && self.places.is_in_old_place(&entry);
        match failure {
            Failure::Provider(error) if previews_move => {
                self.cx.warn(&entry.urn, Problem::UnreadableInOldPlace(error.message));
            }
            Failure::WrongPlace => return Err(failure),
            failure => {
                if !self.declared.is_ahead_of_apply(entry.edges.provider) {
                    return Err(failure.explained(Problem::UnreadableToDelete));
                }
            }
        }
        Ok(self.go_on(entry))
    }

    fn compare_next(&mut self, mut comparison: Box<Comparison>) -> Fallible<Next> {
        let Some(other) = comparison.others.pop() else { return Ok(self.go_on(comparison.entry)) };
        self.cx.read(ReplyTo::Removal(comparison.entry.id), &other)?;
        Ok(Next::Wait(RemovalState::ReadingDuplicate(comparison, other)))
    }

    pub fn on_other_read(
        &mut self,
        comparison: Box<Comparison>,
        other: Arc<Entry>,
        theirs: Option<Object>,
    ) -> Fallible<Next> {
        let Some(theirs) = theirs else { return self.compare_next(comparison) };
        let (Comparison { entry, object, .. }, journal) = (&*comparison, &self.cx.journal);
        let is_updated_since = journal.intents().contains_key(&other.id)
            || journal.entry(other.id).is_some_and(|now| now.object != other.object);
        if is_updated_since && likeness(entry, object, &other, &theirs) == Likeness::Different {
            // They may be one object, whose update came between the two readings.
            self.cx.read(ReplyTo::Removal(entry.id), entry)?;
            return Ok(Next::Wait(RemovalState::Rereading(comparison, other, Box::new(theirs))));
        }
        self.judge(comparison, other, theirs)
    }

    pub fn on_reread(
        &mut self,
        mut comparison: Box<Comparison>,
        other: Arc<Entry>,
        theirs: Object,
        ours: Option<Object>,
    ) -> Fallible<Next> {
        if let Some(ours) = ours {
            comparison.object = Arc::new(storable_reading(&comparison.entry, ours));
        }
        self.judge(comparison, other, theirs)
    }

    fn judge(
        &mut self,
        comparison: Box<Comparison>,
        other: Arc<Entry>,
        theirs: Object,
    ) -> Fallible<Next> {
        let Comparison { entry, object, .. } = &*comparison;
        match likeness(entry, object, &other, &theirs) {
            Likeness::Same => {
                let user_has_said = self.cx.rules.scope().provider_change.is_some()
                    && !self.places.same_place_is_used();
                self.check(entry, Finding::Duplicate { other: &other, user_has_said })?;
                Ok(self.forget(comparison.entry, Reason::SameObjectAs(other.urn.clone())))
            }
            Likeness::Different => {
                if object.reads_like(&theirs) {
                    self.check(entry, Finding::Lookalike(&other))?;
                }
                self.compare_next(comparison)
            }
            Likeness::SameId => {
                let provider = self.cx.provider_for(entry)?;
                let prior = Prior::new(&entry.urn, provider, object.clone(), &Options::default());
                self.cx.ask(ReplyTo::Removal(entry.id), Question::compare(prior, theirs.inputs));
                Ok(Next::Wait(RemovalState::ComparingDuplicate(comparison, other)))
            }
        }
    }

    pub fn on_compared(
        &mut self,
        comparison: Box<Comparison>,
        other: &Entry,
        verdict: Verdict,
    ) -> Fallible<Next> {
        if !verdict.explicit || !verdict.replace.is_empty() {
            return self.compare_next(comparison);
        }
        self.cx.warn(&comparison.entry.urn, Problem::ProbableDuplicate(other.urn.clone()));
        Ok(self.forget(comparison.entry, Reason::SameObjectAs(other.urn.clone())))
    }

    fn check(&self, entry: &Entry, finding: Finding) -> Fallible {
        let facts = Facts::new(self.cx, self.declared, self.removals);
        Ok(check(facts, entry, finding).map_err(|objection| objection.error(entry))?)
    }

    /// Whether it is marked or taken along, though the program looks up a name that it has.
    fn is_early_despite_name(&self, entry: &Entry) -> bool {
        self.removals.goes_early(entry.id)
            && self.declared.may_import_by_name(&self.cx.journal, entry)
    }

    fn go_on(&mut self, entry: Arc<Entry>) -> Next {
        self.removals.unlock(&mut self.cx.scheduler, entry.id);
        Next::ReadBaselines(entry)
    }

    fn forget(&mut self, entry: Arc<Entry>, reason: Reason) -> Next {
        self.cx.plan.show_forget(&entry);
        events::report_forgotten(self.cx, self.declared, self.removals, &entry, reason);
        Next::Remove(entry)
    }
}
