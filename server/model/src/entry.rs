use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::{Map, Properties, PropertyPath, SharedDefault, Sparse, Urn, Value};

/// An entry's own identity. It outlasts renames and is never used again, and edges are made of it,
/// since one URN can have a live entry and several that await deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId(pub u64);

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// One record in a stack's state.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: EntryId,
    pub urn: Urn,
    pub kind: Kind,
    pub status: Status,
    pub object: Arc<Object>,
    pub edges: Edges,
    pub links: Vec<Link>,
    pub options: Sparse<Options>,
    /// The names generated for this object, by the prefix that the program asked for.
    pub names: Sparse<BTreeMap<String, String>>,
    /// The state's version when the create began.
    pub born: u64,
    /// The next run replaces it.
    pub tainted: bool,
    /// Why a create or update stopped half-way. The next run updates it, changed or not.
    pub init_errors: Sparse<Vec<String>>,
    /// Set while another entry's delete may have harmed its object, which must then be read back:
    /// a salted digest of how it read before that delete.
    pub before_delete: Option<u64>,
    /// The entries that it is replaced or deleted with, and that have been made again since it was.
    /// Also one whose change has triggered its replacement.
    pub renewed_leaders: Vec<EntryId>,
    /// For an explicit provider, the config key that each setting came from.
    pub config_keys: Sparse<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An object that a provider creates and deletes.
    Managed,
    /// A group of other resources, with no object of its own.
    Component,
    /// A provider's settings, which are its inputs.
    Provider,
    /// Someone else's object: read on every run, never changed.
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Live,
    /// The old half of a replacement. Its object exists and awaits deletion.
    Replaced,
    /// Its object is gone. The entry holds the place, and the edges to it, until it is made again.
    Vacant,
}

/// What is known of a real object: all that its provider needs to work on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    /// `None` for a component, and in a dry pass for an object that does not exist yet.
    pub id: Option<String>,
    pub inputs: Properties,
    pub outputs: Properties,
    /// The provider host's own notes, opaque to all else and stored like a secret.
    pub private: Vec<u8>,
}

/// What an entry needs, and must be deleted before. These edges never form a cycle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edges {
    pub provider: Option<EntryId>,
    pub parent: Option<EntryId>,
    /// Sorted. Includes every entry in `properties`.
    pub dependencies: Vec<EntryId>,
    /// The entries that feed each top-level input.
    pub properties: Map<Vec<EntryId>>,
    pub deleted_with: Option<EntryId>,
    pub replace_with: Vec<EntryId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    Provider,
    Parent,
    Dependency,
    Property,
    DeletedWith,
    ReplaceWith,
}

impl Edges {
    /// Every edge of every kind. Code that walks the graph uses this, so that none is forgotten.
    pub fn iter(&self) -> impl Iterator<Item = (EdgeKind, EntryId)> + '_ {
        let Self { provider, parent, dependencies, properties, deleted_with, replace_with } = self;
        let tagged = |kind| move |id: &EntryId| (kind, *id);
        (provider.iter().map(tagged(EdgeKind::Provider)))
            .chain(parent.iter().map(tagged(EdgeKind::Parent)))
            .chain(dependencies.iter().map(tagged(EdgeKind::Dependency)))
            .chain(properties.values().flatten().map(tagged(EdgeKind::Property)))
            .chain(deleted_with.iter().map(tagged(EdgeKind::DeletedWith)))
            .chain(replace_with.iter().map(tagged(EdgeKind::ReplaceWith)))
    }

    pub fn targets(&self) -> impl Iterator<Item = EntryId> + '_ {
        self.iter().map(|(_, id)| id)
    }

    /// Points each edge where `target` says, or drops it.
    pub fn retarget(&mut self, mut target: impl FnMut(EdgeKind, EntryId) -> Option<EntryId>) {
        let Self { provider, parent, dependencies, properties, deleted_with, replace_with } = self;
        let singles = [
            (EdgeKind::Provider, provider),
            (EdgeKind::Parent, parent),
            (EdgeKind::DeletedWith, deleted_with),
        ];
        for (kind, edge) in singles {
            *edge = edge.and_then(|id| target(kind, id));
        }
        let lists = [(EdgeKind::Dependency, dependencies), (EdgeKind::ReplaceWith, replace_with)];
        for (kind, edges) in
            lists.into_iter().chain(properties.values_mut().map(|ids| (EdgeKind::Property, ids)))
        {
            *edges = edges.iter().filter_map(|id| target(kind, *id)).collect();
            edges.sort_unstable();
            edges.dedup();
        }
        properties.retain(|_, ids| !ids.is_empty());
    }
}

