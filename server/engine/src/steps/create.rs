//! Creating an object: a new one, or the new half of a replacement.
//!
//! Everything that can refuse does so before the old object is touched.

use std::sync::Arc;

use resmon_model::call::{Create, Made, Request, SideEffect};
use resmon_model::conventions::{loosely_overlap, provider_outputs};
use resmon_model::{Entry, Kind, Object, Properties, Status};
use resmon_problem::{Hint, Problem, Reason};

use crate::base::dispatcher::Command;
use crate::base::failure::{Failure, Fallible};
use crate::base::plan_guard::Permit;
use crate::base::question::Question;
use crate::base::response::{Assessment, CheckedInputs, ReplyTo};
use crate::base::scheduler::Signal;
use crate::base::update::mark_unfinished;
use crate::cycles::links::has_lost_start;
use crate::delete::conflict::is_conflict;
use crate::diff::{Verdict, describe, hiding};
use crate::doubts::{Doubts, intent_to_create};
use crate::evaluate::{Assume, if_possible};
use crate::event::{Action, Step, StepStatus};
use crate::program::Callback;
use crate::reading::places::Places;
use crate::secrets::storable;
use crate::seed;
use crate::steps::attempt::Attempt;
use crate::steps::desired::Desired;
use crate::steps::state::{Asked, Creation, Flow, Interruption, Next, Why};
use crate::steps::{adopt, make_room};

/// For a node with no live object.
pub fn create_new(attempt: &mut Attempt, doubts: &Doubts, desired: Box<Desired>) -> Flow {
    let reason = if doubts.has(&desired.urn) {
        Reason::CreateWasInDoubt
    } else {
        match attempt.entry() {
            Some(old) if old.status == Status::Vacant => attempt
                .removals
                .why_vacant(old.id)
                .map_or(Reason::ObjectGone, |it| it.reason.clone()),
            Some(_) => Reason::OtherKind,
            None => Reason::None,
        }
    };
    let permit = permit_once(attempt, Action::Create, &desired)?;
    check(attempt, permit, desired, reason.into())
}

pub fn permit_once(
    attempt: &mut Attempt,
    action: Action,
    desired: &Desired,
) -> Result<Permit, Problem> {
    if let Some(permit) = attempt.record.earlier.permit {
        return Ok(permit);
    }
    let permit = attempt.permit(action, desired)?;
    Ok(*attempt.record.earlier.permit.insert(permit))
}

pub fn check(attempt: &mut Attempt, _: Permit, desired: Box<Desired>, why: Why) -> Flow {
    let provider = attempt.provider_for(&desired)?;
    let (urn, inputs) = (desired.urn.clone(), desired.inputs.clone());
    let question = Question::check(&attempt.cx.journal, provider.clone(), urn, inputs);
    attempt.ask(question, Asked::Checking(Box::new(Creation { desired, provider, why })))
}

pub fn on_checked(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    places: &mut Places,
    creation: Box<Creation>,
    inputs: CheckedInputs,
) -> Flow {
    let Creation { desired, provider, .. } = &*creation;
    if desired.kind == Kind::Provider {
        return Ok(create_provider(attempt, doubts, places, *creation, inputs.stored()));
    }
    // Before a holder is created, its provider says whether it could then update the links.
    if !desired.links.is_empty()
        && let Some(linked) = if_possible(
            attempt.view().evaluator(attempt.id, Assume::Unknown, &desired.names).inputs(),
        )
        .map_err(Interruption::Uncomputed)?
    {
        let (provider, replace_on_changes) =
            (provider.clone(), &desired.options.replace_on_changes);
        let initial = inputs.sent.clone();
        let question =
            Question::assess_uncreated(provider, &desired.urn, replace_on_changes, initial, linked);
        return attempt.ask(question, Asked::CheckingLinks(creation, Box::new(inputs)));
    }
    when_clear(attempt, doubts, places, *creation, inputs)
}

