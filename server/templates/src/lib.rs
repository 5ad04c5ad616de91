//! The files of a new project. No registry has the SDKs, so a project may get a copy of its own.

mod sdk;

use std::collections::BTreeMap;

pub use sdk::{go_sdk, python_sdk, rust_sdk, typescript_sdk};

/// Text by relative path.
pub type Files = BTreeMap<String, String>;

/// By their paths in the repository.
const EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The program, its test and its project file. `language` is a folder of `files/`.
pub fn project(language: &str, name: &str) -> Files {
    // The ending `.in` keeps Git and Cargo from acting on a template.
    let renamed = |(path, text): (String, _)| (path.trim_end_matches(".in").to_owned(), text);
    let mut files: Files =
        copy(&format!("server/templates/files/{language}/"), "").map(renamed).collect();
    let name = format!("name: {}\n", serde_json::Value::from(name));
    files.entry("resmon.yaml".into()).or_default().insert_str(0, &name);
    files
}

/// The files whose paths start with `from`, with `to` in its place.
fn copy(from: &str, to: &str) -> impl Iterator<Item = (String, String)> {
    EMBEDDED.iter().filter_map(move |(path, text)| {
        Some((format!("{to}{}", path.strip_prefix(from)?), (*text).to_owned()))
    })
}

fn text_of(path: &str) -> &'static str {
    EMBEDDED.iter().find(|(name, _)| *name == path).map_or("", |(_, text)| text)
}
