//! A true cycle: the error that walks through it, attribute by attribute, and says which of its
//! links the providers could update in place.

use std::collections::HashSet;

use resmon_model::conventions::loosely_overlap;
use resmon_model::{Kind, Properties, PropertyPath};
use resmon_problem::{CycleEdge, Diagnostic, EdgeRemark, EdgeWording, Label, Problem};

use crate::base::cx::Cx;
use crate::base::failure::Failure;
use crate::base::question::Question;
use crate::base::response::{ReplyTo, Response};
use crate::base::scheduler::{Signal, Task};
use crate::base::tickets::{Ticket, Tickets};
use crate::cycles::cut::{Cost, blockers};
use crate::declared::declarations::Declarations;
use crate::declared::graph::Graph;
use crate::declared::needs::{Need, Via};
use crate::delete::approve::DeleteStatus;
use crate::diff::Verdict;
use crate::evaluate::{Assume, Names, View, if_possible};
use crate::ids::NodeId;

/// A ring of thousands is not read to its end.
const MOST_SHOWN: usize = 24;

#[derive(Default)]
pub struct CycleReports {
    drafts: Tickets<Draft>,
}

struct Draft {
    members: Vec<NodeId>,
    ring: Vec<(NodeId, Need)>,
    /// One for each edge of the ring that has been looked into.
    remarks: Vec<Option<EdgeRemark>>,
}

/// Nodes to fail: the first with the error, if there is one.
pub struct Deadlock {
    pub nodes: Vec<NodeId>,
    pub error: Option<Diagnostic>,
}

/// What the reports read.
pub struct Sources<'a> {
    pub declared: &'a Declarations,
    pub deletes: &'a dyn DeleteStatus,
    pub is_stepping: &'a dyn Fn(NodeId) -> bool,
}

impl CycleReports {
    /// Each of these returns `None` while a provider is being asked.
    pub fn begin(
        &mut self,
        cx: &mut Cx,
        sources: &Sources,
        members: Vec<NodeId>,
        stuck: &HashSet<NodeId>,
    ) -> Option<Deadlock> {
        let ring = ring(&sources.declared.graph, &members, stuck);
        self.go_on(cx, sources, Draft { members, ring, remarks: Vec::new() })
    }

    pub fn resume(&mut self, cx: &mut Cx, sources: &Sources, ticket: Ticket) -> Option<Deadlock> {
        let draft = self.drafts.take(ticket)?;
        self.go_on(cx, sources, draft)
    }

    pub fn on_response(
        &mut self,
        cx: &mut Cx,
        sources: &Sources,
        ticket: Ticket,
        response: Response,
    ) -> Option<Deadlock> {
        let mut draft = self.drafts.take(ticket)?;
        let (id, need) = &draft.ring[draft.remarks.len()];
        let remark = match (response.assessment(), &need.via) {
            (Err(Failure::Skipped), _) => return Some(Deadlock { nodes: vec![*id], error: None }),
            (Ok(assessment), Via::Read { at, .. }) => remark(&assessment.verdict, at),
            _ => None,
        };
        draft.remarks.push(remark);
        self.go_on(cx, sources, draft)
    }

    fn go_on(&mut self, cx: &mut Cx, sources: &Sources, mut draft: Draft) -> Option<Deadlock> {
        let graph = &sources.declared.graph;
        while let Some((id, need)) = draft.ring.iter().take(MOST_SHOWN).nth(draft.remarks.len()) {
            let provider = graph[*id].provider().and_then(|urn| graph.id(urn));
            if let (Via::Read { at, .. }, Some(provider)) = (&need.via, provider)
                && graph[*id].is(Kind::Managed)
            {
                if (sources.is_stepping)(provider) && !cx.is_idle() {
                    let signal = Signal::Node(graph[provider].urn().clone());
                    cx.scheduler.wait(signal, Task::CycleReport(self.drafts.put(draft)));
                    return None;
                }
                let (view, names) = (View::new(cx, graph, sources.deletes), Names::new());
                let inputs =
                    match if_possible(view.evaluator(*id, Assume::Unknown, &names).inputs()) {
                        Ok(inputs) => inputs,
                        Err(computation) => {
                            let signal = cx.compute(computation);
                            cx.scheduler.wait(signal, Task::CycleReport(self.drafts.put(draft)));
                            return None;
                        }
                    };
                if let Some(question) = question(cx, sources.declared, *id, provider, at, inputs) {
                    cx.ask(ReplyTo::CycleReport(self.drafts.put(draft)), question);
                    return None;
                }
            }
            draft.remarks.push(None);
        }
        Some(draft.finish(graph))
    }
}

