//! The ways out of a failed removal.

use resmon_model::{Entry, Status};
use resmon_problem::{Diagnostic, Hint, Problem};

use crate::base::cx::Cx;
use crate::base::providers::expired_credentials;
use crate::declared::declarations::Declarations;
use crate::delete::approve::DeleteStatus;
use crate::delete::order::with_owned;
use crate::delete::removals::Removals;

pub fn with_hints(
    cx: &Cx,
    declared: &Declarations,
    removals: &Removals,
    entry: &Entry,
    mut error: Diagnostic,
) -> Diagnostic {
    error.urn.get_or_insert_with(|| entry.urn.clone());
    // No provider has had a say in these.
    if let Some(
        Problem::CallbackFailed(_)
        | Problem::ProviderOnlyImported(_)
        | Problem::EphemeralSettingsMissing(..),
    ) = error.problem.as_deref()
    {
        return error;
    }
    let going = with_owned(&cx.journal, removals, entry.id).into_iter();
    let mut users = going.flat_map(|id| cx.journal.dependents(id));
    if users.any(|user| !removals.was_deleted(user) && !removals.is_scheduled(user)) {
        error.hints.push(Hint::StillInUse(entry.urn.clone()));
    }
    if removals.get(entry.id).is_some_and(|removal| removal.has_late_user) {
        error.hints.push(Hint::UserIsLeavingToo);
    }
    let provider = cx.journal.provider_of(entry);
    if let Some(old) = provider.filter(|it| it.status == Status::Replaced) {
        error.hints.push(Hint::InOldPlace(old.urn.clone()));
    }
    let has_fresh_settings = cx.rules.options().run_program
        || entry.edges.provider.is_some_and(|it| declared.graph.is_claimed(it));
    if provider.is_some() && !has_fresh_settings && error.hints.is_empty() {
        error.hints.push(expired_credentials(provider));
    }
    error
}
