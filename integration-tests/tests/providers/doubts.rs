//! A create that a crash cut short stays in doubt until the same one is tried again.

use std::fs;

use resmon_integration_tests::{need, provider, run};
use serde_json::json;

use crate::project::Project;

#[test]
fn a_create_at_another_path_does_not_settle_the_doubt_about_the_first() {
    need!(provider("local"));
    let project = Project::new();
    let [first, second] = ["first", "second"].map(|name| project.0.work().join(name));
    let file = |filename| json!(["local_file", "motd", {"filename": filename, "content": "hello"}]);
    project.declare(&[file(&first)]);
    let mut doomed = project.command();
    doomed.args(["up", "--yes", "--skip-preview"]).env("RESMON_CRASH_AT", "after-call:1");
    let crashed = run(&mut doomed);
    assert!(!crashed.status.success() && first.exists(), "{crashed:?}");

    project.declare(&[file(&second)]);
    project.resmon("up --yes").succeeded().printed("in doubt");
    assert_eq!(fs::read_to_string(&second).unwrap(), "hello");
    project.resmon("state pending").succeeded().printed("motd").printed("in doubt");
}
