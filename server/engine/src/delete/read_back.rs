//! A delete may harm what stays: ids can differ for one object (two files, one path), and dropping
//! a role drops its grants. So whatever is at risk is read before the delete, for a baseline, and
//! read back after it. The duty is committed ahead of the delete's intent, and so outlasts a crash.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Object, Operation, Status};
use resmon_problem::{Changed, Problem};

use crate::base::cx::Cx;
use crate::base::dispatcher::Begun;
use crate::base::failure::{Failure, Fallible};
use crate::base::question::Question;
use crate::base::response::{ReplyTo, Response};
use crate::base::scheduler::Signal;
use crate::base::tickets::{Ticket, Tickets};
use crate::declared::graph::Graph;
use crate::delete::approve::DeleteStatus;
use crate::delete::harm::{self, Harm, HarmCheck, Judgement};
use crate::journal::Journal;

#[derive(Default)]
pub struct ReadBack {
    /// By type, the entries created since the last delete of that type, which it cannot have harmed.
    created_since_delete: HashMap<String, HashSet<EntryId>>,
    /// The objects, by entry and birth, whose baselines have been asked for.
    baselines: HashSet<(EntryId, u64)>,
    baselines_under_way: usize,
    asked: Tickets<Asked>,
    /// Something could not be read back, so the duty stands.
    is_incomplete: bool,
    wants_repair: bool,
}

enum Asked {
    Baseline(Arc<Entry>),
    ReadBack(Arc<Entry>),
    Harm(Box<HarmCheck>),
}

impl ReadBack {
    pub fn operation_began(&mut self, journal: &mut Journal, begun: Begun) {
        let type_token = begun.urn.type_token();
        match begun.operation {
            Operation::Create => {
                self.created_since_delete.entry(type_token.into()).or_default().insert(begun.entry);
            }
            Operation::Delete => _ = journal.header.read_back.insert(type_token.into()),
            Operation::Update => {}
        }
    }

    pub(super) fn delete_ended(&mut self, entry: &Entry) {
        self.created_since_delete.remove(entry.urn.type_token());
    }

