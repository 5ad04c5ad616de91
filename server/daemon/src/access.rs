//! What a client's providers may be, and what they are given.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use resmon_model::call::{ProviderError, ProviderSpec, Request};
use resmon_model::{Properties, Value};
use resmon_proto::v1;
use resmon_provider_pulumi::plugin_name;
use tonic::Status;
use wildmatch::WildMatch;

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
const WITHHELD_VARIABLES: [&str; 8] = [
    "RESMON_TOKEN",
    "RESMON_PASSPHRASE",
    "RESMON_KEY_FILE",
    "RESMON_STORE",
    "RESMON_TICKET",
    "RESMON_TLS_KEY",
    "RESMON_CONFIG_PASSPHRASE",
    "PULUMI_CONFIG_PASSPHRASE",
];

/// The key that marks a map as one of Pulumi's special values, such as an asset.
pub const SIGNATURE_KEY: &str = resmon_provider_pulumi::wire::SIGNATURE;

#[derive(Default)]
pub struct Access {
    /// Clients come over TCP, so they are not the owner of the daemon's files.
    pub remote: bool,
    /// The identity of the store, where clients may know it: it can hold a password.
    pub store: Option<String>,
    /// Empty for the default.
    pub allowed: Vec<WildMatch>,
}

/// Where a run's providers run.
pub struct Workspace {
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
}

impl Access {
    pub fn workspace(&self, asked: v1::Workspace) -> Result<Workspace, Status> {
        let mut workspace = if self.remote || asked.directory.is_empty() {
            own_workspace()
        } else {
            Workspace { directory: asked.directory.into(), environment: asked.environment }
        };
        if !(workspace.directory.is_absolute() && workspace.directory.is_dir()) {
            return Err(Status::invalid_argument(format!(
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
        let names = [spec.urn.package(), plugin_name(spec)];
        match names.into_iter().find(|name| !self.allows(name)) {
            None => self.check_values(&spec.settings),
            Some(name) => Err(ProviderError::new(format!(
                "provider `{name}` is not on this daemon's allow-list. \
                 To allow it, start the daemon with `--allow-provider {name}`"
            ))),
        }
    }

    pub fn allows(&self, package: &str) -> bool {
        match self.allowed.as_slice() {
            _ if package == "pulumi" => true,
            [] => !(self.remote && HOST_PACKAGES.iter().any(|it| it.eq_ignore_ascii_case(package))),
            patterns => patterns.iter().any(|pattern| pattern.matches(package)),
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
        let named = |(_, value): &(&String, &Value)| value.any(&mut names_a_file);
        match self.remote.then(|| values.iter().find(named)).flatten() {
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
    }
}

fn names_a_file(value: &Value) -> bool {
    let Value::Map(map) = value else { return false };
    let text = |key: &str| map.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
    let is_web = |uri: &str| uri.starts_with("http://") || uri.starts_with("https://");
    map.contains_key(SIGNATURE_KEY)
        && (text("path").is_some() || text("uri").is_some_and(|uri| !is_web(uri)))
}
