//! Which of Terraform's workspaces a state is of, which the state itself does not say.

use std::path::{self, Path, PathBuf};

use serde_json::Value as Json;

use super::folder::data_folder;
use crate::files;

pub const DEFAULT: &str = "default";
pub const STATE: &str = "terraform.tfstate";
const WORKSPACES: &str = "terraform.tfstate.d";

/// What `tofu init` has noted of the backend, with the settings that its command line gave.
pub struct BackendNote<'a> {
    root: &'a Path,
    pub file: PathBuf,
    json: Json,
}

impl<'a> BackendNote<'a> {
    pub fn read(root: &'a Path) -> Self {
        let file = root.join(data_folder()).join(STATE);
        Self { root, json: files::read_note(&file).unwrap_or_default(), file }
    }

    pub fn remote_kind(&self) -> Option<&str> {
        self.json["backend"]["type"].as_str().filter(|kind| *kind != "local")
    }

    /// Of the default workspace's file, if one is set.
    pub fn path(&self) -> Option<PathBuf> {
        self.setting("path")
    }

    /// It has a folder for each workspace but the default.
    pub fn workspaces(&self) -> PathBuf {
        self.setting("workspace_dir").unwrap_or(self.root.join(WORKSPACES))
    }

    fn setting(&self, name: &str) -> Option<PathBuf> {
        self.json["backend"]["config"][name].as_str().map(|it| self.root.join(it))
    }
}

/// The one that `tofu state pull` would print here.
pub fn selected(root: &Path) -> String {
    let noted = || files::read_text(&root.join(data_folder()).join("environment")).ok()?;
    let name = crate::variable("TF_WORKSPACE").filter(|it| !it.is_empty()).or_else(noted);
    name.as_deref().map(str::trim).filter(|it| !it.is_empty()).unwrap_or(DEFAULT).into()
}

/// `None` unless the file is where the local backend keeps a workspace.
pub fn of_file(root: &Path, file: &Path) -> Option<String> {
    let (note, file) = (BackendNote::read(root), path::absolute(file).ok()?);
    let is_same =
        |a: &Path, b: &Path| a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b));
    let folder = file.parent()?;
    if folder.parent().is_some_and(|it| it.ends_with(WORKSPACES) || is_same(it, &note.workspaces()))
    {
        return Some(folder.file_name()?.to_str()?.into());
    }
    let default = note.path().unwrap_or(root.join(STATE));
    (note.remote_kind().is_none() && is_same(&file, &default)).then(|| DEFAULT.into())
}
