//! Reads that come before any step: of what an interrupted run may have changed, and of everything
//! in a refresh.

use std::sync::Arc;

use resmon_model::{Entry, Kind, Object, Operation, Status};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::providers::expired_credentials;
use crate::base::question::{Prior, Question};
use crate::base::response::{ReplyTo, Response};
use crate::base::tickets::{Ticket, Tickets};
use crate::declared::selection::Selection;
use crate::delete::harm::{self, Harm, HarmCheck, Judgement};
use crate::delete::read_back::ReadBack;
use crate::diff::Drift;
use crate::event::{Action, PropertyChange};
use crate::options::Goal;
use crate::reading::readings::Readings;
use crate::secrets::storable_reading;

#[derive(Default)]
pub struct Refresh {
    asked: Tickets<(Arc<Entry>, Asked)>,
}

enum Asked {
    /// How it stands. With whether an interrupted run may have changed it.
    Object {
        interrupted: bool,
    },
    /// Only whether an interrupted run's delete has harmed it.
    ReadBack,
    Harm(Box<HarmCheck>),
    /// Whether an apply would act on this.
    Drift(Drift),
}

impl Refresh {
    pub fn begin(
        &mut self,
        cx: &mut Cx,
        selection: &Selection,
        read_back: &ReadBack,
        readings: &mut Readings,
    ) -> Result<(), Diagnostic> {
        // With a program, each object is read in its own step.
        let everything = *cx.rules.goal() == Goal::Refresh
            || cx.rules.scope().refresh && !cx.rules.has_program();
        let perhaps_deleted = cx.journal.perhaps_deleted();
        let to_ask = |entry: &Arc<Entry>| {
            let has_object = entry.status != Status::Vacant
                && matches!(entry.kind, Kind::Managed | Kind::External)
                && entry.edges.provider.is_some();
            let intent = cx.journal.intents().get(&entry.id);
            let interrupted = intent.is_some_and(|it| it.operation != Operation::Create)
                || read_back.is_at_risk(&cx.journal, entry)
                || perhaps_deleted.contains(&entry.id);
            let is_at_rest = entry.status == Status::Live
                && entry.kind == Kind::Managed
                && intent.is_none()
                && !perhaps_deleted.contains(&entry.id)
                && !cx.journal.pending().contains_key(&entry.id);
            if cx.rules.options().checks_drift && !is_at_rest {
                return None;
            }
            if !has_object || !(interrupted || everything && selection.covers(entry)) {
                None
            } else if everything || intent.is_some() {
                Some((entry.clone(), Asked::Object { interrupted }))
            } else {
                Some((entry.clone(), Asked::ReadBack))
            }
        };
        let asked = Vec::from_iter(cx.journal.entries().filter_map(to_ask));
        if cx.rules.options().checks_drift {
            let in_doubt = cx.journal.intents().keys().filter_map(|id| cx.journal.entry(*id));
            for entry in in_doubt.filter(|it| selection.covers(it)).cloned().collect::<Vec<_>>() {
                cx.warn(&entry.urn, Problem::DriftUnchecked);
                cx.report.counts.skipped += 1;
            }
        }
        for (entry, asked) in asked {
            cx.check_reach(&entry)?;
            let provider = cx
                .provider_for(&entry)
                .map_err(|_| Problem::ProviderMissing.error().about(&entry.urn))?;
            let to = ReplyTo::Refresh(self.asked.put((entry.clone(), asked)));
            readings.read(cx, to, provider, entry);
        }
        Ok(())
    }

