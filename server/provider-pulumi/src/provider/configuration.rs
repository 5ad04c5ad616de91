//! The calls about a provider's own settings.

use resmon_model::call::{Check, Checked, Compare, Diff, ProviderSpec};
use resmon_model::{Echoes, Properties, changed_paths};
use resmon_proto_pulumi as rpc;
use resmon_provider::Result;

use super::{Abilities, PulumiProvider};
use crate::error::{bad_reply, no_failures};
use crate::plugin::Failure;
use crate::wire::{self, Accepts};
use crate::{diff, secrets, settings};

/// Before Configure, a plugin has not said what it accepts.
fn bare(settings: &Properties) -> Option<rpc::Struct> {
    Some(wire::encode(&settings::for_plugin(settings), Accepts::default()))
}

/// Old releases of the Kubernetes plugin say so with another code.
fn has_no_opinion(failure: &Failure) -> bool {
    failure.is_unimplemented()
        || failure.message.contains("Unimplemented")
        || failure.message.contains("cannot unmarshal string into Go value of type struct")
}

impl PulumiProvider {
    pub(super) async fn check_config(&self, request: Check) -> Result<Checked> {
        let Check { urn, prior, inputs, .. } = request;
        if self.is_dynamic() {
            return Ok(Checked { inputs, ..Checked::default() });
        }
        let request = rpc::CheckRequest {
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            olds: bare(&prior.unwrap_or_default().inputs),
            news: bare(&inputs),
            ..Default::default()
        };
        let reply = match self.plugin.call(async |mut it| it.check_config(request).await).await {
            Err(failure) if failure.is_unimplemented() => rpc::CheckResponse::default(),
            reply => reply?,
        };
        no_failures(&reply.failures)?;
        if reply.inputs.is_none() {
            return Ok(Checked { inputs, ..Checked::default() });
        }
        let mut checked =
            wire::decode(reply.inputs.as_ref(), &self.plugin.limits).map_err(bad_reply)?;
        secrets::mark_like(&mut checked, &[&inputs]);
        Echoes::of_uncommon(&inputs).mark(&mut checked);
        settings::keep_identity(&mut checked, &inputs);
        Ok(Checked { inputs: checked, ..Checked::default() })
    }

    pub(super) async fn diff_config(&self, request: Compare) -> Result<Diff> {
        let Compare { urn, prior, inputs, ignore_changes } = request;
        let same = Diff { differs: Some(false), ..Diff::default() };
        // It has no settings of its own, though Pulumi stores the stack's whole config as such.
        if self.is_dynamic() {
            return Ok(same);
        }
        let request = rpc::DiffRequest {
            id: String::new(),
            urn: urn.to_string(),
            name: urn.name().into(),
            r#type: urn.type_token().into(),
            olds: bare(&prior.inputs),
            old_inputs: bare(&prior.inputs),
            news: bare(&inputs),
            ignore_changes: ignore_changes.iter().map(ToString::to_string).collect(),
        };
        let reply = match self.plugin.call(async |mut it| it.diff_config(request).await).await {
            Err(failure) if has_no_opinion(&failure) => rpc::DiffResponse::default(),
            reply => reply?,
        };
        let (old, new) = (settings::for_plugin(&prior.inputs), settings::for_plugin(&inputs));
        let diff = diff::read(&reply, &old, &new);
        // Releases of Pulumi differ in the notes that they keep beside the settings.
        let only_notes = diff.differs.is_none() && changed_paths(&old, &new).is_empty();
        Ok(if only_notes { same } else { diff })
    }

    pub(super) async fn send_config(&self, spec: &ProviderSpec) -> Result<Abilities> {
        let ProviderSpec { urn, id, settings } = spec;
        let settings =
            settings::for_plugin(if self.is_dynamic() { &self.config } else { settings });
        let request = rpc::ConfigureRequest {
            variables: settings::variables(self.urn.package(), &settings),
            args: Some(wire::encode(&settings, Accepts::ALL)),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
            id: Some(id.clone().unwrap_or_else(|| wire::UNKNOWN.into())),
            urn: Some(urn.to_string()),
            name: Some(urn.name().into()),
            r#type: Some(urn.type_token().into()),
        };
        let reply = self.plugin.call(async |mut client| client.configure(request).await).await?;
        let said = self.handshake.unwrap_or(rpc::ProviderHandshakeResponse {
            accept_secrets: reply.accept_secrets,
            accept_resources: reply.accept_resources,
            accept_outputs: reply.accept_outputs,
            supports_autonaming_configuration: reply.supports_autonaming_configuration,
        });
        Ok(Abilities {
            accepts: Accepts { secrets: said.accept_secrets, resources: said.accept_resources },
            output_values: said.accept_outputs,
            // Pulumi takes a handshake to imply it. A wrong guess would create things in a preview.
            preview: reply.supports_preview,
            autonaming: said.supports_autonaming_configuration,
        })
    }
}
