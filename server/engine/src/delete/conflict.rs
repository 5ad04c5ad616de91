//! A create that fails because something on its way out is in the way.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use resmon_model::call::{Obstacle, ProviderError, Refusal, SideEffect};
use resmon_model::error_text::{quoted_inputs, without_names};
use resmon_model::{Entry, EntryId, Properties, Urn};
use resmon_problem::{Diagnostic, Exemption, Problem, Reason};

use crate::declared::declarations::Certainty;
use crate::delete::approve::{Facts, Ground, Objection, check};
use crate::delete::early::may_be_declared;
use crate::delete::removals::{Cause, Removals, Timing};
use crate::delete::unused::usage;
use crate::event::Step;
use crate::ids::NodeId;

/// What was in the way may have been on its way out already.
const PAUSE: Duration = Duration::from_secs(1);
/// Names and quotas are often released a moment after the delete returns. The first of these is
/// waited before deleting more, and the rest before giving up.
const BACKOFFS: [Duration; 4] = [
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
];

/// `patterns` are the user's, which replace what hosts can tell only from an error's text.
pub fn is_conflict(patterns: &[Regex], urn: &Urn, error: &ProviderError) -> bool {
    match error.side_effect {
        SideEffect::Refused(Refusal { obstacle: Obstacle::Throttled, .. }) => return false,
        SideEffect::Refused(Refusal { obstacle: Obstacle::Busy, .. }) => {}
        SideEffect::Refused(refusal) if refusal.by_status || patterns.is_empty() => return true,
        _ => {}
    }
    let matches = |text: &str| patterns.iter().any(|it| it.is_match(text));
    matches(&without_names(&error.message, urn, matches))
}

/// What a create remembers between its attempts.
pub struct Conflict {
    /// Its step, which stays open meanwhile.
    step: Option<Step>,
    inputs: Properties,
    message: String,
    name_taken: bool,
    /// It has been tried again with nothing deleted.
    has_paused: bool,
    /// How many deletes had finished when the last attempt began.
    deletes_before: u64,
    /// The waits since the last of them.
    backoffs: usize,
}

pub enum Resolution {
    /// Other work may yet make room.
    Wait,
    Retry,
    RetryAfter(Duration),
    DeleteFirst(Vec<(EntryId, Cause)>),
}

impl Conflict {
    pub fn new(inputs: Properties, removals: &Removals) -> Self {
        Self {
            step: None,
            inputs,
            message: String::new(),
            name_taken: false,
            has_paused: false,
            deletes_before: removals.delete_calls(),
            backoffs: 0,
        }
    }

    pub fn attempt_failed(&mut self, step: Step, error: ProviderError) {
        self.name_taken = matches!(
            error.side_effect,
            SideEffect::Refused(Refusal { obstacle: Obstacle::NameTaken, .. })
        );
        (self.step, self.message) = (Some(step), error.message);
    }

    /// Gives up the open step, for another attempt or for good.
    pub fn take_step(&mut self, removals: &Removals) -> Option<Step> {
        if self.deletes_before < removals.delete_calls() {
            (self.deletes_before, self.backoffs) = (removals.delete_calls(), 0);
        }
        self.step.take()
    }

    /// Deletes as little as might help, nearest candidates first. `is_idle` says that no call is
    /// under way.
    pub fn resolve(
        &mut self,
        facts: Facts,
        removals: &Removals,
        is_idle: bool,
        node: NodeId,
    ) -> Result<Resolution, Diagnostic> {
        let graph = &facts.declared.graph;
        if let Some(old) = graph.live_entry(facts.journal, node)
            && check(facts, &old, Ground::Conflict(node)).is_ok()
            && !self.is_about_new_name(&old)
        {
            let cause = Cause::remade(Reason::ReplacementConflicted, Vec::new());
            return Ok(self.delete(vec![(old.id, cause)], self.is_about(&old)));
        }
        if self.deletes_before < removals.delete_calls() {
            return Ok(Resolution::Retry);
        }
        if !is_idle || removals.any_is_scheduled() {
            return Ok(Resolution::Wait);
        }
        let has_deleted = removals.delete_calls() > 0;
        let mut chosen = self.with_the_name(facts, node);
        let is_certain = !chosen.is_empty();
        if !is_certain && (self.backoffs > 0 || !has_deleted) {
            chosen = nearest_candidates(facts, node)?;
        }
        if !chosen.is_empty() {
            let cause = Cause::new(Timing::OnDemand, Reason::InTheWayOf(graph[node].label()));
            let roots = chosen.into_iter().map(|id| (id, cause.clone())).collect();
            return Ok(self.delete(roots, is_certain));
        }
        match BACKOFFS.get(self.backoffs) {
            Some(backoff) if has_deleted => {
                self.backoffs += 1;
                Ok(Resolution::RetryAfter(*backoff))
            }
            _ => {
                let (cause, kept) = (self.message.clone(), exempt(facts, node));
                Err(Problem::ConflictUnresolved { cause, kept }.error())
            }
        }
    }

