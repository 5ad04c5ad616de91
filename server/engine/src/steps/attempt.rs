//! What every stretch of a step may touch. It can read the removals, but schedule none.

use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, EntryId, Kind, Object, Properties, Size, Status, Urn, Value};
use resmon_problem::{Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::plan_guard::Permit;
use crate::base::question::Question;
use crate::base::response::ReplyTo;
use crate::declared::declarations::Declarations;
use crate::declared::node::{Impact, Node};
use crate::delete::approve::Facts;
use crate::delete::removals::Removals;
use crate::doubts::Doubts;
use crate::evaluate::{Assume, Names, View};
use crate::event::{Action, PropertyChange, Step};
use crate::ids::NodeId;
use crate::steps::desired::Desired;
use crate::steps::state::{Asked, Flow, Next, Origin};
use crate::steps::table::Record;
use crate::triggers;

pub struct Attempt<'a> {
    pub id: NodeId,
    pub cx: &'a mut Cx,
    pub declared: &'a mut Declarations,
    pub removals: &'a Removals,
    pub(super) record: &'a mut Record,
}

impl Attempt<'_> {
    pub fn node(&self) -> &Node {
        &self.declared.graph[self.id]
    }

    pub fn urn(&self) -> &Urn {
        self.node().urn()
    }

    /// Whether it has had its first step, and is taking its links' real values.
    pub fn is_relinking(&self) -> bool {
        self.node().outputs().is_some()
    }

    pub fn entry(&self) -> Option<&Arc<Entry>> {
        self.declared.graph.entry(&self.cx.journal, self.id)
    }

    pub fn live_entry(&self) -> Option<Arc<Entry>> {
        self.declared.graph.live_entry(&self.cx.journal, self.id)
    }

    pub fn view(&self) -> View<'_> {
        View::new(self.cx, &self.declared.graph, self.removals)
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts::new(self.cx, self.declared, self.removals)
    }

    pub fn provider(&mut self) -> Fallible<Arc<ProviderSpec>> {
        self.declared.provider_of(self.cx, self.id)
    }

    /// Whom to call about `desired`: for a provider, itself with the settings that it is to have.
    pub fn provider_for(&mut self, desired: &Desired) -> Fallible<Arc<ProviderSpec>> {
        if desired.kind != Kind::Provider {
            return self.provider();
        }
        let settings = self.cx.providers.completed(&desired.urn, desired.inputs.clone())?;
        Ok(Arc::new(ProviderSpec { urn: desired.urn.clone(), id: None, settings }))
    }

    pub fn ask(&mut self, question: Question, asked: Asked) -> Flow {
        self.cx.ask(ReplyTo::Step(self.id), question);
        Ok(Next::Ask(asked))
    }

    /// Asks an entry's own provider how its object stands.
    pub fn read(&mut self, entry: &Entry, asked: Asked) -> Flow {
        self.cx.read(ReplyTo::Step(self.id), entry)?;
        Ok(Next::Ask(asked))
    }

    pub fn lock(&mut self, entry: EntryId) {
        self.record.lock = Some(self.cx.scheduler.lock(entry));
    }

    /// Evaluates a stored resource, whose object has the generated names `kept`.
    pub fn desired(&mut self, kept: &Names) -> Flow<Box<Desired>> {
        let desired = Desired::of(self.view(), self.id, Assume::Initial, kept)?;
        self.remember(&desired.inputs)?;
        if !desired.assumed.is_empty() && !std::mem::replace(&mut self.cx.has_assumed, true) {
            self.cx.report.diagnose(Problem::SecretsAssumed.warning());
        }
        if let Some(whole) = &desired.whole_settings {
            self.cx.providers.ephemeral.insert(desired.urn.clone(), whole.clone());
        }
        let inputs = desired.whole_settings.as_ref().unwrap_or(&desired.inputs);
        if !self.cx.rules.is_dry()
            && desired.kind != Kind::Component
            && let Some((key, _)) = inputs.iter().find(|(_, value)| value.has_unknown())
        {
            return Err(Problem::UnknownInput(key.clone()).into());
        }
        Ok(desired)
    }

    /// Evaluates a node that has no entry.
    pub fn inputs(&mut self) -> Flow<Properties> {
        let inputs = self.view().evaluator(self.id, Assume::Initial, &Names::new()).inputs()?;
        self.remember(&inputs)?;
        Ok(inputs)
    }

    fn remember(&mut self, inputs: &Properties) -> Fallible {
        let node = &mut self.declared.graph[self.id];
        self.cx.hold(node.urn(), Size::of_all(inputs).bytes)?;
        if self.cx.rules.is_survey() || node.cut.is_some() {
            node.given = Some(inputs.clone());
        }
        Ok(())
    }

    /// Whether a preview lacks a value that decides what becomes of the resource.
    pub fn is_undecided(&mut self, desired: &Desired) -> bool {
        let unknown = |values: &Properties| values.values().any(Value::has_unknown);
        unknown(&desired.inputs)
            || desired.options.replacement_trigger.has_unknown()
            || self.provider().is_ok_and(|provider| unknown(&provider.settings))
    }

    pub fn permit(&mut self, action: Action, desired: &Desired) -> Result<Permit, Problem> {
        let Cx { plan, rules, journal, .. } = &mut *self.cx;
        // A secret may have been rotated unseen, which the apply must be free to follow.
        let mut inputs = desired.inputs.clone();
        for name in &desired.assumed {
            inputs.insert(name.clone(), Value::Unknown);
        }
        let may_update = action == Action::Same && !desired.assumed.is_empty();
        plan.permit_step(
            rules,
            journal,
            &desired.urn,
            if may_update { Action::Update } else { action },
            &inputs,
        )
    }

    /// The id for its next entry: a vacant one's, or that of a create in doubt.
    pub fn next_entry_id(&mut self, doubts: &Doubts) -> EntryId {
        let vacant = self.entry().filter(|old| old.status == Status::Vacant).map(|old| old.id);
        let reused = vacant.or_else(|| doubts.id_to_reuse(&self.cx.journal, self.urn()));
        reused.unwrap_or_else(|| self.cx.journal.allocate())
    }

    /// Gives the node a new entry. Any that it had becomes the old half of a replacement.
    pub fn install(&mut self, entry: Entry) {
        let is_replaced =
            |old: &&Arc<Entry>| old.owns_object() || self.removals.why_vacant(old.id).is_some();
        if let Some(old) = self.entry().filter(is_replaced).cloned() {
            self.note_change(&old, &entry.object);
        }

        let graph = &mut self.declared.graph;
        graph[self.id].impact =
            if graph[self.id].entry.is_some() { Impact::Replaced } else { Impact::Changed };
        graph.claim(self.id, entry.id);
        self.cx.record_new_object(entry);
    }

    /// Its object has been updated or replaced, which may trigger the replacement of others.
    pub fn note_change(&mut self, before: &Entry, after: &Object) {
        if before.kind != Kind::Managed || !self.cx.rules.object_predates_run(before) {
            return;
        }
        let Declarations { graph, selection, .. } = &mut *self.declared;
        graph[self.id].former.get_or_insert_with(|| before.object.clone());
        triggers::note_change(&mut self.cx.journal, before, after, |it| selection.covers(it));
    }

    pub fn step(&mut self, action: Action, reason: Reason, changes: Vec<PropertyChange>) -> Step {
        Step { changes, ..self.declared.step_for(self.cx, self.id, action, reason) }
    }

    /// Reports a step that takes no operation. After another step, "same" would be noise.
    pub fn report(&mut self, action: Action, reason: Reason, changes: Vec<PropertyChange>) {
        let has_had_step = self.record.earlier.origin != Origin::Stored || self.is_relinking();
        if action != Action::Same || !has_had_step {
            let step = self.step(action, reason, changes);
            self.cx.report.done(step);
        }
    }

    /// Finishes with the entry's object, whose outputs are as partial as they were.
    pub fn finish_as_before(&self) -> Next {
        Next::FinishStored { partial: self.node().outputs().is_some_and(|it| it.partial) }
    }
}
