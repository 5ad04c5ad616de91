//! Starts a plugin and introduces the engine to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::LockedProvider;
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_proto_pulumi::{self as rpc, parameterize_request::Parameters};
use resmon_provider::process::Launch;
use resmon_provider::{Context, Host, Provider, Result};
use resmon_pulumi_launch::PluginCommand;
use tokio::time::timeout;

use crate::autonaming::Autonaming;
use crate::discovery::{self, Build, Location};
use crate::engine::{Endpoint, Log};
use crate::plugin::{Plugin, START_PATIENCE, cannot_start};
use crate::provider::PulumiProvider;
use crate::settings::{self, Wanted};

/// Linux refuses to start a process that has a variable of 128 KiB.
const LONGEST_VARIABLE: usize = 120 << 10;

#[derive(Debug)]
pub struct PulumiHost {
    home: PathBuf,
}

impl PulumiHost {
    /// `home` is resmon's, which has the cache of binaries' hashes.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into() }
    }
}

/// What sort of code is behind a provider.
pub enum Origin {
    /// The SDK's own provider, which runs code that the program sends with each resource.
    Dynamic,
    /// A compiled plugin, which may serve a later run as long as the same one would be found.
    Compiled(Box<Wanted>, Build),
    Other,
}

#[async_trait]
impl Host for PulumiHost {
    async fn start(&self, spec: &ProviderSpec, context: &Context) -> Result<Arc<dyn Provider>> {
        let (mut wanted, autonaming) = (Wanted::of(spec)?, Autonaming::of(context)?);
        let locked = take_locked(&mut wanted, context)?;
        let (plugin, location) = start(&wanted, locked, &self.home, context).await?;
        let version = location.as_ref().and_then(|it| it.installed(&wanted.name)).map(|it| it.1);
        let handshake = timeout(START_PATIENCE, introduce(&plugin, &wanted, location.as_ref()))
            .await
            .map_err(|_| cannot_start(&wanted.name, "it does not answer"))??;
        let parameterization = wanted.parameterization.clone();
        let origin = match location.map(|location| location.build()) {
            None => Origin::Dynamic,
            // A parameter can name local files, which the plugin then loads.
            Some(Some(build)) if wanted.parameterization.is_none() => {
                Origin::Compiled(Box::new(wanted), build)
            }
            Some(_) => Origin::Other,
        };
        let mut provider =
            PulumiProvider::new(plugin, origin, handshake, autonaming, spec, context);
        (provider.version, provider.parameterization) = (version, parameterization);
        Ok(Arc::new(provider))
    }
}

/// A plugin that is asked for with no version gets the one in `resmon.lock`.
fn take_locked(wanted: &mut Wanted, context: &Context) -> Result<Option<LockedProvider>> {
    let Some(lock) = &context.lock else { return Ok(None) };
    let is_asked_for = |_: &_, it: &_| wanted.version.as_ref().is_none_or(|asked| asked == it);
    let locked = resmon_install::locked(lock, &wanted.name, is_asked_for);
    let locked = locked.map_err(|error| ProviderError::new(error.to_string()))?;
    let Some((entry, version)) = locked else { return Ok(None) };
    let entry = entry.clone();
    wanted.version = Some(version);
    Ok(Some(entry))
}

/// A dynamic provider has no location.
async fn start(
    wanted: &Wanted,
    locked: Option<LockedProvider>,
    home: &Path,
    context: &Context,
) -> Result<(Plugin, Option<Location>)> {
    let (name, directory) = (wanted.name.as_str(), &context.directory);
    let (log, limits) = (Log::new(context.log.clone()), context.limits);
    let engine = Endpoint::open(&context.stack, log.clone()).await;
    let engine = engine.map_err(|error| cannot_start(name, error))?;
    let environment = environment(wanted, context);

    let project = context.stack.project();
    if let Some(command) =
        resmon_pulumi_launch::dynamic_provider(name, project, directory, &environment)
    {
        let command = command.map_err(|error| cannot_start(name, error))?;
        return Ok((
            Plugin::spawn(name, launch(&command, context), engine, log, limits).await?,
            None,
        ));
    }
    let location = discovery::search(wanted, context).await?;
    if let (Some(locked), Some((folder, _))) = (locked, location.installed(name)) {
        let (home, folder) = (home.to_owned(), folder.to_owned());
        let verify = move || resmon_install::pulumi::verify(&home, &folder, &locked);
        let verdict = tokio::task::spawn_blocking(verify).await;
        verdict.unwrap_or_else(|stopped| Err(stopped.to_string())).map_err(ProviderError::new)?;
    }
    let plugin = match &location {
        Location::Running(port) => Plugin::connect(name, *port, None, engine, log, limits).await?,
        Location::Executable(file) => {
            let (program, directory) = (file.clone(), directory.clone());
            let (arguments, max_resource_bytes) = (Vec::new(), limits.max_resource_bytes);
            let launch = Launch { program, arguments, environment, directory, max_resource_bytes };
            Plugin::spawn(name, launch, engine, log, limits).await?
        }
        Location::Source(folder) => {
            let command = resmon_pulumi_launch::source_plugin(folder, &environment).await;
            let command = command.map_err(|error| cannot_start(name, error))?;
            Plugin::spawn(name, launch(&command, context), engine, log, limits).await?
        }
    };
    Ok((plugin, Some(location)))
}

