//! States to store, and stores to keep them in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use resmon_model::{
    Change, Edges, Entry, EntryId, Extension, Header, Intent, Kind, Link, Number, Object,
    Operation, Options, Pending, Properties, ResourceRef, StackName, State, Status, Timeouts,
    Transfer, Urn, Value,
};
use resmon_store::{KeySource, Lease, RunRecord, Store, StoreError};
use tempfile::TempDir;

pub const SECRET: &str = "correct-horse-battery-staple";

/// A folder with room for a store and its key.
pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// For a store that makes none.
    pub fn with_key() -> Self {
        let home = Self::new();
        fs::write(home.key(), "k".repeat(32)).unwrap();
        home
    }

    pub fn state(&self) -> PathBuf {
        self.0.path().join("state")
    }

    pub fn key(&self) -> PathBuf {
        self.0.path().join("key")
    }

    pub async fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        self.open_with(KeySource::DefaultFile(self.key())).await
    }

    pub async fn open_with(&self, key: KeySource) -> Result<Arc<dyn Store>, StoreError> {
        open(self.state().to_str().unwrap(), key).await
    }

    /// Everything as it is on disk now, which is what a crash would leave.
    pub fn copy_of(folder: &Path) -> Self {
        let copy = Self::new();
        for file in files_under(folder) {
            let target = copy.0.path().join(file.strip_prefix(folder).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(file, target).unwrap();
        }
        copy
    }
}

/// Opens a store as the daemon does.
pub async fn open(location: &str, key: KeySource) -> Result<Arc<dyn Store>, StoreError> {
    resmon_store::open(location, key, resmon_engine::late::merge).await
}

