//! What a node waits for, and the edges that come of it.

use resmon_model::{Edges, Kind, PropertyPath, Urn, nearest};

use super::intake::Activity;
use super::node::{Node, NodeId, Phase, Role};
use super::report::Owner;
use super::{Pass, Signal, Task};
use crate::text::list;
use crate::{Diagnostic, Expr, RegistrationKind};

#[derive(Clone, Debug)]
pub(super) struct Need {
    pub urn: Urn,
    pub via: Via,
    /// Cut out of a cycle, so neither waited for nor stored.
    pub cut: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Via {
    /// The input at `at` reads the output at `path`.
    Read {
        at: PropertyPath,
        path: PropertyPath,
        deferred: bool,
    },
    /// Feeds this input, in a way that only the program can see.
    Feed(String),
    Parent,
    Provider,
    /// If it is a component, this has yet to be widened to its children.
    DependsOn,
    /// A dependency on just this resource.
    Member,
    DeletedWith,
    ReplaceWith,
    /// Orders this pass, and leaves no edge.
    After,
}

impl Need {
    pub fn new(urn: &Urn, via: Via) -> Self {
        Self { urn: urn.clone(), via, cut: false }
    }

    /// The needs of an expression that gives the input at `at`.
    pub fn of(expr: &Expr, mut at: PropertyPath) -> Vec<Self> {
        let mut needs = Vec::new();
        expr.for_each_leaf(&mut at, &mut |at, leaf| {
            for (reference, deferred) in leaf.references() {
                needs.push(Self::new(
                    &reference.urn,
                    Via::Read { at: at.clone(), path: reference.path.clone(), deferred },
                ));
            }
        });
        needs
    }
}

impl Pass {
    pub(super) fn advance_node(&mut self, id: NodeId) {
        if !self.is_declaring() {
            return self.program.early.push(id);
        }
        let node = &self.nodes[id];
        if let Phase::Unplaced = node.phase {
            if let Some(parent) = node.registration.parent.clone() {
                match self.nodes.find(&parent).map(|parent| &parent.phase) {
                    None | Some(Phase::Unplaced) => {
                        return self.wait(Signal::Node(parent), Task::Node(id));
                    }
                    Some(_) => {}
                }
            }
            let placed = self.place(id);
            self.settle(&Owner::Node(id), placed);
        }
        if matches!(self.nodes[id].phase, Phase::Waiting | Phase::Started) && self.needs_are_met(id)
        {
            self.nodes[id].phase = Phase::Started;
            let started = self.start(id);
            self.settle(&Owner::Node(id), started);
        }
    }

    pub(super) fn list_needs(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        let (registration, placement) = (node.registration.clone(), &node.placement);
        let options = &registration.options;
        let mut needs: Vec<Need> =
            (registration.parent.iter().map(|urn| Need::new(urn, Via::Parent)))
                .chain(placement.provider.iter().map(|urn| Need::new(urn, Via::Provider)))
                .chain(options.depends_on.iter().map(|urn| Need::new(urn, Via::DependsOn)))
                .chain(options.replace_with.iter().map(|urn| Need::new(urn, Via::ReplaceWith)))
                .chain(
                    placement
                        .deleted_with
                        .iter()
                        .filter(|_| node.is_stored())
                        .map(|urn| Need::new(urn, Via::DeletedWith)),
                )
                .collect();
        for (input, urns) in &options.property_dependencies {
            needs.extend(urns.iter().map(|urn| Need::new(urn, Via::Feed(input.clone()))));
        }
        let id_expr = match &registration.kind {
            RegistrationKind::External(id) => Some(("id", id)),
            _ => None,
        };
        let trigger =
            options.replacement_trigger.as_ref().map(|trigger| ("replacement_trigger", trigger));
        let inputs = registration.inputs.iter().map(|(key, expr)| (key.as_str(), expr));
        for (key, expr) in inputs
            .chain(id_expr)
            .chain(trigger)
            .filter(|(_, expr)| !matches!(expr, Expr::Literal(_)))
        {
            needs.extend(Need::of(expr, PropertyPath::key(key)));
        }
        if let Role::Outputs(component) = &node.role {
            needs.push(Need::new(component, Via::Member));
        }
        if let Some(member) = &node.member {
            needs.iter_mut().for_each(|need| need.cut = member.cut.contains(&need.urn));
        }
        for target in &options.after_delete_of {
            needs.push(Need::new(
                &self.add_gone(target, false, registration.source.clone()),
                Via::After,
            ));
        }
        needs.shrink_to_fit();
        self.nodes[id].needs = needs;
    }

    /// If not, the node has been set to wait, or skipped.
    fn needs_are_met(&mut self, id: NodeId) -> bool {
        while let Some(index) =
            Some(self.nodes[id].met).filter(|met| *met < self.nodes[id].needs.len())
        {
            let signal = match self.pin_down(id, index) {
                _ if self.nodes[id].needs[index].cut => None,
                Err(missing) => Some(Signal::Node(missing)),
                Ok(target) => match (&self.nodes[target].phase, self.unsettled_cycle(target, id)) {
                    (Phase::Failed, _) | (_, Some((_, true))) => {
                        self.skip_node(id, format!("it needs {}", self.nodes[target].label()));
                        return false;
                    }
                    (Phase::Done(_), cycle) => cycle.map(|(cycle, _)| Signal::Cycle(cycle)),
                    _ => Some(Signal::Node(self.nodes[target].urn().clone())),
                },
            };
            if let Some(signal) = signal {
                self.wait(signal, Task::Node(id));
                return false;
            }
            self.nodes[id].met += 1;
        }
        true
    }

