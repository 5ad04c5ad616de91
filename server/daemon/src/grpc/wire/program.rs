//! What a client sends once its stream is open.

use std::sync::Arc;

use resmon_engine::{
    Alias, CallbackId, DefaultProvider, Diagnostic, End, Expr, PassId, ProgramMessage,
    Registration, RegistrationKind, RequestId, ResourceOptions, Severity, Source,
};
use resmon_model::{Properties, PropertyPath, StackName, Timeouts, Urn, UrnPattern, Value};
use resmon_proto::v1;
use resmon_proto::v1::client_message::Kind;
use resmon_service::Limits;
use resmon_service::run::{Content, FromClient};

use super::expression::Expressions;
use super::{Locate, Result, duration, filled, invalid, known, names};

/// Converts the messages of one stack's run.
pub struct Reader {
    pub stack: StackName,
    pub limits: Limits,
}

impl Reader {
    pub fn read_all(
        &self,
        messages: Vec<v1::ClientMessage>,
    ) -> impl Iterator<Item = Result<FromClient>> {
        messages.into_iter().map(|message| self.read(message))
    }

    fn read(&self, message: v1::ClientMessage) -> Result<FromClient> {
        let unknown = || invalid("a message has no kind that this daemon knows");
        let content = self.content(message.kind.ok_or_else(unknown)?)?;
        Ok(FromClient { pass: (message.pass > 0).then_some(PassId(message.pass)), content })
    }

    fn content(&self, kind: Kind) -> Result<Content> {
        Ok(Content::Program(match kind {
            Kind::Register(it) => ProgramMessage::Register(Arc::new(self.registration(*it)?), None),
            Kind::CloseComponent(it) => self.close_component(it)?,
            Kind::DeleteMarker(it) => self.delete_marker(it)?,
            Kind::AwaitValue(it) => self.await_value(it)?,
            Kind::Export(it) => self.export(it)?,
            Kind::Idle(idle) => ProgramMessage::Idle { answers: idle.answers },
            Kind::End(it) => ProgramMessage::End(end(it)?),
            Kind::Log(it) => return Ok(Content::Log(self.log(it))),
            Kind::ProgramExit(it) => return Ok(Content::Exit(exit(it))),
            Kind::Confirmation(it) => return Ok(Content::Confirm(it.proceed)),
            Kind::PathAnswer(it) => {
                return Ok(Content::PathAnswer { id: it.id, exists: it.exists });
            }
            Kind::Cancellation(it) => {
                return Ok(Content::Cancel { interrupt: it.interrupt_providers });
            }
            Kind::CallbackResult(it) => return self.callback_result(it),
            Kind::Open(_) | Kind::Join(_) => {
                return Err(invalid("`open` or `join` can only be a stream's first message"));
            }
        }))
    }

