//! The bucket store's leases, logs and objects.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use resmon_integration_tests::{Fate, Missing, Prefix, Seaweed, eventually, http_proxy, need};
use resmon_model::StackName;
use resmon_store::{KeySource, Lease, Store, StoreError};

use crate::samples::{self, Home, dev, entry, everything, new_stack, put, refusal, run};

const ROOT: &str = "stacks/shop/dev.json";

/// Runs before `main`, while there is one thread, and keeps the tests from anyone's real account.
#[allow(unsafe_code)]
#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static SET_CREDENTIALS: extern "C" fn() = {
    extern "C" fn set() {
        for (name, value) in [
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_SESSION_TOKEN", ""),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ] {
            // SAFETY: no other thread exists yet.
            unsafe { std::env::set_var(name, value) };
        }
    }
    set
};

/// An empty prefix on the shared server, and a key.
pub struct Bucket {
    pub prefix: Prefix,
    home: Home,
}

impl Bucket {
    pub fn new() -> Result<Self, Missing> {
        Ok(Self { prefix: Seaweed::shared()?.new_prefix(), home: Home::with_key() })
    }

    /// Its leases are long enough never to run out.
    pub async fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        self.open_at(self.prefix.server.port, 3600).await
    }

    async fn open_at(&self, port: u16, lease: u32) -> Result<Arc<dyn Store>, StoreError> {
        let url = format!("{}&lease_seconds={lease}", self.prefix.url_at(port));
        samples::open(&url, KeySource::DefaultFile(self.home.key())).await
    }

    async fn open_through(
        &self,
        lease: u32,
        judge: impl Fn(&str) -> Fate + Send + Sync + 'static,
    ) -> Arc<dyn Store> {
        self.open_at(http_proxy(self.prefix.server.port, judge), lease).await.unwrap()
    }

    /// To the next who locks it, that is the same as a lease that has run out.
    pub fn expire_leases(&self) {
        let mut root: serde_json::Value = serde_json::from_str(&self.prefix.get(ROOT)).unwrap();
        root["stack"]["lease"].take();
        self.prefix.put(ROOT, &root.to_string());
    }

    /// Those of `dev` in one of its folders.
    pub fn keys(&self, folder: &str) -> Vec<String> {
        let keys = self.prefix.keys("data/shop/dev/").into_iter();
        keys.filter(|key| key.split('/').nth(4) == Some(folder)).collect()
    }
}

async fn add(lease: &dyn Lease, ids: std::ops::Range<u64>) {
    for id in ids {
        lease.commit(vec![put(entry(id, "x"))]).await.unwrap();
    }
}

async fn count(store: &dyn Store) -> usize {
    store.read(&dev()).await.unwrap().entries().len()
}

#[tokio::test]
async fn racers_for_a_new_prefix_agree_on_one_store() {
    let bucket = need!(Bucket::new());
    let race = async |number: u32| {
        let name = StackName::new("shop", &number.to_string()).unwrap();
        bucket.open().await.unwrap().create(&name).await.unwrap();
    };
    join_all((0..8).map(race)).await;
    let listed = bucket.open().await.unwrap().list(None).await.unwrap();
    assert_eq!(listed.iter().filter(|stack| stack.problem.is_none()).count(), 8);
}

#[tokio::test]
async fn a_holder_that_is_cut_off_stops_before_another_can_start() {
    let (bucket, cut) = (need!(Bucket::new()), Arc::<AtomicBool>::default());
    let is_cut = cut.clone();
    let judge = move |_: &str| if is_cut.load(SeqCst) { Fate::Drop } else { Fate::Pass };
    let (store, other) = (bucket.open_through(1, judge).await, bucket.open().await.unwrap());
    let first = new_stack(&*store).await;
    add(&*first, 0..3).await;
    cut.store(true, SeqCst);
    let mut second = None;
    let taken = async || {
        second = other.lock(&dev(), "second").await.ok();
        second.is_some()
    };
    eventually("the lease runs out", taken).await;
    assert!(!first.is_held());
    assert_eq!(second.as_ref().unwrap().load().await.unwrap().entries().len(), 3);

    cut.store(false, SeqCst);
    assert!(matches!(first.commit(vec![put(entry(9, ""))]).await, Err(StoreError::LeaseLost(_))));
    first.release().await;
    assert_eq!(store.holder(&dev()).await.unwrap().as_deref(), Some("second"));
    assert_eq!(count(&*store).await, 3);
}

