//! What becomes of a result that arrives after its daemon has lost the lease.

use std::sync::Arc;

use resmon_integration_tests::{Missing, need};
use resmon_model::{
    Change, Entry, EntryId, Header, Intent, Kind, Object, Operation, State, Status,
};
use resmon_store::{Lease, Store, StoreError};

use crate::bucket::Bucket;
use crate::postgres::Database;
use crate::samples::{dev, entry, new_stack, put, run, urn};

macro_rules! on_both_shared_stores {
    ($($case:ident),+ $(,)?) => {
        mod postgres {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::Where::Postgres).await;
            })+
        }

        mod bucket {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::Where::Bucket).await;
            })+
        }
    };
}

on_both_shared_stores!(
    a_late_create_completes_its_intent_and_touches_nothing_newer,
    results_in_later_commits_are_kept_too,
    a_late_replacement_leaves_the_old_half_to_be_deleted,
    a_duplicate_is_named_and_the_state_keeps_the_newer_object,
    an_object_that_the_retry_found_needs_no_warning,
    a_result_that_would_break_the_state_stays_in_doubt_and_is_named,
    a_delete_that_lands_after_it_was_settled_asks_for_a_refresh,
    a_fenced_holder_can_neither_overwrite_nor_remove,
);

#[derive(Clone, Copy)]
enum Where {
    Postgres,
    Bucket,
}

enum Server {
    Postgres(Database),
    Bucket(Bucket),
}

impl Server {
    async fn open(place: Where) -> Result<(Arc<dyn Store>, Self), Missing> {
        Ok(match place {
            Where::Postgres => {
                let database = Database::new()?;
                (database.open().await.unwrap(), Self::Postgres(database))
            }
            Where::Bucket => {
                let bucket = Bucket::new()?;
                (bucket.open().await.unwrap(), Self::Bucket(bucket))
            }
        })
    }

    fn expire_leases(&self) {
        match self {
            Self::Postgres(database) => database.expire_leases(),
            Self::Bucket(bucket) => bucket.expire_leases(),
        }
    }

    fn notes(&self) -> String {
        match self {
            Self::Postgres(database) => database.query("SELECT note FROM resmon_late_results"),
            Self::Bucket(bucket) => bucket.prefix.get(&bucket.keys("notes")[0]).trim_end().into(),
        }
    }
}

/// A stack with a provider (0) and a resource (1), whose holder has been fenced off.
struct Takeover {
    server: Server,
    store: Arc<dyn Store>,
    fenced: Box<dyn Lease>,
}

impl Takeover {
    /// The first holder commits `before`, and the second `meanwhile`.
    async fn new(
        place: Where,
        before: Vec<Change>,
        meanwhile: Vec<Change>,
    ) -> Result<Self, Missing> {
        let (store, server) = Server::open(place).await?;
        let fenced = new_stack(&*store).await;
        let provider = put(Entry { kind: Kind::Provider, ..entry(0, "") });
        let base = vec![provider, put(thing(1, "base", "i-base")), next_entry(3)];
        fenced.commit([base, before].concat()).await.unwrap();
        server.expire_leases();
        let second = store.lock(&dev(), "second").await.unwrap();
        second.commit(meanwhile).await.unwrap();
        second.release().await;
        Ok(Self { server, store, fenced })
    }

    /// What the next holder finds after the first has tried to commit `late`.
    async fn after(&self, late: Vec<Change>) -> (State, String) {
        assert!(matches!(self.fenced.commit(late).await, Err(StoreError::LeaseLost(_))));
        let (foreseen, _) = self.store.foresee(&dev()).await.unwrap();
        let third = self.store.lock(&dev(), "third").await.unwrap();
        let (state, warnings) = (third.load().await.unwrap(), third.warnings().join("\n"));
        third.release().await;
        assert_eq!((state.violations(), &state), (vec![], &foreseen));

        let fourth = self.store.lock(&dev(), "fourth").await.unwrap();
        assert_eq!((fourth.load().await.unwrap(), fourth.warnings()), (state.clone(), vec![]));
        fourth.release().await;
        (state, warnings)
    }
}

pub fn thing(id: u64, name: &str, object: &str) -> Entry {
    let object = Object { id: Some(object.into()), ..Object::default() };
    let mut entry = Entry::new(EntryId(id), urn(name), Kind::Managed, object);
    entry.edges.provider = Some(EntryId(0));
    entry
}

pub fn next_entry(next_entry: u64) -> Change {
    Change::Header(Header { next_entry, ..Header::default() })
}

pub fn creating(id: u64, name: &str) -> Change {
    let draft = Some(Arc::new(thing(id, name, "")));
    Change::Intent(EntryId(id), Some(Intent { operation: Operation::Create, draft }))
}

pub fn done(id: u64) -> Change {
    Change::Intent(EntryId(id), None)
}

pub fn object_id<'a>(state: &'a State, name: &str) -> Option<&'a str> {
    state.current(&urn(name))?.object.id.as_deref()
}

async fn a_late_create_completes_its_intent_and_touches_nothing_newer(place: Where) {
    let meanwhile =
        vec![put(thing(3, "newer", "i-newer")), Change::Entry(EntryId(1), None), next_entry(4)];
    let takeover = need!(Takeover::new(place, vec![creating(2, "web")], meanwhile).await);
    let mut web = thing(2, "web", "i-web");
    web.edges.dependencies = vec![EntryId(1), EntryId(3)];
    let late =
        vec![put(web), done(2), put(thing(3, "mine", "")), creating(4, "next"), next_entry(5)];

    let (state, warnings) = takeover.after(late).await;
    assert_eq!(**state.current(&urn("web")).unwrap(), thing(2, "web", "i-web"));
    assert_eq!(object_id(&state, "newer"), Some("i-newer"));
    assert_eq!((state.entries().len(), state.intents().len()), (3, 0));
    assert_eq!((state.header().next_entry, state.header().version), (4, 1));
    assert_eq!(state.generation(&urn("web")), 1);
    assert!(warnings.contains("\"i-web\"") && warnings.contains("in the state now"), "{warnings}");
}

