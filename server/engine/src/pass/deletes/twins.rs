//! Never destroy what is still wanted: two entries may stand for one object.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Object, Status, Urn, changed_paths};

use crate::pass::Pass;
use crate::pass::reading::cannot_read;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::steps::Subject;
use crate::text::state_command;
use crate::{Diagnostic, ProviderChange};

impl Pass {
    /// Goes on with the removal of `leaver`, unless its object is gone, or a live entry's too.
    pub(super) fn spare_if_wanted(&mut self, leaver: Arc<Entry>) -> Fallible {
        let twins = self.twins_of(&leaver);
        if let Some(twin) = self.coming_twin(&leaver) {
            self.spare(&leaver, &format!("its object becomes {}", twin.urn.name()));
            return Ok(());
        } else if twins.is_empty()
            && !self.is_unseen(&leaver)
            && !self.is_early_despite_name(&leaver)
        {
            return self.watch_then_delete(&leaver);
        }
        let provider = self.provider_for(&leaver)?;
        self.busy.insert(leaver.id);
        self.look_at(Owner::Removal(leaver.id), &provider, leaver, |pass, leaver, found| {
            // The apply has to get as far as the creates, even if the old place is gone for good.
            if let (Err(Trouble::Provider(error)), true) = (&found, pass.previews_move(&leaver)) {
                let message =
                    format!("it cannot be read in its old place, so its delete will fail: {error}");
                pass.diagnose(Diagnostic::warning(message).about(&leaver.urn));
                pass.release(leaver.id);
                return pass.watch_then_delete(&leaver);
            }
            if found.is_err() && pass.is_ahead_of_apply(leaver.edges.provider) {
                pass.release(leaver.id);
                return pass.watch_then_delete(&leaver);
            }
            let Some(found) = found.map_err(|trouble| cannot_read(trouble, "deleted"))? else {
                pass.warn_if_moved_along(&leaver);
                pass.spare(&leaver, "its object is already gone");
                return Ok(());
            };
            if found.contradicts(&leaver.object) {
                return Err(namesake(&leaver).into());
            }
            let found = Arc::new(pass.as_read(&leaver, found));
            let is_wanted = pass.is_early_despite_name(&leaver)
                && pass.is_taken_over(&Entry { object: found.clone(), ..Entry::clone(&leaver) });
            if is_wanted || pass.reads_objects_of(leaver.urn.package()) {
                pass.journal.observe(leaver.id, Object::clone(&found));
            }
            if is_wanted {
                // It is left to the sweep, by when the import or read is on record as its twin.
                pass.keep(leaver.id, false);
                return Ok(());
            }
            pass.compare_with_twins(leaver, found, twins)
        });
        Ok(())
    }

    /// Whether it is marked or taken along, though the program looks up a name that it has.
    fn is_early_despite_name(&self, leaver: &Entry) -> bool {
        self.goes_early(leaver.id) && self.may_be_found_by_name(leaver)
    }

    fn warn_if_moved_along(&mut self, leaver: &Entry) {
        let Some(used) = self.changed_dependency(leaver) else { return };
        let message =
            format!("its provider no longer finds it, now that {} has changed", used.name());
        let hint = "if that was renamed, this object may have gone along: delete it by hand";
        self.diagnose(Diagnostic::warning(message).about(&leaver.urn).hint(hint));
    }

    fn previews_move(&self, leaver: &Entry) -> bool {
        self.is_dry() && leaver.edges.provider.is_some_and(|it| self.places.replaced.contains(&it))
    }

    /// Whether the program imports or reads a dropped entry's object under another name. Such an
    /// entry never goes early: it keeps its edges until the import has made it a twin.
    pub(super) fn is_taken_over(&self, leaver: &Entry) -> bool {
        let Some(own) = leaver.edges.provider.and_then(|id| self.journal.entry(id)) else {
            return false;
        };
        let rules = self.settings_of(leaver.urn.package());
        let mut finders = self.taken_over().flat_map(|it| it.finders(leaver));
        let moves = self.setup.options.scope.provider_change == Some(ProviderChange::Move);
        !self.is_declared(leaver)
            && finders.any(|it| {
                !moves || rules.place_changes(&own.object.inputs, &it.settings).is_empty()
            })
    }

