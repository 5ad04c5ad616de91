//! A local stack whose files are removed or replaced while it has a writer.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use resmon_model::{Entry, Kind};
use resmon_store::{Lease, Store, StoreError};

use crate::late::{creating, done, next_entry, object_id, thing};
use crate::samples::{Home, dev, entry, files_under, new_stack, put, refusal};

const STACK: &str = "stacks/shop/dev";

/// A writer that is in the middle of creating `web`.
struct Busy {
    home: Home,
    store: Arc<dyn Store>,
    writer: Box<dyn Lease>,
}

impl Busy {
    async fn new() -> Self {
        let home = Home::new();
        let store = home.open().await.unwrap();
        let writer = new_stack(&*store).await;
        let provider = put(Entry { kind: Kind::Provider, ..entry(0, "") });
        writer.commit(vec![provider, creating(2, "web"), next_entry(3)]).await.unwrap();
        Self { home, store, writer }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.home.state().join(path)
    }

    async fn finish(&self) -> Result<(), StoreError> {
        self.writer.commit(vec![put(thing(2, "web", "i-web")), done(2)]).await
    }

    /// Has the result refused, and lets go of the stack.
    async fn refused(self) -> (Home, String) {
        let error = self.finish().await.unwrap_err();
        assert!(matches!(error, StoreError::Displaced { .. }), "{error}");
        assert!(!self.writer.is_held());
        assert!(matches!(self.writer.commit(Vec::new()).await, Err(StoreError::Displaced { .. })));
        self.writer.release().await;
        (self.home, error.to_string())
    }
}

/// The id that the next run finds for `web`, and what it is warned of.
async fn next_run(home: &Home) -> (Option<String>, String) {
    let lease = home.open().await.unwrap().lock(&dev(), "").await.unwrap();
    let state = lease.load().await.unwrap();
    assert_eq!(state.violations(), []);
    (object_id(&state, "web").map(Into::into), lease.warnings().join("\n"))
}

fn remove(path: &Path) {
    fs::remove_dir_all(path).or_else(|_| fs::remove_file(path)).unwrap();
}

#[tokio::test]
async fn removing_the_lock_lets_nobody_in_and_stops_nothing() {
    for removed in ["locks/shop/dev", "locks"] {
        let busy = Busy::new().await;
        remove(&busy.path(removed));
        assert!(matches!(busy.store.lock(&dev(), "").await, Err(StoreError::Locked { .. })));
        busy.finish().await.unwrap();
        assert_eq!(busy.store.holder(&dev()).await.unwrap().as_deref(), Some("a test"));
    }
}

#[tokio::test]
async fn a_writer_yields_to_an_older_resmon_that_has_a_new_lock_file() {
    let busy = Busy::new().await;
    remove(&busy.path("locks/shop/dev"));
    let older = File::create(busy.path("locks/shop/dev")).unwrap();
    older.lock().unwrap();
    let (home, _) = busy.refused().await;
    older.unlock().unwrap();
    assert_eq!(next_run(&home).await.0.as_deref(), Some("i-web"));
}

#[tokio::test]
async fn a_commit_must_follow_its_writers_last() {
    let busy = Busy::new().await;
    // A second store with the same database, and locks of its own.
    let other = Home::copy_of(busy.home.0.path());
    let link = other.state().join(STACK).join("state.db");
    remove(&link);
    std::os::unix::fs::symlink(busy.path(STACK).join("state.db"), link).unwrap();
    let intruder = other.open().await.unwrap().lock(&dev(), "").await.unwrap();
    intruder.commit(vec![put(thing(3, "db", "i-db")), next_entry(4)]).await.unwrap();
    intruder.release().await;

    let (home, error) = busy.refused().await;
    assert!(error.contains("another process has committed"), "{error}");
    assert_eq!(next_run(&home).await.0.as_deref(), Some("i-web"));
    let state = home.open().await.unwrap().read(&dev()).await.unwrap();
    assert_eq!(object_id(&state, "db"), Some("i-db"));
}

#[tokio::test]
async fn a_result_reaches_the_copy_that_took_the_folders_place() {
    let busy = Busy::new().await;
    let copy = Home::copy_of(&busy.path(STACK));
    remove(&busy.path(STACK));
    fs::rename(copy.0.path(), busy.path(STACK)).unwrap();
    let (home, _) = busy.refused().await;
    let (id, warnings) = next_run(&home).await;
    assert!(id.as_deref() == Some("i-web") && warnings.contains("i-web"), "{warnings}");
    assert_eq!(next_run(&home).await, (id, String::new()));
}

#[tokio::test]
async fn nothing_is_lost_with_files_that_are_removed() {
    for removed in ["", "state.db", "state.db-wal"] {
        let busy = Busy::new().await;
        remove(&busy.path(STACK).join(removed));
        let (home, error) = busy.refused().await;
        let [copy] = &files_under(&home.state().join("rescued"))[..] else { panic!("{error}") };
        let copy = copy.parent().unwrap();
        assert!(error.contains(copy.to_str().unwrap()), "{error}");
        _ = fs::remove_dir_all(home.state().join(STACK));
        fs::rename(copy, home.state().join(STACK)).unwrap();
        assert_eq!(next_run(&home).await.0.as_deref(), Some("i-web"), "{removed}");
    }
}

#[tokio::test]
async fn a_new_stack_of_the_same_name_is_only_told_of_the_result() {
    let busy = Busy::new().await;
    remove(&busy.path(STACK));
    remove(&busy.path("locks"));
    new_stack(&*busy.store).await.release().await;
    let (home, _) = busy.refused().await;
    let (id, warnings) = next_run(&home).await;
    assert!(id.is_none() && warnings.contains("\"i-web\""), "{warnings}");
}

#[tokio::test]
async fn a_store_that_was_removed_whole_is_not_made_again() {
    let busy = Busy::new().await;
    remove(&busy.path(""));
    refusal(busy.writer.record_run(crate::samples::run("a", 1)).await);
    let (home, error) = busy.refused().await;
    assert!(error.contains("whole store") && !home.state().exists(), "{error}");
}
