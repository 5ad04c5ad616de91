//! Which of some entries can go without anything that stays having to move.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Status};

use crate::delete::approve::Facts;
use crate::options::Goal;

pub struct Usage {
    pub unused: Vec<Arc<Entry>>,
    /// Each with a user that stays. What these need in turn is in neither list.
    pub used: Vec<(Arc<Entry>, Arc<Entry>)>,
}

pub fn usage(facts: Facts, candidates: &[EntryId]) -> Usage {
    let journal = facts.journal;
    let chosen: HashSet<EntryId> = candidates.iter().copied().collect();
    let entries = || candidates.iter().filter_map(|id| journal.entry(*id));
    let used: Vec<_> = entries()
        .filter_map(|entry| Some((entry.clone(), staying_user(facts, &chosen, entry)?.clone())))
        .collect();
    let kept: HashSet<EntryId> =
        journal.with_dependencies(used.iter().map(|(entry, _)| entry.id)).into_iter().collect();
    Usage { unused: entries().filter(|entry| !kept.contains(&entry.id)).cloned().collect(), used }
}

fn staying_user<'a>(
    facts: Facts<'a>,
    chosen: &HashSet<EntryId>,
    entry: &Entry,
) -> Option<&'a Arc<Entry>> {
    let Facts { rules, journal, deletes, .. } = facts;
    // Where someone asked for this very delete, a link to it is set back rather than in the way.
    let is_set_back = |holder: &Entry| {
        journal.is_marked(entry.id) || *rules.goal() == Goal::Destroy && !holder.options.protect
    };
    // A survey deletes nothing itself, but what is marked will be gone in the pass after it.
    let is_going = |user: &Entry| {
        chosen.contains(&user.id)
            || deletes.is_scheduled(user.id)
            || user.status == Status::Vacant
            || rules.is_survey() && journal.is_marked(user.id)
    };
    let dependents = journal.dependents(entry.id).filter_map(|id| journal.entry(id));
    let holders = journal.holders(entry.id).filter_map(|id| journal.entry(id));
    dependents.chain(holders.filter(|holder| !is_set_back(holder))).find(|user| !is_going(user))
}
