//! The removals of a pass: which are scheduled, how far each has got, and what they have deleted.

use std::collections::{BTreeSet, HashMap, HashSet};

use resmon_model::{Entry, EntryId, Status, Urn};
use resmon_problem::{Problem, Reason};

use crate::base::cx::Cx;
use crate::base::scheduler::{EntryLock, Scheduler, Signal, Task};
use crate::declared::declarations::Declarations;
use crate::declared::node::Node;
use crate::delete::approve::{Approved, DeleteStatus};
use crate::delete::barrier::{CreateBarrier, Hold};
use crate::delete::state::RemovalState;
use crate::event::PropertyChange;
use crate::ids::NodeId;

/// Entries to remove together. Whatever uses one of them is among them, or has been dealt with.
pub type Batch = Vec<(Approved, Cause)>;

#[derive(Clone)]
pub struct Cause {
    pub reason: Reason,
    pub timing: Timing,
    /// It is deleted to be made again, because of these changes if they are known.
    pub replacement: Option<Vec<PropertyChange>>,
    /// Removals to wait for, besides those of its own dependents.
    pub after: Vec<EntryId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Ahead of every create.
    BeforeCreates,
    /// Ahead of whatever waits for it.
    OnDemand,
    /// After the last pass.
    Last,
}

impl Cause {
    pub fn new(timing: Timing, reason: Reason) -> Self {
        Self { reason, timing, replacement: None, after: Vec::new() }
    }

    pub fn remade(reason: Reason, changes: Vec<PropertyChange>) -> Self {
        Self { replacement: Some(changes), ..Self::new(Timing::OnDemand, reason) }
    }
}

pub(super) struct Removal {
    pub approved: Approved,
    pub cause: Cause,
    pub state: RemovalState,
    pub own_lock: Option<EntryLock>,
    pub holder_lock: Option<EntryLock>,
    /// It has stopped waiting for dependents that go with some owner, which may be waiting for it.
    pub overtakes: bool,
    /// It is deleted by a call of its own, even if its owner's delete would take it along.
    pub goes_alone: bool,
    /// It had begun before one of its users was found to be going too.
    pub has_late_user: bool,
    pub has_called_back: bool,
}

#[derive(Default)]
pub struct Removals {
    /// A removal is dropped from here when it succeeds.
    all: HashMap<EntryId, Removal>,
    pub barrier: CreateBarrier,
    /// The entries whose objects this pass has deleted.
    deleted: HashSet<EntryId>,
    /// How many of those took a call.
    delete_calls: u64,
    /// Entries that this pass has left vacant so that they can be made again, and why.
    vacated: HashMap<EntryId, Cause>,
    /// See `Applied::deleted_early`.
    deleted_early: HashSet<Urn>,
    /// The link sources of each create that is under way.
    coming_links: HashMap<NodeId, Vec<EntryId>>,
}

impl DeleteStatus for Removals {
    fn is_scheduled(&self, id: EntryId) -> bool {
        self.state(id)
            .is_some_and(|it| !matches!(it, RemovalState::Cancelled | RemovalState::Failed))
    }

    fn has_failed(&self, id: EntryId) -> bool {
        matches!(self.state(id), Some(RemovalState::Failed))
    }
}

impl Removals {
    pub fn new(deleted_early: HashSet<Urn>) -> Self {
        Self { deleted_early, ..Self::default() }
    }

    pub fn into_deleted_early(self) -> HashSet<Urn> {
        self.deleted_early
    }

