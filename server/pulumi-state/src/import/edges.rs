//! From edges that name URNs to edges that name entries.

use std::collections::{HashMap, HashSet};

use resmon_model::{Edges, Entry, EntryId, Kind, Map, Status};

use crate::document::{ExactEdges, Resource};
use crate::export::edges_by_urn;
use crate::values::Raw;

/// The entries of a deployment. A position is a place in its order.
pub struct Graph<'a> {
    entries: &'a [Entry],
    by_urn: HashMap<&'a str, Vec<usize>>,
    by_id: HashMap<EntryId, usize>,
    /// Of the entries resolved so far.
    children: HashMap<EntryId, Vec<EntryId>>,
}

/// The edges that could be resolved, and the first name that could not.
pub struct Resolved {
    pub edges: Edges,
    pub missing: Option<String>,
}

impl<'a> Graph<'a> {
    pub fn new(entries: &'a [Entry]) -> Self {
        let mut by_urn: HashMap<_, Vec<_>> = HashMap::new();
        for (position, entry) in entries.iter().enumerate() {
            by_urn.entry(entry.urn.as_str()).or_default().push(position);
        }
        let by_id = entries.iter().enumerate().map(|(position, it)| (it.id, position)).collect();
        Self { entries, by_urn, by_id, children: HashMap::new() }
    }

    pub fn entry(&self, id: EntryId) -> Option<&'a Entry> {
        self.by_id.get(&id).map(|position| &self.entries[*position])
    }

    pub fn with_urn(&self, urn: &str) -> impl Iterator<Item = &'a Entry> {
        self.by_urn.get(urn).into_iter().flatten().map(|position| &self.entries[*position])
    }

    /// Call it in order of position. A draft's position is any beyond the last entry.
    pub fn resolve(&mut self, position: usize, resource: &Resource<Raw>) -> Resolved {
        let exact = resource.extras.as_ref().and_then(|extras| extras.edges.as_ref());
        let mut resolved = match exact.map(edges_of).filter(|it| self.unedited(it, resource)) {
            Some(edges) => Resolved { edges, missing: None },
            None => self.by_name(position, resource),
        };
        if resource.extras.is_none() {
            self.reach_into_components(&mut resolved.edges);
            resolved.edges.properties.retain(|_, ids| !ids.is_empty());
        }
        if let (Some(parent), Some(entry)) = (resolved.edges.parent, self.entries.get(position)) {
            self.children.entry(parent).or_default().push(entry.id);
        }
        resolved
    }

    /// People edit the URNs in an export, and then the URNs are what counts.
    fn unedited(&self, edges: &Edges, resource: &Resource<Raw>) -> bool {
        let ours: Resource<Raw> = edges_by_urn(edges, |id| self.entry(id));
        ours.parent == resource.parent
            && ours.provider == resource.provider
            && ours.dependencies == resource.dependencies
            && ours.property_dependencies == resource.property_dependencies
            && ours.deleted_with == resource.deleted_with
            && ours.replace_with == resource.replace_with
    }

    fn by_name(&self, position: usize, resource: &Resource<Raw>) -> Resolved {
        let mut missing = None;
        let mut find = |urn: &String| {
            let found = self.choose(urn, position, resource.delete, |_| true);
            if found.is_none() && !urn.is_empty() {
                missing.get_or_insert_with(|| urn.clone());
            }
            found
        };
        let (parent, deleted_with) = (find(&resource.parent), find(&resource.deleted_with));
        let mut find_all = |urns: &[String]| sorted(urns.iter().filter_map(&mut find).collect());
        let properties: Map<_> = (resource.property_dependencies.iter())
            .map(|(key, urns)| (key.clone(), find_all(urns.as_deref().unwrap_or_default())))
            .collect();
        let replace_with = find_all(&resource.replace_with);
        let mut dependencies = find_all(&resource.dependencies);
        dependencies.extend(properties.values().flatten());
        let dependencies = sorted(dependencies);

        let provider = resource.provider.rsplit_once("::").and_then(|(urn, id)| {
            self.choose(urn, position, resource.delete, |it| it.object.id.as_deref() == Some(id))
        });
        // What is already deleted may outlast its provider.
        if provider.is_none() && !resource.provider.is_empty() && !resource.pending_replacement {
            missing.get_or_insert_with(|| resource.provider.clone());
        }
        let edges =
            Edges { provider, parent, dependencies, properties, deleted_with, replace_with };
        Resolved { edges, missing }
    }

    /// Picks among the entries that share a URN: one that comes earlier; of those, an old half for
    /// an old half and the live one otherwise; of those, the nearest.
    fn choose(
        &self,
        urn: &str,
        from: usize,
        old_half: bool,
        fits: impl Fn(&Entry) -> bool,
    ) -> Option<EntryId> {
        let rank = |at: &usize| {
            (*at < from, (self.entries[*at].status == Status::Replaced) == old_half, *at)
        };
        let candidates = self.by_urn.get(urn)?.iter().copied();
        let best = candidates.filter(|at| fits(&self.entries[*at])).max_by_key(rank)?;
        Some(self.entries[best].id)
    }

    /// In Pulumi's state, needing a component means needing its descendants that came earlier.
    fn reach_into_components(&self, edges: &mut Edges) {
        let is_component =
            |id: &EntryId| self.entry(*id).is_some_and(|it| it.kind == Kind::Component);
        let needed =
            edges.dependencies.iter().chain(&edges.deleted_with).chain(&edges.replace_with);
        let mut waiting: Vec<EntryId> = needed.copied().filter(is_component).collect();
        let mut reached = HashSet::new();
        while let Some(id) = waiting.pop() {
            let children = self.children.get(&id).into_iter().flatten();
            waiting.extend(children.filter(|child| reached.insert(**child)));
        }
        edges.dependencies = sorted(edges.dependencies.iter().copied().chain(reached).collect());
    }
}

fn edges_of(exact: &ExactEdges) -> Edges {
    let ids = |numbers: &[u64]| numbers.iter().copied().map(EntryId).collect();
    Edges {
        provider: exact.provider.map(EntryId),
        parent: exact.parent.map(EntryId),
        dependencies: ids(&exact.dependencies),
        properties: exact.properties.iter().map(|(key, list)| (key.clone(), ids(list))).collect(),
        deleted_with: exact.deleted_with.map(EntryId),
        replace_with: ids(&exact.replace_with),
    }
}

fn sorted(mut ids: Vec<EntryId>) -> Vec<EntryId> {
    ids.sort_unstable();
    ids.dedup();
    ids
}
