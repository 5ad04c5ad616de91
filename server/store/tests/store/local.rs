//! The local store's files and locks.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use futures::future::join_all;
use resmon_integration_tests::{PATIENCE, Service};
use resmon_model::StackName;
use resmon_store::{KeySource, StoreError};

use crate::samples::{
    Home, SECRET, dev, entry, everything, files_under, new_stack, open, put, refusal,
};

#[tokio::test]
async fn no_file_holds_a_secret_and_only_the_owner_can_read_any() {
    let home = Home::new();
    let lease = new_stack(&*home.open().await.unwrap()).await;
    lease.overwrite(everything()).await.unwrap();

    let files = files_under(home.0.path());
    assert!(files.iter().any(|file| file.ends_with("state.db-wal")));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    for file in files {
        let content = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!content.contains(SECRET) && !content.contains("a salt of"), "{file:?}");
        assert_eq!(mode(&file), 0o600, "{file:?}");
        for folder in file.ancestors().filter(|it| it.starts_with(home.state())).skip(1) {
            assert_eq!(mode(folder), 0o700, "{folder:?}");
        }
    }
}

#[tokio::test]
async fn names_that_differ_in_case_get_paths_that_differ_in_more() {
    let home = Home::new();
    let store = home.open().await.unwrap();
    for name in ["dev", "Dev"].map(|stack| StackName::new("shop", stack).unwrap()) {
        store.create(&name).await.unwrap();
        store.lock(&name, "").await.unwrap().release().await;
    }
    let files = files_under(&home.state());
    let folded = files.iter().map(|file| file.to_str().unwrap().to_lowercase());
    assert_eq!(std::collections::BTreeSet::from_iter(folded).len(), files.len());
}

#[tokio::test]
async fn a_commit_writes_no_more_in_a_large_stack_than_in_a_small_one() {
    let written = async |entries: u64| {
        let (home, text) = (Home::new(), "x".repeat(1024));
        let store = home.open().await.unwrap();
        let lease = new_stack(&*store).await;
        lease.commit((0..entries).map(|id| put(entry(id, &text))).collect()).await.unwrap();
        lease.release().await;
        let lease = store.lock(&dev(), "").await.unwrap();
        lease.commit((0..1000).map(|_| put(entry(50, &text))).collect()).await.unwrap();
        home.state().join("stacks/shop/dev/state.db-wal").metadata().unwrap().len()
    };
    let (small, large) = (written(100).await, written(10_000).await);
    assert!(large <= 2 * small && large < 64 * 1024, "{small} and {large} bytes");
}

#[tokio::test]
async fn racers_for_a_new_store_agree_on_one_store_and_one_key() {
    let home = Home::new();
    let race = async |number: u32| {
        let name = StackName::new("shop", &number.to_string()).unwrap();
        home.open().await.unwrap().create(&name).await.unwrap();
    };
    join_all((0..16).map(race)).await;
    assert_eq!(home.open().await.unwrap().list(None).await.unwrap().len(), 16);
}

/// Runs a second copy of itself as the holder.
#[tokio::test]
async fn a_killed_holder_frees_the_stack_at_once_though_its_child_lives_on() {
    const HOLDER_OF: &str = "RESMON_TEST_HOLDER_OF";
    if let Ok(folder) = env::var(HOLDER_OF) {
        let key = KeySource::DefaultFile(Path::new(&folder).join("key"));
        let store = open(&format!("{folder}/state"), key).await.unwrap();
        let lease = new_stack(&*store).await;
        lease.overwrite(everything()).await.unwrap();
        let mut child = Command::new("sleep")
            .arg(PATIENCE.as_secs().to_string())
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        eprintln!("holding");
        child.wait().unwrap();
        return;
    }
    let home = Home::new();
    let mut holder = Command::new(env::current_exe().unwrap());
    holder.args(["--nocapture", "a_killed_holder_frees"]).env(HOLDER_OF, home.0.path());
    let mut holder = Service::spawn(&mut holder);
    holder.wait_until("take the lock", |holder| holder.stderr().contains("holding"));

    let store = home.open().await.unwrap();
    assert!(matches!(store.lock(&dev(), "").await, Err(StoreError::Locked { .. })));
    holder.kill();
    assert_eq!(store.lock(&dev(), "").await.unwrap().load().await.unwrap(), everything());
}

#[tokio::test]
async fn a_location_of_another_kind_is_refused_without_being_quoted() {
    for location in ["", "mysql://me:hunter2@127.0.0.1/db", "host=db password=hunter2"] {
        let home = Home::new();
        let error = refusal(open(location, KeySource::DefaultFile(home.key())).await);
        assert!(
            error.to_string().contains("postgres://") && !error.to_string().contains("hunter2")
        );
        assert!(!home.key().exists());
    }
}

#[tokio::test]
async fn a_commit_that_fails_half_way_changes_nothing_and_the_next_one_works() {
    let home = Home::new();
    let store = home.open().await.unwrap();
    let lease = new_stack(&*store).await;
    let mut expected = everything();
    lease.overwrite(expected.clone()).await.unwrap();

    let database =
        rusqlite::Connection::open(home.state().join("stacks/shop/dev/state.db")).unwrap();
    let fault = "CREATE TRIGGER fault BEFORE UPDATE ON stack BEGIN SELECT raise(FAIL, 'no'); END";
    database.execute_batch(fault).unwrap();
    lease.commit(vec![put(entry(1, "lost")), put(entry(8, "lost"))]).await.unwrap_err();
    assert_eq!(store.read(&dev()).await.unwrap(), expected);

    database.execute_batch("DROP TRIGGER fault").unwrap();
    lease.commit(vec![put(entry(1, "kept"))]).await.unwrap();
    expected.apply(put(entry(1, "kept")));
    assert_eq!(store.read(&dev()).await.unwrap(), expected);
}

#[tokio::test]
async fn what_a_killed_process_left_is_swept_by_the_next() {
    let home = Home::new();
    let leave = |path: &str| {
        let path = home.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "").unwrap();
        path
    };
    let drafts = [leave(".key.draft-a1"), leave("state/.store.json.draft-b2")];
    home.open().await.unwrap().create(&dev()).await.unwrap();
    assert!(!drafts.iter().any(|draft| draft.exists()));

    let [dead, live, set_aside] = ["a/~resmon-scratch-c3", "b/~resmon-scratch-d4", "a/~prod"]
        .map(|folder| leave(&format!("state/stacks/{folder}/state.db")));
    let in_use = fs::File::open(home.state().join("stacks/b")).unwrap();
    in_use.lock_shared().unwrap();
    home.open().await.unwrap().lock(&dev(), "").await.unwrap();
    assert!(!dead.exists() && live.exists() && set_aside.exists());
}
