//! Ids can differ for one object (two files, one path), so a delete may take a newer resource with
//! it. The duty to look is committed with the delete's intent, and so outlasts a crash.

use std::sync::Arc;

use resmon_model::call::{Aftermath, ProviderError};
use resmon_model::{Entry, EntryId, Kind, Object, Operation, Properties, Status, Urn};

use crate::pass::Pass;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::steps::Subject;
use crate::{Diagnostic, Goal};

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

    /// Whether the entry was made while a leaver of its type was about, and one has been deleted since.
    pub(in crate::pass) fn is_exposed(&self, entry: &Entry) -> bool {
        let (header, type_token) = (&self.journal.header, entry.urn.type_token());
        (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && entry.born > header.settled_at
            && header.read_back.contains(type_token)
            && !self.deletes.unexposed.get(type_token).is_some_and(|safe| safe.contains(&entry.id))
    }

    /// A delete that goes first may take an object away before it is read back, and its update fails.
    pub(in crate::pass) fn suspect_a_delete(&self, id: EntryId, trouble: Trouble) -> Trouble {
        match trouble {
            Trouble::Provider(ProviderError { message, aftermath: Aftermath::Nothing })
                if self.journal.entry(id).is_some_and(|entry| self.is_exposed(entry)) =>
            {
                let hint = "deleting another of its type may have taken it along; if so, the next `resmon up` repairs it";
                Diagnostic::error(message).hint(hint).into()
            }
            other => other,
        }
    }

    pub(in crate::pass) fn begin_reading_back(&mut self) {
        let exposed = self.journal.entries().filter(|entry| self.is_exposed(entry));
        for entry in exposed.cloned().collect::<Vec<_>>() {
            let owner = Owner::Pass(entry.urn.clone());
            let asked = self.read_entry(owner.clone(), entry, |pass, entry, found| match found {
                Ok(found) => pass.read_back(entry, found),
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
        let message = format!(
            "whether it survived the delete of another of its type could not be checked: {error}"
        );
        self.diagnose(
            Diagnostic::warning(message).about(&entry.urn).hint("the next run checks again"),
        );
        Ok(())
    }

    fn read_back(&mut self, entry: Arc<Entry>, found: Option<Object>) -> Fallible {
        let Some(found) = found.map(|found| Arc::new(self.as_read(&entry, found))) else {
            self.journal.vacate(entry.id);
            self.call_for_repair(&entry, "took this resource with it, and whatever it held");
            return Ok(());
        };
        if (&found.inputs, &found.outputs) == (&entry.object.inputs, &entry.object.outputs) {
            return Ok(());
        }
        let subject =
            Subject::new(&entry.urn, self.provider_for(&entry)?, found.clone(), &entry.options);
        self.compare(
            Owner::Pass(entry.urn.clone()),
            subject,
            entry.object.inputs.clone(),
            move |pass, verdict| {
                if verdict?.differs {
                    pass.journal.edit(entry.id, |entry| entry.object = found);
                    pass.call_for_repair(&entry, "changed this resource");
                }
                Ok(())
            },
        );
        Ok(())
    }

    /// The state now tells the truth, so another pass will mend it like any other difference.
    fn call_for_repair(&mut self, entry: &Entry, damage: &str) {
        self.repeat = self.has_program();
        let when =
            if self.repeat { "it is being repaired" } else { "the next `resmon up` repairs it" };
        let message = format!("deleting another {} {damage}; {when}", entry.urn.type_token());
        self.diagnose(
            Diagnostic::warning(message)
                .about(&entry.urn)
                .hint("an alias, or --delete-before-create, avoids the gap"),
        );
        self.knowledge.repairs.insert(entry.urn.clone());
        self.changed.insert(entry.urn.to_string());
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
        self.journal.header.read_back.clear();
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
