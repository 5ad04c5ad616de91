//! Finding and running a language's tools.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use resmon_scratch::Folder;
use tokio::process::Command;

use crate::{Environment, LaunchError, Result};

/// An executable and its arguments.
#[derive(Clone, Debug)]
pub struct Line {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Line {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), arguments: Vec::new() }
    }

    /// Looks `name` up in the environment's `PATH`, which need not be this process's.
    pub fn on_path(name: &str, environment: &Environment) -> Result<Self> {
        let folders = std::env::split_paths(environment.get("PATH").map_or("", String::as_str));
        let found = folders.map(|folder| folder.join(name)).find(|file| is_executable(file));
        found
            .and_then(|file| std::path::absolute(file).ok())
            .map(Self::new)
            .ok_or_else(|| LaunchError::MissingTool(name.into()))
    }

    pub fn arg(mut self, argument: impl Into<OsString>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    pub fn command(&self, directory: &Path, environment: &Environment) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(directory).stdin(Stdio::null());
        command.env_clear().envs(environment);
        command
    }

    /// Runs the tool to its end, and returns what it printed.
    pub async fn run(&self, directory: &Path, environment: &Environment) -> Result<String> {
        let output = (self.command(directory, environment).kill_on_drop(true).output().await)
            .map_err(LaunchError::io(format!("run {}", self.program.display())))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        if output.status.success() {
            return Ok(printed.trim().into());
        }
        let name = self.program.file_name().unwrap_or_default().to_string_lossy();
        let action = self.arguments.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        Err(LaunchError::ToolFailed {
            command: format!("{name} {action}"),
            status: output.status.to_string(),
            output: format!("{printed}{}", String::from_utf8_lossy(&output.stderr)).trim().into(),
        })
    }
}

pub fn is_executable(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// The nearest `name` in `folder` or above it.
pub fn find_upwards(folder: &Path, name: &str) -> Option<PathBuf> {
    folder.ancestors().map(|place| place.join(name)).find(|file| file.exists())
}

/// A private folder for bootstraps and builds, removed when dropped.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    _folder: Folder,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let make = || {
            let folder = Folder::new()?;
            // Node knows a file by its real path.
            Ok(Self { path: folder.path().canonicalize()?, _folder: folder })
        };
        make().map_err(LaunchError::io("make a temporary folder"))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let file = self.file(name);
        fs::write(&file, text).map_err(LaunchError::io(format!("write {}", file.display())))?;
        Ok(file)
    }
}
