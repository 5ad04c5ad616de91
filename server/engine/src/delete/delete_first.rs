//! Making room for a create: who else has to go when an entry is deleted ahead of its users.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Map, Properties, PropertyPath, Status, Value};
use resmon_problem::{Hint, Label, Obstruction, Problem, Reason, Upstream};

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::question::{Prior, Question};
use crate::base::response::{Assessment, ReplyTo, Response};
use crate::base::scheduler::Signal;
use crate::declared::declarations::Declarations;
use crate::delete::approve::{DeleteStatus, Facts, Ground, Objection, approve, check};
use crate::delete::removals::{Batch, Cause, Timing};
use crate::diff::describe;
use crate::findings::Veto;
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::reading::places::may_be_login;
use crate::scope::ProviderChange;

/// How many dependents are looked at behind those that stay, for each entry that goes. They do not
/// hold its object, so their order is not worth a search of a huge stack for each replacement.
const MOST_DISTANT: usize = 256;

/// The search for all that has to go. Nothing is locked meanwhile: if a dependent has moved by the
/// end, the node's step begins again.
pub struct DeleteFirst {
    node: NodeId,
    rule: Rule,
    going: Vec<(Arc<Entry>, Cause)>,
    going_ids: HashSet<EntryId>,
    /// Dependents to judge, each with the entry that it was reached from.
    queue: VecDeque<(EntryId, Arc<Entry>)>,
    judged: Vec<Arc<Entry>>,
    /// How many of `going` have had their distant dependents looked at.
    looked_behind: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// A dependent goes if an input that what is going feeds is planned to change, or is unknown,
    /// and that could force its replacement.
    Replacement,
    /// A dependent goes only if its known new inputs force its replacement.
    Conflict,
}

/// A search that waits for a provider's word on a dependent.
pub struct Inquiry {
    search: DeleteFirst,
    dependent: Arc<Entry>,
    used: Arc<Entry>,
    inputs: Properties,
}

pub enum Room {
    Asked(Box<Inquiry>),
    /// The step begins again after this.
    Wait(Signal),
    NeedsForecast,
    Outdated,
    /// Deleting first was only the provider's wish, and would cost too much.
    CreateFirst,
    /// Schedule these. The step begins again at once, or after the signal.
    Delete(Batch, Option<Signal>),
}

impl DeleteFirst {
    pub fn new(journal: &Journal, node: NodeId, rule: Rule, roots: Vec<(EntryId, Cause)>) -> Self {
        let (going, going_ids, queue, judged) = Default::default();
        let mut search = Self { node, rule, going, going_ids, queue, judged, looked_behind: 0 };
        for (id, cause) in roots {
            if let Some(root) = journal.entry(id) {
                search.add(journal, root.clone(), cause);
            }
        }
        search
    }

    fn add(&mut self, journal: &Journal, entry: Arc<Entry>, cause: Cause) {
        if self.going_ids.insert(entry.id) {
            self.queue.extend(journal.dependents(entry.id).map(|user| (user, entry.clone())));
            self.going.push((entry, cause));
        }
    }

    pub fn advance(
        mut self,
        cx: &mut Cx,
        declared: &Declarations,
        deletes: &dyn DeleteStatus,
    ) -> Fallible<Room> {
        while let Some((id, used)) = self.next(Facts::new(cx, declared, deletes)) {
            let facts = Facts::new(cx, declared, deletes);
            let Some(entry) = facts.journal.entry(id).cloned() else { continue };
            if entry.status == Status::Vacant || self.going_ids.contains(&id) {
                continue;
            }
            self.judged.push(entry.clone());
            let (edges, is_going) = (&entry.edges, |id: &EntryId| self.going_ids.contains(id));
            let is_bound = edges.provider.iter().chain(&edges.deleted_with).any(is_going);
            let has_inputs = matches!(entry.kind, Kind::Managed | Kind::Provider);
            let is_asked_for = facts.rules.options().replace_dependents_first
                && (entry.kind, entry.status) == (Kind::Managed, Status::Live);
            if deletes.is_scheduled(id) || is_leaving_with_users(facts, &entry) {
                let cause = Cause::new(Timing::OnDemand, Reason::Uses(used.urn.clone()));
                self.add(facts.journal, entry, cause);
            } else if self.rule == Rule::Conflict {
                if is_bound {
                    return Err(undecided(&used, &entry));
                } else if has_inputs {
                    return self.ask_with_new_inputs(cx, declared, entry, used);
                }
            } else if is_bound || edges.replace_with.iter().any(is_going) {
                let reason = Reason::GoesWith(Label::Resource(used.urn.clone()));
                self.add(facts.journal, entry, Cause::remade(reason, Vec::new()));
            } else if is_asked_for && !declared.selection.covers(&entry) {
                // As in Terraform, what the run leaves out stays, and a later run replaces it.
            } else if is_asked_for && declared.forecast.is_none() {
                return Ok(Room::NeedsForecast);
            } else if is_asked_for && let Some(cause) = self.replaced_anyway(facts, &entry) {
                self.add(facts.journal, entry, cause);
            } else if declared.forecast.as_ref().is_some_and(|it| it.undecided.matches(&entry.urn))
            {
                // It may turn out to need no change, so it waits for its own step.
            } else if has_inputs && edges.properties.values().flatten().any(is_going) {
                // Settings that are not stored may be waiting for this very replacement.
                if !cx.rules.plans_surveys() || cx.provider_for(&entry).is_ok() {
                    return self.ask_with_stored_inputs(cx, entry, used);
                }
            }
        }
        if let Some(locked) = self.judged.iter().find(|it| cx.scheduler.is_locked(it.id)) {
            return Ok(Room::Wait(Signal::Entry(locked.id)));
        }
        self.conclude(Facts::new(cx, declared, deletes))
    }