    fn expressions(&self) -> Expressions<'_> {
        Expressions { stack: &self.stack, max_depth: self.limits.max_depth.into() }
    }

    fn registration(&self, mut wire: v1::Registration) -> Result<Registration> {
        let source = wire.source.take().map(source);
        let (type_token, name) = (wire.r#type.clone(), wire.name.clone());
        let converted = self.unplaced_registration(wire);
        let converted = converted.within(|| place(&format!("`{type_token}::{name}`"), &source))?;
        Ok(Registration { source, ..converted })
    }

    fn unplaced_registration(&self, wire: v1::Registration) -> Result<Registration> {
        let parent = names::optional_address(&self.stack, &wire.parent).within(|| "parent")?;
        let urn = self.stack.urn(parent.as_ref(), &names::type_token(&wire.r#type), &wire.name);
        let urn = urn.map_err(invalid)?;
        if !urn.is_provider()
            && wire.options.as_ref().is_some_and(|it| !it.ephemeral_inputs.is_empty())
        {
            return Err(invalid("only a provider has `ephemeral_inputs`"));
        }
        Ok(Registration {
            kind: self.kind(known(wire.kind, "kind")?, wire.id, &urn)?,
            inputs: self.expressions().named(wire.inputs)?,
            options: wire
                .options
                .map(|it| self.options(it))
                .transpose()?
                .unwrap_or_default()
                .into(),
            source: None,
            parent,
            urn,
        })
    }

    fn kind(
        &self,
        kind: v1::ResourceKind,
        id: Option<v1::Expression>,
        urn: &Urn,
    ) -> Result<RegistrationKind> {
        use v1::ResourceKind as Wire;
        if urn.is_provider() != (kind == Wire::Provider) {
            return Err(invalid(
                "RESOURCE_KIND_PROVIDER and the type `pulumi:providers:PACKAGE` go together",
            ));
        }
        Ok(match (kind, id) {
            (Wire::External, Some(id)) => {
                RegistrationKind::External(Box::new(self.expressions().one(id).within(|| "id")?))
            }
            (Wire::External, None) => return Err(invalid("an external resource needs an `id`")),
            (_, Some(_)) => {
                return Err(invalid(
                    "only an external resource has an `id`: to take an object over, use `import_id`",
                ));
            }
            (Wire::Unspecified | Wire::Managed, None) => RegistrationKind::Managed,
            (Wire::Component, None) => RegistrationKind::Component,
            (Wire::Provider, None) => RegistrationKind::Provider,
            (Wire::Function, None) => RegistrationKind::Function,
            (Wire::Local, None) => RegistrationKind::Local,
        })
    }

    fn options(&self, wire: v1::ResourceOptions) -> Result<ResourceOptions> {
        let urn = |text: &str| names::address(&self.stack, text);
        let path = |text: &str| text.parse::<PropertyPath>().map_err(invalid);
        let feeds = |(input, sources): (String, v1::Addresses)| {
            Ok((input, each(&sources.addresses, "input_dependencies", urn)?))
        };
        let trigger = wire.replacement_trigger.map(|it| self.expressions().one(it)).transpose();
        let triggers = wire.replace_triggered_by.into_iter();
        let triggers: Result<_> = triggers.map(|it| self.expressions().reference(it)).collect();
        let deleted_with = names::optional_address(&self.stack, &wire.deleted_with);
        Ok(ResourceOptions {
            depends_on: each(&wire.depends_on, "depends_on", urn)?,
            property_dependencies: wire
                .input_dependencies
                .into_iter()
                .map(feeds)
                .collect::<Result<_>>()?,
            providers: each(&wire.providers, "providers", urn)?,
            default_provider: filled(wire.provider_version).map(default_provider),
            aliases: each(&wire.aliases, "aliases", |text| urn(text).map(Alias::Urn))?,
            protect: wire.protect,
            retain_on_delete: wire.retain_on_delete,
            deleted_with: deleted_with.within(|| "deleted_with")?,
            replace_with: each(&wire.replace_with, "replace_with", urn)?,
            replacement_trigger: trigger.within(|| "replacement_trigger")?,
            ignore_changes: each(&wire.ignore_changes, "ignore_changes", path)?,
            replace_on_changes: each(&wire.replace_on_changes, "replace_on_changes", path)?,
            delete_before_replace: wire.delete_before_replace,
            delete_before_create: wire.delete_before_create,
            after_delete_of: each(&wire.after_delete_of, "after_delete_of", pattern)?,
            import_id: filled(wire.import_id),
            secret_outputs: wire.secret_outputs,
            may_fail: wire.may_fail,
            after_create: wire.after_create,
            replace_triggered_by: triggers.within(|| "replace_triggered_by")?,
            ephemeral_inputs: each(&wire.ephemeral_inputs, "ephemeral_inputs", path)?,
            timeouts: timeouts(wire.timeouts.unwrap_or_default())?,
            ..ResourceOptions::default()
        })
    }

    fn close_component(&self, wire: v1::CloseComponent) -> Result<ProgramMessage> {
        let urn = names::address(&self.stack, &wire.component).within(|| "close_component")?;
        let outputs = self.expressions().named(wire.outputs);
        let outputs = outputs.within(|| format!("the outputs of `{}`", urn.address()))?;
        Ok(ProgramMessage::CloseComponent { urn, outputs })
    }

    fn delete_marker(&self, wire: v1::DeleteMarker) -> Result<ProgramMessage> {
        let source = wire.source.map(source);
        let target = pattern(&wire.target).within(|| place("delete_marker", &source))?;
        Ok(ProgramMessage::DeleteMarker { target, source })
    }

    fn await_value(&self, wire: v1::Await) -> Result<ProgramMessage> {
        let source = wire.source.map(source);
        let value = self.expressions().one(wire.value.unwrap_or_default());
        let value = value.within(|| place("await_value", &source))?;
        Ok(ProgramMessage::Await { request: RequestId(wire.id), value, source })
    }

    fn export(&self, wire: v1::Export) -> Result<ProgramMessage> {
        let source = wire.source.map(source);
        let outputs = self.expressions().named(wire.outputs).within(|| place("export", &source))?;
        Ok(ProgramMessage::Export { outputs, source })
    }

    fn callback_result(&self, wire: v1::CallbackResult) -> Result<Content> {
        let value = wire.value.map(|it| self.expressions().one(it)).transpose();
        let result = match (filled(wire.error), value.within(|| "callback_result")?) {
            (Some(error), _) => Err(error),
            (None, None) => Ok(Value::Null),
            (None, Some(Expr::Literal(value))) => Ok(value),
            _ => {
                return Err(invalid(
                    "a callback's result can hold only data, secrets and unknowns",
                ));
            }
        };
        Ok(Content::CallbackResult(CallbackId(wire.id), result))
    }

    fn log(&self, wire: v1::Diagnostic) -> Diagnostic {
        Diagnostic {
            severity: match wire.severity() {
                v1::Severity::Unspecified | v1::Severity::Info => Severity::Info,
                v1::Severity::Warning => Severity::Warning,
                v1::Severity::Error => Severity::Error,
            },
            // The message matters more than what it is about.
            urn: names::address(&self.stack, &wire.urn).ok(),
            message: wire.message,
            source: wire.source.map(source),
            hints: wire.hints.into_iter().map(Into::into).collect(),
            problem: None,
        }
    }
}

fn each<T>(texts: &[String], field: &str, read: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    texts.iter().map(|text| read(text)).collect::<Result<_>>().within(|| field)
}

fn pattern(text: &str) -> Result<UrnPattern> {
    Ok(UrnPattern::new(&names::pattern(text)?))
}

pub fn default_provider(version: String) -> DefaultProvider {
    let version = version.strip_prefix('v').unwrap_or(&version);
    DefaultProvider {
        name: format!("default_{}", version.replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
        settings: Properties::from([("version".into(), version.into())]),
    }
}

fn timeouts(wire: v1::Timeouts) -> Result<Timeouts> {
    Ok(Timeouts {
        create: duration(wire.create, "timeouts.create")?,
        update: duration(wire.update, "timeouts.update")?,
        delete: duration(wire.delete, "timeouts.delete")?,
        read: None,
    })
}

fn end(wire: v1::End) -> Result<End> {
    if !wire.succeeded {
        return Ok(End::Failed(filled(wire.error).unwrap_or_else(|| "the program failed".into())));
    }
    Ok(End::Succeeded {
        skipped_callbacks: wire.skipped_callbacks.into_iter().map(source).collect(),
        depends_on_pass: wire.depends_on_pass,
        undecided: each(&wire.undecided, "undecided", names::pattern)?,
        stays: wire.stays,
    })
}

fn exit(wire: v1::ProgramExit) -> std::result::Result<(), String> {
    match wire.succeeded {
        true => Ok(()),
        false => Err(filled(wire.error).unwrap_or_else(|| "no cause was given".into())),
    }
}

fn source(wire: v1::SourcePosition) -> Source {
    Source { file: resmon_model::intern(wire.file), line: wire.line, column: wire.column }
}

fn place(what: &str, source: &Option<Source>) -> String {
    source.as_ref().map_or_else(|| what.into(), |source| format!("{what} ({source})"))
}
