//! The one record that a pass keeps for each thing that the program declares.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use resmon_model::{EntryId, Kind, Object, Properties, Urn};

use super::cycles::Member;
use super::knowledge::TakenOver;
use super::needs::Need;
use super::place::Placement;
use super::steps::Progress;
use crate::{Expr, Registration, RegistrationKind, RequestId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct NodeId(usize);

pub(super) struct Node {
    pub registration: Arc<Registration>,
    pub role: Role,
    pub phase: Phase,
    pub request: Option<RequestId>,
    pub placement: Placement,
    /// The entry that it claimed and, once it has been created or replaced, the new one.
    pub entry: Option<EntryId>,
    /// For a node with no entry, those that its dependents get edges to instead.
    pub stands_for: Vec<EntryId>,
    pub needs: Vec<Need>,
    /// How many of `needs` are known to be met.
    pub met: usize,
    /// Its part in a cycle, or as the holder of a slot.
    pub member: Option<Box<Member>>,
    pub progress: Progress,
    /// The inputs of its last step, where a cycle or a survey will ask for them.
    pub given: Option<Properties>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Stored(Kind),
    Function,
    Local,
    Await,
    Export,
    /// The outputs of this component.
    Outputs(Urn),
    /// Answers with the provider for this package.
    FindProvider(String),
    Slot,
    Fill,
    /// Waits for deletes. A marker also holds back every create.
    Gone {
        marker: bool,
    },
}

pub(super) enum Phase {
    /// Its parent has yet to be placed.
    Unplaced,
    /// For its needs.
    Waiting,
    /// It is in a true cycle, and fails once that has been put into words.
    Deadlocked,
    /// Its step is under way, or waits to begin again.
    Started,
    /// In a cycle, this is only the first step.
    Done(Outputs),
    Failed,
}

#[derive(Clone, Default)]
pub(super) struct Outputs {
    pub object: Arc<Object>,
    /// An output that is absent may yet appear.
    pub partial: bool,
}

/// What a node's step came to, as far as its dependents care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Same,
    Changed,
    Replaced,
    /// It does not exist, and the run's targets leave it out.
    LeftOut,
}

impl Node {
    pub fn urn(&self) -> &Urn {
        &self.registration.urn
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.role == Role::Stored(kind)
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.role, Role::Stored(_))
    }

    pub fn outputs(&self) -> Option<&Outputs> {
        match &self.phase {
            Phase::Done(outputs) => Some(outputs),
            _ => None,
        }
    }

    pub fn is_unstarted(&self) -> bool {
        matches!(self.phase, Phase::Unplaced | Phase::Waiting)
    }

    /// The entries that an edge to this node becomes.
    pub fn entries(&self) -> &[EntryId] {
        if self.is_stored() { self.entry.as_slice() } else { &self.stands_for }
    }

    /// What to call it in a message.
    pub fn label(&self) -> String {
        match &self.role {
            Role::Await => "an await".into(),
            Role::Export => "a stack output".into(),
            Role::Outputs(component) => component.name().into(),
            _ => self.urn().name().into(),
        }
    }

    /// The URN that the user knows it by, if there is one.
    pub fn public_urn(&self) -> Option<&Urn> {
        match &self.role {
            Role::Outputs(component) => Some(component),
            Role::Await | Role::Export | Role::FindProvider(_) | Role::Gone { .. } => None,
            _ => Some(self.urn()),
        }
    }
}

impl Outputs {
    pub fn of(outputs: Properties) -> Self {
        Self { object: Arc::new(Object { outputs, ..Object::default() }), partial: false }
    }

    pub fn unknown() -> Self {
        Self { partial: true, ..Self::default() }
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    all: Vec<Node>,
    by_urn: HashMap<Urn, NodeId>,
    children: HashMap<Urn, Vec<NodeId>>,
    /// Who has each entry that the program still declares.
    pub claims: HashMap<EntryId, NodeId>,
    /// Who has taken each old URN by alias.
    pub aliased: HashMap<Urn, NodeId>,
    pub objects: TakenOver,
    /// Holds every node that has not started, and maybe some that have.
    unstarted: Vec<NodeId>,
}

impl Nodes {
    pub fn add(
        &mut self,
        registration: Arc<Registration>,
        role: Role,
        request: Option<RequestId>,
    ) -> NodeId {
        let id = NodeId(self.all.len());
        self.by_urn.insert(registration.urn.clone(), id);
        if let (Some(parent), Role::Stored(_)) = (&registration.parent, &role) {
            self.children.entry(parent.clone()).or_default().push(id);
        }
        let wanted = match &registration.kind {
            RegistrationKind::External(Expr::Literal(id)) => id.as_str(),
            _ => registration.options.import_id.as_deref(),
        };
        if let Some(wanted) = wanted {
            self.objects.add_id(registration.urn.type_token(), wanted);
        }
        self.unstarted.push(id);
        self.all.push(Node {
            registration,
            role,
            phase: Phase::Unplaced,
            request,
            placement: Placement::default(),
            entry: None,
            stands_for: Vec::new(),
            needs: Vec::new(),
            met: 0,
            member: None,
            progress: Progress::default(),
            given: None,
            fate: Fate::Same,
        });
        id
    }

    pub fn id(&self, urn: &Urn) -> Option<NodeId> {
        self.by_urn.get(urn).copied()
    }

    pub fn find(&self, urn: &Urn) -> Option<&Node> {
        self.id(urn).map(|id| &self[id])
    }

    pub fn children(&self, urn: &Urn) -> &[NodeId] {
        self.children.get(urn).map_or(&[], Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.all.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    pub fn unstarted(&mut self) -> Vec<NodeId> {
        self.unstarted.retain(|id| self.all[id.0].is_unstarted());
        self.unstarted.clone()
    }

    /// Sends a node back to wait for a need that it has just found.
    pub fn unstart(&mut self, id: NodeId, need: Need) {
        self[id].needs.push(need);
        self[id].phase = Phase::Waiting;
        self.unstarted.push(id);
    }

    /// Gives a node an entry, in place of any that it had.
    pub fn claim(&mut self, id: NodeId, entry: EntryId) {
        if let Some(old) = self[id].entry.replace(entry) {
            self.claims.remove(&old);
        }
        self.claims.insert(entry, id);
    }
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.all[id.0]
    }
}

impl IndexMut<NodeId> for Nodes {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.all[id.0]
    }
}
