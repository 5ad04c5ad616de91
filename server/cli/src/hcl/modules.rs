//! The local modules that configurations call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::evaluator::Evaluator;
use crate::failure::Result;

#[derive(Default)]
pub struct Called {
    pub folders: BTreeSet<PathBuf>,
    /// Where a `source` is computed: the folder that it is somewhere under.
    parents: BTreeSet<PathBuf>,
}

impl Called {
    pub fn may_contain(&self, folder: &Path) -> bool {
        self.parents.iter().any(|it| folder.starts_with(it))
    }
}

/// Those that these folders call, and that those call in turn.
pub async fn called_modules(mut callers: Vec<PathBuf>) -> Result<Called> {
    let mut called = Called::default();
    let Some(first) = callers.first() else { return Ok(called) };
    let evaluator = Evaluator::find(first).await?;
    while !callers.is_empty() {
        let found = evaluator.calls(&callers).await?;
        callers.clear();
        for folder in found {
            if folder.ends_with("*") {
                called.parents.extend(folder.parent().map(Path::to_owned));
            } else if called.folders.insert(folder.clone()) {
                callers.push(folder);
            }
        }
    }
    Ok(called)
}
