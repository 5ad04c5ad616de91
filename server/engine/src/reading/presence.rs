//! Credentials in the environment can lead to another account unseen. There, everything is gone.
//!
//! So no object is recorded as gone, and none is created, until the provider has found one of its
//! own. Mostly an ordinary read has done that already.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::call::{ProviderSpec, Request};
use resmon_model::{Entry, EntryId, Status, Urn};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::question::Question;
use crate::base::response::{ReplyTo, Response};
use crate::base::scheduler::Signal;
use crate::base::tickets::{Ticket, Tickets};
use crate::declared::declarations::Declarations;
use crate::event::Counts;
use crate::options::Goal;

/// Fewer than this may well have been removed by hand.
const FEWEST_MISSED: usize = 3;
const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Presence {
    by_provider: HashMap<EntryId, Finding>,
    /// With the provider.
    asked: Tickets<(EntryId, Asked)>,
}

enum Finding {
    Searching(Search),
    Present,
    /// The run has been stopped.
    Absent,
}

struct Search {
    spec: Arc<ProviderSpec>,
    unread: Vec<Arc<Entry>>,
    reads_left: usize,
    missed: Vec<Urn>,
}

enum Asked {
    TakesSettings,
    Read(Arc<Entry>),
}

impl Presence {
    pub fn confirm(&mut self, cx: &mut Cx, provider: EntryId) {
        if let Some(Finding::Searching(_)) = self.by_provider.insert(provider, Finding::Present) {
            cx.scheduler.wake(&Signal::Place(provider));
        }
    }

    /// Whether `spec` is known to reach the provider's objects. If it is not yet, wait for
    /// `Signal::Place` and ask again.
    pub fn is_confirmed(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        provider: EntryId,
        spec: &Arc<ProviderSpec>,
    ) -> Fallible<bool> {
        if !self.by_provider.contains_key(&provider) {
            self.begin_search(cx, declared, provider, spec.clone());
        }
        match self.by_provider.get(&provider) {
            Some(Finding::Searching(_)) => Ok(false),
            Some(Finding::Absent) => Err(Failure::WrongPlace),
            Some(Finding::Present) | None => Ok(true),
        }
    }

    fn begin_search(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        provider: EntryId,
        spec: Arc<ProviderSpec>,
    ) {
        let unread = expected_objects(cx, declared, provider);
        if unread.len() < FEWEST_MISSED {
            return self.confirm(cx, provider);
        }
        let search = Search { spec: spec.clone(), unread, reads_left: 0, missed: Vec::new() };
        self.by_provider.insert(provider, Finding::Searching(search));
        if cx.rules.settings_of(spec.urn.package()).are_given(&spec.settings) {
            return self.search_on(cx, provider, 1);
        }
        let to = ReplyTo::Presence(self.asked.put((provider, Asked::TakesSettings)));
        cx.ask(to, Question::plain(spec, Request::TakesSettings));
    }

    fn search_on(&mut self, cx: &mut Cx, provider: EntryId, most: usize) {
        let Some(Finding::Searching(search)) = self.by_provider.get_mut(&provider) else { return };
        let batch = search.unread.split_off(search.unread.len().saturating_sub(most));
        search.reads_left = batch.len();
        if batch.is_empty() {
            return self.end_search(cx, provider);
        }
        for entry in batch {
            let question = Question::read(search.spec.clone(), &entry);
            cx.ask(ReplyTo::Presence(self.asked.put((provider, Asked::Read(entry)))), question);
        }
    }

    pub fn on_response(&mut self, cx: &mut Cx, ticket: Ticket, response: Response) {
        let Some((provider, asked)) = self.asked.take(ticket) else { return };
        match asked {
            Asked::TakesSettings => match response.answered() {
                Ok(false) => self.confirm(cx, provider),
                _ => self.search_on(cx, provider, 1),
            },
            Asked::Read(entry) => match response.found() {
                Ok(Some(found)) if !found.contradicts(&entry.object) => self.confirm(cx, provider),
                Ok(_) => self.count_read(cx, provider, Some(entry.urn.clone())),
                Err(_) => self.count_read(cx, provider, None),
            },
        }
    }

    fn count_read(&mut self, cx: &mut Cx, provider: EntryId, missed: Option<Urn>) {
        let Some(Finding::Searching(search)) = self.by_provider.get_mut(&provider) else { return };
        search.missed.extend(missed);
        search.reads_left -= 1;
        if search.reads_left == 0 {
            self.search_on(cx, provider, READS_AT_ONCE);
        }
    }

    fn end_search(&mut self, cx: &mut Cx, provider: EntryId) {
        let ended = self.by_provider.insert(provider, Finding::Absent);
        if let Some(Finding::Searching(Search { spec, missed: mut objects, .. })) = ended
            && !cx.halt.is_halted()
        {
            if objects.len() >= FEWEST_MISSED {
                objects.sort();
                let problem =
                    Problem::EverythingGone { package: spec.urn.package().into(), objects };
                cx.abort(problem.error().about(&spec.urn));
            } else {
                // Its reads fail, and the steps that need them will say so.
                self.by_provider.insert(provider, Finding::Present);
            }
        }
        cx.scheduler.wake(&Signal::Place(provider));
    }
}

/// The provider's objects whose absence nothing that resmon has done could explain.
fn expected_objects(cx: &Cx, declared: &Declarations, provider: EntryId) -> Vec<Arc<Entry>> {
    let Counts { update, replace, delete, .. } = cx.report.counts;
    let follows_changes = cx.rules.follows_apply && update + replace + delete > 0;
    let is_disturbed = |entry: &Entry| declared.changed_dependency(&cx.journal, entry).is_some();
    if !matches!(cx.rules.goal(), Goal::Up | Goal::Destroy)
        || follows_changes
        || cx.journal.entry(provider).is_some_and(|it| is_disturbed(it))
    {
        return Vec::new();
    }
    let perhaps_deleted = cx.journal.perhaps_deleted();
    let is_expected = |entry: &&Arc<Entry>| {
        entry.status == Status::Live
            && entry.object.id.is_some()
            && cx.rules.object_predates_run(entry)
            && entry.before_delete.is_none()
            && !perhaps_deleted.contains(&entry.id)
            && !is_disturbed(entry)
    };
    cx.journal.reached_by(provider).filter(is_expected).cloned().collect()
}
