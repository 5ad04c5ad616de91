//! Holds a pass to the run's preview and to a saved plan, and writes a preview's own plan.

use std::sync::Arc;

use resmon_model::{Bearing, Entry, Properties, State, Urn, ephemeral};
use resmon_problem::Problem;

use crate::base::rules::Rules;
use crate::event::Action;
use crate::findings::Surprises;
use crate::plan::Plan;

/// The plans that bind a pass.
#[derive(Clone, Default)]
pub struct Binding {
    /// A plan file, which binds every step.
    pub saved: Option<Arc<Plan>>,
    /// The run's own preview, which binds deletes and replacements.
    pub previewed: Option<Arc<Plan>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Saved,
    Previewed,
}

#[derive(Default)]
pub struct PlanGuard {
    pub binding: Binding,
    /// In a preview, what it has shown so far.
    pub shown: Option<Plan>,
    pub surprises: Surprises,
}

impl PlanGuard {
    /// The plan that did not show the entry's object being deleted or replaced, if there is one.
    pub fn omits_destroy(&self, rules: &Rules, entry: &Entry) -> Option<Bound> {
        let omits = |plan: &Option<Arc<Plan>>| plan.as_ref().is_some_and(|it| !it.destroys(entry));
        if !self.covers(rules, entry) {
            None
        } else if omits(&self.binding.saved) {
            Some(Bound::Saved)
        } else if omits(&self.binding.previewed) {
            Some(Bound::Previewed)
        } else {
            None
        }
    }

    /// Whether a plan found a reason to leave the entry's object alone.
    pub fn only_forgets(&self, entry: &Entry) -> bool {
        let Binding { saved, previewed } = &self.binding;
        saved.iter().chain(previewed).any(|plan| plan.forgets(entry))
    }

    /// A later pass may replace what an earlier one made from a value that was not final.
    fn covers(&self, rules: &Rules, entry: &Entry) -> bool {
        let is_provisional = rules.entry_is_new(entry)
            && entry.options.import_id.is_none()
            && !self.surprises.adopted.contains(&entry.id)
            && self.surprises.repaired.is_empty();
        entry.owns_object() && !is_provisional
    }

    pub fn show_destroy(&mut self, rules: &Rules, entry: &Entry) {
        if self.covers(rules, entry)
            && let Some(plan) = &mut self.shown
        {
            plan.add_destroy(entry);
        }
    }

    pub fn show_forget(&mut self, entry: &Entry) {
        if let Some(plan) = &mut self.shown {
            plan.add_forget(entry);
        }
    }

    /// Adds a step of a managed resource or a provider to a plan that is to be saved, and checks it
    /// against one that was.
    pub fn permit_step(
        &mut self,
        rules: &Rules,
        state: &State,
        urn: &Urn,
        action: Action,
        inputs: &Properties,
    ) -> Result<Permit, Problem> {
        if rules.options().save_plan
            && let Some(plan) = &mut self.shown
        {
            plan.add_step(state, urn, action, inputs);
        }
        let Some(plan) = &self.binding.saved else { return Ok(Permit(())) };
        // The preview that checks the plan has not seen this either, so a callback declares it.
        let is_in_callback = plan.incomplete && !rules.is_dry() && !plan.has_step(urn);
        if rules.is_survey()
            || is_in_callback
            || self.surprises.harmed.contains(urn)
            || action == Action::Same && rules.follows_apply
        {
            return Ok(Permit(()));
        }
        // Credentials expire between a plan and its apply.
        let (is_provider, settings) = (urn.is_provider(), rules.settings_of(urn.package()));
        let is_free = |name: &str| {
            is_provider
                && (settings.bearing(name) == Bearing::Credential || name == ephemeral::MARKER)
        };
        let action = if is_provider && action == Action::Update { Action::Same } else { action };
        plan.check_step(state, urn, action, inputs, is_free).map_err(Problem::BeyondPlan)?;
        Ok(Permit(()))
    }

    /// Fails if a saved plan has resources that the program has not declared.
    pub fn check_all_declared(&self, is_declared: impl Fn(&Urn) -> bool) -> Result<(), Problem> {
        let planned = self.binding.saved.iter().flat_map(|plan| plan.urns());
        let is_missing = |urn: &&str| !Urn::parse(urn).is_ok_and(|urn| is_declared(&urn));
        let missing: Vec<String> = planned.filter(is_missing).map(String::from).collect();
        if missing.is_empty() { Ok(()) } else { Err(Problem::PlannedButDropped(missing)) }
    }
}

/// Proof that the plan allows a create or an update.
#[derive(Clone, Copy)]
pub struct Permit(());
