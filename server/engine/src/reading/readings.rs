//! Which objects have been read, and how they had drifted.
//!
//! Each read is part of the work on its own entry, so it waits for nothing but its provider's fresh
//! settings. "Gone" is passed on only from a place that is known to be right.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::{ProviderSpec, Reply};
use resmon_model::{Entry, EntryId, Kind, Object};

use crate::base::cx::Cx;
use crate::base::question::Question;
use crate::base::response::{Delivery, Payload, ReplyTo, Response};
use crate::base::rules::Rules;
use crate::base::scheduler::{Signal, Task};
use crate::base::tickets::{Ticket, Tickets};
use crate::declared::declarations::Declarations;
use crate::diff::{Drift, Verdict};
use crate::reading::presence::Presence;
use crate::secrets::storable_reading;

#[derive(Default)]
pub struct Readings {
    read: HashSet<EntryId>,
    /// Kept until the entry's step is decided.
    drift: HashMap<EntryId, Drift>,
    asked: Tickets<Reading>,
    /// Those that wait for their provider's presence.
    withheld: Tickets<(Reading, Option<Object>)>,
}

struct Reading {
    to: ReplyTo,
    provider: Arc<ProviderSpec>,
    entry: Arc<Entry>,
}

impl Readings {
    pub fn new(read: HashSet<EntryId>) -> Self {
        Self { read, ..Self::default() }
    }

    pub fn into_read(self) -> HashSet<EntryId> {
        self.read
    }

    /// Whether the entry's object has yet to be read before it may be changed or deleted.
    pub fn is_unread(&self, rules: &Rules, entry: &Entry) -> bool {
        entry.owns_object()
            && rules.reads_objects_of(entry.urn.package())
            && rules.object_predates_run(entry)
            && !self.read.contains(&entry.id)
    }

    /// Whether it is to be read even if nothing about it changes.
    pub fn is_due(&self, rules: &Rules, entry: &Entry) -> bool {
        self.is_unread(rules, entry) && !rules.follows_apply && !rules.scope().skip_refresh
    }

    pub fn mark_read(&mut self, entry: EntryId) {
        self.read.insert(entry);
    }

    pub fn mark_unread(&mut self, entry: EntryId) {
        self.read.remove(&entry);
    }

    /// `to` gets [`Response::found`].
    pub fn read(
        &mut self,
        cx: &mut Cx,
        to: ReplyTo,
        provider: Arc<ProviderSpec>,
        entry: Arc<Entry>,
    ) {
        let question = Question::read(provider.clone(), &entry);
        cx.ask(ReplyTo::Reading(self.asked.put(Reading { to, provider, entry })), question);
    }

    pub fn on_response(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        presence: &mut Presence,
        ticket: Ticket,
        response: Response,
    ) -> Option<Delivery> {
        let reading = self.asked.take(ticket)?;
        let Reading { to, entry, .. } = &reading;
        let (Kind::Managed, Some(place)) = (entry.kind, entry.edges.provider) else {
            return Some(Delivery { to: *to, response });
        };
        let found = match response.found() {
            Ok(found) => found,
            Err(failure) => return Some(Delivery { to: *to, response: Response(Err(failure)) }),
        };
        if found.as_ref().is_some_and(|found| !found.contradicts(&entry.object)) {
            presence.confirm(cx, place);
        }
        self.pass_on(cx, declared, presence, reading, found)
    }

    pub fn resume(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        presence: &mut Presence,
        ticket: Ticket,
    ) -> Option<Delivery> {
        let (reading, found) = self.withheld.take(ticket)?;
        self.pass_on(cx, declared, presence, reading, found)
    }

    fn pass_on(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        presence: &mut Presence,
        reading: Reading,
        found: Option<Object>,
    ) -> Option<Delivery> {
        let place = reading.entry.edges.provider?;
        let result = match presence.is_confirmed(cx, declared, place, &reading.provider) {
            Ok(true) => {
                self.read.insert(reading.entry.id);
                Ok(Payload::Reply(Reply::Found(found)))
            }
            Ok(false) => {
                let task = Task::Reading(self.withheld.put((reading, found)));
                cx.scheduler.wait(Signal::Place(place), task);
                return None;
            }
            Err(failure) => Err(failure),
        };
        Some(Delivery { to: reading.to, response: Response(result) })
    }

    /// Whether a difference is worth a word is known only once the provider has planned.
    pub fn record(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        entry: &Entry,
        found: Option<Object>,
    ) {
        let Some(found) = found else {
            // No plan could foresee that, and to stop here would leave it missing.
            if declared.changed_dependency(&cx.journal, entry).is_some() {
                cx.plan.surprises.harmed.insert(entry.urn.clone());
            }
            cx.journal.vacate(entry.id);
            return cx.report_gone(entry);
        };
        let found = storable_reading(entry, found);
        if found != *entry.object {
            let drift = Drift::between(&entry.object, &found);
            if !drift.is_empty() {
                self.drift.insert(entry.id, drift);
            }
            cx.journal.observe(entry.id, found);
        }
    }

    /// Reports what has changed outside resmon, if the step is going to act on it.
    pub fn report_drift(&mut self, cx: &mut Cx, entry: &Entry, verdict: &Verdict) {
        let drift = self.drift.remove(&entry.id).unwrap_or_default();
        let changes = drift.acted_on(verdict, &entry.options.ignore_changes);
        if !changes.is_empty() {
            cx.report_drift(entry, changes);
        }
    }
}
