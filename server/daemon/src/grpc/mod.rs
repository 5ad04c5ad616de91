//! The gRPC edge. Each call is authenticated, read, handed to the service with its caller, and
//! its result written back. It decides nothing else.

pub mod auth;
pub mod compat;
mod frames;
mod monitor;
mod requests;
mod responses;
mod schemas;
mod stacks;
mod status;
mod wire;

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use resmon_proto::v1::monitor_server;
use resmon_proto::v1::schemas_server::{self, SchemasServer};
use resmon_proto::v1::stacks_server::{self, StacksServer};
use resmon_service::{Caller, Limits, Result, Schemas, Service};
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use self::auth::{Admission, Doorman};
use self::monitor::MonitorEdge;
use self::schemas::SchemasEdge;
use self::stacks::StacksEdge;
use crate::Error;

/// Health and reflection decode without our codec, so their size is what bounds their depth.
const SMALL_REQUEST_BYTES: usize = 512;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// What the health service says.
pub struct Health(HealthReporter);

impl Health {
    pub async fn set(&self, serving: bool) {
        let status = if serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        let ours = [
            monitor_server::SERVICE_NAME,
            stacks_server::SERVICE_NAME,
            schemas_server::SERVICE_NAME,
        ];
        for service in [""].into_iter().chain(ours) {
            self.0.set_service_status(service, status).await;
        }
    }
}

/// Every service, all but health behind `admission`.
pub fn routes(service: &Arc<Service>, admission: Admission) -> Result<(Routes, Health), Error> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(resmon_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let failed = |why| Error(format!("cannot serve reflection: {why}"));
    let v1 =
        reflection().build_v1().map_err(failed)?.max_decoding_message_size(SMALL_REQUEST_BYTES);
    let v1alpha = reflection()
        .build_v1alpha()
        .map_err(failed)?
        .max_decoding_message_size(SMALL_REQUEST_BYTES);
    let largest = max_request_bytes(&service.limits());
    let monitor = MonitorEdge(service.clone());
    let stacks = StacksServer::new(StacksEdge(service.clone())).max_decoding_message_size(largest);
    let schemas = SchemasServer::new(SchemasEdge(service.schemas.clone()));
    let doorman = Doorman { admission, service: Some(service.clone()) };
    let (reporter, health) = tonic_health::server::health_reporter();
    let health = health.max_decoding_message_size(SMALL_REQUEST_BYTES);
    let routes = Routes::new(doorman.watch(health))
        .add_service(doorman.guard(monitor))
        .add_service(doorman.guard(stacks))
        .add_service(doorman.guard(schemas))
        .add_service(doorman.guard(v1))
        .add_service(doorman.guard(v1alpha));
    Ok((routes, Health(reporter)))
}

/// The one service that needs no store, for a socket.
pub fn schema_routes(schemas: Schemas) -> Routes {
    let doorman = Doorman { admission: Admission::OwnersSocket, service: None };
    Routes::new(doorman.guard(SchemasServer::new(SchemasEdge(schemas))))
}

/// A request has room for the largest resource, in a batch of the usual size.
fn max_request_bytes(limits: &Limits) -> usize {
    limits.max_resource_bytes.saturating_add(4 << 20)
}

/// Answers a call with what `work` makes of its caller and its message.
async fn reply<M, T, F>(request: Request<M>, work: impl FnOnce(Caller, M) -> F) -> Reply<T>
where
    F: Future<Output = Result<T>>,
{
    let caller = auth::caller(&request)?;
    work(caller, request.into_inner()).await.map(Response::new).map_err(status::from_error)
}

fn replies<T: Send + 'static>(all: impl IntoIterator<Item = T>) -> Replies<T> {
    stream::iter(Vec::from_iter(all)).map(Ok).boxed()
}