    /// Finds the node that a need is for, now that a component can be told from a resource.
    /// The error is the URN that the program has yet to register or close.
    pub(super) fn pin_down(&mut self, id: NodeId, index: usize) -> Result<NodeId, Urn> {
        let Need { urn, via, .. } = &self.nodes[id].needs[index];
        let target = self.nodes.id(urn).ok_or_else(|| urn.clone())?;
        if !self.nodes[target].is(Kind::Component)
            || !matches!(via, Via::Read { .. } | Via::DependsOn)
        {
            return Ok(target);
        }
        let (component, outputs) = (urn.clone(), self.outputs_urn(urn));
        if *via != Via::DependsOn {
            self.nodes[id].needs[index].urn = outputs.clone();
            return self.nodes.id(&outputs).ok_or(outputs);
        }
        if !self.is_inside(id, &component) {
            // A program that waits for each answer has registered all that it means already.
            if self.nodes[id].request.is_none() && self.nodes.id(&outputs).is_none() {
                return Err(outputs);
            }
            let children = self.nodes.children(&component).iter();
            let needs: Vec<Need> =
                children.map(|child| Need::new(self.nodes[*child].urn(), Via::DependsOn)).collect();
            self.nodes[id].needs.extend(needs);
        }
        self.nodes[id].needs[index].via = Via::Member;
        Ok(target)
    }

    fn is_inside(&self, id: NodeId, component: &Urn) -> bool {
        let parent = |node: &&Node| self.nodes.find(node.registration.parent.as_ref()?);
        std::iter::successors(Some(&self.nodes[id]), parent).any(|node| node.urn() == component)
    }

    /// The nodes that a node has waited for.
    pub(super) fn needed(&self, id: NodeId) -> impl Iterator<Item = (&Via, &Node)> {
        let uncut = self.nodes[id].needs.iter().filter(|need| !need.cut);
        uncut.filter_map(|need| Some((&need.via, self.nodes.find(&need.urn)?)))
    }

    /// The edges that the node's entry gets. Its needs are met.
    pub(super) fn edges_of(&self, id: NodeId) -> Edges {
        let mut edges = Edges::default();
        for (via, node) in self.needed(id) {
            let entries = node.entries();
            let input = match via {
                Via::Read { at, .. } => at.first_key(),
                Via::Feed(input) => Some(input.as_str()),
                _ => None,
            };
            if let Some(input) = input {
                edges.properties.get_or_insert(input, Vec::new()).extend(entries);
            }
            match via {
                Via::Parent => edges.parent = node.entry,
                Via::Provider => edges.provider = node.entry,
                Via::DeletedWith => edges.deleted_with = node.entry,
                Via::ReplaceWith => edges.replace_with.extend(node.entry),
                Via::After => {}
                Via::Read { .. } | Via::Feed(_) | Via::DependsOn | Via::Member => {
                    edges.dependencies.extend(entries)
                }
            }
        }
        edges.retarget(|_, target| self.journal.entry(target).map(|_| target));
        edges
    }

    /// Fails the nodes that wait for something that will never come. Returns whether there were any.
    pub(super) fn fail_hopeless_waits(&mut self) -> bool {
        let mut any = false;
        for id in self.nodes.unstarted() {
            let parent = self.nodes[id]
                .registration
                .parent
                .clone()
                .filter(|parent| self.nodes.id(parent).is_none());
            let mut missing = parent.map(|parent| (Via::Parent, parent));
            let mut index = self.nodes[id].met;
            while missing.is_none() && index < self.nodes[id].needs.len() {
                let absent =
                    self.pin_down(id, index).err().filter(|_| !self.nodes[id].needs[index].cut);
                missing = absent.map(|urn| (self.nodes[id].needs[index].via.clone(), urn));
                index += 1;
            }
            let Some((via, urn)) = missing else { continue };
            // Only the first gets a suggestion, which costs a look at every name.
            let diagnostic = self.describe_missing(id, &via, &urn, !any);
            self.fail_node(id, Some(diagnostic));
            any = true;
        }
        any
    }

    fn describe_missing(&self, id: NodeId, via: &Via, urn: &Urn, suggest: bool) -> Diagnostic {
        let (who, wanted) = (self.nodes[id].label(), urn.name().trim_matches(['<', '>']));
        let wants = match via {
            Via::Read { at, .. } if self.nodes[id].role != Role::Await => {
                format!("`{at}` of {who} reads")
            }
            Via::Parent => format!("the parent of {who} is"),
            _ => format!("{who} waits for"),
        };
        let missing = match urn.type_token() {
            "resmon:internal:Outputs" => format!("the component `{wanted}`, which is not closed"),
            "resmon:internal:Filled" => format!("the slot `{wanted}`, which is never filled"),
            _ => format!("`{}`, which is not registered", urn.address()),
        };
        let mut error = Diagnostic::error(format!("{wants} {missing}"));
        if self.program.activity == Activity::Idle {
            let awaits = self
                .nodes
                .iter()
                .filter(|(_, node)| node.role == Role::Await && node.is_unstarted());
            let places = list(awaits.filter_map(|(_, node)| node.registration.source.as_ref()));
            let at = if places.is_empty() { places } else { format!(" (at {places})") };
            error = error.hint(format!(
                "the program is itself waiting{at}: declare that outside the callback; a cycle cannot pass through one"
            ));
        }
        let known = self.nodes.iter().filter_map(|(_, node)| Some(node.public_urn()?.address()));
        match suggest.then(|| nearest(urn.address(), known)).flatten() {
            Some(near) => error.hint(format!("did you mean `{near}`?")),
            None => error,
        }
    }
}
