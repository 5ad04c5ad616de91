//! Finding the cycles among the nodes that wait.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::declared::graph::Graph;
use crate::ids::NodeId;

pub struct Search {
    /// Those that nothing the program has yet to say can add to, each sorted by URN so that the
    /// cut does not depend on the order of registration.
    pub cycles: Vec<Vec<NodeId>>,
    /// The nodes that wait, perhaps through others, for something that it has yet to say.
    pub incomplete: Vec<NodeId>,
}

pub fn find_cycles(graph: &mut Graph, waiting: &[NodeId]) -> Search {
    let mut waits = DiGraph::<NodeId, ()>::new();
    let indices: HashMap<NodeId, NodeIndex> =
        waiting.iter().map(|id| (*id, waits.add_node(*id))).collect();
    let mut incomplete = HashSet::new();
    for &id in waiting {
        if graph[id].options.is_none() {
            incomplete.insert(indices[&id]);
        }
        // Resolving a need may add others.
        let mut index = graph[id].met;
        while index < graph[id].needs.len() {
            let target = graph.resolve_need(id, index);
            if !graph[id].needs[index].cut {
                match target.map(|target| indices.get(&target)) {
                    Ok(Some(target)) => _ = waits.add_edge(indices[&id], *target, ()),
                    Ok(None) => {}
                    Err(_) => _ = incomplete.insert(indices[&id]),
                }
            }
            index += 1;
        }
    }
    let mut cycles = Vec::new();
    // Each component comes after those that it has edges to.
    for component in kosaraju_scc(&waits) {
        let mut reached = component.iter().flat_map(|at| waits.neighbors(*at).chain([*at]));
        if reached.any(|at| incomplete.contains(&at)) {
            incomplete.extend(component);
        } else if component.len() > 1 || waits.contains_edge(component[0], component[0]) {
            let mut members: Vec<NodeId> = component.into_iter().map(|at| waits[at]).collect();
            members.sort_by(|a, b| graph[*a].urn().cmp(graph[*b].urn()));
            cycles.push(members);
        }
    }
    let incomplete = waiting.iter().copied().filter(|id| incomplete.contains(&indices[id]));
    Search { cycles, incomplete: incomplete.collect() }
}