pub fn on_links_checked(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    places: &mut Places,
    creation: Creation,
    inputs: CheckedInputs,
    assessment: Fallible<Assessment>,
) -> Flow {
    let mut paths = match assessment {
        Ok(assessment) => assessment.verdict.replace,
        Err(Failure::Skipped) => return Err(Failure::Skipped.into()),
        // Not every provider can say.
        Err(_) => Vec::new(),
    };
    paths
        .retain(|path| creation.desired.links.iter().any(|link| loosely_overlap(&link.path, path)));
    if !paths.is_empty() {
        return Err(Problem::LinkWouldReplace { paths, holder: attempt.node().label() }.into());
    }
    when_clear(attempt, doubts, places, creation, inputs)
}

fn create_provider(
    attempt: &mut Attempt,
    doubts: &Doubts,
    places: &mut Places,
    Creation { desired, why, .. }: Creation,
    settings: Properties,
) -> Next {
    let action = if attempt.node().entry.is_some() { Action::Replace } else { Action::Create };
    let object = Object {
        id: Some(seed::provider_id(&attempt.cx.journal, &desired.urn)),
        outputs: provider_outputs(&settings),
        inputs: settings,
        private: Vec::new(),
    };
    let id = attempt.next_entry_id(doubts);
    if let Some(old) = attempt.live_entry() {
        places.provider_replaced(old.id);
    }
    attempt.install(desired.new_entry(attempt.cx, id, object));
    attempt.report(action, why.reason, why.changes);
    Next::FinishStored { partial: false }
}

/// Sends the create, unless something has to come before it.
fn when_clear(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    places: &mut Places,
    creation: Creation,
    inputs: CheckedInputs,
) -> Flow {
    let Creation { desired, provider, why } = &creation;
    if let Some(place) = desired.edges.provider
        && attempt.cx.rules.reads_objects_of(provider.urn.package())
        && !places.presence.is_confirmed(attempt.cx, attempt.declared, place, provider)?
    {
        return Ok(Next::Park(Signal::Place(place)));
    }
    // A resource that has lost its old object is better off created all the same.
    if let Some(undeleted) = attempt.removals.barrier.failure()
        && !attempt.cx.halt.is_half_replaced(&desired.urn)
    {
        return Ok(Next::Skip(Reason::AfterDeleteOf(undeleted.into())));
    }
    if attempt.removals.barrier.is_closed() {
        return Ok(Next::Park(Signal::Barrier));
    }
    if let Some(old) = attempt.live_entry()
        && make_room::is_wanted(attempt, &old, desired, why)
    {
        return make_room::for_replacement(attempt, &old, creation.why);
    }
    if has_lost_start(attempt.view(), &desired.links) {
        return Ok(Next::Restart);
    }
    Ok(send(attempt, doubts, creation, inputs))
}

fn send(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    creation: Creation,
    inputs: CheckedInputs,
) -> Next {
    let (Creation { desired, provider, why }, stored) = (creation, inputs.stored());
    doubts.note_create(attempt.cx, &desired.urn, desired.edges.provider, &stored);
    let entry = attempt.next_entry_id(doubts);
    let object = Object { inputs: stored, ..Object::default() };
    // Wherever the run stops, an object that has not had its callback is then replaced.
    let tainted = attempt.node().registration.options.after_create && !attempt.cx.rules.is_dry();
    let draft = Arc::new(Entry { tainted, ..desired.new_entry(attempt.cx, entry, object) });
    let Desired { urn, options, .. } = *desired;
    let (preview, timeout) = (attempt.cx.rules.is_dry(), options.timeouts.create);
    let command = Command {
        provider,
        request: Request::Create(Create { urn, inputs: inputs.sent, preview, timeout }),
        hooks: options.hooks.clone(),
        entry,
        intent: intent_to_create(draft.clone()),
        step: reported_step(attempt, &draft, why),
    };
    let closing = attempt.cx.calls().command(ReplyTo::Step(attempt.id), command);
    Next::Ask(Asked::Creating(draft, Box::new(closing)))
}

