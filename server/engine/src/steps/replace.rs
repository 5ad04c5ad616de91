//! Replacing a resource's object, if that is approved.

use std::sync::Arc;

use resmon_model::Entry;
use resmon_problem::Problem;

use crate::delete::approve::{Approved, Objection, Replacement, ToReplace, approve};
use crate::evaluate::Names;
use crate::event::Action;
use crate::steps::attempt::Attempt;
use crate::steps::create;
use crate::steps::desired::Desired;
use crate::steps::state::{Flow, Next, Why};

pub fn replace(attempt: &mut Attempt, desired: Box<Desired>, old: &Arc<Entry>, why: Why) -> Flow {
    let problem = match approve(attempt.facts(), old, Replacement::Of(attempt.id)) {
        Ok(approved) => return create_successor(attempt, approved, desired, why),
        Err(Objection::Protected) => Problem::ReplacesProtected(why.reason),
        Err(Objection::Prevented) => Problem::ReplacementPrevented(why.reason),
        Err(Objection::ProtectedByEdit) => Problem::ReplacesKept(old.urn.clone(), why.reason),
        Err(Objection::ProtectedImport) => {
            Problem::ReplacesProtectedImport(old.urn.clone(), why.reason)
        }
        Err(Objection::Vetoed(_)) => {
            let problem = Problem::ReplacesImported(why.reason);
            if attempt.cx.rules.is_dry() && attempt.is_undecided(&desired) {
                // The apply finds out, and refuses then.
                attempt.cx.warn(&old.urn, problem);
                attempt.permit(Action::Update, &desired)?;
                return Ok(Next::FinishStored { partial: false });
            }
            problem
        }
        Err(objection) => return Err(objection.error(old).into()),
    };
    Err(problem.into())
}

fn create_successor(
    attempt: &mut Attempt,
    old: Approved<ToReplace>,
    desired: Box<Desired>,
    why: Why,
) -> Flow {
    attempt.cx.plan.show_destroy(&attempt.cx.rules, old.entry());
    let permit = create::permit_once(attempt, Action::Replace, &desired)?;
    // The old half obeys the program's word on these, which it would otherwise never hear.
    attempt.cx.journal.edit(old.entry().id, |old| {
        old.options.protect = false;
        old.options.retain_on_delete |= desired.options.retain_on_delete;
    });
    // The old object keeps its generated names.
    let desired = if desired.names.is_empty() { desired } else { attempt.desired(&Names::new())? };
    create::check(attempt, permit, desired, why)
}
