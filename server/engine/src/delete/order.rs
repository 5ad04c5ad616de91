//! When a removal may begin: the moment that its dependents are out of the way.
//!
//! An entry with `deleted_with` needs no call if its owner is deleted too. It stays on record
//! until then, and so does what it uses.

use resmon_model::{Entry, EntryId};

use crate::base::cx::Cx;
use crate::base::scheduler::{Scheduler, Signal, Task};
use crate::delete::approve::DeleteStatus;
use crate::delete::removals::Removals;
use crate::delete::state::RemovalState;
use crate::journal::Journal;

pub(super) enum Turn {
    /// It has been set to wait, or has been given up.
    NotYet,
    Begin,
    WentWithOwner,
}

pub(super) fn take_turn(cx: &mut Cx, removals: &mut Removals, entry: &Entry) -> Turn {
    let id = entry.id;
    let owner = match removals.state(id) {
        Some(RemovalState::GoingWith(owner)) => Some(*owner),
        Some(RemovalState::AwaitingDependents(_)) if !cx.halt.is_halted() => None,
        _ => return Turn::NotYet,
    };
    // An update that is setting one of its links back would put it on record again.
    if cx.scheduler.is_locked(id) {
        cx.scheduler.wait(Signal::Entry(id), Task::Removal(id));
    } else if let Some(owner) = owner {
        if removals.state(owner).is_some() {
            follow(cx, removals, id, owner);
        } else if entry.owns_object() && removals.was_deleted(owner) {
            return Turn::WentWithOwner;
        } else {
            start_over(&mut cx.scheduler, removals, id);
        }
    } else if let Some(blocker) = next_blocker(&cx.journal, removals, entry) {
        follow(cx, removals, id, blocker);
    } else if !entry.owns_object()
        && let Some(user) = cx.journal.dependents(id).find(|it| goes_with(removals, *it).is_some())
    {
        // A provider has to outlast its resources' entries, in case their owner stays.
        let state = go_with(&mut cx.scheduler, id, user);
        removals.set_state(id, state);
    } else {
        return Turn::Begin;
    }
    Turn::NotYet
}

/// Waits for another removal, or ends as that one has.
fn follow(cx: &mut Cx, removals: &mut Removals, id: EntryId, other: EntryId) {
    if removals.is_scheduled(other) {
        cx.scheduler.wait(Signal::Entry(other), Task::Removal(id));
    } else if removals.has_failed(other) {
        removals.fail(cx, id);
    } else {
        removals.cancel(&mut cx.scheduler, id);
    }
}

/// The list of blockers is kept between turns, so that each dependent is looked at about once.
fn next_blocker(journal: &Journal, removals: &mut Removals, entry: &Entry) -> Option<EntryId> {
    let removal = removals.get_mut(entry.id)?;
    let is_patient = entry.owns_object() && !removal.overtakes;
    let RemovalState::AwaitingDependents(blockers) = &mut removal.state else { return None };
    let mut blockers = std::mem::take(blockers);
    let blocks = |dependent: &EntryId| match removals.state(*dependent) {
        Some(RemovalState::GoingWith(owner)) => is_patient && *owner != entry.id,
        state => state.is_some(),
    };
    while blockers.pop_if(|blocker| !blocks(blocker)).is_some() {}
    if blockers.is_empty() {
        for dependent in journal.direct_dependents(entry.id) {
            if journal.is_join(dependent) {
                // Each member waits for the same ones. So it takes one at a time, and whichever end
                // they are deleted from, half are gone when it looks again.
                blockers.extend(journal.direct_dependents_from_middle(dependent).find(blocks));
            } else if blocks(&dependent) {
                blockers.push(dependent);
            }
        }
    }
    let blocker = *blockers.last()?;
    removals.set_state(entry.id, RemovalState::AwaitingDependents(blockers));
    Some(blocker)
}

pub(super) fn go_with(scheduler: &mut Scheduler, id: EntryId, owner: EntryId) -> RemovalState {
    scheduler.wake(&Signal::Entry(id));
    scheduler.wait(Signal::Entry(owner), Task::Removal(id));
    RemovalState::GoingWith(owner)
}

fn start_over(scheduler: &mut Scheduler, removals: &mut Removals, id: EntryId) {
    removals.set_state(id, RemovalState::AwaitingDependents(Vec::new()));
    scheduler.push(Task::Removal(id));
}

/// Has an entry deleted by a call of its own, even if its owner's delete would take it along.
pub(super) fn delete_alone(scheduler: &mut Scheduler, removals: &mut Removals, id: EntryId) {
    if let Some(removal) = removals.get_mut(id) {
        removal.goes_alone = true;
    }
    if goes_with(removals, id).is_some() {
        start_over(scheduler, removals, id);
    }
}

/// When nothing else moves, an owner may be waiting for the very removal that waits for one of its
/// `deleted_with` entries. Lets such removals go ahead, and returns whether there were any.
pub fn overtake(scheduler: &mut Scheduler, removals: &mut Removals) -> bool {
    let mut stuck = Vec::new();
    for (id, removal) in removals.iter().filter(|(_, removal)| !removal.overtakes) {
        if let RemovalState::AwaitingDependents(blockers) = &removal.state
            && let Some(&blocker) = blockers.last()
            && goes_with(removals, blocker).is_some()
        {
            stuck.push((id, blocker));
        }
    }
    stuck.sort_unstable();
    for &(id, blocker) in &stuck {
        if let Some(removal) = removals.get_mut(id) {
            removal.overtakes = true;
        }
        scheduler.wake(&Signal::Entry(blocker));
    }
    !stuck.is_empty()
}

/// The entry whose coming delete would take this one's object with it.
pub(super) fn leaving_owner(
    journal: &Journal,
    removals: &Removals,
    id: EntryId,
) -> Option<EntryId> {
    let owner = journal.entry(journal.entry(id)?.edges.deleted_with?)?;
    let takes_it = removals.is_scheduled(owner.id)
        && removals.get(owner.id)?.approved.deletes_object()
        && owner.owns_object()
        && !removals.get(id)?.goes_alone;
    takes_it.then_some(owner.id)
}

fn goes_with(removals: &Removals, id: EntryId) -> Option<EntryId> {
    match removals.state(id)? {
        RemovalState::GoingWith(owner) => Some(*owner),
        _ => None,
    }
}

/// The entry whose delete this one is left to, then that one's owner, and so on.
pub(super) fn chain_of_owners(removals: &Removals, id: EntryId) -> impl Iterator<Item = EntryId> {
    std::iter::successors(goes_with(removals, id), |id| goes_with(removals, *id))
}

/// Whether the entry's object has gone with an owner, though the entry is still on record.
pub(super) fn has_gone_with_owner(removals: &Removals, id: EntryId) -> bool {
    chain_of_owners(removals, id).any(|it| removals.was_deleted(it) && removals.state(it).is_none())
}

/// The entry, and the dependents that are left to its delete or to another's.
pub(super) fn with_owned(journal: &Journal, removals: &Removals, id: EntryId) -> Vec<EntryId> {
    journal.with_dependents([id], |it| goes_with(removals, it.id).is_some())
}