    /// The only way for a removal to begin.
    pub fn schedule(&mut self, cx: &mut Cx, batch: Batch) {
        for (approved, mut cause) in batch {
            let entry = approved.entry();
            let id = entry.id;
            cx.plan.show_destroy(&cx.rules, entry);
            for used in entry.edges.targets() {
                if let Some(used) = self.all.get_mut(&used) {
                    used.has_late_user |=
                        !matches!(used.state, RemovalState::AwaitingDependents(_));
                }
            }
            if self.is_scheduled(id) || self.has_failed(id) {
                continue;
            }
            if cause.timing == Timing::BeforeCreates {
                self.barrier.hold(Hold::Removal(id));
            }
            let removal = Removal {
                approved,
                state: RemovalState::AwaitingDependents(std::mem::take(&mut cause.after)),
                cause,
                own_lock: None,
                holder_lock: None,
                overtakes: false,
                goes_alone: false,
                has_late_user: false,
                has_called_back: false,
            };
            self.all.insert(id, removal);
            cx.scheduler.push(Task::Removal(id));
        }
    }

    /// The program has declared a resource. If a survey took it for dropped, it may not be too late.
    pub fn on_declared(&mut self, cx: &mut Cx, node: &Node) {
        self.report_if_deleted_early(cx, node);
        let Some(id) = node.entry else { return };
        if let Some(Removal { cause, state: RemovalState::AwaitingDependents(_), .. }) =
            self.all.get(&id)
            && cause.replacement.is_none()
            && !cx.journal.is_marked(id)
        {
            self.cancel(&mut cx.scheduler, id);
        }
    }

    fn report_if_deleted_early(&mut self, cx: &mut Cx, node: &Node) {
        if self.deleted_early.is_empty() {
            return;
        }
        // An alias counts only where there is no entry under the resource's own name.
        let aliases = if cx.journal.current(node.urn()).is_none() { node.aliases() } else { &[] };
        if [node.urn()].into_iter().chain(aliases).any(|urn| self.deleted_early.remove(urn)) {
            cx.report.diagnose(node.error(Problem::DeletedButDeclared));
        }
    }

    pub fn create_began(&mut self, node: NodeId, draft: &Entry) {
        if !draft.links.is_empty() {
            self.coming_links.insert(node, draft.link_sources().collect());
        }
    }

    pub fn create_ended(&mut self, node: NodeId) {
        self.coming_links.remove(&node);
    }

    pub fn state(&self, id: EntryId) -> Option<&RemovalState> {
        self.all.get(&id).map(|removal| &removal.state)
    }

    /// Those that are waiting or under way, by entry.
    pub fn scheduled(&self) -> BTreeSet<EntryId> {
        self.all.keys().copied().filter(|id| self.is_scheduled(*id)).collect()
    }

    pub fn any_is_scheduled(&self) -> bool {
        self.all.keys().any(|id| self.is_scheduled(*id))
    }

    pub fn was_deleted(&self, id: EntryId) -> bool {
        self.deleted.contains(&id)
    }

    pub fn delete_calls(&self) -> u64 {
        self.delete_calls
    }

    /// Why this pass has deleted the object of an entry that is to be made again.
    pub fn why_vacant(&self, id: EntryId) -> Option<&Cause> {
        self.vacated.get(&id)
    }

    /// A pass that ends between the halves of a replacement has deleted something, and says so.
    pub fn report_half_replaced(&self, cx: &mut Cx) {
        let emptied = self.vacated.keys().filter(|id| self.was_deleted(**id));
        let entries = emptied.filter_map(|id| cx.journal.entry(*id));
        let vacant = entries.filter(|it| it.status == Status::Vacant).map(|it| it.urn.clone());
        for urn in vacant.collect::<BTreeSet<Urn>>() {
            cx.warn(&urn, Problem::ReplacementUnfinished);
            cx.report.counts.delete += 1;
        }
    }
}

