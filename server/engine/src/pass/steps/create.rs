//! Creating an object: a new one, or the new half of a replacement.

use std::sync::Arc;

use resmon_model::call::{Aftermath, Create, Made, ProviderSpec, ReplaceOrder, Request};
use resmon_model::{Entry, Intent, Kind, Object, Properties, Status};

use super::assess::Inputs;
use super::update::mark_unfinished;
use super::{Verdict, Work, describe, sealed};
use crate::pass::calls::Operation;
use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::{Pass, Signal};
use crate::{Action, Diagnostic, PropertyChange, Step, StepStatus, seed};

/// Why an object is created, and if it replaces one, how.
#[derive(Default)]
pub(super) struct Creation {
    pub reason: String,
    pub changes: Vec<PropertyChange>,
    pub order: ReplaceOrder,
}

impl Creation {
    pub fn because(reason: String) -> Self {
        Self { reason, ..Self::default() }
    }
}

pub(super) fn provider_outputs(settings: &Properties) -> Properties {
    settings
        .iter()
        .filter(|(key, _)| *key != "__internal")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

impl Pass {
    /// For a node with no live object.
    pub(super) fn create_new(&mut self, work: Box<Work>) -> Fallible {
        let id = work.node;
        let old = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry));
        let reason = match old {
            _ if self.doubts.contains_key(self.nodes[id].urn()) => {
                "an earlier create was left in doubt"
            }
            Some(old) if old.status == Status::Vacant => {
                self.deletes.why_vacant(old.id).unwrap_or("its object is gone")
            }
            Some(_) => "it was another kind of resource",
            None => "",
        };
        let creation = Creation::because(reason.into());
        self.permit_creation(id, Action::Create, &work.inputs)?;
        self.create(work, creation)
    }

    /// Asks the plan once, though the step may begin again with other inputs.
    pub(super) fn permit_creation(
        &mut self,
        id: NodeId,
        action: Action,
        inputs: &Properties,
    ) -> Result<(), Diagnostic> {
        match std::mem::replace(&mut self.nodes[id].progress.permitted, true) {
            true => Ok(()),
            false => self.permit_step(id, action, inputs),
        }
    }

    /// Everything that can refuse does so before the old object is touched.
    pub(super) fn create(&mut self, work: Box<Work>, creation: Creation) -> Fallible {
        let (id, provider) = (work.node, self.provider_for_work(&work)?);
        let urn = self.nodes[id].urn().clone();
        self.check(
            Owner::Node(id),
            urn.clone(),
            &provider.clone(),
            None,
            work.inputs.clone(),
            move |pass, inputs| {
                let inputs = inputs?;
                if urn.is_provider() {
                    pass.create_provider(&work, inputs.stored(), creation);
                    return Ok(());
                }
                let (links, names, sent) = (
                    work.links.iter().map(|link| link.path.clone()).collect(),
                    work.names.clone(),
                    inputs.sent.clone(),
                );
                pass.vet_links(id, links, &names, sent, move |pass| {
                    pass.make_way(&work, &provider, inputs, creation)
                })
            },
        );
        Ok(())
    }

    fn create_provider(&mut self, work: &Work, settings: Properties, creation: Creation) {
        let id = work.node;
        let action = if self.nodes[id].entry.is_some() { Action::Replace } else { Action::Create };
        let provider_id = Some(seed::provider_id(&self.journal, self.nodes[id].urn()));
        let object = Object {
            id: provider_id,
            outputs: provider_outputs(&settings),
            inputs: settings,
            private: Vec::new(),
        };
        let entry_id = self.next_entry_id(id);
        self.places.replaced.extend(self.live_entry(id).map(|old| old.id));
        self.install(id, self.entry_for(work, entry_id, object));
        self.report_done(id, action, creation.reason, |step| step.changes = creation.changes);
        self.finish_stored(id, false);
    }

    fn make_way(
        &mut self,
        work: &Work,
        provider: &Arc<ProviderSpec>,
        inputs: Inputs,
        creation: Creation,
    ) -> Fallible {
        let id = work.node;
        let suggested = match creation.order {
            _ if self.nodes[id].progress.creates_first => false,
            ReplaceOrder::CreateFirst => false,
            ReplaceOrder::DeleteFirst => true,
            ReplaceOrder::DeleteFirstUnlessNamed => work.names.is_empty(),
        };
        let asked = self.nodes[id].registration.options.delete_before_replace;
        let delete_first = asked.unwrap_or(suggested) && !self.is_forecast();
        if let Some(place) = work.edges.provider
            && self.reads_objects_of(provider.urn.package())
            && !self.await_presence(id, place, provider)?
        {
            return Ok(());
        }
        if let Some(blocker) = self.deletes.still_in_the_way(self.nodes[id].urn()) {
            self.skip_node(id, format!("it comes after the delete of {blocker}"));
            return Ok(());
        }
        match self.live_entry(id) {
            _ if self.deletes.gate_is_closed() => self.park(id, Signal::Gate),
            Some(old) if delete_first => {
                return self.clear_for_replacement(id, old.id, creation.reason, creation.changes);
            }
            _ if self.starts_from_leaver(work) => self.restart(id),
            _ => self.call_create(work, provider, inputs, creation),
        }
        Ok(())
    }

    fn call_create(
        &mut self,
        work: &Work,
        provider: &Arc<ProviderSpec>,
        inputs: Inputs,
        creation: Creation,
    ) {
        let id = work.node;
        self.keep_other_doubt(work, &inputs.stored());
        let entry_id = self.next_entry_id(id);
        let draft = Arc::new(self.entry_for(
            work,
            entry_id,
            Object { inputs: inputs.stored(), ..Object::default() },
        ));
        let mut step = self.creation_step(id, &draft, creation);
        let closing = self.closing_copy(&mut step);
        let (urn, timeout) = (draft.urn.clone(), work.options.timeouts.create);
        let request =
            Request::Create(Create { urn, inputs: inputs.sent, preview: self.is_dry(), timeout });
        let intent =
            Intent { operation: resmon_model::Operation::Create, draft: Some(draft.clone()) };
        let operation = Operation::new(entry_id, intent, work.options.hooks.clone(), step);
        self.deletes.coming_holders.insert(id, draft.link_sources().collect());
        self.operate(Owner::Node(id), provider, request, operation, move |pass, made| {
            pass.deletes.coming_holders.remove(&id);
            pass.created(id, draft, closing, made)
        });
    }

    fn creation_step(
        &mut self,
        id: NodeId,
        draft: &Entry,
        Creation { reason, mut changes, .. }: Creation,
    ) -> Step {
        if let Some(open) = self.reopen_step(id) {
            return open;
        }
        let old = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry)).cloned();
        let replaced =
            old.filter(|old| old.owns_object() || self.deletes.why_vacant(old.id).is_some());
        if changes.is_empty() {
            let prior = replaced.as_ref().map(|old| old.object.clone()).unwrap_or_default();
            let explained = replaced.as_ref().and_then(|old| self.deletes.take_changes(old.id));
            let inputs = &draft.object.inputs;
            changes = explained.unwrap_or_else(|| {
                describe(&prior, inputs, &Verdict::between(&prior.inputs, inputs))
            });
        }
        let action = if replaced.is_some() { Action::Replace } else { Action::Create };
        Step { changes, ..self.step_with(id, &draft.edges, action, reason) }
    }

    fn created(
        &mut self,
        id: NodeId,
        draft: Arc<Entry>,
        step: Step,
        made: Fallible<Made>,
    ) -> Fallible {
        let error = match made {
            Ok(made) => {
                let partial = made.partial && self.is_dry();
                self.record_creation(id, Arc::unwrap_or_clone(draft), made);
                self.close_step(step, StepStatus::Done);
                self.finish_stored(id, partial);
                return Ok(());
            }
            Err(Trouble::Provider(error)) => error,
            Err(other) => return Err(other),
        };
        match &error.aftermath {
            _ if self.is_dry() => {}
            Aftermath::Unfinished(made) | Aftermath::Tainted(made) | Aftermath::Observed(made) => {
                if made.id.as_deref().is_some_and(|id| !id.is_empty()) {
                    let mut entry = Arc::unwrap_or_clone(draft);
                    mark_unfinished(&mut entry, &error);
                    self.record_creation(id, entry, Made::clone(made));
                } else {
                    // Something was made, but with no id there is only the doubt to record.
                    self.journal.set_intent(
                        draft.id,
                        Some(Intent {
                            operation: resmon_model::Operation::Create,
                            draft: Some(draft),
                        }),
                    );
                }
            }
            Aftermath::InDoubt => {}
            _ if self.doubts.contains_key(&draft.urn) => {
                return self.retry_failed(id, &draft, step, error);
            }
            _ if self.is_conflict(&draft.urn, &error) => {
                return self.meet_conflict(id, &draft, step, error);
            }
            _ => {}
        }
        self.close_step(step, StepStatus::Failed);
        Err(Trouble::Provider(error))
    }

    fn record_creation(&mut self, id: NodeId, mut entry: Entry, made: Made) {
        let inputs = Arc::unwrap_or_clone(entry.object).inputs;
        let object = Object {
            id: made.id.filter(|id| !id.is_empty()),
            inputs,
            outputs: made.outputs,
            private: made.private,
        };
        entry.object = Arc::new(sealed(object, &entry.options, self.is_dry()));
        if entry.kind == Kind::Managed {
            self.retry_succeeded(id, &entry);
        }
        self.install(id, entry);
    }
}