    fn stays_beside(&self, other: &Entry, leaver: &Entry) -> bool {
        matches!(other.kind, Kind::Managed | Kind::External)
            && other.status == Status::Live
            && !self.deletes.dooms(other.id)
            && !self.is_surely_leaving(other)
            && other.urn.type_token() == leaver.urn.type_token()
            && self.may_share_place(other, leaver)
    }

    /// Such an entry is no reason to spare an object, even if its own turn comes later.
    fn is_surely_leaving(&self, entry: &Entry) -> bool {
        self.knows_leavers() == Ok(true)
            && !self.deletes.sheltered.contains(&entry.id)
            && !self.is_declared(entry)
            && entry.kind == Kind::Managed
            && self.selection.covers(entry)
            && !(entry.options.protect || entry.options.retain_on_delete)
    }

    /// Other settings may be another name for one server. What was only found through them may
    /// then be the very object, unless the user says that it is a move.
    fn may_share_place(&self, other: &Entry, leaver: &Entry) -> bool {
        self.same_place(other.edges.provider, leaver.edges.provider)
            || match self.setup.options.scope.provider_change {
                Some(ProviderChange::SamePlace) => {
                    was_found(other) || !self.knowledge.word_is_spent
                }
                Some(ProviderChange::Move) => false,
                None => was_found(other),
            }
    }

    fn is_place_unsettled(&self, twin: &Entry, leaver: &Entry) -> bool {
        (self.setup.options.scope.provider_change.is_none() || self.knowledge.word_is_spent)
            && !self.same_place(twin.edges.provider, leaver.edges.provider)
    }

    /// May list stale entries. An id that everything has leads nowhere, so it gives none.
    fn sharing_id_with(&mut self, entry: &Entry) -> Vec<EntryId> {
        let index = self.deletes.by_object_id.get_or_insert_with(|| {
            let mut index: HashMap<String, Vec<EntryId>> = HashMap::new();
            for entry in self.journal.entries() {
                if let Some(id) = &entry.object.id {
                    index.entry(id.clone()).or_default().push(entry.id);
                }
            }
            index
        });
        let sharing = entry.object.id.as_ref().and_then(|id| index.get(id));
        sharing
            .filter(|it| it.len() > 1 && entry.object.has_telling_id())
            .cloned()
            .unwrap_or_default()
    }

    /// What uses an object under its old name uses the import too. Were the run to stop here, a
    /// later delete of the import would otherwise miss those users.
    pub(in crate::pass) fn inherit_users(&mut self, import: EntryId) {
        let Some(new) = self.journal.entry(import).cloned() else { return };
        for old in self.sharing_id_with(&new) {
            let is_twin = |old: &Arc<Entry>| {
                old.id != import
                    && (&old.object.id, old.urn.type_token())
                        == (&new.object.id, new.urn.type_token())
                    && self.same_place(old.edges.provider, new.edges.provider)
                    && !old.object.contradicts(&new.object)
            };
            if !self.journal.entry(old).is_some_and(is_twin) {
                continue;
            }
            let needed = self.journal.with_dependencies([import]);
            let users = self.journal.dependents(old).chain(self.journal.holders(old));
            for user in users.filter(|user| ![old, import].contains(user)).collect::<Vec<_>>() {
                let may_depend = !needed.contains(&user);
                self.journal.edit(user, |Entry { edges, links, .. }| {
                    let feeds = edges.properties.values_mut().chain([&mut edges.dependencies]);
                    let sources = links.iter_mut().map(|link| &mut link.sources);
                    for ids in feeds.filter(|_| may_depend).chain(sources) {
                        if ids.contains(&old) && !ids.contains(&import) {
                            ids.push(import);
                            ids.sort_unstable();
                        }
                    }
                });
            }
        }
    }

