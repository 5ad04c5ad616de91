//! The members of each cycle, and the rounds of steps in which it settles.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::{Object, Urn, Value};
use resmon_problem::Reason;

use crate::base::cx::Cx;
use crate::base::rules::Purpose;
use crate::base::scheduler::{Scheduler, Signal, Task};
use crate::cycles::cut::{Cost, Cut, cut};
use crate::cycles::find::find_cycles;
use crate::declared::graph::Graph;
use crate::declared::node::Role;
use crate::ids::NodeId;

#[derive(Default)]
pub struct Cycles {
    all: Vec<Cycle>,
    /// The holders of slots are here too.
    members: HashMap<NodeId, Member>,
    /// See `Findings::unstable_holders`.
    unstable_holders: HashSet<Urn>,
    /// The program has built on outputs that were not final, so it has to run again.
    has_stale_answers: bool,
    /// How many nodes have been searched for cycles, and which of them may yet be in one.
    searched: usize,
    suspects: Vec<NodeId>,
}

struct Cycle {
    members: Vec<NodeId>,
    /// Those that have yet to finish this round.
    unfinished: HashSet<NodeId>,
    /// A member's outputs may have changed in this round, so there has to be another.
    changed: bool,
    failed: bool,
}

#[derive(Default)]
struct Member {
    cycle: Option<usize>,
    /// The nodes that depend on it, that it is to be replaced with, and that it has yet to ask about.
    triggers: Vec<Urn>,
    /// Why it is replaced, if that was decided for two members at once.
    forced: Option<Reason>,
    /// It has been told to take its step again, and has not finished that.
    relinking: bool,
    relinks: u32,
    /// A preview has told the program that all of its links are unknown.
    links_hidden: bool,
    /// An apply has told the program its outputs while a link had its initial value.
    shown_unlinked: bool,
    /// Its outputs have changed since an apply told the program.
    is_stale: bool,
}

/// What keeps a node outside a cycle from a member's outputs.
pub enum Unsettled {
    Pending(Signal),
    Failed,
}

impl Cycles {
    pub fn new(unstable_holders: HashSet<Urn>) -> Self {
        Self { unstable_holders, ..Self::default() }
    }

    pub fn into_unstable_holders(self) -> HashSet<Urn> {
        self.unstable_holders
    }

    /// Whether there is a new cycle. A program may pause once for each of its resources, so this looks
    /// only at the nodes that are new, and at those that an earlier look could not settle.
    pub fn has_new(&mut self, graph: &mut Graph, is_waiting: impl Fn(NodeId) -> bool) -> bool {
        let mut suspects = std::mem::take(&mut self.suspects);
        suspects.extend((self.searched..graph.len()).map(NodeId));
        self.searched = graph.len();
        // Nothing waits for an await.
        suspects.retain(|id| {
            is_waiting(*id) && graph[*id].role != Role::Await && self.cycle_of(*id).is_none()
        });
        let search = find_cycles(graph, &suspects);
        self.suspects = search.incomplete;
        !search.cycles.is_empty()
    }

    /// A node has found one more need, which may close a cycle through any others.
    pub fn search_anew(&mut self) {
        (self.searched, self.suspects) = (0, Vec::new());
    }

    /// Cuts the new cycles among these nodes. Returns each true cycle's members, and those of them
    /// that no cut frees.
    pub fn cut_all(
        &mut self,
        scheduler: &mut Scheduler,
        graph: &mut Graph,
        mut waiting: Vec<NodeId>,
    ) -> Vec<(Vec<NodeId>, HashSet<NodeId>)> {
        waiting.retain(|id| self.cycle_of(*id).is_none());
        let mut true_cycles = Vec::new();
        for members in find_cycles(graph, &waiting).cycles {
            let cut = cut(graph, &members);
            if let Err(stuck) = self.add(scheduler, graph, &members, cut) {
                true_cycles.push((members, stuck));
            }
        }
        true_cycles
    }

    fn add(
        &mut self,
        scheduler: &mut Scheduler,
        graph: &mut Graph,
        members: &[NodeId],
        Cut { needs, edges, stuck }: Cut,
    ) -> Result<(), HashSet<NodeId>> {
        for (id, needs) in needs {
            graph[id].needs = needs;
            graph[id].cut.get_or_insert_default();
            self.member(id).cycle = Some(self.all.len());
        }
        for (id, urn, cost) in edges {
            if cost == Cost::Trigger {
                self.member(id).triggers.push(urn);
            } else {
                graph[id].cut.get_or_insert_default().insert(urn);
            }
        }
        let unfinished = members.iter().copied().collect();
        self.all.push(Cycle { members: members.into(), unfinished, changed: false, failed: false });
        if !stuck.is_empty() {
            return Err(stuck);
        }
        for node in members.iter().map(|id| &graph[*id]) {
            if let Some(need) = node.needs.get(node.met) {
                scheduler.wake(&Signal::Node(need.urn.clone()));
            }
        }
        Ok(())
    }

    fn member(&mut self, id: NodeId) -> &mut Member {
        self.members.entry(id).or_default()
    }

