//! Random valid states that use every field.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use resmon_model::{
    Change, Edges, Entry, EntryId, Extension, Header, Intent, Kind, Link, Number, Object,
    Operation, Options, Pending, Properties, PropertyPath, ROOT_TYPE, ResourceRef, Segment, State,
    Status, Timeouts, Urn, Value,
};

use crate::{SEED_SALT, stack};

/// Stands only inside secrets.
pub const HUSH: &str = "hush-hush";
const TEXTS: [&str; 7] = [
    "a",
    "a.b",
    "é\"\\\n",
    "*",
    "4dabf18193072939515e22adb298388d",
    "1b47061264138c4ac30d75fd1eb44270",
    "04da6b54-80e4-46f7-96ec-b56ff0331ba9",
];
const NUMBERS: [&str; 6] =
    ["0", "-1.5", "1e300", "9007199254740993", "0.1234567890123456789012", "1e999"];

pub fn state(seed: u64) -> State {
    let mut maker =
        Maker { random: Rng::with_seed(seed), state: State::default(), ids: Vec::new() };
    // Ids in no order, since an entry can come to depend on a younger one.
    let mut unused: Vec<u64> = (0..30).collect();
    maker.random.shuffle(&mut unused);
    for _ in 0..maker.random.usize(..12) {
        maker.add(EntryId(unused.pop().unwrap()));
    }
    if let Some(draft) = maker.maybe(|it| it.entry(EntryId(30), Kind::Managed)) {
        let mut draft = Entry { status: Status::Live, ..draft };
        draft.edges.dependencies.push(EntryId(31));
        let intent = Intent { operation: Operation::Create, draft: Some(Arc::new(draft)) };
        maker.state.apply(Change::Intent(EntryId(30), Some(intent)));
    }
    let (outputs, read_back) = (maker.properties(3), maker.some(Maker::text).into_iter().collect());
    let header = Header {
        salt: SEED_SALT,
        version: 9,
        next_entry: 40,
        settled_at: 4,
        read_back,
        ..Header::default()
    };
    maker.state.apply(Change::Outputs(outputs));
    maker.state.apply(Change::Header(header));
    maker.state
}

struct Maker {
    random: Rng,
    state: State,
    ids: Vec<EntryId>,
}

impl Maker {
    fn add(&mut self, id: EntryId) {
        let kind = self.pick(&[Kind::Managed, Kind::Managed, Kind::Component, Kind::External]);
        let kind = if self.provider().is_none() { Kind::Provider } else { kind };
        let entry = self.entry(id, kind);
        let generation = self.random.u32(..3);
        let pending = self.maybe(|it| it.pick(&[Pending::Queued, Pending::Marked]));
        let operation = self.maybe(|it| it.pick(&[Operation::Update, Operation::Delete]));
        self.state.apply(Change::Generation(entry.urn.clone(), generation));
        self.state.apply(Change::Pending(id, pending));
        self.state.apply(Change::Intent(
            id,
            operation.map(|operation| Intent { operation, draft: None }),
        ));
        self.state.apply(Change::Entry(id, Some(Arc::new(entry))));
        self.ids.push(id);
    }

    fn entry(&mut self, id: EntryId, kind: Kind) -> Entry {
        let urn = self.urn(kind);
        let object = Object {
            id: (kind != Kind::Component).then(|| format!("id-{}", self.random.u8(..2))),
            inputs: self.properties(3),
            outputs: if urn.is_root() { Properties::new() } else { self.properties(3) },
            private: self.some(|it| it.random.u8(..)),
        };
        let edges = self.edges(kind);
        let mut renewed_leaders = edges.replace_with.clone();
        renewed_leaders.retain(|_| self.random.bool());
        Entry {
            status: match self.state.current(&urn) {
                Some(_) => Status::Replaced,
                None => self.pick(&[Status::Live, Status::Live, Status::Vacant, Status::Replaced]),
            },
            edges,
            links: self.some(Self::link),
            options: self.options().into(),
            names: BTreeMap::from_iter(self.some(|it| (it.text(), it.text()))).into(),
            born: self.random.u64(..9),
            tainted: self.random.bool(),
            init_errors: self.some(Self::text).into(),
            before_delete: self.maybe(|it| it.pick(&[0, 0xabc, u64::MAX - 1])),
            renewed_leaders,
            config_keys: BTreeMap::from_iter(self.some(|it| (it.text(), it.text()))).into(),
            ..Entry::new(id, urn, kind, object)
        }
    }

