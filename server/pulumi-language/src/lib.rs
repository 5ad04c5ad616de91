//! Pulumi's language-host protocol: one `Run` call for each pass. The host is a `pulumi-language-NAME`
//! process, or a script that has an inline program.

use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;

use resmon_model::{Properties, Value};
use resmon_proto_pulumi::language_runtime_client::LanguageRuntimeClient;
use resmon_proto_pulumi::{self as rpc, MAX_MESSAGE_BYTES};
use resmon_provider_pulumi::wire::{self, Accepts};
use resmon_pulumi_launch::{Invocation, Layout};
use tonic::transport::Endpoint;
use tonic::{Code, Status};

/// One execution of a program, to be asked of a host.
pub struct Run {
    handshake: Option<rpc::LanguageHandshakeRequest>,
    request: rpc::RunRequest,
}

impl Run {
    /// For a host that has been started with the engine's address.
    pub fn hosted(layout: &Layout, invocation: &Invocation) -> Self {
        let handshake = rpc::LanguageHandshakeRequest {
            engine_address: invocation.address.clone(),
            root_directory: Some(text(&layout.root)),
            program_directory: Some(text(&layout.directory)),
        };
        Self { handshake: Some(handshake), request: request(layout, invocation) }
    }

    /// A script serves before there is an engine, so it finds that among the program's arguments.
    pub fn inline(layout: &Layout, invocation: &Invocation) -> Self {
        let args = vec![invocation.address.clone()];
        Self { handshake: None, request: rpc::RunRequest { args, ..request(layout, invocation) } }
    }

    /// Returns once the program has ended: with the cause, unless the host says that it ended well.
    pub async fn ask(self, host: SocketAddr) -> Result<(), String> {
        let unreachable = |error| {
            format!("nothing answers at {host}, where the program's host should be: {error}")
        };
        let endpoint = Endpoint::from_shared(format!("http://{host}")).map_err(unreachable)?;
        let channel = endpoint.connect().await.map_err(unreachable)?;
        let mut client =
            LanguageRuntimeClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        if let Some(handshake) = self.handshake
            && let Err(status) = client.handshake(handshake).await
            && status.code() != Code::Unimplemented
        {
            return Err(cause(status));
        }
        match client.run(self.request).await.map_err(cause)?.into_inner() {
            rpc::RunResponse { error, .. } if !error.is_empty() => Err(error),
            rpc::RunResponse { bail: true, .. } => Err("the program failed".into()),
            rpc::RunResponse { .. } => Ok(()),
        }
    }
}

fn cause(status: Status) -> String {
    // Only a status that was made up from a broken connection has a source.
    match status.source() {
        Some(_) => "the program's host went away before its end".into(),
        None => format!("the program failed: {}", status.message()),
    }
}

fn request(layout: &Layout, invocation: &Invocation) -> rpc::RunRequest {
    let entry = layout.entry.strip_prefix(&layout.directory).map(text).unwrap_or_default();
    let entry_point = if entry.is_empty() { ".".into() } else { entry };
    let options = layout.runtime.options.iter().map(|(name, text)| (name.clone(), typed(text)));
    let config = invocation.config.iter();
    let values =
        config.clone().map(|(key, it)| (key.clone(), typed(&it.text).secret_if(it.secret)));
    let encode = |values: Properties| Some(wire::encode(&values, Accepts::ALL));
    rpc::RunRequest {
        organization: invocation.organization.clone(),
        project: invocation.project.clone(),
        stack: invocation.stack.clone(),
        pwd: text(&layout.directory),
        program: entry_point.clone(),
        info: Some(rpc::ProgramInfo {
            root_directory: text(&layout.root),
            program_directory: text(&layout.directory),
            entry_point,
            options: encode(options.collect()),
        }),
        args: Vec::new(),
        config: config.clone().map(|(key, it)| (key.clone(), it.text.clone())).collect(),
        config_secret_keys: config
            .filter(|(_, it)| it.secret)
            .map(|(key, _)| key.clone())
            .collect(),
        config_property_map: encode(values.collect()),
        dry_run: invocation.dry_run,
        // Python's host multiplies this by four, in 32 bits.
        parallel: invocation.parallel_or_most().min(i32::MAX / 4),
        monitor_address: invocation.address.clone(),
        loader_target: invocation.address.clone(),
    }
}

/// Options and config values come as text, with JSON for whatever is no string.
fn typed(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(serde_json::Value::String(_) | serde_json::Value::Null) | Err(_) => text.into(),
        Ok(json) => Value::from(json),
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
