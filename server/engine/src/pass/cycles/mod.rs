//! Cycles between resources.
//!
//! [`cut`] orders a cycle's members by cutting edges. Each member takes its first step with a
//! stand-in for what it was cut from; once all have, [`links`] gives each its real inputs, in rounds
//! until nothing changes. Only then does anything outside the cycle see their outputs. A Pulumi
//! program does its own cutting, through [`slots`].

mod cut;
mod explain;
mod followers;
mod links;
mod slots;
mod unlink;

use std::collections::{HashMap, HashSet};

use resmon_model::{EntryId, Urn};

use super::node::{NodeId, Phase};
use super::{Pass, Signal, Task};
use crate::PassKind;

#[derive(Default)]
pub(super) struct Cycles {
    all: Vec<Cycle>,
    /// By token.
    slots: HashMap<String, slots::Slot>,
}

struct Cycle {
    members: Vec<NodeId>,
    /// How many members have yet to finish this round.
    unfinished: usize,
    /// A member's outputs may have changed in this round, so there has to be another.
    stirred: bool,
    failed: bool,
}

#[derive(Default)]
pub(super) struct Member {
    cycle: Option<usize>,
    /// The nodes that it reads, but does not wait for.
    pub cut: HashSet<Urn>,
    /// The nodes that depend on it, and that it is to be replaced with.
    followers: Vec<Urn>,
    relinking: bool,
    /// A preview has told the program that all of its links are unknown.
    blurred: bool,
    /// How many steps it has taken since its first.
    relinks: u32,
}

impl Pass {
    /// The cycle that keeps `reader` from `target`'s outputs for now, and whether it has failed.
    pub(super) fn unsettled_cycle(&self, target: NodeId, reader: NodeId) -> Option<(usize, bool)> {
        let index = self.cycle_of(target).filter(|index| self.cycle_of(reader) != Some(*index))?;
        let cycle = &self.cycles.all[index];
        (cycle.unfinished > 0).then_some((index, cycle.failed))
    }

    /// The entries whose stored outputs a member's first step may build on.
    pub(super) fn entries_ahead(&self, id: NodeId) -> Vec<EntryId> {
        let node = &self.nodes[id];
        let Some(member) = node.member.as_ref().filter(|_| !self.is_relinking(id)) else {
            return Vec::new();
        };
        let others = member.cut.iter().chain(&member.followers).filter_map(|urn| self.source(urn));
        let mut entries: Vec<EntryId> = others.flat_map(|it| it.entries()).copied().collect();
        let own = node.entry.and_then(|entry| self.journal.entry(entry));
        entries.extend(own.into_iter().flat_map(|own| own.link_sources()));
        entries.retain(|entry| Some(*entry) != node.entry && self.kind != PassKind::Survey);
        entries.sort_unstable();
        entries
    }

    fn cycle_of(&self, id: NodeId) -> Option<usize> {
        self.nodes[id].member.as_ref()?.cycle
    }

    fn member(&mut self, id: NodeId) -> &mut Member {
        self.nodes[id].member.get_or_insert_default()
    }

    pub(super) fn is_relinking(&self, id: NodeId) -> bool {
        self.nodes[id].member.as_ref().is_some_and(|member| member.relinking)
    }

    fn relink(&mut self, id: NodeId) {
        self.member(id).relinking = true;
        self.tasks.push_back(Task::Relink(id));
    }

    /// A node has taken a step. `before` is its phase until then.
    pub(super) fn member_finished(&mut self, id: NodeId, before: Phase) {
        if let (Phase::Done(before), Some(after)) = (before, self.nodes[id].outputs()) {
            // The program has built on outputs that were not final, so it has to run again.
            let stale =
                self.nodes[id].progress.answered && before.object.outputs != after.object.outputs;
            self.repeat |= match self.kind {
                PassKind::Apply => stale,
                PassKind::Preview => {
                    stale
                        && !self.member(id).blurred
                        && self.knowledge.restless.insert(self.nodes[id].urn().clone())
                }
                PassKind::Survey => false,
            };
        }
        if self.nodes[id].member.is_some() {
            self.end_turn(id, true);
        }
    }

    fn end_turn(&mut self, id: NodeId, stirred: bool) {
        self.member(id).relinking = false;
        self.wake(&Signal::Node(self.nodes[id].urn().clone()));
        let Some(index) = self.cycle_of(id) else { return };
        let cycle = &mut self.cycles.all[index];
        cycle.stirred |= stirred;
        cycle.unfinished -= 1;
        if cycle.unfinished == 0 && std::mem::take(&mut cycle.stirred) {
            cycle.unfinished = cycle.members.len();
            cycle.members.clone().into_iter().for_each(|member| self.relink(member));
        } else if cycle.unfinished == 0 {
            self.wake(&Signal::Cycle(index));
        }
    }

    pub(super) fn fail_cycle_of(&mut self, id: NodeId) {
        if let Some(index) = self.cycle_of(id) {
            self.cycles.all[index].failed = true;
            self.wake(&Signal::Cycle(index));
        }
    }
}
