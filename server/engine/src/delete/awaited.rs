//! Deletes that the program waits for: a marker in its stream, `after_delete_of`, and
//! `resmon:index:Gone`. All three are one kind of node.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Properties, State, Status, UrnPattern, Value};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::failure::{Failure, Fallible};
use crate::declared::declarations::Certainty;
use crate::declared::node::{Node, Role};
use crate::delete::approve::{DeleteStatus, Facts, Ground, Objection, approve, check};
use crate::delete::early::may_be_declared;
use crate::delete::removals::{Batch, Cause, Removals, Timing};
use crate::delete::unused::{Usage, usage};

pub enum Choice {
    /// With the entries to wait for.
    Delete(Batch, Vec<EntryId>),
    /// Whether the targets are dropped is not known before the program ends, or a survey does.
    Uncertain,
    /// Only a survey finds out whether an import that waits for this is of the same object.
    NeedsSurvey,
}

/// `inputs` are the waiting node's.
pub fn choose(facts: Facts, inputs: &Properties) -> Result<Choice, Diagnostic> {
    let declared = facts.declared;
    let targets = targets_to_delete(facts, inputs)?;
    let with = |objection: Objection| {
        targets
            .iter()
            .find(|it| check(facts, it, Ground::Awaited).err().as_ref() == Some(&objection))
    };
    if let (None, Some(uncertain)) = (with(Objection::Declared), with(Objection::Uncertain)) {
        return match declared.certainty() {
            Certainty::Hidden(callbacks) => Err(may_be_declared(uncertain, callbacks)),
            _ => Ok(Choice::Uncertain),
        };
    }
    if declared.survey().is_none() && targets.iter().any(|it| declared.imports.has_type_of(it)) {
        return Ok(Choice::NeedsSurvey);
    }
    let ids: Vec<EntryId> = targets.iter().map(|target| target.id).collect();
    let is_target: HashSet<&EntryId> = ids.iter().collect();
    let mut batch = Batch::new();
    for entry in with_users(facts, &targets)? {
        let ground = if is_target.contains(&entry.id) { Ground::Awaited } else { Ground::Early };
        let approved = approve(facts, &entry, ground).map_err(|it| it.error(&entry))?;
        batch.push((approved, Cause::new(Timing::OnDemand, Reason::Awaited)));
    }
    Ok(Choice::Delete(batch, ids))
}

/// Takes the targets that are gone off the end of the list.
pub fn drop_deleted(facts: Facts, removals: &Removals, targets: &mut Vec<EntryId>) -> Fallible {
    while let Some(&target) = targets.last() {
        if removals.is_scheduled(target) {
            break;
        }
        if removals.has_failed(target) {
            return Err(Failure::Skipped);
        }
        let was_cancelled = removals.state(target).is_some();
        if was_cancelled
            && let Some(kept) = facts.journal.entry(target)
            && !facts.declared.imports_elsewhere(facts.journal, kept)
        {
            return Err(Problem::AwaitedButDeclared(kept.urn.clone()).into());
        }
        targets.pop();
    }
    Ok(())
}

/// At the end of a survey, the entries that the program waits to see deleted.
pub fn all_targets(facts: Facts) -> HashSet<EntryId> {
    let targets = waits(facts).filter_map(|(_, inputs)| targets_of(facts, inputs).ok());
    targets.flatten().map(|target| target.id).collect()
}

/// At the end of a survey, finds the waits that cannot be met, before anything is deleted.
pub fn check_all(facts: Facts, real: &State) -> Result<(), Diagnostic> {
    for (node, inputs) in waits(facts) {
        let mut targets = targets_to_delete(facts, inputs)?;
        targets.retain(|target| real.entry(target.id).is_some());
        if facts.declared.certainty().is_known() {
            with_users(facts, &targets).map_err(|it| it.at(node.registration.source.clone()))?;
        }
    }
    Ok(())
}

fn waits(facts: Facts<'_>) -> impl Iterator<Item = (&Node, &Properties)> {
    let waits = facts.declared.graph.nodes().filter(|it| matches!(it.role, Role::Gone { .. }));
    waits.filter_map(|node| Some((node, node.given.as_ref()?)))
}

/// An object that is to stay is no reason to wait: its entry is left to the last deletes.
fn targets_to_delete(facts: Facts, inputs: &Properties) -> Result<Vec<Arc<Entry>>, Diagnostic> {
    let mut targets = targets_of(facts, inputs)?;
    targets.retain(|target| {
        let verdict = check(facts, target, Ground::Awaited);
        !matches!(verdict, Err(Objection::Retained | Objection::MayBeImported))
    });
    Ok(targets)
}

/// The entries that the input `target` names, with their children.
fn targets_of(facts: Facts, inputs: &Properties) -> Result<Vec<Arc<Entry>>, Diagnostic> {
    let journal = facts.journal;
    let pattern = match inputs.get("target").map(Value::revealed) {
        Some(Value::String(text)) if !text.is_empty() => UrnPattern::new(text),
        Some(Value::Unknown) if facts.rules.is_dry() => return Ok(Vec::new()),
        _ => return Err(Problem::InvalidDeleteTarget.error()),
    };
    let named = journal.matching(&pattern);
    let entries = journal.with_descendants(named).into_iter().filter_map(|id| journal.entry(id));
    Ok(entries
        .filter(|entry| entry.status != Status::Vacant && !entry.is_join())
        .cloned()
        .collect())
}

/// The targets, and what uses them and is leaving too.
fn with_users(facts: Facts, targets: &[Arc<Entry>]) -> Result<Vec<Arc<Entry>>, Diagnostic> {
    for target in targets {
        let problem = match check(facts, target, Ground::Awaited) {
            Err(Objection::Declared) => Problem::AwaitedButDeclared,
            Err(Objection::Protected) => Problem::AwaitedButProtected,
            Err(Objection::LeftOut) => Problem::AwaitedButLeftOut,
            Err(Objection::Prevented) => return Err(Objection::Prevented.error(target)),
            _ => continue,
        };
        return Err(problem(target.urn.clone()).error());
    }
    let roots = targets.iter().map(|target| target.id);
    let candidates = facts.journal.with_dependents(roots, |entry| facts.may_go_early(entry));
    let Usage { unused, used } = usage(facts, &candidates);
    let Some(((entry, user), first)) = used.first().zip(targets.first()) else { return Ok(unused) };
    let target = if targets.contains(entry) { entry } else { first }.urn.clone();
    Err(Problem::AwaitedButUsed { target, used: entry.urn.clone(), user: user.urn.clone() }.error())
}
