//! Takes one removal from state to state.

use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Status};
use resmon_problem::Reason;

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::response::Response;
use crate::base::scheduler::{Signal, Task};
use crate::declared::declarations::Declarations;
use crate::delete::last_look::LastLook;
use crate::delete::order::{Turn, take_turn};
use crate::delete::read_back::ReadBack;
use crate::delete::removals::Removals;
use crate::delete::state::{Next, RemovalState};
use crate::delete::unlink::Unlinker;
use crate::delete::{events, execute, hints};
use crate::event::Step;
use crate::reading::places::Places;
use crate::reading::readings::Readings;

pub struct RemovalDriver<'a> {
    pub id: EntryId,
    pub cx: &'a mut Cx,
    pub declared: &'a mut Declarations,
    pub removals: &'a mut Removals,
    pub read_back: &'a mut ReadBack,
    pub readings: &'a mut Readings,
    pub places: &'a mut Places,
}

impl RemovalDriver<'_> {
    pub fn on_turn(&mut self) {
        let Some(entry) = self.cx.journal.entry(self.id).cloned() else { return };
        let next = match take_turn(self.cx, self.removals, &entry) {
            Turn::NotYet => return,
            Turn::Begin => {
                self.removals.set_state(self.id, RemovalState::Running);
                self.begin(entry)
            }
            Turn::WentWithOwner => {
                let step = events::delete_step(self.cx, self.declared, self.removals, &entry);
                self.cx.report.done(Step { reason: Reason::DeletedWithOwner, ..step });
                self.removals.deleted_with_owner(self.id);
                Ok(Next::Remove(entry))
            }
        };
        self.go_on(next);
    }

    pub fn on_resume(&mut self) {
        self.removals.set_state(self.id, RemovalState::Running);
        self.go_on(Ok(Next::Unlink));
    }

    pub fn on_response(&mut self, response: Response) {
        if let Some(state) = self.removals.set_state(self.id, RemovalState::Running) {
            let next = self.resume(state, response);
            self.go_on(next);
        }
    }

    fn begin(&mut self, entry: Arc<Entry>) -> Fallible<Next> {
        let Self { id, cx, declared, removals, readings, places, .. } = self;
        if entry.owns_object() && removals.get(*id).is_some_and(|it| it.approved.deletes_object()) {
            return LastLook { cx, removals, declared, places }.begin(readings, entry);
        }
        if let Some(next) = execute::run_component_hooks(cx, &entry) {
            return Ok(next);
        }
        let is_vacant = entry.status == Status::Vacant;
        // Its delete was shown as half of a replacement, and the other half never came.
        let was_half_replaced = is_vacant && removals.why_vacant(*id).is_some();
        if is_vacant && !was_half_replaced && removals.was_deleted(*id) {
            return Ok(Next::Remove(entry));
        }
        if was_half_replaced || matches!(entry.kind, Kind::Component | Kind::Provider) {
            let step = events::delete_step(cx, declared, removals, &entry);
            cx.report.done(step);
        } else {
            let reason = match (entry.kind, is_vacant) {
                (Kind::External, _) => Reason::OnlyRead,
                (_, true) => Reason::AlreadyGone,
                (_, false) if entry.options.retain_on_delete => Reason::Retained,
                (_, false) => {
                    // A saved plan may be applied without the option that said so.
                    cx.plan.show_forget(&entry);
                    Reason::ToStay
                }
            };
            events::report_forgotten(cx, declared, removals, &entry, reason);
        }
        Ok(Next::Remove(entry))
    }

    fn resume(&mut self, state: RemovalState, response: Response) -> Fallible<Next> {
        use RemovalState::*;
        match state {
            Reading(entry, others) => self.last_look().on_read(entry, others, response.found()),
            ReadingDuplicate(comparison, other) => {
                self.last_look().on_other_read(comparison, other, response.found()?)
            }
            Rereading(comparison, other, theirs) => {
                self.last_look().on_reread(comparison, other, *theirs, response.found()?)
            }
            ComparingDuplicate(comparison, other) => {
                self.last_look().on_compared(comparison, &other, response.verdict()?)
            }

            ReadingHolder(holder) => self.unlinker().on_holder_read(&holder, response.found()),
            AssessingUnlink(unlink) => self.unlinker().on_assessed(*unlink, response.assessment()),
            Unlinking(holder, update) => {
                let result = update.record(self.cx, response).map(drop);
                self.unlinker().on_updated(holder, result)
            }
            ReadingAfterUnlink(holder, error) => {
                self.unlinker().on_read_after_failure(&holder, *error, response.found())
            }

            BeforeDelete => {
                let Self { id, cx, declared, removals, .. } = self;
                execute::on_called_back(cx, declared, removals, *id, response.called_back())
            }
            RunningHooks(entry) => {
                let step = events::delete_step(self.cx, self.declared, self.removals, &entry);
                let result = response.deleted();
                self.cx.report.close(step, &result);
                result.map(|()| Next::Remove(entry))
            }
            Deleting(entry, step) => {
                self.read_back.delete_ended(&entry);
                execute::on_reply(
                    self.cx,
                    self.declared,
                    self.removals,
                    entry,
                    step,
                    response.deleted(),
                )
            }
            ReadingAfterDelete(entry, step, error) => {
                let Self { cx, declared, removals, .. } = self;
                let found = response.found();
                execute::on_read_after_failure(cx, declared, removals, entry, *step, *error, found)
            }

            AwaitingDependents(_)
            | GoingWith(_)
            | AwaitingSignal(_)
            | AwaitingHolder(_)
            | Running
            | Cancelled
            | Failed => {
                debug_assert!(false, "a response came for a removal that has asked nothing");
                Ok(Next::Wait(state))
            }
        }
    }

    /// Goes on until the removal has to wait, or is over.
    fn go_on(&mut self, mut next: Fallible<Next>) {
        loop {
            next = match next {
                Ok(Next::ReadBaselines(entry)) => Ok(self.read_baselines(&entry)),
                Ok(Next::Unlink) => self.unlinker().next_holder(),
                Ok(Next::Delete) => execute::begin(self.cx, self.declared, self.removals, self.id),
                Ok(Next::Wait(state)) => {
                    self.removals.set_state(self.id, state);
                    return;
                }
                Ok(Next::Remove(entry)) => {
                    self.places.entry_removed(&entry);
                    return self.removals.finish(self.cx, self.declared, &entry);
                }
                Ok(Next::Cancel) => return self.removals.cancel(&mut self.cx.scheduler, self.id),
                Err(failure) => return self.fail(failure),
            };
        }
    }

    fn read_baselines(&mut self, entry: &Entry) -> Next {
        if !self.read_back.read_baselines(self.cx, self.removals, entry) {
            return Next::Unlink;
        }
        self.cx.scheduler.wait(Signal::Baselines, Task::ResumeRemoval(self.id));
        Next::Wait(RemovalState::AwaitingSignal(Signal::Baselines))
    }

    fn fail(&mut self, failure: Failure) {
        if let Some((error, entry)) = failure.into_diagnostic().zip(self.cx.journal.entry(self.id))
        {
            let error = hints::with_hints(self.cx, self.declared, self.removals, entry, error);
            self.cx.fail(error);
        }
        self.removals.fail(self.cx, self.id);
    }

    fn last_look(&mut self) -> LastLook<'_> {
        let Self { cx, removals, declared, places, .. } = self;
        LastLook { cx, removals, declared, places }
    }

    fn unlinker(&mut self) -> Unlinker<'_> {
        let Self { id, cx, removals, readings, declared, .. } = self;
        Unlinker { source: *id, cx, removals, readings, declared }
    }
}