pub fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(items) => items.flat_map(|item| files_under(&item.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// A released format's fixture never changes.
pub fn fixture(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}"))
}

pub fn dev() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

/// Makes `dev` and takes its lock.
pub async fn new_stack(store: &dyn Store) -> Box<dyn Lease> {
    store.create(&dev()).await.unwrap();
    store.lock(&dev(), "a test").await.unwrap()
}

/// The error of a result whose value cannot be printed.
#[track_caller]
pub fn refusal<T>(result: Result<T, StoreError>) -> StoreError {
    result.err().expect("it should have been refused")
}

pub fn urn(name: &str) -> Urn {
    dev().urn(None, "cloud:index:Thing", name).unwrap()
}

pub fn entry(id: u64, text: &str) -> Entry {
    let inputs = Properties::from([("text".into(), text.into())]);
    let object = Object { id: Some(format!("thing-{id}")), inputs, ..Object::default() };
    Entry::new(EntryId(id), urn(&id.to_string()), Kind::Managed, object)
}

pub fn put(entry: Entry) -> Change {
    Change::Entry(entry.id, Some(Arc::new(entry)))
}

pub fn run(id: &str, second: i64) -> RunRecord {
    let started = jiff::Timestamp::new(second, 123_456_789).unwrap();
    RunRecord { id: id.into(), started, report: format!("\0report of {id}").into() }
}

/// A state in which no field has its default and every variant appears.
pub fn everything() -> State {
    let mut state = everything_in_the_bucket();
    let publishers = [("cloud".to_owned(), "acme/cloud".to_owned())].into();
    state.apply(Change::Header(Header { publishers, ..state.header().clone() }));
    let extension = Extension { name: "more".into(), version: "1.0.0".into(), value: vec![0, 255] };
    let options = Options {
        hide_diffs: vec![resmon_model::PropertyPath::key("body")],
        extension: Some(extension.into()),
        timeouts: Timeouts { read: Some(Duration::from_secs(12)), ..Timeouts::default() },
        ..Options::default()
    };
    state.apply(put(Entry { options: options.into(), ..entry(3, "extended") }));
    state
}

/// What the bucket of format 2's fixture holds, so it never changes.
pub fn everything_in_the_bucket() -> State {
    let mut state = everything_in_format_2();
    let to = StackName::new("data", "dev").unwrap();
    let transfer = Transfer { from: dev(), to, resources: vec!["db".into()] };
    let providers = [("cloud".to_owned(), "1.2.3".to_owned())].into();
    let flags =
        Options { creates_first: true, protect_stays: true, newcomer: true, ..Options::default() };
    state.apply(put(Entry { kind: Kind::Provider, options: flags.into(), ..entry(0, "") }));
    let former_names = ["shop/old".to_owned()].into();
    let header = Header {
        former_names,
        transfer: Some(transfer.into()),
        providers,
        ..state.header().clone()
    };
    state.apply(Change::Header(header));
    state
}

/// What the fixture of format 2 holds, so it never changes.
pub fn everything_in_format_2() -> State {
    let mut state = everything_in_format_1();
    let later = |id, digest| Entry {
        before_delete: Some(digest),
        renewed_leaders: vec![EntryId(0)],
        config_keys: BTreeMap::from([("region".into(), "cloud:region".into())]).into(),
        ..full_entry(id)
    };
    let draft = Some(Arc::new(later(201, 0)));
    state.apply(put(later(200, u64::MAX)));
    state.apply(Change::Intent(EntryId(201), Some(Intent { operation: Operation::Create, draft })));
    let mut echo = entry(2, "the same twice");
    Arc::make_mut(&mut echo.object).outputs = echo.object.inputs.clone();
    state.apply(put(Entry { kind: Kind::External, status: Status::Replaced, ..echo }));
    state
}

/// What the fixture of format 1 holds, so it never changes.
pub fn everything_in_format_1() -> State {
    let mut state = State::default();
    let header = Header {
        salt: *b"a salt of thirty-two characters!",
        version: u64::MAX,
        next_entry: 300,
        settled_at: 7,
        read_back: ["cloud:index:Thing".to_owned()].into(),
        ..Header::default()
    };
    let intent =
        |id, operation, draft| Change::Intent(EntryId(id), Some(Intent { operation, draft }));
    let changes = [
        Change::Header(header),
        Change::Outputs(values()),
        put(Entry { kind: Kind::Provider, ..entry(0, "") }),
        put(Entry { kind: Kind::Component, status: Status::Vacant, ..entry(1, "") }),
        put(Entry { kind: Kind::External, status: Status::Replaced, ..entry(2, "") }),
        put(full_entry(200)),
        intent(201, Operation::Create, Some(Arc::new(full_entry(201)))),
        intent(1, Operation::Update, None),
        intent(2, Operation::Delete, None),
        Change::Pending(EntryId(1), Some(Pending::Queued)),
        Change::Pending(EntryId(2), Some(Pending::Marked)),
        Change::Generation(urn("a::b é"), u32::MAX),
    ];
    changes.into_iter().for_each(|change| state.apply(change));
    state
}

fn full_entry(id: u64) -> Entry {
    let ids = |ids: &[u64]| ids.iter().copied().map(EntryId).collect::<Vec<_>>();
    let path = |text: &str| text.parse().unwrap();
    let mut outputs = values();
    outputs.insert("text".into(), Value::from("é\0\n").secret());
    outputs.remove("null");
    let private = format!("private {SECRET}").into();
    Entry {
        object: Arc::new(Object { id: Some("i-1".into()), inputs: values(), outputs, private }),
        edges: Edges {
            provider: Some(EntryId(0)),
            parent: Some(EntryId(1)),
            dependencies: ids(&[1, 2]),
            properties: [("text".into(), ids(&[2]))].into(),
            deleted_with: Some(EntryId(2)),
            replace_with: ids(&[0]),
        },
        links: vec![Link {
            path: path("rules[3][\"a.b\"]"),
            initial: "soon".into(),
            value: Value::from(SECRET).secret(),
            reads: vec![urn("1")],
            sources: ids(&[1]),
        }],
        options: Options {
            protect: true,
            retain_on_delete: true,
            delete_before_create: true,
            ignore_changes: vec![path("tags[*]")],
            replace_on_changes: vec![path("[\"*\"]")],
            replacement_trigger: Value::from(SECRET).secret(),
            secret_outputs: vec!["text".into()],
            import_id: Some("i-0".into()),
            timeouts: Timeouts {
                create: Some(Duration::MAX),
                update: Some(Duration::from_nanos(1)),
                delete: Some(Duration::ZERO),
                read: None,
            },
            hooks: [("BeforeCreate".into(), vec!["warm".into()])].into(),
            ..Options::default()
        }
        .into(),
        names: BTreeMap::from([("web".into(), "web-1a2b".into())]).into(),
        born: 5,
        tainted: true,
        init_errors: vec!["half made".into()].into(),
        ..entry(id, "")
    }
}

fn values() -> Properties {
    let numbers = "0 -1 -9223372036854775808 9223372036854775807 18446744073709551615 0.1 5e-324 \
                   1e300 1e999 0.1234567890123456789012";
    let numbers = numbers.split(' ').map(|text| Value::Number(Number::parse(text).unwrap()));
    let nest = |inner: Value, level: u32| match level % 2 {
        0 => Value::List(vec![inner]),
        _ => Value::Map([(String::new(), inner)].into()).secret(),
    };
    let lookalikes = ["\u{6}", "secret", "4dabf18193072939515e22adb298388d"];
    let reference = ResourceRef {
        urn: urn("1"),
        id: Value::from(SECRET).secret(),
        package_version: "1.2".into(),
    };
    [
        ("null", Value::Null),
        ("flags", Value::List(vec![true.into(), false.into(), Value::Unknown])),
        ("numbers", Value::List(numbers.collect())),
        ("text", "é\0\n".into()),
        ("password", Value::from(SECRET).secret()),
        ("deep", (0..128).fold(Value::Null, nest)),
        ("lookalikes", Value::Map(lookalikes.map(|key| (key.into(), key.into())).into())),
        ("resource", Value::Resource(Box::new(reference))),
    ]
    .map(|(name, value)| (name.to_owned(), value))
    .into()
}

/// About few records, so that a commit often changes one twice.
pub fn any_change(random: &mut fastrand::Rng) -> Change {
    let (id, number, present) = (random.u64(..5), random.u32(..), random.u8(..3) > 0);
    let entry = Arc::new(entry(id, &number.to_string()));
    match random.u8(..6) {
        0 => Change::Header(Header { version: number.into(), ..Header::default() }),
        1 => Change::Outputs(entry.object.inputs.clone()),
        2 => Change::Entry(EntryId(id), present.then_some(entry)),
        3 => {
            let intent = Intent { operation: Operation::Create, draft: Some(entry) };
            Change::Intent(EntryId(id), present.then_some(intent))
        }
        4 => Change::Pending(EntryId(id), present.then_some(Pending::Queued)),
        _ => Change::Generation(urn(&id.to_string()), number),
    }
}
