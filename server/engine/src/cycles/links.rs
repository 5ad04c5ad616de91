//! A node's deferred links, and the value that each starts from. It only reads.

use std::sync::Arc;

use resmon_model::{Entry, EntryId, Link, Properties, PropertyPath, Status, Urn, Value};

use crate::evaluate::{Assume, InputError, Names, View, if_possible};
use crate::expr::{Computation, Expr};
use crate::ids::NodeId;

/// A link's value, and the entries that it came from.
type Start = (Value, Vec<EntryId>);

/// `inputs` has the initial value of each link whose sources have not had their step, and gets the
/// value to start from instead.
pub fn links_of(
    view: View,
    id: NodeId,
    inputs: &mut Properties,
    kept: &Names,
) -> Result<Vec<Link>, InputError> {
    let (graph, node) = (view.graph, &view.graph[id]);
    if node.cut.is_none() {
        return Ok(Vec::new());
    }
    let mut sites = Vec::new();
    for (key, expr) in &node.registration.inputs {
        expr.for_each_leaf(&mut PropertyPath::key(key), &mut |path, leaf| {
            let references = leaf.references().into_iter();
            let cut = references.filter(|(it, deferred)| *deferred && graph.is_cut(node, &it.urn));
            let reads: Vec<Urn> = cut.map(|(reference, _)| reference.urn.clone()).collect();
            if !reads.is_empty() {
                sites.push((path.clone(), leaf, reads));
            }
        });
    }
    let mut links = Vec::with_capacity(sites.len());
    for (path, leaf, reads) in sites {
        let value = path.get(inputs).unwrap_or_default();
        let secret = matches!(value, Value::Secret(_));
        let initial = view.evaluator(id, Assume::Unlinked, kept).input(&path.to_string(), leaf)?;
        let sources = entries_behind(view, &reads);
        let mut link = Link { path, value, initial: initial.secret_if(secret), sources, reads };
        if is_early(view, &link) {
            let (value, sources) = starting_point(view, id, &link, leaf, inputs, kept)
                .map_err(InputError::Uncomputed)?
                .unwrap_or((link.initial.clone(), Vec::new()));
            (link.value, link.sources) = (value.secret_if(secret), sources);
            link.path.set(inputs, Some(link.value.clone()));
        }
        links.push(link);
    }
    Ok(links)
}

/// Whether what a link starts from has been scheduled for deletion since the link was worked out.
pub fn has_lost_start(view: View, links: &[Link]) -> bool {
    let mut sources = links.iter().filter(|it| is_early(view, it)).flat_map(|it| &it.sources);
    sources.any(|source| standing(view, *source).is_none())
}

/// Whether one of its sources has yet to have its step.
fn is_early(view: View, link: &Link) -> bool {
    !link.reads.iter().all(|urn| view.graph.has_outputs(urn))
}

fn entries_behind(view: View, urns: &[Urn]) -> Vec<EntryId> {
    let sources = urns.iter().filter_map(|urn| view.graph.source(urn));
    let mut entries: Vec<EntryId> = sources.flat_map(|node| node.entries()).copied().collect();
    entries.sort_unstable();
    entries.dedup();
    entries
}

/// A value for a link whose sources have objects already, so that it need not go back to initial.
fn starting_point(
    view: View,
    id: NodeId,
    link: &Link,
    leaf: &Expr,
    inputs: &Properties,
    kept: &Names,
) -> Result<Option<Start>, Computation> {
    let stand = |sources: &[EntryId]| {
        sources.iter().all(|it| standing(view, *it).is_some_and(|it| !is_left_behind(view, id, it)))
    };
    let stored = view.graph.entry(view.journal, id).into_iter().flat_map(|entry| &entry.links);
    let usable: Vec<&Link> = stored
        .filter(|old| !old.reads.is_empty() && old.value != old.initial && stand(&old.sources))
        .collect();
    let reuse = |fits: &dyn Fn(&Link) -> bool| {
        usable.iter().find(|old| fits(old)).map(|old| (old.value.clone(), old.sources.clone()))
    };
    if let Some(start) = reuse(&|old| old.path == link.path && old.reads == link.reads) {
        return Ok(Some(start));
    }
    if stand(&link.sources)
        && let Some(value) = if_possible(view.evaluator(id, Assume::Stored, kept).input("", leaf))?
    {
        return Ok(Some((value, link.sources.clone())));
    }
    Ok(reuse(&|old| old.reads == link.reads && old.initial == link.initial)
        .or_else(|| reuse(&|old| old.path == link.path))
        .or_else(|| plain_input(view, id, &link.path, inputs).filter(|(_, feeds)| stand(feeds))))
}

fn standing(view: View<'_>, id: EntryId) -> Option<&Arc<Entry>> {
    view.journal
        .entry(id)
        .filter(|it| it.status != Status::Vacant && !view.deletes.is_scheduled(id))
}

/// Whether the holder moves to a new place, from which the source cannot be seen.
fn is_left_behind(view: View, holder: NodeId, source: &Entry) -> bool {
    let View { rules, journal, graph, .. } = view;
    let same_place = |one, other| rules.same_place(journal, one, other);
    let (there, here) = (graph.provider_entry(holder), source.edges.provider);
    // A refused update leaves the source on a link that still has its initial value.
    let holds = |link: &Link| link.value != link.initial && link.sources.contains(&source.id);
    let is_linked = graph
        .live_entry(journal, holder)
        .is_some_and(|it| same_place(it.edges.provider, there) && it.links.iter().any(holds));
    let source_moves =
        graph.claimant_id(source.id).is_none_or(|id| !same_place(here, graph.provider_entry(id)));
    source.urn.package() == graph[holder].urn().package()
        && !is_linked
        && source_moves
        && !same_place(here, there)
}

/// What a live object has where the program now puts a link, and what fed that.
fn plain_input(view: View, id: NodeId, path: &PropertyPath, inputs: &Properties) -> Option<Start> {
    let View { rules, journal, graph, .. } = view;
    let live = graph.live_entry(journal, id)?;
    if live.links.iter().any(|link| link.path == *path) {
        return None;
    }
    // In a list that has grown or shrunk, the same index may be another item.
    let length =
        |end: usize, inputs| match PropertyPath(path.0[..end].to_vec()).get(inputs)?.revealed() {
            Value::List(items) => Some(items.len()),
            _ => None,
        };
    if (1..path.0.len()).any(|end| length(end, inputs) != length(end, &live.object.inputs)) {
        return None;
    }
    let feeds = live.edges.properties.get(path.first_key()?).cloned().unwrap_or_default();
    // With no feed to vouch for it, the value may name something in the place that is left.
    if feeds.is_empty() && !rules.same_place(journal, live.edges.provider, graph.provider_entry(id))
    {
        return None;
    }
    Some((path.get(&live.object.inputs)?, feeds))
}