    /// The entries that stay and have its id, or a like object that was found or is protected.
    fn twins_of(&mut self, leaver: &Entry) -> Vec<Arc<Entry>> {
        let mut candidates = self.neighbours_of(leaver).like(leaver);
        candidates.extend(self.sharing_id_with(leaver));
        candidates.sort_unstable();
        candidates.dedup();
        let is_twin = |other: &&Arc<Entry>| {
            (other.object.id == leaver.object.id || was_found(other) || other.options.protect)
                && self.stays_beside(other, leaver)
        };
        let entries = candidates.iter().filter_map(|id| self.journal.entry(*id));
        entries.filter(is_twin).cloned().collect()
    }

    /// Another entry for the same object, which is about to be deleted too.
    pub(super) fn leaving_twin(&self, leaver: &Entry) -> Option<Urn> {
        let sharing = self.deletes.by_object_id.as_ref()?.get(leaver.object.id.as_ref()?)?;
        let is_twin = |other: &&Arc<Entry>| {
            other.id != leaver.id
                && other.owns_object()
                && self.deletes.dooms(other.id)
                && (&other.object.id, other.urn.type_token())
                    == (&leaver.object.id, leaver.urn.type_token())
                && self.same_place(other.edges.provider, leaver.edges.provider)
                && leaver.object.has_telling_id()
                && !leaver.object.contradicts(&other.object)
        };
        Some(sharing.iter().filter_map(|id| self.journal.entry(*id)).find(is_twin)?.urn.clone())
    }

    /// In a preview, the resource whose create is going to give the leaver's id, if it succeeds.
    fn coming_twin(&mut self, leaver: &Entry) -> Option<Arc<Entry>> {
        // A conflict would have the leaver deleted, and the preview has to show the most.
        if !self.is_dry() || self.setup.options.scope.delete_before_create.is_some() {
            return None;
        }
        let (old, like) = (&leaver.object, self.neighbours_of(leaver).like(leaver));
        let predicts_id = |new: &Object| {
            let is_the_id = |(name, output): (&String, &resmon_model::Value)| {
                !new.inputs.contains_key(name) && output.as_str() == old.id.as_deref()
            };
            old.has_id_from_inputs(leaver.urn.type_token()) || new.outputs.iter().any(is_the_id)
        };
        let is_twin = |other: &&Arc<Entry>| {
            other.object.id.is_none()
                && self.stays_beside(other, leaver)
                && changed_paths(&old.inputs, &other.object.inputs).is_empty()
                && old.has_telling_id()
                && predicts_id(&other.object)
        };
        like.iter().filter_map(|id| self.journal.entry(*id)).find(is_twin).cloned()
    }

    /// Ids need not be unique, so both are read.
    fn compare_with_twins(
        &mut self,
        leaver: Arc<Entry>,
        object: Arc<Object>,
        mut twins: Vec<Arc<Entry>>,
    ) -> Fallible {
        let Some(twin) = twins.pop() else {
            self.release(leaver.id);
            return self.watch_then_delete(&leaver);
        };
        self.read_entry(Owner::Removal(leaver.id), twin, |pass, twin, found| {
            let Some(found) = found? else { return pass.compare_with_twins(leaver, object, twins) };
            let differs = matches!(likeness(&leaver, &object, &twin, &found), Likeness::Different);
            if !differs || !pass.is_updated_since(&twin) {
                return pass.judge_twin(leaver, object, &twin, found, twins);
            }
            // They may be one object, whose update came between the two readings.
            pass.read_entry(Owner::Removal(leaver.id), leaver, move |pass, leaver, again| {
                let object = again?.map_or(object, |it| Arc::new(pass.as_read(&leaver, it)));
                pass.judge_twin(leaver, object, &twin, found, twins)
            })
        })
    }

    fn is_updated_since(&self, entry: &Entry) -> bool {
        self.journal.intents().contains_key(&entry.id)
            || self.journal.entry(entry.id).is_some_and(|now| now.object != entry.object)
    }

