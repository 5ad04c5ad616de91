//! What the program has not registered: because it never will, or because a preview cannot see it.

use resmon_model::{Urn, nearest};
use resmon_problem::{Diagnostic, Hint, Missing, Problem, Reader};

use crate::base::cx::Cx;
use crate::declared::declarations::Declarations;
use crate::declared::graph::{Graph, Internal, internal_name};
use crate::declared::needs::Via;
use crate::declared::node::{ProgramRequest, Role};
use crate::declared::program_status::Activity;
use crate::ids::NodeId;

/// The first thing that the node waits for, and that is not in the graph.
pub fn first_missing(graph: &mut Graph, id: NodeId) -> Option<(Via, Urn)> {
    if let Some(parent) = &graph[id].registration.parent
        && graph.id(parent).is_none()
    {
        return Some((Via::Parent, parent.clone()));
    }
    // Resolving a need may add others.
    let mut index = graph[id].met;
    while index < graph[id].needs.len() {
        if let Err(urn) = graph.resolve_need(id, index)
            && !graph[id].needs[index].cut
        {
            return Some((graph[id].needs[index].via.clone(), urn));
        }
        index += 1;
    }
    None
}

pub fn error(declared: &Declarations, id: NodeId, via: Via, urn: &Urn) -> Diagnostic {
    let node = &declared.graph[id];
    let reader = match via {
        Via::Read { at, .. } if node.role != Role::Await => Reader::Input(at, node.label()),
        Via::Parent => Reader::Child(node.label()),
        _ => Reader::Other(node.label()),
    };
    let missing = if Internal::Outputs.is_type_of(urn) {
        Missing::ComponentOutputs(internal_name(urn))
    } else if Internal::Filled.is_type_of(urn) {
        Missing::Fill(internal_name(urn))
    } else {
        Missing::Resource(urn.address().into())
    };
    let error = Problem::NeverRegistered(reader, missing).error();
    if declared.program.activity != Activity::Idle {
        return error;
    }
    let awaits = declared.graph.nodes().filter(|it| it.role == Role::Await && it.result.is_none());
    error.hint(Hint::ProgramIsWaiting(
        awaits.flat_map(|it| it.registration.source.clone()).collect(),
    ))
}

/// It costs a look at every name.
pub fn suggestion(graph: &Graph, urn: &Urn) -> Option<Hint> {
    let known = graph.nodes().filter_map(|node| Some(node.public_urn()?.address()));
    Some(Hint::DidYouMean(nearest(urn.address(), known)?.into()))
}

/// Says what a preview could not see, once the program has ended.
pub fn report_unseen(cx: &mut Cx, declared: &Declarations) {
    let Some(plan) = &mut cx.plan.shown else { return };
    let mut callbacks = declared.program.skipped_callbacks.clone();
    callbacks.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    callbacks.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
    plan.incomplete = !callbacks.is_empty() || !declared.program.undecided.is_empty();
    // A program that awaits each resource cannot tell of its callbacks.
    let awaits_each = || {
        declared.graph.nodes().any(|it| it.is_stored() && it.request == ProgramRequest::Answered)
    };
    if !callbacks.is_empty() {
        cx.report.diagnose(Problem::PreviewIncomplete(callbacks).warning());
    } else if cx.rules.options().save_plan && cx.report.counts.create > 0 && awaits_each() {
        cx.report.diagnose(Problem::PlanMayBeIncomplete.info());
    }
}
