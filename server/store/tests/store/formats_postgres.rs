//! PostgreSQL stores of every format, and the step from one to the next.

use std::fs;

use resmon_integration_tests::{Missing, need};
use resmon_model::{Change, Entry, Pending, StackName, State, Value};
use resmon_store::StoreError;

use crate::postgres::Database;
use crate::samples::{dev, entry, fixture, put, refusal, run};

fn restore(format: u32) -> Result<Database, Missing> {
    let database = Database::new()?;
    database.query(&fs::read_to_string(fixture(format).join("postgres.sql")).unwrap());
    Ok(database)
}

fn prod() -> StackName {
    StackName::new("shop", "prod").unwrap()
}

/// Those of `dev` and `prod`, which an older resmon looks at each time it finds a stack.
fn formats(database: &Database) -> String {
    database.query("SELECT string_agg(format::text, ' ' ORDER BY name) FROM resmon_stacks")
}

fn named<'a>(state: &'a State, name: &str) -> &'a Entry {
    state.entries().find(|entry| entry.urn.name() == name).unwrap()
}

#[tokio::test]
async fn a_store_of_each_format_opens_whole_and_takes_in_its_late_result() {
    for format in [1, 2] {
        let database = need!(restore(format));
        let store = database.open().await.unwrap();
        let before = store.read(&dev()).await.unwrap();
        assert_eq!(before.violations(), []);
        assert_eq!(before.outputs()["b"], Value::from("two"));
        assert_eq!(named(&before, "a").object.outputs["value"], Value::from(1));
        assert_eq!(*before.pending(), [(named(&before, "b").id, Pending::Marked)].into());
        let drafts = before.intents().values().map(|it| it.draft.as_ref().unwrap().urn.name());
        assert_eq!(Vec::from_iter(drafts), ["c0"]);
        assert_eq!(store.history(&dev(), 10).await.unwrap().len(), 2);
        assert_eq!(formats(&database), format!("{format} {format}"));

        let lease = store.lock(&dev(), "").await.unwrap();
        let after = lease.load().await.unwrap();
        assert!(lease.warnings()[0].contains("in the state now"));
        assert_eq!(named(&after, "c0").object.outputs["stdout"], Value::from("made"));
        assert!(after.intents().is_empty());
        assert!(before.entries().all(|entry| after.entry(entry.id) == Some(entry)));
        assert_eq!(store.read(&dev()).await.unwrap(), after);
        assert_eq!(formats(&database), format!("2 {format}"));
    }
}

#[tokio::test]
async fn a_late_result_of_format_1_is_taken_in_after_the_upgrade() {
    let database = need!(restore(1));
    let store = database.open().await.unwrap();
    let lease = store.lock(&dev(), "").await.unwrap();
    lease.commit(Vec::new()).await.unwrap();
    assert_eq!(formats(&database), "2 1");
    assert_eq!(store.read(&dev()).await.unwrap().intents().len(), 1);
    let state = lease.load().await.unwrap();
    assert_eq!(named(&state, "c0").object.outputs["stdout"], Value::from("made"));
}

#[tokio::test]
async fn a_line_of_history_raises_the_format_and_leaves_the_state_as_it_is() {
    let database = need!(restore(1));
    let store = database.open().await.unwrap();
    let lease = store.lock(&prod(), "").await.unwrap();
    let before = lease.load().await.unwrap();
    assert_eq!(formats(&database), "1 1");
    store.record_preview(&prod(), run("a preview", 1)).await.unwrap();
    assert_eq!(formats(&database), "1 1");
    lease.record_run(run("a run", 1)).await.unwrap();
    assert_eq!(formats(&database), "1 2");
    assert_eq!(lease.load().await.unwrap(), before);
    assert_eq!(store.history(&prod(), 10).await.unwrap().len(), 2);
}

#[tokio::test]
async fn the_history_of_format_1_is_never_pruned() {
    let database = need!(restore(1));
    let store = database.open().await.unwrap();
    let before = store.history(&prod(), 10).await.unwrap();
    let lease = store.lock(&prod(), "").await.unwrap();
    let left = lease.load().await.unwrap();
    lease.keep_runs(2).await.unwrap();
    for number in 0..3 {
        lease.record_run(run(&number.to_string(), 0)).await.unwrap();
        lease.commit(vec![put(entry(1, &number.to_string()))]).await.unwrap();
        // Its last run has left what the first of the new ones found.
        let version = store.read_at(&prod(), &before[0].id).await;
        match number {
            2 => assert!(matches!(version, Err(StoreError::NoVersion { .. }))),
            _ => assert_eq!(version.unwrap(), left),
        }
    }
    let history = store.history(&prod(), usize::MAX).await.unwrap();
    assert_eq!(history[1..], [run("1", 0), before[0].clone()]);
}

#[tokio::test]
async fn leaving_a_late_result_raises_the_format() {
    let database = need!(restore(1));
    database.query("DELETE FROM resmon_late_results");
    let lease = database.open().await.unwrap().lock(&dev(), "").await.unwrap();
    let (id, intent) = lease.load().await.unwrap().intents().clone().pop_first().unwrap();
    database.query("UPDATE resmon_stacks SET fence = fence + 1");
    let result = vec![Change::Entry(id, intent.draft), Change::Intent(id, None)];
    assert!(matches!(lease.commit(result).await, Err(StoreError::LeaseLost(_))));
    assert_eq!(formats(&database), "2 1");
}

#[tokio::test]
async fn a_first_write_that_stops_half_way_leaves_format_1_whole() {
    let database = need!(restore(1));
    let store = database.open().await.unwrap();
    let lease = store.lock(&prod(), "").await.unwrap();
    let before = lease.load().await.unwrap();
    for table in ["resmon_records", "resmon_runs"] {
        database.query(&format!("ALTER TABLE {table} ADD CHECK (false) NOT VALID"));
    }
    lease.commit(vec![put(entry(1, "lost"))]).await.unwrap_err();
    lease.record_run(run("lost", 1)).await.unwrap_err();
    assert_eq!(formats(&database), "1 1");
    assert_eq!(store.read(&prod()).await.unwrap(), before);
}

#[tokio::test]
async fn a_read_only_connection_reads_format_1() {
    let database = need!(restore(1));
    let name = database.query("SELECT current_database()");
    database.query(&format!("ALTER DATABASE {name} SET default_transaction_read_only = on"));
    let store = database.open().await.unwrap();
    assert_eq!(store.list(None).await.unwrap().len(), 2);
    assert_eq!(store.read(&dev()).await.unwrap().entries().len(), 3);
    assert_eq!(store.history(&prod(), 10).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_held_stack_a_damaged_one_and_a_wrong_key_upgrade_nothing() {
    let database = need!(restore(1));
    let store = database.open().await.unwrap();
    database.query("UPDATE resmon_stacks SET expires = 'infinity' WHERE name = 'dev'");
    assert!(matches!(store.lock(&dev(), "").await, Err(StoreError::Locked { .. })));

    database.query("UPDATE resmon_records SET body = '' WHERE stack = 2 AND slot = 1");
    let error = refusal(store.lock(&prod(), "").await.unwrap().commit(Vec::new()).await);
    assert!(matches!(error, StoreError::Damaged(_)), "{error}");

    fs::write(database.home.key(), "w".repeat(32)).unwrap();
    assert!(matches!(database.open().await, Err(StoreError::Key(_))));
    assert_eq!(formats(&database), "1 1");

    database.expire_leases();
    store.lock(&dev(), "").await.unwrap().commit(Vec::new()).await.unwrap();
    assert_eq!(formats(&database), "2 1");
}