#[tokio::test]
async fn a_lease_is_renewed_and_comes_back_after_an_outage() {
    let (bucket, cut) = (need!(Bucket::new()), Arc::<AtomicBool>::default());
    let is_cut = cut.clone();
    let judge = move |_: &str| if is_cut.load(SeqCst) { Fate::Drop } else { Fate::Pass };
    let (store, other) = (bucket.open_through(1, judge).await, bucket.open().await.unwrap());
    let lease = new_stack(&*store).await;
    cut.store(true, SeqCst);
    eventually("it runs out", async || other.holder(&dev()).await.unwrap().is_none()).await;
    assert!(!lease.is_held() && !lease.is_lost());
    cut.store(false, SeqCst);
    eventually("it is held again, as nobody took it", async || lease.is_held()).await;
    add(&*lease, 0..1).await;
}

#[tokio::test]
async fn a_frozen_writer_stays_out_after_its_log_is_swept_or_its_stack_removed() {
    for removes in [false, true] {
        let bucket = need!(Bucket::new());
        let store = bucket.open().await.unwrap();
        let frozen = new_stack(&*store).await;
        add(&*frozen, 0..3).await;
        bucket.expire_leases();
        for round in 1..4 {
            let later = store.lock(&dev(), "later").await.unwrap();
            add(&*later, round * 10..round * 10 + 5).await;
            if removes && round == 3 {
                later.remove().await.unwrap()
            } else {
                later.release().await
            }
        }
        // One pack, unless the stack is gone, and the seal.
        assert_eq!(bucket.keys("state").len(), if removes { 1 } else { 2 });
        let late = frozen.commit(vec![put(entry(99, ""))]).await;
        assert!(matches!(late, Err(StoreError::LeaseLost(_))), "{late:?}");
        assert_eq!(
            store.list(None).await.unwrap().first().map(|it| it.entries),
            (!removes).then_some(18)
        );
    }
}

