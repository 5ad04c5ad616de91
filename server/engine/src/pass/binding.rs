//! Holding a run to its preview, or to a saved plan.

use resmon_model::{Bearing, Entry, Properties, Urn};

use super::Pass;
use super::node::NodeId;
use crate::text::list;
use crate::{Action, Diagnostic, PassKind};

const LOOK_AGAIN: &str = "run again, to see what the program does now";

impl Pass {
    /// Call this before deleting or replacing an entry's object.
    pub(super) fn permit_destroy(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        // A later pass may replace what an earlier one made from a value that was not final.
        let is_provisional = entry.id.0 >= self.knowledge.first_new_entry
            && entry.options.import_id.is_none()
            && !self.knowledge.adopted.contains(&entry.id)
            && self.knowledge.repaired.is_empty();
        if !entry.owns_object() || is_provisional {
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

    /// The last check of a delete: a preview may have found a reason to spare the object.
    pub(super) fn check_not_spared(&self, entry: &Entry) -> Result<(), Diagnostic> {
        let mut plans = self.knowledge.saved.iter().chain(&self.knowledge.shown);
        if !plans.any(|plan| plan.spares(entry)) {
            return Ok(());
        }
        let message = "its object would be deleted, but the preview showed it as only forgotten";
        Err(Diagnostic::error(message).about(&entry.urn).hint(LOOK_AGAIN))
    }

    /// Says what a preview could not see, once the program has ended.
    pub(super) fn warn_of_unseen(&mut self) {
        let mut callbacks = self.program.skipped_callbacks.clone();
        callbacks.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        callbacks.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
        let Some(plan) = &mut self.plan else { return };
        plan.incomplete = !callbacks.is_empty();
        let awaits_each =
            || self.nodes.iter().any(|(_, it)| it.is_stored() && it.progress.answered);
        if plan.incomplete {
            let lines: Vec<String> = callbacks.iter().map(ToString::to_string).collect();
            let message = format!(
                "the preview does not show what these callbacks declare, since their values are not known yet: {}",
                lines.join(", ")
            );
            self.diagnose(Diagnostic::warning(message));
        } else if self.setup.options.save_plan && self.knowledge.counts.create > 0 && awaits_each()
        {
            let message = "callbacks on the outputs of new resources have not run; if one declares \
                           a resource, `up --plan` stops there";
            self.inform(None, message.into());
        }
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
        let Some(plan) = self.knowledge.saved.as_ref().filter(|_| !exempt) else { return Ok(()) };
        // The preview that checks the plan has not seen this either, so a callback declares it.
        if plan.incomplete && self.kind == PassKind::Apply && !plan.has_step(urn) {
            return Ok(());
        }
        // Credentials expire between a plan and its apply.
        let (is_provider, rules) = (urn.is_provider(), self.settings_of(urn.package()));
        let is_free = |name: &str| is_provider && rules.bearing(name) == Bearing::Credential;
        let action = if is_provider && action == Action::Update { Action::Same } else { action };
        plan.check_step(&self.journal, urn, action, inputs, is_free)
            .map_err(|stray| Diagnostic::error(stray).hint(LOOK_AGAIN))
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
