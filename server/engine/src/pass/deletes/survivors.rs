//! A resource whose step comes after an early delete that may have harmed it is read first.

use std::sync::Arc;

use resmon_model::{Entry, Object, Status, Urn};

use super::Harm;
use crate::Diagnostic;
use crate::pass::Pass;
use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner, Trouble};

impl Pass {
    /// What the entry depends on that is gone. The edge stays until its step is done, so a crash
    /// cannot lose the duty to look.
    fn outlived(&self, entry: &Entry) -> Option<&Urn> {
        let mut needed = entry.edges.targets().filter_map(|target| self.journal.entry(target));
        let is_imagined = |id| self.is_dry() && self.deletes.deleted.contains(id);
        needed.find(|it| it.status == Status::Vacant && !is_imagined(&it.id)).map(|gone| &gone.urn)
    }

    pub(in crate::pass) fn may_be_harmed(&self, id: NodeId, entry: &Entry) -> bool {
        !self.nodes[id].progress.read_again
            && !self.is_relinking(id)
            && !self.is_silent()
            && (entry.before_delete.is_some() || self.outlived(entry).is_some())
    }

    /// Records any harm. The step then begins again, and mends it.
    pub(in crate::pass) fn read_survivor(&mut self, id: NodeId, entry: Arc<Entry>) -> Fallible {
        self.nodes[id].progress.read_again = true;
        self.read_entry(Owner::Node(id), entry, move |pass, entry, found| {
            match found {
                Ok(found) => return pass.mend(id, entry, found),
                Err(Trouble::Provider(error)) => {
                    let message = format!(
                        "whether it outlived {} could not be checked: {error}",
                        pass.culprit(&entry)
                    );
                    let warning = Diagnostic::warning(message).about(&entry.urn);
                    pass.diagnose(warning.hint("run `resmon up --refresh`"));
                }
                Err(other) => return Err(other),
            }
            pass.restart(id);
            Ok(())
        })
    }

    /// An update has failed. If a delete took the object just before, the step begins again.
    pub(in crate::pass) fn look_after_failed_update(
        &mut self,
        id: NodeId,
        trouble: Trouble,
    ) -> Fallible {
        let refused = trouble.as_provider_error().is_some_and(|it| it.aftermath.is_nothing());
        let exposed = self.live_entry(id).filter(|entry| refused && self.is_exposed(entry));
        let Some(entry) = exposed.filter(|_| !self.is_relinking(id)) else { return Err(trouble) };
        self.read_entry(Owner::Node(id), entry, move |pass, entry, found| {
            if !matches!(found, Ok(None)) || pass.reads_as_before(&entry, None) {
                return Err(trouble);
            }
            pass.mend(id, entry, None)
        })
    }

    fn mend(&mut self, id: NodeId, entry: Arc<Entry>, found: Option<Object>) -> Fallible {
        self.record_harm(Owner::Node(id), entry, found, move |pass, entry, harm| {
            if harm != Harm::None {
                pass.knowledge.repairs.insert(entry.urn.clone());
            }
            if harm == Harm::Gone {
                let message = format!(
                    "it went with {}, and so did whatever it held; it is being made again",
                    pass.culprit(entry)
                );
                pass.diagnose(Diagnostic::warning(message).about(&entry.urn));
            }
            pass.restart(id);
            Ok(())
        })
    }

    fn culprit(&self, entry: &Entry) -> String {
        let deleted = entry.edges.targets().find(|id| self.deletes.deleted.contains(id));
        let urn = self.outlived(entry).or_else(|| Some(&self.journal.entry(deleted?)?.urn));
        urn.map_or("another resource's delete", Urn::name).into()
    }
}
