//! Clearing the way for a create: who else has to go when an entry is deleted ahead of its users.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Properties, PropertyPath, Status, Value};

use super::removal::{Cause, Timing};
use crate::pass::forecast::{Planned, Veto};
use crate::pass::intake::Activity;
use crate::pass::node::{NodeId, Phase};
use crate::pass::places::may_be_login;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::steps::{Assessment, describe};
use crate::pass::{Beside, Pass, Signal};
use crate::text::{code_list, state_command};
use crate::{Diagnostic, PropertyChange, ProviderChange};

/// Nothing is locked while it is worked out. If a dependent has moved by the end, it starts over.
struct Clearing {
    node: NodeId,
    rule: Rule,
    going: Vec<(Arc<Entry>, Cause)>,
    going_ids: HashSet<EntryId>,
    /// Dependents to judge, each with the entry that it was reached from.
    queue: VecDeque<(EntryId, Arc<Entry>)>,
    judged: Vec<Arc<Entry>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// A dependent goes if an input that what is going feeds is planned to change, or is unknown,
    /// and that could force its replacement.
    Replacement,
    /// A dependent goes only if its known new inputs force its replacement.
    Conflict,
}

impl Pass {
    /// Deletes the old half of a replacement first. The node's step then begins again, and creates.
    pub(in crate::pass) fn clear_for_replacement(
        &mut self,
        id: NodeId,
        old: EntryId,
        reason: String,
        changes: Vec<PropertyChange>,
    ) -> Fallible {
        // A program that is still running may yet crash, and one that crashes deletes nothing.
        if self.nodes[id].request.is_none() && !self.program.examined {
            self.park(id, Signal::Program);
            return Ok(());
        }
        let users = || {
            let users = self.journal.dependents(old).filter_map(|user| self.journal.entry(user));
            users.filter(|user| user.status == Status::Live && user.kind != Kind::Component)
        };
        let may_yet_come = |user: &Arc<Entry>| {
            !self.nodes.claims.contains_key(&user.id)
                && self.program.activity != Activity::Succeeded
        };
        if self.knowledge.forecast.is_none() && users().any(may_yet_come) {
            self.await_forecast(id);
            return Ok(());
        }
        let moving = users().any(|user| self.is_moving_from(user, id));
        if moving && !std::mem::replace(&mut self.nodes[id].progress.yielded, true) {
            self.park(id, Signal::Quiet);
            return Ok(());
        }
        self.clear(
            id,
            Rule::Replacement,
            vec![(old, Cause { replacement: Some(changes), ..Cause::new(Timing::Early, reason) })],
        )
    }

    /// Whether `user` has yet to take a step that, as the program now stands, owes nothing to `id`.
    fn is_moving_from(&self, user: &Entry, id: NodeId) -> bool {
        let urn = self.nodes[id].urn();
        match self.nodes.claims.get(&user.id).map(|user| &self.nodes[*user]) {
            Some(user) => {
                !matches!(user.phase, Phase::Done(_) | Phase::Failed)
                    && user.needs.iter().all(|need| need.urn != *urn)
            }
            None => self.planned(user.id).is_some_and(|planned| !planned.needs.contains(urn)),
        }
    }

    fn planned(&self, id: EntryId) -> Option<&Planned> {
        self.knowledge.forecast.as_ref()?.planned.get(&id)
    }

    fn await_forecast(&mut self, id: NodeId) {
        self.want_beside(Beside::Forecast);
        self.park(id, Signal::Program);
    }

    pub(super) fn clear_for_conflict(
        &mut self,
        id: NodeId,
        roots: Vec<(EntryId, Cause)>,
    ) -> Fallible {
        self.clear(id, Rule::Conflict, roots)
    }

    fn clear(&mut self, node: NodeId, rule: Rule, roots: Vec<(EntryId, Cause)>) -> Fallible {
        let (going, going_ids, queue, judged) = Default::default();
        let mut clearing = Box::new(Clearing { node, rule, going, going_ids, queue, judged });
        for (id, cause) in roots {
            self.journal
                .entry(id)
                .into_iter()
                .for_each(|root| self.condemn(&mut clearing, root.clone(), cause.clone()));
        }
        self.judge_next(clearing)
    }

    fn condemn(&self, clearing: &mut Clearing, entry: Arc<Entry>, cause: Cause) {
        if clearing.going_ids.insert(entry.id) {
            clearing.queue.extend(
                self.journal.dependents(entry.id).map(|dependent| (dependent, entry.clone())),
            );
            clearing.going.push((entry, cause));
        }
    }

