//! What resmon remembers about one checkout of a project, under `RESMON_HOME`.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Project;
use crate::failure::{Failure, Result};
use crate::files;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    #[serde(skip)]
    path: PathBuf,
    /// The stack that commands use when none is named.
    pub selected: Option<String>,
    /// Stacks that the user has asked to start empty, whatever Pulumi or Terraform holds.
    pub started_afresh: BTreeSet<String>,
    /// False in a file from before each stack had its own list of owners.
    pub lists_owners: bool,
    /// `resmon new` has made the project here, and it has yet to be deployed.
    pub is_new: bool,
}

impl Workspace {
    pub fn open(home: &Path, project: &Project) -> Result<Self> {
        let digest = hex::encode(&Sha256::digest(project.root.as_os_str().as_bytes())[..16]);
        let path = home.join("workspaces").join(format!("{}-{digest}.json", project.name));
        let Some(text) = files::read_text(&path)? else {
            return Ok(Self { path, lists_owners: true, ..Self::default() });
        };
        match serde_json::from_str(&text) {
            Ok(workspace) => Ok(Self { path, ..workspace }),
            Err(problem) => Err(Failure::unreadable(&path, problem)
                .hint("remove it, and choose a stack again with `resmon stack select STACK`")),
        }
    }

    /// Whether resmon has been used in this folder before.
    pub fn is_known(&self) -> bool {
        self.path.exists()
    }

    pub fn save(&self) -> Result<()> {
        files::write_note(&self.path, self)
    }
}
