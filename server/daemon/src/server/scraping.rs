//! The page from which Prometheus takes the metrics.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use resmon_service::{Metrics, Service};
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Server;

use super::listener;
use crate::Error;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// No scraper authenticates, so this many can be connected, each for a short while.
const LOBBY: u32 = 32;
const REQUESTS_AT_ONCE: u32 = 8;

pub fn serve(
    service: Arc<Service>,
    address: SocketAddr,
) -> Result<AbortOnDropHandle<impl Sized>, Error> {
    let (incoming, bound) = listener::bind_tcp(address, LOBBY)?;
    let pages = tower::service_fn(move |request: Request<tonic::body::Body>| {
        std::future::ready(Ok::<_, Infallible>(page(service.metrics(), request.uri().path())))
    });
    let server = Server::builder().accept_http1(true).max_concurrent_streams(REQUESTS_AT_ONCE);
    let served = server.serve_with_incoming(pages, incoming);
    tracing::info!(url = %format!("http://{bound}/metrics"), "serving metrics");
    Ok(AbortOnDropHandle::new(tokio::spawn(served)))
}

fn page(metrics: &Metrics, path: &str) -> Response<String> {
    let mut page = Response::new(String::new());
    if path == "/metrics" && metrics.encode(page.body_mut()).is_ok() {
        page.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(OPEN_METRICS));
    } else {
        *page.status_mut() = StatusCode::NOT_FOUND;
    }
    page
}
