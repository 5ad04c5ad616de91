//! An object's place is the settings of the provider entry that it has an edge to.
//!
//! So that entry takes new settings only if they are known to reach the same objects. Otherwise
//! the run stops, or the provider is replaced: its old half then reaches the old objects until
//! they are deleted. [`evidence`] finds out by reading, and [`presence`] catches a change of place
//! that no setting shows.

mod evidence;
mod presence;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::{ProviderSpec, expects_reads};
use resmon_model::{Bearing, Entry, EntryId, Properties, Status, Urn, Value, is_address};

use super::Pass;
use super::node::{Fate, NodeId};
use super::report::{Fallible, Owner};
use super::steps::{Subject, Work};
use crate::text::{code_list, list};
use crate::{Diagnostic, Goal, PassKind, ProviderChange};

#[derive(Default)]
pub(super) struct Places {
    /// By the old provider's entry and the new one's URN.
    evidence: HashMap<(EntryId, Urn), evidence::Evidence>,
    /// By provider.
    presence: HashMap<EntryId, presence::Presence>,
    /// The providers that this pass has replaced.
    pub replaced: HashSet<EntryId>,
    /// By provider: the objects that this pass has deleted, perhaps ahead of the provider's step.
    pub emptied: HashMap<EntryId, Vec<Urn>>,
}

/// What new settings mean for the objects that the old ones reach.
pub(super) enum Reach {
    /// Nothing that matters has changed, or cannot be told before the apply.
    Unchanged,
    /// These settings differ, and lead to the same objects.
    SamePlace(Vec<String>),
    /// With the reason to replace.
    Moved(String),
    /// The node's step begins again once more is known.
    Waiting,
}

/// A change of settings to judge.
struct Question<'a> {
    node: NodeId,
    former: &'a Arc<Entry>,
    new: Arc<ProviderSpec>,
    /// The settings that may lead elsewhere.
    changed: Vec<String>,
    /// The one object that is to change hands, or `None` for all of the provider's.
    only: Option<&'a Entry>,
    /// Why it is a move unless the user or the evidence says otherwise.
    presumed_move: Option<String>,
}

impl Pass {
    /// For a provider that its plugin would let take `settings` in place.
    pub(super) fn reach_of_new_settings(
        &mut self,
        work: &Work,
        old: &Arc<Entry>,
        settings: &Properties,
    ) -> Fallible<Reach> {
        let rules = self.settings_of(old.urn.package());
        let changed = rules.place_changes(&old.object.inputs, settings);
        let mut of_place = settings.keys().filter(|name| rules.bearing(name) == Bearing::Place);
        let source_replaced = of_place.any(|name| self.replaced_source(work, old, name).is_some());
        let is_told = |name: &&String| {
            !may_be_login(old, name) || !settings.get(name).is_some_and(Value::has_unknown)
        };
        let presumed_move = changed.iter().filter(is_told).find_map(|name| {
            let source = self.replaced_source(work, old, name)?;
            Some(format!("`{name}` comes from {}, which is replaced", source.name()))
        });
        // A new server at the old address has none of the objects, and that is no surprise.
        if source_replaced {
            self.confirm_place(old.id);
        }
        if changed.is_empty() {
            return Ok(Reach::Unchanged);
        }
        let (id, settings) = (old.object.id.clone(), settings.clone());
        let new = Arc::new(ProviderSpec { urn: old.urn.clone(), id, settings });
        self.judge(Question {
            node: work.node,
            former: old,
            new,
            changed,
            only: None,
            presumed_move,
        })
    }

    /// For a resource that the program has given another provider. `then` gets what that means.
    pub(super) fn reach_of_new_provider(
        &mut self,
        id: NodeId,
        entry: Arc<Entry>,
        new: Arc<ProviderSpec>,
        then: impl FnOnce(&mut Self, Reach) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        let former = entry.edges.provider.and_then(|former| self.journal.entry(former)).cloned();
        let differs = |it: &Arc<Entry>| {
            !resmon_model::changed_settings(&it.object.inputs, &new.settings).is_empty()
        };
        let Some(former) = former.filter(differs) else { return then(self, Reach::Unchanged) };
        let subject =
            Subject::new(&new.urn, new.clone(), former.object.clone(), &Default::default());
        self.compare(Owner::Node(id), subject, new.settings.clone(), move |pass, verdict| {
            let replace = verdict?.replace;
            let reach = if replace.is_empty() {
                pass.judge_handover(id, &entry, &former, new)?
            } else {
                Reach::Moved(format!("its new provider has another {}", code_list(replace)))
            };
            then(pass, reach)
        });
        Ok(())
    }

    fn judge_handover(
        &mut self,
        node: NodeId,
        entry: &Entry,
        former: &Arc<Entry>,
        new: Arc<ProviderSpec>,
    ) -> Fallible<Reach> {
        let (rules, old) = (self.settings_of(new.urn.package()), &former.object.inputs);
        let mut changed = rules.place_changes(old, &new.settings);
        let is_successor = former.urn == new.urn
            || former.urn.is_default_provider() && new.urn.is_default_provider();
        // Two providers with credentials of their own are often two accounts.
        if changed.is_empty() && !is_successor {
            changed = rules.credential_changes(old, &new.settings);
        }
        if changed.is_empty() {
            return Ok(Reach::Unchanged);
        }
        // An earlier run began the move.
        let presumed_move = (former.urn == new.urn).then(|| moved_with(&former.urn));
        self.judge(Question { node, former, new, changed, only: Some(entry), presumed_move })
    }