async fn results_in_later_commits_are_kept_too(place: Where) {
    let before = vec![creating(2, "web"), creating(3, "db"), next_entry(4)];
    let takeover = need!(Takeover::new(place, before, vec![]).await);
    takeover.after(vec![put(thing(2, "web", "i-web")), done(2)]).await;
    let (state, _) = takeover.after(vec![put(thing(3, "db", "i-db")), done(3)]).await;
    assert_eq!([object_id(&state, "web"), object_id(&state, "db")], [Some("i-web"), Some("i-db")]);
}

async fn a_late_replacement_leaves_the_old_half_to_be_deleted(place: Where) {
    let takeover = need!(Takeover::new(place, vec![creating(2, "base")], vec![]).await);
    let old = Entry { status: Status::Replaced, ..thing(1, "base", "i-base") };
    let (state, _) =
        takeover.after(vec![put(old.clone()), put(thing(2, "base", "i-new")), done(2)]).await;
    assert_eq!(object_id(&state, "base"), Some("i-new"));
    assert_eq!(**state.entry(EntryId(1)).unwrap(), old);
}

async fn a_duplicate_is_named_and_the_state_keeps_the_newer_object(place: Where) {
    let retried = vec![put(thing(2, "web", "i-retry")), done(2)];
    let takeover = need!(Takeover::new(place, vec![creating(2, "web")], retried).await);
    let before = takeover.store.read(&dev()).await.unwrap();
    let (state, warnings) = takeover.after(vec![put(thing(2, "web", "i-twin")), done(2)]).await;
    assert_eq!(state, before);
    assert!(warnings.contains("\"i-twin\"") && warnings.contains("not in the state"), "{warnings}");
    assert_eq!(takeover.server.notes(), warnings);
}

async fn an_object_that_the_retry_found_needs_no_warning(place: Where) {
    let retried = vec![put(thing(2, "web", "i-web")), done(2)];
    let takeover = need!(Takeover::new(place, vec![creating(2, "web")], retried.clone()).await);
    let (state, warnings) = takeover.after(retried).await;
    assert_eq!((object_id(&state, "web"), &*warnings), (Some("i-web"), ""));
}

async fn a_result_that_would_break_the_state_stays_in_doubt_and_is_named(place: Where) {
    let destroyed = vec![Change::Entry(EntryId(1), None), Change::Entry(EntryId(0), None)];
    let takeover = need!(Takeover::new(place, vec![creating(2, "web")], destroyed).await);
    let (state, warnings) = takeover.after(vec![put(thing(2, "web", "i-web")), done(2)]).await;
    assert_eq!((state.entries().len(), state.intents().len()), (0, 1));
    assert!(warnings.contains("\"i-web\""), "{warnings}");
}

async fn a_delete_that_lands_after_it_was_settled_asks_for_a_refresh(place: Where) {
    let deleting =
        Change::Intent(EntryId(1), Some(Intent { operation: Operation::Delete, draft: None }));
    let vacated = put(Entry { status: Status::Vacant, ..thing(1, "base", "i-base") });
    for result in [Change::Entry(EntryId(1), None), vacated] {
        let takeover = need!(Takeover::new(place, vec![deleting.clone()], vec![done(1)]).await);
        let (state, warnings) = takeover.after(vec![result, done(1)]).await;
        assert!(state.entry(EntryId(1)).unwrap().owns_object());
        assert!(
            warnings.contains("was deleted") && warnings.contains("resmon refresh"),
            "{warnings}"
        );
    }
}

async fn a_fenced_holder_can_neither_overwrite_nor_remove(place: Where) {
    let Takeover { store, fenced, server: _server } =
        need!(Takeover::new(place, vec![], vec![]).await);
    let before = store.read(&dev()).await.unwrap();
    assert!(matches!(fenced.overwrite(State::default()).await, Err(StoreError::LeaseLost(_))));
    fenced.record_run(run("cut short", 1)).await.unwrap();
    assert!(matches!(fenced.remove().await, Err(StoreError::LeaseLost(_))));
    assert_eq!(store.read(&dev()).await.unwrap(), before);
    assert_eq!(store.history(&dev(), 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_failure_while_a_result_is_taken_in_neither_loses_nor_repeats_it() {
    let takeover = need!(Takeover::new(Where::Postgres, vec![creating(2, "web")], vec![]).await);
    takeover.fenced.commit(vec![put(thing(2, "web", "i-web")), done(2)]).await.unwrap_err();
    let Takeover { server: Server::Postgres(database), store, .. } = &takeover else { panic!() };
    let lease = store.lock(&dev(), "third").await.unwrap();
    // First the commit fails, and then the note that follows it.
    for (table, object) in [("resmon_records", None), ("resmon_late_results", Some("i-web"))] {
        database
            .query(&format!("ALTER TABLE {table} ADD CONSTRAINT fault CHECK (false) NOT VALID"));
        lease.load().await.unwrap_err();
        database.query(&format!("ALTER TABLE {table} DROP CONSTRAINT fault"));
        assert_eq!(object_id(&store.read(&dev()).await.unwrap(), "web"), object);
    }
    let state = lease.load().await.unwrap();
    assert_eq!((state.generation(&urn("web")), state.header().version), (1, 1));
    assert_eq!(database.query("SELECT count(*) FROM resmon_late_results WHERE note IS NULL"), "0");
}