    fn judge_next(&mut self, mut clearing: Box<Clearing>) -> Fallible {
        while let Some((id, used)) = clearing.queue.pop_front() {
            let undecided = |entry: &&Arc<Entry>| {
                entry.status != Status::Vacant && !clearing.going_ids.contains(&entry.id)
            };
            let Some(entry) = self.journal.entry(id).filter(undecided).cloned() else { continue };
            clearing.judged.push(entry.clone());
            let going = |id: &EntryId| clearing.going_ids.contains(id);
            let bound = entry.edges.provider.iter().chain(&entry.edges.deleted_with).any(going);
            let name = used.urn.name();
            if self.deletes.dooms(id) || self.only_leavers_above(&entry) {
                self.condemn(
                    &mut clearing,
                    entry,
                    Cause::new(
                        Timing::Early,
                        format!("it is leaving, and uses {name}, which goes first"),
                    ),
                );
            } else if bound && clearing.rule == Rule::Conflict {
                return Err(cannot_tell(&used, &entry));
            } else if bound
                || clearing.rule == Rule::Replacement && entry.edges.replace_with.iter().any(going)
            {
                self.condemn(
                    &mut clearing,
                    entry,
                    replaced(format!("it goes with {name}, which is replaced"), Vec::new()),
                );
            } else if matches!(entry.kind, Kind::Managed | Kind::Provider) {
                match clearing.rule {
                    Rule::Replacement if !entry.edges.properties.values().flatten().any(going) => {}
                    Rule::Replacement => return self.judge_by_stored_inputs(clearing, entry, used),
                    Rule::Conflict => return self.judge_by_new_inputs(clearing, entry, used),
                }
            }
        }
        self.conclude(*clearing)
    }

    fn only_leavers_above(&self, entry: &Entry) -> bool {
        let leaving = |id| {
            self.journal
                .entry(id)
                .is_some_and(|it| it.status == Status::Vacant || self.may_go_early(it))
        };
        self.may_go_early(entry)
            && self.journal.with_dependents([entry.id], |_| true).into_iter().all(leaving)
    }

    fn judge_by_stored_inputs(
        &mut self,
        mut clearing: Box<Clearing>,
        entry: Arc<Entry>,
        used: Arc<Entry>,
    ) -> Fallible {
        let inputs =
            blanked(entry.object.inputs.clone(), &entry.edges.properties, &clearing.going_ids);
        let subject = self.subject_of(&entry)?;
        self.compare(Owner::Node(clearing.node), subject, inputs.clone(), move |pass, verdict| {
            let replace = pass.would_not_survive(&entry, &inputs, verdict?.replace);
            if !replace.is_empty() && pass.knowledge.forecast.is_none() {
                pass.await_forecast(clearing.node);
                return Ok(());
            }
            if !replace.is_empty()
                && !pass.is_planned_to_stay(&entry, &replace, &clearing.going_ids)?
            {
                let reason = format!(
                    "{} cannot change in place, and follows {}, which is replaced",
                    code_list(replace),
                    used.urn.name()
                );
                pass.condemn(&mut clearing, entry, replaced(reason, Vec::new()));
            }
            pass.judge_next(clearing)
        });
        Ok(())
    }

    /// The paths that force a replacement. A provider is replaced by a change of place too.
    fn would_not_survive(
        &self,
        entry: &Entry,
        inputs: &Properties,
        mut replace: Vec<PropertyPath>,
    ) -> Vec<PropertyPath> {
        let stays = self.setup.options.scope.provider_change == Some(ProviderChange::SamePlace);
        if entry.kind == Kind::Provider && !stays {
            let moved =
                self.settings_of(entry.urn.package()).place_changes(&entry.object.inputs, inputs);
            let moved = moved.into_iter().filter(|name| !may_be_login(entry, name));
            replace.extend(moved.map(PropertyPath::key));
        }
        replace
    }

    /// Whether the forecast shows that what is going will give the dependent nothing new at `paths`.
    fn is_planned_to_stay(
        &self,
        entry: &Entry,
        paths: &[PropertyPath],
        going: &HashSet<EntryId>,
    ) -> Fallible<bool> {
        let Some(planned) = self.planned(entry.id) else {
            let failure = self.knowledge.forecast.as_ref().and_then(|it| it.failure.clone());
            return failure.map_or(Ok(false), |failure| {
                let hint = format!(
                    "without it, whether {} has to be deleted first cannot be told",
                    entry.urn
                );
                Err(failure.hint(hint).into())
            });
        };
        let mut fed: Vec<_> = entry.edges.properties.iter().collect();
        fed.retain(|(_, sources)| sources.iter().any(|source| going.contains(source)));
        // A forecast in which a source stays has only its old outputs.
        let is_foreseen = |source: &EntryId| {
            !going.contains(source) || !self.planned(*source).is_some_and(|it| it.survives)
        };
        if !fed.iter().flat_map(|(_, sources)| *sources).all(is_foreseen) {
            return Ok(false);
        }
        let forces = |name: &str| paths.iter().any(|path| path.first_key() == Some(name));
        if fed.iter().any(|(name, _)| forces(name)) {
            fed.retain(|(name, _)| forces(name));
        }
        let is_unchanged =
            |name: &str| match (entry.object.inputs.get(name), planned.inputs.get(name)) {
                (Some(old), Some(new)) => old.same_as(new),
                (old, new) => old.is_none() && new.is_none(),
            };
        Ok(planned.survives || fed.iter().all(|(name, _)| is_unchanged(name)))
    }

