//! What goes before any create: what is marked, and what a survey has shown to be dropped.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Status, Urn};
use resmon_problem::{Diagnostic, Problem, Reason, Source};

use crate::base::cx::Cx;
use crate::declared::declarations::{Certainty, Declarations};
use crate::delete::approve::{Facts, Ground, Objection, approve, check};
use crate::delete::removals::{Batch, Cause, Removals, Timing};
use crate::delete::unused::usage;
use crate::scope::DeleteBeforeCreate;

pub fn schedule(
    cx: &mut Cx,
    declared: &mut Declarations,
    removals: &mut Removals,
) -> Result<(), Diagnostic> {
    let Some(survey) = declared.survey() else { return Ok(()) };
    if cx.rules.is_silent() || cx.rules.follows_apply {
        return Ok(());
    }
    if survey.had_requests {
        declared.distrust_empty_components(&cx.journal);
    }
    let dropped = dropped(Facts::new(cx, declared, removals));
    let unmarked: Vec<_> = dropped.iter().filter(|it| !cx.journal.is_marked(it.id)).collect();
    if let (Certainty::Hidden(callbacks), Some(first)) = (declared.certainty(), unmarked.first()) {
        return Err(may_be_declared(first, callbacks));
    }
    let unconfirmed = unmarked.iter().filter(|entry| declared.is_unconfirmed(entry));
    let unconfirmed: Vec<Urn> = unconfirmed.map(|entry| entry.urn.clone()).collect();
    if !unconfirmed.is_empty() {
        cx.report.diagnose(Problem::DropUnconfirmed(unconfirmed).warning());
    }
    let batch = choose(Facts::new(cx, declared, removals), &dropped)?;
    removals.schedule(cx, batch);
    Ok(())
}

pub fn may_be_declared(entry: &Entry, callbacks: &[Source]) -> Diagnostic {
    let problem = Problem::MayBeDeclared { urn: entry.urn.clone(), callbacks: callbacks.into() };
    problem.error().about(&entry.urn)
}

fn is_asked_early(facts: Facts, entry: &Entry) -> bool {
    facts.rules.scope().delete_before_create == Some(DeleteBeforeCreate::Always)
        || entry.options.delete_before_create
}

/// The objects that look dropped, and that the user wants deleted first.
fn dropped(facts: Facts) -> Vec<Arc<Entry>> {
    let is_wanted = |entry: &&Arc<Entry>| {
        is_asked_early(facts, entry)
            && (entry.status, entry.kind) == (Status::Live, Kind::Managed)
            && facts.deletes_object(entry)
            && !facts.declared.is_declared(entry)
            && facts.declared.selection.covers(entry)
    };
    facts.journal.entries().filter(is_wanted).cloned().collect()
}

fn choose(facts: Facts, dropped: &[Arc<Entry>]) -> Result<Batch, Diagnostic> {
    let journal = facts.journal;
    // With any other objection, a marker waits for another run.
    let is_due = |entry: &Entry| {
        let verdict = check(facts, entry, Ground::Marked);
        matches!(
            verdict,
            Ok(()) | Err(Objection::Protected | Objection::Prevented | Objection::Vetoed(_))
        )
    };
    let marked: Vec<&Arc<Entry>> = journal.entries().filter(|entry| is_due(entry)).collect();
    let roots = marked.iter().copied().chain(dropped.iter().filter(|it| facts.may_go_early(it)));
    let candidates =
        journal.with_dependents(roots.map(|it| it.id), |it| facts.may_go_early(it) || is_due(it));
    let unused = usage(facts, &candidates).unused;
    let unused_ids: HashSet<EntryId> = unused.iter().map(|entry| entry.id).collect();
    for entry in marked {
        check_marker(facts, entry, &unused_ids).map_err(|it| it.error().about(&entry.urn))?;
    }
    let mut batch = Batch::new();
    for entry in &unused {
        let (ground, reason) = if journal.is_marked(entry.id) {
            (Ground::Marked, Reason::Marked)
        } else if is_asked_early(facts, entry) {
            (Ground::Early, Reason::DroppedEarly)
        } else {
            (Ground::Early, Reason::UsesEarlyDelete)
        };
        let approved = approve(facts, entry, ground).map_err(|it| it.error(entry))?;
        batch.push((approved, Cause::new(Timing::BeforeCreates, reason)));
    }
    Ok(batch)
}

/// The state may have moved on since the marker was set.
fn check_marker(facts: Facts, entry: &Entry, unused: &HashSet<EntryId>) -> Result<(), Problem> {
    let (journal, urn) = (facts.journal, entry.urn.clone());
    match check(facts, entry, Ground::Marked) {
        Err(Objection::Protected) => return Err(Problem::MarkedButProtected(urn)),
        Err(Objection::Prevented) => return Err(Problem::DeletePrevented(vec![urn])),
        Err(_) => return Err(Problem::MarkedButImported(urn)),
        Ok(()) if unused.contains(&entry.id) => return Ok(()),
        Ok(()) => {}
    }
    let users = journal.with_dependents([entry.id], |_| true);
    let imported = (users.iter().copied().chain(journal.holders(entry.id)))
        .filter_map(|id| journal.entry(id))
        .find(|user| facts.declared.imports_elsewhere(journal, user));
    if let Some(user) = imported {
        return Err(Problem::MarkedButUsedByImport { urn, user: user.urn.clone() });
    }
    let staying = users.iter().filter(|id| !journal.is_marked(**id));
    Err(Problem::MarkedButUsed { urn, users: journal.urns(staying).cloned().collect() })
}
