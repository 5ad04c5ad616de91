//! A provider's process and the connection to it. Protocols 5 and 6 look alike from outside.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use resmon_model::{Excess, Limits};
use resmon_proto_terraform::plugin::grpc_controller_client::GrpcControllerClient;
use resmon_proto_terraform::plugin::grpc_stdio_client::GrpcStdioClient;
use resmon_proto_terraform::{self as wire, Nothing, v5, v6};
use resmon_provider::Metered;
use resmon_provider::process::{Launch, Process};
use resmon_scratch::Folder;
use tokio::net::UnixStream;
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

/// A provider refuses to start without this, which only shows that it was not run by mistake.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// What providers allow.
const LARGEST_MESSAGE: usize = 256 << 20;
const START_PATIENCE: Duration = Duration::from_secs(120);
const STOP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    V5,
    V6,
}

pub(crate) struct Plugin {
    pub protocol: Protocol,
    pub limits: Limits,
    channel: Metered,
    process: Process,
    /// Open to its owner alone, which is why the connection needs no TLS.
    _socket_folder: Folder,
}

impl Plugin {
    /// Starts `binary`. If its environment asks for logs with `TF_LOG`, they go to `on_log`.
    pub async fn start(
        binary: &Path,
        mut environment: BTreeMap<String, String>,
        directory: &Path,
        limits: &Limits,
        on_log: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let folder =
            Folder::for_socket().map_err(|error| format!("no folder for a socket: {error}"))?;
        let wants_logs = prepare(&mut environment, folder.path());
        let on_log = Arc::new(move |text: &str| {
            if wants_logs {
                on_log(text);
            }
        });
        let (program, directory) = (binary.into(), directory.into());
        let (arguments, max_resource_bytes) = (Vec::new(), limits.max_resource_bytes);
        let launch = Launch { program, arguments, environment, directory, max_resource_bytes };
        let on_line = on_log.clone();
        let started = launch.start(START_PATIENCE, move |_, line| on_line(line)).await;
        let (process, greeting) = started.map_err(|error| error.to_string())?;
        let (protocol, socket) = read_greeting(&greeting)
            .map_err(|problem| format!("{} cannot be used: {problem}", binary.display()))?;
        let Ok(channel) = connect(socket).await else {
            return Err(format!("{} took no call: {}", binary.display(), process.report().await));
        };
        tokio::spawn(drain_prints(channel.clone(), move |text| on_log(text)));
        let channel = Metered::new(channel);
        Ok(Self { protocol, limits: *limits, channel, process, _socket_folder: folder })
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_alive()
    }

    /// Says why a call broke off. Providers report their own errors as diagnostics instead.
    pub async fn explain(&self, status: &Status) -> String {
        let lost =
            std::error::Error::source(status).is_some() || status.code() == Code::Unavailable;
        if lost {
            format!("stopped answering: {}", self.process.report().await)
        } else if status.code() == Code::OutOfRange {
            // How tonic refuses a message that is too long.
            let limit = self.limits.max_resource_bytes.min(LARGEST_MESSAGE);
            format!("sent a reply {}", Excess::Bytes(limit))
        } else {
            format!("failed: {}", status.message())
        }
    }

    pub async fn cancel(&self) {
        timeout(STOP_PATIENCE, self.stop(Nothing {})).await.ok();
    }

    pub async fn shut_down(&self) {
        let ask = async {
            // The provider exits without replying, so even success is an error.
            GrpcControllerClient::new(self.channel.clone()).shutdown(Nothing {}).await.ok();
            self.process.ended().await;
        };
        if timeout(STOP_PATIENCE, ask).await.is_err() {
            self.process.terminate(STOP_PATIENCE).await;
        }
    }
}

/// Declares a method for each call, from its names in protocols 5 and 6.
macro_rules! calls {
    ($($name:ident($request:ident) -> $reply:ident = $v5:ident, $v6:ident;)*) => {
        impl Plugin {$(
            pub async fn $name(&self, request: wire::$request) -> Result<wire::$reply, Status> {
                let channel = self.channel.clone();
                let reply = match self.protocol {
                    Protocol::V5 => {
                        let client = v5::provider_client::ProviderClient::new(channel);
                        client.max_decoding_message_size(LARGEST_MESSAGE).$v5(request).await
                    }
                    Protocol::V6 => {
                        let client = v6::provider_client::ProviderClient::new(channel);
                        client.max_decoding_message_size(LARGEST_MESSAGE).$v6(request).await
                    }
                };
                reply.map(tonic::Response::into_inner)
            }
        )*}
    };
}

