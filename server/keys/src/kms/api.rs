//! One signed request to KMS.

use std::error::Error;
use std::time::Duration;

use object_store::aws::AwsAuthorizer;
use object_store::client::HttpClient;
use resmon_aws::Aws;
use resmon_https::{ApiClient, describe};
use serde_json::Value;

use super::Kms;

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn call(kms: &Kms, action: &str, request: Value) -> Result<Value, String> {
    let sent = tokio::time::timeout(PATIENCE, send(kms, action, request)).await;
    let (status, answer) = sent
        .map_err(|_| format!("no answer in {PATIENCE:?}"))?
        .map_err(|error| describe(&*error))?;
    if status.is_success() {
        return Ok(answer);
    }
    let said = ["__type", "message", "Message"].iter().filter_map(|it| answer[it].as_str());
    Err(format!("KMS answered {status}: {}", Vec::from_iter(said).join(": ")))
}

async fn send(
    kms: &Kms,
    action: &str,
    body: Value,
) -> Result<(http::StatusCode, Value), Box<dyn Error + Send + Sync>> {
    let aws = Aws::new(kms.profile.as_deref(), kms.region.as_deref()).await?;
    let region = aws.region();
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    let endpoint = (kms.endpoint.clone().or_else(|| aws.endpoint("KMS")))
        .unwrap_or_else(|| format!("https://kms.{region}.amazonaws.com{country}"));
    let mut request = http::Request::post(endpoint)
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", format!("TrentService.{action}"))
        .body(body.to_string().into())?;
    let credential = aws.credential().await?;
    AwsAuthorizer::new(&credential, "kms", region).try_authorize(&mut request, None)?;
    let client = ApiClient::new(resmon_aws::AUTHORITIES, PATIENCE)?;
    let client = HttpClient::new(client.to(request.uri().host()).clone());
    let (head, body) = client.execute(request).await?.into_parts();
    Ok((head.status, serde_json::from_slice(&body.bytes().await?).unwrap_or_default()))
}