/// Walks uncuttable edges until one comes up again, following the inputs that feed each output.
fn ring(graph: &Graph, members: &[NodeId], stuck: &HashSet<NodeId>) -> Vec<(NodeId, Need)> {
    let (mut ring, mut seen) = (Vec::<(NodeId, Need)>::new(), HashSet::new());
    let Some(mut id) = members.iter().copied().find(|id| stuck.contains(id)) else { return ring };
    let mut wanted = PropertyPath::default();
    loop {
        let needs = &graph[id].needs;
        let feeds = |index: usize| matches!(&needs[index].via, Via::Read { at, .. } if at.overlaps(&wanted));
        let uncuttable =
            blockers(graph, needs, stuck).into_iter().filter(|it| it.cost == Cost::Impossible);
        let Some(next) = uncuttable.min_by_key(|it| !feeds(it.index)) else { return ring };
        let need = &needs[next.index];
        if !seen.insert((id, next.index)) {
            let start = ring.iter().position(|(other, it)| *other == id && it == need);
            return ring.split_off(start.unwrap_or(0));
        }
        wanted = match &need.via {
            Via::Read { path, .. } => path.clone(),
            _ => PropertyPath::default(),
        };
        ring.push((id, need.clone()));
        id = next.target;
    }
}

/// What would it take to set the input at `at` after the create?
fn question(
    cx: &mut Cx,
    declared: &Declarations,
    id: NodeId,
    provider: NodeId,
    at: &PropertyPath,
    after: Option<Properties>,
) -> Option<Question> {
    let graph = &declared.graph;
    let spec = declared.provider_of(cx, id).ok()?;
    let after = graph[provider].outputs().and(after)?;
    let mut before = after.clone();
    if !at.set(&mut before, None) {
        at.set(&mut before, Some("".into()));
    }
    let replace_on_changes = &graph[id].registration.options.replace_on_changes;
    Some(Question::assess_uncreated(spec, graph[id].urn(), replace_on_changes, before, after))
}

fn remark(verdict: &Verdict, at: &PropertyPath) -> Option<EdgeRemark> {
    let touches = |paths: &[PropertyPath]| paths.iter().any(|path| loosely_overlap(path, at));
    if touches(&verdict.replace) {
        Some(EdgeRemark::Replaces)
    } else if verdict.explicit && touches(&verdict.changed) {
        Some(EdgeRemark::Updates)
    } else {
        None
    }
}

impl Draft {
    fn finish(self, graph: &Graph) -> Deadlock {
        let edge = |((id, need), remark): (&(NodeId, Need), Option<EdgeRemark>)| CycleEdge {
            from: graph[*id].label(),
            to: graph.find(&need.urn).map_or(Label::Resource(need.urn.clone()), |it| it.label()),
            kind: match &need.via {
                Via::Read { at, path, .. } => {
                    EdgeWording::Reads { input: at.clone(), output: path.clone() }
                }
                Via::Parent => EdgeWording::Parent,
                Via::Provider => EdgeWording::Provider,
                _ => EdgeWording::DependsOn,
            },
            at: graph[*id].registration.source.clone(),
            remark,
        };
        let edges: Vec<CycleEdge> = self.ring.iter().zip(self.remarks).map(edge).collect();
        let error = Problem::Cycle { more: self.ring.len() - edges.len(), edges }.error();
        let first = self.ring.first().map(|(id, _)| *id);
        Deadlock { nodes: first.into_iter().chain(self.members).collect(), error: Some(error) }
    }
}
