//! Finds the files that a job has and the daemon cannot see. Most providers open a file only when
//! they apply, which is too late to find out.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use resmon_model::call::{ProviderError, Request};
use resmon_model::{Properties, Value};
use tokio::sync::oneshot;

use super::{RunHandle, ToClient};

const LONGEST_PATH: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(30);
/// In lower case, with no `_`. A bare `path` or `file` is more often a name inside the object.
const NAMES: [&str; 5] = ["source", "sourcepath", "configpath", "configpaths", "filepath"];
const ENDINGS: [&str; 3] = ["filename", "file", "files"];
const NAMES_OF_FOLDERS: [&str; 3] = ["sourcedir", "chart", "contextdir"];

/// The questions that a run's client has yet to answer.
#[derive(Default)]
pub struct PathQueries {
    open: DashMap<u64, oneshot::Sender<bool>>,
    last_id: AtomicU64,
}

impl PathQueries {
    pub fn answered(&self, id: u64, exists: bool) {
        if let Some((_, waiter)) = self.open.remove(&id) {
            _ = waiter.send(exists);
        }
    }
}

pub struct PathCheck {
    /// Where providers run.
    pub directory: PathBuf,
}

impl PathCheck {
    pub async fn check(&self, run: &RunHandle, request: &Request) -> Result<(), ProviderError> {
        let inputs = match request {
            Request::CheckSettings(it) => &it.inputs,
            Request::Create(it) => &it.inputs,
            Request::Update(it) => &it.inputs,
            Request::Invoke(it) => &it.arguments,
            _ => return Ok(()),
        };
        for (name, path, may_be_folder) in candidates(inputs) {
            if !self.directory.join(path).exists() && client_has(run, path, may_be_folder).await {
                return Err(ProviderError::new(format!(
                    "`{name}` names {path:?}, which the job has, but the daemon cannot see. Mount \
                     it for the daemon under the same path, and give the daemon a --job-root that \
                     holds the project"
                )));
            }
        }
        Ok(())
    }
}

async fn client_has(run: &RunHandle, path: &str, may_be_folder: bool) -> bool {
    let id = run.path_queries.last_id.fetch_add(1, Ordering::Relaxed);
    let (waiter, answer) = oneshot::channel();
    run.path_queries.open.insert(id, waiter);
    run.tell(ToClient::PathQuery { id, path: path.into(), may_be_folder });
    let answer = run.stopping.run_until_cancelled(tokio::time::timeout(PATIENCE, answer)).await;
    matches!(answer, Some(Ok(Ok(true))))
}

/// Each with its input's name, and whether it may be a folder. No secret is among them.
fn candidates(inputs: &Properties) -> Vec<(&str, &str, bool)> {
    let mut found = Vec::new();
    for (name, value) in inputs {
        let plain = name.to_ascii_lowercase().replace('_', "");
        let may_be_folder = NAMES_OF_FOLDERS.contains(&&*plain);
        let is_of_file = plain != "file" && ENDINGS.iter().any(|it| plain.ends_with(it));
        if !(may_be_folder || is_of_file || NAMES.contains(&&*plain)) {
            continue;
        }
        let items = match value {
            Value::List(items) => items,
            one => std::slice::from_ref(one),
        };
        for item in items {
            if let Value::String(path) = item
                && path.len() <= LONGEST_PATH
            {
                found.push((name.as_str(), path.as_str(), may_be_folder));
            }
        }
    }
    found
}
