//! Pulumi's resource monitor, as a thin layer over the engine.
//!
//! Pulumi's requests name no run, so each pass gets a loopback listener of its own. Registrations
//! become the engine's; what the engine does not know of (transforms, hooks, remote components,
//! functions) is done here.

mod callbacks;
mod execution;
mod functions;
mod hooks;
mod loader;
mod log;
mod monitor;
mod numbers;
mod options;
mod packages;
mod register;
mod remote;
mod traffic;
mod transforms;
mod values;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::Stream;
use resmon_engine::{
    Answer, Diagnostic, PassKind, Problem, ProgramMessage, RequestId, Step, Unanswered,
};
use resmon_lobby::{Connection, Visitor};
use resmon_model::call::{Invoke, ProviderError, ProviderSpec};
use resmon_model::{Limits, Properties, StackName, Value};
use resmon_proto_pulumi::MAX_MESSAGE_BYTES;
use resmon_proto_pulumi::codegen::loader_server::LoaderServer;
use resmon_proto_pulumi::engine_server::EngineServer;
use resmon_proto_pulumi::resource_monitor_server::ResourceMonitorServer;
use resmon_provider::Provider;
use tonic::service::InterceptorLayer;
use tonic::transport::Server;
use tonic::{Request, Status};

use execution::Execution;
pub use hooks::with_hooks;

/// How long a stopped pass listens on, so that its program dies without meeting a closed port.
const LINGER: Duration = Duration::from_secs(10);
/// How many connections may be open that have made no call.
const LOBBY: u32 = 64;

/// The run that a pass belongs to. The first three must not block or call the adapter.
#[async_trait]
pub trait Run: Send + Sync + 'static {
    fn send(&self, message: ProgramMessage);
    /// Keeps its order with `send`.
    fn report(&self, diagnostic: Diagnostic);
    /// Masks the secrets in this value from now on.
    fn conceal(&self, secret: &Value);

    async fn invoke(
        &self,
        provider: Arc<ProviderSpec>,
        request: Invoke,
    ) -> Result<Properties, ProviderError>;
    /// The provider itself, configured, for calls that only Pulumi has.
    async fn provider(&self, spec: Arc<ProviderSpec>) -> Result<Arc<dyn Provider>, ProviderError>;

    /// That of a plugin's package, as JSON.
    async fn schema(&self, spec: Arc<ProviderSpec>) -> Result<Vec<u8>, ProviderError>;
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub organization: String,
    pub stack: StackName,
    /// A language host runs the program, which therefore cannot be killed.
    pub is_hosted: bool,
    pub kind: PassKind,
    /// By `namespace:key`. Each value is a string, or a secret one.
    pub config: Properties,
    /// 0 for no limit.
    pub parallel: usize,
    /// Where the paths of assets start. `None` if no file may be read.
    pub directory: Option<PathBuf>,
    pub limits: Limits,
}

/// Serves one execution of a Pulumi program, until [`Adapter::stop`].
#[derive(Clone)]
pub struct Adapter(Arc<Execution>);

impl Adapter {
    /// Must be called inside a tokio runtime.
    pub fn start(settings: Settings, run: Arc<dyn Run>) -> io::Result<Self> {
        let (incoming, bound) =
            resmon_lobby::listen(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), LOBBY)?;
        let execution = Arc::new(Execution::new(settings, bound.to_string(), run));
        tokio::spawn(listen(execution.clone(), incoming));
        Ok(Self(execution))
    }

    /// Where the resource monitor, the engine and the schema loader listen.
    pub fn address(&self) -> String {
        self.0.address.clone()
    }

    pub fn answer(&self, request: RequestId, answer: Result<Answer, Unanswered>) {
        self.0.answer(request, answer);
    }

    /// Takes note of a step, which tells which of a component's hooks are due.
    pub fn observe(&self, step: &Step) {
        self.0.observe(step);
    }

    /// Ends the pass, successfully only if all that the program did bears its exit out.
    pub fn program_exited(&self, exit: Result<(), String>) {
        self.0.program_exited(exit);
    }

    /// Lets go of the run. Open requests get no reply, so that the program can be killed quietly.
    pub fn stop(&self) {
        self.0.stop();
    }
}

/// A Pulumi program has no token, so any call shows that a connection is in use.
fn admit(request: Request<()>) -> Result<Request<()>, Status> {
    if let Some(visitor) = request.extensions().get::<Visitor>() {
        visitor.admit();
    }
    Ok(request)
}

async fn listen(execution: Arc<Execution>, incoming: impl Stream<Item = io::Result<Connection>>) {
    let monitor = ResourceMonitorServer::new(monitor::Monitor(execution.clone()))
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let engine = EngineServer::new(log::Engine(execution.clone()))
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let server = Server::builder()
        .layer(InterceptorLayer::new(admit))
        .add_service(monitor)
        .add_service(engine)
        .add_service(LoaderServer::new(loader::Loader(execution.clone())));
    let lifetime = async {
        execution.watch().await;
        execution.stopped.cancelled().await;
        let _ = tokio::time::timeout(LINGER, execution.exited.cancelled()).await;
    };
    // Connections outlive this, each until its peer hangs up.
    tokio::select! {
        () = lifetime => {}
        Err(error) = server.serve_with_incoming(incoming) => {
            execution.state().report(Problem::MonitorFailed(error.to_string()).error());
        }
    }
}
