//! Local stores of every format, and the step from one to the next.

use std::fs::{self, File};
use std::sync::Arc;

use futures::future::join_all;
use resmon_model::{Change, EntryId, StackName};
use resmon_store::{KeySource, Store, StoreError};
use rusqlite::Connection;

use crate::samples::{
    Home, dev, entry, everything, everything_in_format_1, everything_in_format_2, files_under,
    fixture, new_stack, open, put, refusal, run,
};

const DATABASE: &str = "stacks/shop/dev/state.db";
const FIRST_RUN: i64 = 1_700_000_000;

fn key() -> KeySource {
    KeySource::Passphrase("the fixture's passphrase".into())
}

async fn open_format_1() -> (Home, Arc<dyn Store>) {
    let home = Home::copy_of(&fixture(1));
    let store = home.open_with(key()).await.unwrap();
    (home, store)
}

fn database(home: &Home) -> Connection {
    Connection::open(home.state().join(DATABASE)).unwrap()
}

/// The number that an older resmon looks at each time it opens the stack.
fn format_of(home: &Home) -> u32 {
    database(home).query_one("SELECT format FROM stack", [], |row| row.get(0)).unwrap()
}

/// To make the newest format's fixture, list that format here while its folder is absent.
#[tokio::test]
async fn a_store_of_each_format_opens_whole_and_takes_commits() {
    for (format, mut expected) in [(1, everything_in_format_1()), (2, everything_in_format_2())] {
        let folder = fixture(format).join("state");
        if !folder.exists() {
            let store = open(folder.to_str().unwrap(), key()).await;
            let lease = new_stack(&*store.unwrap()).await;
            lease.overwrite(expected).await.unwrap();
            lease.record_run(run("first", FIRST_RUN)).await.unwrap();
            lease.release().await;
            panic!("{folder:?} was missing, and has been made");
        }
        let home = Home::copy_of(&fixture(format));
        assert_eq!(format_of(&home), format);
        let store = home.open_with(key()).await.unwrap();
        assert_eq!(store.list(None).await.unwrap()[0].entries, 4);
        let lease = store.lock(&dev(), "").await.unwrap();
        assert_eq!(lease.load().await.unwrap(), expected);

        let changes =
            vec![put(entry(9, "new")), put(entry(1, "")), Change::Entry(EntryId(2), None)];
        changes.iter().for_each(|change| expected.apply(change.clone()));
        lease.commit(changes).await.unwrap();
        assert_eq!(format_of(&home), 2);
        assert_eq!(store.read(&dev()).await.unwrap(), expected);

        lease.record_run(run("second", FIRST_RUN + 1)).await.unwrap();
        let runs = [run("second", FIRST_RUN + 1), run("first", FIRST_RUN)];
        assert_eq!(store.history(&dev(), 10).await.unwrap(), runs);
        lease.overwrite(everything()).await.unwrap();
        assert_eq!(store.read(&dev()).await.unwrap(), everything());
    }
}

#[tokio::test]
async fn reading_and_a_wrong_key_change_no_file() {
    let contents = |home: &Home| {
        let mut files = files_under(&home.state());
        files.sort();
        Vec::from_iter(files.into_iter().map(|file| (fs::read(&file).unwrap(), file)))
    };
    let home = Home::copy_of(&fixture(1));
    let before = contents(&home);
    let wrong = home.open_with(KeySource::Passphrase("wrong".into())).await;
    assert!(matches!(wrong, Err(StoreError::Key(_))));

    let store = home.open_with(key()).await.unwrap();
    assert_eq!(store.list(None).await.unwrap()[0].problem, None);
    assert_eq!(store.history(&dev(), 10).await.unwrap(), [run("first", FIRST_RUN)]);
    assert_eq!(store.read(&dev()).await.unwrap(), everything_in_format_1());
    assert!(contents(&home) == before);
}

