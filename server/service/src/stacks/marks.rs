//! Secret marks that a state lacks, because another tool or an older resmon wrote it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use resmon_model::{Change, Echoes, Entry, EntryId, Intent, Properties, State, Value, is_common};
use resmon_provider_terraform::{Choice, SearchPath, Sensitivity, TerraformHost};

use crate::access::Access;
use crate::{Error, Result};

/// Marks the copies of secret inputs among the outputs of Pulumi plugins' objects.
pub fn mark_echoes(state: &mut State) {
    let of_plugins = state.entries().filter(|entry| entry.urn.is_of_pulumi_plugin());
    let exposed = of_plugins.filter(|entry| entry.object.inputs.values().any(Value::has_secret));
    for mut entry in exposed.cloned().collect::<Vec<_>>() {
        let object = Arc::make_mut(&mut Arc::make_mut(&mut entry).object);
        Echoes::of([&object.inputs]).mark(&mut object.outputs);
        state.apply(Change::Entry(entry.id, Some(entry)));
    }
}

/// Marks what the schemas of Terraform providers call sensitive, and its copies in the entries
/// that depend on it and in the stack's outputs. Returns the packages whose schemas it lacked for
/// objects that no run has marked.
pub async fn mark_sensitive(
    state: &mut State,
    host: &TerraformHost,
    access: &Access,
    path: &SearchPath,
) -> BTreeSet<String> {
    let schemas = Schemas::load(state, host, access, path).await;
    let unread = state.entries().filter(|it| it.owns_object() && it.object.inputs.is_empty());
    let lacking = unread
        .filter(|it| it.urn.package().starts_with("tf-") && schemas.of(state, it).is_none())
        .map(|it| it.urn.package().to_owned())
        .collect();
    let ids: HashSet<String> = state.entries().filter_map(|it| it.object.id.clone()).collect();
    let (mut found, mut sources) = (Echoes::default(), HashSet::<EntryId>::new());
    for old in state.in_dependency_order().into_iter().cloned().collect::<Vec<_>>() {
        let mut entry = schemas.marked(state, &old);
        let object = Arc::make_mut(&mut entry.object);
        let mut learn = |text: &str| {
            if !is_common(text) && !ids.contains(text) {
                found.learn_text(text);
            }
        };
        each_newly_hidden(&old.object.inputs, &object.inputs, &mut learn);
        each_newly_hidden(&old.object.outputs, &object.outputs, &mut learn);
        if entry.edges.dependencies.iter().any(|id| sources.contains(id)) {
            sources.extend(old.is_join().then_some(old.id));
            found.mark(&mut object.inputs);
            found.mark(&mut object.outputs);
        }
        if entry.object != old.object {
            sources.insert(entry.id);
            state.apply(Change::Entry(entry.id, Some(Arc::new(entry))));
        }
    }
    for (id, intent) in state.intents().clone() {
        let draft = intent.draft.as_ref().map(|draft| Arc::new(schemas.marked(state, draft)));
        state.apply(Change::Intent(id, Some(Intent { draft, ..intent })));
    }
    let mut outputs = state.outputs().clone();
    found.mark(&mut outputs);
    state.apply(Change::Outputs(outputs));
    lacking
}

/// As [`mark_sensitive`], for a state that is about to be shown with its secrets hidden.
pub async fn mark_all_sensitive(
    state: &mut State,
    host: &TerraformHost,
    access: &Access,
    path: &SearchPath,
) -> Result<()> {
    match mark_sensitive(state, host, access, path).await.first() {
        Some(package) => Err(Error::refused(format!(
            "only the provider {package} can tell which of its objects' values are secrets: install \
             it with `resmon install`, or add --show-secrets and keep the output safe"
        ))),
        None => Ok(()),
    }
}

/// Visits each string that is plain in `old` and secret in `new`, which differ only in marks.
fn each_newly_hidden(old: &Properties, new: &Properties, visit: &mut impl FnMut(&str)) {
    let mut pairs: Vec<_> = old.values().zip(new.values()).collect();
    while let Some((old, new)) = pairs.pop() {
        match (old, new) {
            (Value::Secret(_), _) => {}
            (Value::Map(old), Value::Map(new)) => pairs.extend(old.values().zip(new.values())),
            (Value::List(old), Value::List(new)) => pairs.extend(old.iter().zip(new)),
            (Value::Map(old), _) => pairs.extend(old.values().map(|part| (part, new))),
            (Value::List(old), _) => pairs.extend(old.iter().map(|part| (part, new))),
            (Value::String(text), Value::Secret(_)) => visit(text),
            _ => {}
        }
    }
}

struct Schemas(HashMap<Choice, Option<Sensitivity>>);

impl Schemas {
    /// A provider that is not at hand marks its objects when a run first reads them.
    async fn load(state: &State, host: &TerraformHost, access: &Access, path: &SearchPath) -> Self {
        let mut schemas = HashMap::new();
        for entry in state.entries().filter(|entry| entry.urn.package().starts_with("tf-")) {
            let key = Self::key(state, entry);
            let package = key.package.as_str();
            if schemas.contains_key(&key) || !access.allows(package) {
                continue;
            }
            let loaded = host.catalog(&key, path).await.map(Sensitivity).inspect_err(|error| {
                tracing::warn!(package, %error, "cannot mark an import's sensitive attributes");
            });
            schemas.insert(key, loaded.ok());
        }
        Self(schemas)
    }

    fn key(state: &State, entry: &Entry) -> Choice {
        let provider = entry.edges.provider.and_then(|id| state.entry(id));
        let settings = &provider.map_or(entry, AsRef::as_ref).object.inputs;
        let package = entry.urn.package();
        Choice::of(package, settings)
            .unwrap_or_else(|_| Choice { package: package.into(), ..Choice::default() })
    }

    fn of(&self, state: &State, entry: &Entry) -> Option<&Sensitivity> {
        self.0.get(&Self::key(state, entry))?.as_ref()
    }

    fn marked(&self, state: &State, entry: &Entry) -> Entry {
        let mut entry = entry.clone();
        if let Some(schemas) = self.of(state, &entry) {
            schemas.mark(&entry.urn, Arc::make_mut(&mut entry.object));
        }
        entry
    }
}