/// For the parts of a removal.
impl Removals {
    pub(super) fn get(&self, id: EntryId) -> Option<&Removal> {
        self.all.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: EntryId) -> Option<&mut Removal> {
        self.all.get_mut(&id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (EntryId, &Removal)> {
        self.all.iter().map(|(id, removal)| (*id, removal))
    }

    /// Returns the state that it had.
    pub(super) fn set_state(&mut self, id: EntryId, state: RemovalState) -> Option<RemovalState> {
        Some(std::mem::replace(&mut self.all.get_mut(&id)?.state, state))
    }

    pub(super) fn goes_early(&self, id: EntryId) -> bool {
        self.get(id).is_some_and(|removal| removal.cause.timing != Timing::Last)
    }

    pub(super) fn is_being_linked(&self, source: EntryId) -> bool {
        self.coming_links.values().flatten().any(|id| *id == source)
    }

    pub(super) fn lock(&mut self, scheduler: &mut Scheduler, id: EntryId) {
        if let Some(removal) = self.get_mut(id) {
            removal.own_lock = Some(scheduler.lock(id));
        }
    }

    pub(super) fn unlock(&mut self, scheduler: &mut Scheduler, id: EntryId) {
        if let Some(removal) = self.get_mut(id) {
            scheduler.unlock(&mut removal.own_lock);
        }
    }

    /// Whether the resource is expected to be created again.
    pub(super) fn has_successor(&self, declared: &Declarations, entry: &Entry) -> bool {
        let Some(Removal { cause, .. }) = self.get(entry.id) else { return false };
        cause.timing != Timing::Last
            && entry.status != Status::Replaced
            && (cause.replacement.is_some() || declared.is_declared(entry))
    }

    pub(super) fn deleted_with_owner(&mut self, id: EntryId) {
        self.deleted.insert(id);
    }

    pub(super) fn deleted_by_call(&mut self, cx: &mut Cx, declared: &Declarations, entry: &Entry) {
        self.deleted.insert(entry.id);
        self.delete_calls += 1;
        let was_thought_dropped = self.goes_early(entry.id)
            && self.get(entry.id).is_some_and(|it| it.cause.replacement.is_none())
            && entry.status == Status::Live
            && !cx.journal.is_marked(entry.id);
        if was_thought_dropped {
            self.deleted_early.insert(entry.urn.clone());
            if let Some(node) = declared.graph.claimant(entry.id) {
                self.report_if_deleted_early(cx, node);
            }
        }
    }

    /// Takes an entry out of the state, or leaves it vacant if it is still needed.
    pub(super) fn finish(&mut self, cx: &mut Cx, declared: &Declarations, entry: &Entry) {
        let id = entry.id;
        let has_successor = self.has_successor(declared, entry);
        let Some(mut removal) = self.all.remove(&id) else { return };
        if has_successor {
            self.vacated.insert(id, removal.cause);
            cx.halt.old_half_deleted(&entry.urn);
        }
        if has_successor || cx.journal.dependents(id).any(|user| !self.is_scheduled(user)) {
            cx.journal.vacate(id);
        } else {
            cx.journal.remove(id);
        }
        self.barrier.release(&mut cx.scheduler, Hold::Removal(id));
        cx.scheduler.unlock(&mut removal.own_lock);
        cx.scheduler.wake(&Signal::Entry(id));
    }

    pub(super) fn cancel(&mut self, scheduler: &mut Scheduler, id: EntryId) {
        self.barrier.release(scheduler, Hold::Removal(id));
        self.stop(scheduler, id, RemovalState::Cancelled);
    }

    pub(super) fn fail(&mut self, cx: &mut Cx, id: EntryId) {
        let name = cx.journal.entry(id).map(|entry| entry.urn.name().into());
        self.barrier.fail(&mut cx.scheduler, Hold::Removal(id), name);
        self.stop(&mut cx.scheduler, id, RemovalState::Failed);
    }

    fn stop(&mut self, scheduler: &mut Scheduler, id: EntryId, state: RemovalState) {
        let Some(removal) = self.get_mut(id) else { return };
        removal.state = state;
        scheduler.unlock(&mut removal.own_lock);
        scheduler.unlock(&mut removal.holder_lock);
        scheduler.wake(&Signal::Entry(id));
    }
}
