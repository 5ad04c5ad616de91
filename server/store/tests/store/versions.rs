//! What every store promises of its history and of earlier versions. `suite.rs` runs these.

use resmon_model::{Change, EntryId, Header, StackName, State};
use resmon_store::{Lease, RunRecord, Store, StoreError};

use crate::samples::{any_change, dev, entry, new_stack, put, refusal, run};

/// A run that commits `changes` one by one, and says that it has ended unless it is `killed`.
async fn perform(lease: &dyn Lease, id: &str, changes: Vec<Change>, killed: bool) -> State {
    let mut state = lease.load().await.unwrap();
    lease.record_run(run(id, 0)).await.unwrap();
    for change in changes {
        state.apply(change.clone());
        lease.commit(vec![change]).await.unwrap();
    }
    if !killed {
        lease.record_run(run(id, 0)).await.unwrap();
    }
    state
}

async fn ids(store: &dyn Store) -> Vec<String> {
    store.history(&dev(), usize::MAX).await.unwrap().into_iter().map(|run| run.id).collect()
}

pub async fn history_keeps_its_order_whatever_the_clock_says(store: &dyn Store) {
    let lease = new_stack(store).await;
    let mut finished = run("b'; --", 4_000_000_000);
    for record in [run("c", 30), finished.clone(), run("a", 10)] {
        lease.record_run(record).await.unwrap();
    }
    finished.report = b"done".into();
    lease.record_run(finished.clone()).await.unwrap();
    assert_eq!(store.history(&dev(), 2).await.unwrap(), [run("a", 10), finished]);
    assert_eq!(ids(store).await.len(), 3);
    assert_eq!(store.run(&dev(), "c").await.unwrap(), run("c", 30));
    assert!(matches!(store.run(&dev(), "d").await, Err(StoreError::NoRun(..))));
}

pub async fn every_run_leaves_a_version_that_a_copy_has_too(store: &dyn Store) {
    let (mut random, mut left) = (fastrand::Rng::with_seed(2), Vec::new());
    store.create(&dev()).await.unwrap();
    for number in 0..25 {
        let lease = store.lock(&dev(), "").await.unwrap();
        let changes = (0..random.usize(..6)).map(|_| any_change(&mut random)).collect();
        let killed = number == 24 || random.u8(..4) == 0;
        let mut state = perform(&*lease, &number.to_string(), changes, killed).await;
        if killed && number > 5 {
            state = State::clone(&left[random.usize(..number)]);
            lease.overwrite(state.clone()).await.unwrap();
        }
        left.push(state);
        // Also while the latest changes are still in a bucket's log.
        let earlier = random.usize(..=number);
        assert_eq!(store.read_at(&dev(), &earlier.to_string()).await.unwrap(), left[earlier]);
        lease.release().await;
    }
    let (copy, header) = (StackName::new("blog", "prod").unwrap(), left[24].header().clone());
    store.copy(&dev(), &copy, header, "").await.unwrap().release().await;
    for stack in [dev(), copy] {
        for (number, state) in left.iter().enumerate() {
            assert_eq!(
                store.read_at(&stack, &number.to_string()).await.unwrap(),
                *state,
                "{number}"
            );
        }
    }
}

pub async fn retention_drops_the_oldest_runs_and_counts_previews_apart(store: &dyn Store) {
    new_stack(store).await.release().await;
    assert_eq!(store.summary(&dev()).await.unwrap().kept_runs, 1000);
    let mut left = Vec::new();
    for id in ["a", "b", "c", "d", "e"] {
        let lease = store.lock(&dev(), "").await.unwrap();
        if id == "b" {
            lease.keep_runs(3).await.unwrap();
        }
        left.push(perform(&*lease, id, vec![put(entry(1, id))], false).await);
        lease.release().await;
    }
    for id in ["p", "q", "r", "s"] {
        store.record_preview(&dev(), run(id, 0)).await.unwrap();
    }
    assert_eq!(ids(store).await, ["s", "r", "q", "e", "d", "c"]);
    assert_eq!(store.read_at(&dev(), "c").await.unwrap(), left[2]);
    assert!(matches!(store.read_at(&dev(), "b").await, Err(StoreError::NoRun(..))));
    assert!(refusal(store.read_at(&dev(), "s").await).to_string().contains("a preview"));
}

pub async fn a_preview_is_recorded_beside_a_holder_and_does_not_disturb_it(store: &dyn Store) {
    let lease = new_stack(store).await;
    for id in 0..8 {
        // Enough to make SQLite fold its log into the database, if it were let.
        let preview = RunRecord { report: vec![0; 1 << 20], ..run(&id.to_string(), 0) };
        store.record_preview(&dev(), preview).await.unwrap();
    }
    lease.commit(vec![put(entry(1, ""))]).await.unwrap();
    assert_eq!(store.foresee(&dev()).await.unwrap().0.entries().len(), 1);
    assert_eq!(ids(store).await.len(), 8);
}

/// The rules are the same for all stores, so these two run on the quickest.
#[tokio::test]
async fn the_oldest_runs_go_beyond_256_mib_of_reports() {
    let home = crate::samples::Home::new();
    let store = home.open().await.unwrap();
    let lease = new_stack(&*store).await;
    lease.load().await.unwrap();
    for id in ["a", "b", "c", "d", "e"] {
        lease.record_run(RunRecord { report: vec![0; 60 << 20], ..run(id, 0) }).await.unwrap();
    }
    assert_eq!(ids(&*store).await, ["e", "d", "c", "b"]);
}

#[tokio::test]
async fn the_oldest_versions_go_beyond_256_mib_but_their_runs_stay() {
    let home = crate::samples::Home::new();
    let store = home.open().await.unwrap();
    let lease = new_stack(&*store).await;
    let small = perform(&*lease, "small", vec![put(entry(0, ""))], false).await;
    for id in ["a", "b", "c", "d"] {
        let changes = vec![put(entry(0, &id.repeat(90 << 20))), Change::Header(Header::default())];
        perform(&*lease, id, changes, false).await;
        assert_eq!(store.read_at(&dev(), "small").await.ok(), (id < "d").then(|| small.clone()));
    }
    assert!(refusal(store.read_at(&dev(), "small").await).to_string().contains("pruned"));
    assert!(store.read_at(&dev(), "b").await.unwrap().entry(EntryId(0)).is_some());
    assert_eq!(ids(&*store).await.len(), 5);
}
