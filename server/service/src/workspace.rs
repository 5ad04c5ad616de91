//! Where providers run, and how much a client on TCP may say about that.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use resmon_model::ProviderLock;
use resmon_provider::ProjectPlugin;
use wildmatch::WildMatch;

use crate::{Caller, Error, ErrorKind, Result};

/// No variable that starts with one of these reaches a provider.
const WITHHELD_VARIABLES: [&str; 9] = [
    "RESMON_TOKEN",
    "RESMON_PASSPHRASE",
    "RESMON_KEY",
    "RESMON_NEW_PASSPHRASE",
    "RESMON_STORE",
    "RESMON_TICKET",
    "RESMON_TLS_KEY",
    "RESMON_CONFIG_PASSPHRASE",
    "PULUMI_CONFIG_PASSPHRASE",
];

/// Where a run's providers run, and are looked for.
pub struct Workspace {
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub plugins: Vec<ProjectPlugin>,
}

/// What a client on TCP has for its providers.
pub struct Job {
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
}

/// What the daemon accepts of a [`Job`].
#[derive(Clone, Default)]
pub struct JobPolicy {
    /// With no symbolic link in it.
    pub root: Option<PathBuf>,
    pub variables: VariablePatterns,
}

#[derive(Clone, Debug, Default)]
pub struct VariablePatterns(Vec<WildMatch>);

impl Workspace {
    /// What the caller has asked for if it is local, and otherwise the daemon's own.
    pub(crate) fn of(caller: &Caller, asked: Option<Self>) -> Result<Self> {
        let mut workspace = asked.filter(|_| caller.is_local()).unwrap_or_else(Self::own);
        if !(workspace.directory.is_absolute() && workspace.directory.is_dir()) {
            return Err(Error::invalid(format!(
                "the workspace {:?} is not the absolute path of a folder that the daemon can see",
                workspace.directory
            )));
        }
        let withheld = |name: &str| WITHHELD_VARIABLES.iter().any(|start| name.starts_with(start));
        workspace.environment.retain(|name, _| !withheld(name));
        Ok(workspace)
    }

    pub(crate) fn own() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self {
            directory: env::current_dir().unwrap_or_else(|_| "/".into()),
            environment: env::vars_os().filter_map(text).collect(),
            plugins: Vec::new(),
        }
    }

    /// The `resmon.lock` in its folder, if there is one.
    pub(crate) fn lock(&self) -> Result<Option<Arc<ProviderLock>>> {
        let path = self.directory.join(ProviderLock::FILE);
        match std::fs::read(&path) {
            Ok(bytes) => Ok(Some(Arc::new(ProviderLock::parse(&bytes).map_err(Error::invalid)?))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::invalid(format!("cannot read {}: {error}", path.display()))),
        }
    }
}

impl JobPolicy {
    /// Lays a job over the daemon's own workspace. Says whether providers run in the job's folder.
    pub(crate) fn admit(&self, job: Job, workspace: &mut Workspace) -> Result<bool> {
        if let Some(name) = job.environment.keys().find(|name| !self.variables.matches(name)) {
            return Err(Error::new(
                ErrorKind::Denied,
                format!(
                    "the daemon does not take the variable {name:?} from a job. Take it out of \
                     RESMON_JOB_ENV here, or add it to the daemon's --job-env"
                ),
            ));
        }
        // Half of one login and half of another would be neither.
        for pattern in &self.variables.0 {
            if job.environment.keys().any(|name| pattern.matches(name)) {
                workspace.environment.retain(|name, _| !pattern.matches(name));
            }
        }
        workspace.environment.extend(job.environment);
        match job.directory.canonicalize() {
            Ok(directory) if self.covers(&directory) => {
                workspace.environment.insert("PWD".into(), directory.display().to_string());
                workspace.directory = directory;
                Ok(true)
            }
            Err(cause) if self.covers(&job.directory) => Err(Error::refused(format!(
                "the daemon cannot see the job's folder {:?}: {cause}. Mount it there under the \
                 same path",
                job.directory
            ))),
            _ => Ok(false),
        }
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.root.as_ref().is_some_and(|root| path.starts_with(root))
    }
}

impl VariablePatterns {
    /// Reads names with commas between them, in which `*` stands for any text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
        let pattern = |name: &str| match name.starts_with(['*', '?']) {
            true => {
                Err(format!("`{name}` could match PATH and the like: write a prefix, as in AWS_*"))
            }
            false => Ok(WildMatch::new(name)),
        };
        names.map(pattern).collect::<Result<_, _>>().map(Self)
    }

    /// resmon's own say which binaries run, or are secrets that no provider gets.
    pub fn matches(&self, name: &str) -> bool {
        !name.starts_with("RESMON_") && self.0.iter().any(|pattern| pattern.matches(name))
    }
}
