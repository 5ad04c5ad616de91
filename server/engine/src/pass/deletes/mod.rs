//! Deleting.
//!
//! [`leavers`], [`gone`], [`conflict`] and [`clearing`] decide what goes and when, and hand whole
//! batches to [`removal`], which orders them by the state's edges. A batch never holds an entry
//! that has to wait for a survivor, so deletes cannot deadlock with the steps that wait for them.

mod clearing;
mod conflict;
mod gone;
mod leavers;
mod neighbours;
mod read_back;
mod removal;
mod survivors;
mod twins;

use std::collections::{BTreeSet, HashMap, HashSet};

pub(super) use conflict::Conflict;
pub(super) use read_back::Harm;
use removal::{Removal, Stage};
use resmon_model::{Entry, EntryId, Status, Urn};

use super::node::{NodeId, Role};
use super::{Pass, Signal};
use crate::{Diagnostic, PropertyChange};

#[derive(Default)]
pub(super) struct Deletes {
    /// A removal is dropped from here when it succeeds.
    removals: HashMap<EntryId, Removal>,
    /// The entries whose objects this pass has deleted.
    deleted: HashSet<EntryId>,
    /// Removals that no longer wait for riders.
    overtaking: HashSet<EntryId>,
    /// How many deletes have succeeded.
    count: u64,
    /// Entries that this pass emptied so that they can be made again.
    vacancies: HashMap<EntryId, Vacancy>,
    successors: HashSet<Urn>,
    /// How many removals and markers must be done before any create.
    gate: usize,
    /// The name of one of those that has failed.
    jam: Option<String>,
    /// Entries that look dropped, but are not trusted to be before the program has ended.
    sheltered: HashSet<EntryId>,
    /// Entries by their objects' ids, once a delete has needed to know. May list stale ones.
    by_object_id: Option<HashMap<String, Vec<EntryId>>>,
    /// Something that had to be read back could not be, so the duty stands.
    pub unread: bool,
    /// By type, the entries created since the last delete of that type.
    unexposed: HashMap<String, HashSet<EntryId>>,
    /// By type, once a delete has needed to know.
    neighbours: HashMap<String, neighbours::Neighbours>,
    /// The objects, by entry and birth, that have been read ahead of a delete that may harm them.
    watched: HashSet<(EntryId, u64)>,
    /// How many of those reads are under way.
    first_readings: usize,
    /// Holders whose links could not be set back, and that are deleted ahead of their sources.
    pub stuck_holders: HashSet<EntryId>,
    /// The sources that wait for one of those.
    pub awaiting_holders: HashSet<EntryId>,
    /// The link sources of each create that is under way.
    pub coming_holders: HashMap<NodeId, Vec<EntryId>>,
    /// Those whose delete had begun before one of their users was found to be going too.
    overtaken: HashSet<EntryId>,
}

struct Vacancy {
    reason: String,
    changes: Option<Vec<PropertyChange>>,
}

impl Deletes {
    /// Whether the entry's removal is waiting or under way.
    pub fn dooms(&self, id: EntryId) -> bool {
        self.removals.get(&id).is_some_and(|removal| !matches!(removal.stage, Stage::Kept { .. }))
    }

    /// Whether the entry is left to another's delete.
    pub fn is_riding(&self, id: EntryId) -> bool {
        self.carrier_of(id).is_some()
    }

    /// The entry whose delete this one is left to, then that one's carrier, and so on.
    pub fn carriers(&self, id: EntryId) -> impl Iterator<Item = EntryId> {
        std::iter::successors(self.carrier_of(id), |id| self.carrier_of(*id))
    }

    /// Whether the entry's object has gone with a carrier, though the entry is still on record.
    pub fn has_gone_along(&self, id: EntryId) -> bool {
        self.carriers(id).any(|it| self.deleted.contains(&it) && !self.removals.contains_key(&it))
    }

    fn carrier_of(&self, id: EntryId) -> Option<EntryId> {
        match self.removals.get(&id)?.stage {
            Stage::Riding(carrier) => Some(carrier),
            _ => None,
        }
    }

    fn has_failed(&self, id: EntryId) -> bool {
        self.removals.get(&id).is_some_and(|removal| removal.stage == Stage::Kept { failed: true })
    }

    pub fn gate_is_closed(&self) -> bool {
        self.gate > 0
    }

    /// What should have been deleted before `urn` is created, and was not. A resource that has lost
    /// its old object is better off created all the same.
    pub fn still_in_the_way(&self, urn: &Urn) -> Option<&str> {
        self.jam.as_deref().filter(|_| !self.awaits_successor(urn))
    }

    /// Whether an object under this URN was deleted in order to be created again.
    pub fn awaits_successor(&self, urn: &Urn) -> bool {
        self.successors.contains(urn)
    }

    pub fn why_vacant(&self, id: EntryId) -> Option<&str> {
        self.vacancies.get(&id).map(|vacancy| vacancy.reason.as_str())
    }

    /// The changes that called for the replacement of a vacant entry.
    pub fn take_changes(&mut self, id: EntryId) -> Option<Vec<PropertyChange>> {
        self.vacancies.get_mut(&id)?.changes.take()
    }

    /// Keeps the indexes up to date with an entry that is about to be recorded.
    pub fn note_object(&mut self, entry: &Entry, is_new: bool) {
        self.successors.remove(&entry.urn);
        if let Some(neighbours) = self.neighbours.get_mut(entry.urn.type_token()) {
            neighbours.add(entry, is_new);
        }
        if let (Some(index), Some(id)) = (&mut self.by_object_id, &entry.object.id) {
            index.entry(id.clone()).or_default().push(entry.id);
        }
    }
}

impl Pass {
    fn is_marker(&self, id: NodeId) -> bool {
        self.nodes[id].role == Role::Gone { marker: true } && !self.is_silent()
    }

    pub(super) fn close_gate_for(&mut self, id: NodeId) {
        self.deletes.gate += usize::from(self.is_marker(id));
    }

    /// Call this once, when a node has failed.
    pub(super) fn jam_gate_for(&mut self, id: NodeId) {
        if self.is_marker(id) {
            self.deletes.jam = Some(self.nodes[id].label().trim_matches(['<', '>']).into());
        }
        self.open_gate_for(id);
    }

    /// Call this once, when a node is done.
    pub(super) fn open_gate_for(&mut self, id: NodeId) {
        if self.is_marker(id) {
            self.open_gate();
        }
    }

    /// A pass that ends between the halves of a replacement has deleted something, and says so.
    pub(super) fn warn_of_vacancies(&mut self) {
        let emptied = self
            .deletes
            .vacancies
            .keys()
            .filter(|id| self.deletes.deleted.contains(id) && !self.is_dry() && !self.repeat);
        let vacant = emptied
            .filter_map(|id| self.journal.entry(*id))
            .filter(|entry| entry.status == Status::Vacant);
        for urn in vacant.map(|entry| entry.urn.clone()).collect::<BTreeSet<_>>() {
            let warning = Diagnostic::warning(
                "its old object was deleted, and the new one has not been created",
            );
            self.diagnose(warning.about(&urn).hint("the next successful `resmon up` creates it"));
            self.knowledge.counts.delete += 1;
        }
    }

    fn open_gate(&mut self) {
        self.deletes.gate -= 1;
        if self.deletes.gate == 0 {
            self.wake(&Signal::Gate);
        }
    }
}
