//! `resmon-hcl`: finding it, and what it tells of a configuration without a daemon.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::{env, path};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::stack::Stack;
use crate::failure::{Failure, Result};
use crate::terminal::Stream;
use crate::text::{Line, prose};

const NAME: &str = "resmon-hcl";
/// Of the terms between the two programs, which are [`Options`], [`Stack`] and [`Inspection`].
const VERSION: &str = "1";
const OPTIONS: &str = "RESMON_HCL_OPTIONS";

pub struct Evaluator {
    path: PathBuf,
    root: PathBuf,
}

#[derive(Default, Serialize)]
pub struct Options {
    /// The last wins.
    pub variables: Vec<Source>,
    /// What `plantimestamp()` gives.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub started: String,
    pub destroys: bool,
    pub targets: Vec<String>,
    pub excludes: Vec<String>,
    pub skips_preview: bool,
    /// The inspection's `digest`, so that a pass can tell if the files have changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inspected: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Flag(String),
    File(String),
}

/// What the daemon has to know before the program runs. Go writes an empty list as null.
#[derive(Deserialize)]
pub struct Inspection {
    pub backend: Option<Backend>,
    pub protects: Option<Vec<String>>,
    pub forgets: Option<Vec<String>>,
    pub before_delete: Option<Vec<String>>,
    /// Of those three, and of the files of all modules.
    pub digest: Option<String>,
    /// The names of the variables that are.
    pub ephemeral: Option<Vec<String>>,
    /// The type of each `provider` block that has settings.
    pub providers: Option<Vec<String>>,
    /// Those given, and what they depend on.
    pub targets: Option<Vec<String>>,
    /// Those given, and what depends on them.
    pub excludes: Option<Vec<String>>,
}

/// A `backend` or `cloud` block.
#[derive(Deserialize)]
pub struct Backend {
    pub kind: String,
    /// The local backend's.
    pub path: Option<String>,
    /// The block's file and line.
    pub at: String,
}

impl Evaluator {
    /// The one beside this program, or else on `PATH`, for the configuration in `root`.
    pub async fn find(root: &Path) -> Result<Self> {
        let own = env::current_exe().and_then(|own| own.canonicalize()).unwrap_or_default();
        let beside = own.parent().unwrap_or(Path::new("/"));
        let search = env::var_os("PATH").unwrap_or_default();
        // A relative folder would let a checkout bring a program of this name along.
        let folders = env::split_paths(&search).filter(|folder| folder.is_absolute());
        let mut paths = [beside.to_owned()].into_iter().chain(folders).map(|it| it.join(NAME));
        let Some(path) = paths.find(|path| is_executable(path)) else {
            return Err(Failure::invalid(format!(
                "a Terraform configuration needs `{NAME}`, which is neither in {} nor on PATH",
                beside.display()
            ))
            .hint(how_to_build(&beside.join(NAME))));
        };
        let evaluator = Self { path, root: path::absolute(root).unwrap_or(root.into()) };
        let answer = evaluator.ask(evaluator.command("version", &Options::default()), &[]).await?;
        if !answer.status.success() || answer.stdout.trim_ascii() != VERSION.as_bytes() {
            let path = &evaluator.path;
            return Err(Failure::invalid(format!(
                "{} is not of this release of resmon, which needs its version {VERSION}",
                path.display()
            ))
            .hint(how_to_build(path)));
        }
        Ok(evaluator)
    }

    /// Runs in the configuration's folder, with none of resmon's own secrets.
    pub fn command(&self, verb: &str, options: &Options) -> Command {
        let mut command = Command::new(&self.path);
        command.arg(verb).current_dir(&self.root).env("PWD", &self.root).stdin(Stdio::null());
        command.env(OPTIONS, serde_json::to_string(options).unwrap_or_default());
        command.envs(super::plugin_path(&self.root));
        crate::run::withhold_own_variables(&mut command);
        command
    }

    /// Shows what is wrong with the configuration, if anything is.
    pub async fn inspect(&self, options: &Options, stack: &Stack) -> Result<Inspection> {
        // A stack's config may be too large for the environment.
        let input = serde_json::to_vec(stack).unwrap_or_default();
        let answer = self.ask(self.command("inspect", options), &input).await?;
        if answer.status.success() {
            return self.read(&answer);
        }
        let said = prose(&String::from_utf8_lossy(&answer.stderr));
        Stream::Err.say(&said.iter().map(Line::plain).collect::<Vec<_>>());
        Err(match answer.status.code() {
            Some(1) => Failure::invalid("the configuration has errors, so nothing was changed"),
            _ => Failure::failed(format!("{} failed: {}", self.path.display(), answer.status)),
        })
    }

    /// `None` also where the configuration cannot be read.
    pub async fn backend(&self) -> Option<Backend> {
        let answer = self.ask(self.command("inspect", &Options::default()), &[]).await.ok()?;
        self.read::<Inspection>(&answer).ok()?.backend
    }

    /// The folders that these name as modules. One that ends in `*` stands for all beside it.
    pub async fn calls(&self, folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let input = serde_json::to_vec(folders).map_err(Failure::failed)?;
        let answer = self.ask(self.command("calls", &Options::default()), &input).await?;
        Ok(self.read::<Option<_>>(&answer)?.unwrap_or_default())
    }

    fn read<T: DeserializeOwned>(&self, answer: &Output) -> Result<T> {
        serde_json::from_slice(&answer.stdout).map_err(|cause| {
            Failure::failed(format!("cannot read what {} says: {cause}", self.path.display()))
                .hint(how_to_build(&self.path))
        })
    }

    async fn ask(&self, command: Command, input: &[u8]) -> Result<Output> {
        output_for(command, input).await.map_err(|error| {
            let failure = Failure::failed(format!("cannot run {}: {error}", self.path.display()));
            match error.kind() {
                std::io::ErrorKind::ArgumentListTooLong => {
                    failure.hint("give long values in a file, with --var-file")
                }
                _ => failure.hint(how_to_build(&self.path)),
            }
        })
    }
}

async fn output_for(mut command: Command, input: &[u8]) -> std::io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it has ended without reading, its output says why.
        _ = stdin.write_all(input).await;
    }
    child.wait_with_output().await
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

fn how_to_build(place: &Path) -> String {
    let place = crate::hints::quote(&place.display().to_string());
    format!("to build it, with Go, in a clone of resmon: `go build -C client-sdk/hcl -o {place}`")
}
