use std::sync::Arc;

use resmon_model::{Kind, Value};

use super::cut;
use crate::declared::graph::Graph;
use crate::declared::needs::{Via, needs_of};
use crate::declared::node::{Node, Role};
use crate::expr::Expr;
use crate::ids::NodeId;
use crate::program::Registration;
use crate::testing::{read, registration, stack, urn};

fn text(text: &str) -> Expr {
    Value::from(text).into()
}

fn deferred(name: &str, output: &str) -> Expr {
    Expr::Deferred { value: Box::new(read(name, output)), initial: Box::new(text("")) }
}

/// The first `members` of the resources are one cycle. Gives its cuts, the needs that they add, and
/// who is stuck.
fn outcome(members: usize, resources: Vec<Registration>) -> String {
    let mut graph = Graph::new(stack());
    for resource in resources {
        let needs = needs_of(&resource, None, None);
        graph.add(Node {
            needs,
            ..Node::new(Arc::new(resource), Role::Stored(Kind::Managed), None)
        });
    }
    let members: Vec<NodeId> = (0..members).map(NodeId).collect();
    let (cut, name) = (cut(&graph, &members), |id: &NodeId| graph[*id].urn().name());
    let mut lines: Vec<String> = cut
        .edges
        .iter()
        .map(|(id, to, cost)| format!("{} -/-> {} {cost:?}", name(id), to.name()))
        .collect();
    for id in &members {
        for need in &cut.needs[id][graph[*id].needs.len()..] {
            let verb = if need.via == Via::After { "after" } else { "reads" };
            lines.push(format!("{} {verb} {}", name(id), need.urn.name()));
        }
        if cut.stuck.contains(id) {
            lines.push(format!("{} stuck", name(id)));
        }
    }
    lines.join(", ")
}

#[test]
fn the_cheapest_edge_is_cut() {
    let mut key = registration("key", &[]);
    key.options.replace_with.push(urn("vm"));
    let table = [
        (
            "ids both ways",
            2,
            vec![
                registration("a", &[("p", read("b", "id"))]),
                registration("b", &[("p", read("a", "id"))]),
            ],
            "a stuck, b stuck",
        ),
        (
            "a deferred link",
            2,
            vec![
                registration("a", &[("p", read("b", "id"))]),
                registration("b", &[("p", deferred("a", "id"))]),
            ],
            "b -/-> a Deferred, a after b",
        ),
        (
            "of two deferred links, the first member's",
            2,
            vec![
                registration("a", &[("p", deferred("b", "id"))]),
                registration("b", &[("p", deferred("a", "id"))]),
            ],
            "a -/-> b Deferred, b after a",
        ),
        (
            "a name that the program gave, before a deferred link",
            2,
            vec![
                registration("a", &[("name", text("x")), ("p", deferred("b", "id"))]),
                registration("b", &[("p", read("a", "name"))]),
            ],
            "b -/-> a Predictable",
        ),
        (
            "a name that comes from outside the cycle",
            2,
            vec![
                registration("a", &[("name", read("c", "id")), ("p", read("b", "id"))]),
                registration("b", &[("p", read("a", "name"))]),
                registration("c", &[]),
            ],
            "b -/-> a Predictable, b reads c",
        ),
        (
            "its own generated name",
            1,
            vec![registration(
                "a",
                &[("name", Expr::GeneratedName(String::new())), ("p", read("a", "name"))],
            )],
            "a -/-> a Predictable",
        ),
        (
            "its own id, deferred",
            1,
            vec![registration("a", &[("p", deferred("a", "id"))])],
            "a -/-> a Deferred",
        ),
        (
            "names that come from each other",
            2,
            vec![
                registration("a", &[("name", read("b", "name"))]),
                registration("b", &[("name", read("a", "name"))]),
            ],
            "a stuck, b stuck",
        ),
        (
            "replace_with against the flow",
            2,
            vec![
                key,
                registration("vm", &[("key", read("key", "id")), ("net", read("net", "id"))]),
                registration("net", &[]),
            ],
            "key -/-> vm Trigger, key after net",
        ),
        (
            "a true cycle behind one that can be cut",
            3,
            vec![
                registration("a", &[("p", deferred("b", "id"))]),
                registration("b", &[("p", read("a", "id")), ("q", read("c", "id"))]),
                registration("c", &[("p", read("b", "id"))]),
            ],
            "a -/-> b Deferred, b after a, b stuck, c stuck",
        ),
    ];
    for (name, members, resources, expected) in table {
        assert_eq!(outcome(members, resources), expected, "{name}");
    }
}
