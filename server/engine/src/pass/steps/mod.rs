//! A node's step, from its needs being met to its outputs being known.
//!
//! A step that has to wait half-way lets go of its entry and begins again from the top, so there is
//! no half-made decision to go stale.

mod assess;
mod create;
mod existing;
mod external;
mod secrets;
mod simple;
mod slips;
mod update;

use std::sync::Arc;

pub(super) use assess::{Assessment, Subject, Verdict, describe, loosely_overlap};
use resmon_model::call::{Request, Retype};
use resmon_model::{
    Edges, Entry, EntryId, Kind, Link, Object, Options, Properties, PropertyPath, Status, Value,
};
pub(super) use secrets::{sealed, with_marks_of};

pub(super) use update::Revision;

use super::deletes::Conflict;
use super::evaluate::{Ahead, Names};
use super::needs::{Need, Via};
use super::node::{Fate, NodeId, Outputs, Phase, Role};
use super::report::{Fallible, Owner};
use super::{Halt, Pass, Signal, Task};
use crate::expr::EvalError;
use crate::{Action, Answer, Diagnostic, PassKind, Step, StepStatus};

/// What a step remembers when it begins again.
#[derive(Default)]
pub(super) struct Progress {
    /// The entry that it has made busy.
    holds: Option<EntryId>,
    /// Why it must be replaced, if that was decided elsewhere.
    pub forced: Option<String>,
    /// The plan has allowed its create.
    permitted: bool,
    /// Its step has been reported as a move or an import, so "same" would be noise.
    pub reported: bool,
    /// Its create was in doubt, and has failed again.
    pub retried: bool,
    /// Its entry is one that this pass found or took over, so nothing forces its replacement.
    pub adopted: bool,
    /// The program has been given its outputs.
    pub answered: bool,
    /// The run's targets leave it out.
    pub left_alone: bool,
    /// It has given the users of its old object time to move away.
    pub yielded: bool,
    /// Its object has been read, because something that it depends on is gone.
    pub read_again: bool,
    /// The other members of its cycle that it has had read.
    pub read_ahead: Vec<EntryId>,
    /// It has another provider, which has been found to reach its object.
    placed: bool,
    /// The settings in which that one differs.
    new_settings: Vec<String>,
    /// Its old object cannot be deleted first, because of a dependent's options.
    pub creates_first: bool,
    /// Its create is not the one that an earlier run left in doubt.
    pub differs_from_doubt: bool,
    pub conflict: Option<Box<Conflict>>,
    /// The deletes that it waits for.
    pub awaited: Option<Vec<EntryId>>,
}

/// A stored resource as the program wants it now.
pub(super) struct Work {
    pub node: NodeId,
    pub inputs: Properties,
    pub links: Vec<Link>,
    pub names: Names,
    pub edges: Edges,
    pub options: Options,
}

impl Pass {
    pub(super) fn start(&mut self, id: NodeId) -> Fallible {
        let successor =
            self.halt == Some(Halt::Failed) && self.deletes.awaits_successor(self.nodes[id].urn());
        if self.halt.is_some() && !successor {
            return Ok(());
        }
        let targeted = self.is_targeted(id);
        match self.nodes[id].role.clone() {
            Role::Stored(_) if self.wait_for_entry(id) => Ok(()),
            Role::Stored(_) if !targeted => {
                self.leave_alone(id);
                Ok(())
            }
            Role::Stored(kind) => self.start_stored(id, kind),
            Role::Function => self.call_function(id),
            Role::Local | Role::Await | Role::Export | Role::Outputs(_) | Role::FindProvider(_) => {
                self.pass_through(id)
            }
            Role::Slot => self.open_slot(id),
            Role::Fill => self.fill_slot(id),
            Role::Gone { .. } => self.await_deletes(id),
        }
    }

    pub(super) fn wait_for_entry(&mut self, id: NodeId) -> bool {
        let taken = self.nodes[id]
            .entry
            .filter(|entry| self.busy.contains(entry) || self.deletes.dooms(*entry));
        taken.map(|entry| self.park(id, Signal::Entry(entry))).is_some()
    }

