//! A delete may harm what stays: ids can differ for one object (two files, one path), and dropping
//! a role drops its grants. So whatever is at risk is read before the delete and again after it.
//! The duty to look is committed ahead of the delete's intent, and so outlasts a crash.

use std::sync::Arc;

use resmon_model::call::{ProviderError, expects_reads};
use resmon_model::{Entry, EntryId, Kind, Object, Operation, Properties, Status, Urn, Value};

use super::neighbours::Neighbours;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::steps::Subject;
use crate::pass::{Pass, Signal, Task};
use crate::text::code_list;
use crate::{Diagnostic, Goal, seed};

/// What a delete has done to an object that was to stay.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::pass) enum Harm {
    None,
    Changed,
    Gone,
}

const CHECKED_NEXT: &str = "the next run checks again";

fn unchecked(error: &ProviderError) -> String {
    format!("whether it survived another resource's delete could not be checked: {error}")
}

impl Pass {
    /// Call this with each intent.
    pub(in crate::pass) fn note_operation(
        &mut self,
        entry: EntryId,
        urn: &Urn,
        operation: Operation,
    ) {
        match operation {
            Operation::Create => {
                _ = self.deletes.unexposed.entry(urn.type_token().into()).or_default().insert(entry)
            }
            Operation::Delete => _ = self.journal.header.read_back.insert(urn.type_token().into()),
            Operation::Update => {}
        }
    }

