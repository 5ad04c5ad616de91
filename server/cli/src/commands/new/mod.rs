//! `resmon new`: writes a project, and overwrites nothing.

mod node;

use std::fs;
use std::path::{self, Path};
use std::process::Stdio;

use resmon_model::StackName;
use resmon_templates::{Files, go_sdk, project, python_sdk, rust_sdk};
use tokio::process::Command;

use crate::args::{NewArgs, Template};
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::hints::{path_text, quote};
use crate::project::{self, Project, Workspace, name_after};
use crate::{terminal, wheel};

const ELSEWHERE: &str = "to start one in a new folder, run `resmon new LANGUAGE FOLDER`";
const GITIGNORE: &str = ".gitignore";

pub async fn run(NewArgs { language, folder, name }: NewArgs) -> Result<()> {
    let root = folder.as_deref().unwrap_or(Path::new("."));
    let root = (root.canonicalize().or_else(|_| path::absolute(root)))
        .map_err(|error| Failure::unreadable(root, error))?;
    let from_folder = Some(name_after(&root)).filter(|it| it.contains(char::is_alphanumeric));
    let name = name.or(from_folder).ok_or_else(|| {
        Failure::invalid("the folder's name has no ASCII letter or digit to name the project with")
            .hint("add --name NAME")
    })?;
    StackName::new(&name, "dev")?;
    // A new program would take the project's stacks over, and delete what is in them.
    if project::is_in(&root) {
        return Err(
            Failure::invalid(format!("{} has a project already", root.display())).hint(ELSEWHERE)
        );
    }
    let steps = match language {
        Template::Python => python(&root, &name).await?,
        Template::Typescript => node::make(&root, project("typescript", &name)).await?,
        Template::Go => {
            write(&root, [project("go", &name), go_sdk()])?;
            vec!["go test"]
        }
        Template::Rust => {
            write(&root, [project("rust", &name), rust_sdk()])?;
            vec!["cargo test"]
        }
        Template::Hcl => {
            write(&root, [project("hcl", &name)])?;
            vec!["sh test.sh"]
        }
    };
    note_as_new(&root)?;
    terminal::note(format!(
        "Made the project {name} in {}. To test and deploy it:",
        root.display()
    ));
    let enter = folder.map(|folder| format!("cd {}", quote(&path_text(&folder))));
    for step in enter.as_deref().into_iter().chain(steps).chain(["resmon up"]) {
        terminal::note(format!("  {step}"));
    }
    Ok(())
}

/// For the guard against taking another project's stacks.
fn note_as_new(root: &Path) -> Result<()> {
    // Runs know a folder by its real path.
    let root = root.canonicalize().map_err(|error| Failure::unreadable(root, error))?;
    let mut workspace = Workspace::open(&resmon_daemon::home(), &Project::find(&root)?)?;
    workspace.is_new = true;
    workspace.save()
}

/// Gives the commands that lead to a passed test.
async fn python(root: &Path, name: &str) -> Result<Vec<&'static str>> {
    let sdk = if has_python_sdk(Path::new("/")).await { Files::new() } else { python_sdk() };
    write(root, [project("python", name), sdk])?;
    let mut steps = Vec::new();
    if !has_python_sdk(root).await {
        steps.extend([
            "python3 -m venv .venv",
            ". .venv/bin/activate",
            "pip install -r requirements.txt",
        ]);
    }
    steps.push("python3 -m unittest");
    Ok(steps)
}

/// Whether a program in this folder could import it, and all that it needs.
async fn has_python_sdk(folder: &Path) -> bool {
    let mut python = Command::new("python3");
    python
        .args(["-B", "-c", "import resmon.testing"])
        .current_dir(folder)
        .envs(wheel::search_path());
    let status = python.stdin(Stdio::null()).stderr(Stdio::null()).status().await;
    status.is_ok_and(|status| status.success())
}

/// Writes all of the files or, if one is in the way, none. A `.gitignore` is added to.
fn write<const N: usize>(root: &Path, parts: [Files; N]) -> Result<()> {
    let mut new: Files = parts.into_iter().flatten().collect();
    let mut taken: Vec<_> = (new.keys().filter(|path| *path != GITIGNORE))
        .map(|path| path.split('/').next().unwrap_or(path))
        .filter(|top| root.join(top).symlink_metadata().is_ok())
        .collect();
    taken.dedup();
    if !taken.is_empty() {
        return Err(Failure::invalid(format!(
            "{} has {} already",
            root.display(),
            taken.join(", ")
        ))
        .hint(ELSEWHERE));
    }
    if let (Some(old), Some(ours)) =
        (files::read_text(&root.join(GITIGNORE))?, new.get_mut(GITIGNORE))
    {
        let added = ours.lines().filter(|line| old.lines().all(|known| known != *line));
        let added: String = added.map(|line| format!("{line}\n")).collect();
        let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
        *ours = format!("{old}{gap}{added}");
    }
    for (path, text) in new {
        let path = root.join(path);
        let folder = path.parent().unwrap_or(root);
        fs::create_dir_all(folder).map_err(|error| Failure::unwritable(folder, error))?;
        files::write(&path, text.as_bytes(), Readers::Anyone)?;
    }
    Ok(())
}
