//! Credentials in the environment can lead to another account unseen. There, everything is gone.
//!
//! So no object is recorded as gone, and none is created, until the provider has found one of its
//! own. Mostly an ordinary read has done that already.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::call::{ProviderSpec, Request};
use resmon_model::{Entry, EntryId, Status, Urn};

use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::{Pass, Signal, Task};
use crate::text::list;
use crate::{Counts, Diagnostic, Goal};

/// Fewer than this may well have been removed by hand.
const FEWEST_MISSED: usize = 3;
const READS_AT_ONCE: usize = 16;

pub(in crate::pass) enum Presence {
    Searching(Search),
    Confirmed,
    /// The run has been stopped.
    Absent,
}

pub(in crate::pass) struct Search {
    spec: Arc<ProviderSpec>,
    unread: Vec<Arc<Entry>>,
    reads_left: usize,
    missed: Vec<Urn>,
}

impl Pass {
    pub(in crate::pass) fn confirm_place(&mut self, provider: EntryId) {
        if let Some(Presence::Searching(_)) =
            self.places.presence.insert(provider, Presence::Confirmed)
        {
            self.wake(&Signal::Place(provider));
        }
    }

    /// Whether `spec` is known to reach the provider's objects. If not, the node's step begins
    /// again once it is.
    pub(in crate::pass) fn await_presence(
        &mut self,
        node: NodeId,
        provider: EntryId,
        spec: &Arc<ProviderSpec>,
    ) -> Fallible<bool> {
        let present = self.is_present(provider, spec)?;
        if !present {
            self.park(node, Signal::Place(provider));
        }
        Ok(present)
    }

    /// The same for work that is no node's step.
    pub(in crate::pass) fn once_present(
        &mut self,
        owner: Owner,
        provider: EntryId,
        spec: Arc<ProviderSpec>,
        then: impl FnOnce(&mut Self) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        if self.is_present(provider, &spec)? {
            return then(self);
        }
        let resume = move |pass: &mut Self| {
            let result = pass.once_present(owner.clone(), provider, spec, then);
            pass.settle(&owner, result);
        };
        self.wait(Signal::Place(provider), Task::Resume(Box::new(resume)));
        Ok(())
    }

    fn is_present(&mut self, provider: EntryId, spec: &Arc<ProviderSpec>) -> Fallible<bool> {
        if !self.places.presence.contains_key(&provider) {
            self.begin_search(provider, spec);
        }
        match self.places.presence.get(&provider) {
            Some(Presence::Searching(_)) => Ok(false),
            Some(Presence::Absent) => Err(Trouble::Withdrawn),
            _ => Ok(true),
        }
    }

    fn begin_search(&mut self, provider: EntryId, spec: &Arc<ProviderSpec>) {
        let explained: HashSet<EntryId> = self.perhaps_taken_along();
        let expected = |entry: &&Arc<Entry>| {
            entry.status == Status::Live
                && entry.object.id.is_some()
                && entry.born <= self.knowledge.first_version
                && entry.before_delete.is_none()
                && !explained.contains(&entry.id)
                && self.changed_dependency(entry).is_none()
        };
        let unread: Vec<Arc<Entry>> = self.reached_by(provider).filter(expected).cloned().collect();
        let is_disturbed =
            self.journal.entry(provider).and_then(|it| self.changed_dependency(it)).is_some();
        let guarded = matches!(self.setup.options.goal, Goal::Up | Goal::Destroy) && !is_disturbed;
        // What an earlier pass did to objects may explain why others are gone.
        let Counts { update, replace, delete, .. } = self.knowledge.counts;
        let is_own_doing = self.knowledge.applies > 0 && update + replace + delete > 0;
        if !guarded || unread.len() < FEWEST_MISSED || is_own_doing {
            return self.confirm_place(provider);
        }
        let search = Search { spec: spec.clone(), unread, reads_left: 0, missed: Vec::new() };
        self.places.presence.insert(provider, Presence::Searching(search));
        if self.settings_of(spec.urn.package()).are_given(&spec.settings) {
            return self.search_on(provider, 1);
        }
        let owner = Owner::Pass(spec.urn.clone());
        self.try_ask(owner, spec, Request::TakesSettings, move |pass, takes: Fallible<bool>| {
            match takes {
                Ok(false) => pass.confirm_place(provider),
                _ => pass.search_on(provider, 1),
            }
            Ok(())
        });
    }

    fn search_on(&mut self, provider: EntryId, most: usize) {
        let Some(Presence::Searching(search)) = self.places.presence.get_mut(&provider) else {
            return;
        };
        let batch = search.unread.split_off(search.unread.len().saturating_sub(most));
        search.reads_left = batch.len();
        if batch.is_empty() {
            return self.end_search(provider);
        }
        let spec = search.spec.clone();
        for entry in batch {
            self.read_through(
                Owner::Pass(entry.urn.clone()),
                &spec,
                entry,
                move |pass, entry, found| {
                    match found {
                        Ok(Some(found)) if !found.contradicts(&entry.object) => {
                            pass.confirm_place(provider)
                        }
                        Ok(_) => pass.searched(provider, Some(entry.urn.clone())),
                        Err(_) => pass.searched(provider, None),
                    }
                    Ok(())
                },
            );
        }
    }

    fn searched(&mut self, provider: EntryId, missed: Option<Urn>) {
        let Some(Presence::Searching(search)) = self.places.presence.get_mut(&provider) else {
            return;
        };
        search.missed.extend(missed);
        search.reads_left -= 1;
        if search.reads_left == 0 {
            self.search_on(provider, READS_AT_ONCE);
        }
    }

    fn end_search(&mut self, provider: EntryId) {
        let ended = self.places.presence.insert(provider, Presence::Absent);
        if let Some(Presence::Searching(search)) = ended {
            if self.halt.is_none() && search.missed.len() >= FEWEST_MISSED {
                self.abort(everything_gone(&search.spec.urn, search.missed));
            } else if self.halt.is_none() {
                // Its reads fail, and the steps that need them will say so.
                self.places.presence.insert(provider, Presence::Confirmed);
            }
        }
        self.wake(&Signal::Place(provider));
    }
}

fn everything_gone(provider: &Urn, mut missed: Vec<Urn>) -> Diagnostic {
    missed.sort();
    let message = format!(
        "{} finds none of its {} objects, so it may be looking at the wrong account or server: {}",
        provider.package(),
        missed.len(),
        list(missed.iter().map(Urn::address))
    );
    Diagnostic::error(message)
        .about(provider)
        .hint("check its settings, and the credentials in the environment")
        .hint("if they really are gone, `resmon refresh` records that")
}
