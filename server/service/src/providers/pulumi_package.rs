//! The built-in package `pulumi`: stack references and stashes.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError, Read,
    Update,
};
use resmon_model::{Dialect, Object, Properties, State, Status, Urn, Value};
use resmon_provider::{Provider, Result};

use crate::random;
use crate::run::references::{References, Unreadable, Use};

/// resmon's own name for `readStackOutputs`.
pub const STACK_OUTPUTS: &str = resmon_model::STACK_OUTPUTS_TYPE;
pub const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
const STASH: &str = "pulumi:index:Stash";

pub struct PulumiPackage(pub Arc<References>);

impl PulumiPackage {
    async fn outputs(&self, name: &str, dialect: Dialect, usage: Use) -> Result<Properties> {
        match self.0.outputs(name, dialect, usage).await {
            Ok(outputs) => Ok(describe(name, outputs)),
            Err(problem) => Err(self.0.explain(problem).await),
        }
    }

    async fn stack_outputs(&self, name: &str) -> Result<Properties> {
        self.outputs(name, Dialect::Pulumi, Use::Whole).await
    }

    async fn resource_outputs(&self, name: &str) -> Result<Properties> {
        let outputs = match self.0.resources(name, describe_resources).await {
            Ok(outputs) => Value::Map(outputs),
            Err(problem) => return Err(self.0.explain(problem).await),
        };
        Ok(Properties::from([("name".into(), name.into()), ("outputs".into(), outputs)]))
    }

    async fn reference(&self, id: String, inputs: Properties) -> Result<Object> {
        let name = inputs.get("name").and_then(Value::as_str).unwrap_or(&id);
        let outputs = self.stack_outputs(name).await?;
        Ok(Object { id: Some(id), inputs, outputs, private: Vec::new() })
    }
}

#[async_trait]
impl Provider for PulumiPackage {
    async fn check_settings(&self, request: Check) -> Result<Checked> {
        Ok(Checked { inputs: request.inputs, write_only: Vec::new() })
    }

    async fn diff_settings(&self, _: Compare) -> Result<Diff> {
        Ok(Diff::default())
    }

    async fn configure(&self, _: &Properties) -> Result<()> {
        Ok(())
    }

    async fn check(&self, request: Check) -> Result<Checked> {
        let only = match request.urn.type_token() {
            STASH => "input",
            STACK_REFERENCE => "name",
            _ => return Err(unknown_type(&request.urn)),
        };
        if let Some(key) = request.inputs.keys().find(|key| *key != only) {
            return Err(ProviderError::new(format!("it has no input `{key}`, only `{only}`")));
        }
        Ok(Checked { inputs: request.inputs, write_only: Vec::new() })
    }

    async fn diff(&self, _: Compare) -> Result<Diff> {
        Ok(Diff::default())
    }

    async fn create(&self, request: Create) -> Result<Made> {
        let outputs = match request.urn.type_token() {
            STASH => stash(&request.inputs, None),
            // Old SDKs register a stack reference instead of reading it.
            _ => self.stack_outputs(text(&request.inputs, "name")?).await?,
        };
        Ok(Made { id: (!request.preview).then(random::hex::<16>), outputs, ..Made::default() })
    }

    async fn update(&self, request: Update) -> Result<Made> {
        let outputs = match request.urn.type_token() {
            STASH => stash(&request.inputs, request.prior.outputs.get("output")),
            _ => self.stack_outputs(text(&request.inputs, "name")?).await?,
        };
        Ok(Made { outputs, ..Made::default() })
    }

    async fn delete(&self, _: Delete) -> Result<()> {
        Ok(())
    }

    async fn read(&self, Read { urn, prior, .. }: Read) -> Result<Option<Object>> {
        let (STACK_REFERENCE, Some(id)) = (urn.type_token(), &prior.id) else {
            return Ok(Some(Object::clone(&prior)));
        };
        let name = prior.inputs.get("name").and_then(Value::as_str).unwrap_or(id);
        let outputs = match self.0.stored_outputs(name).await {
            Ok(outputs) => describe(name, outputs),
            Err(Unreadable::Missing(_)) => return Ok(None),
            // A name can become ambiguous or forbidden, and must not stop the run that mends it.
            Err(Unreadable::BadName(_) | Unreadable::Denied(_)) => prior.outputs.clone(),
            Err(problem) => return Err(self.0.explain(problem).await),
        };
        Ok(Some(Object { outputs, ..Object::clone(&prior) }))
    }

    async fn import(&self, Import { urn, id, hints, .. }: Import) -> Result<Option<Object>> {
        match urn.type_token() {
            STACK_REFERENCE => self.reference(id, hints).await.map(Some),
            STASH => {
                Err(ProviderError::new("a stash lives only in its stack: it cannot be imported"))
            }
            _ => Err(unknown_type(&urn)),
        }
    }

    async fn invoke(&self, Invoke { token, arguments, .. }: Invoke) -> Result<Properties> {
        match token.as_str() {
            STACK_OUTPUTS => {
                self.outputs(text(&arguments, "name")?, Dialect::Resmon, usage(&arguments)).await
            }
            "pulumi:pulumi:readStackOutputs" => self.stack_outputs(text(&arguments, "name")?).await,
            "pulumi:pulumi:readStackResourceOutputs" => {
                self.resource_outputs(text(&arguments, "stackName")?).await
            }
            _ => Err(ProviderError::new(format!("package `pulumi` has no function `{token}`"))),
        }
    }

    async fn cancel(&self) {}

    async fn shut_down(&self) {}

    fn is_alive(&self) -> bool {
        true
    }
}

/// The outputs of a reference to this stack.
fn describe(name: &str, outputs: Properties) -> Properties {
    let secrets = outputs.iter().filter(|(_, value)| value.has_secret());
    let secrets = secrets.map(|(key, _)| key.as_str().into()).collect();
    Properties::from([
        ("name".into(), name.into()),
        ("outputs".into(), Value::Map(outputs)),
        ("secretOutputNames".into(), Value::List(secrets)),
    ])
}

fn describe_resources(state: &State) -> Properties {
    let live = state.entries().filter(|entry| entry.status == Status::Live);
    let described = live.map(|entry| {
        let described = Properties::from([
            ("type".into(), entry.urn.type_token().into()),
            ("outputs".into(), Value::Map(entry.object.outputs.clone())),
        ]);
        (entry.urn.to_string(), Value::Map(described))
    });
    described.collect()
}

fn usage(arguments: &Properties) -> Use {
    match arguments.get("uses") {
        Some(Value::List(names)) => {
            Use::Only(names.iter().filter_map(Value::as_str).map(String::from).collect())
        }
        _ => Use::Referenced,
    }
}

/// `input` follows the program, and `output` keeps its first value.
fn stash(inputs: &Properties, kept: Option<&Value>) -> Properties {
    let input = inputs.get("input").cloned().unwrap_or_default();
    Properties::from([("output".into(), kept.unwrap_or(&input).clone()), ("input".into(), input)])
}

fn text<'a>(arguments: &'a Properties, key: &str) -> Result<&'a str> {
    let missing = || ProviderError::new(format!("`{key}` must be the name of a stack"));
    arguments.get(key).and_then(Value::as_str).ok_or_else(missing)
}

fn unknown_type(urn: &Urn) -> ProviderError {
    ProviderError::new(format!(
        "package `pulumi` has no type `{}`, only `{STACK_REFERENCE}` and `{STASH}`",
        urn.type_token()
    ))
}