    /// Unless these are surely in the way, the create is first tried once more after a pause.
    fn delete(&mut self, roots: Vec<(EntryId, Cause)>, is_certain: bool) -> Resolution {
        if is_certain || self.has_paused {
            return Resolution::DeleteFirst(roots);
        }
        self.has_paused = true;
        Resolution::RetryAfter(PAUSE)
    }

    /// No pause frees a name that a leaving entry holds, and no other delete either.
    fn with_the_name(&self, facts: Facts, node: NodeId) -> Vec<EntryId> {
        let graph = &facts.declared.graph;
        let holds_it = |entry: &&Arc<Entry>| {
            entry.urn.type_token() == graph[node].urn().type_token()
                && self.is_about(entry)
                && facts.rules.same_place(
                    facts.journal,
                    entry.edges.provider,
                    graph.provider_entry(node),
                )
                && is_candidate(facts, entry, node)
        };
        facts.journal.entries().filter(holds_it).map(|entry| entry.id).collect()
    }

    /// Deleting the old object could not help then, and would leave nothing in its place.
    fn is_about_new_name(&self, old: &Entry) -> bool {
        !self.quoted(&self.inputs).is_empty() && self.quoted(&old.object.inputs).is_empty()
    }

    /// Whether the error says that a name is taken, and it is one that this entry has.
    fn is_about(&self, entry: &Entry) -> bool {
        let wanted = self.quoted(&self.inputs);
        !wanted.is_empty() && wanted.is_subset(&self.quoted(&entry.object.inputs))
    }

    /// If a name is taken, the texts among `inputs` that the error has as whole words.
    fn quoted(&self, inputs: &Properties) -> BTreeSet<String> {
        if self.name_taken { quoted_inputs(&self.message, inputs) } else { BTreeSet::new() }
    }
}

fn is_candidate(facts: Facts, entry: &Entry, node: NodeId) -> bool {
    facts.declared.graph[node].entry != Some(entry.id)
        && check(facts, entry, Ground::Conflict(node)).is_ok()
}

/// Leaving entries of the node's type before the rest, and of each, those that nothing uses first.
fn nearest_candidates(facts: Facts, node: NodeId) -> Result<Vec<EntryId>, Diagnostic> {
    let Facts { journal, declared, .. } = facts;
    let type_token = declared.graph[node].urn().type_token();
    for same_type in [true, false] {
        let tier =
            || journal.entries().filter(|it| (it.urn.type_token() == type_token) == same_type);
        let leaving: Vec<EntryId> =
            tier().filter(|entry| is_candidate(facts, entry, node)).map(|entry| entry.id).collect();
        if !leaving.is_empty() {
            let with_users = journal.with_dependents(leaving.clone(), |it| facts.may_go_early(it));
            let unused = usage(facts, &with_users).unused.into_iter().map(|entry| entry.id);
            let unused: Vec<_> = unused.filter(|id| leaving.binary_search(id).is_ok()).collect();
            return Ok(if unused.is_empty() { leaving } else { unused });
        }
        let looks_dropped =
            |it: &&Arc<Entry>| facts.deletes_object(it) && !declared.is_declared(it);
        if let Certainty::Hidden(callbacks) = declared.certainty()
            && let Some(entry) = tier().find(looks_dropped)
        {
            return Err(may_be_declared(entry, callbacks));
        }
    }
    Ok(Vec::new())
}

/// What might be in the way, but is not this run's to delete.
fn exempt(facts: Facts, node: NodeId) -> Vec<(Urn, Exemption)> {
    let exemption = |entry: &Entry| match check(facts, entry, Ground::Conflict(node)).err()? {
        Objection::Protected => Some(Exemption::Protected),
        Objection::Prevented => Some(Exemption::Prevented),
        Objection::Retained => Some(Exemption::Retained),
        Objection::Vetoed(_) => Some(Exemption::CreatesFirst),
        Objection::LeftOut => Some(Exemption::LeftOut),
        Objection::MayBeImported => Some(Exemption::MayBeImported),
        Objection::MayBeImportedByName => Some(Exemption::MayBeImportedByName),
        Objection::Unconfirmed => Some(Exemption::MayBeDeclared),
        _ => None,
    };
    let objects = facts.journal.entries().filter(|entry| entry.owns_object());
    objects.filter_map(|entry| Some((entry.urn.clone(), exemption(entry)?))).collect()
}