    fn urn(&mut self, kind: Kind) -> Urn {
        let type_token = match kind {
            Kind::Provider => "pulumi:providers:a",
            Kind::Component => self.pick(&[ROOT_TYPE, "my:index:Group"]),
            Kind::Managed | Kind::External => "a:index:Thing",
        };
        let name =
            if type_token == ROOT_TYPE { "shop-dev" } else { self.pick(&["x", "y::z", "é"]) };
        stack().urn(None, type_token, name).unwrap()
    }

    fn provider(&mut self) -> Option<EntryId> {
        let providers = self.state.entries().filter(|entry| entry.kind == Kind::Provider);
        // Sometimes none, so that a second one is made.
        let providers: Vec<_> = providers.map(|entry| Some(entry.id)).collect();
        self.pick(&[&providers[..], &providers, &[None]].concat())
    }

    fn edges(&mut self, kind: Kind) -> Edges {
        let needs_provider = matches!(kind, Kind::Managed | Kind::External);
        let first = self.state.entries().find(|it| it.kind == Kind::Provider).map(|it| it.id);
        let dependencies = self.earlier();
        let fed = dependencies.iter().map(|id| (self.text(), vec![*id])).skip(1);
        Edges {
            properties: fed.collect(),
            provider: self.provider().or(first).filter(|_| needs_provider),
            parent: self.earlier().pop(),
            deleted_with: self.earlier().pop(),
            replace_with: self.earlier(),
            dependencies,
        }
    }

    fn earlier(&mut self) -> Vec<EntryId> {
        let mut ids = self.ids.clone();
        ids.retain(|_| self.random.u8(..4) == 0);
        ids.sort();
        ids
    }

    fn link(&mut self) -> Link {
        let (initial, value, reads) = (self.value(2), self.value(2), vec![self.urn(Kind::Managed)]);
        Link { path: self.path(), initial, value, reads, sources: self.earlier() }
    }

    fn options(&mut self) -> Options {
        let mut timeout = || self.maybe(|it| Duration::from_millis(it.random.u64(1..10_000_000)));
        Options {
            timeouts: Timeouts {
                create: timeout(),
                update: timeout(),
                delete: timeout(),
                read: timeout(),
            },
            protect: self.random.bool(),
            retain_on_delete: self.random.bool(),
            delete_before_create: self.random.bool(),
            creates_first: self.random.bool(),
            protect_stays: self.random.bool(),
            newcomer: self.random.bool(),
            ignore_changes: self.some(Self::path),
            replace_on_changes: self.some(Self::path),
            replacement_trigger: self.value(1),
            secret_outputs: self.some(Self::text),
            import_id: self.maybe(Self::text),
            hide_diffs: self.some(Self::path),
            extension: self.maybe(|it| {
                let value = it.text().into_bytes();
                Extension { name: it.text(), version: "1.0.0".into(), value }.into()
            }),
            hooks: self.some(|it| (it.text(), it.some(Self::text))).into_iter().collect(),
        }
    }

    fn path(&mut self) -> PropertyPath {
        let key = Segment::Key(self.text());
        PropertyPath::key(self.text()).join(self.pick(&[key, Segment::Index(1), Segment::Any]))
    }

    fn properties(&mut self, depth: u8) -> Properties {
        self.some(|it| (it.text(), it.value(depth))).into_iter().collect()
    }

    fn value(&mut self, depth: u8) -> Value {
        match self.random.u8(..if depth == 0 { 6 } else { 10 }) {
            0 => Value::Null,
            1 => self.random.bool().into(),
            2 => Value::Number(Number::parse(self.pick(&NUMBERS)).unwrap()),
            3 => self.text().into(),
            4 => Value::from(HUSH).secret(),
            5 => {
                let id = self.pick(&[Value::Null, "i".into()]);
                let (urn, package_version) = (self.urn(Kind::Managed), self.text());
                Value::Resource(Box::new(ResourceRef { urn, id, package_version }))
            }
            6 => Value::List(self.some(|it| it.value(depth - 1))),
            7 => self.value(depth - 1).secret(),
            _ => Value::Map(self.properties(depth - 1)),
        }
    }

    fn text(&mut self) -> String {
        self.pick(&TEXTS).into()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn some<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.u8(..3)).map(|_| make(self)).collect()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.random.bool().then(|| make(self))
    }
}
