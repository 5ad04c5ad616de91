//! Finding cycles, and the edges to cut.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use resmon_model::{Kind, PropertyPath};

use super::Cycle;
use crate::Reference;
use crate::expr::given_at;
use crate::pass::evaluate::DEEPEST_GUESS;
use crate::pass::needs::{Need, Via};
use crate::pass::node::{NodeId, Phase, Role};
use crate::pass::{Pass, Signal};

/// What it takes to let a node go ahead of something that it needs, cheapest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cost {
    /// It is to be replaced with a dependent, which can be asked beforehand.
    Follower,
    /// It reads a value that is known before creation.
    Foreseen,
    Deferred,
    Impossible,
}

/// How many needs of each cost a member still has.
#[derive(Default)]
struct Debts([usize; 4]);

impl Debts {
    fn dearest(&self) -> Option<usize> {
        self.0.iter().rposition(|count| *count > 0)
    }
}

impl Pass {
    pub(in crate::pass) fn cut_cycles(&mut self) {
        for members in self.find_cycles() {
            let cycle = Some(self.cycles.all.len());
            members.iter().for_each(|id| self.member(*id).cycle = cycle);
            let mut pending: HashSet<NodeId> = members.iter().copied().collect();
            // Placing some members can make the inputs of others foreseeable.
            while self.place_members(&members, &mut pending) {}
            self.cycles.all.push(Cycle {
                unfinished: members.len(),
                members: members.clone(),
                stirred: false,
                failed: false,
            });
            if pending.is_empty() {
                for id in members {
                    let node = &self.nodes[id];
                    node.needs
                        .get(node.met)
                        .map(|need| Signal::Node(need.urn.clone()))
                        .map(|signal| self.wake(&signal));
                }
            } else {
                self.explain_cycle(members, &pending);
            }
        }
    }