#[tokio::test]
async fn of_a_holder_and_one_who_takes_over_no_acknowledged_commit_is_lost() {
    let bucket = need!(Bucket::new());
    let store = bucket.open().await.unwrap();
    let (mut holder, mut acknowledged) = (new_stack(&*store).await, 0);
    for _ in 0..10 {
        bucket.expire_leases();
        let go_on = async {
            // A real holder would stop at its next renewal.
            let last = acknowledged + 20;
            while acknowledged < last
                && holder.commit(vec![put(entry(acknowledged, ""))]).await.is_ok()
            {
                acknowledged += 1;
            }
        };
        let take_over = async {
            let lease = store.lock(&dev(), "next").await.unwrap();
            (lease.load().await.unwrap(), lease)
        };
        let ((), (found, next)) = tokio::join!(go_on, take_over);
        assert_eq!(found.entries().len() as u64, acknowledged);
        holder = next;
    }
    assert!(acknowledged > 0);
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_takes_effect_once() {
    let (bucket, writes) = (need!(Bucket::new()), AtomicU32::new(0));
    let every_other = move |line: &str| match line.starts_with("PUT") {
        true if writes.fetch_add(1, SeqCst) % 2 == 0 => Fate::LoseAnswer,
        _ => Fate::Pass,
    };
    let store = bucket.open_through(3600, every_other).await;
    let lease = new_stack(&*store).await;
    add(&*lease, 0..3).await;
    lease.release().await;
    assert_eq!((count(&*store).await, store.holder(&dev()).await.unwrap()), (3, None));
    store.lock(&dev(), "").await.unwrap().remove().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_was_given_up_cannot_land_after_the_next() {
    let bucket = need!(Bucket::new());
    let (arrived, mut arrival) = tokio::sync::mpsc::unbounded_channel();
    let (release, gate) = std::sync::mpsc::channel::<()>();
    let gate = Mutex::new(Some(gate));
    let hold_first_commit = move |line: &str| {
        let is_commit = line.starts_with("PUT") && line.contains("/00000000000000000001 ");
        let gate = gate.lock().unwrap().take_if(|_| is_commit);
        if let Some(gate) = gate {
            arrived.send(()).unwrap();
            _ = gate.recv();
        }
        Fate::Pass
    };
    let store = bucket.open_through(3600, hold_first_commit).await;
    let lease = new_stack(&*store).await;
    tokio::select! {
        _ = lease.commit(vec![put(entry(1, "given up"))]) => panic!("it was to be held up"),
        _ = arrival.recv() => {}
    }
    add(&*lease, 2..4).await;
    drop(release);
    lease.release().await;
    let state = store.read(&dev()).await.unwrap();
    assert_eq!(Vec::from_iter(state.entries().map(|entry| entry.id.0)), [2, 3]);
}

#[tokio::test]
async fn neither_a_long_run_nor_many_runs_make_a_stack_slow_to_open() {
    let (bucket, requests) = (need!(Bucket::new()), Arc::<AtomicU32>::default());
    let counter = requests.clone();
    let counting = move |_: &str| {
        counter.fetch_add(1, SeqCst);
        Fate::Pass
    };
    let (store, reader) = (bucket.open().await.unwrap(), bucket.open_through(3600, counting).await);
    let cost_of_reading = async |entries| {
        requests.store(0, SeqCst);
        assert_eq!(count(&*reader).await, entries);
        requests.load(SeqCst)
    };
    let lease = new_stack(&*store).await;
    lease.commit((1000..3000).map(|id| put(entry(id, &"x".repeat(500)))).collect()).await.unwrap();
    // Readers meet the packing of the log.
    let readers = async {
        let mut seen = 0;
        while seen < 2204 {
            let now = count(&*store).await;
            assert!(now >= seen);
            seen = now;
        }
    };
    tokio::join!(add(&*lease, 0..204), readers);
    assert!(cost_of_reading(2204).await <= 9);
    lease.release().await;
    for id in 300..340 {
        let lease = store.lock(&dev(), "").await.unwrap();
        add(&*lease, id..id + 1).await;
        lease.release().await;
    }
    assert_eq!((cost_of_reading(2244).await, bucket.keys("state").len()), (3, 2));
}

#[tokio::test]
async fn a_missing_or_altered_object_is_damage_and_never_an_older_stack() {
    for victim in 0..6 {
        let bucket = need!(Bucket::new());
        let store = bucket.open().await.unwrap();
        let lease = new_stack(&*store).await;
        lease.overwrite(everything()).await.unwrap();
        lease.record_run(run("a", 1)).await.unwrap();
        lease.release().await;
        let lease = bucket
            .open_at(bucket.prefix.server.port, 1)
            .await
            .unwrap()
            .lock(&dev(), "")
            .await
            .unwrap();
        add(&*lease, 1000..1002).await;
        let is_noted = async || bucket.prefix.get(ROOT).contains(r#""known_commits":3"#);
        eventually("a renewal tells of the commits", is_noted).await;

        // A pack and two commits.
        let key = &bucket.keys("state")[victim % 3];
        if victim < 3 {
            bucket.prefix.delete(key)
        } else {
            bucket.prefix.put(key, "junk")
        }
        let error = refusal(store.read(&dev()).await);
        assert!(matches!(error, StoreError::Damaged(_)), "{key}: {error}");
    }
}

#[tokio::test]
async fn a_lost_root_or_manifest_is_not_taken_for_a_fresh_start() {
    let bucket = need!(Bucket::new());
    let store = bucket.open().await.unwrap();
    let lease = new_stack(&*store).await;
    lease.overwrite(everything()).await.unwrap();
    lease.release().await;
    let (manifest, root) = (bucket.prefix.get("store.json"), bucket.prefix.get(ROOT));

    bucket.prefix.delete("store.json");
    assert!(matches!(bucket.open().await, Err(StoreError::Damaged(_))));
    bucket.prefix.put("store.json", &manifest);
    bucket.prefix.put(ROOT, &root.replace(r#""format":2"#, r#""format":3"#));
    assert!(matches!(store.read(&dev()).await, Err(StoreError::TooNew { found: 3, .. })));
    bucket.prefix.delete(ROOT);
    assert!(matches!(store.create(&dev()).await, Err(StoreError::Damaged(_))));
    bucket.prefix.put(ROOT, &root);
    assert_eq!(store.read(&dev()).await.unwrap(), everything());
}

#[tokio::test]
async fn a_wrong_url_says_what_is_wrong_and_shows_no_secret() {
    let (bucket, closed) = (need!(Bucket::new()), resmon_integration_tests::free_port());
    let endpoint = format!("endpoint=http://127.0.0.1:{}", bucket.prefix.server.port);
    for (url, saying) in [
        (format!("s3://me:hunter2@state/a?{endpoint}"), "no user or password"),
        (format!("s3://state/a?{endpoint}&secret=hunter2"), "its parameters can be"),
        ("s3://state/a?endpoint=http://me%3Ahunter2%40127.0.0.1".into(), "no user or password"),
        (format!("s3://state/a/../b?{endpoint}"), "its prefix"),
        (format!("s3://127.0.0.1:9/a?{endpoint}"), "s3://BUCKET/PREFIX"),
        ("s3://state/a?endpoint=127.0.0.1".into(), "must start with https://"),
        ("s3:/state/a".into(), "looks like a bucket's"),
        (format!("s3://missing/a?{endpoint}"), "NoSuchBucket"),
        (format!("s3://state/a?endpoint=http://127.0.0.1:{closed}"), "refused"),
    ] {
        let opened = samples::open(&url, KeySource::File(bucket.home.key())).await;
        let error = refusal(opened).to_string();
        assert!(error.contains(saying) && !error.contains("hunter2"), "{url}: {error}");
    }
}

#[tokio::test]
async fn a_holder_that_has_lost_its_lease_passes_no_old_state_off_as_a_later_runs() {
    let bucket = need!(Bucket::new());
    let store = bucket.open().await.unwrap();
    let frozen = new_stack(&*bucket.open_through(1, |_| Fate::Pass).await).await;
    frozen.load().await.unwrap();
    let mut later = None;
    let taken = async || {
        bucket.expire_leases();
        later = store.lock(&dev(), "later").await.ok();
        later.is_some()
    };
    eventually("the stack is taken", taken).await;
    let later = later.unwrap();
    later.load().await.unwrap();
    later.record_run(run("killed", 1)).await.unwrap();
    add(&*later, 0..2).await;
    eventually("the first holder finds out", async || frozen.is_lost()).await;
    frozen.record_run(run("woken", 2)).await.unwrap();
    assert!(matches!(store.read_at(&dev(), "killed").await, Err(StoreError::NoVersion { .. })));
}

/// It has two keys, a pack, an undo, and the log of a run that was killed.
#[tokio::test]
async fn the_fixture_of_format_2_opens_whole() {
    let (bucket, folder) = (need!(Bucket::new()), samples::fixture(2).join("bucket"));
    for file in samples::files_under(&folder) {
        bucket.prefix.upload(file.strip_prefix(&folder).unwrap().to_str().unwrap(), &file);
    }
    let url = bucket.prefix.url_at(bucket.prefix.server.port);
    samples::open(&url, KeySource::Passphrase("fixture".into())).await.unwrap();
    let store = bucket.open().await.unwrap();
    let lease = store.lock(&dev(), "").await.unwrap();
    assert_eq!(lease.load().await.unwrap(), samples::everything_in_the_bucket());
    assert_eq!(store.history(&dev(), 9).await.unwrap(), [run("c", 3), run("b", 2), run("a", 1)]);
    let first = store.read_at(&dev(), "a").await.unwrap();
    assert_eq!(Vec::from_iter(first.entries().map(|it| (**it).clone())), [entry(7, "first")]);
}
