//! Holding a run to its preview, or to a saved plan.

use resmon_model::{Entry, Properties, Urn};

use super::Pass;
use super::node::NodeId;
use crate::text::list;
use crate::{Action, Diagnostic, PassKind};

const LOOK_AGAIN: &str = "run again, to see what the program does now";

impl Pass {
    /// Call this before deleting or replacing an entry's object.
    pub(super) fn permit_destroy(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        if !entry.owns_object()
            || entry.id.0 >= self.knowledge.first_new_entry
            || self.knowledge.repairs.contains(&entry.urn)
        {
            return Ok(());
        }
        if let Some(plan) = &mut self.plan {
            plan.add_destroy(entry);
        }
        for (plan, name) in [(&self.knowledge.saved, "plan"), (&self.knowledge.shown, "preview")] {
            if plan.as_ref().is_some_and(|plan| !plan.destroys(entry)) {
                let message = format!(
                    "{} would be deleted or replaced, which the {name} did not show",
                    entry.urn
                );
                return Err(Diagnostic::error(message).about(&entry.urn).hint(LOOK_AGAIN));
            }
        }
        Ok(())
    }

    /// Call this before any step of a managed resource or a provider.
    pub(super) fn permit_step(
        &mut self,
        id: NodeId,
        action: Action,
        inputs: &Properties,
    ) -> Result<(), Diagnostic> {
        let urn = self.nodes[id].urn();
        if let Some(plan) = self.plan.as_mut().filter(|_| self.setup.options.save_plan) {
            plan.add_step(&self.journal, urn, action, inputs);
        }
        let exempt = self.kind == PassKind::Survey
            || self.knowledge.repairs.contains(urn)
            || action == Action::Same && self.knowledge.applies > 0;
        match self.knowledge.saved.as_ref().filter(|_| !exempt) {
            Some(plan) => plan
                .check_step(&self.journal, urn, action, inputs)
                .map_err(|stray| Diagnostic::error(stray).hint(LOOK_AGAIN)),
            None => Ok(()),
        }
    }

    /// Call this once the program has declared everything.
    pub(super) fn check_plan_is_done(&self) -> Result<(), Diagnostic> {
        let planned = self.knowledge.saved.iter().flat_map(|plan| plan.urns());
        let missing = list(
            planned
                .filter(|urn| Urn::parse(urn).ok().and_then(|urn| self.nodes.id(&urn)).is_none()),
        );
        match missing.is_empty() {
            true => Ok(()),
            false => Err(Diagnostic::error(format!(
                "the program no longer declares what the plan has: {missing}"
            ))
            .hint(LOOK_AGAIN)),
        }
    }
}
