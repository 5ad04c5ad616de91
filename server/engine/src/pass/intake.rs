//! What the program says, turned into nodes.

use std::sync::Arc;

use resmon_model::{Kind, Urn, UrnPattern, Value};

use super::node::{NodeId, Outputs, Role};
use super::{Halt, Pass, Task};
use crate::{
    Answer, Diagnostic, Effect, End, Expr, Inputs, ProgramMessage, Registration, RegistrationKind,
    RequestId, Source, Unanswered,
};

#[derive(Default)]
pub(super) struct Program {
    pub activity: Activity,
    requests: u64,
    answers: u64,
    /// It is paused, and all that it has said has been placed and searched for cycles.
    pub examined: bool,
    /// A node has failed or been skipped.
    pub casualties: bool,
    /// A new resource has been left out of the run.
    pub left_out: bool,
    /// One of those once had an object, so callbacks on it may have declared what is stored.
    pub left_out_vacant: bool,
    pub skipped_callbacks: Vec<Source>,
    /// Nodes that came before the pass was ready for them.
    pub early: Vec<NodeId>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Activity {
    #[default]
    Running,
    Idle,
    Succeeded,
    Failed,
}

impl Program {
    /// Whether it has asked for anything, so that an answer may have kept it from declaring more.
    pub fn asks(&self) -> bool {
        self.requests > 0
    }

    pub fn is_waiting(&self) -> bool {
        self.requests > self.answers
    }

    /// Whether it will say nothing more unless it is answered.
    pub fn is_paused(&self) -> bool {
        self.activity != Activity::Running
    }
}

impl Pass {
    pub(crate) fn hear(&mut self, message: ProgramMessage) {
        if !self.has_program()
            || matches!(self.program.activity, Activity::Succeeded | Activity::Failed)
        {
            return;
        }
        self.program.activity = Activity::Running;
        self.program.examined = false;
        match message {
            ProgramMessage::Register(registration, request) => self.register(registration, request),
            ProgramMessage::CloseComponent { urn, outputs } => self.close_component(&urn, outputs),
            ProgramMessage::DeleteMarker { target, source } => {
                _ = self.add_gone(&target, true, source)
            }
            ProgramMessage::Export { outputs, source } => {
                self.add_query(Role::Export, outputs, source, None)
            }
            ProgramMessage::Await { request, value, source } => {
                self.add_query(
                    Role::Await,
                    Inputs::from([("value".into(), value)]),
                    source,
                    Some(request),
                );
            }
            ProgramMessage::LookUp { request, urn } => self.look_up(request, &urn),
            ProgramMessage::FindProvider { request, package, parent, options } => {
                let urn = self.numbered_urn();
                let registration = Registration::new(urn, RegistrationKind::Local, Inputs::new());
                let registration = Registration { parent, options: *options, ..registration };
                self.add_node(Arc::new(registration), Role::FindProvider(package), Some(request));
            }
            ProgramMessage::Idle { answers } if answers == self.program.answers => {
                self.pause(Activity::Idle)
            }
            ProgramMessage::Idle { .. } => {}
            ProgramMessage::End(end) => self.end_program(end),
        }
    }

    fn pause(&mut self, activity: Activity) {
        self.program.activity = activity;
        self.program.examined = false;
        self.exhausted = false;
    }

    pub(super) fn end_program(&mut self, end: End) {
        match end {
            End::Succeeded { skipped_callbacks, .. } => {
                let components = self.nodes.iter().filter(|(_, node)| node.is(Kind::Component));
                let open = components
                    .filter(|(_, node)| self.nodes.id(&self.outputs_urn(node.urn())).is_none());
                for urn in open.map(|(_, node)| node.urn().clone()).collect::<Vec<_>>() {
                    self.close_component(&urn, Inputs::new());
                }
                self.program.skipped_callbacks = skipped_callbacks;
                self.pause(Activity::Succeeded);
            }
            End::Failed(cause) => {
                if !self.failed && self.halt.is_none() {
                    self.diagnose(Diagnostic::error(cause));
                }
                self.halt(Halt::Failed);
                self.pause(Activity::Failed);
            }
        }
    }

