//! What a member of a cycle finds out about the others before its own first step.

use std::sync::Arc;

use resmon_model::{Entry, EntryId, Object, Status};
use resmon_problem::Reason;

use crate::base::failure::{Failure, Fallible};
use crate::base::question::{Prior, Question};
use crate::base::response::ReplyTo;
use crate::base::scheduler::Signal;
use crate::cycles::rounds::Cycles;
use crate::delete::approve::{DeleteStatus, Replacement, check};
use crate::diff::Verdict;
use crate::evaluate::{Assume, if_possible};
use crate::ids::NodeId;
use crate::reading::places::Places;
use crate::reading::readings::Readings;
use crate::steps::attempt::Attempt;
use crate::steps::desired::Desired;
use crate::steps::existing::forced_replacement;
use crate::steps::state::{Asked, Flow, Next};

/// The step builds on the stored outputs of members whose own steps come later, and those may be
/// gone. `None` if there is none left to read.
pub fn read_members(
    attempt: &mut Attempt,
    cycles: &Cycles,
    readings: &mut Readings,
) -> Option<Next> {
    let is_due = |entry: &&Arc<Entry>| {
        entry.status == Status::Live
            && readings.is_due(&attempt.cx.rules, entry)
            && attempt.declared.selection.covers(entry)
            && !attempt.removals.is_scheduled(entry.id)
            && !attempt.record.earlier.read_ahead.contains(&entry.id)
    };
    let others = entries_built_on(attempt, cycles).into_iter();
    let entry = others.filter_map(|id| attempt.cx.journal.entry(id)).find(is_due)?.clone();
    if attempt.cx.scheduler.is_locked(entry.id) {
        return Some(Next::Park(Signal::Entry(entry.id)));
    }
    let provider = attempt.cx.provider_for(&entry).ok()?;
    attempt.record.earlier.read_ahead.push(entry.id);
    attempt.lock(entry.id);
    readings.read(attempt.cx, ReplyTo::Step(attempt.id), provider, entry.clone());
    Some(Next::Ask(Asked::ReadingAhead(entry)))
}

fn entries_built_on(attempt: &Attempt, cycles: &Cycles) -> Vec<EntryId> {
    let (node, graph) = (attempt.node(), &attempt.declared.graph);
    let Some(cut) = &node.cut else { return Vec::new() };
    if attempt.is_relinking() || attempt.cx.rules.answers_from_state() {
        return Vec::new();
    }
    let others = cut.iter().chain(cycles.triggers(attempt.id)).filter_map(|urn| graph.source(urn));
    let mut entries: Vec<EntryId> = others.flat_map(|it| it.entries()).copied().collect();
    entries.extend(attempt.entry().into_iter().flat_map(|own| own.link_sources()));
    entries.retain(|entry| Some(*entry) != node.entry);
    entries.sort_unstable();
    entries
}

pub fn on_member_read(
    attempt: &mut Attempt,
    readings: &mut Readings,
    entry: &Entry,
    found: Fallible<Option<Object>>,
) -> Flow {
    match found {
        Ok(found) => readings.record(attempt.cx, attempt.declared, entry, found),
        Err(Failure::WrongPlace) => return Err(Failure::WrongPlace.into()),
        // Its own step will say so.
        Err(_) => {}
    }
    Ok(Next::Restart)
}

/// `replace_with` against the flow: finds out whether a dependent that the node names must be
/// replaced, going by the current outputs. `None` if there is none left to ask about.
pub fn assess_triggers(
    attempt: &mut Attempt,
    cycles: &mut Cycles,
    places: &Places,
) -> Option<Next> {
    while let Some(urn) = cycles.next_trigger(attempt.id) {
        let graph = &attempt.declared.graph;
        let Some((trigger, own)) = graph.id(&urn).zip(attempt.live_entry()) else { continue };
        let Some(theirs) = graph.entry(&attempt.cx.journal, trigger).cloned() else { continue };
        if attempt.cx.rules.answers_from_state()
            || !attempt.declared.selection.covers(&theirs)
            || was_renewed_for(attempt, &own, &theirs)
        {
            continue;
        }
        if theirs.status == Status::Vacant || attempt.removals.is_scheduled(theirs.id) {
            replace_both(attempt, cycles, trigger, Reason::MadeAgain);
            continue;
        }
        let desired = Desired::of(attempt.view(), trigger, Assume::Stored, &theirs.names);
        let desired = match if_possible(desired) {
            Ok(desired) => desired,
            Err(computation) => {
                cycles.put_trigger_back(attempt.id, urn);
                return Some(Next::Park(attempt.cx.compute(computation)));
            }
        };
        let (Some(desired), Ok(provider)) =
            (desired, attempt.declared.provider_of(attempt.cx, trigger))
        else {
            continue;
        };
        // Nothing is replaced for the sake of a replacement that would be refused.
        if check(attempt.facts(), &theirs, Replacement::Of(trigger)).is_err() {
            continue;
        }
        if let Some(reason) =
            forced_replacement(attempt, cycles, places, trigger, &desired, &theirs)
        {
            replace_both(attempt, cycles, trigger, reason);
            continue;
        }
        let prior = Prior::new(&urn, provider, theirs.object.clone(), &desired.options);
        let question = Question::assess(&attempt.cx.journal, prior, desired.inputs);
        return attempt.ask(question, Asked::AssessingTrigger(trigger)).ok();
    }
    None
}

pub fn on_trigger_assessed(
    attempt: &Attempt,
    cycles: &mut Cycles,
    trigger: NodeId,
    verdict: Verdict,
) -> Next {
    if !verdict.replace.is_empty() {
        replace_both(attempt, cycles, trigger, Reason::CannotChange(verdict.replace, None));
    }
    Next::Restart
}

/// Whether an interrupted run has already replaced `own` for the trigger's sake.
fn was_renewed_for(attempt: &Attempt, own: &Entry, trigger: &Entry) -> bool {
    let is_old_half = |id| {
        attempt
            .cx
            .journal
            .entry(id)
            .is_some_and(|it| it.status == Status::Replaced && it.urn == own.urn)
    };
    let was_vacant =
        trigger.status == Status::Vacant && !attempt.cx.halt.is_half_replaced(&trigger.urn);
    let leads_to_old_half = |id| attempt.cx.journal.behind(&id).iter().copied().any(is_old_half);
    trigger.edges.targets().any(leads_to_old_half) || was_vacant && own.born > trigger.born
}

fn replace_both(attempt: &Attempt, cycles: &mut Cycles, trigger: NodeId, reason: Reason) {
    cycles.force_replacement(attempt.id, Reason::GoesWith(attempt.declared.graph[trigger].label()));
    cycles.force_replacement(trigger, reason);
}
