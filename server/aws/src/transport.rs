//! Lets the AWS SDK fetch credentials with our HTTP client, in place of a second TLS stack.

use std::error::Error;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use resmon_https::ApiClient;

const PATIENCE: Duration = Duration::from_secs(10);

pub fn client() -> Result<SharedHttpClient, String> {
    let client = ApiClient::new(crate::AUTHORITIES, PATIENCE)?;
    Ok(http_client_fn(move |settings, _| {
        // The look-up of instance metadata sets a short one, since most machines have none.
        let patience = settings.read_timeout().unwrap_or(PATIENCE);
        SharedHttpConnector::new(Connector { client: client.clone(), patience })
    }))
}

#[derive(Clone, Debug)]
struct Connector {
    client: ApiClient,
    patience: Duration,
}

impl Connector {
    async fn send(
        self,
        request: HttpRequest,
    ) -> Result<HttpResponse, Box<dyn Error + Send + Sync>> {
        let request = request.try_into_http1x()?;
        let client = self.client.to(request.uri().host());
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(self.patience);
        let answer = client.execute(request).await?;
        let mut response = http::Response::new(());
        (*response.status_mut(), *response.headers_mut()) =
            (answer.status(), answer.headers().clone());
        let body = SdkBody::from(answer.bytes().await?);
        Ok(response.map(|()| body).try_into()?)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let answer = self.clone().send(request);
        HttpConnectorFuture::new(async { answer.await.map_err(ConnectorError::io) })
    }
}
