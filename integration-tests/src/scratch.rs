//! Temporary folders, all inside one that goes when the test binary does.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// A static is never dropped, so a janitor waits for its input to close, and for servers to stop.
static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    // Not TMPDIR, which can be too long for a socket's path.
    let root = tempfile::Builder::new().prefix("resmon-").tempdir_in("/tmp").unwrap().keep();
    // PostgreSQL may run as another user.
    std::fs::set_permissions(&root, Permissions::from_mode(0o711)).unwrap();
    let janitor = Command::new("sh")
        .args(["-c", r#"read -r _; sleep 2; rm -rf -- "$1""#, "janitor"])
        .arg(&root)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    (root.canonicalize().unwrap(), janitor.expect("cannot start sh"))
});

/// An empty folder with a short path. It is removed on drop, or else when the tests end.
pub fn temp_dir() -> TempDir {
    tempfile::Builder::new().prefix("t").tempdir_in(&ROOT.0).unwrap()
}
