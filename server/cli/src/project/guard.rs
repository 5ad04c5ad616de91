//! Looks for signs that Pulumi manages a stack. Starting that stack empty would make a second copy
//! of everything in it. Only this machine's files are read.

use std::fs;
use std::path::{Path, PathBuf};

use resmon_model::{Dialect, SpelledStack, StackName};
use serde_json::Value;

use super::Project;
use crate::failure::Failure;
use crate::files;
use crate::text::counted;

/// Where Pulumi's own settings are.
pub struct Pulumi {
    pub user_home: PathBuf,
    pub home: PathBuf,
    pub backend_url: Option<String>,
}

/// What shows that Pulumi manages a stack.
#[derive(Debug, PartialEq)]
pub struct Evidence(String);

impl Pulumi {
    pub fn from_env() -> Self {
        let user_home = std::env::home_dir().unwrap_or_default();
        let home = crate::variable("PULUMI_HOME").map_or(user_home.join(".pulumi"), PathBuf::from);
        Self { user_home, home, backend_url: crate::variable("PULUMI_BACKEND_URL") }
    }

    pub fn manages(&self, project: &Project, stack: &StackName) -> Option<Evidence> {
        let login = read_json(&self.home.join("credentials.json"));
        let current = self.backend_url.as_deref().or(project.backend_url.as_deref());
        let current = current.or(login["current"].as_str());
        let accounts = login["accounts"].as_object().into_iter().flat_map(|all| all.keys());
        let urls = [current, project.backend_url.as_deref(), login["current"].as_str()];
        let urls = urls.into_iter().flatten().chain(accounts.map(String::as_str));
        let mut folders =
            urls.chain(["file://~"]).filter_map(|url| self.folder(url, &project.root));
        folders.find_map(|folder| checkpoint(&folder.join(".pulumi/stacks"), stack)).or_else(|| {
            let remote = current.filter(|url| !url.starts_with("file:"))?;
            // The rest of the address may hold a password.
            let scheme = remote.split_once("://").map_or("remote", |(scheme, _)| scheme);
            let file = self.selection(stack)?;
            Some(Evidence(format!("{} selects it, in a {scheme} backend", file.display())))
        })
    }

    /// The folder of a local backend.
    pub fn folder(&self, url: &str, root: &Path) -> Option<PathBuf> {
        let path = url.strip_prefix("file://")?.split('?').next()?;
        Some(match path.strip_prefix('~') {
            Some(rest) => self.user_home.join(rest.trim_start_matches('/')),
            None => root.join(path),
        })
    }

    /// The file in which Pulumi notes that the stack is the selected one.
    fn selection(&self, stack: &StackName) -> Option<PathBuf> {
        let selects = |path: &PathBuf| {
            let name = path.file_name()?.to_str()?.strip_suffix("-workspace.json")?;
            let (project, _digest) = name.rsplit_once('-')?;
            let workspace = read_json(path);
            let selected =
                SpelledStack::parse(workspace["stack"].as_str()?, project, Dialect::Pulumi);
            Some(selected.ok()?.stack == *stack)
        };
        let files = fs::read_dir(self.home.join("workspaces")).ok()?.flatten();
        files.map(|file| file.path()).find(|path| selects(path) == Some(true))
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&text_or_nothing(path)).unwrap_or_default()
}

fn text_or_nothing(path: &Path) -> String {
    files::read_text(path).ok().flatten().unwrap_or_default()
}

fn checkpoint(stacks: &Path, stack: &StackName) -> Option<Evidence> {
    let names = ["json", "json.gz", "json.zst"].map(|ending| format!("{}.{ending}", stack.stack()));
    let own = names.iter().map(|name| stacks.join(stack.project()).join(name));
    // Old backends keep all projects' stacks in one folder.
    let shared = Some(stacks.join(&names[0])).filter(|path| {
        let urn = format!("urn:pulumi:{}::{}::", stack.stack(), stack.project());
        text_or_nothing(path).contains(&urn)
    });
    own.chain(shared).filter(|path| path.is_file()).find_map(|path| {
        let count =
            fs::read(&path).ok().and_then(|all| resmon_pulumi_state::count_resources(&all).ok());
        let holds = match count {
            Some(0) => return None,
            Some(count) => counted(count, "resource"),
            // A file that cannot be read is no proof of an empty stack.
            None => "its state".into(),
        };
        Some(Evidence(format!("{} holds {holds}", path.display())))
    })
}

impl Evidence {
    pub fn describe(&self, stack: &StackName) -> Failure {
        let name = stack.stack();
        Failure::failed(format!(
            "Pulumi already manages {stack}, and resmon's stack of that name is empty: {}",
            self.0
        ))
        .hint(format!(
            "to take it over: `pulumi stack export --stack {name} --show-secrets | \
             resmon stack import --stack {name} --create`"
        ))
    }

    pub fn refusal(&self, stack: &StackName) -> Failure {
        self.describe(stack).hint(format!(
            "to build a second copy of everything instead: `resmon stack init {}`, or add --create",
            stack.stack()
        ))
    }
}
