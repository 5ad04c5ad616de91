//! Never destroy what is still wanted: two entries may stand for one object.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Object, Status, changed_paths};

use crate::Diagnostic;
use crate::pass::Pass;
use crate::pass::report::{Fallible, Owner};
use crate::pass::steps::Subject;

impl Pass {
    /// Goes on with the removal of `leaver`, unless its object is a live entry's too.
    pub(super) fn spare_if_wanted(&mut self, leaver: Arc<Entry>) -> Fallible {
        let twins = self.twins_of(&leaver);
        // An early delete comes before the import that would have given it a twin.
        if twins.is_empty() && self.goes_early(leaver.id) && self.is_taken_over(&leaver) {
            self.forget(&leaver, "the program takes its object over");
            self.removed(&leaver);
            return Ok(());
        } else if twins.is_empty() {
            return self.unlink_then_delete(leaver.id);
        }
        self.busy.insert(leaver.id);
        self.read_entry(Owner::Removal(leaver.id), leaver, |pass, leaver, found| match found? {
            Some(object) => pass.compare_with_twins(leaver, Arc::new(object), twins),
            None => {
                pass.forget(&leaver, "its object is already gone");
                pass.removed(&leaver);
                Ok(())
            }
        })
    }

    /// The entries that stay and have the same type, id and provider settings.
    fn twins_of(&mut self, leaver: &Entry) -> Vec<Arc<Entry>> {
        let index = self.deletes.by_object_id.get_or_insert_with(|| {
            let mut index: HashMap<String, Vec<EntryId>> = HashMap::new();
            for entry in self.journal.entries() {
                entry
                    .object
                    .id
                    .iter()
                    .for_each(|id| index.entry(id.clone()).or_default().push(entry.id));
            }
            index
        });
        let mut same_id =
            leaver.object.id.as_ref().and_then(|id| index.get(id)).cloned().unwrap_or_default();
        same_id.sort_unstable();
        same_id.dedup();
        let is_twin = |other: &&Arc<Entry>| {
            matches!(other.kind, Kind::Managed | Kind::External)
                && other.status == Status::Live
                && !self.deletes.dooms(other.id)
                && (&other.object.id, other.urn.type_token())
                    == (&leaver.object.id, leaver.urn.type_token())
                && self.same_reach(other.edges.provider, leaver.edges.provider)
        };
        same_id.iter().filter_map(|id| self.journal.entry(*id)).filter(is_twin).cloned().collect()
    }

    /// Ids need not be unique, so both are read. A provider echoes settings that it cannot read
    /// back, so two readings that it could turn into each other in place are one object as well.
    fn compare_with_twins(
        &mut self,
        leaver: Arc<Entry>,
        object: Arc<Object>,
        mut twins: Vec<Arc<Entry>>,
    ) -> Fallible {
        let Some(twin) = twins.pop() else {
            self.release(leaver.id);
            return self.unlink_then_delete(leaver.id);
        };
        self.read_entry(Owner::Removal(leaver.id), twin, |pass, twin, found| {
            let Some(found) = found? else { return pass.compare_with_twins(leaver, object, twins) };
            if twin.kind == Kind::External
                || changed_paths(&object.outputs, &found.outputs).is_empty()
            {
                pass.spare(&leaver, &twin);
                return Ok(());
            }
            if leaver.object.has_stand_in_id() {
                return pass.compare_with_twins(leaver, object, twins);
            }
            let subject = Subject::new(
                &leaver.urn,
                pass.provider_for(&leaver)?,
                object.clone(),
                &Default::default(),
            );
            pass.compare(Owner::Removal(leaver.id), subject, found.inputs, move |pass, verdict| {
                let verdict = verdict?;
                if !verdict.explicit || !verdict.replace.is_empty() {
                    return pass.compare_with_twins(leaver, object, twins);
                }
                pass.diagnose(probable_twin(&leaver, &twin));
                pass.spare(&leaver, &twin);
                Ok(())
            });
            Ok(())
        })
    }

    fn spare(&mut self, leaver: &Entry, twin: &Entry) {
        self.forget(leaver, &format!("its object is now {}", twin.urn.name()));
        self.removed(leaver);
    }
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
