//! What goes once the last pass has ended well: all that the program has dropped, and old halves.

use std::collections::HashSet;

use resmon_model::{Entry, EntryId, Kind, Pending, Status};
use resmon_problem::{Diagnostic, Hint, Problem, Reason};

use crate::base::cx::Cx;
use crate::declared::declarations::{Certainty, Declarations};
use crate::delete::approve::{Approved, Facts, Ground, Objection, approve, check};
use crate::delete::removals::{Batch, Cause, Removals, Timing};
use crate::delete::unused::{Usage, usage};
use crate::options::Goal;

pub fn schedule(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
) -> Result<(), Diagnostic> {
    let Candidates { mut candidates, undecided, notes } =
        candidates(Facts::new(cx, declared, removals))?;
    for note in notes {
        cx.report.diagnose(note);
    }
    // The apply may delete what is undecided, and then what only that uses.
    candidates.extend(&undecided);
    let Usage { mut unused, mut used } = usage(Facts::new(cx, declared, removals), &candidates);
    let left = leave_to_apply(cx, &undecided);
    unused.retain(|entry| !left.contains(&entry.id));
    used.retain(|(entry, _)| !left.contains(&entry.id));
    for (entry, user) in used.iter().filter(|(entry, _)| entry.kind != Kind::Provider) {
        report_used(cx, declared, entry, user)?;
    }
    let facts = Facts::new(cx, declared, removals);
    let mut batch = Batch::with_capacity(unused.len());
    for entry in &unused {
        let approved = approve(facts, entry, Ground::Last).map_err(|it| it.error(entry))?;
        let reason = match (entry.status, cx.rules.goal()) {
            (Status::Replaced, _) => Reason::Replaced,
            (_, Goal::Destroy) => Reason::None,
            _ => Reason::Dropped,
        };
        batch.push((approved, Cause::new(Timing::Last, reason)));
    }
    // Otherwise half of a stack would go before the run found out.
    for (approved, _) in batch.iter().filter(|(approved, _)| approved.deletes_object()) {
        cx.check_reach(approved.entry())?;
    }
    let is_hooked = |it: &Approved| {
        it.entry().options.has_delete_hooks()
            && (it.deletes_object() || it.entry().kind == Kind::Component)
    };
    if !cx.rules.options().has_program()
        && let Some((hooked, _)) = batch.iter().find(|(it, _)| is_hooked(it))
    {
        return Err(Problem::HooksNeedProgram.error().about(&hooked.entry().urn));
    }
    // A delete that fails stays queued for the next run.
    for entry in unused {
        if entry.status == Status::Live && entry.owns_object() && !cx.journal.is_marked(entry.id) {
            cx.journal.set_pending(entry.id, Some(Pending::Queued));
        }
    }
    removals.schedule(cx, batch);
    Ok(())
}

struct Candidates {
    candidates: Vec<EntryId>,
    undecided: Vec<EntryId>,
    /// What to say of those that are leaving, but may not go.
    notes: Vec<Diagnostic>,
}

/// The way out is seldom to delete the object, least of all after an import.
fn protected(facts: Facts, entry: &Entry) -> Diagnostic {
    let mut error = Objection::Protected.error(entry);
    if entry.options.protect
        && entry.status == Status::Live
        && !facts.journal.is_marked(entry.id)
        && matches!(facts.rules.goal(), Goal::Up)
    {
        error.hints.insert(0, Hint::DeclareToKeep);
    }
    error
}

/// As in Terraform, one that the run's options protect stops all the others.
fn candidates(facts: Facts) -> Result<Candidates, Diagnostic> {
    let (mut undecided, mut prevented) = (Vec::new(), Vec::new());
    let is_complete = facts.declared.certainty() == Certainty::Complete;
    let (mut candidates, mut notes) = (Vec::new(), Vec::new());
    let (mut doubtful, mut shown) = (Vec::new(), true);
    for entry in facts.journal.entries() {
        match check(facts, entry, Ground::Last) {
            Ok(()) => candidates.push(entry.id),
            Err(Objection::Protected) => notes.push(protected(facts, entry)),
            Err(Objection::Prevented) => prevented.push(entry.urn.clone()),
            Err(Objection::Undecided) => {
                undecided.push(entry.id);
                continue;
            }
            Err(Objection::Uncertain) => shown = false,
            Err(_) => continue,
        }
        if !is_complete && (entry.status, entry.kind) == (Status::Live, Kind::Managed) {
            doubtful.push(entry.urn.clone());
        }
    }
    if !prevented.is_empty() {
        return Err(Problem::DeletePrevented(prevented).error());
    }
    if !doubtful.is_empty() {
        notes.insert(0, Problem::ProgramIncomplete { shown, urns: doubtful }.warning());
    }
    Ok(Candidates { candidates, undecided, notes })
}

/// Names them, and lets the apply delete them. Returns them with their providers and parents.
fn leave_to_apply(cx: &mut Cx, undecided: &[EntryId]) -> HashSet<EntryId> {
    for entry in undecided.iter().filter_map(|id| cx.journal.entry(*id)) {
        cx.plan.show_destroy(&cx.rules, entry);
    }
    if !undecided.is_empty() {
        cx.report
            .diagnose(Problem::Undecided(cx.journal.urns(undecided).cloned().collect()).warning());
    }
    let mut left = cx.journal.with_dependencies(undecided.iter().copied());
    left.retain(|id| cx.journal.entry(*id).is_some_and(|it| !it.owns_object()));
    left.into_iter().chain(undecided.iter().copied()).collect()
}

fn report_used(
    cx: &mut Cx,
    declared: &Declarations,
    entry: &Entry,
    user: &Entry,
) -> Result<(), Diagnostic> {
    let selection = &declared.selection;
    if selection.has_targets() && entry.status != Status::Replaced && !selection.covers(user) {
        return Err(Problem::UserLeftOut(user.urn.clone()).error().about(&entry.urn));
    }
    if entry.owns_object() && !cx.report.has_error() && *cx.rules.goal() == Goal::Up {
        cx.warn(&entry.urn, Problem::StillUsed(user.urn.clone()));
    }
    Ok(())
}
