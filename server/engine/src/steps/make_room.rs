//! A create that has something deleted first: its own old object, or what it has run into.

use std::sync::Arc;

use resmon_model::call::ProviderError;
use resmon_model::{Entry, EntryId, Kind, Status};
use resmon_problem::Problem;

use crate::base::response::Response;
use crate::base::rules::Purpose;
use crate::base::scheduler::Signal;
use crate::delete::approve::Facts;
use crate::delete::conflict::{Conflict, Resolution};
use crate::delete::delete_first::{DeleteFirst, Inquiry, Room, Rule};
use crate::delete::removals::Cause;
use crate::event::{Step, StepStatus};
use crate::steps::attempt::Attempt;
use crate::steps::decide::deletes_first;
use crate::steps::desired::Desired;
use crate::steps::state::{Asked, Flow, Next, Patience, Why};

/// Whether a replacement deletes first. A forecast only notes that it would.
pub fn is_wanted(attempt: &mut Attempt, old: &Entry, desired: &Desired, why: &Why) -> bool {
    let asked = attempt.node().registration.options.delete_before_replace;
    let is_wanted = attempt.record.earlier.delete_first != Patience::GivenUp
        && deletes_first(asked, why.order, !desired.names.is_empty());
    if is_wanted && let Some(expected) = attempt.declared.expected.get_mut(&old.id) {
        expected.deleted_first = Some((why.reason.clone(), why.changes.clone()));
    }
    is_wanted && attempt.cx.rules.steps_as() != Purpose::Forecast
}

pub fn for_replacement(attempt: &mut Attempt, old: &Entry, why: Why) -> Flow {
    let (declared, journal) = (&*attempt.declared, &attempt.cx.journal);
    // A program that is still running may yet crash, and one that crashes deletes nothing.
    if !attempt.node().is_awaited() && !declared.program.analysed {
        return Ok(Next::Park(Signal::Program));
    }
    if declared.lacks_planned_survey() {
        return Ok(Next::Park(attempt.declared.request_side_pass(Purpose::Survey)));
    }
    let users = || {
        let users = journal.dependents(old.id).filter_map(|user| journal.entry(user));
        users.filter(|user| user.status == Status::Live && user.kind != Kind::Component)
    };
    let may_yet_come = |user: &Arc<Entry>| {
        !declared.graph.is_claimed(user.id) && !declared.program.has_succeeded()
    };
    if declared.forecast.is_none() && users().any(may_yet_come) {
        return Ok(after(attempt, Room::NeedsForecast));
    }
    // It has yet to take a step that, as the program now stands, owes nothing to this resource.
    let is_moving_away = |user: &Arc<Entry>| match declared.graph.claimant(user.id) {
        Some(user) => user.result.is_none() && user.needs.iter().all(|it| it.urn != old.urn),
        None => declared.expected_of(user.id).is_some_and(|it| !it.needs.contains(&old.urn)),
    };
    if attempt.record.earlier.delete_first == Patience::Fresh && users().any(is_moving_away) {
        attempt.record.earlier.delete_first = Patience::HasWaited;
        return Ok(Next::Park(Signal::Quiet));
    }
    search(attempt, Rule::Replacement, vec![(old.id, Cause::remade(why.reason, why.changes))])
}

pub fn on_conflict(
    attempt: &mut Attempt,
    draft: &Entry,
    closing: Step,
    error: ProviderError,
) -> Flow {
    let scope = attempt.cx.rules.scope();
    if scope.delete_before_create.is_none() {
        let problem =
            Problem::Conflict { cause: error.message, detects_renames: scope.detect_renames };
        attempt.cx.report.step(closing, StepStatus::Failed);
        return Err(problem.into());
    }
    let conflict = attempt.record.earlier.conflict.get_or_insert_with(|| {
        attempt.cx.inform(&draft.urn, Problem::ResolvingConflict(error.message.clone()));
        Box::new(Conflict::new(draft.object.inputs.clone(), attempt.removals))
    });
    conflict.attempt_failed(Step { status: StepStatus::Started, ..closing }, error);
    Ok(Next::Conflict)
}

pub fn resolve_conflict(attempt: &mut Attempt) -> Flow {
    let Attempt { id, cx, declared, removals, record } = attempt;
    let Some(conflict) = &mut record.earlier.conflict else { return Ok(Next::Restart) };
    match conflict.resolve(Facts::new(cx, declared, *removals), removals, cx.is_idle(), *id)? {
        Resolution::Wait => Ok(Next::Conflict),
        Resolution::Retry => Ok(Next::Restart),
        Resolution::RetryAfter(wait) => Ok(Next::BackOff(wait)),
        Resolution::DeleteFirst(roots) => search(attempt, Rule::Conflict, roots),
    }
}

fn search(attempt: &mut Attempt, rule: Rule, roots: Vec<(EntryId, Cause)>) -> Flow {
    let search = DeleteFirst::new(&attempt.cx.journal, attempt.id, rule, roots);
    let room = search.advance(attempt.cx, attempt.declared, attempt.removals)?;
    Ok(after(attempt, room))
}

pub fn on_response(attempt: &mut Attempt, inquiry: Inquiry, response: Response) -> Flow {
    let room = inquiry.on_response(attempt.cx, attempt.declared, attempt.removals, response)?;
    Ok(after(attempt, room))
}

fn after(attempt: &mut Attempt, room: Room) -> Next {
    match room {
        Room::Asked(inquiry) => Next::Ask(Asked::MakingRoom(inquiry)),
        Room::Wait(signal) => Next::Park(signal),
        Room::NeedsForecast => Next::Park(attempt.declared.request_side_pass(Purpose::Forecast)),
        Room::Outdated => Next::Restart,
        Room::CreateFirst => {
            attempt.record.earlier.delete_first = Patience::GivenUp;
            Next::Restart
        }
        Room::Delete(batch, signal) => Next::Delete(batch, signal),
    }
}
