//! What the program says, turned into nodes.

use std::sync::Arc;

use resmon_model::{Kind, Urn, UrnPattern, UrnPatterns, Value};
use resmon_problem::{Problem, Source};

use crate::base::cx::Cx;
use crate::base::halt::Halt;
use crate::base::scheduler::Task;
use crate::declared::declarations::Declarations;
use crate::declared::graph::Internal;
use crate::declared::joins;
use crate::declared::node::{Node, Outputs, Role};
use crate::declared::program_status::Activity;
use crate::expr::{Expr, Inputs};
use crate::ids::NodeId;
use crate::program::{
    Answer, End, ProgramMessage, Registration, RegistrationKind, RequestId, Unanswered,
};

/// A node that holds back every create until it is done.
#[must_use]
pub struct NewMarker(pub NodeId);

pub fn receive(
    cx: &mut Cx,
    declared: &mut Declarations,
    message: ProgramMessage,
) -> Option<NewMarker> {
    let has_ended = matches!(declared.program.activity, Activity::Succeeded | Activity::Failed);
    if !cx.rules.has_program() || has_ended {
        return None;
    }
    declared.program.set_activity(Activity::Running);
    match message {
        ProgramMessage::Register(registration, request) => {
            register(cx, declared, registration, request)
        }
        ProgramMessage::CloseComponent { urn, outputs } => {
            close_component(cx, declared, &urn, outputs)
        }
        ProgramMessage::DeleteMarker { target, source } => {
            let urn = declared.graph.internal_urn(Internal::Marker, target.as_str());
            let role = Role::Gone { marker: true };
            return add_wait_for_delete(cx, declared, urn, role, &target, source).map(NewMarker);
        }
        ProgramMessage::Export { outputs, source } => {
            let registration = Registration { source, ..query(cx, declared, outputs) };
            add(cx, declared, Arc::new(registration), Role::Export, None);
        }
        ProgramMessage::Await { request, value, source } => {
            let inputs = Inputs::from([("value".into(), value)]);
            let registration = Registration { source, ..query(cx, declared, inputs) };
            add(cx, declared, Arc::new(registration), Role::Await, Some(request));
        }
        ProgramMessage::LookUp { request, urn } => look_up(cx, declared, request, &urn),
        ProgramMessage::FindProvider { request, package, parent, options } => {
            let registration = Registration {
                parent,
                options: (*options).into(),
                ..query(cx, declared, Inputs::new())
            };
            add(
                cx,
                declared,
                Arc::new(registration),
                Role::FindProvider(package.into()),
                Some(request),
            );
        }
        ProgramMessage::Idle { answers } => {
            if answers == declared.program.answers_sent() {
                pause(cx, declared, Activity::Idle);
            }
        }
        ProgramMessage::End(End::Succeeded { skipped_callbacks, undecided, .. }) => {
            declared.program.undecided = UrnPatterns::new(&undecided);
            end_program(cx, declared, skipped_callbacks)
        }
        ProgramMessage::End(End::Failed(cause)) => {
            if !cx.report.has_error() && !cx.halt.is_halted() {
                cx.report.diagnose(Problem::ProgramFailed(cause).error());
            }
            cx.halt(Halt::Failed);
            pause(cx, declared, Activity::Failed);
        }
    }
    None
}

fn pause(cx: &mut Cx, declared: &mut Declarations, activity: Activity) {
    declared.program.set_activity(activity);
    cx.scheduler.exhausted = false;
}

/// The program has run to its end.
pub fn end_program(cx: &mut Cx, declared: &mut Declarations, skipped_callbacks: Vec<Source>) {
    let graph = &declared.graph;
    let components = graph.nodes().filter(|node| node.is(Kind::Component)).map(Node::urn);
    let open = components.filter(|urn| graph.id(&graph.outputs_urn(urn)).is_none());
    for urn in open.cloned().collect::<Vec<_>>() {
        close_component(cx, declared, &urn, Inputs::new());
    }
    declared.program.skipped_callbacks = skipped_callbacks;
    pause(cx, declared, Activity::Succeeded);
}

pub fn register(
    cx: &mut Cx,
    declared: &mut Declarations,
    registration: Arc<Registration>,
    request: Option<RequestId>,
) {
    let (urn, role) = (&registration.urn, role_of(&registration));
    let problem = if let Some(first) = declared.graph.find(urn) {
        let has_other_parent = first.registration.parent != registration.parent;
        Problem::RegisteredTwice { first: first.registration.source.clone(), has_other_parent }
    } else if urn.is_root() && registration.parent.is_some() {
        Problem::StackHasParent
    } else if urn.is_provider() != (role == Role::Stored(Kind::Provider)) {
        Problem::WrongProviderType
    } else {
        add(cx, declared, registration, role, request);
        return;
    };
    cx.abort(problem.error().about(urn).at(registration.source.clone()));
}

