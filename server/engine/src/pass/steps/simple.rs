//! Steps that touch no object: components, functions, plain values, and resources left out of a run.

use std::sync::Arc;

use resmon_model::call::{Invoke, Request};
use resmon_model::{Kind, Object, Properties, Status, Value};

use super::{Verdict, Work, describe};
use crate::pass::Pass;
use crate::pass::node::{Fate, NodeId, Outputs, Role};
use crate::pass::report::{Fallible, Owner};
use crate::{Action, PassKind};

impl Pass {
    pub(super) fn leave_alone(&mut self, id: NodeId) {
        self.nodes[id].progress.left_alone = true;
        let entry = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry));
        // A survey has to see what a callback declares, even behind an object that is gone.
        let is_survey = self.kind == PassKind::Survey;
        if entry.is_some_and(|entry| entry.status == Status::Live || is_survey) {
            self.report_done(id, Action::Same, "it is not targeted".into(), |_| {});
            self.finish_stored(id, false);
        } else {
            self.program.left_out_vacant |= entry.is_some();
            self.nodes[id].fate = Fate::LeftOut;
            self.program.left_out = true;
            self.finish(id, Outputs::unknown());
        }
    }

    pub(super) fn record_component(&mut self, work: Box<Work>) -> Fallible {
        let (id, old) = (work.node, self.live_entry(work.node));
        let prior = old.as_ref().map(|old| old.object.clone()).unwrap_or_default();
        let inputs = self.without_idle_unknowns(work.inputs.clone(), &prior.inputs);
        let verdict = Verdict::between(&prior.inputs, &inputs);
        let changes = describe(&prior, &inputs, &verdict);
        let object = Object { inputs, outputs: prior.outputs.clone(), ..Object::default() };
        let action = match old {
            Some(old) => {
                self.journal.put(self.revised(&work, &old, object));
                if verdict.differs { Action::Update } else { Action::Same }
            }
            None => {
                let entry_id = self.next_entry_id(id);
                self.install(id, self.entry_for(&work, entry_id, object));
                Action::Create
            }
        };
        self.report_done(id, action, String::new(), |step| step.changes = changes);
        self.finish_stored(id, false);
        Ok(())
    }

    /// For a node whose outputs are its inputs.
    pub(super) fn pass_through(&mut self, id: NodeId) -> Fallible {
        let Some(values) = self.plain_inputs(id)? else { return Ok(()) };
        if let Role::Outputs(component) = &self.nodes[id].role {
            let component = self
                .nodes
                .find(component)
                .filter(|node| node.is(Kind::Component) && !node.progress.left_alone);
            if let Some(entry) = component.and_then(|node| self.journal.entry(node.entry?)) {
                let outputs = self.without_idle_unknowns(values.clone(), &entry.object.outputs);
                self.journal
                    .edit(entry.id, |entry| Arc::make_mut(&mut entry.object).outputs = outputs);
            }
        }
        self.finish(id, Outputs::of(values));
        Ok(())
    }

    pub(super) fn call_function(&mut self, id: NodeId) -> Fallible {
        let Some(arguments) = self.plain_inputs(id)? else { return Ok(()) };
        let provider = self.provider_of(id)?;
        // A dry pass would read what an apply is about to change.
        let upstream = self
            .needed(id)
            .filter(|(_, node)| !node.is(Kind::Provider) && !node.is(Kind::Component));
        let stale = upstream
            .map(|(_, node)| node.fate)
            .any(|fate| fate == Fate::LeftOut || self.is_dry() && fate != Fate::Same);
        if stale || arguments.values().chain(provider.settings.values()).any(Value::has_unknown) {
            self.finish(id, Outputs::unknown());
            return Ok(());
        }
        let secret = arguments.values().any(Value::has_secret);
        let marked = self.nodes[id].registration.options.secret_outputs.clone();
        let invoke = Invoke { token: self.nodes[id].urn().type_token().into(), arguments };
        self.ask(
            Owner::Node(id),
            &provider,
            Request::Invoke(invoke),
            move |pass, result: Properties| {
                let mark = |(key, value): (String, Value)| {
                    (value.secret_if(secret || marked.contains(&key)), key)
                };
                pass.finish(
                    id,
                    Outputs::of(
                        result.into_iter().map(mark).map(|(value, key)| (key, value)).collect(),
                    ),
                );
                Ok(())
            },
        );
        Ok(())
    }
}
