//! Going back to an earlier version of a state. No object changes.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Change, Entry, Header, Pending, State, Status, Urn};
use resmon_problem::EditProblem;

use crate::edit::Refusal;

pub struct Restored {
    pub state: State,
    /// The resources whose objects the present state lacks, and the other way round.
    pub returning: Vec<Urn>,
    pub forgotten: Vec<Urn>,
    /// Those that both have, with other values or options.
    pub changed: Vec<Urn>,
    /// Those that were marked for deletion then, and are not now.
    pub unmarked: Vec<Urn>,
}

/// With `force`, even if that forgets a protected object.
pub fn restore(now: &State, mut then: State, force: bool) -> Result<Restored, Refusal> {
    // The mark of a rename is all that it changes.
    if then.header().transfer.as_ref().is_some_and(|it| !it.resources.is_empty()) {
        return Err(EditProblem::VersionInTransfer.into());
    }
    keep_protection(now, &mut then);
    let (returning, forgotten) = (lacking(&then, now), lacking(now, &then));
    let protected = forgotten.iter().filter(|entry| entry.options.protect);
    let protected = Vec::from_iter(protected.map(|entry| entry.urn.clone()));
    if !force && !protected.is_empty() {
        return Err(EditProblem::ForgetsProtected(protected).into());
    }
    let differs = |entry: &&Arc<Entry>| {
        entry.owns_object() && counterpart(now, entry).is_some_and(|present| present != *entry)
    };
    let changed = then.entries().filter(differs).map(|entry| entry.urn.clone()).collect();
    let urns = |entries: Vec<&Arc<Entry>>| entries.iter().map(|entry| entry.urn.clone()).collect();
    let (returning, forgotten) = (urns(returning), urns(forgotten));

    // A marker fires once. If it came back, it would delete an object that has been made since.
    let is_marked =
        |state: &State, entry: &Entry| state.pending().get(&entry.id) == Some(&Pending::Marked);
    let is_spent = |entry: &&Arc<Entry>| {
        is_marked(&then, entry) && !now.current(&entry.urn).is_some_and(|it| is_marked(now, it))
    };
    let spent = Vec::from_iter(then.entries().filter(is_spent).cloned());
    spent.iter().for_each(|entry| then.apply(Change::Pending(entry.id, None)));
    count_on_from(now, &mut then);
    let unmarked = spent.iter().map(|entry| entry.urn.clone()).collect();
    Ok(Restored { state: then, returning, forgotten, changed, unmarked })
}

fn counterpart<'a>(state: &'a State, entry: &Entry) -> Option<&'a Arc<Entry>> {
    let candidates = [state.current(&entry.urn), state.entry(entry.id)];
    candidates.into_iter().flatten().find(|it| it.object.id == entry.object.id)
}

/// Going back must not make it possible to delete what is protected today.
fn keep_protection(now: &State, then: &mut State) {
    for entry in Vec::from_iter(then.entries().filter(|it| it.status == Status::Live).cloned()) {
        if let Some(today) = counterpart(now, &entry).filter(|it| it.options.protect) {
            let mut entry = Entry::clone(&entry);
            entry.options.protect = true;
            entry.options.protect_stays |= today.options.protect_stays;
            then.apply(Change::Entry(entry.id, Some(Arc::new(entry))));
        }
    }
}

/// What has an object in `state`, or may have, and not in `other`.
fn lacking<'a>(state: &'a State, other: &State) -> Vec<&'a Arc<Entry>> {
    fn with_objects(state: &State) -> impl Iterator<Item = &Arc<Entry>> {
        state.entries().filter(|entry| entry.owns_object()).chain(state.drafts())
    }
    let by_name = HashSet::<_>::from_iter(with_objects(other).map(|it| (&it.urn, &it.object.id)));
    let is_there = |entry: &Arc<Entry>| {
        let is_renamed = |it: &Arc<Entry>| {
            it.owns_object() && (it.born, &it.object.id) == (entry.born, &entry.object.id)
        };
        by_name.contains(&(&entry.urn, &entry.object.id))
            || other.entry(entry.id).is_some_and(is_renamed)
    };
    with_objects(state).filter(|entry| !is_there(entry)).collect()
}

/// No version, entry id or seed is used twice: a saved plan would pass for current, and a generated
/// name would meet an object that has just been forgotten.
fn count_on_from(now: &State, then: &mut State) {
    let former_names = now.header().former_names.clone();
    let next_entry = now.header().next_entry.max(then.header().next_entry);
    let version = now.header().version.max(then.header().version) + 1;
    then.apply(Change::Header(Header {
        version,
        next_entry,
        former_names,
        transfer: None,
        ..then.header().clone()
    }));
    // But the retry of a create in doubt needs the seed that it had.
    let in_doubt = HashSet::<Urn>::from_iter(then.drafts().map(|draft| draft.urn.clone()));
    for record in now.records() {
        if let Change::Generation(urn, count) = &record
            && *count > then.generation(urn)
            && !in_doubt.contains(urn)
        {
            then.apply(record);
        }
    }
}