pub fn role_of(registration: &Registration) -> Role {
    let Registration { kind, urn, .. } = registration;
    match kind {
        RegistrationKind::Managed if urn.is_provider() => Role::Stored(Kind::Provider),
        RegistrationKind::Managed => match urn.type_token() {
            "resmon:index:Slot" => Role::Slot,
            "resmon:index:Fill" => Role::Fill,
            "resmon:index:Gone" => Role::Gone { marker: false },
            _ => Role::Stored(Kind::Managed),
        },
        RegistrationKind::Component => Role::Stored(Kind::Component),
        RegistrationKind::Provider => Role::Stored(Kind::Provider),
        RegistrationKind::External(_) => Role::Stored(Kind::External),
        RegistrationKind::Function => Role::Function,
        RegistrationKind::Local if joins::is_one(registration) => Role::Join(urn.clone()),
        RegistrationKind::Local => Role::Local,
    }
}

fn add(
    cx: &mut Cx,
    declared: &mut Declarations,
    registration: Arc<Registration>,
    role: Role,
    request: Option<RequestId>,
) -> NodeId {
    if request.is_some() {
        declared.program.count_request();
    }
    let wanted = match &registration.kind {
        RegistrationKind::External(id) if let Expr::Literal(id) = &**id => id.as_str(),
        _ => registration.options.import_id.as_deref(),
    };
    if let Some(wanted) = wanted {
        declared.imports.add_id(registration.urn.type_token(), wanted);
    }
    let literals = registration.inputs.values().map(Expr::literal_bytes).sum();
    if cx.hold(&registration.urn, literals).is_err() {
        pause(cx, declared, Activity::Failed);
    }
    let id = declared.graph.add(Node::new(registration, role, request));
    cx.scheduler.push(Task::Step(id));
    id
}

fn query(cx: &mut Cx, declared: &Declarations, inputs: Inputs) -> Registration {
    let urn = declared.graph.internal_urn(Internal::Query, &cx.report.next_id().to_string());
    Registration::new(urn, RegistrationKind::Local, inputs)
}

/// The node that waits for `target` to be deleted. Everything that waits for it shares one.
pub fn wait_for_delete(
    cx: &mut Cx,
    declared: &mut Declarations,
    target: &UrnPattern,
    source: Option<Source>,
) -> Urn {
    let urn = declared.graph.internal_urn(Internal::Gone, target.as_str());
    add_wait_for_delete(cx, declared, urn.clone(), Role::Gone { marker: false }, target, source);
    urn
}

/// `None` if there is such a node already.
fn add_wait_for_delete(
    cx: &mut Cx,
    declared: &mut Declarations,
    urn: Urn,
    role: Role,
    target: &UrnPattern,
    source: Option<Source>,
) -> Option<NodeId> {
    if declared.graph.id(&urn).is_some() {
        return None;
    }
    let inputs = Inputs::from([("target".into(), Value::from(target.as_str()).into())]);
    let registration = Registration::new(urn, RegistrationKind::Local, inputs);
    Some(add(cx, declared, Arc::new(Registration { source, ..registration }), role, None))
}

fn close_component(cx: &mut Cx, declared: &mut Declarations, component: &Urn, outputs: Inputs) {
    let urn = declared.graph.outputs_urn(component);
    if declared.graph.id(&urn).is_some() {
        return cx.warn(component, Problem::OutputsGivenTwice);
    }
    let source = declared.graph.find(component).and_then(|node| node.registration.source.clone());
    let registration =
        Registration { source, ..Registration::new(urn, RegistrationKind::Local, outputs) };
    add(cx, declared, Arc::new(registration), Role::Outputs(component.clone()), None);
    joins::add_if_due(cx, &mut declared.graph, component);
}

fn look_up(cx: &mut Cx, declared: &mut Declarations, request: RequestId, urn: &Urn) {
    declared.program.count_request();
    let graph = &declared.graph;
    let known = |urn: &Urn| graph.find(urn)?.outputs().cloned();
    let stored =
        || Some(Outputs { object: cx.journal.current(urn)?.object.clone(), partial: false });
    let outputs = known(&graph.outputs_urn(urn)).or_else(|| known(urn)).or_else(stored);
    let provider = graph.id(urn).and_then(|id| declared.provider_of(cx, id).ok());
    let answer = match outputs {
        Some(Outputs { object, partial }) => Ok(Answer::Resource { object, partial, provider }),
        None => Err(Unanswered::Skipped),
    };
    declared.program.answer(&mut cx.report, request, answer);
}
