//! A running plugin: its process, the connection to it, and what a failed call to it means.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use resmon_model::call::{Obstacle, ProviderError, SideEffect};
use resmon_model::{Excess, Limits};
use resmon_proto_pulumi::resource_provider_client::ResourceProviderClient;
use resmon_proto_pulumi::{MAX_MESSAGE_BYTES, Struct};
use resmon_provider::process::{Launch, Process};
use resmon_provider::{LogLevel, Metered, Result};
use tokio::time::timeout;
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::engine::{Endpoint, Log};
use crate::error::{self, chain, describe};

/// A plugin written in TypeScript is compiled first, which can take a minute on a busy machine.
pub const START_PATIENCE: Duration = Duration::from_secs(180);
const GRACE: Duration = Duration::from_secs(5);

pub type Client = ResourceProviderClient<Metered>;

pub struct Plugin {
    name: String,
    client: Client,
    /// `None` if someone else started it.
    process: Option<Process>,
    pub engine: Endpoint,
    pub log: Log,
    pub limits: Limits,
    cancelled: AtomicBool,
}

/// A call that did not succeed.
pub struct Failure {
    pub code: Code,
    pub message: String,
    /// What it left behind, if it was to change something.
    side_effect: SideEffect,
    pub unfinished: Option<Box<Unfinished>>,
}

/// An object that exists, though the call about it failed.
pub struct Unfinished {
    pub id: String,
    pub outputs: Option<Struct>,
    pub inputs: Option<Struct>,
}

impl Failure {
    /// For a create, update or delete.
    pub fn of_change(self) -> ProviderError {
        ProviderError::leaving(self.side_effect, self.message)
    }

    pub fn is_unimplemented(&self) -> bool {
        self.code == Code::Unimplemented
    }
}

/// For a call that changes nothing.
impl From<Failure> for ProviderError {
    fn from(failure: Failure) -> Self {
        Self::new(failure.message)
    }
}

impl Plugin {
    pub async fn spawn(
        name: &str,
        mut launch: Launch,
        engine: Endpoint,
        log: Log,
        limits: Limits,
    ) -> Result<Self> {
        launch.arguments.push(engine.address.to_string().into());
        let output = log.clone();
        let started =
            launch.start(START_PATIENCE, move |_, line| output.offer(LogLevel::Info, None, line));
        let (process, line) = started.await.map_err(|error| cannot_start(name, error))?;
        let port = line.trim().parse().map_err(|_| {
            let start: String = line.chars().take(200).collect();
            cannot_start(name, format!("its first line should be a port, but was {start:?}"))
        })?;
        Self::connect(name, port, Some(process), engine, log, limits).await
    }

    pub async fn connect(
        name: &str,
        port: u16,
        process: Option<Process>,
        engine: Endpoint,
        log: Log,
        limits: Limits,
    ) -> Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let target = Channel::from_shared(format!("http://{address}"));
        let target = target.map_err(|error| cannot_start(name, error))?;
        // An error's details, which can hold a whole object, travel as a header.
        let target = target.http2_max_header_list_size(MAX_MESSAGE_BYTES as u32);
        let channel = match Metered::prepare(target).connect_timeout(START_PATIENCE).connect().await
        {
            Ok(channel) => channel,
            Err(error) => {
                let fate = fate(process.as_ref(), &error).await;
                return Err(cannot_start(name, format!("nothing answers at {address}: {fate}")));
            }
        };
        let client =
            Client::new(Metered::new(channel)).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(Self {
            name: name.into(),
            client,
            process,
            engine,
            log,
            limits,
            cancelled: false.into(),
        })
    }

    pub async fn call<T, F>(
        &self,
        call: impl FnOnce(Client) -> F,
    ) -> std::result::Result<T, Failure>
    where
        F: Future<Output = std::result::Result<Response<T>, Status>>,
    {
        // The channel would connect again, and by now the port may be someone else's.
        if let Some(process) = self.process.as_ref().filter(|process| !process.is_alive()) {
            return Err(self.lost(process.report().await, SideEffect::Nothing));
        }
        match call(self.client.clone()).await {
            Ok(response) => Ok(response.into_inner()),
            Err(status) => Err(self.failure(status).await),
        }
    }

    async fn failure(&self, status: Status) -> Failure {
        // Only a status that tonic made up from a broken connection has a source.
        if let Some(cause) = status.source() {
            let cause = std::io::Error::other(chain(cause));
            return self.lost(fate(self.process.as_ref(), &cause).await, SideEffect::InDoubt);
        }
        // A reply that was too long for either end to pass on may well have been a success.
        let says = |words| status.message().contains(words);
        if status.code() == Code::OutOfRange && says("length too large") {
            let excess = Excess::Bytes(self.limits.max_resource_bytes.min(MAX_MESSAGE_BYTES));
            let message = format!("the Pulumi plugin {} sent a reply {excess}", self.name);
            let side_effect = SideEffect::InDoubt;
            return Failure { code: status.code(), message, side_effect, unfinished: None };
        }
        let side_effect = match status.code() {
            Code::ResourceExhausted
                if says("send message larger") || says("Sent message larger") =>
            {
                SideEffect::InDoubt
            }
            Code::AlreadyExists => SideEffect::by_status(Obstacle::NameTaken),
            Code::ResourceExhausted => SideEffect::by_status(Obstacle::CountFull),
            Code::Cancelled | Code::DeadlineExceeded | Code::Unavailable | Code::DataLoss => {
                SideEffect::InDoubt
            }
            _ => {
                let cut_short = self.cancelled.load(Ordering::Relaxed) || !self.is_alive();
                if cut_short { SideEffect::InDoubt } else { SideEffect::Nothing }
            }
        };
        let unfinished = error::unfinished(&status).map(|it| {
            Box::new(Unfinished { id: it.id, outputs: it.properties, inputs: it.inputs })
        });
        Failure { code: status.code(), message: describe(&status), side_effect, unfinished }
    }

    fn lost(&self, fate: String, side_effect: SideEffect) -> Failure {
        let message = format!("the Pulumi plugin {} stopped answering: {fate}", self.name);
        Failure { code: Code::Unavailable, message, side_effect, unfinished: None }
    }

    pub async fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
        timeout(GRACE, self.call(async |mut client| client.cancel(()).await)).await.ok();
    }

    pub async fn shut_down(&self) {
        if let Some(process) = &self.process {
            process.terminate(GRACE).await;
        }
    }

    pub fn is_alive(&self) -> bool {
        self.process.as_ref().is_none_or(Process::is_alive)
    }

    pub fn was_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// Why a plugin cannot be reached. If it died, how it died says more than the connection's error.
async fn fate(process: Option<&Process>, cause: &(dyn Error + Sync)) -> String {
    let Some(process) = process else { return chain(cause) };
    let report = process.report().await;
    if process.is_alive() { format!("{}; {report}", chain(cause)) } else { report }
}

pub fn cannot_start(name: &str, reason: impl std::fmt::Display) -> ProviderError {
    ProviderError::new(format!("cannot start the Pulumi plugin {name}: {reason}"))
}