    /// Why the program does not let a dependent be deleted first, as far as that is known.
    pub(super) fn veto_of(&self, entry: &Entry) -> Option<Veto> {
        let surveyed = || self.knowledge.census.as_ref()?.entries.get(&entry.id)?.veto;
        match self.nodes.claims.get(&entry.id) {
            Some(node) => Veto::of(&self.nodes[*node].registration),
            None if self.planned(entry.id).is_none() && self.is_taken_over(entry) => {
                Some(Veto::TakenOver)
            }
            None => self.planned(entry.id).and_then(|it| it.veto).or_else(surveyed),
        }
    }

    fn judge_by_new_inputs(
        &mut self,
        mut clearing: Box<Clearing>,
        entry: Arc<Entry>,
        used: Arc<Entry>,
    ) -> Fallible {
        let declared =
            self.knowledge.census.as_ref().and_then(|census| census.entries.get(&entry.id));
        let declared = declared
            .filter(|_| self.selection.covers(&entry))
            .ok_or_else(|| cannot_tell(&used, &entry))?;
        let inputs = blanked(declared.inputs.clone(), &declared.feeds, &clearing.going_ids);
        let subject = self.subject_of(&entry)?;
        self.assess(Owner::Node(clearing.node), subject, inputs, move |pass, assessment| {
            let Assessment { inputs, verdict } = assessment?;
            let surely_changed = |key: &str| {
                let (old, new) = (
                    entry.object.inputs.get(key).unwrap_or(&Value::Null),
                    inputs.sent.get(key).unwrap_or(&Value::Null),
                );
                !new.has_unknown() && !new.same_as(old)
            };
            let sure: Vec<_> = verdict
                .replace
                .iter()
                .filter(|path| path.first_key().is_some_and(surely_changed))
                .collect();
            if !sure.is_empty() {
                let changes = describe(&entry.object, &inputs.stored(), &verdict);
                let reason = format!(
                    "{} cannot change in place, and it uses {}, which goes first",
                    code_list(sure),
                    used.urn.name()
                );
                pass.condemn(&mut clearing, entry, replaced(reason, changes));
            } else if !verdict.replace.is_empty() {
                return Err(cannot_tell(&used, &entry));
            }
            pass.judge_next(clearing)
        });
        Ok(())
    }