calls! {
    schemas(Nothing) -> Schemas = get_schema, get_provider_schema;
    identity_schemas(Nothing) -> IdentitySchemas =
        get_resource_identity_schemas, get_resource_identity_schemas;
    validate_settings(ValidateSettingsRequest) -> ValidateSettingsReply =
        prepare_provider_config, validate_provider_config;
    configure(ConfigureRequest) -> Verdict = configure, configure_provider;
    validate_resource(ValidateResourceRequest) -> Verdict =
        validate_resource_type_config, validate_resource_config;
    upgrade_state(UpgradeRequest) -> UpgradeStateReply =
        upgrade_resource_state, upgrade_resource_state;
    upgrade_identity(UpgradeRequest) -> UpgradeIdentityReply =
        upgrade_resource_identity, upgrade_resource_identity;
    read(ReadRequest) -> ReadReply = read_resource, read_resource;
    plan(PlanRequest) -> PlanReply = plan_resource_change, plan_resource_change;
    apply(ApplyRequest) -> ApplyReply = apply_resource_change, apply_resource_change;
    import(ImportRequest) -> ImportReply = import_resource_state, import_resource_state;
    move_state(MoveRequest) -> MoveReply = move_resource_state, move_resource_state;
    validate_data_source(DataSourceRequest) -> Verdict =
        validate_data_source_config, validate_data_resource_config;
    read_data_source(DataSourceRequest) -> DataSourceReply = read_data_source, read_data_source;
    call(CallRequest) -> CallReply = call_function, call_function;
    validate_ephemeral(EphemeralRequest) -> Verdict =
        validate_ephemeral_resource_config, validate_ephemeral_resource_config;
    open(EphemeralRequest) -> OpenReply = open_ephemeral_resource, open_ephemeral_resource;
    renew(Handle) -> RenewReply = renew_ephemeral_resource, renew_ephemeral_resource;
    close(Handle) -> Verdict = close_ephemeral_resource, close_ephemeral_resource;
    stop(Nothing) -> Nothing = stop, stop_provider;
}

/// Adds what a provider expects of its host, and returns whether the user has asked for its logs.
fn prepare(environment: &mut BTreeMap<String, String>, socket_folder: &Path) -> bool {
    // These would turn on TLS, or a transport that we do not speak.
    environment.retain(|name, _| name != "PLUGIN_CLIENT_CERT" && name != "PLUGIN_MULTIPLEX_GRPC");
    let level = environment.get("TF_LOG").filter(|it| !it.is_empty()).map_or("off", String::as_str);
    let level = level.to_lowercase();
    // Left alone, a provider logs every step of every call.
    for name in ["TF_LOG_SDK", "TF_LOG_PROVIDER"] {
        environment.entry(name.into()).or_insert_with(|| level.clone());
    }
    environment.extend([
        ("TF_PLUGIN_MAGIC_COOKIE".into(), COOKIE.into()),
        ("PLUGIN_PROTOCOL_VERSIONS".into(), "5,6".into()),
        ("PLUGIN_UNIX_SOCKET_DIR".into(), socket_folder.to_string_lossy().into_owned()),
    ]);
    level != "off"
}

/// Reads `1|PROTOCOL|unix|SOCKET|grpc|`. A provider names its own protocol, whatever was offered.
fn read_greeting(line: &str) -> Result<(Protocol, PathBuf), String> {
    match line.trim().split('|').collect::<Vec<_>>()[..] {
        ["1", "5", "unix", socket, "grpc", ..] => Ok((Protocol::V5, socket.into())),
        ["1", "6", "unix", socket, "grpc", ..] => Ok((Protocol::V6, socket.into())),
        ["1", version, "unix", ..] if !["5", "6"].contains(&version) => {
            Err(format!("it speaks plugin protocol {version:?}, and resmon speaks 5 and 6"))
        }
        _ => Err(format!("it printed {line:?}, which is not a Terraform provider's handshake")),
    }
}

async fn connect(socket: PathBuf) -> Result<Channel, tonic::transport::Error> {
    let dial = tower::service_fn(move |_| {
        let socket = socket.clone();
        async move { UnixStream::connect(socket).await.map(TokioIo::new) }
    });
    let endpoint = Endpoint::from_static("http://localhost").connect_timeout(START_PATIENCE);
    Metered::prepare(endpoint).connect_with_connector(dial).await
}

/// Ends when the provider does.
async fn drain_prints(channel: Channel, on_line: impl Fn(&str)) {
    let Ok(stream) = GrpcStdioClient::new(channel).stream_stdio(Nothing {}).await else { return };
    let mut stream = stream.into_inner();
    while let Ok(Some(printed)) = stream.message().await {
        String::from_utf8_lossy(&printed.text).lines().for_each(&on_line);
    }
}
