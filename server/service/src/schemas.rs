//! The calls about what a Terraform provider offers. They need no store.

use std::path::PathBuf;
use std::sync::Arc;

use resmon_codegen::{Language, Subject};
use resmon_identity::Role;
use resmon_provider_terraform::{Catalog, Choice, SearchPath, TerraformHost};
use tokio::sync::Semaphore;

use crate::access::Access;
use crate::allow_list::Extent;
use crate::{AllowList, Caller, Error, Result, Workspace};

/// Each call may start a provider, so the rest wait their turn.
const MOST_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Schemas {
    host: TerraformHost,
    allowed: Option<AllowList>,
    permits: Arc<Semaphore>,
}

/// Which of a provider's installed releases is meant.
pub struct Release {
    /// `None` for the newest.
    pub version: Option<String>,
    /// `HOST/NAMESPACE/NAME`, or `None` for any publisher's.
    pub source: Option<String>,
    /// Says where else to look for it, as in a run.
    pub workspace: Option<Workspace>,
}

impl Schemas {
    pub fn new(home: PathBuf, allowed: Option<AllowList>) -> Self {
        Self::of_host(TerraformHost::new(home), allowed)
    }

    pub(crate) fn of_host(host: TerraformHost, allowed: Option<AllowList>) -> Self {
        Self { host, allowed, permits: Arc::new(Semaphore::new(MOST_AT_ONCE)) }
    }

    /// All that a provider offers.
    pub async fn get(
        &self,
        caller: &Caller,
        provider: &str,
        release: Release,
    ) -> Result<Arc<Catalog>> {
        caller.authorize("get schemas", Role::Read, None)?;
        if provider.is_empty() {
            return Err(Error::invalid("`provider` is missing"));
        }
        if matches!(provider, "resmon" | "pulumi") {
            return Err(Error::refused(format!(
                "`{provider}` is built into resmon, and only Terraform providers have schemas to give"
            )));
        }
        Ok(self.catalog(caller, &resmon_codegen::package(provider), release, false).await?.0)
    }

    /// Text about a type, or about a provider.
    pub async fn describe(
        &self,
        caller: &Caller,
        subject: &str,
        release: Release,
    ) -> Result<String> {
        caller.authorize("schema", Role::Read, None)?;
        let subject = Subject::parse(subject).map_err(Error::refused)?;
        let (catalog, _) = self.catalog(caller, &subject.package, release, true).await?;
        resmon_codegen::describe(&catalog, &subject).map_err(Error::refused)
    }

    /// The source of a module with classes for `types`, or for all if there are none.
    pub async fn generate(
        &self,
        caller: &Caller,
        language: Language,
        provider: &str,
        types: &[String],
        release: Release,
    ) -> Result<String> {
        caller.authorize("gen", Role::Read, None)?;
        let package = resmon_codegen::package(provider);
        let (catalog, version) = self.catalog(caller, &package, release, true).await?;
        resmon_codegen::generate(&catalog, version.as_deref(), language, types)
            .map_err(Error::refused)
    }

    async fn catalog(
        &self,
        caller: &Caller,
        package: &str,
        release: Release,
        follows_lock: bool,
    ) -> Result<(Arc<Catalog>, Option<String>)> {
        let access = Access::new(caller, None, self.allowed.clone());
        access
            .check_package(package, Extent::Process)
            .map_err(|error| Error::refused(error.message))?;
        let workspace = access.workspace(release.workspace)?;
        let lock = if follows_lock { workspace.lock()? } else { None };
        let path = SearchPath::new(&workspace.environment, &workspace.directory).locked_by(lock);
        let choice =
            Choice { package: package.into(), version: release.version, source: release.source };
        let _permit = self.permits.acquire().await;
        self.host.versioned_catalog(&choice, &path).await.map_err(Error::refused)
    }
}
