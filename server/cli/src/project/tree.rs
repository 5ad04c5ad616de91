//! The files of a checkout that count: those that git does not ignore, less what tools keep there.

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

const IGNORE_FILE: &str = ".resmonignore";
pub const HOW_TO_IGNORE: &str =
    "to leave a folder out, list it in a .resmonignore, as in a .gitignore";

const OF_TOOLS: [&str; 8] = [
    ".git",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".terraform",
    ".terragrunt-cache",
    "__pycache__",
    "node_modules",
];
/// A folder with one of these is a virtual environment, or the output of a build.
const SIGNS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

pub fn walk(top: &Path) -> WalkBuilder {
    let is_in_repository = top.ancestors().any(|folder| folder.join(".git").exists());
    let home = resmon_daemon::home();
    let mut walk = WalkBuilder::new(top);
    walk.hidden(false).ignore(false).add_custom_ignore_filename(IGNORE_FILE);
    // Outside a repository, nothing says where the rules of the folders above would end.
    walk.require_git(is_in_repository).parents(is_in_repository);
    walk.filter_entry(move |entry| entry.path() != home && !is_of_a_tool(entry));
    walk
}

fn is_of_a_tool(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
        && (OF_TOOLS.iter().any(|name| entry.file_name() == *name)
            || SIGNS.iter().any(|sign| entry.path().join(sign).exists()))
}
