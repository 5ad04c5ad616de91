//! Finds a provider's binary and starts it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use resmon_install::Wanted;
use resmon_install::terraform::{address, find, installed};
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_model::{Limits, Value, nearest};
use resmon_provider::{Context, Host, Provider, Result};

use crate::catalog::{Binary, Catalog};
use crate::plugin::Plugin;
use crate::provider::TerraformProvider;

const SEARCH_PATH: &str = "RESMON_PLUGIN_PATH";

/// Starts the providers of the packages named `tf-NAME`.
#[derive(Clone, Debug)]
pub struct TerraformHost {
    home: PathBuf,
}

impl TerraformHost {
    /// `home` holds installed providers and the cache of their schemas.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        // A provider runs in its project's directory, where a relative path means something else.
        Self { home: std::path::absolute(&home).unwrap_or(home) }
    }

    /// A provider's schemas, for which it is started and stopped again. It is looked for in
    /// `folders`, and then among those that are installed.
    pub async fn catalog(
        &self,
        package: &str,
        version: Option<&str>,
        folders: Vec<PathBuf>,
    ) -> std::result::Result<Catalog, String> {
        let search = self.search(package, version, folders)?;
        let binary = crate::unblock(move || search.run()).await?;
        // Schemas take no credentials, so the provider gets none.
        let inherited = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        let environment = ["HOME", "PATH"].into_iter().filter_map(inherited).collect();
        let plugin =
            Plugin::start(&binary.path, environment, Path::new("."), &Limits::DEFAULT, |_| {})
                .await?;
        let catalog = Catalog::load(package, &plugin, &binary, &self.cache_folder()).await;
        plugin.shut_down().await;
        catalog
    }

    fn search(
        &self,
        package: &str,
        version: Option<&str>,
        folders: Vec<PathBuf>,
    ) -> std::result::Result<Search, String> {
        let wanted = version.map(Wanted::parse).transpose();
        let wanted = wanted.map_err(|error| format!("{package}: {error}"))?;
        Ok(Search { home: self.home.clone(), folders, package: package.into(), wanted })
    }

    fn cache_folder(&self) -> PathBuf {
        self.home.join("cache/schemas")
    }
}

#[async_trait]
impl Host for TerraformHost {
    async fn start(&self, spec: &ProviderSpec, context: &Context) -> Result<Arc<dyn Provider>> {
        let package = spec.urn.package();
        let version = match spec.settings.get("version").map(Value::revealed) {
            None | Some(Value::Null) => None,
            Some(Value::String(text)) => Some(text.clone()).filter(|text| !text.is_empty()),
            Some(other) => {
                return Err(ProviderError::new(format!(
                    "the `version` of {package} must be a string such as \"3.9.0\", not {}",
                    other.type_name()
                )));
            }
        };
        let folders = search_path(&context.environment, &context.directory);
        let search = self.search(package, version.as_deref(), folders);
        let (search, cache) = (search.map_err(ProviderError::new)?, self.cache_folder());
        let provider = TerraformProvider::start(search, &cache, context).await;
        Ok(Arc::new(provider.map_err(ProviderError::new)?))
    }
}

/// The folders that `environment` names for providers, or else those that this process's does.
pub fn search_path(environment: &BTreeMap<String, String>, directory: &Path) -> Vec<PathBuf> {
    let (list, base) = match environment.get(SEARCH_PATH) {
        Some(list) => (OsString::from(list), directory),
        None => (std::env::var_os(SEARCH_PATH).unwrap_or_default(), Path::new("")),
    };
    let folders = std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
    folders.filter_map(|folder| std::path::absolute(base.join(folder)).ok()).collect()
}

/// The choice of a binary, which can be made again to see whether it still stands.
#[derive(Clone)]
pub(crate) struct Search {
    home: PathBuf,
    folders: Vec<PathBuf>,
    pub package: String,
    wanted: Option<Wanted>,
}

impl Search {
    pub fn run(&self) -> std::result::Result<Binary, String> {
        let found = find(&self.home, &self.folders, &self.package, self.wanted.as_ref());
        let path = found.ok_or_else(|| self.not_found())?.path;
        Binary::examine(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    /// The registry address of a package, which need not be this one, or installed.
    pub fn address_of(&self, package: &str) -> String {
        let wanted = if package == self.package { self.wanted.as_ref() } else { None };
        let found = find(&self.home, &self.folders, package, wanted);
        address(package, found.as_ref().map(|plugin| plugin.path.as_path()))
    }

    fn not_found(&self) -> String {
        let package = &self.package;
        let present = installed(&self.home, &self.folders);
        let versions = present.iter().filter(|plugin| plugin.package == *package);
        let versions = versions.filter_map(|plugin| Some(plugin.version.as_ref()?.to_string()));
        let similar = nearest(package, present.iter().map(|plugin| plugin.package.as_str()));
        let instead = match (versions.reduce(|all, next| all + ", " + &next), similar) {
            (Some(versions), _) => format!(" (found: {versions})"),
            (None, Some(name)) if name != package => format!(" (did you mean {name}?)"),
            _ => String::new(),
        };
        let (version, argument) = match self.wanted.as_ref().map(ToString::to_string) {
            Some(text) if text.contains(['<', '>', '~', ' ']) => {
                (format!(" {text}"), format!(" '{text}'"))
            }
            Some(text) => (format!(" {text}"), format!(" {text}")),
            None => Default::default(),
        };
        format!(
            "the provider {package}{version} is not installed{instead}. Run `resmon plugin install \
             {package}{argument}`, or add a folder that holds it to {SEARCH_PATH}"
        )
    }
}
