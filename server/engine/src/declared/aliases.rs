//! The names that a resource may have had.

use std::collections::HashSet;

use resmon_model::Urn;

use crate::declared::graph::Graph;
use crate::declared::node::Node;
use crate::program::{Alias, Registration};

/// Aliases multiply down a tree of components; real programs stay far below this.
const MOST_ALIASES: usize = 1024;

/// In the order to try them. `of_parent` are its parent's.
pub fn former_urns(graph: &Graph, registration: &Registration, of_parent: &[Urn]) -> Vec<Urn> {
    let urn = &registration.urn;
    let aliases = registration.options.aliases.iter();
    let mut found: Vec<Urn> =
        aliases.flat_map(|alias| expand(graph, registration, alias)).collect();
    let own: Vec<Urn> = [urn.clone()].into_iter().chain(found.iter().cloned()).collect();
    let parent_name = registration.parent.as_ref().map_or("", Urn::name);
    for former_parent in of_parent {
        for child in &own {
            // A child that is named after its parent was named after the parent's former name.
            let name = match child.name().strip_prefix(parent_name) {
                Some(rest) => format!("{}{rest}", former_parent.name()),
                None => child.name().into(),
            };
            let (stack, project) = (former_parent.stack(), former_parent.project());
            found.extend(Urn::new(stack, project, Some(former_parent), child.type_token(), &name));
        }
    }
    let mut seen = HashSet::from([urn.clone()]);
    found.into_iter().filter(|alias| seen.insert(alias.clone())).take(MOST_ALIASES).collect()
}

fn expand(graph: &Graph, registration: &Registration, alias: &Alias) -> Vec<Urn> {
    let (name, type_token, stack, project, parent) = match alias {
        Alias::Urn(whole) => return vec![whole.clone()],
        Alias::Partial { name, type_token, stack, project, parent } => {
            (name, type_token, stack, project, parent)
        }
    };
    let urn = &registration.urn;
    let name = name.as_deref().unwrap_or(urn.name());
    let type_token = type_token.as_deref().unwrap_or(urn.type_token());
    let stack = stack.as_deref().unwrap_or(urn.stack());
    let project = project.as_deref().unwrap_or(urn.project());
    let parent = parent.as_ref().unwrap_or(&registration.parent).as_ref();
    let former_parents = parent.and_then(|it| graph.find(it)).map_or(&[][..], Node::aliases);
    let parents = [parent].into_iter().chain(former_parents.iter().map(Some));
    parents.filter_map(|parent| Urn::new(stack, project, parent, type_token, name).ok()).collect()
}
