//! Which edges of a cycle to cut. It only reads.

use std::collections::{BTreeSet, HashMap, HashSet};

use resmon_model::{Kind, PropertyPath, Urn};

use crate::declared::graph::Graph;
use crate::declared::needs::{Need, Via};
use crate::declared::node::Role;
use crate::evaluate::DEEPEST_PREDICTION;
use crate::expr::{Reference, given_at};
use crate::ids::NodeId;

/// What it takes to let a node go ahead of something that it needs, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// It is to be replaced with a dependent, which can be asked beforehand.
    Trigger,
    /// It reads a value that is known before creation.
    Predictable,
    Deferred,
    Impossible,
}

#[derive(Debug)]
pub struct Cut {
    /// Each member's needs from now on.
    pub needs: HashMap<NodeId, Vec<Need>>,
    /// Who is let go ahead of whom, in the order of cutting.
    pub edges: Vec<(NodeId, Urn, Cost)>,
    /// If there are any, it is a true cycle: each has an uncuttable edge to another of them.
    pub stuck: HashSet<NodeId>,
}

/// A member's need on one that has yet to be given its place in the order.
pub struct Blocker {
    /// Among the member's needs.
    pub index: usize,
    pub target: NodeId,
    pub cost: Cost,
}

/// Puts the members in order, always taking next the one that is cheapest to let go.
pub fn cut(graph: &Graph, members: &[NodeId]) -> Cut {
    let mut cut = Cut {
        needs: members.iter().map(|id| (*id, graph[*id].needs.clone())).collect(),
        edges: Vec::new(),
        stuck: members.iter().copied().collect(),
    };
    // Letting some go can make the inputs of others predictable.
    loop {
        let before = cut.stuck.len();
        cut.release_cheapest(graph, members);
        if cut.stuck.is_empty() || cut.stuck.len() == before {
            return cut;
        }
    }
}

/// How many blockers of each cost a member still has.
#[derive(Clone, Default)]
struct Tally([usize; 4]);

impl Tally {
    fn highest_cost(&self) -> Option<usize> {
        self.0.iter().rposition(|count| *count > 0)
    }
}

impl Cut {
    fn release_cheapest(&mut self, graph: &Graph, members: &[NodeId]) {
        let mut tallies = vec![Tally::default(); members.len()];
        let mut blocked_by: HashMap<NodeId, Vec<(usize, Cost)>> = HashMap::new();
        let mut queue = BTreeSet::new();
        for (rank, id) in members.iter().enumerate().filter(|(_, id)| self.stuck.contains(id)) {
            for Blocker { target, cost, .. } in blockers(graph, &self.needs[id], &self.stuck) {
                tallies[rank].0[cost as usize] += 1;
                blocked_by.entry(target).or_default().push((rank, cost));
            }
            queue.insert((tallies[rank].highest_cost(), rank));
        }
        while let Some((highest_cost, rank)) = queue.pop_first()
            && highest_cost != Some(Cost::Impossible as usize)
        {
            self.release(graph, members[rank]);
            for (other, cost) in blocked_by.remove(&members[rank]).unwrap_or_default() {
                if queue.remove(&(tallies[other].highest_cost(), other)) {
                    tallies[other].0[cost as usize] -= 1;
                    queue.insert((tallies[other].highest_cost(), other));
                }
            }
        }
    }

    /// Cuts a member's edges to those that are still stuck, itself included.
    fn release(&mut self, graph: &Graph, id: NodeId) {
        for Blocker { index, target, cost } in blockers(graph, &self.needs[&id], &self.stuck) {
            let Need { urn, via, .. } = self.needs[&id][index].clone();
            let mut added = Vec::new();
            if cost == Cost::Trigger {
                // To ask about the dependent, all else that it needs must be there.
                let is_free =
                    |it: &&Need| !graph.id(&it.urn).is_some_and(|it| self.stuck.contains(&it));
                let free = self.needs[&target].iter().filter(is_free);
                added.extend(free.map(|need| Need::new(&need.urn, Via::After)));
            } else if let (Cost::Predictable, Via::Read { at, path, .. }) = (cost, via) {
                for it in reads_to_predict(graph, target, &path, &self.stuck).unwrap_or_default() {
                    let via = Via::Read { at: at.clone(), path: it.path, deferred: false };
                    added.push(Need::new(&it.urn, via));
                }
            } else if target != id {
                // The holder starts from the source's present object, which must not go meanwhile.
                self.needs.entry(target).or_default().push(Need::new(graph[id].urn(), Via::After));
            }
            let needs = self.needs.entry(id).or_default();
            needs[index].cut = true;
            needs.extend(added);
            self.edges.push((id, urn, cost));
        }
        self.stuck.remove(&id);
    }
}

pub fn blockers(graph: &Graph, needs: &[Need], stuck: &HashSet<NodeId>) -> Vec<Blocker> {
    let blocker = |(index, need): (usize, &Need)| {
        let target = graph.id(&need.urn).filter(|target| stuck.contains(target))?;
        let cost = match &need.via {
            Via::ReplaceWith => Cost::Trigger,
            // The program said that it cannot start with the real value, even if that is known.
            Via::Read { deferred: true, .. } => Cost::Deferred,
            Via::Read { path, .. } if reads_to_predict(graph, target, path, stuck).is_some() => {
                Cost::Predictable
            }
            _ => Cost::Impossible,
        };
        Some(Blocker { index, target, cost })
    };
    needs.iter().enumerate().filter_map(blocker).collect()
}

/// If the output at `path` is an input that can be worked out ahead of the stuck members, the
/// references that it takes to do so.
fn reads_to_predict(
    graph: &Graph,
    source: NodeId,
    path: &PropertyPath,
    stuck: &HashSet<NodeId>,
) -> Option<Vec<Reference>> {
    let (mut reads, mut stack) = (Vec::new(), vec![(source, path.clone())]);
    for _ in 0..DEEPEST_PREDICTION {
        let Some((source, path)) = stack.pop() else { return Some(reads) };
        let node = &graph[source];
        if !matches!(
            node.role,
            Role::Stored(Kind::Managed | Kind::Provider) | Role::Local | Role::Outputs(_)
        ) {
            return None;
        }
        for (reference, deferred) in given_at(&node.registration.inputs, &path)?.references() {
            match graph.id(graph.source(&reference.urn)?.urn()).filter(|it| stuck.contains(it)) {
                Some(_) if deferred => return None,
                Some(next) => stack.push((next, reference.path.clone())),
                None => reads.push(reference.clone()),
            }
        }
    }
    None
}

#[cfg(test)]
mod tests;
