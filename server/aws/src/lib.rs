//! AWS credentials, regions and endpoints, found as the AWS CLI finds them.
//!
//! `object_store` signs the requests, but knows no profile or SSO login. The AWS SDK does.

mod transport;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_types::service_config::ServiceConfigKey;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

/// Names a PEM file with more authorities to trust.
pub const AUTHORITIES: &str = "AWS_CA_BUNDLE";
const USUAL_REGION: &str = "us-east-1";
/// How long before they expire credentials are renewed.
const MARGIN: Duration = Duration::from_secs(300);
const NO_CREDENTIALS: &str = "found no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
                              AWS_SECRET_ACCESS_KEY, or run `aws sso login`";

#[derive(Debug)]
pub struct Aws {
    config: SdkConfig,
    source: SharedCredentialsProvider,
    cached: Mutex<Option<Credentials>>,
}

impl Aws {
    /// A `profile` wins over credentials in the environment, as `aws --profile` does. So the state
    /// can be in another account than the one that providers work in.
    pub async fn new(profile: Option<&str>, region: Option<&str>) -> Result<Self, String> {
        let client = transport::client()?;
        let load = |region: Option<&str>| {
            let mut loader = aws_config::defaults(BehaviorVersion::latest());
            if let Some(profile) = profile {
                loader = loader.profile_name(profile);
            }
            if let Some(region) = region {
                loader = loader.region(Region::new(region.to_owned()));
            }
            loader.http_client(client.clone()).load()
        };
        let mut config = load(region).await;
        if config.region().is_none() {
            config = load(Some(USUAL_REGION)).await;
        }
        let only = |profile| {
            let lookups = ProviderConfig::without_region().with_region(config.region().cloned());
            let builder = ProfileFileCredentialsProvider::builder().profile_name(profile);
            SharedCredentialsProvider::new(
                builder.configure(&lookups.with_http_client(client.clone())).build(),
            )
        };
        let source = profile.map(only).or(config.credentials_provider()).ok_or(NO_CREDENTIALS)?;
        Ok(Self { config, source, cached: Mutex::default() })
    }

    pub fn region(&self) -> &str {
        self.config.region().map_or(USUAL_REGION, Region::as_ref)
    }

    /// What the environment or the profile puts in the place of AWS, for a service such as `S3`.
    pub fn endpoint(&self, service: &str) -> Option<String> {
        let key = ServiceConfigKey::builder().service_id(service);
        let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok()?;
        let own = self.config.service_config().and_then(|config| config.load_config(key));
        own.or(self.config.endpoint_url().map(String::from)).filter(|url| !url.is_empty())
    }

    pub async fn credential(&self) -> Result<AwsCredential, String> {
        let lasts = |credentials: &&Credentials, time| {
            credentials.expiry().is_none_or(|expiry| SystemTime::now() + time < expiry)
        };
        let mut cached = self.cached.lock().await;
        if let Some(fresh) = cached.as_ref().filter(|it| lasts(it, MARGIN)) {
            return Ok(for_signing(fresh));
        }
        match self.source.provide_credentials().await {
            Ok(renewed) => Ok(for_signing(cached.insert(renewed))),
            Err(error) => (cached.as_ref().filter(|it| lasts(it, Duration::ZERO)).map(for_signing))
                .ok_or_else(|| explain(&error)),
        }
    }
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |why: String| object_store::Error::Generic { store: "S3", source: why.into() };
        self.credential().await.map(Arc::new).map_err(failed)
    }
}

fn for_signing(credentials: &Credentials) -> AwsCredential {
    AwsCredential {
        key_id: credentials.access_key_id().into(),
        secret_key: credentials.secret_access_key().into(),
        token: credentials.session_token().map(String::from),
    }
}

fn explain(error: &CredentialsError) -> String {
    if matches!(error, CredentialsError::CredentialsNotLoaded(_)) {
        return NO_CREDENTIALS.into();
    }
    let cause = resmon_https::describe(error);
    let is_sso = cause.to_ascii_lowercase().contains("sso");
    let way_out = if is_sso { ". Run `aws sso login`" } else { "" };
    format!("cannot get AWS credentials: {cause}{way_out}")
}