    pub fn cycle_of(&self, id: NodeId) -> Option<usize> {
        self.members.get(&id)?.cycle
    }

    pub fn members_of(&self, cycle: usize) -> &[NodeId] {
        &self.all[cycle].members
    }

    pub fn unsettled(&self, target: NodeId, reader: NodeId) -> Option<Unsettled> {
        let index = self.cycle_of(target)?;
        let cycle = &self.all[index];
        if self.cycle_of(reader) == Some(index) || cycle.unfinished.is_empty() {
            None
        } else if cycle.failed {
            Some(Unsettled::Failed)
        } else {
            Some(Unsettled::Pending(Signal::Cycle(index)))
        }
    }

    pub fn triggers(&self, id: NodeId) -> &[Urn] {
        self.members.get(&id).map_or(&[], |member| &member.triggers)
    }

    pub fn next_trigger(&mut self, id: NodeId) -> Option<Urn> {
        self.members.get_mut(&id)?.triggers.pop()
    }

    /// For one that cannot be asked about yet.
    pub fn put_trigger_back(&mut self, id: NodeId, trigger: Urn) {
        self.member(id).triggers.push(trigger);
    }

    pub fn force_replacement(&mut self, id: NodeId, reason: Reason) {
        self.member(id).forced = Some(reason);
    }

    pub fn forced_replacement(&self, id: NodeId) -> Option<Reason> {
        self.members.get(&id)?.forced.clone()
    }

    /// Has a node take its step again, if its inputs have changed.
    pub fn relink(&mut self, scheduler: &mut Scheduler, id: NodeId) {
        self.member(id).relinking = true;
        scheduler.push(Task::Relink(id));
    }

    pub fn is_relinking(&self, id: NodeId) -> bool {
        self.members.get(&id).is_some_and(|member| member.relinking)
    }

    /// Counts a step after a node's first, and returns how many there have been.
    pub fn count_relink(&mut self, id: NodeId) -> u32 {
        self.member(id).relinks += 1;
        self.member(id).relinks
    }

    /// A member has had its turn in a round, and may have `changed`.
    pub fn end_turn(
        &mut self,
        scheduler: &mut Scheduler,
        graph: &Graph,
        id: NodeId,
        changed: bool,
    ) {
        self.member(id).relinking = false;
        scheduler.wake(&Signal::Node(graph[id].urn().clone()));
        let Some(index) = self.cycle_of(id) else { return };
        let cycle = &mut self.all[index];
        cycle.changed |= changed;
        cycle.unfinished.remove(&id);
        if !cycle.unfinished.is_empty() {
            return;
        }
        if std::mem::take(&mut cycle.changed) {
            cycle.unfinished.extend(&cycle.members);
            for member in cycle.members.clone() {
                self.relink(scheduler, member);
            }
        } else {
            scheduler.wake(&Signal::Cycle(index));
        }
    }

    pub fn member_failed(&mut self, scheduler: &mut Scheduler, id: NodeId) {
        if let Some(index) = self.cycle_of(id) {
            self.all[index].failed = true;
            scheduler.wake(&Signal::Cycle(index));
        }
    }

    /// A holder's outputs for the program. A preview hides the links that a fill is going to change,
    /// so that it shows what the apply's next pass will make of them.
    pub fn outputs_to_show(
        &mut self,
        cx: &Cx,
        graph: &Graph,
        id: NodeId,
        mut object: Arc<Object>,
    ) -> Arc<Object> {
        let Some(holder) = graph.live_entry(&cx.journal, id) else { return object };
        if !cx.rules.is_dry() && holder.links.iter().any(|link| link.value == link.initial) {
            self.member(id).shown_unlinked = true;
        }
        if holder.links.is_empty()
            || !matches!(cx.rules.steps_as(), Purpose::Preview | Purpose::Forecast)
        {
            return object;
        }
        let is_unstable = self.unstable_holders.contains(&holder.urn);
        let changing: Vec<_> =
            holder.links.iter().filter(|link| is_unstable || link.value == link.initial).collect();
        for link in changing.iter().filter(|link| link.path.get(&holder.object.outputs).is_some()) {
            link.path.set(&mut Arc::make_mut(&mut object).outputs, Some(Value::Unknown));
        }
        self.member(id).links_hidden = changing.len() == holder.links.len();
        object
    }

    /// A holder's outputs have changed since the program was given them.
    pub fn answer_went_stale(&mut self, purpose: Purpose, id: NodeId, urn: &Urn) {
        self.member(id).is_stale = purpose == Purpose::Apply;
        self.has_stale_answers |= match purpose {
            Purpose::Apply => true,
            Purpose::Preview | Purpose::Forecast => {
                !self.member(id).links_hidden && self.unstable_holders.insert(urn.clone())
            }
            Purpose::Survey => false,
        };
    }

    pub fn was_shown_unlinked(&self, id: NodeId) -> bool {
        self.members.get(&id).is_some_and(|member| member.shown_unlinked)
    }

    pub fn is_stale(&self, id: NodeId) -> bool {
        self.members.get(&id).is_some_and(|member| member.is_stale)
    }

    pub fn has_stale_answers(&self) -> bool {
        self.has_stale_answers
    }
}
