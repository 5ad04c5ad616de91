//! What to do about a resource that exists. These functions only read.

use resmon_model::call::ReplaceOrder;
use resmon_model::conventions::replaces_unfinished;
use resmon_model::{Entry, Options, PropertyPath, Status, Urn};
use resmon_problem::{Label, Reason, Upstream};

use crate::declared::graph::Graph;
use crate::declared::needs::Via;
use crate::declared::node::{Impact, Node};
use crate::diff::Verdict;
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::triggers;

#[derive(Clone, Copy, Debug, Default)]
pub struct Situation {
    /// It is to be replaced whatever its inputs.
    pub is_forced: bool,
    /// Its last create or update stopped half-way.
    pub is_unfinished: bool,
    /// Its object has to be read before it is changed, and has not been.
    pub is_unread: bool,
    pub is_relinking: bool,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Same,
    /// Read it, and decide again.
    ReadFirst,
    Update,
    Replace,
    /// Its links' real values would replace it, so its cycle cannot settle.
    Refuse,
}

pub fn decide(verdict: &Verdict, situation: Situation) -> Decision {
    let Situation { is_forced, is_unfinished, is_unread, is_relinking } = situation;
    let (changes, replaces) = (verdict.differs || is_unfinished, !verdict.replace.is_empty());
    if (changes || replaces) && is_unread && !is_relinking {
        Decision::ReadFirst
    } else if replaces || is_forced {
        if is_relinking { Decision::Refuse } else { Decision::Replace }
    } else if changes {
        Decision::Update
    } else {
        Decision::Same
    }
}

/// `asked` is the resource's `delete_before_replace`, and `suggested` its provider's wish.
pub fn deletes_first(
    asked: Option<bool>,
    suggested: ReplaceOrder,
    has_generated_name: bool,
) -> bool {
    asked.unwrap_or(match suggested {
        ReplaceOrder::CreateFirst => false,
        ReplaceOrder::DeleteFirst => true,
        ReplaceOrder::DeleteFirstUnlessNamed => !has_generated_name,
    })
}

/// Why the entry and its new options call for a replacement whatever the inputs, if they do.
pub fn own_reason_to_replace(old: &Entry, new: &Options, is_named_by_user: bool) -> Option<Reason> {
    let (before, after) = (&old.options.replacement_trigger, &new.replacement_trigger);
    if old.tainted {
        Some(Reason::Tainted)
    } else if is_named_by_user {
        Some(Reason::ReplaceFlag)
    } else if !before.is_null() && !after.is_null() && !before.same_as(after) {
        Some(Reason::TriggerChanged)
    } else if !old.init_errors.is_empty() && replaces_unfinished(&new.replace_on_changes) {
        Some(Reason::NeverFinished)
    } else {
        None
    }
}

/// The same for what it is replaced or deleted with.
pub fn inherited_reason_to_replace(
    journal: &Journal,
    graph: &Graph,
    id: NodeId,
    old: &Entry,
    provider_is_replaced: bool,
) -> Option<Reason> {
    let is_replaced = |leader: &Node| {
        // An edge to an old half shows a replacement that an interrupted run did not follow through.
        let mut stored = old.edges.deleted_with.iter().chain(&old.edges.replace_with);
        let is_old_half = |it: &Entry| it.status == Status::Replaced && it.urn == *leader.urn();
        leader.impact == Impact::Replaced
            || stored.any(|id| journal.entry(*id).is_some_and(|it| is_old_half(it)))
            || leader.entry.is_some_and(|entry| old.renewed_leaders.contains(&entry))
    };
    graph.needed(id).find_map(|(via, node)| match via {
        Via::Provider if provider_is_replaced => Some(Reason::ProviderReplaced(node.urn().clone())),
        Via::DeletedWith | Via::ReplaceWith if is_replaced(node) => {
            Some(Reason::GoesWith(node.label()))
        }
        _ => None,
    })
}

/// The same for its triggers, whether they have fired in this pass or in a run that was cut short.
pub fn triggered_reason_to_replace(
    journal: &Journal,
    graph: &Graph,
    id: NodeId,
    old: &Entry,
) -> Option<Reason> {
    let declared = &graph[id].registration.options.replace_triggered_by;
    let fired = declared.iter().find_map(|trigger| {
        let source = graph.find(&trigger.urn)?;
        let (before, after) = (source.former.as_ref()?, source.outputs()?);
        triggers::fires(&trigger.path, before, &after.object, after.partial).then_some(source.urn())
    });
    let is_declared = |urn: &Urn, path: &PropertyPath| {
        declared.iter().any(|it| (&it.urn, &it.path) == (urn, path))
    };
    let source = fired.or_else(|| triggers::noted_source(journal, old, is_declared))?;
    Some(Reason::TriggeredBy(Label::Resource(source.clone())))
}

/// Names the properties that force a replacement, and the resource that they follow.
pub fn why_not_in_place(graph: &Graph, id: NodeId, verdict: &Verdict) -> Reason {
    let forces = |via: &Via| {
        via.input()
            .is_some_and(|input| verdict.replace.iter().any(|it| it.first_key() == Some(input)))
    };
    let cause = graph.needed(id).find(|(via, node)| node.impact != Impact::Same && forces(via));
    let upstream = cause.filter(|(_, node)| node.is_stored()).map(|(_, node)| match node.impact {
        Impact::Replaced => Box::new(Upstream::Replaced(node.label())),
        _ => Box::new(Upstream::Changed(node.label())),
    });
    Reason::CannotChange(verdict.replace.clone(), upstream)
}

#[cfg(test)]
mod tests;
