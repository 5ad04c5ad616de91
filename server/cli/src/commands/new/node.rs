//! A new TypeScript project's packages. It takes those that npm has installed with this command.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use resmon_templates::{Files, typescript_sdk};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::failure::{Failure, Result};
use crate::files;

const MANIFEST: &str = "package.json";
const TEST: &str = "node --import tsx --test *.test.ts";

/// Gives the commands that lead to a passed test.
pub async fn make(root: &Path, mut files: Files) -> Result<Vec<&'static str>> {
    let own = env::current_exe().and_then(|own| own.canonicalize()).unwrap_or_default();
    let (mut links, mut needs_install) = (Vec::new(), false);
    let mut dependencies = json!({"tsx": "^4"});
    for name in ["resmon", "tsx"].into_iter().filter(|name| installed(root, name).is_none()) {
        let found = installed(&own, name);
        needs_install |= found.is_none();
        // A bare `resmon` would have npm fetch someone else's package.
        match &found {
            _ if name != "resmon" => {}
            Some(sdk) => dependencies[name] = format!("file:{}", sdk.display()).into(),
            None => {
                files.extend(typescript_sdk());
                dependencies[name] = "file:sdk".into();
            }
        }
        links.extend(found.map(|found| (found, root.join("node_modules").join(name))));
    }
    let wanted = json!({"private": true, "scripts": {"test": TEST}, "dependencies": dependencies});
    match files::read_text(&root.join(MANIFEST))? {
        None => super::write(root, [files, [(MANIFEST.into(), format!("{wanted:#}\n"))].into()])?,
        Some(text) => {
            let unreadable = |why| Failure::unreadable(&root.join(MANIFEST), why);
            let present = serde_json::from_str(&text).map_err(unreadable)?;
            super::write(root, [files])?;
            complete(root, &present, &wanted).await?;
        }
    }
    for (package, link) in links {
        let linked =
            fs::create_dir_all(root.join("node_modules")).and_then(|()| symlink(package, &link));
        linked.map_err(|error| Failure::unwritable(&link, error))?;
    }
    Ok(if needs_install { vec!["npm install", "npm test"] } else { vec!["npm test"] })
}

/// Where Node finds a package for code at this path.
fn installed(from: &Path, name: &str) -> Option<PathBuf> {
    let mut places = from.ancestors().map(|folder| folder.join("node_modules").join(name));
    places.find(|place| place.join(MANIFEST).is_file())
}

/// Has npm add what the user's manifest lacks, since npm keeps its order and layout.
async fn complete(root: &Path, present: &Value, wanted: &Value) -> Result<()> {
    let mut settings = Vec::new();
    // `npm init` writes a test that only fails.
    if present["scripts"]["test"].as_str().is_none_or(|it| it.contains("no test specified")) {
        settings.push(format!("scripts.test={TEST}"));
    }
    for (name, source) in wanted["dependencies"].as_object().into_iter().flatten() {
        if present["dependencies"][name].is_null() && present["devDependencies"][name].is_null() {
            settings.push(format!("dependencies.{name}={}", source.as_str().unwrap_or_default()));
        }
    }
    if settings.is_empty() {
        return Ok(());
    }
    let mut npm = Command::new("npm");
    npm.args(["pkg", "set", "--no-update-notifier"]).args(&settings).current_dir(root);
    match npm.stdin(Stdio::null()).status().await {
        Ok(status) if status.success() => Ok(()),
        _ => {
            Err(Failure::failed(format!("the project is made, but npm has not changed {MANIFEST}"))
                .hint(format!("add to it: {}", settings.join(", "))))
        }
    }
}
