//! Finds a provider's binary and starts it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use resmon_install::Wanted;
use resmon_install::terraform::{address, find, installed};
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_model::{Value, nearest};
use resmon_provider::{Context, Host, Provider, Result};

use crate::catalog::Binary;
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

    /// With no `context`, the search path is this process's own.
    pub(crate) fn search(
        &self,
        package: &str,
        version: Option<&str>,
        context: Option<&Context>,
    ) -> std::result::Result<Search, String> {
        let wanted = version.map(Wanted::parse).transpose();
        let wanted = wanted.map_err(|error| format!("{package}: {error}"))?;
        let (home, folders) = (self.home.clone(), search_path(context));
        Ok(Search { home, folders, package: package.into(), wanted })
    }

    pub(crate) fn cache_folder(&self) -> PathBuf {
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
        let search = self.search(package, version.as_deref(), Some(context));
        let (search, cache) = (search.map_err(ProviderError::new)?, self.cache_folder());
        let provider = TerraformProvider::start(search, &cache, context).await;
        Ok(Arc::new(provider.map_err(ProviderError::new)?))
    }
}

fn search_path(context: Option<&Context>) -> Vec<PathBuf> {
    let given = context.and_then(|run| Some((run.environment.get(SEARCH_PATH)?, &run.directory)));
    let (list, base) = match given {
        Some((list, directory)) => (OsString::from(list), directory.as_path()),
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
