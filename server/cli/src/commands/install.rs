//! `resmon install`. Like `resmon plugin`, it works on this machine, whichever daemon is in use.

use std::collections::BTreeSet;

use resmon_install::terraform::{PACKAGE_PREFIX, Source};
use resmon_model::conventions::SOURCE_SETTING;
use resmon_model::{ProviderLock, Urn};
use resmon_proto::v1::{EntryInfo, Severity};

use crate::args::{Globals, InstallArgs};
use crate::config::{Secrets, Settings};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::value::Json;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::locking::{Locker, Want};
use crate::project::Project;
use crate::{entries, hcl, terminal};

pub async fn run(globals: &Globals, args: InstallArgs) -> Result<()> {
    let context = Context::new(globals, None).await?;
    let project = &context.project;
    if project.is_hcl() {
        if !args.providers.is_empty() {
            return Err(Failure::invalid(
                "a configuration names its providers in `required_providers`",
            ));
        }
        hcl::install(&context, &args).await?;
        terminal::note("The configuration has the modules and providers that it needs");
        return Ok(());
    }
    if project.file.is_none() {
        let folder = context.folder.display();
        return Err(Failure::invalid(format!("{folder} has no project file and no .tf file"))
            .hint("to install one provider: `resmon plugin install NAME`"));
    }
    if !args.variables.0.is_empty() {
        return Err(Failure::invalid("--var and --var-file are for Terraform configurations"));
    }

    let old = project.lock()?.map(|(_, lock)| lock);
    let settings = context.config(None)?.settings(Secrets::Masked)?;
    let mut wants = Vec::from_iter(args.providers.iter().map(|name| named(name)));
    wants.extend(declared(project, &settings));
    let locked = old.iter().flat_map(|lock| &lock.0).map(|entry| Want::of(&entry.package));
    wants.extend(locked.filter(|want| with_config(want.clone(), &settings) != *want));
    // Only a run shows which providers a program uses, and the state has the last run's.
    if old.is_none() || args.upgrade || !args.providers.is_empty() {
        wants.extend(deployed(globals, &context).await);
    }
    let wants = wants.into_iter().map(|want| with_config(want, &settings)).collect();
    let locker = Locker { root: &project.root, upgrade: args.upgrade };
    let lock = locker.install(old.clone().unwrap_or_default(), wants).await?;
    if lock.0.is_empty() {
        terminal::note("Neither the project file nor the stack's config or state names a provider");
        terminal::note("To install and lock one: `resmon install NAME`");
    } else if old.map(|old| old.to_text()) != Some(lock.to_text()) {
        let path = project.root.join(ProviderLock::FILE);
        files::write(&path, lock.to_text().as_bytes(), Readers::Anyone)?;
        terminal::note(format!(
            "Wrote {}. Commit it, so that everyone runs these.",
            path.display()
        ));
    }
    Ok(())
}

/// As `resmon plugin install` takes it.
fn named(name: &str) -> Want {
    match Source::parse(name) {
        Some(source) => Want { source: Some(source.to_string()), ..Want::of(&source.package()) },
        None => Want::of(name),
    }
}

/// The Terraform providers that have limits in the project file or settings in the config, and the
/// `packages` of a `Pulumi.yaml`.
fn declared(project: &Project, settings: &Settings) -> Vec<Want> {
    let names = project.policies.iter().map(|policy| &policy.scope).chain(settings.0.keys());
    let is_provider = |package: &&str| {
        package.starts_with(PACKAGE_PREFIX)
            && *package != project.name
            && Source::implied(package) != Source::built_in()
    };
    let packages =
        BTreeSet::from_iter(names.filter_map(|it| it.split(':').next()).filter(is_provider));
    let mut wants = Vec::from_iter(packages.into_iter().map(Want::of));
    for request in &project.packages {
        if request.source.contains([':', '/']) {
            Failure::failed(format!("resmon cannot fetch the package {}", request.source))
                .hint("`pulumi install` can")
                .show(Severity::Warning);
        } else {
            let (source, version) = (request.url.clone(), request.version.clone());
            wants.push(Want { source, version, ..Want::of(&request.source) });
        }
    }
    wants
}

/// None if the state cannot be read, which must not stop an install.
async fn deployed(globals: &Globals, context: &Context) -> Vec<Want> {
    let has_store = globals.storage.store.is_some() || crate::variable("RESMON_ADDR").is_some();
    if !has_store && !resmon_daemon::home().exists() {
        return Vec::new();
    }
    let providers = Daemon::with(globals, async |daemon| {
        if context.find(&context.stacks(daemon).await?).is_none() {
            return Ok(Vec::new());
        }
        entries::fetch(daemon, entries::request_values(context, "pulumi:providers:*::*")).await
    });
    let providers = providers.await.unwrap_or_else(|failure| {
        let text = format!("the providers in the stack's state are left out: {}", failure.message);
        Failure::failed(text).show(Severity::Warning);
        Vec::new()
    });
    let want = |entry: &EntryInfo| {
        let urn = Urn::parse(&entry.urn).ok().filter(Urn::is_provider)?;
        let is_terraform = urn.package().starts_with(PACKAGE_PREFIX)
            && Source::implied(urn.package()) != Source::built_in();
        // A plugin with no version was not an installed one.
        let deployed = Some(entry.provider_version.clone()).filter(|it| !it.is_empty());
        let setting = |name| entry.inputs.get(name).map(|value| Json(value).to_text());
        let source = setting(if is_terraform { SOURCE_SETTING } else { "pluginDownloadURL" });
        // The config says what a default Terraform provider asks for now.
        let version = setting("version").filter(|_| !(is_terraform && urn.is_default_provider()));
        // The version of a parameterized package is not that of its plugin.
        let is_parameterized = !is_terraform && version.is_some() && deployed != version;
        ((is_terraform || deployed.is_some()) && !is_parameterized).then(|| Want {
            source,
            version,
            deployed,
            ..Want::of(urn.package())
        })
    };
    providers.iter().filter_map(want).collect()
}

fn with_config(want: Want, settings: &Settings) -> Want {
    let setting = |name| settings.0.get(&format!("{}:{name}", want.package)).map(|it| it.text());
    let (source, version) =
        (setting(SOURCE_SETTING), setting("version").filter(|it| !it.is_empty()));
    Want { source: want.source.or(source), version: want.version.or(version), ..want }
}
