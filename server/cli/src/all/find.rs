//! The projects under a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};
use crate::hcl;
use crate::project::{Project, tree};

/// Sorted by name.
pub async fn projects(top: &Path) -> Result<Vec<Project>> {
    let mut found = Vec::new();
    for entry in tree::walk(top).hidden(true).build() {
        // What cannot be listed may hold a reader of what this run is about to delete.
        let entry = entry.map_err(|why| Failure::unreadable(top, why).hint(tree::HOW_TO_IGNORE))?;
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            found.extend(Project::at(entry.path())?);
        }
    }
    let mut projects = without_modules(top, found).await?;
    projects.sort_by(|one, other| (&one.name, &one.root).cmp(&(&other.name, &other.root)));
    if let Some([one, other]) = projects.array_windows().find(|[a, b]| a.name == b.name) {
        return Err(Failure::invalid(format!(
            "{} and {} are both the project `{}`, and would share its stacks",
            one.root.display(),
            other.root.display(),
            one.name
        ))
        .hint("give one of them another `name`, in a resmon.yaml")
        .hint(tree::HOW_TO_IGNORE));
    }
    if projects.is_empty() {
        return Err(Failure::invalid(format!("there is no project under {}", top.display()))
            .hint("a project is a folder with a resmon.yaml, a Pulumi.yaml or .tf files, that git does not ignore"));
    }
    Ok(projects)
}

/// A Terraform module looks just like a configuration, and run as one would build a second copy.
async fn without_modules(top: &Path, mut projects: Vec<Project>) -> Result<Vec<Project>> {
    if projects.iter().all(|it| it.file.is_some()) {
        return Ok(projects);
    }
    let callers = projects.iter().filter(|it| it.is_hcl()).map(|it| it.root.clone());
    let called = hcl::called_modules(callers.collect()).await?;
    let is_module = |root: &Path| {
        let within = root.strip_prefix(top).unwrap_or(root);
        within.components().any(|it| it.as_os_str() == "modules") || called.contains(root)
    };
    projects.retain(|it| it.file.is_some() || !is_module(&it.root));
    Ok(projects)
}

/// What all the projects say, or else the error for two that differ.
pub fn agreed<T: Ord + Clone>(
    values: impl Iterator<Item = (T, PathBuf)>,
    differ: impl FnOnce([(&T, &PathBuf); 2]) -> Failure,
) -> Result<Option<T>> {
    let distinct = BTreeMap::from_iter(values);
    match Vec::from_iter(&distinct)[..] {
        [one, other, ..] => Err(differ([one, other])),
        _ => Ok(distinct.keys().next().cloned()),
    }
}
