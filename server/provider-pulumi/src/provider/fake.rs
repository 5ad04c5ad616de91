//! A plugin whose every answer a test chooses, reached the way one under a debugger is.

use std::path::Path;
use std::sync::{Arc, Mutex};

use prost::Message;
use resmon_proto_pulumi::resource_provider_server::{ResourceProvider, ResourceProviderServer};
use resmon_proto_pulumi::{self as rpc, Struct};
use resmon_provider::{Host, Provider};
use serde_json::json;
use tokio::net::TcpListener;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response, Status};

use crate::PulumiHost;
use crate::testing::{context, spec};

/// Echoes what it is sent, and implements nothing that it has no answer for.
#[derive(Clone, Default)]
pub struct Fake {
    pub abilities: rpc::ConfigureResponse,
    pub id: &'static str,
    /// In place of the echo.
    pub outputs: Option<Struct>,
    pub diff: Option<rpc::DiffResponse>,
    pub read: Option<rpc::ReadResponse>,
    /// The answer to every create and update.
    pub refusal: Option<Status>,
    /// The properties of every create and update.
    pub changes: Arc<Mutex<Vec<Struct>>>,
}

impl Fake {
    pub async fn serve(&self) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let service = ResourceProviderServer::new(self.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        port
    }

    pub async fn start(&self) -> Arc<dyn Provider> {
        let address = format!("acme:{}", self.serve().await);
        let (context, _) = context(Path::new("."), &[("PULUMI_DEBUG_PROVIDERS", &address)]);
        let provider =
            PulumiHost::new(&context.directory).start(&spec(json!({})), &context).await.unwrap();
        provider.configure(&Default::default()).await.unwrap();
        provider
    }

    fn change(&self, properties: Option<Struct>) -> Result<Option<Struct>, Status> {
        self.changes.lock().unwrap().push(properties.clone().unwrap());
        self.refusal.clone().map_or(Ok(self.outputs.clone().or(properties)), Err)
    }
}

pub fn with_detail(name: &str, detail: impl Message) -> Status {
    let type_url = format!("type.googleapis.com/pulumirpc.{name}");
    let details = vec![prost_types::Any { type_url, value: detail.encode_to_vec() }];
    let status = rpc::rpc::Status { details, ..Default::default() };
    Status::with_details(Code::Unknown, "it failed", status.encode_to_vec().into())
}

type Reply<T> = Result<Response<T>, Status>;

fn answer<T>(reply: Option<T>) -> Reply<T> {
    reply.map(Response::new).ok_or_else(|| Status::unimplemented(""))
}

#[tonic::async_trait]
impl ResourceProvider for Fake {
    async fn configure(&self, _: Request<rpc::ConfigureRequest>) -> Reply<rpc::ConfigureResponse> {
        answer(Some(self.abilities))
    }

    async fn diff(&self, request: Request<rpc::DiffRequest>) -> Reply<rpc::DiffResponse> {
        if request.get_ref().id.is_empty() {
            return Err(Status::invalid_argument("no id"));
        }
        answer(self.diff.clone())
    }

    async fn create(&self, request: Request<rpc::CreateRequest>) -> Reply<rpc::CreateResponse> {
        let properties = self.change(request.into_inner().properties)?;
        answer(Some(rpc::CreateResponse { id: self.id.into(), properties }))
    }

    async fn update(&self, request: Request<rpc::UpdateRequest>) -> Reply<rpc::UpdateResponse> {
        answer(Some(rpc::UpdateResponse { properties: self.change(request.into_inner().news)? }))
    }

    async fn read(&self, request: Request<rpc::ReadRequest>) -> Reply<rpc::ReadResponse> {
        let properties = request.into_inner().properties;
        answer(self.read.clone().map(|reply| rpc::ReadResponse { properties, ..reply }))
    }
}