    fn next(&mut self, facts: Facts) -> Option<(EntryId, Arc<Entry>)> {
        let looks_behind =
            self.rule == Rule::Replacement && facts.rules.options().replace_dependents_first;
        while looks_behind && self.queue.is_empty() && self.looked_behind < self.going.len() {
            self.going[self.looked_behind].1.after = self.add_distant(facts);
            self.looked_behind += 1;
        }
        self.queue.pop_front()
    }

    /// Terraform's order holds through dependents that stay. Returns what goes behind those of the
    /// next entry.
    fn add_distant(&mut self, facts: Facts) -> Vec<EntryId> {
        let used = self.going[self.looked_behind].0.clone();
        let mut reached: Vec<EntryId> =
            facts.journal.dependents(used.id).take(MOST_DISTANT).collect();
        let (mut found, mut index) = (Vec::new(), 0);
        while let Some(&id) = reached.get(index) {
            index += 1;
            let Some(entry) = facts.journal.entry(id) else { continue };
            if self.going_ids.contains(&id) || facts.deletes.is_scheduled(id) {
                found.push(id);
            } else if entry.status == Status::Live
                && let Some(cause) = self.replaced_anyway(facts, entry)
            {
                self.judged.push(entry.clone());
                self.add(facts.journal, entry.clone(), cause);
                found.push(id);
            } else {
                let further = facts.journal.dependents(id).take(MOST_DISTANT - reached.len());
                let further: Vec<EntryId> = further.filter(|it| !reached.contains(it)).collect();
                reached.extend(further);
            }
        }
        found
    }

    /// The cause that the forecast has found for a dependent's own replacement, if it may go first.
    fn replaced_anyway(&self, facts: Facts, dependent: &Entry) -> Option<Cause> {
        let (reason, changes) = facts.declared.expected_of(dependent.id)?.deleted_first.clone()?;
        check(facts, dependent, Ground::MakesRoom { node: self.node, remade: true }).ok()?;
        // A forecast that an earlier pass made may be about an object that has been replaced since.
        facts.rules.object_predates_run(dependent).then(|| Cause::remade(reason, changes))
    }

    fn ask_with_stored_inputs(
        self,
        cx: &mut Cx,
        dependent: Arc<Entry>,
        used: Arc<Entry>,
    ) -> Fallible<Room> {
        let inputs = self.with_unknowns(&dependent.object.inputs, &dependent.edges.properties);
        let prior = Prior::of(&dependent, cx.provider_for(&dependent)?);
        cx.ask(ReplyTo::Step(self.node), Question::compare(prior, inputs.clone()));
        Ok(Room::Asked(Box::new(Inquiry { search: self, dependent, used, inputs })))
    }

    fn ask_with_new_inputs(
        self,
        cx: &mut Cx,
        declared: &Declarations,
        dependent: Arc<Entry>,
        used: Arc<Entry>,
    ) -> Fallible<Room> {
        let surveyed = match declared.survey().and_then(|it| it.entries.get(&dependent.id)) {
            Some(surveyed) if declared.selection.covers(&dependent) => surveyed,
            _ => return Err(undecided(&used, &dependent)),
        };
        let inputs = self.with_unknowns(&surveyed.inputs, &surveyed.feeds);
        let prior = Prior::of(&dependent, cx.provider_for(&dependent)?);
        cx.ask(ReplyTo::Step(self.node), Question::assess(&cx.journal, prior, inputs.clone()));
        Ok(Room::Asked(Box::new(Inquiry { search: self, dependent, used, inputs })))
    }