    fn start_stored(&mut self, id: NodeId, kind: Kind) -> Fallible {
        self.check_untargeted_needs(id)?;
        if self.read_ahead(id) || self.consult_followers(id) {
            return Ok(());
        }
        let names = self.live_entry(id).map(|live| live.names.clone()).unwrap_or_default();
        let Some(work) = self.draw_up(id, &names)? else { return Ok(()) };
        if let Some(entry) = self.nodes[id].entry {
            self.busy.insert(entry);
            self.nodes[id].progress.holds = Some(entry);
            self.note_planned(id, entry, &work.inputs, false);
        }
        if let Some(old) = self.live_entry(id).filter(|old| self.changes_type(id, old)) {
            return self.retype(id, old);
        }
        self.follow_alias(id);
        self.note_earlier_import(&work);
        let stored = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry));
        let stored = stored.filter(|stored| {
            (self.kind, kind, stored.kind) == (PassKind::Survey, Kind::Managed, Kind::Managed)
        });
        if let Some(stored) = stored.cloned() {
            return self.survey_existing(work, &stored);
        }
        match (kind, self.live_entry(id)) {
            (Kind::Component, _) => self.record_component(work),
            (Kind::External, _) => self.read_external(work),
            (Kind::Managed, live) if self.wants_import(&work, live.as_deref()) => self.import(work),
            (Kind::Managed, Some(live)) if self.may_be_harmed(id, &live) => {
                self.read_survivor(id, live)
            }
            (_, Some(live)) => self.reconsider(work, live),
            (_, None) => self.create_new(work),
        }
    }

    /// The node's entry, if it has an object of the kind that the program wants.
    pub(super) fn live_entry(&self, id: NodeId) -> Option<Arc<Entry>> {
        let entry = self.journal.entry(self.nodes[id].entry?)?;
        (entry.status == Status::Live && self.nodes[id].is(entry.kind)).then(|| entry.clone())
    }

    /// `None` if the node has gone back to waiting.
    fn draw_up(&mut self, id: NodeId, kept: &Names) -> Fallible<Option<Box<Work>>> {
        let work = self.work_for(id, Ahead::Initial, kept);
        let Some(work) = self.or_wait(id, work)? else { return Ok(None) };
        self.remember_inputs(id, &work.inputs);
        let unknown = work.inputs.iter().find(|(_, value)| value.has_unknown());
        let is_real = !self.is_dry() && !self.nodes[id].is(Kind::Component);
        if let Some((key, _)) = unknown.filter(|_| is_real) {
            let hint = "it comes from a resource that this run leaves out, or from a callback that did not run";
            return Err(Diagnostic::error(format!("its input `{key}` is unknown"))
                .hint(hint)
                .into());
        }
        Ok(Some(work))
    }

    pub(super) fn work_for(
        &self,
        id: NodeId,
        ahead: Ahead,
        kept: &Names,
    ) -> Result<Box<Work>, EvalError> {
        let node = &self.nodes[id];
        let given = &node.registration.options;
        let mut evaluator = self.evaluator(id, ahead, kept);
        let mut inputs = evaluator.inputs()?;
        let trigger = given
            .replacement_trigger
            .as_ref()
            .map(|trigger| evaluator.input("replacement_trigger", trigger));
        let options = Options {
            protect: node.placement.protect,
            retain_on_delete: node.placement.retain_on_delete,
            delete_before_create: given.delete_before_create,
            ignore_changes: given.ignore_changes.clone(),
            replace_on_changes: given.replace_on_changes.clone(),
            replacement_trigger: trigger.transpose()?.unwrap_or_default(),
            secret_outputs: given.secret_outputs.clone(),
            import_id: given.import_id.clone(),
            timeouts: given.timeouts,
            hooks: given.hooks.clone(),
        };
        if options.replacement_trigger.has_unknown() && !self.is_dry() {
            return Err(EvalError::Invalid("its replacement trigger is unknown".into()));
        }
        let links = self.links_of(id, &mut inputs, kept)?;
        Ok(Box::new(Work {
            node: id,
            inputs,
            links,
            names: evaluator.names,
            edges: self.edges_of(id),
            options,
        }))
    }

    /// The inputs of a node that has no entry. `None` if it has gone back to waiting.
    pub(super) fn plain_inputs(&mut self, id: NodeId) -> Fallible<Option<Properties>> {
        let inputs = self.evaluator(id, Ahead::Initial, &Names::new()).inputs();
        let inputs = self.or_wait(id, inputs)?;
        inputs.iter().for_each(|inputs| self.remember_inputs(id, inputs));
        Ok(inputs)
    }

    fn remember_inputs(&mut self, id: NodeId, inputs: &Properties) {
        if self.kind == PassKind::Survey || self.nodes[id].member.is_some() {
            self.nodes[id].given = Some(inputs.clone());
        }
    }

    /// An evaluation that went through a resource reference may find one more thing to wait for.
    pub(super) fn or_wait<T>(
        &mut self,
        id: NodeId,
        result: Result<T, EvalError>,
    ) -> Fallible<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(EvalError::Invalid(message)) => Err(Diagnostic::error(message).into()),
            Err(EvalError::Needs(urn))
                if self.is_relinking(id)
                    || self.nodes[id].needs.iter().any(|need| need.cut && need.urn == urn) =>
            {
                Err(Diagnostic::error(format!("it reads {urn}, which cannot come before it"))
                    .into())
            }
            Err(EvalError::Needs(urn)) => {
                let via = Via::Read {
                    at: PropertyPath::default(),
                    path: PropertyPath::default(),
                    deferred: false,
                };
                self.let_go(id);
                self.nodes.unstart(id, Need::new(&urn, via));
                self.tasks.push_back(Task::Node(id));
                Ok(None)
            }
        }
    }

    fn changes_type(&self, id: NodeId, old: &Entry) -> bool {
        old.kind == Kind::Managed
            && old.urn.type_token() != self.nodes[id].urn().type_token()
            && self.kind != PassKind::Survey
    }

    /// Has the provider convert the record, for an alias from another type. The step then begins again.
    fn retype(&mut self, id: NodeId, old: Arc<Entry>) -> Fallible {
        let (urn, provider) = (self.nodes[id].urn().clone(), self.provider_of(id)?);
        let retype = Retype { urn, from: old.urn.clone(), prior: old.object.clone() };
        self.ask(
            Owner::Node(id),
            &provider,
            Request::Retype(retype),
            move |pass, new: Option<Object>| {
                let new = new.ok_or_else(|| {
                    Diagnostic::error("its provider lost it in changing its type")
                })?;
                pass.journal.observe(old.id, pass.as_read(&old, new));
                pass.follow_alias(id);
                pass.restart(id);
                Ok(())
            },
        );
        Ok(())
    }

    /// Whether a preview lacks a value that decides what becomes of the resource.
    fn is_undecided(&mut self, work: &Work) -> bool {
        let unknown = |values: &Properties| values.values().any(Value::has_unknown);
        unknown(&work.inputs)
            || work.options.replacement_trigger.has_unknown()
            || self.provider_of(work.node).is_ok_and(|provider| unknown(&provider.settings))
    }

    /// The entry takes its new URN first, so that everything after is as for any other.
    fn follow_alias(&mut self, id: NodeId) {
        let urn = self.nodes[id].urn().clone();
        let Some(old) = self.nodes[id]
            .entry
            .and_then(|entry| self.journal.entry(entry))
            .filter(|old| old.urn != urn)
        else {
            return;
        };
        let (entry, reason) = (old.id, format!("it was {}", old.urn.address()));
        self.rename_doubt(&old.urn.clone(), &urn);
        self.journal.edit(entry, |entry| entry.urn = urn);
        let step = self.step_for(id, Action::Move, reason);
        self.close_step(step, StepStatus::Done);
        self.nodes[id].progress.reported = true;
    }

    /// The entry that `work` describes, for an object that is yet to be made.
    fn entry_for(&self, work: &Work, id: EntryId, object: Object) -> Entry {
        let node = &self.nodes[work.node];
        let kind = if let Role::Stored(kind) = node.role { kind } else { Kind::Component };
        Entry {
            edges: work.edges.clone(),
            links: work.links.clone(),
            options: work.options.clone(),
            names: work.names.clone(),
            born: self.journal.next_version(),
            config_keys: self.config_keys(node.urn(), &work.inputs),
            ..Entry::new(id, node.urn().clone(), kind, object)
        }
    }

    /// The same for an object that stays.
    fn revised(&self, work: &Work, old: &Entry, object: Object) -> Entry {
        let mut entry = Entry { born: old.born, ..self.entry_for(work, old.id, object) };
        entry.options.import_id = entry.options.import_id.or_else(|| old.options.import_id.clone());
        entry
    }

    /// The id for a node's next entry: a vacant one's place, or that of a create in doubt.
    fn next_entry_id(&mut self, id: NodeId) -> EntryId {
        let node = &self.nodes[id];
        let vacant = node
            .entry
            .filter(|old| self.journal.entry(*old).is_some_and(|old| old.status == Status::Vacant));
        let doubted = self.doubts.get(node.urn()).copied().filter(|doubted| {
            self.journal.entry(*doubted).is_none() && !node.progress.differs_from_doubt
        });
        vacant.or(doubted).unwrap_or_else(|| self.journal.allocate())
    }

    /// Gives a node a new entry. Any that it had becomes the old half of a replacement.
    pub(super) fn install(&mut self, id: NodeId, entry: Entry) {
        self.nodes[id].fate =
            if self.nodes[id].entry.is_some() { Fate::Replaced } else { Fate::Changed };
        self.nodes.claim(id, entry.id);
        self.deletes.note_object(&entry, true);
        self.journal.put_new(entry);
    }

    fn report_done(
        &mut self,
        id: NodeId,
        action: Action,
        reason: String,
        edit: impl FnOnce(&mut Step),
    ) {
        if action != Action::Same || !(self.nodes[id].progress.reported || self.is_relinking(id)) {
            let mut step = self.step_for(id, action, reason);
            edit(&mut step);
            self.close_step(step, StepStatus::Done);
        }
    }

    /// Finishes a node with what its entry holds.
    pub(super) fn finish_stored(&mut self, id: NodeId, partial: bool) {
        let entry = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry)).cloned();
        let has_stepped = !self.nodes[id].progress.left_alone;
        if let Some(provider) = entry.as_ref().filter(|it| it.kind == Kind::Provider && has_stepped)
        {
            self.pin_spec(provider);
        }
        if self.kind != PassKind::Survey && !self.is_relinking(id) {
            for warning in entry.as_deref().map(slips::slips_in_options).unwrap_or_default() {
                let node = &self.nodes[id];
                self.diagnose(warning.about(node.urn()).at(node.registration.source.clone()));
            }
        }
        self.finish(
            id,
            Outputs {
                object: entry.map(|entry| entry.object.clone()).unwrap_or_default(),
                partial,
            },
        );
    }

    pub(super) fn finish(&mut self, id: NodeId, outputs: Outputs) {
        self.let_go(id);
        if !self.nodes[id].is_stored() {
            let entries = self.edges_of(id).dependencies;
            let upstream = self
                .needed(id)
                .filter(|(_, node)| !node.is(Kind::Provider) && !node.is(Kind::Component));
            let fate = upstream
                .map(
                    |(_, node)| if node.fate == Fate::Replaced { Fate::Changed } else { node.fate },
                )
                .max();
            self.nodes[id].stands_for.extend(entries);
            self.nodes[id].fate = fate.unwrap_or(Fate::Same);
        }
        if let Some(request) = self.nodes[id].request.take() {
            let (object, partial) =
                (self.without_placeholders(id, &outputs.object), outputs.partial);
            let answer = match (self.provider_of(id).ok(), &self.nodes[id].role) {
                (_, Role::Await) => {
                    Answer::Value(object.outputs.get("value").cloned().unwrap_or(Value::Null))
                }
                (Some(provider), Role::FindProvider(_)) => Answer::Provider(provider),
                (provider, _) => Answer::Resource { object, partial, provider },
            };
            self.nodes[id].progress.answered = true;
            self.answer(request, Ok(answer));
        }
        if let Some(given) = &mut self.nodes[id].given {
            given.share_with(&outputs.object.inputs);
        }
        let before = std::mem::replace(&mut self.nodes[id].phase, Phase::Done(outputs));
        self.open_gate_for(id);
        self.member_finished(id, before);
        self.wake(&Signal::Node(self.nodes[id].urn().clone()));
    }

    /// Lets go of the node's entry, and begins its step again after `signal`.
    pub(super) fn park(&mut self, id: NodeId, signal: Signal) {
        self.let_go(id);
        self.wait(signal, if self.is_relinking(id) { Task::Relink(id) } else { Task::Node(id) });
    }

    pub(super) fn restart(&mut self, id: NodeId) {
        self.let_go(id);
        self.tasks.push_back(Task::Node(id));
    }

    pub(super) fn let_go(&mut self, id: NodeId) {
        if let Some(entry) = self.nodes[id].progress.holds.take() {
            self.release(entry);
        }
    }
}
