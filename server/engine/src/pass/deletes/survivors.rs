//! A resource can outlive something that it depends on, when a conflict has that deleted early. The
//! delete may well have taken it along, as dropping a role does its grants.

use std::sync::Arc;

use resmon_model::{Entry, Status, Urn};

use crate::Diagnostic;
use crate::pass::Pass;
use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner, Trouble};

impl Pass {
    /// What the entry depends on that is gone, unless it has been read since. The edge stays until
    /// its step is done, so a crash cannot lose the duty to look.
    pub(in crate::pass) fn outlived(&self, id: NodeId, entry: &Entry) -> Option<Urn> {
        let mut needed = entry.edges.targets().filter_map(|target| self.journal.entry(target));
        let gone = needed.find(|it| it.status == Status::Vacant)?;
        (!self.nodes[id].progress.read_again).then(|| gone.urn.clone())
    }

    /// Records how the object stands now. The step then begins again, and mends any difference.
    pub(in crate::pass) fn read_survivor(
        &mut self,
        id: NodeId,
        entry: Arc<Entry>,
        gone: Urn,
    ) -> Fallible {
        self.nodes[id].progress.read_again = true;
        self.read_entry(Owner::Node(id), entry, move |pass, entry, found| {
            let (name, warn) = (gone.name(), |text| Diagnostic::warning(text).about(&entry.urn));
            match found {
                Ok(Some(found)) => {
                    let found = Arc::new(pass.as_read(&entry, found));
                    pass.journal.edit(entry.id, |entry| entry.object = found);
                }
                Ok(None) => {
                    pass.journal.vacate(entry.id);
                    pass.knowledge.repairs.insert(entry.urn.clone());
                    pass.diagnose(warn(format!(
                        "it went with {name}, and so did whatever it held; it is being made again"
                    )));
                }
                Err(Trouble::Provider(error)) => {
                    let message =
                        format!("whether it outlived {name} could not be checked: {error}");
                    pass.diagnose(warn(message).hint("run `resmon up --refresh`"));
                }
                Err(other) => return Err(other),
            }
            pass.restart(id);
            Ok(())
        })
    }
}
