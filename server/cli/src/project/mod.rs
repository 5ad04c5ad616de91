//! Projects: what to run, and under which name.

pub mod guard;
mod native;
mod options;
mod pulumi;
#[cfg(test)]
mod tests;
pub mod tree;
mod workspace;

use std::path::{Path, PathBuf};

use resmon_model::{ProviderLock, StackName};
use resmon_proto::v1::ProviderPolicy;
use resmon_pulumi_launch::Runtime;
use resmon_yaml::Field;

pub use options::RunDefaults;
pub use workspace::Workspace;

use crate::config::Declaration;
use crate::failure::{Failure, Result};
use crate::{files, hcl};

#[derive(Debug, Default)]
pub struct Project {
    pub name: String,
    pub root: PathBuf,
    /// `None` for a folder with no project file, which is named after the folder.
    pub file: Option<PathBuf>,
    pub program: Option<Program>,
    pub config: Vec<Declaration>,
    /// Where the stacks' config files are, relative to the root.
    pub config_folder: PathBuf,
    pub policies: Vec<ProviderPolicy>,
    pub conflict_patterns: Vec<String>,
    /// As `--refresh`.
    pub refresh: Option<bool>,
    pub defaults: RunDefaults,
    /// For Pulumi programs and plugins.
    pub organization: Option<String>,
    pub plugins: Vec<LocalPlugin>,
    /// The other `packages` of a `Pulumi.yaml`, which `resmon install` fetches.
    pub packages: Vec<resmon_install::Request>,
    /// The range of Pulumi's releases that may run the program. Empty for any.
    pub pulumi_versions: String,
    /// Where Pulumi keeps this project's state.
    pub backend_url: Option<String>,
    /// Where resmon does, unless the user says otherwise. It holds no password.
    pub store: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Program {
    /// A program that uses one of resmon's SDKs, and its arguments.
    Command(Vec<String>),
    Pulumi {
        runtime: Runtime,
        main: Option<String>,
    },
    /// The Terraform configuration in the project's folder.
    Hcl {
        /// Whether a project file says so. Otherwise the files are merely there.
        declared: bool,
    },
}

/// A Pulumi provider that the project brings along.
#[derive(Debug, PartialEq)]
pub struct LocalPlugin {
    pub name: String,
    pub path: PathBuf,
    pub version: Option<String>,
}

impl Project {
    /// That of the folder which the command runs in.
    pub fn here() -> Result<Self> {
        Self::find(&current_folder()?)
    }

    /// The project of `folder` or of the nearest folder above it that has one.
    pub fn find(folder: &Path) -> Result<Self> {
        for root in folder.ancestors() {
            if let Some(project) = Self::load(root)? {
                return Ok(project.or_hcl());
            }
        }
        Ok(Self { name: name_after(folder), root: folder.into(), ..Self::default() }.or_hcl())
    }

    /// The one whose root this very folder is, if it has something to run.
    pub fn at(folder: &Path) -> Result<Option<Self>> {
        if !is_in(folder) {
            return Ok(None);
        }
        Ok(Some(Self::find(folder)?).filter(|it| it.root == folder && it.program.is_some()))
    }

    fn or_hcl(mut self) -> Self {
        if self.program.is_none() && hcl::has_files(&self.root) {
            self.program = Some(Program::Hcl { declared: false });
        }
        self
    }

    fn load(root: &Path) -> Result<Option<Self>> {
        let read = |stem| find_yaml(root, stem).map(|path| files::read_yaml(&path)).transpose();
        let ours = read("resmon")?.flatten();
        let has = |key| ours.as_ref().is_some_and(|file| file.root.get(key).is_some());
        let theirs =
            if has("command") || has("runtime") { None } else { read("Pulumi")?.flatten() };
        let base = theirs.map(|file| pulumi::read(root, &file)).transpose()?;
        match ours {
            Some(file) => Ok(Some(native::read(root, &file, base)?)),
            None => Ok(base),
        }
    }

    pub fn is_pulumi(&self) -> bool {
        matches!(self.program, Some(Program::Pulumi { .. }))
    }

    pub fn is_hcl(&self) -> bool {
        matches!(self.program, Some(Program::Hcl { .. }))
    }

    /// Whether its file says what to run. If not, its program may be given on the command line.
    pub fn names_program(&self) -> bool {
        !matches!(self.program, None | Some(Program::Hcl { declared: false }))
    }

    /// Its `resmon.lock`, as text and as what that says.
    pub fn lock(&self) -> Result<Option<(String, ProviderLock)>> {
        let Some(text) = files::read_text(&self.root.join(ProviderLock::FILE))? else {
            return Ok(None);
        };
        let lock = ProviderLock::parse(text.as_bytes()).map_err(Failure::invalid)?;
        Ok(Some((text, lock)))
    }

    /// The stack's config file, which need not exist.
    pub fn config_file(&self, stack: &StackName) -> PathBuf {
        let folder = self.root.join(&self.config_folder);
        let tools = if self.is_pulumi() { ["Pulumi", "resmon"] } else { ["resmon", "Pulumi"] };
        let stems = tools.map(|tool| format!("{tool}.{}", stack.stack()));
        let existing = stems.iter().find_map(|stem| find_yaml(&folder, stem));
        // Pulumi looks for a stack's file under its project file's ending.
        let own =
            self.file.as_ref().filter(|_| self.is_pulumi()).and_then(|it| it.extension()?.to_str());
        existing.unwrap_or_else(|| folder.join(format!("{}.{}", stems[0], own.unwrap_or("yaml"))))
    }
}

/// Whether this very folder has a project's files.
pub fn is_in(folder: &Path) -> bool {
    find_yaml(folder, "resmon").or(find_yaml(folder, "Pulumi")).is_some() || hcl::has_files(folder)
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|error| Failure::unreadable(Path::new("."), error))
}

fn find_yaml(folder: &Path, stem: &str) -> Option<PathBuf> {
    let endings = ["yaml", "yml"].into_iter().chain(stem.starts_with("Pulumi").then_some("json"));
    endings
        .map(|ending| folder.join(format!("{stem}.{ending}")))
        .find(|path| path.symlink_metadata().is_ok())
}

fn read_name(field: Field) -> resmon_yaml::Result<String> {
    let name = field.text()?;
    StackName::new(name, "dev").map_err(|error| field.error(error))?;
    Ok(name.into())
}

pub fn name_after(folder: &Path) -> String {
    let name = folder.file_name().map_or("root".into(), |name| name.to_string_lossy());
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' };
    name.chars().map(allowed).take(100).collect()
}