    /// Makes unknown each input that something which is going feeds.
    fn with_unknowns(&self, inputs: &Properties, feeds: &Map<Vec<EntryId>>) -> Properties {
        let mut inputs = inputs.clone();
        for (key, sources) in feeds {
            if sources.iter().any(|source| self.going_ids.contains(source))
                && let Some(value) = inputs.get_mut(key)
            {
                *value = Value::Unknown;
            }
        }
        inputs
    }

    fn conclude(self, facts: Facts) -> Fallible<Room> {
        let Self { node, rule, going, judged, .. } = self;
        let Facts { journal, declared, deletes, .. } = facts;
        let entries = || going.iter().map(|(entry, _)| entry);
        let is_current =
            |it: &Arc<Entry>| journal.entry(it.id).is_some_and(|now| Arc::ptr_eq(now, it));
        if !judged.iter().chain(entries()).all(is_current) {
            return Ok(Room::Outdated);
        }
        // An import that waits for the new object has not looked its own up yet.
        let may_be_imported = |entry: &Arc<Entry>| {
            entry.owns_object()
                && !declared.graph.is_claimed(entry.id)
                && (declared.imports.has_type_of(entry) || !declared.program.has_succeeded())
        };
        if rule == Rule::Replacement
            && declared.forecast.is_none()
            && entries().any(may_be_imported)
        {
            return Ok(Room::NeedsForecast);
        }
        let ground =
            |cause: &Cause| Ground::MakesRoom { node, remade: cause.replacement.is_some() };
        let vetoed =
            going.iter().find_map(|(entry, cause)| match check(facts, entry, ground(cause)) {
                Err(veto @ Objection::Vetoed(_)) => Some((entry, veto)),
                _ => None,
            });
        // A provider takes all its objects along, so only a sure clash is worth that.
        let is_rash =
            entries().skip(1).any(|it| it.kind == Kind::Provider && !deletes.is_scheduled(it.id))
                && !entries()
                    .next()
                    .is_some_and(|it| it.object.has_id_from_inputs(it.urn.type_token()));
        let is_only_suggested = rule == Rule::Replacement
            && declared.graph[node].registration.options.delete_before_replace.is_none();
        if is_only_suggested && (vetoed.is_some() || is_rash) {
            return Ok(Room::CreateFirst);
        }
        if let Some((entry, veto)) = vetoed {
            return refuse(entry, veto);
        }
        let has_own = entries().any(|entry| declared.graph[node].entry == Some(entry.id));
        let mut batch = Batch::new();
        for (entry, cause) in going {
            match approve(facts, &entry, ground(&cause)) {
                Ok(approved) => batch.push((approved, cause)),
                Err(objection) => return refuse(&entry, objection),
            }
        }
        // A step whose own entry is going waits for that anyway.
        let after = if has_own || rule == Rule::Replacement { None } else { Some(Signal::Quiet) };
        Ok(Room::Delete(batch, after))
    }
}

impl Inquiry {
    pub fn on_response(
        self,
        cx: &mut Cx,
        declared: &Declarations,
        deletes: &dyn DeleteStatus,
        response: Response,
    ) -> Fallible<Room> {
        let cause = match self.search.rule {
            Rule::Conflict => self.judge_by_new_inputs(response.assessment()?)?,
            Rule::Replacement => {
                let mut replace = response.verdict()?.replace;
                replace.extend(self.place_changes(cx));
                if !replace.is_empty() && declared.forecast.is_none() {
                    return Ok(Room::NeedsForecast);
                }
                if replace.is_empty() || self.is_expected_to_stay(declared, &replace)? {
                    None
                } else {
                    let upstream = Upstream::Replaced(Label::Resource(self.used.urn.clone()));
                    Some(Cause::remade(
                        Reason::CannotChange(replace, Some(upstream.into())),
                        Vec::new(),
                    ))
                }
            }
        };
        let Self { mut search, dependent, .. } = self;
        if let Some(cause) = cause {
            search.add(&cx.journal, dependent, cause);
        }
        search.advance(cx, declared, deletes)
    }

