//! What a program declares its resources to.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;
use std::thread;

use resmon_proto::v1::client_message::Kind;
use resmon_proto::v1::{self as proto, ConfigValue, Expression, PassKind, ResourceKind, Severity};
use serde::de::DeserializeOwned;

use crate::decode::holds_secret;
use crate::execution::{Caller, Execution, describe, source};
use crate::output::expressions;
use crate::{DecodeError, Inputs, Options, Output, Resource, Result, decode, inputs};

const CALLBACK_TYPE: &str = "resmon:index:Callback";
const STACK_OUTPUTS_TYPE: &str = "resmon:index:StackOutputs";

/// The stack, or a component in it. No method blocks: the daemon does the ordering.
pub struct Stack {
    execution: Rc<Execution>,
    parent: Option<Resource>,
    options: Options,
    component: Option<Rc<OpenComponent>>,
}

/// Closes a component once nothing is left that could declare a child, callbacks included.
struct OpenComponent {
    execution: Rc<Execution>,
    address: String,
    outputs: Cell<Option<BTreeMap<String, Expression>>>,
    _enclosing: Option<Rc<OpenComponent>>,
}

impl Drop for OpenComponent {
    fn drop(&mut self) {
        if let Some(outputs) = self.outputs.take().filter(|_| !thread::panicking()) {
            let component = self.address.clone();
            self.execution.send(Kind::CloseComponent(proto::CloseComponent { component, outputs }));
        }
    }
}

/// Declaring resources.
impl Stack {
    pub(crate) fn root(execution: Rc<Execution>) -> Self {
        Self { execution, parent: None, options: Options::new(), component: None }
    }

    /// Declares an object for its provider to create, update and delete. The type is a token like
    /// `resmon:local:File`, or a Terraform type like `aws_vpc`.
    #[track_caller]
    pub fn resource(&self, type_token: &str, name: &str, inputs: Inputs) -> Resource {
        self.declare(ResourceKind::Managed, type_token, name, inputs, None)
    }

    /// Refers to a resource that is declared here later on, or to the one being declared.
    pub fn reference(&self, type_token: &str, name: &str) -> Resource {
        Resource::under(self.parent.as_ref(), type_token, name)
    }

    /// The same place, where each declaration gets these options in place of any given before.
    #[must_use]
    pub fn with(&self, options: Options) -> Self {
        let (execution, component) = (self.execution.clone(), self.component.clone());
        Self { execution, parent: self.parent.clone(), options, component }
    }

    /// The place for the children of any resource.
    #[must_use]
    pub fn under(&self, parent: &Resource) -> Self {
        Self { parent: Some(parent.clone()), ..self.with(self.options.clone()) }
    }

    /// Declares a group. `body` declares its children at once, and returns its outputs. If that
    /// fails so does the pass, since the children that it left out would look dropped.
    #[track_caller]
    pub fn component(
        &self,
        type_token: &str,
        name: &str,
        body: impl FnOnce(&Self) -> Result<Inputs>,
    ) -> Resource {
        let component = self.declare(ResourceKind::Component, type_token, name, inputs! {}, None);
        let open = Rc::new(OpenComponent {
            execution: self.execution.clone(),
            address: component.address().into(),
            outputs: Cell::default(),
            _enclosing: self.component.clone(),
        });
        let parent = Some(component.clone());
        let inside = Self { parent, component: Some(open.clone()), ..self.with(Options::new()) };
        let outputs = body(&inside).map_err(|error| describe(&*error)).and_then(expressions);
        open.outputs.set(self.checked(Location::caller(), name, outputs));
        component
    }

    /// Declares a provider with explicit settings, for [`Options::provider`]. The package of a
    /// Terraform provider is `tf-NAME`.
    #[track_caller]
    pub fn provider(&self, package: &str, name: &str, settings: Inputs) -> Resource {
        let type_token = format!("pulumi:providers:{package}");
        self.declare(ResourceKind::Provider, &type_token, name, settings, None)
    }

    /// Reads someone else's object on every run, and never changes it.
    #[track_caller]
    pub fn external(&self, type_token: &str, name: &str, id: impl Into<Output>) -> Resource {
        self.declare(ResourceKind::External, type_token, name, inputs! {}, Some(id.into()))
    }

    /// Calls a data source or provider function. Its result is its outputs, and is not stored.
    #[track_caller]
    pub fn data(&self, type_token: &str, name: &str, arguments: Inputs) -> Resource {
        self.declare(ResourceKind::Function, type_token, name, arguments, None)
    }

    /// Deletes resources that the program has dropped before any create that has not begun, so
    /// call it first. The pattern is a URN, an address or a name, where `*` stands for any text.
    #[track_caller]
    pub fn delete_first(&self, pattern: impl AsRef<str>) {
        let (target, source) = (pattern.as_ref().into(), source(Location::caller()));
        self.execution.send(Kind::DeleteMarker(proto::DeleteMarker { target, source }));
    }

    #[track_caller]
    fn declare(
        &self,
        kind: ResourceKind,
        type_token: &str,
        name: &str,
        inputs: Inputs,
        id: Option<Output>,
    ) -> Resource {
        self.register(Location::caller(), kind, (type_token, name), inputs, id);
        self.reference(type_token, name)
    }

    fn register(
        &self,
        caller: Caller,
        kind: ResourceKind,
        (type_token, name): (&str, &str),
        inputs: Inputs,
        id: Option<Output>,
    ) {
        let registration = expressions(inputs).and_then(|inputs| {
            Ok(proto::Registration {
                kind: kind.into(),
                r#type: type_token.into(),
                name: name.into(),
                parent: self.parent.as_ref().map(Resource::address).unwrap_or_default().into(),
                inputs,
                options: Some(self.options.to_wire()?),
                source: source(caller),
                id: id.map(Output::into_expression).transpose()?,
            })
        });
        if let Some(registration) = self.checked(caller, name, registration) {
            self.execution.send(Kind::Register(Box::new(registration)));
        }
    }

