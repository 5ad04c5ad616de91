//! The file's JSON.

use std::collections::BTreeMap;
use std::ops::Not;

use resmon_model::{PropertyPath, Segment};
use resmon_provider_terraform::PathStep;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

pub const VERSION: u64 = 4;
pub const MANAGED: &str = "managed";
pub const TAINTED: &str = "tainted";

/// Kept as text, so that no number loses a digit.
pub type Raw = Box<RawValue>;

#[derive(Serialize, Deserialize)]
pub struct File {
    pub version: u64,
    #[serde(default)]
    pub terraform_version: String,
    #[serde(default)]
    pub serial: u64,
    #[serde(default)]
    pub lineage: String,
    pub outputs: Option<BTreeMap<String, Output>>,
    pub resources: Vec<Resource>,
    #[serde(skip_deserializing)]
    pub check_results: (),
}

#[derive(Serialize, Deserialize)]
pub struct Output {
    pub value: Raw,
    #[serde(rename = "type")]
    pub shape: Raw,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub sensitive: bool,
}

/// A block, in one instance of its module.
#[derive(Serialize, Deserialize)]
pub struct Resource {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub instances: Vec<Instance>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Instance {
    #[serde(skip_serializing_if = "Json::is_null")]
    pub index_key: Json,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Tells apart the old halves of one instance's replacements.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub deposed: String,
    /// In place of the resource's, if the provider has `for_each`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub schema_version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes_flat: Option<BTreeMap<String, String>>,
    pub sensitive_attributes: Option<Vec<Vec<Step>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_schema_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Raw>,
    /// In base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Vec<String>>,
    /// Early releases of 0.12 have this in place of `dependencies`, and late ones of OpenTofu beside it.
    #[serde(skip_serializing)]
    pub depends_on: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Not::not")]
    pub create_before_destroy: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub skip_destroy: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub enum Step {
    GetAttr(String),
    Index(Key),
}

#[derive(Serialize, Deserialize)]
pub struct Key {
    value: Json,
    #[serde(rename = "type")]
    shape: Json,
}

impl From<PathStep> for Step {
    fn from(step: PathStep) -> Self {
        match step {
            PathStep::Attribute(name) => Self::GetAttr(name),
            PathStep::Key(key) => Self::Index(Key { value: json!(key), shape: json!("string") }),
            PathStep::Index(index) => {
                Self::Index(Key { value: json!(index), shape: json!("number") })
            }
        }
    }
}

/// It stops at a set, whose elements are their own keys.
pub fn path_of(steps: &[Step]) -> PropertyPath {
    let segment = |step: &Step| match step {
        Step::GetAttr(key) | Step::Index(Key { value: Json::String(key), .. }) => {
            Some(Segment::Key(key.clone()))
        }
        Step::Index(key) => Some(Segment::Index(key.value.as_u64()?.try_into().ok()?)),
    };
    PropertyPath(steps.iter().map_while(segment).collect())
}
