//! An object's place is the settings of the provider entry that it has an edge to.
//!
//! So that entry takes new settings only if they are known to reach the same objects. Otherwise
//! the run stops, or the provider is replaced: its old half then reaches the old objects until
//! they are deleted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::conventions::expects_reads;
use resmon_model::{Bearing, Edges, Entry, EntryId, Properties, Status, Urn, Value};
use resmon_problem::{Problem, Reason, Unproven};

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::rules::Purpose;
use crate::base::scheduler::Signal;
use crate::declared::declarations::Declarations;
use crate::declared::node::Impact;
use crate::options::Goal;
use crate::reading::evidence::Inquiries;
use crate::reading::presence::Presence;
use crate::scope::ProviderChange;

#[derive(Default)]
pub struct Places {
    pub presence: Presence,
    pub inquiries: Inquiries,
    /// The providers that this pass has replaced.
    replaced: HashSet<EntryId>,
    /// By provider: the objects that this pass has deleted, perhaps ahead of the provider's step.
    deleted: HashMap<EntryId, Vec<Urn>>,
    same_place_is_used: bool,
}

/// What new settings mean for the objects that the old ones reach.
pub enum Reach {
    /// Nothing that matters has changed, or cannot be told before the apply.
    Unchanged,
    /// These settings differ, and lead to the same objects.
    SamePlace(Vec<String>),
    Moved(Reason),
    /// Ask again after this.
    NotYet(Signal),
}

struct SettingsChange<'a> {
    /// The resource whose step it is.
    urn: &'a Urn,
    former: &'a Arc<Entry>,
    new: Arc<ProviderSpec>,
    /// The settings that may lead elsewhere.
    changed: Vec<String>,
    /// The one object that is to change hands, or `None` for all of the provider's.
    only: Option<&'a Entry>,
    /// Why it is a move unless the user or the evidence says otherwise.
    presumed_move: Option<Reason>,
}

impl Places {
    pub fn new(same_place_is_used: bool) -> Self {
        Self { same_place_is_used, ..Self::default() }
    }

    /// See `Findings::same_place_is_used`.
    pub fn same_place_is_used(&self) -> bool {
        self.same_place_is_used
    }

    pub fn provider_replaced(&mut self, old: EntryId) {
        self.replaced.insert(old);
    }

    /// Whether this pass has replaced the provider that the entry was made with.
    pub fn is_in_old_place(&self, entry: &Entry) -> bool {
        entry.edges.provider.is_some_and(|provider| self.replaced.contains(&provider))
    }

    pub fn entry_removed(&mut self, entry: &Entry) {
        if entry.owns_object()
            && let Some(provider) = entry.edges.provider
        {
            self.deleted.entry(provider).or_default().push(entry.urn.clone());
        }
    }

    /// For a provider that its plugin would let take `settings` in place. `edges` are its new ones.
    pub fn judge_new_settings(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        old: &Arc<Entry>,
        edges: &Edges,
        settings: &Properties,
    ) -> Fallible<Reach> {
        let rules = cx.rules.settings_of(old.urn.package());
        let changed = rules.place_changes(&old.object.inputs, settings);
        let source_of = |name: &str| replaced_source(cx, declared, old, edges, name);
        let has_new_server = settings
            .keys()
            .any(|it| rules.bearing(it) == Bearing::Place && source_of(it).is_some());
        let is_told = |name: &&String| {
            !may_be_login(old, name) || !settings.get(name).is_some_and(Value::has_unknown)
        };
        let presumed_move = (changed.iter().filter(is_told))
            .find_map(|name| Some(Reason::SettingFollows(name.clone(), source_of(name)?)));
        // A new server at the old address has none of the objects, and that is no surprise.
        if has_new_server {
            self.presence.confirm(cx, old.id);
        }
        if changed.is_empty() {
            return Ok(Reach::Unchanged);
        }
        let (urn, id) = (&old.urn, old.object.id.clone());
        let settings = cx.providers.completed(urn, settings.clone())?;
        let new = Arc::new(ProviderSpec { urn: urn.clone(), id, settings });
        let change = SettingsChange { urn, former: old, new, changed, only: None, presumed_move };
        self.judge(cx, declared, change)
    }

