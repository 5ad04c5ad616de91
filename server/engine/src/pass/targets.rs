//! `--target`, `--exclude` and `--replace`: which resources a run may touch.

use std::collections::HashSet;

use resmon_model::{Entry, EntryId, Kind, Urn, UrnPattern};

use super::Pass;
use super::knowledge::Census;
use super::node::{Fate, NodeId};
use super::report::Fallible;
use crate::journal::Journal;
use crate::{Diagnostic, Scope};

pub(super) struct Selection {
    targets: Chosen,
    excludes: Chosen,
    replaces: Chosen,
}

struct Chosen {
    flag: &'static str,
    patterns: Vec<UrnPattern>,
    spreads: bool,
    /// What the patterns pick out of the state, spread along its edges.
    entries: HashSet<EntryId>,
    /// The same for the program's graph, so far.
    nodes: HashSet<Urn>,
    /// Literal patterns that name nothing in the state, which is likely a typo.
    unmatched: Vec<UrnPattern>,
}

impl Chosen {
    fn new(flag: &'static str, texts: &[String], spreads: bool, journal: &Journal) -> Self {
        let patterns: Vec<UrnPattern> = texts.iter().map(|text| UrnPattern::new(text)).collect();
        let matching = |pattern| {
            journal.entries().filter(move |entry| UrnPattern::matches(pattern, &entry.urn))
        };
        let entries = journal
            .with_dependents(patterns.iter().flat_map(matching).map(|entry| entry.id), |_| spreads);
        let unmatched = patterns
            .iter()
            .filter(|it| !it.is_glob() && matching(it).next().is_none())
            .cloned()
            .collect();
        Self {
            flag,
            spreads,
            entries: entries.into_iter().collect(),
            nodes: HashSet::new(),
            unmatched,
            patterns,
        }
    }

    fn has_entry(&self, entry: &Entry) -> bool {
        self.entries.contains(&entry.id)
            || self.patterns.iter().any(|pattern| pattern.matches(&entry.urn))
    }

    fn admit<'a>(
        &mut self,
        urn: &Urn,
        entry: Option<EntryId>,
        mut needs: impl Iterator<Item = &'a Urn>,
    ) -> bool {
        let chosen = entry.is_some_and(|entry| self.entries.contains(&entry))
            || self.patterns.iter().any(|pattern| pattern.matches(urn))
            || self.spreads && needs.any(|need| self.nodes.contains(need));
        if chosen {
            self.nodes.insert(urn.clone());
        }
        chosen
    }
}

impl Selection {
    pub fn new(scope: &Scope, journal: &Journal) -> Self {
        Self {
            targets: Chosen::new("--target", &scope.targets, scope.target_dependents, journal),
            excludes: Chosen::new("--exclude", &scope.excludes, scope.exclude_dependents, journal),
            replaces: Chosen::new("--replace", &scope.replaces, false, journal),
        }
    }

    pub fn is_everything(&self) -> bool {
        !self.has_targets() && self.excludes.patterns.is_empty()
    }

    pub fn has_targets(&self) -> bool {
        !self.targets.patterns.is_empty()
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        (!self.has_targets() || self.targets.has_entry(entry) || self.replaces.has_entry(entry))
            && !self.excludes.has_entry(entry)
    }

    /// Call this when the program declares `entry` as `urn`, which an alias may make a new name.
    pub fn note_claim(&mut self, entry: EntryId, urn: &Urn) {
        if self.excludes.patterns.iter().any(|pattern| pattern.matches(urn)) {
            self.excludes.entries.insert(entry);
        }
    }

    pub fn excluded(&self) -> Vec<EntryId> {
        self.excludes.entries.iter().copied().collect()
    }

    /// A survey has seen which entries the program's names and edges exclude.
    pub fn heed(&mut self, census: &Census) {
        self.excludes.entries.extend(&census.excluded);
    }

    pub fn replaces(&self, entry: &Entry) -> bool {
        self.replaces.has_entry(entry)
    }
}

impl Pass {
    /// Whether the run may change a node whose needs are met.
    pub(super) fn is_targeted(&mut self, id: NodeId) -> bool {
        if self.selection.is_everything() {
            return true;
        }
        let node = &self.nodes[id];
        let needs = || node.needs.iter().map(|need| &need.urn);
        let Selection { targets, excludes, replaces } = &mut self.selection;
        let targeted =
            targets.admit(node.urn(), node.entry, needs()) || targets.patterns.is_empty();
        let replaced = replaces.admit(node.urn(), node.entry, needs());
        let excluded = excludes.admit(node.urn(), node.entry, needs());
        let always = !node.is_stored() || node.is(Kind::Provider) || node.urn().is_root();
        excludes.entries.extend(node.entry.filter(|_| excluded && !always));
        always || (targeted || replaced) && !excluded
    }

    /// Refuses a step that only makes sense together with one that the targets leave out.
    pub(super) fn check_untargeted_needs(&self, id: NodeId) -> Fallible {
        if self.selection.is_everything() {
            return Ok(());
        }
        let widen = "target that too, or run without --target and --exclude";
        if let Some((_, missing)) = self.needed(id).find(|(_, node)| node.fate == Fate::LeftOut) {
            let message = format!(
                "it needs {}, which does not exist and is left out of this run",
                missing.urn()
            );
            return Err(Diagnostic::error(message).hint(widen).into());
        }
        // A resource that is left out keeps its old edges, which the program may have turned round.
        let Some(entry) = self.nodes[id].entry.and_then(|entry| self.journal.entry(entry)) else {
            return Ok(());
        };
        let edges = self.edges_of(id);
        let added =
            edges.targets().filter(|target| !entry.edges.targets().any(|old| old == *target));
        let reached = self.journal.with_dependencies(added);
        match self
            .journal
            .dependents(entry.id)
            .find(|dependent| reached.contains(dependent))
            .and_then(|id| self.journal.entry(id))
        {
            Some(other) => Err(Diagnostic::error(format!(
                "it now needs {}, which is stored as needing it",
                other.urn
            ))
            .hint(widen)
            .into()),
            None => Ok(()),
        }
    }

    pub(super) fn check_patterns_matched(&self) -> Result<(), Diagnostic> {
        let Selection { targets, excludes, replaces } = &self.selection;
        [targets, excludes, replaces].into_iter().try_for_each(|chosen| self.check_matched(chosen))
    }

    /// A mistyped exclusion would expose what it was meant to shield, so a survey looks first.
    pub(super) fn check_excludes_matched(&self) -> Result<(), Diagnostic> {
        self.check_matched(&self.selection.excludes)
    }

    fn check_matched(&self, chosen: &Chosen) -> Result<(), Diagnostic> {
        let declared =
            |pattern: &&UrnPattern| self.nodes.iter().any(|(_, node)| pattern.matches(node.urn()));
        if let Some(pattern) = chosen.unmatched.iter().find(|pattern| !declared(pattern)) {
            let error = Diagnostic::error(format!("{} `{pattern}` names no resource", chosen.flag));
            return Err(error.hint("give a URN, `TYPE::NAME` or a name; `*` stands for any text"));
        }
        Ok(())
    }
}
