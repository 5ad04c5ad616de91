//! `login`, `logout` and `whoami`.
//!
//! Stacks are in resmon's store, whatever backend a script names. One that names a remote backend
//! expects its stacks to be there, and to outlast this machine, so it is not left to find out.

use std::path::{Path, PathBuf};

use resmon_model::ORGANIZATION;
use serde_json::json;

use super::error::Result;
use crate::args::Globals;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::Failure;
use crate::project::Project;
use crate::project::guard::Pulumi;
use crate::{compat, files, terminal, variable};

const CLOUD: &str = "Pulumi Cloud";

pub async fn login(globals: &Globals, url: Option<String>) -> Result<()> {
    let url = url.or(configured_url(&Project::here()?));
    let folder = url.as_deref().and_then(|url| folder_of(url, Path::new(".")));
    let remote = remote(url);
    if let Some(remote) = &remote {
        check_store_is_named(globals, remote)?;
    }
    files::write_note(&note(), &Login { remote, folder })?;
    let store = store(globals).await?;
    Ok(terminal::print_value(&format!("Logged in to resmon's store {store} as {}", user()))?)
}

pub fn logout() -> Result<()> {
    files::remove(&note())?;
    Ok(terminal::print_value("Logged out")?)
}

pub async fn whoami(globals: &Globals, json: bool) -> Result<()> {
    let url = store(globals).await?;
    Ok(match json {
        true => terminal::print_json(
            &json!({"user": user(), "organizations": [organization()?], "url": url}),
        ),
        false => terminal::print_value(&user()),
    }?)
}

pub fn organization() -> Result<String> {
    let set = variable("RESMON_ORGANIZATION").or(Project::here()?.organization);
    Ok(set.unwrap_or(ORGANIZATION.into()))
}

/// Scripts make any stack that they do not find, which here may mean that it is yet to be imported.
pub fn check_new_stack(globals: &Globals, context: &Context) -> Result<()> {
    let remote = match (configured_url(&context.project), files::read_note::<Login>(&note())) {
        (None, Some(login)) => login.remote,
        (url, _) => remote(url),
    };
    let Some(remote) = remote else { return Ok(()) };
    check_store_is_named(globals, &remote)?;
    let (file, name) = (context.project.config_file(&context.stack), context.argument());
    if !file.exists() {
        return Ok(());
    }
    Err(Failure::failed(format!(
        "{} is there already, so {} may be in {remote}, and a new one would build a second copy of everything",
        file.display(),
        context.stack
    ))
    .hint(format!(
        "to take it over, with Pulumi's own CLI: `pulumi stack export --stack {name} --show-secrets | \
         resmon stack import --stack {name} --create`"
    ))
    .hint(format!("if it is new: `resmon stack init {name}`, or have the script name no backend"))
    .into())
}

/// That of the `file://` backend that the script names.
pub fn folder(project: &Project) -> Option<PathBuf> {
    match configured_url(project) {
        Some(url) => folder_of(&url, &project.root),
        None => files::read_note::<Login>(&note())?.folder,
    }
}

/// The home folder comes and goes with resmon's own store, so it counts as none.
fn folder_of(url: &str, base: &Path) -> Option<PathBuf> {
    let pulumi = Pulumi::from_env();
    let folder = pulumi.folder(url, base).filter(|it| *it != pulumi.user_home)?;
    folder.canonicalize().or_else(|_| std::path::absolute(&folder)).ok()
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Login {
    remote: Option<String>,
    folder: Option<PathBuf>,
}

fn note() -> PathBuf {
    resmon_daemon::home().join("pulumi-login.json")
}

fn configured_url(project: &Project) -> Option<String> {
    variable("PULUMI_BACKEND_URL").or(project.backend_url.clone())
}

/// What to call the backend, unless it is on this machine. The rest of a URL may hold a password.
fn remote(url: Option<String>) -> Option<String> {
    match url.as_ref().map(|url| url.split(':').next().unwrap_or_default()) {
        Some("file") => None,
        Some("http" | "https") => Some(CLOUD.into()),
        Some(scheme) => Some(format!("Pulumi's {scheme} backend")),
        None => variable("PULUMI_ACCESS_TOKEN").map(|_| CLOUD.into()),
    }
}

fn check_store_is_named(globals: &Globals, remote: &str) -> Result<()> {
    let has_variable =
        ["RESMON_ADDR", "RESMON_HOME"].into_iter().any(|name| variable(name).is_some());
    if globals.storage.store.is_some() || has_variable || resmon_daemon::default_socket().exists() {
        return Ok(());
    }
    Err(Failure::invalid(format!(
        "this `pulumi` is resmon, which cannot keep stacks in {remote}, and would keep them on this machine"
    ))
    .hint("name resmon's store with `store` in resmon.yaml, RESMON_STORE or RESMON_ADDR")
    .into())
}

async fn store(globals: &Globals) -> Result<String> {
    Ok(Daemon::with(globals, async |daemon| compat::store_name(&daemon.connection).await).await?)
}

fn user() -> String {
    variable("RESMON_USER").or_else(resmon_daemon::user).unwrap_or("unknown".into())
}
