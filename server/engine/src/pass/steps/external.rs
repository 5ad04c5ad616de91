//! Objects that already exist: external resources, which are read, and imports, which are taken over.

use std::sync::Arc;

use resmon_model::call::{Import, Request};
use resmon_model::{Entry, Kind, Object, Status, Value, has_word};

use super::{Subject, Work, sealed, with_marks_of};
use crate::pass::Pass;
use crate::pass::evaluate::Ahead;
use crate::pass::node::Outputs;
use crate::pass::reading::cannot_read;
use crate::pass::report::{Fallible, Owner};
use crate::text::code_list;
use crate::{Action, Diagnostic, Goal, ProviderChange, RegistrationKind};

/// How an object that was looked up stands to the one that the resource has managed until now.
/// Their ids do not tell: some providers make up a new one for each import.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    /// There was none, or it is this one.
    Same,
    /// It is this one, under an id that is better kept.
    Renumbered,
    Different,
    Unclear,
}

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
        self.look_for(work, wanted, |pass, work, found| {
            pass.relate(work, found, |pass, work, found, relation| {
                let partial = pass.is_dry() && found.outputs.is_empty();
                pass.record_found(&work, Object { inputs: work.inputs.clone(), ..found }, relation);
                pass.report_done(work.node, Action::Read, String::new(), |_| {});
                pass.finish_stored(work.node, partial);
                Ok(())
            })
        })
    }

    pub(super) fn wants_import(&self, work: &Work, live: Option<&Entry>) -> bool {
        let has = |live: &Entry| {
            [&live.options.import_id, &live.object.id].contains(&&work.options.import_id)
        };
        work.options.import_id.is_some() && !live.is_some_and(has)
    }

    /// A run that failed may have left both the import and the dropped entry of the same object.
    /// That entry's edges hold until the import's update is done, so it must not go early.
    pub(super) fn note_earlier_import(&mut self, work: &Work) {
        let Some(live) = self.live_entry(work.node) else { return };
        let is_imported = work.options.import_id.is_some() && !self.wants_import(work, Some(&live));
        if let Some(id) = &live.object.id
            && is_imported
            && live.object.has_telling_id()
        {
            self.nodes.objects.add_id(live.urn.type_token(), id);
        }
    }

    /// Nothing is recorded until the object is known to fit the program.
    pub(super) fn import(&mut self, work: Box<Work>) -> Fallible {
        let wanted = work.options.import_id.clone().unwrap_or_default();
        self.look_for(work, wanted, |pass, work, mut found| {
            found.inputs = with_marks_of(found.inputs, &[&work.inputs]);
            if matches!(pass.setup.options.goal, Goal::Import(_)) {
                return pass.relate(work, found, Self::take_over);
            }
            let (id, provider) = (work.node, pass.provider_of(work.node)?);
            let undecided = pass.is_undecided(&work);
            let subject =
                Subject::new(pass.nodes[id].urn(), provider, Arc::new(found.clone()), &work.options);
            pass.assess(Owner::Node(id), subject, work.inputs.clone(), move |pass, assessment| {
                let replace = assessment?.verdict.replace;
                if replace.is_empty() || undecided {
                    return pass.relate(work, found, Self::take_over);
                }
                let message = format!(
                    "it is not imported, because it would then be replaced: {} cannot change in place",
                    code_list(replace)
                );
                let hint = "make the program match the object, or list that in `ignore_changes`";
                Err(Diagnostic::error(message).hint(hint).into())
            });
            Ok(())
        })
    }

    /// Records the object as it is. The step then begins again, and updates it if need be.
    fn take_over(&mut self, work: Box<Work>, found: Object, relation: Relation) -> Fallible {
        let (id, wanted) = (work.node, work.options.import_id.clone().unwrap_or_default());
        if let Some(replaced) = self.live_entry(id).filter(|_| relation == Relation::Different) {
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
        self.record_found(&work, found, relation);
        self.report_done(id, Action::Import, format!("its id is {wanted}"), |_| {});
        self.nodes[id].progress.reported = true;
        self.nodes[id].progress.adopted = true;
        match self.setup.options.goal {
            Goal::Import(_) => self.finish_stored(id, false),
            _ => self.restart(id),
        }
        Ok(())
    }

    fn look_for(
        &mut self,
        work: Box<Work>,
        wanted: String,
        then: impl FnOnce(&mut Self, Box<Work>, Object) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        let (id, provider) = (work.node, self.provider_of(work.node)?);
        let (urn, takeover) = (self.nodes[id].urn().clone(), !self.nodes[id].is(Kind::External));
        let import = Import { urn, id: wanted.clone(), hints: work.inputs.clone(), takeover };
        let finder = provider.clone();
        self.ask(
            Owner::Node(id),
            &provider,
            Request::Import(import),
            move |pass, found: Option<Object>| {
                let Some(mut object) = found else {
                    let mut error = Diagnostic::error(format!(
                        "its provider finds no object with id `{wanted}`"
                    ));
                    if takeover && pass.has_program() {
                        error = error.hint("to create it instead, remove the import option");
                    }
                    return Err(error.into());
                };
                let urn = pass.nodes[id].urn().clone();
                pass.nodes.objects.add_id(urn.type_token(), &wanted);
                object.id = Some(object.id.filter(|id| !id.is_empty()).unwrap_or(wanted.clone()));
                pass.nodes.objects.add_found(urn.type_token(), wanted, &object, finder);
                then(pass, work, object)
            },
        );
        Ok(())
    }

    fn relate(
        &mut self,
        work: Box<Work>,
        found: Object,
        then: impl FnOnce(&mut Self, Box<Work>, Object, Relation) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        let id = work.node;
        let managed = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry));
        let is_found = |old: &Entry| {
            old.object.id == found.id && self.same_place(old.edges.provider, work.edges.provider)
        };
        let managed = managed.filter(|old| old.owns_object() && !is_found(old));
        let Some(old) = managed.cloned() else { return then(self, work, found, Relation::Same) };
        // The user has said that the provider's old objects are in another place.
        if self.setup.options.scope.provider_change == Some(ProviderChange::Move)
            && old.edges.provider.is_some_and(|it| self.places.replaced.contains(&it))
            && !self.same_place(old.edges.provider, work.edges.provider)
        {
            return then(self, work, found, Relation::Different);
        }
        self.read_entry(Owner::Node(id), old, move |pass, old, present| {
            let Some(present) = present.map_err(|trouble| cannot_read(trouble, "given up"))? else {
                pass.journal.vacate(old.id);
                return then(pass, work, found, Relation::Same);
            };
            if present.reads_like(&found) {
                let here = pass.same_place(old.edges.provider, work.edges.provider);
                let relation = if here { Relation::Renumbered } else { Relation::Unclear };
                return then(pass, work, found, relation);
            }
            let is_set =
                |(name, same): &(&str, bool)| !same && old.object.inputs.contains_key(name);
            let differing: Vec<String> = present
                .common_outputs(&found)
                .filter(is_set)
                .map(|(name, _)| name.into())
                .collect();
            let named_apart =
                |name: &String| is_named_by(&present, name) && is_named_by(&found, name);
            if present.contradicts(&found) || differing.iter().any(named_apart) {
                return then(pass, work, found, Relation::Different);
            }
            // They are two objects if no update could turn one into the other.
            let mut inputs = present.inputs.clone();
            inputs.extend(differing.iter().map(|name| (name.clone(), found.outputs[name].clone())));
            let provider = pass.provider_for(&old)?;
            let subject = Subject::new(&old.urn, provider, Arc::new(present), &Default::default());
            pass.compare(Owner::Node(id), subject, inputs, move |pass, verdict| {
                let forces = |name: &String| {
                    verdict.iter().flat_map(|it| &it.replace).any(|it| it.first_key() == Some(name))
                };
                let different = differing.iter().any(forces);
                then(
                    pass,
                    work,
                    found,
                    if different { Relation::Different } else { Relation::Unclear },
                )
            });
            Ok(())
        })
    }

    /// An object that the entry already stands for only changes hands. Any other replaces it.
    fn record_found(&mut self, work: &Work, found: Object, relation: Relation) {
        let id = work.node;
        let old = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry)).cloned();
        let old = old.filter(|old| old.status == Status::Live && old.kind != Kind::Component);
        let found = sealed(found, &work.options, self.is_dry());
        match (old, relation) {
            // It keeps its edges until its step has made the object match the program.
            (Some(old), Relation::Same | Relation::Renumbered)
                if old.kind == Kind::Managed && self.nodes[id].is(Kind::Managed) =>
            {
                return self.journal.edit(old.id, |old| {
                    old.options.import_id = work.options.import_id.clone();
                    if relation == Relation::Same {
                        old.object = Arc::new(found);
                    }
                });
            }
            (Some(old), Relation::Same | Relation::Renumbered) => {
                self.knowledge.seen.insert(old.id);
                let entry = self.revised(work, &old, found);
                self.deletes.note_object(&entry, false);
                return self.journal.put(entry);
            }
            (Some(old), Relation::Unclear) => {
                self.journal.edit(old.id, |old| {
                    (old.options.retain_on_delete, old.options.protect) = (true, false);
                });
                self.diagnose(not_deleted(&old));
            }
            _ => {}
        }
        let entry_id = self.next_entry_id(id);
        self.doubts.remove(self.nodes[id].urn());
        self.install(id, self.entry_for(work, entry_id, found));
        if self.nodes[id].is(Kind::Managed) {
            self.inherit_users(entry_id);
        }
    }
}

fn is_named_by(object: &Object, output: &str) -> bool {
    let name = object.outputs.get(output).and_then(Value::as_str);
    object.id.as_deref().zip(name).is_some_and(|(id, name)| has_word(id, name))
}

fn not_deleted(old: &Entry) -> Diagnostic {
    let id = old.object.id.as_deref().unwrap_or_default();
    let message =
        format!("its present object, `{id}`, may be the same one, so it is only forgotten");
    Diagnostic::warning(message).about(&old.urn).hint("if it is another, delete it by hand")
}