    pub fn on_response(
        &mut self,
        cx: &mut Cx,
        read_back: &mut ReadBack,
        readings: &mut Readings,
        ticket: Ticket,
        response: Response,
    ) {
        let Some((entry, asked)) = self.asked.take(ticket) else { return };
        let result = match asked {
            Asked::Object { interrupted } => {
                self.on_read(cx, &entry, interrupted, response.found())
            }
            Asked::ReadBack => match response.found() {
                Ok(found) => {
                    // Its own step has yet to see any difference that is older than the delete.
                    readings.mark_unread(entry.id);
                    self.judge_harm(cx, &entry, found)
                }
                Err(failure) => read_back.could_not_read(cx, &entry, failure),
            },
            Asked::Harm(check) => {
                check.on_response(cx, response).map(|it| report_harm(cx, &entry, it))
            }
            Asked::Drift(drift) => {
                let changes = match response.verdict() {
                    Ok(verdict) => drift.acted_on(&verdict, &entry.options.ignore_changes),
                    Err(_) => drift.all(),
                };
                return report(cx, &entry, changes);
            }
        };
        cx.fail_if(result, &entry.urn);
    }

    fn on_read(
        &mut self,
        cx: &mut Cx,
        entry: &Arc<Entry>,
        interrupted: bool,
        found: Fallible<Option<Object>>,
    ) -> Fallible {
        match found {
            Ok(Some(found)) => self.record(cx, entry, found),
            Ok(None) => {
                // It stays vacant if resmon itself deleted it, as if the run had not been cut short,
                // and if others have to be replaced when it is made again.
                let is_followed = cx.journal.followers(entry.id).next().is_some();
                if interrupted || entry.kind == Kind::Managed && is_followed {
                    cx.journal.vacate(entry.id);
                } else {
                    cx.journal.remove(entry.id);
                }
                cx.report_gone(entry);
                Ok(())
            }
            Err(Failure::Provider(error)) => {
                let mut error =
                    Problem::RefreshFailed { interrupted, cause: error.message }.error();
                if !cx.rules.options().run_program {
                    error.hints.push(expired_credentials(cx.journal.provider_of(entry)));
                }
                Err(error.into())
            }
            Err(other) => Err(other),
        }
    }

    fn record(&mut self, cx: &mut Cx, entry: &Arc<Entry>, found: Object) -> Fallible {
        let found = storable_reading(entry, found);
        let drift = Drift::between(&entry.object, &found);
        let was_in_doubt = cx.journal.intents().contains_key(&entry.id);
        cx.journal.set_intent(entry.id, None);
        cx.journal.observe(entry.id, found.clone());
        if drift.is_empty() || was_in_doubt || entry.kind == Kind::External {
            report(cx, entry, drift.all());
            return Ok(());
        }
        let prior =
            Prior::new(&entry.urn, cx.provider_for(entry)?, Arc::new(found), &entry.options);
        let question = Question::compare(prior, entry.object.inputs.clone());
        cx.ask(ReplyTo::Refresh(self.asked.put((entry.clone(), Asked::Drift(drift)))), question);
        Ok(())
    }

    fn judge_harm(&mut self, cx: &mut Cx, entry: &Arc<Entry>, found: Option<Object>) -> Fallible {
        match harm::judge(cx, entry, found)? {
            Judgement::Known(harm) => report_harm(cx, entry, harm),
            Judgement::Unsure(question, check) => cx.ask(
                ReplyTo::Refresh(self.asked.put((entry.clone(), Asked::Harm(check)))),
                *question,
            ),
        }
        Ok(())
    }
}

fn report_harm(cx: &mut Cx, entry: &Entry, harm: Harm) {
    match (harm, cx.journal.entry(entry.id)) {
        (Harm::Gone, _) => cx.report_gone(entry),
        (Harm::Changed, Some(now)) => {
            report(cx, entry, Drift::between(&entry.object, &now.object).all())
        }
        _ => {}
    }
}

fn report(cx: &mut Cx, entry: &Entry, changes: Vec<PropertyChange>) {
    if !changes.is_empty() {
        cx.report_drift(entry, changes);
    } else if *cx.rules.goal() == Goal::Refresh {
        let step = cx.step_on(entry, Action::Same, Reason::None);
        cx.report.done(step);
    }
}
