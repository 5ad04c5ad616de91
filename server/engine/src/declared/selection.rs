//! Targets, exclusions and forced replacements: which resources a run may touch.

use std::collections::HashSet;

use resmon_model::{Entry, EntryId, Kind, LooseAddresses, Urn, UrnPatterns};
use resmon_problem::Problem;

use crate::declared::graph::Graph;
use crate::declared::node::{Impact, Node, Role};
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::scope::Scope;

pub struct Selection {
    targets: Chosen,
    excludes: Chosen,
    replaces: Chosen,
    /// Of the replaces that name nothing in the state. The run has checked the others.
    loose: LooseAddresses,
}

struct Chosen {
    option: &'static str,
    patterns: UrnPatterns,
    spreads: bool,
    /// What the patterns pick out of the state, spread along its edges.
    entries: HashSet<EntryId>,
    /// The same for the program's graph, so far.
    nodes: HashSet<Urn>,
    /// Literal patterns that name nothing in the state, which is likely a typo.
    unmatched: Vec<String>,
}

impl Chosen {
    fn new(option: &'static str, texts: &[String], spreads: bool, journal: &Journal) -> Self {
        let patterns = UrnPatterns::new(texts);
        let named = journal.entries().filter(|it| patterns.matches(&it.urn) && !it.is_join());
        let named: Vec<_> = named.collect();
        let entries = journal.with_dependents(named.iter().map(|it| it.id), |_| spreads);
        let entries = entries.into_iter().collect();
        let unmatched = patterns.literals_missing_from(named.iter().map(|it| &it.urn));
        Self { option, spreads, entries, nodes: HashSet::new(), unmatched, patterns }
    }

    fn names(&self, urn: &Urn) -> bool {
        self.patterns.matches(urn)
    }

    fn has_entry(&self, entry: &Entry) -> bool {
        self.entries.contains(&entry.id) || self.names(&entry.urn)
    }

    fn takes(&mut self, node: &Node) -> bool {
        let chosen = node.entry.is_some_and(|entry| self.entries.contains(&entry))
            || self.names(node.urn()) && !matches!(node.role, Role::Join(_))
            || self.spreads && node.needs.iter().any(|need| self.nodes.contains(&need.urn));
        if chosen {
            self.nodes.insert(node.urn().clone());
        }
        chosen
    }

    fn check_matched(&self, graph: &Graph) -> Result<(), Problem> {
        let unmatched = UrnPatterns::new(&self.unmatched);
        match unmatched.literals_missing_from(graph.nodes().map(Node::urn)).into_iter().next() {
            Some(pattern) => Err(Problem::NoMatch { option: self.option, pattern }),
            None => Ok(()),
        }
    }
}

impl Selection {
    pub fn new(scope: &Scope, journal: &Journal) -> Self {
        let replaces = Chosen::new("replace", &scope.replaces, false, journal);
        Self {
            targets: Chosen::new("target", &scope.targets, scope.target_dependents, journal),
            excludes: Chosen::new("exclude", &scope.excludes, scope.exclude_dependents, journal),
            loose: LooseAddresses::among(&replaces.unmatched),
            replaces,
        }
    }

    fn is_everything(&self) -> bool {
        !self.has_targets() && self.excludes.patterns.is_empty()
    }

    pub fn has_targets(&self) -> bool {
        !self.targets.patterns.is_empty()
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        (!self.has_targets() || self.targets.has_entry(entry) || self.replaces.has_entry(entry))
            && !self.excludes.has_entry(entry)
    }

    pub fn replaces(&self, entry: &Entry) -> bool {
        self.replaces.has_entry(entry) && self.loose.check(&entry.urn).is_ok()
    }

    /// An alias may give an entry a name that is excluded.
    pub(super) fn note_claim(&mut self, entry: EntryId, urn: &Urn) {
        if self.excludes.names(urn) {
            self.excludes.entries.insert(entry);
        }
    }

    pub fn excluded(&self) -> Vec<EntryId> {
        self.excludes.entries.iter().copied().collect()
    }

    pub(super) fn exclude(&mut self, entries: &[EntryId]) {
        self.excludes.entries.extend(entries);
    }

    /// Whether the run may change a node whose needs are met.
    pub fn takes(&mut self, node: &Node) -> bool {
        if self.is_everything() {
            return true;
        }
        let targeted = self.targets.takes(node) || !self.has_targets();
        let replaced = self.replaces.takes(node);
        let excluded = self.excludes.takes(node);
        if !node.is_stored() || node.is(Kind::Provider) || node.urn().is_root() {
            return true;
        }
        if excluded {
            self.excludes.entries.extend(node.entry);
        }
        (targeted || replaced) && !excluded
    }

    /// Refuses a step that only makes sense together with one that is left out.
    pub fn check_needs(&self, journal: &Journal, graph: &Graph, id: NodeId) -> Result<(), Problem> {
        if self.is_everything() {
            return Ok(());
        }
        if let Some(missing) = first_left_out(graph, id) {
            return Err(Problem::NeedsLeftOut(missing.urn().clone()));
        }
        // A resource that is left out keeps its old edges, which the program may have turned round.
        let Some(entry) = graph.entry(journal, id) else { return Ok(()) };
        let edges = graph.edges_of(journal, id);
        let stored: HashSet<EntryId> = entry.edges.targets().collect();
        let added = edges.targets().filter(|new| !stored.contains(new));
        let reached: HashSet<EntryId> = journal.with_dependencies(added).into_iter().collect();
        if reached.is_empty() {
            return Ok(());
        }
        let reversed = journal.dependents(entry.id).find(|it| reached.contains(it));
        match journal.urns(&reversed).next() {
            Some(other) => Err(Problem::DependencyReversed(other.clone())),
            None => Ok(()),
        }
    }

    pub fn check_all_matched(&self, graph: &Graph) -> Result<(), Problem> {
        self.targets.check_matched(graph)?;
        self.excludes.check_matched(graph)?;
        self.replaces.check_matched(graph)?;
        graph.nodes().try_for_each(|it| self.loose.check(it.urn())).map_err(Problem::LooseReplace)
    }

    /// A mistyped exclusion would expose what it was meant to shield, so a survey looks first.
    pub fn check_excludes_matched(&self, graph: &Graph) -> Result<(), Problem> {
        self.excludes.check_matched(graph)
    }
}

fn first_left_out(graph: &Graph, id: NodeId) -> Option<&Node> {
    let (_, node) = graph.needed(id).find(|(_, it)| it.impact == Impact::LeftOut)?;
    match node.role {
        Role::Join(_) => first_left_out(graph, graph.id(node.urn())?),
        _ => Some(node),
    }
}
