//! The calls about resources and functions, which need a configured plugin.

use std::sync::atomic::Ordering;
use std::time::Duration;

use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError, Read,
    ReplaceOrder, SideEffect, Update,
};
use resmon_model::{Echoes, Object, Properties, PropertyPath, Urn, Value};
use resmon_proto_pulumi::check_request::AutonamingOptions;
use resmon_proto_pulumi::{self as rpc, Struct};
use resmon_provider::{LogLevel, Result};

use super::{Abilities, PulumiProvider};
use crate::error::{bad_reply, no_failures};
use crate::plugin::{Failure, Plugin};
use crate::views::Watch;
use crate::{assets, diff, secrets, wire};

/// Plugins insist on an id, which an object that has only been previewed lacks.
const NO_ID_YET: &str = "not-created-yet";

pub struct Resources<'a> {
    provider: &'a PulumiProvider,
    plugin: &'a Plugin,
    can: Abilities,
}

/// What a plugin was sent, against which its reply is read.
struct Sent<'a> {
    values: Vec<&'a Properties>,
    /// The secret inputs.
    echoes: Echoes,
}

impl PulumiProvider {
    pub(super) fn resources(&self) -> Result<Resources<'_>> {
        Ok(Resources { provider: self, plugin: &self.plugin, can: self.abilities()? })
    }
}

