//! What runs next, what waits, and which entries are being worked on.
//!
//! Waking goes through one queue, so the work for an event is in proportion to its edges, and no
//! chain of resources deepens the call stack.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use resmon_model::{EntryId, Urn};

use crate::base::tickets::Ticket;
use crate::ids::{CallbackId, NodeId, TimerId};

/// A turn for some part. All that it is to go on with is in that part's own state.
#[derive(Clone, Copy, Debug)]
pub enum Task {
    Step(NodeId),
    Relink(NodeId),
    ResolveConflict(NodeId),
    Removal(EntryId),
    /// One that has begun goes on after a wait, for baselines or for a holder.
    ResumeRemoval(EntryId),
    Reading(Ticket),
    CycleReport(Ticket),
    Call(Ticket),
}

/// Something to wait for. A task that is woken looks again, and may wait again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// The resource has been registered, or has got further.
    Node(Urn),
    /// The entry has been unlocked, or its removal has got further.
    Entry(EntryId),
    /// The cycle has settled or failed.
    Cycle(usize),
    /// The program has given the result of one of its functions.
    Computed(CallbackId),
    /// More is known of where this provider's settings lead.
    Place(EntryId),
    /// All that the coming deletes put at risk has been read.
    Baselines,
    /// The deletes that go before any create are done.
    Barrier,
    /// The program is idle or has ended, or a side pass has told what it declares.
    Program,
    /// The dispatcher has room for another step. This wakes one task at a time.
    Room,
    /// The program is idle or has ended, and nothing else can move.
    Quiet,
}

/// The right to work on an entry. Only [`Scheduler::unlock`] gives it up.
#[must_use]
#[derive(Debug)]
pub struct EntryLock(EntryId);

#[derive(Default)]
pub struct Scheduler {
    ready: VecDeque<Task>,
    waiting: HashMap<Signal, Vec<Task>>,
    awaiting_room: VecDeque<Task>,
    timers: BTreeMap<u64, Task>,
    locked: HashSet<EntryId>,
    /// The pass found nothing to do when it last looked, and nothing has happened since.
    pub exhausted: bool,
}

impl Scheduler {
    pub fn push(&mut self, task: Task) {
        self.ready.push_back(task);
    }

    pub fn pop(&mut self) -> Option<Task> {
        self.ready.pop_front()
    }

    pub fn has_work(&self) -> bool {
        !self.exhausted || !self.ready.is_empty()
    }

    pub fn wait(&mut self, signal: Signal, task: Task) {
        match signal {
            Signal::Room => self.awaiting_room.push_back(task),
            _ => self.waiting.entry(signal).or_default().push(task),
        }
    }

    /// Returns whether anything was waiting for room.
    pub fn give_room(&mut self) -> bool {
        self.awaiting_room.pop_front().map(|task| self.push(task)).is_some()
    }

    /// Returns whether anything was waiting.
    pub fn wake(&mut self, signal: &Signal) -> bool {
        let Some(tasks) = self.waiting.remove(signal) else { return false };
        self.ready.extend(tasks);
        true
    }

    pub fn set_timer(&mut self, timer: TimerId, task: Task) {
        self.timers.insert(timer.0, task);
    }

    pub fn fire(&mut self, timer: TimerId) {
        self.ready.extend(self.timers.remove(&timer.0));
    }

    pub fn fire_all(&mut self) {
        self.ready.extend(std::mem::take(&mut self.timers).into_values());
    }

    pub fn has_timers(&self) -> bool {
        !self.timers.is_empty()
    }

    pub fn is_locked(&self, entry: EntryId) -> bool {
        self.locked.contains(&entry)
    }

    pub fn lock(&mut self, entry: EntryId) -> EntryLock {
        let was_free = self.locked.insert(entry);
        debug_assert!(was_free, "{entry} is locked twice");
        EntryLock(entry)
    }

    /// Empties `lock`, and wakes what waits for its entry.
    pub fn unlock(&mut self, lock: &mut Option<EntryLock>) {
        if let Some(EntryLock(entry)) = lock.take() {
            self.locked.remove(&entry);
            self.wake(&Signal::Entry(entry));
        }
    }
}