    fn checked<T>(&self, caller: Caller, name: &str, result: Result<T, String>) -> Option<T> {
        result
            .map_err(|problem| self.execution.fail_at(caller, &format!("`{name}`: {problem}")))
            .ok()
    }
}

/// Values going in and out.
impl Stack {
    /// Computes on a value once it is known, and returns the result, which is secret if the value
    /// was. The callback may declare resources. Callbacks run after the program has returned.
    ///
    /// A preview skips a callback whose value does not exist yet, and so cannot show what it would
    /// declare. Paths, [`text!`](crate::text) and [`Output::to_json`] have no such gap.
    #[track_caller]
    pub fn apply<T: DeserializeOwned, R: Into<Output>>(
        &self,
        value: impl Into<Output>,
        callback: impl FnOnce(&Self, T) -> Result<R> + 'static,
    ) -> Output {
        let (caller, argument) = (Location::caller(), value.into());
        let name = format!("callback-{}", self.execution.next_id());
        let result = Resource::under(None, CALLBACK_TYPE, &name).get("value");
        let Some(awaited) = self.checked(caller, "apply", argument.clone().into_expression())
        else {
            return result;
        };
        let place = self.with(self.options.clone());
        let continuation = move |answer: Option<proto::Value>| {
            let skipped = |stand_in| {
                place.execution.skip_callback(caller);
                Ok(stand_in)
            };
            let computed = match answer.as_ref().map(|value| (decode(value), holds_secret(value))) {
                // Reading what failed makes the daemon skip the result's readers too.
                None => skipped(argument.clone()),
                Some((Err(DecodeError::Unknown), _)) => skipped(Output::unknown()),
                Some((Err(mismatch), _)) => Err(mismatch.into()),
                Some((Ok(value), false)) => callback(&place, value).map(R::into),
                Some((Ok(value), true)) => callback(&place, value).map(|r| r.into().secret()),
            };
            match computed {
                Ok(value) => {
                    // With the argument, readers of the result depend on the argument's sources.
                    let inputs = inputs! { value, argument };
                    let root = Self::root(place.execution.clone());
                    root.register(
                        caller,
                        ResourceKind::Local,
                        (CALLBACK_TYPE, &name),
                        inputs,
                        None,
                    );
                }
                Err(error) => place.execution.fail_at(caller, &describe(&*error)),
            }
        };
        self.execution.await_value(awaited, caller, Box::new(continuation));
        result
    }

    /// Adds to the stack's outputs.
    #[track_caller]
    pub fn export(&self, name: &str, value: impl Into<Output>) {
        let caller = Location::caller();
        if let Some(outputs) =
            self.checked(caller, "export", expressions(inputs! { (name): value.into() }))
        {
            self.execution.send(Kind::Export(proto::Export { outputs, source: source(caller) }));
        }
    }

    /// The outputs of `STACK` or `PROJECT/STACK`, which may be this one.
    #[track_caller]
    pub fn outputs_of(&self, stack: &str) -> Output {
        let name = format!("{stack}-{}", self.execution.next_id());
        let root = Self::root(self.execution.clone());
        root.data(STACK_OUTPUTS_TYPE, &name, inputs! { name: stack }).get("outputs")
    }

    /// A setting of this project, or with `namespace:key` of another. It is an error if unset.
    pub fn config<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let hint = || format!("config `{key}` is not set: run `resmon config set {key} VALUE`");
        Ok(self.optional_config(key)?.ok_or_else(hint)?)
    }

    pub fn optional_config<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(ConfigValue { text, secret }) = self.setting(key) else { return Ok(None) };
        if *secret {
            return Err(format!("config `{key}` is a secret: read it with `secret_config`").into());
        }
        let as_string = serde_json::from_value(text.as_str().into());
        as_string.or_else(|_| serde_json::from_str(text)).map(Some).map_err(|_| {
            format!("config `{key}` is {text:?}, not a `{}`", std::any::type_name::<T>()).into()
        })
    }

    /// A setting's text, as a secret.
    pub fn secret_config(&self, key: &str) -> Result<Output> {
        let hint =
            || format!("config `{key}` is not set: run `resmon config set --secret {key} VALUE`");
        Ok(Output::from(&self.setting(key).ok_or_else(hint)?.text).secret())
    }

    fn setting(&self, key: &str) -> Option<&ConfigValue> {
        match key.contains(':') {
            true => self.execution.start.config.get(key),
            false => self.execution.start.config.get(&format!("{}:{key}", self.project())),
        }
    }
}

/// The run.
impl Stack {
    pub fn project(&self) -> &str {
        self.execution.start.stack.as_ref().map_or("", |name| &name.project)
    }

    pub fn name(&self) -> &str {
        self.execution.start.stack.as_ref().map_or("", |name| &name.stack)
    }

    /// Whether this is a preview or survey. Asking has the program executed again for the apply.
    pub fn is_dry_run(&self) -> bool {
        self.execution.depends_on_pass.set(true);
        self.execution.start.kind() != PassKind::Apply
    }

    #[track_caller]
    pub fn info(&self, message: impl Into<String>) {
        self.log(Severity::Info, message.into());
    }

    #[track_caller]
    pub fn warn(&self, message: impl Into<String>) {
        self.log(Severity::Warning, message.into());
    }

    #[track_caller]
    fn log(&self, severity: Severity, message: String) {
        let (severity, source) = (severity.into(), source(Location::caller()));
        self.execution.send(Kind::Log(proto::Diagnostic {
            severity,
            message,
            source,
            ..Default::default()
        }));
    }
}