fn launch(command: &PluginCommand, context: &Context) -> Launch {
    Launch {
        program: command.program.clone(),
        arguments: command.arguments.clone(),
        environment: command.environment.clone(),
        directory: context.directory.clone(),
        max_resource_bytes: context.limits.max_resource_bytes,
    }
}

fn environment(wanted: &Wanted, context: &Context) -> BTreeMap<String, String> {
    let mut environment = context.environment.clone();
    for (ours, theirs) in &wanted.renamed_variables {
        environment.extend(context.environment.get(ours).map(|it| (theirs.clone(), it.clone())));
    }
    environment.insert("PULUMI_PROJECT".into(), context.stack.project().into());

    // A plugin that is built on a language SDK reads its own package's config from here.
    let namespace = format!("{}:", wanted.name);
    let own = context.config.iter().filter(|(key, _)| key.starts_with(&namespace));
    let own = own.filter_map(|(key, value)| Some((key, settings::text(value)?)));
    let json = own.collect::<serde_json::Value>().to_string();
    if json.len() <= LONGEST_VARIABLE {
        environment.insert("PULUMI_CONFIG".into(), json);
    }
    environment
}

/// Returns what the plugin says it can do, if it is new enough to say so before Configure.
async fn introduce(
    plugin: &Plugin,
    wanted: &Wanted,
    location: Option<&Location>,
) -> Result<Option<rpc::ProviderHandshakeResponse>> {
    let (name, address) = (&wanted.name, plugin.engine.address.to_string());
    let folder = match location {
        Some(Location::Executable(file)) => file.parent(),
        Some(Location::Source(folder)) => Some(folder.as_path()),
        Some(Location::Running(_)) | None => None,
    };
    let folder = folder.map(|folder| folder.to_string_lossy().into_owned());
    let request = rpc::ProviderHandshakeRequest {
        engine_address: address.clone(),
        root_directory: folder.clone(),
        program_directory: folder,
        configure_with_urn: true,
        supports_views: true,
    };
    let handshake = match plugin.call(async |mut client| client.handshake(request).await).await {
        Ok(reply) => Some(reply),
        Err(failure) if failure.is_unimplemented() => None,
        Err(failure) => return Err(cannot_start(name, failure.message)),
    };
    if let Some(Location::Running(_)) = location {
        let attach = plugin.call(async |mut it| it.attach(rpc::PluginAttach { address }).await);
        if let Some(failure) = attach.await.err().filter(|it| !it.is_unimplemented()) {
            return Err(cannot_start(name, failure.message));
        }
    }
    if let Some(package) = &wanted.parameterization {
        parameterize(plugin, package).await.map_err(|reason| {
            cannot_start(
                name,
                format!("it does not serve the package `{}`: {reason}", package.name),
            )
        })?;
    }
    Ok(handshake)
}

pub async fn parameterize(
    plugin: &Plugin,
    package: &rpc::Parameterization,
) -> std::result::Result<(), String> {
    let request = rpc::ParameterizeRequest { parameters: Some(Parameters::Value(package.clone())) };
    match plugin.call(async |mut client| client.parameterize(request).await).await {
        Ok(reply) if reply.name == package.name => Ok(()),
        Ok(reply) => Err(format!("it offered {:?}", reply.name)),
        Err(failure) => Err(failure.message),
    }
}
