//! Starts providers, and gives their schemas.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use resmon_install::terraform::Source;
use resmon_model::Limits;
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_provider::{Context, Host, Provider};

use crate::built_in::{self, BuiltIn};
use crate::cache::Cache;
use crate::catalog::{Catalog, fetch};
use crate::plugin::Plugin;
use crate::provider::TerraformProvider;
use crate::search::{Choice, Search, SearchPath};

/// Starts the providers of the packages named `tf-NAME`. Clones share their schemas.
#[derive(Clone)]
pub struct TerraformHost {
    home: PathBuf,
    cache: Arc<Cache>,
}

impl TerraformHost {
    /// `home` holds installed providers and the cache of their schemas.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        // A provider runs in its project's directory, where a relative path means something else.
        let home = std::path::absolute(&home).unwrap_or(home);
        Self { cache: Arc::new(Cache::new(home.join("cache/schemas"))), home }
    }

    /// A provider's schemas. Unless they are cached, it is started and stopped again.
    pub async fn catalog(
        &self,
        choice: &Choice,
        path: &SearchPath,
    ) -> Result<Arc<Catalog>, String> {
        Ok(self.versioned_catalog(choice, path).await?.0)
    }

    /// The same, and the version of its binary if that is known.
    pub async fn versioned_catalog(
        &self,
        choice: &Choice,
        path: &SearchPath,
    ) -> Result<(Arc<Catalog>, Option<String>), String> {
        let search = Search::new(&self.home, choice, path)?;
        if search.is_built_in() {
            return Ok((built_in::catalog(), None));
        }
        let (binary, version) = crate::unblock(move || search.run_for_version()).await?;
        let ask = async {
            // Schemas take no credentials, so the provider gets none.
            let inherited = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
            let environment = ["HOME", "PATH"].into_iter().filter_map(inherited).collect();
            let plugin =
                Plugin::start(&binary.path, environment, Path::new("."), &Limits::DEFAULT, |_| {})
                    .await?;
            let contents = fetch(&choice.package, &plugin).await;
            plugin.shut_down().await;
            contents
        };
        let catalog = self.cache.get(&choice.package, &binary, ask).await?;
        Ok((catalog, version.map(|version| version.to_string())))
    }

    /// A provider's address: the one asked for, or else that of its binary, or else a guess.
    pub async fn source(&self, choice: &Choice, path: &SearchPath) -> Result<Source, String> {
        let search = Search::new(&self.home, choice, path)?;
        Ok(crate::unblock(move || search.source()).await)
    }
}

#[async_trait]
impl Host for TerraformHost {
    async fn start(
        &self,
        spec: &ProviderSpec,
        context: &Context,
    ) -> Result<Arc<dyn Provider>, ProviderError> {
        let path = SearchPath::new(&context.environment, &context.directory)
            .locked_by(context.lock.clone());
        let search = Choice::of(spec.urn.package(), &spec.settings)
            .and_then(|choice| Search::new(&self.home, &choice, &path))
            .map_err(ProviderError::new)?;
        if search.is_built_in() {
            return Ok(Arc::new(BuiltIn::new()));
        }
        let provider = TerraformProvider::start(search, &self.cache, context).await;
        Ok(Arc::new(provider.map_err(ProviderError::new)?))
    }
}
