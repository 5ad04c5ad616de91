//! A local store that is damaged gives an error or the true state, and never anything else.

use std::fs;
use std::path::PathBuf;

use resmon_model::State;
use resmon_store::StoreError;

use crate::samples::{Home, dev, entry, everything, files_under, new_stack, put, refusal};

const DATABASE: &str = "stacks/shop/dev/state.db";

/// A store that was closed, and a copy from before that, whose last commit is only in its log.
async fn closed_and_crashed() -> (Home, Home) {
    let home = Home::new();
    let lease = new_stack(&*home.open().await.unwrap()).await;
    lease.commit(vec![put(entry(9, "earlier"))]).await.unwrap();
    lease.overwrite(everything()).await.unwrap();
    let crashed = Home::copy_of(home.0.path());
    lease.release().await;
    (home, crashed)
}

/// A copy with one of the store's files changed, or with `None` removed.
fn with_file(home: &Home, file: &str, change: impl FnOnce(Vec<u8>) -> Option<Vec<u8>>) -> Home {
    let copy = Home::copy_of(home.0.path());
    let path = copy.state().join(file);
    match change(fs::read(&path).unwrap()) {
        Some(content) => fs::write(path, content).unwrap(),
        None => fs::remove_file(path).unwrap(),
    }
    copy
}

fn with_sql(home: &Home, sql: &str) -> Home {
    let copy = Home::copy_of(home.0.path());
    rusqlite::Connection::open(copy.state().join(DATABASE)).unwrap().execute_batch(sql).unwrap();
    copy
}

/// What a run does, which makes the stack if it is told that there is none.
async fn start_run(home: &Home) -> Result<State, StoreError> {
    let store = home.open().await?;
    match store.create(&dev()).await {
        Ok(()) | Err(StoreError::StackExists(_)) => store.lock(&dev(), "").await?.load().await,
        Err(error) => Err(error),
    }
}

async fn assert_damaged(home: &Home, what: &str) {
    let read = async { home.open().await?.read(&dev()).await };
    for result in [read.await, start_run(home).await] {
        assert!(matches!(result, Err(StoreError::Damaged(_))), "{what}: {result:?}");
    }
}

#[tokio::test]
async fn a_missing_empty_truncated_or_garbled_file_is_damage() {
    let (closed, crashed) = closed_and_crashed().await;
    assert_eq!(start_run(&Home::copy_of(crashed.0.path())).await.unwrap(), everything());
    let log = format!("{DATABASE}-wal");
    for (home, file) in [(&closed, "store.json"), (&closed, DATABASE), (&crashed, &log)] {
        assert_damaged(&with_file(home, file, |_| None), file).await;
        assert_damaged(&with_file(home, file, |_| Some(Vec::new())), file).await;
        assert_damaged(&with_file(home, file, |all| Some(all[..all.len() / 2].into())), file).await;
        assert_damaged(&with_file(home, file, |all| Some(vec![b'x'; all.len()])), file).await;
    }
}

#[tokio::test]
async fn a_missing_folder_is_damage() {
    for folder in ["stacks", "stacks/shop", "stacks/shop/dev"] {
        let (home, _) = closed_and_crashed().await;
        fs::remove_dir_all(home.state().join(folder)).unwrap();
        assert_damaged(&home, folder).await;
    }
}

#[tokio::test]
async fn missing_or_moved_rows_are_damage() {
    let (home, _) = closed_and_crashed().await;
    for sql in [
        "DELETE FROM records",
        "DELETE FROM records WHERE slot = (SELECT max(slot) FROM records)",
        "UPDATE records SET slot = slot + 100",
        "DELETE FROM stack",
        "DROP TABLE records",
    ] {
        assert_damaged(&with_sql(&home, sql), sql).await;
    }
}

#[tokio::test]
async fn no_flipped_byte_changes_the_state() {
    let (closed, crashed) = closed_and_crashed().await;
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(1), 0);
    let log = format!("{DATABASE}-wal");
    for (home, file) in [(&closed, "store.json"), (&closed, DATABASE), (&crashed, &log)].repeat(50)
    {
        let flipped = with_file(home, file, |mut content| {
            let place = random.usize(..content.len());
            content[place] ^= 1 << random.u8(..8);
            Some(content)
        });
        match start_run(&flipped).await {
            Ok(state) => assert_eq!(state, everything()),
            Err(StoreError::Damaged(_) | StoreError::TooNew { .. }) => noticed += 1,
            Err(other) => panic!("{file}: {other}"),
        }
    }
    assert!(noticed > 100, "{noticed}");
}

#[tokio::test]
async fn a_newer_format_is_named_and_left_alone() {
    let (home, _) = closed_and_crashed().await;
    let manifest = with_file(&home, "store.json", |_| Some(br#"{"format": 3}"#.into()));
    for newer in [manifest, with_sql(&home, "UPDATE stack SET format = 3")] {
        let contents =
            |files: Vec<PathBuf>| Vec::from_iter(files.iter().map(|it| fs::read(it).unwrap()));
        let before = contents(files_under(&newer.state().join("stacks")));
        let error = refusal(start_run(&newer).await);
        assert!(matches!(error, StoreError::TooNew { found: 3, supported: 2 }), "{error}");
        assert!(contents(files_under(&newer.state().join("stacks"))) == before);
    }
}

#[tokio::test]
async fn a_damaged_stack_is_listed_as_such_and_can_be_removed() {
    let (home, _) = closed_and_crashed().await;
    let home = with_file(&home, DATABASE, |_| Some(b"garbage".into()));
    let store = home.open().await.unwrap();
    let listed = store.list(None).await.unwrap();
    assert!(listed[0].problem.as_ref().unwrap().contains("damaged"));
    store.lock(&dev(), "").await.unwrap().remove().await.unwrap();
    assert_eq!(start_run(&home).await.unwrap().entries().len(), 0);
}
