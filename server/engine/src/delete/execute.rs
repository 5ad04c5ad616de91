//! The provider's delete call, which is made here alone, and what comes of it.

use std::sync::Arc;

use resmon_model::call::{Delete, ProviderError, ProviderSpec, Request, SideEffect};
use resmon_model::{Entry, EntryId, Intent, Kind, Object, Operation, Properties, Status};
use resmon_problem::{Problem, Reason};

use crate::base::cx::Cx;
use crate::base::dispatcher::Command;
use crate::base::failure::{Failure, Fallible};
use crate::base::question::Question;
use crate::base::response::ReplyTo;
use crate::declared::declarations::Declarations;
use crate::delete::approve::{Approved, Call, Facts, ToCall, approve};
use crate::delete::events;
use crate::delete::likeness::leaving_duplicate;
use crate::delete::order::{go_with, leaving_owner};
use crate::delete::removals::Removals;
use crate::delete::state::{Next, RemovalState};
use crate::event::{Action, Step};
use crate::program::Callback;

const INTENT: Intent = Intent { operation: Operation::Delete, draft: None };

pub fn begin(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
    id: EntryId,
) -> Fallible<Next> {
    if let Some(callback) = due_callback(cx, declared, removals, id) {
        // The program's command may well be as final as the delete.
        let _: Approved<ToCall> = approve_call(cx, declared, removals, id)?;
        if let Some(removal) = removals.get_mut(id) {
            removal.has_called_back = true;
        }
        cx.commands.ask(ReplyTo::Removal(id), callback);
        return Ok(Next::Wait(RemovalState::BeforeDelete));
    }
    if let Some(owner) = leaving_owner(&cx.journal, removals, id) {
        return Ok(Next::Wait(go_with(&mut cx.scheduler, id, owner)));
    }
    let approved = approve_call(cx, declared, removals, id)?;
    send(cx, declared, removals, approved)
}

/// Hooks run around a call. A component has no provider, so it takes the built-in one, whose delete
/// does nothing.
pub fn run_component_hooks(cx: &mut Cx, entry: &Arc<Entry>) -> Option<Next> {
    let hooks = &entry.options.hooks;
    if entry.kind != Kind::Component || !entry.options.has_delete_hooks() {
        return None;
    }
    let urn = cx.rules.setup.stack.urn(None, "pulumi:providers:pulumi", "default").ok()?;
    let provider = Arc::new(ProviderSpec { urn, id: None, settings: Properties::new() });
    let delete = Delete { urn: entry.urn.clone(), prior: entry.object.clone(), timeout: None };
    let question = Question::plain(provider, Request::Delete(delete));
    cx.calls().run_hooks(ReplyTo::Removal(entry.id), question, hooks.clone());
    Some(Next::Wait(RemovalState::RunningHooks(entry.clone())))
}

fn due_callback(
    cx: &Cx,
    declared: &Declarations,
    removals: &Removals,
    id: EntryId,
) -> Option<Callback> {
    let entry = cx.journal.entry(id).filter(|it| it.status == Status::Live && !it.tainted)?;
    if cx.rules.is_dry() || removals.get(id)?.has_called_back {
        return None;
    }
    let urn = declared.name_matching(&cx.rules.setup.before_delete, entry)?;
    Some(Callback::BeforeDelete(urn.clone(), entry.object.outputs.clone()))
}

fn approve_call(
    cx: &Cx,
    declared: &Declarations,
    removals: &Removals,
    id: EntryId,
) -> Fallible<Approved<ToCall>> {
    let (entry, removal) = cx.journal.entry(id).zip(removals.get(id)).ok_or(Failure::Skipped)?;
    let approved = approve(Facts::new(cx, declared, removals), entry, Call(&removal.approved));
    Ok(approved.map_err(|objection| objection.error(entry))?)
}

pub fn on_called_back(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &Removals,
    id: EntryId,
    result: Fallible,
) -> Fallible<Next> {
    if result.is_err()
        && let Some(entry) = cx.journal.entry(id).cloned()
    {
        let step = events::delete_step(cx, declared, removals, &entry);
        cx.report.close(step, &result);
    }
    // A link to it may have been set meanwhile.
    result.map(|()| Next::Unlink)
}

fn send(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
    approved: Approved<ToCall>,
) -> Fallible<Next> {
    let entry = approved.entry();
    let (urn, prior) = (entry.urn.clone(), entry.object.clone());
    let command = Command {
        provider: cx.provider_for(entry)?,
        request: Request::Delete(Delete { urn, prior, timeout: entry.options.timeouts.delete }),
        hooks: entry.options.hooks.clone(),
        entry: entry.id,
        intent: INTENT,
        step: events::delete_step(cx, declared, removals, entry),
    };
    removals.lock(&mut cx.scheduler, entry.id);
    let step = cx.calls().command(ReplyTo::Removal(entry.id), command);
    Ok(Next::Wait(RemovalState::Deleting(entry.clone(), Box::new(step))))
}

pub fn on_reply(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
    entry: Arc<Entry>,
    step: Box<Step>,
    result: Fallible,
) -> Fallible<Next> {
    match result {
        // Many providers fail to delete what is not there, which is no reason to fail the run.
        Err(Failure::Provider(error)) if !matches!(error.side_effect, SideEffect::InDoubt) => {
            cx.read(ReplyTo::Removal(entry.id), &entry)?;
            Ok(Next::Wait(RemovalState::ReadingAfterDelete(entry, step, Box::new(error))))
        }
        result => conclude(cx, declared, removals, entry, *step, result),
    }
}

pub fn on_read_after_failure(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
    entry: Arc<Entry>,
    step: Step,
    error: ProviderError,
    found: Fallible<Option<Object>>,
) -> Fallible<Next> {
    match found {
        Ok(None) => {
            cx.warn(&entry.urn, Problem::GoneDespiteError(error.message));
            return conclude(cx, declared, removals, entry, step, Ok(()));
        }
        // The run is ending, so the next one has to look.
        Err(Failure::Skipped) => cx.journal.set_intent(entry.id, Some(INTENT)),
        _ => {}
    }
    // The other entry's dependents may be what holds it.
    if let Some(other) = leaving_duplicate(cx, removals, &entry) {
        let reason = Reason::LeftToDeleteOf(other.urn.clone());
        cx.report.done(Step { action: Action::Forget, reason, ..step });
        return Ok(Next::Remove(entry));
    }
    conclude(cx, declared, removals, entry, step, Err(Failure::Provider(error)))
}

fn conclude(
    cx: &mut Cx,
    declared: &Declarations,
    removals: &mut Removals,
    entry: Arc<Entry>,
    step: Step,
    result: Fallible,
) -> Fallible<Next> {
    cx.report.close(step, &result);
    result?;
    removals.deleted_by_call(cx, declared, &entry);
    Ok(Next::Remove(entry))
}
