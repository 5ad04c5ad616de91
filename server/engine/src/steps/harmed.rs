//! A resource whose step comes after an early delete that may have harmed it is read back first.
//! Its step then begins again, and mends it.

use std::sync::Arc;

use resmon_model::{Entry, EntryId, Object, Urn};
use resmon_problem::Problem;

use crate::base::failure::{Failure, Fallible};
use crate::delete::harm::{self, Harm, Judgement};
use crate::delete::read_back::ReadBack;
use crate::steps::attempt::Attempt;
use crate::steps::state::{Asked, Flow, Next};

pub fn may_be_harmed(attempt: &Attempt, entry: &Entry) -> bool {
    !attempt.record.earlier.was_read_back
        && !attempt.is_relinking()
        && !attempt.cx.rules.is_silent()
        && (entry.before_delete.is_some() || lost_dependency(attempt, entry).is_some())
}

pub fn read_back(attempt: &mut Attempt, entry: Arc<Entry>) -> Flow {
    attempt.record.earlier.was_read_back = true;
    attempt.read(&entry, Asked::ReadingBack(entry.clone()))
}

pub fn on_read(attempt: &mut Attempt, entry: &Arc<Entry>, found: Fallible<Option<Object>>) -> Flow {
    match found {
        Ok(found) => judge(attempt, entry, found),
        Err(Failure::Provider(error)) => {
            let problem = Problem::SurvivalUnknown {
                dependency: culprit(attempt, entry),
                cause: error.message,
            };
            attempt.cx.warn(&entry.urn, problem);
            Ok(Next::Restart)
        }
        Err(other) => Err(other.into()),
    }
}

/// A delete may have taken the object just before its update.
pub fn on_failed_update(attempt: &mut Attempt, read_back: &ReadBack, failure: Failure) -> Flow {
    if failure.provider_error().is_some_and(|error| error.side_effect.is_nothing())
        && !attempt.is_relinking()
        && let Some(entry) = attempt.live_entry()
        && read_back.is_at_risk(&attempt.cx.journal, &entry)
    {
        return attempt.read(&entry, Asked::ReadingAfterUpdate(entry.clone(), Box::new(failure)));
    }
    Err(failure.into())
}

pub fn on_read_after_update(
    attempt: &mut Attempt,
    entry: &Arc<Entry>,
    failure: Failure,
    found: Fallible<Option<Object>>,
) -> Flow {
    if !matches!(found, Ok(None)) || harm::reads_as_before(&attempt.cx.journal, entry, None) {
        return Err(failure.into());
    }
    judge(attempt, entry, None)
}

fn judge(attempt: &mut Attempt, entry: &Arc<Entry>, found: Option<Object>) -> Flow {
    match harm::judge(attempt.cx, entry, found)? {
        Judgement::Known(harm) => Ok(on_judged(attempt, entry, harm)),
        Judgement::Unsure(question, check) => attempt.ask(*question, Asked::JudgingHarm(check)),
    }
}

pub fn on_judged(attempt: &mut Attempt, entry: &Entry, harm: Harm) -> Next {
    if harm != Harm::None {
        attempt.cx.plan.surprises.harmed.insert(entry.urn.clone());
    }
    if harm == Harm::Gone {
        let problem = Problem::LostWithDependency(culprit(attempt, entry));
        attempt.cx.warn(&entry.urn, problem);
    }
    Next::Restart
}

/// What the entry depends on that is gone. The edge stays until its step is done, so a crash cannot
/// lose the duty to look.
fn lost_dependency<'a>(attempt: &'a Attempt, entry: &Entry) -> Option<&'a Urn> {
    let journal = &attempt.cx.journal;
    let is_real = |id: &EntryId| !(attempt.cx.rules.is_dry() && attempt.removals.was_deleted(*id));
    let lost = entry.edges.targets().find_map(|id| journal.vacant_behind(&id).find(is_real))?;
    Some(&journal.entry(lost)?.urn)
}

fn culprit(attempt: &Attempt, entry: &Entry) -> Option<Urn> {
    let (journal, was_deleted) =
        (&attempt.cx.journal, |id: &EntryId| attempt.removals.was_deleted(*id));
    let deleted =
        entry.edges.targets().find_map(|id| journal.behind(&id).iter().copied().find(was_deleted));
    lost_dependency(attempt, entry).or_else(|| journal.urns(&deleted).next()).cloned()
}
