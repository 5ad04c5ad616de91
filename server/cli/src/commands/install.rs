//! `resmon install`. Like `resmon plugin`, it works on this machine, whichever daemon is in use.

use std::collections::BTreeSet;

use resmon_install::terraform::{self, PACKAGE_PREFIX, Source};
use resmon_install::{Installation, Plugin, Request, Wanted};
use resmon_model::conventions::SOURCE_SETTING;
use resmon_proto::v1::Severity;

use crate::args::{Globals, InstallArgs};
use crate::config::{Secrets, Settings};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::{hcl, plugins, terminal};

pub async fn run(globals: &Globals, args: InstallArgs) -> Result<()> {
    let context = Context::new(globals, None).await?;
    let project = &context.project;
    if project.is_hcl() {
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

    let settings = context.config(None)?.settings(Secrets::Masked)?;
    let packages = terraform_packages(project, &settings);
    for package in &packages {
        install_provider(project, package, &settings, args.upgrade).await?;
    }
    for request in &project.packages {
        if request.source.contains([':', '/']) {
            Failure::failed(format!("resmon cannot fetch the package {}", request.source))
                .hint("`pulumi install` can")
                .show(Severity::Warning);
        } else {
            plugins::install(request).await?;
        }
    }
    if packages.is_empty() && project.packages.is_empty() {
        terminal::note("Neither the project file nor the stack's config names a provider");
        terminal::note("To install one: `resmon plugin install NAME`");
    }
    Ok(())
}

/// Those that have limits in the project file, or settings in the config.
fn terraform_packages<'a>(project: &'a Project, settings: &'a Settings) -> BTreeSet<&'a str> {
    let names = project.policies.iter().map(|policy| &policy.scope).chain(settings.0.keys());
    let packages = names.filter_map(|name| name.split(':').next());
    let is_provider = |package: &&str| {
        package.starts_with(PACKAGE_PREFIX)
            && *package != project.name
            && Source::implied(package) != Source::built_in()
    };
    packages.filter(is_provider).collect()
}

async fn install_provider(
    project: &Project,
    package: &str,
    settings: &Settings,
    upgrade: bool,
) -> Result<()> {
    let setting = |name| settings.0.get(&format!("{package}:{name}")).map(|it| it.text());
    let (source, version) =
        (setting(SOURCE_SETTING), setting("version").filter(|it| !it.is_empty()));
    let wanted = version.as_deref().map(Wanted::parse).transpose();
    let wanted = wanted.map_err(|error| Failure::invalid(format!("{package}: {error}")))?;
    let (home, search_path) = (resmon_daemon::home(), plugins::search_path(&project.root));
    let parsed = source.as_deref().and_then(Source::parse);
    let fits =
        |it: &Plugin| parsed.as_ref().is_none_or(|source| source.published(it) != Some(false));
    let found = terraform::find_where(&home, &search_path, package, wanted.as_ref(), &fits);
    let publisher = found.as_ref().and_then(|it| Source::of_binary(package, &it.path));
    match found {
        // A run would not take a newer one over one from the user's own folders.
        Some(plugin) if !upgrade || !plugin.path.starts_with(&home) => {
            plugins::announce(package, &Installation { plugin, fresh: false });
            Ok(())
        }
        _ => {
            let source = source.or(publisher.map(|it| it.to_string())).unwrap_or(package.into());
            plugins::install(&Request { source, version, ..Request::default() }).await
        }
    }
}
