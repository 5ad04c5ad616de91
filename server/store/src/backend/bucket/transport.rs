//! How a request reaches a bucket.

use std::error::Error;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use resmon_https::ApiClient;
use tokio::time::timeout;

const SILENCE: Duration = Duration::from_secs(10);
/// In bytes a second. An upload that is slower than this counts as silent.
const SLOWEST_LINK: usize = 50_000;

/// When the server answered, by its own clock. It is among a response's extensions.
#[derive(Clone, Copy)]
pub struct ServerTime(pub Timestamp);

#[derive(Clone, Debug)]
pub struct Transport(ApiClient);

impl Transport {
    /// `authorities` is as for [`ApiClient::new`].
    pub fn new(authorities: &str) -> Result<Self, String> {
        ApiClient::new(authorities, SILENCE).map(Self)
    }

    async fn send(
        &self,
        request: HttpRequest,
    ) -> Result<HttpResponse, Box<dyn Error + Send + Sync>> {
        let upload = Duration::from_secs((request.body().content_length() / SLOWEST_LINK) as u64);
        let answer = self.0.to(request.uri().host()).call(request);
        let silent = |_| format!("no answer in {SILENCE:?}");
        let (mut head, body) =
            timeout(SILENCE + upload, answer).await.map_err(silent)??.into_parts();
        let date = head.headers.get("date").map(|date| date.as_bytes());
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(Ok(time)) = date.map(|date| parser.parse_timestamp(date)) {
            head.extensions.insert(ServerTime(time));
        }
        let (mut chunks, mut whole) = (body.bytes_stream(), Vec::new());
        while let Some(chunk) = timeout(SILENCE, chunks.try_next()).await.map_err(silent)?? {
            whole.extend_from_slice(&chunk);
        }
        Ok(HttpResponse::from_parts(head, whole.into()))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    /// Every request of ours is safe to send twice, so any failure is of the kind that is retried.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let failed = |error| HttpError::new_boxed(HttpErrorKind::Request, error);
        self.send(request).await.map_err(failed)
    }
}
