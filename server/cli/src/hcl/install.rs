//! `resmon install` for a configuration. `resmon-hcl` fetches the modules and writes the lock file,
//! and the providers are fetched in between.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};

use resmon_install::terraform::{Need, Outcome, Project};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::evaluator::{Evaluator, Options};
use super::folder::data_folder;
use super::variables::Variables;
use crate::args::InstallArgs;
use crate::context::Context;
use crate::failure::{Exit, Failure, Result};
use crate::plugins;

#[derive(Deserialize)]
struct Needs {
    providers: Vec<Need>,
}

pub async fn install(context: &Context, args: &InstallArgs) -> Result<()> {
    let root = &context.project.root;
    let variables = Variables::read(&args.variables.0, root)?;
    let options = Options { variables: variables.sources.clone(), ..Options::default() };
    let evaluator = Evaluator::find(root).await?;

    let mut modules = evaluator.command("install", &options);
    modules.args(args.upgrade.then_some("--upgrade"));
    if !context.interactive {
        modules.env("GIT_TERMINAL_PROMPT", "0");
    }
    let answer = converse(modules, b"", "no provider was installed").await?;
    let needs: Needs = serde_json::from_slice(&answer).map_err(|cause| {
        // Serde quotes what it cannot read, which may be a token.
        Failure::failed(format!("cannot read what resmon-hcl says, at column {}", cause.column()))
    })?;

    let outcomes = providers(root, &needs.providers, args.upgrade).await?;
    let mut entries = Vec::new();
    for (need, Outcome { installation, hashes }) in needs.providers.iter().zip(&outcomes) {
        plugins::announce(&need.source, installation);
        entries.extend(installation.plugin.version.as_ref().map(|version| {
            json!({
                "source": need.source,
                "version": version.to_string(),
                "constraints": need.constraints,
                "hashes": hashes,
            })
        }));
    }
    let entries = json!({"providers": entries}).to_string();
    converse(evaluator.command("lock", &options), entries.as_bytes(), "nothing was locked").await?;
    Ok(())
}

async fn providers(root: &Path, needs: &[Need], upgrade: bool) -> Result<Vec<Outcome>> {
    let project = Project {
        home: resmon_daemon::home(),
        search_path: plugins::search_path(root),
        initialized: root.join(data_folder()).join("providers"),
        upgrade,
        listener: &plugins::show,
    };
    project.install(needs).await.map_err(Failure::failed)
}

/// Gives the command's output. What it has to tell the user, it tells them itself.
async fn converse(mut command: Command, input: &[u8], otherwise: &str) -> Result<Vec<u8>> {
    let run = async {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        if let Some(mut pipe) = child.stdin.take() {
            // If it has ended already, its status says why.
            pipe.write_all(input).await.ok();
        }
        child.wait_with_output().await
    };
    let unrun = |error: io::Error| Failure::failed(format!("cannot run resmon-hcl: {error}"));
    let Output { status, stdout, .. } = run.await.map_err(unrun)?;
    match status.code() {
        Some(0) => Ok(stdout),
        Some(1) => Err(Failure::failed(otherwise)),
        Some(130) => Err(Failure::new(Exit::Cancelled, format!("interrupted: {otherwise}"))),
        _ => Err(Failure::failed(format!("resmon-hcl failed, so {otherwise}: {status}"))),
    }
}
