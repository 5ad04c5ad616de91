//! From a state to deployment JSON.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_model::{
    Change, Echoes, Edges, Entry, EntryId, Extension, Intent, Kind, NameError, Operation, Pending,
    ROOT_TYPE, Redactor, StackName, State, Status, Urn, Value,
};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::document::{self as doc, Deployment, Resource, ResourceExtras};
use crate::values::{Json, Unlock, Writer};
use crate::views::{self, Views};
use crate::{Cipher, CipherError, Passphrase, WrappedKey};

/// How to write secrets. `salt` is the `encryptionsalt` of the stack's config file, under which
/// Pulumi will keep them.
#[derive(Clone, Copy, Debug)]
pub enum Secrets<'a> {
    Plain {
        salt: Option<&'a str>,
    },
    /// Without a salt a new one is made, but not for an empty passphrase.
    Encrypted {
        passphrase: &'a Passphrase,
        salt: Option<&'a str>,
    },
    /// For a stack with a cloud secrets provider. Without the key itself, they are in the clear.
    Wrapped {
        key: &'a WrappedKey,
        plain: Option<&'a [u8]>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{0}, or pass --show-secrets to write them in the clear")]
    Secrets(#[from] CipherError),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("cannot write the deployment: {0}")]
    Json(#[from] serde_json::Error),
}

#[derive(Serialize)]
struct File {
    version: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    features: Vec<&'static str>,
    deployment: Deployment<Json>,
}

/// Writes even an invalid state, since editing an export is how one is repaired.
pub fn export(state: &State, stack: &StackName, secrets: Secrets) -> Result<Vec<u8>, ExportError> {
    let (unlock, given_salt): (Option<Box<Unlock<_>>>, _) = match secrets {
        Secrets::Plain { salt } => (None, salt),
        Secrets::Encrypted { passphrase, salt } => {
            (Some(Box::new(move || cipher(passphrase, salt))), salt)
        }
        Secrets::Wrapped { plain: None, .. } => (None, None),
        Secrets::Wrapped { plain: Some(key), .. } => {
            (Some(Box::new(move || Cipher::of_key(key, ""))), None)
        }
    };
    let mut exporter = Exporter::new(state, Writer::new(unlock));
    let resources = exporter.resources(stack)?;
    let operations = state.intents().iter().filter_map(|(id, it)| exporter.operation(*id, it));
    let pending_operations = operations.collect::<Result<_, _>>()?;
    let secrets_providers = secrets_provider(secrets, exporter.values.salt().or(given_salt));

    let features = features(state);
    let version = if features.is_empty() { doc::BASE_VERSION } else { doc::FEATURES_VERSION };
    let (manifest, extras) = (manifest(), Some(stack_extras(state)));
    let extensions = exporter.extensions;
    let deployment = Deployment {
        manifest,
        secrets_providers,
        resources,
        pending_operations,
        extensions,
        extras,
    };
    let mut bytes = serde_json::to_vec_pretty(&File { version, features, deployment })?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn secrets_provider(secrets: Secrets, salt: Option<&str>) -> Option<doc::SecretsProvider> {
    let mut state = doc::SecretsState::default();
    let kind = if let Secrets::Wrapped { key, .. } = secrets {
        (state.url, state.encryptedkey) = (key.url.clone(), BASE64.encode(&key.encrypted));
        doc::CLOUD_PROVIDER
    } else {
        state.salt = salt?.into();
        doc::PASSPHRASE_PROVIDER
    };
    Some(doc::SecretsProvider { kind: kind.into(), state })
}

fn cipher(passphrase: &Passphrase, salt: Option<&str>) -> Result<Cipher, CipherError> {
    match salt {
        Some(salt) => Cipher::unlock(passphrase, salt),
        None if passphrase.is_empty() => Err(CipherError::NoPassphrase),
        None => Cipher::generate(passphrase),
    }
}

fn manifest() -> doc::Manifest {
    let version = concat!("v", env!("CARGO_PKG_VERSION"));
    doc::Manifest {
        time: jiff::Timestamp::now().to_string(),
        magic: hex::encode(Sha256::digest(version)),
        version: version.into(),
    }
}

/// Naming these makes a Pulumi that would silently drop them refuse the file.
fn features(state: &State) -> Vec<&'static str> {
    let used = |test: fn(&Entry) -> bool| state.entries().any(|entry| test(entry));
    let features = [
        (doc::EXTENSIONS_FEATURE, used(|entry| entry.options.extension.is_some())),
        (doc::HOOKS_FEATURE, used(|entry| !entry.options.hooks.is_empty())),
        (doc::REPLACE_WITH_FEATURE, used(|entry| !entry.edges.replace_with.is_empty())),
        (doc::TAINT_FEATURE, used(|entry| entry.tainted)),
        (doc::VIEWS_FEATURE, used(|entry| !views_of(entry).is_empty())),
    ];
    features.into_iter().filter(|(_, used)| *used).map(|(name, _)| name).collect()
}

fn stack_extras(state: &State) -> doc::StackExtras {
    let generations = state.records().filter_map(|record| match record {
        Change::Generation(urn, count) => Some((urn.to_string(), count)),
        _ => None,
    });
    let header = state.header();
    doc::StackExtras {
        format: doc::EXTRAS_FORMAT,
        version: header.version,
        next_entry: header.next_entry,
        settled_at: header.settled_at,
        read_back: header.read_back.clone(),
        generations: generations.collect(),
        terraform: header.terraform.clone(),
        providers: header.providers.clone(),
        publishers: header.publishers.clone(),
    }
}

struct Exporter<'a> {
    state: &'a State,
    values: Writer<'a>,
    entries_per_urn: HashMap<&'a Urn, usize>,
    extensions: BTreeMap<String, doc::Extension>,
}

impl<'a> Exporter<'a> {
    fn new(state: &'a State, values: Writer<'a>) -> Self {
        let mut entries_per_urn = HashMap::new();
        for entry in state.entries() {
            *entries_per_urn.entry(&entry.urn).or_default() += 1;
        }
        Self { state, values, entries_per_urn, extensions: BTreeMap::new() }
    }

    fn resources(&mut self, stack: &StackName) -> Result<Vec<Resource<Json>>, ExportError> {
        let mut entries = self.state.in_dependency_order();
        let ordered: HashSet<EntryId> = entries.iter().map(|entry| entry.id).collect();
        entries.extend(self.state.entries().filter(|entry| !ordered.contains(&entry.id)));

        let resources = entries.iter().map(|entry| self.resource(entry));
        let mut resources = resources.collect::<Result<Vec<_>, _>>()?;
        let outputs = self.values.properties(self.state.outputs())?;
        match entries.iter().position(|it| it.urn.is_root() && it.status != Status::Replaced) {
            Some(root) => resources[root].outputs = outputs,
            None if resources.is_empty() && outputs.is_empty() => {}
            None => resources.insert(0, made_up_root(stack, outputs)?),
        }
        for owner in entries {
            for ((type_token, name), view) in views_of(owner) {
                resources.push(Resource {
                    urn: stack.urn(Some(&owner.urn), &type_token, &name)?.to_string(),
                    type_token,
                    delete: owner.status == Status::Replaced,
                    inputs: self.values.properties(&view.inputs)?,
                    outputs: self.values.properties(&view.outputs)?,
                    parent: owner.urn.to_string(),
                    view_of: owner.urn.to_string(),
                    ..Resource::default()
                });
            }
        }
        Ok(resources)
    }

    /// Gives the hash by which Pulumi refers to it.
    fn extension(&mut self, Extension { name, version, value }: &Extension) -> String {
        let hash =
            hex::encode(Sha256::digest([name.as_bytes(), version.as_bytes(), value].join(&0)));
        self.extensions.entry(hash.clone()).or_insert_with(|| doc::Extension {
            name: name.clone(),
            version: version.clone(),
            value: BASE64.encode(value),
        });
        hash
    }

    fn operation(
        &mut self,
        id: EntryId,
        intent: &Intent,
    ) -> Option<Result<doc::PendingOperation<Json>, CipherError>> {
        let entry = intent.draft.as_ref().or(self.state.entry(id))?;
        let kind = match intent.operation {
            Operation::Create => doc::OperationKind::Creating,
            Operation::Update => doc::OperationKind::Updating,
            Operation::Delete => doc::OperationKind::Deleting,
        };
        let extras = Some(doc::OperationExtras { entry: id.0, draft: intent.draft.is_some() });
        Some(self.resource(entry).map(|resource| doc::PendingOperation { resource, kind, extras }))
    }

    fn resource(&mut self, entry: &Entry) -> Result<Resource<Json>, CipherError> {
        let (object, options) = (&entry.object, &entry.options);
        let seconds = |timeout: Option<Duration>| timeout.unwrap_or_default().as_secs_f64();
        let trigger = Some(&options.replacement_trigger).filter(|it| **it != Value::Null);
        // Pulumi reads an import id only in the clear.
        let for_pulumi = !self.values.encrypts() && entry.urn.is_of_pulumi_plugin();
        Ok(Resource {
            urn: entry.urn.to_string(),
            type_token: entry.urn.type_token().into(),
            custom: entry.kind != Kind::Component,
            external: entry.kind == Kind::External,
            delete: entry.status == Status::Replaced,
            pending_replacement: entry.status == Status::Vacant,
            taint: entry.tainted,
            init_errors: entry.init_errors.to_vec(),
            id: object.id.clone().unwrap_or_default(),
            inputs: self.values.properties(&object.inputs)?,
            outputs: self.values.properties(&object.outputs)?,
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            ignore_changes: texts(&options.ignore_changes),
            replace_on_changes: texts(&options.replace_on_changes),
            replacement_trigger: trigger.map(|it| self.values.value(it)).transpose()?,
            additional_secret_outputs: options.secret_outputs.clone(),
            import_id: if for_pulumi || secret_import_id(entry).is_none() {
                options.import_id.clone().unwrap_or_default()
            } else {
                String::new()
            },
            custom_timeouts: doc::CustomTimeouts {
                create: seconds(options.timeouts.create),
                update: seconds(options.timeouts.update),
                delete: seconds(options.timeouts.delete),
                read: seconds(options.timeouts.read),
            },
            hide_diff: texts(&options.hide_diffs),
            extension_ref: options
                .extension
                .as_ref()
                .map(|it| self.extension(it))
                .unwrap_or_default(),
            resource_hooks: options.hooks.clone(),
            extras: Some(self.extras(entry)?),
            ..edges_by_urn(&entry.edges, |id| self.state.entry(id).map(AsRef::as_ref))
        })
    }

    fn extras(&mut self, entry: &Entry) -> Result<ResourceExtras<Json>, CipherError> {
        let mut links = Vec::new();
        for link in &entry.links {
            links.push(doc::Link {
                path: link.path.to_string(),
                initial: self.values.value(&link.initial)?,
                value: self.values.value(&link.value)?,
                reads: texts(&link.reads),
                sources: numbers(&link.sources),
            });
        }
        let private = Some(&entry.object.private)
            .filter(|bytes| !bytes.is_empty() && views_of(entry).is_empty());
        let private = private.map(|bytes| Value::from(BASE64.encode(bytes)).secret());
        let named_by_urn =
            |id| self.state.entry(id).is_some_and(|it| self.entries_per_urn[&it.urn] == 1);
        let ambiguous = !entry.edges.targets().all(named_by_urn);
        Ok(ResourceExtras {
            entry: Some(entry.id.0),
            born: entry.born,
            before_delete: entry.before_delete.map(|digest| format!("{digest:016x}")),
            renewed_leaders: numbers(&entry.renewed_leaders),
            config_keys: (*entry.config_keys).clone(),
            edges: ambiguous.then(|| exact_edges(&entry.edges)),
            links,
            names: (*entry.names).clone(),
            private: private.map(|it| self.values.value(&it)).transpose()?,
            import_id: secret_import_id(entry).map(|it| self.values.value(&it)).transpose()?,
            delete_before_create: entry.options.delete_before_create,
            creates_first: entry.options.creates_first,
            protect_stays: entry.options.protect_stays,
            newcomer: entry.options.newcomer,
            pending_delete: self.state.pending().get(&entry.id).map(|pending| match pending {
                Pending::Queued => doc::PendingDelete::Queued,
                Pending::Marked => doc::PendingDelete::Marked,
            }),
        })
    }
}

fn views_of(entry: &Entry) -> Views {
    match entry.owns_object() && entry.urn.is_of_pulumi_plugin() {
        true => views::from_private(&entry.object.private),
        false => Views::new(),
    }
}

/// A password is imported by giving it as the id.
fn secret_import_id(entry: &Entry) -> Option<Value> {
    let (id, object) = (entry.options.import_id.as_deref()?, &entry.object);
    let secret = if entry.urn.is_imported_by_secret() {
        true
    } else if entry.urn.is_of_pulumi_plugin() {
        // Without the id Pulumi imports the object again, so keep one that shows anyway.
        let is_id = |value: &Value| matches!(value, Value::String(text) if text == id);
        let shown = object.id.as_deref() == Some(id) || object.outputs.values().any(is_id);
        !shown && Echoes::of([&object.inputs, &object.outputs]).shows_in(id)
    } else {
        let mut secrets = Redactor::default();
        object.outputs.values().for_each(|output| secrets.learn(output));
        secrets.redact(id) != id
    };
    secret.then(|| Value::from(id).secret())
}

/// A resource with only its edges filled in. Those that dangle are left out.
pub(crate) fn edges_by_urn<'e, V: Default>(
    edges: &Edges,
    entry: impl Fn(EntryId) -> Option<&'e Entry>,
) -> Resource<V> {
    let urn = |id: EntryId| entry(id).map(|entry| entry.urn.to_string());
    let urns = |ids: &[EntryId]| {
        let mut seen = HashSet::new();
        ids.iter().filter_map(|id| urn(*id)).filter(|urn| seen.insert(urn.clone())).collect()
    };
    let reference = |it: &Entry| format!("{}::{}", it.urn, it.object.id.as_deref().unwrap_or(""));
    let properties = edges.properties.iter().map(|(key, ids)| (key.clone(), Some(urns(ids))));
    Resource {
        parent: edges.parent.and_then(urn).unwrap_or_default(),
        provider: edges.provider.and_then(&entry).map(reference).unwrap_or_default(),
        dependencies: urns(&edges.dependencies),
        property_dependencies: properties.collect(),
        deleted_with: edges.deleted_with.and_then(urn).unwrap_or_default(),
        replace_with: urns(&edges.replace_with),
        ..Resource::default()
    }
}

fn exact_edges(edges: &Edges) -> doc::ExactEdges {
    let Edges { provider, parent, dependencies, properties, deleted_with, replace_with } = edges;
    doc::ExactEdges {
        provider: provider.map(|id| id.0),
        parent: parent.map(|id| id.0),
        dependencies: numbers(dependencies),
        properties: properties.iter().map(|(key, ids)| (key.clone(), numbers(ids))).collect(),
        deleted_with: deleted_with.map(|id| id.0),
        replace_with: numbers(replace_with),
    }
}

/// Pulumi keeps a stack's outputs on its root, which only a Pulumi program registers.
fn made_up_root(
    stack: &StackName,
    outputs: BTreeMap<String, Json>,
) -> Result<Resource<Json>, NameError> {
    let urn = stack.urn(None, ROOT_TYPE, &format!("{}-{}", stack.project(), stack.stack()))?;
    Ok(Resource {
        urn: urn.to_string(),
        type_token: ROOT_TYPE.into(),
        outputs,
        extras: Some(ResourceExtras::default()),
        ..Resource::default()
    })
}

fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn numbers(ids: &[EntryId]) -> Vec<u64> {
    ids.iter().map(|id| id.0).collect()
}
