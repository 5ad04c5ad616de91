//! The nodes of a pass, what each needs, and which entry each has claimed.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use resmon_model::{Edges, Entry, EntryId, Kind, StackName, State, Status, Urn};

use crate::declared::needs::{Need, Via};
use crate::declared::node::{Node, ResolvedOptions, Role};
use crate::ids::NodeId;
use crate::triggers;

/// The nodes that the engine adds itself.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
pub enum Internal {
    /// A component's outputs are a node of their own, since they come after its children.
    Outputs,
    /// The value of a slot.
    Filled,
    Query,
    Marker,
    Gone,
    Join,
}

const INTERNAL_PREFIX: &str = "resmon:internal:";

impl Internal {
    pub fn is_type_of(self, urn: &Urn) -> bool {
        urn.type_token().strip_prefix(INTERNAL_PREFIX) == Some(self.into())
    }
}

/// What an internal node was made for.
pub fn internal_name(urn: &Urn) -> String {
    urn.name().trim_matches(['<', '>']).into()
}

pub struct Graph {
    stack: StackName,
    nodes: Vec<Node>,
    by_urn: HashMap<Urn, NodeId>,
    children: HashMap<Urn, Vec<NodeId>>,
    /// Who has each entry that the program still declares.
    claims: HashMap<EntryId, NodeId>,
    /// The components that have dependents, and the node that waits for all that is in each.
    pub(super) joins: HashMap<Urn, Option<NodeId>>,
}