    fn conclude(&mut self, Clearing { node, rule, going, judged, .. }: Clearing) -> Fallible {
        let stale = |entry: &&Arc<Entry>| {
            !self.journal.entry(entry.id).is_some_and(|now| Arc::ptr_eq(now, entry))
        };
        if let Some(busy) = judged.iter().find(|entry| self.busy.contains(&entry.id)) {
            self.park(node, Signal::Entry(busy.id));
            return Ok(());
        } else if judged
            .iter()
            .chain(going.iter().map(|(entry, _)| entry))
            .any(|entry| stale(&entry))
        {
            self.restart(node);
            return Ok(());
        }
        let own_entry = self.nodes[node].entry;
        // An import that waits for the new object has not looked its own up yet.
        let may_be_imported = |(entry, _): &(Arc<Entry>, Cause)| {
            entry.owns_object()
                && !self.nodes.claims.contains_key(&entry.id)
                && (self.nodes.objects.has_type_of(entry)
                    || self.program.activity != Activity::Succeeded)
        };
        let is_unforeseen = rule == Rule::Replacement && self.knowledge.forecast.is_none();
        if is_unforeseen && going.iter().any(may_be_imported) {
            self.await_forecast(node);
            return Ok(());
        }
        let veto_of = |entry: &Entry| {
            let is_deleted = entry.owns_object() && !entry.options.retain_on_delete;
            self.veto_of(entry).filter(|_| {
                is_deleted && own_entry != Some(entry.id) && !self.deletes.dooms(entry.id)
            })
        };
        let vetoed = going.iter().find_map(|(entry, _)| Some((entry, veto_of(entry)?)));
        // A provider takes all its objects along, so only a sure clash is worth that.
        let takes_provider = going
            .iter()
            .skip(1)
            .any(|(it, _)| it.kind == Kind::Provider && !self.deletes.dooms(it.id));
        let would_clash =
            |(root, _): &(Arc<Entry>, Cause)| root.object.has_id_from_inputs(root.urn.type_token());
        let is_suggested = rule == Rule::Replacement
            && self.nodes[node].registration.options.delete_before_replace.is_none();
        let is_rash = takes_provider && !going.first().is_some_and(would_clash);
        if is_suggested && (vetoed.is_some() || is_rash) {
            self.nodes[node].progress.creates_first = true;
            self.restart(node);
            return Ok(());
        } else if let Some((entry, veto)) = vetoed {
            return Err(vetoed_by(entry, veto));
        }
        for (entry, _) in &going {
            let refusal = |why: &str| {
                Diagnostic::error(format!(
                    "to delete first, {} would have to go too, but it {why}",
                    entry.urn
                ))
            };
            let claimant = self
                .nodes
                .claims
                .get(&entry.id)
                .filter(|claimant| **claimant != node)
                .map(|id| &self.nodes[*id]);
            if self.deletes.has_failed(entry.id) {
                return Err(Trouble::Withdrawn);
            } else if entry.options.protect {
                return Err(refusal("is protected")
                    .hint(format!(
                        "if that is meant, run {}",
                        state_command("unprotect", &entry.urn, "")
                    ))
                    .into());
            } else if self.nodes[node].entry != Some(entry.id) && !self.selection.covers(entry) {
                return Err(refusal("is left out of this run")
                    .hint("target that too, or add --target-dependents")
                    .into());
            } else if claimant
                .is_some_and(|claimant| matches!(claimant.phase, Phase::Failed | Phase::Done(_)))
            {
                return Err(refusal("could not be created again in this run").into());
            }
            let left_out = |id| {
                self.journal.entry(id).filter(|it| it.id != entry.id && !self.selection.covers(it))
            };
            let holder = self.journal.holders(entry.id).find_map(left_out).cloned();
            if let Some(holder) = holder {
                let message = format!(
                    "to delete first, the link of {} would have to be set back, but it is left out of this run",
                    holder.urn
                );
                return Err(Diagnostic::error(message).hint("include that too").into());
            }
            self.permit_destroy(entry)?;
        }
        let own = going.iter().any(|(entry, _)| self.nodes[node].entry == Some(entry.id));
        going.into_iter().for_each(|(entry, cause)| self.schedule(entry.id, cause));
        if own || rule == Rule::Replacement {
            self.restart(node)
        } else {
            self.park(node, Signal::Quiet)
        }
        Ok(())
    }
}

fn vetoed_by(entry: &Entry, veto: Veto) -> Trouble {
    let (why, hint) = match veto {
        Veto::CreatesFirst => {
            ("has `delete_before_replace` turned off", "if it may go first, remove that option")
        }
        Veto::Imported => {
            ("is imported or read", "if it may be made anew, remove its import option")
        }
        Veto::TakenOver => (
            "is imported or read under another name",
            "replace in a later run than that import, or remove the import option to have both made anew",
        ),
    };
    let message = format!("to delete first, {} would have to go too, but it {why}", entry.urn);
    Diagnostic::error(message).hint(hint).into()
}

fn replaced(reason: String, changes: Vec<PropertyChange>) -> Cause {
    Cause { replacement: Some(changes), ..Cause::new(Timing::Early, reason) }
}

/// Makes unknown each input that one of `going` feeds.
fn blanked<'a>(
    mut inputs: Properties,
    feeds: impl IntoIterator<Item = (&'a String, &'a Vec<EntryId>)>,
    going: &HashSet<EntryId>,
) -> Properties {
    for (key, _) in
        feeds.into_iter().filter(|(_, sources)| sources.iter().any(|source| going.contains(source)))
    {
        inputs.get_mut(key).into_iter().for_each(|value| *value = Value::Unknown);
    }
    inputs
}

fn cannot_tell(leaver: &Entry, user: &Entry) -> Trouble {
    let message = format!(
        "its create met a conflict, and {} may be in the way; but {} uses that, and whether it would have to go too cannot be told yet",
        leaver.urn, user.urn
    );
    let command = state_command("pend-delete", &leaver.urn, "--with-dependents");
    Diagnostic::error(message)
        .hint(format!("to delete both first, and make again what is declared, run {command}"))
        .into()
}
