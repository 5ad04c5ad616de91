//! Terraform deletes a dropped resource before it updates what that used. Afterwards, the delete
//! could undo the update, or miss its object.

use std::sync::Arc;

use resmon_model::{Entry, Kind, Status};
use resmon_problem::Reason;

use crate::base::providers::needs_program;
use crate::base::scheduler::Signal;
use crate::delete::approve::{Facts, Ground, approve};
use crate::delete::delete_first::is_leaving_with_users;
use crate::delete::removals::{Batch, Cause, Timing};
use crate::steps::attempt::Attempt;
use crate::steps::state::Next;

/// What has to happen before the entry's update, if anything.
pub fn go_first(attempt: &mut Attempt, old: &Entry) -> Option<Next> {
    let facts = attempt.facts();
    let Facts { rules, journal, declared, .. } = facts;
    if !rules.options().replace_dependents_first || rules.is_silent() || old.kind != Kind::Managed {
        return None;
    }
    let is_unclaimed = |user: &&Arc<Entry>| {
        (user.kind, user.status) == (Kind::Managed, Status::Live)
            && !declared.graph.is_claimed(user.id)
    };
    let users = journal.direct_dependents(old.id).filter_map(|user| journal.entry(user));
    let mut users: Vec<_> = users.filter(is_unclaimed).collect();
    if let Some(going) = users.iter().find(|user| facts.deletes.is_scheduled(user.id)) {
        return Some(Next::Park(Signal::Entry(going.id)));
    }
    users.retain(|it| facts.deletes_object(it) && facts.plan.omits_destroy(rules, it).is_none());
    if users.is_empty() || attempt.record.earlier.has_dropped_users {
        return None;
    }
    let roots = users.into_iter().filter(|user| may_go(attempt, user)).map(|user| user.id);
    let ground = Ground::MakesRoom { node: attempt.id, remade: false };
    let cause = Cause::new(Timing::OnDemand, Reason::UsesUpdated(old.urn.clone()));
    let mut batch = Batch::new();
    for id in journal.with_dependents(roots, |_| true) {
        let entry = journal.entry(id).filter(|it| it.status != Status::Vacant && !it.is_join());
        if let Some(entry) = entry.filter(|_| !facts.deletes.is_scheduled(id)) {
            batch.push((approve(facts, entry, ground).ok()?, cause.clone()));
        }
    }
    attempt.record.earlier.has_dropped_users = true;
    (!batch.is_empty()).then_some(Next::Delete(batch, None))
}

fn may_go(attempt: &Attempt, user: &Entry) -> bool {
    let facts = attempt.facts();
    let Facts { journal, declared, .. } = facts;
    // Its provider's settings, or its successor's create, may be waiting for this very update.
    let is_ready = |provider: &Arc<Entry>| {
        declared.graph.claimant(provider.id).is_some_and(|it| it.outputs().is_some())
            || attempt.cx.providers.has_surveyed_settings(provider)
            || !declared.is_declared(provider) && !needs_program(provider)
    };
    let has_to_wait = |entry: &Arc<Entry>| {
        entry.options.creates_first || !journal.provider_of(entry).is_none_or(is_ready)
    };
    let going = || journal.with_dependents([user.id], |_| true).into_iter();
    is_leaving_with_users(facts, user)
        && !going().filter_map(|id| journal.entry(id)).any(has_to_wait)
}