    /// Whether a delete may have harmed it. One that was made during a delete of its type has no
    /// reading from before.
    pub(in crate::pass) fn is_exposed(&self, entry: &Entry) -> bool {
        let (header, type_token) = (&self.journal.header, entry.urn.type_token());
        let made_beside_leaver = || {
            entry.born > header.settled_at
                && header.read_back.contains(type_token)
                && !self.deletes.unexposed.get(type_token).is_some_and(|it| it.contains(&entry.id))
        };
        (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && (entry.before_delete.is_some() || made_beside_leaver())
    }

    pub(super) fn neighbours_of(&mut self, leaver: &Entry) -> &mut Neighbours {
        let type_token = leaver.urn.type_token();
        if !self.deletes.neighbours.contains_key(type_token) {
            let mut neighbours = Neighbours::default();
            for entry in self.journal.entries().filter(|it| it.urn.type_token() == type_token) {
                if entry.status == Status::Live && !self.deletes.dooms(entry.id) {
                    neighbours.add(entry, entry.born > self.journal.header.settled_at);
                }
            }
            self.deletes.neighbours.insert(type_token.into(), neighbours);
        }
        self.deletes.neighbours.get_mut(type_token).expect("it was just added")
    }

    /// Reads what the delete puts at risk, and then goes on with it.
    pub(super) fn watch_then_delete(&mut self, leaver: &Entry) -> Fallible {
        let id = leaver.id;
        if self.is_dry() {
            return self.unlink_then_delete(id);
        }
        let neighbours = self.neighbours_of(leaver);
        let mut at_risk = std::mem::take(&mut neighbours.recent);
        at_risk.extend(neighbours.like(leaver));
        at_risk.extend(self.journal.dependents(id));
        for other in at_risk {
            let unwatched = |it: &&Arc<Entry>| {
                (it.kind, it.status) == (Kind::Managed, Status::Live)
                    && it.before_delete.is_none()
                    && !self.deletes.dooms(it.id)
            };
            let other = self.journal.entry(other).filter(unwatched).cloned();
            if let Some(other) = other.filter(|it| self.deletes.watched.insert((it.id, it.born))) {
                self.watch(other);
            }
        }
        if self.deletes.first_readings == 0 {
            return self.unlink_then_delete(id);
        }
        let resume = move |pass: &mut Self| {
            let result = pass.unlink_then_delete(id);
            pass.settle(&Owner::Removal(id), result);
        };
        self.wait(Signal::Watched, Task::Resume(Box::new(resume)));
        Ok(())
    }

    fn watch(&mut self, entry: Arc<Entry>) {
        let Ok(provider) = self.provider_for(&entry) else { return };
        self.deletes.first_readings += 1;
        self.read_through(
            Owner::Pass(entry.urn.clone()),
            &provider,
            entry,
            |pass, entry, found| {
                let is_the_same =
                    |now: &Arc<Entry>| (now.status, now.born) == (entry.status, entry.born);
                if let (Ok(found), true) =
                    (found, pass.journal.entry(entry.id).is_some_and(is_the_same))
                {
                    let digest = pass.digest(&entry, found.as_ref());
                    pass.journal.edit(entry.id, |entry| entry.before_delete = Some(digest));
                }
                pass.deletes.first_readings -= 1;
                if pass.deletes.first_readings == 0 {
                    pass.wake(&Signal::Watched);
                }
                Ok(())
            },
        );
    }

    /// Covers what the program has set, and not what a server computes anew all the time.
    fn digest(&self, entry: &Entry, found: Option<&Object>) -> u64 {
        let set = |values: &Properties| {
            let given = values.iter().filter(|(name, _)| entry.object.inputs.contains_key(name));
            let given = given.map(|(name, value)| (name.clone(), value.clone())).collect();
            Value::Map(given).to_json().unwrap_or_default()
        };
        let (inputs, outputs) =
            found.map(|it| (set(&it.inputs), set(&it.outputs))).unwrap_or_default();
        let digest = seed::digest(&self.journal, &["reading", &inputs, &outputs]);
        digest.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    pub(in crate::pass) fn reads_as_before(&self, entry: &Entry, found: Option<&Object>) -> bool {
        entry.before_delete.is_some_and(|before| before == self.digest(entry, found))
    }

    pub(in crate::pass) fn begin_reading_back(&mut self) {
        let exposed = self.journal.entries().filter(|entry| self.is_exposed(entry));
        for entry in exposed.cloned().collect::<Vec<_>>() {
            let owner = Owner::Pass(entry.urn.clone());
            let asked = self.read_entry(owner.clone(), entry, |pass, entry, found| match found {
                Ok(found) => pass.read_back(entry, found),
                // It could be read before the delete, so this is no want of permission.
                Err(Trouble::Provider(error)) if entry.before_delete.is_some() => {
                    pass.deletes.unread = true;
                    Err(Diagnostic::error(unchecked(&error)).hint(CHECKED_NEXT).into())
                }
                Err(trouble) => pass.cannot_read_back(&entry, trouble),
            });
            self.settle(&owner, asked);
        }
    }

    /// This is a precaution, so it must not stop the work of someone who may write but not read.
    pub(in crate::pass) fn cannot_read_back(
        &mut self,
        entry: &Entry,
        trouble: Trouble,
    ) -> Fallible {
        self.deletes.unread = true;
        let Trouble::Provider(error) = trouble else { return Err(trouble) };
        self.diagnose(Diagnostic::warning(unchecked(&error)).about(&entry.urn).hint(CHECKED_NEXT));
        Ok(())
    }

    fn read_back(&mut self, entry: Arc<Entry>, found: Option<Object>) -> Fallible {
        self.record_harm(Owner::Pass(entry.urn.clone()), entry, found, |pass, entry, harm| {
            match harm {
                Harm::None => Ok(()),
                Harm::Changed => pass.call_for_repair(entry, "changed this one"),
                Harm::Gone => {
                    pass.call_for_repair(entry, "took this one with it, and whatever it held")
                }
            }
        })
    }

    /// Records what a delete has really done to an object, and nothing else: a value that only reads
    /// back respelled must not come to look like a change.
    pub(in crate::pass) fn record_harm(
        &mut self,
        owner: Owner,
        entry: Arc<Entry>,
        found: Option<Object>,
        then: impl FnOnce(&mut Self, &Entry, Harm) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        // A file that another has overwritten reads as gone even before that one is deleted.
        let lost_to_its_type = found.is_none()
            && expects_reads(entry.urn.package())
            && self.journal.header.read_back.contains(entry.urn.type_token());
        if self.reads_as_before(&entry, found.as_ref()) && !lost_to_its_type {
            return then(self, &entry, Harm::None);
        }
        let Some(found) = found.map(|found| self.as_read(&entry, found)) else {
            self.journal.vacate(entry.id);
            return then(self, &entry, Harm::Gone);
        };
        if (&found.inputs, &found.outputs) == (&entry.object.inputs, &entry.object.outputs) {
            return then(self, &entry, Harm::None);
        }
        let provider = self.provider_for(&entry)?;
        let subject = Subject::new(&entry.urn, provider, Arc::new(found.clone()), &entry.options);
        self.compare(owner, subject, entry.object.inputs.clone(), move |pass, verdict| {
            let verdict = verdict?;
            if verdict.differs && verdict.replace.is_empty() {
                pass.journal.observe(entry.id, found);
                return then(pass, &entry, Harm::Changed);
            }
            if verdict.differs && entry.before_delete.is_some() {
                let message = format!(
                    "since another resource's delete, its {} reads differently; only a replacement \
                     could change that, and a repair makes none",
                    code_list(&verdict.replace)
                );
                let hint = "`resmon preview --refresh` shows whether it has to be replaced";
                pass.diagnose(Diagnostic::warning(message).about(&entry.urn).hint(hint));
            }
            then(pass, &entry, Harm::None)
        });
        Ok(())
    }

    /// The state now tells the truth, so another pass will mend it like any other difference.
    fn call_for_repair(&mut self, entry: &Entry, damage: &str) -> Fallible {
        let damage = format!("another resource's delete {damage}");
        self.knowledge.repairs.insert(entry.urn.clone());
        if !self.knowledge.repaired.insert(entry.urn.clone()) {
            let error = Diagnostic::error(format!("{damage}, after it had been repaired once"));
            return Err(error.hint("the next `resmon up` shows what it takes to mend it").into());
        }
        self.repeat = self.has_program();
        let when =
            if self.repeat { "it is being repaired" } else { "the next `resmon up` repairs it" };
        self.diagnose(
            Diagnostic::warning(format!("{damage}; {when}")).about(&entry.urn).hint(
                "if the two are one object, an alias or --delete-before-create avoids the gap",
            ),
        );
        self.changed.insert(entry.urn.to_string());
        Ok(())
    }

    /// Everything that was at risk has been read.
    pub(in crate::pass) fn end_watches(&mut self) {
        self.journal.header.read_back.clear();
        let watched = self.journal.entries().filter(|entry| entry.before_delete.is_some());
        for id in watched.map(|entry| entry.id).collect::<Vec<_>>() {
            self.journal.end_watch(id);
        }
    }

    pub(in crate::pass) fn end_reading_back(&mut self) {
        if self.failed {
            return;
        }
        if self.setup.options.goal == Goal::Destroy
            && self.journal.entries().all(|entry| entry.kind == Kind::Provider)
        {
            self.set_outputs(Properties::new());
        }
        if self.deletes.unread {
            return;
        }
        self.end_watches();
        let all_wanted = self
            .journal
            .entries()
            .all(|entry| self.nodes.claims.contains_key(&entry.id) || !entry.owns_object());
        // What a create in doubt has made may yet be adopted, and have an old half deleted beside it.
        if all_wanted
            && self.journal.drafts().next().is_none()
            && self.journal.entries().any(|entry| entry.born > self.journal.header.settled_at)
        {
            self.journal.header.settled_at = self.journal.next_version();
        }
    }
}
