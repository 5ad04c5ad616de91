//! What a caller's providers may be, and what they are given.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use resmon_model::call::{ProviderError, ProviderSpec, Request};
use resmon_model::{Properties, ProviderLock, Value};
use resmon_provider::ProjectPlugin;
use resmon_provider_pulumi::plugin_name;
use wildmatch::WildMatch;

use crate::{Caller, Error};

/// Packages that are made to run commands, load code or touch the files of their host.
const HOST_PACKAGES: [&str; 13] = [
    "resmon",
    "command",
    "external",
    "local",
    "pulumi-nodejs",
    "pulumi-python",
    "std",
    "terraform-module",
    "terraform-provider",
    "tf-archive",
    "tf-external",
    "tf-local",
    "tf-shell",
];

/// No variable that starts with one of these reaches a provider.
const WITHHELD_VARIABLES: [&str; 9] = [
    "RESMON_TOKEN",
    "RESMON_PASSPHRASE",
    "RESMON_KEY",
    "RESMON_NEW_PASSPHRASE",
    "RESMON_STORE",
    "RESMON_TICKET",
    "RESMON_TLS_KEY",
    "RESMON_CONFIG_PASSPHRASE",
    "PULUMI_CONFIG_PASSPHRASE",
];

/// The key that marks a map as one of Pulumi's special values, such as an asset.
pub const SIGNATURE_KEY: &str = resmon_provider_pulumi::wire::SIGNATURE;

/// The patterns of the packages that may run. With none, the default holds.
#[derive(Clone, Default)]
pub struct AllowList(Arc<[WildMatch]>);

impl AllowList {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern.trim())).collect())
    }
}

/// Where a run's providers run, and are looked for.
pub struct Workspace {
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub plugins: Vec<ProjectPlugin>,
}

impl Workspace {
    /// The `resmon.lock` in its folder, if there is one.
    pub(crate) fn lock(&self) -> Result<Option<Arc<ProviderLock>>, Error> {
        let path = self.directory.join(ProviderLock::FILE);
        match std::fs::read(&path) {
            Ok(bytes) => Ok(Some(Arc::new(ProviderLock::parse(&bytes).map_err(Error::invalid)?))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::invalid(format!("cannot read {}: {error}", path.display()))),
        }
    }
}

/// What one caller may have done.
pub struct Access {
    caller: Caller,
    allowed: AllowList,
}

impl Access {
    pub fn new(caller: &Caller, allowed: &AllowList) -> Self {
        Self { caller: caller.clone(), allowed: allowed.clone() }
    }

    pub fn workspace(&self, asked: Option<Workspace>) -> Result<Workspace, Error> {
        let mut workspace = match asked {
            Some(asked) if self.caller.is_local() => asked,
            _ => own_workspace(),
        };
        if !(workspace.directory.is_absolute() && workspace.directory.is_dir()) {
            return Err(Error::invalid(format!(
                "the workspace {:?} is not the absolute path of a folder that the daemon can see",
                workspace.directory
            )));
        }
        let withheld = |name: &str| WITHHELD_VARIABLES.iter().any(|start| name.starts_with(start));
        workspace.environment.retain(|name, _| !withheld(name));
        Ok(workspace)
    }

    pub fn check_provider(&self, spec: &ProviderSpec) -> Result<(), ProviderError> {
        // A parameterized package is served by a plugin of another name.
        self.check_package(spec.urn.package())?;
        self.check_package(plugin_name(spec))?;
        self.check_values(&spec.settings)
    }

    pub fn check_package(&self, name: &str) -> Result<(), ProviderError> {
        if self.allows(name) {
            return Ok(());
        }
        Err(ProviderError::new(format!(
            "provider `{name}` is not on this daemon's allow-list. \
             To allow it, start the daemon with `--allow-provider {name}`"
        )))
    }

    pub fn allows(&self, package: &str) -> bool {
        let AllowList(patterns) = &self.allowed;
        if package == "pulumi" {
            true
        } else if patterns.is_empty() {
            self.caller.is_local()
                || !HOST_PACKAGES.iter().any(|it| it.eq_ignore_ascii_case(package))
        } else {
            patterns.iter().any(|pattern| pattern.matches(package))
        }
    }

    pub fn check_request(&self, request: &Request) -> Result<(), ProviderError> {
        self.check_values(match request {
            Request::CheckSettings(it) | Request::Check(it) => &it.inputs,
            Request::DiffSettings(it) | Request::Diff(it) => &it.inputs,
            Request::Create(it) => &it.inputs,
            Request::Update(it) => &it.inputs,
            Request::Import(it) => &it.hints,
            Request::Invoke(it) => &it.arguments,
            Request::Delete(_) | Request::Read(_) | Request::Retype(_) | Request::TakesSettings => {
                return Ok(());
            }
        })
    }

    fn check_values(&self, values: &Properties) -> Result<(), ProviderError> {
        if self.caller.is_local() {
            return Ok(());
        }
        match values.iter().find(|(_, value)| value.any(&mut names_a_file)) {
            None => Ok(()),
            Some((key, _)) => Err(ProviderError::new(format!(
                "`{key}` holds an asset that names a file, and a daemon on TCP reads none for a \
                 client: send its text instead"
            ))),
        }
    }
}

fn own_workspace() -> Workspace {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    Workspace {
        directory: env::current_dir().unwrap_or_else(|_| "/".into()),
        environment: env::vars_os().filter_map(text).collect(),
        plugins: Vec::new(),
    }
}

fn names_a_file(value: &Value) -> bool {
    let Value::Map(map) = value else { return false };
    let text = |key: &str| map.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
    let is_web = |uri: &str| uri.starts_with("http://") || uri.starts_with("https://");
    map.contains_key(SIGNATURE_KEY)
        && (text("path").is_some() || text("uri").is_some_and(|uri| !is_web(uri)))
}
