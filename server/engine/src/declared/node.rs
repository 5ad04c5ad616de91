//! One thing that the program declares, as other nodes see it. How far its step has got is in
//! `steps::state`.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{EntryId, Kind, Object, Properties, Sparse, Urn, Value};
use resmon_problem::{Diagnostic, Label, Problem};

use crate::declared::needs::Need;
use crate::program::{Registration, RequestId};

pub struct Node {
    pub registration: Arc<Registration>,
    pub role: Role,
    pub request: ProgramRequest,
    /// `None` until it has been admitted.
    pub options: Option<Arc<ResolvedOptions>>,
    /// The entry that it claimed and, once it has been created or replaced, the new one.
    pub entry: Option<EntryId>,
    /// For a node with no entry, those that its dependents get edges to instead.
    pub edge_targets: Sparse<Vec<EntryId>>,
    pub needs: Vec<Need>,
    /// How many of `needs` are known to be met.
    pub met: usize,
    /// Set in a cycle, and for the holder of a slot: the nodes that it reads, but does not wait for.
    #[expect(clippy::box_collection, reason = "nearly every node has none")]
    pub cut: Option<Box<HashSet<Urn>>>,
    /// The inputs of its last step, where a cycle or a survey will ask for them.
    pub given: Option<Properties>,
    /// In a cycle, its outputs may change again.
    pub result: Option<Result<Outputs, Failed>>,
    pub impact: Impact,
    /// Its object as it was, if this pass has updated or replaced it.
    pub former: Option<Arc<Object>>,
}

#[derive(Default)]
pub struct Failed {
    /// The cause, if it is a function's that may fail, and so has not been reported.
    pub excused: Option<Arc<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Stored(Kind),
    Function,
    Local,
    Await,
    Export,
    /// The outputs of this component.
    Outputs(Urn),
    /// Waits for all that is in this component.
    Join(Urn),
    /// Answers with the provider for this package.
    FindProvider(Arc<String>),
    Slot,
    Fill,
    /// Waits for deletes. A marker also holds back every create.
    Gone {
        marker: bool,
    },
}

/// Whether the program waits for the node's outputs.
#[derive(Clone, Copy, PartialEq)]
pub enum ProgramRequest {
    None,
    Open(RequestId),
    Answered,
}

/// A node's options, with what it inherits from its parent.
#[derive(Clone, Default, PartialEq)]
pub struct ResolvedOptions {
    pub protect: bool,
    pub retain_on_delete: bool,
    pub deleted_with: Option<Urn>,
    /// The explicit providers in force, nearest first.
    pub providers: Vec<Urn>,
    /// The one that it uses itself.
    pub provider: Option<Urn>,
    /// Children inherit these whether or not one matched, or a run that stopped between moving a
    /// parent and moving its children would orphan them.
    pub aliases: Vec<Urn>,
}

#[derive(Clone, Default)]
pub struct Outputs {
    pub object: Arc<Object>,
    /// An output that is absent may yet appear.
    pub partial: bool,
}

/// What a node's step came to, as far as its dependents care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Same,
    Changed,
    Replaced,
    /// It does not exist, and the run's targets leave it out.
    LeftOut,
}

impl Node {
    pub fn new(registration: Arc<Registration>, role: Role, request: Option<RequestId>) -> Self {
        Self {
            registration,
            role,
            request: request.map_or(ProgramRequest::None, ProgramRequest::Open),
            options: None,
            entry: None,
            edge_targets: Sparse::default(),
            needs: Vec::new(),
            met: 0,
            cut: None,
            given: None,
            result: None,
            impact: Impact::Same,
            former: None,
        }
    }

    pub fn urn(&self) -> &Urn {
        &self.registration.urn
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.role == Role::Stored(kind)
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.role, Role::Stored(_))
    }

    /// Whether it has no object of its own, whose change could reach what reads it.
    pub fn is_structural(&self) -> bool {
        self.is(Kind::Component) || self.is(Kind::Provider)
    }

    /// Whether its step may be the cause of an unknown in what reads it.
    pub fn has_new_unknowns(&self) -> bool {
        let is_known =
            |it: &Outputs| !it.partial && !it.object.outputs.values().any(Value::has_unknown);
        let is_updated =
            self.is(Kind::Managed) && self.impact == Impact::Changed && self.former.is_some();
        self.impact != Impact::Same
            && !self.is_structural()
            && !(is_updated && self.outputs().is_some_and(is_known))
    }

    pub fn is_awaited(&self) -> bool {
        matches!(self.request, ProgramRequest::Open(_))
    }

    /// One that the program waits for cannot wait for a component to be closed.
    pub fn can_use_join(&self) -> bool {
        self.is_stored() && self.request == ProgramRequest::None
    }

    pub fn provider(&self) -> Option<&Urn> {
        self.options.as_ref()?.provider.as_ref()
    }

    pub fn aliases(&self) -> &[Urn] {
        self.options.as_ref().map_or(&[], |options| &options.aliases)
    }

    pub fn outputs(&self) -> Option<&Outputs> {
        self.result.as_ref()?.as_ref().ok()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.result, Some(Err(_)))
    }

    pub fn excused_failure(&self) -> Option<&Arc<String>> {
        self.result.as_ref()?.as_ref().err()?.excused.as_ref()
    }

    pub fn may_fail(&self) -> bool {
        self.role == Role::Function && self.registration.options.may_fail
    }

    /// The entries that an edge to this node becomes.
    pub fn entries(&self) -> &[EntryId] {
        if self.is_stored() { self.entry.as_slice() } else { &self.edge_targets }
    }

    pub fn label(&self) -> Label {
        match &self.role {
            Role::Await => Label::Await,
            Role::Export => Label::StackOutput,
            Role::Outputs(component) | Role::Join(component) => Label::Resource(component.clone()),
            _ => Label::Resource(self.urn().clone()),
        }
    }

    /// The URN that the user knows it by, if there is one.
    pub fn public_urn(&self) -> Option<&Urn> {
        match &self.role {
            Role::Outputs(component) | Role::Join(component) => Some(component),
            Role::Await | Role::Export | Role::FindProvider(_) | Role::Gone { .. } => None,
            _ => Some(self.urn()),
        }
    }

    pub fn error(&self, problem: Problem) -> Diagnostic {
        problem.error().about(self.urn()).at(self.registration.source.clone())
    }

    pub fn warning(&self, problem: Problem) -> Diagnostic {
        problem.warning().about(self.urn()).at(self.registration.source.clone())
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
