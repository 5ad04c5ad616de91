//! What Terraform's conventions put in a configuration's folder.

use std::path::{Path, PathBuf};
use std::{env, fs};

const ENDINGS: [&str; 4] = [".tf", ".tofu", ".tf.json", ".tofu.json"];
const PLUGIN_PATH: &str = "RESMON_PLUGIN_PATH";

/// Whether the folder holds a configuration. Editors' hidden files are none.
pub fn has_files(folder: &Path) -> bool {
    file_names(folder)
        .any(|name| !name.starts_with('.') && ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// The files that give variables their values without being named.
pub fn automatic_variable_files(root: &Path) -> impl Iterator<Item = String> {
    file_names(root).filter(|name| {
        let name = name.strip_suffix(".json").unwrap_or(name);
        name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
    })
}

fn file_names(folder: &Path) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| !it.path().is_dir()).filter_map(|it| it.file_name().into_string().ok())
}

/// Where `tofu init` puts what it fetches, relative to the root unless it is absolute.
pub fn data_folder() -> PathBuf {
    crate::variable("TF_DATA_DIR").map_or(".terraform".into(), PathBuf::from)
}

/// The variable that puts the providers of `tofu init` ahead of the user's others, if there are any.
/// Setting it in vain would hide a daemon's own.
pub fn plugin_path(root: &Path) -> Option<(String, String)> {
    let relative = data_folder().join("providers");
    let absolute = Some(root.join(&relative)).filter(|folder| folder.is_dir())?;
    let others = crate::variable(PLUGIN_PATH);
    let joined = |first| {
        let folders = [first].into_iter().chain(others.iter().flat_map(env::split_paths));
        env::join_paths(folders).ok()?.into_string().ok()
    };
    // A list cannot hold a path with a colon in it.
    Some((PLUGIN_PATH.into(), joined(absolute).or_else(|| joined(relative))?))
}
