//! What goes once the last pass has ended well: all that the program has dropped, and old halves.

use resmon_model::{Entry, EntryId, Kind, Pending, Status};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::cx::Cx;
use crate::declared::declarations::{Certainty, Declarations};
use crate::delete::approve::{Facts, Ground, Objection, approve, check};
use crate::delete::removals::{Batch, Cause, Removals, Timing};
use crate::delete::unused::{Usage, usage};
use crate::options::Goal;

pub fn schedule(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
) -> Result<(), Diagnostic> {
    let (candidates, notes) = candidates(Facts::new(cx, declared, removals));
    for note in notes {
        cx.report.diagnose(note);
    }
    let Usage { unused, used } = usage(Facts::new(cx, declared, removals), &candidates);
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
    // A delete that fails stays queued for the next run.
    for entry in unused {
        if entry.status == Status::Live && entry.owns_object() && !cx.journal.is_marked(entry.id) {
            cx.journal.set_pending(entry.id, Some(Pending::Queued));
        }
    }
    removals.schedule(cx, batch);
    Ok(())
}

/// The entries that may go, and what to say of those that are leaving but may not.
fn candidates(facts: Facts) -> (Vec<EntryId>, Vec<Diagnostic>) {
    let is_complete = facts.declared.certainty() == Certainty::Complete;
    let (mut candidates, mut notes) = (Vec::new(), Vec::new());
    let (mut doubtful, mut shown) = (Vec::new(), true);
    for entry in facts.journal.entries() {
        match check(facts, entry, Ground::Last) {
            Ok(()) => candidates.push(entry.id),
            Err(Objection::Protected) => notes.push(Objection::Protected.error(entry)),
            Err(Objection::Uncertain) => shown = false,
            Err(_) => continue,
        }
        if !is_complete && (entry.status, entry.kind) == (Status::Live, Kind::Managed) {
            doubtful.push(entry.urn.clone());
        }
    }
    if !doubtful.is_empty() {
        notes.insert(0, Problem::ProgramIncomplete { shown, urns: doubtful }.warning());
    }
    (candidates, notes)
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
