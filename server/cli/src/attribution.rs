//! Who is running this command, where, and at which commit.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use resmon_proto::v1::Attribution;
use tokio::process::Command;

use crate::args::Globals;
use crate::context::Context;
use crate::variable;

/// The user's own choice, and then whom CI systems say has started a job.
const USERS: [&str; 6] = [
    "RESMON_USER",
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "BUILDKITE_BUILD_CREATOR",
    "CIRCLE_USERNAME",
    "BUILD_REQUESTEDFOR",
];
/// For a job whose image has no git.
const COMMITS: [&str; 5] =
    ["GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "BUILD_SOURCEVERSION"];
const GIT_PATIENCE: Duration = Duration::from_secs(3);

pub async fn gather(globals: &Globals, context: &Context) -> Option<Attribution> {
    let told = |names: &[&str]| names.iter().find_map(|name| variable(name));
    let checked_out = checked_out(&context.project.root).await;
    let (commit, dirty) =
        checked_out.unwrap_or_else(|| (told(&COMMITS).unwrap_or_default(), false));
    Some(Attribution {
        user: told(&USERS).or_else(resmon_daemon::user).unwrap_or_default(),
        host: resmon_daemon::host().unwrap_or_default(),
        commit,
        dirty,
        message: globals.message.clone().unwrap_or_default(),
        labels: globals.labels.clone(),
    })
}

/// The commit, and whether a tracked file under `root` differs from it.
async fn checked_out(root: &Path) -> Option<(String, bool)> {
    root.ancestors().find(|folder| folder.join(".git").exists())?;
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind"]);
    git.args(["--untracked-files=no", "."])
        .current_dir(root)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(GIT_PATIENCE, git.output()).await.ok()?.ok()?;
    let status = String::from_utf8_lossy(&output.stdout);
    let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
    (commit != "(initial)").then(|| (commit.into(), status.lines().any(|it| !it.starts_with('#'))))
}
