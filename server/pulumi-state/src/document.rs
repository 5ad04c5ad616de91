//! The shape of the JSON. `V` is a property value: raw text when read, and a tree when written.

use std::collections::{BTreeMap, BTreeSet};

use resmon_model::Hooks;
use serde::{Deserialize, Deserializer, Serialize};

/// The version that every Pulumi since 2019 reads. The next one adds only a list of features.
pub const BASE_VERSION: u64 = 3;
pub const FEATURES_VERSION: u64 = 4;
/// The version of what stands under `resmon` keys.
pub const EXTRAS_FORMAT: u64 = 1;

pub const TAINT_FEATURE: &str = "taint";
pub const HOOKS_FEATURE: &str = "hooks";
pub const REPLACE_WITH_FEATURE: &str = "replaceWith";
pub const VIEWS_FEATURE: &str = "views";
pub const EXTENSIONS_FEATURE: &str = "extensionParameterization";
pub const PASSPHRASE_PROVIDER: &str = "passphrase";
pub const CLOUD_PROVIDER: &str = "cloud";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "V: Deserialize<'de> + Default"))]
pub struct Deployment<V> {
    #[serde(skip_deserializing)]
    pub manifest: Manifest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets_providers: Option<SecretsProvider>,
    #[serde(deserialize_with = "nullable")]
    pub resources: Vec<Resource<V>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub pending_operations: Vec<PendingOperation<V>>,
    /// By a hash of each.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "BTreeMap::is_empty")]
    pub extensions: BTreeMap<String, Extension>,
    #[serde(rename = "resmon")]
    pub extras: Option<StackExtras>,
}

#[derive(Serialize, Deserialize)]
pub struct Extension {
    pub name: String,
    pub version: String,
    /// Base64.
    #[serde(default, deserialize_with = "nullable")]
    pub value: String,
}

#[derive(Default, Serialize)]
pub struct Manifest {
    pub time: String,
    /// The SHA-256 of `version`.
    pub magic: String,
    pub version: String,
}

#[derive(Serialize, Deserialize)]
pub struct SecretsProvider {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, deserialize_with = "nullable")]
    pub state: SecretsState,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretsState {
    #[serde(skip_serializing_if = "is_default")]
    pub salt: String,
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    /// Base64.
    #[serde(skip_serializing_if = "is_default")]
    pub encryptedkey: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "V: Deserialize<'de> + Default"))]
pub struct Resource<V> {
    pub urn: String,
    pub custom: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub delete: bool,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(rename = "type")]
    pub type_token: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, V>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, V>,

    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub parent: String,
    /// `URN::ID`.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub provider: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub dependencies: Vec<String>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub property_dependencies: BTreeMap<String, Option<Vec<String>>>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub deleted_with: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub replace_with: Vec<String>,

    #[serde(skip_serializing_if = "is_default")]
    pub external: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pending_replacement: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub taint: bool,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub init_errors: Vec<String>,

    #[serde(skip_serializing_if = "is_default")]
    pub protect: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub retain_on_delete: bool,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub ignore_changes: Vec<String>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub replace_on_changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement_trigger: Option<V>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub additional_secret_outputs: Vec<String>,
    #[serde(
        rename = "importID",
        deserialize_with = "nullable",
        skip_serializing_if = "is_default"
    )]
    pub import_id: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub custom_timeouts: CustomTimeouts,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub resource_hooks: Hooks,

    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub hide_diff: Vec<String>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub extension_ref: String,
    /// For a view, the URN of its owner.
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub view_of: String,
    /// Present on everything that resmon wrote, but for views.
    #[serde(rename = "resmon", skip_serializing_if = "Option::is_none")]
    pub extras: Option<ResourceExtras<V>>,
}

/// In seconds; zero for none.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CustomTimeouts {
    #[serde(skip_serializing_if = "is_default")]
    pub create: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub update: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub delete: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub read: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "V: Deserialize<'de> + Default"))]
pub struct PendingOperation<V> {
    pub resource: Resource<V>,
    #[serde(rename = "type")]
    pub kind: OperationKind,
    #[serde(default, rename = "resmon")]
    pub extras: Option<OperationExtras>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OperationKind {
    Creating,
    Updating,
    Deleting,
    Reading,
    Importing,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackExtras {
    pub format: u64,
    pub version: u64,
    pub next_entry: u64,
    pub settled_at: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub read_back: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub generations: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terraform: Option<std::sync::Arc<resmon_model::TerraformOrigin>>,
    #[serde(skip_serializing_if = "is_default")]
    pub providers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub publishers: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "V: Deserialize<'de> + Default"))]
pub struct ResourceExtras<V> {
    /// `None` on a root that was made up to hold the stack's outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub born: u64,
    /// Only where a URN would not say which entry is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edges: Option<ExactEdges>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link<V>>,
    #[serde(skip_serializing_if = "is_default")]
    pub names: BTreeMap<String, String>,
    /// Base64, as a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<V>,
    /// In place of `importID`, where that would give a secret away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_id: Option<V>,
    #[serde(skip_serializing_if = "is_default")]
    pub delete_before_create: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub creates_first: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub protect_stays: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub newcomer: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_delete: Option<PendingDelete>,
    /// In hex, since tools that edit JSON round a number this large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_delete: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub renewed_leaders: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub config_keys: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExactEdges {
    pub provider: Option<u64>,
    pub parent: Option<u64>,
    pub dependencies: Vec<u64>,
    pub properties: BTreeMap<String, Vec<u64>>,
    pub deleted_with: Option<u64>,
    pub replace_with: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Link<V> {
    pub path: String,
    pub initial: V,
    pub value: V,
    pub reads: Vec<String>,
    pub sources: Vec<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PendingDelete {
    Queued,
    Marked,
}

#[derive(Serialize, Deserialize)]
pub struct OperationExtras {
    pub entry: u64,
    /// Whether the operation's resource is a draft, and not a copy of the entry.
    pub draft: bool,
}

/// Go writes `null` for an empty list or map.
fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
