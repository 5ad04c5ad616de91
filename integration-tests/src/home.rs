//! A private `RESMON_HOME`, and the command line that uses it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use tempfile::TempDir;

use crate::{Exit, plugin_path, resmon_bin, run, temp_dir};

/// Variables that could lead a test to the developer's own daemon, state or cloud.
const FOREIGN_PREFIXES: [&str; 9] =
    ["RESMON_", "PULUMI_", "AWS_", "AZURE_", "GOOGLE_", "VAULT_", "KUBE", "PG", "TF_"];

/// Clones share the same folders.
#[derive(Clone)]
pub struct Home(Arc<TempDir>);

impl Default for Home {
    fn default() -> Self {
        Self::new()
    }
}

impl Home {
    pub fn new() -> Self {
        let home = Self(Arc::new(temp_dir()));
        fs::create_dir(home.work()).unwrap();
        home
    }

    /// `RESMON_HOME`. It does not exist until resmon makes it.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("home")
    }

    /// Where commands and providers run.
    pub fn work(&self) -> PathBuf {
        self.0.path().join("work")
    }

    /// Writes a file under [`Home::work`], with the folders on its way.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Makes a folder under [`Home::work`] with a `resmon.yaml`.
    pub fn project(&self, name: &str, command: &[&str]) -> PathBuf {
        let manifest = format!("name: {name}\ncommand: {}\n", serde_json::Value::from(command));
        self.write(Path::new(name).join("resmon.yaml"), manifest);
        self.work().join(name)
    }

    /// Runs `resmon` to its end. It uses this home's [`Daemon`](crate::Daemon) if one is running.
    pub fn resmon(&self, arguments: &[&str]) -> Exit {
        run(self.command().args(arguments))
    }

    /// `resmon`, to adjust and pass to [`run`] or [`Service::spawn`](crate::Service::spawn).
    pub fn command(&self) -> Command {
        self.command_for(resmon_bin())
    }

    /// The same, with the key `test` for the S3 and KMS servers of the tests.
    pub fn command_with_aws(&self) -> Command {
        let mut command = self.command();
        command.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
        command.env("AWS_REGION", "us-east-1").env("HOME", self.work());
        command
    }

    /// Any program, in the same folder and environment.
    pub fn command_for(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if FOREIGN_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.envs(self.variables()).current_dir(self.work());
        command
    }

    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let text = |path: PathBuf| path.display().to_string();
        let variables = [
            ("RESMON_HOME", text(self.path())),
            ("RESMON_PLUGIN_PATH", text(plugin_path())),
            ("PULUMI_HOME", text(self.0.path().join("pulumi"))),
            ("XDG_STATE_HOME", text(self.0.path().join("user-state"))),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("CHECKPOINT_DISABLE", "1".into()),
        ];
        variables.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }
}
