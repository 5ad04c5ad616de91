//! A client for each cloud, with that cloud's usual credentials.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use resmon_aws::Aws;

use super::address::{Address, Cloud};
use super::transport::Transport;

/// Makes a client that tries each request again for so long.
pub type Maker = Box<dyn Fn(Duration) -> object_store::Result<Arc<dyn ObjectStore>> + Send>;

pub async fn maker(address: &Address) -> Result<Maker, String> {
    match address.cloud {
        Cloud::Aws => aws(address).await,
        Cloud::Google => google(address),
        Cloud::Azure => azure(address),
    }
}

async fn aws(address: &Address) -> Result<Maker, String> {
    let aws = Aws::new(address.parameter("profile"), address.parameter("region")).await?;
    // Without credentials, every request would fail with a less helpful error.
    aws.credential().await?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&address.bucket)
        .with_region(aws.region())
        .with_http_connector(Transport::new(resmon_aws::AUTHORITIES)?);
    let endpoint = address.parameter("endpoint").map(String::from).or_else(|| aws.endpoint("S3"));
    if let Some(endpoint) = endpoint {
        builder = builder.with_endpoint(endpoint);
    } else if aws.region().starts_with("cn-") {
        builder = builder.with_endpoint(format!("https://s3.{}.amazonaws.com.cn", aws.region()));
    }
    // A bucket's policy may insist on these.
    for name in ["AWS_SERVER_SIDE_ENCRYPTION", "AWS_SSE_KMS_KEY_ID"] {
        if let (Some(value), Ok(key)) = (variable(name), name.to_lowercase().parse()) {
            builder = builder.with_config(key, value);
        }
    }
    let builder = builder.with_credentials(Arc::new(aws));
    Ok(Box::new(move |time| Ok(Arc::new(builder.clone().with_retry(retry(time)).build()?))))
}

fn google(address: &Address) -> Result<Maker, String> {
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(&address.bucket)
        .with_http_connector(Transport::new("SSL_CERT_FILE")?);
    if let Some(token) = variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
        builder = builder.with_config(GoogleConfigKey::BearerToken, token);
    } else if let Some(file) = variable("GOOGLE_APPLICATION_CREDENTIALS") {
        builder = builder.with_application_credentials(file);
    }
    if let Some(endpoint) = address.parameter("endpoint") {
        builder = builder.with_base_url(endpoint.trim_end_matches('/'));
    }
    builder.clone().build().map_err(|error| {
        format!(
            "{error}. Of Google's credential files, only a service account's key and a user's \
             login can be read. With any other, put an access token in GOOGLE_OAUTH_ACCESS_TOKEN"
        )
    })?;
    Ok(Box::new(move |time| Ok(Arc::new(builder.clone().with_retry(retry(time)).build()?))))
}

fn azure(address: &Address) -> Result<Maker, String> {
    let has_login = env::home_dir().is_some_and(|it| it.join(".azure/azureProfile.json").exists());
    let mut builder = MicrosoftAzureBuilder::from_env()
        .with_container_name(&address.bucket)
        .with_use_azure_cli(has_login)
        .with_http_connector(Transport::new("SSL_CERT_FILE")?);
    let account = (address.parameter("account").map(String::from))
        .or_else(|| variable("AZURE_STORAGE_ACCOUNT"))
        .or_else(|| builder.get_config_value(&AzureConfigKey::AccountName));
    builder = builder.with_account(account.ok_or("name the storage account with ?account=NAME")?);
    if let Some(key) = variable("AZURE_STORAGE_KEY") {
        builder = builder.with_access_key(key);
    }
    if let Some(endpoint) = address.parameter("endpoint") {
        builder = builder.with_endpoint(endpoint.into());
    }
    Ok(Box::new(move |time| Ok(Arc::new(builder.clone().with_retry(retry(time)).build()?))))
}

fn retry(retry_timeout: Duration) -> RetryConfig {
    let (init_backoff, max_backoff) = (Duration::from_millis(20), Duration::from_secs(1));
    let backoff = BackoffConfig { init_backoff, max_backoff, base: 2.0 };
    RetryConfig { backoff, max_retries: 10_000, retry_timeout }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
