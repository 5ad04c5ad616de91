//! From edges between entries to a file's dependencies: between blocks, and transitive.

use std::collections::{BTreeMap, HashMap};

use resmon_model::{EntryId, State};

use crate::graph::break_cycles;

/// What a listed dependency takes in memory, beside its text.
const ITEM_BYTES: usize = 48;

/// For each block, sorted, those that it needs. `blocks` gives each exported entry's. `None` if
/// listing them for every object would take more than `memory` bytes.
///
/// Links are no edges, so a cycle of them leaves no trace. Instances can still make one of blocks.
pub fn of_blocks<'a>(
    state: &State,
    blocks: &'a HashMap<EntryId, String>,
    mut memory: usize,
) -> Option<BTreeMap<&'a str, Vec<&'a str>>> {
    // Any other entry, such as a join or a provider, is a node that passes its own needs on.
    let mut names: Vec<Option<&str>> = Vec::new();
    let (mut by_name, mut by_entry) = (HashMap::new(), HashMap::new());
    let (mut edges, mut sizes): (Vec<Vec<usize>>, Vec<usize>) = (Vec::new(), Vec::new());
    for entry in state.in_dependency_order() {
        let (name, next) = (blocks.get(&entry.id).map(String::as_str), names.len());
        let node = name.map_or(next, |name| *by_name.entry(name).or_insert(next));
        if node == next {
            names.push(name);
            edges.push(Vec::new());
            sizes.push(0);
        }
        by_entry.insert(entry.id, node);
        sizes[node] += 1;
        edges[node].extend(entry.edges.targets().filter_map(|id| by_entry.get(&id)));
    }
    for targets in &mut edges {
        targets.sort_unstable();
        targets.dedup();
    }

    let mut needs: Vec<Vec<usize>> = vec![Vec::new(); names.len()];
    // The node that each was last found for.
    let mut found_for = vec![usize::MAX; names.len()];
    for node in break_cycles(&mut edges) {
        let mut all = Vec::new();
        for &target in edges[node].iter().rev() {
            // What led to it has brought along all that it needs.
            if found_for[target] == node {
                continue;
            }
            let itself = names[target].map(|_| target);
            for other in needs[target].iter().copied().chain(itself) {
                if std::mem::replace(&mut found_for[other], node) != node {
                    all.push(other);
                }
            }
        }
        let bytes: usize =
            all.iter().map(|it| ITEM_BYTES + 2 * names[*it].map_or(0, str::len)).sum();
        memory = memory.checked_sub(bytes.checked_mul(sizes[node])?)?;
        needs[node] = all;
    }
    let listed = |(name, node): (&'a str, usize)| {
        let mut needed: Vec<_> = needs[node].iter().filter_map(|it| names[*it]).collect();
        needed.sort_unstable();
        (name, needed)
    };
    Some(by_name.into_iter().map(listed).collect())
}