fn reported_step(
    attempt: &mut Attempt,
    draft: &Entry,
    Why { reason, mut changes, .. }: Why,
) -> Step {
    if let Some(conflict) = &mut attempt.record.earlier.conflict
        && let Some(open) = conflict.take_step(attempt.removals)
    {
        return open;
    }
    let cause = attempt.entry().and_then(|old| attempt.removals.why_vacant(old.id));
    let replaced = attempt.entry().filter(|old| old.owns_object() || cause.is_some());
    if changes.is_empty() {
        changes = cause.and_then(|it| it.replacement.clone()).unwrap_or_default();
    }
    if changes.is_empty() {
        let (prior, inputs) =
            (replaced.map(|it| it.object.clone()).unwrap_or_default(), &draft.object.inputs);
        changes = describe(&prior, inputs, &Verdict::between(&prior.inputs, inputs));
    }
    let action = if replaced.is_some() { Action::Replace } else { Action::Create };
    Step {
        changes: hiding(changes, &draft.options.hide_diffs),
        ..attempt.declared.step_with(attempt.cx, attempt.id, &draft.edges, action, reason)
    }
}

pub fn on_created(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    draft: Arc<Entry>,
    closing: Step,
    made: Fallible<Made>,
) -> Flow {
    let error = match made {
        Ok(made) => {
            let partial = made.partial && attempt.cx.rules.is_dry();
            record(attempt, doubts, Arc::unwrap_or_clone(draft), made);
            if let Some(entry) = attempt.live_entry().filter(|entry| entry.tainted) {
                return Ok(call_back(attempt, &entry, closing));
            }
            let closing = closing.leading_to(partial, || Some(attempt.entry()?.object.clone()));
            attempt.cx.report.done(closing);
            return Ok(Next::FinishStored { partial });
        }
        Err(Failure::Provider(error)) => error,
        Err(other) => return Err(other.into()),
    };
    if !attempt.cx.rules.is_dry() {
        match &error.side_effect {
            SideEffect::Unfinished(made)
            | SideEffect::Tainted(made)
            | SideEffect::Observed(made) => {
                if made.id.as_deref().is_some_and(|id| !id.is_empty()) {
                    let mut entry = Arc::unwrap_or_clone(draft);
                    mark_unfinished(&mut entry, &error);
                    record(attempt, doubts, entry, Made::clone(made));
                } else {
                    // Something was made, but with no id there is only the doubt to record.
                    attempt.cx.journal.set_intent(draft.id, Some(intent_to_create(draft)));
                }
            }
            SideEffect::InDoubt => {}
            SideEffect::Nothing | SideEffect::Refused(_) => {
                // The first attempt may be what is in the way, so that is never a reason to delete.
                if doubts.has(&draft.urn) {
                    return adopt::look_up(attempt, doubts, &draft, closing, error);
                }
                if is_conflict(&attempt.cx.rules.options().conflict_patterns, &draft.urn, &error) {
                    return make_room::on_conflict(attempt, &draft, closing, error);
                }
            }
        }
    }
    attempt.cx.report.step(closing, StepStatus::Failed);
    Err(Failure::Provider(error).into())
}

fn call_back(attempt: &mut Attempt, entry: &Entry, closing: Step) -> Next {
    attempt.cx.scheduler.unlock(&mut attempt.record.lock);
    attempt.lock(entry.id);
    let callback = Callback::AfterCreate(entry.urn.clone(), entry.object.outputs.clone());
    attempt.cx.commands.ask(ReplyTo::Step(attempt.id), callback);
    Next::Ask(Asked::AfterCreate(Box::new(closing)))
}

pub fn on_called_back(attempt: &mut Attempt, closing: Step, result: Fallible) -> Flow {
    if let Err(failure) = result {
        attempt.cx.report.step(closing, StepStatus::Failed);
        let error = failure.into_diagnostic().unwrap_or_else(|| Problem::CallbackCutShort.error());
        return Err(error.hint(Hint::NextRunReplaces).into());
    }
    if let Some(id) = attempt.node().entry {
        attempt.cx.journal.edit(id, |entry| entry.tainted = false);
    }
    attempt.cx.report.done(closing);
    Ok(Next::FinishStored { partial: false })
}

fn record(attempt: &mut Attempt, doubts: &mut Doubts, mut entry: Entry, made: Made) {
    let object = Object {
        id: made.id.filter(|id| !id.is_empty()),
        inputs: Arc::unwrap_or_clone(entry.object).inputs,
        outputs: made.outputs,
        private: made.private,
    };
    entry.object = Arc::new(storable(object, &entry.options, attempt.cx.rules.is_dry()));
    if entry.kind == Kind::Managed {
        doubts.created(attempt.cx, &entry);
    }
    attempt.install(entry);
}
