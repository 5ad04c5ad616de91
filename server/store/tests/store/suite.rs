//! What every store promises.

use futures::future::join_all;
use resmon_model::{Change, EntryId, Header, StackName};
use resmon_store::{KeySource, Store, StoreError};

use crate::samples::{any_change, dev, entry, everything, new_stack, put, refusal, run, urn};
use crate::versions::*;

/// Runs each of the functions below as a test of each store.
macro_rules! on_every_store {
    ($($promise:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $promise() {
                let home = crate::samples::Home::new();
                super::$promise(&*home.open().await.unwrap()).await;
            })+
        }

        mod bucket {
            $(#[tokio::test]
            async fn $promise() {
                let bucket = resmon_integration_tests::need!(crate::bucket::Bucket::new());
                super::$promise(&*bucket.open().await.unwrap()).await;
            })+
        }

        mod postgres {
            $(#[tokio::test]
            async fn $promise() {
                let database = resmon_integration_tests::need!(crate::postgres::Database::new());
                super::$promise(&*database.open().await.unwrap()).await;
            })+
        }
    };
}

on_every_store!(
    a_new_stack_is_empty_and_has_a_salt_of_its_own,
    a_stack_that_was_not_made_is_an_error,
    stacks_are_listed_in_order_and_case_tells_them_apart,
    every_field_comes_back_as_it_went_in,
    any_series_of_commits_gives_the_state_that_its_changes_do,
    an_overwrite_leaves_nothing_of_the_old_state,
    a_stack_has_one_holder_at_a_time,
    a_dropped_lease_frees_the_stack,
    one_of_many_racers_makes_a_stack_and_one_locks_it,
    history_keeps_its_order_whatever_the_clock_says,
    every_run_leaves_a_version_that_a_copy_has_too,
    retention_drops_the_oldest_runs_and_counts_previews_apart,
    a_preview_is_recorded_beside_a_holder_and_does_not_disturb_it,
    of_two_who_remove_a_key_at_once_one_is_refused,
    asking_for_the_holder_keeps_nobody_out,
    a_removed_stack_leaves_nothing_to_its_successor,
    twenty_stacks_commit_at_once_and_readers_see_whole_commits,
    large_stacks_and_large_entries_fit,
);

async fn a_new_stack_is_empty_and_has_a_salt_of_its_own(store: &dyn Store) {
    let other = StackName::new("shop", "prod").unwrap();
    store.create(&dev()).await.unwrap();
    store.create(&other).await.unwrap();
    let state = store.read(&dev()).await.unwrap();
    assert_eq!(state.entries().len(), 0);
    assert_ne!(state.header().salt, store.read(&other).await.unwrap().header().salt);

    assert!(matches!(store.create(&dev()).await, Err(StoreError::StackExists(_))));
    assert_eq!(store.read(&dev()).await.unwrap(), state);
}

async fn a_stack_that_was_not_made_is_an_error(store: &dyn Store) {
    assert!(matches!(store.read(&dev()).await, Err(StoreError::NoStack(_))));
    assert!(matches!(store.history(&dev(), 1).await, Err(StoreError::NoStack(_))));
    assert!(matches!(store.lock(&dev(), "").await, Err(StoreError::NoStack(_))));
    assert_eq!(store.list(None).await.unwrap(), []);
}

async fn stacks_are_listed_in_order_and_case_tells_them_apart(store: &dyn Store) {
    let longest = "Z".repeat(100);
    let names =
        [("Shop", "dev"), (&longest, &longest), ("shop", ".x"), ("shop", "Dev"), ("shop", "dev")]
            .map(|(project, stack)| StackName::new(project, stack).unwrap());
    let mut leases = Vec::new();
    for (count, name) in names.iter().enumerate().rev() {
        store.create(name).await.unwrap();
        let lease = store.lock(name, "").await.unwrap();
        lease.commit((0..count as u64).map(|id| put(entry(id, ""))).collect()).await.unwrap();
        leases.push(lease);
    }
    let listed = store.list(None).await.unwrap().into_iter().map(|it| (it.name, it.entries));
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(names.into_iter().zip(0..)));
    assert_eq!(store.list(Some("shop")).await.unwrap().len(), 3);
    assert_eq!(store.list(Some("../shop")).await.unwrap(), []);
}

async fn every_field_comes_back_as_it_went_in(store: &dyn Store) {
    let lease = new_stack(store).await;
    lease.commit(everything().records().collect()).await.unwrap();
    assert_eq!(lease.load().await.unwrap(), everything());
    lease.release().await;
    assert_eq!(store.read(&dev()).await.unwrap(), everything());
}

async fn any_series_of_commits_gives_the_state_that_its_changes_do(store: &dyn Store) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut lease = new_stack(store).await;
    let mut expected = lease.load().await.unwrap();
    for _ in 0..100 {
        let changes = Vec::from_iter((0..random.usize(..20)).map(|_| any_change(&mut random)));
        changes.iter().for_each(|change| expected.apply(change.clone()));
        lease.commit(changes).await.unwrap();
        assert_eq!(store.read(&dev()).await.unwrap(), expected);
        assert_eq!(store.list(None).await.unwrap()[0].entries, expected.entries().len() as u64);
        if random.u8(..10) == 0 {
            lease.release().await;
            lease = store.lock(&dev(), "").await.unwrap();
        }
    }
}

