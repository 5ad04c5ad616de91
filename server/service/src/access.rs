//! What a caller's providers may be, and what they are given.

use std::path::PathBuf;

use resmon_model::call::{ProviderError, ProviderSpec, Request};
use resmon_model::{Properties, StackName, Urn, Value};
use resmon_provider_pulumi::plugin_name;

use crate::allow_list::{Extent, touches_host};
use crate::workspace::JobPolicy;
use crate::{AllowList, Caller, Result, Workspace};

/// The key that marks a map as one of Pulumi's special values, such as an asset.
pub const SIGNATURE_KEY: &str = resmon_provider_pulumi::wire::SIGNATURE;

/// What one caller may have done.
pub struct Access {
    caller: Caller,
    of_daemon: Option<AllowList>,
    of_role: Option<AllowList>,
    /// The job's folder, if providers run in it.
    job: Option<(PathBuf, JobPolicy)>,
}

impl Access {
    /// With no stack, the caller's highest role on any counts.
    pub fn new(caller: &Caller, stack: Option<&StackName>, allowed: Option<AllowList>) -> Self {
        let of_role = match caller {
            Caller::Named(identity) => identity.providers(stack).map(AllowList::new),
            Caller::Owner | Caller::TokenHolder => None,
        };
        Self { caller: caller.clone(), of_daemon: allowed, of_role, job: None }
    }

    pub fn in_job(self, directory: PathBuf, policy: JobPolicy) -> Self {
        Self { job: Some((directory, policy)), ..self }
    }

    pub fn may_name_files(&self) -> bool {
        self.caller.is_local() || self.job.is_some()
    }

    pub fn workspace(&self, asked: Option<Workspace>) -> Result<Workspace> {
        Workspace::of(&self.caller, asked)
    }

    pub fn check_provider(&self, spec: &ProviderSpec, extent: Extent) -> Result<(), ProviderError> {
        let package = spec.urn.package();
        self.check_package(package, extent)?;
        // A parameterized package is served by a plugin of another name.
        if plugin_name(spec) != package {
            self.check_package(plugin_name(spec), Extent::Whole)?;
        }
        self.check_values(&spec.settings)
    }

    pub fn check_package(&self, package: &str, extent: Extent) -> Result<(), ProviderError> {
        if package == "pulumi" {
            return Ok(());
        }
        // A list that has a part of the package lacks only the type.
        let lacking = |list: &AllowList| match extent {
            _ if list.allows(package, extent) => None,
            Extent::Type(token) if list.allows(package, Extent::Process) => Some(("type", token)),
            _ => Some(("provider", package)),
        };
        let of_daemon = match &self.of_daemon {
            Some(list) => lacking(list),
            None => {
                (!self.caller.is_local() && touches_host(package)).then_some(("provider", package))
            }
        };
        Err(ProviderError::new(match (of_daemon, self.of_role.as_ref().and_then(lacking)) {
            (None, None) => return Ok(()),
            (Some((kind, name)), _) => format!(
                "{kind} `{name}` is not on this daemon's allow-list. To allow it, start the \
                 daemon with `--allow-provider {name}`"
            ),
            (None, Some((kind, name))) => format!(
                "{kind} `{name}` is not on the allow-list of your role. To allow it, add it under \
                 `providers` in the daemon's access file"
            ),
        }))
    }

    pub fn allows(&self, package: &str) -> bool {
        self.check_package(package, Extent::Process).is_ok()
    }

    pub fn check_request(
        &self,
        spec: &ProviderSpec,
        request: &Request,
    ) -> Result<(), ProviderError> {
        let token = match request {
            Request::Invoke(invoke) => Some(invoke.token.as_str()),
            _ => request.urn().filter(|urn| !urn.is_provider()).map(Urn::type_token),
        };
        let extent = token.map_or(Extent::Process, Extent::Type);
        // The provider of `StackOutputs` is `resmon`, whose settings touch nothing.
        let is_harmless = spec.urn.package() == "resmon"
            && matches!(request, Request::CheckSettings(_) | Request::DiffSettings(_));
        if !is_harmless {
            self.check_provider(spec, extent)?;
        }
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
        let mut is_out_of_reach =
            |value: &Value| file_of_asset(value).is_some_and(|it| !self.reaches(it));
        let Some((key, _)) = values.iter().find(|(_, value)| value.any(&mut is_out_of_reach))
        else {
            return Ok(());
        };
        Err(ProviderError::new(match self.job {
            Some(_) => format!(
                "`{key}` holds an asset that names a file which the daemon cannot see under its \
                 --job-root: keep the file there"
            ),
            None => format!(
                "`{key}` holds an asset that names a file, and a daemon on TCP reads none for a \
                 client outside its --job-root: send its text instead"
            ),
        }))
    }

    fn reaches(&self, file: &str) -> bool {
        self.job.as_ref().is_some_and(|(directory, policy)| {
            let path = directory.join(file.strip_prefix("file://").unwrap_or(file));
            path.canonicalize().is_ok_and(|path| policy.covers(&path))
        })
    }
}

fn file_of_asset(value: &Value) -> Option<&str> {
    let Value::Map(map) = value else { return None };
    map.get(SIGNATURE_KEY)?;
    let text = |key: &str| map.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
    let is_web = |uri: &str| uri.starts_with("http://") || uri.starts_with("https://");
    text("path").or(text("uri").filter(|uri| !is_web(uri)))
}
