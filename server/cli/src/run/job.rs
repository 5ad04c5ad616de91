//! What a daemon on TCP is told of this machine's variables and files.

use std::path::Path;

use resmon_daemon::VariablePatterns;
use resmon_proto::v1::{Job, PathAnswer, PathQuery, Workspace};

use crate::failure::{Failure, Result};

/// The daemon has a list too. This one keeps a daemon from helping itself.
const PASSED: &str = "RESMON_JOB_ENV";

pub fn of(workspace: &Workspace) -> Result<Job> {
    let patterns = VariablePatterns::parse(&crate::variable(PASSED).unwrap_or_default());
    let patterns = patterns.map_err(|why| Failure::invalid(format!("{PASSED}: {why}")))?;
    let mut environment = workspace.environment.clone();
    environment.retain(|name, _| patterns.matches(name));
    Ok(Job { directory: workspace.directory.clone(), environment })
}

pub fn answer(directory: &Path, query: &PathQuery) -> PathAnswer {
    let path = directory.join(&query.path);
    let exists = path.is_file() || query.may_be_folder && !query.path.is_empty() && path.is_dir();
    PathAnswer { id: query.id, exists }
}
