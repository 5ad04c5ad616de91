//! The PostgreSQL store's leases and tables.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use resmon_integration_tests::{Missing, Postgres, eventually, need, wait_until};
use resmon_model::StackName;
use resmon_store::{KeySource, Store, StoreError};

use crate::proxy::{self, Faults};
use crate::samples::{self, Home, SECRET, dev, entry, everything, new_stack, put, refusal};

/// An empty database on the shared server, and a key.
pub struct Database {
    server: &'static Postgres,
    name: String,
    pub home: Home,
}

impl Database {
    pub fn new() -> Result<Self, Missing> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (server, name) = (Postgres::shared()?, format!("store_{}", COUNT.fetch_add(1, SeqCst)));
        server.create_database(&name);
        Ok(Self { server, name, home: Home::with_key() })
    }

    /// Its leases are long enough never to run out.
    pub async fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        self.open_at(self.server.port, 3600).await
    }

    async fn open_at(&self, port: u16, lease: u32) -> Result<Arc<dyn Store>, StoreError> {
        let url =
            format!("postgres://postgres@127.0.0.1:{port}/{}?lease_seconds={lease}", self.name);
        open(&url, &self.home).await
    }

    async fn open_through_proxy(&self, lease: u32) -> (Arc<dyn Store>, Arc<Faults>) {
        let (port, faults) = proxy::start(self.server.port).await;
        (self.open_at(port, lease).await.unwrap(), faults)
    }

    pub fn query(&self, sql: &str) -> String {
        self.server.query_in(&self.name, sql)
    }

    pub fn expire_leases(&self) {
        self.query("UPDATE resmon_stacks SET expires = now()");
    }
}

pub async fn open(url: &str, home: &Home) -> Result<Arc<dyn Store>, StoreError> {
    samples::open(url, KeySource::DefaultFile(home.key())).await
}

#[tokio::test]
async fn racers_for_a_new_database_agree_on_one_store() {
    let database = need!(Database::new());
    let race = async |number: u32| {
        let name = StackName::new("shop", &number.to_string()).unwrap();
        database.open().await.unwrap().create(&name).await.unwrap();
    };
    join_all((0..8).map(race)).await;
    assert_eq!(database.open().await.unwrap().list(None).await.unwrap().len(), 8);
}

#[tokio::test]
async fn a_key_is_never_made_and_a_wrong_one_is_told() {
    let database = need!(Database::new());
    fs::remove_file(database.home.key()).unwrap();
    assert!(matches!(database.open().await, Err(StoreError::Key(_))));
    assert!(!database.home.key().exists());

    fs::write(database.home.key(), "a".repeat(32)).unwrap();
    database.open().await.unwrap();
    fs::write(database.home.key(), "b".repeat(32)).unwrap();
    assert!(refusal(database.open().await).to_string().starts_with("wrong key"));
}