    /// For a resource that the program has given another provider, whose plugin has no objection.
    pub fn judge_new_provider(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        entry: &Entry,
        former: &Arc<Entry>,
        new: Arc<ProviderSpec>,
    ) -> Fallible<Reach> {
        let (rules, old) = (cx.rules.settings_of(new.urn.package()), &former.object.inputs);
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
        let presumed_move = if former.urn == new.urn {
            Some(Reason::ProviderReplaced(new.urn.clone()))
        } else {
            None
        };
        let (urn, only) = (&entry.urn, Some(entry));
        self.judge(cx, declared, SettingsChange { urn, former, new, changed, only, presumed_move })
    }

    fn judge(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        change: SettingsChange,
    ) -> Fallible<Reach> {
        let SettingsChange { urn, former, new, changed, only, presumed_move } = change;
        let objects: Vec<Urn> = match only {
            Some(entry) => vec![entry.urn.clone()],
            None => cx.journal.reached_by(former.id).map(|entry| entry.urn.clone()).collect(),
        };
        let users_word = cx.rules.scope().provider_change;
        let move_reason = match users_word {
            Some(ProviderChange::SamePlace) => None,
            Some(ProviderChange::Move) => Some(Reason::Moves(changed.clone())),
            None => presumed_move,
        };
        let is_unexplained = users_word.is_none() && move_reason.is_none();
        let package = new.urn.package();
        let refusal = |settings, objects, doubt| {
            Err(Problem::PlaceChanged { package: package.into(), settings, objects, doubt }.into())
        };
        if new.settings.values().any(Value::has_unknown) {
            if objects.is_empty() {
                return Ok(Reach::Unchanged);
            }
            if is_unexplained && cx.rules.purpose == Purpose::Preview {
                cx.warn(urn, Problem::PlaceUnknown(changed));
            }
            return Ok(move_reason.map_or(Reach::Unchanged, Reach::Moved));
        }
        if objects.is_empty() {
            return match self.deleted.get(&former.id) {
                Some(gone) if is_unexplained => {
                    refusal(changed, gone.clone(), Unproven::DeletedFirst)
                }
                _ => Ok(Reach::SamePlace(changed)),
            };
        }
        let not_yet = Reach::NotYet(Signal::Place(former.id));
        if users_word == Some(ProviderChange::SamePlace) {
            self.same_place_is_used |= only.is_none();
            let is_present = self.presence.is_confirmed(cx, declared, former.id, &new)?;
            return Ok(if is_present { Reach::SamePlace(changed) } else { not_yet });
        }
        let rules = cx.rules.settings_of(package);
        let only_credentials = changed.iter().all(|it| rules.bearing(it) == Bearing::Credential);
        let Some(evidence) = self.inquiries.evidence(cx, former, &new) else { return Ok(not_yet) };
        if evidence.proves_all()
            || only.is_some_and(|it| evidence.proves(it) || only_credentials && evidence.found(it))
        {
            return Ok(Reach::SamePlace(changed));
        }
        // A server that has just been made would not have them all.
        let is_implausible = users_word.is_none()
            && only.is_none()
            && evidence.finds_all()
            && expects_reads(package);
        if !is_implausible && let Some(reason) = move_reason {
            Ok(Reach::Moved(reason))
        } else if *cx.rules.goal() != Goal::Up {
            // A destroy or refresh only borrows the program's settings, and can do without them.
            Ok(Reach::Moved(Reason::None))
        } else {
            refusal(changed, objects, evidence.why_unproven())
        }
    }
}

/// The resource behind a provider's setting, if this run or an interrupted one has replaced it.
fn replaced_source(
    cx: &Cx,
    declared: &Declarations,
    old: &Entry,
    edges: &Edges,
    setting: &str,
) -> Option<Urn> {
    let is_renewed = |id: &&EntryId| {
        declared.graph.claimant(**id).is_some_and(|it| it.impact == Impact::Replaced)
    };
    let is_superseded =
        |id: &&EntryId| cx.journal.entry(**id).is_some_and(|it| it.status != Status::Live);
    let now = edges.properties.get(setting).into_iter().flatten().filter(is_renewed);
    let before = old.edges.properties.get(setting).into_iter().flatten().filter(is_superseded);
    cx.journal.urns(now.chain(before)).next().cloned()
}

/// A secret setting that follows a replaced resource mostly has a new password in it, and the same
/// address. So until its value is known, nothing is deleted or shown as replaced for its sake.
pub fn may_be_login(provider: &Entry, setting: &str) -> bool {
    provider.object.inputs.get(setting).is_some_and(Value::has_secret)
}