    fn judge(&mut self, question: Question) -> Fallible<Reach> {
        let Question { node, former, new, changed, only, presumed_move } = question;
        let objects: Vec<Urn> = match only {
            Some(entry) => vec![entry.urn.clone()],
            None => self.reached_by(former.id).map(|entry| entry.urn.clone()).collect(),
        };
        let word = self.setup.options.scope.provider_change;
        let move_reason = match word {
            Some(ProviderChange::SamePlace) => None,
            Some(ProviderChange::Move) => {
                Some(format!("it moves to another {}", code_list(&changed)))
            }
            None => presumed_move,
        };
        if new.settings.values().any(Value::has_unknown) {
            return Ok(match move_reason {
                Some(reason) if !objects.is_empty() => Reach::Moved(reason),
                _ => {
                    if word.is_none() && !objects.is_empty() {
                        self.warn_of_unknown_place(node, &changed);
                    }
                    Reach::Unchanged
                }
            });
        }
        if objects.is_empty() {
            let is_unexplained = word.is_none() && move_reason.is_none();
            return match self.places.emptied.get(&former.id).filter(|_| is_unexplained) {
                Some(gone) => {
                    Err(unknown_place(&new.urn, &changed, gone, "They are deleted first").into())
                }
                None => Ok(Reach::SamePlace(changed)),
            };
        }
        if word == Some(ProviderChange::SamePlace) {
            self.knowledge.word_is_spent |= only.is_none();
            let present = self.await_presence(node, former.id, &new)?;
            return Ok(if present { Reach::SamePlace(changed) } else { Reach::Waiting });
        }
        let rules = self.settings_of(new.urn.package());
        let only_credentials = changed.iter().all(|it| rules.bearing(it) == Bearing::Credential);
        let Some(evidence) = self.evidence_for(node, former, &new) else {
            return Ok(Reach::Waiting);
        };
        let proven = evidence.proves_all()
            || only.is_some_and(|it| evidence.proves(it) || only_credentials && evidence.found(it));
        if proven {
            return Ok(Reach::SamePlace(changed));
        }
        let doubt = evidence.why_unproven();
        // A server that has just been made would not have them all.
        let is_suspect = word.is_none()
            && only.is_none()
            && evidence.finds_all()
            && expects_reads(new.urn.package());
        match move_reason.filter(|_| !is_suspect) {
            Some(reason) => Ok(Reach::Moved(reason)),
            // A destroy or refresh only borrows the program's settings, and can do without them.
            None if self.setup.options.goal != Goal::Up => Ok(Reach::Moved(String::new())),
            None => Err(unknown_place(&new.urn, &changed, &objects, &doubt).into()),
        }
    }

    /// The objects that exist, or may, in a provider's place.
    fn reached_by(&self, provider: EntryId) -> impl Iterator<Item = &Arc<Entry>> {
        let stored = self.journal.dependents(provider).filter_map(|id| self.journal.entry(id));
        let objects = stored.filter(|entry| entry.owns_object()).chain(self.journal.drafts());
        objects.filter(move |entry| entry.edges.provider == Some(provider))
    }

    /// The resource behind a provider's setting, if this run or an interrupted one has replaced it.
    fn replaced_source(&self, work: &Work, old: &Entry, setting: &str) -> Option<&Urn> {
        let renewed = |id: &&EntryId| {
            self.nodes.claims.get(id).is_some_and(|node| self.nodes[*node].fate == Fate::Replaced)
        };
        let superseded =
            |id: &&EntryId| self.journal.entry(**id).is_some_and(|it| it.status != Status::Live);
        let now = work.edges.properties.get(setting).into_iter().flatten().filter(renewed);
        let before = old.edges.properties.get(setting).into_iter().flatten().filter(superseded);
        now.chain(before).find_map(|id| Some(&self.journal.entry(*id)?.urn))
    }

    fn warn_of_unknown_place(&mut self, node: NodeId, changed: &[String]) {
        if self.kind == PassKind::Preview {
            let message = format!(
                "the provider's {} is not known yet; if it leads elsewhere, the apply stops here",
                code_list(changed)
            );
            self.diagnose(Diagnostic::warning(message).about(self.nodes[node].urn()));
        }
    }

    /// Whether two providers may well reach the same objects.
    pub(super) fn same_place(&self, one: Option<EntryId>, other: Option<EntryId>) -> bool {
        let entry = |id: Option<EntryId>| self.journal.entry(id?);
        match (entry(one), entry(other)) {
            _ if one == other => true,
            (Some(one), Some(other)) => {
                let rules = self.settings_of(one.urn.package());
                rules.place_changes(&one.object.inputs, &other.object.inputs).is_empty()
            }
            _ => false,
        }
    }
}

/// A secret setting that follows a replaced resource mostly has a new password in it, and the same
/// address. So until its value is known, nothing is deleted or shown as replaced for its sake.
pub(super) fn may_be_login(provider: &Entry, setting: &str) -> bool {
    provider.object.inputs.get(setting).is_some_and(Value::has_secret)
}

pub(super) fn moved_with(provider: &Urn) -> String {
    format!("its provider {} is replaced", provider.name())
}

fn unknown_place(provider: &Urn, changed: &[String], objects: &[Urn], doubt: &str) -> Diagnostic {
    let may_be_harmless = !changed.iter().any(|name| is_address(name));
    let (package, changed) = (provider.package(), code_list(changed));
    let message = format!(
        "with another {changed}, {package} may no longer reach the same objects: {}. {doubt}",
        list(objects.iter().map(Urn::address))
    );
    let error = Diagnostic::error(message)
        .hint("if they are in the same place, as with a new DNS name or a tunnel, add --provider-change=same-place")
        .hint("to create them in the new place and delete them from the old, add --provider-change=move; their data is not copied");
    if !may_be_harmless {
        return error;
    }
    error.hint(format!(
            "if {changed} can never lead elsewhere, list it in resmon.yaml under `providers`, `{package}`, `harmless_settings`"
        ))
}