    /// The cycles that nothing the program has yet to say can add to, each sorted by URN so that
    /// the cut does not depend on the order of registration.
    fn find_cycles(&mut self) -> Vec<Vec<NodeId>> {
        let mut graph = DiGraph::<NodeId, ()>::new();
        let waiting: Vec<NodeId> =
            self.nodes.unstarted().into_iter().filter(|id| self.cycle_of(*id).is_none()).collect();
        let indices: HashMap<NodeId, NodeIndex> =
            waiting.iter().map(|id| (*id, graph.add_node(*id))).collect();
        let mut incomplete = HashSet::new();
        for id in waiting {
            let mut index = self.nodes[id].met;
            let mut complete = matches!(self.nodes[id].phase, Phase::Waiting);
            while index < self.nodes[id].needs.len() {
                match self.pin_down(id, index) {
                    _ if self.nodes[id].needs[index].cut => {}
                    Ok(target) => indices
                        .get(&target)
                        .into_iter()
                        .for_each(|target| _ = graph.add_edge(indices[&id], *target, ())),
                    Err(_) => complete = false,
                }
                index += 1;
            }
            if !complete {
                incomplete.insert(indices[&id]);
            }
        }
        let mut cycles = Vec::new();
        // Each component comes after those that it has edges to.
        for component in kosaraju_scc(&graph) {
            if component
                .iter()
                .flat_map(|at| graph.neighbors(*at).chain([*at]))
                .any(|at| incomplete.contains(&at))
            {
                incomplete.extend(component);
            } else if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
                let mut members: Vec<NodeId> = component.into_iter().map(|at| graph[at]).collect();
                members.sort_by(|a, b| self.nodes[*a].urn().cmp(self.nodes[*b].urn()));
                cycles.push(members);
            }
        }
        cycles
    }

    /// Takes members out of `pending`, always the one that is cheapest to let go next. Returns
    /// whether it placed some but not all.
    fn place_members(&mut self, members: &[NodeId], pending: &mut HashSet<NodeId>) -> bool {
        let mut debts: Vec<Debts> = members.iter().map(|_| Debts::default()).collect();
        let mut debtors: HashMap<NodeId, Vec<(usize, Cost)>> = HashMap::new();
        for (rank, id) in members.iter().enumerate().filter(|(_, id)| pending.contains(id)) {
            for (_, target, cost) in self.debts_of(*id, pending) {
                debts[rank].0[cost as usize] += 1;
                debtors.entry(target).or_default().push((rank, cost));
            }
        }
        let ranks = (0..members.len()).filter(|rank| pending.contains(&members[*rank]));
        let mut queue: BTreeSet<(Option<usize>, usize)> =
            ranks.map(|rank| (debts[rank].dearest(), rank)).collect();
        let before = pending.len();
        while let Some((_, rank)) =
            queue.pop_first().filter(|(dearest, _)| *dearest != Some(Cost::Impossible as usize))
        {
            self.cut_member(members[rank], pending);
            pending.remove(&members[rank]);
            for (debtor, cost) in debtors.remove(&members[rank]).unwrap_or_default() {
                if queue.remove(&(debts[debtor].dearest(), debtor)) {
                    debts[debtor].0[cost as usize] -= 1;
                    queue.insert((debts[debtor].dearest(), debtor));
                }
            }
        }
        (1..before).contains(&pending.len())
    }

    /// A member's needs on pending ones: the index of each, its target and its cost.
    pub(super) fn debts_of(
        &self,
        id: NodeId,
        pending: &HashSet<NodeId>,
    ) -> Vec<(usize, NodeId, Cost)> {
        let debt = |(index, need): (usize, &Need)| {
            let target = self.nodes.id(&need.urn).filter(|target| pending.contains(target))?;
            let cost = match &need.via {
                Via::ReplaceWith => Cost::Follower,
                // The program said that it cannot start with the real value, even if that is known.
                Via::Read { deferred: true, .. } => Cost::Deferred,
                Via::Read { path, .. } if self.foresee(target, path, pending).is_some() => {
                    Cost::Foreseen
                }
                _ => Cost::Impossible,
            };
            Some((index, target, cost))
        };
        self.nodes[id].needs.iter().enumerate().filter_map(debt).collect()
    }

    /// If the output at `path` is an input that can be worked out ahead of the pending members,
    /// the references that it takes to do so.
    fn foresee(
        &self,
        source: NodeId,
        path: &PropertyPath,
        pending: &HashSet<NodeId>,
    ) -> Option<Vec<Reference>> {
        let (mut needed, mut stack) = (Vec::new(), vec![(source, path.clone())]);
        for _ in 0..DEEPEST_GUESS {
            let Some((source, path)) = stack.pop() else { return Some(needed) };
            let node = &self.nodes[source];
            if !matches!(
                node.role,
                Role::Stored(Kind::Managed | Kind::Provider) | Role::Local | Role::Outputs(_)
            ) {
                return None;
            }
            for (reference, deferred) in given_at(&node.registration.inputs, &path)?.references() {
                match self
                    .nodes
                    .id(self.source(&reference.urn)?.urn())
                    .filter(|next| pending.contains(next))
                {
                    Some(_) if deferred => return None,
                    Some(next) => stack.push((next, reference.path.clone())),
                    None => needed.push(reference.clone()),
                }
            }
        }
        None
    }

    /// Cuts a member's edges to those still pending, itself included.
    fn cut_member(&mut self, id: NodeId, pending: &HashSet<NodeId>) {
        for (index, target, cost) in self.debts_of(id, pending) {
            self.nodes[id].needs[index].cut = true;
            let Need { urn, via, .. } = self.nodes[id].needs[index].clone();
            let added: Vec<Need> = match (cost, via) {
                (Cost::Follower, _) => {
                    self.member(id).followers.push(urn);
                    let elsewhere = |need: &&Need| {
                        !self.nodes.id(&need.urn).is_some_and(|other| pending.contains(&other))
                    };
                    let of_follower = self.nodes[target]
                        .needs
                        .iter()
                        .filter(elsewhere)
                        .map(|need| Need::new(&need.urn, Via::After));
                    let of_follower: Vec<Need> = of_follower.collect();
                    self.nodes[id].needs.extend(of_follower);
                    continue;
                }
                (Cost::Foreseen, Via::Read { at, path, .. }) => {
                    let read = |it: Reference| {
                        Need::new(
                            &it.urn,
                            Via::Read { at: at.clone(), path: it.path, deferred: false },
                        )
                    };
                    self.foresee(target, &path, pending).into_iter().flatten().map(read).collect()
                }
                _ => {
                    // The holder starts from the source's present object, which must not go meanwhile.
                    let holder = Need::new(self.nodes[id].urn(), Via::After);
                    self.nodes[target].needs.extend((target != id).then_some(holder));
                    Vec::new()
                }
            };
            self.member(id).cut.insert(urn);
            self.nodes[id].needs.extend(added);
        }
    }
}
