//! What the user is shown of a removal.

use resmon_model::{Entry, Status};
use resmon_problem::Reason;

use crate::base::cx::Cx;
use crate::declared::declarations::Declarations;
use crate::delete::removals::Removals;
use crate::event::{Action, Step};

pub fn delete_step(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &Removals,
    entry: &Entry,
) -> Step {
    let reason = removals.get(entry.id).map(|it| it.cause.reason.clone()).unwrap_or_default();
    let is_old_half = match entry.status {
        Status::Replaced => {
            cx.journal.current(&entry.urn).is_some_and(|new| cx.rules.entry_is_new(new))
        }
        _ => removals.has_successor(declared, entry),
    };
    let action = if is_old_half { Action::DeleteReplaced } else { Action::Delete };
    Step { early: removals.goes_early(entry.id), ..cx.step_on(entry, action, reason) }
}

pub fn report_forgotten(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &Removals,
    entry: &Entry,
    reason: Reason,
) {
    let step =
        Step { action: Action::Forget, reason, ..delete_step(cx, declared, removals, entry) };
    cx.report.done(step);
}
