//! Functions of the program that run before and after a step, or when it fails.

use std::collections::HashMap;

use resmon_engine::{Action, Expr, PassKind, Problem, Registration, Step};
use resmon_model::call::{Call, ProviderError, Reply, Request};
use resmon_model::{Hooks, Properties, Urn};
use resmon_proto_pulumi as rpc;
use resmon_provider_pulumi::wire::{self, Accepts};

use crate::Adapter;
use crate::execution::{Execution, Refusal, Result};
use crate::log::plain;
use crate::numbers::fit_outputs;
use crate::traffic::TICK;

const ON_ERROR: &str = "OnError";

#[derive(Clone, Default)]
pub struct Hook {
    pub name: String,
    pub callback: rpc::Callback,
    pub on_dry_run: bool,
    pub ignore_errors: bool,
}

/// The hooks that the program has registered, by name.
#[derive(Default)]
pub struct HookBook {
    for_steps: HashMap<String, Hook>,
    for_errors: HashMap<String, Hook>,
    components: HashMap<Urn, Component>,
}

/// A component with hooks, between its registration and its outputs.
struct Component {
    hooks: Hooks,
    inputs: Properties,
    /// Known once the engine has decided to create or update it.
    subject: Option<Subject>,
}

/// What a hook is told about.
#[derive(Clone)]
struct Subject {
    /// `Create`, `Update` or `Delete`.
    verb: &'static str,
    urn: Urn,
    dry: bool,
    message: rpc::ResourceHookRequest,
}

impl HookBook {
    pub fn is_empty(&self) -> bool {
        self.for_steps.is_empty() && self.for_errors.is_empty()
    }

    pub fn add(&mut self, hook: Hook) -> Result<()> {
        add_once(&mut self.for_steps, hook)
    }

    pub fn add_for_errors(&mut self, hook: Hook) -> Result<()> {
        add_once(&mut self.for_errors, hook)
    }
}

fn add_once(hooks: &mut HashMap<String, Hook>, hook: Hook) -> Result<()> {
    match hooks.insert(hook.name.clone(), hook) {
        Some(earlier) => Err(Refusal::fatal(format!("two hooks are named `{}`", earlier.name))),
        None => Ok(()),
    }
}

/// The keys are those of Pulumi's state.
pub fn by_moment(binding: rpc::HookBinding) -> Hooks {
    let moments = [
        ("BeforeCreate", binding.before_create),
        ("AfterCreate", binding.after_create),
        ("BeforeUpdate", binding.before_update),
        ("AfterUpdate", binding.after_update),
        ("BeforeDelete", binding.before_delete),
        ("AfterDelete", binding.after_delete),
        (ON_ERROR, binding.on_error),
    ];
    let bound = moments.into_iter().filter(|(_, names)| !names.is_empty());
    bound.map(|(moment, names)| (moment.into(), names)).collect()
}

/// References go as ids: to revive one the SDK would ask the engine, which has stopped listening
/// by the time of the deletes.
fn encode(properties: &Properties) -> Option<rpc::Struct> {
    Some(wire::encode(properties, Accepts { secrets: true, resources: false }))
}

impl Subject {
    fn new(verb: &'static str, urn: &Urn, dry: bool, inputs: Option<&Properties>) -> Self {
        let message = rpc::ResourceHookRequest {
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            new_inputs: inputs.and_then(encode),
            ..Default::default()
        };
        Self { verb, urn: urn.clone(), dry, message }
    }

    fn of(request: &Request) -> Option<Self> {
        let (mut subject, prior) = match request {
            Request::Create(it) => {
                return Some(Self::new("Create", &it.urn, it.preview, Some(&it.inputs)));
            }
            Request::Update(it) => {
                (Self::new("Update", &it.urn, it.preview, Some(&it.inputs)), &it.prior)
            }
            Request::Delete(it) => (Self::new("Delete", &it.urn, false, None), &it.prior),
            _ => return None,
        };
        subject.message.id = prior.id.clone().unwrap_or_default();
        subject.message.old_inputs = encode(&prior.inputs);
        subject.message.old_outputs = encode(&fit_outputs(&subject.urn, &prior.outputs).0);
        Some(subject)
    }