    /// Whether a delete may have harmed it. One that was made during a delete of its type has no
    /// baseline.
    pub fn is_at_risk(&self, journal: &Journal, entry: &Entry) -> bool {
        let (header, type_token) = (&journal.header, entry.urn.type_token());
        let was_made_beside_delete = || {
            entry.born > header.settled_at
                && header.read_back.contains(type_token)
                && !self
                    .created_since_delete
                    .get(type_token)
                    .is_some_and(|it| it.contains(&entry.id))
        };
        (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && (entry.before_delete.is_some() || was_made_beside_delete())
    }

    /// Reads what an entry's delete puts at risk. Returns whether the delete has to wait for
    /// `Signal::Baselines`.
    pub(super) fn read_baselines(
        &mut self,
        cx: &mut Cx,
        deletes: &dyn DeleteStatus,
        leaving: &Entry,
    ) -> bool {
        if cx.rules.is_dry() {
            return false;
        }
        let index =
            cx.index.of_type(&cx.journal, leaving.urn.type_token(), |id| deletes.is_scheduled(id));
        let mut at_risk = std::mem::take(&mut index.recent);
        at_risk.extend(index.similar_to(leaving));
        at_risk.extend(cx.journal.dependents(leaving.id));
        for id in at_risk {
            if let Some(entry) = cx.journal.entry(id).cloned()
                && (entry.kind, entry.status) == (Kind::Managed, Status::Live)
                && entry.before_delete.is_none()
                && !deletes.is_scheduled(id)
                && self.baselines.insert((id, entry.born))
                && let Ok(provider) = cx.provider_for(&entry)
            {
                self.baselines_under_way += 1;
                let question = Question::read(provider, &entry);
                cx.ask(ReplyTo::ReadBack(self.asked.put(Asked::Baseline(entry))), question);
            }
        }
        self.baselines_under_way > 0
    }

    fn record_baseline(&mut self, cx: &mut Cx, entry: &Entry, found: Fallible<Option<Object>>) {
        let is_same_object =
            |now: &Arc<Entry>| (now.status, now.born) == (entry.status, entry.born);
        if let Ok(found) = found
            && cx.journal.entry(entry.id).is_some_and(is_same_object)
        {
            let baseline = harm::baseline(&cx.journal, entry, found.as_ref());
            cx.journal.edit(entry.id, |entry| entry.before_delete = Some(baseline));
        }
        self.baselines_under_way -= 1;
        if self.baselines_under_way == 0 {
            cx.scheduler.wake(&Signal::Baselines);
        }
    }

    /// Reads back all that is at risk, once the last deletes are done.
    pub fn begin(&mut self, cx: &mut Cx) {
        let at_risk = cx.journal.entries().filter(|entry| self.is_at_risk(&cx.journal, entry));
        for entry in at_risk.cloned().collect::<Vec<_>>() {
            let to = ReplyTo::ReadBack(self.asked.put(Asked::ReadBack(entry.clone())));
            let asked = cx.read(to, &entry);
            cx.fail_if(asked, &entry.urn);
        }
    }

    pub fn on_response(&mut self, cx: &mut Cx, ticket: Ticket, response: Response) {
        let (entry, result) = match self.asked.take(ticket) {
            None => return,
            Some(Asked::Baseline(entry)) => {
                return self.record_baseline(cx, &entry, response.found());
            }
            Some(Asked::ReadBack(entry)) => {
                (entry.clone(), self.on_read(cx, &entry, response.found()))
            }
            Some(Asked::Harm(check)) => (check.entry.clone(), check.on_response(cx, response)),
        };
        let result = result.and_then(|harm| self.repair(cx, &entry, harm));
        cx.fail_if(result, &entry.urn);
    }

    /// [`Harm::None`] also stands for "not known yet".
    fn on_read(
        &mut self,
        cx: &mut Cx,
        entry: &Arc<Entry>,
        found: Fallible<Option<Object>>,
    ) -> Fallible<Harm> {
        match found {
            Ok(found) => match harm::judge(cx, entry, found)? {
                Judgement::Known(harm) => return Ok(harm),
                Judgement::Unsure(question, check) => {
                    cx.ask(ReplyTo::ReadBack(self.asked.put(Asked::Harm(check))), *question)
                }
            },
            // It could be read before the delete, so this is no want of permission.
            Err(Failure::Provider(error)) if entry.before_delete.is_some() => {
                self.is_incomplete = true;
                return Err(Problem::ReadBackFailed(error.message).into());
            }
            Err(failure) => self.could_not_read(cx, entry, failure)?,
        }
        Ok(Harm::None)
    }

    /// This is a precaution, so it must not stop the work of someone who may write but not read.
    pub fn could_not_read(&mut self, cx: &mut Cx, entry: &Entry, failure: Failure) -> Fallible {
        self.is_incomplete = true;
        let Failure::Provider(error) = failure else { return Err(failure) };
        cx.warn(&entry.urn, Problem::ReadBackFailed(error.message));
        Ok(())
    }

    /// The state now tells the truth, so another pass will mend it like any other difference.
    fn repair(&mut self, cx: &mut Cx, entry: &Entry, harm: Harm) -> Fallible {
        if harm == Harm::None {
            return Ok(());
        }
        let gone = harm == Harm::Gone;
        cx.plan.surprises.harmed.insert(entry.urn.clone());
        if !cx.plan.surprises.repaired.insert(entry.urn.clone()) {
            return Err(Problem::HarmedAgain { gone }.into());
        }
        self.wants_repair = cx.rules.has_program();
        cx.warn(&entry.urn, Problem::Harmed { gone, repairing: self.wants_repair });
        cx.report.changed.insert(Changed::Resource(entry.urn.clone()));
        Ok(())
    }

    pub fn wants_repair(&self) -> bool {
        self.wants_repair
    }

    /// Ends the duty, unless something could not be read. Returns whether it did.
    pub fn discharge(&self, journal: &mut Journal) -> bool {
        if self.is_incomplete {
            return false;
        }
        journal.header.read_back.clear();
        let with_baseline = journal.entries().filter(|entry| entry.before_delete.is_some());
        for id in with_baseline.map(|entry| entry.id).collect::<Vec<_>>() {
            journal.clear_baseline(id);
        }
        true
    }
}

/// Once nothing is left to delete, no later delete can be the old half of what has been made so far.
pub fn settle(journal: &mut Journal, graph: &Graph) {
    let is_all_wanted = journal.entries().all(|it| graph.is_claimed(it.id) || !it.owns_object());
    // What a create in doubt has made may yet be adopted, and have an old half deleted beside it.
    if is_all_wanted
        && journal.drafts().next().is_none()
        && journal.entries().any(|entry| entry.born > journal.header.settled_at)
    {
        journal.header.settled_at = journal.next_version();
    }
}
