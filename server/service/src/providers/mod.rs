//! Which family of providers serves which package. Each run has its own [`pulumi_package`].

pub mod pulumi_package;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::call::ProviderSpec;
use resmon_provider::{Context, Host, Provider, Result};
use resmon_provider_local::LocalHost;
use resmon_provider_pulumi::PulumiHost;
use resmon_provider_terraform::TerraformHost;

pub struct Hosts {
    terraform: TerraformHost,
    pulumi: PulumiHost,
}

impl Hosts {
    pub fn new(terraform: TerraformHost, home: &Path) -> Self {
        Self { terraform, pulumi: PulumiHost::new(home) }
    }
}

#[async_trait]
impl Host for Hosts {
    async fn start(&self, spec: &ProviderSpec, context: &Context) -> Result<Arc<dyn Provider>> {
        match spec.urn.package() {
            "resmon" => LocalHost.start(spec, context).await,
            package if package.starts_with("tf-") => self.terraform.start(spec, context).await,
            _ => self.pulumi.start(spec, context).await,
        }
    }
}