    /// The names of the hooks to run `when`: `Before` or `After`.
    fn names<'a>(&self, hooks: &'a Hooks, when: &str) -> &'a [String] {
        hooks.get(&format!("{when}{}", self.verb)).map_or(&[], Vec::as_slice)
    }

    fn failure(&self, errors: &[String]) -> rpc::ErrorHookRequest {
        let message = self.message.clone();
        rpc::ErrorHookRequest {
            urn: message.urn,
            id: message.id,
            name: message.name,
            r#type: message.r#type,
            new_inputs: message.new_inputs,
            old_inputs: message.old_inputs,
            old_outputs: message.old_outputs,
            failed_operation: self.verb.to_lowercase(),
            errors: errors.to_vec(),
        }
    }
}

/// Performs a provider call between the hooks that it names. An error hook may ask the engine for
/// another attempt.
///
/// A hook that is missing or fails beforehand stops the call. One that fails afterwards fails the
/// run, but the call's result is returned, to be recorded.
pub async fn with_hooks(
    adapter: Option<&Adapter>,
    call: &Call,
    perform: impl Future<Output = std::result::Result<Reply, ProviderError>>,
) -> std::result::Result<Reply, ProviderError> {
    let Some(mut subject) = Subject::of(&call.request) else { return perform.await };
    let names = ["Before", "After"].map(|when| subject.names(&call.hooks, when));
    let Some(Adapter(execution)) = adapter else {
        return match names.concat().first() {
            Some(name) if !subject.dry => Err(ProviderError::new(format!(
                "its hook `{name}` is part of the program: add `--run-program`"
            ))),
            _ => perform.await,
        };
    };
    let before = execution.find_hooks(names[0]).await.map_err(ProviderError::new)?;
    let after = execution.find_hooks(names[1]).await.map_err(ProviderError::new)?;
    if call.failures.is_empty() {
        let ran = execution.run_hooks(&before, &subject).await;
        ran.map_err(|problem| ProviderError::new(problem.to_string()))?;
    }
    let reply = match perform.await {
        Ok(reply) => reply,
        Err(error) => {
            let hook_asks_retry = execution.ask_error_hooks(call, &subject, &error).await;
            return Err(ProviderError { hook_asks_retry, ..error });
        }
    };
    if let Reply::Made(made) = &reply {
        subject.message.id = made.id.clone().unwrap_or(subject.message.id);
        subject.message.new_outputs = encode(&fit_outputs(&subject.urn, &made.outputs).0);
        // An error only means that the pass is over, and then the hook's call fails too.
        let _ = execution.conceal(&made.outputs);
    }
    if let Err(problem) = execution.run_hooks(&after, &subject).await {
        execution.state().report(problem.error().about(&subject.urn));
    }
    Ok(reply)
}