#[tokio::test]
async fn a_line_of_history_raises_the_format_and_leaves_the_state_as_it_is() {
    let (home, store) = open_format_1().await;
    let lease = store.lock(&dev(), "").await.unwrap();
    lease.load().await.unwrap();
    assert_eq!(format_of(&home), 1);
    lease.record_run(run("a preview", 1)).await.unwrap();
    assert_eq!(format_of(&home), 2);
    assert_eq!(lease.load().await.unwrap(), everything_in_format_1());
}

#[tokio::test]
async fn the_history_of_format_1_is_never_pruned() {
    let (_home, store) = open_format_1().await;
    let lease = store.lock(&dev(), "").await.unwrap();
    lease.load().await.unwrap();
    for number in 0..1001 {
        lease.record_run(run(&number.to_string(), 0)).await.unwrap();
    }
    let history = store.history(&dev(), usize::MAX).await.unwrap();
    assert_eq!(history[999..], [run("1", 0), run("first", FIRST_RUN)]);
}

#[tokio::test]
async fn a_first_write_that_stops_half_way_leaves_format_1_whole() {
    let (home, store) = open_format_1().await;
    let lease = store.lock(&dev(), "").await.unwrap();
    let fault = "CREATE TRIGGER fault AFTER UPDATE ON stack BEGIN SELECT raise(FAIL, 'no'); END";
    database(&home).execute_batch(fault).unwrap();
    lease.commit(vec![put(entry(1, "lost"))]).await.unwrap_err();
    lease.record_run(run("lost", 1)).await.unwrap_err();

    assert_eq!(format_of(&home), 1);
    assert_eq!(store.read(&dev()).await.unwrap(), everything_in_format_1());
    assert_eq!(store.history(&dev(), 10).await.unwrap(), [run("first", FIRST_RUN)]);
}

#[tokio::test]
async fn a_stack_that_an_older_resmon_holds_can_be_read_but_not_taken() {
    let (home, store) = open_format_1().await;
    let held = File::open(home.state().join("locks/shop/dev")).unwrap();
    held.lock().unwrap();
    assert!(matches!(store.lock(&dev(), "").await, Err(StoreError::Locked { .. })));
    assert_eq!(store.read(&dev()).await.unwrap(), everything_in_format_1());
    assert_eq!(format_of(&home), 1);
}

#[tokio::test]
async fn racers_to_upgrade_a_stack_lose_no_commit() {
    let home = Home::copy_of(&fixture(1));
    let race = async |id: u64| {
        let store = home.open_with(key()).await.unwrap();
        let commit = async || match store.lock(&dev(), "").await {
            Ok(lease) => {
                lease.commit(vec![put(entry(id, ""))]).await.unwrap();
                lease.release().await;
                true
            }
            Err(StoreError::Locked { .. }) => store.read(&dev()).await.map(|_| false).unwrap(),
            Err(error) => panic!("{error}"),
        };
        resmon_integration_tests::eventually("it has its turn", commit).await;
    };
    join_all((10..13).map(race)).await;
    let mut expected = everything_in_format_1();
    (10..13).for_each(|id| expected.apply(put(entry(id, ""))));
    assert_eq!(home.open_with(key()).await.unwrap().read(&dev()).await.unwrap(), expected);
}

#[tokio::test]
async fn a_damaged_stack_is_not_upgraded_and_holds_up_no_other() {
    let (home, store) = open_format_1().await;
    database(&home).execute_batch("UPDATE records SET body = zeroblob(40) WHERE slot = 2").unwrap();
    let error = refusal(store.lock(&dev(), "").await.unwrap().commit(Vec::new()).await);
    assert!(matches!(error, StoreError::Damaged(_)), "{error}");
    assert_eq!(format_of(&home), 1);

    let other = StackName::new("shop", "prod").unwrap();
    store.create(&other).await.unwrap();
    store.lock(&other, "").await.unwrap().overwrite(everything()).await.unwrap();
    assert_eq!(store.read(&other).await.unwrap(), everything());
}
