//! A stack's own key, which KMS or Vault keeps encrypted, as with Pulumi's cloud secrets providers.

use resmon_keys::{KeyService, Material};
use resmon_pulumi_state::WrappedKey;

use crate::failure::{Failure, Result};

/// Pulumi's variable for reaching the same key by another URL.
const OVERRIDE: &str = "PULUMI_CLOUD_SECRET_OVERRIDE";

/// `None` if resmon lacks its service.
pub async fn unwrap(key: &WrappedKey) -> Result<Option<Material>> {
    let Some(service) = service(&key.url)? else { return Ok(None) };
    service.decrypt(&key.encrypted).await.map(Some).map_err(Failure::failed)
}

pub async fn generate(url: &str) -> Result<(WrappedKey, Material)> {
    let mut plain = Material::new(vec![0; 32]);
    getrandom::fill(&mut plain).map_err(Failure::failed)?;
    let service = service(url)?.ok_or_else(unusable)?;
    let (encrypted, _) = service.encrypt(&plain).await.map_err(Failure::failed)?;
    Ok((WrappedKey { url: url.into(), encrypted }, plain))
}

pub fn unusable() -> Failure {
    Failure::invalid(format!("{OVERRIDE} must start with awskms:// or hashivault://"))
}

fn service(url: &str) -> Result<Option<KeyService>> {
    let url = crate::variable(OVERRIDE).unwrap_or(url.into());
    KeyService::of_pulumi(&url).transpose().map_err(Failure::invalid)
}
