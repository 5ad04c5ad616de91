use serde::{Deserialize, Serialize};

/// The options that decide which steps are taken, which a saved plan therefore carries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub delete_before_create: Option<DeleteBeforeCreate>,
    pub detect_renames: bool,
    pub refresh: bool,
    #[serde(default)]
    pub skip_refresh: bool,
    #[serde(default)]
    pub provider_change: Option<ProviderChange>,
    /// These three hold the text of URN patterns.
    pub targets: Vec<String>,
    pub excludes: Vec<String>,
    pub replaces: Vec<String>,
    pub target_dependents: bool,
    pub exclude_dependents: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeleteBeforeCreate {
    Always,
    OnConflict,
}

/// The user's word on provider settings that are not known to reach the same objects as before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProviderChange {
    SamePlace,
    Move,
}
