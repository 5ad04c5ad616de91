//! Installs from a local server that stands in for a registry, GitHub and a download site.

mod project;
mod pulumi;
mod registry;
mod server;
mod terraform;

use std::path::Path;

use resmon_install::Error;
use sha2::{Digest, Sha256};

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Asserts a failure that says `text`, and that left no file anywhere under `folder`.
#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, text: &str, folder: &Path) {
    let message = outcome.err().expect("it was installed").to_string();
    assert!(message.contains(text), "{text:?} is not in: {message}");
    let mut entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    assert_eq!(entries.find(|it| !it.file_type().is_dir()).map(|it| it.into_path()), None);
}
