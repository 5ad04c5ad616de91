//! Which of some entries can go without anything that stays having to move.

use std::collections::{HashMap, HashSet};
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
    let mut of_joins = HashMap::new();
    let mut user_of = |entry| staying_user(facts, &chosen, &mut of_joins, entry).cloned();
    let used: Vec<_> =
        entries().filter_map(|entry| Some((entry.clone(), user_of(entry)?))).collect();
    let kept: HashSet<EntryId> =
        journal.with_dependencies(used.iter().map(|(entry, _)| entry.id)).into_iter().collect();
    Usage { unused: entries().filter(|entry| !kept.contains(&entry.id)).cloned().collect(), used }
}

/// `of_joins` remembers the answer for each join.
fn staying_user<'a>(
    facts: Facts<'a>,
    chosen: &HashSet<EntryId>,
    of_joins: &mut HashMap<EntryId, Option<&'a Arc<Entry>>>,
    entry: &Entry,
) -> Option<&'a Arc<Entry>> {
    let Facts { rules, journal, deletes, .. } = facts;
    // Where someone asked for this very delete, a link to it is set back rather than in the way.
    let is_set_back = |holder: &Entry| {
        journal.is_marked(entry.id) || *rules.goal() == Goal::Destroy && !facts.is_protected(holder)
    };
    // A survey deletes nothing itself, but what is marked will be gone in the pass after it.
    let is_going = |user: &Entry| {
        chosen.contains(&user.id)
            || deletes.is_scheduled(user.id)
            || user.status == Status::Vacant
            || rules.is_survey() && journal.is_marked(user.id)
    };
    let staying = |id| journal.entry(id).filter(|user| !is_going(user));
    let dependent = journal.direct_dependents(entry.id).find_map(|id| {
        if !journal.is_join(id) {
            return staying(id);
        }
        *of_joins.entry(id).or_insert_with(|| journal.direct_dependents(id).find_map(staying))
    });
    dependent.or_else(|| journal.holders(entry.id).filter_map(staying).find(|it| !is_set_back(it)))
}