impl Graph {
    pub fn new(stack: StackName) -> Self {
        let (nodes, by_urn, children, claims, joins) = Default::default();
        Self { stack, nodes, by_urn, children, claims, joins }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len());
        self.by_urn.insert(node.urn().clone(), id);
        if let (Some(parent), Role::Stored(_)) = (&node.registration.parent, &node.role) {
            self.children.entry(parent.clone()).or_default().push(id);
        }
        self.nodes.push(node);
        if !self.joins.is_empty() && self[id].is_stored() {
            self.outdate_joins_around(id);
        }
        id
    }

    /// A callback can add to a component after it is closed.
    fn outdate_joins_around(&mut self, id: NodeId) {
        let around: Vec<Urn> = self.lineage(id).map(|node| node.urn().clone()).collect();
        for component in around {
            self.joins.entry(component).and_modify(|join| *join = None);
        }
    }

    pub(super) fn has_more_descendants(&self, component: &Urn, than: usize) -> bool {
        let (mut unseen, mut count) = (vec![component], 0);
        while let Some(parent) = unseen.pop() {
            let children = self.children.get(parent).map_or(&[][..], Vec::as_slice);
            count += children.len();
            if count > than {
                return true;
            }
            unseen.extend(children.iter().map(|child| self[*child].urn()));
        }
        false
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn id(&self, urn: &Urn) -> Option<NodeId> {
        self.by_urn.get(urn).copied()
    }

    pub fn find(&self, urn: &Urn) -> Option<&Node> {
        self.id(urn).map(|id| &self[id])
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter()
    }

    /// Neighbours mostly have the same options, and then share them.
    pub fn set_options(&mut self, id: NodeId, options: ResolvedOptions) {
        let before = self.nodes[..id.0].last().and_then(|node| node.options.clone());
        let same = before.filter(|it| **it == options);
        self[id].options = Some(same.unwrap_or_else(|| Arc::new(options)));
    }

    /// Gives a node an entry, in place of any that it had.
    pub fn claim(&mut self, id: NodeId, entry: EntryId) {
        if let Some(old) = self[id].entry.replace(entry) {
            self.claims.remove(&old);
        }
        self.claims.insert(entry, id);
    }

    /// The entry's object no longer has the inputs that its node's step gave it.
    pub fn changed_after_step(&mut self, entry: &Entry) {
        if let Some(id) = self.claimant_id(entry.id)
            && let Some(Ok(outputs)) = &mut self[id].result
        {
            outputs.object = entry.object.clone();
            self[id].given = None;
        }
    }

    pub fn claimant_id(&self, entry: EntryId) -> Option<NodeId> {
        self.claims.get(&entry).copied()
    }

    pub fn claimant(&self, entry: EntryId) -> Option<&Node> {
        self.claimant_id(entry).map(|id| &self[id])
    }

    pub fn is_claimed(&self, entry: EntryId) -> bool {
        self.claims.contains_key(&entry)
    }

    pub fn entry<'a>(&self, state: &'a State, id: NodeId) -> Option<&'a Arc<Entry>> {
        state.entry(self[id].entry?)
    }

    /// The node's entry, if it has an object of the kind that the program wants.
    pub fn live_entry(&self, state: &State, id: NodeId) -> Option<Arc<Entry>> {
        let entry = self.entry(state, id);
        entry.filter(|it| it.status == Status::Live && self[id].is(it.kind)).cloned()
    }

    /// The entry of the provider that a node uses.
    pub fn provider_entry(&self, id: NodeId) -> Option<EntryId> {
        self.find(self[id].provider()?)?.entry
    }

    pub fn internal_urn(&self, kind: Internal, name: &str) -> Urn {
        let type_token = format!("{INTERNAL_PREFIX}{}", <&str>::from(kind));
        let urn = self.stack.urn(None, &type_token, &format!("<{name}>"));
        urn.expect("the type is well formed and the name is not empty")
    }

    pub fn outputs_urn(&self, component: &Urn) -> Urn {
        self.internal_urn(Internal::Outputs, component.address())
    }

    /// The node that holds the outputs of `urn`.
    pub fn source(&self, urn: &Urn) -> Option<&Node> {
        let node = self.find(urn)?;
        if node.is(Kind::Component) { self.find(&self.outputs_urn(urn)) } else { Some(node) }
    }

    pub fn has_outputs(&self, urn: &Urn) -> bool {
        self.source(urn).is_some_and(|node| node.outputs().is_some())
    }

    /// Whether `node` was let go ahead of `urn`.
    pub fn is_cut(&self, node: &Node, urn: &Urn) -> bool {
        node.cut.as_ref().is_some_and(|cut| cut.contains(self.source(urn).map_or(urn, Node::urn)))
    }

    /// Finds the node that a need is for, now that a component can be told from a resource.
    /// The error is the URN that the program has yet to register or close.
    pub fn resolve_need(&mut self, id: NodeId, index: usize) -> Result<NodeId, Urn> {
        let Need { urn, via, .. } = &self[id].needs[index];
        let target = self.id(urn).ok_or_else(|| urn.clone())?;
        if !self[target].is(Kind::Component) || !matches!(via, Via::Read { .. } | Via::DependsOn) {
            return Ok(target);
        }
        let (component, outputs) = (urn.clone(), self.outputs_urn(urn));
        if *via != Via::DependsOn {
            self[id].needs[index].urn = outputs.clone();
            return self.id(&outputs).ok_or(outputs);
        }
        if !self.is_inside(id, &component) {
            // A program that waits for each answer has registered all that it means already.
            if !self[id].is_awaited() && self.id(&outputs).is_none() {
                return Err(outputs);
            }
            let join = self.joins.get(&component).copied().flatten();
            let needs: Vec<Need> = match join.filter(|_| self[id].can_use_join()) {
                Some(join) => vec![Need::new(self[join].urn(), Via::Direct)],
                None => (self.children.get(&component).into_iter().flatten())
                    .map(|child| Need::new(self[*child].urn(), Via::DependsOn))
                    .collect(),
            };
            self[id].needs.extend(needs);
        }
        self[id].needs[index].via = Via::Direct;
        Ok(target)
    }

    pub(super) fn is_inside(&self, id: NodeId, component: &Urn) -> bool {
        self.lineage(id).any(|node| node.urn() == component)
    }

    /// The node, its parent, and so on. Parents that go round in a loop are an error found later.
    fn lineage(&self, id: NodeId) -> impl Iterator<Item = &Node> {
        let parent = |node: &&Node| self.find(node.registration.parent.as_ref()?);
        std::iter::successors(Some(&self[id]), parent).take(self.nodes.len())
    }

    /// The nodes that a node has waited for.
    pub fn needed(&self, id: NodeId) -> impl Iterator<Item = (&Via, &Node)> {
        let uncut = self[id].needs.iter().filter(|need| !need.cut);
        uncut.filter_map(|need| Some((&need.via, self.find(&need.urn)?)))
    }

    /// The edges that the entry of a node gets, once its needs are met.
    pub fn edges_of(&self, state: &State, id: NodeId) -> Edges {
        let mut edges = Edges::default();
        for (via, node) in self.needed(id) {
            let entries = node.entries();
            if let Some(input) = via.input() {
                edges.properties.get_or_insert(input, Vec::new()).extend(entries);
            }
            match via {
                Via::Parent => edges.parent = node.entry,
                Via::Provider => edges.provider = node.entry,
                Via::DeletedWith => edges.deleted_with = node.entry,
                Via::ReplaceWith => edges.replace_with.extend(node.entry),
                Via::Trigger(path) => {
                    edges
                        .properties
                        .get_or_insert(&triggers::input_for(path), Vec::new())
                        .extend(entries);
                    edges.dependencies.extend(entries);
                }
                Via::After => {}
                Via::Read { .. } | Via::Feed(_) | Via::DependsOn | Via::Direct => {
                    edges.dependencies.extend(entries)
                }
            }
        }
        edges.retarget(|_, target| state.entry(target).map(|entry| entry.id));
        edges
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0]
    }
}