    pub(super) fn register(&mut self, registration: Arc<Registration>, request: Option<RequestId>) {
        let role = match (&registration.kind, registration.urn.type_token()) {
            (RegistrationKind::Managed, "resmon:index:Slot") => Role::Slot,
            (RegistrationKind::Managed, "resmon:index:Fill") => Role::Fill,
            (RegistrationKind::Managed, "resmon:index:Gone") => Role::Gone { marker: false },
            (RegistrationKind::Managed, _) if registration.urn.is_provider() => {
                Role::Stored(Kind::Provider)
            }
            (RegistrationKind::Managed, _) => Role::Stored(Kind::Managed),
            (RegistrationKind::Component, _) => Role::Stored(Kind::Component),
            (RegistrationKind::Provider, _) => Role::Stored(Kind::Provider),
            (RegistrationKind::External(_), _) => Role::Stored(Kind::External),
            (RegistrationKind::Function, _) => Role::Function,
            (RegistrationKind::Local, _) => Role::Local,
        };
        let urn = &registration.urn;
        let refusal = match self.nodes.find(urn) {
            Some(first) => {
                let first = first
                    .registration
                    .source
                    .as_ref()
                    .map(|source| format!(" (first at {source})"));
                Diagnostic::error(format!("it is registered twice{}", first.unwrap_or_default()))
                    .hint("give each its own name")
            }
            None if urn.is_root() && registration.parent.is_some() => {
                Diagnostic::error("a stack cannot have a parent")
            }
            None if urn.is_provider() != (role == Role::Stored(Kind::Provider)) => {
                Diagnostic::error(
                    "a provider, and nothing else, has a type like `pulumi:providers:PACKAGE`",
                )
            }
            None => {
                self.add_node(registration, role, request);
                return;
            }
        };
        self.abort(refusal.about(urn).at(registration.source.clone()));
    }

    pub(super) fn add_node(
        &mut self,
        registration: Arc<Registration>,
        role: Role,
        request: Option<RequestId>,
    ) -> NodeId {
        self.program.requests += u64::from(request.is_some());
        let id = self.nodes.add(registration, role, request);
        self.tasks.push_back(Task::Node(id));
        id
    }

    fn add_query(
        &mut self,
        role: Role,
        inputs: Inputs,
        source: Option<Source>,
        request: Option<RequestId>,
    ) {
        let registration = Registration::new(self.numbered_urn(), RegistrationKind::Local, inputs);
        self.add_node(Arc::new(Registration { source, ..registration }), role, request);
    }

    /// The node that waits for `target` to be deleted. Everything that waits for it shares one.
    pub(super) fn add_gone(
        &mut self,
        target: &UrnPattern,
        marker: bool,
        source: Option<Source>,
    ) -> Urn {
        let urn = self.internal_urn(if marker { "Marker" } else { "Gone" }, target.as_str());
        if self.nodes.id(&urn).is_none() {
            let inputs =
                Inputs::from([("target".into(), Expr::Literal(Value::from(target.as_str())))]);
            let registration = Registration {
                source,
                ..Registration::new(urn.clone(), RegistrationKind::Local, inputs)
            };
            let id = self.add_node(Arc::new(registration), Role::Gone { marker }, None);
            self.close_gate_for(id);
        }
        urn
    }

    fn close_component(&mut self, component: &Urn, outputs: Inputs) {
        let urn = self.outputs_urn(component);
        if self.nodes.id(&urn).is_some() {
            return self.diagnose(
                Diagnostic::warning("its outputs were given twice; the first stand")
                    .about(component),
            );
        }
        let source = self.nodes.find(component).and_then(|node| node.registration.source.clone());
        let registration =
            Registration { source, ..Registration::new(urn, RegistrationKind::Local, outputs) };
        self.add_node(Arc::new(registration), Role::Outputs(component.clone()), None);
    }

    fn look_up(&mut self, request: RequestId, urn: &Urn) {
        self.program.requests += 1;
        let known = |urn: &Urn| self.nodes.find(urn).and_then(|node| node.outputs()).cloned();
        let stored =
            || Some(Outputs { object: self.journal.current(urn)?.object.clone(), partial: false });
        let outputs = known(&self.outputs_urn(urn)).or_else(|| known(urn)).or_else(stored);
        let provider = self.nodes.id(urn).and_then(|id| self.provider_of(id).ok());
        let answer = outputs.map(|Outputs { object, partial }| Answer::Resource {
            object,
            partial,
            provider,
        });
        self.answer(request, answer.ok_or(Unanswered::Skipped));
    }

    pub(super) fn answer(&mut self, request: RequestId, answer: Result<Answer, Unanswered>) {
        self.program.answers += 1;
        if self.program.activity == Activity::Idle {
            self.program.activity = Activity::Running;
        }
        self.effects.push(Effect::Answer(self.id, request, answer));
    }

    /// A component's outputs are a node of their own, since they come after its children.
    pub(super) fn outputs_urn(&self, component: &Urn) -> Urn {
        self.internal_urn("Outputs", component.address())
    }

    fn numbered_urn(&mut self) -> Urn {
        let number = self.next_serial();
        self.internal_urn("Query", &number.to_string())
    }

    pub(super) fn internal_urn(&self, kind: &str, name: &str) -> Urn {
        let urn =
            self.setup.stack.urn(None, &format!("resmon:internal:{kind}"), &format!("<{name}>"));
        urn.expect("the type is well formed and the name is not empty")
    }
}