    /// Goes on to the other `twins` if the two readings show two objects.
    fn judge_twin(
        &mut self,
        leaver: Arc<Entry>,
        object: Arc<Object>,
        twin: &Arc<Entry>,
        found: Object,
        twins: Vec<Arc<Entry>>,
    ) -> Fallible {
        let reason = format!("its object is now {}", twin.urn.name());
        match likeness(&leaver, &object, twin, &found) {
            Likeness::Same if self.is_place_unsettled(twin, &leaver) => {
                return Err(twin_elsewhere(twin).into());
            }
            Likeness::Same => self.spare(&leaver, &reason),
            // A repair could bring the object back, but not what it held.
            Likeness::Different if twin.options.protect && object.reads_like(&found) => {
                return Err(protected_twin(&leaver, twin).into());
            }
            Likeness::Different => return self.compare_with_twins(leaver, object, twins),
            Likeness::SameId => {
                let provider = self.provider_for(&leaver)?;
                let subject =
                    Subject::new(&leaver.urn, provider, object.clone(), &Default::default());
                let (owner, twin) = (Owner::Removal(leaver.id), twin.clone());
                self.compare(owner, subject, found.inputs, move |pass, verdict| {
                    let verdict = verdict?;
                    if !verdict.explicit || !verdict.replace.is_empty() {
                        return pass.compare_with_twins(leaver, object, twins);
                    }
                    pass.diagnose(probable_twin(&leaver, &twin));
                    pass.spare(&leaver, &reason);
                    Ok(())
                });
            }
        }
        Ok(())
    }

    fn spare(&mut self, leaver: &Entry, reason: &str) {
        if let Some(plan) = &mut self.plan {
            plan.add_spared(leaver);
        }
        self.forget(leaver, reason);
        self.removed(leaver);
    }
}

enum Likeness {
    Same,
    Different,
    /// A provider repeats settings that it cannot read back. So these are one object as well, if
    /// it could turn one into the other in place.
    SameId,
}

/// Judges two entries by fresh readings of their objects.
fn likeness(leaver: &Entry, ours: &Object, twin: &Entry, theirs: &Object) -> Likeness {
    let equal = |one, other| changed_paths(one, other).is_empty();
    let telling = leaver.object.id == twin.object.id && leaver.object.has_telling_id();
    let identical = equal(&ours.outputs, &theirs.outputs) && equal(&ours.inputs, &theirs.inputs);
    if ours.contradicts(theirs) {
        Likeness::Different
    } else if identical && leaver.object.id == twin.object.id
        || telling && (was_found(twin) || equal(&ours.outputs, &theirs.outputs))
        || was_found(twin) && ours.reads_like(theirs)
    {
        Likeness::Same
    } else if telling {
        Likeness::SameId
    } else {
        Likeness::Different
    }
}

/// Whether its object was imported or read, and so may have come with a new id.
fn was_found(entry: &Entry) -> bool {
    entry.kind == Kind::External || entry.options.import_id.is_some()
}

fn twin_elsewhere(twin: &Entry) -> Diagnostic {
    let message = format!(
        "it is not deleted: it reads like {}, whose provider's settings may lead to the same place",
        twin.urn
    );
    Diagnostic::error(message)
        .hint("if the two are one object, run again with --provider-change=same-place, and this entry is only forgotten")
        .hint("if they are in two places, run again with --provider-change=move, and this one is deleted")
}

/// An old half shares its URN with the live resource, which has to stay on record.
fn forget_command(leaver: &Entry) -> String {
    let half = if leaver.status == Status::Replaced { "--replaced" } else { "" };
    state_command("delete", &leaver.urn, half)
}

fn protected_twin(leaver: &Entry, twin: &Entry) -> Diagnostic {
    let message = format!(
        "it is not deleted: but for its id, it reads like {}, which is protected",
        twin.urn
    );
    Diagnostic::error(message)
        .hint(format!(
            "if the two are one object, forget this entry with {}",
            forget_command(leaver)
        ))
        .hint("if they are two, turn the other's `protect` off for one run")
}

fn namesake(leaver: &Entry) -> Diagnostic {
    Diagnostic::error("it is not deleted: the object that has its name now has another ARN or uid")
        .hint("if that is this resource's object after all, `resmon refresh` records it")
        .hint(format!("to leave it alone, run {}", forget_command(leaver)))
}

fn probable_twin(leaver: &Entry, twin: &Entry) -> Diagnostic {
    let message = format!(
        "it was not deleted: it has the id of {}, and differs only in what can change in place",
        twin.urn
    );
    Diagnostic::warning(message)
        .about(&leaver.urn)
        .hint("if these are two objects, delete this one by hand")
}