/// An input that closes a cycle. It is set after its sources exist and set back before they go.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub path: PropertyPath,
    /// What the input holds while it is not linked.
    pub initial: Value,
    /// What it holds now.
    pub value: Value,
    /// What the program reads it from: the sources' URNs, or a slot's.
    pub reads: Vec<Urn>,
    /// The entries that `value` came from; empty while it is not linked.
    pub sources: Vec<EntryId>,
}

/// The resource options that are stored, because they matter once the program drops the resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub protect: bool,
    /// `state protect` has set that, so it stays while the program says nothing of it.
    pub protect_stays: bool,
    /// It has been moved here, and this stack's program has yet to declare it.
    pub newcomer: bool,
    pub retain_on_delete: bool,
    pub delete_before_create: bool,
    /// A configuration's `create_before_destroy`, which still counts once its block is gone.
    pub creates_first: bool,
    pub ignore_changes: Vec<PropertyPath>,
    pub replace_on_changes: Vec<PropertyPath>,
    /// Null if there is none.
    pub replacement_trigger: Value,
    pub secret_outputs: Vec<String>,
    pub import_id: Option<String>,
    pub timeouts: Timeouts,
    pub hooks: Hooks,
    /// Paths whose changes are shown without their values.
    pub hide_diffs: Vec<PropertyPath>,
    pub extension: Option<Arc<Extension>>,
}

impl Options {
    pub fn has_delete_hooks(&self) -> bool {
        self.hooks.keys().any(|moment| moment.ends_with("Delete"))
    }
}

/// A package that a Pulumi plugin serves beside its own, once it has been given this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    pub name: String,
    pub version: String,
    pub value: Vec<u8>,
}

impl SharedDefault for Options {
    fn shared_default() -> &'static Self {
        static DEFAULT: LazyLock<Options> = LazyLock::new(Options::default);
        &DEFAULT
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timeouts {
    pub create: Option<Duration>,
    pub update: Option<Duration>,
    pub delete: Option<Duration>,
    pub read: Option<Duration>,
}

/// The names of a Pulumi program's hooks, by moment: `BeforeCreate`, `AfterDelete`, `OnError`...
pub type Hooks = BTreeMap<String, Vec<String>>;

impl Entry {
    pub fn new(id: EntryId, urn: Urn, kind: Kind, object: Object) -> Self {
        Self {
            id,
            urn,
            kind,
            status: Status::Live,
            object: Arc::new(object),
            edges: Edges::default(),
            links: Vec::new(),
            options: Sparse::default(),
            names: Sparse::default(),
            born: 0,
            tainted: false,
            init_errors: Sparse::default(),
            before_delete: None,
            renewed_leaders: Vec::new(),
            config_keys: Sparse::default(),
        }
    }

    /// Whether a real object stands behind this entry, which its provider would have to delete.
    pub fn owns_object(&self) -> bool {
        self.kind == Kind::Managed && self.status != Status::Vacant
    }

    /// Whether it only stands for its dependencies, the contents of a large component. An edge to it
    /// is as good as one to each of them, and saves storing those for every dependent.
    pub fn is_join(&self) -> bool {
        self.kind == Kind::Component && self.urn.type_token() == crate::JOIN_TYPE
    }

    pub fn link_sources(&self) -> impl Iterator<Item = EntryId> + '_ {
        self.links.iter().flat_map(|link| link.sources.iter().copied())
    }
}
