//! The projects under a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use resmon_proto::v1::{Severity, StackInfo, StackName};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::hcl;
use crate::project::{Project, tree};

pub struct Found {
    /// Sorted by name.
    pub projects: Vec<Project>,
    /// Those that are taken for modules by their place alone.
    pub doubtful: Vec<Project>,
}

pub async fn projects(top: &Path) -> Result<Found> {
    let mut found = Vec::new();
    for entry in tree::walk(top).hidden(true).build() {
        // What cannot be listed may hold a reader of what this run is about to delete.
        let entry = entry.map_err(|why| Failure::unreadable(top, why).hint(tree::HOW_TO_IGNORE))?;
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            found.extend(Project::at(entry.path())?);
        }
    }
    let Found { mut projects, doubtful } = without_modules(top, found).await?;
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
    Ok(Found { projects, doubtful })
}

/// A Terraform module looks just like a configuration, and run as one would build a second copy.
async fn without_modules(top: &Path, mut all: Vec<Project>) -> Result<Found> {
    if all.iter().all(|it| it.file.is_some()) {
        return Ok(Found { projects: all, doubtful: Vec::new() });
    }
    let configurations =
        Vec::from_iter(all.iter().filter(|it| it.is_hcl()).map(|it| it.root.clone()));
    let called = hcl::called_modules(configurations.clone()).await?;
    all.retain(|it| it.file.is_some() || !called.folders.contains(&it.root));
    // Its caller may have dropped the call.
    let looks_like_one = |root: &Path| {
        root.strip_prefix(top).is_ok_and(|it| it.components().any(|it| it.as_os_str() == "modules"))
            || root.ancestors().skip(1).any(|above| configurations.iter().any(|it| it == above))
            || called.may_contain(root)
    };
    let (doubtful, projects) =
        all.into_iter().partition(|it| it.file.is_none() && looks_like_one(&it.root));
    Ok(Found { projects, doubtful })
}

/// Refuses to pass over what may have been deployed on its own, and names the rest.
pub fn check_doubtful(
    doubtful: &[Project],
    contexts: &[Context],
    stacks: &[StackInfo],
) -> Result<()> {
    let way_out = "if it is a project, give it a resmon.yaml with its `name`";
    let stack = contexts.first().map(|it| it.stack.stack()).unwrap_or_default();
    for module in
        doubtful.iter().filter(|it| contexts.iter().all(|other| other.project.name != it.name))
    {
        let is_its = |it: &StackName| it.project == module.name && it.stack == stack;
        if stacks.iter().any(|it| it.entries > 0 && it.name.as_ref().is_some_and(is_its)) {
            let (folder, name) = (module.root.display(), &module.name);
            let problem = format!("{folder} looks like a module, but {name}/{stack} has resources");
            return Err(Failure::invalid(problem).hint(way_out).hint(tree::HOW_TO_IGNORE));
        }
    }
    if let Some(first) = doubtful.first() {
        let more = if doubtful.len() > 1 {
            format!(" and {} more", doubtful.len() - 1)
        } else {
            String::new()
        };
        let text = format!(
            "left out as a module, though nothing here calls it: {}{more}",
            first.root.display()
        );
        Failure::failed(text).hint(way_out).show(Severity::Info);
    }
    Ok(())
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