#[tokio::test]
async fn the_database_holds_no_secret_and_damage_to_it_is_an_error() {
    let database = need!(Database::new());
    let store = database.open().await.unwrap();
    new_stack(&*store).await.overwrite(everything()).await.unwrap();
    let rows =
        database.query("SELECT body FROM resmon_records UNION SELECT head FROM resmon_stacks");
    assert!(rows.len() > 1000);
    assert!(!rows.contains(&hex::encode(SECRET)) && !rows.contains(&hex::encode("a salt of")));

    let flip = "UPDATE resmon_records SET body = set_byte(body, 20, get_byte(body, 20) # 1)";
    database.query(flip);
    assert!(matches!(store.read(&dev()).await, Err(StoreError::Damaged(_))));
    database.query(flip);
    assert_eq!(store.read(&dev()).await.unwrap(), everything());
    for sql in ["DELETE FROM resmon_records WHERE slot = 1", "DROP TABLE resmon_records"] {
        database.query(sql);
        assert!(matches!(store.read(&dev()).await, Err(StoreError::Damaged(_))), "{sql}");
    }
    database.query("UPDATE resmon_stacks SET head = ''");
    assert!(store.list(None).await.unwrap()[0].problem.as_ref().unwrap().contains("damaged"));
    database.query(r#"UPDATE resmon_store SET manifest = '{"format": 3}'"#);
    assert!(matches!(database.open().await, Err(StoreError::TooNew { found: 3, .. })));
    for sql in ["DELETE FROM resmon_store", "DROP TABLE resmon_store"] {
        database.query(sql);
        assert!(matches!(database.open().await, Err(StoreError::Damaged(_))), "{sql}");
    }
}

#[tokio::test]
async fn a_lease_is_renewed_in_the_background() {
    let database = need!(Database::new());
    let store = database.open_at(database.server.port, 1).await.unwrap();
    let lease = new_stack(&*store).await;
    let first = database.query("SELECT expires FROM resmon_stacks");
    let outlived = format!("SELECT now() > '{first}' AND expires > now() FROM resmon_stacks");
    let renewed = async || lease.is_held() && database.query(&outlived) == "t";
    eventually("the lease outlives its first term", renewed).await;
}

#[tokio::test]
async fn a_frozen_holder_knows_before_any_task_has_run() {
    let database = need!(Database::new());
    let store = database.open_at(database.server.port, 1).await.unwrap();
    let lease = new_stack(&*store).await;
    // This blocks the runtime's only thread, and the renewals with it.
    wait_until("it runs out", || {
        database.query("SELECT expires < now() FROM resmon_stacks") == "t"
    });
    assert!(!lease.is_held());
    eventually("it is held again, as nobody took it", async || lease.is_held()).await;
}

#[tokio::test]
async fn a_holder_that_is_cut_off_stops_before_another_can_start() {
    let database = need!(Database::new());
    let (store, faults) = database.open_through_proxy(1).await;
    let (first, other) = (new_stack(&*store).await, database.open().await.unwrap());
    faults.cut.store(true, SeqCst);
    let mut second = None;
    let taken = async || {
        second = other.lock(&dev(), "second").await.ok();
        second.is_some()
    };
    eventually("the lease runs out", taken).await;
    assert!(!first.is_held());

    faults.cut.store(false, SeqCst);
    assert!(matches!(first.commit(vec![put(entry(1, ""))]).await, Err(StoreError::LeaseLost(_))));
    assert!(!first.is_held());
    first.release().await;
    assert!(matches!(store.lock(&dev(), "").await, Err(StoreError::Locked { .. })));
    assert_eq!(second.unwrap().load().await.unwrap().entries().len(), 0);
}

#[tokio::test]
async fn a_statement_whose_answer_is_lost_takes_effect_once() {
    let database = need!(Database::new());
    let (store, faults) = database.open_through_proxy(3600).await;
    let lose_answer = || assert!(!faults.lose_answer.swap(true, SeqCst));
    lose_answer();
    let lease = new_stack(&*store).await;
    lease.load().await.unwrap();
    for id in 0..3 {
        lose_answer();
        lease.commit(vec![put(entry(id, "")), put(entry(9, &id.to_string()))]).await.unwrap();
    }
    assert_eq!(store.read(&dev()).await.unwrap().entries().len(), 4);
    assert_eq!(database.query("SELECT commits FROM resmon_stacks"), "3");
    lose_answer();
    lease.remove().await.unwrap();
}

#[tokio::test]
async fn a_commit_waits_out_a_restart() {
    let (mut server, home) = (need!(Postgres::start()), Home::with_key());
    let store = open(&server.create_database("state"), &home).await.unwrap();
    let lease = new_stack(&*store).await;
    lease.commit(vec![put(entry(1, ""))]).await.unwrap();
    server.crash();
    let restart = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        server.start_again();
    };
    tokio::join!(lease.commit(vec![put(entry(2, ""))]), restart).0.unwrap();
    assert_eq!(store.read(&dev()).await.unwrap().entries().len(), 2);
}

#[tokio::test]
async fn no_error_shows_the_password() {
    let (port, home) = (need!(Postgres::shared()).port, Home::with_key());
    let closed = resmon_integration_tests::free_port();
    for (url, saying) in [
        (format!("me:hunter2@127.0.0.1:{port}/db"), "role \"me\" does not exist"),
        (format!("me:hunter2@127.0.0.1:{closed}/db"), "refused"),
        (format!("me:x@hunter2@127.0.0.1:{port}/db"), "%40"),
        (format!("me:x?hunter2@127.0.0.1:{port}/db"), "%3F"),
        (format!("me@127.0.0.1:{port}/db?password=x&hunter2=1"), "unknown or malformed"),
        (format!("me:hunter2@127.0.0.1:{port}/db?colour=red"), "colour"),
        (format!("me:hunter2@127.0.0.1:{port}/db?sslmode=yes"), "verify-full"),
        (format!("me:hunter2@127.0.0.1:{port}/db?lease_seconds=0"), "from 1 to 3600"),
        (format!("me:hunter2@127.0.0.1:{port}/db?sslmode=require"), "TLS"),
    ] {
        let error = refusal(open(&format!("postgres://{url}"), &home).await).to_string();
        assert!(error.contains(saying) && !error.contains("hunter2"), "{error}");
    }
}