async fn an_overwrite_leaves_nothing_of_the_old_state(store: &dyn Store) {
    let lease = new_stack(store).await;
    lease.commit(vec![put(entry(77, "old")), Change::Generation(urn("77"), 1)]).await.unwrap();
    let mut expected = everything();
    lease.overwrite(expected.clone()).await.unwrap();
    assert_eq!(store.read(&dev()).await.unwrap(), expected);

    expected.apply(Change::Entry(EntryId(200), None));
    lease.commit(vec![Change::Entry(EntryId(200), None)]).await.unwrap();
    assert_eq!(store.read(&dev()).await.unwrap(), expected);
    assert_eq!(store.list(None).await.unwrap()[0].entries, 4);
}

async fn a_stack_has_one_holder_at_a_time(store: &dyn Store) {
    store.create(&dev()).await.unwrap();
    for holder in ["a long-winded holder's name", "ci"] {
        let lease = store.lock(&dev(), holder).await.unwrap();
        lease.commit(Vec::new()).await.unwrap();
        assert!(lease.is_held());
        let refused = refusal(store.lock(&dev(), "another").await);
        assert_eq!(refused.to_string(), format!("stack shop/dev is in use by {holder}"));
        lease.release().await;
    }
}

async fn a_dropped_lease_frees_the_stack(store: &dyn Store) {
    drop(new_stack(store).await);
    let free = async || store.lock(&dev(), "").await.is_ok();
    resmon_integration_tests::eventually("the stack is free", free).await;
}

async fn one_of_many_racers_makes_a_stack_and_one_locks_it(store: &dyn Store) {
    let name = dev();
    let made = join_all((0..8).map(|_| store.create(&name))).await;
    assert_eq!(made.iter().filter(|it| it.is_ok()).count(), 1);
    assert_eq!(made.iter().filter(|it| matches!(it, Err(StoreError::StackExists(_)))).count(), 7);
    let locked = join_all((0..8).map(|_| store.lock(&name, ""))).await;
    assert_eq!(locked.iter().filter(|it| it.is_ok()).count(), 1);
    assert_eq!(locked.iter().filter(|it| matches!(it, Err(StoreError::Locked { .. }))).count(), 7);
}

async fn asking_for_the_holder_keeps_nobody_out(store: &dyn Store) {
    let name = dev();
    assert!(matches!(store.holder(&name).await, Err(StoreError::NoStack(_))));
    store.create(&name).await.unwrap();
    for _ in 0..100 {
        let asking = join_all((0..4).map(|_| store.holder(&name)));
        let (_, lease) = tokio::join!(asking, store.lock(&name, "ci"));
        assert_eq!(store.holder(&name).await.unwrap().as_deref(), Some("ci"));
        lease.unwrap().release().await;
        assert_eq!(store.holder(&name).await.unwrap(), None);
    }
}

async fn a_removed_stack_leaves_nothing_to_its_successor(store: &dyn Store) {
    let lease = new_stack(store).await;
    lease.overwrite(everything()).await.unwrap();
    lease.record_run(run("a", 1)).await.unwrap();
    lease.remove().await.unwrap();
    assert!(matches!(store.read(&dev()).await, Err(StoreError::NoStack(_))));
    assert_eq!(store.list(None).await.unwrap(), []);

    assert_eq!(new_stack(store).await.load().await.unwrap().entries().len(), 0);
    assert_eq!(store.history(&dev(), 10).await.unwrap(), []);
}

async fn twenty_stacks_commit_at_once_and_readers_see_whole_commits(store: &dyn Store) {
    let work = async |number: u32| {
        let name = StackName::new("shop", &number.to_string()).unwrap();
        store.create(&name).await.unwrap();
        let lease = store.lock(&name, "").await.unwrap();
        for version in 1..=10 {
            let header = Change::Header(Header { version, ..Header::default() });
            let commit = lease.commit(vec![put(entry(version, name.stack())), header]);
            let (committed, read) = tokio::join!(commit, store.read(&name));
            let ((), state) = (committed.unwrap(), read.unwrap());
            assert_eq!(state.entries().len() as u64, state.header().version);
        }
        lease.release().await;
        let state = store.read(&name).await.unwrap();
        assert!(
            state.entries().map(|it| (**it).clone()).eq((1..=10).map(|id| entry(id, name.stack())))
        );
    };
    join_all((0..20).map(work)).await;
}

async fn large_stacks_and_large_entries_fit(store: &dyn Store) {
    let lease = new_stack(store).await;
    let mut expected = lease.load().await.unwrap();
    let text = |id| "x".repeat(if id == 0 { 16 << 20 } else { 1024 });
    let changes = Vec::from_iter((0..10_000).map(|id| put(entry(id, &text(id)))));
    changes.iter().for_each(|change| expected.apply(change.clone()));
    lease.commit(changes).await.unwrap();
    assert!(store.read(&dev()).await.unwrap() == expected);
}

async fn of_two_who_remove_a_key_at_once_one_is_refused(store: &dyn Store) {
    let (keys, second) = (store.keys(), KeySource::Command(format!("echo {}", "c".repeat(32))));
    let (one, other) = tokio::join!(keys.add(&second, None), keys.add(&second, None));
    assert_eq!(Vec::from_iter(one.into_iter().chain(other)), ["command"]);
    let fickle = KeySource::Command("od -An -N32 -tx1 /dev/urandom".into());
    let error = refusal(keys.rotate(None, Some(&fickle)).await).to_string();
    assert!(error.contains("always give the same"), "{error}");
    let (first, second) = tokio::join!(keys.remove("command", true), keys.remove("file", true));
    assert!(first.is_ok() != second.is_ok(), "{first:?}, {second:?}");
    assert_eq!(keys.list().await.unwrap().len(), 1);
}
