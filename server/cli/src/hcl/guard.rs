//! Looks for signs that Terraform or OpenTofu manages a configuration. Starting its stack empty
//! would make a second copy of everything. Only this machine's files are read.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::evaluator::{Backend, Evaluator};
use super::workspace::{self, BackendNote, DEFAULT, STATE};
use crate::context::Context;
use crate::failure::Failure;
use crate::files;
use crate::hints::{flag, path_text};
use crate::text::counted;

pub struct Evidence {
    sign: String,
    /// `None` if the state is not in a file here.
    file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct State {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    mode: String,
    instances: Vec<IgnoredAny>,
}

impl Evidence {
    /// For a command that has no variables to give, and so may not learn of the backend.
    pub async fn seek(context: &Context) -> Option<Self> {
        let backend = match Evaluator::find(&context.project.root).await {
            Ok(evaluator) => evaluator.backend().await,
            Err(_) => None,
        };
        Self::find(context, backend.as_ref())
    }

    pub(super) fn find(context: &Context, backend: Option<&Backend>) -> Option<Self> {
        let root = &context.project.root;
        let remote = |sign| Some(Self { sign, file: None });
        let mut paths = Vec::new();
        match backend {
            Some(Backend { kind, at, .. }) if kind == "cloud" => {
                return remote(format!("{at} has a `cloud` block"));
            }
            Some(Backend { kind, at, .. }) if kind != "local" => {
                return remote(format!("{at} keeps its state in the backend `{kind}`"));
            }
            Some(Backend { path, .. }) => {
                paths.push(root.join(path.as_deref().filter(|it| !it.is_empty()).unwrap_or(STATE)));
            }
            None => {}
        }
        let is_elsewhere = paths.first().is_some_and(|path| !path.exists());

        let note = BackendNote::read(root);
        if let Some(kind) = note.remote_kind() {
            return remote(format!("{} names the backend `{kind}`", note.file.display()));
        }
        let workspaces = note.workspaces();
        let likeliest = [context.stack.stack(), &workspace::selected(root)];
        paths.splice(0..0, likeliest.map(|name| workspaces.join(name).join(STATE)));
        paths.extend(note.path());
        paths.push(root.join(STATE));
        let others = fs::read_dir(workspaces).into_iter().flatten().flatten();
        paths.extend(others.map(|workspace| workspace.path().join(STATE)));

        paths.into_iter().find_map(Self::in_file).or_else(|| {
            let at = &backend.filter(|_| is_elsewhere)?.at;
            remote(format!("{at} has a `backend` block, whose state is not on this machine"))
        })
    }

    fn in_file(path: PathBuf) -> Option<Self> {
        path.symlink_metadata().ok()?;
        let holds = match count_resources(&path) {
            Some(0) => return None,
            Some(count) => counted(count, "resource"),
            // One that is encrypted, old or damaged is no proof of an empty state.
            None => "its state".into(),
        };
        Some(Self { sign: format!("{} holds {holds}", path.display()), file: Some(path) })
    }

    pub fn describe(&self, context: &Context) -> Failure {
        let mut import =
            format!("resmon stack import {} --create", flag("--stack", &context.argument()));
        let root = &context.project.root;
        let selected = workspace::selected(root);
        let meant = match &self.file {
            Some(file) => workspace::of_file(root, file).unwrap_or(DEFAULT.into()),
            None => selected.clone(),
        };
        if meant != DEFAULT || selected != DEFAULT {
            import += &format!(" {}", flag("--workspace", &meant));
        }
        let command = match &self.file {
            Some(file) => {
                let file = file.strip_prefix(&context.folder).unwrap_or(file);
                format!("{import} {}", flag("--file", &path_text(file)))
            }
            None => format!("tofu state pull | {import}"),
        };
        Failure::failed(format!(
            "Terraform or OpenTofu already manages this configuration, and the stack {} is \
             empty: {}",
            context.stack, self.sign
        ))
        .hint(format!("to take it over: `{command}`"))
    }

    pub fn refusal(&self, context: &Context) -> Failure {
        self.describe(context).hint(format!(
            "to start empty, and build a second copy of whatever exists: `resmon stack init {}`, \
             or add --create",
            context.argument()
        ))
    }
}

fn count_resources(path: &Path) -> Option<usize> {
    let text = files::read_text(path).ok()??;
    // A move to another backend leaves the file empty.
    if text.trim().is_empty() {
        return Some(0);
    }
    let resources = serde_json::from_str::<State>(&text).ok()?.resources;
    Some(resources.iter().filter(|it| it.mode != "data").map(|it| it.instances.len()).sum())
}