impl Execution {
    /// An early delete can overtake the program, so this waits until it has had its say.
    async fn find_hooks(&self, names: &[String]) -> std::result::Result<Vec<Hook>, String> {
        loop {
            {
                let state = self.state();
                let find = |name| state.hooks.for_steps.get(name).cloned().ok_or(name);
                match names.iter().map(find).collect() {
                    Ok(hooks) => return Ok(hooks),
                    Err(name) if state.has_ended() || state.traffic.has_settled() => {
                        return Err(format!(
                            "its hook `{name}` is not registered: keep the hook in the program \
                             until the resource is deleted"
                        ));
                    }
                    Err(_) => {}
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn run_hooks(
        &self,
        hooks: &[Hook],
        subject: &Subject,
    ) -> std::result::Result<(), Problem> {
        let previewing = self.settings.kind == PassKind::Preview;
        let is_due = |hook: &&Hook| !subject.dry || (previewing && hook.on_dry_run);
        for hook in hooks.iter().filter(is_due) {
            let reply = self.callbacks.call(&hook.callback, &subject.message).await;
            let cause = match reply {
                Ok(rpc::ResourceHookResponse { error }) if error.is_empty() => continue,
                Ok(rpc::ResourceHookResponse { error }) | Err(error) => plain(&error),
            };
            let problem = Problem::HookFailed { name: hook.name.clone(), cause };
            if !hook.ignore_errors {
                return Err(problem);
            }
            self.state().report(problem.warning().about(&subject.urn));
        }
        Ok(())
    }

    /// Whether any of them asks for another attempt, and none fails.
    async fn ask_error_hooks(&self, call: &Call, subject: &Subject, error: &ProviderError) -> bool {
        let newest_first = [&error.message].into_iter().chain(call.failures.iter().rev());
        let errors: Vec<String> = newest_first.cloned().collect();
        let mut retry = false;
        for name in call.hooks.get(ON_ERROR).into_iter().flatten() {
            let Some(hook) = self.state().hooks.for_errors.get(name).cloned() else { continue };
            match self.callbacks.call(&hook.callback, &subject.failure(&errors)).await {
                Ok(rpc::ErrorHookResponse { error, retry: asked }) if error.is_empty() => {
                    retry |= asked;
                }
                Ok(rpc::ErrorHookResponse { error, .. }) | Err(error) => {
                    let problem =
                        Problem::ErrorHookFailed { name: name.clone(), cause: plain(&error) };
                    self.state().report(problem.warning().about(&subject.urn));
                    return false;
                }
            }
        }
        retry
    }

    pub fn bind_component_hooks(&self, component: &Registration) {
        let hooks = component.options.hooks.clone();
        if hooks.is_empty() {
            return;
        }
        let literal = |(key, input): (&String, &Expr)| match input {
            Expr::Literal(value) => Some((key.clone(), value.clone())),
            _ => None,
        };
        let inputs = component.inputs.iter().filter_map(literal).collect();
        let bound = Component { hooks, inputs, subject: None };
        self.state().hooks.components.insert(component.urn.clone(), bound);
    }

    pub fn observe(&self, step: &Step) {
        let verb = match step.action {
            Action::Create | Action::Replace => "Create",
            Action::Update => "Update",
            _ => return,
        };
        let mut state = self.state();
        let Some(component) = state.hooks.components.get_mut(&step.urn) else { return };
        let mut subject = Subject::new(verb, &step.urn, self.is_dry(), Some(&component.inputs));
        if step.action == Action::Update {
            let mut old_inputs = component.inputs.clone();
            for change in &step.changes {
                change.path.set(&mut old_inputs, change.before.clone());
            }
            subject.message.old_inputs = encode(&old_inputs);
        }
        component.subject = Some(subject);
    }

    /// Runs before the component's reply, for which its children wait.
    pub async fn before_component(&self, urn: &Urn) -> Result<()> {
        self.run_component_hooks(urn, "Before", None).await
    }

    pub async fn after_component(&self, urn: &Urn, outputs: &Properties) -> Result<()> {
        self.run_component_hooks(urn, "After", Some(outputs)).await
    }

    async fn run_component_hooks(
        &self,
        urn: &Urn,
        when: &str,
        outputs: Option<&Properties>,
    ) -> Result<()> {
        let due = self.state().hooks.components.get(urn).and_then(|component| {
            let subject = component.subject.clone()?;
            Some((subject.names(&component.hooks, when).to_vec(), subject))
        });
        let Some((names, mut subject)) = due else { return Ok(()) };
        subject.message.new_outputs = outputs.and_then(encode);
        let hooks = self.find_hooks(&names).await.map_err(Refusal::fatal)?;
        self.run_hooks(&hooks, &subject).await.map_err(Refusal::fatal)
    }
}