    /// A provider is replaced by a change of place too.
    fn place_changes(&self, cx: &Cx) -> Vec<PropertyPath> {
        let provider = &self.dependent;
        if provider.kind != Kind::Provider
            || cx.rules.scope().provider_change == Some(ProviderChange::SamePlace)
        {
            return Vec::new();
        }
        let settings = cx.rules.settings_of(provider.urn.package());
        let moved = settings.place_changes(&provider.object.inputs, &self.inputs).into_iter();
        moved.filter(|name| !may_be_login(provider, name)).map(PropertyPath::key).collect()
    }

    /// Whether the forecast shows that what is going will give the dependent nothing new at `paths`.
    fn is_expected_to_stay(
        &self,
        declared: &Declarations,
        paths: &[PropertyPath],
    ) -> Fallible<bool> {
        let (entry, going) = (&self.dependent, &self.search.going_ids);
        let Some(expected) = declared.expected_of(entry.id) else {
            return match declared.forecast.as_ref().and_then(|it| it.failure.clone()) {
                Some(failure) => Err(failure.hint(Hint::NeededToDecide(entry.urn.clone())).into()),
                None => Ok(false),
            };
        };
        let mut fed: Vec<_> = entry.edges.properties.iter().collect();
        fed.retain(|(_, sources)| sources.iter().any(|source| going.contains(source)));
        // A forecast in which a source stays has only its old outputs.
        let is_unforeseen = |source: &EntryId| {
            going.contains(source) && declared.expected_of(*source).is_some_and(|it| it.in_place)
        };
        if fed.iter().flat_map(|(_, sources)| *sources).any(is_unforeseen) {
            return Ok(false);
        }
        let forces = |name: &str| paths.iter().any(|path| path.first_key() == Some(name));
        if fed.iter().any(|(name, _)| forces(name)) {
            fed.retain(|(name, _)| forces(name));
        }
        let is_unchanged = |name| match (entry.object.inputs.get(name), expected.inputs.get(name)) {
            (Some(old), Some(new)) => old.same_as(new),
            (old, new) => old.is_none() && new.is_none(),
        };
        Ok(expected.in_place || fed.iter().all(|(name, _)| is_unchanged(name)))
    }

    fn judge_by_new_inputs(&self, assessment: Assessment) -> Fallible<Option<Cause>> {
        let (Assessment { inputs, verdict }, old) = (assessment, &self.dependent.object);
        if verdict.replace.is_empty() {
            return Ok(None);
        }
        let surely_changes = |key: &str| {
            let new = inputs.sent.get(key).unwrap_or(&Value::Null);
            !new.has_unknown() && !new.same_as(old.inputs.get(key).unwrap_or(&Value::Null))
        };
        let mut sure = verdict.replace.clone();
        sure.retain(|path| path.first_key().is_some_and(surely_changes));
        if sure.is_empty() {
            return Err(undecided(&self.used, &self.dependent));
        }
        let upstream = Upstream::DeletedFirst(self.used.urn.clone());
        let changes = describe(old, &inputs.stored(), &verdict);
        Ok(Some(Cause::remade(Reason::CannotChange(sure, Some(upstream.into())), changes)))
    }
}

pub fn is_leaving_with_users(facts: Facts, entry: &Entry) -> bool {
    let is_leaving = |id| {
        facts
            .journal
            .entry(id)
            .is_some_and(|it| it.status == Status::Vacant || facts.may_go_early(it))
    };
    facts.may_go_early(entry)
        && facts.journal.with_dependents([entry.id], |_| true).into_iter().all(is_leaving)
}

fn refuse(entry: &Entry, objection: Objection) -> Fallible<Room> {
    let obstruction = match objection {
        Objection::Vetoed(Veto::CreatesFirst) => Obstruction::CreatesFirst,
        Objection::Vetoed(Veto::Imported) => Obstruction::Imported,
        Objection::Vetoed(Veto::ImportedElsewhere) => Obstruction::ImportedElsewhere,
        Objection::Protected => Obstruction::Protected,
        Objection::LeftOut => Obstruction::LeftOut,
        Objection::StepIsOver => Obstruction::StepIsOver,
        Objection::HolderLeftOut(holder) => return Err(Problem::HolderLeftOut(holder).into()),
        Objection::DeleteFailed => return Err(Failure::Skipped),
        Objection::NotShown(_) | Objection::Prevented => return Err(objection.error(entry).into()),
        // It was leaving when the search reached it, and is not surely so any more.
        _ => return Ok(Room::Outdated),
    };
    Err(Problem::CannotDeleteFirst(entry.urn.clone(), obstruction).into())
}

fn undecided(leaving: &Entry, user: &Entry) -> Failure {
    Problem::ConflictUndecided { leaving: leaving.urn.clone(), user: user.urn.clone() }.into()
}
