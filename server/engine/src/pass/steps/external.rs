//! Objects that already exist: external resources, which are read, and imports, which are taken over.

use resmon_model::call::{Import, Request};
use resmon_model::{Entry, Kind, Object, Status, Value};

use super::{Work, sealed, with_marks_of};
use crate::pass::Pass;
use crate::pass::evaluate::Ahead;
use crate::pass::node::Outputs;
use crate::pass::report::{Fallible, Owner};
use crate::{Action, Diagnostic, Goal, RegistrationKind};

impl Pass {
    pub(super) fn read_external(&mut self, work: Box<Work>) -> Fallible {
        let (id, registration) = (work.node, self.nodes[work.node].registration.clone());
        let RegistrationKind::External(wanted) = &registration.kind else { return Ok(()) };
        let wanted = self.evaluator(id, Ahead::Initial, &work.names).input("id", wanted);
        let Some(wanted) = self.or_wait(id, wanted)? else { return Ok(()) };
        let wanted = match wanted.revealed() {
            Value::String(wanted) if !wanted.is_empty() => wanted.clone(),
            Value::Unknown if self.is_dry() => {
                self.finish(id, Outputs::unknown());
                return Ok(());
            }
            _ => {
                return Err(Diagnostic::error(
                    "the id to read is not a string with something in it",
                )
                .into());
            }
        };
        self.look_for(work, wanted, |pass, work, object| {
            let partial = pass.is_dry() && object.outputs.is_empty();
            let object = Object { inputs: work.inputs.clone(), ..object };
            pass.record_found(&work, object);
            pass.report_done(work.node, Action::Read, String::new(), |_| {});
            pass.finish_stored(work.node, partial);
        })
    }

    pub(super) fn wants_import(&self, work: &Work, live: Option<&Entry>) -> bool {
        let has = |live: &Entry| {
            [&live.options.import_id, &live.object.id].contains(&&work.options.import_id)
        };
        work.options.import_id.is_some() && !live.is_some_and(has)
    }

    /// Records the object as it is. The step then begins again, and updates it if need be.
    pub(super) fn import(&mut self, work: Box<Work>) -> Fallible {
        let wanted = work.options.import_id.clone().unwrap_or_default();
        if let Some(replaced) = self.live_entry(work.node) {
            if replaced.options.protect {
                let error = Diagnostic::error(format!(
                    "it is protected, but importing `{wanted}` would delete its present object"
                ));
                return Err(error
                    .hint("correct the import id, or turn `protect` off first")
                    .into());
            }
            self.permit_destroy(&replaced)?;
        }
        self.look_for(work, wanted.clone(), move |pass, work, mut object| {
            let id = work.node;
            object.inputs = with_marks_of(object.inputs, &[&work.inputs]);
            pass.record_found(&work, object);
            pass.report_done(id, Action::Import, format!("its id is {wanted}"), |_| {});
            pass.nodes[id].progress.reported = true;
            pass.nodes[id].progress.adopted = true;
            match pass.setup.options.goal {
                Goal::Import(_) => pass.finish_stored(id, false),
                _ => pass.restart(id),
            }
        })
    }

    fn look_for(
        &mut self,
        work: Box<Work>,
        wanted: String,
        then: impl FnOnce(&mut Self, Box<Work>, Object) + Send + Sync + 'static,
    ) -> Fallible {
        let (id, provider) = (work.node, self.provider_of(work.node)?);
        let (urn, takeover) = (self.nodes[id].urn().clone(), !self.nodes[id].is(Kind::External));
        let import = Import { urn, id: wanted.clone(), hints: work.inputs.clone(), takeover };
        self.ask(
            Owner::Node(id),
            &provider,
            Request::Import(import),
            move |pass, found: Option<Object>| {
                let missing = || {
                    Diagnostic::error(format!("its provider finds no object with id `{wanted}`"))
                };
                let mut object = found.ok_or_else(missing)?;
                let found_id = object.id.filter(|id| !id.is_empty()).unwrap_or(wanted);
                pass.nodes
                    .objects
                    .insert((pass.nodes[id].urn().type_token().into(), found_id.clone()));
                object.id = Some(found_id);
                then(pass, work, object);
                Ok(())
            },
        );
        Ok(())
    }

    /// An object that the entry already stands for only changes hands. Any other replaces it.
    fn record_found(&mut self, work: &Work, object: Object) {
        let id = work.node;
        let object = sealed(object, &work.options, self.is_dry());
        let old = self.nodes[id]
            .entry
            .and_then(|entry| self.journal.entry(entry))
            .filter(|old| old.status == Status::Live);
        match old.filter(|old| old.kind == Kind::External || old.object.id == object.id) {
            Some(old) => self.journal.put(self.revised(work, old, object)),
            None => {
                let entry_id = self.next_entry_id(id);
                self.doubts.remove(self.nodes[id].urn());
                self.install(id, self.entry_for(work, entry_id, object));
            }
        }
    }
}
