//! A true cycle: the error that walks through it, attribute by attribute.

use std::collections::HashSet;

use resmon_model::{Kind, PropertyPath};

use super::cut::Cost;
use crate::Diagnostic;
use crate::pass::evaluate::{Ahead, Names};
use crate::pass::needs::{Need, Via};
use crate::pass::node::{NodeId, Phase};
use crate::pass::steps::loosely_overlap;
use crate::pass::{Pass, Signal, Task};

/// A ring of thousands is not read to its end.
const MOST_SHOWN: usize = 24;

struct Explanation {
    members: Vec<NodeId>,
    ring: Vec<(NodeId, Need)>,
    /// One for each link of the ring that its provider has been asked about.
    remarks: Vec<&'static str>,
}

impl Pass {
    /// `stuck` are the members that each have an uncuttable edge to another of them.
    pub(super) fn explain_cycle(&mut self, members: Vec<NodeId>, stuck: &HashSet<NodeId>) {
        let mut ring: Vec<(NodeId, Need)> = Vec::new();
        let mut seen = HashSet::new();
        let mut next =
            members.iter().find(|id| stuck.contains(id)).map(|id| (*id, PropertyPath::default()));
        while let Some((id, wanted)) = next.take() {
            let debts =
                self.debts_of(id, stuck).into_iter().filter(|(.., cost)| *cost == Cost::Impossible);
            let feeds_wanted = |index: usize| matches!(&self.nodes[id].needs[index].via, Via::Read { at, .. } if at.overlaps(&wanted));
            let Some((index, target, _)) = debts.min_by_key(|(index, ..)| !feeds_wanted(*index))
            else {
                break;
            };
            let need = self.nodes[id].needs[index].clone();
            if !seen.insert((id, index)) {
                let start = ring.iter().position(|(other, it)| {
                    *other == id && (&it.urn, &it.via) == (&need.urn, &need.via)
                });
                ring.drain(..start.unwrap_or(0));
                break;
            }
            next = Some((
                target,
                if let Via::Read { path, .. } = &need.via {
                    path.clone()
                } else {
                    PropertyPath::default()
                },
            ));
            ring.push((id, need));
        }
        // Nothing may start while the providers are asked.
        members.iter().for_each(|id| self.nodes[*id].phase = Phase::Deadlocked);
        self.ask_about_links(Box::new(Explanation { members, ring, remarks: Vec::new() }));
    }

    fn ask_about_links(&mut self, mut explanation: Box<Explanation>) {
        while let Some((id, need)) =
            explanation.ring.iter().take(MOST_SHOWN).nth(explanation.remarks.len()).cloned()
        {
            let provider =
                self.nodes[id].placement.provider.as_ref().and_then(|urn| self.nodes.find(urn));
            let (Via::Read { at, .. }, Some(provider), true) =
                (need.via, provider, self.nodes[id].is(Kind::Managed))
            else {
                explanation.remarks.push("");
                continue;
            };
            if matches!(provider.phase, Phase::Started) && !self.calls.are_idle() {
                let signal = Signal::Node(provider.urn().clone());
                return self.wait(
                    signal,
                    Task::Resume(Box::new(|pass| pass.ask_about_links(explanation))),
                );
            }
            let blind = self
                .evaluator(id, Ahead::Unknown, &Names::new())
                .inputs()
                .ok()
                .filter(|_| provider.outputs().is_some());
            let (Some(blind), Ok(provider)) = (blind, self.provider_of(id)) else {
                explanation.remarks.push("");
                continue;
            };
            let mut before = blind.clone();
            if !at.set(&mut before, None) {
                at.set(&mut before, Some("".into()));
            }
            return self.try_link(id, provider, before, blind, move |pass, verdict| {
                let touches =
                    |paths: &[PropertyPath]| paths.iter().any(|path| loosely_overlap(path, &at));
                explanation.remarks.push(match verdict {
                    Some(verdict) if touches(&verdict.replace) => {
                        "; changing it would replace the resource"
                    }
                    Some(verdict) if verdict.explicit && touches(&verdict.changed) => {
                        "; it can be updated in place, so it could be deferred"
                    }
                    _ => "",
                });
                pass.ask_about_links(explanation);
                Ok(())
            });
        }
        self.report_cycle(*explanation);
    }

    fn report_cycle(&mut self, Explanation { members, ring, remarks }: Explanation) {
        let mut message = String::from("these need each other, and none can go first:");
        for ((id, need), remark) in ring.iter().zip(remarks) {
            let (node, target) = (
                &self.nodes[*id],
                self.nodes.find(&need.urn).map(|it| it.label()).unwrap_or_default(),
            );
            let link = match &need.via {
                Via::Read { at, path, .. } if path.0.is_empty() => {
                    format!("{}.{at} reads {target}", node.label())
                }
                Via::Read { at, path, .. } => {
                    format!("{}.{at} reads {target}.{path}", node.label())
                }
                Via::Parent => format!("{} is a child of {target}", node.label()),
                Via::Provider => format!("{} has the provider {target}", node.label()),
                _ => format!("{} depends on {target}", node.label()),
            };
            let source = node
                .registration
                .source
                .as_ref()
                .map(|source| format!(" ({source})"))
                .unwrap_or_default();
            message.push_str(&format!("\n  {link}{source}{remark}"));
        }
        if ring.len() > MOST_SHOWN {
            message.push_str(&format!("\n  and {} more", ring.len() - MOST_SHOWN));
        }
        let hint = "to break the cycle, mark a link that can be updated in place as deferred, with a value to start from";
        self.fail_node(
            ring.first().map_or(members[0], |(id, _)| *id),
            Some(Diagnostic::error(message).hint(hint)),
        );
        members.into_iter().for_each(|id| self.fail_node(id, None));
    }
}