impl Resources<'_> {
    pub async fn check(&self, request: Check) -> Result<Checked> {
        let Check { urn, prior, inputs, seed } = request;
        let request = rpc::CheckRequest {
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            olds: self.whole(&prior.unwrap_or_default().inputs),
            news: self.whole(&inputs),
            random_seed: seed.into(),
            autonaming: self.autonaming(&urn, &seed),
        };
        let reply = match self.plugin.call(async |mut client| client.check(request).await).await {
            Err(failure) if failure.is_unimplemented() => rpc::CheckResponse::default(),
            reply => reply?,
        };
        no_failures(&reply.failures)?;
        // Defaults such as a generated name are made of common words.
        let sent = Sent { values: vec![&inputs], echoes: Echoes::of_uncommon(&inputs) };
        let checked = reply.inputs.map(|reply| self.decode(&reply, &sent)).transpose()?;
        Ok(Checked { inputs: checked.unwrap_or(inputs), ..Checked::default() })
    }

    fn autonaming(&self, urn: &Urn, seed: &[u8; 32]) -> Option<AutonamingOptions> {
        let PulumiProvider { autonaming, warned_of_autonaming, .. } = self.provider;
        if self.can.autonaming {
            return autonaming.options(urn, seed);
        }
        if autonaming.singles_out(urn) && !warned_of_autonaming.swap(true, Ordering::Relaxed) {
            let warning = "this plugin ignores `pulumi:autonaming`; a newer release may follow it";
            self.plugin.log.offer(LogLevel::Warning, Some(urn), warning);
        }
        None
    }

    pub async fn diff(&self, request: Compare) -> Result<Diff> {
        let Compare { urn, prior, inputs, ignore_changes } = request;
        let request = rpc::DiffRequest {
            id: id_of(&prior),
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            olds: self.brief(&prior.outputs),
            old_inputs: self.brief(&prior.inputs),
            news: self.brief(&inputs),
            ignore_changes: texts(&ignore_changes),
        };
        let reply = match self.plugin.call(async |mut client| client.diff(request).await).await {
            Err(failure) if failure.is_unimplemented() => rpc::DiffResponse::default(),
            reply => reply?,
        };
        let mut diff = diff::read(&reply, &prior.inputs, &inputs);
        if self.can.autonaming && self.provider.autonaming.repeats_names(&urn) {
            diff.order = ReplaceOrder::DeleteFirst;
        }
        Ok(diff)
    }

    pub async fn create(&self, request: Create) -> Result<Made> {
        let Create { urn, inputs, preview, timeout } = request;
        if preview && !self.can.preview {
            return Ok(previewed(inputs.clone()));
        }
        let views = self.plugin.engine.views.watch(&[]);
        let request = rpc::CreateRequest {
            resource_status_address: self.status_address(),
            resource_status_token: views.token.clone(),
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            properties: self.whole(&inputs),
            timeout: seconds(timeout),
            preview,
        };
        let reply = self.plugin.call(async |mut client| client.create(request).await).await;
        let sent = Sent { values: vec![&inputs], echoes: Echoes::of([&inputs]) };
        let private = self.conclude(views, &urn, preview, &sent);
        if preview {
            return Ok(previewed(self.decode(&reply?.properties.unwrap_or_default(), &sent)?));
        }
        let made = |id| Made { id: Some(id), private, ..Made::default() };
        match reply {
            Ok(reply) if reply.id.is_empty() => Err(ProviderError::in_doubt(
                "the provider said that it created the object, but gave no id for it",
            )),
            Ok(reply) => {
                self.made(made(reply.id), Some(reply.properties.unwrap_or_default()), &sent, None)
            }
            Err(Failure { unfinished: Some(it), message, .. }) if !it.id.is_empty() => {
                self.made(made(it.id), it.outputs, &sent, Some(message))
            }
            Err(failure) => Err(failure.of_change()),
        }
    }

    pub async fn update(&self, request: Update) -> Result<Made> {
        let Update { urn, prior, inputs, ignore_changes, preview, timeout } = request;
        if preview && !self.can.preview {
            return Ok(previewed(inputs.clone()));
        }
        let views = self.plugin.engine.views.watch(&prior.private);
        let request = rpc::UpdateRequest {
            resource_status_address: self.status_address(),
            resource_status_token: views.token.clone(),
            old_views: views.old_views(|it| self.brief(it)),
            id: id_of(&prior),
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            olds: self.brief(&prior.outputs),
            old_inputs: self.brief(&prior.inputs),
            news: self.whole(&inputs),
            ignore_changes: texts(&ignore_changes),
            timeout: seconds(timeout),
            preview,
        };
        let reply = self.plugin.call(async |mut client| client.update(request).await).await;
        let echoes = Echoes::of([&inputs, &prior.inputs]);
        let sent = Sent { values: vec![&inputs, &prior.outputs], echoes };
        let made = Made { private: self.conclude(views, &urn, preview, &sent), ..Made::default() };
        match reply {
            reply if preview => {
                Ok(previewed(self.decode(&reply?.properties.unwrap_or_default(), &sent)?))
            }
            Ok(reply) => self.made(made, Some(reply.properties.unwrap_or_default()), &sent, None),
            Err(Failure { unfinished: Some(it), message, .. }) => {
                self.made(made, it.outputs, &sent, Some(message))
            }
            Err(failure) => Err(failure.of_change()),
        }
    }

    /// The outcome of a real create or update that left an object. It must be recorded even if its
    /// outputs are missing or unusable, and then the last of `sent` stands in for the gaps.
    fn made(
        &self,
        made: Made,
        outputs: Option<Struct>,
        sent: &Sent,
        failure: Option<String>,
    ) -> Result<Made> {
        let stand_in = || sent.values.last().copied().cloned().unwrap_or_default();
        let (outputs, failure) = match outputs
            .map(|it| (self.decode(&it, sent).and_then(known), it))
        {
            Some((Ok(outputs), _)) => (outputs, failure),
            Some((Err(error), reply)) => {
                let mut outputs = stand_in();
                outputs.extend(self.restore(wire::small_part(&reply, &self.plugin.limits), sent));
                (outputs, failure.or(Some(error.message)))
            }
            None => (stand_in(), failure),
        };
        let made = Made { outputs, ..made };
        match failure {
            None => Ok(made),
            Some(message) => {
                Err(ProviderError::leaving(SideEffect::Unfinished(Box::new(made)), message))
            }
        }
    }

    pub async fn delete(&self, request: Delete) -> Result<()> {
        let Delete { urn, prior, timeout } = request;
        let views = self.plugin.engine.views.watch(&prior.private);
        let request = rpc::DeleteRequest {
            resource_status_address: self.status_address(),
            resource_status_token: views.token.clone(),
            old_views: views.old_views(|it| self.brief(it)),
            id: id_of(&prior),
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            properties: self.brief(&prior.outputs),
            old_inputs: self.brief(&prior.inputs),
            timeout: seconds(timeout),
        };
        let reply = self.plugin.call(async |mut client| client.delete(request).await).await;
        views.conclude(&self.plugin.log, &urn, false, |_| Properties::new());
        reply.map_err(Failure::of_change)
    }

    pub async fn read(&self, request: Read) -> Result<Option<Object>> {
        let Read { urn, prior, timeout } = request;
        let (properties, inputs) = (self.brief(&prior.outputs), self.brief(&prior.inputs));
        let request = rpc::ReadRequest {
            id: id_of(&prior),
            properties,
            inputs,
            timeout: seconds(timeout),
            ..Default::default()
        };
        match self.look(&urn, &prior, request).await {
            Err(failure) if failure.is_unimplemented() => Ok(Some((*prior).clone())),
            reply => self.found(reply?, &prior, &prior.inputs),
        }
    }

    pub async fn import(&self, request: Import) -> Result<Option<Object>> {
        let Import { urn, id, hints: inputs, takeover, timeout } = request;
        let mut hints = inputs.clone();
        // Given any inputs, a bridged provider skips its importer. A dynamic one needs its own code.
        hints.retain(|key, _| !takeover || key == "__provider");
        let properties = self.whole(&hints);
        let given = if takeover { Some(Struct::default()) } else { properties.clone() };
        let request = rpc::ReadRequest {
            id,
            properties,
            inputs: given,
            timeout: seconds(timeout),
            ..Default::default()
        };
        let prior = Object { inputs: hints, ..Object::default() };
        match self.look(&urn, &prior, request).await {
            Err(failure) if failure.is_unimplemented() => Err(ProviderError::new(format!(
                "the provider of {} cannot look up an object by its id",
                urn.type_token()
            ))),
            reply => self.found(reply?, &prior, &inputs),
        }
    }

    /// Also gives the object's `private`.
    async fn look(
        &self,
        urn: &Urn,
        prior: &Object,
        request: rpc::ReadRequest,
    ) -> std::result::Result<(rpc::ReadResponse, Vec<u8>), Failure> {
        let views = self.plugin.engine.views.watch(&prior.private);
        let request = rpc::ReadRequest {
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            resource_status_address: self.status_address(),
            resource_status_token: views.token.clone(),
            old_views: views.old_views(|it| self.brief(it)),
            ..request
        };
        let reply = match self.plugin.call(async |mut client| client.read(request).await).await {
            // It exists but is not ready, such as a Deployment whose pods do not start.
            Err(Failure { unfinished: Some(it), message, .. }) if !it.id.is_empty() => {
                self.plugin.log.offer(LogLevel::Warning, Some(urn), &message);
                rpc::ReadResponse { id: it.id, properties: it.outputs, inputs: it.inputs }
            }
            reply => reply?,
        };
        let sent = Sent { values: Vec::new(), echoes: Echoes::of([&prior.inputs]) };
        Ok((reply, self.conclude(views, urn, false, &sent)))
    }

    /// The object may hold the secrets among `inputs`, even if the plugin was not sent them.
    fn found(
        &self,
        (reply, private): (rpc::ReadResponse, Vec<u8>),
        prior: &Object,
        inputs: &Properties,
    ) -> Result<Option<Object>> {
        if reply.id.is_empty() {
            return Ok(None);
        }
        let or_prior = |reply: Option<Struct>, old: &Properties| match reply {
            Some(reply) => {
                let sent = Sent { values: vec![old, &prior.inputs], echoes: Echoes::of([inputs]) };
                self.decode(&reply, &sent).and_then(known)
            }
            None => Ok(old.clone()),
        };
        Ok(Some(Object {
            id: Some(reply.id),
            inputs: or_prior(reply.inputs, &prior.inputs)?,
            outputs: or_prior(reply.properties, &prior.outputs)?,
            private,
        }))
    }

    pub async fn invoke(&self, request: Invoke) -> Result<Properties> {
        let Invoke { token, arguments, .. } = request;
        let request = rpc::InvokeRequest { tok: token, args: self.whole(&arguments) };
        let reply = self.plugin.call(async |mut client| client.invoke(request).await).await?;
        no_failures(&reply.failures)?;
        let mut results =
            wire::decode(reply.r#return.as_ref(), &self.plugin.limits).map_err(bad_reply)?;
        if !self.can.accepts.secrets && arguments.values().any(Value::has_secret) {
            secrets::mark_all(&mut results);
        }
        Echoes::of([&arguments]).mark(&mut results);
        Ok(results)
    }

    fn status_address(&self) -> String {
        self.plugin.engine.address.to_string()
    }

    /// A view is only for show, so one whose values cannot be used is kept without them.
    fn conclude(&self, views: Watch, urn: &Urn, preview: bool, sent: &Sent) -> Vec<u8> {
        let decode = |values: Option<Struct>| {
            self.decode(&values.unwrap_or_default(), sent).unwrap_or_default()
        };
        views.conclude(&self.plugin.log, urn, preview, decode)
    }

    /// Never `None`: some plugins fail on an absent Struct.
    fn whole(&self, values: &Properties) -> Option<Struct> {
        Some(wire::encode(values, self.can.accepts))
    }

    /// With each asset as its hash alone, which only the SDKs' dynamic providers cannot read.
    fn brief(&self, values: &Properties) -> Option<Struct> {
        if self.provider.is_dynamic() {
            return self.whole(values);
        }
        self.whole(&assets::without_contents(values))
    }

    /// Reads a reply, and puts back what was left out of the values that the plugin was sent.
    fn decode(&self, reply: &Struct, sent: &Sent) -> Result<Properties> {
        Ok(self.restore(wire::decode(Some(reply), &self.plugin.limits).map_err(bad_reply)?, sent))
    }

    fn restore(&self, mut values: Properties, sent: &Sent) -> Properties {
        assets::restore_contents(&mut values, &sent.values);
        if !self.can.accepts.secrets {
            secrets::mark_like(&mut values, &sent.values);
        }
        // Even a plugin that accepts secrets may copy one without its mark.
        sent.echoes.mark(&mut values);
        values
    }
}

/// A plugin may leave out of a preview any output that it cannot foresee, and its id is a guess.
fn previewed(outputs: Properties) -> Made {
    Made { outputs, partial: true, ..Made::default() }
}

fn known(values: Properties) -> Result<Properties> {
    match values.iter().find(|(_, value)| value.has_unknown()) {
        Some((key, _)) => Err(ProviderError::new(format!(
            "the provider's reply cannot be used: `{key}` is unknown, though this is no preview"
        ))),
        None => Ok(values),
    }
}

fn id_of(object: &Object) -> String {
    object.id.clone().unwrap_or_else(|| NO_ID_YET.into())
}

fn seconds(timeout: Option<Duration>) -> f64 {
    timeout.unwrap_or_default().as_secs_f64()
}

fn texts(paths: &[PropertyPath]) -> Vec<String> {
    paths.iter().map(ToString::to_string).collect()
}
