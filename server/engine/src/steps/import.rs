//! Objects that already exist: external resources, which are read, and imports, which are taken
//! over. Nothing is recorded until the object is known to fit the program.

use std::sync::Arc;

use resmon_model::call::{Import, Request};
use resmon_model::{Entry, EntryId, Kind, Object, Options, Properties, Status, Value, has_word};
use resmon_problem::{Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::question::{Prior, Question};
use crate::declared::node::Outputs;
use crate::delete::approve::{Objection, Replacement, approve};
use crate::delete::likeness::has_same_id_and_place;
use crate::diff::{Verdict, describe_plainly};
use crate::doubts::Doubts;
use crate::evaluate::Assume;
use crate::event::Action;
use crate::options::Goal;
use crate::program::RegistrationKind;
use crate::reading::places::Places;
use crate::reading::readings::Readings;
use crate::scope::ProviderChange;
use crate::secrets::{storable, with_marks_of};
use crate::steps::attempt::Attempt;
use crate::steps::desired::Desired;
use crate::steps::state::{Asked, Flow, Found, Lookup, Next, Origin};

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

pub struct Importer<'a, 'b> {
    pub attempt: &'a mut Attempt<'b>,
    pub doubts: &'a mut Doubts,
    pub readings: &'a mut Readings,
    pub places: &'a Places,
}

pub fn read_external(attempt: &mut Attempt, desired: Box<Desired>) -> Flow {
    let RegistrationKind::External(id) = &attempt.node().registration.kind else {
        return Err(Problem::InvalidId.into());
    };
    let id =
        attempt.view().evaluator(attempt.id, Assume::Initial, &desired.names).input("id", id)?;
    match id.revealed() {
        Value::String(id) if !id.is_empty() => look_up(attempt, desired, id.clone()),
        Value::Unknown if attempt.cx.rules.is_dry() => Ok(Next::Finish(Outputs::unknown())),
        _ => Err(Problem::InvalidId.into()),
    }
}

pub fn import(attempt: &mut Attempt, desired: Box<Desired>) -> Flow {
    let id = desired.options.import_id.clone().unwrap_or_default();
    look_up(attempt, desired, id)
}

fn look_up(attempt: &mut Attempt, desired: Box<Desired>, id: String) -> Flow {
    let provider = attempt.provider()?;
    let (urn, hints, takeover) =
        (desired.urn.clone(), desired.inputs.clone(), desired.kind != Kind::External);
    let timeout = desired.options.timeouts.read;
    let request = Request::Import(Import { urn, id: id.clone(), hints, takeover, timeout });
    let question = Question::plain(provider.clone(), request);
    attempt.ask(question, Asked::LookingUp(Box::new(Lookup { desired, id, provider })))
}

impl Importer<'_, '_> {
    pub fn on_looked_up(&mut self, lookup: Lookup, object: Option<Object>) -> Flow {
        let (Lookup { desired, id, provider }, attempt) = (lookup, &mut *self.attempt);
        let is_import = desired.kind != Kind::External;
        let Some(mut object) = object else {
            let by_import_option = is_import && attempt.cx.rules.has_program();
            return Err(Problem::ObjectNotFound { id, by_import_option }.into());
        };
        let type_token = desired.urn.type_token();
        object.id = Some(object.id.filter(|id| !id.is_empty()).unwrap_or(id.clone()));
        attempt.declared.imports.add_id(type_token, &id);
        attempt.declared.imports.add_found(type_token, id, &object, provider.clone());
        if is_import {
            object.inputs = with_marks_of(object.inputs, &desired.inputs);
        }
        // With no program, there is nothing for it to fit.
        if !is_import || matches!(attempt.cx.rules.goal(), Goal::Import(_)) {
            return self.relate(Found { desired, object });
        }
        let prior = Prior::new(&desired.urn, provider, Arc::new(object.clone()), &desired.options);
        let question = Question::assess(&attempt.cx.journal, prior, desired.inputs.clone());
        attempt.ask(question, Asked::DiffingImport(Box::new(Found { desired, object })))
    }

    pub fn on_diffed(&mut self, found: Found, verdict: Verdict) -> Flow {
        if !verdict.replace.is_empty() && !self.attempt.is_undecided(&found.desired) {
            return Err(Problem::ImportMismatch(verdict.replace).into());
        }
        self.relate(found)
    }

    fn relate(&mut self, found: Found) -> Flow {
        let attempt = &mut *self.attempt;
        let Some(old) = attempt.entry().filter(|old| old.owns_object()).cloned() else {
            return self.conclude(found, Relation::Same);
        };
        let is_here = attempt.cx.same_place(old.edges.provider, found.desired.edges.provider);
        if is_here && old.object.id == found.object.id {
            return self.conclude(found, Relation::Same);
        }
        // The user has said that the provider's old objects are in another place.
        let moves = attempt.cx.rules.scope().provider_change == Some(ProviderChange::Move);
        if moves && !is_here && self.places.is_in_old_place(&old) {
            return self.conclude(found, Relation::Different);
        }
        attempt.read(&old, Asked::ReadingPresent(Box::new(found), old.clone()))
    }

    pub fn on_present_read(
        &mut self,
        found: Found,
        old: &Entry,
        present: Fallible<Option<Object>>,
    ) -> Flow {
        let (attempt, object) = (&mut *self.attempt, &found.object);
        let Some(present) = present.map_err(|it| it.explained(Problem::UnreadableToRelease))?
        else {
            attempt.cx.journal.vacate(old.id);
            return self.conclude(found, Relation::Same);
        };
        if present.reads_like(object) {
            let is_here = attempt.cx.same_place(old.edges.provider, found.desired.edges.provider);
            return self
                .conclude(found, if is_here { Relation::Renumbered } else { Relation::Unclear });
        }
        let is_set = |(name, same): &(&str, bool)| !same && old.object.inputs.contains_key(name);
        let differing: Vec<String> =
            present.common_outputs(object).filter(is_set).map(|(name, _)| name.into()).collect();
        let tells_apart = |name: &String| is_named_by(&present, name) && is_named_by(object, name);
        if present.contradicts(object) || differing.iter().any(tells_apart) {
            return self.conclude(found, Relation::Different);
        }
        // They are two objects if no update could turn one into the other.
        let mut inputs = present.inputs.clone();
        inputs.extend(differing.iter().map(|name| (name.clone(), object.outputs[name].clone())));
        let prior = Prior::new(
            &old.urn,
            attempt.cx.provider_for(old)?,
            Arc::new(present),
            &Options::default(),
        );
        attempt.ask(
            Question::compare(prior, inputs),
            Asked::ComparingPresent(Box::new(found), differing),
        )
    }

    pub fn on_compared(
        &mut self,
        found: Found,
        differing: &[String],
        verdict: Fallible<Verdict>,
    ) -> Flow {
        let replace = verdict.map(|verdict| verdict.replace).unwrap_or_default();
        let forces = |name: &String| replace.iter().any(|it| it.first_key() == Some(name));
        let is_another = differing.iter().any(forces);
        self.conclude(found, if is_another { Relation::Different } else { Relation::Unclear })
    }

    /// An import's step then begins again, and updates the object if need be.
    fn conclude(&mut self, Found { desired, object }: Found, relation: Relation) -> Flow {
        if desired.kind == Kind::External {
            let partial = self.attempt.cx.rules.is_dry() && object.outputs.is_empty();
            self.record(&desired, Object { inputs: desired.inputs.clone(), ..object }, relation);
            self.attempt.report(Action::Read, Reason::None, Vec::new());
            return Ok(Next::FinishStored { partial });
        }
        let id = desired.options.import_id.clone().unwrap_or_default();
        if relation == Relation::Different
            && let Some(old) = self.attempt.live_entry()
        {
            match approve(self.attempt.facts(), &old, Replacement::ByImport) {
                Ok(old) => self.attempt.cx.plan.show_destroy(&self.attempt.cx.rules, old.entry()),
                Err(Objection::Protected) => return Err(Problem::ImportOverProtected(id).into()),
                Err(objection) => return Err(objection.error(&old).into()),
            }
        }
        self.record(&desired, object, relation);
        // With no program, the user has yet to see what the object is like.
        let is_alone = matches!(self.attempt.cx.rules.goal(), Goal::Import(_));
        let entry = self.attempt.entry().filter(|_| is_alone);
        let found = entry.map(|it| describe_plainly(&Properties::default(), &it.object.inputs));
        self.attempt.report(Action::Import, Reason::Imported(id), found.unwrap_or_default());
        self.attempt.record.earlier.origin = Origin::Adopted;
        Ok(match self.attempt.cx.rules.goal() {
            Goal::Import(_) => Next::FinishStored { partial: false },
            _ => Next::Restart,
        })
    }

    /// An object that the entry already stands for only changes hands. Any other replaces it.
    fn record(&mut self, desired: &Desired, object: Object, relation: Relation) {
        let attempt = &mut *self.attempt;
        let old =
            attempt.entry().filter(|old| old.status == Status::Live && old.kind != Kind::Component);
        let object = storable(object, &desired.options, attempt.cx.rules.is_dry());
        match (old.cloned(), relation) {
            // It keeps its edges until its step has made the object match the program.
            (Some(old), Relation::Same | Relation::Renumbered)
                if (old.kind, desired.kind) == (Kind::Managed, Kind::Managed) =>
            {
                return attempt.cx.journal.edit(old.id, |old| {
                    old.options.import_id = desired.options.import_id.clone();
                    if relation == Relation::Same {
                        old.object = Arc::new(object);
                    }
                });
            }
            (Some(old), Relation::Same | Relation::Renumbered) => {
                self.readings.mark_read(old.id);
                let entry = desired.revised_entry(attempt.cx, &old, object);
                return attempt.cx.record_changed_object(entry);
            }
            (Some(old), Relation::Unclear) => {
                attempt.cx.journal.edit(old.id, |old| {
                    (old.options.retain_on_delete, old.options.protect) = (true, false);
                    old.options.newcomer = false;
                });
                let id = old.object.id.clone().unwrap_or_default();
                attempt.cx.warn(&old.urn, Problem::ImportMayBeSameObject { id });
            }
            _ => {}
        }
        let id = attempt.next_entry_id(self.doubts);
        self.doubts.forget(&desired.urn);
        attempt.install(desired.new_entry(attempt.cx, id, object));
        if desired.kind == Kind::Managed {
            inherit_users(attempt.cx, id);
        }
    }
}

fn is_named_by(object: &Object, output: &str) -> bool {
    let name = object.outputs.get(output).and_then(Value::as_str);
    object.id.as_deref().zip(name).is_some_and(|(id, name)| has_word(id, name))
}

/// What uses an object under its old name uses the import too. Were the run to stop here, a later
/// delete of the import would otherwise miss those users.
fn inherit_users(cx: &mut Cx, import: EntryId) {
    let Some(new) = cx.journal.entry(import).cloned() else { return };
    for old in cx.index.sharing_id(&cx.journal, &new) {
        if !cx.journal.entry(old).is_some_and(|old| has_same_id_and_place(cx, old, &new)) {
            continue;
        }
        let needed = cx.journal.with_dependencies([import]);
        let add_import = |ids: &mut Vec<EntryId>| {
            if ids.contains(&old) && !ids.contains(&import) {
                ids.push(import);
                ids.sort_unstable();
            }
        };
        let users = cx.journal.direct_dependents(old).chain(cx.journal.holders(old));
        for user in users.filter(|user| ![old, import].contains(user)).collect::<Vec<_>>() {
            cx.journal.edit(user, |Entry { edges, links, .. }| {
                // An edge from what the import itself needs would close a loop.
                if !needed.contains(&user) {
                    edges
                        .properties
                        .values_mut()
                        .chain([&mut edges.dependencies])
                        .for_each(add_import);
                }
                links.iter_mut().map(|link| &mut link.sources).for_each(add_import);
            });
        }
    }
}
