//! One node waits for all that is in a large component, and its dependents wait for that one.
//! Otherwise each of them would need each of its descendants.

use std::sync::Arc;

use resmon_model::{Kind, Urn};

use crate::base::cx::Cx;
use crate::base::scheduler::Task;
use crate::declared::graph::{Graph, Internal};
use crate::declared::node::{Node, Role};
use crate::expr::Inputs;
use crate::ids::NodeId;
use crate::program::{Registration, RegistrationKind};

/// Dependents of a component with no more descendants than this have an edge to each.
const MOST_UNJOINED: usize = 64;

/// Whether a program's local only stands for many resources, and so is a join of its own making.
pub fn is_one(local: &Registration) -> bool {
    local.inputs.is_empty() && local.options.depends_on.len() > MOST_UNJOINED
}

/// The node has been admitted.
pub fn want(cx: &mut Cx, graph: &mut Graph, id: NodeId) {
    let registration = graph[id].registration.clone();
    for urn in &registration.options.depends_on {
        if graph[id].can_use_join()
            && graph.find(urn).is_none_or(|node| node.is(Kind::Component))
            && !graph.is_inside(id, urn)
        {
            graph.joins.entry(urn.clone()).or_default();
            add_if_due(cx, graph, urn);
        }
    }
}

/// Adds a component's join if one is wanted, once the component is closed.
pub fn add_if_due(cx: &mut Cx, graph: &mut Graph, component: &Urn) {
    let most = cx.rules.options().most_unjoined.unwrap_or(MOST_UNJOINED);
    if graph.joins.get(component) != Some(&None)
        || graph.id(&graph.outputs_urn(component)).is_none()
        || !graph.has_more_descendants(component, most)
    {
        return;
    }
    let urn = graph.internal_urn(Internal::Join, &graph.len().to_string());
    let mut registration = Registration::new(urn, RegistrationKind::Local, Inputs::new());
    registration.options.depends_on.push(component.clone());
    registration.source = graph.find(component).and_then(|it| it.registration.source.clone());
    let id = graph.add(Node::new(Arc::new(registration), Role::Join(component.clone()), None));
    graph.joins.insert(component.clone(), Some(id));
    cx.scheduler.push(Task::Step(id));
}

/// Gives an entry to each join that a node has waited for. Only now is it sure to be used.
pub fn store(cx: &mut Cx, graph: &mut Graph, id: NodeId) {
    let needed = graph[id].needs.iter().filter_map(|need| graph.id(&need.urn));
    for join in needed.filter(|it| matches!(graph[*it].role, Role::Join(_))).collect::<Vec<_>>() {
        let Role::Join(component) = &graph[join].role else { continue };
        if !matches!(graph[join].edge_targets[..], [entry] if cx.journal.is_join(entry)) {
            let members = graph.edges_of(&cx.journal, join).dependencies;
            let urn = |name: &str| graph.internal_urn(Internal::Join, name);
            graph[join].edge_targets = vec![cx.journal.join(component, members, urn)].into();
        }
    }
}
