//! Deleting from the program: a marker in the stream, `after_delete_of` and `resmon:index:Gone`.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Properties, Status, UrnPattern, Value};

use super::leavers::{Sorted, cannot_tell};
use super::removal::{Cause, Timing};
use crate::Diagnostic;
use crate::pass::node::{NodeId, Outputs, Role};
use crate::pass::report::{Fallible, Trouble};
use crate::pass::{Beside, Pass, Signal};
use crate::text::state_command;

impl Pass {
    pub(in crate::pass) fn await_deletes(&mut self, id: NodeId) -> Fallible {
        let Some(inputs) = self.plain_inputs(id)? else { return Ok(()) };
        if self.nodes[id].progress.awaited.is_none() && !self.is_silent() {
            let targets = self.targets_to_delete(&inputs)?;
            if targets.iter().all(|target| !self.is_declared(target)) {
                let unmarked = targets.iter().find(|target| !self.is_marked(target));
                match (self.knows_leavers(), unmarked) {
                    (Ok(true), _) | (_, None) => {}
                    (Err(callbacks), Some(first)) => {
                        return Err(cannot_tell(first, callbacks).into());
                    }
                    (Ok(false), Some(_)) => {
                        // A program that waits for this node, or for anything, will not end first.
                        if self.nodes[id].request.is_some() || self.program.examined {
                            self.want_beside(Beside::Survey);
                        }
                        self.park(id, Signal::Program);
                        return Ok(());
                    }
                }
            }
            // Only a survey finds out whether an import that waits for this is of the same object.
            let may_be_taken_over = |it: &Arc<Entry>| self.nodes.objects.has_type_of(it);
            if self.knowledge.census.is_none() && targets.iter().any(may_be_taken_over) {
                self.want_beside(Beside::Survey);
                self.park(id, Signal::Program);
                return Ok(());
            }
            let going = self.going_with(&targets)?;
            going.iter().try_for_each(|entry| self.permit_destroy(entry))?;
            going.iter().for_each(|entry| {
                self.schedule(
                    entry.id,
                    Cause::new(Timing::Early, "the program waits for it to be gone"),
                )
            });
            self.nodes[id].progress.awaited =
                Some(targets.iter().map(|target| target.id).collect());
        }
        while let Some(&target) =
            self.nodes[id].progress.awaited.as_ref().and_then(|awaited| awaited.last())
        {
            if self.deletes.dooms(target) {
                self.park(id, Signal::Entry(target));
                return Ok(());
            } else if self.deletes.has_failed(target) {
                return Err(Trouble::Withdrawn);
            } else if let Some(kept) =
                self.journal.entry(target).filter(|_| self.deletes.removals.contains_key(&target))
                && !self.is_taken_over(kept)
            {
                return Err(still_declared(kept).into());
            }
            self.nodes[id].progress.awaited.as_mut().map(Vec::pop);
        }
        self.finish(id, Outputs::of(inputs));
        Ok(())
    }

    /// Those of the targets that the wait can be for: an object that is to stay is left to the sweep.
    fn targets_to_delete(&self, inputs: &Properties) -> Result<Vec<Arc<Entry>>, Diagnostic> {
        let mut targets = self.targets_of(inputs)?;
        targets.retain(|it| {
            let is_retained =
                it.owns_object() && it.options.retain_on_delete && !self.is_declared(it);
            !is_retained && !self.is_taken_over(it)
        });
        Ok(targets)
    }

    /// The entries that the input `target` names, with their children.
    fn targets_of(&self, inputs: &Properties) -> Result<Vec<Arc<Entry>>, Diagnostic> {
        let pattern = match inputs.get("target").map(Value::revealed) {
            Some(Value::String(text)) if !text.is_empty() => UrnPattern::new(text),
            Some(Value::Unknown) if self.is_dry() => return Ok(Vec::new()),
            _ => {
                return Err(Diagnostic::error(
                    "the `target` to wait for must be a URN, a name or a pattern",
                ));
            }
        };
        let named = self
            .journal
            .entries()
            .filter(|entry| pattern.matches(&entry.urn))
            .map(|entry| entry.id);
        let entries = self
            .journal
            .with_descendants(named)
            .into_iter()
            .filter_map(|id| self.journal.entry(id));
        Ok(entries.filter(|entry| entry.status != Status::Vacant).cloned().collect())
    }

    /// The targets, and the leavers that use them.
    fn going_with(&self, targets: &[Arc<Entry>]) -> Result<Vec<Arc<Entry>>, Diagnostic> {
        let refusal = |target: &Entry, why: &str| {
            Diagnostic::error(format!(
                "the program waits for {} to be deleted, but {why}",
                target.urn
            ))
        };
        for target in targets {
            if self.is_declared(target) {
                return Err(still_declared(target));
            } else if target.options.protect {
                return Err(refusal(target, "it is protected")
                    .hint(format!("run {}", state_command("unprotect", &target.urn, ""))));
            } else if !self.selection.covers(target) {
                return Err(refusal(target, "this run leaves it out").hint("target it too"));
            }
        }
        let roots: Vec<EntryId> = targets.iter().map(|target| target.id).collect();
        let Sorted { free, used } =
            self.sort_out(&self.journal.with_dependents(roots, |entry| self.may_go_early(entry)));
        match (used.first(), targets.first()) {
            (Some((entry, user)), Some(target)) => {
                let command = state_command("pend-delete", &entry.urn, "--with-dependents");
                let target = if targets.contains(entry) { entry } else { target };
                let hint = format!(
                    "move that in a run of its own, or have it deleted and made again with {command}"
                );
                Err(refusal(target, &format!("{} still uses it", user.urn)).hint(hint))
            }
            _ => Ok(free),
        }
    }

    /// At the end of a survey, the entries that the program waits to see deleted.
    pub(in crate::pass) fn awaited_deletes(&self) -> HashSet<EntryId> {
        let waits = self.nodes.iter().filter(|(_, node)| matches!(node.role, Role::Gone { .. }));
        waits
            .filter_map(|(_, node)| self.targets_of(node.given.as_ref()?).ok())
            .flatten()
            .map(|target| target.id)
            .collect()
    }

    /// At the end of a survey, finds the waits that cannot be met, before anything is deleted.
    pub(in crate::pass) fn check_gone_targets(&self) -> Result<(), Diagnostic> {
        let waits = self
            .nodes
            .iter()
            .filter(|(_, node)| matches!(node.role, Role::Gone { .. }) && !self.repeat);
        for (node, inputs) in waits.filter_map(|(_, node)| Some((node, node.given.as_ref()?))) {
            let existing = |target: &Arc<Entry>| {
                self.untouched.as_ref().is_some_and(|state| state.entry(target.id).is_some())
            };
            let targets: Vec<_> =
                self.targets_to_delete(inputs)?.into_iter().filter(existing).collect();
            if self.knows_leavers().is_ok() {
                self.going_with(&targets)
                    .map_err(|error| error.at(node.registration.source.clone()))?;
            }
        }
        Ok(())
    }
}

fn still_declared(target: &Entry) -> Diagnostic {
    let error = Diagnostic::error(format!(
        "the program waits for {} to be deleted, but still declares it",
        target.urn
    ));
    error.hint("drop the resource from the program, or stop waiting for it")
}
