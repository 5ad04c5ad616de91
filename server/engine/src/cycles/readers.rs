//! Keeps a resource outside a slot's cycle from being built on the slot's initial value.
//!
//! The program is told a holder's outputs before the slot is filled, since the value of the fill
//! is made from them. Only a dry pass, which has seen the fill, can tell which of the holder's
//! readers that takes. The others wait for the fill. If it changes the holder's outputs, they are
//! left to the next pass, in which the program has the final ones.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use resmon_model::{Kind, Urn};

use crate::base::cx::Cx;
use crate::base::rules::Purpose;
use crate::base::scheduler::Signal;
use crate::cycles::rounds::Cycles;
use crate::cycles::slots::Slots;
use crate::declared::declarations::Declarations;
use crate::declared::graph::Graph;
use crate::findings::Outsiders;
use crate::ids::NodeId;

/// The program may hold a fill back until a reader is answered, in a way that no dependency shows.
/// So a reader goes ahead once the program has declared nothing for this many pauses.
const MOST_PAUSES: u32 = 50;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Readers {
    /// What this pass or an earlier one has found.
    pub outsiders: Option<Outsiders>,
    has_asked: bool,
    waiting: HashMap<NodeId, Waiting>,
    postponed: HashSet<NodeId>,
}

#[derive(Default)]
struct Waiting {
    is_pausing: bool,
    pauses: u32,
    /// How many nodes there were at its last turn.
    nodes: usize,
}

pub enum Delay {
    Until(Signal),
    For(Duration),
    /// It takes no step in this pass.
    NextPass,
}

impl Readers {
    pub fn new(outsiders: Option<Outsiders>) -> Self {
        Self { outsiders, ..Self::default() }
    }

    /// `None` if the node may take its step.
    pub fn delay(
        &mut self,
        cx: &Cx,
        declared: &mut Declarations,
        cycles: &Cycles,
        slots: &Slots,
        id: NodeId,
    ) -> Option<Delay> {
        let (graph, node) = (&declared.graph, &declared.graph[id]);
        if slots.is_empty()
            || !node.is_awaited()
            || node.is(Kind::Component)
            || cx.halt.is_half_replaced(node.urn())
        {
            return None;
        }
        let read = graph.needed(id).filter_map(|(_, it)| graph.id(it.urn()));
        let holders: Vec<_> = read.filter(|it| cycles.was_shown_unlinked(*it)).collect();
        if holders.is_empty() {
            return None;
        }
        let Some(outsiders) = &self.outsiders else {
            let has_tried =
                std::mem::replace(&mut self.has_asked, true) && declared.has_no_side_pass();
            return (!has_tried)
                .then(|| Delay::Until(declared.request_side_pass(Purpose::Forecast)));
        };
        // Each cycle that waits for another takes a pass, and a run has only so many.
        let is_outside = |holder: &NodeId| match cx.rules.follows_apply {
            false => {
                outsiders.of_holder.contains(&(node.urn().clone(), graph[*holder].urn().clone()))
            }
            true => outsiders.of_all.contains(node.urn()),
        };
        let holders: Vec<_> = holders.into_iter().filter(is_outside).collect();
        let is_unfilled = |holder: &NodeId| !slots.are_filled_for(graph, *holder);
        if holders.iter().any(|it| cycles.is_stale(*it) || is_unfilled(it) && cx.report.has_error())
        {
            self.postponed.insert(id);
            return Some(Delay::NextPass);
        }
        holders.iter().any(is_unfilled).then(|| self.wait(id, graph.len()))?
    }

    /// Alternates between waiting for all other work and giving the program time.
    fn wait(&mut self, id: NodeId, nodes: usize) -> Option<Delay> {
        let waiting = self.waiting.entry(id).or_default();
        if std::mem::replace(&mut waiting.nodes, nodes) != nodes {
            waiting.pauses = 0;
        }
        waiting.is_pausing = !waiting.is_pausing;
        waiting.pauses += u32::from(!waiting.is_pausing);
        match waiting {
            Waiting { pauses: MOST_PAUSES.., .. } => None,
            Waiting { is_pausing: true, .. } => Some(Delay::Until(Signal::Quiet)),
            Waiting { .. } => Some(Delay::For(PAUSE)),
        }
    }

    pub fn has_postponed(&self) -> bool {
        !self.postponed.is_empty()
    }

    /// Lets those that were left to the next pass take their steps in this one after all.
    pub fn release(&mut self) -> Vec<NodeId> {
        self.outsiders = Some(Outsiders::default());
        let mut nodes = Vec::from_iter(self.postponed.drain());
        nodes.sort_unstable();
        nodes
    }
}

/// For the end of a dry pass.
pub fn find_outsiders(graph: &Graph, slots: &Slots) -> Outsiders {
    // What each holder's fills need, if all of them have been seen.
    let mut cycles: HashMap<&Urn, Option<HashSet<&Urn>>> = HashMap::new();
    let mut in_any = HashSet::new();
    for (holders, fill) in slots.holders_and_fills() {
        let needed = fill.map(|fill| all_needed(graph, fill));
        in_any.extend(needed.iter().flatten().copied());
        for holder in holders {
            let cycle = cycles.entry(graph[*holder].urn()).or_insert(Some(HashSet::new()));
            *cycle = cycle.take().zip(needed.as_ref()).map(|(known, more)| &known | more);
        }
    }
    let mut outsiders = Outsiders::default();
    for (id, reader) in graph.iter().filter(|(_, node)| node.is_stored()) {
        for holder in graph.needed(id).map(|(_, it)| it.urn()) {
            if matches!(cycles.get(holder), Some(Some(cycle)) if !cycle.contains(reader.urn())) {
                outsiders.of_holder.insert((reader.urn().clone(), holder.clone()));
                outsiders
                    .of_all
                    .extend((!in_any.contains(reader.urn())).then(|| reader.urn().clone()));
            }
        }
    }
    outsiders
}

fn all_needed(graph: &Graph, start: NodeId) -> HashSet<&Urn> {
    let (mut found, mut unvisited) = (HashSet::new(), vec![start]);
    while let Some(id) = unvisited.pop() {
        let new = graph.needed(id).map(|(_, it)| it.urn()).filter(|urn| found.insert(*urn));
        unvisited.extend(new.filter_map(|urn| graph.id(urn)));
    }
    found
}
